/* The contract of the kernels on quantised data, besides the GEMM's integer microkernels. Those
 * whose results are integers give the same bits on every instruction set.
 *
 * They work on unsigned bytes. A signed byte is first XORed with a `flip` of 0x80, which adds
 * 128. */
#ifndef MF_BACKENDS_QUANTIZED_H
#define MF_BACKENDS_QUANTIZED_H

#include "backends/microkernel.h"

static inline uint8_t mf_flip(minfer_dtype dtype) {
    return dtype == MINFER_INT8 ? 0x80 : 0;
}

/* How a real number, already divided by the output's scale, becomes a byte: it is clamped, rounded
 * to even, moved by the zero point and saturated. */
typedef struct mf_output_quantization {
    minfer_dtype dtype;
    int32_t zero;
    mf_activation clamp; /* or none */
} mf_output_quantization;

/* Bytes q that stand for (q - zero) x scale. For a kernel, `scale` is already divided by the
 * output's. */
typedef struct mf_quantized_bytes {
    const void *data;
    minfer_dtype dtype;
    int32_t zero;
    float scale;
} mf_quantized_bytes;

typedef void mf_combine_bytes(mf_quantized_bytes a, mf_quantized_bytes b, mf_output_quantization to,
                              void *out, size_t count);

/* An average pool's window: for each of `channels` bytes, the sum over a box of pixels in three
 * axes. Strides count bytes. */
typedef struct mf_byte_box {
    mf_quantized_bytes in;
    const char *end; /* of the tensor, up to which whole vectors may be read */
    size_t counts[3], strides[3];
    size_t channels;
    mf_output_quantization to;
    void *out;
} mf_byte_box;

/* The depthwise microkernel takes a strip too, but multiplies each column of A by that column of B
 * alone. A row is an output pixel, a column a channel, and a block a tap.
 *
 * - A has an unsigned byte for each column. Its rows are found by `offsets`, and are read to the
 *   microkernel's whole width.
 * - B has a row of words for each pair of taps, so their number is even. A word holds a channel's
 *   two weights as int16.
 *
 * B's columns are in the order in which x86 widens bytes. This gives the channel of word
 * `index`. */
static inline size_t mf_depthwise_channel(const mf_ukernel *ukernel, size_t index) {
    const size_t lane = index % ukernel->lanes;
    return lane / 4 * 16 + index / ukernel->lanes * 4 + lane % 4;
}

/* Without a dot product of bytes, a product of int16 is not much slower than an exact one of bytes,
 * and does not depend on the data. Convolution uses it where the operands are cheap to widen, and
 * for Winograd's F(2x2, 3x3), whose transformed operands do not fit in bytes. */
enum {
    MF_INT16_POINTS = 16, /* the transform points of a tile of 2x2 outputs */
    MF_INT16_VECTORS = 2, /* B lies in micro-panels of this many vectors of columns */
};

/* A strip whose rows are one row of output pixels, and whose sums come from transformed tiles. The
 * filter was transformed to four times its true values, which makes those whole numbers. */
typedef struct mf_tile_row {
    mf_strip strip;
    const mf_sums *points; /* one for each point, with a row for each tile */
    size_t first_tile;
    bool lower; /* the pixels are the second row of their tiles */
} mf_tile_row;

typedef struct mf_int16_kernels {
    /* A word holds two int16. A's rows are found by `offsets`. Each micro-panel of B has the rows
     * of all blocks, at its full width, and `b_stride` leads from one micro-panel to the next. */
    mf_ukernel product;
    /* Reads and writes `count` elements, rounded up to whole vectors. */
    void (*widen)(const uint8_t *in, size_t count, int16_t *out);
    /* Transforms the 4x4 pixels of bytes under a tile. The results for each point follow those of
     * the one before at `point_stride` bytes. The channels are rounded up to whole vectors. */
    void (*transform_input)(const uint8_t *in, size_t row_stride, size_t channels, char *out,
                            size_t point_stride);
    mf_ukernel transform_output; /* its strip is the first member of an mf_tile_row */
} mf_int16_kernels;

