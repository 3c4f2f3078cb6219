/* The public batch-reduce GEMM, against a plain sum on every instruction set. */
#include "tests/backends/kernel_tests.h"

enum {
    MOST_BLOCKS = 70
};

static const minfer_dtype types[][2] = {
    {MINFER_FLOAT32, MINFER_FLOAT32}, {MINFER_BFLOAT16, MINFER_BFLOAT16},
    {MINFER_UINT8, MINFER_INT8},      {MINFER_INT8, MINFER_UINT8},
    {MINFER_INT8, MINFER_INT8},       {MINFER_UINT8, MINFER_UINT8}};

typedef struct problem {
    size_t m, k, n, lda, ldb, ldc, count;
    const minfer_dtype *types;
    minfer_order order;
    float alpha, beta;
    bool strided, padded;
} problem;

/* A stored matrix: lines that are `ld` elements apart, the last of which has no gap after it. */
typedef struct matrix {
    minfer_dtype dtype;
    size_t rows, columns, ld;
    bool by_rows;
    size_t group; /* of consecutive lines that are interleaved */
} matrix;

static size_t place(const matrix *of, size_t row, size_t column) {
    const size_t line = of->by_rows ? row : column, along = of->by_rows ? column : row;
    return (line / of->group * of->ld + along) * of->group + line % of->group;
}

static size_t extent(const matrix *of) {
    return mf_round_up(place(of, of->rows - 1, of->columns - 1) + 1, of->group);
}

static double random_element(minfer_dtype dtype) {
    const int least = dtype == MINFER_UINT8 ? 0 : -128;
    const int64_t whole = least + (random_int(0, 1) ? 255 * random_int(0, 1) : random_int(0, 255));
    return (double)whole / (dtype == MINFER_FLOAT32 || dtype == MINFER_BFLOAT16 ? 128 : 1);
}

static double *random_blocks(const matrix *form, size_t count) {
    double *numbers = test_alloc(count * extent(form), sizeof *numbers);
    for (size_t block = 0; block < count; block++)
        for (size_t row = 0; row < form->rows; row++)
            for (size_t column = 0; column < form->columns; column++)
                numbers[block * extent(form) + place(form, row, column)] =
                    random_element(form->dtype);
    return numbers;
}

static void free_brgemm(void *brgemm) {
    minfer_brgemm_free(brgemm);
}

static minfer_brgemm *describe(const problem *task, const minfer_options *options) {
    minfer_brgemm *brgemm;
    assert_ok(minfer_brgemm_new(task->types[0], task->types[1], task->m, task->k, task->n, options,
                                &brgemm));
    at_test_end(free_brgemm, brgemm);
    assert_ok(minfer_brgemm_set_layout(brgemm, task->order, task->lda, task->ldb, task->ldc));
    assert_ok(minfer_brgemm_set_scaling(brgemm, task->alpha, task->beta));
    return brgemm;
}

typedef struct operands {
    matrix a, b, c;
    double *a_numbers, *b_numbers, *c_numbers;
    size_t top[MOST_BLOCKS], bottom[MOST_BLOCKS];
    const void *a_list[MOST_BLOCKS], *b_list[MOST_BLOCKS];
} operands;

/* Padded rows hold NaN or -1. Those of a row-major A in a list lie in the guard page. */
static void store_blocks(const problem *task, operands *in) {
    const size_t size = mf_dtype_size(in->a.dtype), a_count = extent(&in->a),
                 b_count = extent(&in->b);
    char *a = stored_as(in->a.dtype, in->a_numbers, task->count * a_count);
    const char *b = stored_as(in->b.dtype, in->b_numbers, task->count * b_count);
    for (size_t i = 0; i < task->count; i++, a += a_count * size, b += b_count * size) {
        in->a_list[i] = a;
        in->b_list[i] = b;
        for (size_t at = 0; task->padded && at < task->m * task->k; at++)
            if (at / task->k < in->top[i] || at / task->k + in->bottom[i] >= task->m)
                memset(a + place(&in->a, at / task->k, at % task->k) * size, 0xff, size);
        if (task->padded && in->a.by_rows && in->top[i] + in->bottom[i] < task->m) {
            const size_t first = place(&in->a, in->top[i], 0);
            const size_t live = place(&in->a, task->m - in->bottom[i] - 1, task->k) - first;
            const char *copy = memcpy(blank(in->a.dtype, live), a + first * size, live * size);
            in->a_list[i] = copy - first * size;
        }
    }
}

static operands random_operands(const problem *task) {
    const bool by_rows = task->order == MINFER_ROW_MAJOR;
    const size_t group = 4 / mf_dtype_size(task->types[0]);
    operands in = {
        {task->types[0], task->m, task->k, task->lda, by_rows, by_rows ? 1 : group},
        {task->types[1], task->k, task->n, task->ldb, by_rows, by_rows ? group : 1},
        {group == 4 ? MINFER_INT32 : MINFER_FLOAT32, task->m, task->n, task->ldc, by_rows, 1}};
    in.a_numbers = random_blocks(&in.a, task->count);
    in.b_numbers = random_blocks(&in.b, task->count);
    in.c_numbers = random_blocks(&in.c, 1);
    for (size_t i = 0; task->beta == 0 && i < extent(&in.c); i++)
        in.c_numbers[i] = group == 4 ? -1.0 : NAN;
    for (size_t i = 0; task->padded && i < task->count; i++) {
        in.top[i] = (size_t)random_int(0, 3);
        in.bottom[i] = (size_t)random_int(0, 2);
    }
    store_blocks(task, &in);
    return in;
}

