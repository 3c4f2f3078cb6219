/* Outputs that are maps of pixels: segments, mattes, depth and pictures. */
#include "tests/tools/recipes.h"

#include <pthread.h>

#include "answer/answer.h"

static const minfer_answer *segment(minfer_dtype dtype, const char *shape, test_data map,
                                    const char *settings) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x8x8");
    fixed_output(model, "mask", dtype, shape, map);
    return answer_for(model, settings, ramp_picture(40, 20));
}

/* The last item fills the photo from `left` on, and class 0 the rest. */
static void assert_right_side_is(const minfer_answer *answer, size_t index, size_t left) {
    ck_assert_uint_eq(minfer_answer_count(answer), 2);
    ck_assert_uint_eq(minfer_answer_index(answer, 1), index);
    ck_assert_float_eq_tol(minfer_answer_score(answer, 1), (40 - left) / 40.0, 1e-6);
    assert_close("bounds", minfer_answer_box(answer, 1), (float[]){(float)left, 0, 40, 20}, 4, 0,
                 0);
    const minfer_image *mask = minfer_answer_image(answer);
    ck_assert(minfer_image_width(mask) == 40 && minfer_image_channels(mask) == 1);
    for (size_t i = 0; i < 40 * 20; i++)
        if (minfer_image_pixels(mask)[i] != (i % 40 < left ? 0 : index))
            ck_abort_msg("pixel %zu is %d", i, minfer_image_pixels(mask)[i]);
}

TEST(scores_are_enlarged_before_a_class_wins) {
    const test_data logits = VALUES(3, 0, 3, 0, -9, -9, -9, -9, 0, 1, 0, 1);
    assert_right_side_is(segment(MINFER_FLOAT32, "1x3x2x2", logits, ""), 2, 25);
}

TEST(classes_may_come_last) {
    const test_data logits =
        VALUES(1, -9, -9, -9, 0, 0, -9, -9, -9, 1, 1, -9, -9, -9, 0, 0, -9, -9, -9, 1);
    assert_right_side_is(segment(MINFER_FLOAT32, "1x2x2x5", logits, ""), 4, 20);
}

TEST(a_map_may_hold_class_numbers) {
    assert_right_side_is(segment(MINFER_INT64, "1x2x2", VALUES(0, 15, 0, 15), ""), 15, 20);
}

TEST(one_channel_is_a_foreground_s_probability_or_logit) {
    assert_right_side_is(segment(MINFER_FLOAT32, "1x1x2x2", VALUES(0, 1, 0, 1), "threshold=0.75"),
                         1, 25);
    assert_right_side_is(segment(MINFER_FLOAT32, "1x1x2x2", VALUES(-6, 2, -6, 2), ""), 1, 25);
}

static const float *map_of(const minfer_answer *answer, const char *kind) {
    ck_assert_pstr_eq(minfer_answer_map_kind(answer), kind);
    const size_t count = minfer_answer_width(answer) * minfer_answer_height(answer);
    float *values = test_alloc(count, sizeof(float));
    assert_image_error(minfer_answer_map(answer, values, count - 1), "values, not");
    assert_image_ok(minfer_answer_map(answer, values, count));
    return values;
}

/* The cells' centres are at x = 10 and 30, so pixel 14's centre is 0.225 of the way. */
TEST(a_matte_is_the_foreground_s_probability_at_each_pixel) {
    const float *matte =
        map_of(segment(MINFER_FLOAT32, "1x1x2x2", VALUES(0, 1, 0, 1), ""), "matte");
    assert_close("matte", (float[]){matte[0], matte[14], matte[799]}, (float[]){0, 0.225F, 1}, 3, 0,
                 1e-6);
    matte = map_of(segment(MINFER_FLOAT32, "1x1x2x2", VALUES(-9, 31, -9, 31), ""), "matte");
    ck_assert_float_eq_tol(matte[14], 0.5, 1e-5);
    matte = map_of(segment(MINFER_FLOAT32, "1x2x2x2", VALUES(2, 2, 2, 2, 2 + log(3), 0, 2, 2), ""),
                   "matte");
    ck_assert_float_eq_tol(matte[0], 0.75, 1e-6);
}

