/* The two methods of convolution on 8-bit tensors: direct and depthwise. The padding holds the
 * input's zero point. Both follow the packed weights with the sum of each output channel's weights,
 * from which the epilogue takes that zero point out again (ops/quantize/integer_gemm.h). */
#include "ops/conv/shell.h"

#include "ops/quantize/integer_gemm.h"

#include <string.h>

static size_t sums_bytes(const mf_filter *filter) {
    return filter->groups * filter->outputs * sizeof(int32_t);
}

/* The epilogue's arrays come last in a worker's scratch. */
static size_t rescaler_bytes(const mf_conv *conv) {
    return mf_rescaler_bytes(conv->gemm.block_rows, conv->filter.groups * conv->filter.outputs);
}

static void reserve_rescaler(mf_conv *conv) {
    conv->worker_bytes = mf_round_up(conv->worker_bytes, MF_CACHE_LINE) + rescaler_bytes(conv);
}

/* Builds this worker's epilogue, and sets the value of the padding. */
static void prepare(const mf_conv *conv, mf_conv_data *data, const mf_worker *worker, bool centered,
                    mf_rescaler *rescaler) {
    const mf_filter *filter = &conv->filter;
    const size_t sums = filter->method->packed_bytes(filter) - sums_bytes(filter);
    *rescaler = (mf_rescaler){.step = data->step,
                              .columns = filter->groups * filter->outputs,
                              .weight_sums = (const int32_t *)((const char *)data->packed + sums),
                              .weight_dtype = filter->weights.dtype,
                              .centered = centered,
                              .alpha = 1,
                              .scratch = (char *)worker->scratch + conv->worker_bytes -
                                         rescaler_bytes(conv)};
    mf_prepare_rescaler(rescaler, &conv->fusion, 0, 0);
    data->epilogue = rescaler->epilogue;
    data->padding = (uint8_t)mf_zero_at(data->step->in[MF_INTEGER_X_ZERO], 0);
}

/* ---- Direct ---- */

static size_t direct_bytes(const mf_filter *filter) {
    return mf_direct_bytes(filter) + sums_bytes(filter);
}

static void pack_direct(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t depth = filter->taps * mf_depth(filter->ukernel, filter->inputs);
    int32_t *sums = (int32_t *)((char *)packing->packed + mf_direct_bytes(filter));
    mf_pack_direct(worker, context);
    mf_barrier(worker);
    for (mf_filter_panel panel; mf_claim_filter_panel(packing, depth, worker, &panel);)
        mf_finish_panel(filter->kernels, filter->ukernel, filter->weights.dtype,
                        panel.packing.packed, depth, panel.packing.n, sums + panel.first);
}

static void plan_direct(mf_conv *conv, size_t threads) {
    mf_plan_direct(conv, threads);
    reserve_rescaler(conv);
}

static void set_output(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task) {
    mf_set_direct_output(conv, data, task);
    mf_sum_rows(data->context, &conv->gemm, task->gemm.rows.end - task->gemm.rows.begin,
                &task->operands);
}

static void run_direct(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    prepare(conv, data, worker, false, &rescaler);
    data->context = &rescaler;
    mf_run_direct(conv, data, worker, set_output, NULL);
}

static const mf_conv_method direct_method = {.name = "direct",
                                             .reads_any_input = true,
                                             .packed_bytes = direct_bytes,
                                             .pack = pack_direct,
                                             .plan = plan_direct,
                                             .run = run_direct};

/* ---- Depthwise ----
 *
 * A task is a patch of one plane of the output: some whole rows, or a part of one row. It copies
 * the input that the patch reads, with its padding, so that the microkernel meets no edge and may
 * read whole vectors.
 */

enum {
    /* The input of a patch takes about this much. A larger patch copies fewer rows twice, and a
     * smaller one stays in a nearer cache. */
    PATCH_BYTES = 64 << 10,
    WIDEST_PATCH = 256,
};

/* Few channels would leave most lanes of the widest vectors idle. */
static const mf_ukernel *depthwise_ukernel(const mf_kernels *kernels, size_t channels) {
    const mf_quantized_kernels *all = &kernels->quantized;
    return channels <= all->narrower_depthwise.width && all->narrower_depthwise.lanes > 4
               ? &all->narrower_depthwise
               : &all->depthwise;
}

static size_t even_taps(const mf_filter *filter) {
    return mf_round_up(filter->taps, 2);
}

static size_t panel_bytes(const mf_filter *filter) {
    return mf_times(even_taps(filter) * sizeof(int16_t), filter->ukernel->width);
}

static size_t depthwise_bytes(const mf_filter *filter) {
    return mf_times(mf_panel_count(filter->ukernel, filter->groups), panel_bytes(filter)) +
           sums_bytes(filter);
}

