/* Moves images to channels-last order.
 *
 * A convolution writes its result with the channels last, and a Transpose after it gives the value
 * that the file knows. A later node that can work in that order reads the Transpose's input
 * instead, and gets a Transpose after it in turn. So the Transposes sink down the graph, lose their
 * readers and go, until one meets a node that needs ONNX's order, or cancels one of the file's. */
#include "graph/passes/rewriter/rewriter.h"

#include "ops/conv/conv.h"
#include "ops/movement/movement.h"

#include <string.h>

/* Marks the values that something further on would like with their channels last. */
static void mark_wanted(mf_graph *graph) {
    for (const mf_node *node = graph->last; node; node = node->previous) {
        const mf_layout layout = node->operation.layout;
        mf_perm perm;
        const bool passes_on = layout != MF_LAYOUT_FIXED || mf_is_reshaping(node);
        if (layout == MF_LAYOUT_PREFERS || (passes_on && mf_has_marked_output(node)) ||
            (mf_perm_of(node, &perm) && perm.rank > 2 &&
             mf_perm_is(&perm, mf_perm_to_channels_last(perm.rank))))
            for (size_t i = 0; i < mf_image_inputs(node); i++)
                if (node->in[i])
                    node->in[i]->marked = true;
    }
}

/* Whether the value is made by a Transpose from channels-last order. */
static bool comes_from_last(const mf_value *value) {
    mf_perm perm;
    return value && mf_perm_of(value->producer, &perm) && perm.rank > 2 &&
           mf_perm_is(&perm, mf_perm_to_channels_first(perm.rank));
}

static bool has_channels_last_copy(const mf_value *value) {
    return value->alternative && value->alternative->readers > 0;
}

/* Whether having it with its channels last costs nothing in a run. */
static bool moves_freely(const mf_value *value, int rank) {
    const mf_tensor *tensor = &value->tensor;
    if (mf_is_constant(value) || tensor->rank == 0 || tensor->rank < rank - 1)
        return true; /* no data moves if there is no axis of channels */
    if (tensor->dims[tensor->rank - rank + 1] == 1)
        return true;
    return tensor->rank == rank && (comes_from_last(value) || has_channels_last_copy(value) ||
                                    mf_is_one_pixel(value, false));
}

/* The value, broadcast to this rank, with its channels last. */
static mf_value *with_channels_last(mf_rewriter *r, mf_value *value, int rank) {
    const mf_perm perm = mf_perm_to_channels_last(rank);
    const int missing = rank - value->tensor.rank;
    if (missing > 0 && mf_shape_is_known(&value->tensor) && mf_count(&value->tensor) == 1)
        return value;
    if (missing > 0) {
        mf_value *axes = mf_make_ints(r, mf_perm_identity(missing).axes, missing);
        return mf_make_transpose(r, mf_make(r, &mf_op_unsqueeze, MF_INPUTS(value, axes), NULL),
                                 &perm);
    }
    if (!has_channels_last_copy(value))
        value->alternative = mf_make_transpose(r, value, &perm);
    return value->alternative;
}

/* Null for an output that has no layout. */
static mf_value *image_output(const mf_node *node, size_t index) {
    return index > 0 && node->operation.layout == MF_LAYOUT_FOLLOWS_FIRST ? NULL : node->out[index];
}

static void write_channels_last(mf_rewriter *r, mf_node *node, int rank) {
    const mf_perm there = mf_perm_to_channels_last(rank), back = mf_perm_to_channels_first(rank);

    for (size_t i = 0; i < node->out_count; i++) {
        mf_value *result = image_output(node, i), *stored = result ? mf_detach_output(r, i) : NULL;
        if (!stored)
            continue;
        mf_tensor shape = {.rank = MF_UNKNOWN};
        mf_assume_rank(&shape, rank);
        mf_refine_shape(r->compiler, result, &shape);
        shape = mf_permute_shape(&result->tensor, there);
        mf_refine_shape(r->compiler, stored, &shape);
        mf_add_after(r,
                     &(mf_new_node){&mf_op_transpose, MF_INPUTS(stored), MF_PARSED(&back), result});
    }
}

static bool outputs_may_have_rank(const mf_node *node, int rank) {
    for (size_t i = 0; i < node->out_count; i++) {
        const mf_tensor *out = image_output(node, i) ? &node->out[i]->tensor : NULL;
        if (out && (out->kind != MINFER_TENSOR || (out->rank != MF_UNKNOWN && out->rank != rank)))
            return false;
    }
    return true;
}

/* A convolution always writes channels-last. It reads so only if that takes no new Transpose. */
static void convert_convolution(mf_rewriter *r, mf_node *node) {
    if (node->operation.layout != MF_LAYOUT_PREFERS)
        return;
    mf_value *in = node->in[0];
    const int rank = in->tensor.rank == MF_UNKNOWN ? node->out[0]->tensor.rank : in->tensor.rank;
    if (rank < 3 || !outputs_may_have_rank(node, rank))
        return;
    if (in->tensor.rank == rank &&
        (mf_producer(in, &mf_op_transpose) || has_channels_last_copy(in))) {
        mf_replace_input(r, node, 0, with_channels_last(r, in, rank));
        node->operation.channels_last_in = true;
    }
    node->operation.channels_last_out = true;
    write_channels_last(r, node, rank);
}

