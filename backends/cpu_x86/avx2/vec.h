/* Vectors of eight floats, for AVX2 with FMA and F16C. cpu_generic/vec.h has the contract. */
#ifndef MF_BACKENDS_CPU_X86_AVX2_VEC_H
#define MF_BACKENDS_CPU_X86_AVX2_VEC_H

#include "backends/inline.h"

#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    VEC_LANES = 8,
    VEC_REGISTERS = 16,
    VEC_COMPACT = 0,
};

typedef __m256 vec;
typedef __m256 vec_condition;
typedef __m256i vec_integers;

/* The lanes in the order: the first of each 16 bytes, the second of each, and so on. */
#define VEC_TRANSPOSED_WORDS 0, 4, 1, 5, 2, 6, 3, 7
#define INTRINSIC(name) _mm256_##name
#include "backends/cpu_x86/any_width.h"

MF_INLINE vec vec_load_part(const void *from, size_t count) {
    static const int32_t window[2 * VEC_LANES] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_maskload_ps(from, _mm256_loadu_si256((const void *)&window[VEC_LANES - count]));
}

/* In up to three plain stores, because a masked store takes over a dozen cycles on AMD's cores. */
MF_INLINE void vec_store_part(void *to, vec v, size_t count) {
    char *cursor = to;
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        memcpy(cursor, &rest, 16);
        rest = _mm256_extractf128_ps(v, 1);
        cursor += 16;
    }
    if (count & 2) {
        memcpy(cursor, &rest, 8);
        rest = _mm_movehl_ps(rest, rest);
        cursor += 8;
    }
    if (count & 1)
        memcpy(cursor, &rest, 4);
}

MF_INLINE vec_condition vec_less(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

MF_INLINE vec_condition vec_equal(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

/* Bit i says whether it holds in lane i. */
MF_INLINE uint64_t vec_condition_bits(vec_condition condition) {
    return (uint64_t)_mm256_movemask_ps(condition);
}

MF_INLINE vec vec_select(vec_condition condition, vec if_true, vec if_false) {
    return _mm256_blendv_ps(if_false, if_true, condition);
}

MF_INLINE float vec_sum(vec v) {
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
    return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

MF_INLINE float vec_largest(vec v) {
    __m128 most = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    most = _mm_max_ps(most, _mm_movehl_ps(most, most));
    return _mm_cvtss_f32(_mm_max_ss(most, _mm_movehdup_ps(most)));
}

MF_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    vec quads[VEC_LANES];
    transpose_blocks(rows, quads);
    MF_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

MF_INLINE vec vec_round(vec v) {
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

MF_INLINE vec vec_floor(vec v) {
    return _mm256_floor_ps(v);
}

MF_INLINE vec vec_load_halves(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

MF_INLINE void vec_store_halves(void *to, vec v) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

MF_INLINE vec vec_load_bytes(const void *from, bool is_signed) {
    const __m128i bytes = _mm_loadu_si64(from);
    return _mm256_cvtepi32_ps(is_signed ? _mm256_cvtepi8_epi32(bytes)
                                        : _mm256_cvtepu8_epi32(bytes));
}

MF_INLINE void vec_store_bytes(void *to, vec v) {
    const __m256i low = _mm256_shuffle_epi8(_mm256_cvtps_epi32(v), _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(
        to, _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

#include "backends/vector/common.h"

#endif
