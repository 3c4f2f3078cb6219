/* Products of halves with the precision "f16", which a CPU with that arithmetic sums in halves. */
#include "core/convert.h"
#include "minfer_kernels.h"
#include "tests/support/test.h"

typedef struct product {
    uint32_t flags;
    bool constant_b;
    size_t m, k, n;
    const double *a, *b; /* as they are stored */
} product;

static void *to_halves(const double *numbers, size_t count) {
    void *halves = guarded(2 * count);
    mf_convert(MINFER_FLOAT64, numbers, MINFER_FLOAT16, halves, count);
    return halves;
}

static double *from_halves(const void *halves, size_t count) {
    double *numbers = test_alloc(count, sizeof *numbers);
    mf_convert(MINFER_FLOAT16, halves, MINFER_FLOAT64, numbers, count);
    return numbers;
}

static double *multiply(const product *task) {
    const bool turn_a = task->flags & MINFER_TRANSPOSE_A, turn_b = task->flags & MINFER_TRANSPOSE_B;
    const int64_t m = (int64_t)task->m, k = (int64_t)task->k, n = (int64_t)task->n;
    const int64_t a_dims[] = {turn_a ? k : m, turn_a ? m : k};
    const int64_t b_dims[] = {turn_b ? n : k, turn_b ? k : n};
    void *b = to_halves(task->b, task->k * task->n), *c = guarded(2 * task->m * task->n);
    minfer_options *options = minfer_options_new();
    assert_ok(minfer_options_set(options, "precision", "f16"));
    minfer_matmul *matmul;
    assert_ok(minfer_matmul_new(MINFER_FLOAT16, task->flags, options, &matmul));
    minfer_options_free(options);
    if (task->constant_b)
        assert_ok(minfer_matmul_set_constant_b(matmul, b_dims, 2, b));
    size_t bytes, alignment;
    assert_ok(minfer_matmul_reshape(matmul, a_dims, 2, b_dims, 2, &bytes, &alignment));
    assert_ok(
        minfer_matmul_setup(matmul, guarded(bytes), to_halves(task->a, task->m * task->k), b, c));
    assert_ok(minfer_matmul_run(matmul));
    minfer_matmul_free(matmul);
    return from_halves(c, task->m * task->n);
}

static double *exact_product(const product *task) {
    const bool turn_a = task->flags & MINFER_TRANSPOSE_A, turn_b = task->flags & MINFER_TRANSPOSE_B;
    double *c = test_alloc(task->m * task->n, sizeof *c);
    for (size_t i = 0; i < task->m; i++)
        for (size_t j = 0; j < task->n; j++)
            for (size_t at = 0; at < task->k; at++)
                c[i * task->n + j] += task->a[turn_a ? at * task->m + i : i * task->k + at] *
                                      task->b[turn_b ? j * task->k + at : at * task->n + j];
    return c;
}

static double *whole_numbers(size_t count, int low, int high) {
    double *numbers = test_alloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (double)random_int(low, high);
    return numbers;
}

/* Halves hold every whole number up to 2048, so no order of summing rounds. */
TEST_EACH(small_whole_numbers_are_exact_in_every_transposition, 64) {
    random_seed((uint64_t)_i);
    product task = {(uint32_t)_i % 4, _i / 4 % 2, (size_t)random_int(1, 14),
                    (size_t)random_int(1, 200), (size_t)random_int(1, 70)};
    task.a = whole_numbers(task.m * task.k, -3, 3);
    task.b = whole_numbers(task.k * task.n, -3, 3);
    assert_close_doubles(text("%zu x %zu x %zu", task.m, task.k, task.n), multiply(&task),
                         exact_product(&task), task.m * task.n, 0, 0);
}

/* A sum that stayed in halves would stop growing at 2048. */
TEST(long_sums_are_widened) {
    product task = {.m = 7, .k = 6000, .n = 9};
    task.a = whole_numbers(task.m * task.k, 1, 1);
    task.b = whole_numbers(task.k * task.n, 1, 1);
    assert_close_doubles("sums of ones", multiply(&task), exact_product(&task), task.m * task.n, 0,
                         0);
}

static double *normal_halves(size_t count) {
    double *numbers = test_alloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = sqrt(-2 * log(random_real(1e-9, 1))) * cos(random_real(0, 2 * M_PI));
    return from_halves(to_halves(numbers, count), count);
}

/* The square root of K is the size of a typical result. */
TEST_EACH(the_error_stays_a_small_share_of_a_typical_result, 4) {
    product task = {.m = 12, .k = (size_t)32 << 2 * _i, .n = 32};
    task.a = normal_halves(task.m * task.k);
    task.b = normal_halves(task.k * task.n);
    assert_close_doubles(text("K of %zu", task.k), multiply(&task), exact_product(&task),
                         task.m * task.n, 0, 1e-2 * sqrt((double)task.k));
}
