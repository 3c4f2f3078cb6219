/* Short cuts are left out where a reader would magnify their error, and by precision=exact. */
#include "tests/graph/passes/builder.h"

#include <float.h>

static const char *conv_kernels(test_model *m) {
    option(m, "profile", "1");
    assert_ok(try_run(m));
    const char *list = "";
    for (size_t i = 0; i < minfer_step_count(opened_session(m)); i++) {
        const minfer_step *step = minfer_step_at(opened_session(m), i);
        const char *kernel = minfer_step_kernel(step);
        if (strcmp(minfer_step_operator(step), "Conv") == 0)
            list = text("%s%s%.*s", list, *list ? " " : "", (int)strcspn(kernel, " "), kernel);
    }
    return list;
}

/* ---- Winograd's method ---- */

#define CONV "c = Conv(x, w32x32x3x3) pads=[1,1,1,1]; "
#define BIASED(in) " = Conv(" in ", w32x32x3x3_b, w32) pads=[1,1,1,1]; "

static const struct {
    const char *nodes, *kernels;
} readers[] = {
    {CONV "y = Relu(c)", "winograd"},
    {CONV "y = Greater(c, 0.0)", "direct"},
    {CONV "y = Cast(c) to=6", "direct"},
    {CONV "y = Floor(c)", "direct"},
    {CONV "y = NonZero(c)", "direct"},
    {CONV "a = Add(c, 1e-8); y = Sqrt(a)", "direct"},
    {CONV "a = Abs(c); p = MaxPool(a) kernel_shape=[2,2]; y = Log(p)", "direct"},
    {CONV "y = Pow(c, 0.25)", "direct"},
    {CONV "y = Pow(c, 3.0)", "winograd"},
    {CONV "y = Div(x, c)", "direct"},
    {CONV "y = Div(c, x)", "winograd"},
    {CONV "a = Add(c, w32x1x1); y = Equal(a, x)", "direct"},
    /* Zeros pass through a layer that has no bias, and through no other. */
    {CONV "d = Conv(c, w32x32x3x3_b) pads=[1,1,1,1]; y = Less(d, 0.0)", "direct direct"},
    {CONV "d" BIASED("c") "y = Less(d, 0.0)", "winograd direct"},
    {CONV "n = InstanceNormalization(c, w32, w32_b); y = Less(n, 0.0)", "winograd"},
    /* Softplus, and a norm, that are spelled out. */
    {CONV "e = Exp(c); a = Add(e, 1.0); y = Log(a)", "winograd"},
    {CONV "n = ReduceL2(c) axes=[1]; y = Div(c, n)", "winograd"},
    {CONV "s = Shape(c); y = Equal(s, s); yc = Relu(c)", "winograd"},
    {"y = Conv(x, p32x32x3x3) pads=[1,1,1,1]", "direct"},
};

TEST_EACH(a_sensitive_reader_gets_the_plain_method, MF_COUNT_OF(readers)) {
    test_model *m = build_case(&(rewrite_case){"1x32x24x24", readers[_i].nodes}, MINFER_FLOAT32);
    ck_assert_str_eq(conv_kernels(m), readers[_i].kernels);
    option(m, "precision", "exact");
    ck_assert_ptr_null(strstr(conv_kernels(m), "winograd"));
    ck_assert_str_eq(minfer_precision(opened_model(m)), "exact");
}

TEST(a_reader_in_a_branch_counts) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x32x24x24");
    input(m, "which", MINFER_BOOL, "");
    weight(m, "w", MINFER_FLOAT32, "32x32x3x3", RANDOM);
    node(m, "c = Conv(x, w)");
    const char *const branches[] = {"Sqrt", "Neg"};
    for (size_t i = 0; i < 2; i++) {
        test_model *branch = subgraph(m, branches[i]);
        node(branch, "r = %s(c)", branches[i]);
        output(branch, "r");
    }
    node(m, "y = If(which) then_branch=$Sqrt else_branch=$Neg");
    output(m, "y");
    ck_assert_str_eq(conv_kernels(m), "direct");
}

