/* SplitToSequence and ConcatFromSequence: between a tensor and its parts along an axis. */
#include "ops/engines/strided.h"
#include "ops/registry.h"
#include "ops/sequence/items.h"

typedef struct parts_params {
    int64_t axis;
    bool stacks; /* the items lack the axis */
} parts_params;

static void copy_items(const mf_step *step, const mf_tensor *whole, const mf_tensor *sequence,
                       const mf_worker *worker) {
    const bool joins = whole == step->out[0];
    const size_t size = mf_dtype_size(whole->dtype);
    const size_t rows = mf_span(whole, 0, *(const int *)step->plan), pitch = mf_count(whole) / rows;
    char *part = whole->data, *item = sequence->data;
    for (int64_t i = 0; i < sequence->dims[0]; i++) {
        const mf_tensor shape = mf_item_at(sequence, (size_t)i);
        const size_t row = mf_count(&shape) / rows;
        mf_strided copy;
        mf_strided_begin(&copy, size);
        mf_strided_axis(&copy, rows, (ptrdiff_t)(joins ? row : pitch),
                        (ptrdiff_t)(joins ? pitch : row));
        mf_strided_axis(&copy, row, 1, 1);
        mf_strided_run(&copy, step->kernels, joins ? item : part, joins ? part : item, worker);
        part += row * size;
        item += rows * row * size;
    }
}

static minfer_status parse_split(mf_parser *parser, void *params) {
    *(parts_params *)params = (parts_params){mf_attribute_int(parser, "axis", 0),
                                             !mf_attribute_flag(parser, "keepdims", true)};
    return MINFER_OK;
}

/* Input 1 lists the parts' sizes, or is the size of all but the last. Without it they are 1. */
static minfer_status infer_split(mf_step *step) {
    const parts_params *params = step->params;
    const mf_tensor *in = step->in[0], *sizes = step->in[1];
    MF_TRY(mf_check_rank(step, 1, 0, 1));
    MF_TRY(mf_resolve_axis(step, params->axis, in->rank, step->plan));
    const int axis = *(const int *)step->plan;
    const bool listed = sizes && sizes->rank == 1;
    const int64_t even = sizes && !listed ? mf_read_int(sizes, 0) : 1;
    MF_REQUIRE(even > 0, "the parts cannot have the size %" PRId64, even);
    int64_t left = in->dims[axis];
    const size_t count = listed ? mf_count(sizes) : mf_divide_up((size_t)left, mf_narrow(even));
    mf_item *items;
    MF_TRY(mf_new_sequence(step, count, &items));
    for (size_t i = 0; i < count && left >= 0; i++) {
        const int64_t size = listed ? mf_read_int(sizes, i) : mf_clamp(even, 0, left);
        left = size < 0 ? -1 : left - size;
        mf_tensor item = {0};
        for (int other = 0; left >= 0 && other < in->rank; other++)
            if (other != axis || sizes || !params->stacks)
                item.dims[item.rank++] = other == axis ? size : in->dims[other];
        mf_set_item(items, i, &item);
    }
    MF_REQUIRE(left == 0, "the sizes of the parts do not add up to %" PRId64, in->dims[axis]);
    return MINFER_OK;
}

static minfer_status plan_split(mf_step *step) {
    step->view = mf_span(step->in[0], 0, *(const int *)step->plan) == 1;
    return MINFER_OK;
}

static minfer_status run_split(const mf_step *step, mf_worker *worker) {
    copy_items(step, step->in[0], step->out[0], worker);
    return MINFER_OK;
}

const mf_op mf_op_split_to_sequence = {
    .name = "SplitToSequence",
    .since = 11,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(1),
    .params_size = sizeof(parts_params),
    .plan_size = sizeof(int),
    .parse = parse_split,
    .types = mf_types_indexed,
    .infer = infer_split,
    .plan = plan_split,
    .run = run_split,
};

static minfer_status parse_concat(mf_parser *parser, void *params) {
    mf_need_attribute(parser, "axis");
    *(parts_params *)params = (parts_params){mf_attribute_int(parser, "axis", 0),
                                             mf_attribute_flag(parser, "new_axis", false)};
    return MINFER_OK;
}

static minfer_status infer_concat(mf_step *step) {
    const parts_params *params = step->params;
    const mf_tensor *sequence = step->in[0];
    MF_TRY(mf_check_kind(sequence, 0, MINFER_SEQUENCE));
    MF_REQUIRE(sequence->dims[0] > 0, "the sequence is empty");
    const mf_tensor first = mf_item_at(sequence, 0);
    mf_tensor shape = {.rank = first.rank + params->stacks};
    MF_TRY(mf_check_result_rank((size_t)shape.rank));
    MF_TRY(mf_resolve_axis(step, params->axis, shape.rank, step->plan));
    const int axis = *(const int *)step->plan;
    size_t length = 0;
    for (int64_t i = 0; i < sequence->dims[0]; i++) {
        const mf_tensor item = mf_item_at(sequence, (size_t)i);
        bool fits = item.rank == first.rank;
        for (int other = 0; fits && other < first.rank; other++)
            fits = item.dims[other] == first.dims[other] || (other == axis && !params->stacks);
        MF_REQUIRE(fits, "cannot join %s and %s along axis %d", mf_shape_text(&first).text,
                   mf_shape_text(&item).text, axis);
        length = mf_saturate(length + (params->stacks ? 1 : (size_t)item.dims[axis]));
    }
    for (int to = 0; to < shape.rank; to++)
        shape.dims[to] =
            to == axis ? (int64_t)length : first.dims[to - (params->stacks && to > axis)];
    mf_copy_shape(step->out[0], &shape);
    return MINFER_OK;
}

static minfer_status plan_concat(mf_step *step) {
    step->view = mf_span(step->out[0], 0, *(const int *)step->plan) == 1;
    return MINFER_OK;
}

static minfer_status run_concat(const mf_step *step, mf_worker *worker) {
    copy_items(step, step->out[0], step->in[0], worker);
    return MINFER_OK;
}

const mf_op mf_op_concat_from_sequence = {
    .name = "ConcatFromSequence",
    .since = 11,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_ANY_KIND,
    .params_size = sizeof(parts_params),
    .plan_size = sizeof(int),
    .parse = parse_concat,
    .infer = infer_concat,
    .plan = plan_concat,
    .run = run_concat,
};
