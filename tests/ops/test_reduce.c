/* The reductions, running totals, Det and the losses. */
#include "tests/ops/one_node.h"

static const char *const reductions[] = {"Sum", "Mean",      "Max",    "Min",       "L1",
                                         "L2",  "SumSquare", "LogSum", "LogSumExp", "Prod"};

/* What the reference keeps of the values behind one result. */
typedef struct tally {
    double count, sum, squares, exponentials, logs, largest, inverse_largest;
} tally;

static double tally_result(const tally *t, size_t reduction) {
    return (double[]){t->sum,
                      t->sum / t->count,
                      t->largest,
                      1 / t->inverse_largest,
                      t->sum,
                      sqrt(t->squares),
                      t->squares,
                      log(t->sum),
                      log(t->exponentials),
                      exp(t->logs)}[reduction];
}

TEST_EACH(reductions_match_the_reference, 50) {
    random_seed((uint64_t)_i);
    const size_t reduction = (size_t)_i % MF_COUNT_OF(reductions);
    const int rank = _i / 10 + 1, long_axis = (int)random_int(0, rank - 1);
    int64_t dims[5], out_dims[5], axes[5], at[5];
    int axis_count = 0;
    for (int axis = 0; axis < rank; axis++) {
        out_dims[axis] = dims[axis] = random_int(1, axis == long_axis ? 40000 >> (2 * rank) : 5);
        if (random_int(0, 1) || (axis_count == 0 && axis == rank - 1)) {
            axes[axis_count++] = axis - rank;
            out_dims[axis] = 1;
        }
    }
    const size_t count = element_count(dims, rank), results = element_count(out_dims, rank);
    const double *values = random_numbers(count, 0.9, 1.1);
    tally *tallies = test_alloc(results, sizeof *tallies);
    for (size_t i = 0; i < count; i++) {
        unravel(i, dims, rank, at);
        for (int axis = 0; axis < rank; axis++)
            at[axis] %= out_dims[axis];
        tally *t = &tallies[ravel(at, out_dims, rank)];
        const double x = values[i];
        *t = (tally){t->count + 1,
                     t->sum + x,
                     t->squares + x * x,
                     t->exponentials + exp(x),
                     t->logs + log(x),
                     fmax(t->largest, x),
                     fmax(t->inverse_largest, 1 / x)};
    }
    double *expected = test_alloc(results, sizeof *expected);
    for (size_t i = 0; i < results; i++)
        expected[i] = tally_result(&tallies[i], reduction);
    test_model *m =
        one_node(18, _i % 7 == 6 ? MINFER_FLOAT64 : MINFER_FLOAT32, shape_text(dims, rank),
                 NUMBERS(values, count),
                 text("y = Reduce%s(x, %s)", reductions[reduction], list_text(axes, axis_count)));
    expect(m, "y", shape_text(out_dims, rank), NUMBERS(expected, results));
    expect_same_everywhere(m);
}

TEST(a_long_sum_keeps_its_digits) {
    test_model *m = one_node(13, MINFER_FLOAT32, "100000x3", ALL(0.1), "y = ReduceSum(x, [0])");
    expect(m, "y", "1x3", ALL(10000));
    expect_same_everywhere(m);
}

TEST(integers_are_reduced_exactly) {
    const test_data data = VALUES(-100, 120, 127, -128);
    expect(one_node(18, MINFER_INT8, "2x2", data, "y = ReduceMax(x, [0])"), "y", "1x2",
           VALUES(127, 120));
    expect(one_node(18, MINFER_INT32, "2x2", data, "y = ReduceL1(x) keepdims=0"), "y", "",
           VALUES(475));
    expect(one_node(11, MINFER_INT32, "2", ALL(2000000000), "y = ReduceMean(x) axes=[0]"), "y", "1",
           VALUES(2000000000));
    expect(one_node(20, MINFER_BOOL, "2x2", VALUES(1, 0, 1, 1), "y = ReduceMin(x, [1])"), "y",
           "2x1", VALUES(0, 1));
}

TEST(an_empty_axis_gives_the_identity) {
    expect(counting_node(18, "2x0", "y = ReduceProd(x, [1])"), "y", "2x1", ALL(1));
    expect(counting_node(18, "2x0", "y = ReduceMax(x, [1])"), "y", "2x1",
           VALUES(-INFINITY, -INFINITY));
    expect(one_node(18, MINFER_INT8, "0", EMPTY, "y = ReduceMin(x)"), "y", "1", VALUES(127));
}