TEST(whole_numbers_through_a_filter_of_round_numbers_stay_exact) {
    enum {
        WEIGHTS = 32 * 32 * 9,
        PIXELS = 32 * 24 * 24
    };
    double *weights = test_alloc(WEIGHTS, sizeof *weights);
    double *pixels = test_alloc(PIXELS, sizeof *pixels);
    for (size_t i = 0; i < WEIGHTS; i++)
        weights[i] = (double)random_int(-2, 2) / 8;
    for (size_t i = 0; i < PIXELS; i++)
        pixels[i] = (double)random_int(0, 255);
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x32x24x24");
    weight(m, "w", MINFER_FLOAT32, "32x32x3x3", NUMBERS(weights, WEIGHTS));
    node(m, "y = Conv(x, w) pads=[1,1,1,1]");
    output(m, "y");
    feed(m, "x", "1x32x24x24", NUMBERS(pixels, PIXELS));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* ---- Paired products ---- */

static bool has_paired_step(test_model *m) {
    option(m, "profile", "1");
    assert_ok(try_run(m));
    bool any = false;
    for (size_t i = 0; i < minfer_step_count(opened_session(m)); i++)
        any |= strstr(minfer_step_kernel(minfer_step_at(opened_session(m), i)), "paired") != NULL;
    return any;
}

static const struct {
    rewrite_case model;
    bool pairs;
} layers[] = {
    {{"2x13x260", "p = MatMul(x, w260x134); b = Add(p, w134); y = Tanh(b)"}, true},
    {{"?x300 1x300", "p = Gemm(x, w300x300, w300) transB=1 alpha=0.5; s = Add(p, x); y = Relu(s)"},
     true},
    {{"1100x21", "p = Gemm(x, w1100x137, w21x137) transA=1 alpha=0.25; y = Clip(p, -1.0, 1.0)"},
     true},
    {{"1x192x9x7", "y = Conv(x, w180x192x1x1, w180)"}, true},
    {{"1x64x11x9", "y = Conv(x, w128x32x3x3) strides=[2,2] pads=[1,1,1,1] group=2"}, false},
    {{"1x192x11x9", "y = Conv(x, w256x96x3x3) strides=[2,2] pads=[1,1,1,1] group=2"}, true},
    {{"1x190x19x18", "c = Conv(x, w190x190x3x3, w190) pads=[1,1,1,1]; y = Add(c, x)"}, true},
    {{"1x128x40x40",
      "e = Conv(x, w256x128x1x1); d = Conv(e, w256x1x3x3) group=256; y = Conv(d, w128x256x1x1)"},
     true},
    {{"1x260", "y = MatMul(x, w260x134)"}, false},
    {{"26x260", "y = MatMul(x, p260x134)"}, false},
    {{"26x260", "p = MatMul(x, w260x134); y = Sign(p)"}, false},
};

TEST_EACH(a_large_trained_layer_is_paired_where_that_is_faster, MF_COUNT_OF(layers)) {
    test_model *m = build_case(&layers[_i].model, MINFER_FLOAT32);
    mf_kernels best;
    assert_ok(mf_select_kernels(MF_ISA_AUTO, &best));
    ck_assert(has_paired_step(m) == (layers[_i].pairs && best.gemm.paired.outruns_f32));
    tolerance(m, 3e-5, 0);
    expect_same_everywhere(m);
    option(m, "precision", "exact");
    ck_assert(!has_paired_step(m));
}

/* ---- Outliers ---- */

/* Gives `y` with the input as it is, and checks that only the outputs that the plain method spoils
 * are spoilt. */
static void expect_outliers_confined(test_model *m, const char *precision) {
    option(m, "optimize", "0");
    option(m, "precision", "exact");
    const double *plain = result_numbers(m, "y");
    const size_t count = minfer_value_bytes(result(m, "y")) / sizeof(float);
    option(m, "optimize", "1");
    option(m, "precision", precision);
    EACH_ISA (kernels) {
        option(m, "isa", mf_isa_name(kernels->isa));
        const double *actual = result_numbers(m, "y");
        size_t spoilt = 0, wrong = 0;
        for (size_t i = 0; i < count; i++) {
            const bool ordinary = fabs(plain[i]) < 1e3;
            spoilt += !ordinary;
            wrong += ordinary ? !is_close(actual[i], plain[i], 0, 1e-3) : fabs(actual[i]) < 1e3;
        }
        ck_assert(spoilt > 0 && spoilt < count);
        ck_assert_uint_eq(wrong, 0);
    }
}

static const char *const winograd_layers[] = {
    "y = Conv(x, w20x32x3x3, w20) pads=[1,1,1,1]",
    "r = Neg(x); c = Conv(x, w32x32x3x3) pads=[1,1,1,1]; y = Add(c, r)",
    "y = Conv(x, w80x32x5x5) pads=[2,2,2,2]",
    "y = Conv(x, w64x32x7x7) strides=[2,2] pads=[3,3,3,3]",
    "y = Conv(x, w64x16x3x3) group=2 dilations=[2,2]",
    "y = Conv(x, w64x32x1x7)",
    "t = Tile(x, [1,6,1,1]); y = Conv(t, w176x192x3x3)", /* large enough to be paired */
};

TEST_EACH(winograd_keeps_an_outlier_in_its_windows, 3 * MF_COUNT_OF(winograd_layers)) {
    const size_t side = 26;
    const float outlier = (float[]){NAN, -INFINITY, 1e20F}[_i % 3];
    test_model *m =
        build_case(&(rewrite_case){"1x32x26x26", winograd_layers[_i / 3]}, MINFER_FLOAT32);
    float *x = feed(m, "x", "1x32x26x26", RANDOM);
    x[(3 * side + 16) * side + 9] = outlier;
    for (size_t i = 0; i < 2 * side; i++) /* whole rows, whose pixels cancel in the transform */
        x[(20 * side + 4) * side + i] = outlier;
    ck_assert_str_eq(conv_kernels(m), "winograd");
    expect_outliers_confined(m, "f32");
}

TEST(exact_groups_stay_apart) {
    test_model *m =
        build_case(&(rewrite_case){"1x16x1x1", "y = Conv(x, w16x2x1x1) group=8"}, MINFER_FLOAT32);
    ((float *)feed(m, "x", "1x16x1x1", RANDOM))[5] = NAN;
    option(m, "precision", "exact");
    const double *y = result_numbers(m, "y");
    for (size_t i = 0; i < 16; i++)
        ck_assert(!isnan(y[i]) == (i / 2 != 2));
}

TEST_EACH(an_exact_transposed_filter_reaches_no_further_than_its_taps, 2) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x2x3");
    weight(m, "w", MINFER_FLOAT32, "2x2x3", COUNTING_FROM(1));
    node(m, "c = ConvTranspose(x, w, [-20.0,1]) strides=[2]");
    node(m, "y = Relu(c)");
    output(m, "y");
    const double bad = _i ? INFINITY : NAN;
    feed(m, "x", "1x2x3", VALUES(bad, 1, 2, 0, 1, -1));
    option(m, "precision", "exact");
    for (int optimize = 0; optimize < 2; optimize++) {
        option(m, "optimize", text("%d", optimize));
        expect(m, "y", "1x2x7", VALUES(bad, bad, bad, 0, 0, 0, 0, bad, bad, bad, 17, 17, 0, 1));
    }
}

