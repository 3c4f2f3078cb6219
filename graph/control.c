/* The executor's side of ops/driver.h: it runs a drive hook's subgraphs, and keeps its outputs. */
#include "graph/executor.h"

typedef struct mf_control {
    mf_driver driver; /* first, so that the callbacks can find the rest */
    mf_frame *outer, **frames;
    const mf_node *node;
    bool located; /* the failure came from a body, and names its node already */
} mf_control;

static minfer_status run_body(mf_driver *driver, size_t index) {
    mf_control *control = (mf_control *)driver;
    mf_value *const *captured = mf_captured_inputs(control->node, index);
    mf_frame *frame = control->frames[index];
    for (size_t i = 0; i < frame->graph->capture_count; i++)
        frame->in[driver->bodies[index].in_count + i] =
            *mf_frame_tensor(control->outer, captured[i]);
    if (driver->guess)
        MF_TRY(mf_spend_effort(frame->executor, 1));
    const minfer_status status = mf_frame_run(frame);
    control->located = status != MINFER_OK;
    return status;
}

static mf_slot *output_slot(const mf_control *control, size_t index) {
    return &control->outer->slots[control->node->out[index]->id];
}

static minfer_status reserve(mf_driver *driver, size_t index, size_t keep) {
    const mf_control *control = (mf_control *)driver;
    mf_slot *slot = output_slot(control, index);
    MF_TRY(mf_check_shape(&slot->tensor));
    slot->tensor.placeholder = driver->guess != NULL;
    return mf_reserve_slot(control->outer, slot, keep);
}

/* A body's sequences lie in stores or in the node's inputs, so none needs a copy. Nor does a tensor
 * that lies in one of those inputs. Any other belongs to the body, whose next run overwrites it. */
static minfer_status give(mf_driver *driver, size_t index, const mf_tensor *value) {
    const mf_control *control = (mf_control *)driver;
    const mf_node *node = control->node;
    mf_slot *slot = output_slot(control, index);
    slot->tensor = *value;
    slot->owned = false;
    if (value->kind == MINFER_SEQUENCE) {
        mf_hold_store(&slot->store, mf_store_of(control->outer->executor->stores, value));
        return MINFER_OK;
    }
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && mf_lies_within(value, mf_frame_tensor(control->outer, node->in[i])))
            return MINFER_OK;
    return mf_copy_into_slot(control->outer, slot);
}

static minfer_status edit(mf_driver *driver, size_t index, const mf_tensor *sequence,
                          const mf_sequence_edit *change) {
    mf_tensor edited = *sequence;
    MF_TRY(mf_edit_sequence(&((mf_control *)driver)->outer->executor->stores, &edited, change));
    return give(driver, index, &edited);
}

static minfer_status add_bodies(mf_control *control) {
    for (size_t i = 0; i < control->node->body_count; i++) {
        const mf_graph *graph = control->node->bodies[i];
        MF_TRY(mf_frame_new(control->outer->executor, graph, &control->frames[i]));
        control->frames[i]->body = &control->driver.bodies[i];
        control->driver.bodies[i] = (mf_body){.in_count = graph->in_count - graph->capture_count,
                                              .out_count = graph->out_count,
                                              .declared = graph->declared,
                                              .in = control->frames[i]->in,
                                              .out = control->frames[i]->out};
    }
    return MINFER_OK;
}

minfer_status mf_control_new(mf_frame *frame, const mf_node *node, mf_control **made) {
    mf_pool *pool = &frame->executor->pool;
    const mf_op *op = node->operation.op;
    const size_t in_count = mf_explicit_inputs(node), out_count = node->out_count;
    mf_control *control = MF_POOL_NEW(pool, mf_control, 1);
    MF_ALLOCATED(control);
    *control = (mf_control){
        .driver = {.kernels = frame->executor->kernels,
                   .in = MF_POOL_NEW(pool, mf_tensor *, mf_slot_count(op->inputs, in_count)),
                   .out = MF_POOL_NEW(pool, mf_tensor *, mf_slot_count(op->outputs, out_count)),
                   .in_count = in_count,
                   .out_count = out_count,
                   .bodies = MF_POOL_NEW(pool, mf_body, node->body_count),
                   .buffers = MF_POOL_NEW(pool, mf_buffer, in_count),
                   .texts = &frame->executor->texts,
                   .run_body = run_body,
                   .reserve = reserve,
                   .give = give,
                   .edit = edit},
        .outer = frame,
        .frames = MF_POOL_NEW(pool, mf_frame *, node->body_count),
        .node = node};
    const mf_driver *driver = &control->driver;
    if (!driver->in || !driver->out || !driver->bodies || !driver->buffers || !control->frames)
        return MF_NO_MEMORY();
    for (size_t i = 0; i < in_count; i++)
        driver->in[i] = node->in[i] ? mf_frame_tensor(frame, node->in[i]) : NULL;
    for (size_t i = 0; i < out_count; i++)
        driver->out[i] = node->out[i] ? mf_frame_tensor(frame, node->out[i]) : NULL;
    *made = control;
    return add_bodies(control);
}

minfer_status mf_drive(mf_control *control) {
    const mf_node *node = control->node;
    mf_executor *executor = control->outer->executor;
    for (size_t i = 0; i < node->out_count; i++) {
        if (node->out[i]) {
            *control->driver.out[i] = (mf_tensor){.dtype = node->out[i]->tensor.dtype};
            mf_hold_store(&output_slot(control, i)->store, NULL);
        }
    }
    control->driver.guess = executor->preparing ? &executor->guess : NULL;
    control->located = false;
    const minfer_status status =
        node->operation.op->drive(&control->driver, node->operation.params);
    return control->located ? status : mf_at_node(node, status);
}

mf_buffer *mf_control_buffers(mf_control *control, size_t *count) {
    *count = control ? control->driver.in_count : 0;
    return control ? control->driver.buffers : NULL;
}