/* A constant whose first axis is channels x area, with that axis as area x channels. */
static mf_value *by_position_in_block(mf_rewriter *r, const mf_value *value, size_t area) {
    mf_tensor shape = value->tensor;
    shape.data = NULL;
    mf_value *moved = mf_make_constant(r, &shape);
    const size_t rows = (size_t)shape.dims[0], bytes = mf_bytes(&shape) / rows;
    for (size_t row = 0; moved && bytes > 0 && row < rows; row++)
        memcpy((char *)moved->tensor.data + (row % area * (rows / area) + row / area) * bytes,
               (const char *)value->tensor.data + row * bytes, bytes);
    return moved;
}

/* DepthToSpace in CRD mode would pick single elements. If a convolution makes its input, that can
 * give the channels in DCR's order instead, where a pixel's lie side by side. */
static void reorder_for_dcr(mf_rewriter *r, mf_node *node) {
    mf_block_params *params = node->operation.params;
    const mf_node *transpose = mf_single_use_producer(node->in[0], &mf_op_transpose);
    mf_node *conv = transpose ? mf_single_use_producer(transpose->in[0], &mf_op_fused_conv) : NULL;
    if (!conv || !conv->operation.channels_last_out ||
        MF_PARAMS(conv, mf_conv_params)->groups != 1 || conv->in[MF_CONV_WEIGHTS]->tensor.rank != 4)
        return;
    const int64_t outputs = conv->in[MF_CONV_WEIGHTS]->tensor.dims[0];
    const int64_t area = params->size * params->size;
    bool fits = outputs > 0 && outputs <= INT32_MAX && outputs % area == 0;
    for (size_t i = MF_CONV_WEIGHTS; i <= MF_CONV_SCALE; i++) {
        const mf_value *in = mf_input(conv, i);
        fits &= !in || (mf_is_constant(in) && in->tensor.rank > 0 && in->tensor.dims[0] == outputs);
    }
    for (size_t i = MF_CONV_WEIGHTS; fits && i <= MF_CONV_SCALE; i++)
        if (mf_input(conv, i))
            mf_replace_input(r, conv, i, by_position_in_block(r, conv->in[i], (size_t)area));
    params->channel_first = !fits;
}

/* CRD mode has whole runs to copy if it writes ONNX's order, as a network's last layer should. */
static void convert_depth_to_space(mf_rewriter *r, mf_node *node) {
    if (!mf_is(node, &mf_op_depth_to_space) || !comes_from_last(node->in[0]) ||
        node->in[0]->tensor.rank != 4 || !MF_PARAMS(node, mf_block_params)->channel_first)
        return;
    if (mf_has_marked_output(node)) {
        reorder_for_dcr(r, node);
        return;
    }
    mf_replace_input(r, node, 0, with_channels_last(r, node->in[0], 4));
    node->operation.channels_last_in = true;
    node->operation.layout = MF_LAYOUT_FIXED;
}

/* Whether a Transpose is likely to cost more after the node than before it. */
static bool grows(const mf_node *node) {
    const mf_tensor *in = &node->in[0]->tensor, *out = &node->out[0]->tensor;
    if (mf_image_inputs(node) > 1)
        return false;
    /* Before a Cast that is no narrower, the convolution may write ONNX's order itself. */
    if (mf_is(node, &mf_op_cast))
        return mf_dtype_size(out->dtype) >= mf_dtype_size(in->dtype);
    if (mf_shape_is_known(in) && mf_shape_is_known(out))
        return mf_count(out) > mf_count(in);
    return node->operation.op->flags & MF_OP_ENLARGES;
}

static void sink_transposes(mf_rewriter *r, mf_node *node) {
    const mf_layout layout = node->operation.layout;
    if (layout == MF_LAYOUT_FIXED || layout == MF_LAYOUT_PREFERS || node->in_count == 0 ||
        !node->out[0])
        return;
    const size_t count = mf_image_inputs(node);
    int rank = 0;
    for (size_t i = 0; i < count; i++)
        if (comes_from_last(node->in[i]) && node->in[i]->tensor.rank > rank)
            rank = node->in[i]->tensor.rank;
    if (rank == 0 || !outputs_may_have_rank(node, rank))
        return;
    bool costs_nothing = !grows(node);
    for (size_t i = 0; i < count; i++) {
        const mf_value *in = node->in[i];
        if (!in)
            continue;
        if (in->tensor.rank == MF_UNKNOWN || in->tensor.rank > rank ||
            (in->tensor.rank < rank && layout != MF_LAYOUT_BROADCAST))
            return;
        costs_nothing = costs_nothing && moves_freely(in, rank);
    }
    if (!costs_nothing && !mf_has_marked_output(node))
        return;
    for (size_t i = 0; i < count; i++)
        if (node->in[i])
            mf_replace_input(r, node, i, with_channels_last(r, node->in[i], rank));
    node->operation.channels_last_in = node->operation.channels_last_out = true;
    write_channels_last(r, node, rank);
}

minfer_status mf_choose_layout(mf_compiler *compiler, mf_graph *graph) {
    mark_wanted(graph);
    return mf_apply_rules(
        compiler, graph,
        MF_RULES(mf_move_transposes, convert_convolution, convert_depth_to_space, sink_transposes));
}
