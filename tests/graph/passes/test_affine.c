/* Scales and shifts fold into the operator before them, and only if they are for each channel. */
#include "tests/graph/passes/builder.h"

#define NORM(in) "BatchNormalization(" in ", w4_s, w4_b, w4_m, p4) epsilon=0.01"

TEST_REWRITES(
    scales_and_shifts_fold, {"2x4x4x4", "a = Conv(x, w4x4x3x3, w4); y = " NORM("a"), "Conv"},
    {"?x4x?x? 1x4x5x5",
     "a = Conv(x, w4x1x3x3) group=4; b = " NORM("a") "; c = Sub(w4x1x1, b);"
                                                     "d = Div(c, p1x4x1x1); y = Mul(2.0, d)",
     "Conv"},
    {"1x4x3x3",
     "a = ConvTranspose(x, w4x2x2x2) group=2 strides=[2,2]; b = Add(a, w1x4x1x1);"
     "y = " NORM("b"),
     "ConvTranspose"},
    {"4x4", "a = Gemm(x, w4x4, w4) alpha=0.5 beta=3.0 transB=1; y = " NORM("a"), "MatMul"},
    {"2x5x3", "a = MatMul(x, w3x4); f = Flatten(a) axis=2; y = " NORM("f"), "MatMul"},
    {"?x?x3 2x5x3", "a = MatMul(x, w3x4); b = Add(w4, a); y = Mul(b, p4)", "MatMul"},
    {"1x4x4x4", "a = " NORM("x") "; b = Mul(a, w4x1x1); y = Add(b, p4x1x1)", "BatchNormalization"},
    {"1x4x4x4",
     "a = Conv(x, w4x4x1x1); b = Conv(x, w4x4x1x1) strides=[2,2]; y1 = " NORM(
         "a") ";"
              "y2 = Mul(b, p4x1x1)",
     "Conv Conv"})

TEST_REWRITES(other_arithmetic_stays,
              {"1x4x4x4", "a = Conv(x, w4x4x1x1); y = Div(p4x1x1, a)", "Conv Div Transpose"},
              {"4x4x4", "a = MatMul(x, w4x4); y = Mul(a, w4x1)", "MatMul Mul"},
              {"4x4x4", "a = MatMul(x, w4x4); y = " NORM("a"), "MatMul BatchNormalization"},
              {"4x4", "a = MatMul(x, w4x4); y = Mul(a, w1x1x4)", "MatMul Mul"},
              {"4x4", "a = MatMul(x, w4x1); y = Mul(a, w4)", "MatMul Mul"},
              {"4x4", "y1 = MatMul(x, w4x4); y2 = Mul(y1, w4)", "MatMul Mul"},
              {"4x4", "a = MatMul(x, w4x4); y = Div(a, 0.0)", "MatMul Div"},
              {"4x4", "a = MatMul(x, w4x4); b = Relu(a); y = " NORM("b"),
               "MatMul BatchNormalization"})
