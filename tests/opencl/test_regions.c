/* Which nodes go to the device, and how values pass between it and the CPU. */
#include "tests/opencl/on_device.h"

#include "tests/graph/passes/random_graph.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static const rewrite_case cuts[] = {
    {"2x8", "a = Relu(x); b = CumSum(a, 1); y = Sigmoid(b)",
     "Upload Relu Download CumSum* Upload Sigmoid Download"},
    /* The CPU's node goes first, so the two others stay together. */
    {"2x8", "a = Exp(x); b = CumSum(x, 1); y = Mul(a, b)",
     "CumSum* Upload Upload Exp Mul Download"},
    /* Arithmetic on shapes, even with a large result, does not cut a region. */
    {"?x100 3x100",
     "a = Exp(x); s = Shape(a); c = ConstantOfShape(s); r = Reshape(a, s); y = Add(r, c)",
     "Upload Upload Exp Add Download"},
    {"2x8", "ya = Exp(x); yb = Neg(ya); yc = Reshape(yb, [16])",
     "Upload Exp Neg Download Download"},
    {"2x8", "a = Exp(x); i = Cast(a) to=6; j = Add(i, i); f = Cast(j) to=1; y = Mul(f, a)",
     "Upload Exp Download Cast* Add* Cast* Upload Upload Mul Download"},
    /* Three runs of reduced axes are too many for the kernel, which only the planner sees. */
    {"2x2x2x2x2", "a = Exp(x); b = ReduceSum(a, [0,2,4]); y = Neg(b)",
     "Upload Exp Download ReduceSum* Upload Neg Download"},
    /* Phase shares the CPU's engine for arithmetic, but none of its kernels. */
    {"1x8x2",
     "s = DFT(x); re = Gather(s, 0) axis=-1; im = Gather(s, 1) axis=-1; q = Div(im, re); "
     "a = Atan(q); up = Add(a, 3.1415927); down = Sub(a, 3.1415927); above = Greater(im, 0.0); "
     "turned = Where(above, up, down); left = Less(re, 0.0); y = Where(left, turned, a)",
     "DFT* Upload Gather Gather Download Download Phase*"},
    /* A shape that depends on data ends a segment on either side. */
    {"2x8", "a = Relu(x); i = NonZero(a); f = Cast(i) to=1; y = Neg(f)",
     "Upload Relu Download NonZero* Cast* Upload Neg Download"},
};

TEST_EACH(a_graph_is_cut_where_it_must_be, MF_COUNT_OF(cuts)) {
    test_model *m = device_case(cuts[_i].x, cuts[_i].nodes);
    expect_same_on_cpu(m);
    ck_assert_str_eq(steps_of(m), cuts[_i].steps);
}

static const char *reason_of(test_model *m, size_t step) {
    return minfer_step_reason(minfer_step_at(opened_session(m), step));
}

TEST(small_regions_stay_on_the_cpu_and_each_step_says_why) {
    test_model *m = device_case("256x256", "p = MatMul(x, w256x256); s = ReduceSum(p, [0]); "
                                           "c = CumSum(s, 1); y = Sigmoid(c)");
    option(m, "optimize", "1");
    expect_same_on_cpu(m);
    ck_assert_str_eq(steps_of(m), "Upload MatMul ReduceSum Download CumSum* Sigmoid*");
    ck_assert_str_eq(reason_of(m, 1), "");
    ck_assert_ptr_nonnull(strstr(reason_of(m, 4), "no kernel"));
    ck_assert_ptr_nonnull(strstr(reason_of(m, 5), "too small"));
    ck_assert_str_eq(minfer_device(opened_model(m)), "opencl:0");
}

TEST(steps_follow_each_other_on_the_devices_clock) {
    test_model *m = device_case("64x64", "p = MatMul(x, w64x64); y = Softmax(p)");
    assert_ok(try_run(m));
    double end = 0;
    const minfer_step *step;
    for (size_t i = 0; (step = minfer_step_at(opened_session(m), i)); i++) {
        ck_assert_double_ge(minfer_step_start(step), end - 1e-6);
        ck_assert_double_gt(minfer_step_seconds(step), 0);
        end = minfer_step_start(step) + minfer_step_seconds(step);
    }
    ck_assert_double_le(end, minfer_run_seconds(opened_session(m)));
}

TEST(shapes_change_between_runs) {
    test_model *m = device_case("?x3x?x? 1x3x4x4",
                                "c = Conv(x, w8x3x3x3) pads=[1,1,1,1]; "
                                "p = GlobalAveragePool(c); f = Flatten(p); y = MatMul(f, w8x5)");
    /* More shapes than a session keeps plans for, with larger ones that move the arena. */
    for (int run = 0; run < 24; run++) {
        feed(m, "x", text("%dx3x%dx5", run % 3, 1 + run * 7 % 12), RANDOM);
        expect_same_on_cpu(m);
        if (run % 5 == 4)
            minfer_trim(opened_session(m));
    }
}

