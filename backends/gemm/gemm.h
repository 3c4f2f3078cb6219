/* The GEMM driver: the loops around the microkernel. From the outside in, they go over
 *
 *     tasks     a block of rows by one panel of B, for any worker     mf_gemm_next
 *     slices    parts of the depth, so that a panel's part fits L2    mf_gemm_compute
 *     panels    one call of the microkernel for each                  mf_multiply_panels
 *
 * A task's panel stays in L2 while the rows stream past it, and the next one is prefetched
 * meanwhile. A worker takes all panels of a block in turn, so a caller that has to build its rows,
 * as convolution does, builds them once:
 *
 *     for (mf_gemm_task task = {0}; mf_gemm_next(&gemm, worker, &task);) {
 *         if (task.new_rows)
 *             operands = locate(task.batch, task.rows);
 *         mf_gemm_compute(&gemm, &task, &operands, worker->scratch);
 *     }
 *
 * For plain matrices, matmul.h does that. Code that divides its work in another way, as attention
 * does, enters at the loop of panels. */
#ifndef MF_BACKENDS_GEMM_GEMM_H
#define MF_BACKENDS_GEMM_GEMM_H

#include "backends/gemm/pack.h"

/* ---- Panels ---- */

/* Multiplies A by these columns of `b`, from its row `first_word` on, with a strip for each panel.
 *
 * The caller sets all of the strip but `columns` and B. Its C and epilogue start at columns.begin,
 * which is a multiple of the lanes. With `n_tail`, the caller also sets `b_stride`. The call moves
 * C and the epilogue on to the last panel. */
void mf_multiply_panels(mf_strip *strip, const mf_panels *panels, const void *b, size_t first_word,
                        mf_range columns);

/* The same in f32, for a B that is a plain matrix and is read in place. The strip needs only
 * `rows`, `columns`, which may be any number, `depth`, A, B, C and the epilogue. It is used up. */
void mf_multiply_plain(const mf_kernels *kernels, mf_strip *strip);

/* The epilogue for C += scale x A B. */
static inline mf_epilogue mf_accumulate_into(const void *c, size_t c_stride, float scale) {
    return (mf_epilogue){.scale = scale, .addend = c, .addend_stride = c_stride, .addend_scale = 1};
}

/* ---- Tasks ---- */

/* A batch of products, each the sum over `blocks` of an m x k A times a k x n B. */
typedef struct mf_gemm {
    const mf_kernels *kernels;
    const mf_ukernel *ukernel;
    size_t batch, m, n;
    size_t k, blocks;   /* each of the blocks has k elements; zero blocks mean one */
    bool packed;        /* B comes packed; only matmul.h takes one that does not */
    bool half_result;   /* C is f16, and the epilogue is plain */
    bool unsliced;      /* the microkernel must see the whole depth at once */
    size_t row_grain;   /* if set, blocks of rows start at multiples of it */
    size_t row_bytes;   /* if set, the cache that one more row of A takes, where rows overlap */
    size_t wanted_rows; /* if set, the rows of a block, in place of the driver's choice */

    /* Set by mf_gemm_plan. */
    size_t depth; /* k in words */
    mf_panels b;
    size_t block_rows, row_blocks, panels;
    size_t height;                    /* of the tiles in a whole block of rows */
    size_t slice_blocks, slice_words; /* how much of a panel's depth one strip covers */
    bool resident;                    /* B stays in L2 */
    bool by_panels;                   /* workers divide the panels, and not the rows */
    bool whole_blocks;                /* a worker claims all panels of a block of rows at once */
    size_t scratch_bytes;
} mf_gemm;

/* The thread count decides how the work is divided, and never the order of a sum. */
void mf_gemm_plan(mf_gemm *gemm, size_t threads);

typedef struct mf_gemm_task {
    size_t batch, panel;
    mf_range rows;
    bool new_rows;   /* the batch or the rows differ from this worker's last task */
    bool first_rows; /* they are this worker's first, so B is not in its cache yet */
} mf_gemm_task;

/* Claims a task, as mf_claim does. The task starts zeroed. */
bool mf_gemm_next(const mf_gemm *gemm, mf_worker *worker, mf_gemm_task *task);

/* A, C and the epilogue start at the task's first row, and B, C and the epilogue at column 0. */
typedef struct mf_gemm_operands {
    mf_rows a;
    const void *b; /* packed */
    void *c;
    size_t c_stride;
    mf_epilogue epilogue;
    mf_range blocks; /* if not empty, the only blocks of A that are not zero */
    /* What the caller will read next, if anything. Where B stays in L2, this is prefetched. */
    const void *prefetch;
    size_t prefetch_bytes;
    void *staged; /* null, or the strip's room of that name, kept from one task to the next */
} mf_gemm_operands;

/* `scratch` has gemm->scratch_bytes, and is kept from one of a worker's tasks to the next. */
void mf_gemm_compute(const mf_gemm *gemm, const mf_gemm_task *task,
                     const mf_gemm_operands *operands, void *scratch);
/* All panels for `rows` rows, on this thread. */
void mf_gemm_rows(const mf_gemm *gemm, size_t rows, const mf_gemm_operands *operands,
                  void *scratch);

/* ---- Paired products (paired.c) ---- */

/* The memory that rows take when paired, and their place in it. */
size_t mf_paired_bytes(const mf_ukernel *ukernel, size_t rows, size_t k);
mf_paired_rows mf_paired_rows_in(const mf_ukernel *ukernel, void *memory, size_t rows, size_t k);
/* Those from this row on. Unless it is the first of a tile, that holds only to the tile's end. */
static inline mf_paired_rows mf_paired_rows_from(const mf_ukernel *ukernel, mf_paired_rows rows,
                                                 size_t row) {
    rows.data = (char *)rows.data + row / ukernel->height * rows.tile_stride +
                row % ukernel->height * rows.row_stride;
    rows.terms += row;
    return rows;
}
/* Pairs a task's rows into its scratch. */
void mf_pair_task_rows(const mf_gemm *gemm, const mf_rows *a, size_t rows, void *scratch);
/* Sets a strip's A and depth to these words of the `k`. They start at a chunk, and may end late. */
void mf_set_paired_slice(mf_strip *strip, const mf_paired_rows *a, size_t k, mf_range words);

/* ---- Sparse products (sparse.c) ---- */

/* The scratch for a task of so many rows. */
size_t mf_sparse_bytes(const mf_gemm *gemm, size_t rows);
/* Notes in the scratch where a task's rows are zero. */
void mf_find_task_nonzeros(const mf_gemm *gemm, const mf_rows *a, size_t rows, void *scratch);
/* The sparse part of the strip that multiplies those rows by the panel with these columns. Its
 * masks start at word 0, and are null if the panel is to be multiplied in full. */
mf_sparse_strip mf_sparse_strip_in(const mf_gemm *gemm, const void *b, mf_range columns,
                                   size_t rows, void *scratch);
/* How many of its masks a strip passes over, if it starts at this word of this block. */
size_t mf_masks_before(const mf_gemm *gemm, size_t block, size_t word, size_t rows);

#endif
