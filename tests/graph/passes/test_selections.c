/* Only the row that a Gather selects is computed. */
#include "tests/graph/passes/builder.h"

static const struct {
    rewrite_case model;
    const char *product; /* the shape of the first MatMul's result */
} cases[] = {
    {{"2x5x8", "p = MatMul(x, w8x6); y = Gather(p, 3) axis=1"}, "2x1x6"},
    {{"?x?x8 2x5x8",
      "a = MatMul(x, w8x8); s = Add(a, x); n = LayerNormalization(s, w8, w8_b); "
      "u = MatMul(n, w8x12); e = Sigmoid(u); g = Mul(u, e); d = MatMul(g, w12x8); t = Add(d, s); "
      "y = Gather(t, -1) axis=1"},
     "2x1x8"},
    {{"2x5x8",
      "p = MatMul(x, w8x6); s = Add(p, w5x6); m = Mul(s, w2x1x1); y = Gather(m, [4]) axis=-2"},
     "2x1x6"},
    {{"2x5x8", "p = MatMul(x, w8x6); s = Add(p, w5x6); y = Gather(s, 1)"}, "1x5x6"},
    {{"5x8", "p = Gemm(x, w6x8, w6) transB=1; y = Gather(p, 2)"}, "1x6"},
    /* The product is needed whole. */
    {{"2x5x8", "y = MatMul(x, w8x6); r = Relu(y); y2 = Gather(r, 3) axis=1"}, "2x5x6"},
    {{"2x5x8", "p = MatMul(x, w8x6); y = Gather(p, 3) axis=1; y2 = Gather(p, 2) axis=1"}, "2x5x6"},
    {{"2x5x8", "p = MatMul(x, w8x6); y = Gather(p, [3,1]) axis=1"}, "2x5x6"},
    {{"2x5x8", "p = MatMul(x, w8x6); y = Gather(p, 3) axis=2"}, "2x5x6"},
    {{"2x5x8", "p = MatMul(x, w8x6); s = Softmax(p) axis=1; y = Gather(s, 3) axis=1"}, "2x5x6"},
    {{"2x5x8",
      "p = MatMul(x, w8x6); n = LayerNormalization(p, w6) axis=1; y = Gather(n, 3) axis=1"},
     "2x5x6"},
    {{"5x8", "p = Gemm(x, w5x6) transA=1; y = Gather(p, 7)"}, "8x6"},
    /* The product may be what is broadcast. */
    {{"?x8 1x8", "p = MatMul(x, w8x6); s = Add(p, w5x6); y = Gather(s, 3)"}, "1x6"},
};

TEST_EACH(a_product_has_only_the_rows_that_are_read, MF_COUNT_OF(cases)) {
    test_model *m = build_case(&cases[_i].model, MINFER_FLOAT32);
    option(m, "profile", "1");
    option(m, "optimize", "-epilogues");
    assert_ok(try_run(m));
    const char *shape = "";
    const minfer_step *step;
    for (size_t i = 0; (step = minfer_step_at(opened_session(m), i)) != NULL; i++)
        if (!*shape && strcmp(minfer_step_operator(step), "MatMul") == 0)
            shape = strrchr(minfer_step_shapes(step), ' ') + 1;
    ck_assert_str_eq(shape, cases[_i].product);
    option(m, "optimize", "1");
    expect_same_unoptimized(m);
}

TEST(an_index_out_of_range_is_still_an_error_of_the_gather) {
    test_model *m = build_case(&(rewrite_case){"?x8 3x8", "p = MatMul(x, w8x6); y = Gather(p, 3)"},
                               MINFER_FLOAT32);
    assert_error(try_run(m), "Gather", "3");
}
