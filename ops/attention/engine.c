/* The attention engine. A task takes a block of one head's queries through three stages:
 *
 *     scores = scale x Q K^T      P = softmax(scores + masks)      out = P V */
#include "ops/attention/scores.h"

#include "backends/gemm/gemm.h"
#include "ops/engines/vectors.h"

#include <math.h>

/* ---- Planning ---- */

/* Where the parts of a worker's scratch start, in bytes. The scores come first. `fills` is for
 * mf_begin_masking, and `factors` has 1 / sum for each query. */
typedef struct scratch_layout {
    size_t fills, factors, queries, keys, values, total;
} scratch_layout;

static size_t matrix_bytes(size_t rows, size_t columns) {
    return mf_round_up(mf_times(mf_times(rows, columns), sizeof(float)), MF_CACHE_LINE);
}

static scratch_layout lay_out_scratch(const mf_attention *attention, const mf_ukernel *ukernel) {
    const size_t rows = attention->block_rows, head_dim = attention->q.dims.head_dim;
    const size_t keys = attention->packs ? attention->k.dims.tokens : 0;
    scratch_layout parts = {.fills = matrix_bytes(rows, attention->score_stride)};
    parts.factors = parts.fills + matrix_bytes(MF_ATTENTION_MASKS, attention->score_stride);
    parts.queries = mf_narrow(parts.factors + matrix_bytes(rows, 1));
    parts.keys = mf_narrow(parts.queries + matrix_bytes(rows, head_dim));
    parts.values = parts.keys + mf_round_up(mf_panel_bytes(ukernel, head_dim, keys), MF_CACHE_LINE);
    parts.total = parts.values + mf_panel_bytes(ukernel, keys, attention->v.dims.head_dim);
    return parts;
}

minfer_status mf_attention_add_mask(mf_attention *attention, size_t index, const mf_tensor *mask) {
    if (!mask)
        return MINFER_OK;
    MF_REQUIRE(mask->rank <= 4, "the mask has the shape %s, with more than 4 dimensions",
               mf_shape_text(mask).text);
    mf_attention_mask *added = &attention->masks[index];
    added->dtype = mask->dtype;
    added->view = mf_heads_along(mask, NULL);
    added->view.strides.head_dim = added->view.dims.head_dim != 1;
    return MINFER_OK;
}

static bool broadcasts(size_t length, size_t to) {
    return length == 1 || length == to;
}

static minfer_status check_views(const mf_attention *attention, size_t batch) {
    const mf_head_axes *q = &attention->q.dims, *k = &attention->k.dims, *v = &attention->v.dims;
    MF_REQUIRE(broadcasts(q->batch, batch) && broadcasts(k->batch, batch) &&
                   broadcasts(v->batch, batch),
               "the queries, keys and values have batches of %zu, %zu and %zu", q->batch, k->batch,
               v->batch);
    MF_REQUIRE(k->heads > 0 && v->heads > 0 && q->heads % k->heads == 0 && q->heads % v->heads == 0,
               "%zu query heads cannot share %zu key heads and %zu value heads", q->heads, k->heads,
               v->heads);
    MF_REQUIRE(q->head_dim == k->head_dim, "a query has %zu elements, but a key has %zu",
               q->head_dim, k->head_dim);
    MF_REQUIRE(k->tokens == v->tokens, "there are %zu keys, but %zu values", k->tokens, v->tokens);
    for (size_t i = 0; i < MF_ATTENTION_MASKS; i++) {
        const mf_head_axes *mask = &attention->masks[i].view.dims;
        const bool repeats =
            attention->masks[i].repeats && mask->batch > 0 && batch % mask->batch == 0;
        MF_REQUIRE(attention->masks[i].dtype == MINFER_UNDEFINED ||
                       ((broadcasts(mask->batch, batch) || repeats) &&
                        broadcasts(mask->heads, q->heads) && broadcasts(mask->tokens, q->tokens)),
                   "a mask of shape %zux%zux%zux%zu does not fit scores of %zux%zux%zux%zu",
                   mask->batch, mask->heads, mask->tokens, mask->head_dim, batch, q->heads,
                   q->tokens, k->tokens);
    }
    return MINFER_OK;
}

