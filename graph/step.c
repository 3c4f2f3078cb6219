/* Takes one node through its hooks. */
#include "graph/step.h"

#include "core/processor.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    /* Below both of these, a step takes about as long as the barrier after it would. */
    SERIAL_FLOPS = 200000,
    SERIAL_BYTES = 64 << 10,
};

minfer_status mf_step_begin(mf_step *step, const mf_node *node, const mf_kernels *kernels,
                            mf_pool *pool) {
    const mf_op *op = node->operation.op;
    const size_t inputs = mf_slot_count(op->inputs, node->in_count);
    mf_tensor **slots =
        MF_POOL_NEW(pool, mf_tensor *, inputs + mf_slot_count(op->outputs, node->out_count));
    void *plan = mf_pool_alloc(pool, 1, op->plan_size);
    if (!slots || !plan)
        return MF_NO_MEMORY();
    *step = (mf_step){.operation = &node->operation,
                      .params = node->operation.params,
                      .kernels = kernels,
                      .in = slots,
                      .out = slots + inputs,
                      .in_count = node->in_count,
                      .out_count = node->out_count,
                      .plan = plan,
                      .pool = pool,
                      .threads = 1};
    return MINFER_OK;
}

minfer_status mf_step_infer(mf_step *step) {
    const mf_op *op = step->operation->op;
    for (size_t i = 0; i < step->in_count && !(op->flags & MF_OP_ANY_KIND); i++)
        MF_REQUIRE(!step->in[i] || step->in[i]->kind == MINFER_TENSOR,
                   "input %zu is %s, and should be a tensor", i,
                   step->in[i]->kind == MINFER_SEQUENCE ? "a sequence" : "an empty optional");
    if (op->flags & MF_OP_KEEPS_SHAPE)
        mf_copy_shape(step->out[0], step->in[0]);
    if (op->infer)
        MF_TRY(op->infer(step));
    for (size_t i = 0; i < step->out_count && !step->symbolic; i++)
        if (step->out[i])
            MF_TRY(mf_check_shape(step->out[i]));
    return MINFER_OK;
}

/* Infers again with the images in ONNX's order, so that a failure's message has the file's shapes
 * and axes. It spoils the step. */
static void fail_in_onnx_order(const mf_node *node, mf_step *step) {
    mf_operation operation = node->operation;
    mf_tensor *images = MF_POOL_NEW(step->pool, mf_tensor, step->in_count);
    if (!images)
        return;
    for (size_t i = 0; i < mf_image_inputs(node) && operation.channels_last_in; i++) {
        if (step->in[i] && step->in[i]->rank > 2) {
            images[i] = mf_permute_shape(step->in[i], mf_perm_to_channels_first(step->in[i]->rank));
            step->in[i] = &images[i];
        }
    }
    operation.channels_last_in = operation.channels_last_out = false;
    operation.residual = 0;
    step->operation = &operation;
    mf_step_infer(step);
    step->operation = &node->operation;
}

minfer_status mf_at_step(const mf_node *node, mf_step *step, minfer_status status) {
    if (status == MINFER_OK)
        return status;
    if (step->culprit)
        return mf_at_origin(node->graph, &step->culprit->origin, status);
    if (status != MINFER_ERROR_MEMORY &&
        (node->operation.channels_last_in || node->operation.channels_last_out))
        fail_in_onnx_order(node, step);
    return mf_at_node(node, status);
}

bool mf_claims_state(const mf_step *step, size_t output, size_t *input) {
    mf_tensor *out = step->out[output];
    if (!out || !(out->writable || out->room))
        return false;
    const mf_op *op = step->operation->op;
    const mf_update update = op->updates ? op->updates(step, output) : (mf_update){MF_REPLACES};
    const bool updates = update.kind != MF_REPLACES, claims = updates && out->writable;
    out->room = updates ? out->room : 0;
    out->writable = false;
    *input = update.input;
    return claims;
}

