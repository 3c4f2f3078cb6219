/* IntegerMatMul: the product of 8-bit matrices. Weights that are not constant are packed in each
 * run. */
#include "ops/engines/strided.h"
#include "ops/linear/matmul.h"
#include "ops/quantize/integer_gemm.h"
#include "ops/registry.h"

typedef struct matmul_plan {
    mf_matmul product;
    mf_fusion fusion;
    mf_integer_weights w;
    size_t transposed, packed; /* in the shared scratch */
} matmul_plan;

static mf_integer_weights describe_weights(const mf_kernels *kernels,
                                           const mf_matmul_params *params, minfer_dtype x,
                                           const mf_tensor *w) {
    const bool vector = w->rank == 1, transposed = params->b.transposed;
    const size_t n = vector ? 1 : (size_t)w->dims[w->rank - 1 - transposed];
    const size_t k = (size_t)w->dims[vector ? 0 : w->rank - 2 + transposed];
    mf_matrix first = mf_dense_matrix(w->data, k, n, transposed);
    first.dtype = w->dtype;
    return (mf_integer_weights){
        kernels, mf_integer_ukernel(kernels, x), first, mf_span(w, 0, w->rank - 2), k, n};
}

static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_matmul_params *params = parameters;
    const mf_tensor *given = packer->in[MF_INTEGER_W];
    if (!given->data || given->rank == 0)
        return MINFER_OK;
    mf_integer_weights w =
        describe_weights(packer->kernels, params, packer->in[MF_INTEGER_X]->dtype, given);
    params->weights = *given;
    params->ukernel = w.ukernel;
    params->packed = w.packed = mf_pool_block(packer->weights, mf_integer_weights_bytes(&w));
    MF_ALLOCATED(w.packed);
    mf_team_run(packer->team, mf_pack_integer_weights, &w);
    params->packed = packer->share(packer, w.packed, mf_integer_weights_bytes(&w));
    packer->consumed = MF_INPUT(MF_INTEGER_W);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_matmul_params *params = step->params;
    matmul_plan *plan = step->plan;
    const mf_tensor *x = step->in[MF_INTEGER_X];
    const mf_tensor *w = params->packed ? &params->weights : step->in[MF_INTEGER_W];
    MF_TRY(mf_shape_matmul(params, x, w, step->out[0], &plan->product));
    plan->w = describe_weights(step->kernels, params, x->dtype, w);
    if (params->packed)
        plan->w.ukernel = params->ukernel;
    MF_TRY(mf_check_integer_inputs(step, plan->product.gemm.m, plan->product.gemm.n));
    return mf_infer_fusion(step, w->rank > 1, &plan->fusion);
}

static minfer_status plan(mf_step *step) {
    const mf_matmul_params *params = step->params;
    matmul_plan *plan = step->plan;
    mf_gemm *gemm = &plan->product.gemm;
    gemm->kernels = step->kernels;
    gemm->ukernel = plan->w.ukernel;
    gemm->packed = true;
    plan->product.a = (mf_matrix){NULL, plan->product.a.dtype, gemm->k, 1};
    mf_plan_fusion(step, &plan->fusion);
    if (params->a.transposed)
        plan->transposed = mf_take_shared(step, mf_bytes(step->in[MF_INTEGER_X]));
    if (!params->packed)
        plan->packed = mf_take_shared(step, mf_integer_weights_bytes(&plan->w));
    mf_matmul_plan(&plan->product, step->threads);
    step->worker_bytes =
        mf_staged_bytes(gemm) + mf_rescaler_bytes(mf_min(gemm->block_rows, gemm->m), gemm->n);
    step->flops = 2 * (double)mf_count(&plan->fusion.result) * (double)gemm->k;
    return MINFER_OK;
}

