/* RNN, GRU, LSTM and the other operators with a state, against their definitions. */
#include "tests/support/model.h"

typedef struct layer {
    const char *op;
    size_t gates, directions, times, batch, width, hidden;
    bool reverse, batch_first, variant; /* input_forget, or linear_before_reset */
    double clip;
    const float *x, *w, *r, *bias, *peepholes, *initial[2];
    const int32_t *lengths;
} layer;

static double dot(const float *weights, const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += weights[i] * values[i];
    return sum;
}

static double squash(const layer *l, double x) {
    return tanh(fmax(-l->clip, fmin(l->clip, x)));
}

static double gate(const layer *l, double x) {
    return 1 / (1 + exp(-fmax(-l->clip, fmin(l->clip, x))));
}

static double from_input(const layer *l, size_t d, size_t row, const double *x) {
    const size_t rows = l->gates * l->hidden;
    return dot(l->w + (d * rows + row) * l->width, x, l->width) + l->bias[2 * d * rows + row];
}

static double from_state(const layer *l, size_t d, size_t row, const double *h) {
    const size_t rows = l->gates * l->hidden;
    return dot(l->r + (d * rows + row) * l->hidden, h, l->hidden) +
           l->bias[(2 * d + 1) * rows + row];
}

static void plain_step(const layer *l, size_t d, const double *x, double *h, double *c) {
    const size_t n = l->hidden;
    double *sums = test_alloc(4 * n, sizeof *sums), *old = test_alloc(n, sizeof *old);
    for (size_t i = 0; i < l->gates * n; i++)
        sums[i] = from_input(l, d, i, x) + from_state(l, d, i, h);
    for (size_t i = 0; i < n; i++)
        old[i] = h[i] * (l->variant ? 1 : gate(l, sums[n + i]));
    for (size_t i = 0; i < n; i++) {
        if (l->gates == 1) {
            h[i] = squash(l, sums[i]);
        } else if (l->gates == 3) {
            const double keep = gate(l, sums[i]), reset = l->variant ? gate(l, sums[n + i]) : 1;
            const double sum =
                from_input(l, d, 2 * n + i, x) + reset * from_state(l, d, 2 * n + i, old);
            h[i] = (1 - keep) * squash(l, sum) + keep * h[i];
        } else {
            const float *p = l->peepholes + 3 * d * n + i;
            const double in = gate(l, sums[i] + p[0] * c[i]);
            const double forget = l->variant ? 1 - in : gate(l, sums[2 * n + i] + p[2 * n] * c[i]);
            c[i] = forget * c[i] + in * squash(l, sums[3 * n + i]);
            h[i] = gate(l, sums[n + i] + p[n] * c[i]) * tanh(c[i]);
        }
    }
}

static void plain_sequence(const layer *l, size_t d, size_t item, double *y, double *last[2]) {
    const size_t n = l->hidden, length = (size_t)l->lengths[item];
    const size_t at = (l->batch_first ? item * l->directions + d : d * l->batch + item) * n;
    double *x = test_alloc(l->width, sizeof *x);
    for (size_t i = 0; i < 2 * n; i++)
        last[i / n][at + i % n] = l->initial[i / n][at + i % n];
    for (size_t step = 0; step < length; step++) {
        const size_t t = l->reverse || d == 1 ? length - 1 - step : step;
        const size_t row = l->batch_first ? item * l->times + t : t * l->batch + item;
        for (size_t i = 0; i < l->width; i++)
            x[i] = l->x[row * l->width + i];
        plain_step(l, d, x, last[0] + at, last[1] + at);
        const size_t to =
            l->batch_first ? row * l->directions + d : (t * l->directions + d) * l->batch + item;
        memcpy(y + to * n, last[0] + at, n * sizeof *y);
    }
}

