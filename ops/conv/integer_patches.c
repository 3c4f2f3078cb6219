/* Divides the output of an 8-bit convolution into patches, and copies the input of each. */
#include "ops/conv/integer.h"

#include <string.h>

enum {
    WIDEST_PATCH = 256,
    /* Few planes are interleaved into words, this many pixels at a time. */
    ZIPPED_PIXELS = 256,
};

bool mf_plan_patches(mf_conv *conv, size_t bytes, size_t threads) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    if (conv->window.batch == 0 || mf_window_outputs(&conv->window) == 0 ||
        conv->filter.groups == 0)
        return false;
    conv->patch_width = mf_even_part(x->output, WIDEST_PATCH);
    const size_t fit = mf_max(bytes / z->kernel / mf_times(mf_patch_row_bytes(conv), y->stride), 1);
    const size_t patches = mf_round_up(mf_divide_up(y->output, fit), threads);
    conv->patch_height = conv->patch_width < x->output ? 1 : mf_divide_up(y->output, patches);
    return true;
}

size_t mf_patch_count(const mf_conv *conv) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    return conv->window.batch * z->output * mf_divide_up(y->output, conv->patch_height) *
           mf_divide_up(x->output, conv->patch_width);
}

mf_conv_patch mf_patch_at(const mf_conv *conv, size_t index) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t height = conv->patch_height, width = conv->patch_width;
    const size_t down = mf_divide_up(y->output, height), across = mf_divide_up(x->output, width);
    const size_t plane = index / across / down;
    const size_t top = index / across % down * height, left = index % across * width;
    return (mf_conv_patch){.image = plane / z->output,
                           .plane = plane % z->output,
                           .top = top,
                           .left = left,
                           .height = mf_min(height, y->output - top),
                           .width = mf_min(width, x->output - left),
                           .pixel = (plane * y->output + top) * x->output + left};
}

size_t mf_patch_row_bytes(const mf_conv *conv) {
    return mf_times(mf_input_span(&conv->window.axes[2], conv->patch_width), conv->window.channels);
}

size_t mf_patch_slab_bytes(const mf_conv *conv) {
    return mf_times(mf_input_span(&conv->window.axes[1], conv->patch_height),
                    mf_patch_row_bytes(conv));
}

size_t mf_patch_bytes(const mf_conv *conv) {
    return mf_round_up(mf_times(conv->window.axes[0].kernel, mf_patch_slab_bytes(conv)),
                       MF_CACHE_LINE) +
           MF_CACHE_LINE;
}

/* Copies `count` pixels, from pixel `first` of an image on. It may run on for 3 bytes. */
static void copy_pixels(const mf_conv *conv, const uint8_t *image, size_t first, size_t count,
                        uint8_t *to) {
    const size_t channels = conv->window.channels, plane = mf_window_inputs(&conv->window);
    if (!conv->nchw || conv->stages_input) {
        memcpy(to, image + first * channels, count * channels);
        return;
    }
    uint32_t words[ZIPPED_PIXELS];
    for (size_t zipped;
         channels <= MF_WORD && (zipped = mf_zip_bytes(image + first, plane, channels, 0,
                                                       mf_min(count, ZIPPED_PIXELS), words)) > 0;
         first += zipped, count -= zipped) {
        _Pragma("GCC unroll 4") for (size_t i = 0; i < zipped; i++, to += channels)
            memcpy(to, &words[i], MF_WORD);
    }
    if (count > 0)
        mf_transpose_bytes(conv->filter.kernels, image + first, plane, channels,
                           &(mf_copy_axis){count, 1, (ptrdiff_t)channels}, to);
}

/* Makes int8 values unsigned by adding 128. It may run on for 7 bytes. */
static void flip_bytes(uint8_t *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word ^= UINT64_C(0x8080808080808080);
        memcpy(bytes + at, &word, sizeof word);
    }
}

void mf_copy_patch(const mf_conv *conv, const mf_conv_data *data, const mf_conv_patch *patch,
                   uint8_t *to) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t pixel = conv->window.channels, width = mf_input_span(x, conv->patch_width);
    const size_t height = mf_input_span(y, patch->height);
    const mf_range columns = mf_unpadded_part(x, patch->left, width);
    const size_t left = mf_window_source(x, patch->left, 0) + columns.begin;
    const uint8_t *image =
        (const uint8_t *)data->in + patch->image * mf_window_inputs(&conv->window) * pixel;
    for (size_t tap = 0; tap < z->kernel; tap++) {
        const size_t plane = mf_window_source(z, patch->plane, tap);
        uint8_t *slab = to + tap * mf_patch_slab_bytes(conv), *next = slab;
        for (size_t i = 0; i < height; i++, next += width * pixel) {
            const size_t row = mf_window_source(y, patch->top, 0) + i;
            const bool inside = plane < z->input && row < y->input && columns.begin < columns.end;
            memset(next, data->padding, (inside ? columns.begin : columns.end) * pixel);
            if (inside)
                copy_pixels(conv, image, (plane * y->input + row) * x->input + left,
                            columns.end - columns.begin, next + columns.begin * pixel);
            memset(next + columns.end * pixel, data->padding, (width - columns.end) * pixel);
        }
        if (data->step->in[MF_INTEGER_X]->dtype == MINFER_INT8)
            flip_bytes(slab, height * width * pixel);
    }
}

void mf_lay_out_pixels(const mf_conv *conv, size_t size, size_t *offsets) {
    const size_t down = conv->window.axes[1].stride * mf_patch_row_bytes(conv) * size;
    const size_t along = conv->window.axes[2].stride * conv->window.channels * size;
    const size_t height = conv->patch_height, width = conv->patch_width;
    for (size_t i = 0; i < height; i++)
        for (size_t j = 0; j < width; j++)
            *offsets++ = i * down + j * along;
}

void mf_lay_out_taps(const mf_conv *conv, size_t size, size_t across, ptrdiff_t *offsets) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t slab = mf_patch_slab_bytes(conv), row = mf_patch_row_bytes(conv);
    for (size_t plane = 0; plane < z->kernel; plane++)
        for (size_t i = 0; i < y->kernel; i++)
            for (size_t j = 0; j < across; j++)
                *offsets++ = (ptrdiff_t)(size * (plane * slab + i * y->dilation * row +
                                                 j * x->dilation * conv->window.channels));
}

void mf_aim_strip(const mf_conv *conv, const mf_conv_data *data, size_t pixel, size_t channel,
                  mf_strip *strip) {
    const mf_filter *filter = &conv->filter;
    strip->columns = mf_min(filter->groups * filter->outputs - channel, filter->ukernel->width);
    strip->c = (char *)data->out + pixel * data->out_stride + channel * conv->out_size;
    strip->c_stride = data->out_stride;
    strip->epilogue = mf_epilogue_at(data->epilogue, pixel, channel);
}
