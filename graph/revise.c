/* Revises a plan for shapes that have changed a little, as a decoder's do at each token.
 *
 * Only the nodes with a changed input go through their hooks again, and a change stops at the first
 * node whose outputs stay as they were. Each node must keep its role and each tensor its place, for
 * which a revisable plan has left some headroom. Anything else, an error included, gives up, and
 * the planner makes a new plan. */
#include "graph/plan.h"

#include <string.h>

enum {
    MOST_OUTPUTS = 4
};

/* A step's tensors are the first members of planned ones, but for constants. */
static mf_planned_tensor *planned_input(const mf_planned_step *entry, size_t index) {
    const mf_value *value = entry->node->in[index];
    return value && !value->storage ? (mf_planned_tensor *)entry->step.in[index] : NULL;
}

/* Whether the plan may depend on this tensor's data. */
static bool is_known(mf_planned_tensor *planned) {
    return mf_outermost(planned)->storage == MF_IN_PLAN || mf_outermost(planned)->expected;
}

/* A block that is far too large would keep a prompt's arena for each token. */
static bool fits(size_t bytes, const mf_live_range *range) {
    return bytes <= range->bytes && range->bytes <= 2 * (bytes + MF_MOST_HEADROOM);
}

static bool revise_incoming(mf_planned_tensor *planned) {
    const mf_tensor *actual = &planned->slot->tensor;
    if (actual->kind != planned->tensor.kind || actual->keys != planned->tensor.keys)
        return false;
    planned->changed = !mf_same_form(&planned->tensor, actual);
    if (planned->expected) {
        const size_t bytes = mf_bytes(&planned->tensor);
        if (planned->changed || !actual->data)
            return false;
        planned->changed = memcmp(planned->expected, actual->data, bytes) != 0;
        memcpy((void *)planned->expected, actual->data, bytes);
    }
    planned->tensor = *actual;
    return true;
}

/* Points the inputs whose data the hooks will read at that data. */
static bool can_read_inputs(const mf_planned_step *entry) {
    const mf_node *node = entry->node;
    const bool reads_all =
        entry->role == MF_WAS_EVALUATED && !(node->operation.op->flags & MF_OP_SHAPES_ONLY);
    for (size_t i = 0; i < node->in_count; i++) {
        mf_planned_tensor *in = planned_input(entry, i);
        if (!in || !(reads_all || mf_is_shape_input(node, i)))
            continue;
        if (!is_known(in) || !mf_outermost(in)->tensor.data)
            return false;
        if (in->parent)
            in->tensor.data = (char *)in->parent->tensor.data + in->offset;
    }
    return true;
}

static bool replan(const mf_planner *planner, mf_planned_step *entry) {
    mf_step *step = &entry->step;
    const bool evaluates = entry->role == MF_WAS_EVALUATED;
    *step = (mf_step){.operation = step->operation,
                      .params = step->params,
                      .kernels = step->kernels,
                      .in = step->in,
                      .out = step->out,
                      .in_count = step->in_count,
                      .out_count = step->out_count,
                      .plan = memset(step->plan, 0, step->operation->op->plan_size),
                      .pool = evaluates ? planner->scratch : step->pool,
                      .threads = 1};
    if (mf_step_infer(step) != MINFER_OK)
        return false;
    for (size_t i = 0, past; i < step->out_count; i++) {
        const mf_planned_tensor *out = (const mf_planned_tensor *)step->out[i];
        const bool in_state =
            out && entry->role != MF_IS_VIEW && out->parent && out->parent->storage == MF_INCOMING;
        if (mf_claims_state(step, i, &past) != in_state)
            return false;
    }
    return mf_step_plan(step, evaluates ? 1 : planner->threads) == MINFER_OK &&
           step->view == (entry->role == MF_IS_VIEW) &&
           (step->view || evaluates || mf_step_is_idle(step) == (entry->role == MF_IS_IDLE));
}

static void move_view(const mf_planned_step *entry, const void *old_data) {
    const mf_step *step = &entry->step;
    mf_planned_tensor *view = (mf_planned_tensor *)step->out[0], *source = planned_input(entry, 0);
    if (source) {
        const size_t offset = (source->parent ? source->offset : 0) + step->view_offset;
        view->changed |= offset != view->offset || (source->changed && is_known(source));
        view->offset = offset;
    } else if (step->in[0] && step->in[0]->data) {
        view->tensor.data = (char *)step->in[0]->data + step->view_offset;
        view->changed |= view->tensor.data != old_data;
    }
}