static size_t broadcast_batch(const mf_attention *attention) {
    const mf_attention_mask *mask = &attention->masks[0];
    const mf_heads *views[] = {&attention->q, &attention->k, &attention->v,
                               mask->dtype && !mask->repeats ? &mask->view : NULL};
    for (size_t i = 0; i < MF_COUNT_OF(views); i++)
        if (views[i] && views[i]->dims.batch != 1)
            return views[i]->dims.batch;
    return 1;
}

static minfer_status plan_output(mf_attention *attention, size_t batch, mf_tensor *out) {
    const size_t heads = attention->q.dims.heads, head_dim = attention->v.dims.head_dim;
    attention->out =
        mf_dense_heads((mf_head_axes){batch, heads, attention->q.dims.tokens, head_dim});
    mf_shape_like_heads(out, &attention->out);
    MF_TRY(mf_check_shape(out));
    if (attention->merge_heads) {
        mf_copy_shape(
            out, &(mf_tensor){.rank = 3,
                              .dims = {out->dims[0], out->dims[2], (int64_t)(heads * head_dim)}});
        attention->out.strides.heads = head_dim;
        attention->out.strides.tokens = heads * head_dim;
    }
    return MINFER_OK;
}

minfer_status mf_attention_plan(mf_attention *attention, mf_step *step) {
    const size_t batch = broadcast_batch(attention);
    MF_TRY(check_views(attention, batch));
    MF_TRY(plan_output(attention, batch, step->out[0]));

    const mf_head_axes *q = &attention->q.dims, *v = &attention->v.dims;
    const size_t *tuning = step->kernels->tuning;
    const size_t blocks = mf_max(mf_divide_up(q->tokens, tuning[MF_TUNE_ATTENTION_ROWS]), 1);
    attention->block_rows =
        mf_round_up(mf_max(mf_divide_up(q->tokens, blocks), 1), step->kernels->gemm.f32.height);
    attention->score_stride = mf_odd_cache_lines(v->tokens * sizeof(float)) / sizeof(float);
    attention->packs = q->tokens > tuning[MF_TUNE_ATTENTION_FEW_QUERIES] || attention->k.halves ||
                       attention->v.halves || attention->v.strides.head_dim != 1 ||
                       (attention->k.strides.head_dim != 1 && attention->k.strides.tokens != 1);
    step->worker_bytes = lay_out_scratch(attention, &step->kernels->gemm.f32).total;
    step->flops = 2 * (double)batch * (double)q->heads * (double)q->tokens * (double)v->tokens *
                  (double)(q->head_dim + v->head_dim);
    step->kernel = attention->packs ? "fused" : "few queries";
    if (MF_HAS_DECODING)
        mf_plan_decoding(attention, step);
    return MINFER_OK;
}

void mf_attention_shape_scores(const mf_attention *attention, mf_tensor *scores) {
    mf_heads view = attention->out;
    view.dims.head_dim = attention->k.dims.tokens;
    mf_shape_like_heads(scores, &view);
}

/* ---- The softmax, with the cap and the masks before it ---- */

typedef struct attention_task {
    const mf_attention *attention;
    const mf_attention_data *data;
    const mf_kernels *kernels;
    size_t batch, head;
    mf_range rows;
    mf_key_span span;
    mf_range keys;         /* those that any of the rows sees */
    bool mask_in_epilogue; /* the first product's epilogue adds mask 0 */

    float *scores; /* a row for each query, indexed by key */
    mf_masking masking;
} attention_task;

/* Sets the scores of the task's keys that lie outside `seen`. */
static void fill_unseen(const attention_task *task, float *row, mf_range seen, float value) {
    mf_fill_scores(row, task->keys.begin, seen.begin, value);
    mf_fill_scores(row, seen.end, task->keys.end, value);
}

