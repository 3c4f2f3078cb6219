/* Finds the operands of each task of a batched product. */
#include "backends/gemm/matmul.h"

/* An inner axis that B does not follow, and that continues A's rows, is just more rows. */
static void merge_batch_into_rows(mf_matmul *matmul) {
    for (; matmul->batch_rank > 0; matmul->batch_rank--) {
        const mf_batch_axis *axis = &matmul->batch[matmul->batch_rank - 1];
        if (axis->count != 1 &&
            (axis->b_stride != 0 || axis->a_stride != matmul->gemm.m * matmul->a.row_stride))
            return;
        matmul->gemm.m *= axis->count;
    }
}

void mf_matmul_plan(mf_matmul *matmul, size_t threads) {
    mf_gemm *gemm = &matmul->gemm;
    merge_batch_into_rows(matmul);
    gemm->batch = 1;
    for (int axis = 0; axis < matmul->batch_rank; axis++)
        gemm->batch *= matmul->batch[axis].count;
    mf_gemm_plan(gemm, threads);
    const bool readable =
        matmul->a.dtype == MINFER_FLOAT32 && (matmul->a.column_stride == 1 || gemm->k <= 1);
    /* An odd number of cache lines keeps the rows out of each other's cache sets. */
    const size_t line = MF_CACHE_LINE / sizeof(float);
    matmul->staged_stride = readable ? 0 : (mf_divide_up(gemm->k, line) | 1) * line;
    matmul->worker_bytes = gemm->scratch_bytes + mf_times(matmul->staged_stride * sizeof(float),
                                                          mf_min(gemm->block_rows, gemm->m));
}

mf_batch_axis mf_matmul_locate(const mf_matmul *matmul, size_t index) {
    mf_batch_axis start = {0};
    for (int axis = matmul->batch_rank - 1; axis >= 0; axis--) {
        const mf_batch_axis *batch = &matmul->batch[axis];
        start.a_stride += index % batch->count * batch->a_stride;
        start.b_stride += index % batch->count * batch->b_stride;
        index /= batch->count;
    }
    return start;
}

static mf_matrix at_element(mf_matrix matrix, const void *data, size_t element) {
    matrix.data = (const char *)data + element * mf_dtype_size(matrix.dtype);
    return matrix;
}

static mf_gemm_operands locate(const mf_matmul *matmul, const mf_matmul_data *data,
                               const mf_gemm_task *task, float *stage) {
    const mf_gemm *gemm = &matmul->gemm;
    const mf_batch_axis start = mf_matmul_locate(matmul, task->batch);
    const mf_matrix a =
        mf_submatrix(at_element(matmul->a, data->a, start.a_stride), task->rows.begin, 0);
    const size_t row = task->batch * gemm->m + task->rows.begin;
    const size_t c_stride = data->c_stride ? data->c_stride : gemm->n * sizeof(float);
    mf_gemm_operands operands = {.a = {a.data, a.row_stride * sizeof(float)},
                                 .b = at_element(matmul->b, data->b, start.b_stride),
                                 .c = (char *)data->c + row * c_stride,
                                 .c_stride = c_stride,
                                 .epilogue = data->epilogue};
    if (data->epilogue.addend)
        operands.epilogue.addend =
            (const char *)data->epilogue.addend + row * data->epilogue.addend_stride;
    if (matmul->staged_stride) {
        mf_read_matrix(gemm->kernels, a, task->rows.end - task->rows.begin, gemm->k, stage,
                       matmul->staged_stride);
        operands.a = (mf_rows){stage, matmul->staged_stride * sizeof(float)};
    }
    return operands;
}

void mf_matmul_run(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    const mf_gemm *gemm = &matmul->gemm;
    float *stage =
        matmul->staged_stride ? (float *)((char *)worker->scratch + gemm->scratch_bytes) : NULL;
    mf_gemm_operands operands = {0};
    for (mf_gemm_task task = {0}; mf_gemm_next(gemm, worker, &task);) {
        if (task.new_rows)
            operands = locate(matmul, data, &task, stage);
        mf_gemm_compute(gemm, &task, &operands, worker->scratch);
    }
}
