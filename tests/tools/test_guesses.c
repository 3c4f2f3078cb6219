/* A guess must account for every output and suit their values, or no answer is given. */
#include "tests/tools/detectors.h"

/* `outputs` is "name=shape name=shape". */
static test_model *model_with(const char *outputs) {
    test_model *model = new_detector();
    for (char *name = strtok(text("%s", outputs), "="); name; name = strtok(NULL, "="))
        fixed_output(model, name, MINFER_FLOAT32, strtok(NULL, " "), ALL(0));
    return model;
}

static const char scrfd[] = "score_8=128x1 score_16=32x1 bbox_8=128x4 bbox_16=32x4";

static const struct {
    const char *outputs, *task, *warning;
} models[] = {
    {scrfd, "raw", "leaves 'bbox_16' unexplained"},
    {"a=1x255x8x8 b=1x255x4x4", "raw", "shape for the task 'segment', but that leaves 'b'"},
    {"a=1x64x85 b=1x16x85", "raw", "leaves 'b' unexplained"},
    {"class_queries_logits=1x10x21 masks_queries_logits=1x10x16x16", "raw", "unexplained"},
    {"hand=1x63 presence=1x1", "raw", "leaves 'presence' unexplained"},
    {"landmarks=1x136", "raw", NULL},
    {"heatmaps=1x17x16x16", "raw", NULL},
    {"logits=1x10 age=1x1", "classify", "the output 'age' is not read"},
    {"age=1x8 gender=1x2", "classify", "the output 'gender' is not read"},
    {"age=1x1 gender=1x2", "classify", "the output 'age' is not read"},
    {"logits=1x10 features=1x20", "classify", NULL},
    {"d0=1x1x64x64 d1=1x1x64x64 d2=1x1x64x64", "segment", "2 outputs are not read, such as 'd1'"},
    {"rows=1x252x85 lanes=1x2x64x64", "detect", "the output 'lanes' is not read"},
    {"logits=1x9x4 pred_boxes=1x9x4", "detect", NULL},
};

TEST_EACH(every_output_is_accounted_for, MF_COUNT_OF(models)) {
    const minfer_recipe *recipe = recipe_for(model_with(models[_i].outputs), "");
    ck_assert_str_eq(minfer_recipe_task(recipe), models[_i].task);
    if (models[_i].warning)
        assert_has(minfer_recipe_summary(recipe), models[_i].warning);
    else
        assert_lacks(minfer_recipe_summary(recipe), "warning");
}

TEST(a_given_task_is_followed_but_gets_no_boxes_from_separate_grids) {
    ck_assert_str_eq(minfer_recipe_task(recipe_for(model_with("a=1x63 b=1x1"), "task=classify")),
                     "classify");
    minfer_recipe *recipe;
    assert_image_error(try_recipe(model_with(scrfd), "task=detect", &recipe),
                       "'bbox_8' and 'bbox_16'", "separate grids");
}

TEST(a_score_must_be_a_probability) {
    const table pose = new_table(CELLS, 5 + 3, true), final = new_table(300, 6, false);
    set_row(pose, 9, VALUES(20, 30, 20, 10, 0.9, 14.4, 28, 1));
    assert_image_error(try_answer(detector_of(pose), ""), "'output0'",
                       "'yolov8' (from the model's shapes)", "it has 14.4", "'raw'");
    set_row(final, 0, VALUES(10, 25, 30, 35, 7, 1));
    assert_image_error(try_answer(detector_of(final), "detector=end-to-end"), "(given)",
                       "it has 7");
    assert_finds(detector_of(final), "activation=none", "1 7.00 20,18,60,38");
}

TEST(logits_beside_boxes_need_an_activation) {
    test_model *model = new_detector();
    fixed_output(model, "boxes", MINFER_FLOAT32, "1x1x4", VALUES(10, 20, 30, 40));
    fixed_output(model, "scores", MINFER_FLOAT32, "1x1x2", VALUES(-3, log(4)));
    assert_image_error(try_answer(model, ""), "'scores'", "it has -3");
    assert_finds(model, "activation=sigmoid", "1 0.80 20,20,60,40");
}

TEST(class_numbers_must_be_whole) {
    const table rows = new_table(300, 6, false);
    set_row(rows, 0, VALUES(10, 25, 30, 35, 0.9, 0.3));
    assert_image_error(try_answer(detector_of(rows), ""), "class numbers are not whole");
}

