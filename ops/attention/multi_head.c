/* com.microsoft's MultiHeadAttention. */
#include "ops/attention/cached.h"
#include "ops/engines/vectors.h"
#include "ops/registry.h"

#include <float.h>
#include <string.h>

/* What is added to the scores of padding by default. It leaves them no weight beside real keys. */
#define DROPPED (-10000.0F)

enum {
    QUERY,
    KEY,
    VALUE,
    BIAS,
    PADDING,
    SCORE_BIAS,
    PAST_KEY,
    PAST_VALUE,
    PAST_LENGTH, /* with it, the past is a buffer that has this many tokens so far */
    BEAMS,       /* [batch / beams, beams, capacity]: the beam that holds each past token */
    INPUTS
};

typedef struct multi_head_params {
    int64_t heads;
    mf_ints widths; /* of the queries, keys and values, where one tensor has them side by side */
    float dropped;  /* added to the scores of padding */
    bool shares_buffer; /* Attention's past_present_share_buffer */
    mf_attention settings;
} multi_head_params;

typedef struct multi_head_plan {
    mf_cached_attention cached;
    size_t sources[3];           /* the inputs that hold the queries, keys and values */
    size_t biased[3], additions; /* in the shared scratch: those with their bias, and the padding */
    size_t followed[2]; /* in the same: the pasts that each beam has, where BEAMS is given */
    size_t past_tokens;
} multi_head_plan;

/* The keys that a padding of rank 1 keeps. It has each item's end, and then may have each start. */
static mf_key_span unpadded(const mf_step *step, size_t batch) {
    const mf_tensor *padding = step->in[PADDING];
    const size_t items = ((const mf_attention *)step->plan)->out.dims.batch;
    return (mf_key_span){mf_count(padding) == 2 * items ? mf_read_int(padding, items + batch) : 0,
                         mf_read_int(padding, batch)};
}

/* Padding is a mask. Where it is sure to have no weight, the keys at the end are skipped too. */
static mf_key_span span(const mf_step *step, size_t batch) {
    mf_key_span seen = {0, INT64_MAX, (int64_t)((const multi_head_plan *)step->plan)->past_tokens};
    if (step->in[PADDING] && step->in[PADDING]->rank == 1 && !step->out[MF_SCORES] &&
        ((const multi_head_params *)step->params)->dropped <= DROPPED) {
        const mf_key_span kept = unpadded(step, batch);
        if (kept.end > 0 && kept.end > kept.begin)
            seen.end = kept.end;
    }
    return seen;
}

static minfer_status parse(mf_parser *parser, void *data) {
    multi_head_params *params = data;
    mf_need_attribute(parser, "num_heads");
    params->heads = mf_attribute_int(parser, "num_heads", 1);
    params->dropped = mf_attribute_float(parser, "mask_filter_value", DROPPED);
    MF_REQUIRE(params->heads > 0, "num_heads is %" PRId64, params->heads);

    params->settings = (mf_attention){
        .merge_heads = true,
        .scale = mf_attribute_float(parser, "scale", 0),
        .before = -1,
        .after = mf_attribute_flag(parser, "unidirectional", false) ? 0 : -1,
        .zero_rows = true,
        .stage = MF_SCORES_MASKED,
        .unseen_score = -FLT_MAX,
        .span = span,
    };
    return MINFER_OK;
}

/* The attributes of com.microsoft's Attention and QAttention, which expand into this form. */
static minfer_status parse_projected(mf_parser *parser, void *data) {
    multi_head_params *params = data;
    params->widths = mf_attribute_ints(parser, "qkv_hidden_sizes");
    MF_REQUIRE(params->widths.count == 0 || params->widths.count == 3,
               "qkv_hidden_sizes should have three sizes");
    params->shares_buffer = mf_attribute_flag(parser, "past_present_share_buffer", false);
    mf_need_default(parser, "do_rotary", 0);
    mf_ignore_attribute(parser, "rotary_embedding_dim");
    return parse(parser, data);
}

static minfer_status types(const mf_step *step) {
    if (((const multi_head_params *)step->params)->shares_buffer && step->in[PAST_KEY])
        return MF_UNSUPPORTED("past_present_share_buffer is not supported");
    for (size_t i = KEY; i < INPUTS; i++)
        MF_TRY(i == PADDING || i >= PAST_LENGTH ? mf_check_type(step, i, MF_TYPE(INT32))
                                                : mf_check_same_type(step, i, QUERY));
    return MINFER_OK;
}

