/* Walks a segment: infers shapes, evaluates what is small and known, and lists the rest as steps.
 */
#include "graph/plan.h"

#include "core/os.h"
#include "graph/device/device.h"

#include <string.h>

enum {
    /* Between a device's steps, what follows from shapes alone is evaluated up to this size, since
     * a step on the CPU would cut the region in two. It covers masks and tables of positions. */
    MOST_EVALUATED_BYTES = 4 << 20
};

typedef struct planning {
    const mf_planner *planner;
    mf_plan *plan;
    mf_planned_step **tail, **last_node;
    bool uncacheable; /* the plan has read data, or a list of items, too large to remember */
    bool has_steps;
    bool on_device;    /* the first step is, so all the others must be too */
    bool changes_side; /* the node in hand is a step of the other side, and ends the segment */
} planning;

static mf_planned_tensor *new_planned_tensor(planning *at, const mf_value *value,
                                             mf_planned_tensor **list) {
    mf_planned_tensor *planned = MF_POOL_NEW(&at->plan->pool, mf_planned_tensor, 1);
    if (planned) {
        planned->value = value;
        planned->next = *list;
        *list = at->planner->slots[value->id].planned = planned;
    }
    return planned;
}

/* Null for a constant, which steps read where it is. */
static mf_planned_tensor *planned_of(const planning *at, const mf_value *value) {
    return value && !value->storage ? at->planner->slots[value->id].planned : NULL;
}

static minfer_status admit_inputs(planning *at, const mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++) {
        const mf_value *value = node->in[i];
        if (!value || value->storage || planned_of(at, value))
            continue;
        mf_planned_tensor *planned = new_planned_tensor(at, value, &at->plan->incoming);
        MF_ALLOCATED(planned);
        planned->storage = MF_INCOMING;
        planned->slot = &at->planner->slots[value->id];
        planned->tensor = planned->slot->tensor;
        if (planned->tensor.placeholder)
            planned->tensor.data = NULL;
        planned->tensor.placeholder = false;
        at->uncacheable |= planned->tensor.kind == MINFER_SEQUENCE;
    }
    return MINFER_OK;
}

/* How far an input's data is known now, from best to worst. */
typedef enum knowledge {
    FIXED,
    SMALL_INCOMING,
    LARGE_INCOMING,
    UNKNOWN,
} knowledge;

static knowledge knowledge_of(mf_planned_tensor *planned) {
    if (!planned || mf_count(&planned->tensor) == 0)
        return FIXED;
    if (!planned->tensor.data)
        return UNKNOWN;
    const mf_planned_tensor *root = mf_root_of(planned, NULL);
    if (root->storage == MF_IN_PLAN)
        return FIXED;
    /* Strings that point to the same place as before may have another text. */
    return root->tensor.dtype != MINFER_STRING && mf_bytes(&root->tensor) <= MF_SMALL_BYTES
               ? SMALL_INCOMING
               : LARGE_INCOMING;
}

/* Notes that the plan holds only while this data stays as it is. */
static minfer_status depend_on(planning *at, mf_planned_tensor *planned) {
    const knowledge known = knowledge_of(planned);
    at->uncacheable |= known == LARGE_INCOMING;
    if (known != SMALL_INCOMING)
        return MINFER_OK;
    mf_planned_tensor *root = mf_root_of(planned, NULL);
    if (!root->expected)
        root->expected =
            mf_pool_copy(&at->plan->pool, root->tensor.data, mf_bytes(&root->tensor), 1);
    MF_ALLOCATED(root->expected);
    return MINFER_OK;
}

static bool can_infer(const planning *at, const mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (mf_is_shape_input(node, i) && knowledge_of(planned_of(at, node->in[i])) == UNKNOWN)
            return false;
    return true;
}

/* Incoming data is only worth depending on if a shape will need the result. */
static bool should_evaluate(const planning *at, const mf_node *node, const mf_step *step) {
    const unsigned flags = node->operation.op->flags;
    if (flags & (MF_OP_SHAPES_ONLY | MF_OP_RANDOM))
        return flags & MF_OP_SHAPES_ONLY;
    if (node->on_device) /* its weights may have left the host */
        return false;
    const size_t most = at->on_device ? MOST_EVALUATED_BYTES : MF_SMALL_BYTES;
    knowledge allowed = FIXED;
    for (size_t i = 0; i < node->in_count; i++)
        if (step->in[i] && step->in[i]->writable)
            return false;
    for (size_t i = 0; i < node->out_count; i++) {
        if (node->out[i] && mf_bytes(step->out[i]) > most)
            return false;
        if (node->out[i] && node->out[i]->decides_shape)
            allowed = SMALL_INCOMING;
    }
    for (size_t i = 0; i < node->in_count; i++)
        if (knowledge_of(planned_of(at, node->in[i])) > allowed)
            return false;
    return true;
}

