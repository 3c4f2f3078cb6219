/* The typed kernels against the plain paths, which the portable table takes. */
#include "tests/ops/one_node.h"

#include "core/convert.h"

#include <float.h>

static const minfer_dtype TYPES[] = {MINFER_FLOAT32, MINFER_FLOAT64, MINFER_UINT8, MINFER_INT32,
                                     MINFER_INT64,   MINFER_INT8,    MINFER_INT16, MINFER_UINT16,
                                     MINFER_UINT32,  MINFER_UINT64,  MINFER_BOOL,  MINFER_FLOAT16,
                                     MINFER_BFLOAT16};

enum {
    NUMBER_TYPES = 10,
    /* Three blocks and a tail: of small numbers, numbers of any size, edge cases, and small again.
     */
    BLOCK = 512,
    COUNT = 3 * BLOCK + 45,
};

static test_data mixed_elements(minfer_dtype dtype) {
    static const double edges[] = {0,      -0.0,    1,    -1,       2,       0.5,       -2.5,
                                   7,      8,       31,   32,       63,      64,        255,
                                   -128,   0x1p31,  NAN,  INFINITY, -0x1p31, -INFINITY, 0x1p31 - 1,
                                   0x1p63, -0x1p63, 1e30, 1e-30,    709.5,   -700};
    double values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i / BLOCK == 1 ? random_real(-1, 1) * pow(2, random_real(-20, 28))
                    : i / BLOCK == 2
                        ? edges[random_int(0, MF_COUNT_OF(edges) - 1)]
                        : random_real(-4, 4) * (mf_dtype_in(dtype, MF_FLOATS) ? 0.5 : 9);
    void *elements = test_alloc(COUNT, sizeof(double));
    mf_convert(MINFER_FLOAT64, values, dtype, elements, COUNT);
    return RAW(elements);
}

/* Element by element, with the signs of zeros. Integers must be equal. */
static void expect_as_plain(test_model *m, const char *what, double rtol) {
    option(m, "isa", "generic");
    const minfer_dtype dtype = minfer_value_dtype(result(m, "y"));
    const size_t bytes = minfer_value_bytes(result(m, "y")), count = bytes / mf_dtype_size(dtype);
    const void *plain = memcpy(test_alloc(bytes, 1), minfer_value_data(result(m, "y")), bytes);
    const double *expected = result_numbers(m, "y");
    EACH_ISA (kernels) {
        if (!kernels->typed)
            continue;
        const char *name =
            text("%s in %s on %s", what, minfer_dtype_name(dtype), mf_isa_name(kernels->isa));
        option(m, "isa", mf_isa_name(kernels->isa));
        const double *actual = result_numbers(m, "y");
        assert_close_doubles(name, actual, expected, count, rtol, rtol > 0 ? DBL_MIN : 0);
        bool same = mf_dtype_in(dtype, MF_FLOATS) ||
                    !memcmp(plain, minfer_value_data(result(m, "y")), bytes);
        for (size_t i = 0; i < count; i++)
            same &= expected[i] != 0 || !signbit(actual[i]) == !signbit(expected[i]);
        ck_assert_msg(same, "%s differs in its low bits or its zeros", name);
    }
}

static test_model *of_mixed(minfer_dtype dtype, const char *call) {
    return one_node(22, dtype, text("%d", COUNT), mixed_elements(dtype), text("y = %s", call));
}

static void add_input(test_model *m, const char *name, minfer_dtype dtype, const char *shape,
                      test_data data) {
    input(m, name, dtype, shape);
    feed(m, name, shape, data);
}

typedef struct call {
    const char *text;
    mf_dtypes types;
    bool rounds;
} call;

#define REALS (MF_TYPE(FLOAT32) | MF_TYPE(FLOAT64))
#define DOUBLES MF_TYPE(FLOAT64)

