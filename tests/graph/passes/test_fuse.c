/* What convolutions and matrix products take over from the nodes around them. */
#include "tests/graph/passes/builder.h"

TEST_REWRITES(
    residuals_and_activations_fuse,
    {"2x5x4", "a = MatMul(x, w4x4); b = Add(a, w4); c = Add(x, b); y = Relu(c)", "MatMul"},
    {"?x4x?x? 1x4x5x5",
     "a = Conv(x, w4x4x1x1); b = Conv(a, w4x4x3x3) pads=[1,1,1,1];"
     "c = Conv(a, w4x4x1x1_b); d = Add(b, c); e = Clip(d, 0.0, 6.0); y = Conv(e, w2x4x1x1)",
     "Conv Conv Conv Conv"},
    {"2x4", "a = MatMul(x, w4x4); b = Exp(x); y = Add(a, b)", "Exp MatMul"},
    {"2x4", "a = MatMul(x, w4x4); b = Reshape(a, [8]); y = Tanh(b)", "MatMul"},
    {"2x4", "a = Exp(x); b = Mul(a, x); y = Tanh(b)", "Exp Mul"},
    {"?x?x4 2x3x4",
     "f = Reshape(x, [-1,4]); g = Gemm(f, w4x4, w4); s = Shape(x); r = Reshape(g, s);"
     "y = Add(r, x)",
     "MatMul"})

#define EXCITE(channels)                                                                           \
    "a = Conv(x, w4x4x1x1); m = GlobalAveragePool(a); e = Conv(m, w" channels                      \
    "x4x1x1_e); g = Sigmoid(e); b = Mul(g, a);"

TEST_REWRITES(a_convolution_applies_the_gate_before_it,
              {"?x4x?x? 2x4x5x5", EXCITE("4") "y = Conv(b, w3x4x1x1)",
               "Conv GlobalAveragePool Conv Conv"},
              {"2x4x5x5", EXCITE("4") "c = Add(a, b); y = Conv(c, w3x4x3x3) pads=[1,1,1,1]",
               "Conv GlobalAveragePool Conv Add Conv"},
              {"2x4x5x5", EXCITE("1") "y = Conv(b, w3x4x1x1)",
               "Conv GlobalAveragePool Conv Mul Conv"},
              {"2x4x5x5", "a = Mul(x, w1x4x1x1); y = Conv(a, w3x4x1x1)", "Mul Conv"})

TEST_REWRITES(an_epilogue_keeps_its_order,
              {"2x4", "a = MatMul(x, w4x4); b = Relu(a); y = Add(b, x)", "MatMul Add"},
              {"2x4", "a = MatMul(x, w4x4); b = Relu(a); y = Sigmoid(b)", "MatMul Sigmoid"},
              {"2x4", "a = MatMul(x, w4x4); y = Add(a, a)", "MatMul Add"},
              {"2x4", "y1 = MatMul(x, w4x4); y2 = Relu(y1)", "MatMul Relu"})

TEST_REWRITES(
    zero_pads_become_padding,
    {"1x4x5x5", "a = Pad(x, [0,0,1,2,0,0,0,1]); y = Conv(a, w4x4x3x3) pads=[1,0,0,1]", "Conv"},
    {"1x5x5x4",
     "a = Pad(x, [0,1,2,0,0,0,1,0], 0.0); t = Transpose(a) perm=[0,3,1,2];"
     "y = Conv(t, w4x4x3x3) auto_pad=VALID",
     "Conv"},
    {"1x4x5x5", "a = Pad(x, [0,0,1,1,0,0,1,1], 1.0); y = Conv(a, w4x4x3x3)", "Pad Conv"},
    {"1x4x5x5", "a = Pad(x, [0,0,1,1,0,0,1,1]) mode=reflect; y = Conv(a, w4x4x3x3)", "Pad Conv"},
    {"1x4x5x5", "a = Pad(x, [0,0,-1,1,0,0,1,1]); y = Conv(a, w4x4x3x3)", "Pad Conv"},
    {"1x3x5x5", "a = Pad(x, [0,1,1,1,0,0,1,1]); y = Conv(a, w4x4x3x3)", "Pad Conv"},
    {"1x4x5x5", "a = Pad(x, [0,0,1,0,0,0,0,0]); y = Conv(a, w4x4x3x3) auto_pad=SAME_UPPER",
     "Pad Conv"})

TEST_REWRITES(transposes_and_scalars_go_into_products,
              {"2x3x4",
               "t = Transpose(x) perm=[0,2,1]; s = Mul(t, 0.5); a = MatMul(x, s); y = Div(a, 3.0)",
               "MatMul"},
              {"3x4", "t = Transpose(x); y = Gemm(t, x)", "MatMul"},
              {"3x3x3", "t = Transpose(x) perm=[1,0,2]; y = MatMul(x, t)", "Transpose MatMul"})

#define CORNER(name, start) name " = Slice(x, " start ", [99,99], [2,3], [2,2]);"
#define THREE_CORNERS CORNER("a", "[0,0]") CORNER("b", "[1,0]") CORNER("c", "[0,1]")

TEST_REWRITES(focus_slices_become_a_wider_window,
              {"1x3x6x8",
               THREE_CORNERS CORNER("d", "[1,1]") "j = Concat(a, b, c, d) axis=1;"
                                                  "y = Conv(j, w4x12x3x3, w4) pads=[1,1,1,1]",
               "Conv"},
              {"1x3x6x8", THREE_CORNERS "j = Concat(a, b, c, c) axis=1; y = Conv(j, w4x12x1x1)",
               "Slice Slice Slice Concat Conv"})

#define NECK                                                                                       \
    "a = Conv(x, w4x3x1x1); b = Conv(x, w6x3x1x1) strides=[2,2]; u = Resize(b, , [1.0,1,2,2]) "    \
    "mode=linear;"

TEST_REWRITES(a_coarse_image_is_mixed_before_it_is_enlarged,
              {"?x3x?x? 2x3x4x6",
               NECK "j = Concat(u, a) axis=1; c = Conv(j, w5x10x1x1, w5); d = Mul(c, p5x1x1); e = "
                    "Relu(d); y = Conv(e, w2x5x1x1)",
               "Conv Conv Conv Resize Conv Conv"},
              {"1x3x4x6",
               NECK "j = Concat(a, u) axis=1; c = Conv(j, w5x10x1x1); y = Conv(c, w2x5x1x1)",
               "Conv Conv Conv Resize Conv Conv"})
