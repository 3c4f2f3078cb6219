/* The paired microkernel of AVX2: the layout of its operands, and its inner loop. It follows
 * tile_loop.h.
 *
 * The words keep their order, and of each four the first two are a pair. A chunk is one vector. So
 * a tile reads both operands strictly in order, which the hardware's prefetcher follows.
 *
 * Ten sums and four vectors of B leave two registers, where a pair of both vectors would need four.
 * So in the rows of a pair, B's right vector holds its difference from the left one:
 *
 *     x = a0 + b1[left]     y = a1 + b0[left]     sums[left]  += x y
 *     x += difference       y += difference       sums[right] += x y
 *
 * Plain steps restore such a weight from the difference, to within the rounding of the left one. A
 * panel with an infinity or a NaN takes plain steps only, and has no differences. */

enum {
    PAIRED_GROUP = VEC_LANES,
    PAIRED_ROWS = 5,
    CHUNK_WORDS = VEC_LANES,
    PAIRED_BY_TILES = true,
    PAIR_SPACING = 4,                /* the words from one pair to the next */
    NEGATED_WORD = PAIR_SPACING + 1, /* of a chunk */
};

#include "backends/vector/paired.h"
#include "backends/vector/pairing.h"

/* ---- Pairing ---- */

/* Sums over a row's chunks, lane by lane. */
typedef struct lane_sums {
    vec squares;
    vec products; /* an even lane has those of its word and the next */
} lane_sums;

MF_INLINE lane_sums add_lanes(lane_sums sums, vec words) {
    return (lane_sums){vec_fma(words, words, sums.squares),
                       vec_fma(words, _mm256_movehdup_ps(words), sums.products)};
}

static void pair_rows(const void *from, size_t stride, size_t rows, size_t k,
                      const mf_paired_rows *shared) {
    const mf_paired_rows to = *shared;
    const size_t whole = k / VEC_LANES * VEC_LANES;
    vec signs = vec_set(1);
    signs[NEGATED_WORD] = -1;
    for (size_t i = 0; i < rows; i++) {
        const float *row = (const float *)((const char *)from + i * stride);
        const vec last = whole < k ? vec_load_part(row + whole, k - whole) : vec_zero();
        lane_sums even = add_lanes((lane_sums){0}, last), odd = {0};
        size_t at = 0;
        for (; at + VEC_LANES < whole; at += 2 * (size_t)VEC_LANES) {
            even = add_lanes(even, vec_load(row + at));
            odd = add_lanes(odd, vec_load(row + at + VEC_LANES));
        }
        if (at < whole)
            odd = add_lanes(odd, vec_load(row + at));
        const vec products = vec_add(even.products, odd.products);
        const float squares = vec_sum(vec_add(even.squares, odd.squares));
        mf_pair_terms *terms = (mf_pair_terms *)((char *)to.terms + i * to.terms_stride);
        const vec scale =
            signs * scale_of_row(row, k, squares, products[0] - products[PAIR_SPACING], terms);
        char *out = (char *)to.data + i * to.row_stride;
        _Pragma("GCC unroll 2") for (at = 0; at < whole; at += VEC_LANES, out += to.chunk_stride)
            vec_store(out, vec_mul(vec_load(row + at), scale));
        if (whole < k)
            vec_store(out, vec_mul(last, scale));
    }
}

