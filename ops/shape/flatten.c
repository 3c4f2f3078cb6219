/* Flatten: a matrix of the axes before `axis` by those from it on. */
#include "ops/registry.h"

static minfer_status parse(mf_parser *parser, void *params) {
    *(int64_t *)params = mf_attribute_int(parser, "axis", 1);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const int64_t given = *(const int64_t *)step->params;
    const mf_tensor *in = step->in[0];
    int axis = in->rank;
    if (given != in->rank)
        MF_TRY(mf_resolve_axis(step, given, in->rank, &axis));
    mf_tensor *out = step->out[0];
    out->rank = 2;
    out->dims[0] = (int64_t)mf_span(in, 0, axis);
    out->dims[1] = (int64_t)mf_span(in, axis, in->rank);
    return MINFER_OK;
}

const mf_op mf_op_flatten = {
    .name = "Flatten",
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_VIEW,
    .params_size = sizeof(int64_t),
    .parse = parse,
    .infer = infer,
};