TEST(weights_are_held_once_and_on_the_device_alone) {
    test_model *m = device_case("4x512", "a = MatMul(x, w512x512); y = MatMul(a, w512x512)");
    expect_same_on_cpu(m);
    ck_assert_uint_eq(minfer_weight_bytes(opened_model(m)), 512 * 512 * 4);
    option(m, "precision", "f16");
    ck_assert_uint_eq(minfer_weight_bytes(opened_model(m)), 512 * 512 * 2);
    ck_assert_str_eq(minfer_precision(opened_model(m)), "f16");
}

TEST(branches_share_their_weights_on_the_device) {
    test_model *m = new_model(17), *yes = subgraph(m, "yes"), *no = subgraph(m, "no");
    input(m, "flag", MINFER_BOOL, "");
    input(m, "x", MINFER_FLOAT32, "1x128");
    weight(m, "w", MINFER_FLOAT32, "128x128", RANDOM);
    node(yes, "once = MatMul(x, w)");
    output(yes, "once");
    node(no, "first = MatMul(x, w)");
    node(no, "turned = Gemm(first, w) transB=1");
    node(no, "third = MatMul(turned, w)");
    output(no, "third");
    node(m, "y = If(flag) then_branch=$yes else_branch=$no");
    output(m, "y");
    force_onto_device(m);
    for (int flag = 0; flag < 2; flag++) {
        feed(m, "flag", "", ALL(flag));
        expect_same_on_cpu(m);
    }
    ck_assert_uint_eq(minfer_weight_bytes(opened_model(m)), sizeof(float) * 2 * 128 * 128);
}

/* `j` is 96 halves at the start of the arena. `x` comes next, and so lies 48 floats into it, while
 * its place in `j` lies 48 halves into it. */
TEST(floats_are_joined_into_halves) {
    test_model *m = device_case(
        "1x32", "a = MatMul(x, w32x8); b = MatMul(a, w8x8); c = MatMul(b, w8x48); "
                "d = MatMul(b, w8x16); j = Concat(c, x, d) axis=1; y = MatMul(j, w96x4)");
    option(m, "precision", "f16");
    tolerance(m, 5e-3, 1e-6);
    expect_same_on_cpu(m);
}

/* Halves are 1 apart above 1,024, so they would round these inputs and the first two results alike.
 */
TEST(the_first_layers_keep_float32_among_halves) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x2");
    weight(m, "same", MINFER_FLOAT32, "2x2", VALUES(1, 0, 0, 1));
    weight(m, "difference", MINFER_FLOAT32, "2x2", VALUES(1, -1, -1, 1));
    node(m, "a = MatMul(x, same)");
    node(m, "b = MatMul(a, same)");
    node(m, "c = MatMul(b, difference)");
    node(m, "y = MatMul(c, same)");
    output(m, "y");
    force_onto_device(m);
    option(m, "precision", "f16");
    feed(m, "x", "1x2", VALUES(1500.25, 1500));
    expect(m, "y", "1x2", VALUES(0.25, -0.25));
    option(m, "optimize", "-small_regions,-mixed_precision");
    expect(m, "y", "1x2", VALUES(0, 0));
}

TEST(a_weight_may_be_read_in_both_orders_and_by_the_cpu) {
    expect_same_on_cpu(
        device_case("4x4", "ya = MatMul(x, w4x4); yb = Gemm(x, w4x4) transB=1; "
                           "yc = MatMul(ya, w4x4); yd = Einsum(x, w4x4) equation=ii,ii->i"));
}

TEST(a_loops_body_runs_on_the_device) {
    test_model *m = new_model(17), *body = subgraph(m, "body");
    input(m, "x", MINFER_FLOAT32, "2");
    input(body, "i", MINFER_INT64, "");
    input(body, "go", MINFER_BOOL, "");
    input(body, "sum", MINFER_FLOAT32, "2");
    node(body, "next = Add(sum, x)");
    output(body, "go, next");
    node(m, "y = Loop(3, , x) body=$body");
    output(m, "y");
    force_onto_device(m);
    feed(m, "x", "2", VALUES(1, -2));
    expect(m, "y", "2", VALUES(4, -8));
    ck_assert_uint_eq(count_steps(m, "Download"), 3);
}

TEST(a_cache_that_grows_in_place_stays_on_the_cpu) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x1x1x2");
    input(m, "past", MINFER_FLOAT32, "1x1x?x2");
    node(m, "token = Neg(x)");
    node(m, "present = Concat(past, token) axis=2");
    output(m, "present");
    force_onto_device(m);
    minfer_session *session = opened_session(m);
    assert_ok(minfer_state_tie(session, "past", "present"));
    for (int i = 1; i <= 3; i++) {
        const float x[] = {(float)i, 0.5F};
        assert_ok(
            minfer_bind(session, "x", MINFER_FLOAT32, (int64_t[]){1, 1, 1, 2}, 4, x, sizeof x));
        assert_ok(minfer_run(session));
    }
    ck_assert_str_eq(steps_of(m), "Upload Neg Download Concat*");
    minfer_value *state;
    assert_ok(minfer_state_get(session, "past", &state));
    assert_close("cache", minfer_value_data(state), (float[]){-1, -0.5F, -2, -0.5F, -3, -0.5F}, 6,
                 0, 0);
    minfer_value_free(state);
}