static void pair_panel(float *panel, size_t k, size_t width) {
    const size_t depth = mf_round_up(k, PAIRED_GROUP);
    float *starts = panel + depth * width;
    memset(panel + k * width, 0, (depth - k) * width * sizeof(float));
    vec all_starts = vec_zero();
    for (size_t column = 0; column < width; column += VEC_LANES) {
        const vec scale = scale_of_columns(panel + column, k, width, starts + width + column);
        vec start = vec_zero(), unless_finite = vec_zero(), chunk[CHUNK_WORDS];
        for (float *rows = panel + column; rows < starts; rows += CHUNK_WORDS * width) {
            MF_UNROLL
            for (size_t row = 0; row < CHUNK_WORDS; row++) {
                chunk[row] = vec_mul(vec_load(rows + row * width),
                                     row == NEGATED_WORD ? vec_negate(scale) : scale);
                vec_store(rows + row * width, chunk[row]);
            }
            vec sum =
                vec_fma(chunk[0], chunk[1], vec_mul(chunk[PAIR_SPACING], chunk[NEGATED_WORD]));
            start = vec_sub(start, sum);
            MF_UNROLL
            for (size_t row = 0; row < CHUNK_WORDS; row++)
                sum = vec_add(sum, chunk[row]);
            unless_finite = vec_add(unless_finite, vec_sub(sum, sum));
        }
        start = vec_add(start, unless_finite);
        vec_store(starts + column, start);
        all_starts = vec_add(all_starts, start);
    }
    if (width == VEC_LANES || isnan(vec_sum(all_starts)))
        return;
    for (size_t pair = 0; pair < depth; pair += PAIR_SPACING)
        for (float *row = panel + pair * width, *end = row + 2 * width; row < end; row += width)
            vec_store(row + VEC_LANES, vec_sub(vec_load(row + VEC_LANES), vec_load(row)));
}

/* ---- Multiplying ---- */

/* How far a tile is through its depth. */
typedef struct paired_cursor {
    const float *a;
    const vec *b, *end;
    uintptr_t prefetch;
    size_t prefetch_step; /* for each word */
} paired_cursor;

MF_INLINE void add_pair(paired_shape shape, const paired_cursor *at, paired_sums sums) {
    const float *a = at->a;
    MF_UNROLL
    for (int i = 0; i < shape.rows; i++, a += CHUNK_WORDS) {
        vec x = vec_set(a[0]), y = vec_set(a[1]);
        MF_UNROLL
        for (int j = 0; j < shape.vectors; j++) {
            x = vec_add(x, vec_load(at->b + shape.vectors + j));
            y = vec_add(y, vec_load(at->b + j));
            add_product(&sums[i][j], x, y);
        }
    }
}

/* If this row of B holds a difference, the right vector's weights are restored from it. */
MF_INLINE void add_plain_step(paired_shape shape, const paired_cursor *at, int word,
                              bool difference, paired_sums sums) {
    const vec *b = at->b + (ptrdiff_t)word * shape.vectors;
    const vec left = vec_load(b), right = vec_load(b + shape.vectors - 1);
    const vec weights[] = {left, difference ? vec_add(left, right) : right};
    EACH_SUM (shape)
        add_product(&sums[i][j], vec_set(at->a[i * CHUNK_WORDS + word]), weights[j]);
}

/* The loop for any tile. */
MF_INLINE void add_each_pair(paired_shape shape, paired_cursor *at, bool differences,
                             paired_sums sums) {
    for (bool ends_chunk = false; at->b != at->end; ends_chunk = !ends_chunk) {
        if (!shape.plain)
            add_pair(shape, at, sums);
        MF_UNROLL
        for (int word = 0; word < PAIR_SPACING; word++, at->prefetch += at->prefetch_step) {
            __builtin_prefetch((const void *)at->prefetch, 0, 2);
            if (shape.plain || word >= 2)
                add_plain_step(shape, at, word, differences && word < 2, sums);
        }
        at->a += PAIR_SPACING + (ends_chunk ? (PAIRED_ROWS - 1) * CHUNK_WORDS : 0);
        at->b += (ptrdiff_t)PAIR_SPACING * shape.vectors;
    }
}

/* The same for a whole tile. That needs every register, and a compiler would move the sums between
 * them, at a cost of 5%. Registers 10 to 13 hold B, and 14 and 15 are x and y. `a` is 64 bytes
 * ahead, so that its offsets fit a byte. */
// clang-format off
#define LOAD_B(word, left, right)                                                                  \
    "vmovups 64*(" word ")(%[b]), %%ymm" #left "\n"                                                \
    "vmovups 64*(" word ")+32(%[b]), %%ymm" #right "\n"
