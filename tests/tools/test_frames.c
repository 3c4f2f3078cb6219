/* From a photo to the model's input: geometry, filters, axis orders and element types. */
#include "tests/tools/recipes.h"

/* Levels stay as they are. */
static const minfer_frame *level_frame(const char *shape, const char *settings, picture photo) {
    return frame_of(recipe_for(echo_model(MINFER_UINT8, shape), text("task=raw %s", settings)),
                    photo);
}

static picture canvas_of(const minfer_frame *frame) {
    const int64_t *dims = minfer_frame_dims(frame);
    return (picture){(size_t)dims[2], (size_t)dims[1], (uint8_t *)minfer_frame_data(frame)};
}

/* What Pillow's Image.resize gives, across and then down, and OpenCV's resize. */
static const struct {
    const char *filter;
    uint8_t shrunk[12], widened[14];
} resized[] = {
    {"nearest",
     {140, 234, 196, 244, 86, 80, 146, 94, 152, 46, 216, 64},
     {116, 86, 86, 70, 68, 80, 106, 106, 146, 200, 12, 94, 94, 190}},
    {"bilinear",
     {102, 142, 165, 146, 116, 116, 144, 131, 136, 144, 135, 143},
     {104, 112, 121, 127, 126, 135, 128, 143, 172, 154, 116, 129, 149, 143}},
    {"bicubic",
     {97, 144, 171, 140, 119, 114, 146, 129, 135, 145, 131, 147},
     {104, 111, 123, 129, 127, 138, 126, 142, 176, 153, 112, 130, 153, 142}},
    {"lanczos",
     {92, 144, 176, 136, 123, 114, 147, 130, 135, 147, 125, 148},
     {104, 110, 123, 129, 127, 140, 124, 142, 179, 154, 110, 127, 155, 140}},
    {"opencv-linear",
     {106, 149, 169, 198, 90, 76, 166, 106, 115, 129, 141, 109},
     {116, 96, 79, 70, 68, 78, 96, 122, 156, 198, 59, 56, 125, 190}},
};

TEST_EACH(resampling_gives_the_bytes_of_pillow_and_opencv, MF_COUNT_OF(resized)) {
    const picture photo = plain_picture(11, 7, 0, 0, 0);
    for (size_t i = 0; i < 11 * 7; i++)
        memset(photo.pixels + 3 * i, (uint8_t)(i * i * 7 + i * 13), 3);
    const char *settings = text("resize=stretch interpolation=%s", resized[_i].filter);
    ck_assert_mem_eq(minfer_frame_data(level_frame("1x3x3x4", settings, photo)), resized[_i].shrunk,
                     12);
    ck_assert_mem_eq(minfer_frame_data(level_frame("1x3x1x14", settings, photo)),
                     resized[_i].widened, 14);
}

TEST(a_crop_keeps_the_middle) {
    const picture photo = ramp_picture(12, 8);
    const picture canvas = canvas_of(level_frame("1x6x6x3", "crop_fraction=0.75", photo));
    for (size_t y = 0; y < 6; y++)
        ck_assert_mem_eq(pixel_at(canvas, 0, y), pixel_at(photo, 3, y + 1), 6 * 3);
}

/* The photo's pixel that the canvas's corner shows. */
static float left_edge(const char *settings, size_t width, size_t height) {
    const minfer_recipe *recipe = recipe_for(colour_classifier("1x3x224x224"), settings);
    float x = 0, y = 0;
    minfer_frame_locate(frame_of(recipe, ramp_picture(width, height)), &x, &y);
    return x;
}

TEST(a_crop_rounds_as_the_model_s_framework_does) {
    /* The long sides are 384.85 and 387.4, so the margins are 80 or 80.5, and 81.5. */
    ck_assert_float_eq_tol(left_edge("", 451, 300), 80 * 451.0 / 384, 1e-3);
    ck_assert_float_eq_tol(left_edge("scale=1", 451, 300), 80 * 451.0 / 385, 1e-3);
    ck_assert_float_eq_tol(left_edge("", 454, 300), 82 * 454.0 / 387, 1e-3);
    save_text("hub/preprocessor_config.json", "{\"size\": 224, \"crop_pct\": 0.875, "
                                              "\"feature_extractor_type\": \"ConvNext\"}");
    ck_assert_float_eq_tol(left_edge("", 454, 300), 81 * 454.0 / 387, 1e-3);
}

TEST_EACH(a_letterbox_has_bars, 2) {
    const picture photo = ramp_picture(8, 4), expected = plain_picture(8, 8, 9, 9, 9);
    memcpy(pixel_at(expected, 0, _i ? 0 : 2), photo.pixels, 8 * 4 * 3);
    const char *settings = text("resize=letterbox pad=9 anchor=%s", _i ? "top-left" : "center");
    assert_same_picture(canvas_of(level_frame("1x8x8x3", settings, photo)), expected, 0);
}

TEST(bars_may_mirror_the_photo_or_hold_the_mean) {
    const picture photo = {1, 2, (uint8_t[]){10, 10, 10, 20, 20, 20}};
    const picture wide = {2, 1, photo.pixels};
    ck_assert_mem_eq(minfer_frame_data(level_frame("1x1x1x9", "resize=letterbox pad=mirror", wide)),
                     ((uint8_t[]){20, 20, 10, 10, 20, 20, 10, 10, 20}), 9);
    const minfer_recipe *recipe =
        recipe_for(echo_model(MINFER_FLOAT32, "1x1x2x2"),
                   "task=raw resize=letterbox pad=mean scale=1 mean=12.5");
    assert_close("bars", minfer_frame_data(frame_of(recipe, photo)), (float[]){-2.5F, 0, 7.5F, 0},
                 4, 0, 0);
}

