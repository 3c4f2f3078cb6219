/* RNN, GRU and LSTM. One GEMM projects the inputs of all time steps. Each time step then multiplies
 * the state by the recurrent weights, and updates the cells (cells.h).
 *
 * Where there are enough sequences, each worker takes whole ones and needs no barrier. Otherwise,
 * if the weights are large, all workers take part in each time step, each with its own panels.
 *
 * com.microsoft's DynamicQuantizeLSTM has 8-bit weights, stored transposed. Its input is quantised
 * with one scale, and so is the whole batch's state at each time step. */
#include "ops/quantize/dynamic.h"
#include "ops/recurrent/cells.h"
#include "ops/recurrent/state_product.h"
#include "ops/registry.h"

#include <string.h>

enum {
    /* From this size of a direction's recurrent weights on, sharing each time step among the
     * workers is worth the barriers. */
    SHARED_BYTES = 512 << 10
};

enum rnn_input {
    RNN_X,
    RNN_W,
    RNN_R,
    RNN_BIAS,
    RNN_LENGTHS,
    RNN_HIDDEN_STATE,
    RNN_CELL_STATE,
    RNN_PEEPHOLES,
    RNN_W_SCALE, /* each scale is followed by its zero point */
    RNN_R_SCALE = RNN_W_SCALE + 2,
    RNN_INPUTS = RNN_R_SCALE + 2,
};

/* A direction's weights: W, which projects the input, and R, which multiplies the state. GRU's R is
 * split, because the reset gate must be applied before its last gate is multiplied. */
enum rnn_matrix {
    RNN_PROJECTION,
    RNN_GATES,
    RNN_LAST_GATE,
    RNN_MATRICES,
};

/* Their sizes, and where they lie in the packed form. */
typedef struct rnn_weights {
    size_t input_size, hidden;
    struct {
        size_t k, n, start;
    } matrices[RNN_MATRICES];
    size_t direction_bytes;
    const mf_ukernel *ukernel;
} rnn_weights;

typedef struct rnn_params {
    mf_cell_rules rules;
    size_t directions;
    bool reverse, batch_first, quantized;
    int64_t hidden; /* as the attribute has it, or 0 */
    rnn_weights weights;
    const void *packed; /* null if the weights are not constants */
} rnn_params;

typedef struct rnn_plan {
    rnn_weights weights;
    size_t time_steps, batch;
    mf_gemm gemms[RNN_MATRICES];
    bool together; /* all workers take part in each time step */
    /* The offsets, in floats, of the arrays that follow the projections in the shared scratch. The
     * first three have a row for each direction and sequence; `extras` is mf_cell's `extra`. The
     * last holds weights that are not constant. */
    size_t gates, states, extras, packed;
} rnn_plan;

typedef struct rnn_packing {
    const mf_kernels *kernels;
    const rnn_weights *weights;
    size_t directions;
    const mf_tensor *w, *r;
    void *packed;
} rnn_packing;

/* ---- Loading and planning ---- */

static minfer_status parse(mf_parser *parser, void *data) {
    rnn_params *params = data;
    const int direction =
        mf_attribute_choice(parser, "direction", MF_CHOICES("forward", "reverse", "bidirectional"));
    params->reverse = direction == 1;
    params->directions = direction == 2 ? 2 : 1;
    params->batch_first = mf_attribute_flag(parser, "layout", false);
    params->hidden = mf_attribute_int(parser, "hidden_size", 0);
    params->quantized = parser->operation->op->domain == MF_DOMAIN_MICROSOFT;
    params->rules.kind = *(const mf_cell_kind *)parser->operation->op->variant;
    return mf_parse_cell(parser, params->directions, &params->rules);
}

static minfer_status types(const mf_step *step) {
    const bool quantized = ((const rnn_params *)step->params)->quantized;
    for (size_t i = quantized ? RNN_BIAS : 1; i < mf_min(step->in_count, RNN_W_SCALE); i++)
        MF_TRY(i == RNN_LENGTHS ? mf_check_type(step, i, MF_INDICES)
                                : mf_check_same_type(step, i, 0));
    for (size_t w = RNN_W, i = RNN_W_SCALE; quantized && w <= RNN_R; w++, i += 2) {
        MF_REQUIRE(step->in[i] && step->in[i + 1], "input %zu is missing", i + !!step->in[i]);
        MF_TRY(mf_check_type(step, w, MF_BYTE_QUANTS));
        MF_TRY(mf_check_type(step, i, MF_FLOATS));
        MF_TRY(mf_check_same_type(step, i + 1, w));
    }
    return MINFER_OK;
}

