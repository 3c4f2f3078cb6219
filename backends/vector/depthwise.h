/* Depthwise convolution. A tile is a run of output pixels by one vector of channels. For the usual
 * filters, each input vector is loaded once and feeds every output that it lies under. */
#include "backends/vector/activate.h"

enum {
    RUN_PIXELS = 8,
    MOST_TAPS = 7,
};

/* What is constant in one specialisation. One tap stands for the general kernel, which loops over
 * the filter's real taps, and takes any stride and dilation. */
typedef struct run_shape {
    int taps, stride;
    bool partial; /* the vector has fewer channels than lanes */
    bool deep;    /* the filter may have other than one plane */
} run_shape;

typedef struct pixel_run {
    const mf_depthwise_row *row;
    size_t x, pixels;
    size_t channel, lanes;
} pixel_run;

MF_INLINE vec load_channels(const void *from, const pixel_run *run, run_shape shape) {
    return shape.partial ? vec_load_part(from, run->lanes) : vec_load(from);
}

/* Bit j is set if input pixel first + j x step is inside the row. */
MF_INLINE uint32_t pixels_inside(ptrdiff_t first, size_t step, int count, size_t width) {
    if (first >= 0 && (size_t)first + (size_t)(count - 1) * step < width)
        return UINT32_MAX;
    uint32_t inside = 0;
    for (int j = 0; j < count; j++)
        inside |= (uint32_t)((size_t)first + (size_t)j * step < width) << j;
    return inside;
}

/* Adds `shape.taps` adjacent taps of one row of the filter. `from` may lie before the row. */
MF_INLINE void add_row(const pixel_run *run, run_shape shape, uintptr_t from, const char *weights,
                       uint32_t inside, vec sums[RUN_PIXELS]) {
    const size_t pixel = run->row->in_stride;
    const size_t step = shape.taps == 1 ? run->row->stride * pixel : pixel;
    MF_FORGET(inside);
    vec filter[MOST_TAPS];
    MF_UNROLL
    for (int t = 0; t < shape.taps; t++)
        filter[t] = vec_load(weights + (size_t)t * sizeof(vec));
    MF_UNROLL
    for (int j = 0; j < (RUN_PIXELS - 1) * shape.stride + shape.taps; j++, from += step) {
        MF_FORGET(from);
        if (__builtin_expect(!(inside >> j & 1), 0))
            continue;
        const vec x = load_channels((const void *)from, run, shape);
        MF_UNROLL
        for (int t = 0; t < shape.taps; t++)
            if (j >= t && (j - t) % shape.stride == 0 && (j - t) / shape.stride < RUN_PIXELS)
                sums[(j - t) / shape.stride] = vec_fma(x, filter[t], sums[(j - t) / shape.stride]);
    }
}

/* Calls add_row for every row of a plane of the filter. With the rows unrolled, each load
 * instruction goes through the channels at one stride, which the hardware's prefetcher can follow.
 */
MF_INLINE void add_taps(const pixel_run *run, run_shape shape, size_t plane, size_t tap,
                        uint32_t inside, vec sums[RUN_PIXELS]) {
    const mf_depthwise_row *row = run->row;
    const float *const *rows = row->rows + plane * row->row_count;
    const size_t start = (run->x * row->stride + tap * row->dilation - row->pad) * row->in_stride +
                         row->in_offset + run->channel * sizeof(float);
    const char *weights = (const char *)row->weights +
                          run->channel / VEC_LANES * row->weight_stride +
                          plane * row->plane_stride + tap * sizeof(vec);
    if (shape.taps == 1 || shape.partial) {
        for (size_t y = 0; y < row->row_count; y++, weights += row->taps * sizeof(vec))
            add_row(run, shape, (uintptr_t)rows[y] + start, weights, inside, sums);
        return;
    }
    MF_UNROLL
    for (int y = 0; y < shape.taps; y++, weights += (size_t)shape.taps * sizeof(vec)) {
        if ((size_t)y == row->row_count)
            break;
        add_row(run, shape, (uintptr_t)rows[y] + start, weights, inside, sums);
    }
}

MF_INLINE void store_run(const pixel_run *run, run_shape shape, vec sums[RUN_PIXELS]) {
    const mf_depthwise_row *row = run->row;
    const mf_epilogue *epilogue = &row->epilogue;
    const size_t offset = run->channel * sizeof(float), stride = row->out_stride;
    if (epilogue->addend) {
        const char *addend = (const char *)epilogue->addend + offset;
        MF_UNROLL
        for (size_t i = 0; i < RUN_PIXELS; i++)
            if (i < run->pixels)
                sums[i] =
                    vec_add(sums[i], load_channels(addend + (run->x + i) * epilogue->addend_stride,
                                                   run, shape));
    }
    if (epilogue->activation.kind == MF_UNARY_CLAMP) {
        MF_UNROLL
        for (size_t i = 0; i < RUN_PIXELS; i++)
            sums[i] = vec_clamp(sums[i], vec_set(epilogue->activation.alpha),
                                vec_set(epilogue->activation.beta));
    }
    char *out = (char *)row->out + run->x * stride + offset;
    MF_UNROLL
    for (size_t i = 0; i < RUN_PIXELS; i++, out += stride) {
        if (i == run->pixels)
            break;
        MF_FORGET(out);
        vec_store_some(out, sums[i], shape.partial ? run->lanes : VEC_LANES);
    }
}

