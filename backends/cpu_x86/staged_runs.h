/* The side of A in int16_accumulation.h: copying slices of it, testing their runs, splitting those
 * that fail, and choosing the form of a strip. Nothing here depends on the values of B. */

enum {
    RUN_WORDS = 4,
    RUN_BYTES = RUN_WORDS * MF_WORD,
    RUNS_PER_VECTOR = VEC_LANES / RUN_WORDS,
    /* A slice of A stays in L1 with the sums. */
    STAGED_WORDS = 64,
    /* The runs that are tested at a time, with two bits of a mask for each. */
    TESTED_RUNS = 32,
    /* In the centred form, A is moved so that its centre lies at this value, and what that adds to
     * the sums is taken off again. The centre cannot be at zero, as vpmaddubsw takes A unsigned. A
     * higher value leaves more room below the centre, and less above it before a pair saturates. */
    LIFT = 80,
    /* The rows of A in the sample. A strip with fewer is not worth it, as reading B takes all its
     * time. */
    SAMPLED_ROWS = 4,
    /* The time that each of these adds to a run, in per cent of a plain run's. */
    HALVED_COST = 15,
    CENTERED_COST = 15,
    SPLIT_COST = 200,
    WIDENED_COST = 70,
};

typedef enum run_form {
    RUN_PLAIN,    /* the bytes themselves are small */
    RUN_HALVED,   /* each two words are widened apart, so the bytes may be twice as large */
    RUN_CENTERED, /* the bytes' distances from a centre are small */
    RUN_WIDENED,  /* too many runs would fail in each of those */
} run_form;

typedef struct strip_form {
    run_form runs;
    uint8_t center; /* zero unless they are centred */
} strip_form;

typedef uint8_t vec_u8 __attribute__((vector_size(sizeof(vec))));
typedef uint64_t vec_u64 __attribute__((vector_size(sizeof(vec))));
typedef uint8_t run_of_bytes __attribute__((vector_size(RUN_BYTES)));

/* Some words of some rows of A. It runs on from one block into the next. */
typedef struct staged_slice {
    size_t block, word; /* where the next slice starts */
    size_t rows, runs;
    uint8_t center, lift;        /* zero unless the form is centred */
    const char *b[STAGED_WORDS]; /* the row of B for each word */
    /* The runs of each row in turn, a vector more, and then those that have been split. */
    run_of_bytes *a;
} staged_slice;

typedef struct split_run {
    uint8_t high[RUN_BYTES]; /* its nibbles */
    uint16_t row, run;
} split_run;

MF_INLINE split_run *splits_of(const staged_slice *slice) {
    return (split_run *)(slice->a + slice->rows * slice->runs + RUNS_PER_VECTOR);
}

/* ---- Staging and testing runs ---- */

MF_INLINE vec set_bytes(uint8_t byte) {
    return (vec)((vec_u8){0} + byte);
}

static void start_slices(staged_slice *slice, size_t rows, uint8_t center) {
    slice->block = slice->word = 0;
    slice->rows = rows;
    slice->center = center;
    slice->lift = center < LIFT ? center : LIFT;
}

/* Copies at least one chunk. The last chunk overlaps the one before it. */
MF_INLINE void copy_in_chunks(char *to, const char *from, size_t bytes, size_t chunk) {
    for (size_t at = 0; at + chunk < bytes; at += chunk) {
        if (chunk == sizeof(vec))
            vec_store(to + at, (vec)in_register((vec_s16)vec_load(from + at)));
        else
            memcpy(to + at, from + at, chunk);
    }
    memcpy(to + bytes - chunk, from + bytes - chunk, chunk);
}

MF_INLINE void copy_rows(mf_rows from, size_t first, size_t step, size_t bytes, size_t chunk,
                         char *to, const staged_slice *slice) {
    const size_t end = first + slice->rows * step, stride = slice->runs * RUN_BYTES;
    for (size_t row = first; row < end; row += step, to += stride) {
        const size_t offset = from.offsets ? from.offsets[row] : row * from.stride;
        copy_in_chunks(to, (const char *)from.data + offset, bytes, chunk);
    }
}