static minfer_status check_shape(const mf_tensor *tensor, const char *name,
                                 const mf_tensor *wanted) {
    MF_REQUIRE(!tensor || mf_same_shape(tensor, wanted), "%s has the shape %s, and should have %s",
               name, mf_shape_text(tensor).text, mf_shape_text(wanted).text);
    return MINFER_OK;
}

#define SHAPE(...)                                                                                 \
    (&(mf_tensor){.rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                      \
                  .dims = {__VA_ARGS__}})

static minfer_status lay_out_weights(const rnn_params *params, const mf_kernels *kernels,
                                     mf_tensor *const *in, rnn_weights *weights) {
    const mf_tensor *w = in[RNN_W], *r = in[RNN_R];
    const int inner = params->quantized ? 1 : 2;
    MF_REQUIRE(w->rank == 3 && r->rank == 3 && r->dims[inner] > 0,
               "W and R have the shapes %s and %s, and should be [directions, %s]",
               mf_shape_text(w).text, mf_shape_text(r).text,
               params->quantized ? "size, gates x hidden" : "gates x hidden, size");
    const int64_t hidden = r->dims[inner], rows = params->rules.kind * hidden;
    MF_REQUIRE(params->hidden == 0 || params->hidden == hidden,
               "hidden_size is %" PRId64 ", but R has the shape %s", params->hidden,
               mf_shape_text(r).text);
    for (size_t i = RNN_W; i <= RNN_R; i++) {
        mf_tensor *wanted = SHAPE((int64_t)params->directions, rows, rows);
        wanted->dims[inner] = in[i]->dims[inner];
        MF_TRY(check_shape(in[i], i == RNN_W ? "W" : "R", wanted));
    }
    const size_t input_size = (size_t)w->dims[inner], units = (size_t)hidden, all = (size_t)rows;
    const size_t last_gate = params->rules.kind == MF_CELL_GRU ? units : 0;
    *weights = (rnn_weights){
        input_size, units, {{input_size, all}, {units, all - last_gate}, {units, last_gate}}};
    const mf_ukernel *ukernel = weights->ukernel =
        params->quantized ? mf_integer_ukernel(kernels, MINFER_UINT8) : &kernels->gemm.f32;
    for (size_t i = 0; i < RNN_MATRICES; i++) {
        weights->matrices[i].start = weights->direction_bytes;
        /* The sums of 8-bit weights take one more row. */
        const size_t depth = mf_depth(ukernel, weights->matrices[i].k) + params->quantized;
        weights->direction_bytes += mf_panel_bytes(ukernel, depth, weights->matrices[i].n);
    }
    return MINFER_OK;
}

/* An mf_job, whose context is an rnn_packing. It ends with a barrier. */
static void pack_weights(mf_worker *worker, void *packing) {
    const rnn_packing *layer = packing;
    const rnn_weights *weights = layer->weights;
    const size_t rows = weights->matrices[RNN_PROJECTION].n;
    for (size_t direction = 0; direction < layer->directions; direction++)
        for (size_t i = 0; i < RNN_MATRICES; i++) {
            const mf_tensor *from = i == RNN_PROJECTION ? layer->w : layer->r;
            const size_t k = weights->matrices[i].k, n = weights->matrices[i].n;
            const size_t first = direction * rows + (i == RNN_LAST_GATE ? rows - n : 0);
            const mf_matrix all = {from->data, from->dtype, 1, k};
            char *to = (char *)layer->packed + direction * weights->direction_bytes +
                       weights->matrices[i].start;
            const mf_matrix quants = {mf_element(from, direction * k * n), from->dtype, n, 1};
            if (mf_ukernel_is_integer(weights->ukernel))
                mf_pack_integer_weights(worker,
                                        &(mf_integer_weights){layer->kernels, weights->ukernel,
                                                              quants, n > 0, k, n, to});
            else
                mf_pack(worker, &(mf_packing){layer->kernels, weights->ukernel,
                                              mf_submatrix(all, 0, first), k, n, .packed = to});
            mf_barrier(worker);
        }
}

