/* What stays float32 where a device's tensors are float16, unless `mixed_precision` is left out.
 *
 * Most of the error of float16 comes from a few tensors that cost little. The first layers of a
 * network find small differences between large, smooth values, and rounding those is magnified by
 * all that follows. Biases and small filters have few terms to average their rounding out. */
#include "graph/device/device.h"

#include "graph/passes/passes.h"
#include "ops/registry.h"

enum {
    /* The results of a node with no more products than this behind it, its own included. */
    EARLY_PRODUCTS = 2,
    /* The elements of a constant that takes about as long to read as a kernel takes to start. */
    SMALL_CONSTANT = 16 << 10,
};

/* During the pass, a value's `id` counts the products on its longest way from the inputs. */
minfer_status mf_mark_early_nodes(mf_compiler *compiler, mf_graph *graph) {
    (void)compiler;
    MF_EACH_NODE (node, graph) {
        const mf_op *op = node->operation.op;
        size_t products = 0;
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i] && node->in[i]->producer)
                products = mf_max(products, node->in[i]->id);
        products += op == &mf_op_fused_conv || op == &mf_op_fused_matmul;
        node->is_early = products <= EARLY_PRODUCTS;
        for (size_t i = 0; i < node->out_count; i++)
            if (node->out[i])
                node->out[i]->id = products;
    }
    return MINFER_OK;
}

bool mf_uploads_as_halves(const mf_device *device, const mf_tensor *constant) {
    return device->halves && !(device->mixed && mf_count(constant) <= SMALL_CONSTANT);
}

/* Tensors that share a block share its type. What is transferred then needs no conversion. */
void mf_choose_tensor_types(const mf_device *device, const mf_plan *plan) {
    MF_EACH_TENSOR (planned, plan) {
        const bool is_transferred = planned->uploaded || planned->storage == MF_IN_SLOT;
        planned->on_device.halves = device->halves && !(device->mixed && is_transferred);
    }
    MF_EACH_TENSOR (planned, plan)
        if (device->mixed && planned->writer && planned->writer->node->is_early)
            mf_root_of(planned, NULL)->on_device.halves = false;
}
