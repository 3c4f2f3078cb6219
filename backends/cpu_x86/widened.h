/* The u8 x s8 sums of a level without VNNI, for an A whose runs would often overflow 16 bits
 * (int16_accumulation.h).
 *
 * A slice of each operand is widened to 16 bits on the stack, even and odd bytes apart, so that the
 * inner loop only multiplies and adds. A slice runs on from one block into the next. The file that
 * includes this has included split_ukernels.h. */

enum {
    WIDENED_ROWS = 5,
    /* Both slices and the sums stay in L1. */
    SLICE_WORDS = 32,
};

typedef struct widened_slice {
    size_t words;
    const char *b[SLICE_WORDS]; /* the row of B for each word */
    /* Of each word, the even bytes and the odd ones. */
    uint32_t a[MF_SUM_ROWS][2][SLICE_WORDS + VEC_LANES];
    vec_s16 weights[SLICE_WORDS][2][DOT_VECTORS];
} widened_slice;

/* `count` is at most VEC_LANES. */
MF_INLINE void widen_words(const char *from, size_t count, uint32_t *even, uint32_t *odd) {
    const vec words = vec_load_some(from, count);
    vec_store(even, (vec)even_bytes(words, false));
    vec_store(odd, (vec)odd_bytes(words, false));
}

/* Adds `count` words of a block to the slice. */
MF_INLINE void widen_rows(const mf_strip *strip, mf_range rows, size_t block, size_t first,
                          size_t count, widened_slice *slice) {
    const size_t at = slice->words;
    for (size_t row = rows.begin; row < rows.end; row++) {
        const char *a = mf_a_row(strip, block, row) + first * MF_WORD;
        uint32_t *even = &slice->a[row - rows.begin][0][at],
                 *odd = &slice->a[row - rows.begin][1][at];
        size_t i = 0;
        for (; i + VEC_LANES <= count; i += VEC_LANES)
            widen_words(a + i * MF_WORD, VEC_LANES, even + i, odd + i);
        if (i < count)
            widen_words(a + i * MF_WORD, count - i, even + i, odd + i);
    }
    const char *b = mf_b_block(strip, block) + first * strip->b_stride;
    for (size_t i = 0; i < count; i++)
        slice->b[at + i] = b + i * strip->b_stride;
    slice->words += count;
}

/* The last tile may take in rows of the slice that were never written; their sums are not used. */
MF_INLINE void multiply_slice(widened_slice *slice, mf_sums *out, size_t column, int vectors,
                              bool adds) {
    const size_t words = slice->words;
    for (size_t k = 0; k < words; k++) {
        MF_UNROLL
        for (int j = 0; j < vectors; j++) {
            const vec weights = vec_load(slice->b[k] + column * MF_WORD + (size_t)j * sizeof(vec));
            slice->weights[k][0][j] = even_bytes(weights, true);
            slice->weights[k][1][j] = odd_bytes(weights, true);
        }
    }
    for (size_t row = 0; row < out->rows.end - out->rows.begin; row += WIDENED_ROWS) {
        uint32_t *to = &out->words[row][column];
        vec_u32 sums[WIDENED_ROWS][DOT_VECTORS];
        EACH_IN_TILE (WIDENED_ROWS, vectors)
            sums[i][j] =
                adds ? (vec_u32)vec_load(to + i * MF_WIDEST_PANEL + j * VEC_LANES) : (vec_u32){0};
        const char *rows = (const char *)slice->a[row];
        for (size_t k = 0; k < words; k++, rows += MF_WORD) {
            MF_UNROLL
            for (size_t half = 0; half < 2; half++) {
                vec_s16 weights[DOT_VECTORS];
                EACH_IN_TILE (1, vectors)
                    weights[j] = in_register(slice->weights[k][half][j]);
                EACH_IN_TILE (WIDENED_ROWS, vectors) {
                    const vec a =
                        vec_set_word(rows + (2 * (size_t)i + half) * sizeof slice->a[0][0]);
                    sums[i][j] = add_products(sums[i][j], (vec_s16)a, weights[j]);
                }
            }
        }
        EACH_IN_TILE (WIDENED_ROWS, vectors)
            vec_store(to + i * MF_WIDEST_PANEL + j * VEC_LANES, (vec)sums[i][j]);
    }
}

/* The strip has at least one word, and B's rows are padded to whole vectors. */
static void sum_widened(const mf_strip *given, mf_sums *out) {
    const mf_strip strip = *given;
    const size_t wide = DOT_VECTORS * (size_t)VEC_LANES;
    widened_slice slice;
    for (size_t block = 0, word = 0; block < strip.blocks;) {
        const bool adds = block > 0 || word > 0;
        for (slice.words = 0; block < strip.blocks && slice.words < SLICE_WORDS;) {
            const size_t count = mf_min(strip.depth - word, SLICE_WORDS - slice.words);
            widen_rows(&strip, out->rows, block, word, count, &slice);
            word += count;
            if (word == strip.depth) {
                block++;
                word = 0;
            }
        }
        size_t column = 0;
        for (; column + wide - VEC_LANES < strip.columns; column += wide)
            multiply_slice(&slice, out, column, DOT_VECTORS, adds);
        for (; column < strip.columns; column += VEC_LANES)
            multiply_slice(&slice, out, column, 1, adds);
    }
}
