/* MaxPool, AveragePool and LpPool. */
#include "ops/pool/pool.h"

#include "ops/engines/reals.h"
#include "ops/registry.h"

static minfer_status parse_window(mf_parser *parser, mf_pooling_params *params) {
    mf_need_attribute(parser, "kernel_shape");
    MF_TRY(mf_parse_window(parser, &params->window));
    params->window.ceil_mode = mf_attribute_flag(parser, "ceil_mode", false);
    params->window.takes_short_input = true;
    return MINFER_OK;
}

static minfer_status parse_max(mf_parser *parser, void *data) {
    mf_pooling_params *params = data;
    params->kind = MF_REDUCE_MAX;
    params->column_major = mf_attribute_flag(parser, "storage_order", false);
    if (parser->out_count > 1)
        parser->operation->layout = MF_LAYOUT_FIXED;
    return parse_window(parser, params);
}

minfer_status mf_parse_average_pool(mf_parser *parser, void *data) {
    mf_pooling_params *params = data;
    params->kind = MF_REDUCE_SUM;
    params->divisor = mf_attribute_flag(parser, "count_include_pad", false)
                          ? MF_DIVIDE_BY_PADDED_TAPS
                          : MF_DIVIDE_BY_INPUT_TAPS;
    return parse_window(parser, params);
}

static minfer_status parse_lp(mf_parser *parser, void *data) {
    mf_pooling_params *params = data;
    params->p = (double)mf_attribute_int(parser, "p", 2);
    MF_REQUIRE(params->p >= 1, "p must be at least 1");
    return parse_window(parser, params);
}

static bool wants_indices(const mf_step *step) {
    return step->out_count > 1 && step->out[1];
}

static minfer_status types_max(const mf_step *step) {
    if (wants_indices(step))
        step->out[1]->dtype = MINFER_INT64;
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_pooling_params *params = step->params;
    mf_window *window = &((mf_pooling_plan *)step->plan)->window;
    const bool channels_last = step->operation->channels_last_in;
    MF_TRY(mf_resolve_window(&params->window, step->in[0], channels_last, NULL, window));
    mf_set_window_output(window, window->dims.channels, channels_last, step->out[0]);
    MF_REQUIRE(mf_window_inputs(window) > 0 || mf_window_outputs(window) == 0,
               "the input, of shape %s, has nothing to pool", mf_shape_text(step->in[0]).text);
    if (wants_indices(step))
        mf_copy_shape(step->out[1], step->out[0]);
    return MINFER_OK;
}

static minfer_status run_max(const mf_step *step, mf_worker *worker) {
    return wants_indices(step) ? mf_run_max_pool_with_indices(step, worker)
                               : mf_run_pool(step, worker);
}

#define POOL                                                                                       \
    .since = 1, .inputs = {1, 1}, .flags = MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,                      \
    .layout = MF_LAYOUT_FOLLOWS, .computes = MF_REALS, .params_size = sizeof(mf_pooling_params),   \
    .plan_size = sizeof(mf_pooling_plan), .infer = infer, .plan = mf_plan_pool

const mf_op mf_op_max_pool = {
    .name = "MaxPool",
    POOL,
    .outputs = {1, 2},
    .accepts = MF_FLOATS | MF_TYPE(INT8) | MF_TYPE(UINT8),
    .parse = parse_max,
    .types = types_max,
    .run = run_max,
};

const mf_op mf_op_average_pool = {
    .name = "AveragePool",
    POOL,
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .parse = mf_parse_average_pool,
    .run = mf_run_pool,
};

const mf_op mf_op_lp_pool = {
    .name = "LpPool",
    POOL,
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .parse = parse_lp,
    .run = mf_run_pool,
};
