/* What servers and real-time apps rely on: shared models, their own memory, and cancelling. */
#include "tests/support/model.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WIDTH = 64,
    ROW_BYTES = WIDTH * sizeof(float)
};

/* Two layers, so that a run needs the arena. */
static test_model *perceptron(int hidden) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "Nx64");
    weight(m, "up", MINFER_FLOAT32, text("64x%d", hidden), RANDOM);
    weight(m, "down", MINFER_FLOAT32, text("%dx64", hidden), RANDOM);
    node(m, "hidden = MatMul(x, up)");
    node(m, "active = Tanh(hidden)");
    node(m, "y = MatMul(active, down)");
    output(m, "y");
    return m;
}

static void free_session(void *session) {
    minfer_session_free(session);
}

static minfer_session *new_session(test_model *m) {
    minfer_session *session;
    assert_ok(minfer_session_new(opened_model(m), NULL, &session));
    at_test_end(free_session, session);
    return session;
}

static minfer_status run_rows(minfer_session *session, const float *x, size_t rows) {
    MF_TRY(minfer_bind(session, "x", MINFER_FLOAT32, (int64_t[]){(int64_t)rows, WIDTH}, 2, x,
                       rows * ROW_BYTES));
    return minfer_run(session);
}

static const void *copy_of_result(minfer_session *session, const float *x, size_t rows) {
    assert_ok(run_rows(session, x, rows));
    return memcpy(test_alloc(rows, ROW_BYTES), minfer_value_data(minfer_output(session, 0)),
                  rows * ROW_BYTES);
}

static bool gives(minfer_session *session, const float *x, size_t rows, const void *expected) {
    return run_rows(session, x, rows) == MINFER_OK &&
           memcmp(minfer_value_data(minfer_output(session, 0)), expected, rows * ROW_BYTES) == 0;
}

/* ---- Many threads on one model ---- */

typedef struct client {
    pthread_t thread;
    minfer_model *model;
    const float *x;
    const void *expected;
    size_t rows, runs, agreed;
} client;

static void *serve(void *argument) {
    client *c = argument;
    minfer_session *session;
    if (minfer_session_new(c->model, NULL, &session) != MINFER_OK)
        return NULL;
    while (c->agreed < c->runs && gives(session, c->x, c->rows, c->expected))
        c->agreed++;
    minfer_session_free(session);
    return NULL;
}

static void expect_clients_agree(test_model *m, size_t count, size_t least_rows, size_t runs) {
    client *clients = test_alloc(count, sizeof *clients);
    for (size_t i = 0; i < count; i++) {
        client *c = &clients[i];
        *c = (client){.model = opened_model(m), .rows = least_rows + i % 2, .runs = runs};
        c->x = random_floats(c->rows * WIDTH, -1, 1);
        c->expected = copy_of_result(new_session(m), c->x, c->rows);
    }
    for (size_t i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, serve, &clients[i]), 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(clients[i].thread, NULL);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(clients[i].agreed, runs);
}

TEST(eight_threads_give_one_threads_bits_over_ten_thousand_runs_each) {
    test_model *m = perceptron(8);
    option(m, "threads", "1");
    expect_clients_agree(m, 8, 1, 10000);
}

TEST(threads_that_each_lead_a_team_agree_too) {
    test_model *m = perceptron(256);
    option(m, "threads", "2");
    expect_clients_agree(m, 3, 48, 5);
}

TEST(sessions_hold_no_copy_of_the_weights) {
    test_model *m = perceptron(4096);
    /* There is room for the file's weights and their packed form, but not for eight more. */
    option(m, "memory", "8M");
    option(m, "threads", "1");
    ck_assert_uint_ge(minfer_weight_bytes(opened_model(m)), 2 << 20);
    const float *x = random_floats(WIDTH, -1, 1);
    for (int i = 0; i < 8; i++)
        assert_ok(run_rows(new_session(m), x, 1));
}

/* ---- The caller's memory ---- */

static bool refuse_allocation(size_t bytes) {
    (void)bytes;
    return false;
}

static minfer_session *prepared_session(test_model *m, int64_t rows) {
    minfer_session *session = new_session(m);
    assert_ok(minfer_set_shape(session, "x", (int64_t[]){rows, WIDTH}, 2));
    assert_ok(minfer_prepare(session));
    return session;
}

TEST(the_first_run_after_preparing_allocates_nothing) {
    test_model *m = perceptron(32);
    const float *x = random_floats(5 * WIDTH, -1, 1);
    const void *expected = copy_of_result(new_session(m), x, 5);
    minfer_session *session = prepared_session(m, 5);
    ck_assert_uint_ge(minfer_arena_bytes(session), 5 * 32 * sizeof(float));
    assert_error(minfer_run(session), "'x'");
    mf_allocation_hook = refuse_allocation;
    ck_assert(gives(session, x, 5, expected));
}

