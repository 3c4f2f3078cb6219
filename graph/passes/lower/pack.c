/* Has operators pack their weights, and releases each original as soon as it is packed. */
#include "graph/passes/rewriter/nodes.h"

#include "core/processor.h"

#include <string.h>

enum {
    /* Smaller blocks are many, and sharing them would save little. */
    SHARED_BYTES = 16 << 10,
    /* What blocks that were freed may leave behind in the pool. */
    SLACK_BYTES = 4 << 20,
};

typedef struct mf_packed_block {
    const struct mf_packed_block *next;
    void *data;
    size_t bytes;
} mf_packed_block;

typedef struct node_packer {
    mf_packer packer; /* first, so that the callbacks can find the rest */
    mf_compiler *compiler;
    size_t shared_bytes; /* of the blocks that an earlier node holds too */
} node_packer;

static void finished_with(mf_packer *packer, const void *data, size_t bytes) {
    mf_drop_pages(((node_packer *)packer)->compiler->module, data, bytes);
}

static void *share(mf_packer *packer, void *packed, size_t bytes) {
    node_packer *job = (node_packer *)packer;
    mf_compiler *compiler = job->compiler;
    if (bytes < SHARED_BYTES)
        return packed;
    for (const mf_packed_block *block = compiler->packed; block; block = block->next) {
        if (block->bytes == bytes && memcmp(block->data, packed, bytes) == 0) {
            mf_pool_undo(packer->weights, packed, bytes);
            job->shared_bytes += bytes;
            return block->data;
        }
    }
    /* Without memory for the record, the block is simply not shared. */
    mf_packed_block *block = MF_POOL_NEW(&compiler->module->pool, mf_packed_block, 1);
    if (block) {
        *block = (mf_packed_block){compiler->packed, packed, bytes};
        compiler->packed = block;
    }
    return packed;
}

static bool permits(const mf_compiler *compiler, const mf_node *node, mf_pass short_cut) {
    return !node->operation.exact && !(compiler->settings.skipped_passes >> short_cut & 1);
}

static minfer_status pack_node(mf_compiler *compiler, mf_node *node) {
    mf_step step;
    MF_TRY(mf_describe_node(compiler, node, &step));
    node_packer job = {.packer = {.operation = &node->operation,
                                  .kernels = compiler->kernels,
                                  .precision = compiler->settings.precision,
                                  .winograd = permits(compiler, node, MF_PASS_WINOGRAD),
                                  .paired = permits(compiler, node, MF_PASS_PAIRED),
                                  .zero_percent = node->in[0] ? node->in[0]->zero_percent : 0,
                                  .in = step.in,
                                  .in_count = step.in_count,
                                  .weights = compiler->weights,
                                  .team = compiler->team,
                                  .finished_with = finished_with,
                                  .share = share},
                       .compiler = compiler};
    const size_t before = compiler->weights->total;
    MF_TRY(node->operation.op->pack(&job.packer, node->operation.params));
    node->packed_bytes = compiler->weights->total - before + job.shared_bytes;
    if (job.shared_bytes > SLACK_BYTES)
        mf_pool_trim(compiler->weights, SLACK_BYTES);
    if (job.packer.consumed) {
        const mf_tensor *first = step.in[__builtin_ctz(job.packer.consumed)];
        node->packed_shape =
            mf_pool_print(&compiler->module->pool, "%s", mf_shape_text(first).text);
        if (!node->packed_shape)
            return MF_NO_MEMORY();
    }
    for (size_t i = 0; i < mf_min(node->in_count, 32); i++)
        if (job.packer.consumed & MF_INPUT(i))
            mf_set_input(node, i, NULL);
    return MINFER_OK;
}

minfer_status mf_pack_weights(mf_compiler *compiler, mf_graph *graph) {
    const mf_float_state saved =
        mf_enter_float_mode(compiler->settings.exact ? MF_KEEP_DENORMALS : MF_FLUSH_DENORMALS);
    minfer_status status = MINFER_OK;
    MF_EACH_NODE (node, graph)
        if (status == MINFER_OK && node->operation.op->pack && !node->on_device)
            status = mf_at_node(node, pack_node(compiler, node));
    mf_restore_float_state(saved);
    return status;
}
