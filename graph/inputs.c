/* A session's inputs: checked when they are bound, and put into the graph's form at each run. */
#include "graph/session.h"

#include <string.h>

minfer_status mf_find_input(minfer_session *session, const char *name,
                            const minfer_value **description, mf_bound_input **input) {
    if (!session || !name)
        return MF_MISUSE("an input needs a session and a name");
    const minfer_model *model = session->model;
    *description = mf_names_get(&model->inputs, name);
    if (*description) {
        *input = &session->inputs[*description - model->module.inputs];
        return MINFER_OK;
    }
    for (size_t i = 0; i < minfer_overridable_count(model); i++)
        if (strcmp(minfer_overridable_info(model, i)->name, name) == 0)
            return MF_MISUSE("the model has no input '%s', which has an initializer and so is a "
                             "weight; open it with the option `override` for that name",
                             name);
    const size_t count = minfer_input_count(model), shown = mf_min(count, 16);
    mf_error_set("%s", count == 0 ? "none" : shown < count ? ", ..." : "");
    for (size_t i = shown; i-- > 0;)
        mf_error_prefix("%s'%s'", i > 0 ? ", " : "", model->module.inputs[i].name);
    mf_error_prefix("the model has no input '%s'; it has ", name);
    return MINFER_ERROR_ARGUMENT;
}

static minfer_status find_untied(minfer_session *session, const char *name,
                                 const minfer_value **description, mf_bound_input **input) {
    MF_TRY(mf_find_input(session, name, description, input));
    if ((*input)->tied)
        return MF_MISUSE("input '%s' is state, which minfer_state_set sets", name);
    return MINFER_OK;
}

static minfer_status check_type(const minfer_value *description, minfer_dtype dtype) {
    MF_REQUIRE(dtype == description->tensor.dtype, "input '%s' is %s, and the model takes %s",
               description->name, minfer_dtype_name(dtype),
               minfer_dtype_name(description->tensor.dtype));
    return MINFER_OK;
}

static minfer_status check_keys(const minfer_value *description, const minfer_value *keys) {
    MF_REQUIRE(!keys == !description->keys, "input '%s' should %sbe a map", description->name,
               keys ? "not " : "");
    const minfer_dtype given = minfer_value_dtype(keys),
                       taken = minfer_value_dtype(description->keys);
    MF_REQUIRE(given == taken, "input '%s' has %s keys, and the model takes %s", description->name,
               minfer_dtype_name(given), minfer_dtype_name(taken));
    return MINFER_OK;
}

minfer_status mf_check_input(const minfer_value *description, const mf_tensor *tensor) {
    const mf_tensor *declared = &description->tensor;
    MF_REQUIRE(declared->kind == MINFER_TENSOR, "input '%s' is a tensor, and should be a sequence",
               description->name);
    MF_TRY(check_type(description, tensor->dtype));
    const minfer_status status = mf_check_shape(tensor);
    if (status != MINFER_OK) {
        mf_error_prefix("input '%s': ", description->name);
        return status;
    }
    bool fits = declared->rank == MF_UNKNOWN || declared->rank == tensor->rank;
    for (int axis = 0; fits && axis < declared->rank; axis++)
        fits = declared->dims[axis] == MF_UNKNOWN || declared->dims[axis] == tensor->dims[axis];
    MF_REQUIRE(fits, "input '%s' has the shape %s, and the model takes %s", description->name,
               mf_shape_text(tensor).text, mf_shape_text(declared).text);
    return MINFER_OK;
}

minfer_status mf_read_input_shape(const minfer_value *description, const int64_t *dims, size_t rank,
                                  mf_tensor *tensor) {
    if (rank > 0 && !dims)
        return MF_MISUSE("input '%s' has a rank of %zu and no dimensions", description->name, rank);
    MF_TRY(mf_check_result_rank(rank));
    tensor->rank = (int)rank;
    for (size_t axis = 0; axis < rank; axis++)
        tensor->dims[axis] = dims[axis];
    return mf_check_input(description, tensor);
}

