/* Batch-reduce GEMM as a workload. The interleaved operand is packed outside the timing. */
#include "workload.h"

static size_t block_bytes(const workload *work, const operand *of) {
    return of->count / work->asked.shape.sizes[0] * (minfer_dtype_bits(of->dtype) / 8);
}

static double expected(const workload *work, size_t index) {
    const size_t *sizes = work->asked.shape.sizes;
    size_t m = sizes[1], k = sizes[2], n = sizes[3];
    bool by_columns = work->asked.column_major;
    size_t row = by_columns ? index % m : index / n, column = by_columns ? index / m : index % n;
    double sum = 0;
    for (size_t block = 0; block < sizes[0]; block++)
        for (size_t i = 0; i < k; i++)
            sum += operand_at(&work->a, block * m * k + (by_columns ? i * m + row : row * k + i)) *
                   operand_at(&work->b,
                              block * k * n + (by_columns ? column * k + i : i * n + column));
    return work->result.dtype == MINFER_INT32 ? (int32_t)(int64_t)sum : sum;
}

static minfer_status run(workload *work) {
    size_t blocks = work->asked.shape.sizes[0];
    const operand *a = work->asked.column_major ? &work->scratch : &work->a;
    const operand *b = work->asked.column_major ? &work->b : &work->scratch;
    return minfer_brgemm_run_strided(work->state, blocks, a->data, (ptrdiff_t)block_bytes(work, a),
                                     b->data, (ptrdiff_t)block_bytes(work, b), work->result.data);
}

static void close_brgemm(void *brgemm) {
    minfer_brgemm_free(brgemm);
}

static bool pack(workload *work, const operand *plain, size_t ld) {
    size_t blocks = work->asked.shape.sizes[0], bytes = minfer_brgemm_packed_bytes(work->state);
    bool ok = operand_blank(&work->scratch, MINFER_UINT8, count_of(blocks, bytes, 1, 1));
    for (size_t i = 0; ok && i < blocks; i++)
        ok = succeeded(minfer_brgemm_pack(work->state,
                                          (char *)plain->data + i * block_bytes(work, plain), ld,
                                          (char *)work->scratch.data + i * bytes));
    return ok;
}

bool brgemm_open(workload *work) {
    const request *asked = &work->asked;
    const size_t *sizes = asked->shape.sizes;
    size_t blocks = sizes[0], m = sizes[1], k = sizes[2], n = sizes[3];
    minfer_brgemm *brgemm;
    if (!succeeded(
            minfer_brgemm_new(asked->a_dtype, asked->b_dtype, m, k, n, asked->options, &brgemm)))
        return false;
    work->state = brgemm;
    work->flops = 2 * (double)count_of(blocks, m, k, n);
    work->terms = blocks * k;
    work->arithmetic = asked->a_dtype;
    work->run = run;
    work->expected = expected;
    work->close = close_brgemm;
    minfer_dtype sums = minfer_dtype_bits(asked->a_dtype) == 8 ? MINFER_INT32 : MINFER_FLOAT32;
    return (!asked->column_major ||
            succeeded(minfer_brgemm_set_layout(brgemm, MINFER_COLUMN_MAJOR, m, k, m))) &&
           succeeded(minfer_brgemm_finalize(brgemm)) &&
           operand_random(&work->a, asked->a_dtype, count_of(blocks, m, k, 1)) &&
           operand_random(&work->b, asked->b_dtype, count_of(blocks, k, n, 1)) &&
           operand_blank(&work->result, sums, count_of(m, n, 1, 1)) &&
           (asked->column_major ? pack(work, &work->a, m) : pack(work, &work->b, n));
}
