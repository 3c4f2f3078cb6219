/* `minfer compare`. tests/onnxruntime/compare_quantized.py has real converters' files. */
#include "tests/tools/recipes.h"

#include <math.h>

/* Nodes, with ";" between them, from an input x to the output y. */
static test_model *chain(minfer_dtype dtype, const char *shape, const char *nodes) {
    test_model *model = new_model(21);
    input(model, "x", dtype, shape);
    for (const char *at = nodes; *at; at += strspn(at, "; ")) {
        const int length = (int)strcspn(at, ";");
        node(model, "%.*s", length, at);
        at += length;
    }
    output(model, "y");
    return model;
}

static void save_chains(const char *shape, const char *a, const char *b) {
    save_model(chain(MINFER_FLOAT32, shape, a), "a.onnx");
    save_model(chain(MINFER_FLOAT32, shape, b), "b.onnx");
}

static void save_pair(const char *path, float first, float second) {
    save(path, npy("<f4", "False", "2,", (float[]){first, second}, 2 * sizeof(float)));
}

static const char *as_text(const char *more) {
    return succeed(text("minfer compare a.onnx b.onnx --runs 1 %s", more)).out;
}

static const cJSON *as_json(const char *more) {
    return json_line(as_text(text("--json %s", more)), 0);
}

static void assert_null_at(const cJSON *json, const char *path) {
    ck_assert_msg(cJSON_IsNull(json_at(json, path)), "%s is not null", path);
}

/* ---- Outputs ---- */

TEST(a_model_is_identical_to_itself) {
    save_chains("?", "e = Exp(x); y = Neg(e)", "e = Exp(x); y = Neg(e)");
    const outcome ran = succeed("minfer compare a.onnx b.onnx --runs 3");
    assert_has(ran.out, "the medians of 3 runs", "y: identical", "3 of A's 3", "none differs");
    assert_has(ran.err, "generated", "x=1");
    assert_null_at(as_json(""), "first_difference");
}

TEST(outputs_are_measured_over_all_files) {
    save_chains("2", "y = Identity(x)", "y = Add(x, [0.0,2.0])");
    save_pair("in/1.npy", 12, 0);
    save_pair("in/2.npy", 4, 3);
    save_text("in/notes.txt", "no tensor");
    const cJSON *json = as_json("in");
    ck_assert_double_eq_tol(number_at(json, "outputs.0.error"), sqrt(8) / 13, 1e-6);
    ck_assert_double_eq_tol(number_at(json, "outputs.0.cosine"), 175 / (13 * sqrt(189)), 1e-6);
    ck_assert_double_eq(number_at(json, "outputs.0.max_difference"), 2);
    ck_assert_double_eq(number_at(json, "outputs.0.same_argmax"), 0.5);
    ck_assert_double_eq_tol(number_at(json, "samples.1.error"), 0.4, 1e-6);
    ck_assert_str_eq(text_at(json, "worst_file"), "in/2.npy");
    ck_assert_double_eq_tol(number_at(json, "first_difference.error"), 0.4, 1e-6);
    ck_assert_double_eq_tol(number_at(json, "speedup") * number_at(json, "b.median_ms") /
                                number_at(json, "a.median_ms"),
                            1, 1e-5);
    assert_has(as_text("--input in/2.npy"), "y: error 40%", "same argmax in 0 of 1");
}

static const struct {
    const char *a, *b, *line;
} kinds[] = {
    {"y = Cast(x) to=6", "n = Abs(x); y = Cast(n) to=6", "y: 1 of 2 differ"},
    {"y = Cast(x) to=8", "n = Abs(x); y = Cast(n) to=8", "y: 1 of 2 differ"},
    {"y = NonZero(x)", "n = Relu(x); y = NonZero(n)", "y: of another shape for 1 of 1"},
    {"y = SequenceConstruct(x, x)", "n = Neg(x); y = SequenceConstruct(x, n)", "y: error 141%"},
    {"y = Sqrt(x)", "y = Sqrt(x)", "y: identical"},
    {"y = Identity(x)", "y = Sqrt(x)", "y: error inf%"},
};

