/* GatherElements and GatherND: what the indices select is copied to the output. */
#include "backends/inline.h"
#include "ops/engines/indices.h"
#include "ops/registry.h"

static minfer_status parse_nd(mf_parser *parser, void *params) {
    *(int64_t *)params = mf_attribute_int(parser, "batch_dims", 0);
    return MINFER_OK;
}

static minfer_status infer_elements(mf_step *step) {
    int axis;
    MF_TRY(mf_resolve_axis(step, ((const mf_axis_params *)step->params)->axis, step->in[0]->rank,
                           &axis));
    mf_copy_shape(step->out[0], step->in[1]);
    return mf_map_element_indices(step->in[0], step->in[1], axis, step->plan);
}

static minfer_status infer_nd(mf_step *step) {
    return mf_map_tuple_indices(step->in[0], step->in[1], *(const int64_t *)step->params,
                                step->plan, step->out[0]);
}

/* Picks elements up to the first index that does not lie from 0 up to `size`, and gives their
 * count.
 */
MF_INLINE size_t pick_plain(const char *in, const int64_t *indices, size_t size, char *out,
                            size_t count, size_t bytes) {
    size_t i = 0;
#pragma GCC unroll 4
    for (; i < count; i++) {
        if ((uint64_t)indices[i] >= size)
            break;
        memcpy(out + i * bytes, in + (size_t)indices[i] * bytes, bytes);
    }
    return i;
}

/* Along the last axis, plain int64 indices are offsets into their row as they stand. This picks as
 * many of those as it can from the front of a part of one row, and gives their count. */
static size_t pick_along_row(const mf_step *step, mf_range range, size_t bytes) {
    const mf_tensor *in = step->in[0], *indices = step->in[1];
    const int last = in->rank - 1;
    const size_t width = (size_t)indices->dims[last], size = (size_t)in->dims[last];
    const size_t count = range.end - range.begin;
    const int64_t *list = (const int64_t *)indices->data + range.begin;
    const char *row = (const char *)in->data + range.begin / width * size * bytes;
    char *out = (char *)step->out[0]->data + range.begin * bytes;
    switch (bytes) {
    case 1: return pick_plain(row, list, size, out, count, 1);
    case 2: return pick_plain(row, list, size, out, count, 2);
    case 4: return pick_plain(row, list, size, out, count, 4);
    case 8: return pick_plain(row, list, size, out, count, 8);
    default: return 0;
    }
}

static bool goes_along_rows(const mf_step *step) {
    const mf_tensor *in = step->in[0], *indices = step->in[1];
    const int last = in->rank - 1;
    return step->operation->op == &mf_op_gather_elements && indices->dtype == MINFER_INT64 &&
           ((const mf_index_map *)step->plan)->axis == last && indices->dims[last] >= 64 &&
           in->dims[last] > 0 && mf_span(in, 0, last) == mf_span(indices, 0, last);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_index_map *map = step->plan;
    const size_t bytes = map->width * mf_dtype_size(step->in[0]->dtype);
    const mf_range own = mf_share(worker, map->count);
    const bool along_rows = goes_along_rows(step);
    const size_t width = along_rows ? (size_t)step->in[1]->dims[map->axis] : SIZE_MAX;
    for (size_t first = own.begin, block; first < own.end; first += block) {
        size_t offsets[MF_INDEX_BLOCK];
        const size_t most = mf_min(mf_min(own.end - first, width - first % width), MF_INDEX_BLOCK);
        block = along_rows ? pick_along_row(step, (mf_range){first, first + most}, bytes) : 0;
        if (block > 0)
            continue;
        block = most;
        MF_TRY(map->find(map, step, (mf_range){first, first + block}, offsets));
        step->kernels->movement.pick(step->in[0]->data, offsets,
                                     (char *)step->out[0]->data + first * bytes, bytes, block);
    }
    return MINFER_OK;
}

const mf_op mf_op_gather_elements = {
    .name = "GatherElements",
    .since = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,
    .params_size = sizeof(mf_axis_params),
    .plan_size = sizeof(mf_index_map),
    .parse = mf_parse_axis,
    .types = mf_types_indexed,
    .infer = infer_elements,
    .run = run,
};

const mf_op mf_op_gather_nd = {
    .name = "GatherND",
    .since = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_SYMBOLIC,
    .params_size = sizeof(int64_t),
    .plan_size = sizeof(mf_index_map),
    .parse = parse_nd,
    .types = mf_types_indexed,
    .infer = infer_nd,
    .run = run,
};
