/* com.microsoft's GroupQueryAttention: a decoder's attention, with rotary positions and a cache in
 * which each item of the batch has its own length.
 *
 * The engine attends to a cache of floats that only grows. One that is quantised, or that slides
 * with a window, is therefore staged: it grows in the shared scratch, and the presents are written
 * from there. A sliding one that is updated in place is staged only when it drops tokens. */
#include "ops/attention/cached.h"
#include "ops/attention/stored_cache.h"
#include "ops/registry.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_KEYS, /* for each item, the index of its last key */
    TOTAL,     /* the most keys that any has */
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_COUNTS, /* for each item, the tokens that are not padding */
    INPUTS
};

typedef struct group_params {
    int64_t heads, kv_heads;
    bool rotates, interleaved;
    bool slides;       /* the cache drops tokens that the window has passed */
    size_t cache_bits; /* zero for floats */
    mf_attention settings;
} group_params;

typedef struct group_plan {
    mf_cached_attention cached;
    mf_cached_attention *unstaged; /* for a sliding cache in place, while it drops no tokens */
    mf_heads given[3];             /* the queries, keys and values as they come */
    size_t prepared[3]; /* in the shared scratch: those once rotated, or rounded for the cache */
    size_t decoded[2];  /* in the same: a quantised past, as floats */
    size_t capacity;    /* of the presents */
    bool first_prompt;  /* there is no past, and the items may be padded on the right */
} group_plan;

/* ---- Positions ---- */

/* An item's tokens after this step. */
static int64_t total_of(const mf_step *step, size_t batch) {
    return mf_read_int(step->in[LAST_KEYS], batch) + 1;
}

/* An item's tokens before this step. */
static int64_t past_of(const mf_step *step, size_t batch) {
    const group_plan *plan = step->plan;
    if (step->in[QUERY_COUNTS])
        return total_of(step, batch) - mf_read_int(step->in[QUERY_COUNTS], batch);
    return plan->first_prompt ? 0 : total_of(step, batch) - (int64_t)plan->given[QUERY].dims.tokens;
}

/* How many of that many tokens the cache has dropped. When a sliding one is full, it drops all but
 * the window at once. */
static size_t evicted_of(const mf_step *step, int64_t tokens) {
    const group_params *params = step->params;
    const size_t capacity = ((const group_plan *)step->plan)->capacity;
    if (!params->slides || tokens <= (int64_t)capacity)
        return 0;
    return mf_round_up((size_t)tokens - capacity, capacity - (size_t)params->settings.before);
}

static mf_key_span span(const mf_step *step, size_t batch) {
    const int64_t past = past_of(step, batch), evicted = (int64_t)evicted_of(step, past);
    return (mf_key_span){0, total_of(step, batch) - evicted, past - evicted, (size_t)evicted};
}

/* Of a first prompt's position_ids, only the very first is read. */
static int64_t position_of(const mf_step *step, size_t batch, size_t token) {
    const group_plan *plan = step->plan;
    const mf_tensor *positions = step->in[POSITIONS];
    if (positions && !plan->first_prompt)
        return mf_read_int(positions, batch * plan->given[QUERY].dims.tokens + token);
    const int64_t first = positions ? mf_read_int(positions, 0) : past_of(step, batch);
    return (int64_t)((uint64_t)first + token);
}

/* ---- Loading ---- */

