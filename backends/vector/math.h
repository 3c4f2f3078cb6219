/* Elementary functions and activations of vectors, for any kernel to inline.
 *
 * Each is within about 1e-6 of the true value, or that share of it if it is above 1, and keeps its
 * digits near zero. NaN stays NaN. Except in vec_exp_precise, results that would be denormal may be
 * zero. The polynomials are minimax fits. */
#ifndef MF_BACKENDS_VECTOR_MATH_H
#define MF_BACKENDS_VECTOR_MATH_H

#include "backends/elementwise.h"

#include <float.h>
#include <math.h>

#define LOG2_E 1.44269504F

MF_INLINE vec vec_abs(vec x) {
    return (vec)((vec_u32)x & 0x7fffffffU);
}

MF_INLINE vec vec_negate(vec x) {
    return (vec)((vec_u32)x ^ 0x80000000U);
}

/* `magnitude`, which is not negative, with the sign of `x`. */
MF_INLINE vec vec_with_sign(vec magnitude, vec x) {
    return (vec)((vec_u32)magnitude | ((vec_u32)x & 0x80000000U));
}

/* The constant term comes first. */
MF_INLINE vec vec_horner(vec x, const float *terms, size_t count) {
    vec sum = vec_set(terms[count - 1]);
    MF_UNROLL
    for (size_t i = 2; i <= count; i++)
        sum = vec_fma(sum, x, vec_set(terms[count - i]));
    return sum;
}

#define VEC_POLYNOMIAL(x, terms) vec_horner(x, terms, MF_COUNT_OF(terms))

/* ---- Exponentials and logarithms ---- */

#ifndef VEC_HAS_SCALE
/* v - floor(v). */
MF_INLINE vec vec_fraction(vec v) {
    return vec_sub(v, vec_floor(v));
}

/* v x 2^floor(power). The power must be from -127, which counts as a factor of zero, to 128, which
 * counts as infinity. If it is NaN, so must `v` be. AVX-512's own version takes any power. */
MF_INLINE vec vec_scale(vec v, vec power) {
    return vec_mul(v, (vec)((vec_u32)vec_add(vec_floor(power), vec_set(0x1p23F + 127)) << 23));
}
#endif

/* 2^x, for x from -127 to 128. */
MF_INLINE vec vec_exp2_in_range(vec x) {
    static const float terms[] = {
        1, 0.693151295F, 0.240164444F, 0.0557999387F, 0.00901699625F, 0.00186714611F};
    return vec_scale(VEC_POLYNOMIAL(vec_fraction(x), terms), x);
}

MF_INLINE vec vec_exp2(vec x) {
#ifndef VEC_HAS_SCALE
    x = vec_clamp(x, vec_set(-127), vec_set(128));
#endif
    return vec_exp2_in_range(x);
}

/* The relative error grows to 7e-8 |x|. That is harmless in a softmax or a sigmoid, where a very
 * small result is added to 1 or more. */
MF_INLINE vec vec_exp(vec x) {
    return vec_exp2(vec_mul(x, vec_set(LOG2_E)));
}

/* e^x is (1 + rest) x 2^power, to a float's precision, for |x| up to a few hundred. */
typedef struct vec_exp_parts {
    vec rest, power;
} vec_exp_parts;

MF_INLINE vec_exp_parts vec_split_exp(vec x) {
    static const float terms[] = {0.49999994F, 0.166665211F, 0.041668389F, 0.00836871844F,
                                  0.00138146128F};
    const vec power = vec_round(vec_mul(x, vec_set(LOG2_E)));
    /* ln 2 in two parts, of which the first has so few bits that its products are exact. */
    const vec r =
        vec_fnma(power, vec_set(1.42860682e-6F), vec_fnma(power, vec_set(0x1.62e4p-1F), x));
    return (vec_exp_parts){vec_fma(vec_mul(r, r), VEC_POLYNOMIAL(r, terms), r), power};
}

/* The power is applied in two halves, since the result may be denormal, and is still finite when
 * the power reaches 128. */
MF_INLINE vec vec_exp_precise(vec x) {
    const vec_exp_parts parts = vec_split_exp(vec_clamp(x, vec_set(-104), vec_set(89)));
    const vec half = vec_mul(parts.power, vec_set(0.5F)); /* scaling rounds it down */
    return vec_scale(vec_scale(vec_add(parts.rest, vec_set(1)), half),
                     vec_add(half, vec_set(0.5F)));
}

