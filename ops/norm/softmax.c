/* Softmax, LogSoftmax and Hardmax. */
#include "ops/engines/blocks.h"
#include "ops/engines/reals.h"
#include "ops/engines/strided.h"
#include "ops/engines/tiles.h"
#include "ops/norm/params.h"
#include "ops/registry.h"
#include "ops/search/extremes.h"

#include <string.h>

enum {
    /* Lines up to this long would leave vectors mostly empty, so they go through a tile. */
    SHORT_LINE = 24,
    TILE_ELEMENTS = 2048,
    /* The columns that are worked on side by side. */
    TILE_WIDTH = 64,
    /* Columns up to this long are copied, because large strides collide in the cache. */
    SHORT_COLUMN = 1024,
    FEW_COLUMNS = 4,
    /* The columns that are made rows in scratch at once, unless they are short. */
    TURNED_COLUMNS = 16,
};

static minfer_status parse(mf_parser *parser, void *data) {
    mf_softmax_params *params = data;

    params->flattens = parser->opset < 13;
    params->axis = mf_attribute_int(parser, "axis", params->flattens ? 1 : -1);
    if (params->flattens)
        parser->operation->layout = MF_LAYOUT_FIXED;
    return MINFER_OK;
}

static size_t turned_columns(const mf_lines *lines) {
    return mf_min(lines->inner, lines->count <= SHORT_LINE ? 16 * TURNED_COLUMNS : TURNED_COLUMNS);
}

static bool goes_by_tiles(const mf_step *step) {
    const mf_lines *lines = step->plan;
    return lines->count <= SHORT_LINE &&
           (step->in[0]->dtype == MINFER_FLOAT32 || step->kernels->typed);
}

/* Doubles have no kernel for long columns, and a few long ones would leave its vectors mostly
 * empty. */
static bool goes_by_rows(const mf_step *step) {
    const mf_lines *lines = step->plan;
    return step->in[0]->dtype == MINFER_FLOAT64 ||
           (lines->inner > 1 && lines->inner <= FEW_COLUMNS && lines->count > TILE_WIDTH);
}

static minfer_status infer(mf_step *step) {
    const mf_softmax_params *params = step->params;
    const mf_tensor *in = step->in[0];
    mf_lines *lines = step->plan;
    int axis = in->rank;
    if (!params->flattens || params->axis != in->rank)
        MF_TRY(mf_resolve_axis(step, params->axis, in->rank, &axis));
    *lines = params->flattens ? (mf_lines){mf_span(in, 0, axis), mf_span(in, axis, in->rank), 1}
                              : mf_lines_along(in, axis);
    step->flops = 16 * (double)mf_count(in);
    return MINFER_OK;
}

static minfer_status plan(mf_step *step) {
    const mf_lines *lines = step->plan;
    uint64_t elements = 0;
    if (goes_by_tiles(step))
        elements = mf_min(mf_count(step->in[0]), TILE_ELEMENTS);
    else if (goes_by_rows(step) && lines->inner > 1)
        elements = (uint64_t)lines->count * turned_columns(lines);
    else if (lines->count <= SHORT_COLUMN && lines->inner > TILE_WIDTH)
        elements = lines->count * TILE_WIDTH;
    step->worker_bytes = mf_narrow(elements * mf_dtype_size(step->in[0]->dtype));
    return MINFER_OK;
}

static void run_tiles(const mf_step *step, const mf_worker *worker, bool logarithm) {
    const mf_kernels *kernels = step->kernels;
    const mf_lines lines = *(const mf_lines *)step->plan;
    const size_t size = mf_dtype_size(step->in[0]->dtype);
    const size_t most = mf_tile_width(TILE_ELEMENTS, lines.count);
    void *tile = worker->scratch;
    mf_range rest = mf_share_by(worker, lines.outer * lines.inner, MF_CACHE_LINE / size);
    for (mf_bundle bundle; mf_next_tile(&rest, lines.inner, most, &bundle);) {
        mf_gather_tile(kernels, lines, &bundle, size, step->in[0]->data, tile);
        if (size == sizeof(float))
            kernels->rows.softmax_columns(tile, tile, lines.count, bundle.width, bundle.width,
                                          logarithm);
        else
            kernels->typed->softmax_columns(tile, lines.count, bundle.width, logarithm);
        mf_scatter_tile(kernels, lines, &bundle, size, tile, step->out[0]->data);
    }
}

