/* Slice. Before opset 10 its bounds are attributes and it has no steps. */
#include "ops/engines/axes.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

enum {
    DATA,
    STARTS,
    ENDS,
    AXES,
    STEPS
};

typedef struct slice_params {
    mf_ints starts, ends, axes;
} slice_params;

static minfer_status parse(mf_parser *parser, void *params) {
    if (parser->in_count <= ENDS) {
        MF_REQUIRE(parser->opset < 10, "the inputs `starts` and `ends` are required");
        mf_need_attribute(parser, "starts");
        mf_need_attribute(parser, "ends");
    }
    *(slice_params *)params =
        (slice_params){mf_attribute_ints(parser, "starts"), mf_attribute_ints(parser, "ends"),
                       mf_attribute_ints(parser, "axes")};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    for (size_t i = STARTS; i <= STEPS; i++)
        MF_TRY(mf_check_type(step, i, MF_INDICES));
    return MINFER_OK;
}

/* Clamps the bounds to an axis of `size`, and gives the number of elements between them. */
static int64_t clamp_bounds(int64_t size, int64_t *start, int64_t end, int64_t stride) {
    if (size == 0)
        return 0;
    const bool forward = stride > 0;
    const int64_t last = forward ? size : size - 1;
    *start = mf_clamp(*start < 0 ? *start + size : *start, 0, last);
    end = mf_clamp(end < 0 ? end + size : end, forward ? 0 : -1, last);
    const int64_t distance = forward ? end - *start : *start - end;
    return distance <= 0 ? 0 : (distance - 1) / (forward ? stride : -stride) + 1;
}

static minfer_status infer(mf_step *step) {
    const slice_params *params = step->params;
    const mf_tensor *in = step->in[DATA];
    mf_tensor *out = step->out[0];
    mf_int_list starts, ends, axes, steps;
    MF_TRY(mf_read_list(step, STARTS, params->starts, &starts));
    MF_TRY(mf_read_list(step, ENDS, params->ends, &ends));
    MF_TRY(mf_read_axis_list(step, AXES, params->axes, starts.count, &axes));
    MF_TRY(mf_read_list(step, STEPS, (mf_ints){0}, &steps));
    MF_REQUIRE(starts.count == axes.count && ends.count == axes.count &&
                   (steps.count == axes.count || steps.count == 0),
               "starts, ends, axes and steps have different lengths");

    ptrdiff_t strides[MF_MAX_RANK], first = 0;
    mf_dense_strides(in->rank, in->dims, strides);
    mf_copy_shape(out, in);
    for (size_t i = 0; i < axes.count; i++) {
        const int64_t axis = axes.values[i], size = in->dims[axis];
        const int64_t stride = steps.count > 0 ? steps.values[i] : 1;
        MF_REQUIRE(stride != 0, "a step is 0");
        /* A step past the axis takes one element, however long it is. */
        const int64_t limited = mf_clamp(stride, -size, size);
        out->dims[axis] = clamp_bounds(size, &starts.values[i], ends.values[i], limited);
        first += out->dims[axis] > 0 ? starts.values[i] * strides[axis] : 0;
        strides[axis] *= limited;
    }
    mf_strided *copy = step->plan;
    mf_strided_dense(copy, mf_dtype_size(in->dtype), out->rank, out->dims, strides);
    copy->start = (size_t)first * mf_dtype_size(in->dtype);
    return MINFER_OK;
}

const mf_op mf_op_slice = {
    .name = "Slice",
    .since = 1,
    .inputs = {1, 5},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_FOLLOWS,
    .shape_inputs = MF_INPUT(STARTS) | MF_INPUT(ENDS) | MF_INPUT(AXES) | MF_INPUT(STEPS),
    .params_size = sizeof(slice_params),
    .plan_size = sizeof(mf_strided),
    .parse = parse,
    .types = types,
    .infer = infer,
    .plan = mf_plan_strided,
    .run = mf_run_strided,
};