/* e^x - 1, for x up to 88. */
MF_INLINE vec vec_expm1(vec x) {
    const vec_exp_parts parts = vec_split_exp(vec_clamp(x, vec_set(-87.5F), vec_set(89)));
    const vec factor = vec_scale(vec_set(1), parts.power);
    return vec_fma(parts.rest, factor, vec_sub(factor, vec_set(1)));
}

/* ln((1 + s) / (1 - s)), for |s| up to 1/3. */
MF_INLINE vec vec_log_ratio(vec s) {
    static const float terms[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
    return vec_mul(s, VEC_POLYNOMIAL(vec_mul(s, s), terms));
}

MF_INLINE vec vec_log(vec x) {
    /* x is m x 2^power, with m from sqrt(1/2) to sqrt(2). */
    const uint32_t root_half = 0x3f3504f3, one = 0x3f800000, two_to_23 = 0x4b000000;
    const vec_condition denormal = vec_less(x, vec_set(FLT_MIN));
    const vec_u32 moved =
        (vec_u32)vec_select(denormal, vec_mul(x, vec_set(0x1p23F)), x) + (one - root_half);
    const vec m = (vec)((moved & 0x7fffffU) + root_half);
    const vec power =
        vec_sub((vec)(moved >> 23 | two_to_23),
                vec_select(denormal, vec_set(0x1p23F + 127 + 23), vec_set(0x1p23F + 127)));
    const vec s = vec_div(vec_sub(m, vec_set(1)), vec_add(m, vec_set(1)));
    const vec y = vec_fma(power, vec_set(0.693147181F), vec_log_ratio(s));
    const vec outside = vec_select(vec_equal(x, vec_zero()), vec_set(-INFINITY), vec_set(NAN));
    const vec positive = vec_select(vec_equal(x, vec_set(INFINITY)), x, y);
    return vec_select(vec_less(vec_zero(), x), positive, outside);
}

/* ln(1 + x). Near zero, where that sum would lose digits, 1 + x is (1 + s) / (1 - s). */
MF_INLINE vec vec_log1p(vec x) {
    const vec near = vec_log_ratio(vec_div(x, vec_add(x, vec_set(2))));
    return vec_select(vec_less(vec_abs(x), vec_set(0.5F)), near, vec_log(vec_add(x, vec_set(1))));
}

/* ---- Sigmoid, tanh and erf ---- */

enum {
    /* Each instruction of an activation waits for the one before, and a core looks too little ahead
     * to overlap several activations by itself. So this many are interleaved in the code. */
    INTERLEAVED = 4
};

/* Replaces each of up to INTERLEAVED powers by 1 / (1 + 2^power). For f from -1/2 to 1/2, 2^f is
 * close to p(f) / p(-f) for a parabola p. Putting that into the formula leaves a single division.
 */
MF_INLINE void vec_logistics(vec *powers, int count) {
    /* Adding this rounds to a whole power, and leaves that power's exponent in the lowest bits. */
    const vec shifter = vec_set(0x1p23F + 127), slope = vec_set(8.67784114F);
    vec shifted[INTERLEAVED], f[INTERLEAVED], falling[INTERLEAVED], total[INTERLEAVED];
    EACH_IN_TILE (count, 1)
        f[i] = vec_clamp(powers[i], vec_set(-127), vec_set(128));
    EACH_IN_TILE (count, 1)
        shifted[i] = vec_add(f[i], shifter);
    EACH_IN_TILE (count, 1)
        f[i] = vec_sub(f[i], vec_sub(shifted[i], shifter));
    EACH_IN_TILE (count, 1) {
        const vec even = vec_fma(f[i], f[i], vec_set(25.0391134F));
        falling[i] = vec_fnma(f[i], slope, even);
        total[i] =
            vec_fma(vec_fma(f[i], slope, even), (vec)((vec_u32)shifted[i] << 23), falling[i]);
    }
    EACH_IN_TILE (count, 1)
        powers[i] = vec_div(falling[i], total[i]);
}

/* top / (1 + 2^power). */
MF_INLINE vec vec_logistic(vec top, vec power) {
    vec_logistics(&power, 1);
    return vec_mul(top, power);
}

MF_INLINE vec vec_sigmoid(vec x) {
    return vec_logistic(vec_set(1), vec_mul(x, vec_set(-LOG2_E)));
}

MF_INLINE vec vec_tanh(vec x) {
    static const float terms[] = {1, -0.333330631F, 0.133149058F, -0.0503721237F};
    const vec square = vec_mul(x, x), near = vec_mul(x, VEC_POLYNOMIAL(square, terms));
    const vec gap = vec_logistic(vec_set(2), vec_mul(vec_abs(x), vec_set(2 * LOG2_E)));
    const vec far = vec_with_sign(vec_sub(vec_set(1), gap), x);
    return vec_select(vec_less(square, vec_set(0.3F * 0.3F)), near, far);
}

MF_INLINE vec vec_erf(vec x) {
    static const float near_terms[] = {1.12837899F, -0.376107752F, 0.112460732F, -0.0244010966F};
    /* The base-2 logarithm of 1 - erf, from 0.5 to 4. */
    static const float far_terms[] = {5.00748756e-05F, -1.62838173F,  -0.916543961F,
                                      -0.152514875F,   0.0334013961F, -0.00474935351F,
                                      0.000321738218F};
    const vec magnitude = vec_min(vec_set(4), vec_abs(x));
    const vec near = vec_mul(magnitude, VEC_POLYNOMIAL(vec_mul(magnitude, magnitude), near_terms));
    const vec far = vec_sub(vec_set(1), vec_exp2_in_range(VEC_POLYNOMIAL(magnitude, far_terms)));
    return vec_with_sign(vec_select(vec_less(magnitude, vec_set(0.5F)), near, far), x);
}

/* ---- Activations ---- */

#ifndef VEC_HAS_GELU
/* max(x, 0) - |x| tail(|x|), where tail is that of the normal distribution. The tail's eighth root
 * is so smooth that one polynomial fits it, and no exponential is needed. */
MF_INLINE vec vec_gelu(vec x) {
    static const float terms[] = {0.917004049F,     -0.0914579332F, -0.0319261178F,
                                  -0.000675166841F, 0.00150700507F, 3.31647425e-05F,
                                  -6.00228996e-05F, 7.4626405e-06F, -2.96322554e-07F};
    const vec magnitude = vec_min(vec_set(8), vec_abs(x)); /* there the polynomial is zero */
    const vec root = VEC_POLYNOMIAL(magnitude, terms), square = vec_mul(root, root);
    const vec fourth = vec_mul(square, square);
    return vec_fnma(vec_mul(magnitude, fourth), fourth, vec_max(vec_zero(), x));
}
#endif

/* x (1 + tanh u) / 2 is x sigmoid(2 u). */
MF_INLINE vec vec_gelu_tanh(vec x) {
    const float slope = -2 * 0.797884561F * LOG2_E;
    const vec factor = vec_fma(vec_mul(x, x), vec_set(0.044715F * slope), vec_set(slope));
    return vec_logistic(x, vec_mul(x, factor));
}

MF_INLINE vec vec_hard_sigmoid(vec x, vec alpha, vec beta) {
    return vec_clamp(vec_fma(x, alpha, beta), vec_zero(), vec_set(1));
}

/* For the kinds before MF_UNARY_ACTIVATIONS. With a constant kind, only its code is left. */
MF_INLINE vec vec_activate(vec x, mf_unary_kind kind, vec alpha, vec beta) {
    switch (kind) {
    case MF_UNARY_CLAMP: return vec_clamp(x, alpha, beta);
    case MF_UNARY_LEAKY_RELU: return vec_select(vec_less(x, vec_zero()), vec_mul(x, alpha), x);
    case MF_UNARY_HARD_SIGMOID: return vec_hard_sigmoid(x, alpha, beta);
    case MF_UNARY_HARD_SWISH: return vec_mul(x, vec_hard_sigmoid(x, alpha, beta));
    case MF_UNARY_SIGMOID: return vec_sigmoid(x);
    case MF_UNARY_SWISH: return vec_logistic(x, vec_mul(x, vec_mul(alpha, vec_set(-LOG2_E))));
    case MF_UNARY_TANH: return vec_tanh(x);
    case MF_UNARY_GELU: return vec_gelu(x);
    case MF_UNARY_GELU_TANH: return vec_gelu_tanh(x);
    default: return x;
    }
}

#endif
