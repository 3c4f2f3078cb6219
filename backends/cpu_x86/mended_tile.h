/* The u8 x s8 tile of a level without VNNI: vpmaddubsw, mended where it saturates.
 *
 * That instruction adds two products in 16 bits. It is exact if the two bytes of A come to 256 at
 * most, as nearly all do after a ReLU, or if the two of B are within 128 of zero together, as
 * nearly all are that share one scale with a whole matrix. So the tile uses it throughout, then
 * finds the words that fail both tests, and adds what they lost. A strip with many such words is
 * widened first, which is a fifth slower.
 *
 * The file that includes this has included split_tiles.h, and defines:
 *
 *   multiply_bytes(a, b)       vpmaddubsw
 *   halves_above(pairs, limit) a mask of the 16-bit lanes, with 32 / VEC_LANES bits for each word
 *   in_register(v)             stops the compiler from loading v anew at each use */
#include "backends/cpu_x86/widened_tile.h"

enum {
    MENDED_ROWS = 5,
    MENDED_VECTORS = DOT_VECTORS,
    BITS_PER_WORD = 32 / VEC_LANES,
    /* The vectors of words in a row of A. Longer rows are rare. */
    MOST_VECTORS = 512,
    /* Mending a word takes several times as long as multiplying it. */
    WORDS_PER_MEND = 16,
    /* The rows of A by which a strip is judged. With fewer, reading B takes all the time. */
    SAMPLED_ROWS = 4,
};

typedef struct mended_strip {
    mf_strip strip;
    bool knows_b;
    uint32_t risks_of_b[MOST_VECTORS]; /* for each vector of words in a row of A */
} mended_strip;

MF_INLINE vec_s16 add_pairs(vec bytes, bool is_signed) {
    const vec ones = (vec)((vec_u32){0} + 0x01010101);
    return is_signed ? multiply_bytes(ones, bytes) : multiply_bytes(bytes, ones);
}

MF_INLINE vec_u32 saturating_dot(vec a, vec b) {
    return multiply_pairs(multiply_bytes(a, b), (vec_s16){0} + 1, true);
}

MF_INLINE void sum_saturating(const mf_strip *strip, mf_sums *out, size_t row, size_t column,
                              int rows, int vectors) {
    const size_t bytes = strip->depth * MF_WORD, b_stride = strip->b_stride;
    const size_t step = out->upcoming_step;
    uintptr_t upcoming = out->upcoming;
    vec_u32 sums[MENDED_ROWS][MENDED_VECTORS];
    EACH_DOT(rows, vectors)
    sums[i][j] = (vec_u32){0};
    for (size_t block = 0; block < strip->blocks; block++) {
        const char *a[MENDED_ROWS], *b = mf_b_block(strip, block) + column * MF_WORD;
        MF_UNROLL
        for (int i = 0; i < rows; i++)
            a[i] = mf_a_row(strip, block, mf_min(row + (size_t)i, out->rows.end - 1));
        for (size_t k = 0; k < bytes; k += MF_WORD, b += b_stride, upcoming += step) {
            __builtin_prefetch((const void *)upcoming, 0, 2);
            EACH_DOT(rows, vectors)
            sums[i][j] +=
                saturating_dot(vec_set_word(a[i] + k), vec_load(b + (size_t)j * sizeof(vec)));
        }
    }
    out->upcoming = upcoming;
    EACH_DOT(rows, vectors)
    vec_store(&out->words[row - out->rows.begin + (size_t)i][column + (size_t)j * VEC_LANES],
              (vec)sums[i][j]);
}

static void mend_word(const mf_strip *strip, const char *a, const char *b, uint32_t *sums) {
    const vec word = vec_set_word(a);
    for (size_t column = 0; column < strip->columns; column += VEC_LANES) {
        const vec weights = vec_load(b + column * MF_WORD);
        const vec exact = dot_words(MF_PRODUCT_U8S8, vec_load(sums + column), word, weights);
        vec_store(sums + column, (vec)((vec_u32)exact - saturating_dot(word, weights)));
    }
}

/* Counts the words of a row that may saturate, and mends them if there are sums. */
MF_INLINE size_t visit_risks(const mended_strip *job, size_t row, uint32_t *sums) {
    const mf_strip *strip = &job->strip;
    const size_t depth = strip->depth;
    size_t count = 0, vector = 0;
    for (size_t block = 0; block < strip->blocks; block++) {
        const char *a = mf_a_row(strip, block, row);
        for (size_t first = 0; first < depth; first += VEC_LANES, vector++) {
            const vec words = vec_load_some(a + first * MF_WORD, mf_min(depth - first, VEC_LANES));
            uint32_t risks = halves_above(add_pairs(words, false), 256);
            if (job->knows_b)
                risks &= job->risks_of_b[vector];
            for (; risks != 0; count++) {
                const size_t lane = (size_t)__builtin_ctz(risks) / BITS_PER_WORD,
                             word = first + lane;
                risks &= ~(((1U << BITS_PER_WORD) - 1) << lane * BITS_PER_WORD);
                if (sums)
                    mend_word(strip, a + word * MF_WORD,
                              mf_b_block(strip, block) + word * strip->b_stride, sums);
            }
        }
    }
    return count;
}

