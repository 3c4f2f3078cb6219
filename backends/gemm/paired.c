/* The GEMM driver's part of a paired product (backends/paired.h). A task's rows are paired once, in
 * the worker's scratch, and then meet each panel. The scratch holds
 *
 *     the rows' terms | their chunks | one row, in which the blocks of A are joined */
#include "backends/gemm/gemm.h"

#include <string.h>

static size_t terms_bytes(size_t rows) {
    return mf_round_up(rows * sizeof(mf_pair_terms), MF_CACHE_LINE);
}

size_t mf_paired_bytes(const mf_ukernel *ukernel, size_t rows, size_t k) {
    return terms_bytes(rows) +
           mf_times(ukernel->by_tiles ? mf_round_up(rows, ukernel->height) : rows,
                    mf_round_up(k, ukernel->chunk) * MF_WORD);
}

mf_paired_rows mf_paired_rows_in(const mf_ukernel *ukernel, void *memory, size_t rows, size_t k) {
    const size_t chunk = ukernel->chunk * MF_WORD, height = ukernel->height;
    return (mf_paired_rows){
        .data = (char *)memory + terms_bytes(rows),
        .row_stride = chunk,
        .chunk_stride = (ukernel->by_tiles ? height : rows) * chunk,
        .tile_stride =
            height * (ukernel->by_tiles ? mf_round_up(k, ukernel->chunk) * MF_WORD : chunk),
        .terms = memory,
        .terms_stride = sizeof(mf_pair_terms)};
}

void mf_pair_task_rows(const mf_gemm *gemm, const mf_rows *a, size_t rows, void *scratch) {
    const mf_ukernel *ukernel = gemm->ukernel;
    const size_t k = gemm->blocks * gemm->k, bytes = gemm->k * sizeof(float);
    const mf_paired_rows all = mf_paired_rows_in(ukernel, scratch, rows, k);
    const mf_strip source = {.a = *a};
    char *joined = (char *)scratch + mf_paired_bytes(ukernel, rows, k);
    const size_t at_once = gemm->blocks == 1 && !a->offsets ? ukernel->height : 1;
    for (size_t row = 0; row < rows; row += at_once) {
        for (size_t block = 0; gemm->blocks > 1 && block < gemm->blocks; block++)
            memcpy(joined + block * bytes, mf_a_row(&source, block, row), bytes);
        const mf_paired_rows to = mf_paired_rows_from(ukernel, all, row);
        ukernel->pair_rows(gemm->blocks > 1 ? joined : mf_a_row(&source, 0, row), a->stride,
                           mf_min(at_once, rows - row), k, &to);
    }
}

void mf_set_paired_slice(mf_strip *strip, const mf_paired_rows *a, size_t k, mf_range words) {
    const size_t depth = mf_round_up(k, strip->ukernel->group), end = mf_min(words.end, depth);
    strip->a =
        (mf_rows){(const char *)a->data + words.begin / strip->ukernel->chunk * a->chunk_stride,
                  a->chunk_stride};
    strip->blocks = 1;
    strip->depth = end - words.begin;
    strip->k_tail_bytes = 0;
    strip->paired = (mf_paired_strip){a->terms, a->tile_stride, depth - end, words.begin == 0};
}
