/* Where a recipe's settings come from, as its summary tells. */
#include "tests/tools/recipes.h"

static const char *summary(test_model *model, const char *settings) {
    return minfer_recipe_summary(recipe_for(model, settings));
}

TEST(imagenet_is_assumed_and_said_to_be) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x224x224");
    fixed_output(model, "logits", MINFER_FLOAT32, "1x1000", ALL(0));
    ck_assert_str_eq(summary(model, ""),
                     "from the model's shapes: classify, 224x224; assumed: crop, crop_fraction "
                     "0.875, bilinear, rgb, scale 1/255, mean 0.485,0.456,0.406, "
                     "std 0.229,0.224,0.225, ImageNet labels");
}

TEST(half_a_formula_does_not_mix_with_imagenet_s) {
    test_model *model = colour_classifier("1x3x8x8");
    assert_has(summary(model, "scale=1"), "mean 0, std 1");
    assert_has(summary(model, "mean=0.5"), "scale 1/255, std 1");
    assert_has(summary(model, "channels=bgr"), "mean 0.406,0.456,0.485");
    assert_has(summary(model, "mean=104,117,123"), "warning", "the scale should be 1");
}

TEST(flags_outrank_metadata_which_outranks_files) {
    save_json("hub/preprocessor_config.json",
              "{'image_mean': 0.3, 'image_std': 0.3, 'rescale_factor': 0.3}");
    test_model *model = colour_classifier("1x3x8x8");
    metadata(model, "minfer.mean", "0.2");
    metadata(model, "minfer.scale", "0.2");
    assert_has(summary(model, "scale=0.1"), "given: scale 0.1", "metadata: mean 0.2",
               "preprocessor_config.json: bilinear, rgb, std 0.3");
}

TEST(onnx_image_keys_ignore_case) {
    test_model *model = colour_classifier("1x3x8x8");
    metadata(model, "image.bitmappixelformat", "BGR8");
    metadata(model, "Image.NominalPixelRange", "Normalized_1_1");
    assert_has(summary(model, ""), "metadata: bgr, scale 1/255, mean 0.5, std 0.5");
}

TEST(ultralytics_metadata_is_python) {
    test_model *model = image_model(MINFER_FLOAT32, "Nx3xHxW");
    fixed_output(model, "output0", MINFER_FLOAT32, "1x6x126", ALL(0));
    metadata(model, "task", "detect");
    metadata(model, "imgsz", "[64, 96]");
    metadata(model, "names", "{0: 'person', 1: \"men's hat\"}");
    assert_has(summary(model, ""),
               "metadata: detect, 64x96, letterbox, center, pad 114, opencv-linear, "
               "rgb, scale 1/255, mean 0, std 1, 2 labels",
               "yolov8");
}

TEST(classifiers_by_ultralytics_are_not_letterboxed) {
    test_model *model = colour_classifier("1x3x8x8");
    metadata(model, "names", "{0: 'r', 1: 'g', 2: 'b'}");
    metadata(model, "stride", "32");
    assert_has(summary(model, ""), "assumed: crop", "mean 0.485");
    metadata(model, "task", "classify");
    assert_has(summary(model, ""), "metadata: classify, crop, crop_fraction 1,", "mean 0, std 1");
}

