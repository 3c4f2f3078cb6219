/* Transpose: permutes axes, and reverses them if there is no `perm`. */
#include "ops/engines/axes.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

static minfer_status parse(mf_parser *parser, void *params) {
    *(mf_ints *)params = mf_attribute_ints(parser, "perm");
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    mf_int_list given;
    MF_TRY(mf_read_axis_list(step, 1, *(const mf_ints *)step->params, 0, &given));
    MF_REQUIRE(given.count == 0 || given.count == (size_t)in->rank,
               "perm has %zu axes, but the input has the shape %s", given.count,
               mf_shape_text(in).text);
    int perm[MF_MAX_RANK];
    out->rank = in->rank;
    for (int axis = 0; axis < in->rank; axis++) {
        perm[axis] = given.count > 0 ? (int)given.values[axis] : in->rank - 1 - axis;
        out->dims[axis] = in->dims[perm[axis]];
    }
    mf_strided_permute(step->plan, mf_dtype_size(in->dtype), in->rank, in->dims, perm);
    return MINFER_OK;
}

const mf_op mf_op_transpose = {
    .name = "Transpose",
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .params_size = sizeof(mf_ints),
    .plan_size = sizeof(mf_strided),
    .parse = parse,
    .infer = infer,
    .plan = mf_plan_strided,
    .run = mf_run_strided,
};
