/* What the methods of convolution on 8-bit tensors share.
 *
 *     direct      any filter, on the 8-bit microkernel               integer.c
 *     depthwise   one channel to a group                             integer_depthwise.c
 *     widened     few input channels, in int16                       integer_widened.c
 *     Winograd    3x3 filters, in int16                              integer_winograd.c
 *
 * The last two are for CPUs that have no dot product of bytes. All are exact. The padding holds the
 * input's zero point. The packed weights end with the sum of each output channel's weights, from
 * which the epilogue takes that zero point out again (ops/quantize/integer_gemm.h). */
#ifndef MF_OPS_CONV_INTEGER_H
#define MF_OPS_CONV_INTEGER_H

#include "ops/conv/shell.h"
#include "ops/quantize/integer_gemm.h"

extern const mf_conv_method mf_integer_depthwise_method, mf_integer_widened_method,
    mf_integer_winograd_method;

/* ---- Weights and the epilogue (integer.c) ---- */

static inline size_t mf_weight_sums_bytes(const mf_filter *filter) {
    return filter->groups * filter->outputs * sizeof(int32_t);
}

/* An output channel's weights, in ONNX's order. */
typedef struct mf_channel_weights {
    const uint8_t *quants;
    uint8_t flip;
    int32_t zero; /* of the flipped bytes */
} mf_channel_weights;

/* For the methods that store weights as int16, less their zero point. It also writes the channel's
 * sum into the packed form. */
mf_channel_weights mf_begin_channel(const mf_filter_packing *packing, size_t channel);

static inline int16_t mf_centered_weight(const mf_channel_weights *weights, size_t index) {
    return (int16_t)((weights->quants[index] ^ weights->flip) - weights->zero);
}

/* Adds the epilogue's arrays to the end of a worker's scratch. */
void mf_reserve_rescaler(mf_conv *conv);
/* Builds this worker's epilogue, and sets the value of the padding. */
void mf_prepare_integer_conv(const mf_conv *conv, mf_conv_data *data, const mf_worker *worker,
                             mf_rescaler *rescaler);

/* Null on a CPU that gains nothing from them. */
static inline const mf_int16_kernels *mf_int16_kernels_of(const mf_kernels *kernels) {
    return kernels->gemm.low_precision[MF_GEMM_U8S8].int16;
}

/* The columns in a micro-panel of int16 weights. */
static inline size_t mf_micro_panel(const mf_filter *filter) {
    return MF_INT16_VECTORS * filter->ukernel->lanes;
}

/* ---- Patches (integer_patches.c) ----
 *
 * All methods but the direct one work on a patch of one plane of the output at a time: some whole
 * rows, or a part of one row. They copy the input that it reads, with its padding, so that the
 * microkernels meet no edge and may read whole vectors. */

typedef struct mf_conv_patch {
    size_t image, plane, top, left, height, width; /* in output pixels */
    size_t pixel;                                  /* the first, counted over the whole batch */
} mf_conv_patch;

/* Sets the size of the patches so that the input of each takes about `bytes`. False if there is
 * nothing to compute. */
bool mf_plan_patches(mf_conv *conv, size_t bytes, size_t threads);
size_t mf_patch_count(const mf_conv *conv);
mf_conv_patch mf_patch_at(const mf_conv *conv, size_t index);

/* The copy is channels-last and unsigned. It has a slab of rows for each plane of the filter. */
size_t mf_patch_row_bytes(const mf_conv *conv);
size_t mf_patch_slab_bytes(const mf_conv *conv);
/* The room for the copy, in whole cache lines. It has a spare line at the end, since vector loads
 * and stores may run past the last pixel. */
size_t mf_patch_bytes(const mf_conv *conv);
void mf_copy_patch(const mf_conv *conv, const mf_conv_data *data, const mf_conv_patch *patch,
                   uint8_t *to);

/* Write where each output pixel's first tap lies in a copy whose elements have `size` bytes, and
 * where the first `across` taps of each row of the filter lie from there. */
void mf_lay_out_pixels(const mf_conv *conv, size_t size, size_t *offsets);
void mf_lay_out_taps(const mf_conv *conv, size_t size, size_t across, ptrdiff_t *offsets);

/* Sets a strip's columns, C and epilogue, for the panel from this channel on, and from this pixel
 * on. */
void mf_aim_strip(const mf_conv *conv, const mf_conv_data *data, size_t pixel, size_t channel,
                  mf_strip *strip);

#endif
