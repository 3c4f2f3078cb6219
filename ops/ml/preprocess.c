/* Scaler, Normalizer, Imputer and Binarizer. Trees may compare their results with thresholds, so
 * they round as the exporter's own library does, and are not fused with anything. */
#include "backends/inline.h"
#include "ops/engines/blocks.h"
#include "ops/engines/reducer.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"

#include <math.h>

/* Roughly, of the scalar code for one element. */
static const double FLOPS_PER_ELEMENT = 40;

/* Parameters go with axis 1, or with the only axis. */
static size_t feature_count(const mf_tensor *in) {
    return in->rank == 0 ? 1 : (size_t)in->dims[in->rank > 1];
}

static minfer_status plan(mf_step *step) {
    step->flops = FLOPS_PER_ELEMENT * (double)mf_count(step->in[0]);
    return MINFER_OK;
}

#define PREPROCESSOR(name_, params)                                                                \
    .name = (name_), .domain = MF_DOMAIN_ML, .since = 1, .inputs = {1, 1}, .outputs = {1, 1},      \
    .flags = MF_OP_KEEPS_SHAPE, .accepts = MF_FEATURES, .params_size = sizeof(params),             \
    .plan = plan

/* ---- Scaler ---- */

typedef struct scaler_params {
    mf_floats offset, scale; /* each has one number, or one for each feature */
} scaler_params;

static minfer_status parse_scaler(mf_parser *parser, void *data) {
    static const float zero = 0, one = 1;
    const mf_floats offset = mf_attribute_floats(parser, "offset");
    const mf_floats scale = mf_attribute_floats(parser, "scale");
    *(scaler_params *)data = (scaler_params){offset.count ? offset : (mf_floats){&zero, 1},
                                             scale.count ? scale : (mf_floats){&one, 1}};
    return MINFER_OK;
}

static minfer_status check_features(const mf_step *step, size_t count) {
    MF_REQUIRE(count == 1 || count == feature_count(step->in[0]),
               "the input has the shape %s, and the model takes %zu features",
               mf_shape_text(step->in[0]).text, count);
    return MINFER_OK;
}

static minfer_status infer_scaler(mf_step *step) {
    const scaler_params *params = step->params;
    MF_TRY(check_features(step, params->offset.count));
    return check_features(step, params->scale.count);
}