static const call calls[] = {
    {"Abs(x)", MF_NUMBERS},
    {"Sign(x)", MF_NUMBERS},
    {"Neg(x)", REALS | MF_SIGNED},
    {"Relu(x)", DOUBLES | MF_SIGNED},
    {"Shrink(x) lambd=1.5 bias=0.25", MF_NUMBERS},
    {"Clip(x, low, high)", MF_INTEGERS | DOUBLES},
    {"Clip(x, , low)", MF_INTEGERS | DOUBLES},
    {"ThresholdedRelu(x)", REALS},
    {"LeakyRelu(x)", DOUBLES},
    {"Floor(x)", DOUBLES},
    {"Ceil(x)", DOUBLES},
    {"Round(x)", DOUBLES},
    {"Sqrt(x)", DOUBLES},
    {"Reciprocal(x)", DOUBLES},
    {"IsNaN(x)", REALS},
    {"IsInf(x)", REALS},
    {"IsInf(x) detect_positive=0", REALS},
    {"Exp(x)", DOUBLES, true},
    {"Log(x)", DOUBLES, true},
    {"Tanh(x)", DOUBLES, true},
    {"Sigmoid(x)", DOUBLES, true},
    {"com.microsoft.QuickGelu(x)", DOUBLES, true},
    {"Sin(x)", DOUBLES, true},
    {"Cos(x)", DOUBLES, true},
    {"Tan(x)", REALS, true},
    {"Asin(x)", REALS, true},
    {"Acos(x)", REALS, true},
    {"Atan(x)", REALS, true},
    {"Sinh(x)", REALS, true},
    {"Cosh(x)", REALS, true},
    {"Asinh(x)", REALS, true},
    {"Acosh(x)", REALS, true},
    {"Atanh(x)", REALS, true},
    {"Pow(x, 2)", MF_INTEGERS | DOUBLES, true},
    {"Pow(x, 3)", MF_INTEGERS | DOUBLES, true},
    {"Pow(x, z)", REALS, true},
    {"Add(x, z)", MF_NUMBERS},
    {"Sub(x, z)", MF_NUMBERS},
    {"Mul(x, z)", MF_NUMBERS},
    {"Div(x, z)", MF_NUMBERS},
    {"Mod(x, z)", MF_NUMBERS},
    {"Mod(x, z) fmod=1", MF_NUMBERS},
    {"Min(x, z)", MF_INTEGERS | DOUBLES},
    {"Max(x, z)", MF_INTEGERS | DOUBLES},
    {"PRelu(x, z)", MF_NUMBERS},
    {"BitShift(x, z) direction=LEFT", MF_INTEGERS},
    {"BitShift(x, z) direction=RIGHT", MF_INTEGERS},
    {"Equal(x, z)", MF_NUMBERS},
    {"Less(x, z)", MF_NUMBERS},
    {"Greater(x, z)", MF_NUMBERS},
    {"LessOrEqual(x, z)", MF_NUMBERS},
    {"GreaterOrEqual(x, z)", MF_NUMBERS},
    {"Where(which, x, z)", MF_NUMBERS},
};

TEST_EACH(elementwise_kernels_agree_with_the_plain_paths, MF_COUNT_OF(calls)) {
    for (const minfer_dtype *dtype = TYPES; dtype < TYPES + NUMBER_TYPES; dtype++) {
        if (!mf_dtype_in(*dtype, calls[_i].types))
            continue;
        test_model *m = of_mixed(*dtype, calls[_i].text);
        add_input(m, "z", *dtype, text("%d", COUNT), mixed_elements(*dtype));
        add_input(m, "which", MINFER_BOOL, text("%d", COUNT), RANDOM_IN(0, 1));
        weight(m, "low", *dtype, "", ALL(1));
        weight(m, "high", *dtype, "", ALL(20));
        const double rtol = *dtype == MINFER_FLOAT32 ? 4 * FLT_EPSILON : 4 * DBL_EPSILON;
        expect_as_plain(m, calls[_i].text, calls[_i].rounds ? rtol : 0);
    }
}

TEST(logarithms_of_doubles_keep_their_last_digit_near_one_and_of_denormals) {
    double values[200] = {1, M_E, DBL_MAX, DBL_MIN, DBL_MIN / 1e5, M_SQRT2, M_SQRT1_2};
    for (size_t i = 7; i < MF_COUNT_OF(values); i++)
        values[i] = 1 + random_real(-0.5, 1) * pow(2, i % 2 ? 0 : random_real(-50, 0));
    test_model *m = one_node(22, MINFER_FLOAT64, "200", NUMBERS(values, 200), "y = Log(x)");
    expect_as_plain(m, "Log", DBL_EPSILON);
}

TEST(the_tanh_form_of_gelu_is_precise_in_float64) {
    test_model *m =
        one_node(22, MINFER_FLOAT64, "99", RANDOM_IN(-2, 9), "y = Gelu(x) approximate=tanh");
    expect_as_plain(m, "Gelu", 1e-14);
}

TEST_EACH(casts_agree_with_the_plain_path, MF_COUNT_OF(TYPES)) {
    for (size_t to = 0; to < MF_COUNT_OF(TYPES); to++)
        expect_as_plain(of_mixed(TYPES[_i], text("Cast(x) to=%d", TYPES[to])),
                        minfer_dtype_name(TYPES[_i]), 0);
}

