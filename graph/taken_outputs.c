/* Outputs that the caller takes away, with the buffer that they lie in.
 *
 * A new buffer for each run would cost more in page faults than a copy does. So a taken value that
 * is freed goes to its output's recycler, and its buffer replaces the next one that is taken. */
#include "graph/session.h"

/* Shared by an output and the values taken from it, which any thread may free at any time. */
struct mf_recycler {
    atomic_size_t references;
    /* A freed value, or null. Once the output has let go, it is the recycler's own address. */
    _Atomic(void *) waiting;
};

static void destroy(minfer_value *value) {
    if (!value)
        return;
    mf_buffer_release(&value->taken);
    mf_pool pool = value->pool;
    mf_pool_release(&pool);
}

static void let_go(mf_recycler *recycler) {
    if (recycler && atomic_fetch_sub(&recycler->references, 1) == 1)
        mf_free(recycler);
}

void minfer_value_free(minfer_value *value) {
    mf_recycler *recycler = value ? value->recycler : NULL;
    void *vacant = NULL;
    if (!recycler || !atomic_compare_exchange_strong(&recycler->waiting, &vacant, value))
        destroy(value);
    let_go(recycler);
}

void mf_stop_recycling(minfer_session *session) {
    for (size_t i = 0; session->outputs && i < minfer_output_count(session->model); i++) {
        mf_recycler *recycler = session->outputs[i].recycler;
        if (recycler)
            destroy(atomic_exchange(&recycler->waiting, recycler));
        let_go(recycler);
        session->outputs[i].recycler = NULL;
    }
}

static bool is_shared(const minfer_session *session, const mf_buffer *buffer, size_t index) {
    for (size_t i = 0; i < minfer_output_count(session->model); i++)
        if (i != index && mf_extent_in(buffer, &session->frame->out[i]) > 0)
            return true;
    for (size_t i = 0; i < minfer_input_count(session->model); i++)
        if (session->inputs[i].bound && mf_extent_in(buffer, &session->inputs[i].tensor) > 0)
            return true;
    return false;
}

/* The buffer that the output alone lies in, or null. One that is mostly empty is not given away,
 * since the caller may keep thousands. */
static mf_buffer *buffer_to_take(const minfer_session *session, size_t index) {
    const minfer_value *value = &session->outputs[index].value;
    if (!mf_holds_tensor(value) || value->keys || value->tensor.dtype == MINFER_STRING)
        return NULL;
    for (mf_slot *slot = session->frame->buffered; slot; slot = slot->next_buffered) {
        mf_buffer *buffer = &slot->buffers[0];
        if (mf_extent_in(buffer, &value->tensor) > 0)
            return mf_bytes(&value->tensor) < buffer->capacity / 2 ||
                           is_shared(session, buffer, index)
                       ? NULL
                       : buffer;
    }
    return NULL;
}

/* A value that was freed, with its buffer, or else a new one with none. */
static minfer_value *spare_value(mf_output *output) {
    if (!output->recycler) {
        if (!(output->recycler = mf_alloc_zeroed(1, sizeof *output->recycler)))
            return NULL;
        atomic_init(&output->recycler->references, 1);
    }
    minfer_value *value = atomic_exchange(&output->recycler->waiting, NULL);
    mf_pool pool = {0};
    if (!value && (value = MF_POOL_NEW(&pool, minfer_value, 1)))
        *value = (minfer_value){.name = "", .pool = pool, .recycler = output->recycler};
    return value;
}

static minfer_status swap_out(minfer_session *session, mf_output *output, mf_buffer *buffer,
                              minfer_value **taken) {
    minfer_value *value = *taken = spare_value(output);
    MF_ALLOCATED(value);
    atomic_fetch_add(&output->recycler->references, 1);
    mf_buffer spare = value->taken;
    value->tensor = output->value.tensor;
    value->taken = *buffer;
    mf_move_to_budget(buffer->data, NULL);
    if (spare.data && !mf_move_to_budget(spare.data, &session->model->budget))
        mf_buffer_release(&spare);
    *buffer = spare;
    return MINFER_OK;
}

minfer_status minfer_take_output(minfer_session *session, size_t index, minfer_value **value) {
    if (value)
        *value = NULL;
    if (!value || !minfer_output(session, index))
        return MF_MISUSE("minfer_take_output needs an output of a run that succeeded, and a place");
    mf_output *output = &session->outputs[index];
    if (output->tied)
        return MF_MISUSE("output '%s' is state, which minfer_state_get copies", output->value.name);
    mf_buffer *buffer = buffer_to_take(session, index);
    MF_TRY(buffer ? swap_out(session, output, buffer, value) : mf_own_copy(&output->value, value));
    session->frame->out[index] = (mf_tensor){output->value.tensor.dtype, MINFER_NONE};
    output->value.tensor = session->frame->out[index];
    output->value.keys = NULL;
    return MINFER_OK;
}
