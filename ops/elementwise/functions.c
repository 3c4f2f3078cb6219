/* The mathematical functions of one number. */
#include "ops/engines/unary.h"
#include "ops/registry.h"

#include <math.h>

static double negate(double x) {
    return -x;
}

static int64_t negate_integer(int64_t x, bool is_unsigned) {
    (void)is_unsigned;
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t integer_size(int64_t x, bool is_unsigned) {
    return x < 0 && !is_unsigned ? negate_integer(x, false) : x;
}

static double reciprocal(double x) {
    return 1 / x;
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static int64_t integer_sign(int64_t x, bool is_unsigned) {
    return x < 0 && !is_unsigned ? -1 : x != 0;
}

/* musl's acosh, which WebAssembly has too, gives a number for some large negative arguments. */
static double checked_acosh(double x) {
    return x < 1 ? NAN : acosh(x);
}

const mf_op mf_op_abs =
    MF_FUNCTION_OP("Abs", 1, MF_NUMBERS, MF_UNARY_ABS, .plain = fabs, .integer = integer_size);
const mf_op mf_op_neg = MF_FUNCTION_OP("Neg", 1, MF_FLOATS | MF_SIGNED, MF_UNARY_NEGATE,
                                       .plain = negate, .integer = negate_integer);
const mf_op mf_op_sign = MF_DISCONTINUOUS_OP("Sign", 9, MF_NUMBERS, MF_UNARY_SIGN, .plain = sign,
                                             .integer = integer_sign);
const mf_op mf_op_floor =
    MF_DISCONTINUOUS_OP("Floor", 1, MF_FLOATS, MF_UNARY_FLOOR, .plain = floor);
const mf_op mf_op_ceil = MF_DISCONTINUOUS_OP("Ceil", 1, MF_FLOATS, MF_UNARY_CEIL, .plain = ceil);
const mf_op mf_op_round =
    MF_DISCONTINUOUS_OP("Round", 11, MF_FLOATS, MF_UNARY_ROUND, .plain = rint);

const mf_op mf_op_reciprocal =
    MF_SINGULAR_OP("Reciprocal", 1, MF_FLOATS, MF_UNARY_RECIPROCAL, .plain = reciprocal);
const mf_op mf_op_sqrt = MF_SINGULAR_OP("Sqrt", 1, MF_FLOATS, MF_UNARY_SQRT, .plain = sqrt);
const mf_op mf_op_exp = MF_FUNCTION_OP("Exp", 1, MF_FLOATS, MF_UNARY_EXP, .plain = exp);
const mf_op mf_op_log = MF_SINGULAR_OP("Log", 1, MF_FLOATS, MF_UNARY_LOG, .plain = log);
const mf_op mf_op_expm1 = MF_FUNCTION_OP("Expm1", 29, MF_FLOATS, MF_UNARY_EXPM1, .plain = expm1);
const mf_op mf_op_log1p = MF_SINGULAR_OP("Log1p", 29, MF_FLOATS, MF_UNARY_LOG1P, .plain = log1p);
const mf_op mf_op_erf = MF_FUNCTION_OP("Erf", 9, MF_NUMBERS, MF_UNARY_ERF, .plain = erf);

const mf_op mf_op_sin = MF_FUNCTION_OP("Sin", 7, MF_FLOATS, MF_UNARY_SIN, .plain = sin);
const mf_op mf_op_cos = MF_FUNCTION_OP("Cos", 7, MF_FLOATS, MF_UNARY_COS, .plain = cos);
const mf_op mf_op_tan = MF_FUNCTION_OP("Tan", 7, MF_FLOATS, MF_UNARY_TAN, .plain = tan);
const mf_op mf_op_asin = MF_SINGULAR_OP("Asin", 7, MF_FLOATS, MF_UNARY_ASIN, .plain = asin);
const mf_op mf_op_acos = MF_SINGULAR_OP("Acos", 7, MF_FLOATS, MF_UNARY_ACOS, .plain = acos);
const mf_op mf_op_atan = MF_FUNCTION_OP("Atan", 7, MF_FLOATS, MF_UNARY_ATAN, .plain = atan);

const mf_op mf_op_sinh = MF_FUNCTION_OP("Sinh", 9, MF_FLOATS, MF_UNARY_SINH, .plain = sinh);
const mf_op mf_op_cosh = MF_FUNCTION_OP("Cosh", 9, MF_FLOATS, MF_UNARY_COSH, .plain = cosh);
const mf_op mf_op_tanh = MF_FUNCTION_OP("Tanh", 1, MF_FLOATS, MF_UNARY_TANH, .plain = tanh);
const mf_op mf_op_asinh = MF_FUNCTION_OP("Asinh", 9, MF_FLOATS, MF_UNARY_ASINH, .plain = asinh);
const mf_op mf_op_acosh =
    MF_SINGULAR_OP("Acosh", 9, MF_FLOATS, MF_UNARY_ACOSH, .plain = checked_acosh);
const mf_op mf_op_atanh = MF_SINGULAR_OP("Atanh", 9, MF_FLOATS, MF_UNARY_ATANH, .plain = atanh);
