/* Conv: chooses a method, and gives it the input and the filter in the form that it takes. */
#include "ops/conv/conv.h"

#include "ops/engines/epilogue.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

typedef struct conv_plan {
    mf_conv conv;
    mf_fusion fusion;
    /* What goes through the shared scratch, and where. */
    bool stages_input, stages_output;
    size_t input, output, packed;
} conv_plan;

minfer_status mf_parse_conv(mf_parser *parser, void *params) {
    mf_conv_params *conv = params;
    const int64_t groups = mf_attribute_int(parser, "group", 1);
    MF_REQUIRE(groups >= 1 && groups <= MF_WINDOW_LIMIT, "group is %" PRId64, groups);
    conv->groups = (size_t)groups;
    return mf_parse_window(parser, &conv->window);
}

minfer_status mf_check_per_output(const mf_tensor *values, const char *name, size_t channels) {
    MF_REQUIRE(!values || mf_count(values) == channels,
               "the %s has the shape %s, and there are %zu output channels", name,
               mf_shape_text(values).text, channels);
    return MINFER_OK;
}

minfer_status mf_check_channels(size_t given, size_t taken) {
    MF_REQUIRE(given == taken, "the input has %zu channels, and the weights take %zu", given,
               taken);
    return MINFER_OK;
}

bool mf_is_valid_filter(const mf_tensor *weights, size_t groups) {
    return weights->rank >= 3 && weights->rank <= 2 + MF_WINDOW_AXES &&
           (size_t)weights->dims[0] % groups == 0;
}

minfer_status mf_check_filter(const mf_step *step, const mf_tensor *weights, size_t groups) {
    const int rank = step->in[MF_CONV_X]->rank;
    MF_TRY(mf_check_rank(step, MF_CONV_X, 3, 2 + MF_WINDOW_AXES));
    MF_REQUIRE(weights->rank == rank && mf_is_valid_filter(weights, groups),
               "weights of shape %s do not fit an input of rank %d in %zu groups",
               mf_shape_text(weights).text, rank, groups);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const bool codes = step->in[MF_CONV_SCALE] && step->in[MF_CONV_WEIGHTS]->dtype == MINFER_INT8;
    for (size_t i = codes ? MF_CONV_BIAS : MF_CONV_WEIGHTS; i < MF_CONV_INPUTS; i++)
        MF_TRY(mf_check_same_type(step, i, MF_CONV_X));
    return MINFER_OK;
}

static const mf_tensor *weights_of(const mf_step *step) {
    const mf_conv_params *params = step->params;
    return params->packed ? &params->weights : step->in[MF_CONV_WEIGHTS];
}

static minfer_status infer(mf_step *step) {
    const mf_conv_params *params = step->params;
    conv_plan *plan = step->plan;
    mf_conv *conv = &plan->conv;
    const mf_tensor *x = step->in[MF_CONV_X], *gate = step->in[MF_CONV_GATE];
    const mf_tensor *weights = weights_of(step);
    MF_TRY(mf_check_filter(step, weights, params->groups));
    conv->filter = params->packed ? params->filter
                                  : mf_describe_filter(step->kernels, weights, params->groups);
    MF_TRY(mf_resolve_window(&params->window, x, step->operation->channels_last_in,
                             weights->dims + 2, &conv->window));
    const size_t channels = conv->window.channels, outputs = (size_t)weights->dims[0];
    MF_TRY(mf_check_channels(channels, mf_times(conv->filter.inputs, conv->filter.groups)));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_BIAS], "bias", outputs));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_SCALE], "scale", outputs));
    MF_REQUIRE(!gate || mf_count(gate) == conv->window.batch * channels,
               "a gate of shape %s does not fit an input of shape %s", mf_shape_text(gate).text,
               mf_shape_text(x).text);
    const bool last = step->operation->channels_last_out;
    mf_set_window_output(&conv->window, outputs, last, step->out[0]);
    return mf_infer_fusion(step, last, &plan->fusion);
}

