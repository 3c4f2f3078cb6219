/* Direct convolution, as a batch-reduce GEMM whose rows are output pixels and whose blocks are the
 * filter's taps. There is no im2col buffer: the microkernel reads each tap where it lies in the
 * input.
 *
 * An input that needs padding, a gate, rounding to 16 bits or a change from NCHW cannot be read
 * where it lies. Each task then copies the few input rows that it reads into its scratch, padded
 * and channels-last. */
#include "ops/conv/method.h"

#include "ops/engines/strided.h"

#include <string.h>

/* The words that one group's channels of a pixel take as a part of A. */
static size_t pixel_words(const mf_filter *filter) {
    return mf_depth(filter->ukernel, filter->inputs);
}

static size_t group_bytes(const mf_filter *filter) {
    return mf_packed_b_bytes(filter->ukernel, filter->taps * pixel_words(filter), filter->outputs);
}

size_t mf_direct_bytes(const mf_filter *filter) {
    return mf_times(filter->groups, group_bytes(filter));
}

/* The rows of a packed panel go through all input channels of one tap, then of the next. ONNX has
 * all taps of one channel together. */
static void pack_panel(const mf_filter *filter, mf_packing panel) {
    const mf_ukernel *ukernel = filter->ukernel;
    const mf_matrix source = panel.b;
    char *packed = panel.packed;
    const size_t fit = MF_STAGED_TAPS / filter->taps / ukernel->per_word * ukernel->per_word;
    const bool staged = filter->taps > 1 && fit > 0 && !mf_ukernel_is_integer(ukernel);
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
            const size_t word = tap * pixel_words(filter) + channel / ukernel->per_word;
            panel.packed = packed + mf_panel_bytes(ukernel, word, panel.n);
            mf_pack_rows(&panel);
        }
    }
    mf_complete_panel(ukernel, packed, filter->taps * pixel_words(filter), panel.n);
}

bool mf_claim_filter_panel(const mf_filter_packing *packing, size_t depth, mf_worker *worker,
                           mf_filter_panel *panel) {
    const mf_filter *filter = packing->filter;
    const size_t count = mf_panel_count(filter->ukernel, filter->outputs);
    size_t task;
    if (!mf_claim(worker, filter->groups * count, &task))
        return false;
    const mf_panels panels = mf_packed_panels(filter->ukernel, 0, filter->outputs);
    const mf_range columns = mf_panel_columns(&panels, task % count);
    const size_t group = task / count, first = group * filter->outputs + columns.begin;
    const mf_matrix all = {packing->weights, filter->weights.dtype, 1,
                           filter->inputs * filter->taps};
    *panel = (mf_filter_panel){
        {.kernels = filter->kernels,
         .ukernel = filter->ukernel,
         .b = mf_submatrix(all, 0, first),
         .n = columns.end - columns.begin,
         .scales = packing->scales ? packing->scales + first : NULL,
         .packed = (char *)packing->packed +
                   group * mf_panel_bytes(filter->ukernel, depth, filter->outputs) +
                   mf_panel_bytes(filter->ukernel, depth, columns.begin)},
        first};
    return true;
}

void mf_pack_direct(mf_worker *worker, void *context) {
    const mf_filter *filter = ((const mf_filter_packing *)context)->filter;
    const size_t depth = mf_packed_depth(filter->ukernel, filter->taps * pixel_words(filter));
    for (mf_filter_panel panel; mf_claim_filter_panel(context, depth, worker, &panel);)
        pack_panel(filter, panel.packing);
}

static bool reads_padding(const mf_window_axis *axis) {
    return axis->pad_begin > 0 ||
           (axis->output - 1) * axis->stride + mf_window_extent(axis) > axis->input;
}

/* A 1x1 filter without stride or padding sees the image as one long row of pixels. */
static void flatten_pointwise(mf_conv *conv) {
    mf_window *window = &conv->window;
    for (int i = 0; i < MF_WINDOW_AXES; i++) {
        const mf_window_axis *axis = &window->axes[i];
        if (axis->kernel != 1 || axis->output != axis->input || axis->stride != 1)
            return;
    }
    size_t pixels = mf_window_inputs(window);
    if (!conv->nchw && !conv->gated) {
        pixels *= window->batch;
        window->batch = 1;
    }
    window->axes[0] = window->axes[1] = (mf_window_axis){1, 1, 1, 1, 1};
    window->axes[2] = (mf_window_axis){pixels, pixels, 1, 1, 1};
}

/* A worker's scratch holds the offsets of A's blocks, then those of its rows, then the GEMM
 * driver's own, then the copy of the input. */
