/* The image processors of transformers. tools/bench/photos/processors.py tries every class. */
#include "tests/tools/detectors.h"

static const minfer_recipe *recipe_with(const char *file, const char *shape, const char *settings) {
    save_json("hub/preprocessor_config.json", file);
    return recipe_for(echo_model(MINFER_FLOAT32, shape), text("task=raw %s", settings));
}

static const char *summary_with(const char *file) {
    return minfer_recipe_summary(recipe_with(file, "1x3x?x?", ""));
}

static picture patterned(void) {
    const picture photo = plain_picture(45, 24, 0, 0, 0);
    for (size_t y = 0; y < photo.height; y++)
        for (size_t x = 0; x < photo.width; x++)
            memcpy(pixel_at(photo, x, y),
                   (uint8_t[]){(uint8_t)(x * 5), (uint8_t)(y * 10), (uint8_t)(x * x + y * 7)}, 3);
    return photo;
}

/* The size of the tensor that transformers 5.27 makes of that photo, and four of its elements. */
static const struct {
    const char *name, *settings;
    size_t height, width;
    float samples[4];
} tensors[] = {
    {"MobileViT",
     "'size': {'shortest_edge': 36}, 'crop_size': 32",
     32,
     32,
     {0.404F, 0.361F, 0.537F, 0.855F}},
    {"MobileViT", "'size': 28, 'crop_size': 32", 32, 32, {0.267F, 0.333F, 0.576F, 0.000F}},
    {"Levit", "'size': 28, 'crop_size': 28", 28, 28, {-0.645F, -0.355F, -0.637F, 1.746F}},
    {"PoolFormer", "'size': 30, 'crop_size': 30", 30, 30, {-0.748F, -0.408F, -1.177F, 1.763F}},
    {"ConvNext", "'size': 30", 30, 30, {-0.365F, -0.239F, -0.655F, 0.702F}},
    {"CLIP", "'size': 30, 'crop_size': [20, 26]", 20, 26, {-0.566F, -0.206F, -0.926F, 1.114F}},
    {"Sam",
     "'size': {'longest_edge': 64}, 'pad_size': {'height': 64, 'width': 64}",
     64,
     64,
     {-1.159F, 1.028F, 0.078F, 0.000F}},
    {"Donut", "'size': [48, 64]", 64, 48, {-0.561F, -0.545F, 0.459F, -1.000F}},
    {"Mask2Former",
     "'size': {'shortest_edge': 40, 'longest_edge': 133}",
     64,
     96,
     {-1.176F, -0.443F, 1.315F, 1.991F}},
    {"Mask2Former",
     "'size': {'height': 40, 'width': 70}",
     64,
     96,
     {-1.176F, -0.443F, 1.315F, 1.991F}},
    {"Detr", "'size': 80, 'max_size': 100", 53, 100, {-1.176F, -0.425F, 1.298F, 1.991F}},
    {"Detr",
     "'size': {'max_height': 50, 'max_width': 60}",
     32,
     60,
     {-1.159F, -0.478F, 1.507F, 1.991F}},
    {"RTDetr",
     "'size': {'max_height': 50, 'max_width': 60}, 'do_pad': true, 'pad_size': {'height': 64, "
     "'width': 72}",
     64,
     72,
     {0.000F, 0.729F, 0.000F, 0.000F}},
    {"Yolos", "'size': 50", 48, 80, {-1.176F, -0.408F, 1.385F, 1.991F}},
    {"DPT",
     "'size': 56, 'keep_aspect_ratio': true, 'ensure_multiple_of': 14",
     28,
     56,
     {-0.561F, -0.263F, 0.647F, 0.804F}},
    {"DPT",
     "'do_resize': false, 'do_pad': true, 'size_divisor': 14",
     28,
     56,
     {-0.647F, -0.294F, 0.357F, 0.000F}},
    {"Swin2SR", "'pad_size': 8", 32, 48, {0.235F, 0.471F, 0.502F, 0.627F}},
    {"GLPN", "'size_divisor': 8", 24, 40, {0.224F, 0.353F, 0.780F, 0.902F}},
    {"Vilt", "'size': 40, 'size_divisor': 8", 32, 64, {-0.561F, -0.302F, 0.624F, 0.812F}},
    {"Eomt",
     "'size': {'shortest_edge': 48, 'longest_edge': 48}, 'do_pad': true",
     48,
     48,
     {-1.159F, 1.028F, -0.340F, -2.036F}},
    {"DepthPro", "'size': 16", 16, 16, {-0.523F, -0.275F, -0.255F, 0.784F}},
    {"EfficientNet",
     "'size': 16, 'rescale_offset': true",
     16,
     16,
     {-5.043F, -4.541F, -4.071F, -2.439F}},
    {"LayoutLMv2",
     "'size': 16, 'apply_ocr': false",
     16,
     16,
     {181.000F, 92.000F, 173.000F, 226.000F}},
};