static minfer_status parse_cache(mf_parser *parser, group_params *params) {
    const char *const *kinds = MF_CHOICES("NONE", "PER_TENSOR", "PER_CHANNEL");
    const bool keys = mf_attribute_choice(parser, "k_quant_type", kinds) > 0;
    const bool values = mf_attribute_choice(parser, "v_quant_type", kinds) > 0;
    const int64_t bits = mf_attribute_int(parser, "kv_cache_bit_width", 8);
    MF_REQUIRE(keys == values, "k_quant_type and v_quant_type should both be NONE, or neither");
    MF_REQUIRE(!keys || bits == 4 || bits == 8, "kv_cache_bit_width is %" PRId64, bits);
    params->cache_bits = keys ? (size_t)bits : 0;
    params->slides = mf_attribute_flag(parser, "sliding_window_cache", false);
    MF_REQUIRE(!params->slides || params->settings.before >= 0,
               "sliding_window_cache needs a local_window_size");
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *data) {
    group_params *params = data;
    params->heads = mf_attribute_int(parser, "num_heads", 0);
    params->kv_heads = mf_attribute_int(parser, "kv_num_heads", 0);
    params->rotates = mf_attribute_flag(parser, "do_rotary", false);
    params->interleaved = mf_attribute_flag(parser, "rotary_interleaved", false);
    MF_REQUIRE(
        params->kv_heads > 0 && params->kv_heads <= params->heads && params->heads <= INT32_MAX,
        "num_heads is %" PRId64 " and kv_num_heads %" PRId64, params->heads, params->kv_heads);
    /* These only bear on inputs that are refused. */
    mf_ignore_attribute(parser, "qk_norm_epsilon");
    mf_ignore_attribute(parser, "q_norm_epsilon");
    mf_ignore_attribute(parser, "k_norm_epsilon");
    const bool causal = mf_attribute_flag(parser, "causal", true);
    const int64_t window = mf_attribute_int(parser, "local_window_size", -1);
    const int64_t scores = mf_attribute_int(parser, "qk_output", 0);
    MF_REQUIRE(causal || window <= 0, "local_window_size needs causal attention");
    MF_REQUIRE(scores >= 0 && scores <= 2, "qk_output is %" PRId64, scores);
    params->settings =
        (mf_attention){.merge_heads = true,
                       .scale = mf_attribute_float(parser, "scale", 0),
                       .softcap = mf_attribute_float(parser, "softcap", 0),
                       .before = window > 0 ? window - 1 : -1,
                       .after = causal ? 0 : -1,
                       .zero_rows = true,
                       .smooth = mf_attribute_int(parser, "smooth_softmax", 0) == 1,
                       .stage = scores == 2 ? MF_SCORES_NORMALIZED : MF_SCORES_MASKED,
                       .span = span};
    return parse_cache(parser, params);
}

static minfer_status type_cache(const mf_step *step, size_t which) {
    const size_t bits = ((const group_params *)step->params)->cache_bits;
    if (bits == 0)
        return mf_check_same_type(step, PAST_KEY + which, QUERY);
    MF_REQUIRE(step->in[KEY_SCALE + which], "a quantised cache needs k_scale and v_scale");
    const minfer_dtype dtype = bits == 4 ? MINFER_UINT8 : MINFER_INT8;
    if (step->out[MF_PRESENT_KEY + which])
        step->out[MF_PRESENT_KEY + which]->dtype = dtype;
    MF_TRY(mf_check_type(step, KEY_SCALE + which, MF_FLOATS));
    return mf_check_type(step, PAST_KEY + which, (mf_dtypes)1 << dtype);
}

static minfer_status types(const mf_step *step) {
    MF_REQUIRE(step->in[LAST_KEYS] && step->in[TOTAL],
               "seqlens_k and total_sequence_length are missing");
    if (step->in[QUERY_NORM] || step->in[KEY_NORM])
        return MF_UNSUPPORTED("q_norm_weight and k_norm_weight are not supported");
    if (step->out[MF_SCORES] && ((const group_params *)step->params)->slides)
        return MF_UNSUPPORTED("qk_output is not supported with sliding_window_cache");
    for (size_t i = KEY; i <= SINKS; i++)
        MF_TRY(i == PAST_KEY || i == PAST_VALUE ? type_cache(step, i - PAST_KEY)
               : i == LAST_KEYS || i == TOTAL   ? mf_check_type(step, i, MF_TYPE(INT32))
               : i == POSITIONS                 ? mf_check_type(step, i, MF_INDICES)
                                                : mf_check_same_type(step, i, QUERY));
    return mf_check_type(step, QUERY_COUNTS, MF_TYPE(INT32));
}

/* ---- Planning ---- */

/* A layer that shares another's cache has no keys or values of its own. */
static minfer_status view_operands(const mf_step *step, mf_heads views[3]) {
    const group_params *params = step->params;
    MF_TRY(mf_check_rank(step, QUERY, 3, 3));
    const size_t width = (size_t)step->in[QUERY]->dims[2];
    const size_t size = width / mf_narrow(params->heads + 2 * params->kv_heads);
    size_t first = 0;
    for (size_t i = 0; i < 3; i++) {
        const int64_t heads = i == QUERY ? params->heads : params->kv_heads;
        const mf_head_columns packed = {first, mf_narrow(heads), size, size};
        MF_TRY(step->in[KEY] ? mf_heads_of_input(step, i, heads, &views[i])
                             : mf_heads_in_columns(step->in[QUERY], packed, &views[i]));
        first += (size_t)heads * size;
    }
    const size_t keys = views[KEY].dims.tokens;
    MF_REQUIRE(keys == views[VALUE].dims.tokens && (keys == views[QUERY].dims.tokens || keys == 0),
               "the queries, keys and values should have as many tokens");
    MF_REQUIRE(step->in[KEY] || first == width, "%zu columns do not divide into the heads", width);
    return MINFER_OK;
}

