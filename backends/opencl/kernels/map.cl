/* Any map. An item takes one vector of the innermost loop. The rarer functions take long to
 * compile, so only the variant whose WIDTH is 1 has them. */

#if WIDTH == 1

INLINE float softplus(float x) {
    return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
}

INLINE float apply(float x, activation_arguments how) {
    const float alpha = how.alpha, beta = how.beta;
    switch (how.kind) {
    case MF_UNARY_ELU: return beta * (x < 0 ? alpha * expm1(x) : x);
    case MF_UNARY_CELU: return x < 0 ? alpha * expm1(x / alpha) : x;
    case MF_UNARY_SOFTPLUS: return softplus(x);
    case MF_UNARY_SOFTSIGN: return x / (1 + fabs(x));
    case MF_UNARY_MISH: return x * tanh(softplus(x));
    case MF_UNARY_EXP: return exp(x);
    case MF_UNARY_EXPM1: return expm1(x);
    case MF_UNARY_LOG: return log(x);
    case MF_UNARY_LOG1P: return log1p(x);
    case MF_UNARY_ERF: return erf(x);
    case MF_UNARY_SIN: return sin(x);
    case MF_UNARY_COS: return cos(x);
    case MF_UNARY_SQRT: return sqrt(x);
    case MF_UNARY_RECIPROCAL: return 1 / x;
    case MF_UNARY_ABS: return fabs(x);
    case MF_UNARY_NEGATE: return -x;
    case MF_UNARY_FLOOR: return floor(x);
    case MF_UNARY_CEIL: return ceil(x);
    case MF_UNARY_ROUND: return rint(x);
    case MF_UNARY_SQUARE: return x * x;
    case MF_UNARY_CUBE: return x * x * x;
    case MF_UNARY_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case MF_UNARY_THRESHOLD: return x > alpha ? x : 0;
    case MF_UNARY_SHRINK: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case MF_UNARY_TAN: return tan(x);
    case MF_UNARY_ASIN: return asin(x);
    case MF_UNARY_ACOS: return acos(x);
    case MF_UNARY_ATAN: return atan(x);
    case MF_UNARY_SINH: return sinh(x);
    case MF_UNARY_COSH: return cosh(x);
    case MF_UNARY_ASINH: return asinh(x);
    case MF_UNARY_ACOSH: return acosh(x);
    case MF_UNARY_ATANH: return atanh(x);
    default: return activate(x, how);
    }
}

INLINE float modulus(float a, float b) {
    const float rest = fmod(a, b);
    return rest == 0 ? copysign(0.0f, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

#else
#define apply activate
#endif

INLINE vector combine(vector a, vector b, int kind) {
    switch (kind) {
    case MF_BINARY_ADD: return a + b;
    case MF_BINARY_SUBTRACT: return a - b;
    case MF_BINARY_MULTIPLY: return a * b;
    case MF_BINARY_DIVIDE: return a / b;
    case MF_BINARY_MIN: return smaller(a, b);
    case MF_BINARY_MAX: return larger(a, b);
#if WIDTH == 1
    case MF_BINARY_REMAINDER: return fmod(a, b);
    case MF_BINARY_MODULUS: return modulus(a, b);
    case MF_BINARY_POWER: return b == 2 ? a * a : pow(a, b);
#endif
    default: return a < 0.0f ? a * b : a; /* MF_BINARY_PRELU */
    }
}

KERNEL(map_arguments args) {
    uint row = get_global_id(0);
    if (row >= args.items)
        return;
    const int column = take_digit(&row, args.vectors) * WIDTH, count = args.width - column;
    const int4 strides = (int4)(args.strides[0], args.strides[1], args.strides[2], args.strides[3]);
    const int4 first = at.lo + locate(&args.rows, row) + column * strides;
    vector x = gather(IN1, first.s1, strides.s1, count);
    if (at.s2 >= 0) {
        const vector y = gather(IN2, first.s2, strides.s2, count);
        if (at.s3 >= 0)
            x = x != 0.0f ? y : gather(IN3, first.s3, strides.s3, count);
        else
            x = combine(x, y, args.kind);
    }
    scatter(apply(x, args.activation), OUT, first.s0, strides.s0, count);
}
