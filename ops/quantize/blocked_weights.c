/* Packs block-quantised weights for their microkernel. Signed values are made unsigned. */
#include "ops/quantize/blocked_weights.h"

#include "ops/quantize/scales.h"

#include <string.h>

enum {
    /* A column with a single scale is divided into sub-blocks of this length. Longer ones save
     * little time, and lose more digits when the zero point is taken out of their sum. */
    SUB_BLOCK = 128
};

static size_t block_bytes(const mf_blocked_ukernel *ukernel) {
    return (mf_block_rows(&ukernel->format) * MF_WORD - (ukernel->format.half_scales ? 2 : 0)) *
           ukernel->base.width;
}

/* A panel is whole rows of words. */
static void measure_panels(mf_blocked_weights *w) {
    const size_t width = w->ukernel.base.width;
    w->panel_bytes =
        mf_round_up(mf_times(w->ukernel.blocks, block_bytes(&w->ukernel)), width * MF_WORD);
    w->bytes = mf_times(w->panel_bytes, mf_divide_up(w->n, width));
}

void mf_plan_blocked_weights(mf_blocked_weights *w, const mf_kernels *kernels, bool has_zeros,
                             bool rounds) {
    w->sub_block_size = w->block_size >= w->k ? mf_min(mf_max(w->k, 1), SUB_BLOCK)
                                              : mf_min(w->block_size, MF_LONGEST_BLOCK);
    while (w->block_size < w->k && w->block_size % w->sub_block_size != 0)
        w->sub_block_size--;
    const size_t bits = w->codes ? 8 : mf_max(w->bits, 4);
    w->ukernel.base = kernels->quantized.blocked;
    w->ukernel.format = (mf_block_format){bits, mf_divide_up(w->sub_block_size * bits, 32),
                                          has_zeros, w->default_zero, rounds};
    w->ukernel.blocks = mf_divide_up(w->k, w->sub_block_size);
    measure_panels(w);
}

/* They do if the model was quantised from 16-bit weights, and then a tenth less is read. */
static bool fit_halves(const mf_kernels *kernels, const mf_tensor *scales) {
    enum {
        RUN = 256
    };
    float given[RUN], rounded[RUN];
    uint16_t halves[RUN];
    bool fit = scales->dtype == MINFER_FLOAT32;
    for (size_t at = 0, all = mf_count(scales); fit && at < all; at += RUN) {
        const size_t count = mf_min(all - at, RUN);
        memcpy(given, mf_element(scales, at), count * sizeof(float));
        kernels->elementwise.float_to_half(given, halves, count);
        kernels->elementwise.half_to_float(halves, rounded, count);
        for (size_t i = 0; i < count; i++)
            fit &= given[i] == rounded[i];
    }
    return fit;
}

void mf_prefer_bytes(mf_blocked_weights *w, const mf_kernels *kernels, const mf_tensor *scales) {
    mf_block_format *format = &w->ukernel.format;
    if (format->bits > kernels->decoding.widest_for_bytes ||
        mf_block_length(format) % MF_BYTES_GRAIN != 0)
        return;
    w->ukernel.base = kernels->decoding.bytes;
    format->bytes = true;
    format->half_scales = scales && fit_halves(kernels, scales);
    measure_panels(w);
}

static size_t place_in_tiles(const mf_element_layout *layout, size_t column, size_t index) {
    const size_t width = 16 / layout->shared_bits, run = 128 / layout->shared_bits;
    const size_t tile = (column - column % width) * layout->column_stride +
                        (index - index % MF_GPU_TILE_DEPTH) * width;
    return tile + column % width * MF_GPU_TILE_DEPTH + index % MF_GPU_TILE_DEPTH / run * run +
           index % 8 * (run / 8) + index % run / 8;
}

uint32_t mf_read_quant(const mf_blocked_weights *w, const mf_tensor *tensor,
                       const mf_element_layout *layout, size_t column, size_t index) {
    const size_t at = layout->gpu_tiles ? place_in_tiles(layout, column, index)
                                        : column * layout->column_stride + index * layout->stride;
    const size_t bit = at * (layout->shared_bits ? layout->shared_bits : 8);
    const uint32_t sign = mf_dtype_in(tensor->dtype, MF_SIGNED_QUANTS) ? 1U << (w->bits - 1) : 0;
    const uint8_t *bytes = (const uint8_t *)tensor->data + bit / 8;
    /* A value of 3 bits can run on into the next byte. */
    const uint32_t word = bit % 8 + w->bits > 8 ? bytes[0] | (uint32_t)bytes[1] << 8 : bytes[0];
    const uint32_t value = (word >> bit % 8 ^ sign) & ((1U << w->bits) - 1);
    return w->codes ? w->codes[value] : value;
}