static bool outputs_are_empty(const mf_step *step) {
    for (size_t i = 0; i < step->out_count; i++)
        if (step->out[i] && mf_count(step->out[i]) > 0)
            return false;
    return true;
}

bool mf_step_is_idle(const mf_step *step) {
    const mf_op *op = step->operation->op;
    return step->view || (!(op->flags & MF_OP_RUNS_EMPTY) && outputs_are_empty(step));
}

double mf_step_bytes(const mf_step *step) {
    double bytes = 0;
    for (size_t i = 0; i < step->in_count; i++)
        bytes += step->in[i] ? (double)mf_bytes(step->in[i]) : 0;
    for (size_t i = 0; i < step->out_count; i++)
        bytes += step->out[i] ? (double)mf_bytes(step->out[i]) : 0;
    return bytes;
}

minfer_status mf_step_plan(mf_step *step, size_t threads) {
    const mf_op *op = step->operation->op;
    step->threads = threads;
    step->view = (op->flags & MF_OP_VIEW) != 0;
    step->in_place_inputs = op->flags & MF_OP_IN_PLACE ? UINT32_MAX : 0;
    if (op->plan && (!op->run || !mf_step_is_idle(step)))
        MF_TRY(op->plan(step));
    if (step->threads > 1 && step->flops < SERIAL_FLOPS && mf_step_bytes(step) < SERIAL_BYTES)
        step->threads = 1;
    if (step->worker_bytes > MF_MAX_BYTES || step->shared_bytes > MF_MAX_BYTES ||
        mf_scratch_bytes(step) > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "the scratch memory would be " MF_TOO_LARGE);
    return MINFER_OK;
}

static uint64_t scratch_offset(const mf_step *step, size_t worker) {
    return mf_round_up(step->shared_bytes, MF_CACHE_LINE) +
           (uint64_t)worker * mf_round_up(step->worker_bytes, MF_CACHE_LINE);
}

size_t mf_scratch_bytes(const mf_step *step) {
    return mf_narrow(scratch_offset(step, step->threads));
}

void *mf_worker_scratch(const mf_step *step, size_t worker) {
    return step->shared ? (char *)step->shared + scratch_offset(step, worker) : NULL;
}

void mf_record_failure(mf_failure *failure, minfer_status status) {
    minfer_status none = MINFER_OK;
    if (status != MINFER_OK && atomic_compare_exchange_strong(&failure->status, &none, status))
        snprintf(failure->message, sizeof failure->message, "%s", minfer_last_error());
}

minfer_status mf_raise_failure(mf_failure *failure) {
    const minfer_status status = atomic_load(&failure->status);
    return status == MINFER_OK ? status : MF_FAIL(status, "%s", failure->message);
}

minfer_status mf_step_run(const mf_step *step, mf_worker *worker) {
    if (!step->operation->exact)
        return step->operation->op->run(step, worker);
    const mf_float_state saved = mf_enter_float_mode(MF_KEEP_DENORMALS);
    const minfer_status status = step->operation->op->run(step, worker);
    mf_restore_float_state(saved);
    return status;
}

typedef struct evaluation {
    const mf_step *step;
    mf_failure failure;
} evaluation;

static void evaluate_share(mf_worker *worker, void *context) {
    evaluation *job = context;
    worker->scratch = mf_worker_scratch(job->step, worker->index);
    mf_record_failure(&job->failure, mf_step_run(job->step, worker));
}

minfer_status mf_step_evaluate(mf_step *step, mf_team *team) {
    if (mf_step_is_idle(step))
        return MINFER_OK;
    step->shared = mf_pool_block(step->pool, mf_scratch_bytes(step));
    MF_ALLOCATED(step->shared);
    if (step->threads == 1)
        return mf_step_run(step, MF_SOLO(mf_worker_scratch(step, 0)));
    evaluation job = {.step = step};
    mf_team_run(team, evaluate_share, &job);
    return mf_raise_failure(&job.failure);
}
