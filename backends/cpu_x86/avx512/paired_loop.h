/* The paired microkernel of AVX-512: the layout of its operands, and its inner loop.
 *
 * A group is a pair and one plain step, and a chunk has a group for each lane. In A, a chunk is a
 * vector of all the a0, one of the a1, and one for the plain step. B has the rows of each group
 * together. The last chunk may have fewer groups, and its last few words may be zeros. */

enum {
    PAIRED_GROUP = 3,
    PAIRED_ROWS = 12,
    CHUNK_WORDS = PAIRED_GROUP * VEC_LANES,
    PAIRED_BY_TILES = false,
};

#include "backends/vector/paired.h"
#include "backends/vector/pairing.h"

/* ---- Pairing ---- */

MF_INLINE vec alternating_signs(void) {
    static const float signs[] = {1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1};
    return vec_load(signs);
}

/* The last chunk of a row, which has `count` words and may have none. */
MF_INLINE void load_last_chunk(const float *from, size_t count, vec chunk[PAIRED_GROUP]) {
    const size_t groups = mf_divide_up(count, PAIRED_GROUP);
    MF_UNROLL
    for (size_t step = 0; step < PAIRED_GROUP; step++) {
        const size_t first = mf_min(step * groups, count);
        chunk[step] = vec_load_part(from + first, mf_min(count - first, groups));
    }
}

MF_INLINE void store_chunk(char *to, const vec chunk[PAIRED_GROUP], vec scale) {
    MF_UNROLL
    for (size_t step = 0; step < PAIRED_GROUP; step++)
        vec_store(to + step * sizeof(vec),
                  vec_mul(chunk[step], step == 1 ? vec_mul(scale, alternating_signs()) : scale));
}

static void pair_rows(const void *from, size_t stride, size_t rows, size_t k,
                      const mf_paired_rows *shared) {
    const mf_paired_rows to = *shared;
    const size_t whole = k / CHUNK_WORDS * CHUNK_WORDS;
    for (size_t i = 0; i < rows; i++) {
        const float *row = (const float *)((const char *)from + i * stride);
        vec chunk[PAIRED_GROUP], last[PAIRED_GROUP], squares[PAIRED_GROUP];
        load_last_chunk(row + whole, k - whole, last);
        vec products = vec_mul(last[0], last[1]);
        MF_UNROLL
        for (size_t step = 0; step < PAIRED_GROUP; step++)
            squares[step] = vec_mul(last[step], last[step]);
        for (size_t at = 0; at < whole; at += CHUNK_WORDS) {
            MF_UNROLL
            for (size_t step = 0; step < PAIRED_GROUP; step++) {
                chunk[step] = vec_load(row + at + step * VEC_LANES);
                squares[step] = vec_fma(chunk[step], chunk[step], squares[step]);
            }
            products = vec_fma(chunk[0], chunk[1], products);
        }
        MF_UNROLL
        for (size_t step = 1; step < PAIRED_GROUP; step++)
            squares[0] = vec_add(squares[0], squares[step]);

        const float scale = scale_of_row(row, k, vec_sum(squares[0]),
                                         vec_sum(vec_mul(products, alternating_signs())),
                                         (mf_pair_terms *)((char *)to.terms + i * to.terms_stride));

        char *out = (char *)to.data + i * to.row_stride;
        for (size_t at = 0; at < whole; at += CHUNK_WORDS, out += to.chunk_stride) {
            MF_UNROLL
            for (size_t step = 0; step < PAIRED_GROUP; step++)
                chunk[step] = vec_load(row + at + step * VEC_LANES);
            store_chunk(out, chunk, vec_set(scale));
        }
        if (whole < k)
            store_chunk(out, last, vec_set(scale));
    }
}

static void pair_panel(float *panel, size_t k, size_t width) {
    float *starts = panel + mf_round_up(k, PAIRED_GROUP) * width;
    for (size_t column = 0; column < width; column += VEC_LANES) {
        const vec scale = scale_of_columns(panel + column, k, width, starts + width + column);
        vec start = vec_zero(), unless_finite = vec_zero(), chunk[CHUNK_WORDS];
        for (size_t first = 0; first < k; first += CHUNK_WORDS) {
            const size_t count = mf_min(k - first, CHUNK_WORDS);
            const size_t groups = mf_divide_up(count, PAIRED_GROUP);
            float *rows = panel + first * width + column;
            for (size_t row = 0; row < groups * PAIRED_GROUP; row++) {
                chunk[row] =
                    row < count ? vec_mul(vec_load(rows + row * width), scale) : vec_zero();
                unless_finite = vec_add(unless_finite, vec_sub(chunk[row], chunk[row]));
            }
            for (size_t group = 0; group < groups; group++) {
                if (group % 2 == 1)
                    chunk[groups + group] = vec_negate(chunk[groups + group]);
                start = vec_fnma(chunk[group], chunk[groups + group], start);
                for (size_t step = 0; step < PAIRED_GROUP; step++, rows += width)
                    vec_store(rows, chunk[step * groups + group]);
            }
        }
        vec_store(starts + column, vec_add(start, unless_finite));
    }
}