static minfer_status plan(mf_step *step) {
    const mf_conv_params *params = step->params;
    conv_plan *plan = step->plan;
    mf_conv *conv = &plan->conv;
    const mf_filter *filter = &conv->filter;
    const mf_window *window = &conv->window;
    const size_t pixels = mf_window_outputs(window), outputs = filter->groups * filter->outputs;
    conv->in_size = conv->out_size = sizeof(float);
    conv->planar = mf_is_planar(step, window);
    conv->gated = step->in[MF_CONV_GATE] != NULL;
    plan->stages_input = (conv->planar || conv->gated) && !filter->method->takes_any_input;
    plan->stages_output = !step->operation->channels_last_out && outputs > 1 && pixels > 1;
    mf_plan_fusion(step, &plan->fusion);
    if (plan->stages_input)
        plan->input = mf_take_shared(step, mf_bytes(step->in[MF_CONV_X]));
    if (plan->stages_output)
        plan->output = mf_take_shared(step, mf_bytes(&plan->fusion.result));
    else if (!plan->fusion.deferred && step->operation->channels_last_out)
        step->stridable_rows = window->batch * pixels;
    if (!params->packed)
        plan->packed = mf_take_shared(step, filter->method->packed_bytes(filter));
    step->flops = 2 * (double)mf_count(&plan->fusion.result) *
                  (double)mf_span(weights_of(step), 1, window->rank + 2);
    step->kernel = mf_method_name(filter);
    filter->method->plan(conv, step->threads);
    step->worker_bytes = conv->worker_bytes;
    return MINFER_OK;
}

static const void *stage_input(const mf_step *step, const mf_conv_data *data, mf_worker *worker) {
    const conv_plan *plan = step->plan;
    const mf_window *window = &plan->conv.window;
    const size_t pixels = mf_window_inputs(window), channels = window->channels;
    float *staged = (float *)((char *)step->shared + plan->input);
    const float *source = plan->conv.planar ? staged : data->in;
    if (plan->conv.planar) {
        mf_transpose_matrices(
            step->kernels, sizeof(float),
            (int64_t[]){(int64_t)window->batch, (int64_t)channels, (int64_t)pixels}, data->in,
            staged, worker);
        mf_barrier(worker);
    }
    if (!data->gate)
        return staged;
    const mf_range own = mf_share(worker, pixels);
    for (size_t image = 0; image < window->batch; image++) {
        const size_t first = (image * pixels + own.begin) * channels;
        step->kernels->gemm.scale_columns(&(mf_rows){source + first, channels * sizeof(float)},
                                          data->gate + image * channels, staged + first,
                                          own.end - own.begin, channels);
    }
    mf_barrier(worker);
    return staged;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_conv_params *params = step->params;
    const conv_plan *plan = step->plan;
    const mf_filter *filter = &plan->conv.filter;
    const size_t outputs = filter->groups * filter->outputs;
    void *target = mf_fusion_target(step, &plan->fusion);
    mf_conv_data data = {.in = step->in[MF_CONV_X]->data,
                         .packed = params->packed,
                         .gate = step->in[MF_CONV_GATE] ? step->in[MF_CONV_GATE]->data : NULL,
                         .out = plan->stages_output ? (char *)step->shared + plan->output : target,
                         .out_stride =
                             step->out_stride ? step->out_stride : outputs * sizeof(float),
                         .epilogue = mf_fusion_epilogue(step, &plan->fusion)};
    data.epilogue.bias = step->in[MF_CONV_BIAS] ? step->in[MF_CONV_BIAS]->data : NULL;
    if (!params->packed) {
        mf_filter_packing packing =
            mf_conv_packing(filter, step->in, (char *)step->shared + plan->packed);
        filter->method->pack(worker, &packing);
        data.packed = packing.packed;
        mf_barrier(worker);
    }
    if (plan->stages_input)
        data.in = stage_input(step, &data, worker);
    filter->method->run(&plan->conv, &data, worker);
    if (plan->stages_output) {
        const mf_tensor *result = &plan->fusion.result;
        mf_barrier(worker);
        mf_transpose_matrices(step->kernels, sizeof(float),
                              (int64_t[]){result->dims[0],
                                          (int64_t)mf_span(result, 2, result->rank),
                                          result->dims[1]},
                              data.out, target, worker);
    }
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_conv = {
    .name = "Conv",
    .since = 1,
    .inputs = {2, MF_CONV_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_conv_params),
    .plan_size = sizeof(conv_plan),
    .parse = mf_parse_conv,
    .types = types,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = mf_pack_conv,
};
