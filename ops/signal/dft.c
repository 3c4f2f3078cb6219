/* DFT and STFT: many transforms of one length, over the lines or the frames of a tensor. */
#include "ops/engines/reals.h"
#include "ops/registry.h"
#include "ops/signal/fft.h"

#include <math.h>
#include <string.h>

enum {
    DFT_LENGTH = 1,
    DFT_AXIS = 2,
    STFT_STEP = 1,
    STFT_WINDOW = 2,
    STFT_LENGTH = 3,
};

typedef struct dft_params {
    int64_t axis;
    bool inverse, onesided;
} dft_params;

/* Where transform (outer, inner) finds its samples, counted in samples. */
typedef struct sample_strides {
    size_t count, parts; /* a sample has one part if it is real, and two if complex */
    size_t outer, inner, sample;
} sample_strides;

typedef struct dft_plan {
    size_t length, outer, inner;
    sample_strides in, out;
    bool windowed;
    mf_fft fft;
} dft_plan;

static minfer_status parse(mf_parser *parser, void *data) {
    dft_params *params = data;
    params->axis = mf_attribute_int(parser, "axis", parser->opset < 20 ? 1 : -2);
    const bool framed = parser->operation->op == &mf_op_stft;
    params->inverse = !framed && mf_attribute_flag(parser, "inverse", false);
    params->onesided = mf_attribute_flag(parser, "onesided", framed);
    return MINFER_OK;
}

static minfer_status types_dft(const mf_step *step) {
    MF_TRY(mf_check_type(step, DFT_LENGTH, MF_INDICES));
    return mf_check_type(step, DFT_AXIS, MF_INDICES);
}

static minfer_status types_stft(const mf_step *step) {
    MF_TRY(mf_check_type(step, STFT_STEP, MF_INDICES));
    MF_TRY(mf_check_same_type(step, STFT_WINDOW, 0));
    return mf_check_type(step, STFT_LENGTH, MF_INDICES);
}

/* Leaves the value as it is if the input is absent. */
static minfer_status read_scalar(const mf_step *step, size_t index, int64_t *value) {
    const mf_tensor *tensor = step->in[index];
    if (!tensor)
        return MINFER_OK;
    MF_REQUIRE(mf_count(tensor) == 1, "input %zu has the shape %s, and should be a scalar", index,
               mf_shape_text(tensor).text);
    *value = mf_read_int(tensor, 0);
    return MINFER_OK;
}

static minfer_status check_parts(const mf_step *step, int64_t parts) {
    const dft_params *params = step->params;
    MF_REQUIRE(parts == 1 || parts == 2,
               "the input has the shape %s, whose last size should be 1 (real) or 2 (complex)",
               mf_shape_text(step->in[0]).text);
    MF_REQUIRE(parts == 1 || params->inverse || !params->onesided,
               "a complex signal has no onesided spectrum");
    return MINFER_OK;
}

static minfer_status infer_dft(mf_step *step) {
    const dft_params *params = step->params;
    const mf_tensor *in = step->in[0];
    MF_TRY(mf_check_rank(step, 0, 2, MF_MAX_RANK));
    const int last = in->rank - 1;
    MF_TRY(check_parts(step, in->dims[last]));
    int64_t given_axis = params->axis;
    int axis;
    MF_TRY(read_scalar(step, DFT_AXIS, &given_axis));
    MF_TRY(mf_resolve_axis(step, given_axis, in->rank, &axis));
    MF_REQUIRE(axis != last, "the last axis holds the parts of a number, not a signal");

    const bool to_real = params->inverse && params->onesided;
    int64_t length = to_real ? 2 * (in->dims[axis] - 1) : in->dims[axis];
    MF_TRY(read_scalar(step, DFT_LENGTH, &length));
    MF_REQUIRE(length > 0, "the transform's length is %" PRId64, length);
    mf_tensor *out = step->out[0];
    mf_copy_shape(out, in);
    out->dims[axis] = params->onesided && !to_real ? length / 2 + 1 : length;
    out->dims[last] = to_real ? 1 : 2;

    const size_t inner = mf_span(in, axis + 1, last);
    const size_t given = (size_t)in->dims[axis], kept = (size_t)out->dims[axis];
    const size_t used = mf_min(given, mf_narrow(to_real ? length / 2 + 1 : length));
    *(dft_plan *)step->plan = (dft_plan){
        .length = mf_narrow(length),
        .outer = mf_span(in, 0, axis),
        .inner = inner,
        .in = {used, (size_t)in->dims[last], given * inner, 1, inner},
        .out = {kept, (size_t)out->dims[last], kept * inner, 1, inner},
    };
    return MINFER_OK;
}

