/* Dropout. Unless its third input can switch training on, it leaves the graph as an Identity. */
#include "ops/engines/blocks.h"
#include "ops/expand.h"
#include "ops/generate/generator.h"
#include "ops/registry.h"

enum {
    DATA,
    RATIO,
    TRAINING
};

static minfer_status parse(mf_parser *parser, void *params) {
    *(mf_seed *)params = mf_attribute_seed(parser);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    if (step->out[1] && step->operation->opset >= 10)
        step->out[1]->dtype = MINFER_BOOL;
    return mf_check_type(step, TRAINING, MF_TYPE(BOOL));
}

static bool may_train(const mf_expander *e) {
    const mf_tensor *mode = e->in[TRAINING] ? e->describe(e->in[TRAINING]) : NULL;
    return mode && (!mode->data || mf_count(mode) != 1 || mf_read_int(mode, 0) != 0);
}

static minfer_status expand(mf_expander *e, const void *params) {
    (void)params;
    if (may_train(e)) {
        e->node(e, &mf_op_training_dropout, (mf_values){e->in, e->in_count},
                e->operation->attributes, e->out, e->out_count);
        return MINFER_OK;
    }
    e->out[0] = mf_emit(e, &mf_op_identity, MF_INPUTS(e->in[DATA]), MF_PLAIN);
    if (mf_wants(e, 1)) {
        const minfer_dtype dtype =
            e->operation->opset >= 10 ? MINFER_BOOL : e->describe(e->in[DATA])->dtype;
        mf_value *shape = mf_emit(e, &mf_op_shape, MF_INPUTS(e->in[DATA]), MF_PLAIN);
        e->out[1] =
            mf_emit(e, &mf_op_expand, MF_INPUTS(mf_emit_scalar(e, dtype, 1), shape), MF_PLAIN);
    }
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    for (size_t i = RATIO; i <= TRAINING; i++)
        MF_REQUIRE(!step->in[i] || mf_count(step->in[i]) == 1,
                   "input %zu has the shape %s, and should be one number", i,
                   mf_shape_text(step->in[i]).text);
    if (step->out[1])
        mf_copy_shape(step->out[1], step->in[DATA]);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    (void)worker;
    const mf_tensor *in = step->in[DATA];
    double ratio = step->in[RATIO] ? mf_read_float(step->in[RATIO], 0) : 0.5;
    if (!mf_read_int(step->in[TRAINING], 0))
        ratio = 0;
    MF_REQUIRE(ratio >= 0 && ratio < 1, "the ratio is %g, and should be from 0 to below 1", ratio);
    const double scale = 1 / (1 - ratio);
    const size_t total = mf_count(in);
    double values[MF_BLOCK] = {0}, drawn[MF_BLOCK] = {0};
    for (size_t at = 0; at < total; at += MF_BLOCK) {
        const size_t count = mf_min(total - at, MF_BLOCK);
        mf_cast(step->kernels, in->dtype, mf_element(in, at), MINFER_FLOAT64, values, count);
        if (ratio > 0)
            mf_draw_uniforms(step->plan, drawn, count);
        for (size_t i = 0; i < MF_BLOCK; i++) /* a fixed length, which the compiler vectorises */
            values[i] *= drawn[i] >= ratio ? scale : 0;
        mf_cast(step->kernels, MINFER_FLOAT64, values, in->dtype, mf_element(step->out[0], at),
                count);
        uint8_t *kept = step->out[1] ? mf_element(step->out[1], at) : NULL;
        for (size_t i = 0; kept && i < count; i++)
            kept[i] = drawn[i] >= ratio;
    }
    return MINFER_OK;
}

#define DROPOUT                                                                                    \
    .name = "Dropout", .since = 1, .inputs = {1, 3}, .outputs = {1, 2},                            \
    .accepts = MF_FLOATS | MF_FLOAT8S, .params_size = sizeof(mf_seed), .parse = parse,             \
    .types = types

const mf_op mf_op_dropout = {DROPOUT, .expand = expand};

const mf_op mf_op_training_dropout = {
    DROPOUT,
    .domain = MF_DOMAIN_INTERNAL,
    .flags = MF_OP_RANDOM | MF_OP_KEEPS_SHAPE,
    .plan_size = sizeof(mf_generator),
    .infer = infer,
    .plan = mf_plan_generator,
    .run = run,
};
