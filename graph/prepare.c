/* minfer_prepare: a dry run, which plans each segment and reserves its memory but skips its steps.
 *
 * What those steps would have written is marked as a placeholder: it has a shape and an address,
 * and no contents. Only tiny steps on known data are run, since conditions and trip counts are
 * often computed from shapes. The drive hooks go on as far as they can with that (see mf_guess),
 * and the dry run ends where a shape needs the contents of a placeholder. */
#include "graph/executor.h"

enum {
    /* Of a step that is run, over all its inputs and outputs. */
    TINY_BYTES = 1024,
    /* A loop may be endless, and nested branches multiply, so the effort is bounded: to about a
     * second, in units of one turn of a small loop. */
    MOST_EFFORT = 1 << 20,
    EFFORT_OF_A_PLAN = 100,
};

minfer_status mf_spend_effort(mf_executor *executor, size_t effort) {
    executor->effort += effort;
    return executor->effort > MOST_EFFORT ? mf_not_known_yet() : MINFER_OK;
}

static bool inputs_are_known(const mf_frame *frame, const mf_node *node) {
    const unsigned flags = node->operation.op->flags;
    bool known = !(flags & MF_OP_RANDOM);
    for (size_t i = 0; i < node->in_count && !(flags & MF_OP_SHAPES_ONLY); i++)
        known &= !node->in[i] || !mf_frame_tensor(frame, node->in[i])->placeholder;
    return known;
}

/* Each value has a slot, so the marks go there even for values that never leave the segment. */
minfer_status mf_rehearse(mf_frame *frame, mf_cursor start, const mf_plan *plan, bool new_plan) {
    MF_TRY(mf_spend_effort(frame->executor, new_plan ? EFFORT_OF_A_PLAN : 1));
    if (plan->end.position == start.position)
        return mf_not_known_yet();
    const bool is_whole_model = !frame->body && start.position == 0 && !plan->end.node;
    const mf_planned_step *next = plan->steps;
    for (const mf_node *node = start.node; node != plan->end.node; node = node->next) {
        bool known = inputs_are_known(frame, node);
        if (next && next->node == node) {
            const mf_step *step = &next->step;
            known =
                known && !is_whole_model && !plan->device && mf_step_bytes(step) <= TINY_BYTES &&
                step->operation->op->run(step, MF_SOLO(mf_worker_scratch(step, 0))) == MINFER_OK;
            next = next->next;
        }
        for (size_t i = 0; i < node->out_count; i++)
            if (node->out[i])
                mf_frame_tensor(frame, node->out[i])->placeholder = !known;
    }
    return MINFER_OK;
}

/* An output that is fed back needs its slot's second buffer from the second run on. Any output with
 * the type and shape of an input could be one. */
static void reserve_for_feedback(const mf_frame *frame, const mf_tensor *output) {
    bool fits_an_input = false;
    for (size_t i = 0; i < frame->graph->in_count; i++)
        fits_an_input |=
            frame->in[i].dtype == output->dtype && mf_same_shape(&frame->in[i], output);
    for (mf_slot *slot = frame->buffered; fits_an_input && slot; slot = slot->next_buffered)
        if (mf_extent_in(&slot->buffers[0], output) > 0 && !slot->buffers[1].data)
            mf_buffer_reserve(&slot->buffers[1], slot->buffers[0].capacity, 0); /* may fail */
}

/* A failure in the first segment is the one that a run would have. A later one may come of a wrong
 * guess, or only mean that a shape is not known yet, so it just ends the dry run. */
static minfer_status dry_run(mf_frame *frame, bool first_branch) {
    mf_executor *executor = frame->executor;
    executor->guess = (mf_guess){.first_branch = first_branch};
    executor->effort = 0;
    const minfer_status status = mf_run_main(frame);
    for (size_t i = 0; i < frame->graph->out_count; i++) {
        if (status == MINFER_OK)
            reserve_for_feedback(frame, &frame->out[i]);
        else
            frame->out[i] = (mf_tensor){0};
    }
    const bool in_first_segment =
        executor->effort == 0 && frame->graph->first && !frame->nodes[0].control;
    const bool is_real = in_first_segment || status == MINFER_ERROR_CANCELLED ||
                         (status == MINFER_ERROR_MEMORY && !executor->guess.made);
    return is_real ? status : MINFER_OK;
}

minfer_status mf_prepare(mf_frame *frame) {
    mf_team_prepare(frame->executor->team);
    MF_TRY(dry_run(frame, false));
    /* What follows an If may get other shapes from its other branch. */
    return frame->executor->guess.made ? dry_run(frame, true) : MINFER_OK;
}