TEST_EACH(masks_of_bools_and_of_huge_numbers_reach_attention, 4) {
    test_model *m = new_model(17);
    input(m, "q", MINFER_FLOAT32, "1x2x3x4");
    input(m, "keep", _i / 2 ? MINFER_BOOL : MINFER_FLOAT32, "1x1x1x3");
    node(m, "k = Transpose(q) perm=[0,1,3,2]");
    node(m, "scores = MatMul(q, k)");
    if (_i / 2) {
        node(m, "masked = Where(keep, scores, -3e38)");
    } else {
        node(m, "dropped = Sub(1.0, keep)");
        node(m, "mask = Mul(dropped, -3e38)");
        node(m, "masked = Add(scores, mask)");
    }
    node(m, "p = Softmax(masked)");
    node(m, "y = MatMul(p, q)");
    output(m, "y");
    force_onto_device(m);
    option(m, "precision", _i % 2 ? "f16" : "f32");
    option(m, "optimize", "-device");
    tolerance(m, _i % 2 ? 5e-3 : 1e-5, 1e-6);
    feed(m, "keep", "1x1x1x3", VALUES(1, 0, 1));
    expect_same_on_cpu(m);
    ck_assert_ptr_nonnull(strstr(steps_of(m), "FusedAttention Download"));
}

/* The outer taps lie 2^32 from the middle one, so 32 bits would put them on it. */
TEST(a_window_beyond_32_bits_is_left_for_the_cpu_to_refuse) {
    test_model *m =
        device_case("1x1x3", "y = Conv(x, w1x1x9) dilations=[1073741824] auto_pad=SAME_UPPER");
    option(m, "memory", "1G");
    expect_error(m, "out of memory", "option 'memory'");
}

TEST(an_error_names_the_files_node) {
    test_model *m = device_case("?x? 2x3", "a = Exp(x); y = MatMul(a, w4x4)");
    expect_error(m, "MatMul", "inner sizes 3 and 4 differ");
    feed(m, "x", "2x4", RANDOM);
    expect_same_on_cpu(m);
}

TEST(a_prepared_session_runs) {
    test_model *m = device_case("2x8", "a = Relu(x); b = CumSum(a, 1); y = MatMul(b, w8x3)");
    assert_ok(minfer_prepare(opened_session(m)));
    expect_same_on_cpu(m);
}

/* A copy of these weights for each image would not fit into a buffer. */
TEST(a_large_batch_packs_its_weights_once) {
    set_variable("MINFER_OPENCL_PRODUCTS", "direct");
    test_model *m = device_case("1000x16x6x6", "y = Conv(x, w256x16x13x13) pads=[6,6,6,6]");
    assert_ok(minfer_prepare(opened_session(m)));
}

typedef struct runner {
    minfer_model *model;
    float value;
    bool is_right;
} runner;

static void *run_often(void *context) {
    runner *own = context;
    minfer_session *session;
    own->is_right = minfer_session_new(own->model, NULL, &session) == MINFER_OK;
    for (int i = 0; i < 50 && own->is_right; i++) {
        const float x[] = {own->value, (float)i};
        own->is_right =
            minfer_bind(session, "x", MINFER_FLOAT32, (int64_t[]){1, 2}, 2, x, sizeof x) ==
                MINFER_OK &&
            minfer_run(session) == MINFER_OK &&
            *(const float *)minfer_value_data(minfer_output(session, 0)) == 2 * x[0] + 3 * x[1];
    }
    minfer_session_free(session);
    return NULL;
}

TEST(sessions_on_several_threads_share_a_model) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x2");
    weight(m, "w", MINFER_FLOAT32, "2x1", VALUES(2, 3));
    node(m, "y = MatMul(x, w)");
    output(m, "y");
    force_onto_device(m);
    runner runners[4];
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) {
        runners[i] = (runner){opened_model(m), (float)i};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, &runners[i]), 0);
    }
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(runners[i].is_right);
    }
}

TEST_EACH(random_graphs_give_the_cpus_results, 400) {
    test_model *m = new_model(17);
    const char *listing = random_graph(m, (uint64_t)_i, _i % 5 == 4);
    if (getenv("MINFER_SHOW_GRAPHS"))
        fprintf(stderr, "%d: %s\n", _i, listing);
    force_onto_device(m);
    tolerance(m, 2e-4, 2e-5);
    expect_same_on_cpu(m);
}
