/* Pools one axis at a time. For a segment of an output row, the input rows under the window are
 * reduced to one line, and then the window slides along that line. Both steps run over long
 * stretches of memory in either layout, and a k x k window costs 2k operations, not k^2. */
#include "ops/pool/pool.h"

#include "ops/engines/strided.h"

enum {
    /* The elements in a line. It should stay in L1, and be long enough to repay the calls. */
    LINE_ELEMENTS = 4096,
    /* Up to a stride of this many bytes, an image of one channel is pooled at every position, which
     * vectorises, and the results between the strides are then dropped. */
    DENSE_STRIDE_BYTES = 32,
    /* Channels are gathered if their rows are shorter than this, and one cache line of each pixel
     * comes to no more bytes than that. Smaller images are gathered more at a time. */
    GATHERED_WIDTH = 32,
    GATHERED_BYTES = 512 << 10,
    SMALL_IMAGES_BYTES = 16 << 10,
    /* Within these limits, pads are written into the line, so that borders need no calls. */
    LEAST_PADS = 4,
    MOST_PADS = 1024,
    /* Lines of scratch: the reduced line, the results at every position, and one for each depth. */
    REDUCED_LINE = 0,
    DENSE_LINE = 1,
    DEPTH_LINES = 2,
};

static void plan_channels(const mf_step *step, mf_pooling_plan *plan) {
    const mf_window *window = &plan->window;
    const size_t size = mf_dtype_size(step->in[0]->dtype),
                 planes = window->batch * window->channels;
    const size_t pixels = mf_max(mf_window_inputs(window), mf_window_outputs(window));
    plan->channels = step->operation->channels_last_in ? mf_max(window->channels, 1) : 1;
    plan->gathered = plan->channels == 1 && planes >= 16 &&
                     window->axes[2].input < GATHERED_WIDTH && pixels > 0 &&
                     pixels <= GATHERED_BYTES / MF_CACHE_LINE;
    if (plan->gathered) {
        const size_t lines = mf_max(SMALL_IMAGES_BYTES / MF_CACHE_LINE / pixels, 1);
        const size_t even = mf_round_up(mf_divide_up(planes, step->threads), 16);
        plan->channels = mf_min(lines * MF_CACHE_LINE / size, even);
    }
    plan->images = mf_divide_up(planes, plan->channels);
}

minfer_status mf_plan_pool(mf_step *step) {
    mf_pooling_plan *plan = step->plan;
    const mf_pooling_params *params = step->params;
    const mf_window *window = &plan->window;
    const mf_window_axis *depth = &window->axes[0], *width = &plan->line;
    plan_channels(step, plan);
    plan->line = window->axes[2];
    const size_t pads = width->pad_begin + width->pad_end;
    if (plan->channels == 1 && pads >= LEAST_PADS && pads <= MOST_PADS &&
        params->divisor != MF_DIVIDE_BY_INPUT_TAPS) {
        plan->line.input += pads;
        plan->line.pad_begin = plan->line.pad_end = 0;
    }
    plan->interior = mf_window_interior(width);

    /* Neighbouring segments both reduce the pixels that their windows share, so a segment is
     * several windows long. */
    const size_t extent = mf_window_extent(width);
    const size_t pixels = mf_max(LINE_ELEMENTS / plan->channels, 8 * extent);
    const size_t segments = mf_divide_up(width->output, mf_divide_up(pixels, width->stride));
    plan->segment = mf_divide_up(mf_max(width->output, 1), mf_max(segments, 1));
    const size_t span = mf_min((plan->segment - 1) * width->stride + extent, width->input);
    const size_t pixel_bytes = plan->channels * mf_dtype_size(step->in[0]->dtype);
    const bool batches = plan->channels == 1 && segments <= 1;
    plan->batch = batches ? mf_max(LINE_ELEMENTS / 2 / mf_max(span, 1), 1) : 1;
    plan->full_rows = mf_window_interior(&window->axes[1]);
    plan->line_bytes = mf_round_up(plan->batch * span * pixel_bytes, MF_CACHE_LINE);

    const size_t depths = depth->kernel > 1 ? mf_min(depth->kernel, depth->input) : 0;
    plan->lines = DEPTH_LINES + depths;
    step->worker_bytes = mf_times(plan->line_bytes, plan->lines);
    if (plan->gathered)
        step->worker_bytes += mf_narrow(
            (uint64_t)(mf_window_inputs(window) + mf_window_outputs(window)) * pixel_bytes);
    step->flops = (double)mf_count(step->out[0]) * (double)mf_window_size(window);
    const bool plain = step->out_count == 1 && params->p == 0;
    if (plain && plan->channels > 1 && !plan->gathered)
        step->stridable_rows = window->batch * mf_window_outputs(window);
    return MINFER_OK;
}

