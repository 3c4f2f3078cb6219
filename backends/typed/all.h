/* The typed kernels (backends/typed.h). One file for each family of CPUs includes this, and is
 * compiled with the vectoriser on. Wider vectors than AVX2's would gain little, since most of these
 * loops wait for memory. That file defines what the compiler does not find by itself:
 *
 *     VECTOR_BYTES
 *     VECTOR_FMA, VECTOR_MAX, VECTOR_MIN  of doubles; an extreme may lose a NaN
 *     VECTOR_FMA_FLOATS
 *     VECTOR_LACKS_FMA                    if those two round twice
 *     INTERLEAVE(bits, high, a, b)        the elements in one half of each of two rows of 16 bytes
 */
#include "backends/typed/convert.h"

#include "backends/typed/division.h"
#include "backends/typed/math.h"
#include "backends/typed/movement.h"
#include "backends/typed/rows.h"
#include "backends/typed/softmax.h"

enum {
    FEW_LANES = 4, /* that narrow columns are reduced in */
    /* A tile of a product is two vectors wide, and its sums fill AVX2's registers. */
    TILE_ROWS = 6,
    PANEL_BYTES = 2 * VECTOR_BYTES,
    PANEL_DEPTH = 256,
    /* With no more rows than this, copying B into panels would cost more than it saves. */
    STREAMED_ROWS = 2,
    /* A B of one vector's width and this depth is held whole. */
    SHALLOW = 16,
};

/* Calls `body` with `kind` as a constant. Bytes have only extremes. */
#define BY_REDUCTION(body, ...)                                                                    \
    (kind == MF_REDUCE_MAX              ? body(MF_REDUCE_MAX, __VA_ARGS__)                         \
     : kind == MF_REDUCE_MIN || IS_BYTE ? body(MF_REDUCE_MIN, __VA_ARGS__)                         \
     : kind == MF_REDUCE_PRODUCT        ? body(MF_REDUCE_PRODUCT, __VA_ARGS__)                     \
                                        : body(MF_REDUCE_SUM, __VA_ARGS__))

// NOLINTBEGIN(readability-duplicate-include)
#define T uint8_t
#define U uint8_t
#define LOWEST 0
#define HIGHEST UINT8_MAX
#define NAMED(name) name##_u8
#include "backends/typed/numbers.h"

#define T int32_t
#define U uint32_t
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#define NAMED(name) name##_i32
#include "backends/typed/numbers.h"

#define T int64_t
#define U uint64_t
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#define NAMED(name) name##_i64
#include "backends/typed/numbers.h"

#define T double
#define U double
#define LOWEST (-HUGE_VAL)
#define HIGHEST HUGE_VAL
#define NAMED(name) name##_f64
#include "backends/typed/numbers.h"

#define T uint32_t
#define NAMED(name) name##_u32
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define VECTOR_MULTIPLY_ADD MULTIPLY_ADD
#include "backends/typed/product.h"

#define T uint64_t
#define NAMED(name) name##_u64
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define VECTOR_MULTIPLY_ADD MULTIPLY_ADD
#include "backends/typed/product.h"

#define T double
#define NAMED(name) name##_f64
#define MULTIPLY_ADD fma
#define VECTOR_MULTIPLY_ADD VECTOR_FMA
#include "backends/typed/product.h"
// NOLINTEND(readability-duplicate-include)

/* ---- Choosing by type ---- */

