/* Resize and Upsample. */
#include "tests/ops/one_node.h"

static const char *const modes[] = {"nearest", "linear", "cubic"};

typedef struct resizing {
    int mode;
    bool antialias;
    int64_t dims[4], out_dims[4];
} resizing;

/* The weight of input position `at`, which may lie outside, for a half-pixel output position. */
static double weight_of(const resizing *r, int axis, int64_t position, int64_t at) {
    const double scale = (double)r->out_dims[axis] / (double)r->dims[axis];
    if (r->mode == 0)
        return (double)at == ceilf(((float)position + 0.5F) / (float)scale - 1);
    const double center = ((double)position + 0.5) / scale - 0.5;
    const double x = fabs((double)at - center) * (r->antialias ? fmin(scale, 1) : 1);
    if (r->mode == 1)
        return fmax(1 - x, 0);
    return x <= 1  ? 1.25 * x * x * x - 2.25 * x * x + 1
           : x < 2 ? -0.75 * (x - 1) * (x - 2) * (x - 2)
                   : 0;
}

/* Resizes one axis of a tensor whose earlier axes are done. */
static double *resize_axis(const resizing *r, int axis, const double *in) {
    const size_t outer = element_count(r->out_dims, axis);
    const size_t inner = element_count(r->dims + axis + 1, 3 - axis);
    const int64_t size = r->dims[axis], out_size = r->out_dims[axis];
    double *out = test_alloc(outer * (size_t)out_size * inner, sizeof *out);
    for (int64_t position = 0; position < out_size; position++) {
        double total = 0;
        for (int64_t at = -2 * size; at < 3 * size; at++)
            total += weight_of(r, axis, position, at);
        for (int64_t at = -2 * size; at < 3 * size; at++) {
            const double weight = weight_of(r, axis, position, at) / total;
            const size_t source = (size_t)mf_clamp(at, 0, size - 1);
            for (size_t i = 0; weight != 0 && i < outer * inner; i++)
                out[(i / inner * (size_t)out_size + (size_t)position) * inner + i % inner] +=
                    weight * in[(i / inner * (size_t)size + source) * inner + i % inner];
        }
    }
    return out;
}

TEST_EACH(resize_matches_the_reference, 48) {
    random_seed((uint64_t)_i);
    resizing r = {_i % 3, .antialias = _i % 3 > 0 && _i / 3 % 2};
    const int first = _i / 6 % 2 + 1; /* of the two axes that mostly change, as in either layout */
    for (int axis = 0; axis < 4; axis++) {
        const bool spatial = axis == first || axis == first + 1;
        r.dims[axis] = random_int(2, spatial ? 20 : axis == 0 ? 2 : 40);
        r.out_dims[axis] = r.dims[axis];
        if (spatial || _i >= 42)
            r.out_dims[axis] = _i / 12 == 1 ? random_int(2, 4) * r.dims[axis] : random_int(1, 30);
    }
    const size_t count = element_count(r.dims, 4);
    const double *values = random_numbers(count, -1, 1), *expected = values;
    for (int axis = 0; axis < 4; axis++)
        expected = resize_axis(&r, axis, expected);
    test_model *m = one_node(19, _i % 5 == 4 ? MINFER_FLOAT64 : MINFER_FLOAT32,
                             shape_text(r.dims, 4), NUMBERS(values, count),
                             text("y = Resize(x, , , %s) mode=%s antialias=%d",
                                  list_text(r.out_dims, 4), modes[r.mode], r.antialias));
    expect(m, "y", shape_text(r.out_dims, 4), NUMBERS(expected, element_count(r.out_dims, 4)));
    expect_same_everywhere(m);
}

/* On the ramp 0, 1, 2, 3 a linear Resize gives each coordinate itself. */
static test_model *ramp(int opset, const char *inputs, const char *coordinates) {
    return counting_node(opset, "4",
                         text("y = Resize(x, %s) mode=linear "
                              "coordinate_transformation_mode=%s",
                              inputs, coordinates));
}

