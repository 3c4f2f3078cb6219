/* Valid models that invite a wrong rewrite or a wrong reading of the standard. The answers are
 * worked out from the standard, and hold on each instruction set, with passes on and off. */
#include "tests/support/model.h"
#include "tests/support/test.h"

#include <stdlib.h>

typedef struct pitfall {
    const char *shape; /* of the input, `x` */
    test_data input;
    /* With a semicolon between them. "w: 2x1 = [1.0,2]" is a weight. */
    const char *nodes;
    const char *result_shape; /* of the output, `y` */
    test_data result;
} pitfall;

static void add_weight(test_model *m, const char *line) {
    enum {
        MOST_VALUES = 16
    };
    double *values = test_alloc(MOST_VALUES, sizeof *values);
    size_t count = 0;
    for (char *at = strchr(line, '['); *at != ']' && count < MOST_VALUES;)
        values[count++] = strtod(at + 1, &at);
    const char *shape = strchr(line, ':') + 2;
    weight(m, text("%.*s", (int)strcspn(line, ":"), line), MINFER_FLOAT32,
           text("%.*s", (int)strcspn(shape, " "), shape), NUMBERS(values, count));
}

static void check_in(int opset, pitfall which) {
    test_model *m = new_model(opset);
    input(m, "x", MINFER_FLOAT32, which.shape);
    char *rest = NULL;
    for (char *line = strtok_r(text("%s", which.nodes), ";", &rest); line;
         line = strtok_r(NULL, ";", &rest)) {
        line += strspn(line, " ");
        if (strchr(line, ':'))
            add_weight(m, line);
        else
            node(m, "%s", line);
    }
    output(m, "y");
    feed(m, "x", which.shape, which.input);
    expect(m, "y", which.result_shape, which.result);
    expect_same_everywhere(m);
}

#define CHECK(...) check_in(19, (pitfall){__VA_ARGS__})

/* ---- Padding ---- */

TEST(zeros_from_pad_beat_negative_values_in_max_pool) {
    CHECK("1x1x1x2", VALUES(-3, -2),
          "p = Pad(x, [0,0,0,1,0,0,0,1]); y = MaxPool(p) kernel_shape=[1,2]", "1x1x1x3",
          VALUES(0, -2, 0));
}

TEST(zeros_from_pad_count_in_an_average_and_the_pools_own_do_not) {
    CHECK("1x1x1x2", VALUES(3, 6),
          "p = Pad(x, [0,0,0,1,0,0,0,0]); y = AveragePool(p) kernel_shape=[1,3] pads=[0,0,0,1]",
          "1x1x1x2", VALUES(3, 4.5));
}

TEST(only_spatial_zeros_are_a_convolutions_padding) {
    CHECK("1x1x1x2", VALUES(1, 2),
          "w: 1x1x1x2 = [10,1]; p = Pad(x, [0,0,0,1,0,0,0,0]) mode=reflect; y = Conv(p, w)",
          "1x1x1x2", VALUES(21, 12));
    CHECK("1x1x1x2", VALUES(1, 2),
          "w: 1x1x1x2 = [10,1]; p = Pad(x, [0,0,0,1,0,0,0,0], 5.0); y = Conv(p, w)", "1x1x1x2",
          VALUES(51, 12));
    CHECK("1x1x1x2", VALUES(1, 2),
          "w: 1x2x1x1 = [10,3]; p = Pad(x, [0,1,0,0,0,0,0,0]); y = Conv(p, w)", "1x1x1x2",
          VALUES(3, 6));
}

TEST(same_padding_covers_the_dilated_kernel) {
    CHECK("1x1x1x4", COUNTING_FROM(1),
          "w: 1x1x1x2 = [10,1]; y = Conv(x, w) dilations=[1,3] auto_pad=SAME_UPPER", "1x1x1x4",
          VALUES(3, 14, 20, 30));
    CHECK("1x1x1x4", COUNTING_FROM(1),
          "w: 1x1x1x2 = [10,1]; y = Conv(x, w) dilations=[1,3] auto_pad=SAME_LOWER", "1x1x1x4",
          VALUES(2, 3, 14, 20));
}

