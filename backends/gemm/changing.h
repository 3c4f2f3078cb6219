/* The path of mf_matmul for a B that does not come packed.
 *
 * Packing costs as much as a dozen rows of the product, so it must not be repeated for each block
 * of rows. A block of B, many panels wide, is packed once, and all rows then meet it. */
#ifndef MF_BACKENDS_GEMM_CHANGING_H
#define MF_BACKENDS_GEMM_CHANGING_H

#include "backends/gemm/pack.h"

/* A task is a band of rows by a group of columns, through the whole depth. */
typedef struct mf_changing {
    size_t slice; /* the elements of depth in a block */
    size_t band_rows, bands, group_panels, groups;
    size_t strip_rows, height;
    /* In bytes. The scratch holds the block's panels, a strip's rows of A, and the sums of f16. */
    size_t panel_stride, staged_stride, rows_offset, sums_offset;
} mf_changing;

struct mf_matmul;
struct mf_matmul_data;

/* Gives the bytes of scratch that each worker needs. */
size_t mf_changing_plan(struct mf_matmul *matmul, size_t threads);
void mf_changing_run(const struct mf_matmul *matmul, const struct mf_matmul_data *data,
                     mf_worker *worker);

#endif
