/* Direct convolution, as a batch-reduce GEMM whose rows are output pixels and whose blocks are the
 * filter's taps. There is no im2col buffer: the tile reads each tap where it lies in the input. An
 * input that needs padding, a gate, rounding or another layout is first copied, a band of rows at a
 * time. */
#include "ops/conv/method.h"

#include <string.h>

enum {
    /* An output row of more pixels than this is cut into pieces, to keep the band in cache. */
    LONGEST_ROW = 384,
    /* A row of this many pixels is a product worth starting. */
    SHORTEST_ROW = 18,
};

static size_t pixel_words(const mf_filter *filter) {
    return mf_depth(filter->tile, filter->inputs);
}

static size_t group_bytes(const mf_filter *filter) {
    return mf_panel_bytes(filter->tile, filter->taps * pixel_words(filter), filter->outputs);
}

static size_t packed_bytes(const mf_filter *filter) {
    return mf_times(filter->groups, group_bytes(filter));
}

/* A panel's rows go tap by tap, where the file has them channel by channel. */
static void pack_panel(const mf_filter *filter, mf_packing panel) {
    const mf_tile *tile = filter->tile;
    const mf_matrix source = panel.b;
    char *packed = panel.packed;
    const size_t fit = MF_STAGED_TAPS / filter->taps / tile->per_word * tile->per_word;
    const bool staged = filter->taps > 1 && fit > 0 && !mf_tile_is_integer(tile);
    const size_t chunk = staged ? fit : filter->inputs;
    float stage[MF_STAGED_TAPS * MF_WIDEST_PANEL];
    for (size_t channel = 0; channel < filter->inputs; channel += chunk) {
        panel.k = mf_min(chunk, filter->inputs - channel);
        mf_matrix taps = mf_submatrix(source, channel * filter->taps, 0);
        if (staged) {
            mf_read_matrix(filter->kernels, taps, panel.k * filter->taps, panel.n, stage,
                           MF_WIDEST_PANEL);
            taps = (mf_matrix){stage, MINFER_FLOAT32, MF_WIDEST_PANEL, 1};
        }
        for (size_t tap = 0; tap < filter->taps; tap++) {
            panel.b = mf_submatrix(taps, tap, 0);
            panel.b.row_stride *= filter->taps;
            const size_t word = tap * pixel_words(filter) + channel / tile->per_word;
            panel.packed = packed + mf_panel_bytes(tile, word, panel.n);
            mf_pack_panel(&panel);
        }
    }
}

static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const mf_tile *tile = filter->tile;
    const size_t panels = mf_panel_count(tile, filter->outputs);
    for (size_t task; mf_claim(worker, filter->groups * panels, &task);) {
        const size_t group = task / panels;
        const mf_range columns = mf_panel_columns(tile, filter->outputs, task % panels);
        const size_t first = group * filter->outputs + columns.begin;
        const size_t before =
            mf_panel_bytes(tile, filter->taps * pixel_words(filter), columns.begin);
        pack_panel(filter, (mf_packing){.kernels = filter->kernels,
                                        .tile = tile,
                                        .b = mf_filter_matrix(packing, first),
                                        .n = columns.end - columns.begin,
                                        .scales = packing->scales ? packing->scales + first : NULL,
                                        .packed = (char *)packing->packed +
                                                  group * group_bytes(filter) + before});
    }
}

static bool reads_padding(const mf_window_axis *axis) {
    return axis->pad_begin > 0 ||
           (axis->output - 1) * axis->stride + mf_window_extent(axis) > axis->input;
}

/* With one tap and nothing skipped, the pixels are one long row. */
static void flatten_pointwise(mf_conv *conv) {
    mf_window *window = &conv->window;
    for (int i = 0; i < MF_WINDOW_AXES; i++) {
        const mf_window_axis *axis = &window->axes[i];
        if (axis->kernel != 1 || axis->output != axis->input || axis->stride != 1)
            return;
    }
    size_t pixels = mf_window_inputs(window);
    if (!conv->planar && !conv->gated) {
        pixels *= window->batch;
        window->batch = 1;
    }
    window->axes[0] = window->axes[1] = (mf_window_axis){1, 1, 1, 1, 1};
    window->axes[2] = (mf_window_axis){pixels, pixels, 1, 1, 1};
}

