/* Reductions of rows and columns, for every element type: the vector or typed kernels where there
 * is one, and otherwise 64-bit arithmetic on a block at a time. */
#ifndef MF_OPS_ENGINES_REDUCER_H
#define MF_OPS_ENGINES_REDUCER_H

#include "ops/engines/lines.h"
#include "ops/op.h"

enum {
    MF_NARROW_COLUMNS = 16
};

typedef struct mf_reducer {
    const mf_kernels *kernels;
    mf_reduce_kind kind;
    /* The arithmetic is in the widest type of the same class as `to`. */
    minfer_dtype from, to;
    /* If not zero, the values are raised to it first, without their signs. */
    double power;
} mf_reducer;

/* The reducer that sums |x| ^ p. */
mf_reducer mf_power_reducer(const mf_kernels *kernels, minfer_dtype dtype, double p);
/* The reducer that joins this one's partial results. */
mf_reducer mf_joining_reducer(const mf_reducer *reducer);

/* These are the pooling kernels' contracts, except that the results are divided by `divisor`, which
 * is 1 for integers, in place of the columns' scale. */
void mf_reduce_columns(const mf_reducer *reducer, mf_columns *columns, double divisor);
void mf_reduce_rows(const mf_reducer *reducer, const void *in, void *out, size_t rows,
                    size_t count);
/* Some of a tensor's lines, of 1 to 128 elements each, through tiles. Line i gives out[i]. */
void mf_reduce_short_lines(const mf_reducer *reducer, const void *in, void *out, mf_lines lines,
                           mf_range some);
/* The columns of a tall, dense matrix that has under MF_NARROW_COLUMNS of them, in an order that
 * depends on `rows` alone. */
void mf_reduce_narrow_columns(const mf_reducer *reducer, const void *in, void *out, size_t rows,
                              size_t width);

/* Replaces results, which are float32 or float64, by their p-th roots. */
void mf_take_roots(const mf_reducer *reducer, void *values, size_t count, double p);

#endif
