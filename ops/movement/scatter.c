/* ScatterElements, its first name Scatter, and ScatterND: a copy of the data, with updates where
 * the indices point. */
#include "core/convert.h"
#include "ops/engines/blocks.h"
#include "ops/engines/combine.h"
#include "ops/engines/indices.h"
#include "ops/engines/reals.h"
#include "ops/registry.h"

#include <string.h>

enum {
    DATA,
    INDICES,
    UPDATES
};

typedef struct scatter_params {
    int64_t axis;
    bool combines, averages;
    mf_reduce_kind kind;
} scatter_params;

static minfer_status parse(mf_parser *parser, void *params) {
    static const mf_reduce_kind kinds[] = {MF_REDUCE_KINDS, MF_REDUCE_SUM, MF_REDUCE_PRODUCT,
                                           MF_REDUCE_MAX,   MF_REDUCE_MIN, MF_REDUCE_SUM};
    const int choice =
        parser->operation->op == &mf_op_scatter
            ? 0
            : mf_attribute_choice(parser, "reduction",
                                  MF_CHOICES("none", "add", "mul", "max", "min", "mean"));
    *(scatter_params *)params = (scatter_params){mf_attribute_int(parser, "axis", 0), choice != 0,
                                                 choice == MF_COUNT_OF(kinds) - 1, kinds[choice]};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const scatter_params *params = step->params;
    if (params->combines)
        MF_TRY(mf_check_type(step, DATA, params->averages ? MF_NUMBERS : MF_COMBINABLE));
    return mf_types_indexed(step);
}

static minfer_status check_updates(mf_step *step, const mf_tensor *shape) {
    MF_REQUIRE(mf_same_shape(step->in[UPDATES], shape), "the updates are %s, and should be %s",
               mf_shape_text(step->in[UPDATES]).text, mf_shape_text(shape).text);
    return MINFER_OK;
}

static minfer_status infer_elements(mf_step *step) {
    int axis;
    MF_TRY(mf_resolve_axis(step, ((const scatter_params *)step->params)->axis, step->in[DATA]->rank,
                           &axis));
    MF_TRY(mf_map_element_indices(step->in[DATA], step->in[INDICES], axis, step->plan));
    return check_updates(step, step->in[INDICES]);
}

static minfer_status infer_nd(mf_step *step) {
    mf_tensor shape = {0};
    MF_TRY(mf_map_tuple_indices(step->in[DATA], step->in[INDICES], 0, step->plan, &shape));
    return check_updates(step, &shape);
}

/* Takes slices of values, `bytes` apart, for the slices of the output at these offsets. */
typedef void update_taker(const mf_step *step, const size_t *offsets, size_t count,
                          const char *values, size_t bytes);

/* Each worker reads every index and writes its own part of the output, so updates to one element
 * arrive in their order. */
static minfer_status each_update(const mf_step *step, mf_range own, update_taker *take) {
    const mf_index_map *map = step->plan;
    const size_t bytes = map->width * mf_dtype_size(step->out[0]->dtype);
    const bool owns_all = (own.end - own.begin) * map->width == mf_count(step->out[0]);
    const char *updates = step->in[UPDATES]->data;
    for (size_t first = 0; first < map->count; first += MF_INDEX_BLOCK) {
        size_t offsets[MF_INDEX_BLOCK];
        const size_t block = mf_min(map->count - first, MF_INDEX_BLOCK);
        MF_TRY(map->find(map, step, (mf_range){first, first + block}, offsets));
        for (size_t begin = 0, end = owns_all ? block : 0; begin < block; begin = ++end) {
            while (end < block && offsets[end] >= own.begin && offsets[end] < own.end)
                end++;
            if (end > begin)
                take(step, offsets + begin, end - begin, updates + (first + begin) * bytes, bytes);
        }
    }
    return MINFER_OK;
}

static void update(const mf_step *step, const size_t *offsets, size_t count, const char *values,
                   size_t bytes) {
    const scatter_params *params = step->params;
    const minfer_dtype dtype = step->out[0]->dtype;
    const size_t width = ((const mf_index_map *)step->plan)->width;
    char *out = step->out[0]->data;
    if (!params->combines) {
        for (size_t i = 0; i < count; i++)
            mf_copy_element(out + offsets[i] * bytes, values + i * bytes, bytes);
    } else if (width == 1) {
        mf_combine(&(mf_combination){dtype, params->kind, out, values, out, count, 0, 1, offsets});
    } else {
        for (size_t i = 0; i < count; i++) {
            char *target = out + offsets[i] * bytes;
            mf_combine_apart(step->kernels,
                             &(mf_combination){dtype, params->kind, target, values + i * bytes,
                                               target, width, 1, 1});
        }
    }
}

