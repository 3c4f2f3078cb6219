/* A model's inputs, read from files or generated. */
#include "inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "npy.h"
#include "report.h"
#include "summary.h"

const flag generated_input_flags[] = {
    {"shape", "NAME=DIMS",
     "a shape or size: x=1x3x8x8, 'past*=1x3x0x64', batch=4; may be repeated"},
    {"input", "NAME=FILE", "an input's values, from .npy or .pb; may be repeated"},
    {0},
};

/* The sizes assumed for dynamic dimensions that are not a batch. */
enum {
    USUAL_IMAGE_SIDE = 224,
    USUAL_LENGTH = 128
};

static const char *name_of(const input *item) {
    return minfer_value_name(item->info);
}

/* Splits NAME=VALUE, where either may hold "=" itself. A lone input needs no name. */
static bool split_assignment(const input_set *set, const char *flag_name, const char *text,
                             input **item, const char **value) {
    *item = NULL;
    for (size_t i = 0; i < set->count; i++) {
        size_t length = strlen(name_of(&set->items[i]));
        if (strncmp(text, name_of(&set->items[i]), length) == 0 && text[length] == '=' &&
            (!*item || text + length >= *value)) {
            *item = &set->items[i];
            *value = text + length + 1;
        }
    }
    if (!*item && set->count == 1 && (!strchr(text, '=') || is_file(text))) {
        *item = &set->items[0];
        *value = text;
    }
    if (*item)
        return true;
    if (!strchr(text, '='))
        wrong_call("--%s takes NAME=..., since the model has %zu inputs", flag_name, set->count);
    char *names = format_text("%s", set->count ? "" : "none");
    for (size_t i = 0; i < set->count; i++)
        append_text(&names, "%s'%s'", i ? ", " : "", name_of(&set->items[i]));
    record_failure("--%s: the model has no input '%.*s'; it has %s", flag_name,
                   (int)strcspn(text, "="), text, names);
    free(names);
    return false;
}

static bool same_numbers(const tensor *one, const tensor *other) {
    for (size_t first = 0; first < one->count; first += 256) {
        double these[256], those[256];
        size_t count = one->count - first < 256 ? one->count - first : 256;
        if (!read_numbers(one, first, count, these) || !read_numbers(other, first, count, those))
            return false;
        for (size_t i = 0; i < count; i++)
            if (these[i] != those[i])
                return false;
    }
    return true;
}

/* NumPy makes float64 and int64 unless told otherwise, and lacks some of ONNX's types. So a float
 * may become another float, and an integer another that holds it. */
static bool adapt_dtype(input *item) {
    tensor *read = &item->elements;
    minfer_dtype from = read->dtype, to = minfer_value_dtype(item->info);
    if (!is_convertible(from, to))
        return true;
    tensor converted = *read;
    converted.owned = NULL;
    if (!tensor_convert(&converted, to))
        return false;
    bool fits = is_floating(to) || same_numbers(read, &converted);
    tensor_free(read);
    *read = converted;
    if (!fits)
        return FAIL("its values do not fit the %s input '%s'", minfer_dtype_name(to),
                    name_of(item));
    if (from != npy_dtype(to))
        note("%s: converted from %s to %s", item->path, minfer_dtype_name(from),
             minfer_dtype_name(to));
    return true;
}

static bool parse_input(input *item, const char *bytes, size_t size) {
    if (is_npy(bytes, size))
        return npy_parse(bytes, size, &item->elements) && adapt_dtype(item);
    if (strncmp(bytes, "PK\3\4", 4) == 0)
        return FAIL("this is a zip archive, such as .npz; save each array with numpy.save");
    if (minfer_value_parse(bytes, size, item->info, &item->parsed) != MINFER_OK)
        return FAIL("neither a .npy file nor an ONNX tensor (%s)", minfer_last_error());
    item->elements = tensor_of(item->parsed);
    return true;
}

bool input_read(input *item, const char *path) {
    tensor_free(&item->elements);
    minfer_value_free(item->parsed);
    item->parsed = NULL;
    item->elements = (tensor){0};
    item->path = path;
    item->shaped = true;
    char *bytes;
    size_t size;
    if (!read_file(path, &bytes, &size))
        return false;
    bool ok = parse_input(item, bytes, size);
    free(bytes);
    return ok || FAIL_IN(path);
}