/* One tensor has [batch, tokens, heads, 3, head_dim], or [batch, tokens, width] in three runs. */
static minfer_status view_packed(const mf_step *step, mf_heads *const views[3]) {
    const multi_head_params *params = step->params;
    const mf_tensor *in = step->in[QUERY];
    MF_TRY(mf_check_rank(step, QUERY, 3, 5));
    const size_t heads = mf_narrow(params->heads), total = mf_span(in, 2, in->rank);
    size_t first = 0;
    for (size_t i = 0; i < 3; i++) {
        const size_t size =
            (params->widths.count ? mf_narrow(params->widths.values[i]) : total / 3) / heads;
        const mf_head_columns columns = in->rank == 5
                                            ? (mf_head_columns){i * size, heads, size, 3 * size}
                                            : (mf_head_columns){first, heads, size, size};
        MF_TRY(mf_heads_in_columns(in, columns, views[i]));
        first += heads * size;
    }
    MF_REQUIRE(first == total, "the shape %s is not queries, keys and values of %zu heads",
               mf_shape_text(in).text, heads);
    return MINFER_OK;
}

/* Keys and values of rank 4 are already split into heads, and include their bias. */
static bool takes_bias(const mf_step *step, size_t index) {
    return step->in[BIAS] && step->in[index]->rank == 3;
}

static minfer_status view_operands(mf_step *step) {
    multi_head_plan *plan = step->plan;
    mf_attention *attention = &plan->cached.attention;
    mf_heads *const views[3] = {&attention->q, &attention->k, &attention->v};
    if (!step->in[KEY]) {
        if (step->in[BIAS])
            return MF_UNSUPPORTED("packed queries, keys and values cannot have a bias");
        return view_packed(step, views);
    }
    size_t width = 0;
    for (size_t i = 0; i < 3; i++) {
        MF_TRY(
            mf_heads_of_input(step, i, ((const multi_head_params *)step->params)->heads, views[i]));
        plan->sources[i] = i;
        width += views[i]->dims.heads * views[i]->dims.head_dim;
        if (takes_bias(step, i))
            plan->biased[i] = mf_reserve_floats(step, mf_count(step->in[i]));
    }
    MF_REQUIRE(!step->in[BIAS] || mf_count(step->in[BIAS]) == width,
               "the bias should have %zu values", width);
    return MINFER_OK;
}

/* The padding becomes the first mask. One of rank 2 or 3 is zero at the keys to drop. */
static minfer_status plan_masks(mf_step *step) {
    multi_head_plan *plan = step->plan;
    mf_attention *attention = &plan->cached.attention;
    const mf_tensor *padding = step->in[PADDING];
    MF_TRY(mf_check_rank(step, PADDING, 1, 3));
    MF_TRY(mf_attention_add_mask(attention, padding != NULL, step->in[SCORE_BIAS]));
    if (!padding)
        return MINFER_OK;
    mf_tensor additions = {.dtype = MINFER_FLOAT32,
                           .rank = 4,
                           .dims = {padding->dims[0], 1, padding->rank == 3 ? padding->dims[1] : 1,
                                    padding->dims[padding->rank - 1]}};
    if (padding->rank == 1) {
        const size_t batch = attention->q.dims.batch, count = mf_count(padding);
        /* The last form has offsets for a GPU's kernels after the lengths. */
        MF_REQUIRE(count == batch || count == 2 * batch || count == 3 * batch + 2,
                   "the mask should have a length for each item of the batch");
        additions.dims[0] = (int64_t)batch;
        additions.dims[3] = (int64_t)(plan->past_tokens + attention->k.dims.tokens);
    }
    MF_TRY(mf_check_shape(&additions));
    plan->additions = mf_reserve_floats(step, mf_count(&additions));
    return mf_attention_add_mask(attention, 0, &additions);
}

static bool has_buffers(const mf_step *step) {
    return step->in[PAST_KEY] && step->in[PAST_LENGTH];
}

static bool follows_beams(const mf_step *step) {
    return has_buffers(step) && step->in[BEAMS];
}

