/* Walks a recurrent layer through time. */
#include "ops/recurrent/layer.h"

#include <string.h>

/* Some sequences of one direction, and the workers that share them. */
typedef struct walk {
    const mf_step *step;
    const mf_layer_params *params;
    const mf_layer_plan *plan;
    const char *packed;
    size_t direction;
    mf_range items, units; /* of the batch, and this worker's of the hidden units */
    mf_worker *worker;
} walk;

static size_t sums_of(const walk *w) {
    return w->plan->weights.matrices[MF_LAYER_PROJECTION].n;
}

static const float *part_of(const walk *w, enum mf_layer_input input, size_t first) {
    const mf_tensor *tensor = mf_step_input(w->step, input);
    return tensor ? (const float *)tensor->data + first : NULL;
}

static mf_matrix matrix_of(const walk *w, size_t direction, enum mf_layer_matrix which) {
    const mf_layer_weights *weights = &w->plan->weights;
    return (mf_matrix){w->packed + direction * weights->direction_bytes +
                       weights->matrices[which].start};
}

/* An item's row of one of the parts of the shared scratch. */
static float *row_of(const walk *w, size_t part, size_t width, size_t item) {
    return (float *)w->step->shared + part + (w->direction * w->plan->batch + item) * width;
}

/* Projections are in the order of the input's rows. */
static const float *projection_of(const walk *w, size_t time, size_t item) {
    const mf_layer_plan *plan = w->plan;
    const size_t row =
        w->params->batch_first ? item * plan->times + time : time * plan->batch + item;
    return (const float *)w->step->shared +
           (w->direction * plan->times * plan->batch + row) * sums_of(w);
}

static void project(const walk *w, mf_worker *worker) {
    const mf_gemm *gemm = &w->plan->products[MF_LAYER_PROJECTION];
    for (mf_gemm_task task = {0}; mf_gemm_next(gemm, worker, &task);) {
        mf_gemm_operands operands = {
            .a = {part_of(w, MF_LAYER_X, task.rows.begin * gemm->k), gemm->k * sizeof(float)},
            .b = matrix_of(w, task.batch, MF_LAYER_PROJECTION),
            .c = (float *)w->step->shared + (task.batch * gemm->m + task.rows.begin) * gemm->n,
            .c_stride = gemm->n * sizeof(float),
            .epilogue = MF_PLAIN_SUM,
        };
        operands.epilogue.bias = part_of(w, MF_LAYER_BIAS, task.batch * 2 * gemm->n);
        mf_gemm_compute(gemm, &task, &operands, NULL);
    }
}

/* Multiplies the rows of a part of the scratch into the gates' sums, and waits for all of them. */
static void multiply(const walk *w, enum mf_layer_matrix which, size_t part, size_t time) {
    const mf_gemm *gemm = &w->plan->products[which];
    const size_t sums = sums_of(w), first = which == MF_LAYER_LAST_GATE ? sums - gemm->n : 0;
    mf_gemm_operands operands = {
        .a = {row_of(w, part, gemm->k, w->items.begin), gemm->k * sizeof(float)},
        .b = matrix_of(w, w->direction, which),
        .c = row_of(w, w->plan->gates, sums, w->items.begin) + first,
        .c_stride = sums * sizeof(float),
        .epilogue = MF_PLAIN_SUM,
    };
    operands.epilogue.bias = part_of(w, MF_LAYER_BIAS, (2 * w->direction + 1) * sums + first);
    if (which == MF_LAYER_GATES) {
        operands.epilogue.addend = projection_of(w, time, w->items.begin);
        operands.epilogue.addend_stride =
            (w->params->batch_first ? w->plan->times : 1) * sums * sizeof(float);
    }
    const mf_range panels = mf_share(w->worker, gemm->panels);
    for (mf_gemm_task task = {.panel = panels.begin, .rows = w->items}; task.panel < panels.end;
         task.panel++)
        mf_gemm_compute(gemm, &task, &operands, NULL);
    mf_barrier(w->worker);
}

static bool has_time(const walk *w, size_t item, size_t time) {
    const mf_tensor *lengths = mf_step_input(w->step, MF_LAYER_LENGTHS);
    return !lengths || (int64_t)time < mf_read_int(lengths, item);
}

static void each_cell(const walk *w, size_t time, void (*apply)(const mf_cell *cell)) {
    const size_t hidden = w->plan->weights.hidden, first = w->units.begin;
    for (size_t item = w->items.begin; item < w->items.end; item++)
        if (has_time(w, item, time))
            apply(&(mf_cell){
                .kernels = w->step->kernels,
                .rules = &w->params->rules,
                .direction = w->direction,
                .hidden = hidden,
                .count = w->units.end - first,
                .gates = row_of(w, w->plan->gates, sums_of(w), item) + first,
                .projected = projection_of(w, time, item) + first,
                .peepholes = part_of(w, MF_LAYER_PEEPHOLES, w->direction * 3 * hidden + first),
                .state = row_of(w, w->plan->states, hidden, item) + first,
                .extra = row_of(w, w->plan->extras, hidden, item) + first,
            });
    mf_barrier(w->worker);
}

