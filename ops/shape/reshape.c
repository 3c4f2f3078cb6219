/* Reshape: the same elements under another shape. */
#include "ops/registry.h"

typedef struct reshape_params {
    bool allow_zero; /* a zero is a size, and not "as in the input" */
} reshape_params;

static minfer_status parse(mf_parser *parser, void *params) {
    ((reshape_params *)params)->allow_zero = mf_attribute_flag(parser, "allowzero", false);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const reshape_params *params = step->params;
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    MF_TRY(mf_check_result_rank(mf_count(step->in[1])));
    out->rank = (int)mf_count(step->in[1]);

    int open = -1;
    size_t known = 1;
    for (int axis = 0; axis < out->rank; axis++) {
        int64_t size = mf_read_int(step->in[1], (size_t)axis);
        MF_REQUIRE(size >= -1, "the new shape has a size of %" PRId64, size);
        if (size == 0 && !params->allow_zero) {
            MF_REQUIRE(axis < in->rank, "the new shape copies dimension %d, which %s lacks", axis,
                       mf_shape_text(in).text);
            size = in->dims[axis];
        }
        out->dims[axis] = size;
        if (size == -1) {
            MF_REQUIRE(open < 0, "the new shape has more than one -1");
            open = axis;
        } else {
            known = mf_times(known, (size_t)size);
        }
    }

    const size_t count = mf_count(in);
    MF_REQUIRE(open < 0 ? known == count : known > 0 && count % known == 0,
               "cannot reshape %s to %s", mf_shape_text(in).text, mf_shape_text(out).text);
    if (open >= 0)
        out->dims[open] = (int64_t)(count / known);
    return MINFER_OK;
}

const mf_op mf_op_reshape = {
    .name = "Reshape",
    .since = 5,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_VIEW,
    .shape_inputs = MF_INPUT(1),
    .params_size = sizeof(reshape_params),
    .parse = parse,
    .types = mf_types_indexed,
    .infer = infer,
};