/* Whether the function for this type, which gives nothing, was there to call. */
#define BY_TYPE(name, ...)                                                                         \
    (dtype == MINFER_UINT8     ? (name##_u8(__VA_ARGS__), true)                                    \
     : dtype == MINFER_INT32   ? (name##_i32(__VA_ARGS__), true)                                   \
     : dtype == MINFER_INT64   ? (name##_i64(__VA_ARGS__), true)                                   \
     : dtype == MINFER_FLOAT64 ? (name##_f64(__VA_ARGS__), true)                                   \
                               : false)

static bool unary(mf_unary_kind kind, minfer_dtype dtype, const void *in, void *out, size_t count,
                  double alpha, double beta) {
    switch (dtype) {
    case MINFER_UINT8: return unary_u8(kind, in, out, count, alpha, beta);
    case MINFER_INT32: return unary_i32(kind, in, out, count, alpha, beta);
    case MINFER_INT64: return unary_i64(kind, in, out, count, alpha, beta);
    case MINFER_FLOAT32: return function_of_floats(kind, in, out, count, (float)alpha);
    case MINFER_FLOAT64:
        return unary_f64(kind, in, out, count, alpha, beta) ||
               (HAS_FMA && function_of_doubles(kind, in, out, count, alpha, beta));
    default: return false;
    }
}

static bool binary(mf_binary_kind kind, minfer_dtype dtype, const void *a, const void *b, void *out,
                   size_t count) {
    const bool any_sign =
        kind == MF_BINARY_ADD || kind == MF_BINARY_SUBTRACT || kind == MF_BINARY_MULTIPLY;
    switch (dtype) {
    case MINFER_INT8: return any_sign && binary_u8(kind, a, b, out, count);
    case MINFER_UINT8:
        return binary_u8(kind, a, b, out, count) || divide_bytes(kind, a, b, out, count);
    case MINFER_UINT32: return any_sign && binary_i32(kind, a, b, out, count);
    case MINFER_INT32:
        return binary_i32(kind, a, b, out, count) || divide_words(kind, a, b, out, count);
    case MINFER_UINT64:
        return any_sign ? binary_i64(kind, a, b, out, count)
                        : shift_longs(kind, false, a, b, out, count);
    case MINFER_INT64:
        return binary_i64(kind, a, b, out, count) || divide_longs(kind, a, b, out, count) ||
               shift_longs(kind, true, a, b, out, count);
    case MINFER_FLOAT64:
        return binary_f64(kind, a, b, out, count) || divide_doubles(kind, a, b, out, count);
    case MINFER_FLOAT32:
        if (kind == MF_BINARY_POWER)
            powers_of_floats(a, b, out, count);
        return kind == MF_BINARY_POWER;
    default: return false;
    }
}

static bool compare(unsigned orders, minfer_dtype dtype, const void *a, const void *b, uint8_t *out,
                    size_t count) {
    if (orders & MF_GREATER) {
        const void *first = a;
        a = b;
        b = first;
        orders ^= MF_GREATER | MF_LESS;
    }
    if (dtype == MINFER_BOOL && orders == MF_EQUAL)
        ZIP(uint8_t, uint8_t, (x == 0) == (y == 0))
    else if (dtype != MINFER_FLOAT32)
        return BY_TYPE(compare, orders, a, b, out, count);
    else if (orders == MF_EQUAL)
        ZIP(float, uint8_t, x == y)
    else if (orders == MF_LESS)
        ZIP(float, uint8_t, x < y)
    else
        ZIP(float, uint8_t, x <= y)
    return true;
}

static bool classify(unsigned classes, minfer_dtype dtype, const void *in, uint8_t *out,
                     size_t count) {
    /* Nothing equals NaN. */
    const float high = classes & MF_IS_INFINITY ? INFINITY : NAN;
    const float low = classes & MF_IS_MINUS_INFINITY ? -INFINITY : NAN;
    const bool nan = classes & MF_IS_NAN;
    if (dtype == MINFER_FLOAT32)
        MAP(float, uint8_t, (x == high) | (x == low) | ((isnan(x) != 0) & nan))
    else if (dtype == MINFER_FLOAT64)
        MAP(double, uint8_t, (x == high) | (x == low) | ((isnan(x) != 0) & nan))
    else
        return false;
    return true;
}

static bool select_elements(size_t size, const uint8_t *condition, const void *a, const void *b,
                            void *out, size_t count) {
    typedef uint64_t __attribute__((may_alias, aligned(4))) long_bits; /* as a complex64 is */
    if (size == 1)
        ZIP(uint8_t, uint8_t, condition[i] ? x : y)
    else if (size == 2)
        ZIP(uint16_t, uint16_t, condition[i] ? x : y)
    else if (size == 8)
        ZIP(long_bits, long_bits, y ^ ((x ^ y) & -(uint64_t)(condition[i] != 0)))
    return size <= 2 || size == 8;
}

static bool reduces(mf_reduce_kind kind, minfer_dtype dtype) {
    return kind == MF_REDUCE_MAX || kind == MF_REDUCE_MIN ||
           (dtype != MINFER_UINT8 && (kind == MF_REDUCE_SUM || kind == MF_REDUCE_PRODUCT));
}

static bool reduce_rows(mf_reduce_kind kind, minfer_dtype dtype, const void *in, void *out,
                        size_t rows, size_t count) {
    return reduces(kind, dtype) && BY_TYPE(rows, kind, in, out, rows, count);
}

static bool reduce_columns(mf_reduce_kind kind, minfer_dtype dtype, const mf_columns *job,
                           bool continues) {
    return reduces(kind, dtype) && BY_TYPE(columns, kind, job, continues);
}

static bool make_keys(minfer_dtype dtype, const void *in, uint64_t flip, uint64_t *out,
                      size_t count) {
    switch (dtype) {
    case MINFER_FLOAT32: MAP(float, uint64_t, mf_float_key(x) ^ flip) break;
    case MINFER_FLOAT64: MAP(double, uint64_t, mf_double_key(x) ^ flip) break;
    case MINFER_INT64:
    case MINFER_UINT64: MAP(uint64_t, uint64_t, x ^ flip) break;
    case MINFER_INT32:
    case MINFER_UINT32: MAP(uint32_t, uint64_t, x ^ flip) break;
    case MINFER_INT8:
    case MINFER_UINT8: MAP(uint8_t, uint64_t, x ^ flip) break;
    default: return false;
    }
    return true;
}

static bool keep_smaller(const uint64_t *keys, int64_t place, uint64_t *best, int64_t *places,
                         size_t count) {
    EACH(count) {
        const uint64_t wins = -(uint64_t)(keys[i] < best[i]);
        best[i] ^= (best[i] ^ keys[i]) & wins;
        places[i] ^= (places[i] ^ place) & (int64_t)wins;
    }
    return true;
}

static bool multiply(minfer_dtype dtype, const mf_typed_product *product) {
    if (dtype == MINFER_FLOAT64)
        multiply_f64(product);
    else if (mf_dtype_size(dtype) == sizeof(uint64_t))
        multiply_u64(product);
    else
        multiply_u32(product);
    return true;
}

static void multiply_row(const float *row, const float *panels, size_t depth, const float *bias,
                         const float *addend, float *out) {
    typedef float vector
        __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(float)), may_alias));
    enum {
        VECTORS = MF_ROW_PANEL_WIDTH * sizeof(float) / VECTOR_BYTES /* in a row of a panel */
    };
    vector sums[MF_ROW_PANELS * VECTORS] = {{0}};
    if (bias)
        EACH_LANE(MF_COUNT_OF(sums)) sums[i] = ((const vector *)bias)[i];
    for (size_t k = 0; k < depth; k++) {
        const vector x = row[k] - (vector){0};
        EACH_LANE(MF_COUNT_OF(sums))
        sums[i] = VECTOR_FMA_FLOATS(
            x, ((const vector *)panels)[(i / VECTORS * depth + k) * VECTORS + i % VECTORS],
            sums[i]);
    }
    if (addend)
        EACH_LANE(MF_COUNT_OF(sums)) sums[i] += ((const vector *)addend)[i];
    EACH_LANE(MF_COUNT_OF(sums))((vector *)out)[i] = sums[i];
}

#define SUM_SQUARES(type, multiply_add)                                                            \
    do {                                                                                           \
        typedef type vector                                                                        \
            __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(type)), may_alias));          \
        vector sums[MF_DISTANCE_BYTES / VECTOR_BYTES] = {{0}};                                     \
        for (size_t k = 0; k < length; k++) {                                                      \
            EACH_LANE(MF_COUNT_OF(sums)) {                                                         \
                const vector difference =                                                          \
                    ((const vector *)panel)[k * MF_COUNT_OF(sums) + i] - ((const type *)point)[k]; \
                sums[i] = multiply_add(difference, difference, sums[i]);                           \
            }                                                                                      \
        }                                                                                          \
        EACH_LANE(MF_COUNT_OF(sums))((vector *)squares)[i] = sums[i];                              \
    } while (0)

static bool distances(minfer_dtype dtype, const void *point, const void *panel, size_t length,
                      void *squares) {
    if (dtype == MINFER_FLOAT32)
        SUM_SQUARES(float, VECTOR_FMA_FLOATS);
    else
        SUM_SQUARES(double, VECTOR_FMA);
    return true;
}

const mf_typed_kernels mf_native_typed_kernels = {
    .convert = convert,
    .unary = unary,
    .binary = binary,
    .compare = compare,
    .classify = classify,
    .select = select_elements,
    .rows = reduce_rows,
    .columns = reduce_columns,
    .keys = make_keys,
    .keep_smaller = keep_smaller,
    .find_extremes = find_extremes,
    .softmax_columns = softmax_columns,
    .spread = spread,
    .transpose = transpose,
    .multiply = multiply,
    .multiply_row = multiply_row,
    .distances = distances,
};
