/* Computes only the row that a Gather selects. A transformer that classifies reads one token of its
 * result, x[:, 0], so all that follows its last attention need only be done for that token.
 *
 * A sweep backwards notes on each value the Gather that alone needs it, as its `alternative`, or
 * marks it as needed whole. A sweep forwards then shrinks the noted values to one row. */
#include "graph/passes/rewriter/rewriter.h"

#include "ops/linear/matmul.h"
#include "ops/norm/params.h"

/* The axis of a Gather with one constant index, counted from the end, and so -2 or less. It is 0
 * for any other node, and for a Gather along the last axis, which selects a column. */
static int selected_axis(const mf_node *node) {
    if (!mf_is(node, &mf_op_gather) || !mf_is_float32(node->in[0]) ||
        !mf_is_constant(node->in[1]) || mf_count(&node->in[1]->tensor) != 1)
        return 0;
    const mf_tensor *in = &node->in[0]->tensor;
    const int axis = mf_axis_of(node, in->rank);
    return axis == MF_UNKNOWN || axis == in->rank - 1 ? 0 : axis - in->rank;
}

/* The size along an axis that is counted from the end, as it is broadcast. */
static int64_t size_along(const mf_value *value, int axis) {
    return value->tensor.rank + axis < 0 ? 1 : value->tensor.dims[value->tensor.rank + axis];
}

/* A node works row by row on an input if each row of its result needs only the same row of that
 * input. This gives the number of such inputs, which are the node's first ones. */
static size_t row_inputs(const mf_node *node) {
    const mf_op *op = node->operation.op;
    if (!mf_has_one_result(node) || op->flags & MF_OP_RANDOM)
        return 0;
    if (op == &mf_op_fused_matmul) {
        const mf_matmul_params *params = node->operation.params;
        return node->in[MF_MATMUL_B]->tensor.rank == 2 && !params->a.transposed &&
               !params->a.rows_first;
    }
    if (op == &mf_op_layer_normalization || op == &mf_op_rms_normalization) {
        const int rank = node->in[0]->tensor.rank;
        for (size_t i = 1; i < node->in_count; i++)
            if (node->in[i] && node->in[i]->tensor.rank != 1)
                return 0;
        return mf_axis_in(MF_PARAMS(node, mf_layer_norm_params)->axis, rank) == rank - 1;
    }
    return node->operation.layout == MF_LAYOUT_BROADCAST ? node->in_count : 0;
}

/* Whether the node works row by row on this input, and the input is not broadcast along the
 * axis. */
static bool spans(const mf_node *node, size_t input, int axis) {
    return input < row_inputs(node) && node->in[input] && size_along(node->in[input], axis) != 1;
}

/* Whether the node can compute one row from one row of each input that spans the axis. Those must
 * provably have the result's size there: another dynamic size might turn out to be a broadcast
 * 1. */
static bool can_shrink(const mf_node *node, int axis) {
    const int64_t size = size_along(node->out[0], axis);
    bool any = false;
    for (size_t i = 0; i < row_inputs(node); i++) {
        if (node->in[i] && node->in[i]->tensor.rank == MF_UNKNOWN)
            return false;
        if (spans(node, i, axis) && size_along(node->in[i], axis) != size)
            return false;
        any |= spans(node, i, axis);
    }
    return any;
}

/* The Gather that alone needs a value that a node computes, or null. */
static const mf_node *sole_selector(const mf_value *value) {
    return value && value->producer && value->alternative && !value->marked
               ? value->alternative->producer
               : NULL;
}

/* A step of the backward sweep. If one Gather alone needs this node's result, and the node can
 * shrink, that Gather alone needs the inputs too, as far as this node is concerned. */
static void note_needs(const mf_node *node) {
    const mf_node *selector = node->out_count > 0 ? sole_selector(node->out[0]) : NULL;
    if (selector && !can_shrink(node, selected_axis(selector)))
        selector = NULL;
    for (size_t i = selector != NULL; i < node->out_count; i++)
        if (node->out[i])
            node->out[i]->marked = true;
    for (size_t i = 0; i < node->in_count; i++) {
        mf_value *in = node->in[i], *by = NULL;
        if (selector && spans(node, i, selected_axis(selector)))
            by = selector->out[0];
        else if (i == 0 && selected_axis(node))
            by = node->out[0];
        if (in) {
            in->marked |= !by || (in->alternative && in->alternative != by);
            in->alternative = by;
        }
    }
}

/* An index of zero, or the Gather's own, in a tensor of this rank. */
static mf_value *make_index(mf_rewriter *r, const mf_node *gather, int rank, bool zero) {
    int64_t zeros = 0;
    mf_tensor index = gather->in[1]->tensor;
    index.rank = rank;
    index.dims[0] = 1;
    index.data = zero ? &zeros : index.data;
    return mf_make_constant(r, &index);
}

/* A step of the forward sweep. A node that shrinks gets a copy of the Gather on each input that is
 * still whole. The original Gather stays, to give the result its rank, and takes row 0 of 1. */
static void shrink(mf_rewriter *r, mf_node *node) {
    if (selected_axis(node) && sole_selector(node->in[0]))
        mf_replace_input(r, node, 1, make_index(r, node, node->in[1]->tensor.rank, true));
    const mf_node *selector = node->out_count > 0 ? sole_selector(node->out[0]) : NULL;
    if (!selector)
        return;
    const int axis = selected_axis(selector);
    MF_PARAMS(selector, mf_axis_params)->axis = axis; /* so that its copies suit any rank */
    for (size_t i = 0; i < node->in_count; i++) {
        if (!spans(node, i, axis))
            continue;
        mf_value *index = make_index(r, selector, 1, false);
        mf_replace_input(r, node, i, mf_make_like(r, selector, MF_INPUTS(node->in[i], index)));
    }
    mf_tensor *result = &node->out[0]->tensor;
    result->dims[result->rank + axis] = 1;
}

minfer_status mf_advance_selections(mf_compiler *compiler, mf_graph *graph) {
    for (size_t i = 0; i < graph->out_count; i++)
        graph->out[i]->marked = true;
    for (const mf_node *node = graph->last; node; node = node->previous)
        note_needs(node);
    return mf_apply_rules(compiler, graph, MF_RULES(shrink));
}
