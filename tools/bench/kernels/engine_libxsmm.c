/* libxsmm: one kernel, generated outside the timing. It has no threads, so the race's own share
 * out a batch. It is column-major, and so computes the transposed product. */
#include <libxsmm.h>
#include <omp.h>

#include "engine.h"

/* Its kernels do no cache blocking, and larger products only make the race longer. */
static const double most_flops = 5e8;

static libxsmm_smmfunction kernel;
static int thread_count;

const char *engine_version(void) {
    return LIBXSMM_VERSION;
}

static void multiply(const workload *work, size_t index) {
    const size_t *sizes = work->asked.shape.sizes;
    unsigned k = (unsigned)sizes[2], n = (unsigned)sizes[3];
    const float *b = (float *)work->b.data + index * k * n;
    if (work->asked.transposed_b) { /* its kernels transpose only their second operand */
        float *turned = (float *)work->scratch.data + (size_t)omp_get_thread_num() * k * n;
        libxsmm_otrans(turned, b, sizeof(float), (int)k, (int)n, (int)k, (int)n);
        b = turned;
    }
    kernel(b, (float *)work->a.data + index * sizes[1] * k,
           (float *)work->result.data + index * sizes[1] * n);
}

static minfer_status run(workload *work) {
    size_t batch = work->asked.shape.sizes[0];
    if (batch == 1) {
        multiply(work, 0);
        return MINFER_OK;
    }
#pragma omp parallel for num_threads(thread_count)
    for (size_t i = 0; i < batch; i++)
        multiply(work, i);
    return MINFER_OK;
}

bool engine_open(workload *work, int threads) {
    const size_t *sizes = work->asked.shape.sizes;
    int m = (int)sizes[1], k = (int)sizes[2], n = (int)sizes[3];
    bool transposed = work->asked.transposed_a;
    if (2.0 * m * k * n > most_flops)
        return FAIL("too large for a small-matrix library");
    const float alpha = 1, beta = 0;
    int flags = transposed ? LIBXSMM_GEMM_FLAG_TRANS_B : 0, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    kernel = libxsmm_smmdispatch(n, m, k, &n, transposed ? &m : &k, &n, &alpha, &beta, &flags,
                                 &prefetch);
    thread_count = threads;
    work->run = run;
    if (!kernel)
        return FAIL("libxsmm has no kernel for this product");
    return matmul_prepare(work) && operand_blank(&work->scratch, MINFER_FLOAT32,
                                                 count_of(sizes[2], sizes[3], (size_t)threads, 1));
}