/* Writes a query's scores, times `factor`, to the operator's output if it wants them at this stage.
 * A task then has all keys. */
static void copy_out_scores(const attention_task *task, mf_score_stage stage, size_t query,
                            const float *row, float factor) {
    const mf_attention *attention = task->attention;
    if (!task->data->scores || attention->stage != stage)
        return;
    const mf_head_axes *dims = &attention->out.dims;
    const size_t index = (task->batch * dims->heads + task->head) * dims->tokens + query;
    mf_binary_scalar(task->kernels, MF_BINARY_MULTIPLY, row, factor,
                     task->data->scores + index * task->keys.end, task->keys.end);
}

/* Replaces the scores by their exponentials, less the largest, and gives 1 / sum. */
static float exponentiate(const attention_task *task, float *row, size_t count) {
    const mf_row_kernels *kernels = &task->kernels->rows;
    const float sink = task->data->sinks         ? task->data->sinks[task->head]
                       : task->attention->smooth ? 0
                                                 : -INFINITY;
    const float largest = count > 0 ? kernels->largest(row, count) : -INFINITY;
    const float shift = sink > largest ? sink : largest;
    if (count == 0 || (shift == -INFINITY && task->attention->zero_rows)) {
        mf_fill_scores(row, 0, count, 0);
        return 0;
    }
    const float sum = kernels->exponentials(row, row, count, shift, 1);
    return 1 / (sink == -INFINITY ? sum : sum + expf(sink - shift));
}

static float softmax_row(const attention_task *task, size_t query) {
    const mf_attention *attention = task->attention;
    const mf_range seen = mf_visible_keys(attention, &task->span, query);
    float *row = task->scores + (query - task->rows.begin) * attention->score_stride;
    copy_out_scores(task, MF_SCORES_SCALED, query, row, 1);
    if (attention->softcap > 0)
        mf_scaled_tanh(task->kernels, row + task->keys.begin, task->keys.end - task->keys.begin,
                       1 / attention->softcap, attention->softcap);
    copy_out_scores(task, MF_SCORES_CAPPED, query, row, 1);
    mf_apply_masks(&task->masking, task->mask_in_epilogue,
                   &(mf_score_row){task->batch, task->head, query, seen, task->span.evicted},
                   row + seen.begin);
    if (task->data->scores) {
        fill_unseen(task, row, seen, attention->unseen_score);
        copy_out_scores(task, MF_SCORES_MASKED, query, row, 1);
    }
    const float factor = exponentiate(task, row + seen.begin, seen.end - seen.begin);
    fill_unseen(task, row, seen, 0);
    copy_out_scores(task, MF_SCORES_NORMALIZED, query, row, factor);
    return factor;
}

/* Whether every query sees the task's keys, from the first on, and only the softmax is left. */
static bool is_plain(const attention_task *task) {
    const mf_attention *attention = task->attention;
    bool plain = attention->before < 0 && attention->after < 0 && !(attention->softcap > 0) &&
                 !task->data->scores && !task->data->sinks && !attention->smooth &&
                 task->keys.begin == 0 && task->keys.end > 0;
    for (size_t i = task->mask_in_epilogue; i < MF_ATTENTION_MASKS; i++)
        plain &= attention->masks[i].dtype == MINFER_UNDEFINED;
    return plain;
}

/* Turns each query's scores into exponentials. Dividing them by their sum is left until after the
 * second product, whose rows are shorter, so this gives 1 / sum for each query. */
static void softmax(const attention_task *task, float *factors) {
    const mf_range rows = task->rows;
    if (is_plain(task) &&
        task->kernels->rows.exponentiate_rows(task->scores, task->attention->score_stride,
                                              rows.end - rows.begin, task->keys.end, factors))
        return;
    for (size_t query = rows.begin; query < rows.end; query++)
        factors[query - rows.begin] = softmax_row(task, query);
}

