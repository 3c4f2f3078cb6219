/* Quotients, remainders and shifts, with the rules of ops/elementwise for what C leaves open. */
#include "backends/typed/loop.h"

/* A division of doubles is exact for 32-bit integers, and unlike theirs it has vectors. The
 * divisors 0 and -1 could overflow it, and multiplying by them gives their results. */
MF_INLINE uint32_t word_quotient(int32_t x, int32_t y) {
    const int32_t special = -(int32_t)((uint32_t)y + 1 <= 1);
    const int32_t divisor = (y & ~special) | (special & 1), factor = (y & special) | (~special & 1);
    return (uint32_t)(int32_t)((double)x / divisor) * (uint32_t)factor;
}

/* `floors` is all ones for a modulus, which has the sign of y, and otherwise zero. */
MF_INLINE int32_t word_remainder(int32_t x, int32_t y, int32_t floors) {
    const int32_t rest = (int32_t)((uint32_t)x - word_quotient(x, y) * (uint32_t)y) & -(y != 0);
    return rest + (y & floors & -((rest != 0) & ((rest ^ y) < 0)));
}

MF_INLINE int64_t long_remainder(int64_t x, int64_t y, int64_t floors) {
    const int64_t rest = y == 0 || y == -1 ? 0 : x % y;
    return rest + (y & floors & -(int64_t)((rest != 0) & ((rest ^ y) < 0)));
}

/* No instruction shifts each byte by its own count, so it goes by one bit of the count at a time.
 */
MF_INLINE void shift_bytes(const uint8_t *a, const uint8_t *b, uint8_t *out, size_t count,
                           bool left) {
    typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    size_t at = 0;
    for (; at + sizeof(bytes) <= count; at += sizeof(bytes)) {
        const bytes by = *(const bytes *)(b + at);
        bytes x = *(const bytes *)(a + at) & (bytes)(by < 8);
        MF_UNROLL
        for (uint8_t bit = 1; bit < 8; bit *= 2) {
            const bytes stays = (bytes)((by & bit) == 0);
            x = (x & stays) | ((left ? x << bit : x >> bit) & ~stays);
        }
        *(bytes *)(out + at) = x;
    }
    for (; at < count; at++) {
        KEEP_SCALAR();
        out[at] = (uint8_t)(b[at] >= 8 ? 0 : left ? a[at] << b[at] : a[at] >> b[at]);
    }
}

static bool divide_bytes(mf_binary_kind kind, const void *a, const void *b, void *out,
                         size_t count) {
    switch (kind) {
    case MF_BINARY_DIVIDE:
        ZIP(uint8_t, uint8_t, (int)((float)(x & -(y != 0)) / (float)(y + (y == 0)))) break;
    case MF_BINARY_SHIFT_LEFT: shift_bytes(a, b, out, count, true); break;
    case MF_BINARY_SHIFT_RIGHT: shift_bytes(a, b, out, count, false); break;
    default: return false;
    }
    return true;
}

static bool divide_words(mf_binary_kind kind, const void *a, const void *b, void *out,
                         size_t count) {
    const int32_t floors = -(kind == MF_BINARY_MODULUS);
    switch (kind) {
    case MF_BINARY_DIVIDE: ZIP(int32_t, uint32_t, word_quotient(x, y)) break;
    case MF_BINARY_REMAINDER:
    case MF_BINARY_MODULUS: ZIP(int32_t, int32_t, word_remainder(x, y, floors)) break;
    case MF_BINARY_SHIFT_LEFT: ZIP(uint32_t, uint32_t, x << (y & 31) & -(uint32_t)(y < 32)) break;
    case MF_BINARY_SHIFT_RIGHT:
        ZIP(int32_t, int32_t, x >> ((uint32_t)y < 31 ? (uint32_t)y : 31)) break;
    default: return false;
    }
    return true;
}

static bool shift_longs(mf_binary_kind kind, bool is_signed, const void *a, const void *b,
                        void *out, size_t count) {
    const uint64_t sign = is_signed;
#define FILL (0 - (x >> 63 & sign))
    if (kind == MF_BINARY_SHIFT_LEFT)
        ZIP(uint64_t, uint64_t, x << (y & 63) & -(uint64_t)(y < 64))
    else if (kind == MF_BINARY_SHIFT_RIGHT)
        ZIP(uint64_t, uint64_t, ((x ^ FILL) >> (y & 63) & -(uint64_t)(y < 64)) ^ FILL)
    else
        return false;
#undef FILL
    return true;
}

/* Most numbers in an int64 tensor would fit int32. */
static bool divide_longs(mf_binary_kind kind, const void *a, const void *b, void *out,
                         size_t count) {
    if (kind != MF_BINARY_DIVIDE && kind != MF_BINARY_REMAINDER && kind != MF_BINARY_MODULUS)
        return false;
    _Alignas(MF_CACHE_LINE) int32_t words[2][MF_TYPED_BLOCK];
    const bool fit =
        to_words(MINFER_INT64, a, words[0], count) && to_words(MINFER_INT64, b, words[1], count);
    uint32_t lowest = 0; /* its quotient by -1 does not fit */
    for (size_t i = 0; i < (fit ? count : 0); i++)
        lowest |= words[0][i] == INT32_MIN;
    if (fit && !lowest) {
        divide_words(kind, words[0], words[1], words[0], count);
        from_words(MINFER_INT64, words[0], out, count);
    } else if (kind == MF_BINARY_DIVIDE) {
        ZIP(int64_t, uint64_t, y == 0 || y == -1 ? (uint64_t)x * (uint64_t)y : (uint64_t)(x / y))
    } else {
        ZIP(int64_t, int64_t, long_remainder(x, y, -(kind == MF_BINARY_MODULUS)))
    }
    return true;
}

/* The fused product is exact. The quotient may have been rounded up to a whole number. */
MF_INLINE double real_remainder(double x, double y) {
    const double rest = fma(-trunc(fabs(x / y)), fabs(y), fabs(x)), raised = rest + fabs(y);
    return copysign(rest < 0 ? raised : rest, x);
}

MF_INLINE double floored(double rest, double y) {
    const double moved = rest + y, zero = copysign(0, y);
    const double nonzero = copysign(1, rest) * y < 0 ? moved : rest;
    return rest == 0 ? zero : nonzero;
}

static bool divide_doubles(mf_binary_kind kind, const double *a, const double *b, double *out,
                           size_t count) {
    if (kind == MF_BINARY_DIVIDE) {
        ZIP(double, double, x / y)
        return true;
    }
    if (!HAS_FMA || (kind != MF_BINARY_REMAINDER && kind != MF_BINARY_MODULUS))
        return false;
    /* Huge quotients, and results that could be denormal, are left to libm. */
    uint64_t any = 0;
    EACH(count) {
        const double size = fabs(b[i]), usual = size > 0x1p-900 ? size * 0x1p50 : 0;
        any |= bits_of(fabs(a[i]) < (usual < INFINITY ? usual : 0) ? 0 : 1);
    }
    if (any)
        return false;
    if (kind == MF_BINARY_MODULUS)
        ZIP(double, double, floored(real_remainder(x, y), y))
    else
        ZIP(double, double, real_remainder(x, y))
    return true;
}
