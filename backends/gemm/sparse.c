/* The GEMM driver's part of a sparse product (backends/sparse.h). The zeros of a task's rows are
 * found once, and then serve each panel. The worker's scratch holds
 *
 *     whether skipping pays | a row of sums for each row | the masks, by block, chunk and row */
#include "backends/gemm/gemm.h"

#include <math.h>

enum {
    /* With fewer rows, the plain microkernel reuses too few weights to be the faster one. */
    FEWEST_PLAIN_ROWS = 4
};

static size_t masks_offset(size_t rows) {
    return MF_CACHE_LINE + rows * sizeof(float[MF_SPARSE_WIDTH]);
}

static size_t chunks_in_block(const mf_gemm *gemm) {
    return mf_divide_up(gemm->k, MF_SPARSE_CHUNK);
}

size_t mf_sparse_bytes(const mf_gemm *gemm, size_t rows) {
    return masks_offset(rows) +
           mf_times(gemm->blocks * chunks_in_block(gemm), (rows + 1) * sizeof(mf_nonzero_mask));
}

/* Sets the extra mask after each chunk's rows: the words of the next chunk that any row needs. What
 * follows the last chunk is another panel or another layer, so all of it counts as needed. */
static void note_needed_words(mf_nonzero_mask *masks, size_t chunks, size_t rows) {
    for (; chunks > 1; chunks--, masks += rows + 1) {
        mf_nonzero_mask any = 0;
        for (size_t row = 0; row < rows; row++)
            any |= masks[rows + 1 + row];
        masks[rows] = any;
    }
    masks[rows] = UINT64_MAX;
}

void mf_find_task_nonzeros(const mf_gemm *gemm, const mf_rows *a, size_t rows, void *scratch) {
    mf_nonzero_mask *masks = (mf_nonzero_mask *)((char *)scratch + masks_offset(rows));
    const mf_strip source = {.a = *a};
    uint64_t nonzeros = 0;
    for (size_t row = 0; row < rows; row++)
        for (size_t block = 0; block < gemm->blocks; block++)
            nonzeros += gemm->ukernel->find_nonzeros(
                (const float *)mf_a_row(&source, block, row), gemm->k,
                masks + mf_masks_before(gemm, block, 0, rows) + row, rows + 1);
    note_needed_words(masks, gemm->blocks * chunks_in_block(gemm), rows);
    const uint64_t words = (uint64_t)gemm->blocks * gemm->k * rows;
    *(bool *)scratch = rows < FEWEST_PLAIN_ROWS ||
                       100 * nonzeros <= words * gemm->kernels->tuning[MF_TUNE_SPARSE_MOST_PERCENT];
}

mf_sparse_strip mf_sparse_strip_in(const mf_gemm *gemm, const void *b, mf_range columns,
                                   size_t rows, void *scratch) {
    /* The row after the panel's last says whether its weights are finite (mf_check_panel). */
    const float *check = (const float *)((const char *)b + columns.begin * gemm->b.column_stride +
                                         mf_panel_bytes(gemm->ukernel, gemm->blocks * gemm->k,
                                                        columns.end - columns.begin));
    const bool skips = *(const bool *)scratch && !isnan(*check);
    return (mf_sparse_strip){skips ? (mf_nonzero_mask *)((char *)scratch + masks_offset(rows))
                                   : NULL,
                             (void *)((char *)scratch + MF_CACHE_LINE)};
}

size_t mf_masks_before(const mf_gemm *gemm, size_t block, size_t word, size_t rows) {
    return (block * chunks_in_block(gemm) + word / MF_SPARSE_CHUNK) * (rows + 1);
}
