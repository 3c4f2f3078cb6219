/* Softmax and the norms, against plain references. */
#include "tests/ops/one_node.h"

static minfer_dtype type_for(int number) {
    return number % 5 == 4 ? MINFER_FLOAT64 : MINFER_FLOAT32;
}

/* Short and long rows, and short and long columns. */
static const int64_t softmax_shapes[][3] = {{70, 1, 1}, {131, 5, 1},  {9, 197, 1},
                                            {2, 7, 19}, {2, 21, 150}, {1, 1100, 70}};

TEST_EACH(softmax_matches_the_reference, 2 * MF_COUNT_OF(softmax_shapes)) {
    const int64_t *dims = softmax_shapes[_i / 2];
    const bool logarithm = _i % 2;
    const size_t count = element_count(dims, 3), inner = (size_t)dims[2];
    const size_t image = (size_t)dims[1] * inner;
    const double *values = random_numbers(count, 990, 1010);
    double *sums = test_alloc(count, sizeof *sums), *expected = test_alloc(count, sizeof *expected);
    for (size_t i = 0; i < count; i++)
        sums[i / image * inner + i % inner] += exp(values[i] - 1000);
    for (size_t i = 0; i < count; i++) {
        const double share = exp(values[i] - 1000) / sums[i / image * inner + i % inner];
        expected[i] = logarithm ? log(share) : share;
    }
    test_model *m = one_node(13, type_for(_i), shape_text(dims, 3), NUMBERS(values, count),
                             logarithm ? "y = LogSoftmax(x) axis=1" : "y = Softmax(x) axis=1");
    expect(m, "y", shape_text(dims, 3), NUMBERS(expected, count));
    expect_same_everywhere(m);
}

TEST(softmax_flattens_before_opset_13) {
    expect(one_node(11, MINFER_FLOAT32, "1x2x2", VALUES(3, 3, 3, -INFINITY), "y = Softmax(x)"), "y",
           "1x2x2", VALUES(1 / 3.0, 1 / 3.0, 1 / 3.0, 0));
    expect(counting_node(11, "1x2x2", "y = Hardmax(x)"), "y", "1x2x2", VALUES(0, 0, 0, 1));
    expect(one_node(13, MINFER_FLOAT32, "2x2", VALUES(1, 1, 0, 2), "y = Hardmax(x)"), "y", "2x2",
           VALUES(1, 0, 0, 1));
}

/* Standardises each run of `length`, then maps element i by parameter i / hold % period. */
static double *standardized(const double *values, size_t count, size_t length, bool centers,
                            const double *parameters, size_t hold, size_t period) {
    double *out = test_alloc(count, sizeof *out);
    for (size_t first = 0; first < count; first += length) {
        double mean = 0, variance = 0;
        for (size_t i = first; centers && i < first + length; i++)
            mean += values[i] / (double)length;
        for (size_t i = first; i < first + length; i++)
            variance += (values[i] - mean) * (values[i] - mean) / (double)length;
        for (size_t i = first; i < first + length; i++) {
            const double parameter = parameters[i / hold % period];
            out[i] =
                (values[i] - mean) / sqrt(variance + 1e-5) * parameter + (centers ? parameter : 0);
        }
    }
    return out;
}

TEST_EACH(layer_norms_keep_their_digits_far_from_zero, 10) {
    const size_t length = (size_t[]){1, 7, 64, 389, 2000}[_i / 2], count = 37 * length;
    const bool centers = _i % 2;
    const double *values = random_numbers(count, 999, 1001), *scale = random_numbers(length, -1, 1);
    const char *shape = text("37x%zu", length);
    test_model *m =
        one_node(23, type_for(_i), shape, NUMBERS(values, count),
                 centers ? "y = LayerNormalization(x, s, s)" : "y = RMSNormalization(x, s)");
    weight(m, "s", type_for(_i), text("%zu", length), NUMBERS(scale, length));
    expect(m, "y", shape,
           NUMBERS(standardized(values, count, length, centers, scale, 1, length), count));
    expect_same_everywhere(m);
}