/* All of C's buffer, whose gaps must stay as they are. */
static double *expected_result(const problem *task, const operands *in) {
    double *c = numbers_of(MINFER_FLOAT64, in->c_numbers, extent(&in->c));
    for (size_t row = 0; row < task->m; row++) {
        for (size_t column = 0; column < task->n; column++) {
            double sum = 0, *to = &c[place(&in->c, row, column)];
            for (size_t i = 0; i < task->count; i++) {
                const double *a = in->a_numbers + i * extent(&in->a),
                             *b = in->b_numbers + i * extent(&in->b);
                for (size_t k = 0;
                     row >= in->top[i] && row + in->bottom[i] < task->m && k < task->k; k++)
                    sum += a[place(&in->a, row, k)] * b[place(&in->b, k, column)];
            }
            *to = task->alpha * sum + (task->beta == 0 ? 0 : task->beta * *to);
            *to = in->c.dtype == MINFER_INT32 ? rint(*to) : *to;
        }
    }
    return c;
}

static void check_everywhere(problem task) {
    guard_starts(random_int(0, 1));
    const operands in = random_operands(&task);
    const double *expected = expected_result(&task, &in);
    const size_t count = extent(&in.c), size = mf_dtype_size(in.a.dtype);
    const double tolerance = in.c.dtype == MINFER_INT32 ? 0 : 1e-5;
    EACH_ISA (kernels) {
        minfer_brgemm *brgemm = describe(&task, options_for(kernels, 1));
        assert_ok(minfer_brgemm_finalize(brgemm));
        void *c = stored_as(in.c.dtype, in.c_numbers, count);
        if (task.strided)
            assert_ok(minfer_brgemm_run_strided(brgemm, task.count, in.a_list[0],
                                                (ptrdiff_t)(extent(&in.a) * size), in.b_list[0],
                                                (ptrdiff_t)(extent(&in.b) * size), c));
        else
            assert_ok(minfer_brgemm_run(brgemm, task.count, in.a_list, in.b_list,
                                        task.padded ? in.top : NULL, task.padded ? in.bottom : NULL,
                                        c));
        assert_close_doubles(mf_isa_name(kernels->isa), numbers_of(in.c.dtype, c, count), expected,
                             count, tolerance, tolerance);
    }
}

/* Eighteen rows give every alpha and beta in both orders; the ways to give blocks take turns. */
static problem variant(int row, size_t type, const size_t sizes[6]) {
    problem task = {.m = sizes[0],
                    .n = sizes[2],
                    .k = sizes[4],
                    .count = (size_t)random_int(1, 3),
                    .types = types[type],
                    .order = row / 9 % 2 ? MINFER_COLUMN_MAJOR : MINFER_ROW_MAJOR,
                    .alpha = (float[]){1, 2, 2.5F}[row % 3],
                    .beta = (float)(row / 3 % 3),
                    .strided = (row + row / 3) % 3 == 1,
                    .padded = (row + row / 3) % 3 == 2};
    const bool by_rows = task.order == MINFER_ROW_MAJOR;
    task.lda = mf_max(sizes[1], by_rows ? task.k : task.m);
    task.ldb = mf_max(sizes[3], by_rows ? task.n : task.k);
    task.ldc = mf_max(sizes[5], by_rows ? task.n : task.m);
    return task;
}

/* M, lda, N, ldb, K, ldc. */
static const size_t float_sizes[][6] = {{1, 4, 1, 4, 1, 4},       {3, 3, 2, 6, 1, 3},
                                        {3, 8, 2, 5, 1, 2},       {30, 30, 20, 20, 10, 20},
                                        {64, 64, 64, 64, 64, 64}, {31, 61, 21, 51, 11, 81}};
static const size_t low_precision_sizes[][6] = {
    {4, 4, 4, 4, 4, 4}, {8, 12, 16, 32, 12, 56}, {64, 1024, 128, 512, 16, 256}};

TEST_EACH(float_cases, 18 * MF_COUNT_OF(float_sizes)) {
    random_seed((uint64_t)_i);
    check_everywhere(variant(_i, 0, float_sizes[_i / 18]));
}

TEST_EACH(low_precision_cases, 18 * 5 * MF_COUNT_OF(low_precision_sizes)) {
    random_seed((uint64_t)_i);
    check_everywhere(variant(_i, 1 + (size_t)_i / 18 % 5, low_precision_sizes[_i / 90]));
}

TEST_EACH(any_sizes_and_tails, 18 * 6) {
    random_seed((uint64_t)_i);
    size_t sizes[6];
    for (size_t i = 0; i < 6; i++)
        sizes[i] = (size_t)random_int(1, i == 2 ? 80 : 37);
    check_everywhere(variant(_i, (size_t)_i / 18, sizes));
}

