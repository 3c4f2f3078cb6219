/* What a user sees of plans: memory that is shared safely, and plans that are kept while they hold.
 */
#include "tests/support/model.h"

static size_t allocations;

static bool count_allocation(size_t bytes) {
    (void)bytes;
    allocations++;
    return true;
}

static size_t allocations_of_a_run(test_model *m) {
    allocations = 0;
    mf_allocation_hook = count_allocation;
    assert_ok(try_run(m));
    mf_allocation_hook = NULL;
    return allocations;
}

static size_t arena_bytes(test_model *m) {
    assert_ok(try_run(m));
    return minfer_arena_bytes(opened_session(m));
}

static test_model *taking(const char *shape) {
    test_model *m = new_model(18);
    input(m, "x", MINFER_FLOAT32, shape);
    output(m, "y");
    return m;
}

/* ---- Sharing memory ---- */

TEST(a_chain_of_elementwise_steps_and_views_takes_one_block) {
    test_model *m = taking("1024");
    option(m, "optimize", "0");
    node(m, "a = Neg(x)");
    node(m, "b = Reshape(a, [32,32])");
    node(m, "c = Abs(b)");
    node(m, "d = Mul(c, c)");
    node(m, "y = ReduceMax(d) keepdims=0");
    feed(m, "x", "1024", ALL(3));
    expect(m, "y", "", ALL(9));
    ck_assert_uint_lt(arena_bytes(m), 2 * 1024 * sizeof(float));
}

TEST(a_tensor_that_a_view_still_shows_is_not_overwritten) {
    test_model *m = taking("4");
    node(m, "a = Neg(x)");
    node(m, "half = Slice(a, [2], [4])");
    node(m, "b = Abs(a)");
    node(m, "y = Concat(b, half, a) axis=0");
    feed(m, "x", "4", COUNTING_FROM(1));
    expect(m, "y", "10", VALUES(1, 2, 3, 4, -3, -4, -1, -2, -3, -4));
}

TEST(a_step_does_not_overwrite_what_it_also_broadcasts) {
    test_model *m = taking("3x2");
    node(m, "a = Neg(x)");
    node(m, "row = Slice(a, [0], [1])");
    node(m, "y = Sub(a, row)");
    feed(m, "x", "3x2", COUNTING_FROM(1));
    expect(m, "y", "3x2", VALUES(0, 0, -2, -2, -4, -4));
}

TEST(a_concat_may_take_one_tensor_twice_and_feed_another) {
    test_model *m = taking("2");
    node(m, "a = Neg(x)");
    node(m, "b = Mul(x, x)");
    node(m, "inner = Concat(a, b, a) axis=0");
    node(m, "outer = Concat(b, inner) axis=0");
    node(m, "y = Neg(outer)");
    output(m, "inner");
    feed(m, "x", "2", VALUES(2, 3));
    expect(m, "inner", "6", VALUES(-2, -3, 4, 9, -2, -3));
    expect(m, "y", "8", VALUES(-4, -9, 2, 3, -4, -9, 2, 3));
}

TEST(a_tensor_outlives_the_segment_that_made_it) {
    test_model *m = taking("3");
    node(m, "a = Neg(x)");
    node(m, "b = Abs(a)");
    node(m, "places = NonZero(b)");
    node(m, "c = Gather(b, places)");
    node(m, "d = Gather(a, places)");
    node(m, "y = Mul(c, d)");
    feed(m, "x", "3", VALUES(2, 0, 3));
    expect(m, "y", "1x2", VALUES(-4, -9));
    feed(m, "x", "3", VALUES(0, 5, 0));
    expect(m, "y", "1x1", VALUES(-25));
}

TEST(a_step_on_empty_tensors_can_be_evaluated_while_planning) {
    test_model *m = taking("2x?");
    node(m, "a = Neg(x)");
    node(m, "b = Transpose(a)");
    node(m, "y = MatMul(a, b)");
    feed(m, "x", "2x0", EMPTY);
    expect(m, "y", "2x2", ALL(0));
}

TEST(an_output_can_be_the_next_runs_input_as_it_grows) {
    test_model *m = taking("?");
    node(m, "raised = Add(x, 1.0)");
    node(m, "y = Concat([0.0], raised) axis=0");
    feed(m, "x", "1", ALL(0));
    const minfer_value *y = result(m, "y");
    for (int run = 0; run < 100; run++) {
        assert_ok(minfer_bind_value(opened_session(m), "x", y));
        assert_ok(minfer_run(opened_session(m)));
    }
    expect(m, "y", "102", COUNTING_FROM(0));
}

/* ---- Keeping plans ---- */

