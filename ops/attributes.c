/* Typed access to attributes. */
#include "ops/op.h"

#include <math.h>
#include <string.h>

static bool same_bytes(const void *a, const void *b, size_t bytes) {
    return bytes == 0 || memcmp(a, b, bytes) == 0;
}

static bool same_attribute(const mf_attribute *a, const mf_attribute *b) {
    if (a->kind != b->kind || strcmp(a->name, b->name) != 0)
        return false;
    switch (a->kind) {
    case MF_ATTRIBUTE_INT: return a->integer == b->integer;
    case MF_ATTRIBUTE_FLOAT: return same_bytes(&a->real, &b->real, sizeof a->real);
    case MF_ATTRIBUTE_STRING:
        return a->sized.size + b->sized.size > 0 ? mf_same_string(a->sized, b->sized)
                                                 : strcmp(a->string, b->string) == 0;
    case MF_ATTRIBUTE_INTS:
        return a->ints.count == b->ints.count &&
               same_bytes(a->ints.values, b->ints.values, a->ints.count * sizeof(int64_t));
    default: return false;
    }
}

/* A writer lists the attributes of equal nodes in the same order. */
bool mf_same_attributes(mf_attributes a, mf_attributes b) {
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = same_attribute(&a.items[i], &b.items[i]);
    return same;
}

/* ONNX leaves names that start with two underscores to tools, for notes of their own. */
minfer_status mf_check_attributes_read(mf_attributes attributes) {
    for (size_t i = 0; i < attributes.count; i++)
        if (!attributes.items[i].read && strncmp(attributes.items[i].name, "__", 2) != 0)
            return MF_UNSUPPORTED("the attribute '%s' is not supported", attributes.items[i].name);
    return MINFER_OK;
}

const mf_attribute *mf_find_attribute(const mf_parser *parser, const char *name) {
    const mf_attributes attributes = parser->operation->attributes;
    for (size_t i = 0; i < attributes.count; i++) {
        mf_attribute *attribute = &attributes.items[i];
        if (strcmp(attribute->name, name) == 0) {
            attribute->read = true;
            return attribute->kind == MF_ATTRIBUTE_OTHER ? NULL : attribute;
        }
    }
    return NULL;
}

bool mf_has_attribute(const mf_parser *parser, const char *name) {
    return mf_find_attribute(parser, name) != NULL;
}

void mf_need_attribute(mf_parser *parser, const char *name) {
    if (!mf_has_attribute(parser, name))
        parser->status = MF_INVALID("the attribute '%s' is missing", name);
}

void mf_ignore_attribute(const mf_parser *parser, const char *name) {
    mf_find_attribute(parser, name);
}

void mf_need_default(mf_parser *parser, const char *name, int64_t only) {
    if (mf_attribute_int(parser, name, only) != only)
        parser->status =
            MF_UNSUPPORTED("the attribute '%s' is supported only as %" PRId64, name, only);
}

/* The attribute if it is there and of that kind; otherwise one whose value is all zeros. */
static const mf_attribute *find(mf_parser *parser, const char *name, mf_attribute_kind kind) {
    static const char *const kinds[] = {
        "an integer",       "a float",           "a string", "a list of integers",
        "a list of floats", "a list of strings", "a tensor"};
    static const mf_attribute absent = {.ints = {NULL, 0}};
    const mf_attribute *attribute = mf_find_attribute(parser, name);
    if (attribute && attribute->kind == kind)
        return attribute;
    if (attribute)
        parser->status = MF_INVALID("the attribute '%s' is %s, and should be %s", name,
                                    kinds[attribute->kind], kinds[kind]);
    return &absent;
}

int64_t mf_attribute_int(mf_parser *parser, const char *name, int64_t absent) {
    const mf_attribute *attribute = find(parser, name, MF_ATTRIBUTE_INT);
    return attribute->name ? attribute->integer : absent;
}

