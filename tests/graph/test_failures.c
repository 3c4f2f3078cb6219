/* Allocations that fail, runs that fail, and what still works afterwards. */
#include "tests/support/model.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* Each model has one input, x, of 1x8xHxW, and one output. */
static test_model *with_image(void) {
    test_model *m = new_model(18);
    input(m, "x", MINFER_FLOAT32, "1x8x?x?");
    output(m, "y");
    return m;
}

static test_model *convolutions(void) {
    test_model *m = with_image();
    metadata(m, "task", "classify");
    weight(m, "dense", MINFER_FLOAT32, "32x8x3x3", RANDOM);
    weight(m, "each", MINFER_FLOAT32, "32x1x3x3", RANDOM);
    weight(m, "positive", MINFER_FLOAT32, "32", RANDOM_IN(1, 2));
    weight(m, "half", MINFER_FLOAT16, "10x32", RANDOM);
    node(m, "a = Conv(x, dense) pads=[1,1,1,1]");
    node(m, "b = BatchNormalization(a, positive, positive, positive, positive)");
    node(m, "c = Relu(b)");
    node(m, "d = Conv(c, each) pads=[1,1,1,1] group=32");
    node(m, "e = Add(c, d)");
    node(m, "f = MaxPool(e) kernel_shape=[2,2]");
    node(m, "g = GlobalAveragePool(f)");
    node(m, "h = Flatten(g)");
    node(m, "head = Cast(half) to=1");
    node(m, "scores = Gemm(h, head) transB=1");
    node(m, "y = LogSoftmax(scores)");
    return m;
}

static test_model *control_flow(void) {
    test_model *m = with_image();
    test_model *twice = function(m, "y = local.Twice(x)");
    node(twice, "y = Add(x, x)");
    test_model *body = subgraph(m, "body");
    input(body, "i", MINFER_INT64, "");
    input(body, "going", MINFER_BOOL, "");
    input(body, "old", MINFER_FLOAT32, "sequence *");
    test_model *yes = subgraph(body, "yes"), *no = subgraph(body, "no");
    node(yes, "doubled = local.Twice(x)");
    output(yes, "doubled");
    output(no, "x");
    node(body, "early = Less(i, 2)");
    node(body, "item = If(early) then_branch=$yes else_branch=$no");
    node(body, "new = SequenceInsert(old, item)");
    output(body, "going, new, item");
    test_model *step = subgraph(m, "step"), *each = subgraph(m, "each");
    input(step, "sum", MINFER_FLOAT32, "*");
    input(step, "slice", MINFER_FLOAT32, "*");
    node(step, "next = Add(sum, slice)");
    output(step, "next");
    input(each, "entry", MINFER_FLOAT32, "*");
    node(each, "negated = Neg(entry)");
    output(each, "negated");
    node(m, "none = SequenceEmpty()");
    node(m, "list, stack = Loop(3, , none) body=$body");
    node(m, "mapped = SequenceMap(list) body=$each");
    node(m, "joined = ConcatFromSequence(mapped) axis=0 new_axis=1");
    node(m, "product = Mul(joined, stack)");
    node(m, "y = Scan(0.0, product) body=$step num_scan_inputs=1 scan_input_axes=[2]");
    return m;
}

static test_model *shapes_from_data(void) {
    test_model *m = with_image();
    node(m, "size = Size(x)");
    node(m, "length = Unsqueeze(size, [0])");
    node(m, "flat = Reshape(x, length)");
    node(m, "kept = Greater(flat, 0.0)");
    node(m, "places = NonZero(kept)");
    node(m, "chosen = Gather(flat, places)");
    node(m, "best, order = TopK(chosen, [3])");
    node(m, "y = Concat(chosen, best) axis=1");
    return m;
}

