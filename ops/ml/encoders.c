/* LabelEncoder, CategoryMapper and OneHotEncoder: they look each element up in a table. */
#include "core/convert.h"
#include "ops/engines/dictionary.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"

#include <math.h>

/* Roughly, of one look-up. */
static const double FLOPS_PER_ELEMENT = 500;

static minfer_status plan(mf_step *step) {
    step->flops = FLOPS_PER_ELEMENT * (double)mf_count(step->in[0]);
    return MINFER_OK;
}

/* ---- LabelEncoder and CategoryMapper ---- */

typedef struct table {
    mf_dictionary keys;
    minfer_dtype dtype;  /* of the results */
    const void *results; /* the one for an element that is no key, and then one for each key */
} table;

/* The older operators go both ways, and their input's type says which. */
typedef struct encoder_params {
    table from_numbers, from_strings;
} encoder_params;

static minfer_status read_fallback(mf_parser *parser, minfer_dtype dtype, mf_tensor *fallback) {
    *fallback = mf_attribute_list(parser, MF_CHOICES("default_tensor"));
    if (fallback->data) {
        MF_REQUIRE(fallback->dtype == dtype && fallback->dims[0] == 1,
                   "default_tensor should be one %s", minfer_dtype_name(dtype));
        return MINFER_OK;
    }
    *fallback = (mf_tensor){.dtype = dtype, .data = MF_POOL_NEW(parser->pool, mf_string, 1)};
    MF_ALLOCATED(fallback->data);
    const float real = mf_attribute_float(parser, "default_float", -0.0F);
    const int64_t integer = mf_attribute_int(parser, "default_int64", -1);
    if (dtype == MINFER_STRING)
        *(mf_string *)fallback->data = mf_attribute_text(parser, "default_string", "_Unused");
    else if (mf_dtype_in(dtype, MF_FLOATS))
        mf_convert(MINFER_FLOAT32, &real, dtype, fallback->data, 1);
    else
        mf_convert(MINFER_INT64, &integer, dtype, fallback->data, 1);
    return MINFER_OK;
}

static minfer_status add_table(mf_parser *parser, mf_tensor keys, mf_tensor values,
                               encoder_params *params) {
    MF_REQUIRE(keys.data && keys.dims[0] == values.dims[0], "there are %zu keys and %zu values",
               mf_count(&keys), mf_count(&values));
    table *added = keys.dtype == MINFER_STRING ? &params->from_strings : &params->from_numbers;
    mf_tensor fallback;
    MF_TRY(read_fallback(parser, values.dtype, &fallback));
    const size_t size = mf_dtype_size(values.dtype);
    char *results = mf_pool_alloc(parser->pool, mf_count(&values) + 1, size);
    MF_ALLOCATED(results);
    memcpy(results, fallback.data, size);
    if (mf_count(&values) > 0)
        memcpy(results + size, values.data, mf_count(&values) * size);
    *added = (table){.dtype = values.dtype, .results = results};
    return mf_make_dictionary(keys, parser->pool, &added->keys);
}

static minfer_status add_both_ways(mf_parser *parser, mf_tensor a, mf_tensor b, void *params) {
    MF_TRY(add_table(parser, a, b, params));
    return add_table(parser, b, a, params);
}

static minfer_status parse_mapper(mf_parser *parser, void *params) {
    return add_both_ways(parser, mf_attribute_list(parser, MF_CHOICES("cats_strings")),
                         mf_attribute_list(parser, MF_CHOICES("cats_int64s")), params);
}

static minfer_status parse_encoder(mf_parser *parser, void *params) {
    const mf_tensor classes = mf_attribute_list(parser, MF_CHOICES("classes_strings"));
    if (!classes.data)
        return add_table(parser,
                         mf_attribute_list(parser, MF_CHOICES("keys_strings", "keys_int64s",
                                                              "keys_floats", "keys_tensor")),
                         mf_attribute_list(parser, MF_CHOICES("values_strings", "values_int64s",
                                                              "values_floats", "values_tensor")),
                         params);
    /* In version 1, a class's number is its position. */
    mf_tensor numbers = mf_list_tensor(MINFER_INT64, NULL, mf_count(&classes));
    numbers.data = MF_POOL_NEW(parser->pool, int64_t, mf_count(&classes));
    MF_ALLOCATED(numbers.data);
    for (int64_t i = 0; i < classes.dims[0]; i++)
        ((int64_t *)numbers.data)[i] = i;
    return add_both_ways(parser, classes, numbers, params);
}

static const table *table_of(const mf_step *step) {
    const encoder_params *params = step->params;
    return step->in[0]->dtype == MINFER_STRING ? &params->from_strings : &params->from_numbers;
}