TEST(a_dynamic_size_follows_the_photo) {
    static const struct {
        const char *shape, *settings;
        size_t width, height;
    } cases[] = {{"Nx?x?x3", "resize=fit", 100, 40},
                 {"Nx?x?x3", "short_side=20", 50, 20},
                 {"Nx?x?x3", "short_side=80 long_side=150", 150, 60},
                 {"Nx?x?x3", "resize=fit multiple=32", 96, 32},
                 {"Nx?x?x3", "size=30x50", 50, 30},
                 {"Nx32x?x3", "", 80, 32}};
    for (size_t i = 0; i < MF_COUNT_OF(cases); i++)
        assert_same_picture(canvas_of(level_frame(cases[i].shape, cases[i].settings,
                                                  plain_picture(100, 40, 1, 2, 3))),
                            plain_picture(cases[i].width, cases[i].height, 1, 2, 3), 0);
}

TEST(a_sliver_keeps_a_pixel) {
    const picture sliver = plain_picture(300, 1, 5, 6, 7);
    assert_same_picture(canvas_of(level_frame("1x8x8x3", "", sliver)), plain_picture(8, 8, 5, 6, 7),
                        0);
    const picture boxed = canvas_of(level_frame("1x8x8x3", "resize=letterbox", sliver));
    ck_assert_mem_eq(pixel_at(boxed, 0, 3), sliver.pixels, 3);
}

static const struct {
    minfer_dtype dtype;
    const char *shape, *settings;
    float expected[12];
    size_t count;
} layouts[] = {
    {MINFER_FLOAT32, "1x3x1x2", "scale=1", {200, 10, 100, 20, 50, 30}, 6},
    {MINFER_FLOAT32, "1x1x2x3", "scale=1", {200, 100, 50, 10, 20, 30}, 6},
    {MINFER_FLOAT32, "3x1x2", "scale=1", {200, 10, 100, 20, 50, 30}, 6},
    {MINFER_FLOAT32, "1x1x1x2", "scale=1", {124, 18}, 2},
    {MINFER_FLOAT32, "1x4x1x2", "scale=1", {200, 10, 100, 20, 50, 30, 255, 255}, 8},
    {MINFER_FLOAT32, "2x1x1x2", "scale=1", {124, 18, 124, 18}, 4},
    {MINFER_FLOAT32,
     "1x3x1x2",
     "channels=bgr scale=2 mean=10,20,30 std=1,2,5",
     {90, 50, 90, 10, 74, -2},
     6},
    {MINFER_FLOAT16, "1x3x1x2", "scale=0.5 mean=10", {90, -5, 40, 0, 15, 5}, 6},
    {MINFER_UINT8, "1x1x2x3", "channels=bgr", {50, 100, 200, 30, 20, 10}, 6},
    {MINFER_INT8, "1x1x2x3", "", {72, -28, -78, -118, -108, -98}, 6},
};

TEST_EACH(pixels_take_the_type_and_order_of_the_input, MF_COUNT_OF(layouts)) {
    const picture photo = {2, 1, (uint8_t[]){200, 100, 50, 10, 20, 30}};
    const minfer_dtype dtype = layouts[_i].dtype;
    const char *settings = text("task=raw resize=stretch %s", layouts[_i].settings);
    const minfer_frame *frame =
        frame_of(recipe_for(echo_model(dtype, layouts[_i].shape), settings), photo);
    float values[12];
    ck_assert_uint_eq(minfer_frame_bytes(frame), layouts[_i].count * minfer_dtype_bits(dtype) / 8);
    assert_ok(
        minfer_convert(dtype, minfer_frame_data(frame), MINFER_FLOAT32, values, layouts[_i].count));
    assert_close("pixels", values, layouts[_i].expected, layouts[_i].count, 0, 0);
}

/* It is decoded at an eighth of its size, which leaves part of a pixel at two edges. */
TEST_EACH(a_large_jpeg_gives_the_frame_of_its_pixels, 8) {
    const picture photo = ramp_picture(641, 481);
    save("large.jpg", as_jpeg(as_stored(photo, _i + 1), (jpeg_form){.orientation = _i + 1}));
    const minfer_recipe *recipe = recipe_for(echo_model(MINFER_UINT8, "1x16x16x3"), "task=raw");
    minfer_frame *frame;
    assert_image_ok(minfer_frame_from_file(recipe, temporary_path("large.jpg"), &frame));
    assert_same_picture(canvas_of(frame), canvas_of(frame_of(recipe, photo)), 1);
    float x = 8, y = 8;
    minfer_frame_locate(frame, &x, &y);
    minfer_frame_free(frame);
    ck_assert_float_eq_tol(x, 641 / 2.0, 1e-3);
    ck_assert_float_eq_tol(y, 481 / 2.0, 1e-3);
}

TEST(wrong_calls_fail_cleanly) {
    const minfer_recipe *recipe = recipe_for(colour_classifier("1x3x2x2"), "");
    const uint8_t pixels[12] = {0};
    minfer_frame *frame;
    assert_image_error(minfer_frame_from_pixels(recipe, pixels, 2, 2, 5, &frame), "5 bytes");
    assert_image_error(minfer_frame_from_pixels(recipe, pixels, 0, 2, 6, &frame), "no pixels");
    assert_image_error(minfer_frame_from_file(recipe, temporary_path("gone.jpg"), &frame),
                       "gone.jpg");
    assert_image_error(minfer_frame_from_memory(NULL, pixels, 12, &frame), "null");
    minfer_recipe *unfinished = minfer_recipe_new();
    const minfer_status status = minfer_frame_from_pixels(unfinished, pixels, 2, 2, 6, &frame);
    minfer_recipe_free(unfinished);
    assert_image_error(status, "not complete");
    ck_assert_ptr_null(frame);
}
