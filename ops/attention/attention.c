/* Attention, the standard operator. */
#include "ops/attention/cached.h"
#include "ops/registry.h"

#include <math.h>

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_COUNTS,
    INPUTS
};

typedef struct attention_params {
    int64_t heads, kv_heads;
    mf_attention settings;
} attention_params;

/* With a count for each item, the queries are the last of its keys. */
static mf_key_span span(const mf_step *step, size_t batch) {
    const mf_cached_attention *plan = step->plan;
    const int64_t keys = (int64_t)plan->attention.k.dims.tokens;
    if (!step->in[KEY_COUNTS])
        return (mf_key_span){0, keys, (int64_t)plan->caches[0].past.dims.tokens};
    const int64_t count = mf_clamp(mf_read_int(step->in[KEY_COUNTS], batch), 0, keys);
    return (mf_key_span){0, count, count - (int64_t)plan->attention.q.dims.tokens};
}

static minfer_status parse(mf_parser *parser, void *data) {
    attention_params *params = data;
    const int64_t stage = mf_attribute_int(parser, "qk_matmul_output_mode", 0);
    MF_REQUIRE(stage >= 0 && stage <= MF_SCORES_NORMALIZED, "qk_matmul_output_mode is %" PRId64,
               stage);
    params->heads = mf_attribute_int(parser, "q_num_heads", 0);
    params->kv_heads = mf_attribute_int(parser, "kv_num_heads", 0);
    const int64_t right_window = mf_attribute_int(parser, "right_window_size", -1);
    mf_ignore_attribute(parser, "softmax_precision"); /* it is always float32 */
    params->settings = (mf_attention){
        .scale = mf_attribute_float(parser, "scale", 0),
        .softcap = mf_attribute_float(parser, "softcap", 0),
        .masks = {{.fill = -INFINITY}},
        .before = mf_attribute_int(parser, "left_window_size", -1),
        .after = mf_attribute_flag(parser, "is_causal", false) ? 0 : right_window,
        .zero_rows = true,
        .stage = (mf_score_stage)stage,
        .unseen_score = -INFINITY,
        .span = span,
    };
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, KEY, QUERY));
    MF_TRY(mf_check_type(step, VALUE, MF_FLOATS));
    MF_TRY(mf_check_type(step, MASK, MF_FLOATS | MF_TYPE(BOOL)));
    MF_TRY(mf_check_same_type(step, PAST_KEY, KEY));
    MF_TRY(mf_check_same_type(step, PAST_VALUE, VALUE));
    if (step->out[MF_PRESENT_VALUE])
        step->out[MF_PRESENT_VALUE]->dtype = step->in[VALUE]->dtype;
    return mf_check_type(step, KEY_COUNTS, MF_INDICES);
}

static mf_update updates(const mf_step *step, size_t output) {
    (void)step;
    const bool present = output == MF_PRESENT_KEY || output == MF_PRESENT_VALUE;
    return (mf_update){present ? MF_APPENDS : MF_REPLACES, PAST_KEY + output - MF_PRESENT_KEY};
}

static mf_cache_tensors cache_of(const mf_step *step) {
    return (mf_cache_tensors){{step->in[PAST_KEY], step->in[PAST_VALUE]},
                              {step->out[MF_PRESENT_KEY], step->out[MF_PRESENT_VALUE]}};
}

static minfer_status infer(mf_step *step) {
    const attention_params *params = step->params;
    mf_cached_attention *plan = step->plan;
    mf_attention *attention = &plan->attention;
    *attention = params->settings;
    attention->merge_heads = step->in[QUERY]->rank == 3;
    MF_TRY(mf_heads_of_input(step, QUERY, params->heads, &attention->q));
    MF_TRY(mf_heads_of_input(step, KEY, params->kv_heads, &attention->k));
    MF_TRY(mf_heads_of_input(step, VALUE, params->kv_heads, &attention->v));
    MF_TRY(mf_attention_add_mask(attention, 0, step->in[MASK]));
    const mf_cache_tensors cache = cache_of(step);
    MF_TRY(mf_plan_cached_attention(plan, step, &cache, 0));

    const size_t keys = attention->k.dims.tokens, masked = attention->masks[0].view.dims.head_dim;
    MF_REQUIRE(masked <= mf_max(keys, 1), "the mask covers %zu keys, but there are %zu", masked,
               keys);
    const mf_tensor *counts = step->in[KEY_COUNTS];
    MF_REQUIRE(!counts || (!cache.past[0] && mf_count(counts) == attention->out.dims.batch),
               "nonpad_kv_seqlen needs a count for each item of the batch, and no past");
    mf_attention_shape_scores(attention, step->out[MF_SCORES]);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_cache_tensors cache = cache_of(step);
    const mf_attention_data data = {
        step->in[QUERY]->data,     step->in[KEY]->data,
        step->in[VALUE]->data,     .masks = {mf_data_of(step->in[MASK])},
        .out = step->out[0]->data, .scores = mf_data_of(step->out[MF_SCORES])};
    mf_run_cached_attention(step->plan, data, &cache, step, worker);
    return MINFER_OK;
}

const mf_op mf_op_attention = {
    .name = "Attention",
    .since = 23,
    .inputs = {3, INPUTS},
    .outputs = {1, MF_ATTENTION_OUTPUTS},
    .flags = MF_OP_KEEPS_RANK,
    .cache_inputs = MF_INPUT(KEY) | MF_INPUT(VALUE),
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(attention_params),
    .plan_size = sizeof(mf_cached_attention),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
    .updates = updates,
};