static minfer_status check_rotation(const mf_step *step) {
    const group_plan *plan = step->plan;
    const mf_head_axes *q = &plan->given[QUERY].dims;
    const mf_tensor *cosines = step->in[COSINES], *sines = step->in[SINES];
    MF_REQUIRE(cosines && sines && cosines->rank == 2 && mf_same_shape(cosines, sines) &&
                   2 * (size_t)cosines->dims[1] <= q->head_dim,
               "do_rotary needs cosines and sines of [positions, at most half a head]");
    MF_REQUIRE(!step->in[POSITIONS] ||
                   (plan->first_prompt ? mf_count(step->in[POSITIONS]) > 0
                                       : mf_count(step->in[POSITIONS]) == q->batch * q->tokens),
               "there should be a position for each token");
    return MINFER_OK;
}

static bool is_staged(const group_params *params) {
    return params->slides || params->cache_bits > 0;
}

static mf_update updates(const mf_step *step, size_t output) {
    const group_params *params = step->params;
    if ((output != MF_PRESENT_KEY && output != MF_PRESENT_VALUE) || params->cache_bits > 0)
        return (mf_update){MF_REPLACES};
    return (mf_update){params->slides ? MF_OVERWRITES : MF_APPENDS,
                       PAST_KEY + output - MF_PRESENT_KEY};
}

/* Whether the queries, the keys or the values go through `prepare`. */
static bool is_prepared(const group_params *params, size_t index) {
    return (params->rotates && index != VALUE) || (params->cache_bits > 0 && index != QUERY);
}

/* Of the keys if `which` is 0, or else of the values. */
static mf_cache_format format_of(const mf_step *step, size_t which) {
    const mf_head_axes *dims = &((const group_plan *)step->plan)->given[KEY + which].dims;
    return (mf_cache_format){((const group_params *)step->params)->cache_bits, dims->heads,
                             dims->head_dim, step->in[KEY_SCALE + which]};
}

/* The cache as the engine sees it. `floats` is room for the description of a decoded past. */
static mf_cache_tensors cache_of(const mf_step *step, mf_tensor floats[2]) {
    const group_params *params = step->params;
    mf_cache_tensors cache = {0};
    for (size_t i = 0; i < 2; i++) {
        cache.past[i] = step->in[PAST_KEY + i];
        cache.present[i] = is_staged(params) ? NULL : step->out[MF_PRESENT_KEY + i];
        if (params->cache_bits > 0 && cache.past[i]) {
            floats[i] = *cache.past[i];
            floats[i].dtype = MINFER_FLOAT32;
            floats[i].dims[3] *= (int64_t)(8 / params->cache_bits);
            cache.past[i] = &floats[i];
        }
    }
    return cache;
}

static mf_cache_tensors unstaged_cache(const mf_step *step) {
    return (mf_cache_tensors){{step->in[PAST_KEY], step->in[PAST_VALUE]},
                              {step->out[MF_PRESENT_KEY], step->out[MF_PRESENT_VALUE]}};
}

static minfer_status plan_unstaged(mf_step *step) {
    group_plan *plan = step->plan;
    const mf_cache_tensors cache = unstaged_cache(step);
    if (!cache.past[0] || !cache.past[0]->writable || !cache.past[1] || !cache.past[1]->writable)
        return MINFER_OK;
    plan->unstaged = mf_pool_copy(step->pool, &plan->cached, 1, sizeof plan->cached);
    MF_ALLOCATED(plan->unstaged);
    return mf_plan_cached_attention(plan->unstaged, step, &cache, plan->capacity);
}