TEST(layer_norm_broadcasts_and_gives_its_statistics) {
    test_model *m = one_node(17, MINFER_FLOAT32, "2x2", VALUES(0, 4, 5, 6),
                             "y, mean, inverse = LayerNormalization(x, s) epsilon=0.0");
    weight(m, "s", MINFER_FLOAT32, "2x1", VALUES(2, 3));
    output(m, "mean, inverse");
    expect(m, "y", "2x2", VALUES(-2, 2, -3, 3));
    expect(m, "mean", "2x1", VALUES(2, 5.5));
    expect(m, "inverse", "2x1", VALUES(0.5, 2));
}

TEST_EACH(group_norms_match_the_reference, 6) {
    const size_t pixels = (size_t[]){3, 50, 9000}[_i / 2], count = 12 * pixels;
    const size_t width = _i % 2 ? 3 : 1;
    const double *values = random_numbers(count, 9, 11), *scale = random_numbers(6, -1, 1);
    const char *shape = text("2x6x%zu", pixels);
    test_model *m = one_node(21, type_for(_i), shape, NUMBERS(values, count),
                             width > 1 ? "y = GroupNormalization(x, s, s) num_groups=2"
                                       : "y = InstanceNormalization(x, s, s)");
    weight(m, "s", type_for(_i), "6", NUMBERS(scale, 6));
    tolerance(m, 1e-5, 1e-5);
    expect(m, "y", shape,
           NUMBERS(standardized(values, count, width * pixels, true, scale, pixels, 6), count));
    expect_same_everywhere(m);
}

TEST_EACH(group_norms_take_a_single_pixel, 2) {
    const size_t width = _i ? 11 : 2;
    const double *values = random_numbers(66, 9, 11), *scale = random_numbers(22, -1, 1);
    test_model *m = one_node(21, MINFER_FLOAT32, "3x22x1", NUMBERS(values, 66),
                             text("y = GroupNormalization(x, s, s) num_groups=%zu", 22 / width));
    weight(m, "s", MINFER_FLOAT32, "22", NUMBERS(scale, 22));
    tolerance(m, 1e-5, 1e-5);
    expect(m, "y", "3x22x1", NUMBERS(standardized(values, 66, width, true, scale, 1, 22), 66));
}

TEST(group_norm_scales_groups_before_opset_21) {
    expect(counting_node(18, "1x4x1",
                         "y = GroupNormalization(x, [1.0,2], [0.0,5]) num_groups=2 epsilon=0.0"),
           "y", "1x4x1", VALUES(-1, 1, 3, 7));
}

TEST(batch_norm_uses_the_batch_only_when_training) {
    const char *call = "BatchNormalization(x, [2.0], [1.0], [1.0], [4.0]) epsilon=0.0";
    const test_data data = VALUES(1, 7);
    expect(one_node(15, MINFER_FLOAT32, "2x1", data, text("y = %s", call)), "y", "2x1",
           VALUES(1, 7));
    test_model *m = one_node(15, MINFER_FLOAT32, "2x1", data,
                             text("y, mean, variance = %s training_mode=1 momentum=0.5", call));
    output(m, "mean, variance");
    expect(m, "y", "2x1", VALUES(-1, 3));
    expect(m, "mean", "1", VALUES(2.5));
    expect(m, "variance", "1", VALUES(6.5));
}

TEST(lrn_reaches_further_after_than_before) {
    const char *line = "y = LRN(x) size=2 alpha=2.0 beta=1.0 bias=1.0";
    expect(counting_node(13, "1x3x1x1", line), "y", "1x3x1x1", VALUES(0, 1 / 6.0, 0.4));
    expect(counting_node(13, "1x2x1x2", line), "y", "1x2x1x2", VALUES(0, 1 / 11.0, 0.4, 0.3));
}

TEST_EACH(norms_apply_the_activation_after_them, 2) {
    test_model *m = new_model(21);
    input(m, "x", MINFER_FLOAT32, "2x4x9x7");
    weight(m, "w", MINFER_FLOAT32, "4", RANDOM_IN(0.1, 0.5));
    node(m, "n = %s",
         _i ? "GroupNormalization(x, w, w) num_groups=2" : "BatchNormalization(x, w, w, w, w)");
    node(m, "y = LeakyRelu(n)");
    output(m, "y");
    expect_same_everywhere(m);
    ck_assert_uint_eq(count_steps(m, NULL), 1);
}

