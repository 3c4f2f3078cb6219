/* Elementary functions. Those of float64 are within a few units of the last place. The seldom used
 * ones of float32 are mostly computed from them, in a block of doubles. The polynomials are Taylor
 * series, cut off where their terms no longer show. */
#include "backends/typed/loop.h"

/* Adding it rounds to a whole number, which is left in the lowest bits. */
#define SHIFTER 0x1.8p52
/* What M_LN2 lacks of ln 2. */
#define LN2_REST 2.3190468138462996e-17

MF_INLINE double horner(double x, const double *terms, size_t count) {
    double sum = terms[count - 1];
    MF_UNROLL
    for (size_t i = 2; i <= count; i++)
        sum = fma(sum, x, terms[count - i]);
    return sum;
}

#define POLYNOMIAL(x, terms) horner(x, terms, MF_COUNT_OF(terms))

MF_INLINE double power_of_two(double whole) {
    return from_bits(bits_of(whole + (SHIFTER + 1023)) << 52);
}

/* e^x - less, where `less` is 0 or 1. The power of two is applied in halves, since the result may
 * be denormal. */
MF_INLINE double exponential(double x, double less) {
    static const double terms[] = {1 / 2.0,        1 / 6.0,         1 / 24.0,
                                   1 / 120.0,      1 / 720.0,       1 / 5040.0,
                                   1 / 40320.0,    1 / 362880.0,    1 / 3628800.0,
                                   1 / 39916800.0, 1 / 479001600.0, 1 / 6227020800.0};
    x = x < -746 ? -746 : x;
    x = x > 710 ? 710 : x;
    const double power = rint(x * M_LOG2E), half = rint(power / 2);
    const double r = fma(-power, LN2_REST, fma(-power, M_LN2, x));
    const double rest = fma(r * r, POLYNOMIAL(r, terms), r), first = power_of_two(power - half);
    return fma(rest, first, first - less * power_of_two(-half)) * power_of_two(half);
}

SHARED void exponentials(const double *in, double *out, size_t count,
                         double less){MAP(double, double, exponential(x, less))}

/* x is m x 2^power, with m from sqrt(1/2) to sqrt(2). It must not be denormal. */
MF_INLINE double mantissa(double x, double *power) {
    const uint64_t moved = bits_of(x) + (bits_of(1) - bits_of(M_SQRT1_2));
    *power = from_bits(moved >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023);
    return from_bits((moved & 0xfffffffffffff) + bits_of(M_SQRT1_2));
}

/* `y`, unless the logarithm of x is infinite or there is none. */
MF_INLINE double if_in_range(double x, double y) {
    const double positive = x == INFINITY ? x : y, outside = x == 0 ? -INFINITY : NAN;
    return x > 0 ? positive : outside;
}

/* ln m is 2 atanh(s), for s = (m - 1) / (m + 1). */
static const double atanh_terms[] = {2,        2 / 3.0,  2 / 5.0,  2 / 7.0,  2 / 9.0, 2 / 11.0,
                                     2 / 13.0, 2 / 15.0, 2 / 17.0, 2 / 19.0, 2 / 21.0};

/* To some 13 digits, for numbers that were floats. */
MF_INLINE double logarithm(double x) {
    double power;
    const double m = mantissa(x, &power), s = (m - 1) / (m + 1);
    return if_in_range(x, fma(power, M_LN2, s * horner(s * s, atanh_terms, 8)));
}

SHARED void logarithms(const double *in, double *out,
                       size_t count){MAP(double, double, logarithm(x))}

/* With f = m - 1, which is exact, 2s is f - sf. So the rounding of s only shows in a small term. */
MF_INLINE double precise_logarithm(double x) {
    const double raised = x * 0x1p54;
    double power;
    const double f = mantissa(x < DBL_MIN ? raised : x, &power) - 1, s = f / (f + 2);
    power -= x < DBL_MIN ? 54 : 0;
    const double series = horner(s * s, atanh_terms + 1, MF_COUNT_OF(atanh_terms) - 1);
    const double small = fma(s, fma(s * s, series, -f), power * LN2_REST);
    return if_in_range(x, fma(power, M_LN2, f + small));
}

SHARED void precise_logarithms(const double *in, double *out,
                               size_t count){MAP(double, double, precise_logarithm(x))}