static minfer_status run_scaler(const mf_step *step, mf_worker *worker) {
    const scaler_params *params = step->params;
    const mf_tensor *in = step->in[0];
    const size_t width = feature_count(in);
    const size_t offset_step = params->offset.count > 1, scale_step = params->scale.count > 1;
    const mf_range rows = mf_share(worker, mf_count(in) / width);
    float *out = step->out[0]->data;
    for (size_t row = rows.begin; row < rows.end; row++) {
        for (size_t i = 0, at = row * width; i < width; i++, at++) {
            const float offset = params->offset.values[i * offset_step];
            const float scale = params->scale.values[i * scale_step];
            if (in->dtype == MINFER_FLOAT32)
                out[at] = (((const float *)in->data)[at] - offset) * scale;
            else if (in->dtype == MINFER_FLOAT64)
                out[at] = (float)((mf_real_at(in, at) - offset) * scale);
            else
                out[at] = ((float)mf_feature_at(in, at) - offset) * scale;
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_scaler = {PREPROCESSOR("Scaler", scaler_params), .parse = parse_scaler,
                            .types = mf_types_float32, .infer = infer_scaler, .run = run_scaler};

/* ---- Normalizer ---- */

typedef enum norm {
    MAX, /* of the numbers, not of their magnitudes */
    L1,
    L2
} norm;

static minfer_status parse_normalizer(mf_parser *parser, void *params) {
    *(norm *)params = (norm)mf_attribute_choice(parser, "norm", MF_CHOICES("MAX", "L1", "L2"));
    return MINFER_OK;
}

static minfer_status infer_normalizer(mf_step *step) {
    return mf_check_rank(step, 0, 1, 2);
}

enum {
    QUAD = 4,
    ROWS_AT_ONCE = 64,
};

/* Two running sizes, so that an element need not wait for the one before. */
MF_INLINE double size_of_row(const mf_tensor *row, size_t width, norm kind) {
    double size = kind == MAX ? -INFINITY : 0, other = size;
    for (size_t i = 0; i < width; i++) {
        const double x = mf_feature_at(row, i), last = size;
        size = kind == L2 ? other + x * x : kind == L1 ? other + fabs(x) : x > other ? x : other;
        other = last;
    }
    return kind == L2     ? sqrt(size + other)
           : kind == L1   ? size + other
           : size > other ? size
                          : other;
}

/* `largest` has each row's maximum, or NaN where that is still to find. */
MF_INLINE void normalize(const mf_step *step, mf_range rows, const double *largest,
                         minfer_dtype dtype) {
    const norm kind = *(const norm *)step->params;
    const size_t width = feature_count(step->in[0]), bytes = width * mf_dtype_size(dtype);
    for (size_t i = rows.begin; i < rows.end; i++) {
        const mf_tensor row = {.dtype = dtype, .data = (char *)step->in[0]->data + i * bytes};
        const double size = kind == L2                       ? size_of_row(&row, width, L2)
                            : kind == L1                     ? size_of_row(&row, width, L1)
                            : isnan(largest[i - rows.begin]) ? size_of_row(&row, width, MAX)
                                                             : largest[i - rows.begin];
        const double factor = size == 0 ? 1 : 1 / size;
        float *out = (float *)step->out[0]->data + i * width;
        size_t j = 0;
        for (; j + QUAD <= width; j += QUAD) {
            float quad[QUAD]; /* which the compiler makes into vectors */
            MF_UNROLL
            for (size_t k = 0; k < QUAD; k++)
                quad[k] = (float)(mf_feature_at(&row, j + k) * factor);
            memcpy(out + j, quad, sizeof quad);
        }
        for (; j < width; j++)
            out[j] = (float)(mf_feature_at(&row, j) * factor);
    }
}

static minfer_status run_normalizer(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0];
    const size_t width = feature_count(in);
    const mf_range mine = mf_share(worker, mf_row_count(in));
    for (size_t at = mine.begin; at < mine.end; at += ROWS_AT_ONCE) {
        const mf_range rows = {at, mf_min(at + ROWS_AT_ONCE, mine.end)};
        double found[ROWS_AT_ONCE], largest[ROWS_AT_ONCE] = {0};
        if (*(const norm *)step->params == MAX) {
            mf_reduce_rows(&(mf_reducer){step->kernels, MF_REDUCE_MAX, in->dtype, in->dtype},
                           mf_element(in, at * width), found, rows.end - at, width);
            mf_cast(step->kernels, in->dtype, found, MINFER_FLOAT64, largest, rows.end - at);
        }
        switch (in->dtype) {
        case MINFER_FLOAT32: normalize(step, rows, largest, MINFER_FLOAT32); break;
        case MINFER_FLOAT64: normalize(step, rows, largest, MINFER_FLOAT64); break;
        case MINFER_INT32: normalize(step, rows, largest, MINFER_INT32); break;
        default: normalize(step, rows, largest, MINFER_INT64);
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_normalizer = {PREPROCESSOR("Normalizer", norm), .parse = parse_normalizer,
                                .types = mf_types_float32, .infer = infer_normalizer,
                                .run = run_normalizer};

/* ---- Imputer ---- */

typedef struct imputer_params {
    mf_tensor imputed; /* one for each feature, or else the first is for all */
    float missing_real;
    int64_t missing_integer;
} imputer_params;

static minfer_status parse_imputer(mf_parser *parser, void *data) {
    imputer_params *params = data;
    *params = (imputer_params){
        mf_attribute_list(parser, MF_CHOICES("imputed_value_floats", "imputed_value_int64s")),
        mf_attribute_float(parser, "replaced_value_float", 0),
        mf_attribute_int(parser, "replaced_value_int64", 0)};
    MF_REQUIRE(mf_dtype_in(params->imputed.dtype, MF_FEATURES), "there are no values to impute");
    return MINFER_OK;
}

static void impute(const mf_tensor *imputed, size_t feature, const mf_tensor *out, size_t at) {
    const size_t index = mf_count(imputed) == feature_count(out) ? feature : 0;
    mf_convert(imputed->dtype, mf_element(imputed, index), out->dtype, mf_element(out, at), 1);
}

/* The usual case, with no branch that depends on the data. */
static void impute_floats(const mf_step *step, const mf_worker *worker) {
    const imputer_params *params = step->params;
    const size_t width = feature_count(step->in[0]), stride = mf_count(&params->imputed) == width;
    const float *in = step->in[0]->data, *imputed = params->imputed.data,
                missing = params->missing_real;
    const bool by_nan = isnan(missing);
    float *out = step->out[0]->data;
    const mf_range rows = mf_share(worker, mf_count(step->in[0]) / width);
    for (size_t start = rows.begin * width; start < rows.end * width; start += width) {
        for (size_t i = 0; i < width; i++) {
            const float choices[] = {in[start + i], imputed[i * stride]};
            out[start + i] = choices[by_nan ? isnan(choices[0]) != 0 : choices[0] == missing];
        }
    }
}

static minfer_status run_imputer(const mf_step *step, mf_worker *worker) {
    const imputer_params *params = step->params;
    const mf_tensor *in = step->in[0], *out = step->out[0];
    const bool whole = params->imputed.dtype != MINFER_FLOAT32;
    if (!whole && in->dtype == MINFER_FLOAT32) {
        impute_floats(step, worker);
        return MINFER_OK;
    }
    const double missing = whole ? (double)params->missing_integer : params->missing_real;
    const mf_range mine = mf_share_elements(worker, in);
    memcpy(mf_element(out, mine.begin), mf_element(in, mine.begin),
           (mine.end - mine.begin) * mf_dtype_size(in->dtype));
    for (size_t at = mine.begin; at < mine.end; at++) {
        const double x = mf_feature_at(in, at);
        const bool exact = whole && in->dtype == MINFER_INT64; /* which a double is not */
        if (exact ? ((const int64_t *)in->data)[at] == params->missing_integer
                  : x == missing || (isnan(x) && isnan(missing)))
            impute(&params->imputed, at % feature_count(in), out, at);
    }
    return MINFER_OK;
}

const mf_op mf_op_imputer = {PREPROCESSOR("Imputer", imputer_params), .parse = parse_imputer,
                             .run = run_imputer};

/* ---- Binarizer ---- */

static minfer_status parse_binarizer(mf_parser *parser, void *threshold) {
    *(float *)threshold = mf_attribute_float(parser, "threshold", 0);
    return MINFER_OK;
}

static minfer_status run_binarizer(const mf_step *step, mf_worker *worker) {
    const mf_tensor *out = step->out[0];
    const mf_range mine = mf_share_elements(worker, out);
    for (size_t first = mine.begin; first < mine.end; first += MF_BLOCK) {
        uint8_t above[MF_BLOCK];
        const size_t count = mf_min(mine.end - first, MF_BLOCK);
        for (size_t i = 0; i < count; i++)
            above[i] = mf_feature_at(step->in[0], first + i) > *(const float *)step->params;
        mf_cast(step->kernels, MINFER_UINT8, above, out->dtype, mf_element(out, first), count);
    }
    return MINFER_OK;
}

const mf_op mf_op_binarizer = {PREPROCESSOR("Binarizer", float), .parse = parse_binarizer,
                               .run = run_binarizer};