static const struct {
    const char *file, *json, *expected;
} hub_files[] = {
    {"hub/preprocessor_config.json",
     "{'do_normalize': true, 'image_mean': [0.5, 0.5, 0.5], 'image_std': [0.5, 0.5, 0.5], 'size': "
     "24}",
     "24x24, stretch, bilinear, rgb, scale 1/255, mean 0.5, std 0.5"},
    {"hub/onnx/preprocessor_config.json",
     "{'feature_extractor_type': 'ConvNextFeatureExtractor', 'crop_pct': 0.9, 'size': 24, "
     "'resample': 3}",
     "24x24, crop, crop_fraction 0.923077, bicubic"},
    {"hub/preprocessor_config.json",
     "{'image_processor_type': 'ConvNextImageProcessor', 'size': {'shortest_edge': 384}}",
     "384x384, stretch"},
    {"hub/preprocessor_config.json",
     "{'do_center_crop': true, 'crop_size': {'height': 24, 'width': 24}, 'size': {'shortest_edge': "
     "32}}",
     "24x24, crop, crop_fraction 0.75"},
    {"hub/preprocessor_config.json",
     "{'do_center_crop': true, 'crop_size': 24, 'size': {'height': 32, 'width': 32}}",
     "24x24, stretch, crop_fraction 0.75"},
    {"hub/preprocessor_config.json",
     "{'feature_extractor_type': 'DetrFeatureExtractor', 'size': 80, 'max_size': 133}",
     "fit, short_side 80, long_side 133"},
    {"hub/preprocessor_config.json",
     "\xEF\xBB\xBF{\r\n'do_flip_channel_order': true,\r\n'do_rescale': false\r\n}",
     "bgr, scale 1, mean 0, std 1"},
    {"hub/preprocessor_config.json",
     "{'image_processor_type': 'Yolos', 'size': {'shortest_edge': 80}}",
     "fit, short_side 80, multiple 16"},
    {"hub/preprocessor_config.json",
     "{'size': {'height': 70, 'width': 70}, 'keep_aspect_ratio': true, 'ensure_multiple_of': 14}",
     "fit close to 70x70, multiple 14"},
    {"hub/preprocessor_config.json", "{'size_divisor': 32}", "fit, multiple 32"},
    {"hub/preprocessor_config.json",
     "{'image_processor_type': 'Levit', 'size': 224, 'crop_size': 224}",
     "224x224, crop, crop_fraction 0.875"},
    {"hub/preprocessor_config.json", "{'image_processor_type': 'MobileViT', 'image_mean': 0.5}",
     "mean 0, std 1"},
    {"hub/preprocessor_config.json",
     "{'image_mean': 0.5, 'image_std': 0.5, 'include_top': true, 'rescale_offset': true}",
     "mean 1.5, std 0.25"},
    {"hub/config.json",
     "{'pretrained_cfg': {'input_size': [3, 24, 32], 'interpolation': 'bicubic', 'crop_pct': 0.95, "
     "'mean': [0.1, 0.2, 0.3], 'std': [1, 2, 3]}, 'label_names': ['r', 'g', 'b']}",
     "from config.json: 24x32, crop, crop_fraction 0.95, bicubic, rgb, scale 1/255, "
     "mean 0.1,0.2,0.3, std 1,2,3, 3 labels"},
    {"hub/config.json", "{'id2label': {'0': 'r', '2': 'b', '1': 'g'}}",
     "from config.json: 3 labels"},
    {"hub/config.json", "{'id2label': {'0': 'r', '1': 'g'}}",
     "the 2 labels from config.json are not used, since the model has 3 classes"},
    {"hub/config.json", "// another program's\n{port: 80}", "assumed: 224x224, crop"},
    {"config.json", "{'pretrained_cfg': {'input_size': [3, 24, 32]}}", "assumed: 224x224, crop"},
};

TEST_EACH(the_hub_s_files_are_read_beside_the_model_or_one_folder_up, MF_COUNT_OF(hub_files)) {
    save_json(hub_files[_i].file, hub_files[_i].json);
    assert_has(summary(colour_classifier("1x3x?x?"), ""), hub_files[_i].expected);
}

TEST(a_file_in_utf16_is_read) {
    message file = {0};
    put_raw(&file, "\xFF\xFE", 2);
    for (const char *at = "{\"id2label\": [\"r\", \"g\", \"b\"]}"; *at; at++)
        put_raw(&file, (char[]){*at, 0}, 2);
    save("hub/config.json", file);
    assert_has(summary(colour_classifier("1x3x8x8"), ""), "from config.json: 3 labels");
}