/* Weights of a few bits, patterns that the passes rewrite, and operators that expand. */
static test_model *quantised_attention(void) {
    test_model *m = with_image();
    weight(m, "zero", MINFER_UINT8, "", ALL(128));
    weight(m, "step", MINFER_FLOAT32, "", ALL(0.01));
    weight(m, "bytes", MINFER_INT8, "16x8x1x1", RANDOM_IN(-9, 9));
    weight(m, "nibbles", MINFER_UINT8, "16x1x8", RANDOM_IN(0, 255));
    weight(m, "scales", MINFER_FLOAT32, "16", RANDOM);
    node(m, "q = QuantizeLinear(x, step, zero)");
    node(m, "a = DequantizeLinear(q, step, zero)");
    node(m, "w = DequantizeLinear(bytes, step)");
    node(m, "b = Conv(a, w)");
    node(m, "r = QuantizeLinear(b, step, zero)");
    node(m, "c = DequantizeLinear(r, step, zero)");
    node(m, "d = Reshape(c, [1,16,-1])");
    node(m, "e = Transpose(d) perm=[0,2,1]");
    node(m, "f = com.microsoft.MatMulNBits(e, nibbles, scales) K=16 N=16 bits=4 block_size=16");
    node(m, "scores = MatMul(f, d)");
    node(m, "weights = Softmax(scores)");
    node(m, "g = MatMul(weights, e)");
    node(m, "h = LayerNormalization(g, scales)");
    node(m, "y = Einsum(h, f) equation=bti,btj->ij");
    return m;
}

/* Strings that a run makes, a regular expression, and trees with a set. */
static test_model *text_and_trees(void) {
    test_model *m = with_image();
    weight(m, "suffix", MINFER_STRING, "", STRINGS("e"));
    node(m, "flat = Reshape(x, [-1])");
    node(m, "numbers = Cast(flat) to=8");
    node(m, "joined = StringConcat(numbers, suffix)");
    node(m, "capitals = StringNormalizer(joined) case_change_action=UPPER stopwords=[A]");
    node(m, "different = Unique(capitals)");
    node(m, "tokens = com.microsoft.Tokenizer(different) tokenexp=(\\d|E){1,2}");
    node(
        m,
        "counts = TfIdfVectorizer(tokens) pool_strings=[E,a] ngram_counts=[0] ngram_indexes=[0,1]");
    node(m, "wide = Cast(counts) to=11");
    node(m, "label, a = ai.onnx.ml.TreeEnsembleClassifier(wide) nodes_treeids=[0,0,0] "
            "nodes_nodeids=[0,1,2] nodes_featureids=[0,0,0] nodes_modes=[BRANCH_EQ,LEAF,LEAF] "
            "nodes_values=[1.0,0,0] nodes_truenodeids=[1,0,0] nodes_falsenodeids=[2,0,0] "
            "class_treeids=[0] class_nodeids=[1] class_ids=[0] class_weights=[1.0] "
            "classlabels_strings=[no,yes]");
    node(m, "b = ai.onnx.ml.LabelEncoder(label) classes_strings=[no,yes]");
    node(m, "c = ai.onnx.ml.SVMRegressor(a) coefficients=[1.0] support_vectors=[0.0,1.0] "
            "n_supports=1 rho=[0.0] kernel_type=RBF kernel_params=[1.0,0,0]");
    node(m, "y = Gather(c, b)");
    return m;
}

/* Composites, a subgraph that is inlined, and weights that are decoded and packed on loading. */
static test_model *newest_and_oldest(void) {
    test_model *m = with_image(), *cap = subgraph(m, "cap");
    input(cap, "scores", MINFER_FLOAT32, "*");
    node(cap, "capped = ScaledTanh(scores) alpha=2.0 beta=0.5");
    output(cap, "capped");
    weight(m, "codes", MINFER_UINT8, "136", RANDOM_IN(0, 7));
    weight(m, "choices", MINFER_INT64, "8x2", RANDOM_IN(0, 3));
    node(m, "words = Pack(codes) bits=3");
    node(m, "bytes = Unpack(words, 136) bits=3");
    node(m, "experts = DequantizePacked(bytes) format=gguf:q8_0 shape=[4,1,32]");
    node(m, "a = Crop(x) border=[1,1,0,0]");
    node(m, "b = ai.onnx.preview.FlexAttention(a, a, a) score_mod=$cap");
    node(m, "c = SwiGLU(a, b)");
    node(m, "d, state = ai.onnx.preview.training.Adagrad(0.1, 1, c, b, 1.0)");
    node(m, "e = MeanVarianceNormalization(d)");
    node(m, "f = ReduceMax(e, [2,3])");
    node(m, "rows = Reshape(f, [8,1])");
    node(m, "g = GroupedMatMul(rows, experts, choices)");
    node(m, "y = LogCumSumExp(g)");
    return m;
}