/* ---- The reduction "mean" ---- */

/* The shared scratch has one for each element of the output. Integers are summed in two halves of
 * 32 bits, which cannot overflow, and the signed ones are first moved up by 2^63. */
typedef struct running_mean {
    size_t count;
    double real;
    uint64_t high, low;
} running_mean;

static minfer_status plan(mf_step *step) {
    if (((const scatter_params *)step->params)->averages) {
        MF_REQUIRE(((const mf_index_map *)step->plan)->count < UINT32_MAX,
                   "there are too many updates to average");
        step->shared_bytes = mf_times(mf_count(step->out[0]), sizeof(running_mean));
    } else if (((const mf_index_map *)step->plan)->width == 1 &&
               ((const mf_index_map *)step->plan)->count > mf_count(step->out[0]) / 128) {
        step->threads =
            1; /* the indices are most of the work, and each worker would read them all */
    }
    return MINFER_OK;
}

static uint64_t bias_of(minfer_dtype dtype) {
    return mf_dtype_in(dtype, MF_SIGNED) ? (uint64_t)1 << 63 : 0;
}

static void add_slice_to_means(const mf_step *step, size_t offset, const void *values,
                               size_t bytes) {
    const minfer_dtype dtype = step->out[0]->dtype;
    const size_t size = mf_dtype_size(dtype);
    running_mean *mean = (running_mean *)step->shared + offset * (bytes / size);
    for (const char *value = values; value < (const char *)values + bytes; value += size, mean++) {
        uint64_t whole;
        mean->count++;
        if (mf_dtype_in(dtype, MF_FLOATS)) {
            mean->real += mf_real_at(&(mf_tensor){.dtype = dtype, .data = (void *)value}, 0);
            continue;
        }
        mf_convert(dtype, value, MINFER_INT64, &whole, 1);
        whole += bias_of(dtype);
        mean->high += whole >> 32;
        mean->low += whole & UINT32_MAX;
    }
}

static void add_to_means(const mf_step *step, const size_t *offsets, size_t count,
                         const char *values, size_t bytes) {
    for (size_t i = 0; i < count; i++)
        add_slice_to_means(step, offsets[i], values + i * bytes, bytes);
}

/* Integers are rounded down, by long division. */
static void store_mean(const running_mean *mean, const mf_tensor *out, size_t index) {
    if (mf_dtype_in(out->dtype, MF_FLOATS)) {
        mf_set_real(out, index, mean->real / (double)mean->count);
        return;
    }
    const uint64_t count = mf_max(mean->count, 1), high = mean->high + (mean->low >> 32);
    const uint64_t low = (high % count) << 32 | (mean->low & UINT32_MAX);
    const uint64_t whole = (high / count << 32) + low / count - bias_of(out->dtype);
    mf_convert(MINFER_INT64, &whole, out->dtype, mf_element(out, index), 1);
}

static minfer_status average(const mf_step *step, mf_range own, size_t bytes) {
    const size_t width = ((const mf_index_map *)step->plan)->width;
    running_mean *means = step->shared;
    for (size_t i = own.begin * width; i < own.end * width; i++)
        means[i] = (running_mean){.real = -0.0};
    for (size_t offset = own.begin; offset < own.end; offset++)
        add_slice_to_means(step, offset, mf_element(step->in[DATA], offset * width), bytes);
    MF_TRY(each_update(step, own, add_to_means));
    for (size_t i = own.begin * width; i < own.end * width; i++)
        store_mean(&means[i], step->out[0], i);
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_index_map *map = step->plan;
    const size_t bytes = map->width * mf_dtype_size(step->out[0]->dtype);
    const mf_range own = mf_share(worker, mf_count(step->out[0]) / map->width);
    if (((const scatter_params *)step->params)->averages)
        return average(step, own, bytes);
    memcpy((char *)step->out[0]->data + own.begin * bytes,
           (const char *)step->in[DATA]->data + own.begin * bytes, (own.end - own.begin) * bytes);
    return each_update(step, own, update);
}

#define SCATTER                                                                                    \
    .inputs = {3, 3}, .outputs = {1, 1}, .flags = MF_OP_KEEPS_SHAPE, .computes = MF_REALS,         \
    .params_size = sizeof(scatter_params), .plan_size = sizeof(mf_index_map), .parse = parse,      \
    .types = types, .plan = plan, .run = run

const mf_op mf_op_scatter = {.name = "Scatter", .since = 9, .infer = infer_elements, SCATTER};
const mf_op mf_op_scatter_elements = {
    .name = "ScatterElements", .since = 11, .infer = infer_elements, SCATTER};
const mf_op mf_op_scatter_nd = {.name = "ScatterND", .since = 11, .infer = infer_nd, SCATTER};