/* Copies `count` words of the current block to word `at` of the slice. */
MF_INLINE void copy_words(const mf_strip *strip, size_t first_row, size_t step, size_t at,
                          size_t count, staged_slice *slice) {
    mf_rows from = strip->a;
    from.data = (const char *)from.data + slice->word * MF_WORD +
                (from.block_offsets ? from.block_offsets[slice->block] : 0);
    char *to = (char *)slice->a + at * MF_WORD;
    if (count >= VEC_LANES)
        copy_rows(from, first_row, step, count * MF_WORD, sizeof(vec), to, slice);
    else if (count >= RUN_WORDS)
        copy_rows(from, first_row, step, count * MF_WORD, RUN_BYTES, to, slice);
    else
        copy_rows(from, first_row, step, count * MF_WORD, MF_WORD, to, slice);
}

/* Moves on to the next slice, and copies every `step`th row into it. A step of zero copies nothing,
 * for a slice that is staged already. A last run that is not whole is filled up, and meets rows of
 * zeros in place of B's. */
static void stage_slice(const mf_strip *strip, size_t first_row, size_t step, staged_slice *slice) {
    static const uint32_t zeros[MF_WIDEST_PANEL];
    const size_t left = (strip->blocks - slice->block) * strip->depth - slice->word;
    const size_t words = mf_min(left, STAGED_WORDS), b_stride = strip->b_stride;
    const size_t runs = slice->runs = mf_divide_up(words, RUN_WORDS), rows = slice->rows;
    if (step > 0) {
        run_of_bytes *a = slice->a;
        const vec filler = set_bytes(slice->center);
        for (size_t row = 1; words % RUN_WORDS != 0 && row <= rows; row++)
            memcpy(&a[row * runs - 1], &filler, RUN_BYTES);
        vec_store(&a[rows * runs], filler);
    }
    for (size_t at = words; at % RUN_WORDS != 0; at++)
        slice->b[at] = (const char *)zeros;
    for (size_t at = 0, count; at < words; at += count) {
        count = mf_min(strip->depth - slice->word, words - at);
        if (step > 0)
            copy_words(strip, first_row, step, at, count, slice);
        const char *b = mf_b_block(strip, slice->block) + slice->word * b_stride;
        for (size_t i = 0; i < count; i++)
            slice->b[at + i] = b + i * b_stride;
        slice->word += count;
        if (slice->word == strip->depth) {
            slice->block++;
            slice->word = 0;
        }
    }
}

/* A run has two 64-bit lanes of the result. Both are zero if its sums cannot overflow, and no pair
 * of products in it can saturate. */
MF_INLINE vec_u64 excess(vec_u8 staged, run_form form, uint8_t lift) {
    const vec_u64 pairs = (vec_u64)multiply_bytes((vec)staged, set_bytes(1));
    if (form == RUN_HALVED)
        return (pairs + (pairs >> 32)) & 0xff00ff00;
    const vec halves = group_halves((vec_u16)staged);
    if (form == RUN_PLAIN)
        return (vec_u64)sum_distances(halves, vec_zero()) >> 8;
    return (vec_u64)((vec_u16)((vec_u64)sum_distances(halves, set_bytes(lift)) | pairs) >> 8);
}

/* Tests up to TESTED_RUNS runs from `first` on. In the centred form, it also moves their centre to
 * the lift. Bit 2 i of the result is set if run `first` + i fails. */
MF_INLINE uint64_t test_runs(staged_slice *slice, size_t first, run_form form) {
    const size_t count = mf_min(slice->rows * slice->runs - first, TESTED_RUNS);
    const uint8_t lift = slice->lift, shift = (uint8_t)(slice->center - lift);
    run_of_bytes *runs = slice->a + first;
    uint64_t fits = UINT64_MAX;
    _Pragma("GCC unroll 4") for (size_t i = mf_round_up(count, RUNS_PER_VECTOR); i > 0;) {
        i -= RUNS_PER_VECTOR;
        vec_u8 staged = (vec_u8)vec_load(&runs[i]);
        vec_u64 too_low = {0};
        if (form == RUN_CENTERED) {
            too_low = (vec_u64)subtract_to_zero(set_bytes(shift), (vec)staged);
            vec_store(&runs[i], (vec)(staged -= shift));
        }
        fits =
            fits << 2 * RUNS_PER_VECTOR | zero_longs((vec)(excess(staged, form, lift) | too_low));
    }
    /* `fits` has two bits for each run, and the run passes only if both are set. */
    const uint64_t even_bits = UINT64_C(0x5555555555555555);
    return ~(fits & fits >> 1) & even_bits;
}