/* ---- Reciprocals ---- */

static const char *const quotients[] = {
    "m = MatMul(x, one); q = Div(m, 41.0)",
    "s = Div(x, 41.0); q = MatMul(s, one)",
    "r = Reshape(x, [-1,1,1,1]); m = Conv(r, filter); d = Div(m, 41.0); q = Flatten(d)",
};

TEST_EACH(a_whole_quotient_is_whole, 2 * MF_COUNT_OF(quotients)) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "300x1");
    weight(m, "one", MINFER_FLOAT32, "1x1", ALL(1));
    weight(m, "filter", MINFER_FLOAT32, "1x1x1x1", ALL(1));
    char *rest = NULL;
    for (char *line = strtok_r(text("%s", quotients[_i / 2]), ";", &rest); line;
         line = strtok_r(NULL, ";", &rest))
        node(m, "%s", line + strspn(line, " "));
    node(m, "y = %s(q)", _i % 2 ? "Identity" : "Floor");
    option(m, "precision", _i % 2 ? "exact" : "f32");
    output(m, "y");
    feed(m, "x", "300x1", (test_data){.step = 41});
    tolerance(m, 0, 0);
    expect(m, "y", "300x1", COUNTING_FROM(0));
}

TEST_EACH(the_mean_of_equal_numbers_is_that_number, 6) {
    const char *const means[] = {"AveragePool(x) kernel_shape=[11,11]", "GlobalAveragePool(x)",
                                 "ReduceMean(x) axes=[2,3]"};
    const bool compared = _i % 2;
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x3x11x11");
    node(m, "mean = %s", means[_i / 2]);
    node(m, "y = %s", compared ? "Equal(mean, 0.1)" : "Identity(mean)");
    output(m, "y");
    feed(m, "x", "1x3x11x11", ALL(compared ? 0.1 : 1));
    tolerance(m, 0, 0);
    EACH_ISA (kernels) {
        option(m, "isa", mf_isa_name(kernels->isa));
        expect(m, "y", "1x3x1x1", ALL(1));
    }
}

