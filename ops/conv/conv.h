/* Conv's parameters, and the inputs that passes may add to a file's three:
 *
 *     y = conv(x x gate, w) x scale + bias */
#ifndef MF_OPS_CONV_CONV_H
#define MF_OPS_CONV_CONV_H

#include "ops/conv/method.h"

enum mf_conv_input {
    MF_CONV_X,
    MF_CONV_WEIGHTS,
    MF_CONV_BIAS,
    MF_CONV_SCALE, /* one for each output channel. With it, Conv's weights may be int8. */
    MF_CONV_GATE,  /* batch x channels values, in a tensor of any shape */
    MF_CONV_INPUTS,
};

/* ConvTranspose's start with these, and it takes the scale too. */
typedef struct mf_conv_params {
    mf_window_attributes window;
    size_t groups;

    /* Set by the pack hook. */
    mf_tensor weights; /* their shape */
    mf_filter filter;
    void *packed;
} mf_conv_params;

minfer_status mf_parse_conv(mf_parser *parser, void *params);
/* Whether weights have a filter's rank, and a first axis that the groups divide. */
bool mf_is_valid_filter(const mf_tensor *weights, size_t groups);
/* Checks that, and the input's rank. */
minfer_status mf_check_filter(const mf_step *step, const mf_tensor *weights, size_t groups);
/* Checks a bias or a scale, which may be absent. */
minfer_status mf_check_per_output(const mf_tensor *values, const char *name, size_t channels);
minfer_status mf_check_channels(size_t given, size_t taken);

/* The size of an image of one or two axes. Where that is dynamic, it is a usual one for a layer of
 * so many channels. */
mf_image_size mf_likely_size(const mf_tensor *image, bool channels_last, size_t channels);

/* A valid filter, for the method that takes it as it is. */
mf_filter mf_describe_filter(const mf_kernels *kernels, const mf_tensor *weights, size_t groups);
/* Conv's pack hook. */
minfer_status mf_pack_conv(mf_packer *packer, void *parameters);

static inline mf_filter_packing mf_conv_packing(const mf_filter *filter, mf_tensor *const *in,
                                                void *packed) {
    return (mf_filter_packing){filter, in[MF_CONV_WEIGHTS]->data, in[MF_CONV_WEIGHTS]->dtype,
                               in[MF_CONV_SCALE] ? in[MF_CONV_SCALE]->data : NULL, packed};
}

/* With one channel or one pixel, the two layouts are the same. */
static inline bool mf_is_planar(const mf_step *step, const mf_window *window) {
    return !step->operation->channels_last_in && window->channels > 1 &&
           mf_window_inputs(window) > 1;
}

#endif
