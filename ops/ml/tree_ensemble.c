/* TreeEnsemble, TreeEnsembleRegressor and TreeEnsembleClassifier. The layout depends on the type of
 * the features, so each expands into one internal operator once that is known. */
#include "ops/ml/forest.h"
#include "ops/registry.h"

enum {
    /* Rows go through all trees in blocks of about this much scratch memory, which stays in L2.
     * Larger blocks read each tree less often. */
    BLOCK_BYTES = 256 << 10,
    MOST_BLOCK_ROWS = 1024,
    /* What one step of a walk counts as, for the choice of threads. */
    FLOPS_PER_STEP = 30,
};

typedef struct ensemble_params {
    mf_scoring scoring; /* first, for mf_types_classifier */
    mf_forest forest;
    double *base; /* added to the targets' totals */
    size_t base_count;
    minfer_dtype score_type;
    /* Of a classifier with two classes: all votes are for one of them, and none is negative. */
    bool one_sided, positive;
} ensemble_params;

typedef struct file_params {
    ensemble_params ensemble;
    mf_tree_attributes attributes;
    mf_pool *pool; /* the model's */
} file_params;

/* ---- Loading ---- */

static minfer_status parse_numbered(mf_parser *parser, ensemble_params *ensemble) {
    const int64_t aggregate = mf_attribute_int(parser, "aggregate_function", MF_SUM);
    const int64_t transform = mf_attribute_int(parser, "post_transform", MF_NO_TRANSFORM);
    MF_REQUIRE((uint64_t)aggregate <= MF_MAX, "aggregate_function is %" PRId64, aggregate);
    MF_REQUIRE((uint64_t)transform <= MF_PROBIT, "post_transform is %" PRId64, transform);
    ensemble->forest.aggregate = (mf_aggregate)aggregate;
    ensemble->scoring.transform = (mf_transform)transform;
    return MINFER_OK;
}

static minfer_status parse_named(mf_parser *parser, ensemble_params *ensemble) {
    static const mf_aggregate aggregates[] = {MF_SUM, MF_AVERAGE, MF_MIN, MF_MAX};
    ensemble->forest.aggregate = aggregates[mf_attribute_choice(
        parser, "aggregate_function", MF_CHOICES("SUM", "AVERAGE", "MIN", "MAX"))];
    const mf_tensor base =
        mf_attribute_list(parser, MF_CHOICES("base_values_as_tensor", "base_values"));
    ensemble->base_count = mf_count(&base);
    ensemble->base = MF_POOL_NEW(parser->pool, double, ensemble->base_count);
    MF_ALLOCATED(ensemble->base);
    for (size_t i = 0; i < ensemble->base_count; i++)
        ensemble->base[i] = mf_read_float(&base, i);
    return mf_parse_scoring(parser, parser->out_count > 1, &ensemble->scoring);
}

static minfer_status parse(mf_parser *parser, void *data) {
    file_params *params = data;
    ensemble_params *ensemble = &params->ensemble;
    mf_tree_attributes *attributes = &params->attributes;
    params->pool = parser->pool;
    attributes->by_position = parser->operation->op == &mf_op_tree_ensemble;
    MF_TRY(attributes->by_position ? parse_numbered(parser, ensemble)
                                   : parse_named(parser, ensemble));
    const bool classifies = parser->out_count > 1;
    const int64_t targets =
        classifies ? ensemble->scoring.labels.dims[0] : mf_attribute_int(parser, "n_targets", 0);
    MF_REQUIRE(targets > 0 && targets < INT32_MAX, "n_targets is %" PRId64, targets);
    attributes->target_count = ensemble->forest.target_count = (size_t)targets;
    MF_REQUIRE(ensemble->base_count == 0 || ensemble->base_count == (size_t)targets ||
                   (classifies && ensemble->base_count <= 2 && targets <= 2),
               "base_values has %zu entries, and should have %" PRId64, ensemble->base_count,
               targets);
    MF_TRY(mf_parse_trees(parser, attributes));
    ensemble->one_sided = targets == 2 && attributes->targets.count > 0;
    ensemble->positive = true;
    for (size_t i = 0; classifies && ensemble->one_sided && i < attributes->targets.count; i++) {
        ensemble->one_sided = attributes->targets.values[i] == attributes->targets.values[0];
        ensemble->positive &= !(mf_read_float(&attributes->weights, i) < 0);
    }
    /* Where both classes have votes, ONNX Runtime gives a class's position for its number. */
    static const int64_t positions[] = {0, 1};
    if (targets == 2 && !ensemble->one_sided && ensemble->scoring.labels.dtype == MINFER_INT64)
        ensemble->scoring.labels.data = (void *)positions;
    return MINFER_OK;
}

