/* The contract of the depthwise kernel: one row of a channels-last convolution in which each
 * channel has a filter of its own. */
#ifndef MF_BACKENDS_DEPTHWISE_H
#define MF_BACKENDS_DEPTHWISE_H

#include "backends/microkernel.h"

/* Strides count bytes. The epilogue's scales are 1, and its addend may be the output. */
typedef struct mf_depthwise_row {
    size_t channels;
    /* The input rows under the filter, without those in the padding: `row_count` for each plane of
     * a filter of three axes. */
    const float *const *rows;
    size_t planes, row_count;
    size_t input_width, in_stride;      /* the pixels of a row, and from one to the next */
    size_t in_offset;                   /* from the start of a row to its first pixel */
    size_t taps, stride, dilation, pad; /* along the row */

    /* For each vector of channels, the filter's rows of `taps` vectors, padded with zeros. They
     * start here at the row that rows[0] meets. */
    const float *weights;
    size_t weight_stride, plane_stride; /* to the next vector of channels, and the next plane */

    void *out;
    size_t width, out_stride;
    mf_epilogue epilogue;
} mf_depthwise_row;

typedef struct mf_depthwise_kernels {
    void (*convolve)(const mf_depthwise_row *row);
    size_t lanes;
} mf_depthwise_kernels;

#endif
