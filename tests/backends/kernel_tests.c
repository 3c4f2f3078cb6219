/* What the tests of minfer_kernels.h share. */
#include "tests/backends/kernel_tests.h"

#include "core/convert.h"

static bool guards_starts;

static void free_options(void *options) {
    minfer_options_free(options);
}

const minfer_options *options_for(const mf_kernels *kernels, int threads) {
    minfer_options *options = minfer_options_new();
    at_test_end(free_options, options);
    assert_ok(minfer_options_set(options, "isa", mf_isa_name(kernels->isa)));
    assert_ok(minfer_options_set(options, "threads", text("%d", threads)));
    return options;
}

void guard_starts(bool starts) {
    guards_starts = starts;
}

void *blank(minfer_dtype dtype, size_t count) {
    return (guards_starts ? guarded_start : guarded)(count * mf_dtype_size(dtype));
}

void *stored_as(minfer_dtype dtype, double *numbers, size_t count) {
    void *data = blank(dtype, count);
    mf_convert(MINFER_FLOAT64, numbers, dtype, data, count);
    mf_convert(dtype, data, MINFER_FLOAT64, numbers, count);
    return data;
}

double *random_numbers(size_t count, double low, double high) {
    double *numbers = test_alloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = random_real(low, high);
    return numbers;
}

double *numbers_of(minfer_dtype dtype, const void *data, size_t count) {
    double *numbers = test_alloc(count, sizeof *numbers);
    mf_convert(dtype, data, MINFER_FLOAT64, numbers, count);
    return numbers;
}