TEST_EACH(no_blocks_many_blocks_and_tall_products, 3 * 6) {
    random_seed((uint64_t)_i);
    static const size_t sizes[][6] = {
        {5, 0, 9, 0, 3, 0}, {5, 0, 9, 0, 6, 0}, {100, 0, 5, 200, 300, 0}};
    problem task = variant(_i % 3 == 0 ? 3 : (int)random_int(0, 8), (size_t)_i / 3, sizes[_i % 3]);
    task.count = (size_t[]){0, MOST_BLOCKS, 2}[_i % 3];
    check_everywhere(task);
}

TEST(sums_of_255_by_minus_128_do_not_saturate) {
    enum {
        K = 256
    };
    const problem task = {1, K, 1, K, 1, 1, .types = types[2], .alpha = 1};
    const void *a = memset(guarded(K), 255, K), *b = memset(guarded(K), 0x80, K);
    EACH_ISA (kernels) {
        minfer_brgemm *brgemm = describe(&task, options_for(kernels, 1));
        int32_t c;
        assert_ok(minfer_brgemm_finalize(brgemm));
        assert_ok(minfer_brgemm_run(brgemm, 1, &a, &b, NULL, NULL, &c));
        ck_assert_int_eq(c, (intmax_t)K * 255 * -128);
    }
}

TEST_EACH(packing_gives_the_documented_form, 2 * 3) {
    const bool by_rows = _i % 2;
    const problem task = {37, 7, 37, 40, 40, 40, .types = types[_i / 2], .order = !by_rows};
    const minfer_dtype dtype = task.types[by_rows];
    const matrix plain = {dtype, 7, 37, 39, true, 1},
                 form = {dtype, 7, 37, 40, true, 4 / mf_dtype_size(dtype)};
    double *numbers = random_blocks(&plain, 1);
    const void *from = stored_as(dtype, numbers, extent(&plain));
    EACH_ISA (kernels) {
        minfer_brgemm *brgemm = describe(&task, options_for(kernels, 1));
        assert_ok(minfer_brgemm_finalize(brgemm));
        void *packed = guarded(minfer_brgemm_packed_bytes(brgemm));
        assert_ok(minfer_brgemm_pack(brgemm, from, plain.ld, packed));
        const double *actual = numbers_of(dtype, packed, extent(&form));
        size_t wrong = 0;
        for (size_t k = 0; k < mf_round_up(task.k, form.group); k++)
            for (size_t n = 0; n < task.n; n++)
                wrong +=
                    actual[place(&form, k, n)] != (k < task.k ? numbers[place(&plain, k, n)] : 0);
        ck_assert_uint_eq(wrong, 0);
    }
}

TEST(wrong_descriptions_are_explained) {
    const size_t huge = MF_MAX_BYTES / 64;
    minfer_brgemm *brgemm;
    assert_error(minfer_brgemm_new(MINFER_FLOAT32, MINFER_INT8, 1, 1, 1, NULL, &brgemm),
                 "float32 by int8");
    assert_error(minfer_brgemm_new(MINFER_INT8, MINFER_INT8, 1, 0, 1, NULL, &brgemm), "at least 1");
    assert_error(minfer_brgemm_new(MINFER_INT8, MINFER_INT8, huge, huge, 1, NULL, &brgemm),
                 "too large");
    ck_assert_ptr_null(brgemm);
    brgemm = describe(&(problem){2, 3, 4, 3, 4, 4, .types = types[0]}, NULL);
    assert_error(minfer_brgemm_set_layout(brgemm, MINFER_ROW_MAJOR, 2, 4, 4), "lda is 2",
                 "row of 3");
    assert_error(minfer_brgemm_set_layout(brgemm, MINFER_ROW_MAJOR, 3, 3, 4), "ldb is 3",
                 "row of 4");
    assert_error(minfer_brgemm_set_layout(brgemm, MINFER_COLUMN_MAJOR, 2, 3, 1), "ldc is 1",
                 "column of 2");
    assert_error(minfer_brgemm_set_layout(brgemm, MINFER_ROW_MAJOR, SIZE_MAX, 4, 4), "too large");
    assert_error(minfer_brgemm_set_scaling(brgemm, NAN, 0), "finite");
}

TEST(the_steps_must_come_in_order) {
    minfer_brgemm *brgemm = describe(&(problem){1, 1, 1, 1, 1, 1, .types = types[0]}, NULL);
    float x = 1;
    assert_error(minfer_brgemm_run_strided(brgemm, 1, &x, 0, &x, 0, &x), "minfer_brgemm_finalize");
    assert_ok(minfer_brgemm_finalize(brgemm));
    assert_error(minfer_brgemm_set_scaling(brgemm, 1, 1), "already finalised");
    assert_error(minfer_brgemm_run(brgemm, 1, NULL, NULL, NULL, NULL, &x), "block 0");
    assert_error(minfer_brgemm_run_strided(brgemm, 1, &x, 0, &x, 0, NULL), "C is null");
}