/* The sine of x plus some quarter turns, from the distance to the nearest quarter turn. */
MF_INLINE double sine(double x, double quarters) {
    static const double odd[] = {
        -1 / 6.0,        1 / 120.0,        -1 / 5040.0,         1 / 362880.0,
        -1 / 39916800.0, 1 / 6227020800.0, -1 / 1307674368000.0};
    static const double even[] = {1,
                                  -1 / 2.0,
                                  1 / 24.0,
                                  -1 / 720.0,
                                  1 / 40320.0,
                                  -1 / 3628800.0,
                                  1 / 479001600.0,
                                  -1 / 87178291200.0,
                                  1 / 20922789888000.0};
    const double turns = rint(x * M_2_PI);
    double r = fma(-turns, 6.123233995736766e-17, fma(-turns, M_PI_2, x));
    r = fma(turns, 1.4973849048591698e-33, r);
    const uint64_t quadrant = bits_of(turns + quarters + SHIFTER);
    const double small = x == 0 ? x : fma(r * r * r, POLYNOMIAL(r * r, odd), r);
    const double large = POLYNOMIAL(r * r, even);
    return from_bits(bits_of(quadrant & 1 ? large : small) ^ (quadrant & 2) << 62);
}

#define LARGEST_ANGLE 1e9

/* For no quarter turn, or one. Angles too large for that reduction are left to libm. */
SHARED void sines(const double *in, double *out, size_t count, double quarters) {
    uint64_t large = 0;
    EACH(count)
    large |= fabs(in[i]) > LARGEST_ANGLE ? bits_of(in[i]) : 0;
    double angles[MF_TYPED_BLOCK];
    if (large)
        memcpy(angles, in, count * sizeof *in);
    MAP(double, double, sine(x, quarters))
    for (size_t i = 0; large && i < count; i++)
        if (fabs(angles[i]) > LARGEST_ANGLE)
            out[i] = quarters > 0 ? cos(angles[i]) : sin(angles[i]);
}

/* x / (1 + e^-y) for each x of `a`, or for 1 if that is null. It overwrites the y. */
SHARED void logistic(const double *a, double *b, double *out, size_t count) {
    exponentials(b, b, count, 0);
    if (a)
        ZIP(double, double, x / (1 + y))
    else
        EACH(count)
    out[i] = 1 / (1 + b[i]);
}

MF_INLINE double shrunk(double x, double lambda, double bias) {
    const double raised = x + bias, lowered = x - bias, otherwise = x > lambda ? lowered : 0;
    return x < -lambda ? raised : otherwise;
}

static bool function_of_doubles(mf_unary_kind kind, const double *in, double *out, size_t count,
                                double alpha, double beta) {
    _Alignas(MF_CACHE_LINE) double b[MF_TYPED_BLOCK];
    const double *a = in;
    switch (kind) {
    case MF_UNARY_SQRT: MAP(double, double, sqrt(x)) break;
    case MF_UNARY_RECIPROCAL: MAP(double, double, 1 / x) break;
    case MF_UNARY_FLOOR: MAP(double, double, floor(x)) break;
    case MF_UNARY_CEIL: MAP(double, double, ceil(x)) break;
    case MF_UNARY_ROUND: MAP(double, double, rint(x)) break;
    case MF_UNARY_LEAKY_RELU: MAP(double, double, x *(x < 0 ? alpha : 1)) break;
    case MF_UNARY_THRESHOLD: MAP(double, double, x > alpha ? x : 0) break;
    case MF_UNARY_SHRINK: MAP(double, double, shrunk(x, alpha, beta)) break;
    case MF_UNARY_EXP: exponentials(in, out, count, 0); break;
    case MF_UNARY_LOG: precise_logarithms(in, out, count); break;
    case MF_UNARY_SIN: sines(in, out, count, 0); break;
    case MF_UNARY_COS: sines(in, out, count, 1); break;
    case MF_UNARY_TAN:
        sines(in, b, count, 1);
        sines(in, out, count, 0);
        EACH(count)
        out[i] /= b[i];
        break;
    case MF_UNARY_TANH:
        EACH(count)
        b[i] = -2 * fabs(in[i]);
        exponentials(b, b, count, 1);
        ZIP(double, double, copysign(y / (y + 2), x)) break;
    case MF_UNARY_SIGMOID:
    case MF_UNARY_SWISH: {
        const double slope = kind == MF_UNARY_SWISH ? -alpha : -1;
        EACH(count)
        b[i] = slope * in[i];
        logistic(kind == MF_UNARY_SWISH ? in : NULL, b, out, count);
        break;
    }
    case MF_UNARY_GELU_TANH:
        EACH(count)
        b[i] = -M_2_SQRTPI * M_SQRT2 * (in[i] + 0.044715 * in[i] * in[i] * in[i]);
        logistic(in, b, out, count);
        break;
    default: return false;
    }
    return true;
}

