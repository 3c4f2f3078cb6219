/* OneHot: a new axis that is on at each index, and off elsewhere. */
#include "ops/engines/blocks.h"
#include "ops/engines/indices.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

enum {
    INDICES,
    DEPTH,
    VALUES
};

static minfer_status parse(mf_parser *parser, void *params) {
    *(int64_t *)params = mf_attribute_int(parser, "axis", -1);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    step->out[0]->dtype = step->in[VALUES]->dtype;
    return mf_check_type(step, DEPTH, MF_NUMBERS);
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *indices = step->in[INDICES];
    mf_tensor *out = step->out[0];
    MF_REQUIRE(mf_count(step->in[DEPTH]) == 1, "the depth should be one number");
    MF_REQUIRE(mf_count(step->in[VALUES]) == 2, "there should be two values, off and on");
    const int64_t depth = mf_read_int(step->in[DEPTH], 0);
    MF_REQUIRE(depth >= 0, "the depth is %" PRId64, depth);
    int axis;
    MF_TRY(mf_check_result_rank((size_t)indices->rank + 1));
    out->rank = indices->rank + 1;
    MF_TRY(mf_resolve_axis(step, *(const int64_t *)step->params, out->rank, &axis));
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i == axis ? depth : indices->dims[i - (i > axis)];
    *(mf_lines *)step->plan = mf_lines_along(out, axis);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *indices = step->in[INDICES], *out = step->out[0];
    const mf_lines *lines = step->plan;
    const size_t size = mf_dtype_size(out->dtype);
    const char *off = step->in[VALUES]->data, *on = off + size;
    const bool wraps = step->operation->opset >= 11 && !mf_dtype_in(indices->dtype, MF_UNSIGNED);
    mf_fill(step->kernels, off, size, out->data, mf_count(out), worker);
    mf_barrier(worker);

    const size_t count = lines->count, inner = lines->inner;
    const mf_range mine = mf_share(worker, mf_count(indices));
    size_t column = mine.begin % inner, slab = mine.begin / inner * count * inner;
    char *data = out->data;
    for (size_t at = mine.begin; at < mine.end; at += MF_BLOCK) {
        const size_t some = mf_min(mine.end - at, MF_BLOCK);
        mf_block block;
        const int64_t *values = mf_cast_block(step->kernels, indices->dtype,
                                              mf_element(indices, at), MINFER_INT64, &block, some);
        for (size_t i = 0; i < some; i++) {
            const uint64_t index = (uint64_t)values[i] + (wraps && values[i] < 0 ? count : 0);
            if (index < count)
                mf_copy_element(data + (slab + (size_t)index * inner + column) * size, on, size);
            column = column + 1 < inner ? column + 1 : 0;
            slab += column == 0 ? count * inner : 0;
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_one_hot = {
    .name = "OneHot",
    .since = 9,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(DEPTH),
    .accepts = MF_NUMBERS,
    .params_size = sizeof(int64_t),
    .plan_size = sizeof(mf_lines),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