static size_t driver_offset(const mf_gemm *gemm) {
    return mf_round_up(mf_narrow((uint64_t)(gemm->blocks + gemm->block_rows) * sizeof(size_t)),
                       MF_CACHE_LINE);
}

static size_t copy_offset(const mf_gemm *gemm) {
    return mf_narrow(driver_offset(gemm) + gemm->scratch_bytes);
}

void mf_plan_direct(mf_conv *conv, size_t threads) {
    flatten_pointwise(conv);
    const mf_filter *filter = &conv->filter;
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t pixel = pixel_words(filter) * MF_WORD;
    const bool readable = !conv->nchw && !conv->gated && pixel == filter->inputs * conv->in_size;
    const bool f32 = filter->ukernel == &filter->kernels->gemm.f32;
    conv->by_taps = f32 && readable && mf_share_of_taps(filter, &conv->window) < 1;
    conv->planar =
        f32 && !conv->gated && !conv->by_taps && mf_planar_speed(filter, x->output, x->stride) > 1;
    conv->copies_input = !conv->by_taps && (conv->planar || !readable || reads_padding(z) ||
                                            reads_padding(y) || reads_padding(x));
    const size_t *tuning = filter->kernels->tuning;
    /* Under a dilated filter, the input of a few output rows would be mostly rows between the
     * taps. */
    conv->row_by_row =
        !conv->by_taps && (y->output == 1 || x->output > tuning[MF_TUNE_DIRECT_LONGEST_ROW] ||
                           (y->dilation > (conv->planar ? MF_PLANAR_DILATION : 1) &&
                            x->output >= tuning[MF_TUNE_DIRECT_SHORTEST_ROW]));
    /* Taps that are next to each other in memory are one block. */
    const bool adjacent = conv->planar
                              ? filter->inputs == 1
                              : x->dilation == 1 && (conv->copies_input || filter->groups == 1);
    const size_t merged = adjacent && !conv->by_taps ? x->kernel : 1;
    conv->gemm = (mf_gemm){
        .kernels = filter->kernels,
        .ukernel = filter->ukernel,
        .batch =
            conv->window.batch * z->output * (conv->row_by_row ? y->output : 1) * filter->groups,
        .m = conv->row_by_row ? x->output : y->output * x->output,
        .n = filter->outputs,
        .k = merged * pixel_words(filter) * filter->ukernel->per_word,
        .blocks = filter->taps / merged,
        .packed = true,
        .row_grain = conv->row_by_row || !conv->copies_input ? 0 : x->output,
        .row_bytes = mf_max(pixel, 1) * mf_min(filter->taps, mf_times(x->stride, y->stride)),
    };
    mf_gemm_plan(&conv->gemm, threads);
    if (conv->planar)
        conv->gemm.scratch_bytes = mf_planar_bytes(&conv->gemm);
    const size_t rows = mf_min(conv->gemm.block_rows, conv->gemm.m);
    const size_t copy = conv->row_by_row ? mf_times(y->kernel, mf_input_span(x, rows))
                                         : mf_times(mf_input_span(y, mf_divide_up(rows, x->output)),
                                                    mf_input_span(x, x->output));
    conv->worker_bytes = copy_offset(&conv->gemm) +
                         (conv->copies_input ? mf_times(mf_times(copy, z->kernel), pixel) : 0);
    if (conv->by_taps)
        conv->worker_bytes = mf_by_taps_bytes(&conv->gemm);
}

/* The input that a task reads, in the tensor or in a copy. `start` is the first tap of the output
 * pixel at (top, left). */
typedef struct input_view {
    char *start;
    size_t row_stride, pixel_stride;
    size_t plane_tap_stride, row_tap_stride; /* from one tap to the next, on those axes */
    size_t top, left, height, width;         /* in output pixels */
} input_view;

void mf_transpose_bytes(const mf_kernels *kernels, const void *from, size_t plane, size_t channels,
                        const mf_copy_axis *pixels, void *to) {
    mf_strided copy;
    mf_strided_begin(&copy, 1);
    mf_strided_axis(&copy, pixels->count, 1, pixels->out);
    mf_strided_axis(&copy, channels, (ptrdiff_t)plane, 1);
    mf_strided_run(&copy, kernels, from, to, MF_SOLO(NULL));
}

