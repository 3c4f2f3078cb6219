/* Conversions. Most go through int32, so that each type needs one loop in and one out. */
#include "backends/typed/loop.h"

#define WORD_TYPES (MF_INTEGERS | MF_TYPE(BOOL) | MF_TYPE(FLOAT32) | MF_TYPE(FLOAT64))

SHARED void widen_floats(const void *in, void *out, size_t count){MAP(float, double, x)}

SHARED void narrow_doubles(const void *in, void *out, size_t count) {
    MAP(double, float, x)
}

/* Sets `squares` to the sum of the squares of `count` elements of `in`, in any order. */
#define SUM_OF_SQUARES(type, multiply_add)                                                         \
    do {                                                                                           \
        typedef type vector                                                                        \
            __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(type)), may_alias));          \
        const size_t lanes = VECTOR_BYTES / sizeof(type);                                          \
        vector sums[4] = {{0}};                                                                    \
        size_t at = 0;                                                                             \
        for (; at + 4 * lanes <= count; at += 4 * lanes) {                                         \
            const vector *values = (const vector *)((const type *)in + at);                        \
            EACH_LANE(4) sums[i] = multiply_add(values[i], values[i], sums[i]);                    \
        }                                                                                          \
        sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                       \
        EACH_LANE(lanes) squares += sums[0][i];                                                    \
        for (; at < count; at++) {                                                                 \
            KEEP_SCALAR();                                                                         \
            squares += ((const type *)in)[at] * ((const type *)in)[at];                            \
        }                                                                                          \
    } while (0)

/* Whether floats lie well inside int32's range, which a sum of squares shows at little cost. */
static bool are_small(minfer_dtype dtype, const void *in, size_t count) {
    double squares = 0;
    if (dtype == MINFER_FLOAT32)
        SUM_OF_SQUARES(float, VECTOR_FMA_FLOATS);
    else
        SUM_OF_SQUARES(double, VECTOR_FMA);
    return squares < 0x1p60;
}

static bool convert_small_reals(minfer_dtype from, const void *in, minfer_dtype to, void *out,
                                size_t count) {
    const bool to_bytes = to == MINFER_UINT8 || to == MINFER_INT8;
    if (!(to_bytes || (from == MINFER_FLOAT64 && to == MINFER_INT32)) ||
        !are_small(from, in, count))
        return false;
    if (from == MINFER_FLOAT32)
        MAP(float, uint8_t, (int32_t)x)
    else if (to_bytes)
        MAP(double, uint8_t, (int32_t)x)
    else
        MAP(double, int32_t, x)
    return true;
}

/* Drops fractions and high bits. Gives whether every value lay in int32's range. */
static bool to_words(minfer_dtype dtype, const void *in, void *out, size_t count) {
    uint32_t misfits = 0;
    uint64_t wide_misfits = 0;
    switch (dtype) {
    case MINFER_BOOL: MAP(uint8_t, int32_t, x != 0) break;
    case MINFER_UINT8: MAP(uint8_t, int32_t, x) break;
    case MINFER_INT8: MAP(int8_t, int32_t, x) break;
    case MINFER_UINT16: MAP(uint16_t, int32_t, x) break;
    case MINFER_INT16: MAP(int16_t, int32_t, x) break;
    case MINFER_FLOAT32:
        MAP(float, int32_t, (misfits |= !(fabsf(x) < 0x1p31F), fabsf(x) < 0x1p31F ? x : 0)) break;
    case MINFER_FLOAT64:
        MAP(double, int32_t,
            (wide_misfits |= fabs(x) < 0x1p31 ? 0 : bits_of(x), fabs(x) < 0x1p31 ? x : 0))
        break;
    default: {
        const uint64_t lowest = dtype == MINFER_INT64 ? (uint64_t)1 << 31 : 0;
        MAP(uint64_t, uint32_t, (wide_misfits |= x + lowest, x))
        wide_misfits >>= dtype == MINFER_INT64 ? 32 : 31;
    }
    }
    return !misfits && !wide_misfits;
}

