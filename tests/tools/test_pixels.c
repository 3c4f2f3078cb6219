/* Pixels in each format, and the resamplers against plain references. */
#include "tests/tools/recipes.h"

#include <math.h>
#include <stdlib.h>

static const char *const filters[] = {"nearest", "bilinear", "bicubic", "lanczos", "opencv-linear"};

static const minfer_recipe *echo_recipe(const char *shape, const char *settings) {
    return recipe_for(echo_model(MINFER_UINT8, shape), text("task=raw %s", settings));
}

/* A block of its own, so that the sanitizer notices a read past its end. */
static uint8_t *noise(size_t count) {
    uint8_t *bytes = malloc(count);
    at_test_end(free, bytes);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_int(0, 255);
    return bytes;
}

static void assert_same_frame_and_free(minfer_frame *actual, const minfer_frame *expected) {
    ck_assert_uint_eq(minfer_frame_bytes(actual), minfer_frame_bytes(expected));
    ck_assert_mem_eq(minfer_frame_data(actual), minfer_frame_data(expected),
                     minfer_frame_bytes(actual));
    minfer_frame_free(actual);
}

static const struct {
    minfer_pixel_format format;
    size_t bytes, red, green, blue;
} formats[] = {{MINFER_PIXELS_RGB, 3, 0, 1, 2},
               {MINFER_PIXELS_BGR, 3, 2, 1, 0},
               {MINFER_PIXELS_RGBA, 4, 0, 1, 2},
               {MINFER_PIXELS_BGRA, 4, 2, 1, 0},
               {MINFER_PIXELS_GREY, 1, 0, 0, 0}};

TEST_EACH(each_format_gives_the_frame_of_its_colours, MF_COUNT_OF(formats)) {
    static const char *const inputs[][2] = {{"1x3x9x9", "resize=crop"},
                                            {"1x21x21x3", "resize=letterbox channels=bgr"},
                                            {"1x1x40x50", "resize=stretch"},
                                            {"1x7x7x4", "resize=letterbox"}};
    const size_t width = 37, height = 19, bytes = formats[_i].bytes, stride = width * bytes + 5;
    const uint8_t *pixels = noise(height * stride - 5);
    const picture rgb = plain_picture(width, height, 0, 0, 0);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            const uint8_t *at = pixels + y * stride + x * bytes;
            memcpy(pixel_at(rgb, x, y),
                   (uint8_t[]){at[formats[_i].red], at[formats[_i].green], at[formats[_i].blue]},
                   3);
        }
    for (size_t i = 0; i < MF_COUNT_OF(inputs) * MF_COUNT_OF(filters); i++) {
        const char *const *input = inputs[i % MF_COUNT_OF(inputs)];
        const minfer_recipe *recipe = echo_recipe(
            input[0], text("%s interpolation=%s", input[1], filters[i / MF_COUNT_OF(inputs)]));
        minfer_frame *frame;
        assert_image_ok(minfer_frame_from_buffer(recipe, formats[_i].format, pixels, width, height,
                                                 stride, &frame));
        assert_same_frame_and_free(frame, frame_of(recipe, rgb));
    }
}

static uint8_t level_of(double value) {
    return (uint8_t)fmin(fmax(floor(value + 0.5), 0), 255);
}

/* Odd sizes, so that the last column and row have chroma of their own. */
TEST(nv12_has_the_colours_of_bt_601) {
    const size_t width = 83, height = 41, luma_stride = 90, chroma_stride = 96;
    const uint8_t *luma = noise(40 * luma_stride + 83), *chroma = noise(20 * chroma_stride + 84);
    const picture expected = plain_picture(width, height, 0, 0, 0);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++) {
            const uint8_t *pair = chroma + y / 2 * chroma_stride + x / 2 * 2;
            const double grey = 1.164 * fmax(luma[y * luma_stride + x] - 16, 0);
            const double u = pair[0] - 128, v = pair[1] - 128;
            memcpy(pixel_at(expected, x, y),
                   (uint8_t[]){level_of(grey + 1.596 * v), level_of(grey - 0.391 * u - 0.813 * v),
                               level_of(grey + 2.018 * u)},
                   3);
        }
    minfer_frame *whole, *cropped;
    assert_image_ok(minfer_frame_from_nv12(echo_recipe("1x41x83x3", "resize=stretch"), luma,
                                           luma_stride, chroma, chroma_stride, width, height,
                                           &whole));
    const picture converted = {width, height, (uint8_t *)minfer_frame_data(whole)};
    assert_same_picture(converted, expected, 1);
    /* These crops start at odd and even columns. */
    for (size_t i = 0; i < 3 * MF_COUNT_OF(filters); i++) {
        const minfer_recipe *recipe =
            echo_recipe(text("1x%zux12x3", 12 + i % 3), text("interpolation=%s", filters[i / 3]));
        assert_image_ok(minfer_frame_from_nv12(recipe, luma, luma_stride, chroma, chroma_stride,
                                               width, height, &cropped));
        assert_same_frame_and_free(cropped, frame_of(recipe, converted));
    }
    minfer_frame_free(whole);
}