TEST_EACH(reductions_agree_with_the_plain_path, NUMBER_TYPES) {
    static const char *const names[] = {"Sum", "Mean", "Prod", "Max",
                                        "Min", "L1",   "L2",   "SumSquare"};
    static const char *const shapes[] = {"1x1100x1", "200x3x1", "2x37x1",
                                         "2x300x3",  "40x16x6", "1x5x531"};
    const bool real = mf_dtype_in(TYPES[_i], MF_FLOATS),
               is_unsigned = mf_dtype_in(TYPES[_i], MF_UNSIGNED);
    for (size_t i = 0; i < MF_COUNT_OF(names) * MF_COUNT_OF(shapes); i++) {
        const char *line = text("y = Reduce%s(x, [1])", names[i % MF_COUNT_OF(names)]);
        const test_data data = real ? RANDOM_IN(0.9, 1.1) : RANDOM_IN(is_unsigned ? 1 : -100, 100);
        test_model *m = one_node(22, TYPES[_i], shapes[i / MF_COUNT_OF(names)], data, line);
        expect_as_plain(m, line, TYPES[_i] == MINFER_FLOAT32 ? 1e-5 : real ? 1e-13 : 0);
    }
}

TEST_EACH(a_nan_anywhere_is_the_extreme_of_doubles, 41) {
    double *values = random_numbers(82, -1, 1);
    values[_i] = NAN;
    for (int axis = 0; axis < 2; axis++) {
        expect_as_plain(one_node(22, MINFER_FLOAT64, "2x41", NUMBERS(values, 82),
                                 text("y = ReduceMax(x, [%d])", axis)),
                        "ReduceMax", 0);
        expect_as_plain(one_node(22, MINFER_FLOAT64, "2x41", NUMBERS(values, 82),
                                 text("y = ReduceMin(x, [%d])", axis)),
                        "ReduceMin", 0);
    }
}

/* Tiles with edges, more than one panel's depth, streamed rows, dot products, and nothing to sum.
 */
TEST_EACH(products_agree_with_the_plain_path_on_any_number_of_threads, 7) {
    static const int sizes[][3] = {{13, 300, 37}, {70, 64, 50}, {1, 700, 300}, {300, 131, 1},
                                   {2, 77, 3},    {50, 3, 3},   {3, 0, 20}};
    const int m = sizes[_i][0], k = sizes[_i][1], n = sizes[_i][2];
    for (int form = 0; form < 6; form++) {
        const minfer_dtype dtype = form < 4    ? MINFER_FLOAT64
                                   : form == 4 ? MINFER_INT32
                                               : MINFER_INT64;
        const bool a_turned = form == 1 || form == 3, b_turned = form == 2 || form == 3;
        const test_data data = form < 4 ? RANDOM_IN(0, 1) : RANDOM_IN(-2e9, 2e9);
        const char *line =
            form < 4 ? text("y = Gemm(x, z) transA=%d transB=%d alpha=0.5", a_turned, b_turned)
                     : "y = MatMul(x, z)";
        test_model *model = one_node(
            22, dtype, text("%s%dx%d", form < 4 ? "" : "2x", a_turned ? k : m, a_turned ? m : k),
            data, line);
        add_input(model, "z", dtype, text("%dx%d", b_turned ? n : k, b_turned ? k : n), data);
        tolerance(model, 1e-13, 0);
        expect_same_everywhere(model);
    }
}

TEST_EACH(a_column_is_spread_over_rows_of_any_width, NUMBER_TYPES) {
    for (int width = 3; width < 5000; width *= 7) {
        const int rows = 6000 / width;
        test_model *m =
            one_node(22, TYPES[_i], text("%dx%d", rows, width), RANDOM_IN(0, 9), "y = Less(x, z)");
        add_input(m, "z", TYPES[_i], text("%dx1", rows), RANDOM_IN(0, 9));
        expect_as_plain(m, "Less", 0);
    }
}

TEST_EACH(transposes_agree_with_the_plain_path, NUMBER_TYPES) {
    static const char *const shapes[] = {"37x53", "16x16", "101x3", "101x2",
                                         "3x101", "2x2",   "7x100"};
    for (size_t i = 0; i < MF_COUNT_OF(shapes); i++)
        expect_as_plain(one_node(22, TYPES[_i], shapes[i], RANDOM_IN(0, 127), "y = Transpose(x)"),
                        shapes[i], 0);
}
