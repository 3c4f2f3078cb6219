/* Sizes, comparison and text of tensor shapes. */
#include "core/tensor.h"

#include "core/convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static size_t end_of(const mf_item *item) {
    size_t count = 1;
    for (int axis = 0; axis < item->rank; axis++)
        count *= (size_t)item->dims[axis];
    return item->start + count;
}

size_t mf_count(const mf_tensor *tensor) {
    if (tensor->kind == MINFER_TENSOR)
        return mf_span(tensor, 0, tensor->rank);
    if (tensor->kind == MINFER_NONE || tensor->dims[0] == 0)
        return 0;
    return end_of(&tensor->items[tensor->dims[0] - 1]) - tensor->items[0].start;
}

size_t mf_bytes(const mf_tensor *tensor) {
    return mf_count(tensor) * mf_dtype_size(tensor->dtype);
}

minfer_status mf_check_shape(const mf_tensor *tensor) {
    size_t bytes = mf_max(mf_dtype_size(tensor->dtype), 1);
    for (int axis = 0; axis < tensor->rank; axis++) {
        MF_REQUIRE(tensor->dims[axis] >= 0, "dimension %d would be %" PRId64, axis,
                   tensor->dims[axis]);
        bytes = mf_times(bytes, mf_max(mf_narrow(tensor->dims[axis]), 1));
    }
    if (bytes > MF_MAX_BYTES ||
        (uint64_t)mf_count(tensor) * mf_dtype_size(tensor->dtype) > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "the shape %s is " MF_TOO_LARGE,
                       mf_shape_text(tensor).text);
    return MINFER_OK;
}

bool mf_shape_is_known(const mf_tensor *tensor) {
    bool known = tensor->kind == MINFER_TENSOR && tensor->rank != MF_UNKNOWN;
    for (int axis = 0; known && axis < tensor->rank; axis++)
        known = tensor->dims[axis] >= 0;
    return known;
}

bool mf_same_shape(const mf_tensor *a, const mf_tensor *b) {
    bool same = a->kind == b->kind && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->dims[axis] == b->dims[axis];
    return same;
}

void mf_copy_shape(mf_tensor *to, const mf_tensor *from) {
    to->kind = from->kind;
    to->rank = from->rank;
    to->items = from->items;
    to->keys = from->keys;
    memmove(to->dims, from->dims, sizeof to->dims);
}

mf_tensor mf_subsequence(const mf_tensor *sequence, size_t first, size_t length) {
    mf_tensor part = *sequence;
    part.dims[0] = (int64_t)length;
    if (length == 0)
        return part;
    part.items += first;
    const size_t skipped = part.items->start - sequence->items->start;
    part.data = part.data ? (char *)part.data + skipped * mf_dtype_size(part.dtype) : NULL;
    return part;
}

mf_tensor mf_item_at(const mf_tensor *sequence, size_t index) {
    mf_tensor tensor = mf_subsequence(sequence, index, 1);
    tensor.kind = MINFER_TENSOR;
    tensor.rank = tensor.items->rank;
    memcpy(tensor.dims, tensor.items->dims, sizeof tensor.dims);
    tensor.items = NULL;
    return tensor;
}

void mf_set_item(mf_item *items, size_t index, const mf_tensor *shape) {
    items[index].start = index > 0 ? mf_saturate(end_of(&items[index - 1])) : 0;
    items[index].rank = shape->rank;
    memcpy(items[index].dims, shape->dims, sizeof shape->dims);
}

static const void *element(const mf_tensor *tensor, size_t index) {
    return (const char *)tensor->data + index * mf_dtype_size(tensor->dtype);
}

int64_t mf_read_int(const mf_tensor *tensor, size_t index) {
    int64_t value;
    mf_convert(tensor->dtype, element(tensor, index), MINFER_INT64, &value, 1);
    return value;
}

double mf_read_float(const mf_tensor *tensor, size_t index) {
    double value;
    mf_convert(tensor->dtype, element(tensor, index), MINFER_FLOAT64, &value, 1);
    return value;
}

mf_shape_string mf_shape_text(const mf_tensor *tensor) {
    mf_shape_string string;
    char *end = string.text + sizeof string.text;
    if (tensor->kind != MINFER_TENSOR) {
        snprintf(string.text, sizeof string.text,
                 tensor->kind == MINFER_SEQUENCE ? "sequence" : "none");
        return string;
    }
    snprintf(string.text, sizeof string.text, tensor->rank == 0 ? "scalar" : "any shape");
    char *cursor = string.text;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const char *separator = axis > 0 ? "x" : "";
        const int64_t size = tensor->dims[axis];
        cursor += size == MF_UNKNOWN
                      ? snprintf(cursor, (size_t)(end - cursor), "%s?", separator)
                      : snprintf(cursor, (size_t)(end - cursor), "%s%" PRId64, separator, size);
    }
    return string;
}