/* The blocked microkernel multiplies floats by block-quantised weights: unsigned values of a few
 * bits, with a scale and a zero point for each column and block of the inner axis. A block is
 *
 *     in B   `depth` rows of words, filled with values from the lowest bit up
 *            a row of scales
 *            a row of zero points as floats, if there are any
 *     in A   the block's values, their scale and their sum, as `stage` writes them
 *
 * B's rows have the microkernel's whole width. */
typedef struct mf_block_format {
    size_t bits;  /* 4 or 8 */
    size_t depth; /* in words */
    bool has_zeros;
    float zero;  /* the zero point of every block, if not */
    bool rounds; /* A is rounded to 16 bits, with a scale for each block */
    /* For the microkernel in decoding.h alone. */
    bool bytes;       /* A is rounded to 8 bits */
    bool half_scales; /* the scales are float16, and take half a row */
} mf_block_format;

enum {
    /* With more values in a block, a sum of rounded values could pass 31 bits. */
    MF_LONGEST_BLOCK = 256
};

static inline size_t mf_block_length(const mf_block_format *format) {
    return format->depth * (32 / format->bits);
}

static inline size_t mf_block_rows(const mf_block_format *format) {
    return format->depth + 1 + format->has_zeros;
}

static inline size_t mf_staged_block_bytes(const mf_block_format *format) {
    return mf_block_length(format) * (format->bytes    ? 1
                                      : format->rounds ? 2
                                                       : 4) +
           2 * sizeof(float);
}

/* A strip's `ukernel` points at one of these, which is the table's microkernel with the format of
 * one matrix of weights. The strip's own `blocks` and `depth` are not read. */
typedef struct mf_blocked_ukernel {
    mf_ukernel base;
    mf_block_format format;
    size_t blocks;
} mf_blocked_ukernel;

/* Whether an integer product's result is just (sum + offset) x scale and any bias, as bytes. */
static inline bool mf_only_requantizes(const mf_epilogue *epilogue) {
    const mf_rescale *rescale = epilogue->rescale;
    return mf_result_size(epilogue) == 1 && !epilogue->addend && epilogue->scale == 1 &&
           rescale->offsets && rescale->scales && !rescale->row_sums;
}

/* Whether it is just sum + offset as int32, or that x scale, and any bias and addend, as float32.
 * An activation other than a clamp follows the epilogue, and is no part of it. */
static inline bool mf_only_dequantizes(const mf_epilogue *epilogue) {
    const mf_rescale *rescale = epilogue->rescale;
    if (!rescale || !rescale->offsets || rescale->row_sums)
        return false;
    if (rescale->dtype == MINFER_INT32)
        return !epilogue->addend;
    return rescale->dtype == MINFER_FLOAT32 && rescale->scales && epilogue->scale == 1 &&
           epilogue->activation.kind != MF_UNARY_CLAMP &&
           (!epilogue->addend || (epilogue->addend_scale == 1 && rescale->addend_zero == 0));
}

typedef struct mf_quantized_kernels {
    mf_finish_sums *requantize,
        *dequantize; /* the GEMM's `finish` for such epilogues, but faster */
    mf_combine_bytes *add, *multiply;
    /* Maps bytes through a table of 256. It may work in place. */
    void (*look_up)(const uint8_t *table, const uint8_t *in, uint8_t *out, size_t count);
    void (*sum_box)(const mf_byte_box *box);
    /* The sum of `count` flipped bytes. It wraps around. */
    uint32_t (*sum_bytes)(const void *in, size_t count, uint8_t flip);
    /* Flips the bytes of a packed panel, and adds up each column's as signed numbers. The width is
     * a multiple of 4. */
    void (*sum_columns)(void *panel, size_t depth, size_t width, uint8_t flip, int32_t *sums);

    mf_ukernel depthwise;
    mf_ukernel narrower_depthwise; /* of the instruction set below, for few channels */
    mf_ukernel blocked;
    /* Writes the blocks of one row of A, of `k` values. Each block takes `block_size` of them. */
    void (*stage)(const mf_block_format *format, const float *in, size_t k, size_t block_size,
                  void *out);
} mf_quantized_kernels;

#endif
