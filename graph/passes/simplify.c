/* Learns what it can of dynamic shapes, folds what that makes constant, and removes nodes that do
 * nothing. The passes that match patterns rely on the plain graph that this leaves. */
#include "graph/passes/rules.h"

#include "core/convert.h"

static void fold_and_deduce(mf_rewriter *r, mf_node *node) {
    bool folded = false;
    if (mf_succeeds(r, mf_fold_node(r->compiler, node, &folded)) && !folded &&
        mf_succeeds(r, mf_deduce_shapes(node)))
        mf_succeeds(r, mf_deduce_elements(node));
    if (folded)
        r->node = NULL;
}

/* Folding these would copy or widen a weight that its reader may be able to take as it is. */
static void fold_all_but_weights(mf_rewriter *r, mf_node *node) {
    const bool prepares =
        mf_is_dequantizer(node) || (mf_is(node, &mf_op_transpose) &&
                                    node->in[0]->tensor.rank == 2 && mf_is_float32(node->in[0]));
    if (prepares && mf_is_constant(node->in[0]))
        mf_succeeds(r, mf_infer_node(r->compiler, node));
    else
        fold_and_deduce(r, node);
}

/* Gather(Shape(x), 3) is a constant if that one dimension is. */
static void fold_known_elements(mf_rewriter *r, mf_node *node) {
    if (!mf_has_one_result(node) || !node->out[0]->elements)
        return;
    const mf_sizes elements = mf_elements_of(node->out[0]);
    int64_t numbers[MF_MAX_RANK];
    for (int i = 0; i < elements.count; i++) {
        if (elements.at[i].origin)
            return;
        numbers[i] = elements.at[i].factor;
    }
    const mf_tensor *like = &node->out[0]->tensor;
    mf_value *constant;
    if (!mf_succeeds(r, mf_add_constant(r->compiler, node->name, like, &constant)))
        return;
    mf_convert(MINFER_INT64, numbers, like->dtype, constant->tensor.data, (size_t)elements.count);
    mf_become(r, constant);
}

static bool keeps_shape(const mf_node *node) {
    const mf_sizes in = mf_sizes_of(node->in[0]), out = mf_sizes_of(node->out[0]);
    return mf_same_sizes(&in, &out);
}

static bool is_idle(const mf_node *node) {
    const mf_op *op = node->operation.op;
    if (op == &mf_op_cast)
        return node->in[0]->tensor.dtype == node->out[0]->tensor.dtype &&
               mf_dtype_size(node->in[0]->tensor.dtype) > 1; /* float8 may saturate */
    if (op == &mf_op_concat)
        return node->in_count == 1 && keeps_shape(node);
    if (op == &mf_op_expand)
        return keeps_shape(node);
    if (op == &mf_op_pad)
        return mf_all_are(node, 1, "pads", 0) && keeps_shape(node);
    if (op == &mf_op_slice)
        return keeps_shape(node) && mf_all_are(node, 4, NULL, 1);
    if (op == &mf_op_average_pool || op == &mf_op_max_pool)
        return mf_all_are(node, MF_NO_INPUT, "kernel_shape", 1) &&
               mf_all_are(node, MF_NO_INPUT, "strides", 1) &&
               mf_all_are(node, MF_NO_INPUT, "pads", 0);
    return false;
}

static void drop_idle(mf_rewriter *r, mf_node *node) {
    if (!mf_has_one_result(node))
        return;
    double number;
    if (mf_is(node, &mf_op_mul) || mf_is(node, &mf_op_div)) {
        mf_value *operand = mf_beside_scalar(node, &number);
        if (operand && number == 1)
            mf_become(r, operand);
    } else if (is_idle(node)) {
        mf_become(r, node->in[0]);
    }
}

/* A mean over space that drops those axes could not have its channels last. */
static void pool_globally(mf_rewriter *r, mf_node *node) {
    uint32_t axes;
    if (!mf_is(node, &mf_op_reduce_mean) || !mf_is_float32(node->in[0]))
        return;
    const int rank = node->in[0]->tensor.rank;
    if (rank < 4 || !mf_axes_of(node, rank, &axes) || axes != (1U << rank) - 4)
        return;
    mf_value *pooled = mf_make(r, &mf_op_global_average_pool, MF_INPUTS(node->in[0]), MF_PLAIN);
    const bool keeps = mf_int_of(node, "keepdims", 1) != 0;
    mf_become(r, keeps ? pooled : mf_make(r, &mf_op_flatten, MF_INPUTS(pooled), MF_PLAIN));
}

static minfer_status simplify(mf_compiler *compiler, mf_graph *graph, mf_rule *fold) {
    return mf_apply_rules(
        compiler, graph,
        MF_RULES(fold, fold_known_elements, drop_idle, pool_globally, mf_move_transposes));
}

minfer_status mf_simplify(mf_compiler *compiler, mf_graph *graph) {
    return simplify(compiler, graph, fold_and_deduce);
}

minfer_status mf_simplify_around_weights(mf_compiler *compiler, mf_graph *graph) {
    return simplify(compiler, graph, fold_all_but_weights);
}