static const float *parameter(test_model *m, const char *name, const char *shape, bool constant) {
    if (constant)
        return weight(m, name, MINFER_FLOAT32, shape, RANDOM_IN(-0.3, 0.3));
    input(m, name, MINFER_FLOAT32, shape);
    return feed(m, name, shape, RANDOM_IN(-0.3, 0.3));
}

static void check_layer(layer l, bool constant) {
    const size_t rows = l.gates * l.hidden, states = l.directions * l.batch * l.hidden;
    const size_t major = l.batch_first ? l.batch : l.times,
                 minor = l.batch_first ? l.times : l.batch;
    const char *state = l.batch_first ? text("%zux%zux%zu", l.batch, l.directions, l.hidden)
                                      : text("%zux%zux%zu", l.directions, l.batch, l.hidden);
    test_model *m = new_model(14);
    l.x = parameter(m, "x", text("%zux%zux%zu", major, minor, l.width), false);
    l.w = parameter(m, "w", text("%zux%zux%zu", l.directions, rows, l.width), constant);
    l.r = parameter(m, "r", text("%zux%zux%zu", l.directions, rows, l.hidden), constant);
    l.bias = parameter(m, "b", text("%zux%zu", l.directions, 2 * rows), true);
    l.peepholes = parameter(m, "p", text("%zux%zu", l.directions, 3 * l.hidden), true);
    l.initial[0] = parameter(m, "h0", state, false);
    l.initial[1] = parameter(m, "c0", state, false);
    const size_t shortest = l.times / 2 + 1;
    l.lengths =
        weight(m, "lengths", MINFER_INT32, text("%zu", l.batch), RANDOM_IN(shortest, l.times));
    const bool lstm = l.gates == 4;
    node(m, "y, h%s = %s(x, w, r, b, lengths, h0%s) direction=%s layout=%d %s=%d %s",
         lstm ? ", c" : "", l.op, lstm ? ", c0, p" : "",
         l.directions == 2 ? "bidirectional"
         : l.reverse       ? "reverse"
                           : "forward",
         l.batch_first, lstm ? "input_forget" : "linear_before_reset", l.variant,
         isinf(l.clip) ? "" : text("clip=%f", l.clip));
    output(m, lstm ? "y, h, c" : "y, h");

    double *y = test_alloc(l.times * states, sizeof *y);
    double *last[2] = {test_alloc(states, sizeof *y), test_alloc(states, sizeof *y)};
    for (size_t i = 0; i < l.directions * l.batch; i++)
        plain_sequence(&l, i / l.batch, i % l.batch, y, last);
    tolerance(m, 1e-4, 1e-5);
    expect(m, "y",
           l.batch_first ? text("%zux%zux%zux%zu", l.batch, l.times, l.directions, l.hidden)
                         : text("%zux%s", l.times, state),
           NUMBERS(y, l.times * states));
    for (int i = 0; i <= lstm; i++)
        expect(m, i == 0 ? "h" : "c", state, NUMBERS(last[i], states));
    expect_same_everywhere(m);
}

static const layer kinds[] = {{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}};

TEST_EACH(layers_follow_their_equations, 36) {
    random_seed((uint64_t)_i);
    layer l = kinds[_i % 3];
    l.directions = 1 + _i / 3 % 2;
    l.times = (size_t)random_int(1, 6);
    l.batch = (size_t)random_int(1, 8);
    l.width = (size_t)random_int(1, 20);
    l.hidden = (size_t)random_int(1, 70);
    l.reverse = l.directions == 1 && random_int(0, 1);
    l.batch_first = random_int(0, 1);
    l.variant = _i / 6 % 2;
    l.clip = random_int(0, 2) ? INFINITY : 0.25;
    check_layer(l, _i < 24);
}

TEST_EACH(threads_share_each_step_of_a_wide_layer, 2) {
    const layer *kind = &kinds[1 + _i];
    check_layer((layer){kind->op, kind->gates, 1, 3, 1, 5, 213, .clip = INFINITY}, true);
}

