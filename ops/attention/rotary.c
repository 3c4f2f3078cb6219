/* RotaryEmbedding, the standard operator and com.microsoft's, which orders its inputs otherwise.
 * In MRotaryEmbedding a token has three positions, and each pair of a head turns by one of them. */
#include "ops/attention/heads.h"
#include "ops/registry.h"

enum {
    STREAMS = 3 /* of positions: in time, height and width */
};

typedef struct rotary_inputs {
    size_t cosines, sines, positions;
} rotary_inputs;

typedef struct rotary_params {
    rotary_inputs inputs;
    int64_t heads, rotated;
    bool interleaved;

    /* MRotaryEmbedding's */
    mf_ints sections; /* how many pairs follow each stream */
    bool alternates;  /* the streams take the pairs in turn, and not a run of them each */
    float scale;
} rotary_params;

typedef struct rotary_plan {
    mf_heads view;
    size_t pairs;
    size_t table_rows, table_width;
    size_t listed;  /* the positions that are given, or else the rows; tokens take them in turn */
    bool counts_on; /* one position is given, that of each item's first token */
} rotary_plan;

static minfer_status parse(mf_parser *parser, void *data) {
    const bool standard = parser->operation->op->domain == MF_DOMAIN_ONNX;
    /* com.microsoft's schema has these, and they do not change ONNX Runtime's result. */
    mf_ignore_attribute(parser, "scale");
    mf_ignore_attribute(parser, "is_packed_batching");
    *(rotary_params *)data = (rotary_params){
        .inputs = standard ? (rotary_inputs){1, 2, 3} : (rotary_inputs){2, 3, 1},
        .heads = mf_attribute_int(parser, "num_heads", 0),
        .rotated = mf_attribute_int(parser, "rotary_embedding_dim", 0),
        .interleaved = mf_attribute_flag(parser, "interleaved", false),
    };
    return MINFER_OK;
}

static minfer_status parse_sections(mf_parser *parser, void *data) {
    rotary_params *params = data;
    MF_TRY(parse(parser, params));
    params->sections = mf_attribute_ints(parser, "mrope_section");
    params->alternates = mf_attribute_flag(parser, "mrope_layout", false);
    params->scale = mf_attribute_float(parser, "scale", 1);
    MF_REQUIRE(params->sections.count == STREAMS, "mrope_section should have three sizes");
    for (size_t i = 0; i < STREAMS; i++)
        MF_REQUIRE(params->sections.values[i] >= 0 && params->sections.values[i] <= INT32_MAX,
                   "mrope_section has the size %" PRId64, params->sections.values[i]);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const rotary_inputs *inputs = &((const rotary_params *)step->params)->inputs;
    MF_TRY(mf_check_same_type(step, inputs->cosines, 0));
    MF_TRY(mf_check_same_type(step, inputs->sines, 0));
    return mf_check_type(step, inputs->positions, MF_INDICES);
}

static minfer_status plan_sections(mf_step *step) {
    const rotary_params *params = step->params;
    rotary_plan *plan = step->plan;
    const int64_t *sizes = params->sections.values;
    const mf_tensor *positions = step->in[params->inputs.positions];
    MF_REQUIRE((uint64_t)(sizes[0] + sizes[1] + sizes[2]) == plan->pairs,
               "mrope_section should add up to the %zu pairs of a head", plan->pairs);
    MF_REQUIRE(positions->rank == 3 && positions->dims[0] == STREAMS,
               "the positions have the shape %s, and should have [3, batch, tokens]",
               mf_shape_text(positions).text);
    plan->listed /= STREAMS;
    plan->counts_on = false;
    step->worker_bytes = 2 * plan->pairs * sizeof(float);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const rotary_params *params = step->params;
    rotary_plan *plan = step->plan;
    const mf_tensor *in = step->in[0], *cosines = step->in[params->inputs.cosines];
    const mf_tensor *positions = step->in[params->inputs.positions];
    MF_TRY(mf_check_rank(step, 0, 3, 4));
    MF_TRY(mf_check_rank(step, params->inputs.cosines, 2, 3));
    MF_REQUIRE(mf_same_shape(cosines, step->in[params->inputs.sines]),
               "the cosines and the sines differ in shape");
    plan->table_rows = mf_span(cosines, 0, cosines->rank - 1);
    plan->table_width = (size_t)cosines->dims[cosines->rank - 1];
    const int64_t implied = in->dims[2] / (int64_t)mf_max(2 * plan->table_width, 1);
    MF_TRY(mf_heads_of_input(step, 0, params->heads ? params->heads : implied, &plan->view));

    const mf_head_axes *dims = &plan->view.dims;
    plan->pairs = (params->rotated ? mf_narrow(params->rotated) : dims->head_dim) / 2;
    MF_REQUIRE(plan->pairs <= dims->head_dim / 2 && plan->pairs <= plan->table_width,
               "heads of %zu and cosines of shape %s do not have %zu pairs to rotate",
               dims->head_dim, mf_shape_text(cosines).text, plan->pairs);
    plan->listed = positions ? mf_count(positions) : plan->table_rows;
    plan->counts_on = plan->listed == 1 && step->operation->op->domain != MF_DOMAIN_ONNX;
    if (params->sections.count)
        MF_TRY(plan_sections(step));
    MF_REQUIRE(plan->counts_on || plan->listed == dims->tokens ||
                   plan->listed == dims->batch * dims->tokens,
               "there are %zu positions for %zux%zu tokens", plan->listed, dims->batch,
               dims->tokens);
    step->flops = 16 * (double)mf_count(in);
    return MINFER_OK;
}