/* ---- Splitting runs ---- */

/* Keeps a run's high nibbles apart, and leaves the low ones staged. */
MF_INLINE split_run split(staged_slice *slice, uint32_t index) {
    const run_of_bytes bytes = slice->a[index] + (uint8_t)(slice->center - slice->lift);
    const run_of_bytes high = bytes >> 4;
    slice->a[index] = (bytes & 15) + (uint8_t)(slice->lift - (slice->center & 15));
    split_run result = {.row = (uint16_t)(index / (uint32_t)slice->runs),
                        .run = (uint16_t)(index % (uint32_t)slice->runs)};
    memcpy(result.high, &high, sizeof high);
    return result;
}

MF_INLINE size_t split_unfit_runs(staged_slice *slice, run_form form) {
    split_run *splits = splits_of(slice);
    size_t count = 0;
    for (size_t first = 0; first < slice->rows * slice->runs; first += TESTED_RUNS)
        for (uint64_t unfit = test_runs(slice, first, form); unfit != 0; unfit &= unfit - 1)
            splits[count++] = split(slice, (uint32_t)first + (uint32_t)__builtin_ctzll(unfit) / 2);
    return count;
}

/* ---- Choosing the form ---- */

/* Stages the first slice of a few rows that are spread over the strip. */
static void take_sample(const mf_strip *strip, uint8_t center, staged_slice *sample) {
    const size_t step = strip->rows / SAMPLED_ROWS;
    start_slices(sample, SAMPLED_ROWS, center);
    stage_slice(strip, step / 2, step, sample);
}

MF_INLINE size_t cost_of_splits(staged_slice *sample, run_form form) {
    const size_t count = SAMPLED_ROWS * sample->runs;
    size_t splits = 0;
    for (size_t first = 0; first < count; first += TESTED_RUNS)
        splits += (size_t)__builtin_popcountll(test_runs(sample, first, form));
    return SPLIT_COST * splits / count;
}

/* The mean of a sample that was staged with a centre of zero. */
static size_t mean_byte(const mf_strip *strip, const staged_slice *sample) {
    vec_u32 sums = {0};
    for (size_t first = 0; first < SAMPLED_ROWS * sample->runs; first += RUNS_PER_VECTOR)
        sums += (vec_u32)sum_distances(vec_load(&sample->a[first]), vec_zero());
    size_t total = 0;
    for (int lane = 0; lane < VEC_LANES; lane++)
        total += sums[lane];
    return total / (SAMPLED_ROWS * mf_min(strip->blocks * strip->depth, STAGED_WORDS) * MF_WORD);
}

static strip_form choose_form(const mf_strip *strip) {
    run_of_bytes runs[SAMPLED_ROWS * STAGED_WORDS / RUN_WORDS + RUNS_PER_VECTOR];
    staged_slice sample;
    sample.a = runs;
    take_sample(strip, 0, &sample);
    const size_t plain = cost_of_splits(&sample, RUN_PLAIN);
    const size_t halved = HALVED_COST + cost_of_splits(&sample, RUN_HALVED);
    const size_t uncentered = mf_min(plain, halved);
    if (uncentered > CENTERED_COST) {
        const uint8_t center = (uint8_t)mean_byte(strip, &sample);
        take_sample(strip, center, &sample);
        if (CENTERED_COST + cost_of_splits(&sample, RUN_CENTERED) <
            mf_min(uncentered, WIDENED_COST))
            return (strip_form){RUN_CENTERED, center};
    }
    return (strip_form){uncentered >= WIDENED_COST ? RUN_WIDENED
                        : plain <= halved          ? RUN_PLAIN
                                                   : RUN_HALVED};
}