TEST(preparing_needs_the_dynamic_sizes) {
    minfer_session *session = new_session(perceptron(8));
    assert_error(minfer_prepare(session), "'x'");
    assert_error(minfer_set_shape(session, "x", (int64_t[]){1, 63}, 2), "'x'", "1x63");
}

TEST(sessions_share_an_arena_of_exactly_the_size_asked_for) {
    test_model *m = perceptron(32);
    const float *x = random_floats(500 * WIDTH, -1, 1);
    const void *expected = copy_of_result(new_session(m), x, 5);
    minfer_session *first = prepared_session(m, 5), *second = prepared_session(m, 5);
    const size_t bytes = minfer_arena_bytes(first);
    unsigned char *arena = guarded(mf_round_up(bytes, 64));
    assert_error(minfer_set_arena(first, arena + 4, bytes - 4), "64");
    assert_ok(minfer_set_arena(first, arena, bytes));
    assert_ok(minfer_set_arena(second, arena, bytes));

    ck_assert(gives(first, x, 5, expected));
    ck_assert_msg(memcmp(arena, guarded(bytes), bytes) != 0, "the arena was not used");
    assert_ok(run_rows(second, x + WIDTH, 5));
    ck_assert_mem_eq(minfer_value_data(minfer_output(first, 0)), expected, 5 * ROW_BYTES);

    assert_error(run_rows(first, x, 500), "arena");
    ck_assert(gives(first, x, 5, expected));
    assert_ok(minfer_set_arena(first, NULL, 0));
    assert_ok(run_rows(first, x, 500));
}

TEST(an_output_goes_into_the_callers_buffer) {
    test_model *m = perceptron(32);
    const float *x = random_floats(3 * WIDTH, -1, 1);
    minfer_session *session = new_session(m);
    const void *expected = copy_of_result(session, x, 2);
    void *y = guarded(2 * ROW_BYTES);
    assert_error(minfer_bind_output(session, "z", y, 2 * ROW_BYTES), "'z'");
    assert_ok(minfer_bind_output(session, "y", y, 2 * ROW_BYTES));
    ck_assert(gives(session, x, 2, expected));
    ck_assert_ptr_eq(minfer_value_data(minfer_output(session, 0)), y);

    assert_error(run_rows(session, x, 3), "'y'");
    assert_ok(minfer_bind_output(session, "y", NULL, 0));
    assert_ok(run_rows(session, x, 3));
    ck_assert_mem_eq(y, expected, 2 * ROW_BYTES);
}

TEST(one_buffer_can_be_both_an_input_and_an_output) {
    test_model *m = new_model(17);
    input(m, "state", MINFER_FLOAT32, "2x2");
    node(m, "next = Transpose(state)");
    output(m, "next");
    minfer_session *session = new_session(m);
    float state[] = {1, 2, 3, 4};
    assert_ok(
        minfer_bind(session, "state", MINFER_FLOAT32, (int64_t[]){2, 2}, 2, state, sizeof state));
    assert_ok(minfer_bind_output(session, "next", state, sizeof state));
    assert_ok(minfer_run(session));
    assert_close("state", state, (float[]){1, 3, 2, 4}, 4, 0, 0);
}

/* ---- Cancelling ---- */

typedef struct canceller {
    minfer_session *session;
    atomic_bool done;
} canceller;

static void *keep_cancelling(void *argument) {
    canceller *c = argument;
    for (; !c->done; usleep(1000))
        minfer_cancel(c->session);
    return NULL;
}

TEST_EACH(another_thread_cancels_an_endless_loop, 2) {
    test_model *m = new_model(17), *body = subgraph(m, "turn");
    input(body, "i", MINFER_INT64, "");
    input(body, "go", MINFER_BOOL, "");
    input(body, "a", MINFER_FLOAT32, "");
    node(body, "b = Add(a, 1.0)");
    output(body, "go, b");
    input(m, "turns", MINFER_INT64, "");
    node(m, "y = Loop(turns, , 0.0) body=$turn");
    output(m, "y");
    option(m, "threads", _i ? "2" : "1");
    canceller c = {.session = new_session(m)};
    int64_t turns = INT64_MAX;
    assert_ok(minfer_bind(c.session, "turns", MINFER_INT64, NULL, 0, &turns, sizeof turns));

    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_cancelling, &c), 0);
    const minfer_status status = minfer_run(c.session);
    c.done = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, MINFER_ERROR_CANCELLED);
    ck_assert_ptr_null(minfer_output(c.session, 0));

    minfer_cancel(c.session); /* between runs, so it is forgotten */
    turns = 3;
    assert_ok(minfer_run(c.session));
    ck_assert_float_eq(*(const float *)minfer_value_data(minfer_output(c.session, 0)), 3);
}
