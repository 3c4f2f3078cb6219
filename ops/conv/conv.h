/* The parameters of the convolutions. A file's Conv and ConvTranspose expand into internal forms,
 * mf_op_fused_conv and mf_op_fused_conv_transpose, to which passes may give more inputs:
 *
 *     y = conv(x * gate, w) * scale + bias */
#ifndef MF_OPS_CONV_CONV_H
#define MF_OPS_CONV_CONV_H

#include "ops/conv/shell.h"

enum mf_conv_input {
    MF_CONV_X,
    MF_CONV_WEIGHTS,
    MF_CONV_BIAS,
    MF_CONV_SCALE, /* one for each output channel. With it, Conv's weights may be int8. */
    MF_CONV_GATE,  /* batch x channels values, in a tensor of any shape */
    MF_CONV_INPUTS,
};

typedef struct mf_conv_params {
    mf_window_attributes window;
    size_t groups;
    mf_filter filter; /* set by the pack hook, if the weights are constant */
} mf_conv_params;

/* ConvTranspose's. It takes the scale too. */
typedef struct mf_transposed_params {
    mf_conv_params conv;
    mf_ints output_padding, output_shape;
} mf_transposed_params;

minfer_status mf_parse_conv(mf_parser *parser, void *params);
/* Whether weights have a filter's rank, and a first axis that the groups divide. */
bool mf_is_valid_filter(const mf_tensor *weights, size_t groups);
/* Checks that, and the input's rank. */
minfer_status mf_check_filter(const mf_step *step, const mf_tensor *weights, size_t groups);
/* Checks a bias or a scale, which may be absent. */
minfer_status mf_check_per_output(const mf_tensor *values, const char *name, size_t channels);
minfer_status mf_check_channels(int64_t given, size_t taken);

/* The end of an infer hook that has set conv->filter: lays the window over input 0, checks the
 * channels, and gives output 0 its shape. */
minfer_status mf_infer_conv(mf_step *step, mf_conv *conv);

/* The type and shape of the weights, whose input is null once the pack hook has consumed it. */
static inline const mf_tensor *mf_conv_weights(const mf_conv_params *params,
                                               const mf_tensor *input) {
    return params->filter.packed ? &params->filter.weights : input;
}

#endif