/* X with dense rows, for which a transposed one goes through the shared scratch. */
static const char *rows_of_x(const mf_step *step, mf_worker *worker) {
    const mf_tensor *x = step->in[MF_INTEGER_X];
    if (!((const mf_matmul_params *)step->params)->a.transposed || x->rank == 1)
        return x->data;
    char *rows = (char *)step->shared + ((const matmul_plan *)step->plan)->transposed;
    const int last = x->rank - 1;
    const int64_t dims[] = {(int64_t)mf_span(x, 0, last - 1), x->dims[last - 1], x->dims[last]};
    mf_transpose_matrices(step->kernels, 1, dims, x->data, rows, worker);
    mf_barrier(worker);
    return rows;
}

static bool has_several(const mf_tensor *values) {
    return values && mf_count(values) > 1;
}

static void multiply(const mf_step *step, const char *x, const mf_integer_weights *w,
                     mf_worker *worker) {
    const matmul_plan *plan = step->plan;
    const mf_gemm *gemm = &plan->product.gemm;
    /* Rows with scales or zero points of their own are multiplied one at a time. */
    const bool by_row =
        has_several(step->in[MF_INTEGER_X_SCALE]) || has_several(step->in[MF_INTEGER_X_ZERO]);
    const size_t k = mf_max(gemm->k, 1), c_stride = gemm->n * mf_dtype_size(step->out[0]->dtype);
    const size_t staged = mf_staged_bytes(gemm);
    mf_rescaler rescaler = {.step = step,
                            .columns = gemm->n,
                            .weight_dtype = w->first.dtype,
                            .alpha = ((const mf_matmul_params *)step->params)->alpha,
                            .scratch = (char *)worker->scratch + staged};
    /* W is filled up to whole words with zeros, so X's rows may run on into the next ones. */
    mf_gemm whole_words = *gemm;
    whole_words.k = gemm->depth * MF_WORD;
    const char *end = x + mf_bytes(step->in[MF_INTEGER_X]);
    mf_gemm_operands operands = {.c_stride = c_stride,
                                 .staged = staged && !by_row ? worker->scratch : NULL};
    for (mf_gemm_task task = {0}; mf_gemm_next(gemm, worker, &task);) {
        const size_t rows = by_row ? 1 : task.rows.end - task.rows.begin;
        for (size_t row = task.rows.begin; row < task.rows.end; row += rows) {
            if (task.new_rows || by_row) {
                const mf_batch_start start = mf_matmul_locate(&plan->product, task.batch);
                const size_t matrix = start.b / (k * gemm->n), in = start.a / k + row;
                const size_t out = task.batch * gemm->m + row;
                if (by_row || rescaler.weight_sums != mf_weight_sums(w, matrix)) {
                    rescaler.weight_sums = mf_weight_sums(w, matrix);
                    mf_prepare_rescaler(&rescaler, &plan->fusion, in, matrix * gemm->n);
                }
                operands.a = (mf_rows){x + in * gemm->k, gemm->k};
                operands.b = w->packed + matrix * mf_integer_matrix_bytes(w);
                operands.c = (char *)mf_fusion_target(step, &plan->fusion) + out * c_stride;
                operands.epilogue = mf_epilogue_at(rescaler.epilogue, out, 0);
                mf_sum_rows(&rescaler, gemm, rows, &operands);
            }
            const size_t left = (size_t)(end - (const char *)operands.a.data);
            mf_gemm_compute(
                left >= (rows - 1) * gemm->k + whole_words.k ? &whole_words : gemm,
                &(mf_gemm_task){.panel = task.panel, .rows = {0, rows}, .new_rows = task.new_rows},
                &operands, NULL);
        }
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const matmul_plan *plan = step->plan;
    mf_integer_weights w = plan->w;
    w.packed = ((const mf_matmul_params *)step->params)->packed;
    if (!w.packed) {
        w.first.data = step->in[MF_INTEGER_W]->data;
        w.packed = (char *)step->shared + plan->packed;
        mf_pack_integer_weights(worker, &w);
        mf_barrier(worker);
    }
    multiply(step, rows_of_x(step, worker), &w, worker);
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_integer_matmul = {
    .name = "IntegerMatMul",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, MF_INTEGER_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_SYMBOLIC,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_matmul_params),
    .plan_size = sizeof(matmul_plan),
    .parse = mf_parse_matmul,
    .types = mf_types_integer,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};
