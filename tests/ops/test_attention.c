/* The attention operators against a plain reference. */
#include "tests/support/model.h"

typedef struct shape {
    size_t batch, heads, kv_heads, queries, keys, size, value_size;
} shape;

/* Operands are [batch, tokens, heads x size]. */
typedef struct problem {
    shape n;
    const float *q, *k, *v;
    double softcap;
    double *bias; /* [batch, heads, queries, keys] */
    const float *sinks;
} problem;

#define EACH_SCORE(n)                                                                              \
    for (size_t b = 0, at = 0; b < (n).batch; b++)                                                 \
        for (size_t h = 0; h < (n).heads; h++)                                                     \
            for (size_t i = 0; i < (n).queries; i++)                                               \
                for (size_t j = 0; j < (n).keys; j++, at++)

static size_t count_scores(shape n) {
    return n.batch * n.heads * n.queries * n.keys;
}

/* Gives the softmax. */
static double *plain_weights(const problem *p) {
    const shape n = p->n;
    double *weights = test_alloc(count_scores(n), sizeof *weights);
    double *sums = test_alloc(n.batch * n.heads * n.queries, sizeof *sums);
    EACH_SCORE(n) {
        const float *q = p->q + ((b * n.queries + i) * n.heads + h) * n.size;
        const float *k =
            p->k + ((b * n.keys + j) * n.kv_heads + h / (n.heads / n.kv_heads)) * n.size;
        double score = 0;
        for (size_t d = 0; d < n.size; d++)
            score += (double)q[d] * k[d] / sqrt((double)n.size);
        if (p->softcap > 0)
            score = p->softcap * tanh(score / p->softcap);
        weights[at] = exp(score + p->bias[at]);
        sums[at / n.keys] += weights[at] + (p->sinks && j == 0 ? exp((double)p->sinks[h]) : 0);
    }
    EACH_SCORE(n)
    weights[at] = weights[at] == 0 ? 0 : weights[at] / sums[at / n.keys];
    return weights;
}

static void expect_attention(test_model *m, const problem *p) {
    const shape n = p->n;
    const size_t count = n.batch * n.queries * n.heads * n.value_size;
    const double *weights = plain_weights(p);
    double *y = test_alloc(count, sizeof *y);
    EACH_SCORE(n) {
        const size_t value = (b * n.keys + j) * n.kv_heads + h / (n.heads / n.kv_heads);
        for (size_t d = 0; d < n.value_size; d++)
            y[((b * n.queries + i) * n.heads + h) * n.value_size + d] +=
                weights[at] * p->v[value * n.value_size + d];
    }
    tolerance(m, 1e-5, 1e-5);
    expect(m, "y", text("%zux%zux%zu", n.batch, n.queries, n.heads * n.value_size),
           NUMBERS(y, count));
    expect_same_everywhere(m);
}

static void *given(test_model *m, const char *name, minfer_dtype dtype, const char *dims,
                   test_data data) {
    input(m, name, dtype, dims);
    return feed(m, name, dims, data);
}

static float *tokens(test_model *m, const char *name, size_t batch, size_t count, size_t width) {
    return given(m, name, MINFER_FLOAT32, text("%zux%zux%zu", batch, count, width), RANDOM);
}

static problem new_problem(test_model *m, shape n) {
    problem p = {n, .bias = test_alloc(count_scores(n), sizeof(double))};
    p.q = tokens(m, "q", n.batch, n.queries, n.heads * n.size);
    p.k = tokens(m, "k", n.batch, n.keys, n.kv_heads * n.size);
    p.v = tokens(m, "v", n.batch, n.keys, n.kv_heads * n.value_size);
    output(m, "y");
    return p;
}

/* Few and many queries, several blocks and panels, and every tail. */
static const shape shapes[] = {
    {1, 1, 1, 1, 1, 1, 1},   {2, 4, 2, 1, 37, 20, 70},   {1, 3, 1, 4, 70, 32, 5},
    {2, 2, 2, 5, 16, 3, 16}, {1, 2, 1, 101, 83, 17, 33}, {2, 2, 1, 50, 131, 8, 65},
};

