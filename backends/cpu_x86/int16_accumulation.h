/* The u8 x s8 microkernel of a level without VNNI. It accumulates in int16 where that is exact.
 *
 * vpmaddubsw multiplies bytes and adds neighbouring products, which leaves two int16 lanes for each
 * column. Widening those to int32 after every word takes 12 instructions for four words. Summing a
 * "run" of four words in int16 first takes 9 or 10. Each lane then takes eight products, so
 * whatever B holds, it cannot overflow if those eight bytes of A add up to 255 at most.
 *
 * Real activations crowd around their zero point, so nearly all runs pass that test in one of the
 * forms of run_form. A strip is multiplied so:
 *
 * 1. A sample of its rows decides the form. If too many runs would fail in every form, the strip
 *    goes to widened.h instead.
 * 2. A slice of A is copied, and each of its runs is tested.
 * 3. A run that fails is split into its high and its low nibbles, which always pass. The low ones
 *    stay in the slice.
 * 4. The slice is multiplied, and then the high nibbles.
 *
 * The first three steps are in staged_runs.h. A caller that gives the strip room to keep their
 * results spares the later panels from repeating them.
 *
 * The file that includes this has included bytes.h and split_ukernels.h, and defines:
 *
 *     group_halves(v)         puts the low halves of each run's words before the high ones
 *     zero_longs(v)           a mask of the 64-bit lanes that are zero
 *     in_register(v)          stops the compiler from loading v anew at each use */
#include "backends/cpu_x86/int16_products.h"
#include "backends/cpu_x86/staged_runs.h"
#include "backends/cpu_x86/widened.h"

enum {
    /* So many words of nibbles cannot overflow int16: 2 x 8 x 15 x 128 is 30,720. */
    NIBBLE_WORDS = 8,
    NIBBLE_VECTORS = 4,
    /* What a run takes where it is kept, if it has to be split. */
    KEPT_RUN_BYTES = RUN_BYTES + sizeof(split_run),
};

/* The room for a strip's staged rows holds its form, and then one of these for each slice of each
 * call of `accumulate`. Each starts a cache line. */
typedef struct kept_slice {
    size_t splits;
    alignas(MF_CACHE_LINE) run_of_bytes a[];
} kept_slice;

typedef struct int16_strip {
    mf_strip strip;
    strip_form form;
    char **kept;                                 /* where the next slice is kept, if any is */
    vec_u32 totals[MF_WIDEST_PANEL / VEC_LANES]; /* the centre times the sum of each column */
} int16_strip;

static size_t staged_bytes(size_t rows, size_t words) {
    const size_t slices =
        mf_times(mf_divide_up(rows, MF_SUM_ROWS), mf_divide_up(words, STAGED_WORDS));
    return MF_CACHE_LINE + mf_times(slices, sizeof(kept_slice) + sizeof(vec) + MF_CACHE_LINE) +
           mf_times(mf_times(rows, mf_divide_up(words, RUN_WORDS)), KEPT_RUN_BYTES);
}

/* ---- Summing runs ---- */

MF_INLINE vec_u32 widen_sum(vec_u16 halves, int16_t factor) {
    return multiply_pairs((vec_s16)halves, (vec_s16){0} + factor, true);
}

MF_INLINE void add_to_sums(uint32_t *sums, vec_u32 terms) {
    vec_store(sums, (vec)((vec_u32)vec_load(sums) + terms));
}

MF_INLINE void sum_high_nibbles(const staged_slice *slice, const split_run *run, size_t columns,
                                bool centered, mf_sums *out) {
    const uint8_t center = slice->center;
    uint32_t *row = out->words[run->row];
    const char *b[RUN_WORDS];
    vec nibbles[RUN_WORDS];
    MF_UNROLL
    for (size_t i = 0; i < RUN_WORDS; i++) {
        b[i] = slice->b[(size_t)run->run * RUN_WORDS + i];
        nibbles[i] = vec_set_word(run->high + i * MF_WORD);
    }
    for (size_t column = 0; column < columns; column += VEC_LANES) {
        vec_u16 sum = {0};
        MF_UNROLL
        for (size_t i = 0; i < RUN_WORDS; i++) {
            const vec weights = vec_load(b[i] + column * MF_WORD);
            sum += (vec_u16)multiply_bytes(nibbles[i], weights);
            if (centered)
                sum -= (vec_u16)multiply_bytes(set_bytes(center >> 4), weights);
        }
        add_to_sums(row + column, widen_sum(sum, 16));
    }
}

