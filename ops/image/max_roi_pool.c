/* MaxRoiPool: the largest value among the whole pixels of each bin of each region. */
#include "backends/inline.h"
#include "ops/engines/combine.h"
#include "ops/image/regions.h"
#include "ops/registry.h"

typedef struct pool_params {
    mf_ints bins;
    float scale;
} pool_params;

static minfer_status parse(mf_parser *parser, void *data) {
    pool_params *params = data;
    params->bins = mf_attribute_ints(parser, "pooled_shape");
    params->scale = mf_attribute_float(parser, "spatial_scale", 1);
    MF_REQUIRE(params->bins.count == 2, "pooled_shape needs a height and a width");
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    return mf_plan_regions(step, 5, ((const pool_params *)step->params)->bins.values);
}

static size_t within(double edge, double size) {
    return edge > 0 ? (size_t)(edge < size ? edge : size) : 0;
}

/* Both corners belong to the region. The bins' edges are found in float32, as in Fast R-CNN. */
static mf_range bin_pixels(const mf_regions *plan, const double corners[4], int axis, size_t bin) {
    const double start = corners[axis], size = (double)plan->sizes[axis];
    const double extent = corners[2 + axis] - start + 1;
    const float length = (float)(extent > 1 ? extent : 1) / (float)plan->bins[axis];
    return (mf_range){within(start + floorf((float)bin * length), size),
                      within(start + ceilf((float)(bin + 1) * length), size)};
}

/* It is NaN if a pixel is. */
MF_INLINE double largest_in(minfer_dtype dtype, void *plane, size_t width, mf_range rows,
                            mf_range columns) {
    const mf_tensor pixels = {.dtype = dtype, .data = plane};
    double most = -INFINITY;
    for (size_t y = rows.begin; y < rows.end; y++) {
        for (size_t x = columns.begin; x < columns.end; x++) {
            const double value = mf_real_at(&pixels, y * width + x);
            if (isnan(value))
                return value;
            most = most > value ? most : value;
        }
    }
    return most;
}

static void pool_bin(const mf_step *step, mf_range rows, mf_range columns, mf_image in,
                     mf_image out) {
    const mf_regions *plan = step->plan;
    const mf_tensor results = {.dtype = step->in[0]->dtype, .data = out.data};
    const bool empty = rows.begin >= rows.end || columns.begin >= columns.end;
    const bool planar = in.pixel_stride == 1;
    for (size_t channel = 0; channel < plan->channels; channel++) {
        const size_t first = channel * in.channel_stride;
        double most = empty ? 0 : -INFINITY;
        if (planar && !empty && results.dtype == MINFER_FLOAT32)
            most =
                largest_in(MINFER_FLOAT32, (float *)in.data + first, plan->sizes[1], rows, columns);
        else if (planar && !empty)
            most = largest_in(MINFER_FLOAT64, (double *)in.data + first, plan->sizes[1], rows,
                              columns);
        mf_set_real(&results, channel * out.channel_stride, most);
    }
    if (planar)
        return;
    const size_t pixel_bytes = in.pixel_stride * mf_dtype_size(results.dtype);
    mf_combination largest = {results.dtype,
                              MF_REDUCE_MAX,
                              .totals = out.data,
                              .out = out.data,
                              .count = plan->channels,
                              .stride = (ptrdiff_t)out.channel_stride,
                              .value_stride = (ptrdiff_t)in.channel_stride};
    for (size_t y = rows.begin; y < rows.end; y++) {
        for (size_t x = columns.begin; x < columns.end; x++) {
            largest.values = in.data + (y * plan->sizes[1] + x) * pixel_bytes;
            mf_combine_apart(step->kernels, &largest);
        }
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_regions *plan = step->plan;
    const size_t width = plan->bins[1];
    const mf_range mine = mf_share(worker, plan->count);
    for (size_t region = mine.begin; region < mine.end; region++) {
        mf_image in;
        double corners[4];
        MF_TRY(mf_region_image(step, mf_real_at(step->in[1], region * 5), &in));
        MF_TRY(mf_read_corners(step, region, ((const pool_params *)step->params)->scale, corners));
        for (size_t i = 0; i < MF_COUNT_OF(corners); i++)
            corners[i] = round(corners[i]);
        for (size_t y = 0; y < plan->bins[0]; y++) {
            const mf_range rows = bin_pixels(plan, corners, 0, y);
            for (size_t x = 0; x < width; x++)
                pool_bin(step, rows, bin_pixels(plan, corners, 1, x), in,
                         mf_image_at(step->out[0], step->operation->channels_last_out, region, 0,
                                     y * width + x));
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_max_roi_pool = {
    .name = "MaxRoiPool",
    .since = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_FOLLOWS,
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .params_size = sizeof(pool_params),
    .plan_size = sizeof(mf_regions),
    .parse = parse,
    .infer = infer,
    .run = run,
};
