/* Decides which tensors of a plan share memory, and where that memory is. */
#include "graph/plan.h"

mf_planned_tensor *mf_root_of(mf_planned_tensor *planned, size_t *offset) {
    size_t total = 0;
    for (; planned->parent; planned = planned->parent)
        total += planned->offset;
    if (offset)
        *offset = total;
    return planned;
}

void mf_put_inside(mf_planned_tensor *planned, mf_planned_tensor *parent, size_t offset) {
    planned->storage = MF_IN_PARENT;
    planned->parent = mf_root_of(parent, &planned->offset);
    planned->offset += offset;
    mf_live_range *life = &planned->parent->range;
    life->first = mf_min(life->first, planned->range.first);
    life->last = mf_max(life->last, planned->range.last);
}

static mf_planned_tensor *planned_input(const mf_planned_step *entry, const mf_slot *slots,
                                        size_t index) {
    const mf_value *value = entry->node->in[index];
    return value && !value->storage ? slots[value->id].planned : NULL;
}

/* The block of the arena that holds this tensor and nothing else, or null. */
static mf_planned_tensor *whole_block(mf_planned_tensor *planned) {
    mf_planned_tensor *root = planned ? mf_root_of(planned, NULL) : NULL;
    const bool whole = root && root->storage == MF_IN_ARENA &&
                       mf_bytes(&root->tensor) == mf_bytes(&planned->tensor);
    return whole ? root : NULL;
}

bool mf_is_in_place(const mf_step *step, size_t index) {
    const mf_tensor *in = step->in[index], *out = step->out[0];
    return mf_input_in(index, step->in_place_inputs) && mf_same_shape(in, out) &&
           mf_dtype_size(in->dtype) == mf_dtype_size(out->dtype);
}

/* No later step may read the block, and this one only element by element. */
static bool can_overwrite(const mf_planned_step *entry, const mf_slot *slots,
                          const mf_planned_tensor *block, size_t position) {
    if (!block || block->range.last != position)
        return false;
    for (size_t i = 0; i < entry->step.in_count; i++) {
        mf_planned_tensor *planned = planned_input(entry, slots, i);
        if (planned && mf_root_of(planned, NULL) == block && !mf_is_in_place(&entry->step, i))
            return false;
    }
    return true;
}

/* A tensor with gaps between its rows must have no reader but the Concat. */
static bool can_stride(const mf_planned_tensor *part, size_t rows) {
    return part->storage == MF_IN_ARENA && part->value->readers == 1 && part->writer &&
           part->writer->step.out[0] == &part->tensor && part->writer->step.stridable_rows == rows;
}

static bool join(mf_planned_step *entry, const mf_slot *slots, mf_planned_tensor *whole) {
    const size_t rows = entry->step.joined_rows, pitch = mf_bytes(&whole->tensor) / rows;
    bool all = true;
    for (size_t i = 0, offset = 0; i < entry->step.in_count; i++) {
        mf_planned_tensor *part = planned_input(entry, slots, i), *block = whole_block(part);
        const size_t bytes = mf_bytes(entry->step.in[i]) / rows;
        /* A part that lives on would keep the whole alive. */
        const bool movable = block && block != whole && block->range.last <= whole->range.last &&
                             (rows == 1 || can_stride(part, rows));
        if (movable)
            mf_put_inside(block, whole, offset);
        if (movable && rows > 1)
            part->writer->step.out_stride = pitch;
        whole->joined |= movable;
        all &= movable || bytes == 0;
        offset += bytes;
    }
    return all;
}

bool mf_share_memory(mf_planned_step *entry, const mf_slot *slots, size_t position) {
    const mf_value *result = entry->node->out_count > 0 ? entry->node->out[0] : NULL;
    if (!result)
        return false;
    mf_planned_tensor *out = slots[result->id].planned;
    if (entry->step.joined_rows > 0)
        return join(entry, slots, out);
    for (size_t i = 0; entry->step.in_place_inputs && i < mf_min(entry->step.in_count, 32); i++) {
        mf_planned_tensor *block = whole_block(planned_input(entry, slots, i));
        if (can_overwrite(entry, slots, block, position)) {
            mf_put_inside(out, block, 0);
            break;
        }
    }
    return false;
}

/* A value that outlives the segment cannot stay in the arena, so the block that holds it moves to
 * the value's slot. Of several such values in one block, one that covers the whole block gets it.
 */
static void keep_in_slot(mf_planned_tensor *planned, mf_slot *slots) {
    mf_planned_tensor *root = mf_outermost(planned);
    const bool all = mf_bytes(&root->tensor) == mf_bytes(&planned->tensor);
    if (root->storage == MF_IN_ARENA || (root->storage == MF_IN_SLOT && all)) {
        root->storage = MF_IN_SLOT;
        root->slot = &slots[planned->value->id];
    }
}

void mf_assign_storage(const mf_planner *planner, mf_plan *plan) {
    for (mf_planned_tensor *planned = plan->tensors; planned; planned = planned->next) {
        size_t offset;
        if (planned->parent) {
            planned->parent = mf_root_of(planned, &offset);
            planned->offset = offset;
        }
        if (planned->value->last_read >= plan->end.position)
            keep_in_slot(planned, planner->slots);
        planned->range.bytes = mf_bytes(&planned->tensor);
    }
}

bool mf_has_arena_block(mf_planned_tensor *planned) {
    return planned->storage == MF_IN_ARENA && planned->range.bytes > 0;
}

minfer_status mf_lay_out_plan(const mf_planner *planner, mf_plan *plan,
                              bool (*has_block)(mf_planned_tensor *planned), mf_arena_size *size) {
    size_t count = 0;
    MF_EACH_TENSOR (planned, plan)
        count++;
    for (const mf_planned_step *entry = plan->steps; entry; entry = entry->next)
        count++;

    mf_pool_reset(planner->scratch);
    mf_live_range **ranges = MF_POOL_NEW(planner->scratch, mf_live_range *, count);
    MF_ALLOCATED(ranges);
    count = 0;
    MF_EACH_TENSOR (planned, plan)
        if (has_block(planned))
            ranges[count++] = &planned->range;
    for (mf_planned_step *entry = plan->steps; entry; entry = entry->next)
        if (entry->scratch.bytes > 0)
            ranges[count++] = &entry->scratch;
    for (size_t i = 0; planner->revisable && i < count; i++)
        ranges[i]->bytes += mf_min(ranges[i]->bytes / 2 + MF_SMALL_BYTES, MF_MOST_HEADROOM);
    MF_TRY(mf_lay_out(ranges, count, planner->scratch, size));
#ifndef NDEBUG
    MF_REQUIRE(count > 4096 || mf_layout_is_sound(ranges, count, size->bytes),
               "the planner let two tensors overlap");
#endif
    return MINFER_OK;
}