/* An empty tensor is known before it has memory, but hooks may not be shown null data. */
static minfer_status read_now(planning *at, mf_planned_tensor *planned) {
    if (planned && !planned->tensor.data) {
        planned->tensor.data = mf_pool_block(&at->plan->pool, 0);
        MF_ALLOCATED(planned->tensor.data);
    }
    return depend_on(at, planned);
}

static minfer_status evaluate(planning *at, const mf_node *node, mf_step *step) {
    for (size_t i = 0; i < node->in_count && !(node->operation.op->flags & MF_OP_SHAPES_ONLY); i++)
        MF_TRY(read_now(at, planned_of(at, node->in[i])));
    for (size_t i = 0; i < node->out_count; i++) {
        if (node->out[i]) {
            planned_of(at, node->out[i])->storage = MF_IN_PLAN;
            const size_t bytes = mf_bytes(step->out[i]);
            step->out[i]->data = mf_pool_alloc(
                step->pool, at->planner->revisable ? mf_max(bytes, MF_SMALL_BYTES) : bytes, 1);
            MF_ALLOCATED(step->out[i]->data);
        }
    }
    return mf_step_evaluate(step, NULL);
}

static void make_view(const planning *at, const mf_node *node, const mf_step *step) {
    mf_planned_tensor *view = planned_of(at, node->out[0]), *source = planned_of(at, node->in[0]);
    if (!view)
        return;
    if (step->in[0] && step->in[0]->data)
        view->tensor.data = (char *)step->in[0]->data + step->view_offset;
    if (source)
        mf_put_inside(view, source, step->view_offset);
    else
        view->storage = MF_IN_PLAN;
}

static minfer_status add_step(planning *at, mf_cursor here, const mf_step *step, mf_role role) {
    mf_planned_step *entry = MF_POOL_NEW(step->pool, mf_planned_step, 1);
    MF_ALLOCATED(entry);
    *entry = (mf_planned_step){.step = *step,
                               .node = here.node,
                               .scratch = {mf_scratch_bytes(step), here.position, here.position},
                               .role = role};
    if (at->planner->revisable) {
        *at->last_node = entry;
        at->last_node = &entry->next_node;
    }
    if (role != MF_RUNS)
        return MINFER_OK;
    for (size_t i = 0; i < here.node->out_count; i++)
        if (here.node->out[i])
            planned_of(at, here.node->out[i])->writer = entry;
    if (at->planner->separate_allocations ||
        !mf_share_memory(entry, at->planner->slots, here.position)) {
        *at->tail = entry;
        at->tail = &entry->next;
    }
    return MINFER_OK;
}

static minfer_status connect(planning *at, mf_cursor here, mf_step *step) {
    const mf_node *node = here.node;
    MF_TRY(mf_step_begin(step, node, at->planner->kernels, &at->plan->pool));
    for (size_t i = 0; i < node->in_count; i++) {
        mf_planned_tensor *planned = planned_of(at, node->in[i]);
        step->in[i] = planned ? &planned->tensor : node->in[i] ? &node->in[i]->tensor : NULL;
        if (mf_is_shape_input(node, i))
            MF_TRY(depend_on(at, planned));
    }
    for (size_t i = 0; i < node->out_count; i++) {
        if (!node->out[i])
            continue;
        mf_planned_tensor *planned = new_planned_tensor(at, node->out[i], &at->plan->tensors);
        MF_ALLOCATED(planned);
        planned->storage = MF_IN_ARENA;
        planned->tensor.dtype = node->out[i]->tensor.dtype;
        planned->range = (mf_live_range){.first = here.position, .last = node->out[i]->last_read};
        step->out[i] = &planned->tensor;
    }
    return MINFER_OK;
}

/* Gives the outputs that ask for it the memory of the state that they update. */
static void update_in_place(const planning *at, const mf_node *node, const mf_step *step) {
    for (size_t i = 0; i < node->out_count; i++) {
        size_t past;
        if (mf_claims_state(step, i, &past))
            mf_put_inside(planned_of(at, node->out[i]), planned_of(at, node->in[past]), 0);
    }
}

