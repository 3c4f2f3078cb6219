/* Vectors of four floats, for WebAssembly's SIMD128. cpu_generic/vec.h has the contract.
 *
 * The engine compiles this again for the CPU that it runs on. Where two instructions would do, the
 * one here is the one that is cheap on both x86 and Arm. */
#ifndef MF_BACKENDS_CPU_WASM_VEC_H
#define MF_BACKENDS_CPU_WASM_VEC_H

#include "backends/inline.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <wasm_simd128.h>

enum {
    VEC_LANES = 4,
    VEC_REGISTERS = 16, /* on x86, where the engine keeps one or two of them for itself */
    VEC_COMPACT = 0,
};

typedef float vec __attribute__((vector_size(16)));
typedef v128_t vec_condition;

MF_INLINE vec vec_set(float x) {
    return (vec){x, x, x, x};
}

MF_INLINE vec vec_load_part(const void *from, size_t count) {
    if (count < 2)
        return count == 0 ? vec_set(0) : (vec)wasm_v128_load32_zero(from);
    const v128_t pair = wasm_v128_load64_zero(from);
    return (vec)(count == 2 ? pair : wasm_v128_load32_lane((const char *)from + 8, pair, 2));
}

MF_INLINE void vec_store_part(void *to, vec v, size_t count) {
    if (count == 1)
        wasm_v128_store32_lane(to, (v128_t)v, 0);
    if (count >= 2)
        wasm_v128_store64_lane(to, (v128_t)v, 0);
    if (count == 3)
        wasm_v128_store32_lane((char *)to + 8, (v128_t)v, 2);
}

/* Plain SIMD128 has no FMA, so that results are the same on every CPU. Relaxed SIMD fuses where the
 * CPU can. */
MF_INLINE vec vec_fma(vec a, vec b, vec c) {
#ifdef __wasm_relaxed_simd__
    return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
    return a * b + c;
#endif
}

MF_INLINE vec vec_fnma(vec a, vec b, vec c) {
#ifdef __wasm_relaxed_simd__
    return __builtin_wasm_relaxed_nmadd_f32x4(a, b, c);
#else
    return c - a * b;
#endif
}

MF_INLINE vec vec_sqrt(vec v) {
    return (vec)wasm_f32x4_sqrt((v128_t)v);
}

MF_INLINE vec_condition vec_less(vec a, vec b) {
    return a < b;
}

MF_INLINE vec_condition vec_equal(vec a, vec b) {
    return a == b;
}

MF_INLINE vec vec_select(vec_condition condition, vec if_true, vec if_false) {
    return (vec)wasm_v128_bitselect((v128_t)if_true, (v128_t)if_false, condition);
}

/* pmin and pmax keep their first operand if either is NaN, and are one instruction on x86. The
 * plain min and max take eight there. */
MF_INLINE vec vec_min(vec a, vec b) {
    return (vec)wasm_f32x4_pmin((v128_t)b, (v128_t)a);
}

MF_INLINE vec vec_max(vec a, vec b) {
    return (vec)wasm_f32x4_pmax((v128_t)b, (v128_t)a);
}

MF_INLINE float vec_sum(vec v) {
    const vec pairs = v + __builtin_shufflevector(v, v, 2, 3, 0, 1);
    return pairs[0] + pairs[1];
}

MF_INLINE float vec_largest(vec v) {
    const vec pairs = vec_max(v, __builtin_shufflevector(v, v, 2, 3, 0, 1));
    return vec_max(pairs, __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2))[0];
}

MF_INLINE vec vec_round(vec v) {
    return (vec)wasm_f32x4_nearest((v128_t)v);
}

MF_INLINE vec vec_floor(vec v) {
    return (vec)wasm_f32x4_floor((v128_t)v);
}

/* Two perfect shuffles. */
MF_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    MF_UNROLL
    for (int round = 0; round < 2; round++) {
        const vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5);
        rows[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
        rows[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5);
        rows[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
    }
}

#include "backends/cpu_generic/halves.h"

MF_INLINE vec vec_load_bytes(const void *from, bool is_signed) {
    const v128_t bytes = wasm_v128_load32_zero(from);
    const v128_t wide =
        is_signed ? wasm_i16x8_extend_low_i8x16(bytes) : wasm_u16x8_extend_low_u8x16(bytes);
    return (vec)wasm_f32x4_convert_i32x4(wasm_i32x4_extend_low_i16x8(wide));
}

/* The last place of 1.5 x 2^23 is 1, so adding it leaves the rounded number in the low bits. */
MF_INLINE void vec_store_bytes(void *to, vec v) {
    const v128_t low_bytes = wasm_u8x16_const(0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    wasm_v128_store32_lane(to, wasm_i8x16_swizzle((v128_t)(v + 0x1.8p23F), low_bytes), 0);
}

#include "backends/vector/common.h"

#endif