TEST_EACH(boxes_must_be_plausible, 2) {
    const table rows = new_table(CELLS, 6, true);
    set_row(rows, 9, _i ? VALUES(20, 30, -20, 10, 0.9) : VALUES(500, 30, 20, 10, 0.9));
    assert_image_error(try_answer(detector_of(rows), ""), "1 of 1 boxes are inside out or far");
    assert_finds(detector_of(rows), "detector=yolov8", "");
}

TEST(offsets_from_anchors_are_no_boxes) {
    test_model *model = new_detector();
    fixed_output(model, "boxes", MINFER_FLOAT32, "1x168x4", RANDOM);
    fixed_output(model, "conf", MINFER_FLOAT32, "1x168x2", ALL(0.5));
    assert_image_error(try_answer(model, ""), "'boxes'", "offsets from anchors");
}

static minfer_status try_output(const char *name, const char *shape, test_data values,
                                const char *settings) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, name, MINFER_FLOAT32, shape, values);
    return try_answer(model, settings);
}

TEST(maps_of_other_things_are_not_taken_for_segments_or_pictures) {
    const test_data heat = VALUES(0, 0.9, 0, 0, 0, 0.8, 0, 0.01), depth = VALUES(3, 4, 50, 60);
    assert_image_error(try_output("y", "1x2x2x2", heat, ""), "heat maps");
    assert_image_error(try_output("y", "1x1x2x2", depth, ""), "as depth does");
    assert_image_error(try_output("y", "1x3x2x2", RANDOM_IN(-9, -3), ""),
                       "far past black or white");
    assert_image_error(try_output("y", "1x3x2x2", ALL(1.0 / 3), ""), "sum to 1");
    assert_image_ok(try_output("y", "1x2x2x2", heat, "task=segment"));
    assert_image_ok(try_output("y", "1x1x2x2", depth, "task=image"));
    assert_image_ok(try_output("mask", "1x1x2x2", depth, ""));
}

TEST(an_output_of_nan_is_no_empty_answer) {
    assert_image_error(try_output("y", "1x10", VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9, NAN), ""),
                       "holds NaN");
    assert_image_error(try_output("y", "1x5x2x2", ALL(NAN), ""), "holds NaN");
    assert_image_error(try_output("y", "1x84x300", ALL(NAN), ""), "holds NaN");
}

/* With patches of 16 pixels, the canvas has 16 tokens. Each output counts from 0. */
static const struct {
    const char *name, *shape, *settings;
    size_t size;
    float first;
    const char *note;
} embeddings[] = {
    {"image_embeds", "1x10", "", 10, 0, "raw"},
    {"pooler_output", "1x10x1x1", "", 10, 0, "raw"},
    {"y", "1x512", "", 512, 0, "classes or an embedding"},
    {"y", "1x512", "task=raw", 512, 0, "raw"},
    {"y", "1x10", "task=raw", 10, 0, "raw"},
    {"last_hidden_state", "1x17x10", "", 10, 0, "first token"},
    {"last_hidden_state", "1x16x10", "", 10, 75, "mean of the tokens"},
    {"y", "1x17x384", "", 384, 0, "first token"},
    {"y", "1x512", "task=classify", 0, 0, "classify"},
    {"logits", "1x512", "", 0, 0, "classify"},
    {"y", "1x40x384", "", 0, 0, "raw"},
};

TEST_EACH(an_embedding_is_a_vector_or_pooled_tokens, MF_COUNT_OF(embeddings)) {
    test_model *model = new_detector();
    fixed_output(model, embeddings[_i].name, MINFER_FLOAT32, embeddings[_i].shape,
                 COUNTING_FROM(0));
    const minfer_recipe *recipe = recipe_for(model, embeddings[_i].settings);
    assert_has(minfer_recipe_summary(recipe), embeddings[_i].note);
    ck_assert_uint_eq(minfer_recipe_embedding_size(recipe), embeddings[_i].size);
    const float *values = minfer_answer_embedding(detect(model, embeddings[_i].settings));
    ck_assert(!values == !embeddings[_i].size);
    for (size_t i = 0; values && i < embeddings[_i].size; i++)
        ck_assert_float_eq(values[i], embeddings[_i].first + (float)i);
}

TEST(the_projection_outranks_the_pooled_vector_and_a_softmax_is_no_embedding) {
    test_model *clip = model_with("last_hidden_state=1x17x8 pooler_output=1x8 image_embeds=1x4");
    ck_assert_uint_eq(minfer_recipe_embedding_size(recipe_for(clip, "")), 4);
    test_model *classifier = new_detector();
    fixed_output(classifier, "y", MINFER_FLOAT32, "1x256", ALL(1.0 / 256));
    ck_assert_str_eq(minfer_recipe_task(recipe_for(classifier, "")), "classify");
}