TEST(the_mean_of_nothing_is_zero) {
    static const minfer_dtype dtypes[] = {MINFER_FLOAT32, MINFER_FLOAT64, MINFER_FLOAT16,
                                          MINFER_INT32};
    for (size_t i = 0; i < MF_COUNT_OF(dtypes); i++)
        expect(one_node(18, dtypes[i], "0x20", EMPTY, "y = ReduceMean(x, [0])"), "y", "1x20",
               ALL(0));
    expect(counting_node(18, "1x2x0x3", "y = ReduceMean(x, [2,3])"), "y", "1x2x1x1", ALL(0));
    test_model *m = counting_node(18, "0x2", "y = NegativeLogLikelihoodLoss(x, labels)");
    weight(m, "labels", MINFER_INT64, "0", EMPTY);
    expect(m, "y", "", ALL(0));
}

TEST(no_axes_can_mean_no_reduction) {
    expect(counting_node(18, "3", "y = ReduceSumSquare(x) noop_with_empty_axes=1"), "y", "3",
           VALUES(0, 1, 4));
}

TEST(log_sum_exp_takes_large_and_infinite_values) {
    expect(one_node(18, MINFER_FLOAT32, "2x2", VALUES(1000, 1000, -INFINITY, -INFINITY),
                    "y = ReduceLogSumExp(x, [1])"),
           "y", "2x1", VALUES(1000 + log(2), -INFINITY));
}

/* The standard's function computes in float64 and casts back: 3.92 is 3, and -2.45 is -2. */
TEST(log_sum_exp_of_integers_is_truncated) {
    expect(one_node(18, MINFER_INT32, "2x4", VALUES(1, 2, 3, 3, -3, -4, -4, -9),
                    "y = ReduceLogSumExp(x, [1])"),
           "y", "2x1", VALUES(3, -2));
}

TEST(reductions_follow_channels_last) {
    expect_same_in_both_layouts(18, "2x19x9x11", "y = ReduceMean(x, [2,3])", 19);
    expect_same_in_both_layouts(18, "2x19x9x11", "y = ReduceMax(x, [1])", 1);
    expect_same_in_both_layouts(18, "2x19x9x11", "y = CumSum(x, 1)", 19);
}

TEST_EACH(running_totals_go_either_way, 3) {
    const minfer_dtype dtype = (minfer_dtype[]){MINFER_FLOAT32, MINFER_FLOAT64, MINFER_INT64}[_i];
    const test_data data = COUNTING_FROM(1);
    expect(one_node(26, dtype, "2x3", data, "y = CumSum(x, -1)"), "y", "2x3",
           VALUES(1, 3, 6, 4, 9, 15));
    expect(one_node(26, dtype, "3x2", data, "y = CumSum(x, 0) exclusive=1 reverse=1"), "y", "3x2",
           VALUES(8, 10, 5, 6, 0, 0));
    expect(one_node(26, dtype, "4", data, "y = CumProd(x, 0) exclusive=1"), "y", "4",
           VALUES(1, 1, 2, 6));
    expect(one_node(26, dtype, "4", data, "y = CumProd(x, 0) reverse=1"), "y", "4",
           VALUES(24, 24, 12, 4));
}

TEST(det_pivots) {
    expect(one_node(22, MINFER_FLOAT32, "2x3x3",
                    VALUES(0, 2, 1, 3, 0, 0, 1, 1, 4, 1, 2, 3, 2, 4, 6, 0, 1, 1), "y = Det(x)"),
           "y", "2", VALUES(-21, 0));
}

TEST(the_mean_loss_divides_by_the_weights_that_count) {
    const char *line = "y = NegativeLogLikelihoodLoss(x, [1,-100,0], [1.0,3]) ignore_index=-100";
    expect(counting_node(13, "3x2", line), "y", "", VALUES(-7.0 / 4));
    expect(counting_node(13, "3x2", text("%s reduction=none", line)), "y", "3", VALUES(-3, 0, -4));
    expect(counting_node(13, "2x2", "y = SoftmaxCrossEntropyLoss(x, [0,0]) reduction=sum"), "y", "",
           VALUES(2 * log(1 + M_E)));
}

TEST(mistakes_are_named) {
    expect_error(counting_node(18, "2x3", "y = ReduceSum(x, [2])"), "axis 2");
    expect_error(counting_node(18, "2x3", "y = CumSum(x, -3)"), "axis -3");
    expect_error(counting_node(18, "2x3", "y = Det(x)"), "square");
    expect_error(counting_node(18, "2x3", "y = NegativeLogLikelihoodLoss(x, [0,3])"), "label 3");
    expect_error(counting_node(18, "2x3", "y = SoftmaxCrossEntropyLoss(x, [0])"), "do not fit");
}
