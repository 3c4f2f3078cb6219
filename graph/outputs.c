/* A session's outputs, from the graph's form to the caller's. */
#include "graph/session.h"

#include <string.h>

minfer_status minfer_bind_output(minfer_session *session, const char *name, void *memory,
                                 size_t bytes) {
    if (!session || !name)
        return MF_MISUSE("minfer_bind_output needs a session and a name");
    const minfer_value *description = mf_names_get(&session->model->outputs, name);
    if (!description)
        return MF_MISUSE("the model has no output '%s'", name);
    if (description->tensor.kind != MINFER_TENSOR || description->tensor.dtype == MINFER_STRING)
        return MF_MISUSE("output '%s' is not a tensor of numbers", name);
    const ptrdiff_t index = description - session->model->module.outputs;
    const mf_buffer target = {memory, memory ? bytes : 0};
    session->outputs[index].target = target;
    if (!mf_dtype_is_packed(description->tensor.dtype))
        session->frame->targets[index] = target;
    return MINFER_OK;
}

/* Packs a tensor of a type smaller than a byte at `*free_space`, and moves that on. */
static void pack_if_sub_byte(mf_tensor *tensor, char **free_space) {
    if (!mf_dtype_is_packed(tensor->dtype))
        return;
    mf_pack_bits(tensor->dtype, tensor->data, *free_space, mf_count(tensor));
    tensor->data = *free_space;
    *free_space += mf_packed_bytes(tensor->dtype, mf_count(tensor));
}

static void list_items(mf_output *output, char *free_space) {
    const mf_tensor *sequence = &output->value.tensor;
    minfer_value *items = output->items.data;
    for (size_t i = 0; i < (size_t)sequence->dims[0]; i++) {
        items[i] = (minfer_value){.name = output->value.name, .tensor = mf_item_at(sequence, i)};
        pack_if_sub_byte(&items[i].tensor, &free_space);
    }
    output->value.items = items;
}

static minfer_status move_to_target(mf_output *output) {
    mf_tensor *tensor = &output->value.tensor;
    const size_t bytes = minfer_value_bytes(&output->value);
    if (bytes > output->target.capacity)
        return MF_MISUSE("output '%s' takes %zu bytes, and its buffer has %zu", output->value.name,
                         bytes, output->target.capacity);
    if (bytes > 0 && tensor->data != output->target.data)
        memmove(output->target.data, tensor->data, bytes);
    tensor->data = output->target.data;
    return MINFER_OK;
}

/* Their texts may lie in an input, which the caller can bind anew before reading the output. */
static minfer_status copy_strings(mf_output *output) {
    mf_tensor *tensor = &output->value.tensor;
    const size_t count = mf_count(tensor), bytes = mf_bytes(tensor);
    MF_TRY(mf_buffer_reserve(&output->packed, bytes + mf_text_bytes(tensor->data, count), 0));
    if (count > 0)
        memcpy(output->packed.data, tensor->data, bytes);
    tensor->data = output->packed.data;
    mf_move_texts(tensor->data, count, (char *)tensor->data + bytes);
    return MINFER_OK;
}

/* Only ZipMap's keys, which lie in the model, last as long as an output must. */
static minfer_status show_keys(const minfer_session *session, mf_output *output) {
    const mf_tensor *tensor = &output->value.tensor, *keys = tensor->keys;
    for (size_t i = 0; i < minfer_input_count(session->model); i++)
        if (keys == &session->inputs[i].keys)
            return MF_UNSUPPORTED("output '%s' is a map that was an input", output->value.name);
    MF_REQUIRE(tensor->dtype == MINFER_FLOAT32 && tensor->rank == 2 &&
                   tensor->dims[1] == keys->dims[0],
               "output '%s' was computed from a map", output->value.name);
    output->keys = (minfer_value){.name = output->value.name, .tensor = *keys};
    output->value.keys = &output->keys;
    return MINFER_OK;
}

static minfer_status collect(const minfer_session *session, mf_output *output) {
    mf_tensor *tensor = &output->value.tensor;
    output->value.keys = NULL;
    output->value.description = output->tied;
    if (output->tied) {
        tensor->dtype = session->model->module.outputs[output - session->outputs].tensor.dtype;
        return MINFER_OK;
    }
    if (tensor->keys)
        MF_TRY(show_keys(session, output));
    if (tensor->dtype == MINFER_STRING) {
        mf_budget_enter(&session->model->budget);
        MF_TRY(mf_budget_leave(copy_strings(output)));
    }
    char *free_space = output->packed.data;
    if (tensor->kind == MINFER_SEQUENCE)
        list_items(output, free_space);
    if (tensor->kind != MINFER_TENSOR)
        return MINFER_OK;
    pack_if_sub_byte(tensor, &free_space);
    return output->target.data ? move_to_target(output) : MINFER_OK;
}

minfer_status mf_reserve_outputs(minfer_session *session) {
    for (size_t i = 0; i < minfer_output_count(session->model); i++) {
        const mf_tensor *tensor = &session->frame->out[i];
        mf_output *output = &session->outputs[i];
        if (mf_dtype_is_packed(tensor->dtype))
            MF_TRY(mf_buffer_reserve(&output->packed, mf_count(tensor), 0));
        if (tensor->kind == MINFER_SEQUENCE)
            MF_TRY(mf_buffer_reserve(
                &output->items, mf_narrow((uint64_t)tensor->dims[0] * sizeof(minfer_value)), 0));
    }
    return MINFER_OK;
}

minfer_status mf_collect_outputs(minfer_session *session) {
    MF_TRY(mf_reserve_outputs(session));
    for (size_t i = 0; i < minfer_output_count(session->model); i++) {
        mf_output *output = &session->outputs[i];
        output->value.name = session->model->module.outputs[i].name;
        output->value.tensor = session->frame->out[i];
        MF_TRY(collect(session, output));
    }
    return MINFER_OK;
}

const minfer_value *minfer_output(const minfer_session *session, size_t index) {
    const bool held =
        session && session->has_results && index < minfer_output_count(session->model);
    return held ? &session->outputs[index].value : NULL;
}