TEST_EACH(the_setting_yuv_chooses_the_standard_and_the_range, 4) {
    static const char *const names[] = {"bt601", "bt709", "bt601-full", "bt709-full"};
    const double red = _i % 2 ? 0.2126 : 0.299, blue = _i % 2 ? 0.0722 : 0.114;
    const bool is_full = _i >= 2;
    const uint8_t *luma = noise(40 * 40), *chroma = noise(20 * 40);
    const picture expected = plain_picture(40, 40, 0, 0, 0);
    for (size_t i = 0; i < 40 * 40; i++) {
        const uint8_t *pair = chroma + i / 80 * 40 + i % 40 / 2 * 2;
        const double y = is_full ? luma[i] : fmax(luma[i] - 16, 0) * 255 / 219;
        const double stretch = is_full ? 2 : 2 * 255.0 / 224;
        const double r = y + stretch * (1 - red) * (pair[1] - 128);
        const double b = y + stretch * (1 - blue) * (pair[0] - 128);
        const double g = (y - red * r - blue * b) / (1 - red - blue);
        memcpy(expected.pixels + 3 * i, (uint8_t[]){level_of(r), level_of(g), level_of(b)}, 3);
    }
    const minfer_recipe *recipe =
        echo_recipe("1x40x40x3", text("resize=stretch yuv=%s", names[_i]));
    minfer_frame *frame;
    assert_image_ok(minfer_frame_from_nv12(recipe, luma, 40, chroma, 40, 40, 40, &frame));
    assert_same_picture((picture){40, 40, (uint8_t *)minfer_frame_data(frame)}, expected, 1);
    minfer_frame_free(frame);
}

/* One pass of a triangle filter, which transposes the picture. */
static picture resampled_and_turned(picture from, size_t width, bool antialiased) {
    const picture to = plain_picture(from.height, width, 0, 0, 0);
    const double step = (double)from.width / (double)width,
                 radius = antialiased ? fmax(step, 1) : 1;
    for (size_t i = 0; i < width * from.height * 3; i++) {
        const size_t x = i / 3 / from.height, y = i / 3 % from.height;
        double sum = 0, total = 0;
        for (size_t at = 0; at < from.width; at++) {
            const double weight =
                fmax(1 - fabs((double)at + 0.5 - ((double)x + 0.5) * step) / radius, 0);
            sum += weight * pixel_at(from, at, y)[i % 3];
            total += weight;
        }
        to.pixels[i] = level_of(sum / total);
    }
    return to;
}

TEST_EACH(bilinear_filters_agree_with_a_plain_loop_at_any_size, 40) {
    random_seed((uint64_t)_i + 1);
    const size_t width = (size_t)random_int(1, 50), height = (size_t)random_int(1, 50);
    const picture photo = {(size_t)random_int(1, 70), (size_t)random_int(1, 70)};
    const picture noisy = {photo.width, photo.height, noise(photo.width * photo.height * 3)};
    const bool antialiased = _i % 2;
    const minfer_frame *frame =
        frame_of(echo_recipe("1x?x?x3", text("resize=stretch size=%zux%zu interpolation=%s", height,
                                             width, antialiased ? "bilinear" : "opencv-linear")),
                 noisy);
    assert_same_picture(
        (picture){width, height, (uint8_t *)minfer_frame_data(frame)},
        resampled_and_turned(resampled_and_turned(noisy, width, antialiased), height, antialiased),
        1);
}

/* Averaging would turn the stripes grey. */
TEST(a_large_jpeg_is_decoded_whole_for_opencv_s_filter) {
    const picture stripes = plain_picture(96, 96, 0, 0, 0);
    for (size_t y = 0; y < 96; y++)
        if (y % 24 == 11 || y % 24 == 12)
            memset(pixel_at(stripes, 0, y), 255, 96 * 3);
    const message file = as_jpeg(stripes, (jpeg_form){0});
    const minfer_recipe *recipe =
        echo_recipe("1x4x4x3", "resize=stretch interpolation=opencv-linear");
    minfer_frame *frame;
    assert_image_ok(minfer_frame_from_memory(recipe, file.bytes, file.size, &frame));
    assert_same_frame_and_free(frame, frame_of(recipe, decoded(file)));
}

TEST(a_wrong_format_or_stride_is_named) {
    const minfer_recipe *recipe = echo_recipe("1x8x8x3", "");
    const uint8_t pixels[24] = {0};
    minfer_frame *frame;
    assert_image_error(
        minfer_frame_from_buffer(recipe, (minfer_pixel_format)7, pixels, 2, 2, 8, &frame),
        "no pixel format 7");
    assert_image_error(
        minfer_frame_from_buffer(recipe, MINFER_PIXELS_BGRA, pixels, 2, 2, 7, &frame), "7 bytes");
    assert_image_error(minfer_frame_from_nv12(recipe, pixels, 3, pixels, 3, 3, 2, &frame), "chroma",
                       "3 bytes");
    assert_image_error(minfer_frame_from_nv12(recipe, pixels, 2, NULL, 2, 2, 2, &frame), "null");
}