TEST(each_side_has_its_own_padding) {
    CHECK("1x1x1x1", VALUES(3), "w: 1x1x1x1 = [2]; y = Conv(x, w, [1.0]) pads=[1,0,0,2]", "1x1x2x3",
          VALUES(1, 1, 1, 7, 1, 1));
    CHECK("1x1x1x1", VALUES(3), "w: 1x1x2x3 = [1,2,3,4,5,6]; y = Conv(x, w) pads=[1,2,0,1]",
          "1x1x1x2", VALUES(18, 15));
}

TEST(ceil_mode_adds_no_window_that_starts_in_the_padding) {
    CHECK("1x1x3", COUNTING_FROM(1), "y = MaxPool(x) kernel_shape=[2] strides=[2] ceil_mode=1",
          "1x1x2", VALUES(2, 3));
    CHECK("1x1x3", COUNTING_FROM(1),
          "y = MaxPool(x) kernel_shape=[2] strides=[2] pads=[1,1] ceil_mode=1", "1x1x2",
          VALUES(1, 3));
}

TEST(an_average_never_counts_the_overhang_of_ceil_mode) {
    CHECK("1x1x4", VALUES(3, 6, 9, 12),
          "y = AveragePool(x) kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 "
          "count_include_pad=1",
          "1x1x3", VALUES(3, 9, 6));
}

TEST(dilation_moves_the_taps_of_max_pool) {
    CHECK("1x1x4", VALUES(1, 9, 2, 3), "y = MaxPool(x) kernel_shape=[2] dilations=[2]", "1x1x2",
          VALUES(2, 9));
}

/* ---- Scales and shifts ---- */

/* (value - 1) / 2 x scale + 5, for one channel or two. */
#define NORM(value, scale)                                                                         \
    "BatchNormalization(" value ", [" scale "], [5.0], [1.0], [3.0]) epsilon=1.0"
#define NORM2(value)                                                                               \
    "BatchNormalization(" value ", [4.0,-2], [5.0,5], [1.0,1], [3.0,3]) epsilon=1.0"

TEST(a_shared_weight_is_not_scaled_for_its_other_readers) {
    CHECK("1x1x1x1", VALUES(2),
          "w: 1x1x1x1 = [3]; bias: 1 = [1]; a = Conv(x, w, bias); b = Conv(x, w, bias);"
          "n = Neg(x); c = Conv(n, w, bias); p = " NORM(
              "a", "4.0") ";"
                          "q = " NORM("c", "-2.0") "; y = Concat(p, b, q) axis=1",
          "1x3x1x1", VALUES(17, 7, 11));
}

TEST(a_stage_that_is_read_twice_keeps_its_value) {
    CHECK("1x1x1x1", VALUES(-2),
          "w: 1x1x1x1 = [3]; a = Conv(x, w); b = " NORM("a", "4.0") "; c = Relu(b);"
                                                                    "y = Concat(a, b, c) axis=1",
          "1x3x1x1", VALUES(-6, -9, 0));
}

TEST(batch_norm_does_not_pass_relu) {
    CHECK("1x1x1x2", VALUES(-2, 2),
          "w: 1x1x1x1 = [3]; a = Conv(x, w); b = Relu(a); y = " NORM("b", "-2.0"), "1x1x1x2",
          VALUES(6, 0));
}

TEST(folding_scales_the_bias_of_a_depthwise_convolution) {
    CHECK("1x2x1x1", VALUES(2, 2),
          "w: 2x1x1x1 = [3,4]; a = Conv(x, w, [1.0,2]) group=2; y = " NORM2("a"), "1x2x1x1",
          VALUES(17, -4));
}

TEST(a_transposed_convolution_has_its_outputs_on_the_second_axis) {
    CHECK("1x4x1x1", COUNTING_FROM(1),
          "w: 4x1x1x1 = [1,2,3,4]; a = ConvTranspose(x, w) group=2 strides=[1,2] "
          "output_padding=[0,1]; y = " NORM2("a"),
          "1x2x1x2", VALUES(13, 3, -19, 6));
}

TEST(a_constant_along_another_axis_is_no_bias) {
    CHECK("1x1x2x2", ALL(1), "w: 2x1x1x1 = [1,2]; a = Conv(x, w); y = Add(a, [10.0,20])", "1x2x2x2",
          VALUES(11, 21, 11, 21, 12, 22, 12, 22));
    CHECK("1x1x1x1", ALL(1),
          "w: 2x1x1x1 = [1,2]; b: 2x1x1x1 = [10,20]; a = Conv(x, w); y = Add(a, b)", "2x2x1x1",
          VALUES(11, 12, 21, 22));
}