/* The input positions, padding included, under `outputs` consecutive outputs. */
static size_t span(const mf_window_axis *axis, size_t outputs) {
    return (outputs - 1) * axis->stride + mf_window_extent(axis);
}

/* A worker's scratch holds the offsets of the blocks, those of the rows, and the band. */
static size_t band_offset(const mf_gemm *gemm) {
    return mf_round_up((gemm->blocks + gemm->block_rows) * sizeof(size_t), MF_CACHE_LINE);
}

static void plan(mf_conv *conv, size_t threads) {
    flatten_pointwise(conv);
    const mf_filter *filter = &conv->filter;
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t pixel = pixel_words(filter) * MF_WORD;
    conv->banded = conv->planar || conv->gated || pixel != filter->inputs * conv->in_size ||
                   reads_padding(z) || reads_padding(y) || reads_padding(x);
    /* Under a dilated filter, the band of a few rows would be mostly halo. */
    conv->row_by_row =
        y->output == 1 || x->output > LONGEST_ROW || (y->dilation > 1 && x->output >= SHORTEST_ROW);
    /* Taps that are next to each other in memory are one block. */
    const size_t merged = x->dilation == 1 && (conv->banded || filter->groups == 1) ? x->kernel : 1;
    conv->gemm = (mf_gemm){
        .kernels = filter->kernels,
        .tile = filter->tile,
        .batch =
            conv->window.batch * z->output * (conv->row_by_row ? y->output : 1) * filter->groups,
        .m = conv->row_by_row ? x->output : y->output * x->output,
        .n = filter->outputs,
        .k = merged * pixel_words(filter) * filter->tile->per_word,
        .blocks = filter->taps / merged,
        .packed = true,
        .row_grain = conv->row_by_row || !conv->banded ? 0 : x->output,
        .row_bytes = mf_max(pixel, 1) * mf_min(filter->taps, mf_times(x->stride, y->stride)),
    };
    mf_gemm_plan(&conv->gemm, threads);
    const size_t rows = mf_min(conv->gemm.block_rows, conv->gemm.m);
    const size_t band = conv->row_by_row
                            ? mf_times(y->kernel, span(x, rows))
                            : mf_times(span(y, mf_divide_up(rows, x->output)), span(x, x->output));
    conv->worker_bytes =
        band_offset(&conv->gemm) + (conv->banded ? mf_times(mf_times(band, z->kernel), pixel) : 0);
}

mf_conv_place mf_direct_place(const mf_conv *conv, const mf_gemm_task *task) {
    const mf_window_axis *axes = conv->window.axes;
    const size_t rows = conv->row_by_row ? axes[1].output : 1;
    const size_t product = task->batch / conv->filter.groups;
    return (mf_conv_place){.image = product / rows / axes[0].output,
                           .plane = product / rows % axes[0].output,
                           .row = product % rows,
                           .group = task->batch % conv->filter.groups,
                           .pixel = product * conv->gemm.m + task->rows.begin};
}

/* The input under a task. `start` is the first tap of output (top, left). */
typedef struct view {
    char *start;
    size_t row_stride, pixel_stride;
    size_t plane_tap_stride, row_tap_stride; /* from one tap to the next, on those axes */
    size_t top, left, height, width;         /* in output pixels */
} view;

