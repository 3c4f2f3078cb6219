/* Winograd convolution. The output is divided into Winograd tiles, which are the rows of a GEMM at
 * each transform point (backends/winograd.h). In this file, "tile" always means one of those.
 *
 * The input of a block of tiles is transformed once. Then, for each panel of output channels, it is
 * multiplied at every point and transformed back. So nothing between the input and the output
 * leaves L2.
 *
 * A transform mixes all pixels of a tile, so an outlier, such as a NaN or a raster's no-data value,
 * would spoil outputs whose windows do not hold it. Such a tile is computed a second time without
 * its outliers, for those outputs. */
#include "ops/conv/method.h"

#include <math.h>
#include <string.h>

/* A pixel is an outlier if the sum of its channels' squares is this or more, or is NaN. */
static const float OUTLIER = 1e12F;

enum {
    /* An image of this many times L2's size may not be in L3 either. */
    LARGE_IMAGE = 4,
    MOST_OUTPUTS = 4, /* of a tile, along an axis */
};

static mf_runs tiles_of(const mf_conv *conv, int axis) {
    return mf_output_tiles(&conv->filter.decomposition, axis, conv->window.axes[1 + axis].output);
}

static size_t tiles_along(const mf_conv *conv, int axis) {
    return mf_run_count(tiles_of(conv, axis));
}

/* The strides of transformed data in scratch: a matrix for each point, with a row of channels for
 * each tile. */
typedef struct matrices {
    size_t row_stride, stride;
} matrices;

/* A matrix has a row to spare for a tile without its outliers, and a cache line, since the
 * transforms write whole vectors. */
static matrices matrix_layout(const mf_conv *conv, size_t channels) {
    const size_t row = mf_panel_bytes(conv->filter.ukernel, 1, channels);
    return (matrices){row,
                      mf_odd_cache_lines(mf_times(conv->gemm.block_rows + 1, row) + MF_CACHE_LINE)};
}

static bool is_paired(const mf_conv *conv) {
    return mf_ukernel_is_paired(conv->filter.ukernel);
}

/* Paired inputs lie as mf_paired_rows_in says, and have no row stride. */
static matrices input_layout(const mf_conv *conv) {
    if (!is_paired(conv))
        return matrix_layout(conv, conv->gemm.k);
    return (matrices){0, mf_odd_cache_lines(mf_paired_bytes(
                             conv->filter.ukernel, conv->gemm.block_rows + 1, conv->gemm.k))};
}

/* Of a point's paired inputs, from row `index` on. */
static mf_paired_rows paired_inputs(const mf_conv *conv, char *matrix, size_t index) {
    const mf_ukernel *ukernel = conv->filter.ukernel;
    return mf_paired_rows_from(
        ukernel, mf_paired_rows_in(ukernel, matrix, conv->gemm.block_rows + 1, conv->gemm.k),
        index);
}

static matrices output_layout(const mf_conv *conv) {
    return matrix_layout(conv, mf_min(conv->filter.outputs, conv->filter.ukernel->width));
}

/* The bytes from point to point of one tile's transformed input, before it is paired. */
static size_t unpaired_stride(const mf_conv *conv) {
    return is_paired(conv) ? mf_odd_cache_lines(conv->gemm.k * sizeof(float) + MF_CACHE_LINE) : 0;
}

/* The parts of a worker's scratch. */
typedef struct workspace {
    matrices from, to;
    char *inputs, *outputs, *unpaired;
    char *pixels; /* of one tile's input or output */
} workspace;

static workspace workspace_in(const mf_conv *conv, char *scratch) {
    const size_t points = mf_point_count(&conv->filter.decomposition);
    workspace space = {input_layout(conv), output_layout(conv), scratch};
    space.outputs = space.inputs + points * space.from.stride;
    space.unpaired = space.outputs + points * space.to.stride;
    space.pixels = space.unpaired + points * unpaired_stride(conv);
    return space;
}

/* A block's transformed inputs and outputs take half of L2. A larger block would read the weights
 * less often, but not stay there. */