/* com.microsoft's: experts that are packed, composites, and a path that is found while planning. */
static test_model *experts_and_gates(void) {
    test_model *m = with_image();
    weight(m, "floats", MINFER_FLOAT32, "8x8x8", RANDOM);
    weight(m, "nibbles", MINFER_UINT8, "8x8x4", RANDOM_IN(0, 255));
    weight(m, "scales", MINFER_FLOAT32, "8x8", RANDOM);
    weight(m, "taps", MINFER_FLOAT32, "8x1x3", RANDOM);
    node(m, "rows = Reshape(x, [1,-1,8])");
    node(m, "a, past = com.microsoft.CausalConvWithState(rows, taps) channels_last=1");
    node(m, "b = com.microsoft.MoE(a, rows, floats, , floats) k=2");
    node(m, "c = com.microsoft.QMoE(b, rows, nibbles, scales, , nibbles, scales)");
    node(m, "d = com.microsoft.GatedRMSNorm(c, [1.0,2.0], rows)");
    node(m, "e = com.microsoft.MatMulBnb4(d, nibbles, scales) K=8 N=8 block_size=16 quant_type=1");
    node(m, "path = com.microsoft.DynamicTimeWarping(e)");
    node(m, "y = Cast(path) to=1");
    return m;
}

static test_model *(*const models[])(void) = {
    convolutions,      control_flow,   shapes_from_data, quantised_attention,
    newest_and_oldest, text_and_trees, experts_and_gates};

static size_t allocations, failing;
static bool stays_failed;

static bool fail_in_turn(size_t bytes) {
    (void)bytes;
    allocations++;
    return stays_failed ? allocations < failing : allocations != failing;
}

static void fail_allocation(size_t number, bool and_the_rest) {
    allocations = 0;
    failing = number;
    stays_failed = and_the_rest;
    mf_allocation_hook = fail_in_turn;
}

enum {
    RUNS = 3
};
static const int64_t sides[RUNS] = {4, 9, 4};

typedef struct lifetime {
    const char *path;
    const float *image;
    const void *wanted[RUNS];
    minfer_model *model;
    minfer_session *session;
    size_t runs;
} lifetime;

/* Goes on from wherever the last call stopped. */
static minfer_status proceed(lifetime *life) {
    if (!life->model)
        MF_TRY(minfer_open(life->path, NULL, &life->model));
    if (!life->session)
        MF_TRY(minfer_session_new(life->model, NULL, &life->session));
    for (; life->runs < RUNS; life->runs++) {
        const int64_t side = sides[life->runs], dims[] = {1, 8, side, side};
        MF_TRY(minfer_bind(life->session, "x", MINFER_FLOAT32, dims, 4, life->image,
                           (size_t)(8 * side * side) * sizeof(float)));
        MF_TRY(minfer_run(life->session));
        const minfer_value *y = minfer_output(life->session, 0);
        const size_t bytes = minfer_value_bytes(y);
        if (!life->wanted[life->runs])
            life->wanted[life->runs] = memcpy(test_alloc(bytes, 1), minfer_value_data(y), bytes);
        else if (memcmp(life->wanted[life->runs], minfer_value_data(y), bytes) != 0)
            ck_abort_msg("run %zu differs after allocation %zu failed", life->runs, failing);
    }
    return MINFER_OK;
}

static void end(lifetime *life) {
    minfer_session_free(life->session);
    minfer_close(life->model);
    life->session = NULL;
    life->model = NULL;
    life->runs = 0;
}

/* The sanitizer's build checks that nothing leaks on the way. */
TEST_EACH(each_allocation_may_fail_and_the_call_be_made_again, 2 * MF_COUNT_OF(models)) {
    const message file = model_bytes(models[_i / 2]());
    lifetime life = {temporary_path("model.onnx"), random_floats((size_t)8 * 9 * 9, -1, 1)};
    write_file(life.path, file.bytes, file.size);
    fail_allocation(SIZE_MAX, false);
    assert_ok(proceed(&life));
    end(&life);
    const size_t count = allocations;
    ck_assert_uint_gt(count, 10);
    for (size_t number = 1; number <= count; number++) {
        fail_allocation(number, _i % 2);
        const minfer_status status = proceed(&life);
        ck_assert_msg(status == MINFER_ERROR_MEMORY && strstr(minfer_last_error(), "memory"),
                      "allocation %zu of %zu: status %d, %s", number, count, status,
                      minfer_last_error());
        mf_allocation_hook = NULL;
        if (!stays_failed)
            assert_ok(proceed(&life));
        end(&life);
    }
}

