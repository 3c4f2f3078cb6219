/* AffineGrid: the grid with which GridSample applies an affine map, in two or three dimensions. */
#include "ops/engines/reals.h"
#include "ops/registry.h"

enum {
    MOST_AXES = 3
};

static minfer_status parse(mf_parser *parser, void *params) {
    *(bool *)params = mf_attribute_flag(parser, "align_corners", false);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *theta = step->in[0];
    mf_tensor *out = step->out[0];
    mf_int_list size;
    MF_TRY(mf_read_list(step, 1, (mf_ints){0}, &size));
    MF_REQUIRE(size.count == 4 || size.count == 5, "size has %zu values, and should have 4 or 5",
               size.count);
    const int axes = (int)size.count - 2;
    MF_REQUIRE(theta->rank == 3 && theta->dims[0] == size.values[0] && theta->dims[1] == axes &&
                   theta->dims[2] == axes + 1,
               "theta has the shape %s, and should be %" PRId64 "x%dx%d", mf_shape_text(theta).text,
               size.values[0], axes, axes + 1);
    out->rank = axes + 2;
    out->dims[0] = size.values[0];
    for (int axis = 0; axis < axes; axis++)
        out->dims[1 + axis] = size.values[2 + axis];
    out->dims[axes + 1] = axes;
    step->worker_bytes = mf_times(out->dims[axes], sizeof(double));
    return MINFER_OK;
}

static double normalized(size_t position, size_t size, bool align_corners) {
    if (align_corners)
        return size > 1 ? 2 * (double)position / (double)(size - 1) - 1 : -1;
    return (2 * (double)position + 1) / (double)size - 1;
}

/* `xs` has each column's coordinate. */
static void write_row(const mf_step *step, size_t row, const double *xs) {
    const mf_tensor *theta = step->in[0], *out = step->out[0];
    const bool align_corners = *(const bool *)step->params;
    const size_t axes = (size_t)out->rank - 2, width = (size_t)out->dims[axes];
    double point[MOST_AXES + 1]; /* x, y, perhaps z, and 1 */
    size_t image = row;
    for (size_t axis = 1; axis < axes; axis++) {
        const size_t size = (size_t)out->dims[axes - axis];
        point[axis] = normalized(image % size, size, align_corners);
        image /= size;
    }
    point[axes] = 1;
    const bool single = out->dtype == MINFER_FLOAT32;
    void *grid = out->data;
    for (size_t axis = 0; axis < axes; axis++) {
        const size_t coefficients = (image * axes + axis) * (axes + 1);
        const double slope = mf_real_at(theta, coefficients);
        double base = 0;
        for (size_t i = 1; i <= axes; i++)
            base += mf_real_at(theta, coefficients + i) * point[i];
        const size_t first = row * width * axes + axis;
        for (size_t x = 0; single && x < width; x++)
            ((float *)grid)[first + x * axes] = (float)(base + slope * xs[x]);
        for (size_t x = 0; !single && x < width; x++)
            ((double *)grid)[first + x * axes] = base + slope * xs[x];
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_range rows = mf_share(worker, mf_span(step->out[0], 0, step->out[0]->rank - 2));
    const size_t width = (size_t)step->out[0]->dims[step->out[0]->rank - 2];
    double *xs = worker->scratch;
    for (size_t x = 0; x < width; x++)
        xs[x] = normalized(x, width, *(const bool *)step->params);
    for (size_t row = rows.begin; row < rows.end; row++)
        write_row(step, row, xs);
    return MINFER_OK;
}

const mf_op mf_op_affine_grid = {
    .name = "AffineGrid",
    .since = 20,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(1),
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .params_size = sizeof(bool),
    .parse = parse,
    .types = mf_types_indexed,
    .infer = infer,
    .run = run,
};
