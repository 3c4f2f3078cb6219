/* Frames, and the way of a run through one. */
#include "graph/executor.h"

#include "core/os.h"

minfer_status mf_frame_new(mf_executor *executor, const mf_graph *graph, mf_frame **made) {
    mf_pool *pool = &executor->pool;
    mf_frame *frame = MF_POOL_NEW(pool, mf_frame, 1);
    MF_ALLOCATED(frame);
    *frame = (mf_frame){.executor = executor,
                        .graph = graph,
                        .in = MF_POOL_NEW(pool, mf_tensor, graph->in_count),
                        .out = MF_POOL_NEW(pool, mf_tensor, graph->out_count),
                        .targets = MF_POOL_NEW(pool, mf_buffer, graph->out_count),
                        .slots = MF_POOL_NEW(pool, mf_slot, graph->value_count),
                        .nodes = MF_POOL_NEW(pool, mf_node_state, graph->node_count),
                        .next = executor->frames};
    if (!frame->in || !frame->out || !frame->targets || !frame->slots || !frame->nodes)
        return MF_NO_MEMORY();
    *made = executor->frames = frame;
    for (size_t i = 0; i < graph->in_count; i++)
        frame->in[i].dtype = graph->in[i]->tensor.dtype;
    mf_node_state *state = frame->nodes;
    for (const mf_node *node = graph->first; node; node = node->next, state++)
        if (node->operation.op->drive)
            MF_TRY(mf_control_new(frame, node, &state->control));
    return MINFER_OK;
}

static minfer_status reserve_arena(mf_executor *executor, mf_arena_size size, char **arena) {
    executor->needed.bytes = mf_max(executor->needed.bytes, size.bytes);
    executor->needed.live = mf_max(executor->needed.live, size.live);
    const mf_buffer *lent = &executor->lent_arena;
    if (lent->data && size.bytes > lent->capacity)
        return MF_FAIL(MINFER_ERROR_MEMORY, "the arena has %zu bytes, and these shapes need %zu",
                       lent->capacity, size.bytes);
    if (!lent->data)
        MF_TRY(mf_buffer_reserve(&executor->own_arena, size.bytes, 0));
    *arena = lent->data ? lent->data : executor->own_arena.data;
    return MINFER_OK;
}

static minfer_status point_at_slot(mf_frame *frame, mf_planned_tensor *planned) {
    mf_slot *slot = planned->slot;
    const mf_buffer *target = &slot->target;
    const bool direct = target->data && mf_bytes(&planned->tensor) <= target->capacity &&
                        (uintptr_t)target->data % mf_dtype_size(planned->tensor.dtype) == 0;
    slot->tensor = planned->tensor;
    if (!direct)
        MF_TRY(mf_reserve_slot(frame, slot, 0));
    planned->tensor.data = direct ? target->data : slot->tensor.data;
    return MINFER_OK;
}

/* Gives the plan's tensors their data, and shows later segments those that they will read. */
static minfer_status point_at_memory(mf_frame *frame, mf_plan *plan) {
    char *arena;
    MF_TRY(reserve_arena(frame->executor, plan->arena, &arena));
    const bool on_device = mf_is_device_plan(plan);
    if (on_device)
        MF_TRY(mf_reserve_device_arena(plan->device));
    for (mf_planned_step *entry = plan->steps; entry && !on_device; entry = entry->next)
        entry->step.shared = arena + entry->scratch.offset;
    for (mf_planned_tensor *planned = plan->incoming; planned; planned = planned->next)
        planned->tensor.data = planned->slot->tensor.data;
    for (mf_planned_tensor *planned = plan->tensors; planned; planned = planned->next) {
        if (planned->storage == MF_IN_ARENA)
            planned->tensor.data = arena + planned->range.offset;
        else if (planned->storage == MF_IN_SLOT)
            MF_TRY(point_at_slot(frame, planned));
    }
    if (frame->executor->separate_allocations && !on_device)
        MF_TRY(mf_allocate_separately(plan));
    for (mf_planned_tensor *planned = plan->tensors; planned; planned = planned->next) {
        const mf_planned_tensor *root = mf_outermost(planned);
        if (planned->parent)
            planned->tensor.data =
                root->tensor.data ? (char *)root->tensor.data + planned->offset : NULL;
        if (planned->value->last_read >= plan->end.position) {
            mf_slot *slot = &frame->slots[planned->value->id];
            slot->tensor = planned->tensor;
            slot->owned =
                root->storage == MF_IN_SLOT || (root->storage == MF_INCOMING && root->slot->owned);
        }
    }
    return MINFER_OK;
}

static minfer_status run_segment(mf_frame *frame, mf_cursor *at) {
    mf_executor *executor = frame->executor;
    const mf_cursor start = *at;
    mf_plan **cache = &frame->nodes[start.position].plans;
    const bool cached = mf_find_plan(cache);
    if (!cached) {
        mf_profile *profile = executor->preparing ? NULL : executor->profile;
        const double before = profile ? mf_seconds() : 0;
        /* A device's program is compiled for one set of shapes. */
        const bool revises = executor->revise && !mf_is_device(executor->device.device);
        const mf_planner planner = {executor->kernels,
                                    executor->threads,
                                    frame->slots,
                                    &executor->scratch,
                                    executor->separate_allocations,
                                    .revisable = revises,
                                    .timed = profile != NULL,
                                    .device = &executor->device};
        if (!revises || !*cache || executor->preparing || !executor->revise(&planner, *cache))
            MF_TRY(mf_add_plan(cache, &planner, start));
        if (profile)
            profile->planning += mf_seconds() - before;
    }
    mf_plan *plan = *cache;
    MF_TRY(point_at_memory(frame, plan));
    *at = plan->end;
    if (executor->preparing)
        return mf_rehearse(frame, start, plan, !cached);
    if (mf_is_device_plan(plan)) {
        MF_TRY(mf_run_on_device(plan));
        MF_TRY(mf_check_cancelled(&executor->cancelled));
    } else {
        MF_TRY(mf_replay(plan, executor->team, &executor->cancelled, executor->profile != NULL));
    }
    return executor->profile ? mf_profile_add(executor->profile, plan) : MINFER_OK;
}

minfer_status mf_frame_run(mf_frame *frame) {
    MF_TRY(mf_check_cancelled(&frame->executor->cancelled));
    MF_TRY(mf_take_inputs(frame));
    for (mf_cursor at = {frame->graph->first, 0}; at.node;) {
        struct mf_control *control = frame->nodes[at.position].control;
        if (!control) {
            MF_TRY(run_segment(frame, &at));
        } else {
            MF_TRY(mf_drive(control));
            at = (mf_cursor){at.node->next, at.position + 1};
        }
    }
    return mf_give_outputs(frame);
}

/* With every store free at the start, a run that is repeated takes the same ones again. */
minfer_status mf_run_main(mf_frame *frame) {
    mf_executor *executor = frame->executor;
    mf_pool_reset(&executor->texts);
    for (mf_frame *each = executor->stores ? executor->frames : NULL; each; each = each->next)
        for (size_t i = 0; i < each->graph->value_count; i++)
            mf_hold_store(&each->slots[i].store, NULL);
    return mf_frame_run(frame);
}