static void plan(mf_conv *conv, size_t threads) {
    const mf_filter *filter = &conv->filter;
    const size_t points = mf_point_count(&filter->decomposition), depth = mf_winograd_depth(filter);
    const size_t tile_bytes = points * (depth + filter->ukernel->width) * sizeof(float);
    const size_t cache = filter->kernels->cache_bytes, *tuning = filter->kernels->tuning;
    const size_t least = mf_winograd_bytes(filter) > cache ? tuning[MF_TUNE_WINOGRAD_STREAMED_TILES]
                                                           : tuning[MF_TUNE_WINOGRAD_FEWEST_TILES];
    conv->gemm =
        (mf_gemm){.kernels = filter->kernels,
                  .ukernel = filter->ukernel,
                  .batch = filter->groups,
                  .m = conv->window.batch * conv->window.axes[0].output * tiles_along(conv, 0) *
                       tiles_along(conv, 1),
                  .n = filter->outputs,
                  .k = depth,
                  .packed = true,
                  .wanted_rows = mf_max(
                      least, mf_min(cache / 2 / tile_bytes, tuning[MF_TUNE_WINOGRAD_MOST_TILES]))};
    mf_gemm_plan(&conv->gemm, threads);
    const size_t pixel = mf_max(filter->inputs, filter->ukernel->width) * sizeof(float);
    conv->worker_bytes =
        mf_times(points, mf_narrow((uint64_t)input_layout(conv).stride +
                                   output_layout(conv).stride + unpaired_stride(conv) + pixel));
}

/* The first output pixel of a tile. */
typedef struct corner {
    size_t plane, y, x; /* the plane is counted over the batch */
} corner;

static corner corner_of(const mf_conv *conv, size_t tile) {
    const size_t down = tiles_along(conv, 0), across = tiles_along(conv, 1);
    return (corner){tile / across / down, mf_run_start(tiles_of(conv, 0), tile / across % down),
                    mf_run_start(tiles_of(conv, 1), tile % across)};
}

static inline corner next_corner(const mf_conv *conv, corner at) {
    const size_t x = mf_next_run(tiles_of(conv, 1), at.x);
    if (x < conv->window.axes[2].output)
        return (corner){at.plane, at.y, x};
    const size_t y = mf_next_run(tiles_of(conv, 0), at.y);
    return y < conv->window.axes[1].output ? (corner){at.plane, y, 0}
                                           : (corner){at.plane + 1, 0, 0};
}

static size_t pixel_step(const mf_window_axis *axis) {
    return axis->stride * axis->dilation;
}

/* Along an axis, a sub-filter that starts at `tap` reads `points` input pixels for the tile that
 * starts at output `position`. This gives those of them that are not in the padding. */
static inline mf_range pixels_inside(const mf_window_axis *axis, size_t position, size_t tap,
                                     int points) {
    const size_t first = mf_window_source(axis, position, tap); /* it wraps round in the padding */
    mf_range inside = {0, (size_t)points};
    while (inside.begin < inside.end && first + inside.begin * pixel_step(axis) >= axis->input)
        inside.begin++;
    while (inside.begin < inside.end && first + (inside.end - 1) * pixel_step(axis) >= axis->input)
        inside.end--;
    return inside;
}

static bool is_outlier(const mf_conv *conv, const void *values, size_t count, float limit) {
    float squares;
    conv->filter.kernels->pooling.rows[MF_REDUCE_SQUARE_SUM](values, &squares, 1, count);
    return !(squares < limit);
}

/* Takes the outliers out of one tile. */
typedef struct cleaning {
    char *pixels;                            /* scratch */
    bool spoilt[MOST_OUTPUTS][MOST_OUTPUTS]; /* the outputs whose windows hold an outlier */
} cleaning;

