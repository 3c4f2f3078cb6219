/* The batched matrix product as a workload. */
#include "workload.h"

static double expected(const workload *work, size_t index) {
    const request *asked = &work->asked;
    size_t m = asked->shape.sizes[1], k = asked->shape.sizes[2], n = asked->shape.sizes[3];
    size_t batch = index / (m * n), row = index / n % m, column = index % n;
    double sum = 0;
    for (size_t i = 0; i < k; i++) {
        size_t in_a = asked->transposed_a ? i * m + row : row * k + i;
        size_t in_b = asked->transposed_b ? column * k + i : i * n + column;
        sum +=
            operand_at(&work->a, batch * m * k + in_a) * operand_at(&work->b, batch * k * n + in_b);
    }
    return sum;
}

bool matmul_prepare(workload *work) {
    const size_t *sizes = work->asked.shape.sizes;
    size_t batch = sizes[0], m = sizes[1], k = sizes[2], n = sizes[3];
    minfer_dtype dtype = host_dtype(&work->asked);
    work->flops = 2 * (double)count_of(batch, m, k, n);
    work->terms = k;
    work->arithmetic = dtype;
    work->expected = expected;
    return operand_random(&work->a, dtype, count_of(batch, m, k, 1)) &&
           operand_random(&work->b, dtype, count_of(batch, k, n, 1)) &&
           operand_blank(&work->result, dtype, count_of(batch, m, n, 1));
}

static minfer_status run(workload *work) {
    return minfer_matmul_run(work->state);
}

static void close_matmul(void *matmul) {
    minfer_matmul_free(matmul);
}

bool matmul_open(workload *work) {
    const request *asked = &work->asked;
    const size_t *sizes = asked->shape.sizes;
    int64_t batch = (int64_t)sizes[0], m = (int64_t)sizes[1], k = (int64_t)sizes[2],
            n = (int64_t)sizes[3];
    int64_t a_dims[] = {batch, asked->transposed_a ? k : m, asked->transposed_a ? m : k};
    int64_t b_dims[] = {batch, asked->transposed_b ? n : k, asked->transposed_b ? k : n};
    uint32_t flags = (asked->transposed_a ? MINFER_TRANSPOSE_A : 0) |
                     (asked->transposed_b ? MINFER_TRANSPOSE_B : 0) |
                     (asked->paired ? MINFER_PAIRED : 0);
    minfer_matmul *matmul;
    const char *precision = asked->a_dtype == MINFER_FLOAT16 ? "f16" : "f32";
    if (!matmul_prepare(work) ||
        !succeeded(minfer_options_set(asked->options, "precision", precision)) ||
        !succeeded(minfer_matmul_new(asked->a_dtype, flags, asked->options, &matmul)))
        return false;
    work->state = matmul;
    work->run = run;
    work->close = close_matmul;
    size_t bytes, alignment;
    return (!asked->constant_b ||
            succeeded(minfer_matmul_set_constant_b(matmul, b_dims, 3, work->b.data))) &&
           succeeded(minfer_matmul_reshape(matmul, a_dims, 3, b_dims, 3, &bytes, &alignment)) &&
           operand_blank(&work->scratch, MINFER_UINT8, bytes) &&
           succeeded(minfer_matmul_setup(matmul, work->scratch.data, work->a.data, work->b.data,
                                         work->result.data));
}
