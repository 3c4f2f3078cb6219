/* Each kind of answer as the command prints, draws and saves it. */
#include "tests/tools/detectors.h"

#include <stb_image.h>

static void save_with_photo(const test_model *model) {
    save_model(model, "m.onnx");
    save("a.png", as_png(plain_picture(256, 128, 0, 0, 60), (png_form){0}));
}

static bool is_drawn(picture photo, size_t x, size_t y) {
    return memcmp(pixel_at(photo, x, y), (uint8_t[]){0, 0, 60}, 3) != 0;
}

/* The elements of a .npy file that has this shape. */
static const float *npy_floats(const char *path, const char *shape) {
    const message file = load(path);
    assert_has(text("%.117s", (const char *)file.bytes + 10), "'<f4'", shape);
    return memcpy(test_alloc(file.size, 1), file.bytes + 128, file.size - 128);
}

TEST(keypoints_are_listed_and_joined_by_bones) {
    const table rows = new_table(CELLS, 6 + 17 * 3, true);
    /* The nose and the left eye are seen, and the right eye is not. */
    set_row(rows, 0, VALUES(32, 34, 60, 26, 0.75, 0, 30, 30, 1, 50, 30, 0.5, 30, 44, 0.25));
    test_model *model = by_ultralytics(detector_of(rows), "pose");
    metadata(model, "kpt_shape", "[17, 3]");
    save_with_photo(model);
    assert_has(succeed("minfer m.onnx a.png --json").out,
               "\"box\":[8,20,248,124],\"keypoints\":[[120,56,1],[200,56,0.5],[120,112,0.25],");
    assert_has(succeed("minfer m.onnx a.png --csv").out,
               "bottom,keypoint0_x,keypoint0_y,keypoint0_score,",
               "keypoint16_score\n\"a.png\",0,\"cat\",0.75,8,20,248,124,120,56,1,200,");
    assert_has(succeed("minfer m.onnx a.png --save out").out, "17 keypoints");
    const picture drawn = decoded(load("out/a.png"));
    ck_assert(is_drawn(drawn, 160, 56) && is_drawn(drawn, 200, 58));
    ck_assert(!is_drawn(drawn, 120, 90) && !is_drawn(drawn, 120, 112));
}

TEST(a_rotated_box_is_listed_and_drawn_by_its_corners) {
    const table rows = new_table(CELLS, 7, true);
    set_row(rows, 0, VALUES(30, 32, 20, 10, 0.75, 0, atan2(3, 4)));
    save_with_photo(by_ultralytics(detector_of(rows), "obb"));
    assert_has(succeed("minfer m.onnx a.png --json").out,
               "\"box\":[76,24,164,104],\"corners\":[[140,104],[164,72],[100,24],[76,56]]");
    assert_has(succeed("minfer m.onnx a.png --csv").out, "corner3_y\n",
               ",140,104,164,72,100,24,76,56\n");
    assert_has(succeed("minfer m.onnx a.png --save out").out,
               "(140, 104)-(164, 72)-(100, 24)-(76, 56)");
    const picture drawn = decoded(load("out/a.png"));
    ck_assert(is_drawn(drawn, 132, 48) && is_drawn(drawn, 152, 88) && !is_drawn(drawn, 76, 103));
}

TEST(depth_is_saved_at_the_photo_s_size_as_a_picture_and_as_numbers) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "depth", MINFER_FLOAT32, "1x2x2", VALUES(1.5, 2, 3, 4));
    save_with_photo(model);
    assert_has(succeed("minfer m.onnx a.png").out, "depth from 1.5 to 4, 256 wide and 128 high");
    ck_assert_str_eq(succeed("minfer m.onnx a.png --csv").out,
                     "image,width,height,min,max\n\"a.png\",256,128,1.5,4\n");
    assert_has(succeed("minfer m.onnx a.png --json --save out --output out").out,
               "\"picture\":{\"width\":256,\"height\":128},\"depth\":{\"min\":1.5,\"max\":4},"
               "\"files\":[\"out/a.png\",\"out/a.npy\",\"out/a.depth.npy\"]");
    ck_assert_int_eq(*pixel_at(decoded(load("out/a.png")), 255, 127), 255);
    ck_assert(npy_floats("out/a.npy", "(128, 256)")[255] == 2);
    ck_assert(npy_floats("out/a.depth.npy", "(1, 2, 2)")[2] == 3);
}

static void assert_cutout(uint8_t left_alpha, uint8_t right_alpha) {
    const message file = load("out/a.cutout.png");
    int width, height, channels;
    uint8_t *rgba =
        stbi_load_from_memory(file.bytes, (int)file.size, &width, &height, &channels, 0);
    ck_assert(width == 256 && height == 128 && channels == 4);
    ck_assert_mem_eq(rgba, ((uint8_t[]){0, 0, 60, left_alpha}), 4);
    ck_assert_mem_eq(rgba + 255 * 4, ((uint8_t[]){0, 0, 60, right_alpha}), 4);
    stbi_image_free(rgba);
}

