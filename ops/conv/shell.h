/* The shell that float, integer and transposed convolution share. It packs the filter, brings the
 * input to the layout that the method (method.h) reads, runs the method, brings the output to the
 * layout that is asked for, and applies the residual. An operator's hooks use it so:
 *
 *     pack    describe the filter, and call mf_pack_filter or one of its wrappers
 *     infer   fill in the first part of the mf_conv with which step->plan starts
 *     plan    mf_plan_conv
 *     run     mf_run_conv */
#ifndef MF_OPS_CONV_SHELL_H
#define MF_OPS_CONV_SHELL_H

#include "ops/conv/method.h"

/* An operator's inputs other than the image, which is input 0. Null stands for an absent one, and
 * for those that the pack hook has consumed. */
typedef struct mf_conv_inputs {
    const mf_tensor *weights;
    const mf_tensor *scale; /* float32, a factor for each output channel's weights */
    const mf_tensor *zeros; /* of the weights of an integer convolution */
    const mf_tensor *bias;  /* float32, one for each output channel */
    const mf_tensor *gate;  /* float32, a factor for each channel of each image */
} mf_conv_inputs;

/* Packs constant weights into the model, and sets filter->packed. */
minfer_status mf_pack_filter(mf_packer *packer, mf_filter *filter, mf_conv_inputs in);
minfer_status mf_plan_conv(mf_step *step);
void mf_run_conv(const mf_step *step, mf_conv_inputs in, mf_worker *worker);

/* ---- Float convolution (choice.c) ---- */

/* Describes weights of a valid shape, for the direct or the depthwise method. */
mf_filter mf_describe_filter(const mf_kernels *kernels, const mf_tensor *weights, size_t groups);
/* Changes such a filter, whose weights are constant, to the fastest method and packs it. */
minfer_status mf_choose_and_pack_filter(mf_packer *packer, const mf_window_attributes *window,
                                        bool allow_winograd, mf_filter *filter, mf_conv_inputs in);

typedef struct mf_image_size {
    size_t batch, height, width;
} mf_image_size;

/* The size of an image, whose planes, if it has three axes, count as a batch. Where the size is
 * dynamic, it is a usual one for a layer of so many channels. */
mf_image_size mf_likely_size(const mf_tensor *image, bool channels_last, size_t channels);

/* ---- Integer convolution (integer.c) ---- */

/* Describes 8-bit weights of a valid shape, for an image of the type `x`. The methods read the
 * scales, zero points and bias from the step, in the order of ops/quantize/integer.h. */
mf_filter mf_describe_integer_filter(const mf_kernels *kernels, minfer_dtype x,
                                     const mf_tensor *weights, size_t groups);
/* Changes such a filter, whose weights are constant, to the fastest method and packs it. */
minfer_status mf_pack_integer_filter(mf_packer *packer, const mf_window_attributes *window,
                                     mf_filter *filter, mf_conv_inputs in);

/* How many groups of few output channels can share one vector. */
size_t mf_groups_to_merge(const mf_filter *filter);
/* Makes one group of every `count`, with zero weights between the channels of different ones. That
 * takes no more arithmetic, as those lanes would be idle, and lets whole vectors be moved. But it
 * spreads a NaN over those groups. The caller frees the weights that it gives. */
void *mf_merge_groups(mf_filter *filter, size_t count, const mf_tensor *weights);

#endif
