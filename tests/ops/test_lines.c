/* Operators that choose a method by the length and the spacing of their lines, against references
 * that have only one. */
#include "tests/ops/one_node.h"

/* Each works along axis 1. */
static const int64_t SHAPES[][3] = {{700, 3, 1}, {30, 21, 1},  {6, 200, 1}, {1, 40003, 1},
                                    {2, 600, 3}, {70, 16, 4},  {2, 5, 530}, {4, 1, 2},
                                    {99, 7, 1},  {3, 131, 15}, {41, 9, 7}};
static const minfer_dtype TYPES[] = {MINFER_FLOAT32, MINFER_FLOAT64, MINFER_UINT8,
                                     MINFER_INT16,   MINFER_INT32,   MINFER_INT64};

typedef struct sample {
    minfer_dtype dtype;
    const char *shape;
    size_t outer, count, inner, total;
    double *values; /* whole numbers, with many ties */
} sample;

enum {
    SAMPLES = MF_COUNT_OF(SHAPES) * MF_COUNT_OF(TYPES)
};

static sample nth_sample(size_t n) {
    const int64_t *dims = SHAPES[n / MF_COUNT_OF(TYPES)];
    sample s = {TYPES[n % MF_COUNT_OF(TYPES)],
                shape_text(dims, 3),
                (size_t)dims[0],
                (size_t)dims[1],
                (size_t)dims[2],
                element_count(dims, 3)};
    s.values = test_alloc(s.total, sizeof(double));
    for (size_t i = 0; i < s.total; i++)
        s.values[i] =
            (double)(s.dtype == MINFER_UINT8 ? random_int(0, 255) : random_int(-300, 300));
    return s;
}

static size_t place(const sample *s, size_t line, size_t position, size_t count) {
    return (line / s->inner * count + position) * s->inner + line % s->inner;
}

/* The positions of each line's k best values, by repeated search. NaN is the largest. */
static double *best_positions(const sample *s, size_t k, double sign, bool takes_last) {
    double *positions = test_alloc(s->outer * k * s->inner, sizeof(double));
    bool *taken = test_alloc(s->total, sizeof(bool));
    for (size_t line = 0; line < s->outer * s->inner; line++) {
        for (size_t rank = 0; rank < k; rank++) {
            double best = -INFINITY, *found = &positions[place(s, line, rank, k)];
            for (size_t i = 0; i < s->count; i++) {
                const size_t at = place(s, line, i, s->count);
                const double x = sign * (isnan(s->values[at]) ? 1e9 : s->values[at]);
                if (!taken[at] && (x > best || (takes_last && x == best))) {
                    best = x;
                    *found = (double)i;
                }
            }
            taken[place(s, line, (size_t)*found, s->count)] = true;
        }
    }
    return positions;
}

static void expect_everywhere(const sample *s, const char *line, size_t count,
                              const double *expected) {
    test_model *m = one_node(22, s->dtype, s->shape, NUMBERS(s->values, s->total), line);
    expect(m, "y", text("%zux%zux%zu", s->outer, count, s->inner),
           NUMBERS(expected, s->outer * count * s->inner));
    expect_same_everywhere(m);
}

TEST_EACH(extremes_are_found_in_lines_of_any_shape, SAMPLES) {
    const sample s = nth_sample((size_t)_i);
    for (int form = 0; form < 4; form++) {
        for (size_t i = 0; form == 2 && mf_dtype_in(s.dtype, MF_FLOATS) && i < s.total; i += 331)
            s.values[i] = NAN;
        const bool smallest = form % 2, last = form == 1 || form == 2;
        expect_everywhere(
            &s, text("y = Arg%s(x) axis=1 select_last_index=%d", smallest ? "Min" : "Max", last), 1,
            best_positions(&s, 1, smallest ? -1 : 1, last));
    }
}

TEST_EACH(top_k_takes_any_k_from_lines_of_any_shape, SAMPLES) {
    const sample s = nth_sample((size_t)_i);
    static const size_t counts[] = {1, 3, 90};
    for (size_t i = 0; i < MF_COUNT_OF(counts); i++) {
        const size_t k = mf_min(counts[i], s.count);
        const bool largest = (_i + i) % 2;
        expect_everywhere(&s, text("v, y = TopK(x, [%zu]) axis=1 largest=%d", k, largest), k,
                          best_positions(&s, k, largest ? 1 : -1, false));
    }
}

