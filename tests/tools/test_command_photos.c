/* `minfer MODEL IMAGE_OR_FOLDER...`. */
#include "tests/tools/recipes.h"

static message coloured(uint8_t red, uint8_t green, uint8_t blue) {
    return as_png(plain_picture(200, 100, red, green, blue), (png_form){0});
}

/* Its mean of 0 and std of 1 make a pure colour's logits 1, 0 and 0. */
static void save_classifier(void) {
    test_model *model = colour_classifier("1x3x4x4");
    metadata(model, "minfer.labels", "red\ngreen\nblue");
    metadata(model, "minfer.mean", "0");
    metadata(model, "minfer.activation", "softmax");
    save_model(model, "m.onnx");
    save("red.png", coloured(255, 0, 0));
}

static void assert_unchanged(const char *path, message before) {
    const message after = load(path);
    ck_assert(after.size == before.size && !memcmp(after.bytes, before.bytes, before.size));
}

TEST(results_go_to_stdout_and_one_line_on_the_recipe_to_stderr) {
    save_classifier();
    const outcome ran = succeed("minfer m.onnx red.png --top 2");
    ck_assert_str_eq(ran.out, "red.png\n"
                              "  0.576 ███████████▌         red (0)\n"
                              "  0.212 ████▎                green (1)\n");
    assert_has(ran.err, "metadata: mean 0", "assumed: crop");
    ck_assert_str_eq(strchr(ran.err, '\n'), "\n");
}

TEST(flags_set_the_formula_and_the_labels) {
    save_classifier();
    save_text("names.txt", "b\r\ng\r\nr\r\n");
    const cJSON *json =
        json_line(succeed("minfer --json m.onnx - --bgr --scale 1 --mean 0,0,55 "
                          "--std=1,1,4 --activation none --labels names.txt <red.png")
                      .out,
                  0);
    ck_assert_str_eq(text_at(json, "image"), "-");
    ck_assert_str_eq(text_at(json, "classes.0.label"), "r");
    ck_assert_double_eq(number_at(json, "classes.0.index"), 2);
    ck_assert_double_eq(number_at(json, "classes.0.score"), 50);
}

TEST(each_bad_input_gets_one_line) {
    save_classifier();
    save_text("text.jpg", "no photo");
    save_text("two.txt", "a\nb\n");
    assert_refused("minfer m.onnx gone.jpg", 1, "gone.jpg", "No such file");
    assert_refused("minfer m.onnx text.jpg", 1, "text.jpg", "not a JPEG");
    assert_refused("minfer m.onnx red.png --labels two.txt", 1, "2 labels", "3 classes");
    assert_refused("minfer m.onnx red.png --shape 1x3x5x5", 1, "1x3x5x5");
    assert_refused("minfer m.onnx red.png --max-pixels 100", 1, "200x100", "limit");
    assert_refused("minfer m.onnx red.png --save red.png", 1, "cannot make the folder red.png");
    assert_refused("mkdir empty; minfer m.onnx empty", 1, "no images in empty");
    assert_refused("minfer red.png m.onnx", 1, "red.png", "the model comes first");
}

TEST_EACH(a_folder_is_answered_in_order_past_bad_files, 2) {
    save_classifier();
    for (int i = 1; i <= 12; i++)
        save(text("photos/%d.jpg", i), as_bmp(plain_picture(4, 4, i % 2 * 255, 100, 0)));
    save("photos/deeper/no ending", coloured(0, 0, 255));
    save_text("photos/5.jpg", "");
    save_text("photos/notes.txt", "text");
    save_text("photos/._1.jpg", "a resource fork");
    const outcome ran = shell(text("minfer m.onnx photos --json --threads %d", 1 + 3 * _i));
    ck_assert_int_eq(ran.status, 1);
    for (size_t line = 0; line < 11; line++) {
        const size_t number = line + 1 + (line >= 4);
        const cJSON *json = json_line(ran.out, line);
        ck_assert_str_eq(text_at(json, "image"), text("photos/%zu.jpg", number));
        ck_assert_str_eq(text_at(json, "classes.0.label"), number % 2 ? "red" : "green");
    }
    ck_assert_str_eq(text_at(json_line(ran.out, 11), "classes.0.label"), "blue");
    assert_has(ran.err, "photos/5.jpg: the file is empty", "passed over photos/notes.txt",
               "1 of 13 images failed");
    assert_lacks(ran.err, "\r");
}