TEST(each_mode_has_its_coordinates) {
    expect(ramp(19, ", , [2]", "half_pixel"), "y", "2", VALUES(0.5, 2.5));
    expect(ramp(19, ", , [1]", "half_pixel"), "y", "1", VALUES(1.5));
    expect(ramp(19, ", , [1]", "pytorch_half_pixel"), "y", "1", VALUES(0));
    expect(ramp(19, ", , [3]", "align_corners"), "y", "3", VALUES(0, 1.5, 3));
    expect(ramp(19, ", , [5]", "asymmetric"), "y", "5", VALUES(0, 0.8, 1.6, 2.4, 3));
    expect(ramp(19, ", [0.625]", "half_pixel_symmetric"), "y", "2", VALUES(0.7, 2.3));
    expect(ramp(11, ", , [2]", "tf_half_pixel_for_nn"), "y", "2", VALUES(1, 3));
}

TEST(the_corners_meet_even_if_a_scale_gives_a_fractional_length) {
    for (int opset = 18; opset <= 20; opset++)
        expect(ramp(opset, ", [0.625]", "align_corners"), "y", "2", VALUES(0, 3));
}

/* Two sevenths is no float32, and yet the second pixel lies at exactly 3.5. */
TEST(a_tie_between_pixels_goes_the_way_that_is_asked) {
    const char *resize = "y = Resize(x, , , [2]) coordinate_transformation_mode=asymmetric";
    expect(counting_node(18, "7", text("%s nearest_mode=round_prefer_ceil", resize)), "y", "2",
           VALUES(0, 4));
    expect(counting_node(18, "7", text("%s nearest_mode=round_prefer_floor", resize)), "y", "2",
           VALUES(0, 3));
}

/* The float32 nearest to 1.3 is below it, so pixel 19 lies at 14.500001. */
TEST(a_coordinate_just_past_a_tie_goes_to_the_nearer_pixel) {
    ck_assert_double_eq(result_numbers(counting_node(19, "20", "y = Resize(x, , [1.3])"), "y")[19],
                        15);
}

TEST(cropping_extrapolates_outside_the_input) {
    const char *crop = "tf_crop_and_resize extrapolation_value=9.0";
    expect(ramp(19, "[-0.5,1.5], , [5]", crop), "y", "5", VALUES(9, 0, 1.5, 3, 9));
    expect(counting_node(19, "2x2",
                         text("y = Resize(x, [0.0,0,2,1], , [3,2]) "
                              "coordinate_transformation_mode=%s",
                              crop)),
           "y", "3x2", VALUES(0, 1, 2, 3, 9, 9));
}

