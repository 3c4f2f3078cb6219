/* The contract of Winograd's transforms for 3x3 filters, F(2,3) and F(4,3), on channels-last data.
 *
 * A square of size x size outputs comes from (size + 2)^2 products, one at each position of the
 * transformed square. The transforms here keep each position's values in a run of channels, so
 * that the products over all squares are one GEMM for each position. Strides count bytes. */
#ifndef MF_BACKENDS_WINOGRAD_H
#define MF_BACKENDS_WINOGRAD_H

#include "backends/tile.h"

/* Runs of `channels` values, one for each position. They are padded to whole vectors. */
typedef struct mf_positions {
    void *data;
    size_t stride, channels;
} mf_positions;

/* The part of a square of pixels that lies inside an image. */
typedef struct mf_square {
    void *data; /* of the first pixel inside */
    size_t row_stride, pixel_stride;
    size_t top, bottom, left, right; /* rows from top up to bottom, and so on */
} mf_square;

typedef struct mf_winograd_transforms {
    /* From a filter's nine taps, `taps->stride` apart. */
    void (*filter)(const mf_positions *taps, const mf_positions *to);
    /* Pixels outside are zero. */
    void (*input)(const mf_square *from, const mf_positions *to);
    /* The square's top and left are zero. The epilogue's scales are 1, and its addend, which may be
     * the output, has rows that are `addend_row_stride` apart. */
    void (*output)(const mf_positions *from, const mf_square *to, const mf_epilogue *epilogue,
                   size_t addend_row_stride);
} mf_winograd_transforms;

typedef struct mf_winograd_kernels {
    mf_winograd_transforms of_2, of_4;
} mf_winograd_kernels;

#endif
