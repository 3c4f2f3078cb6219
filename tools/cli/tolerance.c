/* Compares a result with the expected one. */
#include "tolerance.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "summary.h"
#include "tensor.h"

/* What ONNX's runner allows bfloat16, whose own rounding is coarser than the default tolerance. */
static const double bfloat16_tolerance = 0x1p-6;

typedef struct mismatch {
    size_t count;
    size_t index; /* of the worst */
    double error, actual, expected;
} mismatch;

static bool is_close(double actual, double expected, tolerance allowed) {
    if (!isfinite(actual) || !isfinite(expected))
        return actual == expected || (isnan(actual) && isnan(expected));
    return fabs(actual - expected) <= allowed.absolute + allowed.relative * fabs(expected);
}

/* A double cannot hold every one of these. */
static bool is_wide_integer(minfer_dtype dtype) {
    return dtype == MINFER_INT64 || dtype == MINFER_UINT64;
}

static uint64_t wide_integer(const tensor *source, size_t index) {
    uint64_t bits;
    memcpy(&bits, (const char *)source->data + index * sizeof bits, sizeof bits);
    return bits;
}

static void find_other_strings(const tensor *actual, const tensor *expected, mismatch *found) {
    for (size_t i = 0; i < expected->count; i++)
        if (!same_string(actual->strings, i, expected->strings, i) && found->count++ == 0)
            found->index = i;
}

static bool find_mismatch(const tensor *actual, const tensor *expected, tolerance allowed,
                          mismatch *found) {
    double got[512], wanted[512];
    size_t total = number_count(expected);
    for (size_t first = 0; first < total; first += COUNT_OF(got)) {
        size_t count = total - first < COUNT_OF(got) ? total - first : COUNT_OF(got);
        if (!read_numbers(actual, first, count, got) ||
            !read_numbers(expected, first, count, wanted))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (is_wide_integer(expected->dtype)
                    ? wide_integer(actual, first + i) == wide_integer(expected, first + i)
                    : is_close(got[i], wanted[i], allowed))
                continue;
            double error = isnan(got[i] - wanted[i]) ? INFINITY : fabs(got[i] - wanted[i]);
            if (found->count++ == 0 || error > found->error)
                *found = (mismatch){found->count, first + i, error, got[i], wanted[i]};
        }
    }
    return true;
}

static char *element_text(const tensor *source, size_t index, double value) {
    if (source->strings) {
        char *text = string_text(source->strings, index), *quoted = format_text("\"%.200s\"", text);
        free(text);
        return quoted;
    }
    if (source->dtype == MINFER_INT64)
        return format_text("%" PRId64, (int64_t)wide_integer(source, index));
    if (source->dtype == MINFER_UINT64)
        return format_text("%" PRIu64, wide_integer(source, index));
    return format_text("%.*g", source->dtype == MINFER_FLOAT64 ? 17 : 10, value);
}

static void record_mismatch(const tensor *actual, const tensor *expected, mismatch worst) {
    int64_t position[MAX_RANK] = {0};
    size_t rest = worst.index / (number_count(expected) / expected->count);
    for (size_t axis = expected->rank; axis-- > 0; rest /= (size_t)expected->dims[axis])
        position[axis] = (int64_t)(rest % (size_t)expected->dims[axis]);
    char *place = dims_text(position, expected->rank);
    char *got = element_text(actual, worst.index, worst.actual);
    char *wanted = element_text(expected, worst.index, worst.expected);
    record_failure("%zu of %zu values differ; the worst, at %s, is %s, expected %s", worst.count,
                   number_count(expected), place, got, wanted);
    free(place);
    free(got);
    free(wanted);
}

static bool fail_on_type(const minfer_value *actual, const minfer_value *expected) {
    char *got = type_text(actual), *wanted = type_text(expected);
    record_failure("is %s, expected %s", got, wanted);
    free(got);
    free(wanted);
    return false;
}

static bool tensors_match(const minfer_value *actual, const minfer_value *expected,
                          tolerance allowed) {
    tensor got = tensor_of(actual), wanted = tensor_of(expected);
    if (got.dtype != wanted.dtype || !same_shape(&got, &wanted))
        return fail_on_type(actual, expected);
    if (is_integer(wanted.dtype) || wanted.dtype == MINFER_BOOL)
        allowed = (tolerance){0};
    if (wanted.dtype == MINFER_BFLOAT16 && allowed.relative > 0)
        allowed.relative = fmax(allowed.relative, bfloat16_tolerance);

    mismatch worst = {0};
    if (wanted.strings)
        find_other_strings(&got, &wanted, &worst);
    else if (!find_mismatch(&got, &wanted, allowed, &worst))
        return false;
    if (worst.count > 0)
        record_mismatch(&got, &wanted, worst);
    return worst.count == 0;
}

/* Where a key lies among the others, or else their count. */
static size_t find_key(const tensor *keys, const tensor *other, size_t index) {
    size_t at = 0;
    for (; at < keys->count; at++)
        if (keys->strings ? same_string(keys->strings, at, other->strings, index)
                          : wide_integer(keys, at) == wide_integer(other, index))
            break;
    return at;
}

/* A map's keys have no order, so the values are first put in the expected one. */
static bool maps_match(const minfer_value *actual, const minfer_value *expected,
                       tolerance allowed) {
    tensor got = tensor_of(actual), keys = tensor_of(minfer_value_keys(actual));
    tensor wanted = tensor_of(expected), wanted_keys = tensor_of(minfer_value_keys(expected));
    if (got.count == 0 && wanted.count == 0)
        return true;
    if (keys.dtype != wanted_keys.dtype || keys.count != wanted_keys.count || got.strings)
        return fail_on_type(actual, expected);
    size_t size = got.bytes / (got.count ? got.count : 1);
    char *moved = allocate(got.bytes, 1);
    bool ok = true;
    for (size_t column = 0; ok && column < keys.count; column++) {
        size_t from = find_key(&keys, &wanted_keys, column);
        if (from == keys.count) {
            char *key = element_text(&wanted_keys, column, 0);
            ok = FAIL("lacks the key %s", key);
            free(key);
        }
        for (size_t row = 0; ok && row < got.count; row += keys.count)
            memcpy(moved + (row + column) * size, (const char *)got.data + (row + from) * size,
                   size);
    }
    minfer_value *ordered = NULL;
    ok = ok &&
         succeeded(
             minfer_value_new_tensor(got.dtype, got.dims, got.rank, moved, got.bytes, &ordered)) &&
         tensors_match(ordered, expected, allowed);
    minfer_value_free(ordered);
    free(moved);
    return ok;
}

bool values_match(const minfer_value *actual, const minfer_value *expected, tolerance allowed) {
    size_t count = minfer_value_item_count(expected);
    if (minfer_value_kind(actual) != minfer_value_kind(expected) ||
        minfer_value_item_count(actual) != count)
        return fail_on_type(actual, expected);
    if (minfer_value_keys(actual) && minfer_value_keys(expected))
        return maps_match(actual, expected, allowed);
    if (minfer_value_kind(expected) == MINFER_TENSOR)
        return tensors_match(actual, expected, allowed);
    for (size_t i = 0; i < count; i++)
        if (!tensors_match(minfer_value_item(actual, i), minfer_value_item(expected, i), allowed))
            return FAIL("item %zu: %s", i, failure());
    return true;
}
