/* Inverse: of each matrix, by Gauss-Jordan elimination with partial pivoting. A singular matrix
 * gives infinities and NaN. */
#include "ops/engines/reals.h"
#include "ops/registry.h"

#include <math.h>

static minfer_status infer(mf_step *step) {
    const mf_tensor *in = step->in[0];
    MF_REQUIRE(in->rank >= 2 && in->dims[in->rank - 1] == in->dims[in->rank - 2],
               "the shape %s is not of square matrices", mf_shape_text(in).text);
    step->worker_bytes =
        mf_narrow(2 * (uint64_t)mf_span(in, in->rank - 2, in->rank) * sizeof(double));
    step->flops = 8 * (double)mf_count(in) * (double)in->dims[in->rank - 1];
    return MINFER_OK;
}

/* Makes a column that of the identity. Each row has the matrix's and then the result's. Earlier
 * columns of the matrix are not read again, so a pair may include one. */
static void eliminate(double *rows, size_t size, size_t column) {
    const size_t width = 2 * size;
    double *pivot = rows + column * width, *best = pivot, *const end = rows + size * width;
    for (double *row = pivot; row < end; row += width)
        best = fabs(row[column]) > fabs(best[column]) ? row : best;
    const double divisor = best[column];
    for (size_t i = column; i < width; i++) {
        const double scaled = best[i] / divisor;
        best[i] = pivot[i];
        pivot[i] = scaled;
    }
    for (double *row = rows; row < end; row += width) {
        const double factor = row[column];
        for (size_t i = column / 2 * 2; row != pivot && i < width; i += 2)
            *(mf_pair *)(row + i) -= factor * *(const mf_pair *)(pivot + i);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0];
    const size_t size = (size_t)in->dims[in->rank - 1], count = size * size;
    double *rows = worker->scratch;
    const mf_range mine = mf_share(worker, mf_span(in, 0, in->rank - 2));
    for (size_t matrix = mine.begin; matrix < mine.end; matrix++) {
        for (size_t y = 0; y < size; y++) {
            for (size_t x = 0; x < size; x++) {
                rows[2 * y * size + x] = mf_real_at(in, matrix * count + y * size + x);
                rows[(2 * y + 1) * size + x] = x == y;
            }
        }
        for (size_t column = 0; column < size; column++)
            eliminate(rows, size, column);
        for (size_t y = 0; y < size; y++)
            for (size_t x = 0; x < size; x++)
                mf_set_real(step->out[0], matrix * count + y * size + x,
                            rows[(2 * y + 1) * size + x]);
    }
    return MINFER_OK;
}

const mf_op mf_op_inverse = {
    .name = "Inverse",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .infer = infer,
    .run = run,
};
