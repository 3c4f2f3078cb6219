/* Conv's attributes, types and shapes, and the checks that the other convolutions share. The work
 * is done in shell.c. */
#include "ops/conv/conv.h"

#include "ops/expand.h"
#include "ops/registry.h"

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

minfer_status mf_check_channels(int64_t given, size_t taken) {
    MF_REQUIRE(mf_dims_may_match(given, (int64_t)taken),
               "the input has %" PRId64 " channels, and the weights take %zu", given, taken);
    return MINFER_OK;
}

bool mf_is_valid_filter(const mf_tensor *weights, size_t groups) {
    return weights->rank >= 3 && weights->rank <= 2 + MF_WINDOW_AXES &&
           (size_t)weights->dims[0] % groups == 0;
}

minfer_status mf_check_filter(const mf_step *step, const mf_tensor *weights, size_t groups) {
    mf_assume_rank(step->in[MF_CONV_X], weights->rank);
    if (!mf_shape_is_known(weights))
        return MF_NOT_KNOWN_YET;
    const int rank = step->in[MF_CONV_X]->rank;
    MF_TRY(mf_check_rank(step, MF_CONV_X, 3, 2 + MF_WINDOW_AXES));
    MF_REQUIRE(weights->rank == rank && mf_is_valid_filter(weights, groups),
               "weights of shape %s do not fit an input of rank %d in %zu groups",
               mf_shape_text(weights).text, rank, groups);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const bool quantized =
        step->in[MF_CONV_SCALE] && step->in[MF_CONV_WEIGHTS]->dtype == MINFER_INT8;
    for (size_t i = quantized ? MF_CONV_BIAS : MF_CONV_WEIGHTS; i < MF_CONV_INPUTS; i++)
        MF_TRY(mf_check_same_type(step, i, MF_CONV_X));
    return MINFER_OK;
}

minfer_status mf_infer_conv(mf_step *step, mf_conv *conv) {
    const mf_conv_params *params = step->params;
    const mf_filter *filter = &conv->filter;
    const bool last = step->operation->channels_last_out;
    MF_TRY(mf_resolve_window(&params->window, step->in[MF_CONV_X],
                             step->operation->channels_last_in, filter->weights.dims + 2,
                             &conv->window));
    MF_TRY(mf_check_channels(conv->window.dims.channels, mf_times(filter->inputs, filter->groups)));
    mf_set_window_output(&conv->window, filter->weights.dims[0], last, step->out[0]);
    return mf_infer_fusion(step, last, &conv->fusion);
}

static minfer_status infer(mf_step *step) {
    const mf_conv_params *params = step->params;
    mf_conv *conv = step->plan;
    const mf_tensor *weights = mf_conv_weights(params, step->in[MF_CONV_WEIGHTS]);
    const mf_tensor *gate = step->in[MF_CONV_GATE];
    MF_TRY(mf_check_filter(step, weights, params->groups));
    conv->filter = params->filter.packed
                       ? params->filter
                       : mf_describe_filter(step->kernels, weights, params->groups);
    conv->gated = gate != NULL;
    MF_TRY(mf_infer_conv(step, conv));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_BIAS], "bias", (size_t)weights->dims[0]));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_SCALE], "scale", (size_t)weights->dims[0]));
    MF_REQUIRE(!gate || mf_count(gate) == conv->window.batch * conv->window.channels,
               "a gate of shape %s does not fit an input of shape %s", mf_shape_text(gate).text,
               mf_shape_text(step->in[MF_CONV_X]).text);
    return MINFER_OK;
}

/* A filter that makes no sense is left for infer to explain. */
static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_CONV_WEIGHTS], *scale = packer->in[MF_CONV_SCALE];
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (scale && (!scale->data || mf_count(scale) != (size_t)weights->dims[0])))
        return MINFER_OK;
    params->filter = mf_describe_filter(packer->kernels, weights, params->groups);
    packer->consumed = MF_INPUT(MF_CONV_WEIGHTS) | MF_INPUT(MF_CONV_SCALE);
    return mf_choose_and_pack_filter(packer, &params->window, packer->winograd, &params->filter,
                                     (mf_conv_inputs){weights, scale});
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    mf_run_conv(step,
                (mf_conv_inputs){.weights = step->in[MF_CONV_WEIGHTS],
                                 .scale = step->in[MF_CONV_SCALE],
                                 .bias = step->in[MF_CONV_BIAS],
                                 .gate = step->in[MF_CONV_GATE]},
                worker);
    return MINFER_OK;
}

const mf_op mf_op_conv = {
    .name = "Conv",
    .since = 1,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .params_size = sizeof(mf_conv_params),
    .variant = &mf_op_fused_conv,
    .parse = mf_parse_conv,
    .expand = mf_expand_to_variant,
};

const mf_op mf_op_fused_conv = {
    .name = "Conv",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {2, MF_CONV_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC | MF_OP_FINDS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_conv_params),
    .plan_size = sizeof(mf_conv),
    .types = types,
    .infer = infer,
    .plan = mf_plan_conv,
    .run = run,
    .pack = pack,
};
