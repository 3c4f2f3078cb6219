/* Estimates the share of zeros in each value, so that the layers which read many can be packed for
 * the sparse microkernel (backends/sparse.h). A wrong estimate costs only speed. */
#include "graph/passes/passes.h"
#include "graph/passes/rewriter/match.h"

/* The share of zeros, in per cent. Networks with trained weights mostly have more. */
enum {
    AFTER_RELU = 50,
    AFTER_RESIDUAL_RELU = 35, /* fewer, as a residual from another Relu is never negative */
};

static unsigned after_relu(const mf_node *node) {
    const size_t residual = node->operation.residual;
    return residual && node->in[residual]->zero_percent > 0 ? AFTER_RESIDUAL_RELU : AFTER_RELU;
}

static unsigned zero_percent(const mf_node *node) {
    const mf_op *op = node->operation.op;
    mf_activation activation = node->operation.activation;
    if (activation.kind != MF_UNARY_NONE || mf_activation_of(node, &activation))
        return activation.kind == MF_UNARY_CLAMP && activation.alpha == 0 ? after_relu(node) : 0;
    unsigned percent = node->in[0]->zero_percent;
    if (op == &mf_op_max_pool)
        return percent / 2;
    if (op == &mf_op_mul)
        return (unsigned)mf_max(percent, node->in[1]->zero_percent);
    for (size_t i = 1; op == &mf_op_concat && i < node->in_count; i++)
        percent = (unsigned)mf_min(percent, node->in[i] ? node->in[i]->zero_percent : 0);
    return op->flags & (MF_OP_VIEW | MF_OP_COPIES) || op == &mf_op_transpose ? percent : 0;
}

minfer_status mf_estimate_sparsity(mf_compiler *compiler, mf_graph *graph) {
    (void)compiler;
    MF_EACH_NODE (node, graph)
        if (mf_input(node, 0) && node->out_count > 0 && node->out[0])
            node->out[0]->zero_percent = (uint8_t)zero_percent(node);
    return MINFER_OK;
}
