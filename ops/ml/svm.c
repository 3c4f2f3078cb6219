/* SVMClassifier and SVMRegressor, in libsvm's form. Other operators compute the kernel between each
 * row and each support vector; what is left for a classifier is a vote among pairs of classes. */
#include "ops/ml/ml.h"
#include "ops/registry.h"

#include <math.h>

typedef enum kernel_kind {
    LINEAR,
    POLY,
    RBF,
    SIGMOID
} kernel_kind;

typedef struct svm_params {
    mf_scoring scoring;
    kernel_kind kernel;
    float gamma, offset, degree;
    /* With no support vectors the model is linear, and has a row of coefficients for each class.
     * Otherwise a classifier has a row for each class but one, with a column for each vector. */
    mf_floats vectors, coefficients;
    size_t vector_count, class_count;
    mf_ints vectors_per_class;
    mf_floats rho, slopes, intercepts; /* for each pair; the last two give its probability */
    bool one_class;
} svm_params;

static size_t pair_count(const svm_params *params) {
    return mf_narrow((uint64_t)params->class_count * (params->class_count - 1) / 2);
}

static minfer_status need(mf_floats list, const char *name, size_t count) {
    MF_REQUIRE(list.count >= count, "%s has %zu numbers, and should have %zu", name, list.count,
               count);
    return MINFER_OK;
}

static minfer_status parse_shared(mf_parser *parser, svm_params *params) {
    params->kernel = (kernel_kind)mf_attribute_choice(
        parser, "kernel_type", MF_CHOICES("LINEAR", "POLY", "RBF", "SIGMOID"));
    const mf_floats numbers = mf_attribute_floats(parser, "kernel_params");
    if (numbers.count > 0) {
        MF_TRY(need(numbers, "kernel_params", 3));
        params->gamma = numbers.values[0];
        params->offset = numbers.values[1];
        params->degree = numbers.values[2];
    }
    params->coefficients = mf_attribute_floats(parser, "coefficients");
    params->rho = mf_attribute_floats(parser, "rho");
    params->vectors = mf_attribute_floats(parser, "support_vectors");
    const bool linear = params->vector_count == 0;
    const size_t rows = linear ? params->class_count : params->vector_count;
    const size_t size = linear ? params->coefficients.count : params->vectors.count;
    MF_REQUIRE(size >= rows && size % rows == 0, "%s has %zu numbers, which do not make %zu rows",
               linear ? "coefficients" : "support_vectors", size, rows);
    MF_TRY(need(params->coefficients, "coefficients",
                mf_times(mf_max(params->class_count - 1, 1), params->vector_count)));
    return need(params->rho, "rho", linear ? 1 : mf_max(pair_count(params), 1));
}

static mf_value *with_number(mf_expander *e, const mf_op *op, mf_value *x, float number) {
    return mf_emit(e, op, MF_INPUTS(x, mf_emit_scalar(e, MINFER_FLOAT32, number)), MF_PLAIN);
}

static mf_value *emit_kernel(mf_expander *e, const svm_params *params) {
    const size_t features = params->vectors.count / params->vector_count;
    mf_value *x = mf_emit_rows(e, features);
    mf_value *vectors = mf_emit_matrix(e, params->vectors.values, params->vector_count, features);
    if (params->kernel == RBF) {
        x = mf_emit(e, &mf_op_cdist, MF_INPUTS(x, vectors), MF_PLAIN);
        x = with_number(e, &mf_op_mul, x, -params->gamma);
        return mf_emit(e, &mf_op_exp, MF_INPUTS(x), MF_PLAIN);
    }
    x = mf_emit_dots(e, x, vectors);
    if (params->kernel == LINEAR)
        return x;
    x = with_number(e, &mf_op_add, with_number(e, &mf_op_mul, x, params->gamma), params->offset);
    return params->kernel == POLY ? with_number(e, &mf_op_pow, x, params->degree)
                                  : mf_emit(e, &mf_op_tanh, MF_INPUTS(x), MF_PLAIN);
}

/* Of a regressor, or of a linear classifier. */
static mf_value *emit_scores(mf_expander *e, const svm_params *params) {
    const size_t rows = params->class_count;
    const size_t columns =
        params->vector_count ? params->vector_count : params->coefficients.count / rows;
    mf_value *x = params->vector_count ? emit_kernel(e, params) : mf_emit_rows(e, columns);
    x = mf_emit_dots(e, x, mf_emit_matrix(e, params->coefficients.values, rows, columns));
    return with_number(e, &mf_op_add, x, params->rho.values[0]);
}