/* The weights are stored as int16, less their zero points, in the order that the kernel takes
 * (backends/quantized.h). */
static void pack_depthwise(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    int32_t *sums =
        (int32_t *)((char *)packing->packed + depthwise_bytes(filter) - sums_bytes(filter));
    const size_t width = filter->ukernel->width;
    const uint8_t *weights = packing->weights, flip = mf_flip(filter->weights.dtype);
    const mf_range panels = mf_share(worker, mf_panel_count(filter->ukernel, filter->groups));
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        int16_t *packed =
            memset((char *)packing->packed + panel * panel_bytes(filter), 0, panel_bytes(filter));
        for (size_t word = 0; word < width; word++) {
            const size_t channel = panel * width + mf_depthwise_channel(filter->ukernel, word);
            if (channel >= filter->groups)
                continue;
            const int32_t zero = mf_zero_at(packing->zeros, channel) + flip;
            uint32_t sum = 0;
            for (size_t tap = 0; tap < filter->taps; tap++) {
                const int32_t weight = (weights[channel * filter->taps + tap] ^ flip) - zero;
                packed[(tap / 2 * width + word) * 2 + tap % 2] = (int16_t)weight;
                sum += (uint32_t)weight;
            }
            sums[channel] = (int32_t)sum;
        }
    }
}

/* A patch has gemm.block_rows output pixels, in rows of this width. */
static size_t patch_width(const mf_conv *conv) {
    return mf_min(conv->gemm.block_rows, conv->window.axes[2].output);
}

static size_t patch_height(const mf_conv *conv) {
    return conv->gemm.block_rows / patch_width(conv);
}

/* A worker's scratch holds the offsets of the taps, those of the pixels, and the patch's input. */
static size_t input_offset(const mf_conv *conv) {
    return mf_round_up(
        mf_narrow((uint64_t)(even_taps(&conv->filter) + conv->gemm.block_rows) * sizeof(size_t)),
        MF_CACHE_LINE);
}

/* That input has a slab of this size for each plane of the filter. */
static size_t slab_bytes(const mf_conv *conv) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    return mf_times(
        mf_times(mf_input_span(y, patch_height(conv)), mf_input_span(x, patch_width(conv))),
        conv->filter.groups);
}

static void plan_depthwise(mf_conv *conv, size_t threads) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    if (conv->window.batch == 0 || mf_window_outputs(&conv->window) == 0 ||
        conv->filter.groups == 0)
        return;
    const size_t width = mf_divide_up(x->output, mf_divide_up(x->output, WIDEST_PATCH));
    const size_t row_bytes = mf_times(mf_input_span(x, width), conv->filter.groups);
    const size_t planes = conv->window.axes[0].kernel;
    const size_t fit = mf_max(PATCH_BYTES / planes / mf_times(row_bytes, y->stride), 1);
    const size_t patches = mf_round_up(mf_divide_up(y->output, fit), threads);
    const size_t height = width < x->output ? 1 : mf_divide_up(y->output, patches);
    conv->gemm.block_rows = height * width;
    conv->worker_bytes =
        input_offset(conv) + mf_times(planes, slab_bytes(conv)) + conv->filter.ukernel->width;
    reserve_rescaler(conv);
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

typedef struct patch {
    size_t image, plane, top, left, height, width; /* in output pixels */
} patch;

/* Copies what a patch reads through one plane of the filter, with its padding. Gives the number of
 * bytes. */
static size_t copy_input(const mf_conv *conv, const mf_conv_data *data, patch at, size_t tap,
                         uint8_t *to) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t plane = mf_window_source(z, at.plane, tap);
    const size_t pixel = conv->filter.groups, width = mf_input_span(x, patch_width(conv));
    const size_t height = mf_input_span(y, at.height);
    const mf_range columns = mf_unpadded_part(x, at.left, width);
    const size_t left = mf_window_source(x, at.left, 0) + columns.begin;
    for (size_t i = 0; i < height; i++, to += width * pixel) {
        const size_t row = mf_window_source(y, at.top, 0) + i;
        const size_t first = ((at.image * z->input + plane) * y->input + row) * x->input + left;
        const bool inside = plane < z->input && row < y->input && columns.begin < columns.end;
        memset(to, data->padding, (inside ? columns.begin : columns.end) * pixel);
        if (inside)
            memcpy(to + columns.begin * pixel, (const char *)data->in + first * pixel,
                   (columns.end - columns.begin) * pixel);
        memset(to + columns.end * pixel, data->padding, (width - columns.end) * pixel);
    }
    return height * width * pixel;
}

/* Writes the offsets, in the copied input, of each tap and each output pixel. The kernel takes taps
 * in pairs, so an odd filter gets one more, of weight zero, which reads what the first does. */
