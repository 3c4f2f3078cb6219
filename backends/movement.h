/* The contract of the kernels that rearrange data. */
#ifndef MF_BACKENDS_MOVEMENT_H
#define MF_BACKENDS_MOVEMENT_H

#include <stddef.h>

typedef struct mf_movement_kernels {
    /* out[column * out_stride + row] = in[row * in_stride + column], for elements of four bytes,
     * whose bits are kept. Strides count elements. The buffers need not be aligned even to four. */
    void (*transpose32)(const void *in, size_t in_stride, void *out, size_t out_stride, size_t rows,
                        size_t columns);
} mf_movement_kernels;

#endif