static minfer_status lay_out(const file_params *params, mf_forest *forest) {
    mf_pool scratch = {0};
    mf_trees trees;
    minfer_status status = mf_read_trees(&params->attributes, &scratch, &trees);
    if (status == MINFER_OK)
        status = mf_lay_out_forest(&trees, &scratch, params->pool, forest);
    mf_pool_release(&scratch);
    return status;
}

static minfer_status expand(mf_expander *e, const void *data) {
    const file_params *params = data;
    const minfer_dtype given = e->describe(e->in[0])->dtype;
    const minfer_dtype computed = given == MINFER_FLOAT64 ? given : MINFER_FLOAT32;
    ensemble_params ensemble = params->ensemble;
    ensemble.forest.is_float64 = computed == MINFER_FLOAT64;
    ensemble.score_type = params->attributes.by_position ? computed : MINFER_FLOAT32;
    MF_TRY(lay_out(params, &ensemble.forest));
    e->node(e, &mf_op_forest, MF_INPUTS(mf_emit_cast(e, e->in[0], computed)), MF_PARSED(&ensemble),
            e->out, e->out_count);
    if (params->attributes.by_position)
        e->out[0] = mf_emit_cast(e, e->out[0], given);
    return MINFER_OK;
}

#define ENSEMBLE(name_, since_, outputs_, accepts_, types_)                                        \
    {                                                                                              \
        .name = (name_), .domain = MF_DOMAIN_ML, .since = (since_), .inputs = {1, 1},              \
        .outputs = {outputs_, outputs_}, .accepts = (accepts_),                                    \
        .params_size = sizeof(file_params), .parse = parse, .types = (types_), .expand = expand    \
    }

const mf_op mf_op_tree_ensemble = ENSEMBLE("TreeEnsemble", 5, 1, MF_REALS | MF_TYPE(FLOAT16), NULL);
const mf_op mf_op_tree_ensemble_regressor =
    ENSEMBLE("TreeEnsembleRegressor", 1, 1, MF_FEATURES, mf_types_float32);
const mf_op mf_op_tree_ensemble_classifier =
    ENSEMBLE("TreeEnsembleClassifier", 1, 2, MF_FEATURES, mf_types_classifier);

/* ---- Running ---- */

static minfer_status types(const mf_step *step) {
    step->out[0]->dtype = ((const ensemble_params *)step->params)->score_type;
    return step->out_count > 1 ? mf_types_classifier(step) : MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_forest *forest = &((const ensemble_params *)step->params)->forest;
    const mf_tensor *in = step->in[0];
    MF_TRY(mf_check_rank(step, 0, 1, 2));
    const int64_t features = in->dims[in->rank - 1];
    MF_REQUIRE(features < 0 || (size_t)features >= forest->feature_count,
               "the input has the shape %s, and the trees read feature %zu", mf_shape_text(in).text,
               forest->feature_count - 1);
    mf_shape_scores(step, mf_row_dim(in), forest->target_count);
    return MINFER_OK;
}

static size_t totals_bytes(const mf_forest *forest, size_t rows) {
    return mf_times(rows, (forest->target_count + 1) * sizeof(double));
}

/* With too few rows for the threads, they share out the trees, and meet before the votes are added.
 */
static bool shares_trees(const mf_step *step) {
    return step->threads > 1 && mf_row_count(step->in[0]) < 2 * (size_t)MF_LANES;
}

/* The plan is the number of rows in a block. */
static minfer_status plan(mf_step *step) {
    const mf_forest *forest = &((const ensemble_params *)step->params)->forest;
    const size_t rows = mf_row_count(step->in[0]);
    const size_t group_bytes =
        mf_forest_scratch_bytes(forest, MF_LANES) - mf_forest_scratch_bytes(forest, 0);
    const size_t most = mf_min(mf_divide_up(BLOCK_BYTES, group_bytes) * MF_LANES, MOST_BLOCK_ROWS);
    const size_t blocks = mf_round_up(mf_divide_up(rows, most), step->threads);
    const size_t block = *(size_t *)step->plan =
        mf_min(mf_round_up(mf_divide_up(rows, blocks), MF_LANES), rows);
    step->flops = FLOPS_PER_STEP * (double)rows * (double)forest->total_depth;
    if (shares_trees(step))
        step->shared_bytes = mf_narrow((uint64_t)rows * forest->tree_count * sizeof(uint32_t));
    step->worker_bytes = totals_bytes(forest, block) + mf_forest_scratch_bytes(forest, block);
    return MINFER_OK;
}