TEST(alpha_and_beta_survive_folding) {
    CHECK("1x1", VALUES(2),
          "w: 1x2 = [3,4]; a = Gemm(x, w, [1.0,2]) alpha=0.5 beta=3.0; y = " NORM2("a"), "1x2",
          VALUES(15, -4));
}

TEST(the_bias_of_gemm_broadcasts_along_either_axis) {
    CHECK("2x1", VALUES(1, 2), "w: 1x2 = [1,2]; c: 2x1 = [10,20]; y = Gemm(x, w, c)", "2x2",
          VALUES(11, 12, 22, 24));
    CHECK("2x1", VALUES(1, 2), "w: 1x2 = [1,2]; y = Gemm(x, w, [10.0,20])", "2x2",
          VALUES(11, 22, 12, 24));
    CHECK("2x1", VALUES(1, 2), "w: 1x2 = [1,2]; y = Gemm(x, w, 10.0)", "2x2",
          VALUES(11, 12, 12, 14));
}

TEST(an_addition_may_widen_a_product) {
    CHECK("1x1", VALUES(2), "w: 1x2 = [1,2]; b: 2x1x1 = [10,20]; a = MatMul(x, w); y = Add(a, b)",
          "2x1x2", VALUES(12, 14, 22, 24));
}

/* ---- Lookalikes ---- */

TEST(a_transpose_may_leave_the_axes_as_they_are) {
    CHECK("2x2", COUNTING_FROM(1), "w: 2x1 = [10,1]; t = Transpose(x) perm=[0,1]; y = Gemm(t, w)",
          "2x1", VALUES(12, 34));
}

TEST(a_spelled_out_norm_keeps_its_axis) {
    CHECK("1x2x1x2", VALUES(0, 10, 6, 10),
          "m = ReduceMean(x, [1]); d = Sub(x, m); s = Pow(d, 2.0); v = ReduceMean(s, [1]);"
          "e = Add(v, 16.0); r = Sqrt(e); n = Div(d, r); y = Mul(n, [5.0,1])",
          "1x2x1x2", VALUES(-3, 0, 3, 0));
}

TEST(a_gate_with_other_constants_is_not_hard_swish) {
    CHECK("2", VALUES(1, 6),
          "a = Add(x, 2.0); g = Clip(a, 0.0, 6.0); b = Mul(x, g); y = Div(b, 6.0)", "2",
          VALUES(0.5, 6));
    CHECK("2", VALUES(1, 6),
          "a = Add(x, 3.0); g = Clip(a, 0.0, 5.0); b = Mul(x, g); y = Div(b, 6.0)", "2",
          VALUES(4.0 / 6, 5));
}

TEST(casts_there_and_back_lose_what_they_should) {
    CHECK("2", VALUES(-1.75, 0.5), "a = Cast(x) to=6; y = Cast(a) to=1", "2", VALUES(-1, 0));
    CHECK("2", VALUES(-1.75, 0), "a = Cast(x) to=9; y = Cast(a) to=1", "2", VALUES(1, 0));
}

TEST(a_neutral_operand_still_broadcasts_and_has_a_side) {
    CHECK("1", VALUES(4), "a = Add(x, [0.0,0]); w: 1x1 = [1]; y = Mul(a, w)", "1x2", ALL(4));
    CHECK("1", VALUES(4), "a = Sub(0.0, x); y = Div(1.0, a)", "1", VALUES(-0.25));
}

TEST(quantising_keeps_a_relu_and_a_coarse_step) {
    CHECK("2", VALUES(-3, 2.6),
          "zero = Cast(128) to=2; r = Relu(x); a = QuantizeLinear(r, 1.0, zero);"
          "b = DequantizeLinear(a, 1.0, zero); c = QuantizeLinear(b, 0.125, zero);"
          "y = DequantizeLinear(c, 0.125, zero)",
          "2", VALUES(0, 3));
}

/* ---- Memory ---- */

TEST(a_view_is_not_overwritten_while_its_source_lives) {
    CHECK("2", VALUES(1, -2), "a = Neg(x); v = Reshape(a, [1,2]); r = Relu(v); y = Add(r, a)",
          "1x2", VALUES(-1, 4));
}

