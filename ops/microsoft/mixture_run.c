/* Computes a mixture of experts, in stages with barriers between them:
 *
 *     route     each token chooses its experts
 *     sort      the slots by expert, and cut each expert's into blocks of rows
 *     gather    a copy of the token for each slot
 *     multiply  by UP and LINEAR; a task is one block by one panel of its expert's weights
 *     activate
 *     multiply  by DOWN
 *     combine   each token's results, in the order of its choices
 *
 * An expert that no token chooses has no block, so its weights are never read. */
#include "ops/engines/vectors.h"
#include "ops/microsoft/mixture.h"

#include <math.h>
#include <string.h>

/* Each token has `chosen` of them. */
typedef struct choice {
    size_t expert, slot;
    float weight;
} choice;

typedef struct block {
    size_t expert;
    mf_range slots;
} block;

typedef struct block_list {
    size_t count;
    block items[];
} block_list;

minfer_status mf_plan_mixture(mf_step *step) {
    const mf_mixture_params *params = step->params;
    mf_mixture_plan *plan = step->plan;
    const size_t count = plan->experts[MF_UP].count;
    plan->block_rows = SIZE_MAX;
    for (size_t i = 0; i < plan->projections; i++) {
        const mf_experts *experts = &plan->experts[i];
        plan->gemms[i] = mf_plan_expert_gemm(experts, step->kernels, mf_max(plan->tokens, 1));
        plan->block_rows = mf_min(plan->block_rows, plan->gemms[i].block_rows);
        if (!params->packed[i])
            plan->packed[i] = mf_take_shared(step, mf_times(count, experts->bytes));
        plan->staged[i] = mf_take_shared(step, mf_times(plan->slots, experts->row_bytes));
        plan->results[i] = mf_take_shared(step, mf_times(plan->slots, experts->n * sizeof(float)));
        step->flops += 2 * (double)plan->slots * (double)experts->k * (double)experts->n;
    }
    const size_t blocks = count + plan->slots / plan->block_rows;
    plan->choices = mf_take_shared(step, mf_times(plan->slots, sizeof(choice)));
    plan->counts = mf_take_shared(step, count * sizeof(size_t));
    plan->blocks = mf_take_shared(step, sizeof(block_list) + mf_times(blocks, sizeof(block)));
    step->worker_bytes = 2 * plan->experts[MF_DOWN].k * sizeof(float);
    step->kernel = !plan->experts[MF_UP].quantized ? "packed"
                   : params->formats[MF_UP].rounds ? "int16"
                                                   : "float32";
    return MINFER_OK;
}

static void *in_shared(const mf_step *step, size_t offset) {
    return (char *)step->shared + offset;
}

static char *staged_row(const mf_step *step, mf_projection which, size_t slot) {
    const mf_mixture_plan *plan = step->plan;
    return in_shared(step, plan->staged[which] + slot * plan->experts[which].row_bytes);
}

static float *result_row(const mf_step *step, mf_projection which, size_t slot) {
    const mf_mixture_plan *plan = step->plan;
    return (float *)in_shared(step, plan->results[which]) + slot * plan->experts[which].n;
}

/* ---- Routing ---- */

/* The best first, by insertion. Among equal scores the later expert wins, as in ONNX Runtime. */
static void choose(const float *scores, size_t count, choice *best, size_t wanted) {
    for (size_t expert = 0; expert < count; expert++) {
        size_t place = mf_min(expert, wanted);
        for (; place > 0 && scores[expert] >= scores[best[place - 1].expert]; place--)
            if (place < wanted)
                best[place] = best[place - 1];
        if (place < wanted)
            best[place].expert = expert;
    }
}

