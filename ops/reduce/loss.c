/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that of a LogSoftmax. */
#include "ops/engines/indices.h"
#include "ops/engines/reals.h"
#include "ops/expand.h"
#include "ops/registry.h"

#include <math.h>

enum {
    SCORES,
    LABELS,
    WEIGHTS
};

typedef enum loss_reduction {
    MEAN,
    SUM,
    NONE
} loss_reduction;

typedef struct loss_params {
    loss_reduction reduction;
    bool ignores;
    int64_t ignored;
} loss_params;

static minfer_status parse(mf_parser *parser, void *params) {
    *(loss_params *)params = (loss_params){
        (loss_reduction)mf_attribute_choice(parser, "reduction", MF_CHOICES("mean", "sum", "none")),
        mf_has_attribute(parser, "ignore_index"), mf_attribute_int(parser, "ignore_index", 0)};
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *scores = step->in[SCORES], *labels = step->in[LABELS];
    MF_TRY(mf_check_rank(step, SCORES, 2, MF_MAX_RANK));
    bool fits = labels->rank == scores->rank - 1;
    for (int axis = 0; fits && axis < labels->rank; axis++)
        fits = labels->dims[axis] == scores->dims[axis + (axis > 0)];
    MF_REQUIRE(fits, "labels of the shape %s do not fit scores of the shape %s",
               mf_shape_text(labels).text, mf_shape_text(scores).text);
    MF_REQUIRE(!step->in[WEIGHTS] || mf_count(step->in[WEIGHTS]) == (size_t)scores->dims[1],
               "there are %zu weights for %" PRId64 " classes", mf_count(step->in[WEIGHTS]),
               scores->dims[1]);
    mf_copy_shape(step->out[0], labels);
    if (((const loss_params *)step->params)->reduction != NONE)
        step->out[0]->rank = 0;
    return MINFER_OK;
}

/* It reads one score for each label, which is too little to share. */
static minfer_status plan(mf_step *step) {
    step->threads = 1;
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    (void)worker;
    const loss_params *params = step->params;
    const mf_lines lines = mf_lines_along(step->in[SCORES], 1);
    double total = 0, total_weight = 0;
    mf_range rest = {0, lines.outer * lines.inner};
    for (mf_bundle item; mf_next_bundle(&rest, lines.inner, 1, &item);) {
        const int64_t label = mf_index_at(step->in[LABELS], item.line);
        double loss = 0;
        if (!params->ignores || label != params->ignored) {
            MF_REQUIRE(label >= 0 && (uint64_t)label < lines.count,
                       "label %" PRId64 " is out of range for %zu classes", label, lines.count);
            const size_t at =
                mf_bundle_start(&item, lines.count, lines.inner) + (size_t)label * lines.inner;
            const double weight =
                step->in[WEIGHTS] ? mf_real_at(step->in[WEIGHTS], (size_t)label) : 1;
            loss = -mf_real_at(step->in[SCORES], at) * weight;
            total += loss;
            total_weight += weight;
        }
        if (params->reduction == NONE)
            mf_set_real(step->out[0], item.line, loss);
    }
    /* With nothing to weigh, the standard's definition is a ReduceMean, which is 0 for no values.
     */
    if (!step->in[WEIGHTS] && !params->ignores)
        total_weight = fmax(total_weight, 1);
    if (params->reduction != NONE)
        mf_set_real(step->out[0], 0, params->reduction == MEAN ? total / total_weight : total);
    return MINFER_OK;
}

static minfer_status expand_cross_entropy(mf_expander *e, const void *params) {
    (void)params;
    mf_value *logs =
        mf_emit(e, &mf_op_log_softmax, MF_INPUTS(e->in[SCORES]), MF_WITH(MF_INT("axis", 1)));
    e->out[0] = mf_emit(e, &mf_op_negative_log_likelihood_loss,
                        MF_INPUTS(logs, e->in[LABELS], e->in[WEIGHTS]), e->operation->attributes);
    if (e->out_count > 1)
        e->out[1] = logs;
    return MINFER_OK;
}

#define LOSS                                                                                       \
    .since = 12, .inputs = {2, 3}, .accepts = MF_FLOATS, .params_size = sizeof(loss_params),       \
    .parse = parse, .types = mf_types_indexed

const mf_op mf_op_negative_log_likelihood_loss = {
    .name = "NegativeLogLikelihoodLoss",
    LOSS,
    .outputs = {1, 1},
    .computes = MF_REALS,
    .infer = infer,
    .plan = plan,
    .run = run,
};

const mf_op mf_op_softmax_cross_entropy_loss = {
    .name = "SoftmaxCrossEntropyLoss", LOSS, .outputs = {1, 2}, .expand = expand_cross_entropy};