/* Copies the input of a sub-filter of so many taps, with zeros for its outliers. */
static mf_winograd_tile clean(const mf_conv *conv, mf_winograd_tile tile, size_t height,
                              size_t width, cleaning *job) {
    const size_t channels = conv->filter.inputs, bytes = channels * sizeof(float);
    char *to = job->pixels;
    for (size_t y = tile.top; y < tile.bottom; y++) {
        for (size_t x = tile.left; x < tile.right; x++, to += bytes) {
            memcpy(to,
                   (char *)tile.data + (y - tile.top) * tile.row_stride +
                       (x - tile.left) * tile.pixel_stride,
                   bytes);
            if (!is_outlier(conv, to, channels, OUTLIER))
                continue;
            memset(to, 0, bytes);
            for (size_t i = 0; i < MOST_OUTPUTS; i++)
                for (size_t j = 0; j < MOST_OUTPUTS; j++)
                    job->spoilt[i][j] |= y - i < height && x - j < width;
        }
    }
    tile.data = job->pixels;
    tile.pixel_stride = bytes;
    tile.row_stride = (tile.right - tile.left) * bytes;
    return tile;
}

/* Under a stride, sub-filters that start at adjacent taps read adjacent pixels. Those are one run
 * of channels, which fills the vectors better where a pixel has few. This says whether the
 * sub-filter after the one at `tap` is such, and meets the padding at the same points. */
static inline bool joins_next(const mf_conv *conv, size_t position, size_t tap, mf_range inside) {
    const mf_window_axis *x = &conv->window.axes[2];
    if (x->stride == 1 || conv->filter.groups > 1 || tap + 1 == x->kernel ||
        (tap + 1) % x->stride == 0)
        return false;
    const mf_range next =
        pixels_inside(x, position, tap + 1, conv->filter.decomposition.form.across.points);
    return next.begin == inside.begin && next.end == inside.end;
}

/* Transforms a tile's input for each sub-filter of one plane, after any cleaning, and moves `to`
 * past them. The last vector of one may run over into the next one's channels, which are written
 * afterwards. `in` is that plane of the input, unless it is padding. */
static void transform_plane(const mf_conv *conv, const char *in, bool padding, corner at,
                            mf_transformed *to, cleaning *job) {
    const mf_decomposition *decomposition = &conv->filter.decomposition;
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const mf_runs rows = mf_subfilters(decomposition, 0), columns = mf_subfilters(decomposition, 1);
    const size_t pixel = conv->window.channels * sizeof(float);
    for (size_t i = 0; i < y->kernel; i = mf_next_run(rows, i)) {
        const mf_range down =
            pixels_inside(y, at.y, i, padding ? 0 : decomposition->form.down.points);
        const size_t row = mf_window_source(y, at.y, i) + down.begin * pixel_step(y);
        for (size_t j = 0; j < x->kernel; j = mf_next_run(columns, j)) {
            const mf_range across = pixels_inside(x, at.x, j, decomposition->form.across.points);
            const size_t first =
                row * x->input + mf_window_source(x, at.x, j) + across.begin * pixel_step(x);
            const bool any = down.begin < down.end && across.begin < across.end;
            mf_winograd_tile tile = {(char *)in + (any ? first * pixel : 0),
                                     pixel_step(y) * x->input * pixel,
                                     pixel_step(x) * pixel,
                                     down.begin,
                                     down.end,
                                     across.begin,
                                     across.end};
            if (job)
                tile =
                    clean(conv, tile, mf_run_length_at(rows, i), mf_run_length_at(columns, j), job);
            to->channels = conv->filter.inputs;
            while (!job && joins_next(conv, at.x, j, across)) {
                to->channels += conv->filter.inputs;
                j++;
            }
            conv->filter.kernels->winograd.input(decomposition->form, &tile, to);
            to->data = (float *)to->data + to->channels;
        }
    }
}