minfer_status minfer_bind(minfer_session *session, const char *name, minfer_dtype dtype,
                          const int64_t *dims, size_t rank, const void *data, size_t bytes) {
    const minfer_value *description;
    mf_bound_input *input;
    MF_TRY(find_untied(session, name, &description, &input));
    MF_TRY(check_keys(description, NULL));
    mf_tensor tensor = {.dtype = dtype, .data = (void *)data};
    MF_TRY(mf_read_input_shape(description, dims, rank, &tensor));
    if (dtype == MINFER_STRING)
        return MF_MISUSE("input '%s' holds strings, so it needs minfer_bind_strings", name);
    const size_t needed = mf_packed_bytes(dtype, mf_count(&tensor));
    if (bytes != needed)
        return MF_MISUSE("input '%s' has %zu bytes, and %s of shape %s takes %zu", name, bytes,
                         minfer_dtype_name(dtype), mf_shape_text(&tensor).text, needed);
    if (!data && bytes > 0)
        return MF_MISUSE("input '%s' has no data", name);
    input->tensor = tensor;
    input->shaped = input->bound = true;
    return MINFER_OK;
}

/* Leaves the input unbound, since it may have been bound to the last copies. */
static mf_pool *fresh_copies(mf_bound_input *input) {
    input->shaped = input->bound = false;
    mf_pool_reset(&input->copies);
    return &input->copies;
}

minfer_status minfer_bind_strings(minfer_session *session, const char *name, const int64_t *dims,
                                  size_t rank, const char *const *strings, const size_t *sizes) {
    const minfer_value *description;
    mf_bound_input *input;
    MF_TRY(find_untied(session, name, &description, &input));
    MF_TRY(check_keys(description, NULL));
    MF_TRY(mf_read_input_shape(description, dims, rank, &(mf_tensor){.dtype = MINFER_STRING}));
    mf_pool *pool = fresh_copies(input);
    MF_TRY(
        mf_borrow_strings(&(mf_given_strings){dims, rank, strings, sizes}, pool, &input->tensor));
    MF_TRY(mf_keep_texts(input->tensor.data, mf_count(&input->tensor), pool));
    input->shaped = input->bound = true;
    return MINFER_OK;
}

minfer_status minfer_set_shape(minfer_session *session, const char *name, const int64_t *dims,
                               size_t rank) {
    const minfer_value *description;
    mf_bound_input *input;
    MF_TRY(find_untied(session, name, &description, &input));
    mf_tensor tensor = {.dtype = description->tensor.dtype};
    MF_TRY(mf_read_input_shape(description, dims, rank, &tensor));
    input->tensor = tensor;
    input->shaped = true;
    input->bound = false;
    return MINFER_OK;
}

static minfer_status bind_sequence(const minfer_value *description, const minfer_value *value,
                                   mf_bound_input *input) {
    MF_REQUIRE(description->tensor.kind == MINFER_SEQUENCE,
               "input '%s' is a sequence, and should be a tensor", description->name);
    const size_t count = minfer_value_item_count(value);
    for (size_t i = 0; i < count; i++)
        MF_TRY(check_type(description, value->items[i].tensor.dtype));
    MF_TRY(mf_buffer_reserve(&input->items,
                             mf_narrow((uint64_t)count * (sizeof(mf_item) + sizeof(void *))), 0));
    mf_item *items = input->items.data;
    input->item_data = (void **)(items + count);
    for (size_t i = 0; i < count; i++) {
        mf_set_item(items, i, &value->items[i].tensor);
        input->item_data[i] = value->items[i].tensor.data;
    }
    input->tensor =
        (mf_tensor){description->tensor.dtype, MINFER_SEQUENCE, 1, {(int64_t)count}, items};
    return MINFER_OK;
}