/* Each bit of `wide` gives the mask one of the axes of the scores. */
static void add_mask(test_model *m, const problem *p, minfer_dtype dtype, int64_t wide) {
    const shape n = p->n;
    const size_t dims[4] = {wide & 1 ? n.batch : 1, wide & 2 ? n.heads : 1,
                            wide & 4 ? n.queries : 1, wide & 8 ? n.keys : 1};
    const void *mask =
        given(m, "mask", dtype, text("%zux%zux%zux%zu", dims[0], dims[1], dims[2], dims[3]),
              RANDOM_IN(0, 1));
    EACH_SCORE(n) {
        const size_t index =
            ((b % dims[0] * dims[1] + h % dims[1]) * dims[2] + i % dims[2]) * dims[3] + j % dims[3];
        p->bias[at] += dtype != MINFER_BOOL             ? ((const float *)mask)[index]
                       : ((const uint8_t *)mask)[index] ? 0
                                                        : -INFINITY;
    }
}

TEST_EACH(attention_with_any_mask_window_and_cap, 10 * MF_COUNT_OF(shapes)) {
    random_seed((uint64_t)_i);
    test_model *m = new_model(25);
    problem p = new_problem(m, shapes[_i / 10]);
    const shape n = p.n;
    const int64_t before = random_int(0, 1) ? -1 : random_int(0, 30), after = random_int(-1, 1);
    const bool masked = _i % 3 > 0, counted = _i % 4 == 1, reports = _i % 5 == 2;
    p.softcap = random_int(0, 3) ? 0 : 0.5;
    if (masked)
        add_mask(m, &p, _i % 3 == 1 ? MINFER_FLOAT32 : MINFER_BOOL,
                 random_int(0, 15) | (_i % 2 * 8));
    const int64_t *counts =
        given(m, "counts", MINFER_INT64, text("%zu", n.batch), RANDOM_IN(0, n.keys));
    EACH_SCORE(n) {
        const int64_t ahead =
            (int64_t)j - (int64_t)i - (counted ? counts[b] - (int64_t)n.queries : 0);
        if ((after >= 0 && ahead > after) || (before >= 0 && -ahead > before) ||
            (counted && (int64_t)j >= counts[b]))
            p.bias[at] = -INFINITY;
    }
    node(m,
         "y, , , %s = Attention(q, k, v, %s, , , %s) q_num_heads=%zu kv_num_heads=%zu softcap=%f "
         "left_window_size=%d %s qk_matmul_output_mode=3",
         reports ? "weights" : "", masked ? "mask" : "", counted ? "counts" : "", n.heads,
         n.kv_heads, p.softcap, (int)before,
         after == 0 ? "is_causal=1" : text("right_window_size=%d", (int)after));
    if (reports) {
        output(m, "weights");
        expect(m, "weights", text("%zux%zux%zux%zu", n.batch, n.heads, n.queries, n.keys),
               NUMBERS(plain_weights(&p), count_scores(n)));
    }
    expect_attention(m, &p);
}

/* Splits the keys and values into the past, as heads, and the last tokens. */
static void split_past(test_model *m, shape n) {
    for (const char *x = "kv"; *x; x++) {
        node(m, "old_%c, new_%c = Split(%c, [%zu,%zu]) axis=1", *x, *x, *x, n.keys - n.queries,
             n.queries);
        node(m, "heads_%c = Reshape(old_%c, [0,0,%zu,-1])", *x, *x, n.kv_heads);
        node(m, "past_%c = Transpose(heads_%c) perm=[0,2,1,3]", *x, *x);
    }
}