static void transform_tile(const mf_conv *conv, const char *in, corner at, mf_transformed to,
                           cleaning *job) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t bytes = y->input * x->input * conv->window.channels * sizeof(float);
    const size_t image = z->output > 1 ? at.plane / z->output : at.plane;
    for (size_t tap = 0; tap < z->kernel; tap++) {
        const size_t plane = mf_window_source(z, at.plane - image * z->output, tap);
        const bool padding = plane >= z->input;
        transform_plane(conv, in + (padding ? 0 : (image * z->input + plane) * bytes), padding, at,
                        &to, job);
    }
}

/* Makes a tile's input into row `index` of each point's matrix. */
static void prepare_tile(const mf_conv *conv, const workspace *space, const char *in, corner at,
                         size_t index, cleaning *job) {
    const size_t channels = conv->filter.inputs;
    if (!is_paired(conv)) {
        transform_tile(conv, in, at,
                       (mf_transformed){space->inputs + index * space->from.row_stride,
                                        space->from.stride, channels},
                       job);
        return;
    }
    const size_t stride = unpaired_stride(conv);
    transform_tile(conv, in, at, (mf_transformed){space->unpaired, stride, channels}, job);
    mf_paired_rows rows = paired_inputs(conv, space->inputs, index);
    rows.row_stride = rows.terms_stride = space->from.stride;
    conv->filter.ukernel->pair_rows(
        space->unpaired, stride, mf_point_count(&conv->filter.decomposition), conv->gemm.k, &rows);
}

static const char *group_input(const mf_conv *conv, const mf_conv_data *data, size_t group) {
    return (const char *)data->in + group * conv->filter.inputs * sizeof(float);
}

/* The transforms would wait for a large image to come from memory, while the GEMMs leave memory
 * idle. So each task's GEMMs prefetch its share of the input or the output, a little ahead of the
 * tiles that are being worked on. */
static mf_prefetch_stream stream_of(const mf_conv *conv, const mf_gemm_task *task,
                                    const void *image, size_t bytes) {
    const mf_gemm *gemm = &conv->gemm;
    if (bytes < LARGE_IMAGE * gemm->kernels->cache_bytes || gemm->batch > 1 || gemm->by_panels)
        return (mf_prefetch_stream){0};
    const size_t each = bytes / gemm->m,
                 share = (task->rows.end - task->rows.begin) * each / gemm->panels;
    const size_t lead = gemm->block_rows + tiles_along(conv, 1) * 3 / 2;
    return (mf_prefetch_stream){(uintptr_t)image + (task->rows.begin + lead) * each +
                                    task->panel * share,
                                share / mf_point_count(&conv->filter.decomposition)};
}

static void multiply_paired(const mf_conv *conv, const workspace *space, size_t first,
                            const mf_point_gemms *gemms) {
    mf_strip strip = gemms->first;
    for (size_t point = 0; point < gemms->count; point++) {
        const mf_paired_rows a =
            paired_inputs(conv, space->inputs + point * gemms->a_stride, first);
        mf_set_paired_slice(&strip, &a, conv->gemm.k, (mf_range){0, SIZE_MAX});
        mf_prefetch_streams(gemms, point);
        strip.ukernel->multiply(&strip);
        strip.b = strip.prefetch;
        strip.prefetch = (const char *)strip.b + strip.prefetch_bytes;
        strip.c = (char *)strip.c + gemms->c_stride;
    }
}

