/* Direct convolution of 8-bit tensors in int16, for one group and no dilation along the rows.
 *
 * It is for few input channels, as in a network's stem. The direct method would pad each pixel to
 * whole words, and a photo's bytes vary too much for its short cut of summing in int16. Here the
 * weights are stored widened, and the input is widened once for each patch (integer.h). A block of
 * the product is one row of the filter. */
#include "ops/conv/integer.h"

#include <string.h>

enum {
    /* The input of a patch, before it is widened. Each panel reads it anew. */
    PATCH_BYTES = 16 << 10,
};

static size_t row_taps(const mf_filter *filter) {
    return (size_t)filter->weights.dims[filter->weights.rank - 1];
}

static size_t block_count(const mf_filter *filter) {
    return filter->taps / row_taps(filter);
}

static size_t block_words(const mf_filter *filter) {
    return mf_divide_up(row_taps(filter) * filter->inputs, 2);
}

static size_t micro_panel_bytes(const mf_filter *filter) {
    return block_count(filter) * block_words(filter) * mf_micro_panel(filter) * MF_WORD;
}

static size_t packed_bytes(const mf_filter *filter) {
    return mf_times(mf_divide_up(filter->outputs, mf_micro_panel(filter)),
                    micro_panel_bytes(filter)) +
           mf_weight_sums_bytes(filter);
}

/* Writes one column of a micro-panel. */
static void pack_channel(const mf_filter_packing *packing, size_t channel, int16_t *to) {
    const mf_filter *filter = packing->filter;
    const mf_channel_weights weights = mf_begin_channel(packing, channel);
    const size_t across = row_taps(filter), row = 2 * mf_micro_panel(filter);
    for (size_t tap = 0; tap < filter->taps; tap++) {
        size_t k = tap / across * 2 * block_words(filter) + tap % across * filter->inputs;
        for (size_t input = 0; input < filter->inputs; input++, k++)
            to[k / 2 * row + k % 2] = mf_centered_weight(&weights, input * filter->taps + tap);
    }
}

static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t width = mf_micro_panel(filter), bytes = micro_panel_bytes(filter);
    const mf_range channels = mf_share_by(worker, filter->outputs, width);
    for (size_t channel = channels.begin; channel < channels.end; channel++) {
        int16_t *panel = (int16_t *)((char *)packing->packed + channel / width * bytes);
        if (channel % width == 0)
            memset(panel, 0, bytes);
        pack_channel(packing, channel, panel + 2 * (channel % width));
    }
}

/* A worker's scratch holds the patch's input, the same widened, the offsets of the blocks, and
 * those of the pixels. */
static void plan(mf_conv *conv, size_t threads) {
    if (!mf_plan_patches(conv, PATCH_BYTES, threads))
        return;
    const size_t offsets = block_count(&conv->filter) + conv->patch_height * conv->patch_width;
    conv->worker_bytes =
        mf_times(mf_patch_bytes(conv), 1 + sizeof(int16_t)) + mf_times(offsets, sizeof(size_t));
    mf_reserve_rescaler(conv);
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    mf_prepare_integer_conv(conv, data, worker, &rescaler);
    const mf_filter *filter = &conv->filter;
    uint8_t *input = worker->scratch;
    int16_t *widened = (int16_t *)(input + mf_patch_bytes(conv));
    ptrdiff_t *blocks = (ptrdiff_t *)(widened + mf_patch_bytes(conv));
    size_t *pixels = (size_t *)blocks + block_count(filter);
    mf_lay_out_taps(conv, sizeof *widened, 1, blocks);
    mf_lay_out_pixels(conv, sizeof *widened, pixels);
    mf_strip strip = {.kernels = filter->kernels,
                      .ukernel = filter->ukernel,
                      .blocks = block_count(filter),
                      .depth = block_words(filter),
                      .a = {widened, .offsets = pixels, .block_offsets = blocks},
                      .b_stride = micro_panel_bytes(filter)};
    const size_t panels = mf_panel_count(filter->ukernel, filter->outputs);
    const size_t count = mf_patch_count(conv) * panels;
    mf_conv_patch patch = {0};
    for (size_t task, copied = SIZE_MAX; mf_claim(worker, count, &task);) {
        if (task / panels != copied) {
            copied = task / panels;
            patch = mf_patch_at(conv, copied);
            mf_copy_patch(conv, data, &patch, input);
            mf_int16_kernels_of(filter->kernels)
                ->widen(input, conv->window.axes[0].kernel * mf_patch_slab_bytes(conv), widened);
        }
        const size_t channel = task % panels * filter->ukernel->width;
        strip.rows = patch.height * patch.width;
        strip.b = (const char *)data->packed + channel / mf_micro_panel(filter) * strip.b_stride;
        mf_aim_strip(conv, data, patch.pixel, channel, &strip);
        /* The prefetch advances by this much for each micro-panel that is multiplied, and so covers
         * the whole of the next panel. */
        strip.prefetch = (const char *)strip.b +
                         mf_divide_up(strip.columns, mf_micro_panel(filter)) * strip.b_stride;
        strip.prefetch_bytes = strip.b_stride;
        filter->ukernel->multiply(&strip);
    }
}

const mf_conv_method mf_integer_widened_method = {.name = "direct int16",
                                                  .reads_any_input = true,
                                                  .packed_bytes = packed_bytes,
                                                  .pack = pack,
                                                  .plan = plan,
                                                  .run = run};