static void mask_future(const problem *p, size_t window) {
    EACH_SCORE(p->n) {
        const size_t own = i + p->n.keys - p->n.queries;
        if (j > own || j + window <= own)
            p->bias[at] = -INFINITY;
    }
}

static void expect_present_keys(test_model *m, const problem *p) {
    const shape n = p->n;
    const size_t count = n.batch * n.kv_heads * n.keys;
    float *present = test_alloc(count * n.size, sizeof *present);
    for (size_t row = 0; row < count; row++) {
        const size_t b = row / n.keys / n.kv_heads, h = row / n.keys % n.kv_heads;
        memcpy(present + row * n.size,
               p->k + ((b * n.keys + row % n.keys) * n.kv_heads + h) * n.size,
               n.size * sizeof *present);
    }
    expect(m, "present", text("%zux%zux%zux%zu", n.batch, n.kv_heads, n.keys, n.size),
           RAW(present));
}

TEST_EACH(a_past_is_the_first_of_the_keys, 6) {
    const shape n = {2, 4, _i % 3 == 1 ? 4 : 2, _i < 3 ? 1 : 7, 21, 8, 8};
    test_model *m = new_model(23);
    problem p = new_problem(m, n);
    split_past(m, n);
    mask_future(&p, _i % 3 == 2 ? 9 : n.keys);
    if (_i % 3 == 0) {
        node(m, "y, present = Attention(q, new_k, new_v, , past_k, past_v) q_num_heads=4 "
                "kv_num_heads=2 is_causal=1");
    } else if (_i % 3 == 1) {
        node(m, "y, present, values = com.microsoft.MultiHeadAttention(q, new_k, new_v, , , , "
                "past_k, past_v) num_heads=4 unidirectional=1");
    } else {
        weight(m, "last", MINFER_INT32, "2", ALL(20));
        weight(m, "total", MINFER_INT32, "", ALL(21));
        p.sinks = weight(m, "sinks", MINFER_FLOAT32, "4", RANDOM);
        node(m,
             "y, present, values = com.microsoft.GroupQueryAttention(q, new_k, new_v, past_k, "
             "past_v, last, total, , , , , sinks) num_heads=4 kv_num_heads=2 local_window_size=9");
    }
    output(m, "present");
    expect_present_keys(m, &p);
    expect_attention(m, &p);
}

static const float *plus_bias(const float *x, size_t rows, size_t width, const float *bias) {
    float *sum = test_alloc(rows * width, sizeof *sum);
    for (size_t i = 0; i < rows * width; i++)
        sum[i] = x[i] + bias[i % width];
    return sum;
}

/* The padding as lengths, as ends and starts, and as flags. */
static void add_padding(test_model *m, const problem *p, int form) {
    const size_t ends[] = {9, 6}, starts[] = {0, form == 1 ? 2 : 0};
    int32_t flags[2][9];
    EACH_SCORE(p->n) {
        flags[b][j] = j >= starts[b] && j < ends[b];
        p->bias[at] += flags[b][j] ? 0 : -INFINITY;
    }
    given(m, "padding", MINFER_INT32,
          form == 0   ? "2"
          : form == 1 ? "4"
                      : "2x9",
          form == 0   ? VALUES(9, 6)
          : form == 1 ? VALUES(9, 6, 0, 2)
                      : RAW(flags));
}

TEST_EACH(multi_head_attention_has_a_bias_and_two_masks, 3) {
    test_model *m = new_model(17);
    problem p = new_problem(m, (shape){2, 2, 2, 6, 9, 4, 3});
    const float *bias = weight(m, "bias", MINFER_FLOAT32, "22", RANDOM);
    p.q = plus_bias(p.q, 12, 8, bias);
    p.k = plus_bias(p.k, 18, 8, bias + 8);
    p.v = plus_bias(p.v, 18, 6, bias + 16);
    add_mask(m, &p, MINFER_FLOAT32, 14);
    add_padding(m, &p, _i);
    node(m, "y = com.microsoft.MultiHeadAttention(q, k, v, bias, padding, mask) num_heads=2");
    expect_attention(m, &p);
}

