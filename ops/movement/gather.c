/* Gather: takes slices along one axis. */
#include "ops/engines/indices.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

typedef struct gather_params {
    mf_axis_params along;
    bool has_one_index; /* known when loading, so that the result can be a view */
    int64_t index;
} gather_params;

typedef struct gather_plan {
    size_t rows, slice_bytes;
    int64_t size; /* of the axis */
} gather_plan;

static minfer_status pack(mf_packer *packer, void *params) {
    gather_params *gather = params;
    const mf_tensor *indices = packer->in[1];
    gather->has_one_index = indices->data && mf_count(indices) == 1;
    if (gather->has_one_index)
        gather->index = mf_read_int(indices, 0);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *in = step->in[0], *indices = step->in[1];
    mf_tensor *out = step->out[0];
    int axis;
    MF_TRY(mf_resolve_axis(step, ((const mf_axis_params *)step->params)->axis, in->rank, &axis));
    MF_TRY(mf_check_result_rank((size_t)(in->rank - 1 + indices->rank)));
    mf_copy_shape(out, in);
    out->rank = axis;
    for (int i = 0; i < indices->rank; i++)
        out->dims[out->rank++] = indices->dims[i];
    for (int i = axis + 1; i < in->rank; i++)
        out->dims[out->rank++] = in->dims[i];
    *(gather_plan *)step->plan = (gather_plan){
        .rows = mf_span(in, 0, axis),
        .slice_bytes = mf_span(in, axis + 1, in->rank) * mf_dtype_size(in->dtype),
        .size = in->dims[axis],
    };
    return MINFER_OK;
}

static minfer_status plan(mf_step *step) {
    const gather_params *params = step->params;
    const gather_plan *planned = step->plan;
    if (params->has_one_index && planned->rows == 1) {
        size_t index;
        MF_TRY(mf_resolve_index(params->index, planned->size, &index));
        step->view = true;
        step->view_offset = index * planned->slice_bytes;
    }
    return MINFER_OK;
}

static minfer_status copy_one_slice(const mf_step *step, const mf_worker *worker) {
    const gather_plan *planned = step->plan;
    size_t index;
    MF_TRY(mf_resolve_index(mf_index_at(step->in[1], 0), planned->size, &index));
    mf_strided copy;
    mf_strided_begin(&copy, planned->slice_bytes);
    mf_strided_axis(&copy, planned->rows, (ptrdiff_t)planned->size, 1);
    copy.start = index * planned->slice_bytes;
    mf_strided_run(&copy, step->kernels, step->in[0]->data, step->out[0]->data, worker);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const gather_plan *planned = step->plan;
    const mf_tensor *indices = step->in[1];
    const size_t count = mf_count(indices), bytes = planned->slice_bytes;
    if (count == 1)
        return copy_one_slice(step, worker);

    const bool by_rows = planned->rows >= mf_min(count, 8 * worker->count);
    const mf_range rows = by_rows ? mf_share(worker, planned->rows) : (mf_range){0, planned->rows};
    const mf_range own = by_rows ? (mf_range){0, count} : mf_share(worker, count);
    const char *in = step->in[0]->data;
    char *out = step->out[0]->data;
    for (size_t first = own.begin; first < own.end; first += MF_INDEX_BLOCK) {
        size_t offsets[MF_INDEX_BLOCK];
        const size_t block = mf_min(own.end - first, MF_INDEX_BLOCK);
        for (size_t i = 0; i < block; i++)
            MF_TRY(mf_resolve_index(mf_index_at(indices, first + i), planned->size, &offsets[i]));
        for (size_t row = rows.begin; row < rows.end; row++)
            step->kernels->movement.pick(in + row * (size_t)planned->size * bytes, offsets,
                                         out + (row * count + first) * bytes, bytes, block);
    }
    return MINFER_OK;
}

const mf_op mf_op_gather = {
    .name = "Gather",
    .since = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_COPIES | MF_OP_SYMBOLIC,
    .params_size = sizeof(gather_params),
    .plan_size = sizeof(gather_plan),
    .parse = mf_parse_axis,
    .types = mf_types_indexed,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};