TEST_EACH(the_tensor_is_that_of_transformers, MF_COUNT_OF(tensors)) {
    const char *file = text("{'image_processor_type': '%sImageProcessor', %s}", tensors[_i].name,
                            tensors[_i].settings);
    const minfer_recipe *recipe = recipe_with(file, "1x3x?x?", "");
    assert_lacks(minfer_recipe_summary(recipe), "not known");
    const minfer_frame *frame = frame_of(recipe, patterned());
    const size_t height = tensors[_i].height, width = tensors[_i].width, plane = height * width;
    ck_assert_int_eq(minfer_frame_dims(frame)[2], (int64_t)height);
    ck_assert_int_eq(minfer_frame_dims(frame)[3], (int64_t)width);
    const float *tensor = minfer_frame_data(frame);
    const float samples[] = {
        tensor[height / 2 * width + width / 4], tensor[plane + height * 2 / 5 * width + width / 2],
        tensor[2 * plane + height / 2 * width + width * 3 / 4], tensor[2 * plane - 1]};
    /* A level is at most 0.018 here. */
    assert_close("samples", samples, tensors[_i].samples, 4, 0, 0.02);
}

TEST(processor_config_outranks_preprocessor_config_if_it_has_an_image_processor) {
    const char *old = "{'image_processor_type': 'ViTImageProcessor', 'size': 16}";
    save_json("hub/processor_config.json", "{'processor_class': 'CLIPProcessor'}");
    assert_has(summary_with(old), "from preprocessor_config.json: 16x16, stretch");
    save_json("hub/processor_config.json",
              "{'image_processor': {'image_processor_type': 'CLIPImageProcessorFast'}}");
    assert_has(summary_with(old),
               "from processor_config.json: 224x224, crop, crop_fraction 1, bicubic",
               "mean 0.481455");
}

static const char *const unknown[][2] = {
    {"{'image_processor_type': 'MobileViTv9ImageProcessor'}",
     "MobileViTv9ImageProcessor is not known"},
    {"{'image_processor_type': 'X', 'size': {'longest_edge': 1000000}}", "size is not known"},
    {"{'image_processor_type': 'Owlv2ImageProcessor'}",
     "Owlv2ImageProcessor, the blur before the resize is not known"},
    {"{'image_processor_type': 'DonutImageProcessor', 'do_align_long_axis': true, 'do_x': false, "
     "'y': 1}",
     "not known, and have no effect: do_align_long_axis, y"},
    {"{'resample': 4}", "resample 4 is not known"},
    {"{'size': {'max_pixels': 500}}", "size is not known"},
    {"{'data_config': {'crop_mode': 'border'}}", "border is not known"},
};

TEST_EACH(what_is_not_known_is_named, MF_COUNT_OF(unknown)) {
    assert_has(summary_with(unknown[_i][0]), unknown[_i][1]);
}

TEST(a_processor_config_that_is_cut_short_is_named) {
    save_json("hub/processor_config.json", "{'image_pro");
    assert_has(summary_with("{'size': 8}"), "processor_config.json is not valid JSON",
               "from preprocessor_config.json");
}

static const char padded_detr[] = "{'image_processor_type': 'DetrImageProcessor', 'size': "
                                  "{'max_height': 4, 'max_width': 4}, 'pad_size': [3, 5]}";

TEST(the_pixel_mask_leaves_out_a_processor_s_padding) {
    save_json("hub/preprocessor_config.json", padded_detr);
    test_model *model = image_model(MINFER_FLOAT32, "1x3x?x?");
    input(model, "pixel_mask", MINFER_INT64, "1x?x?");
    node(model, "y = Cast(pixel_mask) to=2");
    output(model, "y");
    minfer_session *session = opened_session(model);
    assert_image_ok(
        minfer_frame_run(frame_of(recipe_for(model, "task=raw"), patterned()), session, NULL));
    ck_assert_mem_eq(minfer_value_data(minfer_output(session, 0)), "\1\1\1\1\0\1\1\1\1\0\0\0\0\0\0",
                     15);
}

/* The photo of 128x64 covers 4x2 of the canvas's 5x3. */
TEST_EACH(a_detr_s_fractions_are_of_what_its_mask_leaves_in, 2) {
    save_json("hub/preprocessor_config.json", padded_detr);
    test_model *model = image_model(MINFER_FLOAT32, "1x3x?x?");
    if (_i)
        input(model, "pixel_mask", MINFER_INT64, "1x?x?");
    fixed_output(model, "logits", MINFER_FLOAT32, "1x1x2", VALUES(log(9), 0));
    fixed_output(model, "pred_boxes", MINFER_FLOAT32, "1x1x4", VALUES(0.25, 0.25, 0.5, 0.5));
    assert_finds(model, "", _i ? "0 0.90 0,0,64,32" : "0 0.90 0,0,80,48");
}

/* The photo's pixel that a point of the canvas shows. */
static float source_of(const minfer_recipe *recipe, float x) {
    minfer_frame_locate(frame_of(recipe, patterned()), &x, &(float){0});
    return x;
}

TEST(a_flag_or_a_fixed_size_takes_over_from_a_processor) {
    ck_assert_float_eq(source_of(recipe_with(padded_detr, "1x3x3x5", ""), 4), 45);
    ck_assert_float_eq(source_of(recipe_with(padded_detr, "1x3x3x5", "resize=stretch"), 5), 45);
    ck_assert_float_eq(source_of(recipe_with(padded_detr, "1x3x9x9", ""), 9), 45);
}

TEST(a_known_processor_s_bad_size_is_an_error) {
    save_json("hub/preprocessor_config.json",
              "{'image_processor_type': 'ViTImageProcessor', 'size': -3}");
    minfer_recipe *recipe;
    assert_image_error(try_recipe(colour_classifier("1x3x?x?"), "", &recipe),
                       "size must be a whole number");
}
