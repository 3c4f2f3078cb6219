/* The contract of the kernels that rearrange data. Inputs and outputs never overlap. */
#ifndef MF_BACKENDS_MOVEMENT_H
#define MF_BACKENDS_MOVEMENT_H

#include <stddef.h>

/* One axis of a copy. Its strides count bytes; the input's may be zero or negative. */
typedef struct mf_copy_axis {
    size_t count;
    ptrdiff_t in, out;
} mf_copy_axis;

typedef struct mf_movement_kernels {
    /* out[column * out_stride + row] = in[row * in_stride + column], for elements of four bytes,
     * whose bits are kept. Strides count elements. The buffers need not be aligned even to four. */
    void (*transpose32)(const void *in, size_t in_stride, void *out, size_t out_stride, size_t rows,
                        size_t columns);
    /* Copies `unit` bytes for each position on the two axes. */
    void (*copy)(const void *in, void *out, size_t unit, const mf_copy_axis *rows,
                 const mf_copy_axis *columns);
    /* out[i] = in[indices[i]], for elements of `unit` bytes. */
    void (*pick)(const void *in, const size_t *indices, void *out, size_t unit, size_t count);
} mf_movement_kernels;

#endif
