/* The part of a vec.h that converts float16, for vectors of four floats and no such instruction. */
#ifndef MF_BACKENDS_CPU_GENERIC_HALVES_H
#define MF_BACKENDS_CPU_GENERIC_HALVES_H

/* A whole vector from float16 and back, rounded to the nearest. */
MF_INLINE vec vec_load_halves(const void *from) {
    uint16_t h[VEC_LANES];
    memcpy(h, from, sizeof h);
    const vec_condition half = {h[0], h[1], h[2], h[3]}, magnitude = half & 0x7fff;
    const vec normal = (vec)((magnitude << 13) + ((127 - 15) << 23));
    const vec special = (vec)(magnitude << 13 | 0x7f800000);
    const vec subnormal = __builtin_convertvector(magnitude, vec) * 0x1p-24F;
    const vec v =
        vec_select(magnitude < 0x400, subnormal, vec_select(magnitude < 0x7c00, normal, special));
    return (vec)((vec_condition)v | ((half > 0x7fff) & INT32_MIN));
}

MF_INLINE void vec_store_halves(void *to, vec v) {
    const vec magnitude = vec_min((vec)((vec_condition)v & INT32_MAX), vec_set(0x1p16F));
    const vec_condition bits = (vec_condition)magnitude, tiny = magnitude < 0x1p-14F;
    const vec_condition normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    /* The last place of 0.5 is float16's smallest step. */
    const vec_condition subnormal = (vec_condition)(magnitude + 0.5F) & 0x7ff;
    const vec_condition half = (tiny & subnormal) | (~tiny & normal) | (~vec_equal(v, v) & 0x200) |
                               ((vec_condition)v >> 16 & 0x8000);
    const uint16_t h[] = {(uint16_t)half[0], (uint16_t)half[1], (uint16_t)half[2],
                          (uint16_t)half[3]};
    memcpy(to, h, sizeof h);
}

#endif
