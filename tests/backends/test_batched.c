/* The public batched matrix product, against a plain sum on every instruction set. */
#include "tests/backends/kernel_tests.h"

typedef struct problem {
    size_t m, k, n;
    size_t a_batch[2], b_batch[2];
    minfer_dtype dtype;
    uint32_t flags;
    bool constant;

    int64_t a_dims[4], b_dims[4];
    void *a, *b;
    double *expected;
    size_t count; /* of C's elements */
} problem;

static double standard_normal(void) {
    return sqrt(-2 * log(random_real(1e-9, 1))) * cos(random_real(0, 2 * M_PI));
}

static double *random_operand(const problem *task, size_t count, void **data) {
    double *numbers = random_numbers(count, 0.1, 1);
    for (size_t i = 0; task->dtype == MINFER_FLOAT16 && i < count; i++)
        numbers[i] = standard_normal();
    *data = stored_as(task->dtype, numbers, count);
    return numbers;
}

static void set_dims(int64_t dims[4], size_t batch[2], size_t rows, size_t columns, bool swapped) {
    for (size_t i = 0; i < 2; i++)
        dims[i] = (int64_t)(batch[i] = mf_max(batch[i], 1));
    dims[2 + swapped] = (int64_t)rows;
    dims[3 - swapped] = (int64_t)columns;
}

static size_t matrix_at(const size_t batch[2], size_t outer, size_t inner) {
    return outer % batch[0] * batch[1] + inner % batch[1];
}

static problem with_data(problem task) {
    const size_t m = task.m, k = task.k, n = task.n;
    const bool turn_a = task.flags & MINFER_TRANSPOSE_A, turn_b = task.flags & MINFER_TRANSPOSE_B;
    set_dims(task.a_dims, task.a_batch, m, k, turn_a);
    set_dims(task.b_dims, task.b_batch, k, n, turn_b);
    const double *a = random_operand(&task, task.a_batch[0] * task.a_batch[1] * m * k, &task.a);
    const double *b = random_operand(&task, task.b_batch[0] * task.b_batch[1] * k * n, &task.b);
    const size_t inners = mf_max(task.a_batch[1], task.b_batch[1]);
    task.count = mf_max(task.a_batch[0], task.b_batch[0]) * inners * m * n;
    task.expected = test_alloc(task.count, sizeof(double));
    for (size_t at = 0; at < task.count; at++) {
        const size_t index = at / (m * n), row = at / n % m, column = at % n;
        const double *left = a + matrix_at(task.a_batch, index / inners, index % inners) * m * k;
        const double *right = b + matrix_at(task.b_batch, index / inners, index % inners) * k * n;
        for (size_t i = 0; i < k; i++)
            task.expected[at] += left[turn_a ? i * m + row : row * k + i] *
                                 right[turn_b ? column * k + i : i * n + column];
    }
    return task;
}

static void free_matmul(void *matmul) {
    minfer_matmul_free(matmul);
}

static minfer_matmul *new_matmul(const problem *task, const minfer_options *options) {
    minfer_matmul *matmul;
    assert_ok(minfer_matmul_new(task->dtype, task->flags, options, &matmul));
    at_test_end(free_matmul, matmul);
    if (task->constant)
        assert_ok(minfer_matmul_set_constant_b(matmul, task->b_dims, 4, task->b));
    return matmul;
}

/* Reshapes and sets up, and gives C. */
static void *record(minfer_matmul *matmul, const problem *task) {
    size_t bytes, alignment;
    assert_ok(minfer_matmul_reshape(matmul, task->a_dims, 4, task->b_dims, 4, &bytes, &alignment));
    ck_assert_uint_eq(bytes % alignment, 0);
    void *c = blank(task->dtype, task->count);
    assert_ok(minfer_matmul_setup(matmul, bytes ? blank(MINFER_UINT8, bytes) : NULL, task->a,
                                  task->constant ? NULL : task->b, c));
    return c;
}

