/* Vectors of four floats in portable C. This file is also the contract of every vec.h. */
#ifndef MF_BACKENDS_CPU_GENERIC_VEC_H
#define MF_BACKENDS_CPU_GENERIC_VEC_H

#include "backends/inline.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    VEC_LANES = 4,
    VEC_REGISTERS = 16
};

typedef float vec __attribute__((vector_size(16)));
/* The result of a comparison. */
typedef int32_t vec_condition __attribute__((vector_size(16)));

MF_INLINE vec vec_set(float x) {
    return (vec){x, x, x, x};
}

MF_INLINE vec vec_zero(void) {
    return vec_set(0);
}

/* Loads and stores need no alignment. */
MF_INLINE vec vec_load(const void *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

MF_INLINE void vec_store(void *to, vec v) {
    memcpy(to, &v, sizeof v);
}

/* The first `count` lanes, fewer than all, with zeros in the rest. No other memory is touched. */
MF_INLINE vec vec_load_part(const void *from, size_t count) {
    float lanes[VEC_LANES] = {0};
    for (size_t i = 0; i + 1 < VEC_LANES; i++)
        if (i < count)
            memcpy(&lanes[i], (const char *)from + 4 * i, 4);
    return vec_load(lanes);
}

MF_INLINE void vec_store_part(void *to, vec v, size_t count) {
    for (size_t i = 0; i + 1 < VEC_LANES; i++)
        if (i < count)
            memcpy((char *)to + 4 * i, &(float){v[i]}, 4);
}

MF_INLINE vec vec_add(vec a, vec b) {
    return a + b;
}

MF_INLINE vec vec_sub(vec a, vec b) {
    return a - b;
}

MF_INLINE vec vec_mul(vec a, vec b) {
    return a * b;
}

MF_INLINE vec vec_div(vec a, vec b) {
    return a / b;
}

/* a x b + c, rounded once where the instruction set can. */
MF_INLINE vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}

MF_INLINE vec vec_sqrt(vec v) {
    return (vec){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

/* Comparisons are false for NaN. */
MF_INLINE vec_condition vec_less(vec a, vec b) {
    return a < b;
}

MF_INLINE vec_condition vec_equal(vec a, vec b) {
    return a == b;
}

MF_INLINE vec vec_select(vec_condition condition, vec if_true, vec if_false) {
    return (vec)((condition & (vec_condition)if_true) | (~condition & (vec_condition)if_false));
}

/* NaN if `b` is NaN. If only `a` is, the result differs between instruction sets. */
MF_INLINE vec vec_min(vec a, vec b) {
    return vec_select(a < b, a, b);
}

MF_INLINE vec vec_max(vec a, vec b) {
    return vec_select(a > b, a, b);
}

/* The sum and the largest of the lanes. */
MF_INLINE float vec_sum(vec v) {
    return (v[0] + v[2]) + (v[1] + v[3]);
}

MF_INLINE float vec_largest(vec v) {
    return fmaxf(fmaxf(v[0], v[2]), fmaxf(v[1], v[3]));
}

/* Swaps lane j of rows[i] with lane i of rows[j]. */
MF_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    const vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    MF_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        rows[i] = (vec){a[i], b[i], c[i], d[i]};
}

#endif
