/* Checks and copies for the drive hooks. */
#include "ops/control/flow.h"

#include "ops/engines/strided.h"

minfer_status mf_check_body(const mf_body *body, size_t in_count, size_t out_count) {
    MF_REQUIRE(body->in_count == in_count && body->out_count == out_count,
               "the subgraph has %zu inputs and %zu outputs, and should have %zu and %zu",
               body->in_count, body->out_count, in_count, out_count);
    return MINFER_OK;
}

minfer_status mf_check_present(const mf_driver *driver, size_t first) {
    for (size_t i = first; i < driver->in_count; i++)
        MF_REQUIRE(driver->in[i], "input %zu is missing", i);
    return MINFER_OK;
}

minfer_status mf_read_single(const mf_tensor *tensor, const char *what, mf_dtypes allowed,
                             int64_t *value) {
    MF_REQUIRE(mf_dtype_in(tensor->dtype, allowed), "%s cannot be %s", what,
               minfer_dtype_name(tensor->dtype));
    MF_REQUIRE(tensor->kind == MINFER_TENSOR && mf_count(tensor) == 1,
               "%s should be one element, not %s", what, mf_shape_text(tensor).text);
    if (!tensor->placeholder)
        *value = mf_read_int(tensor, 0);
    return MINFER_OK;
}

minfer_status mf_carry(mf_body *body, size_t first_out, size_t first_in, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const mf_tensor *result = &body->out[first_out + i];
        mf_tensor *next = &body->in[first_in + i];
        MF_REQUIRE(result->dtype == next->dtype, "carried value %zu changes from %s to %s", i,
                   minfer_dtype_name(next->dtype), minfer_dtype_name(result->dtype));
        *next = *result;
    }
    return MINFER_OK;
}

minfer_status mf_check_result(const mf_driver *driver, size_t index, const mf_tensor *result) {
    const mf_tensor *out = driver->out[index];
    /* A session may store a KV cache in another type than the graph's. */
    MF_REQUIRE(!out || out->dtype == result->dtype || result->room,
               "output %zu is %s, but its value is %s", index, minfer_dtype_name(out->dtype),
               minfer_dtype_name(result->dtype));
    return MINFER_OK;
}

minfer_status mf_give(mf_driver *driver, size_t index, const mf_tensor *value) {
    MF_TRY(mf_check_result(driver, index, value));
    return driver->out[index] ? driver->give(driver, index, value) : MINFER_OK;
}

minfer_status mf_add_axis(mf_tensor *tensor, int64_t axis, int64_t length) {
    MF_REQUIRE(tensor->kind == MINFER_TENSOR, "only tensors can be stacked");
    if (tensor->rank == MF_UNKNOWN)
        *tensor = (mf_tensor){.dtype = tensor->dtype,
                              .rank = (int)mf_clamp(axis < 0 ? ~axis : axis, 0, MF_MAX_RANK)};
    const int rank = tensor->rank + 1;
    MF_TRY(mf_check_result_rank((size_t)rank));
    MF_REQUIRE(axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for rank %d", axis,
               rank);
    const int added = (int)(axis < 0 ? axis + rank : axis);
    for (int to = rank - 1, from = rank - 2; to >= 0; to--)
        tensor->dims[to] = to == added ? length : mf_clamp(tensor->dims[from--], 0, INT64_MAX);
    tensor->rank = rank;
    return MINFER_OK;
}

mf_tensor mf_slice_of(const mf_tensor *whole, int axis, size_t position) {
    mf_tensor slice = {.dtype = whole->dtype, .placeholder = whole->placeholder};
    for (int other = 0; other < whole->rank; other++)
        if (other != axis)
            slice.dims[slice.rank++] = whole->dims[other];
    const size_t row = mf_span(whole, axis + 1, whole->rank) * mf_dtype_size(whole->dtype);
    slice.data =
        whole->data && mf_count(whole) > 0 ? (char *)whole->data + position * row : whole->data;
    return slice;
}

/* Between a slice that is dense and one that lies in `whole`. */
static void copy_slice(const mf_driver *driver, const mf_tensor *whole, int axis, const void *from,
                       void *to, bool into_whole) {
    if (whole->placeholder)
        return;
    const ptrdiff_t row = (ptrdiff_t)mf_span(whole, axis + 1, whole->rank);
    const ptrdiff_t pitch = (ptrdiff_t)(row * whole->dims[axis]);
    mf_strided copy;
    mf_strided_begin(&copy, mf_dtype_size(whole->dtype));
    mf_strided_axis(&copy, mf_span(whole, 0, axis), into_whole ? row : pitch,
                    into_whole ? pitch : row);
    mf_strided_axis(&copy, (size_t)row, 1, 1);
    mf_strided_run(&copy, driver->kernels, from, to, MF_SOLO(NULL));
}

minfer_status mf_put_slice(const mf_driver *driver, const mf_tensor *whole, int axis,
                           size_t position, const mf_tensor *result) {
    const mf_tensor slice = mf_slice_of(whole, axis, position);
    MF_REQUIRE(mf_same_shape(&slice, result), "a result changes its shape from %s to %s",
               mf_shape_text(&slice).text, mf_shape_text(result).text);
    copy_slice(driver, whole, axis, result->data, slice.data, true);
    return MINFER_OK;
}

minfer_status mf_get_slice(const mf_driver *driver, const mf_tensor *whole, int axis,
                           size_t position, mf_buffer *buffer, mf_tensor *slice) {
    *slice = mf_slice_of(whole, axis, position);
    if (mf_span(whole, 0, axis) == 1)
        return MINFER_OK;
    MF_TRY(mf_buffer_reserve(buffer, mf_bytes(slice), 0));
    copy_slice(driver, whole, axis, slice->data, buffer->data, false);
    slice->data = buffer->data;
    return MINFER_OK;
}