/* ---- The two products ---- */

/* The B of a product: a head's keys as head_dim x keys, or its values as keys x head_dim. */
typedef struct operand {
    mf_matrix matrix;
    size_t k;
    mf_panels panels;
    void *packed;            /* in the worker's scratch */
    const void *packed_from; /* the head that is there */
} operand;

/* The task's head of the keys or the values, which a group of query heads may share, as tokens x
 * head_dim. */
static mf_matrix head_of(const attention_task *task, const mf_heads *view, const void *data) {
    const size_t group = task->attention->q.dims.heads / view->dims.heads;
    const mf_elements head = mf_token_at(view, data, task->batch, task->head / group, 0);
    return (mf_matrix){head.data, head.dtype, view->strides.tokens, view->strides.head_dim};
}

/* Multiplies by these rows and columns of `b`, which is packed first unless it has been already. */
static void multiply(const attention_task *task, mf_strip *strip, operand *b, mf_range rows,
                     mf_range columns) {
    const mf_kernels *kernels = task->kernels;
    strip->depth = rows.end - rows.begin;
    if (!task->attention->packs) {
        strip->columns = columns.end - columns.begin;
        strip->b = mf_submatrix(b->matrix, rows.begin, columns.begin).data;
        strip->b_stride = b->matrix.row_stride * sizeof(float);
        mf_multiply_plain(kernels, strip);
        return;
    }
    strip->ukernel = &kernels->gemm.f32;
    if (b->packed_from != b->matrix.data)
        mf_pack(MF_SOLO(NULL), &(mf_packing){kernels, strip->ukernel, b->matrix, b->k, b->panels.n,
                                             .packed = b->packed});
    b->packed_from = b->matrix.data;
    strip->height = mf_tile_height(strip->ukernel, strip->rows);
    strip->blocks = 1;
    mf_multiply_panels(strip, &b->panels, b->packed, rows.begin, columns);
}

/* The task's queries as dense rows. If they are stored otherwise, they are copied to `stage`. */
static mf_rows locate_queries(const attention_task *task, float *stage) {
    const mf_heads *q = &task->attention->q;
    const float *first = task->data->q + mf_heads_at(q, task->batch, task->head, task->rows.begin);
    if (q->strides.head_dim == 1)
        return (mf_rows){first, q->strides.tokens * sizeof(float)};
    mf_read_matrix(task->kernels,
                   (mf_matrix){first, MINFER_FLOAT32, q->strides.tokens, q->strides.head_dim},
                   task->rows.end - task->rows.begin, q->dims.head_dim, stage, q->dims.head_dim);
    return (mf_rows){stage, q->dims.head_dim * sizeof(float)};
}

static void multiply_keys(const attention_task *task, mf_rows queries, operand *keys) {
    const mf_attention *attention = task->attention;
    const mf_heads *k = &attention->k, *mask = &attention->masks[0].view;
    const mf_matrix head = head_of(task, k, task->data->k);
    keys->matrix = (mf_matrix){head.data, head.dtype, head.column_stride, head.row_stride};
    /* A packed panel can be entered only at a whole vector. */
    mf_range columns = task->keys;
    columns.begin -= attention->packs ? columns.begin % keys->panels.lanes : 0;
    const size_t rows = task->rows.end - task->rows.begin;
    float *scores = task->scores + columns.begin;
    if (!attention->packs && k->strides.head_dim == 1) {
        /* Each key is dense, so its score is a dot product. */
        for (size_t row = 0; row < rows; row++)
            task->kernels->rows.dots(
                (const float *)queries.data + row * queries.stride / sizeof(float),
                mf_submatrix(keys->matrix, 0, columns.begin).data, k->strides.tokens, keys->k,
                scores + row * attention->score_stride, columns.end - columns.begin,
                attention->scale);
        return;
    }
    mf_strip strip = {.rows = rows,
                      .a = queries,
                      .c = scores,
                      .c_stride = attention->score_stride * sizeof(float),
                      .epilogue = {.scale = attention->scale, .addend_scale = 1}};
    if (task->mask_in_epilogue) {
        strip.epilogue.addend =
            (const float *)task->data->masks[0] + task->span.evicted + columns.begin +
            mf_mask_at(&attention->masks[0], task->batch, task->head, task->rows.begin);
        strip.epilogue.addend_stride = mask->strides.tokens * sizeof(float);
    }
    multiply(task, &strip, keys, (mf_range){0, keys->k}, columns);
}