/* Where an item's row starts in a tensor of `times` states. */
static size_t place_of(const walk *w, size_t item, size_t time, size_t times) {
    const size_t directions = w->params->directions;
    const size_t row = w->params->batch_first
                           ? (item * times + time) * directions + w->direction
                           : (time * directions + w->direction) * w->plan->batch + item;
    return row * w->plan->weights.hidden;
}

/* Copies this worker's units of a row; null stands for zeros. */
static void copy_units(const walk *w, const float *from, float *to) {
    const size_t first = w->units.begin, bytes = (w->units.end - first) * sizeof(float);
    if (from)
        memcpy(to + first, from + first, bytes);
    else
        memset(to + first, 0, bytes);
}

/* Writes a part of the scratch to an output. A sequence that has ended gives zeros. */
static void emit(const walk *w, size_t output, size_t part, size_t time, size_t times) {
    const mf_tensor *out = output < w->step->out_count ? w->step->out[output] : NULL;
    for (size_t item = w->items.begin; out && item < w->items.end; item++)
        copy_units(w,
                   has_time(w, item, time) ? row_of(w, part, w->plan->weights.hidden, item) : NULL,
                   (float *)out->data + place_of(w, item, time, times));
}

static void walk_through_time(const walk *w) {
    const mf_layer_plan *plan = w->plan;
    const mf_cell_rules *rules = &w->params->rules;
    for (size_t item = w->items.begin; item < w->items.end; item++) {
        const size_t place = place_of(w, item, 0, 1), hidden = plan->weights.hidden;
        copy_units(w, part_of(w, MF_LAYER_STATE, place), row_of(w, plan->states, hidden, item));
        copy_units(w, part_of(w, MF_LAYER_MEMORY, place), row_of(w, plan->extras, hidden, item));
    }
    mf_barrier(w->worker);
    for (size_t i = 0; i < plan->times; i++) {
        const size_t time = w->params->reverse || w->direction == 1 ? plan->times - 1 - i : i;
        multiply(w, MF_LAYER_GATES, plan->states, time);
        if (rules->kind == MF_CELL_GRU) {
            if (!rules->resets_product)
                each_cell(w, time, mf_reset_cell);
            multiply(w, MF_LAYER_LAST_GATE, rules->resets_product ? plan->states : plan->extras,
                     time);
        }
        each_cell(w, time, mf_update_cell);
        emit(w, 0, plan->states, time, plan->times);
    }
    emit(w, 1, plan->states, 0, 1);
    emit(w, 2, plan->extras, 0, 1);
}

static minfer_status check_lengths(const mf_step *step, size_t times) {
    const mf_tensor *lengths = mf_step_input(step, MF_LAYER_LENGTHS);
    for (size_t i = 0; lengths && i < mf_count(lengths); i++)
        MF_REQUIRE((size_t)mf_read_int(lengths, i) <= times,
                   "sequence_lens has %" PRId64 ", but the input has %zu steps",
                   mf_read_int(lengths, i), times);
    return MINFER_OK;
}

minfer_status mf_run_layer(const mf_step *step, mf_worker *worker) {
    const mf_layer_params *params = step->params;
    const mf_layer_plan *plan = step->plan;
    MF_TRY(check_lengths(step, plan->times));
    walk w = {step, params, plan, params->packed,
              .worker = plan->together ? worker : MF_SOLO(NULL)};
    if (!params->packed) {
        float *packed = (float *)step->shared + plan->packed;
        mf_pack_layer(worker,
                      &(mf_layer_packing){step->kernels, &plan->weights, params->directions,
                                          step->in[MF_LAYER_W], step->in[MF_LAYER_R], packed});
        w.packed = (const char *)packed;
    }
    project(&w, worker);
    mf_barrier(worker);

    w.units = mf_share_by(w.worker, plan->weights.hidden, MF_CACHE_LINE / sizeof(float));
    const size_t all = params->directions * plan->batch;
    const mf_range own = plan->together ? (mf_range){0, all} : mf_share(worker, all);
    for (size_t at = own.begin; at < own.end; at += w.items.end - w.items.begin) {
        w.direction = at / plan->batch;
        w.items =
            (mf_range){at % plan->batch, mf_min(own.end - w.direction * plan->batch, plan->batch)};
        walk_through_time(&w);
    }
    return MINFER_OK;
}