/* Multiplies these rows of the matrices, at every point. */
static void multiply(const mf_conv *conv, const mf_conv_data *data, const workspace *space,
                     const mf_gemm_task *task, mf_range rows) {
    const mf_filter *filter = &conv->filter;
    const mf_range columns = mf_panel_columns(&conv->gemm.b, task->panel);
    const size_t row = mf_panel_bytes(filter->ukernel, 1, columns.end - columns.begin);
    const size_t tiles = rows.end - rows.begin, bytes = mf_winograd_point_rows(filter) * row;
    const char *weights =
        (const char *)data->packed + mf_winograd_panel_offset(filter, task->batch, columns.begin);
    const mf_window *window = &conv->window;
    const size_t in_bytes =
        window->batch * mf_window_inputs(window) * window->channels * sizeof(float);
    const size_t out_bytes = window->batch * mf_window_outputs(window) * data->out_stride;
    const mf_point_gemms gemms = {
        .first = {.kernels = filter->kernels,
                  .ukernel = filter->ukernel,
                  .rows = tiles,
                  .columns = row / sizeof(float),
                  .height = mf_tile_height(filter->ukernel, tiles),
                  .blocks = 1,
                  .depth = conv->gemm.k,
                  .a = {space->inputs + rows.begin * space->from.row_stride,
                        space->from.row_stride},
                  .b = weights,
                  .b_stride = row,
                  .c = space->outputs + rows.begin * space->to.row_stride,
                  .c_stride = space->to.row_stride,
                  .epilogue = MF_PLAIN_SUM,
                  .prefetch = weights + bytes,
                  .prefetch_bytes = bytes},
        .count = mf_point_count(&filter->decomposition),
        .a_stride = space->from.stride,
        .c_stride = space->to.stride,
        .streams = {stream_of(conv, task, data->in, in_bytes),
                    stream_of(conv, task, data->out, out_bytes)}};
    if (is_paired(conv))
        multiply_paired(conv, space, rows.begin, &gemms);
    else
        filter->kernels->winograd.multiply(&gemms);
}

/* Where a tile's results go, for one panel of the output channels. */
typedef struct destination {
    mf_winograd_tile tile;
    mf_epilogue epilogue;
    size_t addend_row_stride, channel, channels;
} destination;

/* All that a task's tiles have in common. It is worked out once, as a tile of few channels takes
 * little longer than that. */
static destination destination_of(const mf_conv *conv, const mf_conv_data *data,
                                  const mf_gemm_task *task) {
    const mf_range columns = mf_panel_columns(&conv->gemm.b, task->panel);
    const size_t channel = task->batch * conv->filter.outputs + columns.begin;
    const size_t down = tiles_of(conv, 0).step * conv->window.axes[2].output,
                 across = tiles_of(conv, 1).step;
    destination to = {
        {.row_stride = down * data->out_stride, .pixel_stride = across * data->out_stride},
        mf_epilogue_at(data->epilogue, 0, channel),
        down * data->epilogue.addend_stride,
        channel,
        columns.end - columns.begin};
    to.epilogue.addend_stride *= across;
    return to;
}

static inline void move_to_tile(const mf_conv *conv, const mf_conv_data *data, corner at,
                                destination *to) {
    const size_t channel = to->channel;
    const size_t height = conv->window.axes[1].output, width = conv->window.axes[2].output;
    const size_t pixel = (at.plane * height + at.y) * width + at.x, stride = data->out_stride;
    const mf_runs down = tiles_of(conv, 0), across = tiles_of(conv, 1);
    const mf_epilogue *whole = &data->epilogue;
    to->tile.data = (char *)data->out + pixel * stride + channel * sizeof(float);
    to->tile.bottom = mf_run_length_at(down, at.y);
    to->tile.right = mf_run_length_at(across, at.x);
    if (whole->addend)
        to->epilogue.addend =
            (const char *)whole->addend + pixel * whole->addend_stride + channel * sizeof(float);
}

static inline void transform_output(const mf_conv *conv, const workspace *space, size_t index,
                                    const destination *to) {
    const mf_transformed from = {space->outputs + index * space->to.row_stride, space->to.stride,
                                 to->channels};
    conv->filter.kernels->winograd.output(conv->filter.decomposition.form, &from, &to->tile,
                                          &to->epilogue, to->addend_row_stride);
}

/* Whether one of these rows of a point's matrix is so large. Several rows may also be so together.
 */