static void *multiply(const problem *task, const minfer_options *options) {
    minfer_matmul *matmul = new_matmul(task, options);
    void *c = record(matmul, task);
    assert_ok(minfer_matmul_run(matmul));
    return c;
}

static void check_result(const char *isa, const problem *task, const void *c) {
    double *actual = numbers_of(task->dtype, c, task->count);
    for (size_t i = 0; i < task->count; i++) {
        const double expected = task->expected[i];
        const double most =
            task->dtype == MINFER_FLOAT16 ? 1e-2 * fmax(1, fabs(expected)) : 1e-4 * expected;
        if (!(fabs(actual[i] - expected) <= most))
            ck_abort_msg("%s, %zu x %zu x %zu, flags %u: element %zu is %g, not %g", isa, task->m,
                         task->k, task->n, task->flags, i, actual[i], expected);
    }
}

static void check_everywhere(problem task) {
    task = with_data(task);
    EACH_ISA (kernels)
        check_result(mf_isa_name(kernels->isa), &task, multiply(&task, options_for(kernels, 1)));
}

/* The low bits of a row choose the transpositions, the type and whether B is constant. */
static problem form_of(int row, size_t m, size_t k, size_t n) {
    guard_starts(random_int(0, 1));
    return (problem){m,
                     k,
                     n,
                     .dtype = row & 4 ? MINFER_FLOAT16 : MINFER_FLOAT32,
                     .flags = (uint32_t)row & 3,
                     .constant = row & 8};
}

static size_t random_size(void) {
    return random_int(0, 5) == 0 ? 1 : (size_t)random_int(1, random_int(0, 1) ? 20 : 70);
}

TEST_EACH(any_sizes_transpositions_and_batches, 16 * 12) {
    random_seed((uint64_t)_i);
    const size_t m = random_size(), k = random_size(), n = random_size();
    problem task = form_of(_i, m, k, n);
    for (size_t axis = 0; axis < 2 && m * k * n < 8000; axis++) {
        const size_t count = (size_t)random_int(1, 3);
        task.a_batch[axis] = random_int(0, 2) ? count : 1;
        task.b_batch[axis] = random_int(0, 2) ? count : 1;
    }
    check_everywhere(task);
}

/* Each is just large enough to be divided into several slices, or several tasks of columns or of
 * rows. */
static const size_t long_sides[][3] = {{19, 1030, 35}, {20, 33, 1100}, {530, 520, 3},
                                       {1, 130, 600},  {600, 130, 1},  {1, 1, 1}};

TEST_EACH(long_sides_are_cut_into_blocks, 16 * MF_COUNT_OF(long_sides)) {
    random_seed((uint64_t)_i);
    const size_t *sizes = long_sides[_i / 16];
    check_everywhere(form_of(_i, sizes[0], sizes[1], sizes[2]));
}

TEST_EACH(the_thread_count_changes_no_bit, 16) {
    static const size_t shapes[][3] = {{50, 530, 70}, {20, 90, 700}, {700, 500, 1}, {150, 90, 100}};
    const size_t *sizes = shapes[(_i + _i / 4) % 4];
    const problem task = with_data(form_of(_i, sizes[0], sizes[1], sizes[2]));
    EACH_ISA (kernels) {
        const void *alone = multiply(&task, options_for(kernels, 1));
        check_result(mf_isa_name(kernels->isa), &task, alone);
        ck_assert(memcmp(multiply(&task, options_for(kernels, 3)), alone,
                         task.count * mf_dtype_size(task.dtype)) == 0);
    }
}

