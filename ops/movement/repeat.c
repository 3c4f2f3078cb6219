/* Expand and Tile: strided copies whose input has a stride of zero along some axes. */
#include "ops/engines/strided.h"
#include "ops/registry.h"

static minfer_status infer_expand(mf_step *step) {
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0], target = {0};
    MF_TRY(mf_read_shape(step, 1, &target));
    out->rank = target.rank > in->rank ? target.rank : in->rank;

    ptrdiff_t strides[MF_MAX_RANK];
    for (int back = 1; back <= out->rank; back++) {
        const int64_t size = back <= in->rank ? in->dims[in->rank - back] : 1;
        const int64_t wanted = back <= target.rank ? target.dims[target.rank - back] : 1;
        MF_REQUIRE(mf_broadcast_dims(size, wanted, &out->dims[out->rank - back]),
                   "cannot expand a dimension of %" PRId64 " in %s to %" PRId64, size,
                   mf_shape_text(in).text, wanted);
        strides[out->rank - back] =
            size == 1 ? 0 : (ptrdiff_t)mf_span(in, in->rank - back + 1, in->rank);
    }
    if (step->symbolic)
        return MINFER_OK;
    MF_TRY(mf_check_shape(out));
    mf_strided_dense(step->plan, mf_dtype_size(in->dtype), out->rank, out->dims, strides);
    return MINFER_OK;
}

static minfer_status infer_tile(mf_step *step) {
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    MF_REQUIRE(mf_count(step->in[1]) == (size_t)in->rank, "there are %zu repeats for the shape %s",
               mf_count(step->in[1]), mf_shape_text(in).text);

    /* Each axis becomes two: its repeats, and its own elements. */
    int64_t dims[MF_STRIDED_AXES];
    ptrdiff_t in_strides[MF_MAX_RANK], strides[MF_STRIDED_AXES];
    mf_dense_strides(in->rank, in->dims, in_strides);
    out->rank = in->rank;
    for (size_t axis = 0; axis < (size_t)in->rank; axis++) {
        const int64_t repeats = mf_read_int(step->in[1], axis);
        MF_REQUIRE(repeats >= 0, "cannot repeat an axis %" PRId64 " times", repeats);
        out->dims[axis] = (int64_t)mf_wide_times(in->dims[axis], repeats);
        dims[2 * axis] = repeats;
        dims[2 * axis + 1] = in->dims[axis];
        strides[2 * axis] = 0;
        strides[2 * axis + 1] = in_strides[axis];
    }
    MF_TRY(mf_check_shape(out));
    if (mf_count(out) > 0)
        mf_strided_dense(step->plan, mf_dtype_size(in->dtype), 2 * in->rank, dims, strides);
    return MINFER_OK;
}

const mf_op mf_op_expand = {
    .name = "Expand",
    .since = 8,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_SYMBOLIC,
    .shape_inputs = MF_INPUT(1),
    .plan_size = sizeof(mf_strided),
    .types = mf_types_indexed,
    .infer = infer_expand,
    .plan = mf_plan_strided,
    .run = mf_run_strided,
};

const mf_op mf_op_tile = {
    .name = "Tile",
    .since = 6,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .shape_inputs = MF_INPUT(1),
    .plan_size = sizeof(mf_strided),
    .types = mf_types_indexed,
    .infer = infer_tile,
    .plan = mf_plan_strided,
    .run = mf_run_strided,
};