static minfer_status pack(mf_packer *packer, void *data) {
    rnn_params *params = data;
    const mf_tensor *w = packer->in[RNN_W], *r = packer->in[RNN_R];
    if (!w->data || !r->data)
        return MINFER_OK;
    MF_TRY(lay_out_weights(params, packer->kernels, packer->in, &params->weights));
    void *packed = mf_pool_block(
        packer->weights, mf_narrow((uint64_t)params->directions * params->weights.direction_bytes));
    MF_ALLOCATED(packed);
    mf_team_run(
        packer->team, pack_weights,
        &(rnn_packing){packer->kernels, &params->weights, params->directions, w, r, packed});
    params->packed = packed;
    packer->consumed = MF_INPUT(RNN_W) | MF_INPUT(RNN_R);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const rnn_params *params = step->params;
    rnn_plan *plan = step->plan;
    plan->weights = params->weights;
    if (!params->packed)
        MF_TRY(lay_out_weights(params, step->kernels, step->in, &plan->weights));
    MF_TRY(mf_check_rank(step, RNN_X, 3, 3));
    const mf_tensor *x = step->in[RNN_X];
    const int64_t time_steps = x->dims[params->batch_first], batch = x->dims[!params->batch_first];
    const int64_t directions = (int64_t)params->directions, hidden = (int64_t)plan->weights.hidden;
    const mf_tensor *state =
        params->batch_first ? SHAPE(batch, directions, hidden) : SHAPE(directions, batch, hidden);
    const mf_tensor *all = params->batch_first ? SHAPE(batch, time_steps, directions, hidden)
                                               : SHAPE(time_steps, directions, batch, hidden);
    MF_TRY(check_shape(x, "X", SHAPE(x->dims[0], x->dims[1], (int64_t)plan->weights.input_size)));
    MF_TRY(check_shape(mf_step_input(step, RNN_BIAS), "B",
                       SHAPE(directions, 2 * hidden * params->rules.kind)));
    MF_TRY(check_shape(mf_step_input(step, RNN_LENGTHS), "sequence_lens", SHAPE(batch)));
    MF_TRY(check_shape(mf_step_input(step, RNN_HIDDEN_STATE), "initial_h", state));
    MF_TRY(check_shape(mf_step_input(step, RNN_CELL_STATE), "initial_c", state));
    MF_TRY(check_shape(mf_step_input(step, RNN_PEEPHOLES), "P", SHAPE(directions, 3 * hidden)));
    for (size_t i = RNN_W_SCALE; params->quantized && i < RNN_INPUTS; i++)
        MF_TRY(
            check_shape(step->in[i], i % 2 ? "a zero point" : "a scale",
                        step->in[i]->rank < 2 ? SHAPE(directions) : SHAPE(directions, 4 * hidden)));
    for (size_t i = 0; i < step->out_count; i++)
        if (step->out[i])
            mf_copy_shape(step->out[i], i == 0 ? all : state);
    plan->time_steps = (size_t)time_steps;
    plan->batch = (size_t)batch;
    return MINFER_OK;
}

static size_t whole_cache_lines(size_t rows, size_t floats) {
    return mf_round_up(mf_times(rows, floats), MF_CACHE_LINE / sizeof(float));
}