minfer_status minfer_bind_value(minfer_session *session, const char *name,
                                const minfer_value *value) {
    const minfer_value *description;
    mf_bound_input *input;
    MF_TRY(find_untied(session, name, &description, &input));
    if (!value || value->description)
        return MF_MISUSE("input '%s' needs a value that has data", name);
    if (value->tensor.kind != MINFER_NONE)
        MF_TRY(check_keys(description, value->keys));
    minfer_value copy;
    if (value->keys || value->tensor.dtype == MINFER_STRING) {
        MF_TRY(mf_copy_value(value, fresh_copies(input), &copy));
        value = &copy;
        input->keys = copy.keys ? copy.keys->tensor : (mf_tensor){0};
    }
    if (value->tensor.kind == MINFER_SEQUENCE) {
        MF_TRY(bind_sequence(description, value, input));
    } else if (value->tensor.kind == MINFER_NONE) {
        MF_REQUIRE(description->optional, "input '%s' is not optional", name);
        input->tensor = (mf_tensor){description->tensor.dtype, MINFER_NONE};
    } else {
        MF_TRY(mf_check_input(description, &value->tensor));
        input->tensor = value->tensor;
    }
    input->shaped = input->bound = true;
    return MINFER_OK;
}

minfer_status minfer_unbind(minfer_session *session, const char *name) {
    const minfer_value *description;
    mf_bound_input *input;
    MF_TRY(find_untied(session, name, &description, &input));
    input->shaped = input->bound = false;
    return MINFER_OK;
}

/* Gives where the copy ends. */
static char *copy_elements(const mf_tensor *from, char *to) {
    if (mf_dtype_is_packed(from->dtype))
        mf_unpack_bits(from->dtype, from->data, to, mf_count(from));
    else if (from->data && mf_bytes(from) > 0) /* an empty tensor may have none */
        memcpy(to, from->data, mf_bytes(from));
    return to + mf_bytes(from);
}

static minfer_status stage(mf_bound_input *input, mf_tensor *tensor) {
    const bool usable = tensor->data && !mf_dtype_is_packed(tensor->dtype) &&
                        (uintptr_t)tensor->data % mf_dtype_size(tensor->dtype) == 0;
    if (usable || tensor->kind == MINFER_NONE)
        return MINFER_OK;
    MF_TRY(mf_buffer_reserve(&input->staging, mf_bytes(tensor), 0));
    char *end = input->staging.data;
    if (tensor->kind == MINFER_TENSOR)
        copy_elements(tensor, end);
    for (int64_t i = 0; tensor->kind == MINFER_SEQUENCE && i < tensor->dims[0]; i++) {
        mf_tensor item = mf_item_at(tensor, (size_t)i);
        item.data = input->item_data[i];
        end = copy_elements(&item, end);
    }
    tensor->data = input->staging.data;
    return MINFER_OK;
}

minfer_status mf_present_inputs(minfer_session *session, bool with_data) {
    for (size_t i = 0; i < minfer_input_count(session->model); i++) {
        const minfer_value *description = minfer_input_info(session->model, i);
        mf_bound_input *input = &session->inputs[i];
        mf_tensor *tensor = &session->frame->in[i];
        if (input->tied)
            continue;
        *tensor = input->shaped ? input->tensor : description->tensor;
        tensor->keys = description->keys ? &input->keys : NULL;
        if (input->bound)
            MF_TRY(stage(input, tensor));
        else if (session->model->module.defaults[i] && !input->shaped)
            *tensor = *session->model->module.defaults[i];
        else if (description->optional && !input->shaped)
            *tensor = (mf_tensor){description->tensor.dtype, MINFER_NONE};
        else if (with_data)
            return MF_MISUSE("input '%s' is not bound", description->name);
        else if (!mf_shape_is_known(tensor))
            return MF_MISUSE("input '%s' has a dynamic shape, so it must be bound or be given one",
                             description->name);
        else
            tensor->placeholder = true;
    }
    return MINFER_OK;
}