TEST_EACH(outputs_of_every_kind_are_compared, MF_COUNT_OF(kinds)) {
    save_chains("2", kinds[_i].a, kinds[_i].b);
    save_pair("x.npy", -3, 4);
    assert_has(as_text("x.npy"), kinds[_i].line);
}

TEST(inputs_and_outputs_may_be_renamed_and_of_another_precision) {
    test_model *a = chain(MINFER_FLOAT32, "2", "y = Neg(x); z = Abs(x)"), *b = new_model(21);
    output(a, "z");
    save_model(a, "a.onnx");
    input(b, "in", MINFER_FLOAT16, "2");
    node(b, "out = Neg(in)");
    output(b, "out");
    save_model(b, "b.onnx");
    save_pair("x.npy", 2049, 0); /* which float16 rounds to 2048 */
    const cJSON *json = as_json("x.npy");
    ck_assert_str_eq(text_at(json, "outputs.0.name_in_b"), "out");
    ck_assert_double_eq(number_at(json, "outputs.0.max_difference"), 1);
    assert_null_at(json, "outputs.1.name_in_b");
    assert_has(as_text("x.npy"), "z: B has no such output");
}

TEST(a_bad_file_is_skipped) {
    save_chains("2", "y = Neg(x)", "y = Neg(x)");
    save_pair("x.npy", 1, 2);
    save("long.npy", npy("<f4", "False", "3,", (float[]){1, 2, 3}, 12));
    const outcome ran = shell("minfer compare a.onnx b.onnx long.npy x.npy gone.npy --runs 1");
    ck_assert_int_eq(ran.status, 1);
    assert_has(ran.out, "over 1 sample\n", "identical");
    assert_has(ran.err, "a.onnx on long.npy", "cannot read gone.npy");
    assert_refused("minfer compare a.onnx b.onnx gone.npy", 1, "gone.npy");
    assert_refused("minfer compare a.onnx gone.onnx", 1, "gone.onnx");
    assert_refused("mkdir empty; minfer compare a.onnx b.onnx empty", 1, "empty has no images");
    assert_refused("minfer compare a.onnx b.onnx x.npy --input x.npy", 1, "none is left");
}

/* ---- Tensors ---- */

#define ORIGINAL "s = Sub(x, 0.5); t = Mul(s, 4.0); r = Relu(t); c = Cos(r); y = Exp(c)"

static const struct {
    const char *nodes, *name, *name_in_b, *paired_by;
    double error;
} partings[] = {
    {"s = Sub(x, 0.5); t = Mul(s, 4.4); r = Relu(t); c = Cos(r); y = Exp(c)", "t", "t", "name",
     0.1},
    {"f = Sub(x, 0.5); g = Mul(f, 4.4); h = Relu(g); i = Cos(h); y = Exp(i)", "t", "g", "values",
     0.1},
    /* Another export has given the same names to other tensors. */
    {"t = Sub(x, 0.5); r = Mul(t, 4.4); c = Relu(r); s = Cos(c); y = Exp(s)", "t", "r", "values",
     0.1},
    {"f = Sub(x, 0.5); g = Mul(f, -8.0); h = Relu(g); i = Cos(h); y = Exp(i)", "t", "g", "order",
     3},
    /* As in QDQ form: the Relu is left to the saturation, and its name has gone to the Mul. Steps
     * of 0.02 in values up to 2 make an error of 0.5%. */
    {"s = Sub(x, 0.5); r = Mul(s, 4.0); r_q = QuantizeLinear(r, 0.02); "
     "r_dq = DequantizeLinear(r_q, 0.02); c = Cos(r_dq); y = Exp(c)",
     "r", "r_dq", "name", 0.005},
    /* As in operator form, where the Relu's values are left in 8 bits, under the Mul's name. */
    {"s = Sub(x, 0.5); t_quantized = QuantizeLinear(s, 0.005); "
     "u = DequantizeLinear(t_quantized, 0.01); v = Add(u, u); c = Cos(v); y = Exp(c)",
     "r", "t_quantized", "name", 0.005},
};