static float read_real(const mf_tensor *tensor, const mf_element_layout *layout, size_t column,
                       size_t index) {
    const void *from = mf_element(tensor, column * layout->column_stride + index * layout->stride);
    float real;
    if (tensor->dtype == MINFER_FLOAT32)
        memcpy(&real, from, sizeof real);
    else
        mf_convert(tensor->dtype, from, MINFER_FLOAT32, &real, 1);
    return real;
}

float mf_read_zero(const mf_blocked_weights *w, const mf_tensor *zeros, size_t column,
                   size_t block) {
    if (!zeros)
        return w->default_zero;
    return mf_dtype_in(zeros->dtype, MF_FLOATS)
               ? read_real(zeros, &w->zeros, column, block)
               : (float)mf_read_quant(w, zeros, &w->zeros, column, block);
}

static void pack_quants(const mf_blocked_packing *job, mf_range columns, size_t first,
                        uint32_t *words) {
    const mf_blocked_weights *w = job->weights;
    const size_t bits = w->ukernel.format.bits, per_word = 32 / bits, width = w->ukernel.base.width;
    /* MatMulNBits already stores the values in such words, so they only have to be transposed. */
    if (w->quants.shared_bits == bits && !w->quants.gpu_tiles &&
        w->sub_block_size % per_word == 0 && w->quants.column_stride % per_word == 0 &&
        first + w->sub_block_size <= w->quants.column_stride) {
        const size_t start =
            mf_narrow(((uint64_t)columns.begin * w->quants.column_stride + first) * bits / 8);
        job->kernels->movement.transpose32((const char *)job->quants->data + start,
                                           w->quants.column_stride / per_word, words, width,
                                           columns.end - columns.begin, w->ukernel.format.depth);
        return;
    }
    for (size_t i = 0; i < mf_min(w->sub_block_size, w->k - first); i++) {
        uint32_t *row = words + i / per_word * width;
        const size_t shift = i % per_word * bits;
        for (size_t column = columns.begin; column < columns.end; column++)
            *row++ |= mf_read_quant(w, job->quants, &w->quants, column, first + i) << shift;
    }
}

static void pack_sub_block(const mf_blocked_packing *job, mf_range columns, size_t sub_block,
                           uint32_t *words) {
    const mf_blocked_weights *w = job->weights;
    const size_t first = sub_block * w->sub_block_size, block = first / w->block_size;
    pack_quants(job, columns, first, words);
    const size_t count = columns.end - columns.begin, width = w->ukernel.base.width;
    const bool halves = w->ukernel.format.half_scales;
    float scales[MF_WIDEST_PANEL], *row = (float *)words + w->ukernel.format.depth * width;
    float *zeros = row + (halves ? width / 2 : width);
    for (size_t i = 0; i < count; i++) {
        scales[i] = read_real(job->scales, &w->scales, columns.begin + i, block);
        if (job->zeros)
            zeros[i] = mf_read_zero(w, job->zeros, columns.begin + i, block);
    }
    if (halves)
        job->kernels->elementwise.float_to_half(scales, (uint16_t *)row, count);
    else
        memcpy(row, scales, count * sizeof(float));
}

void mf_pack_blocked_weights(mf_worker *worker, void *packing) {
    const mf_blocked_packing *job = packing;
    const mf_blocked_weights *w = job->weights;
    const size_t width = w->ukernel.base.width;
    for (size_t panel; mf_claim(worker, mf_divide_up(w->n, width), &panel);) {
        uint32_t *words = memset((char *)job->packed + panel * w->panel_bytes, 0, w->panel_bytes);
        const mf_range columns = {panel * width, mf_min((panel + 1) * width, w->n)};
        for (size_t sub_block = 0; sub_block < w->ukernel.blocks; sub_block++)
            pack_sub_block(job, columns, sub_block,
                           words + sub_block * block_bytes(&w->ukernel) / MF_WORD);
    }
}
