/* Winograd convolution for 3x3 filters. The output is cut into squares. A block of squares is
 * transformed once; then, a panel of output channels at a time, it is multiplied at each position
 * and transformed back, so that nothing between the input and the output leaves L2. */
#include "ops/conv/method.h"

#include <string.h>

enum {
    /* The transformed inputs and products of a block. More squares to a block read the weights
     * less often, and crowd L2. */
    BLOCK_BYTES = 512 << 10,
    /* With fewer squares than this, weights that come from memory cannot keep up. */
    FEWEST_SQUARES = 30,
    /* The cost model counts in FMAs of one vector. Reading a vector of weights from memory takes as
     * long as this many for each lane; a transform takes this many for each position. */
    FMAS_PER_LANE = 1,
    FMAS_PER_TRANSFORM = 6,
};

static size_t square_size(const mf_conv_method *method) {
    return method == &mf_winograd_4_method ? 4 : 2;
}

static size_t position_count(const mf_conv_method *method) {
    return (square_size(method) + 2) * (square_size(method) + 2);
}

static const mf_winograd_transforms *transforms_of(const mf_filter *filter) {
    const mf_winograd_kernels *kernels = &filter->kernels->winograd;
    return square_size(filter->method) == 4 ? &kernels->of_4 : &kernels->of_2;
}

/* Arithmetic hides most of the time that the weights take to arrive, or the other way round. */
static double product_cost(const mf_filter *filter, size_t positions, double rows) {
    const double lanes = (double)filter->tile->lanes, fetch = FMAS_PER_LANE * lanes;
    const double vectors = (double)mf_divide_up(filter->outputs, filter->tile->lanes);
    const double time = rows > fetch ? rows + fetch / 4 : fetch + rows / 4;
    return (double)(positions * filter->inputs) * vectors * time;
}

const mf_conv_method *mf_choose_3x3_method(const mf_filter *filter, size_t batch, size_t height,
                                           size_t width) {
    const mf_conv_method *const candidates[] = {&mf_winograd_2_method, &mf_winograd_4_method};
    const size_t lanes = filter->tile->lanes;
    const size_t vectors =
        mf_divide_up(filter->inputs, lanes) + mf_divide_up(filter->outputs, lanes);
    const mf_conv_method *best = &mf_direct_method;
    double least =
        product_cost(filter, filter->taps, (double)batch * (double)height * (double)width);
    for (size_t i = 0; i < MF_COUNT_OF(candidates); i++) {
        const size_t size = square_size(candidates[i]), positions = position_count(candidates[i]);
        const double squares =
            (double)batch * (double)mf_divide_up(height, size) * (double)mf_divide_up(width, size);
        const double cost = product_cost(filter, positions, squares) +
                            squares * (double)(vectors * positions * FMAS_PER_TRANSFORM);
        if (cost < least) {
            least = cost;
            best = candidates[i];
        }
    }
    return best;
}

/* A panel has the weights of one position after those of another. */
static size_t weights_before(const mf_filter *filter, size_t column) {
    return mf_panel_bytes(filter->tile, position_count(filter->method) * filter->inputs, column);
}

static size_t packed_bytes(const mf_filter *filter) {
    return weights_before(filter, filter->outputs);
}

static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t chunk = MF_STAGED_TAPS / filter->taps;
    float stage[MF_STAGED_TAPS * MF_WIDEST_PANEL];
    for (size_t panel; mf_claim(worker, mf_panel_count(filter->tile, filter->outputs), &panel);) {
        const mf_range columns = mf_panel_columns(filter->tile, filter->outputs, panel);
        const size_t n = columns.end - columns.begin, row = mf_panel_bytes(filter->tile, 1, n);
        char *packed = (char *)packing->packed + weights_before(filter, columns.begin);
        for (size_t channel = 0; channel < filter->inputs; channel++) {
            if (channel % chunk == 0)
                mf_pack_panel(&(mf_packing){
                    .kernels = filter->kernels,
                    .tile = filter->tile,
                    .b = mf_submatrix(mf_filter_matrix(packing, columns.begin),
                                      channel * filter->taps, 0),
                    .k = mf_min(chunk, filter->inputs - channel) * filter->taps,
                    .n = n,
                    .scales = packing->scales ? packing->scales + columns.begin : NULL,
                    .packed = stage});
            transforms_of(filter)->filter(
                &(mf_positions){(char *)stage + channel % chunk * filter->taps * row, row, n},
                &(mf_positions){packed + channel * row, filter->inputs * row, n});
        }
    }
}