static bool shape_input(input *item, const char *text) {
    tensor given = {.dtype = minfer_value_dtype(item->info)};
    if (!parse_sizes(text, given.dims, MAX_RANK, &given.rank))
        wrong_call("--shape takes sizes as in 1x3x224x224, not '%s'", text);
    if (item->path)
        return same_shape(&given, &item->elements) ||
               FAIL("%s does not have the shape %s that --shape gives", item->path, text);

    tensor declared = tensor_of(item->info);
    bool fits = minfer_value_rank(item->info) < 0 || declared.rank == given.rank;
    for (size_t axis = 0; fits && axis < declared.rank; axis++)
        fits = declared.dims[axis] < 0 || declared.dims[axis] == given.dims[axis];
    if (!fits) {
        char *type = type_text(item->info);
        record_failure("--shape: input '%s' is %s, so its shape cannot be %s", name_of(item), type,
                       text);
        free(type);
        return false;
    }
    item->elements = given;
    item->shaped = true;
    return true;
}

/* Whether the name fits the first `length` bytes of a pattern, in which * stands for anything. */
static bool matches(const char *name, const char *pattern, size_t length) {
    const char *end = pattern + length, *star = NULL, *resume = NULL;
    while (*name) {
        if (pattern < end && *pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (pattern < end && *pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return strspn(pattern, "*") >= (size_t)(end - pattern);
}

/* The size that NAME=SIZE gives a dimension of this name, or -1. */
static int64_t size_given(const char *text, const char *name) {
    size_t length = name ? strlen(name) : 0, count;
    int64_t size;
    bool fits = name && strncmp(text, name, length) == 0 && text[length] == '=' &&
                parse_sizes(text + length + 1, &size, 1, &count) && count == 1;
    return fits ? size : -1;
}

static bool sizes_a_dimension(const input_set *set, const char *text) {
    bool found = false;
    for (const input *item = set->items; item < set->items + set->count; item++) {
        size_t length = strlen(name_of(item));
        if (strncmp(text, name_of(item), length) == 0 && text[length] == '=')
            return false;
        for (int32_t axis = 0; axis < minfer_value_rank(item->info); axis++)
            found |= size_given(text, minfer_value_dim_name(item->info, (size_t)axis)) >= 0;
    }
    return found;
}

static bool apply_shape(const input_set *set, const char *text) {
    const char *value = strrchr(text, '=');
    size_t length = value ? (size_t)(value - text) : 0, found = 0;
    input *item;
    for (item = set->items; memchr(text, '*', length) && item < set->items + set->count; item++) {
        if (!matches(name_of(item), text, length))
            continue;
        found++;
        if (!shape_input(item, value + 1))
            return false;
    }
    return found > 0 || sizes_a_dimension(set, text) ||
           (split_assignment(set, "shape", text, &item, &value) && shape_input(item, value));
}

bool inputs_read(const minfer_model *model, const arguments *call, input_set *set) {
    set->count = minfer_input_count(model);
    set->items = allocate(set->count, sizeof *set->items);
    set->call = call;
    input *item = set->items;
    for (size_t i = 0; i < set->count; i++, item++) {
        item->info = minfer_input_info(model, i);
        item->is_cache = minfer_value_rank(item->info) >= 4 && strstr(name_of(item), "past") &&
                         minfer_usual_state(model, name_of(item));
    }

    const char *text, *value = NULL;
    for (size_t i = 0; (text = flag_at(call, "input", i)); i++) {
        if (!split_assignment(set, "input", text, &item, &value))
            return false;
        if (item->path)
            wrong_call("--input gives '%s' twice", name_of(item));
        if (!input_read(item, value))
            return false;
    }
    for (size_t i = 0; (text = flag_at(call, "shape", i)); i++)
        if (!apply_shape(set, text))
            return false;
    return true;
}

/* The size that a dimension of this name has from --shape or in a shaped input, or -1. */
static int64_t size_by_name(const input_set *set, const char *name) {
    const char *text;
    for (size_t i = 0; (text = flag_at(set->call, "shape", i)); i++)
        if (size_given(text, name) >= 0 && sizes_a_dimension(set, text))
            return size_given(text, name);
    for (const input *item = set->items; name && item < set->items + set->count; item++) {
        for (size_t axis = 0; item->shaped && axis < item->elements.rank; axis++) {
            const char *other = minfer_value_dim_name(item->info, axis);
            if (other && strcmp(other, name) == 0)
                return item->elements.dims[axis];
        }
    }
    return -1;
}

static int64_t usual_size(const tensor *declared, size_t axis, const char *name) {
    if (axis == 0 || (name && strcasestr(name, "batch")))
        return 1;
    /* A recurrent layer's state is layers x batch x units. */
    if (!name && declared->rank == 3 && axis == 1 && declared->dims[0] > 1 && declared->dims[2] > 0)
        return 1;
    if (declared->rank != 4)
        return USUAL_LENGTH;
    bool channels_last = declared->dims[3] == 1 || declared->dims[3] == 3;
    return axis == 1 && !channels_last ? 3 : USUAL_IMAGE_SIDE;
}

static bool assume_shape(const input_set *set, input *item) {
    if (minfer_value_rank(item->info) < 0)
        return FAIL("the model does not give its shape; pass --shape");
    tensor *shaped = &item->elements;
    *shaped = tensor_of(item->info);
    for (size_t axis = 0; axis < shaped->rank; axis++) {
        const char *name = minfer_value_dim_name(item->info, axis);
        if (shaped->dims[axis] < 0)
            shaped->dims[axis] = size_by_name(set, name);
        if (shaped->dims[axis] < 0) {
            /* A cache starts empty, and then the library does not ask for its head_dim. */
            bool empty = item->is_cache && axis + 2 >= shaped->rank;
            shaped->dims[axis] = empty ? 0 : usual_size(shaped, axis, name);
            item->assumed = true;
        }
    }
    item->shaped = true;
    return true;
}

/* Floats lie in [0, 1) and bytes are any. Other integers are 1, which suits masks, token numbers
 * and lengths alike. Strings are "1", which can be cast to a number. */
static bool fill(tensor *filled) {
    minfer_dtype dtype = filled->dtype;
    filled->dtype = dtype == MINFER_STRING ? MINFER_UINT64 : MINFER_FLOAT32;
    if (!tensor_allocate(filled))
        return false;
    if (dtype == MINFER_STRING) {
        const char **texts = filled->owned;
        for (size_t i = 0; i < filled->count; i++)
            texts[i] = "1";
        filled->dtype = dtype;
        return tensor_set_strings(filled, texts, NULL);
    }
    float *values = filled->owned;
    unsigned short state[3] = {1, 2, 3};
    double range = dtype == MINFER_UINT8 ? 256 : 1;
    bool random = is_floating(dtype) || dtype == MINFER_UINT8;
    for (size_t i = 0; i < filled->count; i++)
        values[i] = random ? (float)(erand48(state) * range) : 1;
    return dtype == MINFER_FLOAT32 || tensor_convert(filled, dtype);
}

bool inputs_generate(input_set *set) {
    for (input *item = set->items; item < set->items + set->count; item++) {
        if (item->path)
            continue;
        if (minfer_value_kind(item->info) != MINFER_TENSOR || minfer_value_keys(item->info))
            return FAIL("input '%s' is not a tensor; pass it with --input", name_of(item));
        if ((!item->shaped && !assume_shape(set, item)) || !fill(&item->elements))
            return FAIL("input '%s': %s", name_of(item), failure());
    }
    return true;
}

bool inputs_bind_given(const input_set *set, minfer_session *session) {
    for (const input *item = set->items; item < set->items + set->count; item++) {
        bool ok = true;
        if (item->parsed)
            ok = succeeded(minfer_bind_value(session, name_of(item), item->parsed));
        else if (item->elements.data || item->elements.owned_strings)
            ok = tensor_bind(&item->elements, session, name_of(item));
        if (!ok)
            return item->path && FAIL_IN(item->path);
    }
    return true;
}

bool inputs_bind(const input_set *set, minfer_session *session) {
    char *missing = NULL;
    for (const input *item = set->items; item < set->items + set->count; item++) {
        if (item->parsed || item->elements.data || item->elements.owned_strings ||
            minfer_value_is_optional(item->info))
            continue;
        char *type = type_text(item->info);
        append_text(&missing, "%s'%s' (%s)", missing ? ", " : "", name_of(item), type);
        free(type);
    }
    bool ok = inputs_bind_given(set, session) &&
              (!missing || FAIL("missing --input NAME=FILE for %s", missing));
    free(missing);
    return ok;
}

void inputs_free(input_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        tensor_free(&set->items[i].elements);
        minfer_value_free(set->items[i].parsed);
    }
    free(set->items);
}

char *inputs_text(const input_set *set) {
    char *text = format_text("%s", set->count ? "" : "no inputs");
    size_t unlisted = 0;
    for (size_t i = 0, caches = 0; i < set->count; i++) {
        const tensor *shaped = &set->items[i].elements;
        if (set->items[i].is_cache && caches++ > 0) {
            unlisted++;
            continue;
        }
        append_text(&text, "%s%s", i ? ", " : "", name_of(&set->items[i]));
        for (size_t axis = 0; axis < shaped->rank; axis++)
            append_text(&text, "%c%" PRId64, axis ? 'x' : '=', shaped->dims[axis]);
    }
    if (unlisted > 0)
        append_text(&text, " and %zu more of the KV cache", unlisted);
    return text;
}

bool inputs_are_assumed(const input_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].assumed)
            return true;
    return false;
}

cJSON *inputs_json(const input_set *set) {
    cJSON *object = cJSON_CreateObject();
    for (const input *item = set->items; item < set->items + set->count; item++) {
        cJSON *shape = cJSON_AddArrayToObject(object, name_of(item));
        for (size_t axis = 0; axis < item->elements.rank; axis++)
            cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)item->elements.dims[axis]));
    }
    return object;
}
