/* Products with weights of a few bits, against plain sums. */
#include "tests/support/model.h"

typedef enum zero_kind {
    USUAL,
    PACKED,
    REAL
} zero_kind;

static const struct {
    size_t m, k, n, bits, block;
    zero_kind zeros;
    bool is_input;
} cases[] = {
    {1, 96, 70, 4, 32},           {7, 100, 33, 4, 32, PACKED},      {70, 48, 5, 4, 16, REAL},
    {2, 200, 65, 8, 64},          {5, 77, 20, 8, 16, PACKED},       {3, 80, 9, 2, 16, PACKED},
    {4, 1100, 3, 4, 512, PACKED}, {6, 20, 17, 4, 128, USUAL, true},
};

static unsigned read_bits(const uint8_t *row, size_t index, size_t bits) {
    return row[index * bits / 8] >> index * bits % 8 & ((1U << bits) - 1);
}

TEST_EACH(matmul_nbits_is_the_product_with_the_dequantised_weights, 2 * MF_COUNT_OF(cases)) {
    const size_t rows = cases[_i / 2].m, k = cases[_i / 2].k, n = cases[_i / 2].n;
    const size_t bits = cases[_i / 2].bits, block = cases[_i / 2].block;
    const size_t blocks = mf_divide_up(k, block), zero_bytes = mf_divide_up(blocks * bits, 8);
    const zero_kind kind = cases[_i / 2].zeros;
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, text("1x?x%zu", k));
    const float *a = feed(m, "a", text("1x%zux%zu", rows, k), RANDOM);
    const char *shape = text("%zux%zux%zu", n, blocks, block * bits / 8);
    if (cases[_i / 2].is_input)
        input(m, "b", MINFER_UINT8, shape);
    const uint8_t *b = cases[_i / 2].is_input
                           ? feed(m, "b", shape, RANDOM_IN(0, 255))
                           : weight(m, "b", MINFER_UINT8, shape, RANDOM_IN(0, 255));
    const float *scales = weight(m, "s", MINFER_FLOAT32, text("%zu", n * blocks), RANDOM);
    const float *bias = weight(m, "c", MINFER_FLOAT32, text("%zu", n), RANDOM);
    const float *real =
        weight(m, "real", MINFER_FLOAT32, text("%zu", n * blocks), RANDOM_IN(0, 15));
    const uint8_t *packed =
        weight(m, "packed", MINFER_UINT8, text("%zu", n * zero_bytes), RANDOM_IN(0, 255));
    node(m,
         "p = com.microsoft.MatMulNBits(a, b, s, %s, , c) K=%zu N=%zu bits=%zu block_size=%zu "
         "accuracy_level=%d",
         (const char *[]){"", "packed", "real"}[kind], k, n, bits, block, _i % 2 * 4);
    node(m, "y = Relu(p)");
    output(m, "y");

    double *y = test_alloc(rows * n, sizeof *y), largest = 0;
    for (size_t at = 0; at < rows * n; at++) {
        const size_t column = at % n;
        double sum = bias[column];
        for (size_t i = 0; i < k; i++) {
            const size_t group = column * blocks + i / block;
            const double zero =
                kind == REAL     ? real[group]
                : kind == PACKED ? (double)read_bits(packed + column * zero_bytes, i / block, bits)
                                 : (double)(1U << (bits - 1));
            sum += a[at / n * k + i] * (read_bits(b, column * blocks * block + i, bits) - zero) *
                   scales[group];
        }
        y[at] = fmax(sum, 0);
        largest = fmax(largest, fabs(sum));
    }
    tolerance(m, 0, largest * (_i % 2 ? 1e-4 : 1e-5));
    expect(m, "y", text("1x%zux%zu", rows, n), NUMBERS(y, rows * n));
    tolerance(m, 1e-5, 0);
    expect_same_everywhere(m);
}

TEST(matmul_nbits_names_weights_of_the_wrong_size) {
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, "1x32");
    weight(m, "b", MINFER_UINT8, "2x1x8", ALL(0));
    node(m, "y = com.microsoft.MatMulNBits(a, b, [1.0,1.0]) K=32 N=2 bits=4 block_size=32");
    output(m, "y");
    expect_error(m, "weights have the shape 2x1x8", "32");
}