/* Copies a group's channels of `count` pixels, from pixel `first` of an image on. */
static void copy_pixels(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                        size_t first, size_t count, char *to) {
    const mf_filter *filter = &conv->filter;
    const mf_kernels *kernels = filter->kernels;
    const size_t pixels = mf_window_inputs(&conv->window), channels = conv->window.channels;
    const size_t size = conv->in_size, pixel = pixel_words(filter) * MF_WORD;
    const size_t channel = task->group * filter->inputs;
    const char *image = (const char *)data->in + task->image * pixels * channels * size;
    const char *from =
        image + (conv->nchw ? channel * pixels + first : first * channels + channel) * size;
    const float *gate = data->gate ? data->gate + task->image * channels + channel : NULL;
    if (conv->nchw && size == 1 && pixel == MF_WORD) {
        const size_t done = mf_zip_bytes(from, pixels, filter->inputs, data->padding, count, to);
        from += done;
        to += done * pixel;
        count -= done;
    }
    const mf_copy_axis along = {count, (ptrdiff_t)(conv->nchw ? size : channels * size),
                                (ptrdiff_t)pixel};
    if (filter->inputs % filter->ukernel->per_word != 0)
        memset(to, data->padding, count * pixel);
    if (mf_ukernel_is_16_bit(filter->ukernel)) {
        const mf_matrix rows = mf_dense_matrix(from, pixels, channels, conv->nchw);
        mf_round_rows(
            &(mf_packing){kernels, filter->ukernel, rows, count, filter->inputs, gate, to}, pixel);
        return;
    }
    if (conv->nchw && size == sizeof(float))
        kernels->movement.transpose32(from, pixels, to, filter->inputs, filter->inputs, count);
    else if (conv->nchw)
        mf_transpose_bytes(kernels, from, pixels, filter->inputs, &along, to);
    else if (pixel != channels * size || filter->groups > 1)
        kernels->movement.copy(from, to, filter->inputs * size, &(mf_copy_axis){1}, &along);
    else if (!gate)
        memcpy(to, from, count * pixel);
    if (gate)
        kernels->gemm.scale_columns(
            &(mf_rows){conv->nchw || pixel != channels * size ? to : from, pixel}, gate,
            (float *)to, count, filter->inputs);
}

/* Copies the task's input to copy->start, with its padding, and sets the strides. */
static void copy_padded_rows(const mf_conv *conv, const mf_conv_data *data,
                             const mf_direct_task *task, input_view *copy) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    /* For one row of the output, the rows between the taps are left out. */
    const size_t step = conv->row_by_row ? y->dilation : 1;
    const size_t height = conv->row_by_row ? y->kernel : mf_input_span(y, copy->height),
                 width = mf_input_span(x, copy->width);
    const size_t pixel = pixel_words(&conv->filter) * MF_WORD;
    copy->pixel_stride = conv->planar ? sizeof(float) : pixel;
    copy->row_stride = width * pixel;
    copy->plane_tap_stride = height * copy->row_stride;
    copy->row_tap_stride = y->dilation / step * copy->row_stride;
    const mf_range columns = mf_unpadded_part(x, copy->left, width);
    const size_t left = mf_window_source(x, copy->left, 0) + columns.begin;
    char *to = copy->start;
    for (size_t tap = 0; tap < z->kernel; tap++) {
        const size_t plane = mf_window_source(z, task->plane, tap);
        for (size_t i = 0; i < height; i++, to += copy->row_stride) {
            const size_t row = mf_window_source(y, copy->top, 0) + i * step;
            const bool inside = plane < z->input && row < y->input && columns.begin < columns.end;
            const size_t first = (plane * y->input + row) * x->input + left;
            if (!inside) {
                memset(to, data->padding, width * pixel);
            } else if (conv->planar) {
                mf_copy_planar_row(conv, data, task, first, columns, width, (float *)to);
            } else {
                memset(to, data->padding, columns.begin * pixel);
                copy_pixels(conv, data, task, first, columns.end - columns.begin,
                            to + columns.begin * pixel);
                memset(to + columns.end * pixel, data->padding, (width - columns.end) * pixel);
            }
        }
    }
}

/* Points at the task's input in the tensor itself. */
static void view_input(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                       input_view *input) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    input->pixel_stride = conv->window.channels * conv->in_size;
    input->row_stride = x->input * input->pixel_stride;
    const size_t plane = y->input * input->row_stride;
    input->plane_tap_stride = z->dilation * plane;
    input->row_tap_stride = y->dilation * input->row_stride;
    input->start = (char *)data->in + (task->image * z->input + task->plane * z->stride) * plane +
                   input->top * y->stride * input->row_stride +
                   input->left * x->stride * input->pixel_stride +
                   task->group * conv->filter.inputs * conv->in_size;
}

/* The task's operand A: a row for each output pixel, and a block for each tap or run of adjacent
 * taps. */
