/* The microkernel for block-quantised weights and an A that is rounded to bytes.
 *
 * The file that includes this defines EVEN_LANES and ODD_LANES, BYTES_WIDEST, and the products:
 *
 *     begin_group(sum)                   what four words' products are added to
 *     add_products(group, quants, a)     four unsigned weights times four signed bytes in each lane
 *     end_group(sum, group)              the int32 sums after them
 *
 * The low nibbles of a word are its even weights. So for 4 bits, a staged block of A has its even
 * values and then its odd ones. */
#include "backends/kernels.h"

enum {
    BYTES_WIDTH = 32,
    BYTES_ROWS = VEC_REGISTERS / 4,
    BYTES_VECTORS = BYTES_WIDTH / VEC_LANES,
    GROUP_WORDS = 4,
    /* Weights stream from memory, so they are prefetched this many bytes ahead. */
    BYTES_LOOKAHEAD = 4096,
};

/* What follows the values in a block of A. */
typedef struct byte_totals {
    float scale;
    union {
        float sum;      /* of the bytes, if each block of weights has a zero point */
        int32_t offset; /* otherwise, that times minus the one zero point */
    };
} byte_totals;

typedef struct bytes_shape {
    size_t bits, rows, vectors;
} bytes_shape;

/* Whether a tile has too many sums for the registers: those of a group, of a block and of the whole
 * depth. A compiler would spill the first, which change most often, so the others are made to stay
 * in memory while a group is summed. */
MF_INLINE bool is_crowded(bytes_shape shape) {
    return VEC_REGISTERS < 32 && shape.rows > 1;
}

#define KEEP_IN_MEMORY(array) __asm__ volatile("" : : "r"(array) : "memory")

MF_INLINE void sum_group(bytes_shape shape, const char *const *a, size_t at, size_t odd,
                         const char *b, vec sums[BYTES_ROWS][BYTES_VECTORS]) {
    vec groups[BYTES_ROWS][BYTES_VECTORS];
    if (is_crowded(shape))
        KEEP_IN_MEMORY(sums);
    EACH_SUM (shape)
        groups[i][j] = begin_group(sums[i][j]);
    /* A single row has too little work in a word to hide a loop, and so has a tile of few
     * registers. */
    const size_t halves = 8 / shape.bits,
                 unrolled = shape.rows == 1 || is_crowded(shape) ? GROUP_WORDS : 1;
#pragma GCC unroll 1
    for (size_t first = 0; first < GROUP_WORDS; first += unrolled) {
        MF_UNROLL
        for (size_t step = 0; step < unrolled; step++) {
            const size_t word = first + step;
            const char *row = b + word * BYTES_WIDTH * MF_WORD;
            __builtin_prefetch((const void *)((uintptr_t)row + BYTES_LOOKAHEAD));
            __builtin_prefetch((const void *)((uintptr_t)row + BYTES_LOOKAHEAD + MF_CACHE_LINE));
            MF_UNROLL
            for (size_t half = 0; half < halves; half++) {
                vec quants[BYTES_VECTORS];
                MF_UNROLL
                for (size_t j = 0; j < shape.vectors; j++) {
                    const vec_u32 words = (vec_u32)vec_load(row + j * sizeof(vec));
                    quants[j] = (vec)(shape.bits == 8 ? words : words >> 4 * half & 0x0f0f0f0f);
                }
                EACH_SUM (shape)
                    groups[i][j] =
                        add_products(groups[i][j], quants[j],
                                     vec_set_word(a[i] + (at + half * odd + word * MF_WORD)));
            }
        }
    }
    if (is_crowded(shape))
        KEEP_IN_MEMORY(sums);
    EACH_SUM (shape)
        sums[i][j] = end_group(sums[i][j], groups[i][j]);
}

