/* SequenceAt, SequenceInsert and SequenceErase: one item at a position, which may count from the
 * end. */
#include "ops/engines/strided.h"
#include "ops/registry.h"
#include "ops/sequence/items.h"

/* Of the input sequence, in bytes. */
typedef struct edit_plan {
    size_t start, removed;
} edit_plan;

/* `places` is the number of positions that there are; the last is the default. */
static minfer_status locate(mf_step *step, size_t input, int64_t places, size_t *position) {
    const mf_tensor *sequence = step->in[0], *given = step->in[input];
    MF_TRY(mf_check_kind(step, input, MINFER_TENSOR));
    MF_REQUIRE(!given || mf_count(given) == 1, "the position should be one element, not %s",
               mf_shape_text(given).text);
    const int64_t length = sequence->dims[0], value = given ? mf_read_int(given, 0) : places - 1;
    MF_REQUIRE(value >= -length && value < places,
               "the position %" PRId64 " is out of range for %" PRId64 " items", value, length);
    *position = (size_t)(value < 0 ? value + length : value);
    edit_plan *plan = step->plan;
    for (size_t i = 0; i < *position; i++)
        plan->start += mf_bytes(&sequence->items[i]);
    return MINFER_OK;
}

static minfer_status locate_item(mf_step *step, size_t *position) {
    MF_TRY(mf_check_kind(step, 0, MINFER_SEQUENCE));
    MF_TRY(locate(step, 1, step->in[0]->dims[0], position));
    ((edit_plan *)step->plan)->removed = mf_bytes(&step->in[0]->items[*position]);
    return MINFER_OK;
}

static minfer_status infer_at(mf_step *step) {
    size_t position;
    MF_TRY(locate_item(step, &position));
    mf_copy_shape(step->out[0], &step->in[0]->items[position]);
    return MINFER_OK;
}

static minfer_status plan_at(mf_step *step) {
    step->view = true;
    step->view_offset = ((const edit_plan *)step->plan)->start;
    return MINFER_OK;
}

const mf_op mf_op_sequence_at = {
    .name = "SequenceAt",
    .since = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_ANY_KIND,
    .shape_inputs = MF_INPUT(1),
    .plan_size = sizeof(edit_plan),
    .types = mf_types_indexed,
    .infer = infer_at,
    .plan = plan_at,
};

/* Copies the sequence without the removed bytes, and with `inserted` in their place. */
static void splice(const mf_step *step, const mf_tensor *inserted, const mf_worker *worker) {
    const edit_plan *plan = step->plan;
    const char *from = step->in[0]->data;
    char *to = step->out[0]->data;
    const size_t added = inserted ? mf_bytes(inserted) : 0, end = plan->start + plan->removed;
    const size_t rest = mf_bytes(step->in[0]) - end;
    mf_copy_bytes(from, to, plan->start, worker);
    if (inserted)
        mf_copy_bytes(inserted->data, to + plan->start, added, worker);
    if (rest > 0)
        mf_copy_bytes(from + end, to + plan->start + added, rest, worker);
}

static minfer_status infer_erase(mf_step *step) {
    size_t position;
    mf_tensor *items;
    MF_TRY(locate_item(step, &position));
    const size_t length = (size_t)step->in[0]->dims[0] - 1;
    MF_TRY(mf_new_sequence(step, length, &items));
    for (size_t i = 0; i < length; i++)
        items[i] = step->in[0]->items[i + (i >= position)];
    return MINFER_OK;
}

static minfer_status run_erase(const mf_step *step, mf_worker *worker) {
    splice(step, NULL, worker);
    return MINFER_OK;
}

const mf_op mf_op_sequence_erase = {
    .name = "SequenceErase",
    .since = 11,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .flags = MF_OP_ANY_KIND,
    .shape_inputs = MF_INPUT(1),
    .plan_size = sizeof(edit_plan),
    .types = mf_types_indexed,
    .infer = infer_erase,
    .run = run_erase,
};

static minfer_status types_insert(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, 1, 0));
    return mf_check_type(step, 2, MF_INDICES);
}

static minfer_status infer_insert(mf_step *step) {
    size_t position;
    mf_tensor *items;
    MF_TRY(mf_check_kind(step, 0, MINFER_SEQUENCE));
    MF_TRY(mf_check_kind(step, 1, MINFER_TENSOR));
    const int64_t length = step->in[0]->dims[0] + 1;
    MF_TRY(locate(step, 2, length, &position));
    MF_TRY(mf_new_sequence(step, (size_t)length, &items));
    for (size_t i = 0; i < (size_t)length; i++)
        items[i] = i == position ? *step->in[1] : step->in[0]->items[i - (i > position)];
    return MINFER_OK;
}

static minfer_status run_insert(const mf_step *step, mf_worker *worker) {
    splice(step, step->in[1], worker);
    return MINFER_OK;
}

const mf_op mf_op_sequence_insert = {
    .name = "SequenceInsert",
    .since = 11,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .flags = MF_OP_ANY_KIND,
    .shape_inputs = MF_INPUT(2),
    .plan_size = sizeof(edit_plan),
    .types = types_insert,
    .infer = infer_insert,
    .run = run_insert,
};