static void copy_rows(const float *in, size_t in_stride, float *out, size_t out_stride, size_t rows,
                      size_t width) {
    for (size_t row = 0; row < rows; row++)
        memcpy(out + row * out_stride, in + row * in_stride, width * sizeof *in);
}

static void run_columns(const mf_step *step, const mf_worker *worker, bool logarithm) {
    const mf_row_kernels *kernels = &step->kernels->rows;
    const mf_lines *lines = step->plan;
    const size_t count = lines->count, inner = lines->inner;
    mf_range rest = mf_share_by(worker, lines->outer * inner, MF_CACHE_LINE / sizeof(float));
    for (mf_bundle bundle; mf_next_bundle(&rest, inner, TILE_WIDTH, &bundle);) {
        const size_t start = mf_bundle_start(&bundle, count, inner);
        const float *in = (const float *)step->in[0]->data + start;
        float *out = (float *)step->out[0]->data + start, *tile = worker->scratch;
        if (step->worker_bytes > 0) {
            copy_rows(in, inner, tile, TILE_WIDTH, count, bundle.width);
            kernels->softmax_columns(tile, tile, count, TILE_WIDTH, bundle.width, logarithm);
            copy_rows(tile, TILE_WIDTH, out, inner, count, bundle.width);
        } else {
            kernels->softmax_columns(in, out, count, inner, bundle.width, logarithm);
        }
    }
}

static void softmax_of_doubles(const mf_kernels *kernels, const double *in, double *out,
                               size_t count, bool logarithm) {
    double largest = in[0];
    for (size_t i = 1; i < count; i++)
        largest = in[i] > largest ? in[i] : largest;
    /* The largest input's power is 1, and adding tiny powers to that would lose them. So `others`
     * sums the rest, and leaves out one such 1. */
    double others = 0, block[MF_BLOCK];
    int64_t ones = -1;
    for (size_t at = 0; at < count; at += MF_BLOCK) {
        const size_t some = mf_min(count - at, MF_BLOCK);
        double *powers = logarithm ? block : out + at;
        for (size_t i = 0; i < some; i++)
            powers[i] = in[at + i] - largest;
        mf_map_doubles(kernels, MF_UNARY_EXP, exp, powers, some);
        for (size_t i = 0; i < some; i++) {
            const int one = powers[i] >= 1;
            ones += one;
            others += powers[i] - one;
        }
    }
    others += (double)ones;
    /* log is the quicker, once adding 1 loses next to nothing. */
    const double sum = !logarithm ? 1 + others : others < 0.25 ? log1p(others) : log(1 + others);
    for (size_t i = 0; i < count; i++)
        out[i] = logarithm ? in[i] - largest - sum : out[i] / sum;
}

static void softmax_row(const mf_step *step, const void *in, void *out, bool logarithm) {
    const size_t count = ((const mf_lines *)step->plan)->count;
    if (step->in[0]->dtype == MINFER_FLOAT64)
        softmax_of_doubles(step->kernels, in, out, count, logarithm);
    else if (logarithm)
        step->kernels->rows.log_softmax(in, out, count);
    else
        step->kernels->rows.softmax(in, out, count, 1);
}

/* Between some columns of a tensor and rows in scratch. */
static void turn(const mf_step *step, const mf_bundle *bundle, void *rows, bool back) {
    const mf_lines *lines = step->plan;
    const ptrdiff_t count = (ptrdiff_t)lines->count, inner = (ptrdiff_t)lines->inner;
    const size_t start = mf_bundle_start(bundle, lines->count, lines->inner);
    mf_strided copy;
    mf_strided_begin(&copy, mf_dtype_size(step->in[0]->dtype));
    if (back) {
        mf_strided_axis(&copy, lines->count, 1, inner);
        mf_strided_axis(&copy, bundle->width, count, 1);
    } else {
        mf_strided_axis(&copy, bundle->width, 1, count);
        mf_strided_axis(&copy, lines->count, inner, 1);
    }
    mf_strided_run(&copy, step->kernels, back ? rows : mf_element(step->in[0], start),
                   back ? mf_element(step->out[0], start) : rows, MF_SOLO(NULL));
}

