/* Holds a level's narrow tiles against the portable ones, on one small product. */
#include "backends/kernels.h"

#include <string.h>

/* More than 16 of each, so that matrix registers are met both full and part full. */
enum {
    ROWS = 19,
    COLUMNS = 18,
    DEPTH = 17,
};

/* Any bytes, or bf16 numbers from 1 to 2 in size whose sums are exact in any order. */
static void fill(uint32_t *words, size_t count, mf_product product, uint32_t *state) {
    for (size_t i = 0; i < count; i++) {
        *state = *state * 1664525 + 1013904223;
        const uint32_t bits = *state ^ *state >> 15;
        words[i] = mf_product_is_integer(product) ? bits : (bits & 0x807f807f) | 0x3f803f80;
    }
}

static void multiply(const mf_kernels *kernels, mf_product product, uint32_t *c) {
    const mf_tile *tile = &kernels->gemm.narrow[product];
    const mf_rescale plain = {.dtype = MINFER_INT32};
    uint32_t a[ROWS * DEPTH], b[DEPTH * COLUMNS], state = 1;
    fill(a, MF_COUNT_OF(a), product, &state);
    fill(b, MF_COUNT_OF(b), product, &state);
    for (size_t column = 0; column < COLUMNS; column += tile->width)
        tile->multiply(&(mf_strip){
            .kernels = kernels,
            .tile = tile,
            .rows = ROWS,
            .columns = mf_min(COLUMNS - column, tile->width),
            .blocks = 1,
            .depth = DEPTH,
            .a = {a, DEPTH * sizeof *a},
            .b = b + column,
            .b_stride = COLUMNS * sizeof *b,
            .ragged = true,
            .c = c + column,
            .c_stride = COLUMNS * sizeof *c,
            .epilogue = {.scale = 1, .rescale = mf_product_is_integer(product) ? &plain : NULL}});
}

bool mf_narrow_tiles_agree(const mf_kernels *kernels) {
    mf_kernels portable = {0};
    mf_install_generic(&portable);
    for (mf_product product = 0; product < MF_PRODUCT_COUNT; product++) {
        if (!portable.gemm.narrow[product].multiply)
            continue;
        uint32_t expected[ROWS * COLUMNS], actual[ROWS * COLUMNS];
        multiply(&portable, product, expected);
        multiply(kernels, product, actual);
        if (memcmp(expected, actual, sizeof actual) != 0)
            return false;
    }
    return true;
}