/* The weights are the softmax of the scores, unless they are given. */
static void route(const mf_step *step, size_t token) {
    const mf_mixture_params *params = step->params;
    const mf_mixture_plan *plan = step->plan;
    const size_t count = plan->experts[MF_UP].count;
    const mf_tensor *given = mf_step_input(step, MF_MIXTURE_ROUTER_WEIGHTS);
    const float *scores = (const float *)step->in[MF_MIXTURE_SCORES]->data + token * count;
    choice *best = (choice *)in_shared(step, plan->choices) + token * params->chosen;
    choose(scores, count, best, params->chosen);
    const float highest = scores[best[0].expert];
    float sum = 0;
    for (choice *c = best; c < best + params->chosen; c++) {
        c->weight = given ? ((const float *)given->data)[token * count + c->expert]
                          : expf(scores[c->expert] - highest);
        sum += c->weight;
    }
    if (given && (!params->normalizes || sum == 0))
        return;
    if (!given && !params->softmax_over_chosen) {
        sum = 0;
        for (size_t expert = 0; expert < count; expert++)
            sum += expf(scores[expert] - highest);
    }
    for (choice *c = best; c < best + params->chosen; c++)
        c->weight /= sum;
}

/* A counting sort. */
static void sort_slots(const mf_step *step) {
    const mf_mixture_plan *plan = step->plan;
    const size_t count = plan->experts[MF_UP].count;
    choice *choices = in_shared(step, plan->choices);
    size_t *next = memset(in_shared(step, plan->counts), 0, count * sizeof *next);
    block_list *blocks = in_shared(step, plan->blocks);
    for (size_t i = 0; i < plan->slots; i++)
        next[choices[i].expert]++;
    blocks->count = 0;
    for (size_t expert = 0, first = 0; expert < count; expert++) {
        const size_t rows = next[expert], parts = mf_divide_up(rows, plan->block_rows);
        for (size_t i = 0; i < parts; i++) {
            const mf_range part = mf_part(rows, parts, i);
            blocks->items[blocks->count++] =
                (block){expert, {first + part.begin, first + part.end}};
        }
        next[expert] = first;
        first += rows;
    }
    for (size_t i = 0; i < plan->slots; i++)
        choices[i].slot = next[choices[i].expert]++;
}

static void gather(const mf_step *step, size_t token) {
    const mf_mixture_plan *plan = step->plan;
    const size_t chosen = ((const mf_mixture_params *)step->params)->chosen;
    const choice *best = (const choice *)in_shared(step, plan->choices) + token * chosen;
    const float *x = (const float *)step->in[MF_MIXTURE_X]->data + token * plan->experts[MF_UP].k;
    for (const choice *c = best; c < best + chosen; c++)
        for (mf_projection i = MF_UP; (size_t)i < plan->projections; i++)
            if (i != MF_DOWN)
                mf_stage_expert_row(&plan->experts[i], step->kernels, x,
                                    staged_row(step, i, c->slot));
}

static void combine(const mf_step *step, size_t token) {
    const mf_mixture_plan *plan = step->plan;
    const size_t chosen = ((const mf_mixture_params *)step->params)->chosen;
    const size_t width = plan->experts[MF_DOWN].n;
    const choice *best = (const choice *)in_shared(step, plan->choices) + token * chosen;
    float *out = (float *)step->out[0]->data + token * width;
    for (const choice *c = best; c < best + chosen; c++) {
        float *row = result_row(step, MF_DOWN, c->slot);
        mf_binary_scalar(step->kernels, MF_BINARY_MULTIPLY, row, c->weight, c == best ? out : row,
                         width);
        if (c != best)
            mf_binary_floats(step->kernels, MF_BINARY_ADD, out, row, out, width);
    }
}

/* ---- The experts ---- */

