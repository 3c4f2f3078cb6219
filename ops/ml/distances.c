/* com.microsoft's CDist: the Euclidean distance, or its square, between the rows of two matrices.
 * It sums squared differences. A matrix product would lose the small distances, which matter most.
 */
#include "backends/inline.h"
#include "ops/engines/blocks.h"
#include "ops/ml/ml.h"
#include "ops/registry.h"

#include <math.h>

enum {
    VECTOR_BYTES = 16, /* which every instruction set has */
    LEAST_PACKED_ROWS = 8,
    TILE_ROWS = 128, /* that share the cost of transposing a panel */
};

static minfer_status parse(mf_parser *parser, void *takes_root) {
    *(bool *)takes_root =
        mf_attribute_choice(parser, "metric", MF_CHOICES("sqeuclidean", "euclidean"));
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *a = step->in[0], *b = step->in[1];
    MF_REQUIRE(a->rank == 2 && b->rank == 2 && a->dims[1] == b->dims[1],
               "the shapes %s and %s are not of rows of one length", mf_shape_text(a).text,
               mf_shape_text(b).text);
    mf_set_matrix(step->out[0], mf_row_dim(a), mf_row_count(b));
    step->worker_bytes = mf_times((size_t)a->dims[1], MF_DISTANCE_BYTES);
    step->flops = 12 * (double)mf_count(a) * (double)b->dims[0];
    return MINFER_OK;
}

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

/* For a few rows, with vectors along them. */
#define DEFINE_PAIR(name, type, vector)                                                            \
    static type name(const type *a, const type *b, size_t length) {                                \
        enum {                                                                                     \
            LANES = VECTOR_BYTES / sizeof(type)                                                    \
        };                                                                                         \
        vector sums = {0};                                                                         \
        size_t i = 0;                                                                              \
        for (; i + LANES <= length; i += LANES) {                                                  \
            const vector differences = *(const vector *)&a[i] - *(const vector *)&b[i];            \
            sums += differences * differences;                                                     \
        }                                                                                          \
        type sum = 0;                                                                              \
        for (; i < length; i++)                                                                    \
            sum += (a[i] - b[i]) * (a[i] - b[i]);                                                  \
        MF_UNROLL                                                                                  \
        for (size_t lane = 0; lane < LANES; lane++)                                                \
            sum += sums[lane];                                                                     \
        return sum;                                                                                \
    }

/* For more, where there is a kernel, rows of `b` are transposed into a panel. */
#define DEFINE_TILE(name, pair, type, root)                                                        \
    static void name(const mf_step *step, mf_range rows, size_t first, void *scratch) {            \
        enum {                                                                                     \
            LANES = MF_DISTANCE_BYTES / sizeof(type)                                               \
        };                                                                                         \
        const size_t length = (size_t)step->in[0]->dims[1], columns = mf_row_count(step->in[1]);   \
        const size_t width = mf_min(columns - first, LANES);                                       \
        const bool packs = mf_row_count(step->in[0]) >= LEAST_PACKED_ROWS && step->kernels->typed; \
        const type *b = mf_element(step->in[1], first * length);                                   \
        for (size_t lane = 0; packs && lane < LANES; lane++)                                       \
            for (size_t i = 0; i < length; i++)                                                    \
                ((type *)scratch)[i * LANES + lane] = lane < width ? b[lane * length + i] : 0;     \
        for (size_t row = rows.begin; row < rows.end; row++) {                                     \
            const type *a = (const type *)step->in[0]->data + row * length;                        \
            type *out = (type *)step->out[0]->data + row * columns + first;                        \
            type totals[LANES];                                                                    \
            if (packs)                                                                             \
                step->kernels->typed->distances(step->in[0]->dtype, a, scratch, length, totals);   \
            for (size_t lane = 0; !packs && lane < width; lane++)                                  \
                totals[lane] = pair(a, b + lane * length, length);                                 \
            for (size_t lane = 0; *(const bool *)step->params && lane < width; lane++)             \
                totals[lane] = root(totals[lane]);                                                 \
            if (width == LANES)                                                                    \
                memcpy(out, totals, sizeof totals);                                                \
            else                                                                                   \
                memcpy(out, totals, width * sizeof(type));                                         \
        }                                                                                          \
    }

DEFINE_PAIR(pair_of_floats, float, floats)
DEFINE_PAIR(pair_of_doubles, double, doubles)
DEFINE_TILE(tile_of_floats, pair_of_floats, float, sqrtf)
DEFINE_TILE(tile_of_doubles, pair_of_doubles, double, sqrt)

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const minfer_dtype dtype = step->in[0]->dtype;
    const size_t rows = mf_row_count(step->in[0]), lanes = MF_DISTANCE_BYTES / mf_dtype_size(dtype);
    const size_t panels = mf_divide_up(mf_row_count(step->in[1]), lanes);
    for (size_t tile; mf_claim(worker, mf_divide_up(rows, TILE_ROWS) * panels, &tile);) {
        const size_t first_row = tile / panels * TILE_ROWS;
        (dtype == MINFER_FLOAT32 ? tile_of_floats : tile_of_doubles)(
            step, (mf_range){first_row, mf_min(first_row + TILE_ROWS, rows)}, tile % panels * lanes,
            worker->scratch);
    }
    return MINFER_OK;
}

const mf_op mf_op_cdist = {
    .name = "CDist",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK,
    .accepts = MF_REALS,
    .params_size = sizeof(bool),
    .parse = parse,
    .infer = infer,
    .run = run,
};