/* Into the memory that the outputs had. */
static bool evaluate_again(mf_planned_step *entry, const mf_tensor *before) {
    mf_step *step = &entry->step;
    char old[MOST_OUTPUTS][MF_SMALL_BYTES];
    for (size_t i = 0; i < step->out_count; i++) {
        if (!step->out[i])
            continue;
        if (mf_bytes(step->out[i]) > MF_SMALL_BYTES)
            return false;
        step->out[i]->data = before[i].data;
        memcpy(old[i], before[i].data, mf_bytes(step->out[i]));
    }
    if (mf_step_evaluate(step, NULL) != MINFER_OK)
        return false;
    for (size_t i = 0; i < step->out_count; i++)
        if (step->out[i] && memcmp(old[i], before[i].data, mf_bytes(step->out[i])) != 0)
            ((mf_planned_tensor *)step->out[i])->changed = true;
    return true;
}

static bool keeps_its_place(const mf_planned_step *entry, mf_planned_tensor *out) {
    if (out->storage == MF_IN_SLOT)
        out->range.bytes = mf_bytes(&out->tensor);
    if (!out->parent)
        return fits(mf_bytes(&out->tensor), &out->range);
    /* It lies in the state that it updates, or else it overwrites an input. */
    for (size_t i = 0; out->parent->storage != MF_INCOMING && i < entry->step.in_count; i++) {
        mf_planned_tensor *in = planned_input(entry, i);
        if (in && mf_outermost(in) == out->parent &&
            (!mf_is_in_place(&entry->step, i) || (in->parent && in->offset != 0)))
            return false;
    }
    return true;
}

static bool revise_node(const mf_planner *planner, mf_planned_step *entry) {
    mf_step *step = &entry->step;
    mf_tensor before[MOST_OUTPUTS];
    if (step->out_count > MOST_OUTPUTS || !can_read_inputs(entry))
        return false;
    for (size_t i = 0; i < step->out_count; i++) {
        mf_planned_tensor *out = (mf_planned_tensor *)step->out[i];
        if (!out)
            continue;
        if (mf_outermost(out)->joined)
            return false;
        before[i] = out->tensor;
        out->tensor = (mf_tensor){.dtype = out->value->tensor.dtype};
    }
    if (!replan(planner, entry))
        return false;
    const bool stores = entry->role == MF_RUNS || entry->role == MF_IS_IDLE;
    for (size_t i = 0; i < step->out_count; i++) {
        mf_planned_tensor *out = (mf_planned_tensor *)step->out[i];
        if (!out)
            continue;
        out->changed = !mf_same_form(&before[i], &out->tensor);
        if (out->tensor.kind == MINFER_SEQUENCE || (stores && !keeps_its_place(entry, out)))
            return false;
        if (i == 0 && entry->role == MF_IS_VIEW)
            move_view(entry, before[0].data);
    }
    if (entry->role == MF_WAS_EVALUATED)
        return evaluate_again(entry, before);
    return entry->role != MF_RUNS || fits(mf_scratch_bytes(step), &entry->scratch);
}

bool mf_revise_plan(const mf_planner *planner, mf_plan *plan) {
    /* Hooks may take from the pool each time, and only a new plan empties it. */
    if (!plan->cacheable || !plan->nodes || plan->pool.total > 2 * plan->first_bytes)
        return false;
    plan->cacheable = false;
    mf_pool_reset(planner->scratch);
    for (mf_planned_tensor *planned = plan->incoming; planned; planned = planned->next)
        if (!revise_incoming(planned))
            return false;
    for (mf_planned_step *entry = plan->nodes; entry; entry = entry->next_node) {
        bool changed = false;
        for (size_t i = 0; !changed && i < entry->step.in_count; i++)
            changed = planned_input(entry, i) && planned_input(entry, i)->changed;
        for (size_t i = 0; i < entry->step.out_count; i++)
            if (entry->step.out[i])
                ((mf_planned_tensor *)entry->step.out[i])->changed = false;
        if (changed && !revise_node(planner, entry))
            return false;
    }
    mf_add_barriers(plan);
    plan->cacheable = plan->used = true;
    return true;
}