static void sum_and_mend(const mf_strip *strip, mf_sums *out) {
    const size_t wide = MENDED_VECTORS * (size_t)VEC_LANES;
    for (size_t row = out->rows.begin; row < out->rows.end; row += MENDED_ROWS) {
        const size_t end = mf_min(row + MENDED_ROWS, out->rows.end);
        size_t column = 0;
        for (; column + wide - VEC_LANES < strip->columns; column += wide) {
            if (end - row > 3)
                sum_saturating(strip, out, row, column, MENDED_ROWS, MENDED_VECTORS);
            else
                sum_saturating(strip, out, row, column, 3, MENDED_VECTORS);
        }
        for (; column < strip->columns; column += VEC_LANES)
            sum_saturating(strip, out, row, column, MENDED_ROWS, 1);
        for (size_t i = row; i < end; i++)
            visit_risks((const mended_strip *)strip, i, out->words[i - out->rows.begin]);
    }
}

static void find_risks_of_b(mended_strip *job) {
    const mf_strip *strip = &job->strip;
    uint32_t *risks = job->risks_of_b;
    for (size_t block = 0; block < strip->blocks; block++) {
        const char *b = mf_b_block(strip, block);
        for (size_t first = 0; first < strip->depth; first += VEC_LANES, risks++) {
            uint32_t found = 0;
            for (size_t lane = 0; lane < mf_min(strip->depth - first, VEC_LANES); lane++) {
                vec_u16 bits = {0}; /* a pair from -128 to 127 sets none above the lowest 8 */
                for (size_t column = 0; column < strip->columns; column += VEC_LANES)
                    bits |= (vec_u16)add_pairs(vec_load(b + column * MF_WORD), true) + 128;
                if (halves_above((vec_s16)(bits >> 8), 0))
                    found |= ((1U << BITS_PER_WORD) - 1) << lane * BITS_PER_WORD;
                b += strip->b_stride;
            }
            *risks = found;
        }
    }
    job->knows_b = true;
}

static bool has_few_risks(const mended_strip *job) {
    const mf_strip *strip = &job->strip;
    size_t count = 0;
    for (size_t i = 0; i < SAMPLED_ROWS; i++)
        count += visit_risks(job, (2 * i + 1) * strip->rows / (2 * (size_t)SAMPLED_ROWS), NULL);
    return count * WORDS_PER_MEND <= SAMPLED_ROWS * strip->blocks * strip->depth;
}

static bool pays_to_mend(mended_strip *job) {
    if (job->strip.blocks * mf_divide_up(job->strip.depth, VEC_LANES) > MOST_VECTORS)
        return false;
    if (has_few_risks(job))
        return true;
    find_risks_of_b(job);
    return has_few_risks(job);
}

/* The split tile across a whole panel, for a few rows or odd sizes. */
static void sum_exactly(const mf_strip *strip, mf_sums *out) {
    const size_t wide = DOT_VECTORS * (size_t)VEC_LANES;
    const size_t whole = strip->ragged ? strip->columns : mf_round_up(strip->columns, VEC_LANES);
    for (size_t row = out->rows.begin; row < out->rows.end; row += DOT_ROWS) {
        const size_t rows = out->rows.end - row;
        size_t column = 0;
        for (; column + wide <= whole; column += wide) {
            if (rows == 1)
                sum_tile(strip, out, row, column, (dot_shape){MF_PRODUCT_U8S8, 1, DOT_VECTORS});
            else
                sum_tile(strip, out, row, column,
                         (dot_shape){MF_PRODUCT_U8S8, DOT_ROWS, DOT_VECTORS});
        }
        for (; column < strip->columns; column += VEC_LANES)
            sum_tile(strip, out, row, column, (dot_shape){MF_PRODUCT_U8S8, DOT_ROWS, 1, true});
    }
}

static void multiply_mended(const mf_strip *strip) {
    mended_strip job;
    job.strip = *strip;
    job.knows_b = false;
    mf_tile tile = *strip->tile;
    if (strip->rows >= SAMPLED_ROWS && !strip->ragged && strip->tail_bytes == 0 &&
        strip->blocks * strip->depth > 0) {
        const bool mends = pays_to_mend(&job);
        tile.height = mends ? MENDED_ROWS : WIDENED_ROWS;
        tile.accumulate = mends ? sum_and_mend : sum_widened;
    }
    job.strip.tile = &tile;
    /* Each tile moves the prefetch on, and a panel is several of them wide. */
    job.strip.upcoming_bytes /= mf_max(strip->columns / VEC_LANES / DOT_VECTORS, 1);
    mf_multiply_narrow(&job.strip);
}

static void install_mended_tile(mf_kernels *kernels) {
    mf_tile *tile = &kernels->gemm.narrow[MF_PRODUCT_U8S8];
    tile->multiply = multiply_mended;
    tile->accumulate = sum_exactly;
    tile->width = MF_WIDEST_PANEL;
}