static minfer_status plan_cache(mf_step *step, size_t total) {
    const group_params *params = step->params;
    group_plan *plan = step->plan;
    MF_TRY(mf_check_rank(step, PAST_KEY, 4, 4));
    const size_t past = step->in[PAST_KEY] ? (size_t)step->in[PAST_KEY]->dims[2] : 0;
    plan->capacity = params->slides ? past : mf_max(total, past);
    MF_REQUIRE(!params->slides || (int64_t)past > params->settings.before,
               "a sliding cache of %zu tokens is shorter than local_window_size", past);
    if (params->slides)
        MF_TRY(plan_unstaged(step));
    mf_tensor floats[2];
    const mf_cache_tensors cache = cache_of(step, floats);
    const size_t overflow = params->slides ? plan->given[QUERY].dims.tokens : 0;
    MF_TRY(mf_plan_cached_attention(&plan->cached, step, &cache, plan->capacity + overflow));
    for (size_t i = 0; is_staged(params) && i < 2; i++) {
        const mf_cache_format format = format_of(step, i);
        MF_TRY(mf_shape_stored_cache(&format, plan->given[QUERY].dims.batch, plan->capacity,
                                     step->out[MF_PRESENT_KEY + i]));
        if (format.bits > 0)
            plan->decoded[i] =
                mf_reserve_floats(step, mf_heads_count(&plan->cached.caches[i].past));
    }
    if (step->out[MF_SCORES])
        mf_limit_keys(&plan->cached, total);
    mf_attention_shape_scores(&plan->cached.attention, step->out[MF_SCORES]);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const group_params *params = step->params;
    group_plan *plan = step->plan;
    mf_attention *attention = &plan->cached.attention;
    *attention = params->settings;
    MF_TRY(view_operands(step, plan->given));
    const mf_head_axes q = plan->given[QUERY].dims;
    const mf_tensor *counts = step->in[QUERY_COUNTS];
    const int64_t total = mf_count(step->in[TOTAL]) == 1 ? mf_read_int(step->in[TOTAL], 0) : 0;
    MF_REQUIRE(total > 0 && ((uint64_t)total >= q.tokens || (counts && params->slides)),
               "total_sequence_length should be one number, of at least %zu", q.tokens);
    MF_REQUIRE(mf_count(step->in[LAST_KEYS]) == q.batch, "seqlens_k should have %zu values",
               q.batch);
    MF_REQUIRE(!counts || mf_count(counts) == q.batch, "query_seqlens should have %zu values",
               q.batch);
    MF_REQUIRE(!step->in[SINKS] || mf_count(step->in[SINKS]) == q.heads,
               "head_sink should have %zu values", q.heads);
    plan->first_prompt = !counts && (uint64_t)total == q.tokens;
    if (params->rotates)
        MF_TRY(check_rotation(step));
    mf_heads *const views[3] = {&attention->q, &attention->k, &attention->v};
    for (size_t i = 0; i < 3; i++) {
        *views[i] = is_prepared(params, i) ? mf_dense_heads(plan->given[i].dims) : plan->given[i];
        if (is_prepared(params, i))
            plan->prepared[i] = mf_reserve_floats(step, mf_heads_count(views[i]));
    }
    MF_TRY(mf_attention_add_mask(attention, 0, step->in[SCORE_BIAS]));
    return plan_cache(step, mf_narrow(total));
}

/* ---- Running ---- */

/* Every worker checks them all, so that none waits at a barrier for one that has failed. */
static minfer_status check_positions(const mf_step *step) {
    const mf_cached_attention *plan = step->plan;
    const mf_head_axes *q = &plan->attention.q.dims;
    const size_t room = plan->attention.k.dims.tokens;
    const bool rotates = ((const group_params *)step->params)->rotates;
    for (size_t batch = 0; batch < q->batch; batch++) {
        const mf_key_span seen = span(step, batch);
        const int64_t added = seen.end - seen.position;
        MF_REQUIRE(!step->in[QUERY_COUNTS] || (uint64_t)added <= q->tokens,
                   "query_seqlens has %" PRId64 ", and there are %zu tokens", added, q->tokens);
        MF_REQUIRE(seen.position >= 0 && (uint64_t)seen.end <= room &&
                       (uint64_t)seen.position + q->tokens <= room &&
                       mf_kept_tokens(plan, seen) <= plan->caches[0].past.dims.tokens,
                   "seqlens_k has %" PRId64 ", which does not fit the cache",
                   total_of(step, batch) - 1);
        const size_t tokens = step->in[QUERY_COUNTS] ? (size_t)added : q->tokens;
        for (size_t token = 0; rotates && token < tokens; token++) {
            const int64_t position = position_of(step, batch, token);
            MF_REQUIRE(position >= 0 && position < step->in[COSINES]->dims[0],
                       "there are no cosines for position %" PRId64, position);
        }
    }
    return MINFER_OK;
}

/* Padding, whose position may lie outside the tables, is not rotated. */
static mf_rotation rotation_of(const mf_step *step, size_t batch, size_t token) {
    const mf_tensor *cosines = step->in[COSINES];
    const size_t pairs = (size_t)cosines->dims[1],
                 position = mf_narrow(position_of(step, batch, token));
    if (position >= (size_t)cosines->dims[0])
        return (mf_rotation){0};
    return (mf_rotation){(const float *)cosines->data + position * pairs,
                         (const float *)step->in[SINES]->data + position * pairs, pairs,
                         ((const group_params *)step->params)->interleaved};
}