static mf_rows input_rows(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                          void *scratch) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t count = task->gemm.rows.end - task->gemm.rows.begin;
    input_view input = {.start = (char *)scratch + copy_offset(&conv->gemm),
                        .top = conv->row_by_row ? task->row : task->gemm.rows.begin / x->output,
                        .left = conv->row_by_row ? task->gemm.rows.begin : 0,
                        .height = conv->row_by_row ? 1 : count / x->output,
                        .width = conv->row_by_row ? count : x->output};
    if (conv->copies_input)
        copy_padded_rows(conv, data, task, &input);
    else
        view_input(conv, data, task, &input);

    ptrdiff_t *blocks = scratch, *block = blocks;
    const size_t across = conv->gemm.blocks / (z->kernel * y->kernel);
    for (size_t i = 0; i < z->kernel; i++)
        for (size_t j = 0; j < y->kernel; j++)
            for (size_t k = 0; k < across; k++)
                *block++ = (ptrdiff_t)(i * input.plane_tap_stride + j * input.row_tap_stride +
                                       k * x->dilation * input.pixel_stride);
    mf_rows rows = {input.start, x->stride * input.pixel_stride, NULL, blocks};
    const size_t width = x->output, down = y->stride * input.row_stride;
    if (conv->row_by_row || conv->planar || (conv->copies_input && count == width))
        return rows;
    size_t *offsets = (size_t *)block;
    for (size_t i = 0, column = task->gemm.rows.begin % width, row = 0; i < count;
         row += down, column = 0)
        for (const size_t end = mf_min(count, i + width - column); i < end; i++, column++)
            offsets[i] = row + column * rows.stride;
    rows.offsets = offsets;
    return rows;
}

/* Finds where the task's pixels lie, and sets the operands A and B. */
static void begin_pixels(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task,
                         void *scratch) {
    const mf_gemm *gemm = &conv->gemm;
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1;
    const size_t rows = conv->row_by_row ? y->output : 1;
    const size_t index = task->gemm.batch / conv->filter.groups;
    task->image = index / rows / z->output;
    task->plane = index / rows % z->output;
    task->row = index % rows;
    task->group = task->gemm.batch % conv->filter.groups;
    task->pixel = index * gemm->m + task->gemm.rows.begin;

    mf_gemm_operands *operands = &task->operands;
    operands->b = (const char *)data->packed + task->group * group_bytes(&conv->filter);
    if (conv->by_taps)
        return;
    operands->a = input_rows(conv, data, task, scratch);
    /* Pixels that are read where they lie, in order, are followed by those of the next task. */
    if (!conv->copies_input && gemm->row_blocks > 1 && gemm->blocks == 1 && !operands->a.offsets) {
        operands->prefetch_bytes =
            (task->gemm.rows.end - task->gemm.rows.begin) * operands->a.stride;
        operands->prefetch = (const char *)operands->a.data + operands->prefetch_bytes;
    }
    /* A single row can skip the rows of the filter that lie in the padding. Integer sums cannot, as
     * their padding is the zero point. */
    if (conv->row_by_row && z->kernel == 1 && y->dilation > 1 &&
        !mf_ukernel_is_integer(conv->filter.ukernel)) {
        const mf_range taps = mf_window_taps(y, task->row);
        const size_t across = gemm->blocks / y->kernel;
        operands->blocks = (mf_range){taps.begin * across, taps.end * across};
    }
}

void mf_run_direct(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker,
                   mf_direct_hook *set_output, mf_direct_hook *finish) {
    for (mf_direct_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task.gemm);) {
        if (task.gemm.new_rows) {
            begin_pixels(conv, data, &task, worker->scratch);
            set_output(conv, data, &task);
        }
        char *scratch = (char *)worker->scratch + driver_offset(&conv->gemm);
        if (conv->by_taps)
            mf_multiply_by_taps(conv, data, &task, worker->scratch);
        else if (conv->planar)
            mf_multiply_planar(conv, data, &task, scratch);
        else
            mf_gemm_compute(&conv->gemm, &task.gemm, &task.operands, scratch);
        if (finish)
            finish(conv, data, &task);
    }
}

void mf_set_direct_output(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task) {
    const size_t channel = task->group * conv->filter.outputs;
    task->operands.c =
        (char *)data->out + task->pixel * data->out_stride + channel * conv->out_size;
    task->operands.c_stride = data->out_stride;
    task->operands.epilogue = mf_epilogue_at(data->epilogue, task->pixel, channel);
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_run_direct(conv, data, worker, mf_set_direct_output, NULL);
}

const mf_conv_method mf_direct_method = {.name = "direct",
                                         .reads_any_input = true,
                                         .packed_bytes = mf_direct_bytes,
                                         .pack = mf_pack_direct,
                                         .plan = mf_plan_direct,
                                         .run = run};