TEST(logits_of_a_network_s_width_stay_classes_unless_their_length_is_one) {
    test_model *classifier = new_detector(), *encoder = new_detector();
    fixed_output(classifier, "y", MINFER_FLOAT32, "1x256", COUNTING_FROM(-100));
    const minfer_answer *answer = detect(classifier, "");
    ck_assert_uint_eq(minfer_answer_index(answer, 0), 255);
    ck_assert_float_eq_tol(minfer_answer_score(answer, 0), 1 - expf(-1), 1e-5F);
    ck_assert_float_eq(minfer_answer_embedding(answer)[255], 155);
    fixed_output(encoder, "y", MINFER_FLOAT32, "1x256", ALL(-1.0 / 16));
    ck_assert_str_eq(minfer_recipe_task(recipe_for(encoder, "")), "raw");
    ck_assert_float_eq(minfer_answer_embedding(detect(encoder, ""))[0], -1.0F / 16);
}

/* The operators that follow a 1x1 convolution with `size` channels. */
static const struct {
    size_t size;
    const char *ending, *settings, *task;
    bool has_embedding;
} endings[] = {
    {512, "Relu GlobalAveragePool Flatten", "", "raw", true},
    {440, "Relu GlobalAveragePool", "", "raw", true},
    {1280, "Sigmoid GlobalAveragePool Flatten", "", "raw", true},
    {128, "GlobalAveragePool Flatten Gemm Tanh", "", "raw", true},
    {96, "GlobalAveragePool Flatten LayerNormalization", "", "raw", true},
    {256, "GlobalAveragePool Flatten LayerNormalization MatMul", "", "raw", true},
    /* A linear layer may give either. */
    {256, "Relu GlobalAveragePool Flatten Gemm", "", "classify", true},
    {256, "Relu GlobalAveragePool Flatten MatMul", "", "classify", true},
    {256, "GlobalAveragePool Flatten LayerNormalization MatMul Add", "", "classify", true},
    {256, "GlobalAveragePool Flatten", "", "classify", true},
    {256, "Relu GlobalAveragePool Flatten LogSoftmax", "", "classify", false},
    /* As SqueezeNet ends. */
    {10, "Relu GlobalAveragePool Flatten", "", "classify", false},
    {200, "Relu GlobalAveragePool Flatten", "", "classify", false},
    {365, "Relu GlobalAveragePool Flatten", "", "classify", false},
    {1000, "Relu GlobalAveragePool Flatten", "", "classify", false},
    {512, "Relu GlobalAveragePool Flatten", "task=classify", "classify", false},
};

TEST_EACH(the_last_operators_tell_features_from_logits, MF_COUNT_OF(endings)) {
    const size_t size = endings[_i].size;
    test_model *model = image_model(MINFER_FLOAT32, "1x3x4x4");
    weight(model, "filter", MINFER_FLOAT32, text("%zux3x1x1", size), RANDOM);
    weight(model, "vector", MINFER_FLOAT32, text("%zu", size), RANDOM);
    weight(model, "matrix", MINFER_FLOAT32, text("%zux%zu", size, size), RANDOM);
    node(model, "t0 = Conv(image, filter, vector)");
    size_t last = 0;
    for (char *op = strtok(text("%s", endings[_i].ending), " "); op; op = strtok(NULL, " "), last++)
        node(model, "t%zu = %s(t%zu%s)", last + 1, op, last,
             strstr("Gemm MatMul", op)              ? ", matrix"
             : strstr("Add LayerNormalization", op) ? ", vector"
                                                    : "");
    output(model, text("t%zu", last));
    const minfer_recipe *recipe = recipe_for(model, endings[_i].settings);
    ck_assert_str_eq(minfer_recipe_task(recipe), endings[_i].task);
    ck_assert_uint_eq(minfer_recipe_embedding_size(recipe), endings[_i].has_embedding ? size : 0);
}

TEST(a_softmax_or_the_labels_confirm_a_classifier) {
    test_model *beside_a_number = model_with("quality=1x1"), *named = model_with("box_kind=1x2");
    fixed_output(beside_a_number, "y", MINFER_FLOAT32, "1x20", ALL(1.0 / 20));
    ck_assert_str_eq(minfer_recipe_task(recipe_for(beside_a_number, "")), "classify");
    metadata(named, "minfer.labels", "['crate', 'carton']");
    ck_assert_str_eq(minfer_recipe_task(recipe_for(named, "")), "classify");
}