/* Whole groups of panels, and a last one that is short or has a narrower panel. */
TEST_EACH(one_sequence_takes_several_panels_at_once, 6) {
    const layer *kind = &kinds[_i % 3];
    check_layer((layer){kind->op, kind->gates, 2, 3, 1, 5, _i / 3 ? 120 : 80, .clip = INFINITY},
                true);
}

static const struct {
    const char *attributes;
    double below, above; /* at -2 and 2 */
} activations[] = {
    {"[Relu]", 0, 2},
    {"[Affine] activation_alpha=[3.0] activation_beta=[1.0]", -5, 7},
    {"[LeakyRelu]", -0.02, 2},
    {"[ThresholdedRelu] activation_alpha=[1.5]", 0, 2},
    {"[ScaledTanh] activation_alpha=[2.0] activation_beta=[0.5]", -1.5231883, 1.5231883},
    {"[HardSigmoid]", 0.1, 0.9},
    {"[Elu] activation_alpha=[0.5]", -0.4323324, 2},
    {"[Softsign]", -2.0 / 3, 2.0 / 3},
    {"[Softplus]", 0.126928, 2.126928},
};

static test_model *new_single_unit(void) {
    test_model *m = new_model(14);
    input(m, "x", MINFER_FLOAT32, "1x2x1");
    feed(m, "x", "1x2x1", VALUES(-2, 2));
    weight(m, "w", MINFER_FLOAT32, "1x1x1", ALL(1));
    output(m, "h");
    return m;
}

TEST_EACH(layers_have_every_activation, MF_COUNT_OF(activations)) {
    test_model *m = new_single_unit();
    node(m, ", h = RNN(x, w, w) activations=%s", activations[_i].attributes);
    expect(m, "h", "1x2x1", VALUES(activations[_i].below, activations[_i].above));
}

TEST(a_sequence_cannot_be_longer_than_the_input) {
    test_model *m = new_single_unit();
    weight(m, "lengths", MINFER_INT32, "2", VALUES(1, 2));
    node(m, ", h = RNN(x, w, w, , lengths)");
    expect_error(m, "sequence_lens has 2");
}

/* The state halves to [1, 2], reads 1 + 2 x 2 = 5 for the key, and gains key x (9 - 5) / 2. */
TEST(linear_attention_decays_corrects_and_reads) {
    test_model *m = new_model(27);
    weight(m, "q", MINFER_FLOAT32, "1x1x4", VALUES(1, 0, 1, 1));
    weight(m, "k", MINFER_FLOAT32, "1x1x2", VALUES(1, 2));
    weight(m, "v", MINFER_FLOAT32, "1x1x1", ALL(9));
    weight(m, "past", MINFER_FLOAT32, "1x1x2x1", VALUES(2, 4));
    weight(m, "decay", MINFER_FLOAT32, "1x1x1", ALL(-M_LN2));
    weight(m, "beta", MINFER_FLOAT32, "1x1x1", ALL(0.5));
    node(m, "y, state = LinearAttention(q, k, v, past, decay, beta) q_num_heads=2 kv_num_heads=1 "
            "scale=2.0");
    output(m, "y, state");
    expect(m, "state", "1x1x2x1", VALUES(3, 6));
    expect(m, "y", "1x1x2", VALUES(6, 18));
}

TEST(causal_conv_carries_its_last_inputs) {
    test_model *m = new_model(27);
    input(m, "x", MINFER_FLOAT32, "1x1x?");
    weight(m, "w", MINFER_FLOAT32, "1x1x3", VALUES(100, 10, 1));
    node(m, "first, state = CausalConvWithState(x, w)");
    node(m, "second, last = CausalConvWithState(x, w, , state)");
    output(m, "first, second, last");
    feed(m, "x", "1x1x3", VALUES(1, 2, 3));
    expect(m, "first", "1x1x3", VALUES(1, 12, 123));
    expect(m, "second", "1x1x3", VALUES(231, 312, 123));
    expect(m, "last", "1x1x2", VALUES(2, 3));
}