TEST_EACH(hardmax_marks_the_first_largest_value, MF_COUNT_OF(SHAPES)) {
    const sample s = nth_sample(_i * MF_COUNT_OF(TYPES) + _i % 2);
    const double *best = best_positions(&s, 1, 1, false);
    double *expected = test_alloc(s.total, sizeof(double));
    for (size_t line = 0; line < s.outer * s.inner; line++)
        expected[place(&s, line, (size_t)best[line], s.count)] = 1;
    expect_everywhere(&s, "y = Hardmax(x) axis=1", s.count, expected);
}

TEST_EACH(softmax_takes_lines_of_any_shape, 2 * MF_COUNT_OF(SHAPES)) {
    const sample s = nth_sample(_i / 2 * MF_COUNT_OF(TYPES) + _i % 2);
    double *expected = test_alloc(s.total, sizeof(double)),
           *logs = test_alloc(s.total, sizeof(double));
    double *totals = test_alloc(s.outer * s.inner, sizeof(double));
    for (size_t line = 0; line < s.outer * s.inner; line++) {
        double sum = 0;
        for (size_t i = 0; i < s.count; i++)
            sum += exp(s.values[place(&s, line, i, s.count)] /= 64);
        totals[line] = log(sum);
        for (size_t i = 0; i < s.count; i++) {
            const size_t at = place(&s, line, i, s.count);
            logs[at] = log(expected[at] = exp(s.values[at]) / sum);
        }
    }
    expect_everywhere(&s, "y = Softmax(x) axis=1", s.count, expected);
    expect_everywhere(&s, "y = LogSoftmax(x) axis=1", s.count, logs);
    expect_everywhere(&s, "y = ReduceLogSumExp(x, [1])", 1, totals);
}

static double wrapped(const sample *s, double sum) {
    const int64_t whole = (int64_t)sum;
    return s->dtype == MINFER_UINT8   ? (uint8_t)whole
           : s->dtype == MINFER_INT16 ? (int16_t)whole
                                      : sum;
}

TEST_EACH(reductions_take_lines_of_any_shape, SAMPLES) {
    const sample s = nth_sample((size_t)_i);
    const size_t lines = s.outer * s.inner;
    double *sums = test_alloc(lines, sizeof(double)), *means = test_alloc(lines, sizeof(double));
    double *least = test_alloc(lines, sizeof(double));
    for (size_t line = 0; line < lines; line++) {
        double sum = 0;
        least[line] = INFINITY;
        for (size_t i = 0; i < s.count; i++) {
            sum += s.values[place(&s, line, i, s.count)];
            least[line] = fmin(least[line], s.values[place(&s, line, i, s.count)]);
        }
        sums[line] = wrapped(&s, sum);
        means[line] = sum / (double)s.count;
        means[line] = mf_dtype_in(s.dtype, MF_FLOATS) ? means[line] : trunc(means[line]);
    }
    expect_everywhere(&s, "y = ReduceSum(x, [1])", 1, sums);
    expect_everywhere(&s, "y = ReduceMean(x, [1])", 1, means);
    expect_everywhere(&s, "y = ReduceMin(x, [1])", 1, least);
}

TEST_EACH(running_sums_take_lines_of_any_shape, SAMPLES) {
    const sample s = nth_sample((size_t)_i);
    for (int form = 0; form < 4; form++) {
        const bool exclusive = form % 2, reverse = form / 2;
        double *expected = test_alloc(s.total, sizeof(double));
        for (size_t line = 0; line < s.outer * s.inner; line++) {
            double sum = 0;
            for (size_t i = 0; i < s.count; i++) {
                const size_t at = place(&s, line, reverse ? s.count - 1 - i : i, s.count);
                expected[at] = wrapped(&s, exclusive ? sum : sum + s.values[at]);
                sum += s.values[at];
            }
        }
        expect_everywhere(&s, text("y = CumSum(x, 1) exclusive=%d reverse=%d", exclusive, reverse),
                          s.count, expected);
    }
}

