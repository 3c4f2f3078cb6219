/* Every kernel against the CPU's portable code, in float32 and float16, tails included. The sizes
 * are small, since these also run under Oclgrind. Each case runs once in the planned arena, and
 * once with a buffer for each tensor, past whose end Oclgrind sees any stray access. */
#include "tests/opencl/on_device.h"

#include "graph/session.h"

#include <stdlib.h>

typedef struct kernel_case {
    const char *x, *nodes;
    const char *kernel; /* that a step must have, or null */
} kernel_case;

static void check(const kernel_case *which, bool halves) {
    for (int separate = 0; separate < 2; separate++) {
        test_model *m = device_case(which->x, which->nodes);
        option(m, "precision", halves ? "f16" : "f32");
        option(m, "optimize", "-device"); /* or tensors as small as these would stay float32 */
        tolerance(m, halves ? 5e-3 : 1e-5, 1e-6);
        opened_session(m)->executor.separate_allocations = separate;
        expect_same_on_cpu(m);
        ck_assert_msg(!strchr(steps_of(m), '*'), "%s: %s", which->nodes, steps_of(m));
        ck_assert_msg(!which->kernel || has_kernel(m, which->kernel), "%s: no %s", which->nodes,
                      which->kernel);
    }
}

#define TEST_KERNELS(name, ...)                                                                    \
    static const kernel_case name##_cases[] = {__VA_ARGS__};                                       \
    TEST_EACH(name, 2 * MF_COUNT_OF(name##_cases)) {                                               \
        check(&name##_cases[_i / 2], _i % 2);                                                      \
    }

TEST_KERNELS(bias_add_takes_any_channels, {"1x9x7x1", "y = Add(x, w1)", "bias add"},
             {"2x47x51x3", "y = Add(x, w3)", "bias add"},
             {"1x33x35x32", "y = Add(x, w32)", "bias add"}, {"5x2x6", "y = Add(x, w6)", "bias add"},
             {"9x1031", "y = Add(x, w1031)", "bias add"}, {"2x3x5x7", "y = Add(x, w3x1x1)"},
             /* The view starts at no vector's boundary. */
             {"4x5x3", "v = Slice(x, [1], [4], [0]); e = Exp(x); s = Slice(e, [1], [4], [0]); "
                       "ya = Add(s, w3); yb = Add(v, w3)"})

TEST_KERNELS(maps_broadcast,
             {"2x3x1x19",
              "a = Sub(x, w5x1); b = Mul(a, w3x1x19); c = Div(b, p2x1x1x1); y = Relu(c)"},
             {"3x17", "a = Max(x, w17); b = Min(a, w3x1); y = PRelu(b, w17)"},
             {"3x17", "a = Abs(x); ya = Pow(a, p17); yb = Pow(x, 2.0)"},
             {"3x17", "ya = Mod(x, 0.75) fmod=1"}, {"", "y = Add(x, 1.5)"},
             {"3x17", "low = ReduceMean(x) keepdims=0; y = Clip(x, low, 0.5)"},
             {"3x17", "flags = Cast(u8_3x1) to=9; y = Where(flags, x, w17)"})

static const char *const functions[] = {
    "Relu", "LeakyRelu", "HardSigmoid", "HardSwish", "Sigmoid",        "Tanh", "Gelu",  "Elu",
    "Selu", "Celu",      "Softplus",    "Softsign",  "Mish",           "Exp",  "Erf",   "Sin",
    "Cos",  "Tan",       "Abs",         "Neg",       "Sign",           "Asin", "Acos",  "Atan",
    "Sinh", "Cosh",      "Asinh",       "Atanh",     "Floor",          "Ceil", "Round", "Shrink",
    "Sqrt", "Log",       "Reciprocal",  "Acosh",     "ThresholdedRelu"};

/* Each also gets numbers outside its domain, and those that are not finite. */
TEST_EACH(functions_are_the_cpus, MF_COUNT_OF(functions)) {
    test_model *m = new_model(22);
    input(m, "x", MINFER_FLOAT32, "13");
    node(m, "y = %s(x)", functions[_i]);
    output(m, "y");
    force_onto_device(m);
    feed(m, "x", "13", VALUES(-7, -2.5, -0.9, -0.5, -1e-3, 1e-3, 0.4, 0.5, 0.99, 1.5, 3, 11, NAN));
    const double *on_device = result_numbers(m, "y");
    ck_assert_str_eq(steps_of(m), text("Upload %s Download", functions[_i]));
    option(m, "device", "cpu");
    assert_close_doubles(functions[_i], on_device, result_numbers(m, "y"), 13, 2e-5, 1e-6);
}

TEST_KERNELS(elements_move, {"2x3x4x5", "y = Transpose(x) perm=[3,0,2,1]"},
             {"3x9x11", "y = Slice(x, [7,1], [0,11], [1,2], [-2,3])"},
             {"3x1x5", "y = Expand(x, [2,3,4,5])"}, {"3x5", "y = Tile(x, [2,3])"},
             {"1x8x3x5", "y = DepthToSpace(x) blocksize=2"},
             {"2x3x5", "e = Exp(x); y = Concat(w2x3x1, e, x, e) axis=2"},
             {"1x3x5", "e = Exp(x); n = Neg(x); y = Concat(e, n) axis=1"},
             {"2x7x3", "ya, yb = Split(x, [2,5]) axis=1"}, {"2x7x3", "y = Gather(x, -2) axis=1"},
             {"1x5x3x4", "y = Resize(x, , [1.0,1,2,3]) mode=nearest"},
             {"1x5x6x7", "c = Conv(x, w9x5x1x1); y = Resize(c, , [1.0,1,1.7,0.6]) mode=linear"},
             {"2x9", "y = Resize(x, , [1.0,0.5]) mode=cubic antialias=1"})

TEST_KERNELS(
    pools_slide, {"2x5x7x6", "y = MaxPool(x) kernel_shape=[3,2] strides=[2,1] pads=[1,0,1,1]"},
    {"1x3x7x6", "c = Conv(x, w13x3x1x1); "
                "y = AveragePool(c) kernel_shape=[3,3] strides=[2,2] pads=[1,1,0,0] "
                "ceil_mode=1 count_include_pad=1"},
    {"1x2x4x5x6", "y = AveragePool(x) kernel_shape=[2,2,3] pads=[0,1,1,1,0,1] dilations=[1,2,1]"},
    {"2x3x5x6", "c = Conv(x, w21x3x1x1); ya = GlobalAveragePool(c); yb = GlobalMaxPool(c)"})

TEST_KERNELS(lines_are_reduced,
             {"3x1100", "ya = ReduceSum(x, [1]); yb = ReduceMax(x, [0]); yc = ReduceMean(x)"},
             {"2x3x4x5",
              "ya = ReduceMin(x, [0,2,3]); yb = ReduceL2(x, [1,3]); yc = ReduceProd(x, [1])"},
             {"4x5", "a = Abs(x); ya = ReduceLogSum(a, [1]); yb = ReduceL1(x, [0]); "
                     "yc = ReduceSumSquare(x, [1])"},
             {"3x300", "e = Neg(x); ya = Softmax(e); yb = LogSoftmax(x)"},
             {"2x37x11", "y = Softmax(x) axis=1"},
             {"5x3x70", "e = Exp(x); y = LayerNormalization(e, w70, w70_b)"},
             {"2x3x7", "y = LayerNormalization(x, w3x7) axis=1"},
             {"5x70", "y = SimplifiedLayerNormalization(x, w70)"},
             {"2x6x5x3", "n = GroupNormalization(x, w6, w6_b) num_groups=2; y = Relu(n)"},
             {"2x3x5x3",
              "c = Conv(x, w6x3x1x1); ya = GroupNormalization(c, w6, w6_b) num_groups=2; "
              "yb = InstanceNormalization(c, w6, w6_b)"},
             {"2x6x5", "n = BatchNormalization(x, w6, w6_b, w6_c, p6); y = Relu(n)"})

TEST_KERNELS(narrow_groups_are_convolved,
             {"2x3x6x7",
              "c = Conv(x, w19x3x1x1); d = Conv(c, w19x1x3x3, w19) group=19 pads=[1,1,1,1] "
              "strides=[2,1]; y = HardSwish(d)",
              "depthwise"},
             {"1x5x9", "y = Conv(x, w5x1x3) group=5 dilations=[2]", "depthwise"},
             {"1x6x4x5", "y = Conv(x, w6x2x2x2) group=3", "grouped"},
             {"1x6x4x5", "y = Conv(x, w16x3x2x2) group=2", "grouped"},
             {"1x6x4x5", "y = Conv(x, w3x2x2x2) group=3", "grouped"})

static const kernel_case products[] = {
    {"1x1", "y = MatMul(x, w1x1)"},
    {"7x19", "y = MatMul(x, w19)"},
    {"2x35x18", "p = MatMul(x, w18x37); b = Add(p, w37); y = Gelu(b)"},
    {"18x7", "y = Gemm(x, w9x18, w7x9) transA=1 transB=1 alpha=0.5"},
    {"2x1x5x6", "e = Exp(x); t = Transpose(e) perm=[1,0,3,2]; y = MatMul(x, t)"},
    {"3x300", "p = MatMul(x, w300x5); y = Add(p, w3x5)"}, /* which a GPU splits */
    {"1x4", "p = MatMul(x, w4x5); s = Exp(w3x5); y = Add(p, s)"},
    {"2x3x9x8", "c = Conv(x, w5x3x3x3, w5) pads=[1,0,2,1] strides=[2,1]; y = Relu(c)"},
    {"1x8x6x7", "a = Conv(x, w8x8x1x1); b = Conv(a, w8x8x3x3) pads=[2,2,2,2] dilations=[2,2]; "
                "s = Add(a, b); c = Conv(s, w4x8x1x1) strides=[2,2]; y = Sigmoid(c)"},
    {"2x4x5x5", "a = Conv(x, w6x4x1x1); b = Conv(x, w5x4x3x3) pads=[1,1,1,1]; "
                "j = Concat(a, b) axis=1; y = Conv(j, w3x11x1x1)"},
    {"1x4x3x4x5", "y = Conv(x, w34x2x2x3x2) group=2 pads=[1,0,0,0,1,1]"},
    {"2x4x6x6", "y = Conv(x, w34x2x1x2) group=2 pads=[0,1,0,0]"}, /* the images share panels */
    {"2x33x3", "y = MatMul(x, w2x3x17)"},                         /* and these matrices do not */
    {"2x3x4x4", "y = Conv(x, x) pads=[1,1,1,1]"},
    {"2x3x4x4",
     "c = Conv(x, w8x3x1x1); g = GlobalAveragePool(c); m = Mul(c, g); y = Conv(m, w5x8x1x1)"},
    {"1x3x5x5", "w = DequantizeLinear(s8_4x3x2x2, p4) axis=0; y = Conv(x, w)"},
    {"2x3x5x6", "k = Transpose(x) perm=[0,1,3,2]; s = MatMul(x, k); a = Add(s, w2x1x1x5); "
                "p = Softmax(a); y = MatMul(p, x)"},
};

static const char *const methods[] = {"tiled", "direct"};

TEST_EACH(products_agree_by_each_method, 4 * MF_COUNT_OF(products)) {
    set_variable("MINFER_OPENCL_PRODUCTS", methods[_i / 2 % 2]);
    check(&products[_i / 4], _i % 2);
}

/* A larger tile is chosen only if there is one for each compute unit. */
TEST_EACH(larger_tiles_have_tails_too, 2) {
    const int units = (int)strtol(minfer_device_property(0, "compute_units"), NULL, 10);
    const int side = 64 << _i;
    set_variable("MINFER_OPENCL_PRODUCTS", "tiled");
    const char *kernel = text("tiled %d", side);
    check(&(kernel_case){text("%dx13", units * side - 3), text("y = MatMul(x, w13x%d)", side - 5),
                         kernel},
          false);
    check(&(kernel_case){text("1x3x%dx%d", units, side - 1),
                         text("y = Conv(x, w%dx3x1x3) pads=[0,1,0,1]", side - 5), kernel},
          false);
}

TEST(a_near_certain_class_keeps_its_logarithm) {
    test_model *m = device_case("2", "y = LogSoftmax(x)");
    feed(m, "x", "2", VALUES(20, 0));
    tolerance(m, 1e-5, 0);
    expect(m, "y", "2", VALUES(-2.0611536e-9, -20));
}