/* ---- Denormals ---- */

static const struct {
    const char *nodes;
    double result; /* for an input of zeros */
} guards[] = {
    {"a = Add(x, 1e-38); y = Log(a)", -87.49823},
    {"a = Max(x, 1e-44); y = Log(a)", -101.33302},
    {"a = Clip(x, 1e-38); s = Sqrt(a); y = Mul(s, 1e19)", 1},
    {"a = Add(x, 1e-38); y = Div(x, a)", 0},
    {"c = Conv(x, w16x16x1x1); a = Add(c, 1e-38); y = Log(a)", -87.49823},
    {"t = Mul(1e-19, 1e-19); a = Add(x, t); y = Log(a)", -87.49823},
    {"a = Sub(x, 90.0); e = Exp(a); y = Log(e)", -90},
    {"y = LayerNormalization(x, w64) epsilon=1e-38", 0},
};

TEST_EACH(a_denormal_guard_works, MF_COUNT_OF(guards)) {
    test_model *m = build_case(&(rewrite_case){"1x16x64x64", guards[_i].nodes}, MINFER_FLOAT32);
    feed(m, "x", "1x16x64x64", ALL(0));
    expect(m, "y", "1x16x64x64", ALL(guards[_i].result));
    expect_same_everywhere(m);
}

TEST(a_denormal_scalar_reaches_an_output) {
    test_model *m = build_case(&(rewrite_case){"3", "y = Add(x, 1e-38)"}, MINFER_FLOAT32);
    feed(m, "x", "3", ALL(0));
    tolerance(m, 0, 0);
    expect(m, "y", "3", ALL(1e-38F));
}

TEST(denormal_weights_count_only_if_exact) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x2");
    weight(m, "w", MINFER_FLOAT32, "2x1", ALL(FLT_MIN / 4));
    node(m, "p = MatMul(x, w)");
    node(m, "y = Greater(p, 0.0)");
    output(m, "y");
    feed(m, "x", "1x2", ALL(1));
    expect(m, "y", "1x1", ALL(0));
    option(m, "precision", "exact");
    expect(m, "y", "1x1", ALL(1));
}

/* ---- float16 ---- */

static const char *const copies[] = {
    "a = Cast(h) to=1; b = Cast(a) to=10",
    "a = Cast(h) to=1; p = MaxPool(a) kernel_shape=[1,1]; b = Cast(p) to=10",
    "a = Transpose(h); c = Cast(a) to=11; d = Cast(c) to=10; b = Transpose(d)",
    "b = MaxPool(h) kernel_shape=[1,1]; yb = Identity(b)",
};

TEST_EACH(a_float16_tensor_is_the_same_for_every_reader, MF_COUNT_OF(copies)) {
    const char *nodes = text("h = Sigmoid(x); %s; y = Sub(h, b)", copies[_i]);
    test_model *m = build_case(&(rewrite_case){"1x2x5x5", nodes}, MINFER_FLOAT16);
    tolerance(m, 0, 0);
    expect(m, "y", "1x2x5x5", ALL(0));
}

TEST(exact_float16_is_rounded_after_each_operator) {
    test_model *m =
        build_case(&(rewrite_case){"2", "s = Mul(x, x); y = Div(s, x)"}, MINFER_FLOAT16);
    feed(m, "x", "2", VALUES(300, 2));
    expect(m, "y", "2", VALUES(300, 2));
    option(m, "precision", "exact");
    expect(m, "y", "2", VALUES(INFINITY, 2));
}
