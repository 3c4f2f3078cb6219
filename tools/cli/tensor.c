/* Tensors as the command line holds and converts them. */
#include "tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

tensor tensor_of(const minfer_value *value) {
    tensor view = {.dtype = minfer_value_dtype(value),
                   .count = 1,
                   .bytes = minfer_value_bytes(value),
                   .data = minfer_value_data(value),
                   .strings = minfer_value_dtype(value) == MINFER_STRING ? value : NULL};
    for (int32_t axis = 0; axis < minfer_value_rank(value) && axis < MAX_RANK; axis++) {
        view.dims[view.rank++] = minfer_value_dims(value)[axis];
        view.count *= (size_t)view.dims[axis];
    }
    return view;
}

bool tensor_measure(tensor *shaped) {
    size_t count = 1, bits = 0;
    bool overflow = false;
    for (size_t axis = 0; axis < shaped->rank; axis++)
        overflow |= __builtin_mul_overflow(count, shaped->dims[axis], &count);
    if (overflow || __builtin_mul_overflow(count, minfer_dtype_bits(shaped->dtype), &bits)) {
        char *shape = dims_text(shaped->dims, shaped->rank);
        record_failure("the shape %s is too large", shape);
        free(shape);
        return false;
    }
    shaped->count = count;
    shaped->bytes = bits / 8 + (bits % 8 != 0);
    return true;
}

bool tensor_allocate(tensor *shaped) {
    if (!tensor_measure(shaped))
        return false;
    shaped->data = shaped->owned = calloc(shaped->bytes + 1, 1);
    return shaped->owned ||
           FAIL("out of memory for a tensor of %s", with_unit((double)shaped->bytes, "B").text);
}

bool tensor_set_strings(tensor *shaped, const char *const *texts, const size_t *sizes) {
    bool ok = succeeded(
        minfer_value_new_strings(shaped->dims, shaped->rank, texts, sizes, &shaped->owned_strings));
    shaped->strings = shaped->owned_strings;
    return ok;
}

bool tensor_convert(tensor *changed, minfer_dtype dtype) {
    if (changed->strings)
        return FAIL("strings cannot be converted to %s", minfer_dtype_name(dtype));
    tensor result = *changed;
    result.dtype = dtype;
    if (!tensor_allocate(&result))
        return false;
    if (!succeeded(
            minfer_convert(changed->dtype, changed->data, dtype, result.owned, result.count))) {
        tensor_free(&result);
        return false;
    }
    tensor_free(changed);
    *changed = result;
    return true;
}

bool tensor_bind(const tensor *input, minfer_session *session, const char *name) {
    if (input->owned_strings)
        return succeeded(minfer_bind_value(session, name, input->owned_strings));
    return succeeded(minfer_bind(session, name, input->dtype, input->dims, input->rank, input->data,
                                 input->bytes));
}

void tensor_free(tensor *freed) {
    free(freed->owned);
    minfer_value_free(freed->owned_strings);
    freed->data = freed->owned = NULL;
    freed->strings = freed->owned_strings = NULL;
}

bool is_floating(minfer_dtype dtype) {
    return strstr(minfer_dtype_name(dtype), "float") != NULL;
}

bool is_integer(minfer_dtype dtype) {
    return strstr(minfer_dtype_name(dtype), "int") != NULL;
}

bool is_convertible(minfer_dtype from, minfer_dtype to) {
    return from != to &&
           ((is_floating(from) && is_floating(to)) || (is_integer(from) && is_integer(to)));
}

bool same_shape(const tensor *one, const tensor *other) {
    return one->rank == other->rank &&
           memcmp(one->dims, other->dims, one->rank * sizeof *one->dims) == 0;
}

static minfer_dtype real_dtype(minfer_dtype dtype) {
    if (dtype == MINFER_COMPLEX64)
        return MINFER_FLOAT32;
    return dtype == MINFER_COMPLEX128 ? MINFER_FLOAT64 : dtype;
}

size_t number_count(const tensor *source) {
    return source->count * (real_dtype(source->dtype) == source->dtype ? 1 : 2);
}

bool read_numbers(const tensor *source, size_t first, size_t count, double *numbers) {
    minfer_dtype dtype = real_dtype(source->dtype);
    const char *start = (const char *)source->data + first / 8 * minfer_dtype_bits(dtype);
    return succeeded(minfer_convert(dtype, start, MINFER_FLOAT64, numbers, count));
}

bool same_string(const minfer_value *one, size_t index, const minfer_value *other,
                 size_t other_index) {
    size_t size, other_size;
    const char *text = minfer_value_string(one, index, &size);
    const char *other_text = minfer_value_string(other, other_index, &other_size);
    return size == other_size && memcmp(text, other_text, size) == 0;
}

char *string_text(const minfer_value *strings, size_t index) {
    size_t size;
    const char *bytes = minfer_value_string(strings, index, &size);
    char *text = allocate(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(bytes[i] ? bytes[i] : '\xFF'); /* which is not UTF-8 */
    char *valid = valid_text(text, true);
    free(text);
    return valid;
}

char *dims_text(const int64_t *dims, size_t rank) {
    char *text = format_text("[");
    for (size_t axis = 0; axis < rank; axis++)
        append_text(&text, "%s%" PRId64, axis ? ", " : "", dims[axis]);
    append_text(&text, "]");
    return text;
}