static minfer_status types(const mf_step *step) {
    MF_REQUIRE(table_of(step)->keys.keys.dtype == step->in[0]->dtype,
               "the input is %s, and the keys are not", minfer_dtype_name(step->in[0]->dtype));
    step->out[0]->dtype = table_of(step)->dtype;
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const table *used = table_of(step);
    const mf_range mine = mf_share(worker, mf_count(step->in[0]));
    const size_t size = mf_dtype_size(step->out[0]->dtype);
    for (size_t at = mine.begin; at < mine.end; at += MF_INDEX_BLOCK) {
        const size_t count = mf_min(mine.end - at, MF_INDEX_BLOCK);
        size_t found[MF_INDEX_BLOCK];
        mf_find_elements(&used->keys, step->in[0], (mf_range){at, at + count}, found);
        for (size_t i = 0; i < count; i++)
            found[i]++; /* which takes MF_ABSENT to zero */
        step->kernels->movement.pick(used->results, found, (char *)step->out[0]->data + at * size,
                                     size, count);
    }
    return MINFER_OK;
}

#define ENCODER(name_, accepts_, parse_)                                                           \
    {                                                                                              \
        .name = (name_), .domain = MF_DOMAIN_ML, .since = 1, .inputs = {1, 1}, .outputs = {1, 1},  \
        .flags = MF_OP_KEEPS_SHAPE, .accepts = (accepts_), .params_size = sizeof(encoder_params),  \
        .parse = (parse_), .types = types, .plan = plan, .run = run                                \
    }

const mf_op mf_op_label_encoder =
    ENCODER("LabelEncoder", MF_FEATURES | MF_TYPE(INT16) | MF_TYPE(STRING), parse_encoder);
const mf_op mf_op_category_mapper = ENCODER("CategoryMapper", MF_KEYS, parse_mapper);

/* ---- OneHotEncoder ---- */

typedef struct one_hot_params {
    mf_dictionary categories;
    bool allows_unknown;
} one_hot_params;

static minfer_status parse_one_hot(mf_parser *parser, void *data) {
    one_hot_params *params = data;
    const mf_tensor categories =
        mf_attribute_list(parser, MF_CHOICES("cats_strings", "cats_int64s"));
    MF_REQUIRE(categories.data, "there are no categories");
    params->allows_unknown = mf_attribute_flag(parser, "zeros", true);
    return mf_make_dictionary(categories, parser->pool, &params->categories);
}

static minfer_status types_one_hot(const mf_step *step) {
    const minfer_dtype keys = ((const one_hot_params *)step->params)->categories.keys.dtype;
    MF_TRY(mf_check_type(step, 0, keys == MINFER_STRING ? MF_TYPE(STRING) : MF_FEATURES));
    return mf_types_float32(step);
}

static minfer_status infer_one_hot(mf_step *step) {
    mf_tensor *out = step->out[0];
    MF_TRY(mf_check_result_rank((size_t)step->in[0]->rank + 1));
    mf_copy_shape(out, step->in[0]);
    out->dims[out->rank++] = ((const one_hot_params *)step->params)->categories.keys.dims[0];
    return MINFER_OK;
}

static minfer_status unknown_category(const mf_tensor *in, size_t index) {
    if (in->dtype == MINFER_STRING)
        return MF_INVALID("'%.*s' is not a known category",
                          MF_QUOTED(((mf_string *)in->data)[index]));
    if (mf_is_nan_at(in, index))
        return MF_INVALID("NaN is not a known category");
    return MF_INVALID("%" PRId64 " is not a known category", mf_read_int(in, index));
}

static minfer_status run_one_hot(const mf_step *step, mf_worker *worker) {
    const one_hot_params *params = step->params;
    const size_t width = mf_count(&params->categories.keys);
    const mf_range mine = mf_share(worker, mf_count(step->in[0]));
    float *out = step->out[0]->data;
    memset(out + mine.begin * width, 0, (mine.end - mine.begin) * width * sizeof *out);
    for (size_t i = mine.begin; i < mine.end; i++) {
        const size_t found = mf_find_element(&params->categories, step->in[0], i);
        /* The dictionary truncates a NaN, which is a missing value, to category 0. */
        if (found != MF_ABSENT && !mf_is_nan_at(step->in[0], i))
            out[i * width + found] = 1;
        else if (!params->allows_unknown)
            return unknown_category(step->in[0], i);
    }
    return MINFER_OK;
}

const mf_op mf_op_one_hot_encoder = {
    .name = "OneHotEncoder",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_SYMBOLIC,
    .accepts = MF_FEATURES | MF_TYPE(STRING),
    .params_size = sizeof(one_hot_params),
    .parse = parse_one_hot,
    .types = types_one_hot,
    .infer = infer_one_hot,
    .plan = plan,
    .run = run_one_hot,
};