TEST(microsoft_attention_projects_its_input) {
    test_model *m = new_model(17);
    problem p = new_problem(m, (shape){2, 2, 2, 9, 9, 4, 3});
    float doubling[22][22] = {{0}};
    for (size_t i = 0; i < 22; i++)
        doubling[i][i] = 2;
    weight(m, "w", MINFER_FLOAT32, "22x22", RAW(doubling));
    add_padding(m, &p, 2);
    node(m, "all = Concat(q, k, v) axis=2");
    node(m, "x = Mul(all, 0.5)");
    node(m, "y = com.microsoft.Attention(x, w, , padding) num_heads=2 qkv_hidden_sizes=[8,8,6]");
    expect_attention(m, &p);
}

TEST(attention_names_a_mask_that_does_not_fit) {
    test_model *m = new_model(23);
    new_problem(m, (shape){1, 2, 2, 3, 5, 4, 4});
    input(m, "mask", MINFER_BOOL, "4x5");
    node(m, "y = Attention(q, k, v, mask) q_num_heads=2 kv_num_heads=2");
    expect_error(m, "1x1x4x5", "1x2x3x5");
}

/* Position 1 is a quarter turn. */
static test_model *new_rotary_model(void) {
    test_model *m = new_model(23);
    weight(m, "cos", MINFER_FLOAT32, "2x2", VALUES(1, 1, 0, 0));
    weight(m, "sin", MINFER_FLOAT32, "2x2", VALUES(0, 0, 1, 1));
    given(m, "x", MINFER_FLOAT32, "1x2x6", COUNTING_FROM(1));
    output(m, "y");
    return m;
}

TEST(rotary_embedding_turns_halves_or_neighbours) {
    test_model *m = new_rotary_model();
    node(m, "y = RotaryEmbedding(x, cos, sin, [1,0]) num_heads=1 rotary_embedding_dim=4");
    node(m, "z = com.microsoft.RotaryEmbedding(x, [0], cos, sin) num_heads=1 "
            "rotary_embedding_dim=4 interleaved=1");
    output(m, "z");
    expect(m, "y", "1x2x6", VALUES(-3, -4, 1, 2, 5, 6, 7, 8, 9, 10, 11, 12));
    expect(m, "z", "1x2x6", VALUES(1, 2, 3, 4, 5, 6, -8, 7, -10, 9, 11, 12));
}

TEST(rotary_embedding_checks_positions) {
    test_model *m = new_rotary_model();
    node(m, "y = RotaryEmbedding(x, cos, sin, [0,2]) num_heads=1 rotary_embedding_dim=4");
    expect_error(m, "position 2");
}

TEST(group_query_attention_rotates_a_packed_prompt) {
    test_model *m = new_model(23);
    new_problem(m, (shape){2, 4, 2, 6, 6, 8, 8});
    weight(m, "cos", MINFER_FLOAT32, "6x4", RANDOM);
    weight(m, "sin", MINFER_FLOAT32, "6x4", RANDOM);
    weight(m, "last", MINFER_INT32, "2", ALL(5));
    weight(m, "total", MINFER_INT32, "", ALL(6));
    node(m, "all = Concat(q, k, v) axis=2");
    node(m, "y = com.microsoft.GroupQueryAttention(all, , , , , last, total, cos, sin) num_heads=4 "
            "kv_num_heads=2 do_rotary=1");
    node(m, "q2 = com.microsoft.RotaryEmbedding(q, [0], cos, sin)");
    node(m, "k2 = com.microsoft.RotaryEmbedding(k, [0], cos, sin)");
    node(m, "z = Attention(q2, k2, v) q_num_heads=4 kv_num_heads=2 is_causal=1");
    output(m, "z");
    expect(m, "y", "2x6x32", NUMBERS(result_numbers(m, "z"), 384));
}
