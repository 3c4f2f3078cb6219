/* The filter and the window of the convolution that gives a transposed convolution's cells. */
#include "ops/conv/phases.h"

#include <string.h>

/* Other dilations leave zeros between the taps. */
static size_t cell_dilation(const mf_window_axis *axis) {
    return axis->dilation % axis->stride == 0 ? axis->dilation / axis->stride : 1;
}

/* How many of the ordinary filter's taps come after the one that this tap becomes. */
static size_t taps_after(const mf_window_axis *axis, size_t tap) {
    return tap * axis->dilation / axis->stride / cell_dilation(axis);
}

static size_t cell_taps(const mf_window_axis *axis) {
    return taps_after(axis, axis->kernel - 1) + 1;
}

mf_filter mf_phase_filter(const mf_kernels *kernels, const mf_window_axis *axes,
                          const mf_tensor *weights, size_t groups) {
    return (mf_filter){
        .kernels = kernels,
        .method = &mf_direct_method,
        .tile = &kernels->gemm.f32,
        .groups = groups,
        .inputs = (size_t)weights->dims[0] / groups,
        .outputs = mf_times(mf_phase_count(axes), (size_t)weights->dims[1]),
        .taps = mf_times(mf_times(cell_taps(&axes[0]), cell_taps(&axes[1])), cell_taps(&axes[2]))};
}

/* Moves one tap of every pair of channels in a group. */
static void move_tap(const mf_phase_packing *packing, size_t group, size_t tap) {
    const mf_filter *filter = packing->filter;
    const mf_window_axis *axes = packing->axes;
    const size_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
    size_t phase = 0, place = 0, inner = taps;
    for (const mf_window_axis *axis = axes; axis < axes + MF_WINDOW_AXES; axis++) {
        inner /= axis->kernel;
        const size_t along = tap / inner % axis->kernel;
        phase = phase * axis->stride + along * axis->dilation % axis->stride;
        place = (place + 1) * cell_taps(axis) - 1 - taps_after(axis, along);
    }
    const size_t channels = filter->outputs / mf_phase_count(axes);
    const char *from = (const char *)packing->weights +
                       (group * filter->inputs * channels * taps + tap) * sizeof(float);
    for (size_t output = 0; output < channels; output++) {
        const size_t row = group * filter->outputs + phase * channels + output;
        const float scale = packing->scales ? packing->scales[group * channels + output] : 1;
        for (size_t input = 0; input < filter->inputs; input++) {
            float weight;
            memcpy(&weight, from + (input * channels + output) * taps * sizeof weight,
                   sizeof weight);
            packing->stage[(row * filter->inputs + input) * filter->taps + place] = weight * scale;
        }
    }
}

void mf_pack_phases(mf_worker *worker, void *context) {
    const mf_phase_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const mf_window_axis *axes = packing->axes;
    const size_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
    const mf_range cleared = mf_share(worker, mf_phase_weight_bytes(filter) / sizeof(float));
    memset(packing->stage + cleared.begin, 0, (cleared.end - cleared.begin) * sizeof(float));
    mf_barrier(worker);
    const mf_range own = mf_share(worker, filter->groups * taps);
    for (size_t i = own.begin; i < own.end; i++)
        move_tap(packing, i / taps, i % taps);
    mf_barrier(worker);
    filter->method->pack(worker, &(mf_filter_packing){filter, packing->stage, MINFER_FLOAT32, NULL,
                                                      packing->packed});
}

size_t mf_lay_over_cells(const mf_window_axis *axis, mf_window_axis *cells) {
    *cells = (mf_window_axis){.input = axis->input,
                              .kernel = cell_taps(axis),
                              .stride = 1,
                              .dilation = cell_dilation(axis)};
    const size_t reach = mf_window_extent(cells) - 1;
    const size_t skipped = mf_min(axis->pad_begin / axis->stride, reach);
    cells->pad_begin = reach - skipped;
    cells->output = mf_divide_up(axis->pad_begin + axis->output, axis->stride) - skipped;
    return axis->pad_begin - skipped * axis->stride;
}