/* A run of B stays in registers while the rows pass by. */
MF_INLINE void sum_run(const staged_slice *slice, size_t run, size_t column, int vectors,
                       run_form form, mf_sums *out) {
    const int together = form == RUN_HALVED ? RUN_WORDS / 2 : RUN_WORDS;
    vec weights[RUN_WORDS][DOT_VECTORS];
    vec_u16 starts[DOT_VECTORS] = {0};
    EACH_IN_TILE (RUN_WORDS, vectors) {
        const char *b = slice->b[run * RUN_WORDS + (size_t)i] + column * MF_WORD;
        weights[i][j] = (vec)in_register((vec_s16)vec_load(b + (size_t)j * sizeof(vec)));
        if (form == RUN_CENTERED)
            starts[j] -= (vec_u16)multiply_bytes(set_bytes(slice->lift), weights[i][j]);
    }
    const char *a = (const char *)&slice->a[run];
    const size_t stride = slice->runs * RUN_BYTES, end = slice->rows * MF_WIDEST_PANEL;
    uint32_t *row = &out->words[0][column];
    _Pragma("GCC unroll 2") for (size_t at = 0; at < end; at += MF_WIDEST_PANEL, a += stride) {
        vec_u16 halves[DOT_VECTORS] = {0};
        vec_u32 sums[DOT_VECTORS] = {0};
        EACH_IN_TILE (RUN_WORDS, vectors) {
            uint32_t *sum = row + at + (size_t)j * VEC_LANES;
            const vec word = vec_set_word(a + (size_t)i * MF_WORD);
            halves[j] = (i % together ? halves[j] : starts[j]) +
                        (vec_u16)multiply_bytes(word, weights[i][j]);
            halves[j] = (vec_u16)in_register((vec_s16)halves[j]);
            if (i % together == together - 1)
                sums[j] =
                    (i < together ? (vec_u32)vec_load(sum) : sums[j]) + widen_sum(halves[j], 1);
        }
        EACH_IN_TILE (1, vectors)
            vec_store(row + at + (size_t)j * VEC_LANES, (vec)sums[j]);
    }
}

MF_INLINE void sum_slice(staged_slice *slice, kept_slice *kept, bool is_new, size_t columns,
                         run_form form, mf_sums *out) {
    if (is_new)
        kept->splits = split_unfit_runs(slice, form);
    const size_t wide = DOT_VECTORS * (size_t)VEC_LANES, step = out->prefetch_step;
    uintptr_t prefetch = out->prefetch;
    for (size_t run = 0; run < slice->runs; run++) {
        size_t column = 0;
        for (; column + wide - VEC_LANES < columns; column += wide) {
            MF_UNROLL
            for (int i = 0; i < RUN_WORDS; i++, prefetch += step)
                __builtin_prefetch((const void *)prefetch, 0, 2);
            sum_run(slice, run, column, DOT_VECTORS, form, out);
        }
        for (; column < columns; column += VEC_LANES)
            sum_run(slice, run, column, 1, form, out);
    }
    out->prefetch = prefetch;
    const split_run *splits = splits_of(slice), *end = splits + kept->splits;
    for (const split_run *run = splits; run < end; run++)
        sum_high_nibbles(slice, run, columns, form == RUN_CENTERED, out);
}

