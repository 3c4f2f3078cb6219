/* Attention for a few queries, as a decoder has at each token. Its time is that of reading the KV
 * cache, so a task is one block of one head's keys and values, for all queries of the heads that
 * share it. Each query gets a partial result from each block:
 *
 *     m = the largest score      s = sum of exp(score - m)      o = sum of exp(score - m) x value
 *
 * A second stage rescales those to the largest m, and adds them in the blocks' order. Blocks start
 * at multiples of MF_KV_BLOCK, so a result depends on neither the threads nor the cache's room. */
#include "ops/attention/scores.h"

#include "ops/engines/vectors.h"

#include <math.h>
#include <string.h>

enum {
    LARGEST,
    SUM,
    HEADER /* the floats before o in a partial result */
};

typedef struct decoding {
    mf_masking masking;
    const mf_step *step;
    size_t group_rows; /* the queries of all heads that share a head of keys */
    size_t blocks;     /* that any item's queries see, from `first_block` on */
    size_t first_block;
    float *partials;                 /* [batch, heads, queries, blocks, HEADER + head_dim] */
    float *queries, *scores, *mixed; /* the worker's, of MF_KV_QUERIES rows each */
} decoding;

static size_t worker_floats(const mf_attention *attention) {
    return mf_narrow((uint64_t)MF_KV_QUERIES *
                     (attention->q.dims.head_dim + MF_KV_BLOCK + attention->v.dims.head_dim));
}

void mf_plan_decoding(mf_attention *attention, mf_step *step) {
    const mf_heads *q = &attention->q, *k = &attention->k, *v = &attention->v;
    const bool gives_scores = step->out_count > MF_SCORES && step->out[MF_SCORES];
    attention->decodes = !gives_scores &&
                         q->dims.tokens <= step->kernels->tuning[MF_TUNE_ATTENTION_FEW_QUERIES] &&
                         k->dims.heads == v->dims.heads && q->strides.head_dim == 1 &&
                         k->strides.head_dim == 1 && v->strides.head_dim == 1 &&
                         k->dims.head_dim % MF_KV_GRAIN == 0 && v->dims.head_dim % MF_KV_GRAIN == 0;
    if (!attention->decodes)
        return;
    const size_t rows = attention->out.dims.batch * q->dims.heads * q->dims.tokens;
    const size_t partials = mf_times(rows, mf_divide_up(k->dims.tokens, MF_KV_BLOCK));
    attention->partials =
        mf_take_shared(step, mf_times(partials, (HEADER + v->dims.head_dim) * sizeof(float)));
    step->worker_bytes =
        mf_narrow((uint64_t)(worker_floats(attention) + (size_t)MF_ATTENTION_MASKS * MF_KV_BLOCK) *
                  sizeof(float));
    step->kernel = "decoding";
}

/* Rows are counted over the batch, the heads and the queries. */
static float *partial_of(const decoding *job, size_t row, size_t block) {
    const size_t floats = HEADER + job->masking.attention->v.dims.head_dim;
    return job->partials + (row * job->blocks + block) * floats;
}

static mf_range overlap(mf_range a, mf_range b) {
    const size_t begin = mf_min(mf_max(a.begin, b.begin), b.end);
    return (mf_range){begin, mf_max(mf_min(a.end, b.end), begin)};
}

/* The keys that any query of an item sees. */
static mf_range keys_seen(const mf_attention *attention, const mf_key_span *span) {
    return (mf_range){mf_visible_keys(attention, span, 0).begin,
                      mf_visible_keys(attention, span, attention->q.dims.tokens - 1).end};
}

static mf_kv_block block_of(const mf_heads *view, const void *data, size_t batch, size_t head,
                            mf_range keys) {
    const void *first = mf_token_at(view, data, batch, head, keys.begin).data;
    return (mf_kv_block){.data = first,
                         .stride = view->strides.tokens * (view->halves ? 2 : 4),
                         .tokens = keys.end - keys.begin,
                         .head_dim = view->dims.head_dim,
                         .halves = view->halves,
                         .next = first};
}

/* Turns one query's scores for the block's `keys` into exponentials, and notes m and s. */
static void exponentiate(const decoding *job, const mf_score_row *row, mf_range keys, float *scores,
                         float *partial) {
    const mf_attention *attention = job->masking.attention;
    const mf_kernels *kernels = job->masking.kernels;
    const size_t count = row->keys.end - row->keys.begin;
    float *seen = scores + (row->keys.begin - keys.begin);
    partial[LARGEST] = -INFINITY;
    partial[SUM] = 0;
    if (count > 0) {
        mf_binary_scalar(kernels, MF_BINARY_MULTIPLY, seen, attention->scale, seen, count);
        if (attention->softcap > 0)
            mf_scaled_tanh(kernels, seen, count, 1 / attention->softcap, attention->softcap);
        mf_apply_masks(&job->masking, 0, row, seen);
        const float largest = partial[LARGEST] = kernels->rows.largest(seen, count);
        partial[SUM] =
            kernels->rows.exponentials(seen, seen, count, largest == -INFINITY ? 0 : largest, 1);
    }
    mf_fill_scores(scores, 0, row->keys.begin - keys.begin, 0);
    mf_fill_scores(scores, row->keys.end - keys.begin, keys.end - keys.begin, 0);
}