MF_INLINE uint32_t inside_at(const pixel_run *run, run_shape shape, size_t tap) {
    const mf_depthwise_row *row = run->row;
    const ptrdiff_t first = (ptrdiff_t)(run->x * row->stride + tap * row->dilation - row->pad);
    return pixels_inside(first, shape.taps == 1 ? row->stride : 1,
                         (RUN_PIXELS - 1) * shape.stride + shape.taps, row->input_width);
}

MF_INLINE void convolve_run(const pixel_run *run, run_shape shape, uint32_t inside) {
    const float *bias = run->row->epilogue.bias;
    vec sums[RUN_PIXELS];
    sums[0] = bias ? load_channels(bias + run->channel, run, shape) : vec_zero();
    MF_UNROLL
    for (int i = 1; i < RUN_PIXELS; i++)
        sums[i] = sums[0];
    for (size_t plane = 0; plane < (shape.deep ? run->row->planes : 1); plane++) {
        add_taps(run, shape, plane, 0, inside, sums);
        for (size_t tap = 1; shape.taps == 1 && tap < run->row->taps; tap++)
            add_taps(run, shape, plane, tap, inside_at(run, shape, tap), sums);
    }
    store_run(run, shape, sums);
}

MF_INLINE void convolve_as(const mf_depthwise_row *shared_row, int taps, int stride, bool deep) {
    const mf_depthwise_row row = *shared_row;
    const size_t tail = row.channels % VEC_LANES;
    for (pixel_run run = {.row = &row, .lanes = tail}; run.x < row.width; run.x += RUN_PIXELS) {
        run.pixels = mf_min(RUN_PIXELS, row.width - run.x);
        const uint32_t inside = inside_at(&run, (run_shape){taps, stride}, 0);
        for (run.channel = 0; run.channel < row.channels - tail; run.channel += VEC_LANES)
            convolve_run(&run, (run_shape){taps, stride, false, deep}, inside);
        if (tail > 0)
            convolve_run(&run, (run_shape){taps, stride, true, deep}, inside);
        if (is_expensive(&row.epilogue.activation))
            activate_patch(&shared_row->epilogue.activation,
                           &(patch){(char *)row.out + run.x * row.out_stride, row.out_stride,
                                    run.pixels, row.channels});
    }
}

static void convolve_by_shape(const mf_depthwise_row *row) {
    const size_t taps =
        !VEC_COMPACT && row->dilation == 1 && row->row_count <= row->taps ? row->taps : 0;
    if (taps == 3 && row->stride == 1 && row->planes == 1)
        convolve_as(row, 3, 1, false);
    else if (taps == 3 && row->stride == 2 && row->planes == 1)
        convolve_as(row, 3, 2, false);
#ifndef __OPTIMIZE_SIZE__
    else if (taps == 3 && row->stride == 1)
        convolve_as(row, 3, 1, true);
    else if (taps == 3 && row->stride == 2)
        convolve_as(row, 3, 2, true);
#endif
    else if (taps == 5 && row->stride == 1 && row->planes == 1)
        convolve_as(row, 5, 1, false);
    else if (taps == 5 && row->stride == 2 && row->planes == 1)
        convolve_as(row, 5, 2, false);
    else if (taps == 7 && row->stride == 1 && row->planes == 1)
        convolve_as(row, 7, 1, false);
    else
        convolve_as(row, 1, 1, true);
}

/* Under a dilation of d, every d-th output reads only every d-th input. Such a phase of the row is
 * a convolution with no dilation, over pixels that lie d times as far apart. */
static void convolve_phase(const mf_depthwise_row *row, size_t phase) {
    const size_t d = row->dilation;
    const ptrdiff_t first_tap = (ptrdiff_t)(phase - row->pad);
    const size_t first_pixel = (size_t)(first_tap % (ptrdiff_t)d + (ptrdiff_t)d) % d;
    mf_depthwise_row part = *row;
    part.dilation = 1;
    part.pad = (size_t)(((ptrdiff_t)first_pixel - first_tap) / (ptrdiff_t)d);
    part.input_width = (row->input_width + d - 1 - first_pixel) / d;
    part.in_offset += first_pixel * row->in_stride;
    part.in_stride *= d;
    part.width = mf_divide_up(row->width - phase, d);
    part.out = (char *)row->out + phase * row->out_stride;
    part.out_stride *= d;
    part.epilogue = mf_epilogue_at(row->epilogue, phase, 0);
    part.epilogue.addend_stride *= d;
    convolve_by_shape(&part);
}

static void convolve_depthwise(const mf_depthwise_row *row) {
    if (VEC_COMPACT || row->dilation == 1 || row->stride > 1 ||
        row->width / row->dilation < RUN_PIXELS / 2) {
        convolve_by_shape(row);
        return;
    }
    for (size_t phase = 0; phase < row->dilation; phase++)
        convolve_phase(row, phase);
}

static void install_depthwise(mf_kernels *kernels) {
    kernels->depthwise = (mf_depthwise_kernels){convolve_depthwise, VEC_LANES};
}