static minfer_status plan_past(mf_step *step) {
    multi_head_plan *plan = step->plan;
    const mf_attention *attention = &plan->cached.attention;
    const mf_tensor *past = step->in[PAST_KEY], *beams = step->in[BEAMS];
    MF_TRY(mf_check_rank(step, PAST_KEY, 4, 4));
    plan->past_tokens = past ? (size_t)past->dims[2] : 0;
    if (!has_buffers(step))
        return MINFER_OK;
    const size_t capacity = plan->past_tokens, tokens = attention->k.dims.tokens;
    MF_REQUIRE(tokens == attention->q.dims.tokens && mf_count(step->in[PAST_LENGTH]) == 1,
               "past_sequence_length should be one number, and needs a key for each query");
    const int64_t length = mf_read_int(step->in[PAST_LENGTH], 0);
    MF_REQUIRE(length >= 0 && (uint64_t)length + tokens <= capacity,
               "past_sequence_length is %" PRId64 ", and the cache of %zu has no room for %zu more",
               length, capacity, tokens);
    plan->past_tokens = (size_t)length;
    MF_REQUIRE(!beams || (beams->rank == 3 && mf_span(beams, 0, 2) == attention->q.dims.batch &&
                          beams->dims[2] >= length),
               "cache_indirection has the shape %s, and should have [batch, beams, capacity]",
               mf_shape_text(beams).text);
    return MINFER_OK;
}

static mf_update updates(const mf_step *step, size_t output) {
    if ((output != MF_PRESENT_KEY && output != MF_PRESENT_VALUE) || follows_beams(step))
        return (mf_update){MF_REPLACES};
    return (mf_update){has_buffers(step) ? MF_OVERWRITES : MF_APPENDS,
                       PAST_KEY + output - MF_PRESENT_KEY};
}

/* Where beams are followed, the engine's presents are not the operator's. */
static mf_cache_tensors cache_of(const mf_step *step) {
    mf_cache_tensors cache = {{step->in[PAST_KEY], step->in[PAST_VALUE]}};
    for (size_t i = 0; i < 2 && !follows_beams(step); i++)
        cache.present[i] = step->out[MF_PRESENT_KEY + i];
    return cache;
}

static minfer_status infer(mf_step *step) {
    multi_head_plan *plan = step->plan;
    mf_attention *attention = &plan->cached.attention;
    *attention = ((const multi_head_params *)step->params)->settings;
    MF_TRY(view_operands(step));
    MF_TRY(plan_past(step));
    MF_TRY(plan_masks(step));
    /* A lone query is the latest token, wherever the keys come from. */
    if (attention->q.dims.tokens == 1)
        attention->after = -1;
    const size_t keys = plan->past_tokens + attention->k.dims.tokens;
    const mf_cache_tensors cache = cache_of(step);
    MF_TRY(mf_plan_cached_attention(&plan->cached, step, &cache,
                                    has_buffers(step) ? (size_t)cache.past[0]->dims[2] : 0));
    if (has_buffers(step))
        mf_limit_keys(&plan->cached, keys);
    for (size_t i = 0; follows_beams(step) && i < 2; i++) {
        mf_shape_like_heads(step->out[MF_PRESENT_KEY + i], &plan->cached.caches[i].present);
        plan->followed[i] = mf_reserve_floats(step, mf_count(cache.past[i]));
    }
    for (size_t i = 0; i < MF_ATTENTION_MASKS; i++) {
        const mf_heads *mask = &attention->masks[i].view;
        MF_REQUIRE(!mask->strides.head_dim || mask->dims.head_dim == attention->k.dims.tokens,
                   "a mask covers %zu keys, but there are %zu", mask->dims.head_dim,
                   attention->k.dims.tokens);
    }
    mf_attention_shape_scores(attention, step->out[MF_SCORES]);
    return MINFER_OK;
}

static const float *add_bias(const mf_step *step, size_t index, size_t first, mf_worker *worker) {
    const mf_tensor *in = step->in[index];
    const size_t width = (size_t)in->dims[2];
    float *out = (float *)step->shared + ((const multi_head_plan *)step->plan)->biased[index];
    const mf_range rows = mf_share(worker, mf_span(in, 0, 2));
    for (size_t row = rows.begin; row < rows.end; row++)
        mf_binary_floats(step->kernels, MF_BINARY_ADD, (const float *)in->data + row * width,
                         (const float *)step->in[BIAS]->data + first, out + row * width, width);
    return out;
}

static const float *convert_padding(const mf_step *step, mf_worker *worker) {
    const multi_head_plan *plan = step->plan;
    const mf_heads *mask = &plan->cached.attention.masks[0].view;
    const float dropped = ((const multi_head_params *)step->params)->dropped;
    const int32_t *flags = step->in[PADDING]->rank > 1 ? step->in[PADDING]->data : NULL;
    const size_t keys = mask->dims.head_dim;
    float *out = (float *)step->shared + plan->additions;
    const mf_range rows = mf_share(worker, mask->dims.batch * mask->dims.tokens);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const mf_key_span kept = flags ? (mf_key_span){0} : unpadded(step, row);
        for (size_t i = row * keys, key = 0; key < keys; i++, key++) {
            const bool keeps =
                flags ? flags[i] > 0 : (int64_t)key >= kept.begin && (int64_t)key < kept.end;
            out[i] = keeps ? 0 : dropped;
        }
    }
    return out;
}

