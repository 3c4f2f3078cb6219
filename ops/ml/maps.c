/* ZipMap, DictVectorizer and CastMap. A map is the tensor of its values, which points to its keys,
 * so ZipMap has nothing to compute. The other two have drive hooks: a plan that had computed them
 * ahead would not notice new keys. */
#include "ops/engines/blocks.h"
#include "ops/engines/dictionary.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"
#include "ops/search/order.h"
#include "ops/text/numbers.h"
#include "ops/text/text.h"

/* ---- ZipMap ---- */

static minfer_status parse_zip(mf_parser *parser, void *params) {
    return mf_parse_scoring(parser, true, params);
}

static minfer_status infer_zip(mf_step *step) {
    const mf_tensor *in = step->in[0], *labels = &((const mf_scoring *)step->params)->labels;
    MF_TRY(mf_check_rank(step, 0, 1, 2));
    MF_REQUIRE(in->dims[in->rank - 1] == labels->dims[0], "there are %zu labels for the shape %s",
               mf_count(labels), mf_shape_text(in).text);
    mf_set_matrix(step->out[0], mf_row_dim(in), mf_count(labels));
    step->out[0]->keys = labels;
    return MINFER_OK;
}

const mf_op mf_op_zip_map = {
    .name = "ZipMap",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_VIEW,
    .accepts = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_scoring),
    .parse = parse_zip,
    .infer = infer_zip,
};

/* Checks that the input is a map with such keys, and makes the output a row of zeros. */
static minfer_status begin_row(mf_driver *driver, minfer_dtype key_type, size_t width) {
    const mf_tensor *map = driver->in[0];
    MF_TRY(mf_check_text_inputs(driver));
    MF_REQUIRE(map->keys && map->keys->dtype == key_type && mf_same_shape(map, map->keys),
               "the input should be a map with %s keys", minfer_dtype_name(key_type));
    mf_set_matrix(driver->out[0], 1, width);
    MF_TRY(driver->reserve(driver, 0, 0));
    memset(driver->out[0]->data, 0, mf_bytes(driver->out[0]));
    return MINFER_OK;
}

/* ---- DictVectorizer ---- */

static minfer_status parse_vectorizer(mf_parser *parser, void *vocabulary) {
    const mf_tensor keys =
        mf_attribute_list(parser, MF_CHOICES("string_vocabulary", "int64_vocabulary"));
    MF_REQUIRE(keys.data, "there is no vocabulary");
    return mf_make_dictionary(keys, parser->pool, vocabulary);
}

static minfer_status drive_vectorizer(mf_driver *driver, const void *params) {
    const mf_dictionary *vocabulary = params;
    const mf_tensor *map = driver->in[0];
    MF_TRY(begin_row(driver, vocabulary->keys.dtype, mf_count(&vocabulary->keys)));
    for (size_t i = 0; i < mf_count(map); i++) {
        const size_t column = mf_find_element(vocabulary, map->keys, i);
        if (column != MF_ABSENT)
            mf_copy_between(map, i, driver->out[0], column);
    }
    return MINFER_OK;
}

const mf_op mf_op_dict_vectorizer = {
    .name = "DictVectorizer",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .accepts = MF_REALS | MF_KEYS,
    .params_size = sizeof(mf_dictionary),
    .parse = parse_vectorizer,
    .drive = drive_vectorizer,
};

/* ---- CastMap: the values in the order of their keys or, if sparse, at their keys ---- */

typedef struct cast_map_params {
    minfer_dtype to;
    bool sparse;
    int64_t width; /* if sparse */
} cast_map_params;

static minfer_status parse_cast(mf_parser *parser, void *data) {
    static const minfer_dtype dtypes[] = {MINFER_FLOAT32, MINFER_STRING, MINFER_INT64};
    cast_map_params *params = data;
    *params =
        (cast_map_params){dtypes[mf_attribute_choice(
                              parser, "cast_to", MF_CHOICES("TO_FLOAT", "TO_STRING", "TO_INT64"))],
                          mf_attribute_choice(parser, "map_form", MF_CHOICES("DENSE", "SPARSE")),
                          mf_attribute_int(parser, "max_map", 1)};
    return MINFER_OK;
}

static minfer_status types_cast(const mf_step *step) {
    step->out[0]->dtype = ((const cast_map_params *)step->params)->to;
    return MINFER_OK;
}

static minfer_status cast_value(const mf_driver *driver, size_t index, size_t place) {
    const mf_tensor *map = driver->in[0], *out = driver->out[0];
    if (map->dtype != MINFER_STRING && out->dtype == MINFER_STRING)
        return mf_format_number(map, index, driver->texts, mf_element(out, place));
    if (map->dtype == MINFER_STRING && out->dtype != MINFER_STRING)
        return mf_parse_number(((const mf_string *)map->data)[index], (mf_cast_rules){0},
                               out->dtype, mf_element(out, place));
    mf_convert(map->dtype, mf_element(map, index), out->dtype, mf_element(out, place), 1);
    return MINFER_OK;
}

static minfer_status drive_cast(mf_driver *driver, const void *data) {
    const cast_map_params *params = data;
    const size_t count = mf_count(driver->in[0]);
    const size_t width = params->sparse ? mf_narrow(params->width) : count;
    MF_TRY(begin_row(driver, MINFER_INT64, width));
    for (size_t i = 0; params->to == MINFER_STRING && i < width; i++)
        ((mf_string *)driver->out[0]->data)[i] = (mf_string){"0.f", 3}; /* ONNX Runtime's zero */
    const mf_tensor *keys = driver->in[0]->keys;
    MF_TRY(
        mf_buffer_reserve(driver->buffers, mf_narrow(2 * (uint64_t)count * sizeof(mf_ranked)), 0));
    mf_ranked *order = driver->buffers->data;
    for (size_t i = 0; i < count; i++) /* flipping the top bit puts them in unsigned order */
        order[i] = (mf_ranked){(uint64_t)mf_read_int(keys, i) ^ (uint64_t)INT64_MIN, i};
    mf_sort_ranked(order, order + count, count);
    for (size_t i = 0; i < count; i++) {
        const int64_t place = params->sparse ? mf_read_int(keys, order[i].index) : (int64_t)i;
        MF_REQUIRE(place >= 0, "the key %" PRId64 " is negative", place);
        if ((uint64_t)place < width)
            MF_TRY(cast_value(driver, order[i].index, (size_t)place));
    }
    return MINFER_OK;
}

const mf_op mf_op_cast_map = {
    .name = "CastMap",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .accepts = MF_TYPE(FLOAT32) | MF_TYPE(STRING),
    .params_size = sizeof(cast_map_params),
    .parse = parse_cast,
    .types = types_cast,
    .drive = drive_cast,
};