/* `group` counts the heads of keys over the batch. */
static void attend_to_block(const decoding *job, size_t group, size_t block) {
    const mf_attention *attention = job->masking.attention;
    const mf_attention_data *data = job->masking.data;
    const mf_decoding_kernels *kernels = &job->masking.kernels->decoding;
    const mf_head_axes *q = &attention->q.dims;
    const size_t batch = group / attention->k.dims.heads, head = group % attention->k.dims.heads;
    const size_t start = (job->first_block + block) * MF_KV_BLOCK,
                 width = attention->v.dims.head_dim;
    const mf_key_span span = mf_span_of(attention, job->step, batch);
    const mf_range seen = keys_seen(attention, &span);
    const mf_range keys = overlap(seen, (mf_range){start, start + MF_KV_BLOCK});
    mf_kv_block k = block_of(&attention->k, data->k, batch, head, keys);
    mf_kv_block v = block_of(&attention->v, data->v, batch, head, keys);
    k.next = v.data;
    v.next = keys.end < seen.end
                 ? mf_token_at(&attention->k, data->k, batch, head, keys.end).data
                 : mf_token_at(&attention->k, data->k, batch,
                               head + (head + 1 < attention->k.dims.heads), seen.begin)
                       .data;
    for (size_t first = 0; first < job->group_rows; first += MF_KV_QUERIES) {
        const size_t count = mf_min(job->group_rows - first, MF_KV_QUERIES);
        mf_score_row rows[MF_KV_QUERIES];
        for (size_t i = 0; i < count; i++) {
            const size_t row = head * job->group_rows + first + i, query = row % q->tokens;
            rows[i] = (mf_score_row){batch, row / q->tokens, query,
                                     overlap(mf_visible_keys(attention, &span, query), keys),
                                     span.evicted};
            memcpy(job->queries + i * q->head_dim,
                   data->q + mf_heads_at(&attention->q, batch, rows[i].head, query),
                   q->head_dim * sizeof(float));
        }
        kernels->score_keys(job->queries, count, &k, job->scores);
        const size_t first_row = group * job->group_rows + first;
        for (size_t i = 0; i < count; i++)
            exponentiate(job, &rows[i], keys, job->scores + i * MF_KV_BLOCK,
                         partial_of(job, first_row + i, block));
        kernels->mix_values(job->scores, count, &v, job->mixed);
        for (size_t i = 0; i < count; i++)
            memcpy(partial_of(job, first_row + i, block) + HEADER, job->mixed + i * width,
                   width * sizeof(float));
    }
}

static void combine(const decoding *job, size_t row) {
    const mf_attention *attention = job->masking.attention;
    const mf_attention_data *data = job->masking.data;
    const mf_kernels *kernels = job->masking.kernels;
    const mf_head_axes *dims = &attention->out.dims;
    const size_t query = row % dims->tokens, head = row / dims->tokens % dims->heads;
    const size_t batch = row / dims->tokens / dims->heads;
    const float sink = data->sinks ? data->sinks[head] : attention->smooth ? 0 : -INFINITY;
    float largest = sink, *out = data->out + mf_heads_at(&attention->out, batch, head, query);
    for (size_t block = 0; block < job->blocks; block++)
        largest = fmaxf(largest, partial_of(job, row, block)[LARGEST]);
    memset(out, 0, dims->head_dim * sizeof(float));
    if (largest == -INFINITY) {
        const mf_key_span span = mf_span_of(attention, job->step, batch);
        const mf_range seen = mf_visible_keys(attention, &span, query);
        if (attention->zero_rows || seen.begin == seen.end)
            return;
    }
    float sum = sink == -INFINITY ? 0 : expf(sink - largest);
    for (size_t block = 0; block < job->blocks; block++) {
        float *partial = partial_of(job, row, block), *mixed = partial + HEADER;
        const float weight = expf(partial[LARGEST] - largest);
        sum += weight * partial[SUM];
        mf_binary_scalar(kernels, MF_BINARY_MULTIPLY, mixed, weight, mixed, dims->head_dim);
        mf_binary_floats(kernels, MF_BINARY_ADD, out, mixed, out, dims->head_dim);
    }
    mf_binary_scalar(kernels, MF_BINARY_MULTIPLY, out, 1 / sum, out, dims->head_dim);
}

void mf_run_decoding(const mf_attention *attention, const mf_attention_data *data,
                     const mf_step *step, mf_worker *worker) {
    const mf_head_axes *dims = &attention->out.dims;
    const size_t groups = dims->batch * attention->k.dims.heads, floats = worker_floats(attention);
    float *scratch = memset(worker->scratch, 0, floats * sizeof(float));
    decoding job = {
        .masking = mf_begin_masking(attention, data, step->kernels, scratch + floats, MF_KV_BLOCK),
        .step = step,
        .group_rows = dims->heads / attention->k.dims.heads * dims->tokens,
        .first_block = SIZE_MAX,
        .partials = (float *)((char *)step->shared + attention->partials),
        .scores = scratch,
        .queries = scratch + (size_t)MF_KV_QUERIES * MF_KV_BLOCK,
        .mixed = scratch + floats - MF_KV_QUERIES * dims->head_dim};
    if (job.group_rows == 0)
        return;
    size_t end = 0;
    for (size_t batch = 0; batch < dims->batch; batch++) {
        const mf_key_span span = mf_span_of(attention, step, batch);
        const mf_range seen = keys_seen(attention, &span);
        job.first_block = mf_min(job.first_block, seen.begin / MF_KV_BLOCK);
        end = mf_max(end, mf_divide_up(seen.end, MF_KV_BLOCK));
    }
    job.blocks = end - mf_min(job.first_block, end);
    for (size_t task; job.blocks > 0 && mf_claim(worker, groups * job.blocks, &task);) {
        attend_to_block(&job, task / job.blocks, task % job.blocks);
        for (size_t i = 0; job.blocks == 1 && i < job.group_rows; i++)
            combine(&job, task * job.group_rows + i);
    }
    if (job.blocks == 1)
        return;
    mf_barrier(worker);
    const mf_range rows = mf_share(worker, groups * job.group_rows);
    for (size_t row = rows.begin; row < rows.end; row++)
        combine(&job, row);
}