/* The item of the batch whose past holds this item's token; out of range if the beam is. */
static size_t source_of(const mf_step *step, size_t batch, size_t token) {
    const mf_tensor *beams = step->in[BEAMS];
    const size_t width = (size_t)beams->dims[1];
    const size_t beam = mf_narrow(mf_read_int(beams, batch * (size_t)beams->dims[2] + token));
    return beam < width ? batch - batch % width + beam : SIZE_MAX;
}

/* Every worker checks them all, so that none waits at a barrier for one that has failed. */
static minfer_status check_beams(const mf_step *step) {
    const multi_head_plan *plan = step->plan;
    for (size_t batch = 0; batch < plan->cached.attention.q.dims.batch; batch++)
        for (size_t token = 0; token < plan->past_tokens; token++)
            MF_REQUIRE(source_of(step, batch, token) != SIZE_MAX,
                       "cache_indirection names a beam that there is not");
    return MINFER_OK;
}

/* Gathers each item's past keys or values from the beams that hold them. The present keeps each
 * token where it was. */
static float *follow_beams(const mf_step *step, size_t which, const float *incoming,
                           const mf_worker *worker) {
    const multi_head_plan *plan = step->plan;
    const mf_kv_cache *cache = &plan->cached.caches[which];
    const mf_kv_cache_data data = {step->kernels, step->in[PAST_KEY + which]->data, incoming,
                                   mf_data_of(step->out[MF_PRESENT_KEY + which])};
    float *out = (float *)step->shared + plan->followed[which];
    const mf_range heads = mf_share(worker, cache->past.dims.heads);
    for (size_t batch = 0; batch < cache->past.dims.batch; batch++) {
        if (data.present)
            mf_append_to_kv_cache(cache, &data, batch, plan->past_tokens, worker);
        for (size_t head = heads.begin; head < heads.end; head++)
            for (size_t token = 0; token < plan->past_tokens; token++)
                memcpy(out + mf_heads_at(&cache->past, batch, head, token),
                       (const float *)data.past +
                           mf_heads_at(&cache->past, source_of(step, batch, token), head, token),
                       cache->past.dims.head_dim * sizeof(float));
    }
    return out;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const multi_head_plan *plan = step->plan;
    const mf_head_axes *q = &plan->cached.attention.q.dims, *k = &plan->cached.attention.k.dims;
    const size_t firsts[3] = {0, q->heads * q->head_dim, (q->heads + k->heads) * q->head_dim};
    const float *operands[3];
    for (size_t i = 0; i < 3; i++)
        operands[i] = takes_bias(step, i) ? add_bias(step, i, firsts[i], worker)
                                          : step->in[plan->sources[i]]->data;
    mf_attention_data data = {operands[0], operands[1], operands[2], .out = step->out[0]->data,
                              .scores = mf_data_of(step->out[MF_SCORES])};
    const bool padded = step->in[PADDING] != NULL;
    if (padded)
        data.masks[0] = convert_padding(step, worker);
    data.masks[padded] = mf_data_of(step->in[SCORE_BIAS]);
    if (padded || step->in[BIAS])
        mf_barrier(worker);
    mf_cache_tensors cache = cache_of(step);
    mf_tensor followed[2];
    if (follows_beams(step)) {
        MF_TRY(check_beams(step));
        for (size_t i = 0; i < 2; i++) {
            followed[i] = *cache.past[i];
            followed[i].data = follow_beams(step, i, operands[KEY + i], worker);
            cache.past[i] = &followed[i];
        }
        mf_barrier(worker);
    }
    mf_run_cached_attention(&plan->cached, data, &cache, step, worker);
    return MINFER_OK;
}

#define MULTI_HEAD                                                                                 \
    .name = "MultiHeadAttention", .since = 1, .inputs = {1, INPUTS},                               \
    .outputs = {1, MF_ATTENTION_OUTPUTS}, .shape_inputs = MF_INPUT(PAST_LENGTH),                   \
    .accepts = MF_FLOATS, .computes = MF_TYPE(FLOAT32), .params_size = sizeof(multi_head_params),  \
    .plan_size = sizeof(multi_head_plan), .types = types, .infer = infer, .run = run,              \
    .updates = updates

const mf_op mf_op_multi_head_attention = {MULTI_HEAD, .domain = MF_DOMAIN_MICROSOFT,
                                          .parse = parse};
const mf_op mf_op_projected_attention = {MULTI_HEAD, .domain = MF_DOMAIN_INTERNAL,
                                         .parse = parse_projected};