/* ---- SVMRegressor ---- */

static minfer_status parse_regressor(mf_parser *parser, void *data) {
    svm_params *params = data;
    params->class_count = 1;
    params->vector_count = mf_narrow(mf_attribute_int(parser, "n_supports", 0));
    params->one_class = mf_attribute_flag(parser, "one_class", false);
    return parse_shared(parser, params);
}

static minfer_status expand_regressor(mf_expander *e, const void *data) {
    const svm_params *params = data;
    e->out[0] = emit_scores(e, params);
    if (params->one_class)
        e->out[0] = mf_emit(e, &mf_op_where,
                            MF_INPUTS(with_number(e, &mf_op_greater, e->out[0], 0),
                                      mf_emit_scalar(e, MINFER_FLOAT32, 1),
                                      mf_emit_scalar(e, MINFER_FLOAT32, -1)),
                            MF_PLAIN);
    return MINFER_OK;
}

const mf_op mf_op_svm_regressor = {
    .name = "SVMRegressor",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .accepts = MF_FEATURES,
    .params_size = sizeof(svm_params),
    .parse = parse_regressor,
    .types = mf_types_float32,
    .expand = expand_regressor,
};

/* ---- SVMClassifier ---- */

static minfer_status parse_classifier(mf_parser *parser, void *data) {
    svm_params *params = data;
    MF_TRY(mf_parse_scoring(parser, true, &params->scoring));
    params->class_count = mf_count(&params->scoring.labels);
    const mf_ints counts = params->vectors_per_class =
        mf_attribute_ints(parser, "vectors_per_class");
    for (size_t i = 0; i < counts.count; i++)
        params->vector_count = mf_saturate(params->vector_count + mf_saturate(counts.values[i]));
    MF_TRY(parse_shared(parser, params));
    if (params->vector_count == 0) {
        bool positive = true;
        for (size_t i = 0; i < params->coefficients.count; i++)
            positive &= params->coefficients.values[i] >= 0;
        params->scoring.second_wins_over = positive ? nextafterf(0.5F, 0) : 0;
        return MINFER_OK;
    }
    MF_REQUIRE(counts.count == params->class_count && counts.count > 1,
               "vectors_per_class has %zu numbers for %zu classes", counts.count,
               params->class_count);
    params->scoring.pairing = params->scoring.transform ? MF_COMPLEMENTS : MF_OPPOSITES;
    params->slopes = mf_attribute_floats(parser, "prob_a");
    params->intercepts = mf_attribute_floats(parser, "prob_b");
    const size_t pairs =
        params->slopes.count + params->intercepts.count > 0 ? pair_count(params) : 0;
    MF_TRY(need(params->slopes, "prob_a", pairs));
    return need(params->intercepts, "prob_b", pairs);
}

static minfer_status expand_classifier(mf_expander *e, const void *data) {
    const svm_params *params = data;
    if (params->vector_count == 0)
        mf_emit_outputs(e, emit_scores(e, params), params->class_count, &params->scoring);
    else
        e->node(e, &mf_op_one_against_one, MF_INPUTS(emit_kernel(e, params)), MF_PARSED(params),
                e->out, 2);
    return MINFER_OK;
}

const mf_op mf_op_svm_classifier = {
    .name = "SVMClassifier",
    .domain = MF_DOMAIN_ML,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {2, 2},
    .accepts = MF_FEATURES,
    .params_size = sizeof(svm_params),
    .parse = parse_classifier,
    .types = mf_types_classifier,
    .expand = expand_classifier,
};

/* ---- OneAgainstOne: labels and scores, from the kernel's values ---- */

static minfer_status infer_vote(mf_step *step) {
    const svm_params *params = step->params;
    const size_t classes = params->class_count, rows = mf_row_count(step->in[0]);
    mf_shape_scores(step, rows, params->slopes.count > 0 ? classes : mf_max(pair_count(params), 2));
    step->worker_bytes =
        mf_narrow((pair_count(params) + 1 + (uint64_t)(classes + 2) * classes) * sizeof(double));
    step->flops = 16 * (double)rows * (double)classes * (double)params->vector_count;
    return MINFER_OK;
}