/* Copies a group's channels of `count` pixels, from pixel `first` of an image on. */
static void copy_pixels(const mf_conv *conv, const mf_conv_data *data, mf_conv_place place,
                        size_t first, size_t count, char *to) {
    const mf_filter *filter = &conv->filter;
    const mf_kernels *kernels = filter->kernels;
    const size_t pixels = mf_window_inputs(&conv->window), channels = conv->window.channels;
    const size_t size = conv->in_size, pixel = pixel_words(filter) * MF_WORD;
    const size_t channel = place.group * filter->inputs;
    const char *image = (const char *)data->in + place.image * pixels * channels * size;
    const char *from =
        image + (conv->planar ? channel * pixels + first : first * channels + channel) * size;
    const float *gate = data->gate ? data->gate + place.image * channels + channel : NULL;
    if (conv->planar && size == 1 && pixel == MF_WORD) {
        const size_t done = mf_zip_bytes(from, pixels, filter->inputs, data->padding, count, to);
        from += done;
        to += done * pixel;
        count -= done;
    }
    const mf_copy_axis along = {count, (ptrdiff_t)(conv->planar ? size : channels * size),
                                (ptrdiff_t)pixel};
    if (filter->inputs % filter->tile->per_word != 0)
        memset(to, data->padding, count * pixel);
    if (mf_tile_rounds(filter->tile)) {
        const mf_matrix rows = mf_dense_matrix(from, pixels, channels, conv->planar);
        mf_round_rows(&(mf_packing){kernels, filter->tile, rows, count, filter->inputs, gate, to},
                      pixel);
        return;
    }
    if (conv->planar && size == sizeof(float))
        kernels->movement.transpose32(from, pixels, to, filter->inputs, filter->inputs, count);
    else if (conv->planar)
        kernels->movement.copy(
            from, to, size,
            &(mf_copy_axis){filter->inputs, (ptrdiff_t)(pixels * size), (ptrdiff_t)size}, &along);
    else if (pixel != channels * size)
        kernels->movement.copy(from, to, filter->inputs * size, &(mf_copy_axis){1}, &along);
    else if (!gate)
        memcpy(to, from, count * pixel);
    if (gate)
        kernels->gemm.scale_columns(
            &(mf_rows){conv->planar || pixel != channels * size ? to : from, pixel}, gate,
            (float *)to, count, filter->inputs);
}

static void fill_band(const mf_conv *conv, const mf_conv_data *data, mf_conv_place place,
                      view *band) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    /* For one row of the output, the rows between the taps are left out. */
    const size_t step = conv->row_by_row ? y->dilation : 1;
    const size_t height = conv->row_by_row ? y->kernel : span(y, band->height),
                 width = span(x, band->width);
    const size_t pixel = band->pixel_stride = pixel_words(&conv->filter) * MF_WORD;
    band->row_stride = width * pixel;
    band->plane_tap_stride = height * band->row_stride;
    band->row_tap_stride = y->dilation / step * band->row_stride;
    /* The columns of the band that are inside the input. */
    const ptrdiff_t left = (ptrdiff_t)mf_window_source(x, band->left, 0);
    const size_t begin = (size_t)mf_clamp(-left, 0, (int64_t)width);
    const size_t end = (size_t)mf_clamp((ptrdiff_t)x->input - left, (int64_t)begin, (int64_t)width);
    char *to = band->start;
    for (size_t tap = 0; tap < z->kernel; tap++) {
        const size_t plane = mf_window_source(z, place.plane, tap);
        for (size_t i = 0; i < height; i++, to += band->row_stride) {
            const size_t row = mf_window_source(y, band->top, 0) + i * step;
            const bool inside = plane < z->input && row < y->input && begin < end;
            memset(to, data->padding, (inside ? begin : end) * pixel);
            if (inside)
                copy_pixels(conv, data, place,
                            (plane * y->input + row) * x->input + (size_t)left + begin, end - begin,
                            to + begin * pixel);
            memset(to + end * pixel, data->padding, (width - end) * pixel);
        }
    }
}

