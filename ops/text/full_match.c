/* RegexFullMatch: whether each string as a whole matches a pattern. */
#include "ops/registry.h"
#include "ops/text/regex.h"

/* Roughly, of matching one short string. */
static const double FLOPS_PER_MATCH = 5000;

typedef struct match_params {
    mf_regex regex;
    bool has_masks;
    mf_regex_masks masks;
} match_params;

static minfer_status parse(mf_parser *parser, void *data) {
    match_params *params = data;
    mf_need_attribute(parser, "pattern");
    MF_TRY(
        mf_compile_regex(mf_attribute_text(parser, "pattern", ""), parser->pool, &params->regex));
    params->has_masks = mf_make_regex_masks(&params->regex, &params->masks);
    return MINFER_OK;
}

static minfer_status plan(mf_step *step) {
    step->worker_bytes = mf_regex_scratch_bytes(&((const match_params *)step->params)->regex);
    step->flops = FLOPS_PER_MATCH * (double)mf_count(step->in[0]);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const match_params *params = step->params;
    const mf_string *in = step->in[0]->data;
    uint8_t *out = step->out[0]->data;
    const mf_range mine = mf_share(worker, mf_count(step->in[0]));
    memset(worker->scratch, 0, step->worker_bytes);
    for (size_t i = mine.begin; i < mine.end; i++)
        out[i] = params->has_masks ? mf_masks_match_all(&params->regex, &params->masks, in[i])
                                   : mf_regex_matches_all(&params->regex, in[i], worker->scratch);
    return MINFER_OK;
}

const mf_op mf_op_regex_full_match = {
    .name = "RegexFullMatch",
    .since = 20,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .accepts = MF_TYPE(STRING),
    .params_size = sizeof(match_params),
    .parse = parse,
    .types = mf_types_bool,
    .plan = plan,
    .run = run,
};
