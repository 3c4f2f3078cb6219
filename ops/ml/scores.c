/* From raw scores to a model's outputs: the post-transforms, and the choice of a label. */
#include "ops/ml/ml.h"
#include "ops/registry.h"

#include <math.h>

minfer_status mf_parse_scoring(mf_parser *parser, bool classifies, mf_scoring *scoring) {
    scoring->transform = (mf_transform)mf_attribute_choice(
        parser, "post_transform",
        MF_CHOICES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"));
    scoring->second_wins_over = INFINITY;
    if (!classifies)
        return MINFER_OK;
    scoring->labels = mf_attribute_list(
        parser, MF_CHOICES("classlabels_strings", "classlabels_int64s", "classlabels_ints"));
    MF_REQUIRE(mf_dtype_in(scoring->labels.dtype, MF_KEYS), "there are no class labels");
    return MINFER_OK;
}

size_t mf_best_score(const double *scores, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    return best;
}

/* By Winitzki's approximation of the inverse error function, as in the standard's reference. */
static double probit(double p) {
    const double a = 0.147, logarithm = log(4 * p * (1 - p));
    const double half = 2 / (M_PI * a) + logarithm / 2;
    return copysign(sqrt(2 * (sqrt(half * half - logarithm / a) - half)), p - 0.5);
}

/* Scores within `negligible` of zero stay zero. */
static void softmax(double *scores, size_t count, double negligible) {
    const double highest = scores[mf_best_score(scores, count)];
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += scores[i] = fabs(scores[i]) <= negligible ? 0 : exp(scores[i] - highest);
    for (size_t i = 0; i < count; i++)
        scores[i] /= sum;
}

void mf_write_scores(const mf_scoring *scoring, double *scores, size_t count, const mf_tensor *out,
                     size_t row) {
    mf_transform transform = scoring->transform;
    if (count == 1) {
        const bool paired = scoring->pairing != MF_UNPAIRED;
        if (transform != MF_PROBIT && !(paired && transform == MF_LOGISTIC))
            transform = MF_NO_TRANSFORM;
        const bool opposites = transform == MF_NO_TRANSFORM ? scoring->pairing == MF_OPPOSITES
                                                            : transform == MF_LOGISTIC;
        if (paired) {
            scores[count++] = scores[0];
            scores[0] = opposites ? -scores[0] : 1 - scores[0];
        }
    }
    if (transform == MF_SOFTMAX || transform == MF_SOFTMAX_ZERO)
        softmax(scores, count, transform == MF_SOFTMAX ? -1 : 1e-7);
    for (size_t i = 0; i < count; i++)
        mf_set_real(out, row * count + i,
                    transform == MF_LOGISTIC ? 1 / (1 + exp(-scores[i]))
                    : transform == MF_PROBIT ? probit(scores[i])
                                             : scores[i]);
}

minfer_status mf_types_float32(const mf_step *step) {
    step->out[0]->dtype = MINFER_FLOAT32;
    return MINFER_OK;
}

minfer_status mf_types_classifier(const mf_step *step) {
    step->out[0]->dtype = ((const mf_scoring *)step->params)->labels.dtype;
    if (step->out_count > 1)
        step->out[1]->dtype = MINFER_FLOAT32;
    return MINFER_OK;
}

void mf_shape_scores(const mf_step *step, int64_t rows, size_t columns) {
    step->out[0]->rank = 1;
    step->out[0]->dims[0] = rows;
    mf_set_matrix(step->out[step->out_count - 1], rows, columns);
}

/* ---- PostTransform: mf_write_scores for each row of a matrix ---- */

static minfer_status infer_transform(mf_step *step) {
    const size_t count = (size_t)step->in[0]->dims[1];
    const bool paired = count == 1 && ((const mf_scoring *)step->params)->pairing != MF_UNPAIRED;
    mf_shape_scores(step, mf_row_dim(step->in[0]), count + paired);
    step->worker_bytes = mf_narrow((uint64_t)(count + 1) * sizeof(double));
    return MINFER_OK;
}

static minfer_status run_transform(const mf_step *step, mf_worker *worker) {
    const size_t count = (size_t)step->in[0]->dims[1];
    const mf_range rows = mf_share(worker, mf_row_count(step->in[0]));
    double *scores = worker->scratch;
    for (size_t row = rows.begin; row < rows.end; row++) {
        for (size_t i = 0; i < count; i++)
            scores[i] = mf_real_at(step->in[0], row * count + i);
        mf_write_scores(step->params, scores, count, step->out[0], row);
    }
    return MINFER_OK;
}

const mf_op mf_op_post_transform = {
    .name = "PostTransform",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .params_size = sizeof(mf_scoring),
    .infer = infer_transform,
    .run = run_transform,
};

/* ---- BestClass: the label of each row's highest score. A lone score is for the second. ---- */

static minfer_status infer_best(mf_step *step) {
    *step->out[0] = (mf_tensor){step->out[0]->dtype, MINFER_TENSOR, 1, {step->in[0]->dims[0]}};
    return MINFER_OK;
}

static minfer_status run_best(const mf_step *step, mf_worker *worker) {
    const mf_scoring *scoring = step->params;
    const size_t count = (size_t)step->in[0]->dims[1];
    const mf_range rows = mf_share(worker, mf_row_count(step->in[0]));
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *scores = (const float *)step->in[0]->data + row * count;
        size_t best = 0;
        float highest = scores[0];
        for (size_t i = 1; i < count; i++) {
            best = scores[i] > highest ? i : best;
            highest = scores[i] > highest ? scores[i] : highest;
        }
        if (count <= 2 && scoring->labels.dims[0] > 1)
            best |= highest > (count == 1 ? 0 : scoring->second_wins_over);
        mf_copy_between(&scoring->labels, best, step->out[0], row);
    }
    return MINFER_OK;
}

const mf_op mf_op_best_class = {
    .name = "BestClass",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .params_size = sizeof(mf_scoring),
    .types = mf_types_classifier,
    .infer = infer_best,
    .run = run_best,
};

void mf_emit_outputs(mf_expander *e, mf_value *scores, size_t count, const mf_scoring *scoring) {
    if (e->out_count > 1)
        e->out[0] = mf_emit(e, &mf_op_best_class, MF_INPUTS(scores), MF_PARSED(scoring));
    /* The usual transforms have vector kernels. */
    const mf_transform transform = scoring->transform;
    if (count == 1 || transform == MF_SOFTMAX_ZERO || transform == MF_PROBIT)
        scores = mf_emit(e, &mf_op_post_transform, MF_INPUTS(scores), MF_PARSED(scoring));
    else if (transform != MF_NO_TRANSFORM)
        scores = mf_emit(e, transform == MF_SOFTMAX ? &mf_op_softmax : &mf_op_sigmoid,
                         MF_INPUTS(scores), MF_PLAIN);
    e->out[e->out_count - 1] = scores;
}