TEST(a_foreground_is_saved_as_a_mask_a_matte_and_a_cutout) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "y", MINFER_FLOAT32, "1x1x2x2", VALUES(0.2, 0.8, 0.2, 0.8));
    save_with_photo(model);
    succeed("minfer m.onnx a.png --save out");
    ck_assert_int_eq(*pixel_at(decoded(load("out/a.mask.png")), 255, 0), 1);
    ck_assert_int_eq(*pixel_at(decoded(load("out/a.matte.png")), 255, 0), 204);
    assert_cutout(51, 204);
}

TEST(other_masks_are_cut_out_on_request) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "y", MINFER_INT64, "1x2x2", VALUES(0, 7, 0, 7));
    save_with_photo(model);
    assert_lacks(succeed("minfer m.onnx a.png --save out").out, "cutout");
    assert_lacks(succeed("minfer m.onnx a.png --save out --cutout").out, "matte");
    assert_cutout(0, 255);
    assert_refused("minfer m.onnx a.png --cutout", 2, "--save");
}

TEST(an_embedding_is_given_whole_beside_the_summary) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "embedding", MINFER_FLOAT16, "1x20", COUNTING_FROM(0.5));
    save_with_photo(model);
    const cJSON *json = json_line(succeed("minfer m.onnx a.png --json --save out").out, 0);
    ck_assert_str_eq(text_at(json, "outputs.0.name"), "embedding");
    ck_assert(number_at(json, "embedding.19") == 19.5 && !json_at(json, "embedding.20"));
    ck_assert(npy_floats("out/a.npy", "(20,)")[19] == 19.5);
    assert_has(succeed("minfer m.onnx a.png --csv").out, ",embedding19\n\"a.png\",0.5,", ",19.5\n");
    assert_has(succeed("minfer m.onnx a.png").out, "an embedding of 20 values");
}

TEST(raw_outputs_are_saved_for_each_photo_under_names_of_their_own) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "../y", MINFER_FLOAT32, "2x5", COUNTING_FROM(1));
    save_with_photo(model);
    assert_has(succeed("cp a.png a.bmp && minfer m.onnx a.png a.bmp --output out").out,
               "saved out/a._._y.npy", "saved out/a-2._._y.npy");
    ck_assert(npy_floats("out/a-2._._y.npy", "(2, 5)")[9] == 10);
    ck_assert_str_eq(succeed("minfer m.onnx a.png --csv").out,
                     "image,output,type,min,max,mean,nan_count\n\"a.png\",\"../y\",\"float32 [2, "
                     "5]\",1,10,5.5,0\n");
}

TEST(a_table_has_one_header_and_a_row_for_a_photo_with_nothing) {
    save_with_photo(detector_of(new_table(CELLS, 6, true)));
    const outcome ran = shell("minfer m.onnx gone.png a.png a.png --csv");
    ck_assert_str_eq(
        ran.out,
        "image,index,label,score,left,top,right,bottom\n\"a.png\",,,,,,,\n\"a.png\",,,,,,,\n");
    assert_refused("minfer m.onnx a.png --csv --json", 2, "exclude each other");
}

static const struct {
    const char *json, *cell;
} labels[] = {
    {"=1+1", "'=1+1"},
    {"@x", "'@x"},
    {"-a", "'-a"},
    {"\\t+a", "'\t+a"},
    {"＝a", "'＝a"},
    {"'a", "''a"},
    {"007", "'007"},
    {"1E5", "'1E5"},
    {"3/4", "'3/4"},
    {"MARCH1", "'MARCH1"},
    {"5 €", "'5 €"},
    {"true", "'true"},
    {"7 up", "7 up"},
    {"猫1", "猫1"},
    {"a, \\\"b\\\"\\nc", "a, \"\"b\"\"\nc"},
    {"\\u001b[2J", "\xEF\xBF\xBD[2J"},
};

TEST_EACH(names_and_labels_stay_text_in_a_spreadsheet, MF_COUNT_OF(labels)) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "y", MINFER_FLOAT32, "1x2", VALUES(0.75, 0.25));
    save_with_photo(model);
    save_text("labels.json", text("[\"%s\", \"b\"]", labels[_i].json));
    ck_assert_str_eq(
        succeed("mv a.png =a.png && minfer m.onnx =a.png --labels labels.json --csv --top 1").out,
        text("image,index,label,score\n\"'=a.png\",0,\"%s\",0.75\n", labels[_i].cell));
}

TEST(an_output_that_rules_out_the_guess_fails_and_can_still_be_seen) {
    test_model *model = new_detector();
    fixed_output(model, "y", MINFER_FLOAT32, "1x6x84", ALL(14.4));
    save_with_photo(model);
    assert_refused("minfer m.onnx a.png", 1, "a.png", "it has 14.4", "'raw'");
    assert_has(succeed("minfer m.onnx a.png --task raw --output out").out, "max 14.4",
               "out/a.y.npy");
}