bool mf_attribute_flag(mf_parser *parser, const char *name, bool absent) {
    return mf_attribute_int(parser, name, absent) != 0;
}

float mf_attribute_float(mf_parser *parser, const char *name, float absent) {
    const mf_attribute *attribute = find(parser, name, MF_ATTRIBUTE_FLOAT);
    parser->operation->exact |= fpclassify(attribute->real) == FP_SUBNORMAL; /* as a tiny epsilon */
    return attribute->name ? attribute->real : absent;
}

const char *mf_attribute_string(mf_parser *parser, const char *name, const char *absent) {
    const mf_attribute *attribute = find(parser, name, MF_ATTRIBUTE_STRING);
    return attribute->name ? attribute->string : absent;
}

mf_string mf_attribute_text(mf_parser *parser, const char *name, const char *absent) {
    const mf_attribute *attribute = find(parser, name, MF_ATTRIBUTE_STRING);
    return attribute->name ? attribute->sized : (mf_string){absent, strlen(absent)};
}

minfer_dtype mf_attribute_dtype(mf_parser *parser, const char *name, minfer_dtype absent) {
    const int64_t number = mf_attribute_int(parser, name, absent);
    if (number == absent || mf_dtype_in(number, MF_ANY_TYPE))
        return (minfer_dtype)number;
    parser->status = number == MINFER_STRING
                         ? MF_UNSUPPORTED("the attribute '%s' cannot be string", name)
                         : MF_INVALID("the attribute '%s' is %" PRId64 ", which is no element type",
                                      name, number);
    return absent;
}

int mf_attribute_choice(mf_parser *parser, const char *name, const char *const *choices) {
    const char *value = mf_attribute_string(parser, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (strcmp(value, choices[i]) == 0)
            return i;
    parser->status = MF_INVALID("the attribute '%s' has the unknown value '%s'", name, value);
    return 0;
}

mf_ints mf_attribute_ints(mf_parser *parser, const char *name) {
    return find(parser, name, MF_ATTRIBUTE_INTS)->ints;
}

mf_floats mf_attribute_floats(mf_parser *parser, const char *name) {
    return find(parser, name, MF_ATTRIBUTE_FLOATS)->floats;
}

mf_strings mf_attribute_strings(mf_parser *parser, const char *name) {
    return find(parser, name, MF_ATTRIBUTE_STRINGS)->strings;
}

const mf_tensor *mf_attribute_tensor(mf_parser *parser, const char *name) {
    return find(parser, name, MF_ATTRIBUTE_TENSOR)->tensor;
}

static mf_tensor as_list(const mf_attribute *a) {
    if (a->kind == MF_ATTRIBUTE_INTS)
        return mf_list_tensor(MINFER_INT64, a->ints.values, a->ints.count);
    if (a->kind == MF_ATTRIBUTE_FLOATS)
        return mf_list_tensor(MINFER_FLOAT32, a->floats.values, a->floats.count);
    if (a->kind == MF_ATTRIBUTE_STRINGS)
        return mf_list_tensor(MINFER_STRING, a->strings.values, a->strings.count);
    if (a->kind == MF_ATTRIBUTE_TENSOR && a->tensor->data)
        return mf_list_tensor(a->tensor->dtype, a->tensor->data, mf_count(a->tensor));
    return mf_list_tensor(MINFER_UNDEFINED, NULL, 0);
}

mf_tensor mf_attribute_list(mf_parser *parser, const char *const *names) {
    for (; *names; names++) {
        const mf_attribute *attribute = mf_find_attribute(parser, *names);
        if (!attribute)
            continue;
        const mf_tensor list = as_list(attribute);
        if (list.dtype == MINFER_UNDEFINED)
            parser->status = MF_INVALID("the attribute '%s' should be a list", *names);
        if (list.dims[0] > 0)
            return list;
    }
    return mf_list_tensor(MINFER_UNDEFINED, NULL, 0);
}