static test_model *convolutions(void) {
    test_model *m = taking("?x8x?x?");
    weight(m, "wide", MINFER_FLOAT32, "48x8x3x3", RANDOM);
    weight(m, "each", MINFER_FLOAT32, "48x1x3x3", RANDOM);
    weight(m, "narrow", MINFER_FLOAT32, "8x56x1x1", RANDOM);
    node(m, "v0 = Relu(x)");
    for (int i = 0; i < 4; i++) {
        node(m, "a%d = Conv(v%d, wide) pads=[1,1,1,1]", i, i);
        node(m, "b%d = Conv(a%d, each) pads=[1,1,1,1] group=48", i, i);
        node(m, "c%d = Concat(v%d, b%d) axis=1", i, i, i);
        node(m, "d%d = Conv(c%d, narrow)", i, i);
        node(m, "v%d = Add(d%d, v%d)", i + 1, i, i);
    }
    node(m, "y = GlobalAveragePool(v4)");
    return m;
}

static test_model *a_loop(void) {
    test_model *m = taking("?x8x?x?"), *body = subgraph(m, "body");
    input(body, "i", MINFER_INT64, "");
    input(body, "going", MINFER_BOOL, "");
    input(body, "sum", MINFER_FLOAT32, "*");
    node(body, "next = Add(sum, x)");
    output(body, "going, next, sum");
    node(m, "y, all = Loop(3, , x) body=$body");
    output(m, "all");
    return m;
}

static test_model *shapes_from_data(void) {
    test_model *m = taking("?x8x?x?");
    node(m, "places = NonZero(x)");
    node(m, "list = SplitToSequence(places)");
    node(m, "y = ConcatFromSequence(list) axis=1");
    return m;
}

static test_model *(*const models[])(void) = {convolutions, a_loop, shapes_from_data};

TEST_EACH(runs_at_shapes_seen_lately_allocate_nothing, MF_COUNT_OF(models)) {
    static const char *const shapes[] = {"1x8x4x4", "2x8x12x9", "1x8x1x7"};
    test_model *m = models[_i]();
    option(m, "threads", "2");
    opened_session(m);
    /* A plan that read much data is made anew each time, and may need memory of its own once more.
     */
    const int settled = models[_i] == shapes_from_data ? 2 : 1;
    for (int round = 0; round < 3; round++) {
        size_t count = 0;
        for (size_t i = 0; i < MF_COUNT_OF(shapes); i++) {
            feed(m, "x", shapes[i], ALL(1));
            count += allocations_of_a_run(m);
        }
        ck_assert_msg(count == 0 || round < settled, "%zu allocations in round %d", count, round);
    }
}

TEST_EACH(the_very_next_run_allocates_nothing, MF_COUNT_OF(models)) {
    test_model *m = models[_i]();
    feed(m, "x", "1x8x5x5", RANDOM_IN(1, 2));
    ck_assert_uint_gt(allocations_of_a_run(m), 0);
    ck_assert_uint_eq(allocations_of_a_run(m), 0);
}

TEST(shapes_that_never_come_back_reuse_the_memory_of_old_plans) {
    test_model *m = taking("?");
    node(m, "a = Mul(x, x)");
    node(m, "y = ReduceSum(a)");
    for (int size = 100; size > 0; size--) {
        feed(m, "x", text("%d", size), ALL(2));
        const size_t count = allocations_of_a_run(m);
        ck_assert(count == 0 || size > 90);
        expect(m, "y", "1", ALL(4 * size));
    }
}

TEST(a_plan_that_read_an_input_is_dropped_when_that_changes_in_place) {
    test_model *m = taking("6");
    input(m, "half", MINFER_INT64, "2");
    node(m, "shape = Div(half, 2)");
    node(m, "table = Reshape(x, shape)");
    node(m, "y = Transpose(table)");
    feed(m, "x", "6", COUNTING_FROM(0));
    int64_t *half = feed(m, "half", "2", VALUES(4, 6));
    expect(m, "y", "3x2", VALUES(0, 3, 1, 4, 2, 5));
    half[0] = 6;
    half[1] = 4;
    assert_ok(minfer_run(opened_session(m)));
    expect(m, "y", "2x3", VALUES(0, 2, 4, 1, 3, 5));
}

TEST(the_arena_is_within_a_tenth_of_the_largest_live_set) {
    test_model *m = convolutions();
    feed(m, "x", "1x8x28x28", RANDOM);
    const size_t bytes = arena_bytes(m), live = minfer_live_bytes(opened_session(m));
    ck_assert_uint_ge(live, 48 * 28 * 28 * sizeof(float));
    ck_assert_uint_le(bytes, live + live / 10);
}