static minfer_status plan_layer(mf_step *step) {
    const rnn_params *params = step->params;
    rnn_plan *plan = step->plan;
    const rnn_weights *weights = &plan->weights;
    const size_t count = params->directions * plan->batch, hidden = weights->hidden;
    const size_t gate_units = params->rules.kind * hidden;
    for (size_t i = 0; i < RNN_MATRICES; i++) {
        const bool projects = i == RNN_PROJECTION;
        plan->gemms[i] = (mf_gemm){.kernels = step->kernels,
                                   .ukernel = weights->ukernel,
                                   .batch = projects ? params->directions : 1,
                                   .m = projects ? plan->time_steps * plan->batch : plan->batch,
                                   .n = weights->matrices[i].n,
                                   .k = weights->matrices[i].k,
                                   .packed = true};
        mf_gemm_plan(&plan->gemms[i], step->threads);
        if (params->quantized)
            step->worker_bytes =
                mf_max(step->worker_bytes, mf_dynamic_product_bytes(&plan->gemms[i]));
    }
    /* Sequences that share a scale cannot be divided among the workers, so all of them count. */
    const size_t each = params->quantized ? plan->batch : sizeof(float);
    plan->together =
        params->directions < step->threads && mf_times(gate_units * hidden, each) >= SHARED_BYTES;
    plan->gates = whole_cache_lines(mf_times(count, plan->time_steps), gate_units);
    plan->states = plan->gates + whole_cache_lines(count, gate_units);
    plan->extras = plan->states + whole_cache_lines(count, hidden);
    plan->packed = plan->extras + whole_cache_lines(count, hidden);
    step->shared_bytes =
        mf_narrow((uint64_t)plan->packed * sizeof(float) +
                  (params->packed ? 0 : (uint64_t)params->directions * weights->direction_bytes));
    step->flops = 2 * (double)count * (double)plan->time_steps * (double)gate_units *
                  (double)(weights->input_size + hidden);
    return MINFER_OK;
}

/* ---- Running ---- */

/* Some sequences of one direction, and the workers that share them. */
typedef struct sequences {
    const mf_step *step;
    const rnn_params *params;
    const rnn_plan *plan;
    const char *packed;
    size_t direction;
    mf_range items, units; /* of the batch, and this worker's of the hidden units */
    mf_worker *worker;
    mf_dynamic_product *dynamic; /* null unless the weights are quantised */
} sequences;

static size_t gate_columns(const sequences *s) {
    return s->plan->weights.matrices[RNN_PROJECTION].n;
}

static const float *input_at(const sequences *s, enum rnn_input input, size_t first) {
    const mf_tensor *tensor = mf_step_input(s->step, input);
    return tensor ? (const float *)tensor->data + first : NULL;
}

static const void *matrix_of(const sequences *s, size_t direction, enum rnn_matrix which) {
    const rnn_weights *weights = &s->plan->weights;
    return s->packed + direction * weights->direction_bytes + weights->matrices[which].start;
}

/* An item's row in the array that starts at this offset of the shared scratch. */
static float *row_of(const sequences *s, size_t array, size_t input_size, size_t item) {
    return (float *)s->step->shared + array + (s->direction * s->plan->batch + item) * input_size;
}

/* Projections are in the order of the input's rows. */
static const float *projection_of(const sequences *s, size_t time, size_t item) {
    const rnn_plan *plan = s->plan;
    const size_t row =
        s->params->batch_first ? item * plan->time_steps + time : time * plan->batch + item;
    return (const float *)s->step->shared +
           (s->direction * plan->time_steps * plan->batch + row) * gate_columns(s);
}

static void quantize_rows(const sequences *s, size_t direction, enum rnn_matrix which,
                          const float *rows) {
    mf_tensor *const *scales = s->step->in + (which == RNN_PROJECTION ? RNN_W_SCALE : RNN_R_SCALE);
    *s->dynamic = (mf_dynamic_product){
        &s->plan->gemms[which],         scales[0],          scales[1], direction,
        matrix_of(s, direction, which), s->dynamic->scratch};
    mf_quantize_rows(s->dynamic, rows);
}

static void project(const sequences *s, mf_worker *worker) {
    const mf_gemm *gemm = &s->plan->gemms[RNN_PROJECTION];
    for (mf_gemm_task task = {0}; mf_gemm_next(gemm, worker, &task);) {
        mf_gemm_operands operands = {
            .a = {input_at(s, RNN_X, task.rows.begin * gemm->k), gemm->k * sizeof(float)},
            .b = matrix_of(s, task.batch, RNN_PROJECTION),
            .c = (float *)s->step->shared + (task.batch * gemm->m + task.rows.begin) * gemm->n,
            .c_stride = gemm->n * sizeof(float),
            .epilogue = MF_PLAIN_SUM,
        };
        operands.epilogue.bias = input_at(s, RNN_BIAS, task.batch * 2 * gemm->n);
        if (s->dynamic && s->dynamic->packed != operands.b)
            quantize_rows(s, task.batch, RNN_PROJECTION, input_at(s, RNN_X, 0));
        if (s->dynamic)
            mf_use_quantized_rows(s->dynamic, task.rows, &operands);
        mf_gemm_compute(gemm, &task, &operands, NULL);
    }
}