TEST(a_session_works_after_runs_that_fail) {
    test_model *m = new_model(17);
    input(m, "index", MINFER_INT64, "?");
    input(m, "shape", MINFER_INT64, "?");
    node(m, "picked = Gather([5.0,6.0], index)");
    node(m, "y = Expand(picked, shape)");
    output(m, "y");
    const test_data bad[][2] = {{ALL(2), ALL(2)}, {ALL(0), ALL(3)}, {ALL(0), VALUES(1e13, 2)}};
    for (size_t i = 0; i < MF_COUNT_OF(bad); i++) {
        feed(m, "index", "2", bad[i][0]);
        feed(m, "shape", "2", bad[i][1]);
        ck_assert_int_ne(try_run(m), MINFER_OK);
        ck_assert_ptr_null(minfer_output(opened_session(m), 0));
        feed(m, "index", "2", VALUES(1, 0));
        feed(m, "shape", "2", ALL(2));
        expect(m, "y", "2x2", VALUES(6, 5, 6, 5));
    }
}

static test_model *expanding(void) {
    test_model *m = new_model(17);
    input(m, "shape", MINFER_INT64, "1");
    node(m, "wide = Expand(1.0, shape)");
    node(m, "y = ReduceMax(wide)");
    output(m, "y");
    return m;
}

TEST(the_memory_option_bounds_runs_and_weights) {
    test_model *m = expanding();
    option(m, "memory", "1M");
    feed(m, "shape", "1", ALL(300000));
    expect_error(m, "limit of 1048576", "'memory'");
    feed(m, "shape", "1", ALL(100000));
    expect(m, "y", "1", ALL(1));
    weight(m, "w", MINFER_FLOAT32, "300000", ALL(0));
    output(m, "w");
    assert_error(try_open(m), "limit of 1048576");
}

TEST(by_default_a_run_cannot_take_more_than_the_machine_has) {
    test_model *m = expanding();
    feed(m, "shape", "1", ALL((double)mf_default_memory()));
    expect_error(m, mf_default_memory() > MF_MAX_BYTES ? "too large"
                                                       : text("limit of %zu", mf_default_memory()));
}

TEST(a_constant_that_doubles_forty_times_is_not_folded_to_the_end) {
    test_model *m = new_model(17);
    option(m, "memory", "1G");
    weight(m, "v0", MINFER_FLOAT32, "1", ALL(1));
    for (int i = 0; i < 40; i++)
        node(m, "v%d = Concat(v%d, v%d) axis=0", i + 1, i, i);
    output(m, "v40");
    if (sizeof(size_t) < 8) {
        expect_error(m, "32-bit address space");
        return;
    }
    ck_assert_uint_le(minfer_weight_bytes(opened_model(m)), 64 << 20);
    expect_error(m, "'memory'");
}

static atomic_bool finished;

static void *keep_cancelling(void *session) {
    for (; !finished; sched_yield())
        minfer_cancel(session);
    return NULL;
}

TEST(an_endless_loop_can_be_cancelled) {
    test_model *m = new_model(17);
    input(m, "count", MINFER_INT64, "");
    test_model *body = subgraph(m, "body");
    input(body, "i", MINFER_INT64, "");
    input(body, "going", MINFER_BOOL, "");
    input(body, "last", MINFER_INT64, "");
    output(body, "going, i");
    node(m, "y = Loop(count, , 0) body=$body");
    output(m, "y");
    feed(m, "count", "", ALL(1e18));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_cancelling, opened_session(m)), 0);
    const minfer_status status = try_run(m);
    finished = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(status, MINFER_ERROR_CANCELLED);
    feed(m, "count", "", ALL(5));
    expect(m, "y", "", ALL(4));
}