static double dot(const float *a, const float *b, size_t count) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + MF_COUNT_OF(sums) <= count; i += MF_COUNT_OF(sums))
        for (size_t lane = 0; lane < MF_COUNT_OF(sums); lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* A positive decision is a vote for the first class of its pair. */
static void decide(const svm_params *params, const float *kernel, double *decisions,
                   double *votes) {
    const int64_t *counts = params->vectors_per_class.values;
    const float *rows = params->coefficients.values;
    const size_t width = params->vector_count;
    memset(votes, 0, params->class_count * sizeof *votes);
    for (size_t i = 0, pair = 0, own = 0; i < params->class_count; own += (size_t)counts[i++]) {
        size_t other = own + (size_t)counts[i];
        for (size_t j = i + 1; j < params->class_count; other += (size_t)counts[j++], pair++) {
            decisions[pair] = dot(rows + (j - 1) * width + own, kernel + own, (size_t)counts[i]) +
                              dot(rows + i * width + other, kernel + other, (size_t)counts[j]) +
                              params->rho.values[pair];
            votes[decisions[pair] > 0 ? i : j]++;
        }
    }
}

/* The quadratic form that Wu, Lin and Weng's second method of pairwise coupling minimises. */
static void make_form(const svm_params *params, const double *decisions, double *form) {
    const size_t classes = params->class_count;
    memset(form, 0, classes * classes * sizeof *form);
    for (size_t i = 0, pair = 0; i < classes; i++) {
        for (size_t j = i + 1; j < classes; j++, pair++) {
            const double odds = exp(decisions[pair] * params->slopes.values[pair] +
                                    params->intercepts.values[pair]);
            const double first = fmin(fmax(1 / (1 + odds), 1e-7), 1 - 1e-7), second = 1 - first;
            form[i * classes + i] += second * second;
            form[j * classes + j] += first * first;
            form[i * classes + j] = form[j * classes + i] = -first * second;
        }
    }
}

/* Finds the probabilities `p` by coordinate descent. It stops where libsvm does, which is early
 * enough to show in the result. */
static void couple(const double *form, size_t classes, double *p, double *gradient) {
    for (size_t i = 0; i < classes; i++)
        p[i] = 1 / (double)classes;
    for (int round = 0; round < 100; round++) {
        double value = 0, error = 0;
        for (size_t i = 0; i < classes; i++) {
            gradient[i] = 0;
            for (size_t j = 0; j < classes; j++)
                gradient[i] += form[i * classes + j] * p[j];
            value += p[i] * gradient[i];
        }
        for (size_t i = 0; i < classes; i++)
            error = fmax(error, fabs(gradient[i] - value));
        if (error < 0.005 / (double)classes)
            return;
        for (size_t i = 0; i < classes; i++) {
            const double *row = form + i * classes;
            const double move = (value - gradient[i]) / row[i], shrink = 1 / (1 + move);
            p[i] += move;
            value = (value + move * (move * row[i] + 2 * gradient[i])) * shrink * shrink;
            for (size_t j = 0; j < classes; j++) {
                gradient[j] = (gradient[j] + move * row[j]) * shrink;
                p[j] *= shrink;
            }
        }
    }
}

static minfer_status run_vote(const mf_step *step, mf_worker *worker) {
    const svm_params *params = step->params;
    const size_t classes = params->class_count;
    double *decisions = worker->scratch, *votes = decisions + pair_count(params) + 1;
    double *probabilities = votes + classes, *form = probabilities + classes;
    const mf_range rows = mf_share(worker, mf_row_count(step->in[0]));
    for (size_t row = rows.begin; row < rows.end; row++) {
        decide(params, (const float *)step->in[0]->data + row * params->vector_count, decisions,
               votes);
        mf_copy_between(&params->scoring.labels, mf_best_score(votes, classes), step->out[0], row);
        if (params->slopes.count == 0) {
            mf_write_scores(&params->scoring, decisions, pair_count(params), step->out[1], row);
            continue;
        }
        make_form(params, decisions, form);
        couple(form, classes, probabilities, votes);
        mf_write_scores(&params->scoring, probabilities, classes, step->out[1], row);
    }
    return MINFER_OK;
}

const mf_op mf_op_one_against_one = {
    .name = "OneAgainstOne",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, 1},
    .outputs = {2, 2},
    .params_size = sizeof(svm_params),
    .types = mf_types_classifier,
    .infer = infer_vote,
    .run = run_vote,
};
