/* LinearClassifier and LinearRegressor: a matrix product, and then the scores' transform. */
#include "ops/linear/matmul.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"

/* ---- FeatureRows: its input as a matrix, whose columns it checks ---- */

static minfer_status infer_rows(mf_step *step) {
    const mf_tensor *in = step->in[0];
    const int64_t features = *(const int64_t *)step->params;
    MF_TRY(mf_check_rank(step, 0, 1, 2));
    MF_REQUIRE(mf_dims_may_match(in->dims[in->rank - 1], features),
               "the input has the shape %s, and the model takes %" PRId64 " features",
               mf_shape_text(in).text, features);
    mf_set_matrix(step->out[0], mf_row_dim(in), (size_t)features);
    return MINFER_OK;
}

const mf_op mf_op_feature_rows = {
    .name = "FeatureRows",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_VIEW | MF_OP_SYMBOLIC,
    .params_size = sizeof(int64_t),
    .infer = infer_rows,
};

mf_value *mf_emit_rows(mf_expander *e, size_t features) {
    mf_value *x = mf_emit_cast(e, e->in[0], MINFER_FLOAT32);
    return mf_emit(e, &mf_op_feature_rows, MF_INPUTS(x), MF_PARSED(&(int64_t){(int64_t)features}));
}

mf_value *mf_emit_matrix(mf_expander *e, const float *values, size_t rows, size_t columns) {
    mf_tensor matrix = {.dtype = MINFER_FLOAT32, .data = (void *)values};
    mf_set_matrix(&matrix, (int64_t)rows, columns);
    return e->constant(e, &matrix);
}

mf_value *mf_emit_dots(mf_expander *e, mf_value *x, mf_value *weights) {
    const mf_matmul_params product = {.alpha = 1, .b.transposed = true};
    return mf_emit(e, &mf_op_fused_matmul, MF_INPUTS(x, weights), MF_PARSED(&product));
}

/* ---- The models ---- */

typedef struct linear_params {
    mf_scoring scoring;
    mf_floats coefficients, intercepts; /* a row and a number for each score */
    size_t count;                       /* of scores */
} linear_params;

static minfer_status parse(mf_parser *parser, void *data) {
    linear_params *params = data;
    const bool classifies = parser->operation->op == &mf_op_linear_classifier;
    MF_TRY(mf_parse_scoring(parser, classifies, &params->scoring));
    params->coefficients = mf_attribute_floats(parser, "coefficients");
    params->intercepts = mf_attribute_floats(parser, "intercepts");
    const size_t labels = mf_count(&params->scoring.labels), intercepts = params->intercepts.count;
    params->count = intercepts > 0 ? intercepts : labels;
    if (!classifies)
        params->count = mf_narrow(mf_attribute_int(parser, "targets", 1));
    const size_t count = params->count;
    MF_REQUIRE(count > 0 && params->coefficients.count >= count &&
                   params->coefficients.count % count == 0,
               "%zu coefficients do not make %zu rows", params->coefficients.count, count);
    MF_REQUIRE(intercepts == 0 || intercepts == count, "there are %zu intercepts for %zu targets",
               intercepts, count);
    MF_REQUIRE(!classifies || labels >= count, "there are %zu labels for %zu classes", labels,
               count);
    params->scoring.pairing = labels == 2 ? MF_COMPLEMENTS : MF_UNPAIRED;
    return MINFER_OK;
}

static minfer_status expand(mf_expander *e, const void *data) {
    const linear_params *params = data;
    const size_t count = params->count, features = params->coefficients.count / count;
    mf_value *x = mf_emit_rows(e, features);
    mf_value *y =
        mf_emit_dots(e, x, mf_emit_matrix(e, params->coefficients.values, count, features));
    if (params->intercepts.count > 0)
        y = mf_emit(e, &mf_op_add,
                    MF_INPUTS(y, mf_emit_matrix(e, params->intercepts.values, 1, count)), MF_PLAIN);
    mf_emit_outputs(e, y, count, &params->scoring);
    return MINFER_OK;
}

#define LINEAR(name_, outputs_, types_)                                                            \
    {                                                                                              \
        .name = (name_), .domain = MF_DOMAIN_ML, .since = 1, .inputs = {1, 1},                     \
        .outputs = {outputs_, outputs_}, .accepts = MF_FEATURES,                                   \
        .params_size = sizeof(linear_params), .parse = parse, .types = (types_), .expand = expand  \
    }

const mf_op mf_op_linear_classifier = LINEAR("LinearClassifier", 2, mf_types_classifier);
const mf_op mf_op_linear_regressor = LINEAR("LinearRegressor", 1, mf_types_float32);