TEST_EACH(the_first_tensor_to_differ_is_found, MF_COUNT_OF(partings)) {
    save_chains("100x100", ORIGINAL, partings[_i].nodes);
    const cJSON *first = json_at(as_json(""), "first_difference");
    ck_assert_str_eq(text_at(first, "name"), partings[_i].name);
    ck_assert_str_eq(text_at(first, "name_in_b"), partings[_i].name_in_b);
    ck_assert_str_eq(text_at(first, "paired_by"), partings[_i].paired_by);
    ck_assert_double_eq_tol(number_at(first, "error") / partings[_i].error, 1, 0.1);
}

TEST(the_steepest_rise_is_told_from_the_first_difference) {
    save_chains("64", "a = Mul(x, 2.0); b = Mul(a, 3.0); deep: c = Mul(b, 2.0); y = Neg(c)",
                "a = Mul(x, 2.02); b = Mul(a, 3.0); deep: c = Mul(b, 3.0); y = Neg(c)");
    const char *shown = as_text("");
    assert_has(shown, "part at a,", " 1%  a", "51.5%  c  Mul deep  <- the steepest rise");
    assert_lacks(shown, "%  b");
    assert_has(as_text("--verbose"), "0%  x", "1%  b");
    assert_has(as_text("--tolerance 0.02"), "part at c,");
}

TEST(one_element_in_a_large_tensor_shows) {
    float *values = test_alloc(90000, sizeof(float));
    values[76543] = -1;
    save("x.npy", npy("<f4", "False", "90000,", values, 90000 * sizeof(float)));
    save_chains("90000", "a = Abs(x); y = Sign(a)", "a = Sqrt(x); y = Sign(a)");
    assert_has(as_text("x.npy"), "part at a,", "inf%");
}

TEST(an_error_in_one_column_is_measured_well) {
    save_chains("1000x1", "a = Expand(x, [1,1024]); y = Sign(a)",
                "p = Pad(x, [0,0,0,1023]); a = Add(x, p); y = Sign(a)");
    ck_assert_double_eq_tol(number_at(as_json(""), "first_difference.error") * 32, 1, 0.1);
}

TEST(masks_of_any_depth_are_the_same) {
    save_chains("2", "m = Add(x, [0.0,-3e38]); y = Softmax(m)",
                "m = Add(x, [0.0,-65504.0]); y = Softmax(m)");
    assert_has(as_text(""), "none differs");
}

/* ---- Answers ---- */

static void save_photo(const char *path, uint8_t red, uint8_t green) {
    save(path, as_bmp(plain_picture(64, 64, red, green, 0)));
}

static test_model *tinted(double green, const char *last_node) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x4x4");
    weight(model, "tint", MINFER_FLOAT32, "3x1x1", VALUES(0, green, 0));
    node(model, "tinted = Add(image, tint)");
    node(model, "y = %s", last_node);
    output(model, "y");
    return model;
}

TEST(classes_are_compared_with_the_original_s_preprocessing) {
    test_model *a = tinted(0, "ReduceMean(tinted) axes=[2,3] keepdims=0");
    metadata(a, "minfer.labels", "red\ngreen\nblue");
    metadata(a, "minfer.mean", "0");
    metadata(a, "minfer.activation", "none");
    save_model(a, "a.onnx");
    save_model(tinted(0.25, "ReduceMean(tinted) axes=[2,3] keepdims=0"), "b.onnx");
    save_photo("photos/red.bmp", 255, 0);
    save_photo("photos/orange.bmp", 255, 204);
    assert_has(as_text("photos"), "the same for 1 of 2 photos", "at most 0.25",
               "orange.bmp: red (1.000) became green (1.050)");
    save_pair("unfit.npy", 1, 2);
    assert_has(shell("minfer compare a.onnx b.onnx unfit.npy photos --runs 1").out, "of 2 photos");
    save("red.jpg", as_jpeg(plain_picture(16, 16, 255, 0, 0), (jpeg_form){0}));
    const cJSON *json = json_line(
        succeed("cat red.jpg red.jpg | minfer compare a.onnx b.onnx - --runs 1 --json").out, 0);
    ck_assert_double_eq(number_at(json, "answers.same"), 2);
    ck_assert_str_eq(text_at(json, "samples.1.file"), "-, frame 1");
    ck_assert_str_eq(text_at(json, "first_difference.name"), "tinted");
}