static double rounded(const ensemble_params *params, double number) {
    return params->forest.is_float64 ? number : (float)number;
}

static void finish_regression(const ensemble_params *params, double *totals) {
    const mf_forest *forest = &params->forest;
    for (size_t i = 0; i < forest->target_count; i++) {
        if (forest->aggregate == MF_AVERAGE)
            totals[i] = rounded(params, totals[i] / (double)forest->tree_count);
        totals[i] = rounded(params, totals[i] + (params->base_count > 0 ? params->base[i] : 0));
    }
}

/* A class that has neither a vote nor a base value cannot win. */
static size_t choose_among_many(const ensemble_params *params, double *totals) {
    size_t best = 0;
    for (size_t i = 0; i < params->forest.target_count; i++) {
        if (params->base_count > 0)
            totals[i] = rounded(params, totals[i] + params->base[i] + 0.0);
        if (mf_has_votes(totals[i]) && (!mf_has_votes(totals[best]) || totals[i] > totals[best]))
            best = i;
    }
    return best;
}

/* Exporters mostly give votes to the first class alone, and mean them for the second: as its
 * probability if no weight is negative, and otherwise as a margin. Gives the number of scores. */
static size_t choose_among_two(const ensemble_params *params, double *totals, mf_scoring *scoring,
                               size_t *best) {
    const bool first_has_votes = mf_has_votes(totals[0]),
               second_has_votes = mf_has_votes(totals[1]);
    if (params->base_count == 2 && second_has_votes) {
        totals[1] = rounded(params, totals[0] + params->base[1]);
        totals[0] = -totals[1];
    } else {
        for (size_t i = 0; i < params->base_count; i++)
            totals[i] = rounded(params, totals[i] + params->base[i]);
    }
    const bool probability = params->one_sided && params->positive;
    scoring->pairing = probability ? MF_COMPLEMENTS : MF_OPPOSITES;
    *best = totals[second_has_votes] > (probability ? 0.5 : 0);
    if (!second_has_votes && params->base_count < 2)
        return 1;
    totals[0] = first_has_votes ? totals[0] : 0;
    totals[1] = second_has_votes ? totals[1] : 0;
    return 2;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const ensemble_params *params = step->params;
    const mf_forest *forest = &params->forest;
    const size_t rows = mf_row_count(step->in[0]), block = *(const size_t *)step->plan;
    mf_scoring scoring = params->scoring;
    void *scratch = (char *)worker->scratch + totals_bytes(forest, block);
    uint32_t *found = shares_trees(step) ? step->shared : NULL;
    for (size_t row = 0; found && row < rows; row++)
        mf_find_leaves(forest, step->in[0], row, mf_share_by(worker, forest->tree_count, MF_LANES),
                       scratch, found + row * forest->tree_count);
    if (found)
        mf_barrier(worker);
    for (size_t task; mf_claim(worker, mf_divide_up(rows, block), &task);) {
        const mf_range mine = {task * block, mf_min((task + 1) * block, rows)};
        double *totals = worker->scratch;
        mf_walk_forest(forest, step->in[0], mine, found, scratch, totals);
        for (size_t row = mine.begin; row < mine.end; row++, totals += forest->target_count + 1) {
            size_t count = forest->target_count, best = 0;
            if (step->out_count == 1)
                finish_regression(params, totals);
            else if (count == 2)
                count = choose_among_two(params, totals, &scoring, &best);
            else
                best = choose_among_many(params, totals);
            if (step->out_count > 1)
                mf_copy_between(&scoring.labels, best, step->out[0], row);
            mf_write_scores(&scoring, totals, count, step->out[step->out_count - 1], row);
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_forest = {
    .name = "Forest",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, 1},
    .outputs = {1, 2},
    .flags = MF_OP_SYMBOLIC,
    .params_size = sizeof(ensemble_params),
    .plan_size = sizeof(size_t),
    .types = types,
    .infer = infer,
    .plan = plan,
    .run = run,
};
