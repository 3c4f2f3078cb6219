/* MatMul and Gemm against their definitions, on every instruction set. */
#include "tests/support/model.h"

typedef struct product {
    size_t m, k, n;
    bool transposed_a, transposed_b;
} product;

static void multiply(product p, const float *a, const float *b, double *c) {
    for (size_t i = 0; i < p.m; i++)
        for (size_t j = 0; j < p.n; j++)
            for (size_t l = 0; l < p.k; l++)
                c[i * p.n + j] += (double)a[p.transposed_a ? l * p.m + i : i * p.k + l] *
                                  b[p.transposed_b ? j * p.k + l : l * p.n + j];
}

static const char *matrix(size_t rows, size_t columns, bool transposed) {
    return text("%zux%zu", transposed ? columns : rows, transposed ? rows : columns);
}

static product random_product(int row) {
    random_seed((uint64_t)row);
    return (product){row % 3 == 0 ? 1 : (size_t)random_int(1, 70),
                     (size_t)random_int(1, row % 8 == 7 ? 2500 : 90), (size_t)random_int(1, 140)};
}

TEST_EACH(gemm_follows_the_definition, 32) {
    product p = random_product(_i);
    p.transposed_a = _i & 1;
    p.transposed_b = _i & 2;
    const bool constant = _i & 4;
    const size_t c_rows = _i & 8 ? p.m : 1, c_columns = _i % 5 == 0 ? 1 : p.n;
    const char *a_shape = matrix(p.m, p.k, p.transposed_a),
               *b_shape = matrix(p.k, p.n, p.transposed_b);
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, a_shape);
    if (!constant)
        input(m, "b", MINFER_FLOAT32, b_shape);
    const float *b = constant ? weight(m, "b", MINFER_FLOAT32, b_shape, RANDOM) : NULL;
    const float *c = weight(m, "c", MINFER_FLOAT32, matrix(c_rows, c_columns, false), RANDOM);
    node(m, "y = Gemm(a, b, c) alpha=0.5 beta=2.0 transA=%d transB=%d", p.transposed_a,
         p.transposed_b);
    output(m, "y");
    const float *a = feed(m, "a", a_shape, RANDOM);
    double *y = test_alloc(p.m * p.n, sizeof *y);
    multiply(p, a, b ? b : feed(m, "b", b_shape, RANDOM), y);
    for (size_t i = 0; i < p.m * p.n; i++)
        y[i] = y[i] / 2 + 2 * c[i / p.n % c_rows * c_columns + i % c_columns];
    tolerance(m, 1e-5, 1e-4);
    expect(m, "y", matrix(p.m, p.n, false), NUMBERS(y, p.m * p.n));
    expect_same_everywhere(m);
}

/* Such a product reads several panels at once, and has an epilogue of its own. */
TEST(one_row_by_wide_weights_gets_its_bias_residual_and_activation) {
    const product p = {.m = 1, .k = 130, .n = 275};
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, "1x130");
    input(m, "r", MINFER_FLOAT32, "1x275");
    const float *b = weight(m, "b", MINFER_FLOAT32, "130x275", RANDOM);
    const float *c = weight(m, "c", MINFER_FLOAT32, "275", RANDOM);
    node(m, "g = Gemm(a, b, c) alpha=0.25");
    node(m, "s = Add(g, r)");
    node(m, "y = Tanh(s)");
    output(m, "y");
    const float *r = feed(m, "r", "1x275", RANDOM);
    double *y = test_alloc(p.n, sizeof *y);
    multiply(p, feed(m, "a", "1x130", RANDOM), b, y);
    for (size_t i = 0; i < p.n; i++)
        y[i] = tanh(y[i] / 4 + c[i] + r[i]);
    tolerance(m, 1e-5, 1e-5);
    expect(m, "y", "1x275", NUMBERS(y, p.n));
    expect_same_everywhere(m);
}

TEST_EACH(batches_broadcast_both_ways, 8) {
    const product p = random_product(_i);
    const size_t outer = 2, inner = 3, b_count = _i % 2 ? inner : 1;
    const char *a_shape = text("%zux1x%zux%zu", outer, p.m, p.k);
    const char *b_shape = text("%zux%zux%zu", b_count, p.k, p.n);
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, a_shape);
    const float *b = weight(m, "b", MINFER_FLOAT32, b_shape, RANDOM);
    node(m, "y = MatMul(a, b)");
    output(m, "y");
    const float *a = feed(m, "a", a_shape, RANDOM);
    double *y = test_alloc(outer * b_count * p.m * p.n, sizeof *y);
    for (size_t i = 0; i < outer * b_count; i++)
        multiply(p, a + i / b_count * p.m * p.k, b + i % b_count * p.k * p.n, y + i * p.m * p.n);
    tolerance(m, 1e-5, 1e-4);
    expect(m, "y", text("%zux%zux%zux%zu", outer, b_count, p.m, p.n),
           NUMBERS(y, outer * b_count * p.m * p.n));
    expect_same_everywhere(m);
}

TEST_EACH(vectors_lose_their_axis_in_every_type, 5) {
    const minfer_dtype types[] = {MINFER_FLOAT32, MINFER_FLOAT16, MINFER_FLOAT64, MINFER_INT32,
                                  MINFER_UINT64};
    test_model *m = new_model(17);
    input(m, "v", types[_i], "2");
    weight(m, "w", types[_i], "2x2", COUNTING_FROM(1));
    node(m, "left = MatMul(v, w)");
    node(m, "right = MatMul(w, v)");
    node(m, "dot = MatMul(v, v)");
    output(m, "left, right, dot");
    feed(m, "v", "2", VALUES(5, 6));
    expect(m, "left", "2", VALUES(23, 34));
    expect(m, "right", "2", VALUES(17, 39));
    expect(m, "dot", "", VALUES(61));
}

TEST(an_empty_sum_is_zero) {
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, "2x0");
    input(m, "b", MINFER_FLOAT32, "0x3");
    node(m, "y = MatMul(a, b)");
    output(m, "y");
    expect(m, "y", "2x3", ALL(0));
}

TEST(inner_sizes_must_agree) {
    test_model *m = new_model(17);
    input(m, "a", MINFER_FLOAT32, "2x768");
    weight(m, "b", MINFER_FLOAT32, "512x3", RANDOM);
    node(m, "y = MatMul(a, b)");
    output(m, "y");
    expect_error(m, "inner sizes 768 and 512 differ");
}
