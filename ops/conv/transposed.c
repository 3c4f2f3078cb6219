/* ConvTranspose's attributes and shapes. Its method is in phases.c. */
#include "ops/conv/conv.h"
#include "ops/conv/phases.h"
#include "ops/expand.h"
#include "ops/registry.h"

#include <math.h>

static minfer_status parse(mf_parser *parser, void *parameters) {
    mf_transposed_params *params = parameters;
    params->output_padding = mf_attribute_ints(parser, "output_padding");
    params->output_shape = mf_attribute_ints(parser, "output_shape");
    return mf_parse_conv(parser, &params->conv);
}

/* Weights that make no sense are left for infer to explain. */
static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_CONV_WEIGHTS], *scale = packer->in[MF_CONV_SCALE];
    mf_window window;
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (scale && (!scale->data || mf_count(scale) != (size_t)weights->dims[1] * params->groups)) ||
        mf_describe_window(&params->window, weights, false, weights->dims + 2, &window) !=
            MINFER_OK)
        return MINFER_OK;
    params->filter =
        mf_describe_transposed_filter(packer->kernels, window.axes, weights, params->groups);
    if (!packer->operation->exact) /* else confine_nans reads them */
        packer->consumed = MF_INPUT(MF_CONV_WEIGHTS) | MF_INPUT(MF_CONV_SCALE);
    return mf_pack_transposed_filter(packer, window.axes, &params->filter,
                                     (mf_conv_inputs){weights, scale});
}

/* `from_end` is 1 for the last axis; output_shape may also list the batch and the channels. */
static minfer_status size_axis(const mf_transposed_params *params, size_t from_end,
                               mf_window *window) {
    mf_window_axis *axis = &window->axes[MF_WINDOW_AXES - from_end];
    int64_t *dim = &window->dims.axes[MF_WINDOW_AXES - from_end];
    const mf_ints padding = params->output_padding, shape = params->output_shape;
    const mf_auto_pad mode = params->conv.window.auto_pad;
    const int64_t extra = padding.count > 0 ? padding.values[padding.count - from_end] : 0;
    MF_REQUIRE(extra >= 0 && extra <= MF_WINDOW_LIMIT, "output_padding cannot hold %" PRId64,
               extra);
    MF_REQUIRE(*dim != 0, "the input has an empty spatial axis");
    if (*dim < 0) { /* symbolic */
        *dim = MF_UNKNOWN;
        return MINFER_OK;
    }
    const uint64_t covered =
        mf_wide_times(axis->input - 1, axis->stride) + mf_window_extent(axis) + (size_t)extra;
    if (shape.count == 0 && mode == MF_PAD_EXPLICIT) {
        MF_REQUIRE(covered > axis->pad_begin + axis->pad_end, "the pads leave no output");
        axis->output = mf_narrow(covered - axis->pad_begin - axis->pad_end);
        return MINFER_OK;
    }
    const int64_t size = shape.count > 0 ? shape.values[shape.count - from_end]
                                         : (int64_t)mf_times(axis->input, axis->stride);
    MF_REQUIRE(size > 0, "output_shape cannot hold %" PRId64, size);
    axis->output = mf_narrow(size);
    const size_t total = covered > axis->output ? mf_narrow(covered - axis->output) : 0;
    axis->pad_begin = mode == MF_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_transposed_params *params = step->params;
    mf_transposed_conv *plan = step->plan;
    mf_window *window = &plan->window;
    const size_t groups = params->conv.groups;
    const mf_tensor *x = step->in[MF_CONV_X];
    const mf_tensor *weights = mf_conv_weights(&params->conv, step->in[MF_CONV_WEIGHTS]);
    MF_TRY(mf_check_filter(step, weights, groups));
    MF_TRY(mf_describe_window(&params->conv.window, x, step->operation->channels_last_in,
                              weights->dims + 2, window));
    MF_TRY(mf_check_channels(window->dims.channels, (size_t)weights->dims[0]));
    const size_t rank = (size_t)window->rank, padded = params->output_padding.count,
                 shaped = params->output_shape.count;
    MF_REQUIRE(padded == 0 || padded == rank, "output_padding has %zu values for %zu spatial axes",
               padded, rank);
    MF_REQUIRE(shaped == 0 || shaped == rank || shaped == rank + 2,
               "output_shape has %zu values for %zu spatial axes", shaped, rank);
    for (size_t from_end = 1; from_end <= rank; from_end++)
        MF_TRY(size_axis(params, from_end, window));
    const size_t outputs = mf_times((size_t)weights->dims[1], groups);
    MF_TRY(mf_check_per_output(step->in[MF_CONV_BIAS], "bias", outputs));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_SCALE], "scale", outputs));
    plan->conv.filter =
        params->conv.filter.packed
            ? params->conv.filter
            : mf_describe_transposed_filter(step->kernels, window->axes, weights, groups);
    mf_set_window_output(window, (int64_t)outputs, step->operation->channels_last_out,
                         step->out[0]);
    return MINFER_OK;
}

