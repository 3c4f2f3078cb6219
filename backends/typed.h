/* The contract of the typed kernels: loops over integers, float64 and bool, and the float32
 * functions that networks seldom use.
 *
 * They are optional. Each gives false, with its inputs unharmed, where it has no loop for these
 * types or values, and its caller then takes the plain path. The portable table has none, and nor
 * has a build for size. Buffers are aligned to their elements. Where elements are treated alone,
 * the output may be an input whose elements have the same size. Integers wrap. */
#ifndef MF_BACKENDS_TYPED_H
#define MF_BACKENDS_TYPED_H

#include "backends/kernels.h"
#include "core/dtype.h"

#include <string.h>

enum {
    /* The most elements that `convert` takes at once, and `unary` and `binary` unless of bytes.
     * Sums, differences, products and extremes have no limit either. */
    MF_TYPED_BLOCK = 512,
    MF_DISTANCE_BYTES = 256, /* of a row of the panel that `distances` takes */
    MF_ROW_PANELS = 4,       /* that `multiply_row` takes, and the columns of each */
    MF_ROW_PANEL_WIDTH = 16,
};

enum mf_number_class {
    MF_IS_NAN = 1,
    MF_IS_INFINITY = 2,
    MF_IS_MINUS_INFINITY = 4,
};

/* c = a b, for matrices of m x k and k x n. Strides count elements; c's rows are dense. */
typedef struct mf_typed_product {
    const void *a, *b;
    void *c;
    size_t m, n, k;
    size_t a_row, a_column, b_row, b_column, c_row;
    /* Takes dot products along k, which must have strides of 1. Their order of summing differs. */
    bool dots;
} mf_typed_product;

typedef struct mf_typed_kernels {
    /* With the results of mf_convert. */
    bool (*convert)(minfer_dtype from_dtype, const void *from, minfer_dtype to_dtype, void *to,
                    size_t count);
    bool (*unary)(mf_unary_kind kind, minfer_dtype dtype, const void *in, void *out, size_t count,
                  double alpha, double beta);
    bool (*binary)(mf_binary_kind kind, minfer_dtype dtype, const void *a, const void *b, void *out,
                   size_t count);
    /* `orders` is a set of enum mf_order: one outcome, or MF_EQUAL and another. */
    bool (*compare)(unsigned orders, minfer_dtype dtype, const void *a, const void *b, uint8_t *out,
                    size_t count);
    /* Whether floats are in a set of enum mf_number_class. */
    bool (*classify)(unsigned classes, minfer_dtype dtype, const void *in, uint8_t *out,
                     size_t count);
    bool (*select)(size_t size, const uint8_t *condition, const void *if_true, const void *if_false,
                   void *out, size_t count);

    /* An mf_rows_kernel, and an mf_columns_kernel with no divisor, for sums, products and extremes.
     * If that one `continues`, the output holds the results for earlier rows. */
    bool (*rows)(mf_reduce_kind kind, minfer_dtype dtype, const void *in, void *out, size_t rows,
                 size_t count);
    bool (*columns)(mf_reduce_kind kind, minfer_dtype dtype, const mf_columns *job, bool continues);

    /* The keys of ops/search/order.h, with the bits of `flip` inverted. */
    bool (*keys)(minfer_dtype dtype, const void *in, uint64_t flip, uint64_t *keys, size_t count);
    /* Wherever keys[i] < best[i], sets best[i] to that key and places[i] to `place`. */
    bool (*keep_smaller)(const uint64_t *keys, int64_t place, uint64_t *best, int64_t *places,
                         size_t count);
    /* For each column of doubles, writes the row of its first or last extreme as an int64. It gives
     * false if a value is NaN. */
    bool (*find_extremes)(const mf_columns *job, bool largest, bool takes_last);
    /* The softmax, or its logarithm, down each of up to a block of dense columns, in place. */
    bool (*softmax_columns)(double *tile, size_t rows, size_t width, bool logarithm);

    /* Fills each of `rows` rows with its own one of the `values`, which have 1, 2, 4 or 8 bytes. It
     * may write up to a cache line beyond the last. */
    bool (*spread)(size_t size, const void *values, void *out, size_t rows, size_t width);
    /* The movement kernels' transposition, for elements of any `size`. */
    bool (*transpose)(size_t size, const void *in, size_t in_stride, void *out, size_t out_stride,
                      size_t rows, size_t columns);
    bool (*multiply)(minfer_dtype dtype, const mf_typed_product *product);
    /* out = bias + row x B + addend, where B is packed float32 panels that follow each other. The
     * bias and the addend may be null. */
    void (*multiply_row)(const float *row, const float *panels, size_t depth, const float *bias,
                         const float *addend, float *out);
    /* The squared distance of a point from each column of a panel of `length` rows, in float32 or
     * float64. */
    bool (*distances)(minfer_dtype dtype, const void *point, const void *panel, size_t length,
                      void *squares);
} mf_typed_kernels;

/* Calls a typed kernel, and says whether it did the work. */
#define MF_TYPED(kernels, name, ...) ((kernels)->typed && (kernels)->typed->name(__VA_ARGS__))

/* The type with the most loops that holds every value of this one. It may be the same. */
static inline minfer_dtype mf_typed_wider(minfer_dtype dtype) {
    if (mf_dtype_in(dtype, MF_INTEGERS | MF_TYPE(BOOL)) && mf_dtype_size(dtype) < sizeof(int32_t))
        return MINFER_INT32;
    return dtype == MINFER_UINT32 ? MINFER_INT64 : dtype;
}

/* Unsigned numbers in the order of the floats. The zeros are equal, and NaN is the largest. */
static inline uint32_t mf_float_key(float x) {
    uint32_t bits;
    memcpy(&bits, &(float){x + 0.0F}, sizeof bits); /* adding clears the sign of a zero */
    return (bits ^ (0x80000000U | (0 - (bits >> 31)))) | (0 - (uint32_t)(isnan(x) != 0));
}

static inline uint64_t mf_double_key(double x) {
    uint64_t bits;
    memcpy(&bits, &(double){x + 0.0}, sizeof bits);
    return isnan(x) ? UINT64_MAX : bits ^ ((uint64_t)1 << 63 | (0 - (bits >> 63)));
}

/* That of an instruction set's file; see backends/typed/all.h. */
extern const mf_typed_kernels mf_native_typed_kernels;

#endif