TEST(names_and_labels_stay_text) {
    save_classifier();
    save("odd/-a \"猫\"\n%s\\.png", coloured(255, 0, 0));
    save("odd/caf\xE9.png", coloured(255, 0, 0));
    save_text("labels.txt", "\033[2J\"%n\x7F\xC2\x9B\xC2\xA9\ng\nb");
    const char *lines = succeed("minfer m.onnx odd --labels labels.txt --json").out;
    ck_assert_str_eq(text_at(json_line(lines, 0), "image"), "odd/-a \"猫\"\n%s\\.png");
    ck_assert_str_eq(text_at(json_line(lines, 0), "classes.0.label"),
                     "\033[2J\"%n\x7F\xC2\x9B\xC2\xA9");
    assert_has(lines, "%n\\u007f\\u009b\xC2\xA9\"");
    ck_assert_str_eq(text_at(json_line(lines, 1), "image"), "odd/caf\xEF\xBF\xBD.png");
    assert_lacks(succeed("minfer m.onnx odd --labels labels.txt").out, "\033");
}

TEST(a_terminal_gets_colour_and_a_progress_bar_unless_no_color_is_set) {
    save_classifier();
    const char *plain = on_terminal("NO_COLOR=1 minfer m.onnx red.png red.png");
    assert_has(plain, "] 1/2");
    assert_lacks(plain, "\033[32m");
    assert_has(on_terminal("NO_COLOR= minfer m.onnx red.png"), "\033[32m");
}

TEST(a_detection_is_printed_and_drawn_in_the_upright_photo) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x64x64");
    fixed_output(model, "y", MINFER_FLOAT32, "1x1x6", VALUES(16, 32, 48, 40, 0.75, 1));
    save_model(model, "m.onnx");
    const picture photo = plain_picture(256, 128, 0, 0, 0);
    save("in/a/b.png", as_png(as_stored(photo, 8), (png_form){.orientation = 8}));
    ck_assert_str_eq(succeed("minfer m.onnx in --json --save out").out,
                     "{\"image\":\"in/a/b.png\",\"detections\":[{\"index\":1,\"label\":null,"
                     "\"score\":0.75,\"box\":[64,64,192,96]}],\"files\":[\"out/a/b.png\"]}\n");
    const picture drawn = decoded(load("out/a/b.png"));
    ck_assert_uint_eq(drawn.width, 256);
    ck_assert(pixel_at(drawn, 64, 80)[1] > 0 && pixel_at(drawn, 191, 95)[1] > 0);
    ck_assert(pixel_at(drawn, 63, 80)[1] == 0 && pixel_at(drawn, 128, 80)[1] == 0);
}

TEST(masks_and_pictures_are_saved) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3xHxW");
    node(model, "y = Identity(image)");
    output(model, "y");
    save_model(model, "m.onnx");
    save("a.bmp", as_bmp(ramp_picture(32, 32)));
    succeed("minfer m.onnx a.bmp --save out");
    assert_same_picture(decoded(load("out/a.png")), ramp_picture(32, 32), 0);

    const cJSON *json =
        json_line(succeed("minfer m.onnx a.bmp --task segment --std 1 --save out --json").out, 0);
    ck_assert_double_eq(number_at(json, "segments.2.share"), 12 * 12 / 1024.0);
    const picture mask = decoded(load("out/a.mask.png"));
    ck_assert(*pixel_at(mask, 31, 0) == 0 && *pixel_at(mask, 0, 31) == 1 &&
              *pixel_at(mask, 0, 0) == 2);
}

TEST(any_other_output_gets_a_summary) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x4x4");
    fixed_output(model, "y", MINFER_FLOAT32, "2x5", COUNTING_FROM(1));
    save_model(model, "m.onnx");
    save("a.png", coloured(1, 2, 3));
    assert_has(succeed("minfer m.onnx a.png").out, "y  float32 [2, 5]  1, 2,", "mean 5.5");
    assert_refused("minfer m.onnx a.png --save out", 1, "--task");
}

TEST(saving_overwrites_no_input_and_no_other_result) {
    save_classifier();
    const message green = coloured(0, 255, 0);
    save("in/a.png", green);
    save("in/a.bmp", as_bmp(plain_picture(200, 100, 0, 0, 255)));
    assert_has(succeed("minfer m.onnx in --save out").out, "saved out/a.png", "saved out/a-2.png");
    assert_has(succeed("minfer m.onnx in --save out").out, "saved out/a.png");
    succeed("minfer m.onnx in/a.bmp --save in");
    succeed("ln -s in link && minfer m.onnx in --save link");
    succeed("mkdir hard && ln in/a.png hard && minfer m.onnx in/a.png --save hard");
    assert_unchanged("in/a.png", green);
    assert_unchanged("hard/a.png", green);
}

TEST(a_picture_that_cannot_be_written_leaves_nothing) {
    save_classifier();
    picture noise = plain_picture(100, 100, 0, 0, 0);
    for (size_t i = 0; i < 100 * 100 * 3; i++)
        noise.pixels[i] = (uint8_t)random_int(0, 255);
    save("noise.bmp", as_bmp(noise));
    const outcome ran = shell(SMALL_FILES "minfer m.onnx noise.bmp --save out");
    ck_assert_int_eq(ran.status, 1);
    assert_has(ran.err, "cannot write out/noise.png: File too large");
    ck_assert_str_eq(succeed("ls -A out").out, "");
}