TEST_EACH(nearest_breaks_ties_as_asked, 4) {
    static const char *const names[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
    static const double results[][8] = {{0, 0, 0, 1, 1, 1, 1, 1},
                                        {0, 0, 1, 1, 1, 1, 1, 1},
                                        {0, 0, 0, 0, 1, 1, 1, 1},
                                        {0, 1, 1, 1, 1, 1, 1, 1}};
    expect(counting_node(13, "2",
                         text("y = Resize(x, , [4.0]) nearest_mode=%s "
                              "coordinate_transformation_mode=asymmetric",
                              names[_i])),
           "y", "8", NUMBERS(results[_i], 8));
}

TEST(the_aspect_ratio_is_kept_over_the_listed_axes) {
    const char *line = "y = Resize(x, , , [2,2]) axes=[2,1] keep_aspect_ratio_policy=";
    expect(one_node(18, MINFER_INT16, "3x4x8", ALL(1), text("%snot_larger", line)), "y", "3x1x2",
           ALL(1));
    expect(one_node(18, MINFER_INT16, "3x4x8", ALL(1), text("%snot_smaller", line)), "y", "3x2x4",
           ALL(1));
}

TEST(integers_are_rounded_and_saturated) {
    expect(one_node(19, MINFER_UINT8, "2", VALUES(0, 255), "y = Resize(x, , [2.0]) mode=cubic"),
           "y", "4", VALUES(0, 58, 197, 255));
    expect(one_node(19, MINFER_INT32, "2", VALUES(-100000001, 1),
                    "y = Resize(x, , , [1]) mode=linear"),
           "y", "1", VALUES(-50000000));
}

TEST(infinity_stays_out_of_samples_that_do_not_weigh_it) {
    expect(one_node(19, MINFER_FLOAT32, "2", VALUES(1, -INFINITY),
                    "y = Resize(x, , [2.0]) mode=linear"),
           "y", "4", VALUES(1, -INFINITY, -INFINITY, -INFINITY));
}

TEST(the_early_forms_are_asymmetric) {
    const test_data doubled = VALUES(0, 0.5, 1, 1);
    expect(counting_node(7, "2", "y = Upsample(x) scales=[2.0] mode=linear"), "y", "4", doubled);
    expect(counting_node(9, "2", "y = Upsample(x, [2.0]) mode=linear"), "y", "4", doubled);
    expect(counting_node(6, "1x1x1x2",
                         "y = Upsample(x) height_scale=1.0 width_scale=2.0 mode=bilinear"),
           "y", "1x1x1x4", doubled);
    expect(counting_node(10, "4", "y = Resize(x, [0.75])"), "y", "3", VALUES(0, 2, 3));
}

TEST_EACH(resize_writes_straight_into_a_concat, 6) {
    const char *mode = _i % 2 ? "linear" : "nearest";
    test_model *m = new_model(19);
    input(m, "x", MINFER_FLOAT32, text("2x20x30x%d", (const int[]){2, 5, 24}[_i / 2]));
    node(m, "negated = Neg(x)");
    node(m, "a = Resize(x, , [1.0,2,3,1]) mode=%s", mode);
    node(m, "b = Resize(negated, , [1.0,2,3,1]) mode=%s", mode);
    node(m, "joined = Concat(a, b) axis=3");
    node(m, "small = Concat(x, negated) axis=3");
    node(m, "whole = Resize(small, , [1.0,2,3,1]) mode=%s", mode);
    output(m, "joined, whole");
    const minfer_value *whole = result(m, "whole");
    expect(m, "joined", shape_text(minfer_value_dims(whole), 4), RAW(minfer_value_data(whole)));
    expect_same_everywhere(m);
    ck_assert_uint_eq(count_steps(m, "Concat"), 1);
}

TEST_EACH(resize_follows_channels_last, 3) {
    expect_same_in_both_layouts(19, "2x19x9x14",
                                text("y = Resize(x, , [1.0,1,2,2.5]) mode=%s", modes[_i]), 19);
    expect_same_in_both_layouts(19, "1x16x9x14",
                                text("y = Resize(x, , , [8,5]) axes=[1,-1] mode=%s", modes[_i]), 8);
}

static const char *const mistakes[][2] = {
    {"y = Resize(x)", "exactly one"},
    {"y = Resize(x, , [1.0,1], [2,2])", "exactly one"},
    {"y = Resize(x, , [2.0])", "1 scales for 2 axes"},
    {"y = Resize(x, , [1.0,0])", "a scale is 0"},
    {"y = Resize(x, , [1.0,1e30])", "a scale is 1e+30"},
    {"y = Resize(x, , , [2,-1])", "to -1"},
    {"y = Resize(x, , , [2,2]) mode=area", "area"},
    {"y = Resize(x, , , [2,2]) coordinate_transformation_mode=tf_crop_and_resize", "roi"},
};

TEST_EACH(mistakes_are_named, MF_COUNT_OF(mistakes)) {
    expect_error(counting_node(19, "2x3", mistakes[_i][0]), mistakes[_i][1]);
}