TEST(a_bad_file_is_named_and_a_flag_gets_round_a_bad_value) {
    test_model *model = colour_classifier("1x3x8x8");
    minfer_recipe *recipe;
    save_json("hub/preprocessor_config.json", "{'image_mean': [0.5, 0.");
    assert_image_error(try_recipe(model, "", &recipe), "preprocessor_config.json", "JSON");
    save_json("hub/preprocessor_config.json", "{'image_std': [1, 0, 1]}");
    assert_image_error(try_recipe(model, "", &recipe), "preprocessor_config.json", "std must be");
    assert_has(summary(model, "std=2"), "given: std 2");
}

TEST(bad_settings_say_what_is_wanted) {
    test_model *model = colour_classifier("1x3x8x8");
    minfer_recipe *recipe;
    assert_image_error(try_recipe(model, "mean=1,2", &recipe), "one number or three", "'1,2'");
    assert_image_error(try_recipe(model, "scale=1/0", &recipe), "scale must be");
    assert_image_error(try_recipe(model, "resize=zoom", &recipe), "crop, stretch");
    assert_image_error(try_recipe(model, "colour=red", &recipe), "no setting 'colour'");
    assert_image_error(try_recipe(model, "size=9", &recipe), "fixes it at 8");
    assert_image_error(try_recipe(model, "task=detect", &recipe), "task 'detect'");
    metadata(model, "minfer.resize", "zoom");
    assert_image_error(try_recipe(model, "", &recipe), "metadata", "'zoom'");
}

TEST(errors_and_the_summary_hold_no_control_characters) {
    test_model *model = colour_classifier("1x3x8x8");
    save_json("hub/preprocessor_config.json",
              "{'image_processor_type': 'A\\u001b[2J\\n\\u009b\u00E9'}");
    assert_has(summary(model, ""), "A?[2J??\u00E9 is not known");
    minfer_recipe *recipe;
    metadata(model, "minfer.resize", "\033]0;x\a\r\n\xC2\x9B\xFF\u00E9");
    assert_image_error(try_recipe(model, "", &recipe), "'?]0;x?????\u00E9'");
}

TEST(a_model_without_an_image_input_is_refused) {
    test_model *model = image_model(MINFER_FLOAT32, "1x128x768");
    fixed_output(model, "y", MINFER_FLOAT32, "1x3", ALL(0));
    minfer_recipe *recipe;
    assert_image_error(try_recipe(model, "", &recipe), "takes no image");
}

static const struct {
    const char *name, *shape, *task;
} outputs[] = {
    {"y", "1x10", "classify"},
    {"y", "1x10x1x1", "classify"},
    {"y", "1x1", "raw"},
    {"embedding", "1x384", "raw"},
    {"y", "1x17x384", "raw"},
    {"y", "1x512x2x2", "raw"},
    {"y", "1x84x84", "detect"},
    {"y", "1x21x64x64", "segment"},
    {"logits", "1x3x16x16", "segment"},
    {"y", "1x1x64x64", "segment"},
    {"y", "1x3x128x128", "image"},
    {"predicted_depth", "1x64x64", "image"},
};

TEST_EACH(the_outputs_tell_the_task, MF_COUNT_OF(outputs)) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x64x64");
    fixed_output(model, outputs[_i].name, MINFER_FLOAT32, outputs[_i].shape, ALL(0));
    ck_assert_str_eq(minfer_recipe_task(recipe_for(model, "")), outputs[_i].task);
    ck_assert_str_eq(minfer_recipe_task(recipe_for(model, "task=raw")), "raw");
}

TEST(a_trial_run_tells_shapes_that_are_not_declared) {
    test_model *model = image_model(MINFER_FLOAT32, "Nx3xHxW");
    node(model, "y = GlobalAveragePool(image)");
    output(model, "y");
    ck_assert_str_eq(minfer_recipe_task(recipe_for(model, "")), "classify");
}
