/* The binary kernels, comparison, selection and bias add against plain loops. All are exact. */
#include "tests/support/test.h"

#include "backends/bias_add.h"
#include "backends/binary.h"
#include "core/convert.h"

static float reference(mf_binary_kind kind, float a, float b) {
    switch (kind) {
    case MF_BINARY_SUBTRACT: return a - b;
    case MF_BINARY_MULTIPLY: return a * b;
    case MF_BINARY_DIVIDE: return a / b;
    case MF_BINARY_MIN: return isnan(a + b) ? NAN : fminf(a, b);
    case MF_BINARY_MAX: return isnan(a + b) ? NAN : fmaxf(a, b);
    case MF_BINARY_PRELU: return a < 0 ? a * b : a;
    default: return a + b;
    }
}

/* Numbers in a guarded buffer of their type, and as floats. */
typedef struct numbers {
    void *data;
    float *values;
} numbers;

static numbers store(minfer_dtype dtype, float *values, size_t count) {
    void *data = (count % 2 ? guarded : guarded_start)(count * mf_dtype_size(dtype));
    mf_convert(MINFER_FLOAT32, values, dtype, data, count);
    mf_convert(dtype, data, MINFER_FLOAT32, values, count);
    return (numbers){data, values};
}

static numbers make(minfer_dtype dtype, size_t count) {
    float *values = test_alloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++)
        values[i] = i % 23 == 5 ? NAN : (float)random_real(-4, 4);
    return store(dtype, values, count);
}

static void assert_same(const char *what, minfer_dtype dtype, const void *out,
                        const float *expected, size_t count) {
    float *actual = test_alloc(count, sizeof(float));
    mf_convert(dtype, out, MINFER_FLOAT32, actual, count);
    assert_close(what, actual, expected, count, 0, 0);
}

static size_t place(mf_operand operand, size_t row, size_t column) {
    return row * operand.row_stride + (operand.repeats ? 0 : column);
}

static void check_job(mf_binary_kind kind, mf_binary_job job) {
    const minfer_dtype dtype = kind == MF_BINARY_ADD_HALVES ? MINFER_FLOAT16 : MINFER_FLOAT32;
    const size_t count = job.rows * job.width;
    const numbers a = make(dtype, place(job.a, job.rows - 1, job.width - 1) + 1);
    const numbers b = make(dtype, place(job.b, job.rows - 1, job.width - 1) + 1);
    float *results = test_alloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++)
        results[i] = reference(kind, a.values[place(job.a, i / job.width, i % job.width)],
                               b.values[place(job.b, i / job.width, i % job.width)]);
    job.out = store(dtype, results, count).data;
    job.b.data = b.data;
    const bool in_place = !job.a.repeats && job.a.row_stride == job.width;
    EACH_ISA (kernels) {
        memset(job.out, 0x55, count * mf_dtype_size(dtype));
        job.a.data = in_place ? memcpy(job.out, a.data, count * mf_dtype_size(dtype)) : a.data;
        mf_run_binary(kernels, kind, &job);
        assert_same(text("%zux%zu on %s", job.rows, job.width, mf_isa_name(kernels->isa)), dtype,
                    job.out, results, count);
    }
}

TEST_EACH(every_form_of_operand_gives_the_plain_result, MF_BINARY_COUNT - 1) {
    static const size_t widths[] = {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 32, 33, 49, 63, 64, 81};
    for (size_t i = 0; i < MF_COUNT_OF(widths); i++) {
        const size_t width = widths[i];
        const mf_operand dense = {NULL, width}, row = {NULL, 0}, column = {NULL, 1, true};
        const mf_operand pairs[][2] = {{dense, dense},
                                       {dense, column},
                                       {column, dense},
                                       {column, row},
                                       {row, {NULL, 0, true}}};
        for (size_t j = 0; j < MF_COUNT_OF(pairs); j++)
            check_job(_i + 1, (mf_binary_job){pairs[j][0], pairs[j][1], NULL, 3, width});
    }
}

TEST_EACH(short_rows_are_joined_without_loss, MF_BINARY_COUNT - 1) {
    static const size_t sizes[][2] = {{401, 3}, {128, 8}, {67, 24}, {65, 63}};
    for (size_t i = 0; i < MF_COUNT_OF(sizes); i++) {
        const mf_operand dense = {NULL, sizes[i][1]}, row = {NULL, 0};
        check_job(_i + 1, (mf_binary_job){dense, row, NULL, sizes[i][0], sizes[i][1]});
        check_job(_i + 1, (mf_binary_job){row, dense, NULL, sizes[i][0], sizes[i][1]});
    }
}

static void check_bias_add(mf_bias_add job, size_t workers) {
    const minfer_dtype dtype = job.halves ? MINFER_FLOAT16 : MINFER_FLOAT32;
    const size_t count = job.batch * job.channels * job.pixels;
    const numbers in = make(dtype, count), bias = make(dtype, job.channels);
    for (size_t i = 0; i < count; i++)
        in.values[i] += bias.values[(job.channels_last ? i : i / job.pixels) % job.channels];
    job.in = in.data;
    job.bias = bias.data;
    job.out = store(dtype, in.values, count).data;
    EACH_ISA (kernels) {
        memset(job.out, 0x55, count * mf_dtype_size(dtype));
        for (size_t i = 0; i < workers; i++)
            mf_bias_add_run(&job, kernels, &(mf_worker){i, workers});
        assert_same(mf_isa_name(kernels->isa), dtype, job.out, in.values, count);
    }
}

TEST_EACH(bias_add_covers_both_layouts_and_types, 4) {
    static const size_t sizes[][3] = {{1, 1, 1},   {3, 1, 77}, {2, 3, 700},
                                      {2, 19, 49}, {3, 70, 1}, {1, 130, 5}};
    for (size_t i = 0; i < MF_COUNT_OF(sizes); i++)
        for (size_t workers = 1; workers <= 3; workers += 2)
            check_bias_add((mf_bias_add){sizes[i][0], sizes[i][1], sizes[i][2], _i & 1, _i & 2},
                           workers);
}

TEST_EACH(comparisons_choose_and_fail_for_nan, 35) {
    const size_t count = (size_t)_i + 1;
    float *a = random_floats(count, -2, 2), *b = random_floats(count, -2, 2);
    float *chosen = guarded(count * sizeof(float));
    uint8_t *holds = guarded(count);
    a[count / 2] = b[count / 2];
    b[count / 3] = NAN;
    EACH_ISA (kernels) {
        for (unsigned orders = 1; orders < 8; orders++) {
            kernels->elementwise.compare(a, b, holds, count, orders);
            kernels->elementwise.select(holds, a, b, chosen, count);
            size_t wrong = 0;
            for (size_t i = 0; i < count; i++) {
                const bool truth = (orders & MF_LESS && a[i] < b[i]) ||
                                   (orders & MF_EQUAL && a[i] == b[i]) ||
                                   (orders & MF_GREATER && a[i] > b[i]);
                wrong += holds[i] != truth || !is_close(chosen[i], truth ? a[i] : b[i], 0, 0);
            }
            ck_assert_uint_eq(wrong, 0);
        }
    }
}