TEST(the_parts_of_a_concat_stay_readable) {
    CHECK("2x1", VALUES(1, 2),
          "a = Neg(x); same = Resize(a, , [1.0,1]); b = Concat(a, same) axis=1; r = Abs(b);"
          "c = Concat(x, a) axis=1; y = Concat(r, c, a) axis=1",
          "2x5", VALUES(1, 1, 1, -1, -1, 2, 2, 2, -2, -2));
}

TEST(empty_tensors_pass_through) {
    CHECK("2x1", VALUES(1, 2),
          "e = Slice(x, [1], [1], [1]); r = Relu(e); s = ReduceSum(r, [1]); t = Transpose(r);"
          "p = MatMul(r, t); y = Concat(r, x, s, p) axis=1",
          "2x4", VALUES(1, 0, 0, 0, 2, 0, 0, 0));
}

/* ---- Extreme numbers ---- */

TEST(activations_hold_far_beyond_the_range_of_exp) {
    CHECK("2", VALUES(-1e30, 1e4),
          "a = Sigmoid(x); b = Tanh(x); c = Softplus(x); d = Elu(x); e = Erf(x); f = Exp(x);"
          "y = Concat(a, b, c, d, e, f) axis=0",
          "12", VALUES(0, 1, -1, 1, 0, 1e4, -1, 1e4, -1, 1, 0, INFINITY));
}

TEST(softmax_gives_masked_places_nothing) {
    CHECK("2x3", VALUES(1000, -INFINITY, 1000, -3.4e38, -1000, -1000), "y = Softmax(x)", "2x3",
          VALUES(0.5, 0, 0.5, 0, 0.5, 0.5));
}

TEST(layer_norm_sees_a_small_spread_far_from_zero) {
    CHECK("2x2", VALUES(99997, 100003, 1e6, 1e6), "y = LayerNormalization(x, [5.0,5]) epsilon=16.0",
          "2x2", VALUES(-3, 3, 0, 0));
}

TEST(denormal_weights_are_as_good_as_zero) {
    CHECK("1x3x1x1", VALUES(1, 2, 1e-40), "w: 1x3x1x1 = [1e-40,3,-1e-42]; y = Conv(x, w)",
          "1x1x1x1", VALUES(6));
}

/* ---- Older and odder spellings ---- */

TEST(opset_9_has_attributes_for_inputs) {
    check_in(9, (pitfall){"1x4", COUNTING_FROM(1),
                          "a = Clip(x) min=2.0 max=3.5; b = Pad(a) pads=[0,1,0,0] value=9.0;"
                          "c = Slice(b) starts=[0] ends=[-1] axes=[1]; d = Squeeze(c) axes=[0];"
                          "e, f = Split(d) split=[1,3]; g = ReduceSum(f) axes=[0];"
                          "h = Concat(e, g) axis=0; i = Unsqueeze(h) axes=[1];"
                          "y = Upsample(i, [1.0,2])",
                          "2x2", VALUES(9, 9, 7, 7)});
}

TEST(empty_names_skip_inputs_and_outputs) {
    CHECK("1x1x2", VALUES(-1, 9), "a = Clip(x, , 5.0); y, = MaxPool(a) kernel_shape=[1]", "1x1x2",
          VALUES(-1, 5));
}

TEST(slices_run_backwards_from_any_bound) {
    CHECK("4", COUNTING_FROM(1),
          "a = Slice(x, [9007199254740992], [-9007199254740992], [0], [-2]); y = Gather(a, -1)", "",
          VALUES(2));
}

TEST(an_output_may_be_an_input_a_weight_or_another_output) {
    test_model *m = new_model(19);
    input(m, "x", MINFER_FLOAT32, "2");
    weight(m, "w", MINFER_FLOAT32, "2", VALUES(5, 6));
    node(m, "y = Add(x, w)");
    node(m, "copy = Identity(y)");
    output(m, "x, w, y, copy");
    for (int run = 0; run < 2; run++) {
        feed(m, "x", "2", ALL(run));
        expect(m, "x", "2", ALL(run));
        expect(m, "w", "2", VALUES(5, 6));
        expect(m, "y", "2", COUNTING_FROM(5 + run));
        expect(m, "copy", "2", COUNTING_FROM(5 + run));
    }
}