TEST_EACH(a_recorded_plan_replayed_on_new_data_equals_a_fresh_run, 8 * 2) {
    const problem form = _i < 8 ? form_of(_i, 9, 7, 17) : form_of(_i % 8, 30, 600, 60);
    const problem first = with_data(form), second = with_data(form);
    const size_t size = mf_dtype_size(form.dtype);
    minfer_matmul *matmul = new_matmul(&first, NULL);
    const void *c = record(matmul, &first);
    assert_ok(minfer_matmul_run(matmul));
    check_result("recorded", &first, c);
    memcpy(first.a, second.a, form.m * form.k * size);
    memcpy(first.b, second.b, form.k * form.n * size);
    assert_ok(minfer_matmul_run(matmul));
    check_result("replayed", &second, c);
    ck_assert(memcmp(c, multiply(&second, NULL), second.count * size) == 0);
}

static bool forbid_allocation(size_t bytes) {
    ck_abort_msg("%zu bytes were allocated", bytes);
    return false;
}

TEST(reshape_and_setup_may_be_repeated_and_nothing_allocates) {
    const problem tasks[] = {with_data(form_of(1, 40, 600, 60)), with_data(form_of(1, 3, 2, 1)),
                             with_data(form_of(1, 16, 16, 16))};
    minfer_matmul *matmul = new_matmul(&tasks[0], NULL);
    mf_allocation_hook = forbid_allocation;
    for (size_t i = 0; i < 2 * MF_COUNT_OF(tasks); i++) {
        const void *c = record(matmul, &tasks[i % 3]);
        assert_ok(minfer_matmul_run(matmul));
        check_result("repeated", &tasks[i % 3], c);
    }
}

static minfer_status reshape(minfer_matmul *matmul, const int64_t a[3], const int64_t b[3]) {
    size_t bytes, alignment;
    return minfer_matmul_reshape(matmul, a, 3, b, 3, &bytes, &alignment);
}

TEST(shapes_that_make_no_sense_are_explained) {
    const int64_t huge = INT64_C(1) << 40, wide = MF_MAX_BYTES / 64;
    minfer_matmul *matmul = new_matmul(&(problem){.dtype = MINFER_FLOAT32}, NULL);
    assert_error(reshape(matmul, (int64_t[]){1, 2, 3}, (int64_t[]){1, 4, 5}),
                 "inner sizes 3 and 4");
    assert_error(reshape(matmul, (int64_t[]){2, 2, 3}, (int64_t[]){3, 3, 5}), "2 and 3",
                 "broadcast");
    assert_error(reshape(matmul, (int64_t[]){1, 2, 3}, (int64_t[]){1, 3, -1}), "of B is -1");
    assert_error(reshape(matmul, (int64_t[]){1, huge, huge}, (int64_t[]){1, huge, 1}),
                 "A is too large");
    assert_error(reshape(matmul, (int64_t[]){wide, 1, 1}, (int64_t[]){1, 1, wide}),
                 "C is too large");
    assert_error(minfer_matmul_set_constant_b(matmul, &huge, 1, &huge), "2 to 8 dimensions");
    assert_error(minfer_matmul_new(MINFER_INT8, 0, NULL, &matmul), "not int8");
    assert_error(minfer_matmul_new(MINFER_FLOAT32, 8, NULL, &matmul), "unknown flags");
    ck_assert_ptr_null(matmul);
}

TEST(the_steps_must_come_in_order) {
    const problem task = with_data(form_of(0, 40, 600, 60));
    minfer_matmul *matmul = new_matmul(&task, NULL);
    assert_error(minfer_matmul_setup(matmul, NULL, task.a, task.b, task.a), "reshape first");
    assert_error(minfer_matmul_run(matmul), "set-up first");
    char *c = record(matmul, &task);
    assert_error(minfer_matmul_setup(matmul, NULL, task.a, task.b, c), "workspace");
    assert_error(minfer_matmul_setup(matmul, c + 4, task.a, task.b, c), "aligned to 64");
    assert_error(minfer_matmul_setup(matmul, c, task.a, NULL, c), "B is null");
    assert_error(minfer_matmul_run(matmul), "set-up first");
    record(matmul, &task);
    assert_ok(reshape(matmul, task.a_dims + 1, task.b_dims + 1));
    assert_error(minfer_matmul_run(matmul), "set-up first");
}