TEST(a_mask_of_classes_covers_all_but_class_0) {
    const float *mask = map_of(segment(MINFER_INT64, "1x2x2", VALUES(0, 15, 0, 15), ""), "mask");
    ck_assert(mask[19] == 0 && mask[20] == 1);
}

static void *image_of(void *answer) {
    return (void *)minfer_answer_image(answer);
}

TEST(a_mask_is_painted_only_on_request_and_is_the_same_for_all_threads) {
    const minfer_answer *answer = segment(MINFER_INT64, "1x2x2", VALUES(0, 15, 0, 15), "");
    ck_assert(minfer_answer_count(answer) == 2 && answer->image == NULL);
    pthread_t thread;
    void *theirs;
    ck_assert_int_eq(pthread_create(&thread, NULL, image_of, (void *)answer), 0);
    const minfer_image *mine = minfer_answer_image(answer);
    pthread_join(thread, &theirs);
    ck_assert_ptr_eq(mine, theirs);
    assert_right_side_is(answer, 15, 20);
}

static picture painted(test_model *model, const char *settings, picture photo) {
    const minfer_image *image = minfer_answer_image(answer_for(model, settings, photo));
    return (picture){minfer_image_width(image), minfer_image_height(image),
                     (uint8_t *)minfer_image_pixels(image)};
}

static test_model *multiplier(const char *shape, const char *factor) {
    test_model *model = image_model(MINFER_FLOAT32, shape);
    node(model, "y = Mul(image, %s)", factor);
    output(model, "y");
    return model;
}

TEST(a_picture_undoes_the_normalisation) {
    const picture photo = ramp_picture(16, 8);
    const char *shifted = "channels=bgr mean=0.1,0.2,0.3 std=0.5,0.4,0.3";
    assert_same_picture(painted(multiplier("Nx3xHxW", "1.0"), "", photo), photo, 0);
    assert_same_picture(painted(multiplier("NxHxWx3", "1.0"), shifted, photo), photo, 0);
    assert_same_picture(painted(multiplier("1x3x16x16", "1.0"), "resize=letterbox", photo), photo,
                        0);
}

TEST(a_picture_may_be_in_levels_already) {
    const picture photo = ramp_picture(16, 8);
    assert_same_picture(painted(multiplier("Nx3xHxW", "255.0"), "", photo), photo, 0);
}

TEST(depth_is_spread_over_all_levels) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "depth", MINFER_FLOAT32, "1x1x2x2", VALUES(10, 12, 16, 20));
    ck_assert_mem_eq(painted(model, "", ramp_picture(2, 2)).pixels, "\x00\x33\x99\xff", 4);
}

TEST(depth_has_the_photo_s_size_without_a_letterbox_s_bars) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x4x4");
    fixed_output(model, "depth", MINFER_FLOAT32, "1x4x4", COUNTING_FROM(0));
    const minfer_answer *answer = answer_for(model, "resize=letterbox", ramp_picture(12, 6));
    const float *depth = map_of(answer, "depth");
    ck_assert(depth[12 + 1] == 4 && depth[4 * 12 + 10] == 11);
    assert_close("range", minfer_answer_depth_range(answer), (float[]){4, 11}, 2, 0, 0);
    const minfer_image *image = minfer_answer_image(answer);
    ck_assert(minfer_image_width(image) == 12 && minfer_image_height(image) == 6);
    ck_assert_int_eq(minfer_image_pixels(image)[12 + 4], 255 / 7);

    depth = map_of(answer_for(model, "resize=crop crop_fraction=1", ramp_picture(8, 4)), "depth");
    ck_assert(isnan(depth[1]) && depth[2] == 0 && depth[5] == 3 && isnan(depth[6]));
}