static minfer_status infer_stft(mf_step *step) {
    const mf_tensor *in = step->in[0], *window = step->in[STFT_WINDOW];
    /* PyTorch's exporters leave out the last axis of a real signal. */
    MF_TRY(mf_check_rank(step, 0, 2, 3));
    MF_TRY(mf_check_rank(step, STFT_WINDOW, 1, 1));
    const int64_t samples = in->dims[1], parts = in->rank == 3 ? in->dims[2] : 1;
    MF_TRY(check_parts(step, parts));
    int64_t hop = 0, length = window ? window->dims[0] : samples;
    MF_TRY(read_scalar(step, STFT_STEP, &hop));
    MF_TRY(read_scalar(step, STFT_LENGTH, &length));
    MF_REQUIRE(hop > 0, "frame_step is %" PRId64, hop);
    MF_REQUIRE(length > 0 && length <= samples,
               "a signal of %" PRId64 " samples has no frames of %" PRId64, samples, length);
    MF_REQUIRE(!window || window->dims[0] == length,
               "the window has %" PRId64 " values, but frame_length is %" PRId64, window->dims[0],
               length);

    const int64_t frames = (samples - length) / hop + 1;
    const int64_t bins = ((const dft_params *)step->params)->onesided ? length / 2 + 1 : length;
    mf_copy_shape(step->out[0], &(mf_tensor){.rank = 4, .dims = {in->dims[0], frames, bins, 2}});
    *(dft_plan *)step->plan = (dft_plan){
        .length = (size_t)length,
        .outer = (size_t)in->dims[0],
        .inner = (size_t)frames,
        .in = {(size_t)length, (size_t)parts, (size_t)samples, (size_t)hop, 1},
        .out = {(size_t)bins, 2, (size_t)frames * (size_t)bins, (size_t)bins, 1},
        .windowed = window != NULL,
    };
    return MINFER_OK;
}

static minfer_status plan_transform(mf_step *step) {
    const dft_params *params = step->params;
    dft_plan *plan = step->plan;
    MF_TRY(mf_fft_plan(&plan->fft, plan->length, plan->in.parts == 1, step->pool));
    step->worker_bytes = mf_times(plan->fft.room, 2 * sizeof(mf_complex));
    /* Scalar doubles: each operation takes as long as sixteen in a vector kernel. */
    step->flops = 16 * 5 * (double)(plan->outer * plan->inner) * (double)plan->length *
                  log2((double)plan->length);
    step->kernel = params->inverse ? "inverse fft" : "fft";
    return MINFER_OK;
}

static size_t first_element(const sample_strides *strides, size_t outer, size_t inner) {
    return (outer * strides->outer + inner * strides->inner) * strides->parts;
}

/* An inverse transform is a forward one between two conjugations, made here and in `store`. */
static void load(const mf_step *step, size_t at, mf_complex *signal) {
    const dft_params *params = step->params;
    const dft_plan *plan = step->plan;
    const double sign = params->inverse ? -1 : 1;
    for (size_t i = 0; i < plan->in.count; i++, at += plan->in.sample * plan->in.parts) {
        const double weight = plan->windowed ? mf_real_at(step->in[STFT_WINDOW], i) : 1;
        signal[i].re = weight * mf_real_at(step->in[0], at);
        signal[i].im = plan->in.parts == 2 ? sign * weight * mf_real_at(step->in[0], at + 1) : 0;
    }
    memset(signal + plan->in.count, 0, (plan->length - plan->in.count) * sizeof *signal);
    if (plan->out.parts == 1)
        for (size_t i = 1; 2 * i < plan->length; i++)
            signal[plan->length - i] = (mf_complex){signal[i].re, -signal[i].im};
}

static void store(const mf_step *step, size_t at, const mf_complex *result) {
    const dft_plan *plan = step->plan;
    const bool inverse = ((const dft_params *)step->params)->inverse;
    const double scale = inverse ? 1 / (double)plan->length : 1;
    for (size_t i = 0; i < plan->out.count; i++, at += plan->out.sample * plan->out.parts) {
        mf_set_real(step->out[0], at, scale * result[i].re);
        if (plan->out.parts == 2)
            mf_set_real(step->out[0], at + 1, (inverse ? -scale : scale) * result[i].im);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const dft_plan *plan = step->plan;
    mf_complex *signal = worker->scratch;
    const mf_range lines = mf_share(worker, plan->outer * plan->inner);
    for (size_t line = lines.begin; line < lines.end; line++) {
        const size_t outer = line / plan->inner, inner = line % plan->inner;
        load(step, first_element(&plan->in, outer, inner), signal);
        store(step, first_element(&plan->out, outer, inner),
              mf_fft_run(&plan->fft, signal, signal + plan->fft.room));
    }
    return MINFER_OK;
}

#define TRANSFORM                                                                                  \
    .since = 17, .outputs = {1, 1}, .accepts = MF_FLOATS, .computes = MF_REALS,                    \
    .params_size = sizeof(dft_params), .plan_size = sizeof(dft_plan), .parse = parse,              \
    .plan = plan_transform, .run = run

const mf_op mf_op_dft = {
    .name = "DFT",
    .inputs = {1, 3},
    .flags = MF_OP_KEEPS_RANK,
    .shape_inputs = MF_INPUT(DFT_LENGTH) | MF_INPUT(DFT_AXIS),
    .types = types_dft,
    .infer = infer_dft,
    TRANSFORM,
};

const mf_op mf_op_stft = {
    .name = "STFT",
    .inputs = {2, 4},
    .shape_inputs = MF_INPUT(STFT_STEP) | MF_INPUT(STFT_LENGTH),
    .types = types_stft,
    .infer = infer_stft,
    TRANSFORM,
};
