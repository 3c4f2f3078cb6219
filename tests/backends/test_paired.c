/* The paired microkernel, through the public product, against a plain sum in float64. */
#include "tests/backends/kernel_tests.h"

typedef struct problem {
    size_t m, k, n;
    float *a, *b;
} problem;

static problem random_problem(size_t m, size_t k, size_t n) {
    return (problem){m, k, n, random_floats(m * k, -1, 1), random_floats(k * n, -1, 1)};
}

static float *multiply(const problem *p, const mf_kernels *kernels, int threads) {
    const int64_t a_dims[] = {(int64_t)p->m, (int64_t)p->k},
                  b_dims[] = {(int64_t)p->k, (int64_t)p->n};
    minfer_matmul *matmul;
    size_t bytes, alignment;
    float *c = guarded(p->m * p->n * sizeof *c);
    assert_ok(
        minfer_matmul_new(MINFER_FLOAT32, MINFER_PAIRED, options_for(kernels, threads), &matmul));
    assert_ok(minfer_matmul_set_constant_b(matmul, b_dims, 2, p->b));
    assert_ok(minfer_matmul_reshape(matmul, a_dims, 2, NULL, 0, &bytes, &alignment));
    assert_ok(minfer_matmul_setup(matmul, guarded(bytes), p->a, NULL, c));
    assert_ok(minfer_matmul_run(matmul));
    minfer_matmul_free(matmul);
    return c;
}

/* An element's error is held against the lengths of its own row and column, so a small one must not
 * suffer from a large neighbour, and one of a zero row or column must be exact. */
static size_t count_wrong(const problem *p, const float *c) {
    size_t wrong = 0;
    for (size_t i = 0; i < p->m * p->n; i++) {
        double sum = 0, row = 0, column = 0;
        for (size_t k = 0; k < p->k; k++) {
            const double a = p->a[i / p->n * p->k + k], b = p->b[k * p->n + i % p->n];
            sum += a * b;
            row += a * a;
            column += b * b;
        }
        wrong += !is_close(c[i], sum, 0, isfinite(sum) ? 2e-6 * sqrt(row * column) : 0);
    }
    return wrong;
}

static void check(const problem *p) {
    bool ran = false;
    EACH_ISA (kernels) {
        if (!kernels->gemm.paired.multiply)
            continue;
        const float *c = multiply(p, kernels, 1);
        ck_assert_msg(count_wrong(p, c) == 0, "%zux%zux%zu", p->m, p->k, p->n);
        ck_assert_mem_eq(multiply(p, kernels, 3), c, p->m * p->n * sizeof *c);
        ran = true;
    }
    if (!ran)
        skip_test("needs AVX2");
}

TEST(every_depth_height_and_tail_follows_the_definition) {
    for (size_t k = 1; k <= 100; k++) {
        const problem p = random_problem(1 + k % 31, k, (size_t)random_int(2, 70));
        check(&p);
    }
}

TEST(slices_and_blocks_of_rows_follow_the_definition) {
    const problem deep = random_problem(13, 2100, 35), tall = random_problem(300, 70, 64);
    check(&deep);
    check(&tall);
}

TEST(rows_and_columns_of_any_size_keep_their_digits) {
    static const float sizes[] = {1, 1e-6F, 255, 0, 1e-17F, 1e17F};
    const problem p = random_problem(18, 150, 40);
    for (size_t i = 0; i < p.m * p.k; i++)
        p.a[i] = fabsf(p.a[i]) * sizes[i / p.k % MF_COUNT_OF(sizes)];
    for (size_t i = 0; i < p.k * p.n; i++)
        p.b[i] *= sizes[i % p.n % MF_COUNT_OF(sizes)];
    check(&p);
}

TEST(infinities_and_nans_come_out_as_in_a_plain_sum) {
    const problem p = random_problem(30, 1100, 48);
    p.a[5 * p.k + 3] = INFINITY;
    p.a[6 * p.k + 1099] = NAN;
    p.a[29 * p.k + 17] = -3e38F;
    check(&p);
    p.b[16 * p.n + 40] = -INFINITY;
    check(&p);
}

/* Several panels are read at once, and the last few columns are not. */
TEST(a_single_row_by_many_panels_follows_the_definition) {
    for (size_t n = 313; n <= 320; n += 7) {
        const problem p = random_problem(1, 131, n);
        for (size_t k = 0; k < p.k; k++) {
            p.b[k * n + 9] = 0;
            p.b[k * n + 10] *= 1e-12F;
        }
        check(&p);
        p.b[4 * n + 18] = INFINITY;
        p.a[77] = 1e37F;
        check(&p);
    }
}

TEST(an_instruction_set_without_it_says_so) {
    minfer_matmul *matmul;
    assert_error(
        minfer_matmul_new(MINFER_FLOAT32, MINFER_PAIRED, options_for(every_level(0), 1), &matmul),
        "no paired kernel", "generic");
}
