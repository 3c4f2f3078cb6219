/* A node's attributes, and how an operator's parse hook reads them. */
#ifndef MF_OPS_ATTRIBUTES_H
#define MF_OPS_ATTRIBUTES_H

#include "core/tensor.h"

typedef enum mf_attribute_kind {
    MF_ATTRIBUTE_INT,
    MF_ATTRIBUTE_FLOAT,
    MF_ATTRIBUTE_STRING,
    MF_ATTRIBUTE_INTS,
    MF_ATTRIBUTE_FLOATS,
    MF_ATTRIBUTE_STRINGS,
    MF_ATTRIBUTE_TENSOR, /* also a type, as a tensor with no data */
} mf_attribute_kind;

typedef struct mf_ints {
    const int64_t *values;
    size_t count;
} mf_ints;

typedef struct mf_floats {
    const float *values;
    size_t count;
} mf_floats;

typedef struct mf_strings {
    const char *const *values;
    size_t count;
} mf_strings;

typedef struct mf_attribute {
    const char *name;
    mf_attribute_kind kind;
    union {
        int64_t integer;
        float real;
        const char *string;
        mf_ints ints;
        mf_floats floats;
        mf_strings strings;
        const mf_tensor *tensor;
    };
} mf_attribute;

/* They live as long as the model, so parameters may point into them. */
typedef struct mf_attributes {
    const mf_attribute *items;
    size_t count;
} mf_attributes;

/* Null if there is none of that name. */
const mf_attribute *mf_find_attribute(mf_attributes attributes, const char *name);

/* What a parse hook works on. A getter that meets the wrong kind of attribute records the failure
 * here and gives the default, so hooks need not check each call. */
typedef struct mf_parser {
    struct mf_operation *operation;
    int opset;
    size_t in_count, out_count; /* as the node lists them */
    mf_pool *pool;              /* lives as long as the model */
    minfer_status status;
} mf_parser;

bool mf_has_attribute(const mf_parser *parser, const char *name);
/* Records a failure if the node lacks it. */
void mf_need_attribute(mf_parser *parser, const char *name);

int64_t mf_attribute_int(mf_parser *parser, const char *name, int64_t absent);
bool mf_attribute_flag(mf_parser *parser, const char *name, bool absent);
float mf_attribute_float(mf_parser *parser, const char *name, float absent);
const char *mf_attribute_string(mf_parser *parser, const char *name, const char *absent);
/* An element type that has a size. */
minfer_dtype mf_attribute_dtype(mf_parser *parser, const char *name, minfer_dtype absent);
/* The position of a string among `choices`, which end with null; 0 if it is absent. */
int mf_attribute_choice(mf_parser *parser, const char *name, const char *const *choices);
/* Empty or null if absent. */
mf_ints mf_attribute_ints(mf_parser *parser, const char *name);
mf_floats mf_attribute_floats(mf_parser *parser, const char *name);
mf_strings mf_attribute_strings(mf_parser *parser, const char *name);
const mf_tensor *mf_attribute_tensor(mf_parser *parser, const char *name);

#define MF_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
