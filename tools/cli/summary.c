/* A value's type and a summary of its elements, as text or JSON. */
#include "summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "tensor.h"

/* How many of a tensor's first elements a summary shows. */
enum {
    SHOWN_ELEMENTS = 8
};

static char *contents_text(const minfer_value *value) {
    const char *dtype = minfer_dtype_name(minfer_value_dtype(value));
    if (minfer_value_kind(value) == MINFER_NONE)
        return format_text("none");
    if (minfer_value_kind(value) == MINFER_SEQUENCE) {
        size_t count = minfer_value_item_count(value);
        return count ? format_text("sequence of %zu %s", count, dtype)
                     : format_text("sequence of %s", dtype);
    }
    if (minfer_value_rank(value) < 0)
        return format_text("%s of any shape", dtype);
    char *text = format_text("%s [", dtype);
    for (size_t axis = 0; axis < (size_t)minfer_value_rank(value); axis++) {
        const char *name = minfer_value_dim_name(value, axis);
        int64_t size = minfer_value_dims(value)[axis];
        if (size >= 0)
            append_text(&text, "%s%" PRId64, axis ? ", " : "", size);
        else
            append_text(&text, "%s%s", axis ? ", " : "", name ? name : "?");
    }
    append_text(&text, "]");
    if (minfer_value_keys(value))
        append_text(&text, " with %s keys",
                    minfer_dtype_name(minfer_value_dtype(minfer_value_keys(value))));
    return text;
}

char *type_text(const minfer_value *value) {
    char *contents = contents_text(value);
    char *text = format_text("%s%s", minfer_value_is_optional(value) ? "optional " : "", contents);
    free(contents);
    return text;
}

void add_type_json(cJSON *object, const minfer_value *value) {
    json_add_text(object, "name", minfer_value_name(value));
    json_add_text(object, "type", minfer_dtype_name(minfer_value_dtype(value)));
    if (minfer_value_keys(value))
        json_add_text(object, "key_type",
                      minfer_dtype_name(minfer_value_dtype(minfer_value_keys(value))));
    if (minfer_value_kind(value) != MINFER_TENSOR)
        json_add_text(object, "kind",
                      minfer_value_kind(value) == MINFER_NONE ? "none" : "sequence");
    if (minfer_value_kind(value) != MINFER_TENSOR || minfer_value_rank(value) < 0) {
        cJSON_AddNullToObject(object, "shape");
        return;
    }
    cJSON *shape = cJSON_AddArrayToObject(object, "shape");
    for (size_t axis = 0; axis < (size_t)minfer_value_rank(value); axis++) {
        int64_t size = minfer_value_dims(value)[axis];
        cJSON_AddItemToArray(shape, size >= 0 ? cJSON_CreateNumber((double)size)
                                              : json_text(minfer_value_dim_name(value, axis)));
    }
}

typedef struct summary {
    size_t count, nan_count;
    double least, most, mean; /* of the numbers that are not NaN */
    double first[SHOWN_ELEMENTS];
} summary;

/* False for a value without numbers. */
static bool summarise(const minfer_value *value, summary *result) {
    if (minfer_value_kind(value) != MINFER_TENSOR || minfer_value_dtype(value) == MINFER_STRING)
        return false;
    tensor source = tensor_of(value);
    *result = (summary){.count = number_count(&source), .least = NAN, .most = NAN};
    double block[1024] = {0}, sum = 0;
    for (size_t first = 0; first < result->count; first += COUNT_OF(block)) {
        size_t left = result->count - first;
        size_t count = left < COUNT_OF(block) ? left : COUNT_OF(block);
        if (!read_numbers(&source, first, count, block))
            return false;
        if (first == 0)
            memcpy(result->first, block, sizeof result->first);
        for (size_t i = 0; i < count; i++) {
            result->nan_count += isnan(block[i]) != 0;
            result->least = fmin(result->least, block[i]);
            result->most = fmax(result->most, block[i]);
            sum += isnan(block[i]) ? 0 : block[i];
        }
    }
    result->mean = sum / (double)(result->count - result->nan_count);
    return result->count > 0;
}

/* The first strings or int64 of a value, as a JSON array. */
static cJSON *labels_json(const minfer_value *value, size_t most) {
    tensor labels = tensor_of(value);
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < labels.count && i < most; i++) {
        char *text = labels.strings ? string_text(value, i)
                                    : format_text("%" PRId64, ((const int64_t *)labels.data)[i]);
        cJSON_AddItemToArray(array, labels.strings ? json_text(text) : cJSON_CreateRaw(text));
        free(text);
    }
    return array;
}

static bool holds_strings(const minfer_value *value) {
    return minfer_value_string(value, 0, NULL) != NULL;
}

/* JSON's quotes and escapes show where each string ends. */
static void print_labels(const char *before, const minfer_value *value) {
    cJSON *array = labels_json(value, SHOWN_ELEMENTS);
    for (const cJSON *item = array->child; item; item = item->next) {
        char *text = cJSON_PrintUnformatted(item);
        print(STYLE_PLAIN, "%s%s", item == array->child ? before : ", ", text);
        free(text);
    }
    if (tensor_of(value).count > SHOWN_ELEMENTS)
        print(STYLE_PLAIN, ", ...");
    cJSON_Delete(array);
}

void print_summary(const minfer_value *value) {
    char *type = type_text(value);
    print(STYLE_BOLD, "%s", minfer_value_name(value));
    print(STYLE_PLAIN, "  %s", type);
    free(type);
    summary facts;
    if (summarise(value, &facts)) {
        int digits = is_integer(minfer_value_dtype(value)) ? 16 : 5;
        for (size_t i = 0; i < facts.count && i < SHOWN_ELEMENTS; i++)
            print(STYLE_PLAIN, "%s%.*g", i ? ", " : "  ", digits, facts.first[i]);
        if (facts.count > SHOWN_ELEMENTS)
            print(STYLE_PLAIN, ", ...  (min %.*g, max %.*g, mean %.5g)", digits, facts.least,
                  digits, facts.most, facts.mean);
        if (facts.nan_count > 0)
            print(STYLE_BAD, "  %zu NaN", facts.nan_count);
    }
    if (holds_strings(value))
        print_labels("  ", value);
    if (minfer_value_keys(value))
        print_labels("  keys ", minfer_value_keys(value));
    putchar('\n');
}

void add_summary_json(cJSON *object, const minfer_value *value) {
    add_type_json(object, value);
    if (minfer_value_keys(value))
        cJSON_AddItemToObject(object, "keys", labels_json(minfer_value_keys(value), SIZE_MAX));
    if (holds_strings(value))
        cJSON_AddItemToObject(object, "first", labels_json(value, SHOWN_ELEMENTS));
    summary facts;
    if (!summarise(value, &facts))
        return;
    cJSON *(*number)(double) =
        is_integer(minfer_value_dtype(value)) ? cJSON_CreateNumber : json_number;
    cJSON_AddItemToObject(object, "min", number(facts.least));
    cJSON_AddItemToObject(object, "max", number(facts.most));
    json_add_number(object, "mean", facts.mean);
    json_add_count(object, "nan_count", facts.nan_count);
    cJSON *first = cJSON_AddArrayToObject(object, "first");
    for (size_t i = 0; i < facts.count && i < SHOWN_ELEMENTS; i++)
        cJSON_AddItemToArray(first, number(facts.first[i]));
}
