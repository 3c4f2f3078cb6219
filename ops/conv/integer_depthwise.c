/* Depthwise convolution of 8-bit tensors. A task is a patch (integer.h). */
#include "ops/conv/integer.h"

#include <string.h>

enum {
    /* The input of a patch takes about this much. A larger patch copies fewer rows twice, and a
     * smaller one stays in a nearer cache. */
    PATCH_BYTES = 64 << 10,
};

/* The kernel takes taps in pairs, so an odd filter gets one more, of weight zero, which reads what
 * the first does. */
static size_t even_taps(const mf_filter *filter) {
    return mf_round_up(filter->taps, 2);
}

static size_t panel_bytes(const mf_filter *filter) {
    return mf_times(even_taps(filter) * sizeof(int16_t), filter->ukernel->width);
}

static size_t packed_bytes(const mf_filter *filter) {
    return mf_times(mf_panel_count(filter->ukernel, filter->groups), panel_bytes(filter)) +
           mf_weight_sums_bytes(filter);
}

/* The weights are stored as int16, less their zero points, in the order that the kernel takes
 * (backends/quantized.h). */
static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t width = filter->ukernel->width;
    const mf_range panels = mf_share(worker, mf_panel_count(filter->ukernel, filter->groups));
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        int16_t *packed =
            memset((char *)packing->packed + panel * panel_bytes(filter), 0, panel_bytes(filter));
        for (size_t word = 0; word < width; word++) {
            const size_t channel = panel * width + mf_depthwise_channel(filter->ukernel, word);
            if (channel >= filter->groups)
                continue;
            const mf_channel_weights weights = mf_begin_channel(packing, channel);
            for (size_t tap = 0; tap < filter->taps; tap++)
                packed[(tap / 2 * width + word) * 2 + tap % 2] = mf_centered_weight(&weights, tap);
        }
    }
}

/* A worker's scratch holds the patch's input, the offsets of the taps, and those of the pixels. */
static void plan(mf_conv *conv, size_t threads) {
    if (!mf_plan_patches(conv, PATCH_BYTES, threads))
        return;
    const size_t offsets = even_taps(&conv->filter) + conv->patch_height * conv->patch_width;
    conv->worker_bytes = mf_patch_bytes(conv) + mf_times(offsets, sizeof(size_t));
    mf_reserve_rescaler(conv);
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    mf_prepare_integer_conv(conv, data, worker, &rescaler);
    const mf_filter *filter = &conv->filter;
    uint8_t *input = worker->scratch;
    ptrdiff_t *taps = (ptrdiff_t *)(input + mf_patch_bytes(conv));
    size_t *pixels = (size_t *)taps + even_taps(filter);
    taps[even_taps(filter) - 1] = 0;
    mf_lay_out_taps(conv, 1, conv->window.axes[2].kernel, taps);
    mf_lay_out_pixels(conv, 1, pixels);
    mf_strip strip = {.kernels = filter->kernels,
                      .ukernel = filter->ukernel,
                      .blocks = even_taps(filter),
                      .a = {.offsets = pixels, .block_offsets = taps}};
    for (size_t task, count = mf_patch_count(conv); mf_claim(worker, count, &task);) {
        const mf_conv_patch patch = mf_patch_at(conv, task);
        mf_copy_patch(conv, data, &patch, input);
        strip.rows = patch.height * patch.width;
        strip.b = data->packed;
        for (size_t channel = 0; channel < filter->groups; channel += filter->ukernel->width) {
            strip.a.data = input + channel;
            mf_aim_strip(conv, data, patch.pixel, channel, &strip);
            filter->ukernel->multiply(&strip);
            strip.b = (const char *)strip.b + panel_bytes(filter);
        }
    }
}

const mf_conv_method mf_integer_depthwise_method = {
    .name = "depthwise", .packed_bytes = packed_bytes, .pack = pack, .plan = plan, .run = run};
