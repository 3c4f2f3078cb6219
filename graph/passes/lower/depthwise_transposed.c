/* With a stride of 1, a depthwise ConvTranspose would run as a dense one of a whole vector of
 * channels, with mostly zeros for weights. It is also a depthwise Conv by the reversed filter. With
 * a larger stride, the phases fill most of the vector. */
#include "graph/passes/lower/upsampling.h"

#include "ops/conv/conv.h"

static bool is_depthwise(const mf_node *node) {
    const mf_transposed_params *params = MF_PARAMS(node, mf_transposed_params);
    const mf_window_attributes *window = &params->conv.window;
    const mf_tensor *weights = &node->in[MF_CONV_WEIGHTS]->tensor;
    return mf_is_constant(node->in[MF_CONV_WEIGHTS]) && params->conv.groups > 1 &&
           mf_is_valid_filter(weights, params->conv.groups) && weights->dims[1] == 1 &&
           (size_t)weights->dims[0] == params->conv.groups &&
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

static mf_value *reversed(mf_rewriter *r, mf_value *weights) {
    const int rank = weights->tensor.rank - 2;
    mf_value *back = mf_make_ints(r, (const int64_t[]){-1, -1, -1}, rank);
    mf_value *ends = mf_make_ints(r, (const int64_t[]){INT64_MIN, INT64_MIN, INT64_MIN}, rank);
    mf_value *axes = mf_make_ints(r, (const int64_t[]){2, 3, 4}, rank);
    return mf_make(r, &mf_op_slice, MF_INPUTS(weights, back, ends, axes, back), NULL);
}

void mf_reverse_depthwise_transposed(mf_rewriter *r, mf_node *node) {
    mf_conv_params conv;
    if (!mf_is(node, &mf_op_fused_conv_transpose) || node->operation.exact || !is_depthwise(node) ||
        !describe_conv(MF_PARAMS(node, mf_transposed_params), &node->in[MF_CONV_WEIGHTS]->tensor,
                       &conv))
        return;
    mf_value *weights = reversed(r, node->in[MF_CONV_WEIGHTS]);
    mf_replace_node(r, mf_make(r, &mf_op_fused_conv,
                               MF_INPUTS(node->in[MF_CONV_X], weights, mf_input(node, MF_CONV_BIAS),
                                         mf_input(node, MF_CONV_SCALE)),
                               &conv));
}
