/* Range. Element i is start + i x delta, so errors do not add up. */
#include "ops/engines/blocks.h"
#include "ops/registry.h"

#include <math.h>

enum {
    START,
    LIMIT,
    DELTA
};

static double integer_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    const uint64_t ahead = (uint64_t)limit - (uint64_t)start;
    const uint64_t distance = delta > 0 ? ahead : 0 - ahead;
    const uint64_t stride = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    const uint64_t length = (distance - 1) / stride + 1;
    return (double)length;
}

static minfer_status parse(mf_parser *parser, void *params) {
    (void)params;
    mf_ignore_attribute(parser, "stash_type"); /* elements are computed in float64 */
    return MINFER_OK;
}

static double real_length(const mf_step *step) {
    double distance = mf_read_float(step->in[LIMIT], 0) - mf_read_float(step->in[START], 0);
    if (step->in[START]->dtype != MINFER_FLOAT64)
        distance = (float)distance;
    return ceil(distance / mf_read_float(step->in[DELTA], 0));
}

/* Range(0, n, 1) has n elements. */
static int64_t symbolic_length(mf_tensor *const *in) {
    for (size_t i = START; i <= DELTA; i++)
        if (!in[i]->data || mf_count(in[i]) != 1)
            return MF_UNKNOWN;
    const bool counts = mf_read_int(in[START], 0) == 0 && mf_read_int(in[DELTA], 0) == 1;
    return counts ? mf_read_int(in[LIMIT], 0) : MF_UNKNOWN;
}

static minfer_status infer(mf_step *step) {
    mf_tensor *const *in = step->in;
    step->out[0]->rank = 1;
    if (step->symbolic) {
        step->out[0]->dims[0] = symbolic_length(in);
        return MINFER_OK;
    }
    for (size_t i = START; i <= DELTA; i++)
        MF_REQUIRE(mf_count(in[i]) == 1, "input %zu has the shape %s, and should be one number", i,
                   mf_shape_text(in[i]).text);
    MF_REQUIRE(mf_read_float(in[DELTA], 0) != 0, "delta is zero");
    const double length = mf_dtype_in(in[START]->dtype, MF_FLOATS)
                              ? real_length(step)
                              : integer_length(mf_read_int(in[START], 0), mf_read_int(in[LIMIT], 0),
                                               mf_read_int(in[DELTA], 0));
    MF_REQUIRE(length <= (double)MF_MAX_WIDE, "the range would have %g elements", length);
    step->out[0]->dims[0] = length > 0 ? (int64_t)length : 0;
    return MINFER_OK;
}

/* Fills `count` elements of `out` with `first`, and `delta` more for each further one. */
#define COUNT_UP(type)                                                                             \
    do {                                                                                           \
        typedef type vector __attribute__((vector_size(16), aligned(sizeof(type)), may_alias));    \
        const size_t lanes = sizeof(vector) / sizeof(type);                                        \
        size_t i = 0;                                                                              \
        if (count >= lanes) {                                                                      \
            vector values;                                                                         \
            for (size_t lane = 0; lane < lanes; lane++)                                            \
                values[lane] = (type)(first + lane * delta);                                       \
            for (; i + lanes <= count; i += lanes, values += (type)(lanes * delta))                \
                *(vector *)((type *)out + i) = values;                                             \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
            ((type *)out)[i] = (type)(first + i * delta);                                          \
    } while (0)

static void count_up(minfer_dtype dtype, uint64_t first, uint64_t delta, void *out, size_t count) {
    if (dtype == MINFER_INT32)
        COUNT_UP(uint32_t);
    else
        COUNT_UP(uint64_t);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *out = step->out[0];
    const bool real = mf_dtype_in(out->dtype, MF_FLOATS);
    const minfer_dtype working = real ? MINFER_FLOAT64 : MINFER_INT64;
    union {
        double real;
        uint64_t whole;
    } start, delta;
    mf_convert(out->dtype, step->in[START]->data, working, &start, 1);
    mf_convert(out->dtype, step->in[DELTA]->data, working, &delta, 1);
    const mf_range share = mf_share_elements(worker, out);
    if (mf_dtype_in(out->dtype, MF_INDICES)) {
        count_up(out->dtype, start.whole + share.begin * delta.whole, delta.whole,
                 mf_element(out, share.begin), share.end - share.begin);
        return MINFER_OK;
    }
    for (size_t at = share.begin; at < share.end; at += MF_BLOCK) {
        const size_t count = mf_min(share.end - at, MF_BLOCK);
        mf_block block;
        for (size_t i = 0; real && i < count; i++)
            block.reals[i] = start.real + (double)(int64_t)(at + i) * delta.real;
        if (!real)
            count_up(working, start.whole + at * delta.whole, delta.whole, &block, count);
        mf_cast(step->kernels, working, &block, out->dtype, mf_element(out, at), count);
    }
    return MINFER_OK;
}

const mf_op mf_op_range = {
    .name = "Range",
    .since = 11,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE | MF_OP_SYMBOLIC | MF_OP_FINDS_RANK,
    .shape_inputs = MF_INPUT(START) | MF_INPUT(LIMIT) | MF_INPUT(DELTA),
    .accepts = MF_FLOATS | MF_SIGNED,
    .parse = parse,
    .infer = infer,
    .run = run,
};