/* The tables' rows for a token's position in one stream. Tokens are counted over the batch. */
static minfer_status look_up(const mf_step *step, size_t stream, size_t token,
                             mf_rotation *rotation) {
    const rotary_params *params = step->params;
    const rotary_plan *plan = step->plan;
    const mf_tensor *positions = step->in[params->inputs.positions];
    const size_t listed = stream * plan->listed + token % plan->listed;
    const int64_t given = positions ? mf_read_int(positions, listed) : (int64_t)listed;
    const uint64_t position =
        (uint64_t)given + (plan->counts_on ? token % plan->view.dims.tokens : 0);
    MF_REQUIRE(given >= 0 && position < plan->table_rows,
               "position %" PRId64 " is outside the table of %zu", (int64_t)position,
               plan->table_rows);
    *rotation = (mf_rotation){
        (const float *)step->in[params->inputs.cosines]->data + position * plan->table_width,
        (const float *)step->in[params->inputs.sines]->data + position * plan->table_width,
        plan->pairs, params->interleaved};
    return MINFER_OK;
}

static size_t stream_of(const rotary_params *params, int64_t pair) {
    const int64_t *sizes = params->sections.values;
    if (params->alternates)
        return pair / STREAMS < sizes[pair % STREAMS] ? (size_t)(pair % STREAMS) : 0;
    return pair < sizes[0] ? 0 : pair < sizes[0] + sizes[1] ? 1 : 2;
}

/* Builds a token's cosines and sines in `scratch`, from those of its three positions. */
static minfer_status merge_streams(const mf_step *step, size_t token, float *scratch,
                                   mf_rotation *merged) {
    const rotary_params *params = step->params;
    mf_rotation streams[STREAMS];
    for (size_t i = 0; i < STREAMS; i++)
        MF_TRY(look_up(step, i, token, &streams[i]));
    const size_t pairs = streams[0].pairs;
    for (size_t i = 0; i < pairs; i++) {
        const mf_rotation *from = &streams[stream_of(params, (int64_t)i)];
        scratch[i] = params->scale * from->cosines[i];
        scratch[pairs + i] = params->scale * from->sines[i];
    }
    *merged = (mf_rotation){scratch, scratch + pairs, pairs, params->interleaved};
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const rotary_params *params = step->params;
    const rotary_plan *plan = step->plan;
    const mf_head_axes *dims = &plan->view.dims;
    const mf_range tokens = mf_share(worker, dims->batch * dims->tokens);
    for (size_t i = tokens.begin; i < tokens.end; i++) {
        mf_rotation rotation;
        MF_TRY(params->sections.count ? merge_streams(step, i, worker->scratch, &rotation)
                                      : look_up(step, 0, i, &rotation));
        for (size_t head = 0; head < dims->heads; head++) {
            const size_t at = mf_heads_at(&plan->view, i / dims->tokens, head, i % dims->tokens);
            mf_rotate_head(&rotation, (const float *)step->in[0]->data + at,
                           (float *)step->out[0]->data + at, dims->head_dim);
        }
    }
    return MINFER_OK;
}

#define ROTARY                                                                                     \
    .outputs = {1, 1}, .flags = MF_OP_KEEPS_SHAPE, .accepts = MF_FLOATS,                           \
    .computes = MF_TYPE(FLOAT32), .params_size = sizeof(rotary_params),                            \
    .plan_size = sizeof(rotary_plan), .types = types, .infer = infer, .run = run
#define MICROSOFT .domain = MF_DOMAIN_MICROSOFT, .since = 1, .inputs = {4, 4}

const mf_op mf_op_rotary_embedding = {
    .name = "RotaryEmbedding", .since = 23, .inputs = {3, 4}, .parse = parse, ROTARY};
const mf_op mf_op_microsoft_rotary_embedding = {
    .name = "RotaryEmbedding", MICROSOFT, .parse = parse, ROTARY};
const mf_op mf_op_mrotary_embedding = {
    .name = "MRotaryEmbedding", MICROSOFT, .parse = parse_sections, ROTARY};
