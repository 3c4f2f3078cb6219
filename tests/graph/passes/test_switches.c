/* The option `optimize` leaves out any one pass, or a group of them. */
#include "core/options.h"
#include "tests/graph/passes/builder.h"

#define CORNER(name, start) name " = Slice(x, " start ", [99,99], [2,3], [2,2]);"
#define QDQ(name, source)                                                                          \
    name "q = QuantizeLinear(" source ", 0.1, s8_is0); " name " = DequantizeLinear(" name          \
         "q, 0.1, s8_is0);"

/* For each pass, a model that it changes. */
static const rewrite_case models[MF_PASS_COUNT] = {
    [MF_PASS_FLOAT16] = {"2x4", "h = Cast(x) to=10; a = Exp(h); b = Sqrt(a); y = Cast(b) to=1"},
    [MF_PASS_SIMPLIFY] = {"2x4", "a = Mul(x, 1.0); y = Exp(a)"},
    [MF_PASS_CSE] = {"2x4", "a = Exp(x); b = Exp(x); y = Add(a, b)"},
    [MF_PASS_MATMUL_RESHAPES] =
        {"2x3x4",
         "f = Reshape(x, [6,4]); g = Gemm(f, w4x4); r = Reshape(g, [2,3,4]); y = Add(r, x)"},
    [MF_PASS_UINT8] = {"2x4", QDQ("y", "x")},
    [MF_PASS_QDQ] = {"2x4", QDQ("d", "x") "k = DequantizeLinear(s8_4x4, 0.1); y = MatMul(d, k)"},
    [MF_PASS_LOOKUP_TABLES] = {"2x4", QDQ("d", "x") "s = Sigmoid(d); y = QuantizeLinear(s, 0.01)"},
    [MF_PASS_ACTIVATIONS] = {"2x4", "s = Sigmoid(x); y = Mul(x, s)"},
    [MF_PASS_NORMS] =
        {"2x4",
         "s = Mul(x, x); m = ReduceMean(s) axes=[1]; e = Add(m, 0.1); r = Sqrt(e); y = Div(x, r)"},
    [MF_PASS_PHASES] =
        {"1x8x2",
         "s = DFT(x); q = Div(s, x); a = Atan(q); u = Add(a, 3.1415927); d = Sub(a, 3.1415927); g "
         "= Greater(s, 0.0); t = Where(g, u, d); l = Less(x, 0.0); y = Where(l, t, a)"},
    [MF_PASS_ATTENTION] = {"2x4x4", "s = MatMul(x, x); p = Softmax(s); y = MatMul(p, x)"},
    [MF_PASS_SELECTIONS] = {"3x4", "p = MatMul(x, w4x4); y = Gather(p, 1)"},
    [MF_PASS_FOCUS] = {"1x3x6x8",
                       CORNER("a", "[0,0]") CORNER("b", "[1,0]") CORNER("c", "[0,1]") CORNER(
                           "d", "[1,1]") "j = Concat(a, b, c, d) axis=1; y = Conv(j, w4x12x1x1)"},
    [MF_PASS_UPSAMPLING] = {"1x3x4x6",
                            "b = Conv(x, w6x3x1x1) strides=[2,2]; u = Resize(b, , [1.0,1,2,2]); j "
                            "= Concat(u, x) axis=1; y = Conv(j, w5x9x1x1)"},
    [MF_PASS_AFFINE] = {"1x3x4x4", "a = Conv(x, w4x3x1x1); y = Mul(a, p4x1x1)"},
    [MF_PASS_LAYOUT] = {"1x3x4x5", "a = Conv(x, w6x3x1x1); y = Conv(a, w2x6x1x1)"},
    [MF_PASS_PADS] = {"1x3x4x4", "a = Pad(x, [0,0,1,1,0,0,1,1]); y = Conv(a, w4x3x3x3)"},
    [MF_PASS_GATES] = {"1x3x4x4", "g = GlobalMaxPool(x); a = Mul(x, g); y = Conv(a, w4x3x1x1)"},
    [MF_PASS_MATMUL_OPERANDS] = {"3x4", "t = Transpose(x); y = MatMul(t, x)"},
    [MF_PASS_EPILOGUES] = {"2x4", "a = MatMul(x, w4x4); y = Relu(a)"},
    [MF_PASS_PROLOGUES] =
        {"2x16",
         "s = Mul(x, x); y = com.microsoft.MatMulNBits(s, u8_4x1x8, w4) K=16 N=4 block_size=16"},
    [MF_PASS_DEPTH_FIRST] = {"1x2x256x256", "s = Conv(x, w2x2x1x1); a = Conv(s, w64x2x1x1); b = "
                                            "Conv(a, w64x1x3x3) group=64; y = Conv(b, w2x64x1x1)"},
    [MF_PASS_PACK] = {"2x4", "y = MatMul(x, w4x4)"},
    [MF_PASS_SPARSE] = {"4x64", "r = Relu(x); y = MatMul(r, w64x64)"},
    [MF_PASS_PAIRED] = {"24x256", "y = MatMul(x, w256x128)"},
    [MF_PASS_WINOGRAD] = {"1x64x28x28", "y = Conv(x, w64x64x3x3) pads=[1,1,1,1]"},
};

#define NAME(id, name, group) "-" name,
#define GROUP(id, name, group) "-" group,
static const char *const names[] = {MF_PASSES(NAME)}, *const groups[] = {MF_PASSES(GROUP)};

/* The operator, the kernel and the shapes of every step. */
static const char *steps_with(size_t pass, const char *optimize) {
    test_model *m = build_case(&models[pass], MINFER_FLOAT32);
    option(m, "optimize", optimize);
    option(m, "threads", "1");
    option(m, "profile", "1");
    tolerance(m, pass == MF_PASS_FLOAT16 ? 2e-3 : 1e-4, 1e-6);
    expect_same_unoptimized(m);
    const char *steps = "";
    const minfer_step *step;
    for (size_t i = 0; (step = minfer_step_at(opened_session(m), i)) != NULL; i++)
        steps = text("%s%s %s %s\n", steps, minfer_step_operator(step), minfer_step_kernel(step),
                     minfer_step_shapes(step));
    return steps;
}

TEST_EACH(a_pass_can_be_left_out_alone, MF_PASS_COUNT) {
    const size_t pass = (size_t)_i;
    if (strcmp(groups[pass], "-device") == 0) /* tests/opencl has these */
        return;
    ck_assert_msg(models[pass].x, "%s has no model", names[pass]);
    const char *with = steps_with(pass, "1"), *without = steps_with(pass, names[pass]);
    if (pass == MF_PASS_UINT8) /* it changes a type, which no profile shows */
        return;
    if ((pass == MF_PASS_PAIRED || pass == MF_PASS_SPARSE) && !strstr(with, names[pass] + 1)) {
        skip_test("needs a Zen 3 or 4: `tools/test avx512` runs it on a software model");
        return;
    }
    ck_assert_str_ne(without, with);
    ck_assert_str_ne(steps_with(pass, groups[pass]), with);
}

TEST(leaving_out_one_pass_keeps_the_rest_of_its_group) {
    ck_assert_str_eq(steps_with(MF_PASS_NORMS, "-attention"), steps_with(MF_PASS_NORMS, "1"));
    const char *direct = steps_with(MF_PASS_WINOGRAD, "-winograd");
    ck_assert_msg(strstr(direct, "direct") && strstr(direct, "weights"), "%s", direct);
}