/* Multiplies the rows of an array in the scratch by recurrent weights, which gives the gates' sums,
 * and waits for the other workers. */
static void multiply(const sequences *s, enum rnn_matrix which, size_t array, size_t time) {
    const mf_gemm *gemm = &s->plan->gemms[which];
    const size_t gate_units = gate_columns(s),
                 first = which == RNN_LAST_GATE ? gate_units - gemm->n : 0;
    mf_gemm_operands operands = {
        .a = {row_of(s, array, gemm->k, s->items.begin), gemm->k * sizeof(float)},
        .b = matrix_of(s, s->direction, which),
        .c = row_of(s, s->plan->gates, gate_units, s->items.begin) + first,
        .c_stride = gate_units * sizeof(float),
        .epilogue = MF_PLAIN_SUM,
    };
    operands.epilogue.bias = input_at(s, RNN_BIAS, (2 * s->direction + 1) * gate_units + first);
    if (which == RNN_GATES) {
        operands.epilogue.addend = projection_of(s, time, s->items.begin);
        operands.epilogue.addend_stride =
            (s->params->batch_first ? s->plan->time_steps : 1) * gate_units * sizeof(float);
    }
    if (s->dynamic) {
        quantize_rows(s, s->direction, which, operands.a.data);
        mf_use_quantized_rows(s->dynamic, s->items, &operands);
    }
    mf_multiply_state(gemm, &operands, s->items, s->worker, time % 2);
    mf_barrier(s->worker);
}

static bool is_running(const sequences *s, size_t item, size_t time) {
    const mf_tensor *lengths = mf_step_input(s->step, RNN_LENGTHS);
    return !lengths || (int64_t)time < mf_read_int(lengths, item);
}

static void each_cell(const sequences *s, size_t time, void (*apply)(const mf_cell *cell)) {
    const size_t hidden = s->plan->weights.hidden, first = s->units.begin;
    for (size_t item = s->items.begin; item < s->items.end; item++)
        if (is_running(s, item, time))
            apply(&(mf_cell){
                .kernels = s->step->kernels,
                .rules = &s->params->rules,
                .direction = s->direction,
                .hidden = hidden,
                .count = s->units.end - first,
                .gates = row_of(s, s->plan->gates, gate_columns(s), item) + first,
                .projected = projection_of(s, time, item) + first,
                .peepholes = input_at(s, RNN_PEEPHOLES, s->direction * 3 * hidden + first),
                .state = row_of(s, s->plan->states, hidden, item) + first,
                .extra = row_of(s, s->plan->extras, hidden, item) + first,
            });
    mf_barrier(s->worker);
}

/* Where an item's row starts in an input or output that holds the states of `time_steps` steps. */
static size_t state_offset(const sequences *s, size_t item, size_t time, size_t time_steps) {
    const size_t directions = s->params->directions;
    const size_t row = s->params->batch_first
                           ? (item * time_steps + time) * directions + s->direction
                           : (time * directions + s->direction) * s->plan->batch + item;
    return row * s->plan->weights.hidden;
}

/* Copies this worker's units of a row; null stands for zeros. */
static void copy_units(const sequences *s, const float *from, float *to) {
    const size_t first = s->units.begin, bytes = (s->units.end - first) * sizeof(float);
    if (from)
        memcpy(to + first, from + first, bytes);
    else
        memset(to + first, 0, bytes);
}

/* Writes an array in the scratch to an output. A sequence that has ended gives zeros. */
static void emit(const sequences *s, size_t output, size_t array, size_t time, size_t time_steps) {
    const mf_tensor *out = output < s->step->out_count ? s->step->out[output] : NULL;
    for (size_t item = s->items.begin; out && item < s->items.end; item++)
        copy_units(
            s, is_running(s, item, time) ? row_of(s, array, s->plan->weights.hidden, item) : NULL,
            (float *)out->data + state_offset(s, item, time, time_steps));
}

