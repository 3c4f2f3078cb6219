/* The public bias add, exactly, on every instruction set. */
#include "tests/backends/kernel_tests.h"

/* The row chooses the type, the layout and whether it works in place. */
static void check(int row, const mf_kernels *kernels, size_t batch, size_t channels,
                  size_t pixels) {
    const minfer_dtype dtype = row & 1 ? MINFER_FLOAT16 : MINFER_FLOAT32;
    const minfer_layout layout = row & 2 ? MINFER_NHWC : MINFER_NCHW;
    const size_t count = batch * channels * pixels;
    guard_starts(random_int(0, 1));
    double *sums = random_numbers(count, -4, 4), *terms = random_numbers(channels, -4, 4);
    void *x = stored_as(dtype, sums, count), *y = row & 4 ? x : blank(dtype, count);
    const void *bias = stored_as(dtype, terms, channels);
    for (size_t i = 0; i < count; i++)
        sums[i] += terms[(layout == MINFER_NHWC ? i : i / pixels) % channels];
    const void *expected = stored_as(dtype, sums, count);

    minfer_bias_add *add;
    assert_ok(
        minfer_bias_add_new(dtype, layout, batch, channels, pixels, options_for(kernels, 3), &add));
    assert_ok(minfer_bias_add_run(add, x, bias, y));
    minfer_bias_add_free(add);
    ck_assert_msg(memcmp(y, expected, count * mf_dtype_size(dtype)) == 0, "%s, %zu x %zu x %zu",
                  mf_isa_name(kernels->isa), batch, channels, pixels);
}

TEST_EACH(any_sizes, 8 * 10) {
    random_seed((uint64_t)_i);
    const size_t channels = (size_t)random_int(1, _i & 8 ? 4 : 70);
    const size_t pixels = (size_t)random_int(1, _i & 16 ? 4 : 70);
    EACH_ISA (kernels)
        check(_i, kernels, (size_t)random_int(1, 3), channels, pixels);
}

/* Large enough for threads, whose shares then end inside a row. */
TEST_EACH(threads_share_the_work, 8) {
    EACH_ISA (kernels)
        check(_i, kernels, 2, _i & 4 ? 3 : 1021, _i & 4 ? 23011 : 67);
}

/* A large output is streamed to memory, unless it is not aligned for that. */
TEST_EACH(large_outputs_may_start_anywhere, 4) {
    const size_t channels = 7, pixels = 600001, count = channels * pixels;
    const float *bias = random_floats(channels, -4, 4);
    float *x = test_alloc(count, sizeof *x), *y = guarded_start((count + 1) * sizeof *y);
    y += _i / 2;
    for (size_t i = 0; i < count; i++)
        x[i] = (float)i;
    minfer_bias_add *add;
    assert_ok(minfer_bias_add_new(MINFER_FLOAT32, _i % 2 ? MINFER_NHWC : MINFER_NCHW, 1, channels,
                                  pixels, NULL, &add));
    assert_ok(minfer_bias_add_run(add, x, bias, y));
    minfer_bias_add_free(add);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += y[i] != x[i] + bias[_i % 2 ? i % channels : i / pixels];
    ck_assert_uint_eq(wrong, 0);
}

TEST(wrong_requests_are_explained) {
    minfer_bias_add *add;
    assert_error(minfer_bias_add_new(MINFER_INT8, MINFER_NCHW, 1, 1, 1, NULL, &add), "not int8");
    assert_error(minfer_bias_add_new(MINFER_FLOAT32, 2, 1, 1, 1, NULL, &add), "layout 2");
    assert_error(minfer_bias_add_new(MINFER_FLOAT32, MINFER_NCHW, 1, 0, 1, NULL, &add),
                 "at least 1");
    assert_error(minfer_bias_add_new(MINFER_FLOAT32, MINFER_NCHW, 4, SIZE_MAX / 2, 1, NULL, &add),
                 "too large");
    assert_error(minfer_bias_add_run(add, &add, &add, &add), "null");
}

/* N, C, H, W. */
static const size_t standard_shapes[][4] = {
    {1, 1, 512, 512},  {1, 3, 128, 128},  {1, 3, 512, 512},   {1, 32, 112, 112}, {1, 64, 256, 256},
    {1, 64, 512, 512}, {1, 128, 56, 56},  {1, 128, 256, 256}, {1, 256, 14, 14},  {1, 512, 14, 14},
    {1, 1024, 7, 7},   {32, 1, 256, 256}, {32, 3, 256, 256}};

/* Adds each channel's number in one layout and then in the other. */
TEST_EACH(the_benchmark_shapes, MF_COUNT_OF(standard_shapes)) {
    const size_t *dims = standard_shapes[_i], channels = dims[1], pixels = dims[2] * dims[3];
    float *x = test_alloc(dims[0] * channels * pixels, sizeof *x), bias[1024];
    for (size_t i = 0; i < channels; i++)
        bias[i] = (float)i + 1;
    for (minfer_layout layout = MINFER_NCHW; layout <= MINFER_NHWC; layout++) {
        minfer_bias_add *add;
        assert_ok(
            minfer_bias_add_new(MINFER_FLOAT32, layout, dims[0], channels, pixels, NULL, &add));
        assert_ok(minfer_bias_add_run(add, x, bias, x));
        minfer_bias_add_free(add);
    }
    size_t wrong = 0;
    for (size_t image = 0, inner = 0; image < dims[0]; image++)
        for (size_t plane = 0; plane < channels; plane++)
            for (size_t i = 0; i < pixels; i++, inner = inner + 1 < channels ? inner + 1 : 0)
                wrong += *x++ != bias[plane] + bias[inner];
    ck_assert_uint_eq(wrong, 0);
}
