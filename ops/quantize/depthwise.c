/* 8-bit depthwise convolution. A task copies the input under a patch of the output, with its
 * padding, so that the tile meets no edge and may read whole vectors. */
#include "ops/quantize/depthwise.h"

#include "ops/quantize/codes.h"

#include <string.h>

enum {
    /* The input of a patch. A larger one repeats fewer rows, and a smaller one stays nearer. */
    PATCH_BYTES = 64 << 10,
    WIDEST_PATCH = 256,
};

const mf_tile *mf_byte_depthwise_tile(const mf_kernels *kernels, size_t channels) {
    const mf_quantized_kernels *all = &kernels->quantized;
    return channels <= all->narrower_depthwise.width && all->narrower_depthwise.lanes > 4
               ? &all->narrower_depthwise
               : &all->depthwise;
}

static size_t even_taps(const mf_filter *filter) {
    return mf_round_up(filter->taps, 2);
}

static size_t panel_bytes(const mf_filter *filter) {
    return mf_times(even_taps(filter) * sizeof(int16_t), filter->tile->width);
}

size_t mf_byte_depthwise_bytes(const mf_filter *filter) {
    return mf_times(mf_panel_count(filter->tile, filter->groups), panel_bytes(filter));
}

void mf_pack_byte_depthwise(const mf_filter_packing *packing, const mf_tensor *zeros, int32_t *sums,
                            const mf_worker *worker) {
    const mf_filter *filter = packing->filter;
    const size_t width = filter->tile->width;
    const uint8_t *codes = packing->weights, flip = mf_flip(packing->dtype);
    const mf_range panels = mf_share(worker, mf_panel_count(filter->tile, filter->groups));
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        int16_t *packed =
            memset((char *)packing->packed + panel * panel_bytes(filter), 0, panel_bytes(filter));
        for (size_t word = 0; word < width; word++) {
            const size_t channel = panel * width + mf_depthwise_channel(filter->tile, word);
            if (channel >= filter->groups)
                continue;
            const int32_t zero = mf_zero_at(zeros, channel) + flip;
            uint32_t sum = 0;
            for (size_t tap = 0; tap < filter->taps; tap++) {
                const int32_t weight = (codes[channel * filter->taps + tap] ^ flip) - zero;
                packed[(tap / 2 * width + word) * 2 + tap % 2] = (int16_t)weight;
                sum += (uint32_t)weight;
            }
            sums[channel] = (int32_t)sum;
        }
    }
}

/* The input positions, padding included, under `outputs` consecutive outputs. */
static size_t span(const mf_window_axis *axis, size_t outputs) {
    return (outputs - 1) * axis->stride + mf_window_extent(axis);
}

/* A patch is whole rows, or a piece of one. Its sizes in output pixels: */
static size_t patch_width(const mf_conv *conv) {
    return mf_min(conv->gemm.block_rows, conv->window.axes[2].output);
}

static size_t patch_height(const mf_conv *conv) {
    return conv->gemm.block_rows / patch_width(conv);
}

/* A worker's scratch holds the offsets of the taps, those of the pixels, and the patch's input. */
static size_t input_offset(const mf_conv *conv) {
    return mf_round_up((even_taps(&conv->filter) + conv->gemm.block_rows) * sizeof(size_t),
                       MF_CACHE_LINE);
}

void mf_plan_byte_depthwise(mf_conv *conv, size_t threads) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    if (conv->window.batch == 0 || mf_window_outputs(&conv->window) == 0 ||
        conv->filter.groups == 0)
        return;
    const size_t width = mf_divide_up(x->output, mf_divide_up(x->output, WIDEST_PATCH));
    const size_t row_bytes = mf_times(span(x, width), conv->filter.groups);
    const size_t fit = mf_max(PATCH_BYTES / mf_times(row_bytes, y->stride), 1);
    const size_t patches = mf_round_up(mf_divide_up(y->output, fit), threads);
    const size_t height = width < x->output ? 1 : mf_divide_up(y->output, patches);
    conv->gemm.block_rows = height * width;
    conv->worker_bytes =
        input_offset(conv) + mf_times(span(y, height), row_bytes) + conv->filter.tile->width;
}

