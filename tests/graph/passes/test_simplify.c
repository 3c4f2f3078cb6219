/* Nodes that do nothing, or repeat another, go; so do the casts between float16 operators. */
#include "tests/graph/passes/builder.h"

TEST_REWRITES(
    idle_nodes_do_not_block_fusion,
    {"?x4 2x4", "a = MatMul(x, w4x4); b = Cast(a) to=1; c = Mul(b, 1.0); y = Relu(c)", "MatMul"},
    {"?x4 2x4", "a = MatMul(x, w4x4); s = Shape(x); b = Expand(a, s); y = Relu(b)", "MatMul"},
    {"?x4 2x4", "a = MatMul(x, w4x4); b = Reshape(a, [0,2,2]); c = Flatten(b); y = Relu(c)",
     "MatMul"},
    {"?x4 2x4", "m = ReduceMax(x) axes=[1]; s = Shape(x); e = Expand(m, s); y = Sub(e, x)",
     "ReduceMax Sub"},
    {"?x5x4 2x5x4", "a = Slice(x, [1], [9], [1], [2]); y = Slice(a, [-1], [-9], [-1], [-2])",
     "Slice"},
    {"2x3x4", "a = Transpose(x) perm=[1,2,0]; b = Transpose(a) perm=[2,0,1]; y = Exp(b)", "Exp"},
    {"1x2x3x3", "a = AveragePool(x) kernel_shape=[1,1]; y = Exp(a)", "Exp"})

TEST_REWRITES(nodes_that_only_look_idle_stay,
              {"2x4", "a = Slice(x, [-1], [-99], [1], [-1]); y = Exp(a)", "Slice Exp"},
              {"2x4", "a = Mul(x, [1.0,1,1,1]); y = Div(1.0, a)", "Mul Div"},
              {"?x4 1x4", "a = Expand(x, [3,4]); y = Exp(a)", "Expand Exp"},
              {"1x2x4x4", "y = MaxPool(x) kernel_shape=[1,1] strides=[2,2]", "MaxPool"})

TEST_REWRITES(repeats_are_computed_once,
              {"2x4", "a = Pow(x, 2.0); b = Pow(x, 2.0); y = Sub(a, b)", "Pow Sub"},
              {"2x4", "a = Pow(x, 2.0); b = Pow(x, 3.0); y = Sub(a, b)", "Pow Pow Sub"},
              {"2x4", "a = Softmax(x) axis=0; b = Softmax(x) axis=1; y = Sub(a, b)",
               "Softmax Softmax Sub"})

TEST(random_numbers_are_not_repeats) {
    test_model *m = build_case(
        &(rewrite_case){"2x4", "a = RandomUniformLike(x); b = RandomUniformLike(x); y = Sub(a, b)"},
        MINFER_FLOAT32);
    expect_steps(m, "RandomUniformLike RandomUniformLike Sub");
}

TEST(a_dynamic_size_is_not_taken_for_another) {
    test_model *m = build_case(
        &(rewrite_case){"?x? 2x3", "s = Shape(x); t = Gather(s, [1,0]); y = Reshape(x, t)"},
        MINFER_FLOAT32);
    feed(m, "x", "2x3", COUNTING_FROM(0));
    expect(m, "y", "3x2", COUNTING_FROM(0));
    feed(m, "x", "4x1", COUNTING_FROM(0));
    expect(m, "y", "1x4", COUNTING_FROM(0));
}

/* If the sizes were not known, the Pad's amounts would not be either. */
TEST_REWRITES(
    a_dynamic_batch_leaves_the_other_sizes_known,
    {"?x2x9x9 2x2x9x9",
     "a = Conv(x, w2x2x3x3) strides=[2,2]; b = MaxPool(a) kernel_shape=[2,2]; s = Shape(b) "
     "start=2; p = Concat([0,0], s, [0,0,0,0]) axis=0; c = Pad(b, p); y = Conv(c, w2x2x3x3_b)",
     "Conv MaxPool Conv"})

TEST(a_computed_target_still_takes_an_empty_batch) {
    test_model *m =
        build_case(&(rewrite_case){"?x?x4 0x3x4",
                                   "s = Shape(x); t = Slice(s, [0], [1]); n = Slice(s, [1], [2]);"
                                   "u = Concat(t, [4], n) axis=0; y = Reshape(x, u)"},
                   MINFER_FLOAT32);
    expect(m, "y", "0x4x3", EMPTY);
}

TEST(float16_is_only_cast_at_the_ends) {
    test_model *m = build_case(
        &(rewrite_case){"1x4x5x5",
                        "a = Conv(x, w4x4x1x1, w4); b = Relu(a); c = Concat(b, b) axis=1;"
                        "d = Conv(c, w4x8x1x1); e = Add(d, b); y = Conv(e, w4x4x3x3)"},
        MINFER_FLOAT16);
    tolerance(m, 3e-3, 0);
    expect_same_unoptimized(m);
    expect_steps(m, "Cast Conv Concat Conv Conv Cast Transpose");
}

TEST(the_files_own_casts_still_round) {
    test_model *m = build_case(
        &(rewrite_case){"1", "a = Cast(x) to=10; b = Neg(a); y = Cast(b) to=1"}, MINFER_FLOAT32);
    feed(m, "x", "1", VALUES(2.0004));
    expect(m, "y", "1", VALUES(-2));
}

TEST(float16_attention_may_have_its_softmax_in_float32) {
    test_model *m =
        build_case(&(rewrite_case){"2x5x5", "s = MatMul(x, w2x5x5); c = Cast(s) to=1; p = "
                                            "Softmax(c); h = Cast(p) to=10; y = MatMul(h, w2x5x5)"},
                   MINFER_FLOAT16);
    tolerance(m, 3e-3, 0);
    expect_same_unoptimized(m);
    expect_steps(m, "Cast FusedAttention Cast");
}