/* A worker's state, and the segment in hand. */
typedef struct pooler {
    const mf_pooling_plan *plan;
    const mf_pooling_params *params;
    mf_reducer first, joining;
    size_t channels;
    size_t size;  /* of an element */
    size_t pitch; /* the bytes from one pixel of the output to the next */
    size_t gap;   /* the elements between them */
    char *scratch;

    mf_range span; /* the pixels that the line holds */
    const char *line;
    size_t rows, line_stride; /* of lines that are in hand together; the stride counts elements */
    const mf_reducer *slider; /* reduces along the line */
    size_t counted;           /* the depth's and the height's part of the divisor */
} pooler;

static size_t length(mf_range range) {
    return range.end - range.begin;
}

static size_t counted_taps(const pooler *p, const mf_window_axis *axis, size_t position,
                           mf_range taps) {
    if (p->params->divisor == MF_DIVIDE_BY_NOTHING)
        return 1;
    if (p->params->divisor == MF_DIVIDE_BY_INPUT_TAPS || length(taps) == axis->kernel)
        return length(taps);
    return mf_window_padded_taps(*axis, position);
}

/* The input pixels from the first window's start to the last one's end. */
static mf_range span_of(const mf_window_axis *width, mf_range pixels) {
    const size_t low = width->pad_begin, high = low + width->input;
    const size_t begin = pixels.begin * width->stride;
    const size_t end = (pixels.end - 1) * width->stride + mf_window_extent(width);
    return (mf_range){mf_min(mf_max(begin, low), high) - low, mf_min(mf_max(end, low), high) - low};
}

/* Reduces the depth and the height for output row (z, y) of an image. */
static void reduce_line(pooler *p, const char *image, size_t z, size_t y) {
    const mf_pooling_plan *plan = p->plan;
    const mf_window_axis *depth = &plan->window.axes[0], *height = &plan->window.axes[1];
    const mf_range deep = mf_window_taps(depth, z), high = mf_window_taps(height, y);
    const mf_window_axis *width = &plan->window.axes[2];
    const size_t row = width->input * p->channels, pixel_bytes = p->channels * p->size;
    p->counted = counted_taps(p, depth, z, deep) * counted_taps(p, height, y, high);

    /* The line's pixels that lie in the input. With no rows, a reduction gives the others' value.
     */
    const size_t pad = width->pad_begin - plan->line.pad_begin;
    const size_t end = mf_max(mf_min(p->span.end, pad + width->input), p->span.begin);
    const mf_range inside = {mf_min(mf_max(p->span.begin, pad), end), end};
    const bool padded = length(inside) < length(p->span);
    char *line = p->scratch + REDUCED_LINE * plan->line_bytes;
    char *reduced = line + (inside.begin - p->span.begin) * pixel_bytes;
    if (padded)
        mf_reduce_columns(&p->joining,
                          &(mf_columns){image, line, p->rows * length(p->span), .repeats = 1}, 1);

    mf_columns columns = {.in = image,
                          .out = reduced,
                          .width = length(inside) * p->channels,
                          .repeats = p->rows,
                          .out_gap = length(p->span) - length(inside)};
    if (length(deep) > 0 && length(high) > 0 && length(inside) > 0) {
        const size_t first_row = mf_window_source(depth, z, deep.begin) * height->input +
                                 mf_window_source(height, y, high.begin);
        columns.in = image + first_row * row * p->size + (inside.begin - pad) * pixel_bytes;
        columns.rows = length(high);
        columns.row_stride = height->dilation * row;
        columns.repeat_stride = height->stride * row;
    }
    if (columns.rows == 1 && length(deep) == 1 && !padded) {
        p->line = columns.in;
        p->line_stride = columns.repeat_stride;
        p->slider = &p->first;
        return;
    }
    p->line = line;
    p->line_stride = length(p->span);
    p->slider = &p->joining;
    if (columns.rows == 0 || length(deep) == 1) {
        mf_reduce_columns(&p->first, &columns, 1);
        return;
    }
    char *depth_lines = p->scratch + DEPTH_LINES * plan->line_bytes;
    mf_columns join = {depth_lines,
                       reduced,
                       columns.width,
                       length(deep),
                       plan->line_bytes / p->size,
                       p->rows,
                       columns.width,
                       .out_gap = columns.out_gap};
    columns.out_gap = 0;
    for (size_t i = 0; i < length(deep); i++) {
        mf_columns slice = columns;
        slice.in = (const char *)columns.in + i * depth->dilation * height->input * row * p->size;
        slice.out = depth_lines + i * plan->line_bytes;
        mf_reduce_columns(&p->first, &slice, 1);
    }
    mf_reduce_columns(&p->joining, &join, 1);
}