/* A tile that reaches past the last row repeats that row. */
MF_INLINE void sum_byte_blocks(const mf_strip *strip, mf_sums *out, size_t row, size_t column,
                               bytes_shape shape) {
    const mf_blocked_ukernel *ukernel = (const mf_blocked_ukernel *)strip->ukernel;
    const mf_block_format format = ukernel->format;
    const size_t run = format.depth * MF_WORD, length = run * 8 / shape.bits;
    const size_t scale_bytes = format.half_scales ? 2 : 4, blocks = ukernel->blocks;
    const char *a[BYTES_ROWS], *b = strip->b;
    MF_UNROLL
    for (size_t i = 0; i < shape.rows; i++)
        a[i] = (const char *)strip->a.data + mf_min(row + i, out->rows.end - 1) * strip->a.stride;
    vec totals[BYTES_ROWS][BYTES_VECTORS], sums[BYTES_ROWS][BYTES_VECTORS];
    EACH_SUM (shape)
        totals[i][j] = vec_zero();
    if (is_crowded(shape))
        KEEP_IN_MEMORY(totals);
    for (size_t block = 0, at = 0; block < blocks; block++, at += length + sizeof(byte_totals)) {
        const size_t scale_at = at + length, sum_at = scale_at + offsetof(byte_totals, sum);
        EACH_SUM (shape)
            sums[i][j] = format.has_zeros ? vec_zero() : vec_set_word(a[i] + sum_at);
        size_t done = 0;
        do {
            sum_group(shape, a, at + done, run, b + column * MF_WORD, sums);
            b += (size_t)GROUP_WORDS * BYTES_WIDTH * MF_WORD;
        } while ((done += (size_t)GROUP_WORDS * MF_WORD) < run);
        __builtin_prefetch((const void *)((uintptr_t)b + BYTES_LOOKAHEAD));
        vec scales[BYTES_VECTORS];
        MF_UNROLL
        for (size_t j = 0; j < shape.vectors; j++) {
            const char *from = b + (column + j * VEC_LANES) * scale_bytes;
            scales[j] = format.half_scales ? vec_load_halves(from) : vec_load(from);
        }
        b += BYTES_WIDTH * scale_bytes;
        EACH_SUM (shape)
            sums[i][j] = __builtin_convertvector((vec_s32)sums[i][j], vec);
        if (format.has_zeros) {
            EACH_SUM (shape)
                sums[i][j] = vec_fnma(vec_load(b + (column + j * VEC_LANES) * sizeof(float)),
                                      vec_set_word(a[i] + sum_at), sums[i][j]);
            b += BYTES_WIDTH * sizeof(float);
        }
        EACH_SUM (shape)
            totals[i][j] = vec_fma(sums[i][j], vec_mul(scales[j], vec_set_word(a[i] + scale_at)),
                                   totals[i][j]);
    }
    EACH_SUM (shape)
        vec_store(&out->words[row - out->rows.begin + i][column + j * VEC_LANES], totals[i][j]);
}

MF_INLINE void sum_byte_rows(const mf_strip *strip, mf_sums *out, size_t bits) {
    size_t row = out->rows.begin;
    for (; row + BYTES_ROWS / 2 <= out->rows.end; row += BYTES_ROWS)
        for (size_t column = 0; column < BYTES_WIDTH; column += 2 * (size_t)VEC_LANES)
            sum_byte_blocks(strip, out, row, column, (bytes_shape){bits, BYTES_ROWS, 2});
    for (; row < out->rows.end; row++)
        sum_byte_blocks(strip, out, row, 0, (bytes_shape){bits, 1, BYTES_VECTORS});
}

static void accumulate_bytes(const mf_strip *strip, mf_sums *out) {
    if (BYTES_WIDEST == 8 && ((const mf_blocked_ukernel *)strip->ukernel)->format.bits == 8)
        sum_byte_rows(strip, out, 8);
    else
        sum_byte_rows(strip, out, 4);
}

/* Scales a block to fill the range of a byte. A value that is not finite makes its scale NaN. */
MF_INLINE byte_totals stage_block(const float *values, size_t length, size_t bits, char *out) {
    vec largest = vec_zero(), sum = vec_zero();
    for (size_t at = 0; at < length; at += VEC_LANES)
        largest = vec_max(largest, (vec)((vec_u32)vec_load(values + at) & INT32_MAX));
    const float most = vec_largest(largest), limit = most > 0x1p-100F ? most : 0x1p-100F;
    const vec factor = vec_set(INT8_MAX / limit);
    for (size_t at = 0; at < length; at += 2 * (size_t)VEC_LANES) {
        const vec a = vec_round(vec_mul(vec_load(values + at), factor));
        const vec b = vec_round(vec_mul(vec_load(values + at + VEC_LANES), factor));
        sum = vec_add(sum, vec_add(a, b));
        if (bits == 8) {
            vec_store_bytes(out + at, a);
            vec_store_bytes(out + at + VEC_LANES, b);
        } else {
            vec_store_bytes(out + at / 2, __builtin_shufflevector(a, b, EVEN_LANES));
            vec_store_bytes(out + (length + at) / 2, __builtin_shufflevector(a, b, ODD_LANES));
        }
    }
    const float total = vec_sum(sum);
    return total == total ? (byte_totals){limit * (1.0F / INT8_MAX), {total}}
                          : (byte_totals){total, {0}};
}

static void stage_bytes(const mf_block_format *format, const float *in, size_t k, size_t block_size,
                        void *out) {
    const size_t length = mf_block_length(format);
    float padded[MF_LONGEST_BLOCK];
    for (size_t at = 0; at < k; at += block_size) {
        const size_t count = mf_min(k - at, block_size);
        const float *values = in + at;
        if (count < length)
            values = memcpy(memset(padded, 0, sizeof padded), values, count * sizeof(float));
        byte_totals totals = stage_block(values, length, format->bits, out);
        if (!format->has_zeros)
            totals.offset = (int32_t)(-format->zero * totals.sum);
        memcpy((char *)out + length, &totals, sizeof totals);
        out = (char *)out + length + sizeof totals;
    }
}

static void install_blocked_bytes(mf_kernels *kernels) {
    kernels->decoding.bytes = (mf_ukernel){.multiply = mf_multiply_low_precision,
                                           .height = BYTES_ROWS,
                                           .width = BYTES_WIDTH,
                                           .lanes = BYTES_WIDTH,
                                           .per_word = 1,
                                           .accumulate = accumulate_bytes};
    kernels->decoding.widest_for_bytes = BYTES_WIDEST;
    kernels->decoding.stage_bytes = stage_bytes;
}