static void run_as_rows(const mf_step *step, const mf_worker *worker, bool logarithm) {
    const mf_lines *lines = step->plan;
    const size_t bytes = lines->count * mf_dtype_size(step->in[0]->dtype);
    char *rows = worker->scratch;
    mf_range rest = mf_share(worker, lines->outer * lines->inner);
    for (; lines->inner == 1 && rest.begin < rest.end; rest.begin++)
        softmax_row(step, (const char *)step->in[0]->data + rest.begin * bytes,
                    (char *)step->out[0]->data + rest.begin * bytes, logarithm);
    for (mf_bundle bundle; mf_next_bundle(&rest, lines->inner, turned_columns(lines), &bundle);) {
        turn(step, &bundle, rows, false);
        for (size_t i = 0; i < bundle.width; i++)
            softmax_row(step, rows + i * bytes, rows + i * bytes, logarithm);
        turn(step, &bundle, rows, true);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const bool logarithm = *(const bool *)step->operation->op->variant;
    if (goes_by_tiles(step))
        run_tiles(step, worker, logarithm);
    else if (goes_by_rows(step) || ((const mf_lines *)step->plan)->inner == 1)
        run_as_rows(step, worker, logarithm);
    else
        run_columns(step, worker, logarithm);
    return MINFER_OK;
}

static minfer_status run_hardmax(const mf_step *step, mf_worker *worker) {
    const mf_extreme_search search = {step->kernels, step->in[0], *(const mf_lines *)step->plan,
                                      true};
    const mf_tensor *out = step->out[0];
    const size_t inner = search.lines.inner, count = search.lines.count;
    mf_fill(step->kernels, &(uint8_t){0}, 1, out->data, mf_bytes(out), worker);
    mf_barrier(worker);
    const mf_range mine = mf_share(worker, search.lines.outer * inner);
    size_t outer = mine.begin / inner, column = mine.begin % inner;
    for (size_t line = mine.begin; line < mine.end; line += MF_KEY_BLOCK) {
        int64_t found[MF_KEY_BLOCK];
        const size_t some = mf_min(mine.end - line, MF_KEY_BLOCK);
        mf_find_extremes(&search, (mf_range){line, line + some}, found);
        for (size_t i = 0; i < some; i++) {
            mf_set_real(out, (outer * count + (size_t)found[i]) * inner + column, 1);
            column = column + 1 < inner ? column + 1 : 0;
            outer += column == 0;
        }
    }
    return MINFER_OK;
}

#define ALONG_AN_AXIS                                                                              \
    .since = 1, .inputs = {1, 1}, .outputs = {1, 1}, .layout = MF_LAYOUT_FOLLOWS,                  \
    .accepts = MF_FLOATS, .computes = MF_REALS, .params_size = sizeof(mf_softmax_params),          \
    .plan_size = sizeof(mf_lines), .parse = parse, .infer = infer
#define SOFTMAX_OP(name_, logarithm)                                                               \
    {                                                                                              \
        .name = (name_), .flags = MF_OP_IN_PLACE | MF_OP_KEEPS_SHAPE,                              \
        .variant = &(const bool){logarithm}, .plan = plan, .run = run, ALONG_AN_AXIS               \
    }

const mf_op mf_op_softmax = SOFTMAX_OP("Softmax", false);
const mf_op mf_op_log_softmax = SOFTMAX_OP("LogSoftmax", true);
const mf_op mf_op_hardmax = {
    .name = "Hardmax", .flags = MF_OP_KEEPS_SHAPE, .run = run_hardmax, ALONG_AN_AXIS};
