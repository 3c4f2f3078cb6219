/* Range, EyeLike, ConstantOfShape, Dropout and the random operators. */
#include "tests/support/model.h"
#include "tests/support/test.h"

enum {
    DRAWS = 20000
};

static test_model *model_of(const char *operation) {
    test_model *m = new_model(17);
    node(m, "y = %s", operation);
    output(m, "y");
    return m;
}

/* Expects each row of the output y to have this mean of its elements' powers, to within `slack`. */
static void expect_moment(test_model *m, int power, const char *rows, test_data mean,
                          double slack) {
    node(m, "real%d = Cast(y) to=%d", power, MINFER_FLOAT64);
    node(m, "power%d = Pow(real%d, %d)", power, power, power);
    node(m, "moment%d = ReduceMean(power%d) axes=[-1] keepdims=0", power, power);
    output(m, text("moment%d", power));
    tolerance(m, 0, slack);
    expect(m, text("moment%d", power), rows, mean);
}

TEST(range_counts_in_either_direction) {
    expect(model_of("Range(10, 3, -3)"), "y", "3", VALUES(10, 7, 4));
    expect(model_of("Range(10, 3, 3)"), "y", "0", EMPTY);
    expect(model_of("Range(0.0, 1.0, 0.3)"), "y", "4", VALUES(0, 0.3, 0.6, 0.9));
}

TEST_EACH(long_ranges_of_integers_are_shared_among_threads, 3) {
    enum {
        COUNT = 20003
    };
    const minfer_dtype dtype = (minfer_dtype[]){MINFER_INT16, MINFER_INT32, MINFER_INT64}[_i];
    double *expected = test_alloc(COUNT, sizeof(double));
    for (size_t i = 0; i < COUNT; i++)
        expected[i] = 30000 - 3 * (double)i;
    test_model *m = model_of("Range(start, limit, delta)");
    input(m, "start", dtype, "");
    weight(m, "limit", dtype, "", ALL(30000 - 3 * COUNT));
    weight(m, "delta", dtype, "", ALL(-3));
    feed(m, "start", "", ALL(30000));
    option(m, "threads", "3");
    expect(m, "y", text("%d", COUNT), NUMBERS(expected, COUNT));
}

TEST(an_endless_range_is_refused) {
    expect_error(model_of("Range(0, 3, 0)"), "delta is zero");
    expect_error(model_of("Range(0.0, 1.0e30, 1.0)"), "elements");
}

TEST(eye_like_takes_any_diagonal) {
    test_model *m = model_of("EyeLike(x) k=-1");
    input(m, "x", MINFER_INT32, "3x2");
    expect(m, "y", "3x2", VALUES(0, 0, 1, 0, 0, 1));
}

/* numpy.random.RandomState(7).uniform(size=4) */
TEST(a_seed_gives_numpys_numbers_and_runs_go_on) {
    test_model *m = model_of("RandomUniformLike(x) seed=7.0");
    input(m, "x", MINFER_FLOAT32, "2");
    expect(m, "y", "2", VALUES(0.07630829, 0.77991879));
    feed(m, "x", "2", RANDOM);
    expect(m, "y", "2", VALUES(0.43840923, 0.72346518));
}

/* The generator makes 312 numbers at a time. */
TEST(later_numbers_are_numpys_to_the_last_bit) {
    const double *y =
        result_numbers(model_of("RandomUniform() seed=7.0 dtype=11 shape=[1001]"), "y");
    assert_close_doubles(
        "y", (double[]){y[113], y[311], y[312], y[1000]},
        (double[]){0.6077707514438672, 0.8344787191622668, 0.8690583863056699, 0.08378587007198324},
        4, 0, 0);
}

TEST(constant_of_shape_repeats_its_value) {
    expect(model_of("ConstantOfShape([3])"), "y", "3", ALL(0));
    test_model *m = new_model(17);
    weight(m, "seven", MINFER_INT32, "1", ALL(7));
    node(m, "y = ConstantOfShape([2,3]) value=$seven");
    output(m, "y");
    expect_dtype(m, "y", MINFER_INT32);
    expect(m, "y", "2x3", ALL(7));
}

TEST_EACH(normal_numbers_have_their_moments, 2) {
    const char *call = _i ? "RandomNormalLike(x)" : text("RandomNormal() shape=[%d]", DRAWS);
    test_model *m = model_of(text("%s mean=1.0 scale=2.0 seed=1.0", call));
    input(m, "x", MINFER_FLOAT32, text("%d", DRAWS));
    expect_moment(m, 1, "", ALL(1), 0.06);
    expect_moment(m, 2, "", ALL(5), 0.2);
}

TEST(uniform_numbers_have_their_moments) {
    test_model *m = model_of(text("RandomUniform() shape=[%d] low=2.0 high=4.0 seed=1.0", DRAWS));
    expect_moment(m, 1, "", ALL(3), 0.02);
    expect_moment(m, 2, "", ALL(28.0 / 3), 0.1);
}

TEST(bernoulli_follows_its_probabilities) {
    test_model *m = model_of("Bernoulli(p) seed=1.0 dtype=9");
    weight(m, "p", MINFER_FLOAT32, text("%d", DRAWS), ALL(0.2));
    expect_dtype(m, "y", MINFER_BOOL);
    expect_moment(m, 1, "", ALL(0.2), 0.012);
}

/* The first row draws class 0 or 2, the second three times as often. The other row draws class 1.
 */
TEST(multinomial_follows_its_logits) {
    test_model *m = model_of(text("Multinomial(logits) sample_size=%d seed=1.0", DRAWS));
    weight(m, "logits", MINFER_FLOAT32, "2x3",
           VALUES(900, -INFINITY, 900 + log(3), -INFINITY, 0, -INFINITY));
    expect_moment(m, 1, "2", VALUES(1.5, 1), 0.025);
    const double *classes = result_numbers(m, "y");
    size_t impossible = 0;
    for (size_t i = 0; i < DRAWS; i++)
        impossible += classes[i] == 1 || classes[DRAWS + i] != 1;
    ck_assert_uint_eq(impossible, 0);
}

TEST(dropout_trains_only_when_asked) {
    test_model *m = model_of("Dropout(x, 0.5, training) seed=7");
    input(m, "x", MINFER_FLOAT32, "4");
    input(m, "training", MINFER_BOOL, "");
    feed(m, "x", "4", COUNTING_FROM(1));
    feed(m, "training", "", ALL(0));
    expect(m, "y", "4", COUNTING_FROM(1));
    feed(m, "training", "", ALL(1));
    expect(m, "y", "4", VALUES(0, 4, 0, 8));
}