#define LOAD_A(i, word, to) "vbroadcastss 32*" #i "+4*(" word ")-64(%[a]), %%ymm" #to "\n"
#define PAIR_ROW(i, word)                                                                          \
    LOAD_A(i, word, 14)                                                                            \
    LOAD_A(i, word "+1", 15)                                                                       \
    "vaddps %%ymm12, %%ymm14, %%ymm14\n"                                                           \
    "vaddps %%ymm10, %%ymm15, %%ymm15\n"                                                           \
    "vfmadd231ps %%ymm14, %%ymm15, %[left" #i "]\n"                                                \
    "vaddps %%ymm13, %%ymm14, %%ymm14\n"                                                           \
    "vaddps %%ymm11, %%ymm15, %%ymm15\n"                                                           \
    "vfmadd231ps %%ymm14, %%ymm15, %[right" #i "]\n"
#define PLAIN_ROW(i, word)                                                                         \
    LOAD_A(i, word, 14)                                                                            \
    "vfmadd231ps %%ymm14, %%ymm10, %[left" #i "]\n"                                                \
    "vfmadd231ps %%ymm14, %%ymm11, %[right" #i "]\n"
#define EACH_ROW(ROW, word) ROW(0, word) ROW(1, word) ROW(2, word) ROW(3, word) ROW(4, word)
#define FOUR_WORDS(word)                                                                           \
    ".rept %c[lines]\n"                                                                            \
    "prefetcht1 (%[prefetch])\n"                                                                   \
    "add %[step], %[prefetch]\n"                                                                   \
    ".endr\n"                                                                                      \
    LOAD_B(word, 10, 11) LOAD_B(word "+1", 12, 13) EACH_ROW(PAIR_ROW, word)                        \
    LOAD_B(word "+2", 10, 11) EACH_ROW(PLAIN_ROW, word "+2")                                       \
    LOAD_B(word "+3", 10, 11) EACH_ROW(PLAIN_ROW, word "+3")
#define SUMS(i) [left##i] "+x"(sums[i][0]), [right##i] "+x"(sums[i][1])
#define ADD_WHOLE_TILE(prefetches)                                                                 \
    __asm__ volatile(".p2align 6\n"                                                                \
                     "1:\n"                                                                        \
                     FOUR_WORDS("0")                                                               \
                     FOUR_WORDS("4")                                                               \
                     "add $160, %[a]\n"                                                            \
                     "add $512, %[b]\n"                                                            \
                     "cmp %[b], %[end]\n"                                                          \
                     "jne 1b"                                                                      \
                     : SUMS(0), SUMS(1), SUMS(2), SUMS(3), SUMS(4),                                \
                       [a] "+&r"(a), [b] "+&r"(at->b), [prefetch] "+&r"(at->prefetch)              \
                     : [end] "r"(at->end), [lines] "i"(prefetches),                                \
                       [step] "r"(at->prefetch_step * PAIR_SPACING / (prefetches))                 \
                     : "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc")
// clang-format on

/* Prefetching one cache line for four words is enough, unless the strip has few rows. */
MF_INLINE void add_whole_tile(paired_cursor *at, paired_sums sums) {
    const char *a = (const char *)at->a + 64;
    if (at->prefetch_step <= MF_CACHE_LINE / PAIR_SPACING)
        ADD_WHOLE_TILE(1);
    else if (at->prefetch_step <= MF_CACHE_LINE / 2)
        ADD_WHOLE_TILE(2);
    else
        ADD_WHOLE_TILE(PAIR_SPACING);
}

MF_INLINE void add_chunks(paired_state *state, paired_shape shape, paired_sums sums) {
    const vec *b = state->strip->b;
    paired_cursor at = {(const float *)state->a, b, b + state->strip->depth * (size_t)shape.vectors,
                        state->prefetch, state->prefetch_step};
    /* Sanitizers do not see into assembly. */
    if (MF_SANITIZED || shape.rows < PAIRED_ROWS || shape.vectors < PAIRED_VECTORS)
        add_each_pair(shape, &at, state->finite_b, sums);
    else if (at.b != at.end)
        add_whole_tile(&at, sums);
    state->prefetch = at.prefetch;
}
