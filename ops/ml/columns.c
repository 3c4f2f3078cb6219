/* ArrayFeatureExtractor and FeatureVectorizer: they pick columns, and put them side by side. */
#include "backends/inline.h"
#include "ops/engines/blocks.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"

/* ---- ArrayFeatureExtractor ---- */

static minfer_status infer_extractor(mf_step *step) {
    mf_tensor *out = step->out[0];
    MF_TRY(mf_check_rank(step, 0, 1, MF_MAX_RANK));
    mf_copy_shape(out, step->in[0]);
    if (out->rank == 1)
        mf_set_matrix(out, 1, 0);
    out->dims[out->rank - 1] = (int64_t)mf_count(step->in[1]);
    return MINFER_OK;
}

static minfer_status types_extractor(const mf_step *step) {
    return mf_check_type(step, 1, MF_TYPE(INT64));
}

MF_INLINE void pick_columns(const char *from, char *to, size_t rows, size_t width,
                            const int64_t *indices, size_t count, size_t size) {
    for (size_t row = 0; row < rows; row++, from += width * size)
        for (size_t i = 0; i < count; i++, to += size)
            memcpy(to, from + (size_t)indices[i] * size, size);
}

static minfer_status run_extractor(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0];
    const int64_t *indices = step->in[1]->data, width = in->dims[in->rank - 1];
    const size_t count = mf_count(step->in[1]);
    for (size_t i = 0; i < count; i++)
        MF_REQUIRE(indices[i] >= 0 && indices[i] < width,
                   "the index %" PRId64 " is out of range for %" PRId64 " features", indices[i],
                   width);
    const size_t size = mf_dtype_size(in->dtype);
    const mf_range rows = mf_share(worker, mf_span(in, 0, in->rank - 1));
    const char *from = mf_element(in, rows.begin * (size_t)width);
    char *to = mf_element(step->out[0], rows.begin * count);
    const size_t row_count = rows.end - rows.begin;
    if (size == sizeof(float))
        pick_columns(from, to, row_count, (size_t)width, indices, count, sizeof(float));
    else if (size == sizeof(double))
        pick_columns(from, to, row_count, (size_t)width, indices, count, sizeof(double));
    else
        pick_columns(from, to, row_count, (size_t)width, indices, count, sizeof(mf_string));
    return MINFER_OK;
}

const mf_op mf_op_array_feature_extractor = {
    .name = "ArrayFeatureExtractor",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .accepts = MF_FEATURES | MF_TYPE(STRING),
    .types = types_extractor,
    .infer = infer_extractor,
    .run = run_extractor,
};

/* ---- FeatureVectorizer. Each input's rows are cut, or padded with zeros, to its width. ---- */

static minfer_status parse_vectorizer(mf_parser *parser, void *params) {
    const mf_ints widths = *(mf_ints *)params = mf_attribute_ints(parser, "inputdimensions");
    MF_REQUIRE(widths.count == parser->in_count, "inputdimensions has %zu numbers for %zu inputs",
               widths.count, parser->in_count);
    return MINFER_OK;
}

static minfer_status types_vectorizer(const mf_step *step) {
    for (size_t i = 0; i < step->in_count; i++) {
        MF_REQUIRE(step->in[i], "input %zu is missing", i);
        MF_TRY(mf_check_type(step, i, MF_FEATURES));
    }
    return mf_types_float32(step);
}

static minfer_status infer_vectorizer(mf_step *step) {
    const mf_ints *widths = step->params;
    const size_t rows = mf_row_count(step->in[0]);
    size_t total = 0;
    for (size_t i = 0; i < step->in_count; i++) {
        MF_REQUIRE(mf_row_count(step->in[i]) == rows, "input %zu has %zu rows, and input 0 has %zu",
                   i, mf_row_count(step->in[i]), rows);
        MF_REQUIRE(widths->values[i] >= 0, "inputdimensions has %" PRId64, widths->values[i]);
        total = mf_saturate(total + (uint64_t)widths->values[i]);
    }
    mf_set_matrix(step->out[0], (int64_t)rows, total);
    return MINFER_OK;
}

static minfer_status run_vectorizer(const mf_step *step, mf_worker *worker) {
    const mf_ints *widths = step->params;
    const mf_range rows = mf_share(worker, mf_row_count(step->out[0]));
    float *out = mf_element(step->out[0], rows.begin * (size_t)step->out[0]->dims[1]);
    for (size_t row = rows.begin; row < rows.end; row++) {
        for (size_t i = 0; i < step->in_count; i++) {
            const mf_tensor *in = step->in[i];
            const size_t given = mf_span(in, in->rank > 1, in->rank);
            const size_t width = (size_t)widths->values[i], kept = mf_min(given, width);
            mf_cast(step->kernels, in->dtype, mf_element(in, row * given), MINFER_FLOAT32, out,
                    kept);
            if (kept < width)
                memset(out + kept, 0, (width - kept) * sizeof *out);
            out += width;
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_feature_vectorizer = {
    .name = "FeatureVectorizer",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, MF_VARIADIC},
    .outputs = {1, 1},
    .accepts = MF_FEATURES,
    .params_size = sizeof(mf_ints),
    .parse = parse_vectorizer,
    .types = types_vectorizer,
    .infer = infer_vectorizer,
    .run = run_vectorizer,
};