static void sum_in_int16(const mf_strip *strip, mf_sums *out) {
    const int16_strip *job = (const int16_strip *)strip;
    const bool is_new = !job->kept || strip->new_rows;
    alignas(kept_slice) char room[sizeof(kept_slice) + sizeof(vec) +
                                  (size_t)MF_SUM_ROWS * STAGED_WORDS / RUN_WORDS * KEPT_RUN_BYTES];
    staged_slice slice;
    start_slices(&slice, out->rows.end - out->rows.begin, job->form.center);
    for (size_t column = 0; column < strip->columns; column += 2 * (size_t)VEC_LANES) {
        const vec_u32 left = job->totals[column / VEC_LANES],
                      right = job->totals[column / VEC_LANES + 1];
        _Pragma("GCC unroll 4") for (size_t row = 0; row < slice.rows; row++) {
            vec_store(&out->words[row][column], (vec)left);
            vec_store(&out->words[row][column + VEC_LANES], (vec)right);
        }
    }
    while (slice.block < strip->blocks) {
        kept_slice *kept = (kept_slice *)(job->kept ? *job->kept : room);
        slice.a = kept->a;
        stage_slice(strip, out->rows.begin, is_new, &slice);
        if (job->form.runs == RUN_PLAIN)
            sum_slice(&slice, kept, is_new, strip->columns, RUN_PLAIN, out);
        else if (job->form.runs == RUN_HALVED)
            sum_slice(&slice, kept, is_new, strip->columns, RUN_HALVED, out);
        else
            sum_slice(&slice, kept, is_new, strip->columns, RUN_CENTERED, out);
        if (job->kept)
            *job->kept += mf_round_up(
                (size_t)((char *)(splits_of(&slice) + kept->splits) - *job->kept), MF_CACHE_LINE);
    }
}

/* In the centred form, each column's sum starts at the centre times the sum of its weights. */
static void sum_totals(int16_strip *job) {
    const mf_strip *strip = &job->strip;
    for (size_t column = 0; column < strip->columns; column += VEC_LANES) {
        vec_u32 total = {0};
        for (size_t block = 0; block < strip->blocks; block++) {
            const char *b = mf_b_block(strip, block) + column * MF_WORD;
            for (size_t word = 0; word < strip->depth; word++, b += strip->b_stride)
                total +=
                    widen_sum((vec_u16)multiply_bytes(set_bytes(1), vec_load(b)), job->form.center);
        }
        job->totals[column / VEC_LANES] = total;
    }
}

/* ---- Few rows ---- */

/* Splits every byte of a row into its nibbles, which needs no test. */
MF_INLINE void sum_nibbles(const char *a, const char *b, size_t b_stride, size_t words, int vectors,
                           uint32_t *sums) {
    vec_u16 low[NIBBLE_VECTORS] = {0}, high[NIBBLE_VECTORS] = {0};
    for (size_t word = 0; word < words; word++, b += b_stride) {
        const vec_u32 bytes = (vec_u32)vec_set_word(a + word * MF_WORD);
        EACH_IN_TILE (1, vectors) {
            const vec weights = (vec)in_register((vec_s16)vec_load(b + (size_t)j * sizeof(vec)));
            low[j] += (vec_u16)multiply_bytes((vec)(bytes & 0x0f0f0f0f), weights);
            high[j] += (vec_u16)multiply_bytes((vec)(bytes >> 4 & 0x0f0f0f0f), weights);
        }
    }
    EACH_IN_TILE (1, vectors)
        add_to_sums(sums + (size_t)j * VEC_LANES, widen_sum(low[j], 1) + widen_sum(high[j], 16));
}