/* Pools `count` pixels from `x` on, which all have the same taps. */
static void slide(const pooler *p, size_t x, size_t count, char *out) {
    const mf_window_axis *width = &p->plan->line;
    const size_t channels = p->channels;
    const mf_range taps = mf_window_taps(width, x);
    const size_t start = length(taps) ? mf_window_source(width, x, taps.begin) - p->span.begin : 0;
    const double divisor = (double)mf_max(p->counted * counted_taps(p, width, x, taps), 1);
    mf_columns columns = {.in = p->line + start * channels * p->size,
                          .out = out,
                          .width = channels,
                          .rows = length(taps),
                          .row_stride = width->dilation * channels,
                          .repeats = count,
                          .repeat_stride = width->stride * channels,
                          .out_gap = p->gap};
    const bool thins = channels == 1 && count > 1 && width->stride > 1 &&
                       width->stride * p->size <= DENSE_STRIDE_BYTES;
    const size_t out_row = width->output * p->size;
    if (p->gap > 0 || !(width->stride == 1 || count == 1 || thins)) {
        for (size_t row = 0; row < p->rows; row++) {
            columns.in = p->line + (row * p->line_stride + start * channels) * p->size;
            columns.out = out + row * out_row;
            mf_reduce_columns(p->slider, &columns, divisor);
        }
        return;
    }
    /* All positions are one run of columns, which leaves the repeats for the rows. */
    columns.width = ((count - 1) * width->stride + 1) * channels;
    columns.repeats = p->rows;
    columns.repeat_stride = p->line_stride;
    columns.out_gap = thins ? 0 : width->output - count;
    if (thins)
        columns.out = p->scratch + DENSE_LINE * p->plan->line_bytes;
    mf_reduce_columns(p->slider, &columns, divisor);
    if (thins)
        p->first.kernels->movement.copy(
            columns.out, out, p->size,
            &(mf_copy_axis){p->rows, (ptrdiff_t)(columns.width * p->size), (ptrdiff_t)out_row},
            &(mf_copy_axis){count, (ptrdiff_t)(width->stride * p->size), (ptrdiff_t)p->size});
}