/* ---- The definition, for an exact node ---- */

/* Where an element lies in a tensor that has `pixels` for each channel. */
static size_t index_of(bool channels_last, size_t channels, size_t pixels, size_t channel,
                       size_t pixel) {
    return channels_last ? pixel * channels + channel : channel * pixels + pixel;
}

/* The input pixel whose tap reaches this output pixel, or SIZE_MAX. Both count over all axes. */
static size_t source_of(const mf_window *window, size_t pixel, size_t tap) {
    size_t source = 0, span = 1;
    for (int i = MF_WINDOW_AXES - 1; i >= 0; i--) {
        const mf_window_axis *axis = &window->axes[i];
        /* Before the first input, it wraps round to beyond the last. */
        const size_t at =
            pixel % axis->output + axis->pad_begin - tap % axis->kernel * axis->dilation;
        if (at % axis->stride != 0 || at / axis->stride >= axis->input)
            return SIZE_MAX;
        source += at / axis->stride * span;
        span *= axis->input;
        pixel /= axis->output;
        tap /= axis->kernel;
    }
    return source;
}

static float plain_result(const mf_step *step, size_t image, size_t channel, size_t pixel) {
    const mf_window *window = &((const mf_transposed_conv *)step->plan)->window;
    const mf_tensor *weights = step->in[MF_CONV_WEIGHTS];
    const size_t groups = ((const mf_conv_params *)step->params)->groups;
    const size_t inputs = window->channels / groups, outputs = (size_t)weights->dims[1];
    const size_t taps = mf_span(weights, 2, weights->rank), pixels = mf_window_inputs(window);
    const float *x = (const float *)step->in[MF_CONV_X]->data + image * window->channels * pixels;
    const float *w = (const float *)weights->data + channel % outputs * taps;
    float sum = 0;
    for (size_t tap = 0; tap < taps && !isnan(sum); tap++) {
        const size_t source = source_of(window, pixel, tap), first = channel / outputs * inputs;
        for (size_t i = first; source != SIZE_MAX && i < first + inputs; i++)
            sum += x[index_of(step->operation->channels_last_in, window->channels, pixels, i,
                              source)] *
                   w[i * outputs * taps + tap];
    }
    const mf_tensor *scale = step->in[MF_CONV_SCALE], *bias = step->in[MF_CONV_BIAS];
    sum = sum * (scale ? ((const float *)scale->data)[channel] : 1) +
          (bias ? ((const float *)bias->data)[channel] : 0);
    const mf_activation activation = step->operation->activation;
    if (activation.kind != MF_UNARY_NONE)
        step->kernels->elementwise.unary[activation.kind](&sum, &sum, 1, activation.alpha,
                                                          activation.beta);
    return sum;
}

/* The method fills the filter up with zeros, and zero times an infinity or a NaN is NaN. So each
 * NaN is computed again from the true taps. */
static void confine_nans(const mf_step *step, const mf_worker *worker) {
    const mf_window *window = &((const mf_transposed_conv *)step->plan)->window;
    const size_t pixels = mf_window_outputs(window), each = mf_count(step->out[0]) / window->batch;
    const size_t channels = each / pixels;
    const bool last = step->operation->channels_last_out;
    float *y = step->out[0]->data;
    const mf_range own = mf_share(worker, mf_count(step->out[0]));
    for (size_t i = own.begin; i < own.end; i++)
        if (isnan(y[i]))
            y[i] = plain_result(step, i / each, last ? i % channels : i % each / pixels,
                                last ? i % each / channels : i % pixels);
}

/* ---- Running ---- */

static minfer_status run(const mf_step *step, mf_worker *worker) {
    mf_run_transposed(step,
                      (mf_conv_inputs){.weights = step->in[MF_CONV_WEIGHTS],
                                       .scale = step->in[MF_CONV_SCALE],
                                       .bias = step->in[MF_CONV_BIAS]},
                      worker);
    if (step->operation->exact) {
        mf_barrier(worker);
        confine_nans(step, worker);
    }
    return MINFER_OK;
}

const mf_op mf_op_conv_transpose = {
    .name = "ConvTranspose",
    .since = 1,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .params_size = sizeof(mf_transposed_params),
    .variant = &mf_op_fused_conv_transpose,
    .parse = parse,
    .expand = mf_expand_to_variant,
};

const mf_op mf_op_fused_conv_transpose = {
    .name = "ConvTranspose",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {2, MF_CONV_SCALE + 1},
    .outputs = {1, 1},
    .flags =
        MF_OP_ACTIVATION | MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC | MF_OP_FINDS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_transposed_params),
    .plan_size = sizeof(mf_transposed_conv),
    .infer = infer,
    .plan = mf_plan_transposed,
    .run = run,
    .pack = pack,
};
