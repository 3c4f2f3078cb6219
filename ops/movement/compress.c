/* Compress: the slices along an axis, or else the elements, whose condition holds. */
#include "ops/engines/indices.h"
#include "ops/registry.h"

typedef struct compress_params {
    bool has_axis;
    int64_t axis;
} compress_params;

typedef struct compress_plan {
    mf_lines lines;
    size_t *chosen, count;
} compress_plan;

static minfer_status parse(mf_parser *parser, void *params) {
    *(compress_params *)params =
        (compress_params){mf_has_attribute(parser, "axis"), mf_attribute_int(parser, "axis", 0)};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    return mf_check_type(step, 1, MF_TYPE(BOOL));
}

static minfer_status infer(mf_step *step) {
    const compress_params *params = step->params;
    compress_plan *plan = step->plan;
    mf_tensor *out = step->out[0];
    int axis;
    MF_TRY(mf_slices_shape(step, params->has_axis ? &params->axis : NULL, &axis));
    plan->lines = mf_lines_along(out, axis);

    const uint8_t *condition = step->in[1]->data;
    const size_t length = mf_count(step->in[1]);
    plan->chosen = mf_pool_block(step->pool, mf_times(length, sizeof *plan->chosen));
    MF_ALLOCATED(plan->chosen);
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        plan->chosen[count] = i;
        count += condition[i] != 0;
    }
    MF_REQUIRE(count == 0 || plan->chosen[count - 1] < plan->lines.count,
               "the condition selects index %zu of a dimension of %zu", plan->chosen[count - 1],
               plan->lines.count);
    plan->count = count;
    out->dims[axis] = (int64_t)count;
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const compress_plan *plan = step->plan;
    mf_take_slices(step, plan->lines, plan->chosen, plan->count, worker);
    return MINFER_OK;
}

const mf_op mf_op_compress = {
    .name = "Compress",
    .since = 9,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(1),
    .params_size = sizeof(compress_params),
    .plan_size = sizeof(compress_plan),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