/* Rotates queries and keys, and rounds keys and values to what a quantised cache can hold. */
static const float *prepare(const mf_step *step, size_t index, const float *in, mf_worker *worker) {
    const group_params *params = step->params;
    const group_plan *plan = step->plan;
    const mf_heads *given = &plan->given[index];
    const mf_head_axes *dims = &given->dims;
    const mf_cache_format format =
        index == QUERY ? (mf_cache_format){0} : format_of(step, index - KEY);
    float *out = (float *)step->shared + plan->prepared[index];
    const mf_range rows = mf_share(worker, dims->batch * dims->heads * dims->tokens);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const size_t token = row % dims->tokens, head = row / dims->tokens % dims->heads;
        const size_t batch = row / dims->tokens / dims->heads;
        const mf_rotation rotation =
            params->rotates && index != VALUE ? rotation_of(step, batch, token) : (mf_rotation){0};
        float *to = out + row * dims->head_dim;
        mf_rotate_head(&rotation, in + mf_heads_at(given, batch, head, token), to, dims->head_dim);
        if (format.bits > 0)
            mf_round_for_cache(&format, head, to);
    }
    return out;
}

/* Copies the tokens that stay from a staged cache to its output. */
static void store_present(const mf_step *step, size_t which, const mf_worker *worker) {
    const group_plan *plan = step->plan;
    const mf_heads *staged = &plan->cached.caches[which].present;
    const float *floats = (const float *)step->shared + plan->cached.present_offset[which];
    const mf_cache_format format = format_of(step, which);
    const mf_range heads = mf_share(worker, staged->dims.batch * staged->dims.heads);
    for (size_t i = heads.begin; i < heads.end; i++) {
        const size_t batch = i / staged->dims.heads;
        const size_t total = (size_t)total_of(step, batch), gone = evicted_of(step, (int64_t)total);
        const size_t first = gone - mf_min(span(step, batch).evicted, gone);
        mf_store_cache_head(&format, floats + mf_heads_at(staged, batch, i % format.heads, first),
                            total - gone, step->out[MF_PRESENT_KEY + which], i);
    }
}

/* Whether the new tokens of every item fit behind its past. */
static bool has_room(const mf_step *step) {
    const group_plan *plan = step->plan;
    const mf_head_axes *q = &plan->given[QUERY].dims;
    bool room = true;
    for (size_t batch = 0; batch < q->batch; batch++)
        room &= (uint64_t)span(step, batch).position + q->tokens <= plan->capacity;
    return room;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const group_params *params = step->params;
    const group_plan *plan = step->plan;
    MF_TRY(check_positions(step));
    const float *operands[3];
    for (size_t i = 0; i < 3; i++) {
        const float *given = step->in[step->in[KEY] ? i : QUERY]->data;
        operands[i] = is_prepared(params, i) ? prepare(step, i, given, worker) : given;
    }
    mf_tensor floats[2];
    const mf_cache_tensors cache = cache_of(step, floats);
    for (size_t i = 0; params->cache_bits > 0 && cache.past[0] && i < 2; i++) {
        const mf_cache_format format = format_of(step, i);
        floats[i].data = (float *)step->shared + plan->decoded[i];
        mf_decode_cache(&format, step->in[PAST_KEY + i], floats[i].data, worker);
    }
    /* With one token, a worker appends the very heads that it has rotated. */
    const mf_head_axes *q = &plan->given[QUERY].dims;
    if (params->cache_bits > 0 || (params->rotates && q->batch * q->tokens > 1))
        mf_barrier(worker);
    const mf_attention_data data = {operands[QUERY],
                                    operands[KEY],
                                    operands[VALUE],
                                    .masks = {mf_data_of(step->in[SCORE_BIAS])},
                                    .sinks = mf_data_of(step->in[SINKS]),
                                    .out = step->out[0]->data,
                                    .scores = mf_data_of(step->out[MF_SCORES])};
    if (plan->unstaged && has_room(step)) {
        const mf_cache_tensors in_place = unstaged_cache(step);
        mf_run_cached_attention(plan->unstaged, data, &in_place, step, worker);
        return MINFER_OK;
    }
    mf_run_cached_attention(&plan->cached, data, &cache, step, worker);
    for (size_t i = 0; is_staged(params) && i < 2; i++)
        if (step->out[MF_PRESENT_KEY + i])
            store_present(step, i, worker);
    return MINFER_OK;
}

const mf_op mf_op_group_query_attention = {
    .name = "GroupQueryAttention",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {1, INPUTS},
    .outputs = {1, MF_ATTENTION_OUTPUTS},
    .shape_inputs = MF_INPUT(TOTAL),
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(group_params),
    .plan_size = sizeof(group_plan),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
    .updates = updates,
};