/* Puts a step on the device or on the CPU. False if the steps before it are on the other side. */
static bool choose_side(planning *at, mf_cursor here, mf_step *step) {
    const mf_node *node = here.node;
    const bool on_device = MF_HAS_DEVICES && node->on_device && mf_plan_for_device(node, step);
    if (at->has_steps && on_device != at->on_device)
        return false;
    at->has_steps = true;
    at->on_device = on_device;
    for (size_t i = 0; on_device && i < node->in_count; i++)
        mf_note_device_read(node, i, planned_of(at, node->in[i]), here.position);
    return true;
}

/* Takes back the outputs of the node in hand, which the next segment plans again. */
static void forget_outputs(const planning *at, const mf_node *node) {
    mf_planned_tensor **list = &at->plan->tensors;
    for (; *list && (*list)->value->producer == node; *list = (*list)->next)
        at->planner->slots[(*list)->value->id].planned = NULL;
}

static minfer_status plan_node(planning *at, mf_cursor here, mf_step *step) {
    MF_TRY(connect(at, here, step));
    MF_TRY(mf_step_infer(step));
    update_in_place(at, here.node, step);
    const bool now = should_evaluate(at, here.node, step);
    MF_TRY(mf_step_plan(step, now ? 1 : at->planner->threads));
    const mf_role role = step->view              ? MF_IS_VIEW
                         : now                   ? MF_WAS_EVALUATED
                         : mf_step_is_idle(step) ? MF_IS_IDLE
                                                 : MF_RUNS;
    at->changes_side = role == MF_RUNS && !choose_side(at, here, step);
    if (at->changes_side)
        return MINFER_OK;
    if (role == MF_IS_VIEW)
        make_view(at, here.node, step);
    if (role == MF_WAS_EVALUATED)
        MF_TRY(evaluate(at, here.node, step));
    return role == MF_RUNS || at->planner->revisable ? add_step(at, here, step, role) : MINFER_OK;
}

static minfer_status plan_nodes(planning *at, mf_cursor start) {
    mf_cursor here = start;
    for (; here.node && !here.node->operation.op->drive;
         here.position++, here.node = here.node->next) {
        MF_TRY(admit_inputs(at, here.node));
        if (!can_infer(at, here.node))
            break;
        mf_step step = {0};
        mf_planned_step *const *entry = at->tail; /* which is set if the node becomes a step */
        const double before = at->planner->timed ? mf_seconds() : 0;
        MF_TRY(mf_at_step(here.node, &step, plan_node(at, here, &step)));
        if (at->changes_side) {
            forget_outputs(at, here.node);
            break;
        }
        if (at->planner->timed && *entry)
            (*entry)->planning = mf_seconds() - before;
    }
    at->plan->end = here;
    return MINFER_OK;
}

void mf_add_barriers(mf_plan *plan) {
    for (mf_planned_step *entry = plan->steps; entry; entry = entry->next)
        entry->barrier = entry->step.threads > 1 || !entry->next || entry->next->step.threads > 1;
}

static void clear_slots(mf_slot *slots, const mf_planned_tensor *planned) {
    for (; planned; planned = planned->next)
        slots[planned->value->id].planned = NULL;
}

void mf_clear_plan(mf_plan *plan) {
    mf_release_separate_allocations(plan);
    if (mf_is_device_plan(plan))
        mf_release_device_plan(plan->device);
    mf_pool_reset(&plan->pool);
    *plan = (mf_plan){.pool = plan->pool, .next = plan->next};
}

minfer_status mf_make_plan(const mf_planner *planner, mf_cursor start, mf_plan *plan) {
    mf_clear_plan(plan);
    planning at = {
        .planner = planner, .plan = plan, .tail = &plan->steps, .last_node = &plan->nodes};
    const minfer_status status = plan_nodes(&at, start);
    clear_slots(planner->slots, plan->incoming);
    clear_slots(planner->slots, plan->tensors);
    MF_TRY(status);
    mf_add_barriers(plan);
    mf_assign_storage(planner, plan);
    MF_TRY(MF_HAS_DEVICES && at.on_device
               ? mf_compile_for_device(planner, plan)
               : mf_lay_out_plan(planner, plan, mf_has_arena_block, &plan->arena));
    plan->first_bytes = plan->pool.total;
    plan->cacheable = !at.uncacheable && plan->end.position > start.position;
    return MINFER_OK;
}

bool mf_plan_fits(const mf_plan *plan) {
    if (!plan->cacheable)
        return false;
    for (const mf_planned_tensor *planned = plan->incoming; planned; planned = planned->next) {
        const mf_tensor *actual = &planned->slot->tensor;
        if (!mf_same_form(&planned->tensor, actual))
            return false;
        if (planned->expected && (actual->placeholder || !actual->data ||
                                  memcmp(planned->expected, actual->data, mf_bytes(actual)) != 0))
            return false;
    }
    return true;
}
