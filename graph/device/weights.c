/* The pass that uploads the constants of the device's nodes, once for all sessions.
 *
 * The weights of convolutions and matrix products are rearranged on the way, and leave the host.
 * Other constants are small, and stay there too, so that their nodes can fall back on the CPU. */
#include "graph/passes/rewriter/nodes.h"

#include "graph/device/device.h"
#include "graph/device/translate.h"
#include "graph/passes/rewriter/match.h"
#include "ops/conv/conv.h"
#include "ops/engines/blocks.h"
#include "ops/engines/strided.h"
#include "ops/linear/matmul.h"

static const float LARGEST_HALF = 65504;

minfer_status mf_add_buffer(const mf_device *device, mf_pool *pool, size_t bytes,
                            const void *contents, mf_buffer_list **list) {
    const mf_backend *backend = device->backend;
    mf_buffer_list *entry = MF_POOL_NEW(pool, mf_buffer_list, 1);
    MF_ALLOCATED(entry);
    MF_TRY(mf_from_backend(backend, backend->new_buffer(device->handle, &entry->buffer)));
    entry->next = *list;
    *list = entry;
    return mf_from_backend(backend, backend->allocate(entry->buffer, bytes, contents));
}

void mf_free_buffers(const mf_device *device, mf_buffer_list *list) {
    for (; list; list = list->next)
        device->backend->free_buffer(list->buffer);
}

/* A finite number stays finite, or a mask of -3e38 would make NaN of 0 x mask. */
static void round_to_halves(const mf_kernels *kernels, float *floats, void *halves, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fabsf(floats[i]) > LARGEST_HALF && isfinite(floats[i]))
            floats[i] = copysignf(LARGEST_HALF, floats[i]);
    mf_cast(kernels, MINFER_FLOAT32, floats, MINFER_FLOAT16, halves, count);
}

/* Uploads a constant of any type, with its axes in this order. */
static minfer_status upload(mf_compiler *compiler, mf_value *value, mf_perm perm,
                            mf_device_address *address) {
    mf_model_device *held = compiler->device;
    MF_TRY(mf_align_constant(compiler, value));
    const mf_tensor *tensor = &value->tensor;
    const size_t count = mf_count(tensor);
    /* Each stage writes to the half of this that the one before it read. */
    float *block = mf_alloc(mf_times(count, 2 * sizeof(float)));
    MF_ALLOCATED(block);
    float *converted = block, *permuted = block + count;
    mf_cast(compiler->kernels, tensor->dtype, tensor->data, MINFER_FLOAT32, converted, count);
    mf_strided copy;
    mf_strided_permute(&copy, sizeof(float), perm.rank, tensor->dims, perm.axes);
    mf_strided_run(&copy, compiler->kernels, converted, permuted, MF_SOLO(NULL));
    address->halves = mf_uploads_as_halves(&held->device, tensor);
    if (address->halves)
        round_to_halves(compiler->kernels, permuted, block, count);
    const size_t bytes = count * mf_device_element_size(*address);
    const minfer_status status = mf_add_buffer(&held->device, &compiler->module->pool, bytes,
                                               address->halves ? block : permuted, &held->weights);
    mf_free(block);
    MF_TRY(status);
    held->weight_bytes += bytes;
    address->buffer = held->weights->buffer;
    return MINFER_OK;
}

/* Whether that input is a product's weights, and the order in which the product wants their axes.
 * Weights that make no sense are left for the planner to explain. */
static bool is_weights(const mf_node *node, size_t index, mf_perm *perm) {
    const mf_tensor *tensor = &node->in[index]->tensor;
    if (node->operation.op == &mf_op_fused_conv && index == MF_CONV_WEIGHTS && tensor->rank > 2) {
        *perm = mf_filter_perm(tensor->rank);
        return true;
    }
    if (node->operation.op != &mf_op_fused_matmul || index != MF_MATMUL_B || tensor->rank != 2)
        return false;
    *perm = mf_perm_moving(2, 0, MF_PARAMS(node, mf_matmul_params)->b.transposed);
    return true;
}

/* Replaces the input with a constant of its shape that has no data on the host. Nodes that want
 * the same order share it: it is the original's `alternative`, and `marked` if it is permuted. */
static minfer_status move_weights(mf_compiler *compiler, mf_node *node, size_t index,
                                  mf_perm perm) {
    mf_value *original = node->in[index], *moved = original->alternative;
    const bool permutes = !mf_perm_is(&perm, mf_perm_identity(perm.rank));
    if (!moved || moved->marked != permutes) {
        original->alternative = moved = mf_value_new(compiler->module, original->name);
        MF_ALLOCATED(moved);
        moved->tensor = original->tensor;
        moved->marked = permutes;
        MF_TRY(mf_borrow_constant(compiler->module, moved, NULL));
        MF_TRY(upload(compiler, original, perm, &moved->uploaded));
    }
    mf_set_input(node, index, moved);
    return MINFER_OK;
}

static minfer_status upload_constants(mf_compiler *compiler, mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++) {
        mf_value *value = node->in[i];
        mf_perm perm;
        if (!mf_device_reads(node, i) || !mf_is_constant(value) || mf_count(&value->tensor) == 0)
            continue;
        if (is_weights(node, i, &perm))
            MF_TRY(move_weights(compiler, node, i, perm));
        else if (!value->uploaded.buffer)
            MF_TRY(upload(compiler, value, mf_perm_identity(value->tensor.rank), &value->uploaded));
    }
    return MINFER_OK;
}

minfer_status mf_upload_weights(mf_compiler *compiler, mf_graph *graph) {
    MF_EACH_NODE (node, graph)
        if (node->on_device)
            MF_TRY(mf_at_node(node, upload_constants(compiler, node)));
    return MINFER_OK;
}
