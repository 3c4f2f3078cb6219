/* Gives a control-flow operator's drive hook the means to run its subgraphs. */
#include "graph/executor.h"

#include "ops/driver.h"

typedef struct mf_control {
    mf_driver driver; /* first, so that the callbacks can find the rest */
    mf_frame *outer, **frames;
    const mf_node *node;
    bool placed; /* the failure came from a body, and names its node already */
} mf_control;

static minfer_status run_body(mf_driver *driver, size_t index) {
    mf_control *control = (mf_control *)driver;
    const mf_node *node = control->node;
    mf_value *const *captured = node->in + driver->in_count;
    for (size_t i = 0; i < index; i++)
        captured += node->bodies[i]->capture_count;
    mf_frame *frame = control->frames[index];
    for (size_t i = 0; i < frame->graph->capture_count; i++)
        frame->in[driver->bodies[index].in_count + i] =
            *mf_frame_tensor(control->outer, captured[i]);
    const minfer_status status = mf_frame_run(frame);
    control->placed = status != MINFER_OK;
    return status;
}

static minfer_status reserve(mf_driver *driver, size_t index, size_t keep) {
    mf_control *control = (mf_control *)driver;
    mf_slot *slot = &control->outer->slots[control->node->out[index]->id];
    MF_TRY(mf_check_shape(&slot->tensor));
    MF_TRY(mf_reserve_slot(control->outer, slot, mf_bytes(&slot->tensor), keep));
    slot->tensor.data = slot->buffers[0].data;
    return MINFER_OK;
}

static minfer_status add_bodies(mf_control *control) {
    for (size_t i = 0; i < control->node->body_count; i++) {
        const mf_graph *graph = control->node->bodies[i];
        MF_TRY(mf_frame_new(control->outer->executor, graph, &control->frames[i]));
        control->driver.bodies[i] = (mf_body){.in_count = graph->in_count - graph->capture_count,
                                              .out_count = graph->out_count,
                                              .declared = graph->declared,
                                              .in = control->frames[i]->in,
                                              .out = control->frames[i]->out};
    }
    return MINFER_OK;
}

static minfer_status new_control(mf_frame *frame, const mf_node *node, mf_control **made) {
    mf_pool *pool = &frame->executor->pool;
    const mf_op *op = node->operation.op;
    const size_t in_count = mf_explicit_inputs(node), out_count = node->out_count;
    mf_control control = {
        .driver = {.kernels = frame->executor->kernels,
                   .in = MF_POOL_NEW(pool, mf_tensor *, mf_slot_count(op->inputs, in_count)),
                   .out = MF_POOL_NEW(pool, mf_tensor *, mf_slot_count(op->outputs, out_count)),
                   .in_count = in_count,
                   .out_count = out_count,
                   .bodies = MF_POOL_NEW(pool, mf_body, node->body_count),
                   .buffers = MF_POOL_NEW(pool, mf_buffer, in_count + out_count),
                   .run_body = run_body,
                   .reserve = reserve},
        .outer = frame,
        .frames = MF_POOL_NEW(pool, mf_frame *, node->body_count),
        .node = node};
    const mf_driver *driver = &control.driver;
    if (!driver->in || !driver->out || !driver->bodies || !driver->buffers || !control.frames)
        return MF_NO_MEMORY();
    for (size_t i = 0; i < in_count; i++)
        driver->in[i] = node->in[i] ? mf_frame_tensor(frame, node->in[i]) : NULL;
    for (size_t i = 0; i < out_count; i++)
        driver->out[i] = node->out[i] ? mf_frame_tensor(frame, node->out[i]) : NULL;
    MF_TRY(add_bodies(&control));
    *made = mf_pool_copy(pool, &control, 1, sizeof control);
    MF_ALLOCATED(*made);
    return MINFER_OK;
}

minfer_status mf_drive(mf_frame *frame, mf_cursor at) {
    const mf_node *node = at.node;
    mf_site *site = &frame->sites[at.position];
    if (!site->control)
        MF_TRY(new_control(frame, node, &site->control));
    mf_control *control = site->control;
    for (size_t i = 0; i < node->out_count; i++)
        if (node->out[i])
            *control->driver.out[i] = (mf_tensor){.dtype = node->out[i]->tensor.dtype};
    control->placed = false;
    const minfer_status status =
        node->operation.op->drive(&control->driver, node->operation.params);
    MF_TRY(control->placed ? status : mf_at_node(node, status));
    for (size_t i = 0; i < node->out_count; i++) {
        mf_slot *slot = node->out[i] ? &frame->slots[node->out[i]->id] : NULL;
        if (slot)
            slot->owned = slot->tensor.data == slot->buffers[0].data;
    }
    return MINFER_OK;
}

void mf_control_release(mf_control *control) {
    for (size_t i = 0; control && i < control->driver.in_count + control->driver.out_count; i++)
        mf_buffer_release(&control->driver.buffers[i]);
}
