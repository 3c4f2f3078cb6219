/* Runs of four words of A whose products with any B can be summed in 16 bits.
 *
 * vpmaddubsw leaves two lanes for each column, and over a run each lane takes eight products. Their
 * sum fits if those bytes of A come to 255 at most. Real activations crowd around their zero point,
 * so nearly all runs fit in one of the forms below.
 *
 * The file that includes this has included split_tiles.h, and defines:
 *
 *   multiply_bytes(a, b)    vpmaddubsw
 *   sum_distances(a, b)     vpsadbw
 *   subtract_to_zero(a, b)  vpsubusb
 *   group_halves(v)         puts the low halves of each run's words before the high ones
 *   zero_longs(v)           a mask of the 64-bit lanes that are zero
 *   in_register(v)          stops the compiler from loading v anew at each use */

enum {
    RUN_WORDS = 4,
    RUN_BYTES = RUN_WORDS * MF_WORD,
    RUNS_PER_VECTOR = VEC_LANES / RUN_WORDS,
    /* A slice of A is copied to the stack, where it stays in L1 with the sums. */
    STAGED_WORDS = 64,
    /* The runs that are tested at a time, with two bits of a mask for each. */
    TESTED_RUNS = 32,
    /* vpmaddubsw takes A unsigned, so a byte at the centre is staged as this, and what that adds is
     * taken off. More leaves room below the centre, and less above it before a pair saturates. */
    LIFT = 80,
};

typedef enum run_form {
    RUN_PLAIN,
    RUN_HALVED,   /* each two words are summed apart, so they may come to twice as much */
    RUN_CENTERED, /* it is the bytes' distances from a centre that must be small */
} run_form;

typedef uint8_t vec_u8 __attribute__((vector_size(sizeof(vec))));
typedef uint64_t vec_u64 __attribute__((vector_size(sizeof(vec))));
typedef uint8_t run_of_bytes __attribute__((vector_size(RUN_BYTES)));

/* Some words of some rows of A. It runs on from one block into the next. */
typedef struct staged_slice {
    size_t block, word; /* where the next slice starts */
    size_t rows, runs;
    uint8_t center, lift;        /* zero unless the form is centred */
    const char *b[STAGED_WORDS]; /* the row of B for each word */
    alignas(MF_CACHE_LINE) run_of_bytes a[MF_SUM_ROWS * STAGED_WORDS / RUN_WORDS + RUNS_PER_VECTOR];
} staged_slice;

MF_INLINE vec set_bytes(uint8_t byte) {
    return (vec)((vec_u8){0} + byte);
}

static void start_slices(staged_slice *slice, size_t rows, uint8_t center) {
    slice->block = slice->word = 0;
    slice->rows = rows;
    slice->center = center;
    slice->lift = center < LIFT ? center : LIFT;
}

/* The last piece overlaps the one before it. */
MF_INLINE void copy_pieces(char *to, const char *from, size_t bytes, size_t piece) {
    for (size_t at = 0; at + piece < bytes; at += piece) {
        if (piece == sizeof(vec))
            vec_store(to + at, (vec)in_register((vec_s16)vec_load(from + at)));
        else
            memcpy(to + at, from + at, piece);
    }
    memcpy(to + bytes - piece, from + bytes - piece, piece);
}

MF_INLINE void copy_rows(mf_rows from, size_t first, size_t step, size_t bytes, size_t piece,
                         char *to, const staged_slice *slice) {
    const size_t end = first + slice->rows * step, stride = slice->runs * RUN_BYTES;
    for (size_t row = first; row < end; row += step, to += stride) {
        const size_t offset = from.offsets ? from.offsets[row] : row * from.stride;
        copy_pieces(to, (const char *)from.data + offset, bytes, piece);
    }
}

/* Copies the next words of every `step`th row. The last run is filled up against zeros in B. */
static void stage_slice(const mf_strip *strip, size_t first_row, size_t step, staged_slice *slice) {
    static const uint32_t zeros[MF_WIDEST_PANEL];
    const size_t left = (strip->blocks - slice->block) * strip->depth - slice->word;
    const size_t words = mf_min(left, STAGED_WORDS), b_stride = strip->b_stride;
    const size_t runs = slice->runs = mf_divide_up(words, RUN_WORDS), rows = slice->rows;
    const run_of_bytes filler = (run_of_bytes){0} + slice->center;
    for (size_t row = 1; words % RUN_WORDS != 0 && row <= rows; row++)
        slice->a[row * runs - 1] = filler;
    vec_store(&slice->a[rows * runs], set_bytes(slice->center));
    for (size_t at = words; at % RUN_WORDS != 0; at++)
        slice->b[at] = (const char *)zeros;
    for (size_t at = 0, count; at < words; at += count) {
        count = mf_min(strip->depth - slice->word, words - at);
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

/* Each 64-bit lane is zero if its part of a run fits, and no pair in it can saturate. */
MF_INLINE vec_u64 excess(vec_u8 staged, run_form form, uint8_t lift) {
    const vec_u64 pairs = (vec_u64)multiply_bytes((vec)staged, set_bytes(1));
    if (form == RUN_HALVED)
        return (pairs + (pairs >> 32)) & 0xff00ff00;
    const vec halves = group_halves((vec_u16)staged);
    if (form == RUN_PLAIN)
        return (vec_u64)sum_distances(halves, vec_zero()) >> 8;
    return (vec_u64)((vec_u16)((vec_u64)sum_distances(halves, set_bytes(lift)) | pairs) >> 8);
}

/* Tests the runs from `first` on, and moves their centre to the lift. Bit 2 i of the result says
 * that run `first` + i does not fit. */
MF_INLINE uint64_t test_runs(staged_slice *slice, size_t first, run_form form) {
    const size_t count = mf_min(slice->rows * slice->runs - first, TESTED_RUNS);
    const uint8_t lift = slice->lift, shift = (uint8_t)(slice->center - lift);
    uint64_t fits = UINT64_MAX;
    _Pragma("GCC unroll 4") for (size_t i = mf_round_up(count, RUNS_PER_VECTOR); i > 0;) {
        i -= RUNS_PER_VECTOR;
        vec_u8 staged = (vec_u8)vec_load(&slice->a[first + i]);
        vec_u64 too_low = {0};
        if (form == RUN_CENTERED) {
            too_low = (vec_u64)subtract_to_zero(set_bytes(shift), (vec)staged);
            vec_store(&slice->a[first + i], (vec)(staged -= shift));
        }
        fits =
            fits << 2 * RUNS_PER_VECTOR | zero_longs((vec)(excess(staged, form, lift) | too_low));
    }
    return ~(fits & fits >> 1) & UINT64_MAX / 3;
}
