/* Det: the determinant of each matrix, by Gaussian elimination with partial pivoting. */
#include "ops/engines/reals.h"
#include "ops/registry.h"

static minfer_status infer(mf_step *step) {
    const mf_tensor *in = step->in[0];
    MF_REQUIRE(in->rank >= 2 && in->dims[in->rank - 1] == in->dims[in->rank - 2],
               "the input has the shape %s, and should hold square matrices",
               mf_shape_text(in).text);
    mf_copy_shape(step->out[0], in);
    step->out[0]->rank -= 2;
    step->worker_bytes = mf_narrow((uint64_t)mf_span(in, in->rank - 2, in->rank) * sizeof(double));
    step->flops = (double)mf_count(in) * (double)in->dims[in->rank - 1];
    return MINFER_OK;
}

/* Brings the largest element of a column to the diagonal, and gives the sign of that swap. */
static double choose_pivot(double *matrix, size_t size, size_t column) {
    double *row = matrix + column * size, *best = row;
    for (double *other = row + size; other < matrix + size * size; other += size)
        if (fabs(other[column]) > fabs(best[column]) || isnan(other[column]))
            best = other;
    for (size_t i = column; i < size; i++) {
        const double held = row[i];
        row[i] = best[i];
        best[i] = held;
    }
    return best == row ? 1 : -1;
}

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

static double determinant(double *matrix, size_t size) {
    double product = 1;
    for (size_t column = 0; column < size; column++) {
        product *= choose_pivot(matrix, size, column);
        const double *pivot = matrix + column * size;
        if (pivot[column] == 0)
            return 0;
        product *= pivot[column];
        for (double *row = matrix + (column + 1) * size; row < matrix + size * size; row += size) {
            const double factor = row[column] / pivot[column];
            size_t i = column + 1;
            for (; i + 2 <= size; i += 2)
                *(pair *)(row + i) -= factor * *(const pair *)(pivot + i);
            if (i < size)
                row[i] -= factor * pivot[i];
        }
    }
    return product;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0];
    const size_t size = (size_t)in->dims[in->rank - 1];
    double *matrix = worker->scratch;
    const mf_range mine = mf_share(worker, mf_count(step->out[0]));
    for (size_t index = mine.begin; index < mine.end; index++) {
        for (size_t i = 0; i < size * size; i++)
            matrix[i] = mf_real_at(in, index * size * size + i);
        mf_set_real(step->out[0], index, determinant(matrix, size));
    }
    return MINFER_OK;
}

const mf_op mf_op_det = {
    .name = "Det",
    .since = 11,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .infer = infer,
    .run = run,
};
