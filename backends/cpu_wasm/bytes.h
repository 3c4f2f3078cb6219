/* Bytes and 16-bit pairs, for SIMD128. cpu_generic/bytes.h has the contract. */
#ifndef MF_BACKENDS_CPU_WASM_BYTES_H
#define MF_BACKENDS_CPU_WASM_BYTES_H

#include "backends/cpu_wasm/vec.h"

MF_INLINE void widen_pairs(vec a, vec b, vec_u32 pairs[4]) {
    const v128_t x = (v128_t)a, y = (v128_t)b;
    const v128_t low =
        wasm_i8x16_shuffle(x, y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const v128_t high =
        wasm_i8x16_shuffle(x, y, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    pairs[0] = (vec_u32)wasm_u16x8_extend_low_u8x16(low);
    pairs[1] = (vec_u32)wasm_u16x8_extend_high_u8x16(low);
    pairs[2] = (vec_u32)wasm_u16x8_extend_low_u8x16(high);
    pairs[3] = (vec_u32)wasm_u16x8_extend_high_u8x16(high);
}

MF_INLINE vec_u32 dot_pairs(vec_u32 sum, vec_u32 a, vec_u32 b) {
    return sum + (vec_u32)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
}

/* Rounding as in vec_store_bytes is faster than the saturating conversion. */
MF_INLINE vec reals_to_bytes(const vec reals[4], float high, int zero, int least) {
    v128_t quants[4];
    MF_UNROLL
    for (int i = 0; i < 4; i++) {
        const vec real = vec_min(vec_set(high), vec_max(reals[i], vec_set((float)(least - zero))));
        quants[i] = (v128_t)(real + 0x1.8p23F) - (v128_t)vec_set(0x1.8p23F - (float)zero);
    }
    return (vec)wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(quants[0], quants[1]),
                                        wasm_i16x8_narrow_i32x4(quants[2], quants[3]));
}

MF_INLINE vec sort_quarters(vec quants) {
    return quants;
}

/* For split_ukernels.h. */
MF_INLINE vec_u32 multiply_pairs(vec_s16 a, vec_s16 b, bool signs) {
    (void)signs;
    return (vec_u32)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
}

#endif