/* ---- Multiplying ---- */

/* On a Zen 4, broadcasting a word into a register takes one of the pipes that the additions need,
 * and broadcasting it as an instruction's operand takes none. A compiler would broadcast each word
 * once for both of its uses, so the loop is in assembly. */
#if defined(__AVX512F__) && !MF_SANITIZED

MF_INLINE vec add_word(const float *a, vec b) {
    vec sum;
    __asm__ volatile("vaddps %2%{1to16%}, %1, %0" : "=v"(sum) : "v"(b), "m"(*a));
    return sum;
}

MF_INLINE void add_word_product(vec *sum, const float *a, vec b) {
    __asm__ volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(*sum) : "v"(b), "m"(*a));
}

MF_INLINE void add_pair_product(vec *sum, vec left, vec right) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(*sum) : "v"(left), "v"(right));
}

#else /* for the tests' software model, and for sanitizers, which do not see into assembly */

MF_INLINE vec add_word(const float *a, vec b) {
    return vec_add(vec_set(*a), b);
}

MF_INLINE void add_pair_product(vec *sum, vec left, vec right) {
    *sum = vec_fma(left, right, *sum);
}

MF_INLINE void add_word_product(vec *sum, const float *a, vec b) {
    add_pair_product(sum, vec_set(*a), b);
}

#endif

MF_INLINE void add_group(paired_shape shape, const float *a, const char *b, paired_sums sums) {
    vec weights[PAIRED_GROUP][PAIRED_VECTORS];
    MF_UNROLL
    for (int step = 0; step < PAIRED_GROUP; step++) {
        MF_UNROLL
        for (int j = 0; j < shape.vectors; j++)
            weights[step][j] = vec_load(b + (size_t)(step * shape.vectors + j) * sizeof(vec));
        if (step == 0 && !shape.plain)
            continue;
        EACH_SUM (shape) {
            const float *word = a + (size_t)i * CHUNK_WORDS + (size_t)step * VEC_LANES;
            if (step == 1 && !shape.plain)
                add_pair_product(&sums[i][j], add_word(word - VEC_LANES, weights[1][j]),
                                 add_word(word, weights[0][j]));
            else
                add_word_product(&sums[i][j], word, weights[step][j]);
        }
    }
}

MF_INLINE void add_chunks(paired_state *state, paired_shape shape, paired_sums sums) {
    const mf_strip *strip = state->strip;
    const size_t lines = mf_divide_up((size_t)shape.rows * PAIRED_GROUP * sizeof(vec),
                                      (size_t)VEC_LANES * MF_CACHE_LINE);
    const size_t prefetch_step = state->prefetch_step;
    uintptr_t prefetch = state->prefetch;
    const char *chunk = state->a, *b = strip->b;
    for (size_t left = strip->depth / PAIRED_GROUP; left > 0; chunk += strip->a.stride) {
        const size_t groups = mf_min(left, VEC_LANES);
        left -= groups;
        /* A group reads from every line of the chunk, so the next is fetched ahead. */
        uintptr_t next = left > 0 ? (uintptr_t)chunk + strip->a.stride
                                  : (uintptr_t)state->a + (size_t)shape.rows * CHUNK_BYTES;
        for (const float *a = (const float *)chunk, *end = a + groups; a != end; a++) {
            MF_UNROLL
            for (size_t i = 0; i < lines; i++, next += MF_CACHE_LINE)
                __builtin_prefetch((const void *)next);
            MF_UNROLL
            for (int step = 0; step < PAIRED_GROUP; step++, prefetch += prefetch_step)
                __builtin_prefetch((const void *)prefetch, 0, 2);
            add_group(shape, a, b, sums);
            b += (size_t)(PAIRED_GROUP * shape.vectors) * sizeof(vec);
        }
    }
    state->prefetch = prefetch;
}