static mf_rows lay_out_rows(const mf_conv *conv, void *scratch) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const size_t pixel = conv->filter.groups, width = patch_width(conv);
    const size_t row = mf_input_span(x, width) * pixel;
    ptrdiff_t *taps = scratch;
    size_t *pixels = (size_t *)taps + even_taps(&conv->filter), *next = pixels;
    taps[even_taps(&conv->filter) - 1] = 0;
    ptrdiff_t *tap = taps;
    for (size_t plane = 0; plane < conv->window.axes[0].kernel; plane++)
        for (size_t i = 0; i < y->kernel; i++)
            for (size_t j = 0; j < x->kernel; j++)
                *tap++ = (ptrdiff_t)(plane * slab_bytes(conv) + i * y->dilation * row +
                                     j * x->dilation * pixel);
    for (size_t i = 0; i < patch_height(conv); i++)
        for (size_t j = 0; j < width; j++)
            *next++ = i * y->stride * row + j * x->stride * pixel;
    return (mf_rows){.offsets = pixels, .block_offsets = taps};
}

static void run_depthwise(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    prepare(conv, data, worker, true, &rescaler);
    const mf_filter *filter = &conv->filter;
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t height = patch_height(conv), width = patch_width(conv);
    const size_t down = mf_divide_up(y->output, height), across = mf_divide_up(x->output, width);
    uint8_t *input = (uint8_t *)worker->scratch + input_offset(conv);
    mf_strip strip = {.kernels = filter->kernels,
                      .ukernel = filter->ukernel,
                      .blocks = even_taps(filter),
                      .a = lay_out_rows(conv, worker->scratch),
                      .c_stride = data->out_stride};
    for (size_t task; mf_claim(worker, conv->window.batch * z->output * down * across, &task);) {
        const size_t plane = task / across / down;
        patch at = {plane / z->output, plane % z->output, task / across % down * height,
                    task % across * width};
        at.height = mf_min(height, y->output - at.top);
        at.width = mf_min(width, x->output - at.left);
        for (size_t tap = 0; tap < z->kernel; tap++) {
            uint8_t *slab = input + tap * slab_bytes(conv);
            const size_t bytes = copy_input(conv, data, at, tap, slab);
            if (data->step->in[MF_INTEGER_X]->dtype == MINFER_INT8)
                flip_bytes(slab, bytes);
        }
        const size_t pixel = (plane * y->output + at.top) * x->output + at.left;
        strip.rows = at.height * at.width;
        strip.b = data->packed;
        for (size_t channel = 0; channel < filter->groups; channel += filter->ukernel->width) {
            strip.columns = mf_min(filter->groups - channel, filter->ukernel->width);
            strip.a.data = input + channel;
            strip.c = (char *)data->out + pixel * data->out_stride + channel * conv->out_size;
            strip.epilogue = mf_epilogue_at(data->epilogue, pixel, channel);
            filter->ukernel->multiply(&strip);
            strip.b = (const char *)strip.b + panel_bytes(filter);
        }
    }
}

static const mf_conv_method depthwise_method = {.name = "depthwise",
                                                .packed_bytes = depthwise_bytes,
                                                .pack = pack_depthwise,
                                                .plan = plan_depthwise,
                                                .run = run_depthwise};

mf_filter mf_describe_integer_filter(const mf_kernels *kernels, minfer_dtype x,
                                     const mf_tensor *weights, size_t groups) {
    mf_filter filter = mf_describe_filter(kernels, weights, groups);
    const bool depthwise = filter.inputs == 1 && filter.outputs == 1;
    filter.method = depthwise ? &depthwise_method : &direct_method;
    filter.ukernel =
        depthwise ? depthwise_ukernel(kernels, groups) : mf_integer_ukernel(kernels, x);
    return filter;
}

/* Groups of few output channels would leave lanes idle, so several become one. The weights between
 * their channels are the zero point, and add nothing. */
minfer_status mf_pack_integer_filter(mf_packer *packer, mf_filter *filter, mf_conv_inputs in) {
    const size_t count = filter->method == &direct_method ? mf_groups_to_merge(filter) : 1;
    if (count == 1)
        return mf_pack_filter(packer, filter, in);
    const size_t row = filter->inputs * filter->taps, outputs = filter->outputs;
    const mf_tensor merged = {.data = mf_merge_groups(filter, count, in.weights)};
    MF_ALLOCATED(merged.data);
    for (size_t i = 0; i < filter->groups * filter->outputs * count; i++)
        if (i % count != i / count / outputs % count)
            memset((char *)merged.data + i * row, mf_zero_at(in.zeros, i / count), row);
    in.weights = &merged;
    const minfer_status status = mf_pack_filter(packer, filter, in);
    mf_free(merged.data);
    return status;
}