/* Reading B takes most of the time, so it is read once, and in order. */
static void sum_few_rows(const mf_strip *given, mf_sums *out) {
    const mf_strip strip = *given;
    const size_t wide = NIBBLE_VECTORS * (size_t)VEC_LANES;
    const mf_range rows = out->rows;
    for (size_t row = 0; row < rows.end - rows.begin; row++)
        EACH_IN_TILE (1, MF_WIDEST_PANEL / VEC_LANES)
            vec_store(&out->words[row][(size_t)j * VEC_LANES], vec_zero());
    for (size_t block = 0; block < strip.blocks; block++) {
        for (size_t word = 0; word < strip.depth; word += NIBBLE_WORDS) {
            const char *b = mf_b_block(&strip, block) + word * strip.b_stride;
            const size_t words = mf_min(strip.depth - word, NIBBLE_WORDS);
            for (size_t row = rows.begin; row < rows.end; row++) {
                const char *a = mf_a_row(&strip, block, row) + word * MF_WORD;
                uint32_t *sums = out->words[row - rows.begin];
                size_t column = 0;
                for (; column + wide - VEC_LANES < strip.columns; column += wide)
                    sum_nibbles(a, b + column * MF_WORD, strip.b_stride, words, NIBBLE_VECTORS,
                                sums + column);
                for (; column < strip.columns; column += VEC_LANES)
                    sum_nibbles(a, b + column * MF_WORD, strip.b_stride, words, 1, sums + column);
            }
        }
    }
}

/* ---- The microkernel ---- */

/* The sums of split_ukernels.h, across a whole panel, for a strip with tails. */
static void sum_split_bytes(const mf_strip *strip, mf_sums *out) {
    const size_t wide = DOT_VECTORS * (size_t)VEC_LANES;
    const size_t whole = strip->n_tail ? strip->columns : mf_round_up(strip->columns, VEC_LANES);
    for (size_t row = out->rows.begin; row < out->rows.end; row += DOT_ROWS) {
        size_t column = 0;
        for (; column + wide <= whole; column += wide)
            sum_tile(strip, out, row, column, (dot_shape){MF_GEMM_U8S8, DOT_ROWS, DOT_VECTORS});
        for (; column < strip->columns; column += VEC_LANES)
            sum_tile(strip, out, row, column, (dot_shape){MF_GEMM_U8S8, DOT_ROWS, 1, true});
    }
}

static void multiply_runs(const mf_strip *strip) {
    char *kept = strip->staged ? (char *)strip->staged + MF_CACHE_LINE : NULL;
    int16_strip job = {.strip = *strip, .kept = kept ? &kept : NULL};
    job.form = !kept || strip->new_rows ? choose_form(strip) : *(const strip_form *)strip->staged;
    if (kept)
        *(strip_form *)strip->staged = job.form;
    if (job.form.runs == RUN_CENTERED)
        sum_totals(&job);
    const bool widens = job.form.runs == RUN_WIDENED;
    mf_ukernel ukernel = *strip->ukernel;
    ukernel.height = widens ? WIDENED_ROWS : mf_even_part(strip->rows, MF_SUM_ROWS);
    ukernel.accumulate = widens ? sum_widened : sum_in_int16;
    job.strip.ukernel = &ukernel;
    /* The prefetch advances for every DOT_VECTORS vectors of columns, and so several times for each
     * word. */
    job.strip.prefetch_bytes /= mf_max(strip->columns / VEC_LANES / DOT_VECTORS, 1);
    mf_multiply_low_precision(&job.strip);
}

static void sum_without_runs(const mf_strip *strip, mf_sums *out) {
    if (strip->rows < SAMPLED_ROWS && !strip->n_tail)
        sum_few_rows(strip, out);
    else
        sum_split_bytes(strip, out);
}

static void multiply_without_vnni(const mf_strip *strip) {
    if (strip->rows >= SAMPLED_ROWS && !strip->n_tail && strip->k_tail_bytes == 0 &&
        strip->blocks * strip->depth > 0)
        multiply_runs(strip);
    else
        mf_multiply_low_precision(strip);
}

static void install_int16_accumulation(mf_kernels *kernels) {
    mf_ukernel *ukernel = &kernels->gemm.low_precision[MF_GEMM_U8S8];
    ukernel->multiply = multiply_without_vnni;
    ukernel->accumulate = sum_without_runs;
    ukernel->staged_bytes = staged_bytes;
    ukernel->width = MF_WIDEST_PANEL;
    ukernel->int16 = &int16_kernels;
    kernels->gemm.prefers_unsigned = true;
}