static void run_time_steps(const sequences *s) {
    const rnn_plan *plan = s->plan;
    const mf_cell_rules *rules = &s->params->rules;
    for (size_t item = s->items.begin; item < s->items.end; item++) {
        const size_t row = state_offset(s, item, 0, 1), hidden = plan->weights.hidden;
        copy_units(s, input_at(s, RNN_HIDDEN_STATE, row), row_of(s, plan->states, hidden, item));
        copy_units(s, input_at(s, RNN_CELL_STATE, row), row_of(s, plan->extras, hidden, item));
    }
    mf_barrier(s->worker);
    for (size_t i = 0; i < plan->time_steps; i++) {
        const size_t time = s->params->reverse || s->direction == 1 ? plan->time_steps - 1 - i : i;
        multiply(s, RNN_GATES, plan->states, time);
        if (rules->kind == MF_CELL_GRU) {
            if (!rules->linear_before_reset)
                each_cell(s, time, mf_reset_cell);
            multiply(s, RNN_LAST_GATE, rules->linear_before_reset ? plan->states : plan->extras,
                     time);
        }
        each_cell(s, time, mf_update_cell);
        emit(s, 0, plan->states, time, plan->time_steps);
    }
    emit(s, 1, plan->states, 0, 1);
    emit(s, 2, plan->extras, 0, 1);
}

static minfer_status check_lengths(const mf_step *step, size_t time_steps) {
    const mf_tensor *lengths = mf_step_input(step, RNN_LENGTHS);
    for (size_t i = 0; lengths && i < mf_count(lengths); i++)
        MF_REQUIRE((uint64_t)mf_read_int(lengths, i) <= time_steps,
                   "sequence_lens has %" PRId64 ", but the input has %zu steps",
                   mf_read_int(lengths, i), time_steps);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const rnn_params *params = step->params;
    const rnn_plan *plan = step->plan;
    MF_TRY(check_lengths(step, plan->time_steps));
    sequences s = {step, params, plan, params->packed,
                   .worker = plan->together ? worker : MF_SOLO(NULL)};
    mf_dynamic_product dynamic = {.scratch = worker->scratch};
    s.dynamic = params->quantized ? &dynamic : NULL;
    if (!params->packed) {
        float *packed = (float *)step->shared + plan->packed;
        pack_weights(worker, &(rnn_packing){step->kernels, &plan->weights, params->directions,
                                            step->in[RNN_W], step->in[RNN_R], packed});
        s.packed = (const char *)packed;
    }
    project(&s, worker);
    mf_barrier(worker);

    s.units = mf_share_by(s.worker, plan->weights.hidden, MF_CACHE_LINE / sizeof(float));
    const size_t all = params->directions * plan->batch;
    const size_t grain = params->quantized ? mf_max(plan->batch, 1) : 1;
    const mf_range own = plan->together ? (mf_range){0, all} : mf_share_by(worker, all, grain);
    for (size_t at = own.begin; at < own.end; at += s.items.end - s.items.begin) {
        s.direction = at / plan->batch;
        s.items =
            (mf_range){at % plan->batch, mf_min(own.end - s.direction * plan->batch, plan->batch)};
        run_time_steps(&s);
    }
    return MINFER_OK;
}

#define RECURRENT(kind)                                                                            \
    .since = 1, .accepts = MF_FLOATS, .computes = MF_TYPE(FLOAT32),                                \
    .params_size = sizeof(rnn_params), .plan_size = sizeof(rnn_plan),                              \
    .variant = &(const mf_cell_kind){kind}, .parse = parse, .types = types, .infer = infer,        \
    .plan = plan_layer, .run = run, .pack = pack

const mf_op mf_op_rnn = {
    .name = "RNN", .inputs = {3, 6}, .outputs = {0, 2}, RECURRENT(MF_CELL_RNN)};
const mf_op mf_op_gru = {
    .name = "GRU", .inputs = {3, 6}, .outputs = {0, 2}, RECURRENT(MF_CELL_GRU)};
const mf_op mf_op_lstm = {
    .name = "LSTM", .inputs = {3, 8}, .outputs = {0, 3}, RECURRENT(MF_CELL_LSTM)};
const mf_op mf_op_dynamic_quantize_lstm = {.name = "DynamicQuantizeLSTM",
                                           .domain = MF_DOMAIN_MICROSOFT,
                                           .inputs = {3, RNN_INPUTS},
                                           .outputs = {0, 3},
                                           RECURRENT(MF_CELL_LSTM)};
