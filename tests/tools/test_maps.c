/* Outputs that are maps of pixels: segments, and pictures. */
#include "tests/tools/recipes.h"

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
