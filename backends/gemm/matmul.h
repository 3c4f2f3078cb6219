/* The batched product of plain matrices, on the GEMM driver. */
#ifndef MF_BACKENDS_GEMM_MATMUL_H
#define MF_BACKENDS_GEMM_MATMUL_H

#include "backends/gemm/changing.h"
#include "backends/gemm/gemm.h"
#include "backends/gemm/small.h"
#include "core/tensor.h"

/* One axis of the batch. Strides count elements, and are zero where an operand is broadcast. */
typedef struct mf_batch_axis {
    size_t count, a_stride, b_stride;
} mf_batch_axis;

/* C's matrices lie one after another, and so do the addend's unless its stride is 0. A and B are of
 * any floating type, which is converted to the tile's, or are the bytes of an integer tile. */
typedef struct mf_matmul {
    mf_gemm gemm;   /* the caller sets kernels, tile, m, n, k, packed and half_result */
    mf_matrix a, b; /* their types and strides; `data` is not used */
    int batch_rank; /* a packed B's strides count elements of b.dtype too */
    mf_batch_axis batch[MF_MAX_RANK];

    /* Set by mf_matmul_plan. */
    size_t staged_stride; /* in bytes, where A has to be copied before the tile can read it */
    mf_small small;
    mf_changing changing;
    size_t worker_bytes;
} mf_matmul;

typedef struct mf_matmul_data {
    const void *a, *b;
    void *c;
    size_t c_stride; /* in bytes; zero for dense rows */
    mf_epilogue epilogue;
} mf_matmul_data;

void mf_matmul_plan(mf_matmul *matmul, size_t threads);
/* Every worker calls it, with `worker_bytes` of scratch. It uses mf_claim. */
void mf_matmul_run(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker);

/* The elements at which product `index` of the batch starts in A and in B. */
mf_batch_axis mf_matmul_locate(const mf_matmul *matmul, size_t index);
/* Copies rows x k elements of A into rows that the tile can read, `stride` bytes apart. */
void mf_stage_rows(const mf_gemm *gemm, mf_matrix a, size_t rows, size_t k, char *stage,
                   size_t stride);

#endif