static void slide_along(const pooler *p, mf_range pixels, char *out_row) {
    const mf_range interior = p->plan->interior;
    for (size_t x = pixels.begin; x < pixels.end;) {
        const bool inside = x >= interior.begin && x < interior.end;
        const size_t count = inside ? mf_min(interior.end, pixels.end) - x : 1;
        slide(p, x, count, out_row + x * p->pitch);
        x += count;
    }
    if (p->params->p != 0)
        mf_take_roots(&p->first, out_row + pixels.begin * p->pitch,
                      p->rows * length(pixels) * p->channels, p->params->p);
}

/* Pools a range of the output's pixels, which are numbered through all images. */
static void pool_pixels(pooler *p, const char *in, char *out, mf_range range) {
    const mf_pooling_plan *plan = p->plan;
    const size_t depth = plan->window.axes[0].output, height = plan->window.axes[1].output;
    const size_t width = plan->line.output,
                 image_bytes = mf_window_inputs(&plan->window) * p->channels * p->size;
    const size_t row = range.begin / width, slice = row / height;
    size_t x = range.begin % width, y = row % height, z = slice % depth;
    in += slice / depth * image_bytes;
    for (size_t at = range.begin; at < range.end;) {
        const size_t count = mf_min(mf_min(width - x, range.end - at), plan->segment);
        const mf_range pixels = {x, x + count};
        p->span = span_of(&plan->line, pixels);
        const bool batches =
            count == width && y >= plan->full_rows.begin && y < plan->full_rows.end;
        p->rows =
            batches ? mf_min(mf_min(plan->batch, plan->full_rows.end - y), (range.end - at) / width)
                    : 1;
        reduce_line(p, in, z, y);
        slide_along(p, pixels, out + (at - x) * p->pitch);
        at += p->rows * count;
        if ((x += count) < width)
            continue;
        x = 0;
        y = y + p->rows < height ? y + p->rows : 0;
        z = y > 0 ? z : z + 1 < depth ? z + 1 : 0;
        in += y == 0 && z == 0 ? image_bytes : 0;
    }
}

static void pool_gathered(pooler *p, const mf_step *step, mf_range groups) {
    const mf_window *window = &p->plan->window;
    const size_t inputs = mf_window_inputs(window), outputs = mf_window_outputs(window);
    const size_t most = p->plan->channels;
    char *in = p->scratch + p->plan->lines * p->plan->line_bytes,
         *out = in + inputs * most * p->size;
    for (size_t plane = groups.begin * most; plane < groups.end * most; plane += most) {
        p->channels = mf_min(window->batch * window->channels - plane, most);
        p->pitch = p->channels * p->size;
        const int64_t channels = (int64_t)p->channels;
        mf_transpose_matrices(
            step->kernels, p->size, (const int64_t[]){1, channels, (int64_t)inputs},
            (const char *)step->in[0]->data + plane * inputs * p->size, in, MF_SOLO(NULL));
        pool_pixels(p, in, out, (mf_range){0, outputs});
        mf_transpose_matrices(
            step->kernels, p->size, (const int64_t[]){1, (int64_t)outputs, channels}, out,
            (char *)step->out[0]->data + plane * outputs * p->size, MF_SOLO(NULL));
    }
}

minfer_status mf_run_pool(const mf_step *step, mf_worker *worker) {
    const mf_pooling_plan *plan = step->plan;
    const mf_pooling_params *params = step->params;
    const minfer_dtype dtype = step->in[0]->dtype;
    pooler p = {plan, params, .channels = plan->channels, .size = mf_dtype_size(dtype),
                .scratch = worker->scratch};
    p.first = params->p != 0 ? mf_power_reducer(step->kernels, dtype, params->p)
                             : (mf_reducer){step->kernels, params->kind, dtype, dtype};
    p.joining = mf_joining_reducer(&p.first);
    p.pitch = step->out_stride ? step->out_stride : plan->channels * p.size;
    p.gap = p.pitch / p.size - plan->channels;
    if (plan->gathered)
        pool_gathered(&p, step, mf_share(worker, plan->images));
    else
        pool_pixels(&p, step->in[0]->data, step->out[0]->data,
                    mf_share(worker, plan->images * mf_window_outputs(&plan->window)));
    return MINFER_OK;
}