static void view_input(const mf_conv *conv, const mf_conv_data *data, mf_conv_place place,
                       view *input) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    input->pixel_stride = conv->window.channels * conv->in_size;
    input->row_stride = x->input * input->pixel_stride;
    const size_t plane = y->input * input->row_stride;
    input->plane_tap_stride = z->dilation * plane;
    input->row_tap_stride = y->dilation * input->row_stride;
    input->start = (char *)data->in + (place.image * z->input + place.plane * z->stride) * plane +
                   input->top * y->stride * input->row_stride +
                   input->left * x->stride * input->pixel_stride +
                   place.group * conv->filter.inputs * conv->in_size;
}

static mf_rows input_rows(const mf_conv *conv, const mf_conv_data *data, const mf_gemm_task *task,
                          void *scratch) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const mf_conv_place place = mf_direct_place(conv, task);
    const size_t count = task->rows.end - task->rows.begin;
    view input = {.start = (char *)scratch + band_offset(&conv->gemm),
                  .top = conv->row_by_row ? place.row : task->rows.begin / x->output,
                  .left = conv->row_by_row ? task->rows.begin : 0,
                  .height = conv->row_by_row ? 1 : count / x->output,
                  .width = conv->row_by_row ? count : x->output};
    if (conv->banded)
        fill_band(conv, data, place, &input);
    else
        view_input(conv, data, place, &input);

    ptrdiff_t *blocks = scratch, *block = blocks;
    const size_t across = conv->gemm.blocks / (z->kernel * y->kernel);
    for (size_t i = 0; i < z->kernel; i++)
        for (size_t j = 0; j < y->kernel; j++)
            for (size_t k = 0; k < across; k++)
                *block++ = (ptrdiff_t)(i * input.plane_tap_stride + j * input.row_tap_stride +
                                       k * x->dilation * input.pixel_stride);
    mf_rows rows = {input.start, x->stride * input.pixel_stride, NULL, blocks};
    if (conv->row_by_row)
        return rows;
    size_t *offsets = (size_t *)block;
    for (size_t i = 0, column = task->rows.begin % x->output, row = 0; i < count; i++) {
        offsets[i] = row + column * rows.stride;
        if (++column == x->output) {
            column = 0;
            row += y->stride * input.row_stride;
        }
    }
    rows.offsets = offsets;
    return rows;
}

void mf_direct_operands(const mf_conv *conv, const mf_conv_data *data, const mf_gemm_task *task,
                        void *scratch, mf_gemm_operands *operands) {
    const size_t group = task->batch % conv->filter.groups;
    operands->a = input_rows(conv, data, task, scratch);
    operands->b.data = (const char *)data->packed + group * group_bytes(&conv->filter);
    if (!conv->banded && conv->gemm.row_blocks > 1 && conv->gemm.blocks == 1 &&
        !operands->a.offsets) {
        operands->upcoming_bytes = (task->rows.end - task->rows.begin) * operands->a.stride;
        operands->upcoming = (const char *)operands->a.data + operands->upcoming_bytes;
    }
    /* A single row can skip the rows of the filter that meet only zeros. */
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1;
    if (conv->row_by_row && z->kernel == 1 && y->dilation > 1 &&
        !mf_tile_is_integer(conv->filter.tile)) {
        const mf_range taps = mf_window_taps(y, mf_direct_place(conv, task).row);
        const size_t across = conv->gemm.blocks / y->kernel;
        operands->blocks = (mf_range){taps.begin * across, taps.end * across};
    }
}

static void run(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker) {
    mf_gemm_operands operands = {.c_stride = data->out_stride};
    for (mf_gemm_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task);) {
        if (task.new_rows) {
            const mf_conv_place place = mf_direct_place(conv, &task);
            const size_t channel = place.group * conv->filter.outputs;
            mf_direct_operands(conv, data, &task, worker->scratch, &operands);
            operands.c =
                (char *)data->out + place.pixel * data->out_stride + channel * conv->out_size;
            operands.epilogue = mf_epilogue_at(data->epilogue, place.pixel, channel);
        }
        mf_gemm_compute(&conv->gemm, &task, &operands, NULL);
    }
}

const mf_conv_method mf_direct_method = {"direct", true, packed_bytes, pack, plan, run};
