/* With a stride of 1, a ConvTranspose of narrow groups would run as a dense one of a whole vector
 * of channels, with mostly zeros for weights. It is also a Conv by the reversed filter, which has
 * methods for such groups. With a larger stride, the phases fill most of the vector. */
#include "graph/passes/lower/upsampling.h"

#include "ops/conv/conv.h"

static bool is_grouped(const mf_node *node) {
    const mf_transposed_params *params = MF_PARAMS(node, mf_transposed_params);
    const mf_window_attributes *window = &params->conv.window;
    const mf_tensor *weights = &node->in[MF_CONV_WEIGHTS]->tensor;
    return mf_is_constant(node->in[MF_CONV_WEIGHTS]) && params->conv.groups > 1 &&
           mf_is_valid_filter(weights, params->conv.groups) && mf_count(weights) > 0 &&
           (window->rank == 0 || window->rank == weights->rank - 2);
}

/* False unless the Conv gives the same output, with pads that are not negative. */
static bool describe_conv(const mf_transposed_params *params, const mf_tensor *weights,
                          mf_conv_params *conv) {
    const mf_window_attributes *given = &params->conv.window;
    *conv = (mf_conv_params){.window = *given, .groups = params->conv.groups};
    conv->window.rank = weights->rank - 2;
    for (int axis = 0; axis < conv->window.rank; axis++) {
        const int64_t kernel = weights->dims[2 + axis];
        if (given->strides[axis] != 1 || kernel > MF_WINDOW_LIMIT)
            return false;
        const int64_t reach = (kernel - 1) * given->dilations[axis];
        if (reach > MF_WINDOW_LIMIT || given->pads_begin[axis] > reach ||
            given->pads_end[axis] > reach)
            return false;
        conv->window.pads_begin[axis] = reach - given->pads_begin[axis];
        conv->window.pads_end[axis] = reach - given->pads_end[axis];
    }
    return given->auto_pad == MF_PAD_EXPLICIT && params->output_shape.count == 0 &&
           params->output_padding.count == 0;
}

/* From groups x inputs x outputs to groups x outputs x inputs. */
static mf_value *with_outputs_first(mf_rewriter *r, mf_value *weights, int64_t groups) {
    mf_tensor shape = weights->tensor;
    const int64_t inputs = shape.dims[0] / groups, outputs = shape.dims[1];
    mf_value *split = mf_make(
        r, &mf_op_reshape,
        MF_INPUTS(weights, mf_make_ints(r, (const int64_t[]){groups, inputs, outputs, -1}, 4)),
        NULL);
    mf_value *turned =
        mf_make(r, &mf_op_transpose, MF_INPUTS(split), &(mf_perm){.rank = 4, .axes = {0, 2, 1, 3}});
    shape.dims[0] = groups * outputs;
    shape.dims[1] = inputs;
    return mf_make(r, &mf_op_reshape, MF_INPUTS(turned, mf_make_ints(r, shape.dims, shape.rank)),
                   NULL);
}

static mf_value *reversed(mf_rewriter *r, mf_value *weights, int rank) {
    mf_value *back = mf_make_ints(r, (const int64_t[]){-1, -1, -1}, rank);
    mf_value *ends = mf_make_ints(r, (const int64_t[]){INT64_MIN, INT64_MIN, INT64_MIN}, rank);
    mf_value *axes = mf_make_ints(r, (const int64_t[]){2, 3, 4}, rank);
    return mf_make(r, &mf_op_slice, MF_INPUTS(weights, back, ends, axes, back), NULL);
}

void mf_reverse_grouped_transposed(mf_rewriter *r, mf_node *node) {
    mf_conv_params conv;
    if (!mf_is(node, &mf_op_fused_conv_transpose) || node->operation.exact || !is_grouped(node) ||
        !describe_conv(MF_PARAMS(node, mf_transposed_params), &node->in[MF_CONV_WEIGHTS]->tensor,
                       &conv))
        return;
    mf_value *weights =
        reversed(r, with_outputs_first(r, node->in[MF_CONV_WEIGHTS], (int64_t)conv.groups),
                 conv.window.rank);
    mf_replace_node(r, mf_make(r, &mf_op_fused_conv,
                               MF_INPUTS(node->in[MF_CONV_X], weights, mf_input(node, MF_CONV_BIAS),
                                         mf_input(node, MF_CONV_SCALE)),
                               &conv));
}
