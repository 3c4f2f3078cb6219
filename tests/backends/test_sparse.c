/* The sparse microkernel, through the GEMM driver, against a plain sum in float64. */
#include "tests/backends/kernel_tests.h"

#include "backends/gemm/gemm.h"

/* A row of A is `blocks` runs of k words, with a gap after each that must not be read. */
typedef struct problem {
    size_t m, blocks, k, n;
    float *a, *b, *bias, *addend;
} problem;

enum {
    GAP = 3,
    MOST_BLOCKS = 4,
};

static float *word_of(const problem *p, size_t row, size_t word) {
    return p->a + (row * p->blocks + word / p->k) * (p->k + GAP) + word % p->k;
}

static problem random_problem(size_t m, size_t blocks, size_t k, size_t n, int zero_percent) {
    const size_t words = m * blocks * (k + GAP) - GAP;
    const problem p = {m,
                       blocks,
                       k,
                       n,
                       random_floats(words, -1, 1),
                       random_floats(blocks * k * n, -1, 1),
                       random_floats(n, -1, 1),
                       random_floats(m * n, -1, 1)};
    for (size_t i = 0; i < words; i++)
        if (i % (k + GAP) >= k)
            p.a[i] = NAN;
        else if (random_int(0, 99) < zero_percent)
            p.a[i] = i % 2 ? 0.0F : -0.0F;
    return p;
}

/* Gives Relu(A B / 2 + bias + addend). A task skips zeros if at most `most_percent` are not. */
static float *multiply(const problem *p, const mf_kernels *level, size_t most_percent) {
    mf_kernels kernels = *level;
    kernels.tuning[MF_TUNE_SPARSE_MOST_PERCENT] = most_percent;
    const mf_ukernel *ukernel = &kernels.gemm.sparse;
    const size_t depth = p->blocks * p->k;
    mf_packing packing = {
        &kernels, ukernel, mf_dense_matrix(p->b, depth, p->n, false),
        depth,    p->n,    .packed = guarded(mf_packed_b_bytes(ukernel, depth, p->n))};
    mf_pack(MF_SOLO(NULL), &packing);
    mf_gemm gemm = {&kernels,           ukernel, 1, p->m, p->n, p->k, p->blocks, .packed = true,
                    .wanted_rows = p->m};
    mf_gemm_plan(&gemm, 1);

    ptrdiff_t block_offsets[MOST_BLOCKS];
    for (size_t i = 0; i < MOST_BLOCKS; i++)
        block_offsets[i] = (ptrdiff_t)(i * (p->k + GAP) * sizeof(float));
    const mf_gemm_operands operands = {
        .a = {p->a, p->blocks * (p->k + GAP) * sizeof(float), .block_offsets = block_offsets},
        .b = packing.packed,
        .c = guarded(p->m * p->n * sizeof(float)),
        .c_stride = p->n * sizeof(float),
        .epilogue = {
            0.5F, p->bias, p->addend, p->n * sizeof(float), 1, {MF_UNARY_CLAMP, 0, INFINITY}}};
    mf_gemm_rows(&gemm, p->m, &operands, guarded(gemm.scratch_bytes));
    return operands.c;
}

static size_t count_wrong(const problem *p, const float *c) {
    size_t wrong = 0;
    for (size_t i = 0; i < p->m * p->n; i++) {
        double sum = 0;
        for (size_t k = 0; k < p->blocks * p->k; k++)
            sum += (double)*word_of(p, i / p->n, k) * p->b[k * p->n + i % p->n];
        sum = sum / 2 + p->bias[i % p->n] + p->addend[i];
        wrong += !is_close(c[i], sum < 0 ? 0 : sum, 0, isfinite(sum) ? 2e-5 : 0);
    }
    return wrong;
}

static void check(const problem *p) {
    bool ran = false;
    EACH_ISA (kernels) {
        if (!kernels->gemm.sparse.multiply)
            continue;
        const float *skipped = multiply(p, kernels, 100), *in_full = multiply(p, kernels, 0);
        ck_assert_msg(count_wrong(p, skipped) == 0, "%zux%zux%zu", p->m, p->k, p->n);
        ck_assert_mem_eq(skipped, in_full, p->m * p->n * sizeof(float));
        ran = true;
    }
    if (!ran)
        skip_test("needs AVX2");
}

TEST(every_depth_width_and_density_follows_the_definition) {
    for (size_t k = 1; k <= 140; k++) {
        const problem p =
            random_problem(1 + k % 13, 1 + k % 3, k, 141 - k, (int)random_int(0, 100));
        check(&p);
    }
}

TEST(slices_of_a_block_and_of_several_follow_the_definition) {
    const problem deep = random_problem(7, 2, 1100, 70, 60),
                  many = random_problem(9, 4, 200, 64, 90);
    check(&deep);
    check(&many);
}

TEST(infinities_and_nans_come_out_as_in_a_plain_sum) {
    const problem p = random_problem(6, 1, 600, 130, 80);
    *word_of(&p, 1, 3) = INFINITY;
    *word_of(&p, 2, 599) = NAN;
    check(&p);
    for (size_t row = 0; row < p.m; row++)
        *word_of(&p, row, 550) = 0;
    p.b[550 * p.n + 70] = -INFINITY;
    check(&p);
}

TEST(skipping_does_not_change_the_sign_of_a_zero) {
    const problem p = random_problem(5, 1, 3, 8, 0);
    for (size_t i = 0; i < p.m * p.n; i++)
        p.bias[i % p.n] = p.addend[i] = -0.0F;
    for (size_t i = 0; i < p.k * p.n; i++)
        p.b[i] = i < p.n ? -1e-30F : 1;
    for (size_t i = 0; i < p.m * p.k; i++)
        *word_of(&p, i / p.k, i % p.k) = i % p.k == 0 ? 1e-30F : 0;
    check(&p);
}
