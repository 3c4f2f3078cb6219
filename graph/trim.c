/* How a session gives memory back: its pages alone, or the allocations too. */
#include "graph/session.h"

#include "core/os.h"

enum {
    /* Unasked, less than this is not worth the page faults that taking it back would cost. */
    SLACK = 1 << 20
};

typedef enum depth {
    UNUSED_PAGES, /* those that no run has used since the last trim */
    ALL_PAGES,
    ALLOCATIONS,
} depth;

/* How far into the buffer the caller's inputs and outputs reach. An input may lie in a session's
 * buffer because it was an output. */
static size_t live_bytes(const minfer_session *session, const mf_buffer *buffer) {
    size_t bytes = 0;
    for (size_t i = 0; buffer->data && i < minfer_input_count(session->model); i++)
        if (session->inputs && session->inputs[i].bound)
            bytes = mf_max(bytes, mf_extent_in(buffer, &session->inputs[i].tensor));
    for (size_t i = 0; buffer->data && minfer_output(session, i); i++)
        if (!session->outputs[i].tied)
            bytes = mf_max(bytes, mf_extent_in(buffer, &session->frame->out[i]));
    return bytes;
}

static void trim_to(mf_buffer *buffer, size_t live, depth how) {
    if (how == ALLOCATIONS && live == 0)
        mf_buffer_release(buffer);
    else if (how == ALL_PAGES)
        mf_buffer_trim(buffer, live, 0);
    else if (how == UNUSED_PAGES) /* without splitting a huge page that is in use */
        mf_buffer_trim(buffer, mf_round_up(mf_max(live, buffer->recent), MF_HUGE_PAGE), SLACK);
}

static void trim_buffer(const minfer_session *session, mf_buffer *buffer, depth how) {
    trim_to(buffer, live_bytes(session, buffer), how);
}

static void trim_pool(mf_pool *pool, depth how) {
    if (how == ALLOCATIONS)
        mf_pool_release(pool);
    else
        mf_pool_trim(pool, SLACK);
}

/* A large plan that is out of use goes, since its size was that of some large input. */
static void trim_plans(mf_plan **cache, depth how) {
    if (how == ALLOCATIONS)
        mf_free_plans(cache);
    for (mf_plan *plan = *cache; plan; plan = plan->next) {
        if (!plan->cacheable || (!plan->used && plan->pool.total > SLACK))
            mf_clear_plan(plan);
        plan->used = false;
        trim_pool(&plan->pool, how);
    }
}

static void trim_frame(const minfer_session *session, mf_frame *frame, depth how) {
    for (mf_slot *slot = frame->buffered; slot; slot = slot->next_buffered) {
        trim_buffer(session, &slot->buffers[0], how);
        trim_buffer(session, &slot->buffers[1], how);
    }
    for (size_t i = 0; how == ALLOCATIONS && i < frame->graph->value_count; i++)
        mf_hold_store(&frame->slots[i].store, NULL);
    for (size_t i = 0, count; i < frame->graph->node_count; i++) {
        trim_plans(&frame->nodes[i].plans, how);
        mf_buffer *buffers = mf_control_buffers(frame->nodes[i].control, &count);
        for (size_t j = 0; j < count; j++)
            trim_to(&buffers[j], 0, how);
    }
}

static void trim_stores(minfer_session *session, depth how) {
    for (mf_store **link = &session->executor.stores, *store; (store = *link);) {
        trim_buffer(session, &store->data, how);
        trim_to(&store->items, store->references > 0 ? store->used.end * sizeof(mf_item) : 0, how);
        const bool gone = how == ALLOCATIONS && !store->data.data;
        *link = gone ? store->next : store;
        if (gone)
            mf_free(store);
        else
            link = &store->next;
    }
}

static void trim(minfer_session *session, depth how) {
    mf_executor *executor = &session->executor;
    for (mf_frame *frame = executor->frames; frame; frame = frame->next)
        trim_frame(session, frame, how);
    trim_stores(session, how);
    mf_stop_recycling(session);
    trim_to(&executor->own_arena, 0, how);
    if (how != UNUSED_PAGES && mf_is_device(executor->device.device))
        mf_trim_device_session(&executor->device);
    trim_pool(&executor->scratch, how);
    trim_pool(&executor->texts, how);
    if (how == ALLOCATIONS) {
        mf_profile_release(&session->profile);
        return;
    }
    for (size_t i = 0; i < minfer_input_count(session->model); i++) {
        trim_to(&session->inputs[i].staging, 0, how);
        trim_pool(&session->inputs[i].copies, how);
    }
    for (size_t i = 0; how == UNUSED_PAGES && i < minfer_output_count(session->model); i++) {
        trim_to(&session->outputs[i].items, 0, how);
        trim_to(&session->outputs[i].packed, 0, how);
    }
}

void mf_trim_unused(minfer_session *session) {
    trim(session, UNUSED_PAGES);
}

void mf_release_memory(minfer_session *session) {
    trim(session, ALLOCATIONS);
}

void minfer_trim(minfer_session *session) {
    if (session)
        trim(session, ALL_PAGES);
}