static bool has_large_row(const mf_conv *conv, const workspace *space, size_t point,
                          mf_range rows) {
    char *matrix = space->inputs + point * space->from.stride;
    const size_t count = rows.end - rows.begin, stride = space->from.row_stride;
    if (!is_paired(conv))
        /* The limit for several rows is lower, so that rounding cannot hide one of them. */
        return is_outlier(conv, matrix + rows.begin * stride,
                          (count - 1) * stride / sizeof(float) + conv->gemm.k,
                          count > 1 ? OUTLIER / 2 : OUTLIER);
    const mf_pair_terms *terms = paired_inputs(conv, matrix, rows.begin).terms;
    bool large = false;
    for (size_t i = 0; i < count; i++) /* `unscale` is at least half of the root mean square */
        large |= isnan(terms[i].start) ||
                 4 * terms[i].unscale * terms[i].unscale * (float)conv->gemm.k >= OUTLIER;
    return large;
}

/* Whether the tiles in these rows may hold an outlier. Along an axis, every
 * pixel is a term of the first point or the last. Equal pixels cancel there, as they do along the
 * edge of an area with no data, but not in the second point. */
static bool may_have_outliers(const mf_conv *conv, const workspace *space, mf_range rows) {
    const size_t last = mf_point_count(&conv->filter.decomposition) - 1;
    const size_t row = (size_t)conv->filter.decomposition.form.across.points,
                 bottom = last + 1 - row;
    const size_t points[] = {0, last, 1, row - 1, row, 2 * row - 1, bottom, bottom + 1};
    const bool one_axis = row == 1 || bottom == 0;
    for (size_t i = 0; i < (one_axis ? 2 : MF_COUNT_OF(points)); i++)
        if (has_large_row(conv, space, points[i], rows))
            return true;
    return false;
}

/* In place of transform_output, for the tile in row `index` of the task. */
static void confine_outliers(const mf_conv *conv, const mf_conv_data *data, const workspace *space,
                             const mf_gemm_task *task, size_t index, destination output) {
    const size_t spare = conv->gemm.block_rows;
    const corner at = corner_of(conv, task->rows.begin + index);
    cleaning job = {space->pixels};
    prepare_tile(conv, space, group_input(conv, data, task->batch), at, spare, &job);
    multiply(conv, data, space, task, (mf_range){spare, spare + 1});

    /* The clean results come first, because the residual may lie where the output goes. */
    const size_t bytes = output.channels * sizeof(float);
    destination aside = output;
    aside.tile.data = job.pixels;
    aside.tile.pixel_stride = bytes;
    aside.tile.row_stride = output.tile.right * bytes;
    transform_output(conv, space, spare, &aside);
    transform_output(conv, space, index, &output);
    for (size_t y = 0; y < output.tile.bottom; y++)
        for (size_t x = 0; x < output.tile.right; x++)
            if (!job.spoilt[y][x])
                memcpy((char *)output.tile.data + y * output.tile.row_stride +
                           x * output.tile.pixel_stride,
                       job.pixels + y * aside.tile.row_stride + x * bytes, bytes);
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    const workspace space = workspace_in(conv, worker->scratch);
    bool suspect = false;
    for (mf_gemm_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task);) {
        const mf_range rows = {0, task.rows.end - task.rows.begin};
        const corner first = corner_of(conv, task.rows.begin);
        corner at = first;
        for (size_t i = 0; task.new_rows && i < rows.end; i++, at = next_corner(conv, at))
            prepare_tile(conv, &space, group_input(conv, data, task.batch), at, i, NULL);
        if (task.new_rows)
            suspect = may_have_outliers(conv, &space, rows);
        multiply(conv, data, &space, &task, rows);
        destination output = destination_of(conv, data, &task);
        at = first;
        for (size_t i = 0; i < rows.end; i++, at = next_corner(conv, at)) {
            move_to_tile(conv, data, at, &output);
            /* Blocks depend on the threads, so a tile's own test decides. */
            if (suspect && may_have_outliers(conv, &space, (mf_range){i, i + 1}))
                confine_outliers(conv, data, &space, &task, i, output);
            else
                transform_output(conv, &space, i, &output);
        }
    }
}

const mf_conv_method mf_winograd_method = {.name = "winograd",
                                           .packed_bytes = mf_winograd_bytes,
                                           .pack = mf_pack_winograd,
                                           .plan = plan,
                                           .run = run};