static size_t squares_along(const mf_conv *conv, int axis) {
    return mf_divide_up(conv->window.axes[axis].output, square_size(conv->filter.method));
}

/* A matrix of squares by channels, for each position. */
typedef struct matrices {
    size_t row_stride, stride;
} matrices;

/* An odd number of cache lines keeps the positions out of each other's cache sets. */
static matrices lay_out(const mf_conv *conv, size_t channels) {
    const size_t row = mf_panel_bytes(conv->filter.tile, 1, channels);
    const size_t lines = mf_divide_up(mf_times(conv->gemm.block_rows, row), MF_CACHE_LINE);
    return (matrices){row, (lines | 1) * MF_CACHE_LINE};
}

static matrices product_layout(const mf_conv *conv) {
    return lay_out(conv, mf_min(conv->filter.outputs, conv->filter.tile->width));
}

static void plan(mf_conv *conv, size_t threads) {
    const mf_filter *filter = &conv->filter;
    const mf_tile *tile = filter->tile;
    const size_t positions = position_count(filter->method);
    const size_t square_bytes = positions * (filter->inputs + tile->width) * sizeof(float);
    conv->gemm =
        (mf_gemm){.kernels = filter->kernels,
                  .tile = tile,
                  .batch = 1,
                  .m = conv->window.batch * squares_along(conv, 1) * squares_along(conv, 2),
                  .n = filter->outputs,
                  .k = filter->inputs,
                  .packed = true,
                  .wanted_rows = mf_max(FEWEST_SQUARES, BLOCK_BYTES / square_bytes)};
    mf_gemm_plan(&conv->gemm, threads);
    conv->worker_bytes =
        positions * (lay_out(conv, filter->inputs).stride + product_layout(conv).stride);
}

/* The first output pixel of a square. */
typedef struct corner {
    size_t image, y, x;
} corner;

static corner corner_of(const mf_conv *conv, size_t square) {
    const size_t size = square_size(conv->filter.method);
    const size_t down = squares_along(conv, 1), across = squares_along(conv, 2);
    return (corner){square / across / down, square / across % down * size, square % across * size};
}

static corner next_corner(const mf_conv *conv, corner at) {
    const size_t size = square_size(conv->filter.method);
    if (at.x + size < conv->window.axes[2].output)
        return (corner){at.image, at.y, at.x + size};
    if (at.y + size < conv->window.axes[1].output)
        return (corner){at.image, at.y + size, 0};
    return (corner){at.image + 1, 0, 0};
}

/* The points of a square that starts at this output position which are inside the input. */
static mf_range points_inside(const mf_window_axis *axis, size_t position, size_t points) {
    const int64_t first = (int64_t)position - (int64_t)axis->pad_begin;
    const int64_t begin = mf_clamp(-first, 0, (int64_t)points);
    return (mf_range){(size_t)begin,
                      (size_t)mf_clamp((int64_t)axis->input - first, begin, (int64_t)points)};
}