TEST(segments_are_compared_pixel_by_pixel) {
    save_model(tinted(0, "Identity(tinted)"), "a.onnx");
    save_model(tinted(0.25, "Identity(tinted)"), "b.onnx");
    save_photo("photos/red.bmp", 255, 0);
    save_photo("photos/orange.bmp", 255, 204);
    assert_has(as_text("photos --task segment --mean 0 --std 1"), "50.00% of the pixels keep",
               "orange.bmp: 100.0% of the pixels have another class");
}

TEST(boxes_are_matched_by_class_and_overlap) {
    test_model *a = image_model(MINFER_FLOAT32, "1x3x64x64");
    test_model *b = image_model(MINFER_FLOAT16, "1x3x64x64");
    fixed_output(a, "y", MINFER_FLOAT32, "1x3x6",
                 VALUES(0, 0, 20, 20, 0.875, 1, 30, 30, 40, 40, 0.75, 1, 0, 40, 9, 49, 0.75, 1));
    fixed_output(b, "y", MINFER_FLOAT16, "1x3x6",
                 VALUES(30, 30, 40, 40, 0.75, 2, 0, 0, 20, 15, 0.625, 1, 0, 0, 0, 0, 0, 0));
    save_model(a, "a.onnx");
    save_model(b, "b.onnx");
    save_photo("p.bmp", 0, 0);
    const cJSON *json = as_json("p.bmp --task detect --detector end-to-end");
    ck_assert_str_eq(text_at(json, "samples.0.change"), "2 of 3 boxes lost, 1 new");
    ck_assert_double_eq(number_at(json, "answers.mean_iou"), 0.75);
    ck_assert_double_eq(number_at(json, "answers.max_score_change"), 0.25);
    assert_has(as_text("p.bmp --task detect --detector end-to-end"), "1 kept, 2 lost, 1 new");
}

TEST(a_model_whose_output_has_another_shape_is_read_in_its_own_way) {
    test_model *a = image_model(MINFER_FLOAT32, "1x3x64x64");
    test_model *b = image_model(MINFER_FLOAT32, "1x3x64x64");
    fixed_output(a, "y", MINFER_FLOAT32, "1x1x6", VALUES(0, 0, 20, 20, 0.75, 1));
    const double raw_head[6][84] = {{10}, {10}, {20}, {20}, {0}, {0.75}};
    fixed_output(b, "y", MINFER_FLOAT32, "1x6x84", NUMBERS((const double *)raw_head, 6 * 84));
    save_model(a, "a.onnx");
    save_model(b, "b.onnx");
    save_photo("p.bmp", 0, 0);
    assert_has(as_text("p.bmp"), "the same for 1 of 1");
}

TEST(a_model_too_damaged_to_answer_is_still_compared) {
    for (int i = 0; i < 2; i++) {
        test_model *model = image_model(MINFER_FLOAT32, "1x3x64x64");
        fixed_output(model, "y", MINFER_FLOAT32, "1x1x6", VALUES(0, 0, 20, 20, i ? 14 : 0.75, 1));
        save_model(model, i ? "b.onnx" : "a.onnx");
    }
    save_photo("p.bmp", 0, 0);
    assert_has(as_text("p.bmp"), "the same for 0 of 1", "p.bmp: B gives no answer",
               "largest difference 13.2");
}
