/* Reading operands, and the packed form of B.
 *
 * B's columns are divided into panels of nearly equal width, at most the microkernel's. A packed
 * panel is its rows of words one after another, each padded with zeros to whole vectors, and the
 * panels follow each other. The form depends on the microkernel alone, and on neither the rows of A
 * nor the threads. */
#ifndef MF_BACKENDS_GEMM_PACK_H
#define MF_BACKENDS_GEMM_PACK_H

#include "backends/kernels.h"
#include "core/dtype.h"
#include "core/team.h"

/* A view of a matrix, whose element (i, j) is at index i x row_stride + j x column_stride. The data
 * need not be aligned. */
typedef struct mf_matrix {
    const void *data;
    minfer_dtype dtype;
    size_t row_stride, column_stride;
} mf_matrix;

/* A dense f32 matrix of this shape, which may be stored as its transposition. */
static inline mf_matrix mf_dense_matrix(const void *data, size_t rows, size_t columns,
                                        bool transposed) {
    return (mf_matrix){data, MINFER_FLOAT32, transposed ? 1 : columns, transposed ? rows : 1};
}

/* The matrix that starts at element (row, column). */
static inline mf_matrix mf_submatrix(mf_matrix matrix, size_t row, size_t column) {
    const size_t first = row * matrix.row_stride + column * matrix.column_stride;
    matrix.data = (const char *)matrix.data + first * mf_dtype_size(matrix.dtype);
    return matrix;
}

/* A matrix of that type and those strides, which starts `element` elements into `data`. */
static inline mf_matrix mf_matrix_at(mf_matrix matrix, const void *data, size_t element) {
    matrix.data = (const char *)data + element * mf_dtype_size(matrix.dtype);
    return matrix;
}

/* Copies a matrix of any type and strides into f32 rows that are `stride` floats apart. */
void mf_read_matrix(const mf_kernels *kernels, mf_matrix from, size_t rows, size_t columns,
                    float *to, size_t stride);

/* Rounds f32 rows that are `stride` floats apart to f16 rows that are `to_stride` bytes apart. */
void mf_write_halves(const mf_kernels *kernels, const float *from, size_t stride, size_t rows,
                     size_t columns, void *to, size_t to_stride);

/* Gathers consecutive rows of a k x n matrix of 8-bit or 16-bit elements into rows of words, which
 * are `stride` words apart. The last word is filled up with zeros. */
void mf_interleave(const mf_kernels *kernels, mf_matrix from, size_t k, size_t n, void *to,
                   size_t stride);
/* Interleaves up to four rows of bytes, so that each column becomes a word, with `fill` for the
 * missing rows. It does a multiple of 16 of the `n` columns, and gives that number. */
size_t mf_zip_bytes(const void *from, size_t stride, size_t rows, uint8_t fill, size_t n, void *to);

/* Rounds a stride up to an odd number of cache lines. Rows that are a multiple of a large power of
 * two apart would all compete for a few cache sets; with an odd number they take every set in turn.
 */
static inline size_t mf_odd_cache_lines(size_t bytes) {
    return (mf_divide_up(bytes, MF_CACHE_LINE) | 1) * MF_CACHE_LINE;
}

/* How the columns of a B are divided into panels, and where those lie. The panel that has the
 * number i and starts at column j is i x panel_stride + j x column_stride bytes into B. */
typedef struct mf_panels {
    size_t n;
    size_t width;        /* of a panel; the last may end early */
    size_t wider, lanes; /* the first `wider` panels have `lanes` more columns */
    size_t column_stride, panel_stride;
    bool prefetches; /* multiplying by a panel should prefetch the next one */
} mf_panels;

/* Those of the packed form, for a B of `depth` words by `n` columns. */
mf_panels mf_packed_panels(const mf_ukernel *ukernel, size_t depth, size_t n);

static inline size_t mf_panel_count(const mf_ukernel *ukernel, size_t n) {
    return mf_divide_up(n, ukernel->width);
}

static inline mf_range mf_panel_columns(const mf_panels *panels, size_t index) {
    const size_t begin = index * panels->width + mf_min(index, panels->wider) * panels->lanes;
    const size_t width = panels->width + (index < panels->wider ? panels->lanes : 0);
    return (mf_range){begin, mf_min(begin + width, panels->n)};
}

/* The words that `k` elements take. */
static inline size_t mf_depth(const mf_ukernel *ukernel, size_t k) {
    return mf_divide_up(k, ukernel->per_word);
}

/* The size of `depth` packed rows of `n` columns. */
static inline size_t mf_panel_bytes(const mf_ukernel *ukernel, size_t depth, size_t n) {
    return mf_times(mf_times(depth, (n + ukernel->lanes - 1) & -ukernel->lanes), MF_WORD);
}

/* The rows of a packed panel for a B of `depth` words. */
static inline size_t mf_packed_depth(const mf_ukernel *ukernel, size_t depth) {
    return mf_ukernel_is_paired(ukernel) ? mf_round_up(depth, ukernel->group) + MF_PAIR_TERMS
                                         : depth + mf_ukernel_is_sparse(ukernel);
}

/* The size of a whole packed B. */
static inline size_t mf_packed_b_bytes(const mf_ukernel *ukernel, size_t depth, size_t n) {
    return mf_panel_bytes(ukernel, mf_packed_depth(ukernel, depth), n);
}

/* A matrix to pack, of k rows and n columns. An integer microkernel takes its bytes as they are;
 * the others take any type, which is converted. */
typedef struct mf_packing {
    const mf_kernels *kernels;
    const mf_ukernel *ukernel;
    mf_matrix b;
    size_t k, n;
    const float *scales; /* one for each column to multiply in, or null */
    void *packed;
} mf_packing;

/* The part of a matrix that becomes panel `index`. */
mf_packing mf_panel_packing(const mf_packing *whole, size_t index);
/* Packs a matrix that is one panel wide at most. */
void mf_pack_panel(const mf_packing *packing);
/* Its two halves, for a caller that fills a panel in parts: packing some rows, and what is left to
 * do when all `depth` are there. */
void mf_pack_rows(const mf_packing *packing);
void mf_complete_panel(const mf_ukernel *ukernel, void *panel, size_t depth, size_t n);
/* For the A of a bf16 or f16 microkernel: rounds the matrix, of any width, to that type, in plain
 * rows that are `stride` bytes apart. */
void mf_round_rows(const mf_packing *packing, size_t stride);
/* An mf_job that packs a whole matrix; its context is an mf_packing. */
void mf_pack(mf_worker *worker, void *packing);

#endif
