/* The part that all low-precision microkernels share: the loop down a strip, and the tail of K. */
#include "backends/kernels.h"

#include <string.h>

enum {
    /* The blocks whose tails are gathered for one call of `accumulate`. */
    TAILS_AT_ONCE = 16
};

/* Portable vectors. The rows of mf_sums have room for a whole number of them. */
typedef uint32_t four_words __attribute__((vector_size(16), may_alias));
typedef float four_floats __attribute__((vector_size(16)));

static void add_sums(const mf_strip *strip, mf_sums *sums, const mf_sums *more) {
    const bool integers = mf_gemm_is_integer(strip->ukernel->type);
    const size_t rows = sums->rows.end - sums->rows.begin, columns = strip->columns;
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column += 4) {
            four_words *sum = (four_words *)&sums->words[row][column];
            const four_words term = *(const four_words *)&more->words[row][column];
            if (integers)
                *sum += term;
            else
                *sum = (four_words)((four_floats)*sum + (four_floats)term);
        }
    }
}

static uint32_t read_tail(const char *from, size_t bytes) {
    uint32_t word = 0;
    for (size_t i = 0; i < bytes; i++)
        word |= (uint32_t)(uint8_t)from[i] << 8 * i;
    return word;
}

/* Adds the products of the bytes that follow each block's whole words. They are copied into words
 * that are filled up with zeros, and multiplied as a strip of depth 1. */
__attribute__((noinline)) static void add_tails(const mf_strip *strip, mf_sums *sums) {
    const size_t rows = sums->rows.end - sums->rows.begin;
    uint32_t tails[TAILS_AT_ONCE][MF_SUM_ROWS];
    ptrdiff_t a_offsets[TAILS_AT_ONCE], b_offsets[TAILS_AT_ONCE];
    mf_strip last = *strip;
    last.depth = 1;
    last.a = (mf_rows){tails, MF_WORD, .block_offsets = a_offsets};
    last.b_offsets = b_offsets;
    mf_sums more;
    more.rows = (mf_range){0, rows};
    more.prefetch = sums->prefetch;
    more.prefetch_step = 0;
    for (size_t first = 0; first < strip->blocks; first += last.blocks) {
        last.blocks = mf_min(strip->blocks - first, TAILS_AT_ONCE);
        for (size_t i = 0; i < last.blocks; i++) {
            for (size_t row = 0; row < rows; row++)
                tails[i][row] = read_tail(mf_a_row(strip, first + i, sums->rows.begin + row) +
                                              strip->depth * MF_WORD,
                                          strip->k_tail_bytes);
            a_offsets[i] = (ptrdiff_t)(i * sizeof tails[0]);
            b_offsets[i] = mf_b_block(strip, first + i) + strip->depth * strip->b_stride -
                           (const char *)strip->b;
        }
        strip->ukernel->accumulate(&last, &more);
        add_sums(strip, sums, &more);
    }
}

void mf_multiply_low_precision(const mf_strip *strip) {
    const mf_ukernel *ukernel = strip->ukernel;
    const mf_kernels *kernels = strip->kernels;
    mf_finish_sums *finish = kernels->gemm.finish;
    if (mf_only_requantizes(&strip->epilogue))
        finish = kernels->quantized.requantize;
    else if (mf_only_dequantizes(&strip->epilogue))
        finish = kernels->quantized.dequantize;
    const mf_activation activation = strip->epilogue.activation;
    const size_t group = MF_SUM_ROWS / ukernel->height * ukernel->height;
    mf_sums sums;
    sums.prefetch = (uintptr_t)(strip->prefetch ? strip->prefetch : strip->b);
    sums.prefetch_step = mf_prefetch_step(strip, ukernel->height);
    if (ukernel->enter)
        ukernel->enter();
    for (size_t row = 0; row < strip->rows; row += group) {
        sums.rows = (mf_range){row, mf_min(row + group, strip->rows)};
        ukernel->accumulate(strip, &sums);
        if (strip->k_tail_bytes)
            add_tails(strip, &sums);
        finish(strip, &sums);
        for (size_t i = row; activation.kind > MF_UNARY_CLAMP && i < sums.rows.end; i++) {
            float *c = (float *)((char *)strip->c + i * strip->c_stride);
            kernels->elementwise.unary[activation.kind](c, c, strip->columns, activation.alpha,
                                                        activation.beta);
        }
    }
    if (ukernel->leave)
        ukernel->leave();
}

void mf_install_low_precision(mf_ukernel ukernel, mf_kernels *kernels) {
    ukernel.multiply = mf_multiply_low_precision;
    ukernel.per_word = mf_gemm_per_word(ukernel.type);
    kernels->gemm.fallback[ukernel.type] = kernels->gemm.low_precision[ukernel.type];
    kernels->gemm.low_precision[ukernel.type] = ukernel;
}