static void flip_bytes(uint8_t *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word ^= UINT64_C(0x8080808080808080);
        memcpy(bytes + at, &word, sizeof word);
    }
}

typedef struct patch {
    size_t image, top, left, height, width; /* in output pixels */
} patch;

/* Gives the number of bytes. */
static size_t copy_input(const mf_conv *conv, const mf_conv_data *data, patch at, uint8_t *to) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const size_t pixel = conv->filter.groups, width = span(x, patch_width(conv));
    const size_t height = span(y, at.height);
    const ptrdiff_t left = (ptrdiff_t)mf_window_source(x, at.left, 0);
    const size_t begin = (size_t)mf_clamp(-left, 0, (int64_t)width);
    const size_t end = (size_t)mf_clamp((ptrdiff_t)x->input - left, (int64_t)begin, (int64_t)width);
    for (size_t i = 0; i < height; i++, to += width * pixel) {
        const size_t row = mf_window_source(y, at.top, 0) + i;
        const size_t first = (at.image * y->input + row) * x->input + (size_t)left + begin;
        const bool inside = row < y->input && begin < end;
        memset(to, data->padding, (inside ? begin : end) * pixel);
        if (inside)
            memcpy(to + begin * pixel, (const char *)data->in + first * pixel,
                   (end - begin) * pixel);
        memset(to + end * pixel, data->padding, (width - end) * pixel);
    }
    return height * width * pixel;
}

/* An odd filter's last tap is paired with the first, at a weight of zero. */
static mf_rows lay_out_rows(const mf_conv *conv, void *scratch) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const size_t pixel = conv->filter.groups, width = patch_width(conv);
    const size_t row = span(x, width) * pixel;
    ptrdiff_t *taps = scratch;
    size_t *pixels = (size_t *)taps + even_taps(&conv->filter), *next = pixels;
    taps[even_taps(&conv->filter) - 1] = 0;
    for (size_t i = 0; i < y->kernel; i++)
        for (size_t j = 0; j < x->kernel; j++)
            taps[i * x->kernel + j] = (ptrdiff_t)(i * y->dilation * row + j * x->dilation * pixel);
    for (size_t i = 0; i < patch_height(conv); i++)
        for (size_t j = 0; j < width; j++)
            *next++ = i * y->stride * row + j * x->stride * pixel;
    return (mf_rows){.offsets = pixels, .block_offsets = taps};
}

void mf_run_byte_depthwise(const mf_conv *conv, const mf_conv_data *data, uint8_t flip,
                           mf_worker *worker) {
    const mf_filter *filter = &conv->filter;
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const size_t height = patch_height(conv), width = patch_width(conv);
    const size_t down = mf_divide_up(y->output, height), across = mf_divide_up(x->output, width);
    uint8_t *input = (uint8_t *)worker->scratch + input_offset(conv);
    mf_strip strip = {.kernels = filter->kernels,
                      .tile = filter->tile,
                      .blocks = even_taps(filter),
                      .a = lay_out_rows(conv, worker->scratch),
                      .c_stride = data->out_stride};
    for (size_t task; mf_claim(worker, conv->window.batch * down * across, &task);) {
        patch at = {task / across / down, task / across % down * height, task % across * width};
        at.height = mf_min(height, y->output - at.top);
        at.width = mf_min(width, x->output - at.left);
        const size_t bytes = copy_input(conv, data, at, input);
        if (flip)
            flip_bytes(input, bytes);
        const size_t pixel = (at.image * y->output + at.top) * x->output + at.left;
        strip.rows = at.height * at.width;
        strip.b = data->packed;
        for (size_t channel = 0; channel < filter->groups; channel += filter->tile->width) {
            strip.columns = mf_min(filter->groups - channel, filter->tile->width);
            strip.a.data = input + channel;
            strip.c = (char *)data->out + pixel * data->out_stride + channel * conv->out_size;
            strip.epilogue = mf_epilogue_at(data->epilogue, pixel, channel);
            filter->tile->multiply(&strip);
            strip.b = (const char *)strip.b + panel_bytes(filter);
        }
    }
}
