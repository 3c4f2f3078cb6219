/* The contract of the f32 kernels for products that packing would only slow down: small ones, and
 * those of a matrix and a vector. They read their operands in place, and have no epilogue. */
#ifndef MF_BACKENDS_DIRECT_H
#define MF_BACKENDS_DIRECT_H

#include <stddef.h>

/* Strides count floats. The rows of B and C are dense. */
typedef struct mf_direct_shape {
    size_t m, k, n;
    size_t a_row_stride, a_column_stride, b_stride, c_stride;
} mf_direct_shape;

typedef void mf_direct(const mf_direct_shape *shape, const float *a, const float *b, float *c);

typedef struct mf_direct_kernels {
    /* The kernel for C = A x B at this width. Each sum runs in order. */
    mf_direct *(*choose)(size_t n);
    /* C = A x B where B and C are dense vectors, and A's rows are dense. */
    mf_direct *dot_rows;
} mf_direct_kernels;

#endif