static void multiply_values(const attention_task *task, operand *values, const float *factors) {
    const mf_attention *attention = task->attention;
    const mf_heads *v = &attention->v;
    const size_t stride = attention->out.strides.tokens;
    float *out =
        task->data->out + mf_heads_at(&attention->out, task->batch, task->head, task->rows.begin);
    values->matrix = head_of(task, v, task->data->v);
    mf_strip strip = {
        .rows = task->rows.end - task->rows.begin,
        .a = {task->scores + task->keys.begin, attention->score_stride * sizeof(float)},
        .c = out,
        .c_stride = stride * sizeof(float),
        .epilogue = MF_PLAIN_SUM};
    multiply(task, &strip, values, task->keys, (mf_range){0, v->dims.head_dim});
    task->kernels->rows.scale_rows(out, stride, strip.rows, v->dims.head_dim, factors);
}

/* ---- Tasks ---- */

void mf_attention_run(const mf_attention *attention, const mf_attention_data *data,
                      const mf_step *step, mf_worker *worker) {
    if (MF_HAS_DECODING && attention->decodes) {
        mf_run_decoding(attention, data, step, worker);
        return;
    }
    const mf_ukernel *ukernel = &step->kernels->gemm.f32;
    const scratch_layout parts = lay_out_scratch(attention, ukernel);
    const mf_head_axes *k = &attention->k.dims, *v = &attention->v.dims;
    char *scratch = worker->scratch;
    float *factors = (float *)(scratch + parts.factors);
    operand keys = {
        .k = k->head_dim, mf_packed_panels(ukernel, k->head_dim, k->tokens), scratch + parts.keys};
    operand values = {
        .k = v->tokens, mf_packed_panels(ukernel, v->tokens, v->head_dim), scratch + parts.values};
    const mf_attention_mask *mask = &attention->masks[0];
    attention_task task = {
        .attention = attention,
        .data = data,
        .kernels = step->kernels,
        .mask_in_epilogue = attention->packs && mask->dtype == MINFER_FLOAT32 &&
                            mask->view.strides.head_dim && !(attention->softcap > 0) &&
                            !data->scores,
        .scores = worker->scratch,
        .masking = mf_begin_masking(attention, data, step->kernels,
                                    (float *)(scratch + parts.fills), k->tokens),
    };

    const mf_head_axes *dims = &attention->out.dims;
    const size_t blocks = mf_divide_up(dims->tokens, attention->block_rows);
    for (size_t index; mf_claim(worker, dims->batch * dims->heads * blocks, &index);) {
        const size_t first = index % blocks * attention->block_rows;
        task.batch = index / blocks / dims->heads;
        task.head = index / blocks % dims->heads;
        task.rows = (mf_range){first, mf_min(first + attention->block_rows, dims->tokens)};
        task.span = mf_span_of(attention, step, task.batch);
        task.keys = data->scores
                        ? (mf_range){0, attention->k.dims.tokens}
                        : (mf_range){mf_visible_keys(attention, &task.span, first).begin,
                                     mf_visible_keys(attention, &task.span, task.rows.end - 1).end};
        multiply_keys(&task, locate_queries(&task, (float *)(scratch + parts.queries)), &keys);
        softmax(&task, factors);
        multiply_values(&task, &values, factors);
    }
}
