/* The contract of the f32 kernels for products that packing would only slow down: small ones, and
 * those of a matrix and a vector. They read their operands in place, and have no epilogue. */
#ifndef MF_BACKENDS_UNPACKED_H
#define MF_BACKENDS_UNPACKED_H

#include <stddef.h>

/* Strides count floats. The rows of B and C are dense. */
typedef struct mf_unpacked_shape {
    size_t m, k, n;
    size_t a_row_stride, a_column_stride, b_stride, c_stride;
} mf_unpacked_shape;

typedef void mf_unpacked(const mf_unpacked_shape *shape, const float *a, const float *b, float *c);

typedef struct mf_unpacked_kernels {
    /* The kernel for C = A x B at this width. Each sum runs in order. */
    mf_unpacked *(*choose)(size_t n);
    /* C = A x B where B and C are dense vectors, and A's rows are dense. */
    mf_unpacked *dot_rows;
} mf_unpacked_kernels;

#endif
