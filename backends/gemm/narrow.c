/* Walks a narrow tile down a strip. */
#include "backends/kernels.h"

#include <string.h>

static void add_sums(const mf_strip *strip, mf_sums *sums, const mf_sums *more) {
    const bool integers = mf_product_is_integer(strip->tile->product);
    for (size_t row = 0; row < sums->rows.end - sums->rows.begin; row++) {
        for (size_t column = 0; column < strip->columns; column++) {
            union {
                uint32_t whole;
                float real;
            } sum = {sums->words[row][column]}, term = {more->words[row][column]};
            if (integers)
                sum.whole += term.whole;
            else
                sum.real += term.real;
            sums->words[row][column] = sum.whole;
        }
    }
}

/* Adds the part of a word that ends each block, from a copy that is filled up with zeros. */
__attribute__((noinline)) static void add_tails(const mf_strip *strip, mf_sums *sums) {
    const size_t rows = sums->rows.end - sums->rows.begin;
    uint32_t tails[MF_SUM_ROWS] = {0};
    mf_strip last = *strip;
    last.blocks = last.depth = 1;
    last.a = (mf_rows){tails, MF_WORD};
    last.b_offsets = NULL;
    mf_sums more;
    more.rows = (mf_range){0, rows};
    more.upcoming = sums->upcoming;
    more.upcoming_step = 0;
    for (size_t block = 0; block < strip->blocks; block++) {
        for (size_t i = 0; i < rows; i++)
            memcpy(&tails[i], mf_a_row(strip, block, sums->rows.begin + i) + strip->depth * MF_WORD,
                   strip->tail_bytes);
        last.b = mf_b_block(strip, block) + strip->depth * strip->b_stride;
        strip->tile->accumulate(&last, &more);
        add_sums(strip, sums, &more);
    }
}

void mf_multiply_narrow(const mf_strip *strip) {
    const mf_tile *tile = strip->tile;
    mf_finish_sums *finish = mf_only_requantizes(&strip->epilogue)
                                 ? strip->kernels->quantized.requantize
                                 : strip->kernels->gemm.finish;
    const mf_activation activation = strip->epilogue.activation;
    const size_t steps = mf_divide_up(strip->rows, tile->height) * strip->blocks * strip->depth;
    const size_t group = MF_SUM_ROWS / tile->height * tile->height;
    mf_sums sums;
    sums.upcoming = (uintptr_t)(strip->upcoming ? strip->upcoming : strip->b);
    sums.upcoming_step = strip->upcoming && steps > 0
                             ? mf_min(mf_divide_up(strip->upcoming_bytes, steps), MF_CACHE_LINE)
                             : 0;
    if (tile->enter)
        tile->enter();
    for (size_t row = 0; row < strip->rows; row += group) {
        sums.rows = (mf_range){row, mf_min(row + group, strip->rows)};
        tile->accumulate(strip, &sums);
        if (strip->tail_bytes)
            add_tails(strip, &sums);
        finish(strip, &sums);
        for (size_t i = row; activation.kind > MF_UNARY_CLAMP && i < sums.rows.end; i++) {
            float *c = (float *)((char *)strip->c + i * strip->c_stride);
            strip->kernels->elementwise.unary[activation.kind](c, c, strip->columns,
                                                               activation.alpha, activation.beta);
        }
    }
    if (tile->leave)
        tile->leave();
}
