/* Range, EyeLike, Dropout and the random operators. */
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

static double mean_power(const double *values, size_t count, int power) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += pow(values[i], power);
    return sum / (double)count;
}

TEST(range_counts_in_either_direction) {
    expect(model_of("Range(10, 3, -3)"), "y", "3", VALUES(10, 7, 4));
    expect(model_of("Range(10, 3, 3)"), "y", "0", EMPTY);
    expect(model_of("Range(0.0, 1.0, 0.3)"), "y", "4", VALUES(0, 0.3, 0.6, 0.9));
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

TEST(distributions_have_their_moments) {
    const double *normal = result_numbers(
        model_of(text("RandomNormal() shape=[%d] mean=1.0 scale=2.0 seed=1.0", DRAWS)), "y");
    ck_assert_double_eq_tol(mean_power(normal, DRAWS, 1), 1, 0.06);
    ck_assert_double_eq_tol(mean_power(normal, DRAWS, 2), 5, 0.2);
    const double *uniform = result_numbers(
        model_of(text("RandomUniform() shape=[%d] low=2.0 high=4.0 seed=1.0", DRAWS)), "y");
    ck_assert_double_eq_tol(mean_power(uniform, DRAWS, 1), 3, 0.02);
}

TEST(bernoulli_follows_its_probabilities) {
    test_model *m = model_of("Bernoulli(p) seed=1.0 dtype=9");
    weight(m, "p", MINFER_FLOAT32, text("%d", DRAWS), ALL(0.2));
    expect_dtype(m, "y", MINFER_BOOL);
    ck_assert_double_eq_tol(mean_power(result_numbers(m, "y"), DRAWS, 1), 0.2, 0.012);
}

TEST(multinomial_follows_its_logits) {
    test_model *m = model_of(text("Multinomial(logits) sample_size=%d seed=1.0", DRAWS));
    weight(m, "logits", MINFER_FLOAT32, "2x3",
           VALUES(900, -INFINITY, 900 + log(3), -INFINITY, 0, -INFINITY));
    const double *classes = result_numbers(m, "y");
    ck_assert_double_eq_tol(mean_power(classes, DRAWS, 1), 1.5, 0.025);
    ck_assert_double_eq(mean_power(classes, DRAWS, 2), 2 * mean_power(classes, DRAWS, 1));
    ck_assert_double_eq(mean_power(classes + DRAWS, DRAWS, 2), 1);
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
