/* Vectors of sixteen floats, for AVX-512 F, BW, DQ and VL. cpu_generic/vec.h has the contract. */
#ifndef MF_BACKENDS_CPU_X86_AVX512_VEC_H
#define MF_BACKENDS_CPU_X86_AVX512_VEC_H

#include "backends/inline.h"

#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    VEC_LANES = 16,
    VEC_REGISTERS = 32,
    VEC_COMPACT = 0,
};

typedef __m512 vec;
typedef __mmask16 vec_condition;
typedef __m512i vec_integers;

/* The lanes in the order: the first of each 16 bytes, the second of each, and so on. */
#define VEC_TRANSPOSED_WORDS 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15
#define INTRINSIC(name) _mm512_##name
#include "backends/cpu_x86/any_width.h"

MF_INLINE __mmask16 lane_mask(size_t count) {
    return (__mmask16)((1U << count) - 1);
}

MF_INLINE vec vec_load_part(const void *from, size_t count) {
    return _mm512_maskz_loadu_ps(lane_mask(count), from);
}

MF_INLINE void vec_store_part(void *to, vec v, size_t count) {
    _mm512_mask_storeu_ps(to, lane_mask(count), v);
}

MF_INLINE vec_condition vec_less(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

MF_INLINE vec_condition vec_equal(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

/* Bit i says whether it holds in lane i. */
MF_INLINE uint64_t vec_condition_bits(vec_condition condition) {
    return condition;
}

MF_INLINE vec vec_select(vec_condition condition, vec if_true, vec if_false) {
    return _mm512_mask_blend_ps(condition, if_false, if_true);
}

MF_INLINE float vec_sum(vec v) {
    return _mm512_reduce_add_ps(v);
}

MF_INLINE float vec_largest(vec v) {
    return _mm512_reduce_max_ps(v);
}

MF_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    vec quads[VEC_LANES];
    transpose_blocks(rows, quads);
    /* What is left is a 4x4 transposition of 128-bit quarters. */
    MF_UNROLL
    for (int i = 0; i < 4; i++) {
        const vec top_even = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0x88);
        const vec top_odd = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0xdd);
        const vec bottom_even = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0x88);
        const vec bottom_odd = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(top_even, bottom_even, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(top_odd, bottom_odd, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(top_even, bottom_even, 0xdd);
        rows[i + 12] = _mm512_shuffle_f32x4(top_odd, bottom_odd, 0xdd);
    }
}

MF_INLINE vec vec_round(vec v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

MF_INLINE vec vec_floor(vec v) {
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

/* These two take the place of those in math.h. */
#define VEC_HAS_SCALE

MF_INLINE vec vec_fraction(vec v) {
    return _mm512_reduce_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

MF_INLINE vec vec_scale(vec v, vec power) {
    return _mm512_scalef_ps(v, power);
}

MF_INLINE vec vec_load_halves(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

MF_INLINE void vec_store_halves(void *to, vec v) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

MF_INLINE vec vec_load_bytes(const void *from, bool is_signed) {
    const __m128i bytes = _mm_loadu_si128(from);
    return _mm512_cvtepi32_ps(is_signed ? _mm512_cvtepi8_epi32(bytes)
                                        : _mm512_cvtepu8_epi32(bytes));
}

MF_INLINE void vec_store_bytes(void *to, vec v) {
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(v)));
}

#include "backends/vector/common.h"

#include "backends/cpu_x86/avx512/gelu.h"

#endif
