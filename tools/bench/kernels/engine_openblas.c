/* OpenBLAS: sgemm, or sgemv where the result is one column. */
#include <cblas.h>

#include "engine.h"

const char *engine_version(void) {
    return openblas_get_config(); /* which also names the kernels that it chose */
}

static minfer_status run(workload *work) {
    const size_t *sizes = work->asked.shape.sizes;
    int m = (int)sizes[1], k = (int)sizes[2], n = (int)sizes[3];
    bool transposed = work->asked.transposed_a;
    enum CBLAS_TRANSPOSE form = transposed ? CblasTrans : CblasNoTrans;
    for (size_t i = 0; i < sizes[0]; i++) {
        const float *a = (float *)work->a.data + i * sizes[1] * sizes[2];
        const float *b = (float *)work->b.data + i * sizes[2] * sizes[3];
        float *c = (float *)work->result.data + i * sizes[1] * sizes[3];
        if (n == 1)
            cblas_sgemv(CblasRowMajor, form, transposed ? k : m, transposed ? m : k, 1, a,
                        transposed ? m : k, b, 1, 0, c, 1);
        else
            cblas_sgemm(CblasRowMajor, form, form, m, n, k, 1, a, transposed ? m : k, b,
                        transposed ? k : n, 0, c, n);
    }
    return MINFER_OK;
}

bool engine_open(workload *work, int threads) {
    openblas_set_num_threads(threads);
    work->run = run;
    return matmul_prepare(work);
}