static void from_words(minfer_dtype dtype, const void *in, void *out, size_t count) {
    switch (dtype) {
    case MINFER_BOOL: MAP(int32_t, uint8_t, x != 0) break;
    case MINFER_UINT8:
    case MINFER_INT8: MAP(int32_t, uint8_t, x) break;
    case MINFER_UINT16:
    case MINFER_INT16: MAP(int32_t, uint16_t, x) break;
    case MINFER_UINT64:
    case MINFER_INT64: MAP(int32_t, int64_t, x) break;
    case MINFER_FLOAT32: MAP(int32_t, float, x) break;
    case MINFER_FLOAT64: MAP(int32_t, double, x) break;
    default: memmove(out, in, count * sizeof(int32_t));
    }
}

static bool to_bool(minfer_dtype dtype, const void *in, void *out, size_t count) {
    switch (dtype) {
    case MINFER_BOOL:
    case MINFER_UINT8:
    case MINFER_INT8: MAP(uint8_t, uint8_t, x != 0) return true;
    case MINFER_FLOAT32: MAP(float, uint8_t, x != 0) return true;
    case MINFER_FLOAT64: MAP(double, uint8_t, x != 0) return true;
    case MINFER_UINT64:
    case MINFER_INT64: MAP(uint64_t, uint8_t, x != 0) return true;
    default: return false;
    }
}

/* Rounds to the nearest, ties to even. NaN becomes the usual one, and keeps its sign. */
MF_INLINE uint32_t to_bfloat16(uint32_t x) {
    return (x & 0x7fffffff) > 0x7f800000 ? (x >> 16 & 0x8000) | 0x7fc0
                                         : (x + 0x7fff + (x >> 16 & 1)) >> 16;
}

static bool convert_floats(minfer_dtype from, const void *in, minfer_dtype to, void *out,
                           size_t count) {
    typedef uint32_t __attribute__((may_alias)) float_bits;
    if (from == MINFER_FLOAT32 && to == MINFER_FLOAT64)
        widen_floats(in, out, count);
    else if (from == MINFER_FLOAT64 && to == MINFER_FLOAT32)
        narrow_doubles(in, out, count);
    else if (from == MINFER_BFLOAT16 && to == MINFER_FLOAT32)
        MAP(uint16_t, float_bits, (uint32_t)x << 16)
    else if (from == MINFER_FLOAT32 && to == MINFER_BFLOAT16)
        MAP(float_bits, uint16_t, to_bfloat16(x))
    else
        return false;
    return true;
}

static bool convert(minfer_dtype from, const void *in, minfer_dtype to, void *out, size_t count) {
    if (mf_dtype_in(from, MF_FLOATS) && mf_dtype_in(to, MF_FLOATS))
        return convert_floats(from, in, to, out, count);
    if (!mf_dtype_in(from, WORD_TYPES) || !mf_dtype_in(to, WORD_TYPES))
        return false;
    const size_t size = mf_dtype_size(from), to_size = mf_dtype_size(to);
    if ((to == MINFER_BOOL || (from == MINFER_BOOL && to_size == 1)) &&
        to_bool(from, in, out, count))
        return true;
    const bool whole = mf_dtype_in(from, MF_INTEGERS) && mf_dtype_in(to, MF_INTEGERS);
    if (mf_dtype_in(from, MF_FLOATS) && convert_small_reals(from, in, to, out, count))
        return true;
    if (whole && size == to_size) {
        memmove(out, in, count * size);
    } else if (whole && size == sizeof(uint64_t) && to_size == 1) {
        MAP(uint64_t, uint8_t, x)
    } else if (from == MINFER_UINT32 && to_size > sizeof(uint16_t)) {
        if (!whole)
            return false;
        MAP(uint32_t, uint64_t, x)
    } else if (from == MINFER_INT32 || from == MINFER_UINT32) {
        from_words(to, in, out, count);
    } else if (whole && to_size == sizeof(int32_t)) {
        to_words(from, in, out, count);
    } else if (to == MINFER_INT32 && in != out) {
        return to_words(from, in, out, count);
    } else {
        _Alignas(MF_CACHE_LINE) int32_t words[MF_TYPED_BLOCK];
        if (to_words(from, in, words, count) || whole)
            from_words(to, words, out, count);
        else if (from == MINFER_INT64 && to == MINFER_FLOAT32)
            MAP(int64_t, float, x)
        else if (from == MINFER_INT64)
            MAP(int64_t, double, x)
        else
            return false;
    }
    return true;
}
