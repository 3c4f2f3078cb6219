/* LRN: damps each value by the squares of its neighbours across channels. */
#include "ops/engines/lines.h"
#include "ops/engines/reals.h"
#include "ops/registry.h"

#include <string.h>

/* The pixels of a channel that are summed at once, in L1. */
enum {
    STRIP = 1024
};

typedef struct lrn_params {
    float alpha, beta, bias; /* alpha is divided by the size */
    size_t before, after;    /* the neighbours on each side */
} lrn_params;

static minfer_status parse(mf_parser *parser, void *data) {
    mf_need_attribute(parser, "size");
    const int64_t size = mf_attribute_int(parser, "size", 1);
    MF_REQUIRE(size >= 1, "size cannot be %" PRId64, size);
    *(lrn_params *)data = (lrn_params){
        .alpha = mf_attribute_float(parser, "alpha", 1e-4F) / (float)size,
        .beta = mf_attribute_float(parser, "beta", 0.75F),
        .bias = mf_attribute_float(parser, "bias", 1),
        .before = mf_narrow((uint64_t)(size - 1) / 2),
        .after = mf_narrow((uint64_t)size / 2),
    };
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    MF_TRY(mf_check_rank(step, 0, 2, MF_MAX_RANK));
    const mf_tensor *in = step->in[0];
    mf_lines *lines = step->plan;
    *lines = mf_lines_along(in, mf_stored_axis(step->operation->channels_last_in, 1, in->rank));
    step->worker_bytes = lines->inner == 1 ? 3 * lines->count * sizeof(float) : 0;
    step->flops = 32 * (double)mf_count(in);
    return MINFER_OK;
}

static void damp(const mf_step *step, mf_columns *neighbours, size_t start) {
    const lrn_params *params = step->params;
    float *out = (float *)step->out[0]->data + start;
    neighbours->out = out;
    neighbours->repeats = 1;
    neighbours->divisor = 1 / params->alpha;
    step->kernels->pooling.columns[MF_REDUCE_SQUARE_SUM](neighbours);
    step->kernels->rows.damp((const float *)step->in[0]->data + start, out, out, neighbours->width,
                             params->bias, params->beta);
}

/* Each pixel's channels are copied between zeros, so that all have the same neighbours. */
static void run_channels_last(const mf_step *step, const mf_worker *worker) {
    const lrn_params *params = step->params;
    const mf_lines *lines = step->plan;
    const size_t channels = lines->count;
    const size_t before = mf_min(params->before, channels), after = mf_min(params->after, channels);
    float *padded = worker->scratch;
    memset(padded, 0, step->worker_bytes);
    const mf_range pixels = mf_share(worker, lines->outer);
    for (size_t start = pixels.begin * channels; start < pixels.end * channels; start += channels) {
        memcpy(padded + before, (const float *)step->in[0]->data + start, channels * sizeof(float));
        mf_columns neighbours = {
            .in = padded, .width = channels, .rows = before + 1 + after, .row_stride = 1};
        damp(step, &neighbours, start);
    }
}

static void damp_doubles(const mf_step *step, const mf_columns *neighbours, size_t start) {
    const lrn_params *params = step->params;
    const double *values = neighbours->in, *in = (const double *)step->in[0]->data + start;
    double *out = (double *)step->out[0]->data + start;
    for (size_t i = 0; i < neighbours->width; i++) {
        double sum = 0;
        for (size_t row = 0; row < neighbours->rows; row++) {
            const double value = values[row * neighbours->row_stride + i];
            sum += value * value;
        }
        out[i] = in[i] / pow(params->bias + params->alpha * sum, params->beta);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const lrn_params *params = step->params;
    const mf_lines *lines = step->plan;
    const mf_tensor *in = step->in[0];
    if (lines->inner == 1 && in->dtype == MINFER_FLOAT32) {
        run_channels_last(step, worker);
        return MINFER_OK;
    }
    mf_range rest = mf_share(worker, mf_count(in));
    for (mf_bundle strip; mf_next_bundle(&rest, lines->inner, STRIP, &strip);) {
        const size_t channel = strip.outer % lines->count;
        const size_t before = mf_min(params->before, channel);
        const size_t after = mf_min(params->after, lines->count - 1 - channel);
        const size_t first = strip.line - before * lines->inner;
        mf_columns neighbours = {.in = (const char *)in->data + first * mf_dtype_size(in->dtype),
                                 .width = strip.width,
                                 .rows = before + 1 + after,
                                 .row_stride = lines->inner};
        if (in->dtype == MINFER_FLOAT32)
            damp(step, &neighbours, strip.line);
        else
            damp_doubles(step, &neighbours, strip.line);
    }
    return MINFER_OK;
}

const mf_op mf_op_lrn = {
    .name = "LRN",
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .layout = MF_LAYOUT_FOLLOWS,
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .params_size = sizeof(lrn_params),
    .plan_size = sizeof(mf_lines),
    .parse = parse,
    .infer = infer,
    .run = run,
};