TEST_EACH(gathers_and_scattered_sums_reach_lines_of_any_shape, SAMPLES) {
    const sample s = nth_sample((size_t)_i);
    double *indices = test_alloc(s.total, sizeof(double));
    double *gathered = test_alloc(s.total, sizeof(double));
    double *expected =
        memcpy(test_alloc(s.total, sizeof(double)), s.values, s.total * sizeof(double));
    for (size_t line = 0; line < s.outer * s.inner; line++) {
        for (size_t i = 0; i < s.count; i++) {
            const size_t at = place(&s, line, i, s.count),
                         to = (size_t)random_int(0, (int64_t)s.count - 1);
            indices[at] = (double)to - (at % 1000 == 1 ? (double)s.count : 0);
            gathered[at] = s.values[place(&s, line, to, s.count)];
            double *total = &expected[place(&s, line, to, s.count)];
            *total = wrapped(&s, *total + s.values[at]);
        }
    }
    /* Without the last axis, if that is 1, so that axis 1 is then the last. */
    const char *shape = s.inner == 1 ? text("%zux%zu", s.outer, s.count) : s.shape;
    test_model *m = one_node(22, s.dtype, shape, NUMBERS(s.values, s.total),
                             "y = ScatterElements(x, i, x) axis=1 reduction=add");
    weight(m, "i", MINFER_INT64, shape, NUMBERS(indices, s.total));
    node(m, "z = GatherElements(x, i) axis=1");
    output(m, "z");
    expect(m, "y", shape, NUMBERS(expected, s.total));
    expect(m, "z", shape, NUMBERS(gathered, s.total));
}

TEST_EACH(unique_counts_many_values, MF_COUNT_OF(TYPES)) {
    const sample s = nth_sample((size_t)_i);
    double *values = test_alloc(601, sizeof(double)), *counts = test_alloc(601, sizeof(double));
    size_t groups = 0;
    for (int value = -300; value <= 300; value++) {
        for (size_t i = 0; i < s.total; i++)
            counts[groups] += s.values[i] == value;
        values[groups] = value;
        groups += counts[groups] > 0;
    }
    test_model *m =
        one_node(22, s.dtype, s.shape, NUMBERS(s.values, s.total), "y, , , counts = Unique(x)");
    output(m, "counts");
    expect(m, "y", text("%zu", groups), NUMBERS(values, groups));
    expect(m, "counts", text("%zu", groups), NUMBERS(counts, groups));
}

/* Unit squares a quarter apart overlap by 3/5, and those a half apart by 1/3. The scores fall along
 * the row of them, so every other one is kept. They are stored in a shuffled order. */
TEST(suppression_goes_through_many_boxes_in_the_order_of_their_scores) {
    enum {
        BOXES = 301,
        KEPT = 141 /* the last 19 scores are under the threshold */
    };
    double corners[4 * BOXES], scores[BOXES], expected[3 * KEPT] = {0};
    for (size_t i = 0; i < BOXES; i++) {
        const size_t stored = i * 100 % BOXES;
        memcpy(corners + 4 * stored, (double[]){0, (double)i / 4, 1, (double)i / 4 + 1},
               4 * sizeof(double));
        scores[stored] = 281.5 - (double)i;
        if (i % 2 == 0 && i / 2 < KEPT)
            expected[i / 2 * 3 + 2] = (double)stored;
    }
    test_model *m =
        one_node(22, MINFER_FLOAT32, text("1x%dx4", BOXES), NUMBERS(corners, MF_COUNT_OF(corners)),
                 "y = NonMaxSuppression(x, s, 1000, 0.5, 0.0)");
    weight(m, "s", MINFER_FLOAT32, text("1x1x%d", BOXES), NUMBERS(scores, BOXES));
    expect(m, "y", text("%dx3", KEPT), NUMBERS(expected, MF_COUNT_OF(expected)));
}

/* Many small channels are gathered, and few have their pads written out or their strides thinned.
 * Channels-last data takes none of those ways. */
TEST_EACH(pools_in_onnx_order_match_those_with_channels_last, 12) {
    static const char *const windows[] = {
        "kernel_shape=[3,3] pads=[1,1,1,1]",
        "kernel_shape=[2,9] pads=[1,4,0,8] strides=[1,2] ceil_mode=1",
        "kernel_shape=[2,7] strides=[2,7] dilations=[2,1]"};
    static const char *const pools[] = {"MaxPool(x)", "AveragePool(x)",
                                        "AveragePool(x) count_include_pad=1", "LpPool(x)"};
    for (int channels = 3; channels < 100; channels += 50)
        expect_same_in_both_layouts(22, text("2x%dx5x22", channels),
                                    text("y = %s %s", pools[_i % 4], windows[_i / 4]), channels);
    for (int i = 1; _i % 4 == 0 && i <= 2; i++) {
        expect_same_everywhere(one_node(22, TYPES[i], "1x70x5x22", RANDOM_IN(0, 255),
                                        text("y = MaxPool(x) %s", windows[_i / 4])));
        expect_same_everywhere(one_node(22, TYPES[i], "1x2x5x150", RANDOM_IN(0, 255),
                                        text("y = MaxPool(x) %s", windows[_i / 4])));
    }
}