static void multiply(const mf_step *step, mf_projection which, mf_worker *worker) {
    const mf_mixture_params *params = step->params;
    const mf_mixture_plan *plan = step->plan;
    const mf_experts *experts = &plan->experts[which];
    const mf_gemm *gemm = &plan->gemms[which];
    const mf_projection_inputs in = mf_inputs_of_projection(step->operation, step->in, which);
    const char *packed =
        params->packed[which] ? params->packed[which] : in_shared(step, plan->packed[which]);
    const block_list *blocks = in_shared(step, plan->blocks);
    for (size_t index; mf_claim(worker, blocks->count * gemm->panels, &index);) {
        const block *rows = &blocks->items[index / gemm->panels];
        mf_gemm_operands operands = {
            .a = {staged_row(step, which, rows->slots.begin), experts->row_bytes},
            .b = packed + rows->expert * experts->bytes,
            .c = result_row(step, which, rows->slots.begin),
            .c_stride = experts->n * sizeof(float),
            .epilogue = {.scale = experts->factor, .addend_scale = 1}};
        if (in.factors)
            operands.epilogue.scale *= ((const float *)in.factors->data)[rows->expert];
        if (in.biases)
            operands.epilogue.bias = (const float *)in.biases->data + rows->expert * experts->n;
        mf_gemm_compute(gemm, &(mf_gemm_task){.panel = index % gemm->panels, .rows = rows->slots},
                        &operands, NULL);
    }
    mf_barrier(worker);
}

/* Turns a slot's results so far into its row for DOWN. */
static void activate(const mf_step *step, size_t slot, float *scratch) {
    const mf_mixture_params *params = step->params;
    const mf_mixture_plan *plan = step->plan;
    mf_unary_kernel *const *unary = step->kernels->elementwise.unary;
    const mf_activation activation = params->activation;
    const size_t width = plan->experts[MF_DOWN].k;
    float *gate = result_row(step, MF_UP, slot);
    float *linear = plan->projections > MF_LINEAR ? result_row(step, MF_LINEAR, slot) : NULL;
    if (params->gate_layout == MF_GATE_HALVES)
        linear = gate + width;
    if (params->gate_layout == MF_GATE_INTERLEAVED) {
        for (size_t i = 0; i < width; i++) {
            scratch[i] = gate[2 * i];
            scratch[width + i] = gate[2 * i + 1];
        }
        gate = scratch;
        linear = scratch + width;
    }
    if (params->swiglu) {
        unary[MF_UNARY_CLAMP](gate, gate, width, -INFINITY, params->limit);
        unary[MF_UNARY_CLAMP](linear, linear, width, -params->limit, params->limit);
        mf_binary_scalar(step->kernels, MF_BINARY_ADD, linear, params->beta, linear, width);
    }
    if (activation.kind != MF_UNARY_NONE)
        unary[activation.kind](gate, gate, width, activation.alpha, activation.beta);
    if (linear)
        mf_binary_floats(step->kernels, MF_BINARY_MULTIPLY, gate, linear, gate, width);
    mf_stage_expert_row(&plan->experts[MF_DOWN], step->kernels, gate,
                        staged_row(step, MF_DOWN, slot));
}

minfer_status mf_run_mixture(const mf_step *step, mf_worker *worker) {
    const mf_mixture_params *params = step->params;
    const mf_mixture_plan *plan = step->plan;
    const mf_range tokens = mf_share(worker, plan->tokens), slots = mf_share(worker, plan->slots);
    for (mf_projection i = MF_UP; (size_t)i < plan->projections && !params->packed[i]; i++)
        mf_pack_experts(worker, &(mf_expert_packing){
                                    step->kernels, &plan->experts[i],
                                    mf_inputs_of_projection(step->operation, step->in, i).tensors,
                                    in_shared(step, plan->packed[i])});
    for (size_t token = tokens.begin; token < tokens.end; token++)
        route(step, token);
    mf_barrier(worker);
    if (worker->index == 0)
        sort_slots(step);
    mf_barrier(worker);
    for (size_t token = tokens.begin; token < tokens.end; token++)
        gather(step, token);
    mf_barrier(worker);
    multiply(step, MF_UP, worker);
    if (plan->projections > MF_LINEAR)
        multiply(step, MF_LINEAR, worker);
    for (size_t slot = slots.begin; slot < slots.end; slot++)
        activate(step, slot, worker->scratch);
    mf_barrier(worker);
    multiply(step, MF_DOWN, worker);
    for (size_t token = tokens.begin; token < tokens.end; token++)
        combine(step, token);
    return MINFER_OK;
}
