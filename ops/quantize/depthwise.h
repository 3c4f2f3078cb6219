/* The depthwise method of IntegerConv, in one or two dimensions. */
#ifndef MF_OPS_QUANTIZE_DEPTHWISE_H
#define MF_OPS_QUANTIZE_DEPTHWISE_H

#include "ops/conv/method.h"

const mf_tile *mf_byte_depthwise_tile(const mf_kernels *kernels, size_t channels);
size_t mf_byte_depthwise_bytes(const mf_filter *filter);
/* Packs this worker's part of the weights less their zero points, and writes each channel's sum. */
void mf_pack_byte_depthwise(const mf_filter_packing *packing, const mf_tensor *zeros, int32_t *sums,
                            const mf_worker *worker);

/* The input must have its channels last. Its bytes, and the padding, are read through `flip`. */
void mf_plan_byte_depthwise(mf_conv *conv, size_t threads);
void mf_run_byte_depthwise(const mf_conv *conv, const mf_conv_data *data, uint8_t flip,
                           mf_worker *worker);

#endif