static void transform_inputs(const mf_conv *conv, const void *in, mf_range squares, char *to) {
    const mf_window_axis *y = &conv->window.axes[1], *x = y + 1;
    const size_t channels = conv->filter.inputs, pixel = channels * sizeof(float);
    const size_t points = square_size(conv->filter.method) + 2;
    const matrices layout = lay_out(conv, channels);
    corner at = corner_of(conv, squares.begin);
    for (size_t i = 0; i < squares.end - squares.begin; i++, at = next_corner(conv, at)) {
        const mf_range down = points_inside(y, at.y, points),
                       across = points_inside(x, at.x, points);
        const size_t row = at.image * y->input + mf_window_source(y, at.y, down.begin);
        const size_t first = row * x->input + mf_window_source(x, at.x, across.begin);
        const bool any = down.begin < down.end && across.begin < across.end;
        transforms_of(&conv->filter)
            ->input(&(mf_square){(char *)in + (any ? first * pixel : 0), x->input * pixel, pixel,
                                 down.begin, down.end, across.begin, across.end},
                    &(mf_positions){to + i * layout.row_stride, layout.stride, channels});
    }
}

static void multiply(const mf_conv *conv, const char *packed, size_t squares, mf_range columns,
                     const char *inputs, char *products) {
    const mf_filter *filter = &conv->filter;
    const matrices from = lay_out(conv, filter->inputs), to = product_layout(conv);
    const size_t n = columns.end - columns.begin;
    const size_t bytes = mf_panel_bytes(filter->tile, filter->inputs, n);
    const char *weights = packed + weights_before(filter, columns.begin);
    const char *end = packed + packed_bytes(filter);
    mf_strip strip = {.kernels = filter->kernels,
                      .tile = filter->tile,
                      .rows = squares,
                      .columns = n,
                      .height = mf_tile_height(filter->tile, squares),
                      .blocks = 1,
                      .depth = filter->inputs,
                      .a.stride = from.row_stride,
                      .b_stride = mf_panel_bytes(filter->tile, 1, n),
                      .c_stride = to.row_stride,
                      .epilogue = MF_PLAIN_SUM,
                      .upcoming_bytes = bytes};
    for (size_t position = 0; position < position_count(filter->method); position++) {
        strip.a.data = inputs + position * from.stride;
        strip.b = weights;
        strip.c = products + position * to.stride;
        weights += bytes;
        strip.upcoming = weights < end ? weights : packed;
        filter->tile->multiply(&strip);
    }
}

static void transform_outputs(const mf_conv *conv, const mf_conv_data *data, mf_range squares,
                              mf_range columns, char *products) {
    const size_t height = conv->window.axes[1].output, width = conv->window.axes[2].output;
    const size_t size = square_size(conv->filter.method), stride = data->out_stride;
    const matrices layout = product_layout(conv);
    corner at = corner_of(conv, squares.begin);
    for (size_t i = 0; i < squares.end - squares.begin; i++, at = next_corner(conv, at)) {
        const size_t pixel = (at.image * height + at.y) * width + at.x;
        const mf_epilogue epilogue = mf_epilogue_at(data->epilogue, pixel, columns.begin);
        transforms_of(&conv->filter)
            ->output(&(mf_positions){products + i * layout.row_stride, layout.stride,
                                     columns.end - columns.begin},
                     &(mf_square){.data = (char *)data->out + pixel * stride +
                                          columns.begin * sizeof(float),
                                  .row_stride = width * stride,
                                  .pixel_stride = stride,
                                  .bottom = mf_min(size, height - at.y),
                                  .right = mf_min(size, width - at.x)},
                     &epilogue, width * epilogue.addend_stride);
    }
}

static void run(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker) {
    const mf_filter *filter = &conv->filter;
    char *inputs = worker->scratch;
    char *products = inputs + position_count(filter->method) * lay_out(conv, filter->inputs).stride;
    for (mf_gemm_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task);) {
        const mf_range columns = mf_panel_columns(filter->tile, filter->outputs, task.panel);
        if (task.new_rows)
            transform_inputs(conv, data->in, task.rows, inputs);
        multiply(conv, data->packed, task.rows.end - task.rows.begin, columns, inputs, products);
        transform_outputs(conv, data, task.rows, columns, products);
    }
}

const mf_conv_method mf_winograd_2_method = {"winograd 2x2", false, packed_bytes, pack, plan, run};
const mf_conv_method mf_winograd_4_method = {"winograd 4x4", false, packed_bytes, pack, plan, run};