/* The angle of the point (x, y), neither of which is negative, from the nearest eighth turn. */
MF_INLINE float angle(float y, float x) {
    const bool steep = y > 2.41421356F * x, shallow = y < 0.41421356F * x;
    const float sum = y + x, difference = y - x, minus_x = -x;
    const float top = steep ? minus_x : difference, bottom = steep ? y : sum;
    const float t = (shallow ? y : top) / (shallow ? x : bottom), square = t * t;
    float series = 1 / 17.0F;
    MF_UNROLL
    for (int power = 15; power >= 3; power -= 2)
        series = fmaf(series, -square, 1 / (float)power);
    const float base = steep ? (float)M_PI_2 : (float)M_PI_4;
    return (shallow ? 0 : base) + fmaf(-square * t, series, t);
}

MF_INLINE float arc(float x, bool cosine) {
    const float size = fabsf(x), other = sqrtf((1 - size) * (1 + size));
    const float y = angle(cosine ? other : size, cosine ? size : other), opposite = (float)M_PI - y;
    const float of_cosine = x < 0 ? opposite : y, of_sine = copysignf(y, x);
    return cosine ? of_cosine : of_sine;
}

/* Below this, sinh, asinh and atanh are x to a float's precision. */
#define LINEAR 1e-4

/* Of doubles that came from floats and go back to them, so they neither overflow when squared nor
 * lose digits that would show. */
static void hyperbolic(mf_unary_kind kind, double *a, size_t count) {
    _Alignas(MF_CACHE_LINE) double b[MF_TYPED_BLOCK];
    const double sign = kind == MF_UNARY_COSH || kind == MF_UNARY_ASINH ? 1 : -1;
    if (kind == MF_UNARY_SINH || kind == MF_UNARY_COSH) {
        exponentials(a, b, count, 0);
        EACH(count)
        b[i] = (b[i] + sign / b[i]) / 2;
    } else if (kind == MF_UNARY_ATANH) {
        EACH(count)
        b[i] = sqrt((1 + a[i]) / (1 - a[i]));
        logarithms(b, b, count);
    } else {
        EACH(count)
        b[i] = fabs(a[i]) + sqrt(a[i] * a[i] + sign);
        logarithms(b, b, count);
    }
    double *out = a;
    if (kind == MF_UNARY_COSH)
        memcpy(a, b, count * sizeof *a);
    else if (kind == MF_UNARY_ACOSH)
        ZIP(double, double, x < 1 ? NAN : y)
    else
        ZIP(double, double, fabs(x) < LINEAR ? x : copysign(y, x))
}

static bool function_of_floats(mf_unary_kind kind, const float *in, float *out, size_t count,
                               float alpha) {
    _Alignas(MF_CACHE_LINE) double wide[MF_TYPED_BLOCK];
    switch (kind) {
    case MF_UNARY_THRESHOLD: MAP(float, float, x > alpha ? x : 0) break;
    case MF_UNARY_SIGN: MAP(float, float, fabsf(x) > 0 ? copysignf(1, x) : x) break;
    case MF_UNARY_ATAN: MAP(float, float, copysignf(angle(fabsf(x), 1), x)) break;
    case MF_UNARY_ASIN: MAP(float, float, arc(x, false)) break;
    case MF_UNARY_ACOS: MAP(float, float, arc(x, true)) break;
    case MF_UNARY_SINH:
    case MF_UNARY_COSH:
    case MF_UNARY_ASINH:
    case MF_UNARY_ACOSH:
    case MF_UNARY_ATANH:
        widen_floats(in, wide, count);
        hyperbolic(kind, wide, count);
        narrow_doubles(wide, out, count);
        break;
    default: return false;
    }
    return true;
}

/* |x|^y is e^(y ln |x|). Zeros, infinities and NaN have rules of their own, which libm knows. */
static void powers_of_floats(const float *a, const float *b, float *out, size_t count) {
    _Alignas(MF_CACHE_LINE) double wide[MF_TYPED_BLOCK];
    uint32_t special = 0;
    EACH(count) {
        wide[i] = fabsf(a[i]);
        special |= (a[i] == 0) | !(fabsf(a[i]) < INFINITY) | !(fabsf(b[i]) < INFINITY);
    }
    logarithms(wide, wide, count);
    EACH(count)
    wide[i] *= b[i];
    exponentials(wide, wide, count, 0);
    _Alignas(MF_CACHE_LINE) float results[MF_TYPED_BLOCK];
    narrow_doubles(wide, results, count);
    EACH(count) {
        const float parity = b[i] / 2 == rintf(b[i] / 2) ? 1 : -1;
        const float of_negative = b[i] == rintf(b[i]) ? parity : NAN;
        results[i] *= a[i] < 0 ? of_negative : 1;
    }
    for (size_t i = 0; special && i < count; i++)
        if (a[i] == 0 || !isfinite(a[i]) || !isfinite(b[i]))
            results[i] = powf(a[i], b[i]);
    memcpy(out, results, count * sizeof *out);
}