TEST(norms_follow_channels_last) {
    const char *shape = "2x4x40x57", *s = "[1.0,2,3,4]";
    expect_same_in_both_layouts(21, shape, "y = Softmax(x) axis=1", 4);
    expect_same_in_both_layouts(21, shape, "y = LogSoftmax(x)", 4);
    expect_same_in_both_layouts(21, shape, "y = LRN(x) size=3 alpha=0.5", 4);
    expect_same_in_both_layouts(21, shape, text("y = InstanceNormalization(x, %s, %s)", s, s), 4);
    expect_same_in_both_layouts(21, shape,
                                text("y = GroupNormalization(x, %s, %s) num_groups=2", s, s), 4);
    expect_same_in_both_layouts(
        21, shape, text("y = BatchNormalization(x, %s, %s, %s, %s) training_mode=1", s, s, s, s),
        4);
}

static const char *const mistakes[][2] = {
    {"y = Softmax(x) axis=3", "axis 3"},
    {"y = LayerNormalization(x, [1.0,2])", "does not broadcast"},
    {"y = InstanceNormalization(x, [1.0], [1.0])", "scale"},
    {"y = GroupNormalization(x, [1.0], [1.0]) num_groups=3", "3 groups"},
    {"y = BatchNormalization(x, [1.0,1], [1.0,1], [1.0], [1.0,1])", "mean"},
    {"y = LRN(x) size=0", "size"},
};

TEST_EACH(mistakes_are_named, MF_COUNT_OF(mistakes)) {
    expect_error(counting_node(21, "1x2x3", mistakes[_i][0]), mistakes[_i][1]);
}

TEST(lp_normalization_divides_by_the_norm_along_its_axis) {
    const test_data x = VALUES(3, -4, 1, 0);
    expect(one_node(17, MINFER_FLOAT32, "2x2", x, "y = LpNormalization(x)"), "y", "2x2",
           VALUES(0.6, -0.8, 1, 0));
    expect(one_node(17, MINFER_FLOAT32, "2x2", x, "y = LpNormalization(x) p=1 axis=0"), "y", "2x2",
           VALUES(0.75, -1, 0.25, 0));
}

/* The channels are 1, 3, 5, 7 and 10, 20, 30, 60, with variances of 5 and 350. */
TEST(mean_variance_normalization_standardises_each_channel) {
    test_model *m = one_node(17, MINFER_FLOAT32, "2x2x1x2", VALUES(1, 3, 10, 20, 5, 7, 30, 60),
                             "y = MeanVarianceNormalization(x)");
    const double a = 1 / sqrt(5), b = 1 / sqrt(350);
    expect(m, "y", "2x2x1x2", VALUES(-3 * a, -a, -20 * b, -10 * b, a, 3 * a, 0, 30 * b));
}

/* The rows' mean squares are 25 and 12.5. */
TEST(simplified_layer_normalization_divides_by_the_root_mean_square) {
    test_model *m = one_node(17, MINFER_FLOAT32, "2x2", VALUES(1, 7, -3, 4),
                             "y = SimplifiedLayerNormalization(x, [5.0,10.0]) epsilon=11.0");
    expect(m, "y", "2x2", VALUES(5 / 6.0, 70 / 6.0, -15 / sqrt(23.5), 40 / sqrt(23.5)));
}

/* Along short rows, long rows and columns, and in float64. */
TEST(a_log_probability_near_zero_keeps_its_digits) {
    static const struct {
        minfer_dtype dtype;
        const char *shape;
        size_t count, inner;
    } cases[] = {{MINFER_FLOAT32, "1x3", 3, 1},
                 {MINFER_FLOAT32, "1x37", 37, 1},
                 {MINFER_FLOAT32, "1x37x2", 37, 2},
                 {MINFER_FLOAT64, "1x3", 3, 1}};
    for (size_t i = 0; i < MF_COUNT_OF(cases); i++) {
        const size_t total = cases[i].count * cases[i].inner;
        double *x = test_alloc(total, sizeof *x), *y = test_alloc(total, sizeof *y);
        for (size_t at = 0; at < total; at++) {
            x[at] = at / cases[i].inner == 1 ? 40 : 0;
            y[at] = x[at] - 40 - (double)(cases[i].count - 1) * exp(-40);
        }
        test_model *m = one_node(13, cases[i].dtype, cases[i].shape, NUMBERS(x, total),
                                 "y = LogSoftmax(x) axis=1");
        tolerance(m, 1e-5, 0);
        expect(m, "y", cases[i].shape, NUMBERS(y, total));
    }
}
