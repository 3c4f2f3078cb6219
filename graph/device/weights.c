/* The pass that uploads the constants of the device's nodes, once for all sessions.
 *
 * The weights of convolutions and matrix products are rearranged on the way, and leave the host.
 * Other constants stay there too, so that their nodes can fall back on the CPU. */
#include "graph/passes/rewriter/nodes.h"

#include "graph/device/device.h"
#include "graph/device/translate.h"
#include "graph/passes/rewriter/match.h"
#include "ops/conv/conv.h"
#include "ops/engines/blocks.h"
#include "ops/engines/strided.h"
#include "ops/linear/matmul.h"

#include <string.h>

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
static minfer_status upload(mf_compiler *compiler, const mf_tensor *tensor, mf_perm perm,
                            mf_device_address *address) {
    mf_model_device *held = compiler->device;
    const size_t count = mf_count(tensor);
    /* The stages go back and forth between two parts of this. The first aligns the file's data. */
    const size_t first_part = mf_max(count, mf_divide_up(mf_bytes(tensor), sizeof(float)));
    float *block = mf_alloc(mf_times(first_part + count, sizeof(float)));
    MF_ALLOCATED(block);
    float *permuted = block, *converted = block + first_part;
    memcpy(block, tensor->data, mf_bytes(tensor));
    mf_cast(compiler->kernels, tensor->dtype, block, MINFER_FLOAT32, converted, count);
    mf_strided copy;
    mf_strided_permute(&copy, sizeof(float), perm.rank, tensor->dims, perm.axes);
    mf_strided_run(&copy, compiler->kernels, converted, permuted, MF_SOLO(NULL));
    address->halves = mf_uploads_as_halves(&held->device, tensor);
    if (address->halves)
        round_to_halves(compiler->kernels, permuted, converted, count);
    const size_t bytes = count * mf_device_element_size(*address);
    const minfer_status status =
        mf_add_buffer(&held->device, &compiler->module->pool, bytes,
                      address->halves ? converted : permuted, &held->weights);
    mf_free(block);
    MF_TRY(status);
    held->weight_bytes += bytes;
    address->buffer = held->weights->buffer;
    return MINFER_OK;
}

/* A constant that has been uploaded. Its data may have been freed since, and the address used
 * again, but not that of its storage. */
typedef struct mf_upload {
    const struct mf_storage *storage;
    mf_tensor tensor;
    mf_perm perm;
    mf_device_address address;
    const struct mf_upload *next;
} mf_upload;

/* Nodes that want the same data in the same order share it, also across subgraphs. */
static minfer_status upload_once(mf_compiler *compiler, const mf_value *value, mf_perm perm,
                                 mf_device_address *address) {
    const mf_tensor *tensor = &value->tensor;
    for (const mf_upload *done = compiler->device->uploads; done; done = done->next) {
        if (done->storage == value->storage && done->tensor.data == tensor->data &&
            mf_same_form(&done->tensor, tensor) && mf_perm_is(&done->perm, perm)) {
            *address = done->address;
            return MINFER_OK;
        }
    }
    mf_upload *added = MF_POOL_NEW(&compiler->module->pool, mf_upload, 1);
    MF_ALLOCATED(added);
    MF_TRY(upload(compiler, tensor, perm, address));
    *added = (mf_upload){value->storage, *tensor, perm, *address, compiler->device->uploads};
    compiler->device->uploads = added;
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

/* Replaces the input with a constant of its shape that has no data on the host. */
static minfer_status move_weights(mf_compiler *compiler, mf_node *node, size_t index,
                                  mf_perm perm) {
    const mf_value *original = node->in[index];
    mf_value *moved = mf_value_new(compiler->module, original->name);
    MF_ALLOCATED(moved);
    moved->tensor = original->tensor;
    MF_TRY(mf_borrow_constant(compiler->module, moved, NULL));
    MF_TRY(upload_once(compiler, original, perm, &moved->uploaded));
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
            MF_TRY(upload_once(compiler, value, mf_perm_identity(value->tensor.rank),
                               &value->uploaded));
    }
    return MINFER_OK;
}

minfer_status mf_upload_weights(mf_compiler *compiler, mf_graph *graph) {
    MF_EACH_NODE (node, graph)
        if (node->on_device)
            MF_TRY(mf_at_node(node, upload_constants(compiler, node)));
    return MINFER_OK;
}
