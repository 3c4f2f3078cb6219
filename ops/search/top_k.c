/* TopK: the k largest or smallest values along an axis, in order. Of equal ones, the first wins. */
#include "ops/engines/indices.h"
#include "ops/engines/tiles.h"
#include "ops/registry.h"
#include "ops/search/extremes.h"

enum {
    /* Room for candidates beyond twice k. More means fewer sorts, but longer ones. */
    EXTRA_CANDIDATES = 16,
    /* Up to this many are kept in order as they come. */
    FEW = 24,
    /* In a line up to this long, comparing all pairs beats the mispredicted branches of a sort. */
    SHORT_LINE = 12,
    TILE_ELEMENTS = 768,
};

/* A worker's scratch for short lines. Each array is a tile. */
typedef struct short_lines {
    uint64_t values[TILE_ELEMENTS], keys[TILE_ELEMENTS];
    size_t sources[TILE_ELEMENTS];
    int64_t indices[TILE_ELEMENTS];
    uint8_t ranks[TILE_ELEMENTS];
} short_lines;

typedef struct top_params {
    int64_t axis, k;
    bool largest;
} top_params;

typedef struct top_plan {
    mf_lines lines;
    size_t k, capacity;
} top_plan;

static minfer_status parse(mf_parser *parser, void *params) {
    if (parser->in_count < 2)
        mf_need_attribute(parser, "k");
    mf_ignore_attribute(parser, "sorted"); /* they always are */
    *(top_params *)params =
        (top_params){mf_attribute_int(parser, "axis", -1), mf_attribute_int(parser, "k", 0),
                     mf_attribute_flag(parser, "largest", true)};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    if (step->out[1])
        step->out[1]->dtype = MINFER_INT64;
    return mf_check_type(step, 1, MF_INDICES);
}

static bool has_short_lines(const top_plan *plan) {
    return plan->k > 1 && plan->lines.count <= SHORT_LINE;
}

static minfer_status infer(mf_step *step) {
    const top_params *params = step->params;
    const mf_tensor *in = step->in[0];
    int axis;
    MF_TRY(mf_resolve_axis(step, params->axis, in->rank, &axis));
    MF_REQUIRE(!step->in[1] || mf_count(step->in[1]) == 1, "k should be one number");
    const int64_t k = step->in[1] ? mf_read_int(step->in[1], 0) : params->k;
    MF_REQUIRE(k >= 0 && k <= in->dims[axis], "cannot take %" PRId64 " of %" PRId64 " values", k,
               in->dims[axis]);
    for (size_t i = 0; i < 2; i++) {
        if (step->out[i]) {
            mf_copy_shape(step->out[i], in);
            step->out[i]->dims[axis] = k;
        }
    }
    top_plan *plan = step->plan;
    *plan = (top_plan){mf_lines_along(in, axis), (size_t)k, 2 * (size_t)k + EXTRA_CANDIDATES};
    step->worker_bytes = has_short_lines(plan)
                             ? sizeof(short_lines)
                             : mf_narrow(2 * (uint64_t)plan->capacity * sizeof(mf_ranked));
    step->flops = 64 * (double)mf_count(in);
    return MINFER_OK;
}

/* Puts a candidate after its equals in a sorted list. */
static inline void insert(mf_ranked *best, size_t count, mf_ranked candidate) {
    for (; count > 0 && candidate.key < best[count - 1].key; count--)
        best[count] = best[count - 1];
    best[count] = candidate;
}

/* Takes the values that beat the k-th best so far. Unless k is small, they are collected, and
 * sorted whenever the room is full. */
static void select_line(const mf_step *step, const mf_extreme_search *search, size_t start,
                        mf_ranked *best) {
    const top_plan plan = *(const top_plan *)step->plan;
    const size_t length = plan.lines.count, stride = plan.lines.inner, k = plan.k;
    mf_ranked *spare = best + plan.capacity;
    size_t count = 0;
    uint64_t bound = UINT64_MAX;
    for (size_t first = 0; first < length; first += MF_KEY_BLOCK) {
        uint64_t keys[MF_KEY_BLOCK + 1];
        const size_t block = mf_min(length - first, MF_KEY_BLOCK);
        /* This far along, most blocks have no candidate. */
        if (first / MF_KEY_BLOCK > k && step->kernels->typed &&
            mf_none_beats(search, start + first * stride, block, bound))
            continue;
        mf_order_keys(step->kernels, step->in[0], start + first * stride, stride, block,
                      search->largest, keys);
        keys[block] = 0; /* which stops the search below */
        for (size_t i = 0; i < block; i++) {
            if (count >= k && bound == 0)
                break;
            while (count >= k && keys[i] >= bound)
                i++;
            if (i == block)
                break;
            const mf_ranked candidate = {keys[i], first + i};
            if (k <= FEW) {
                insert(best, count, candidate);
                count += count < k;
                bound = best[count - 1].key;
                continue;
            }
            best[count++] = candidate;
            if (count == plan.capacity) {
                mf_sort_ranked(best, spare, count);
                count = k;
                bound = best[count - 1].key;
            }
        }
    }
    if (k > FEW)
        mf_sort_ranked(best, spare, count);
}

/* An element's rank is the number of those that come before it in the order. */
static void rank_columns(const uint64_t *keys, size_t rows, size_t width, uint8_t *ranks) {
    memset(ranks, 0, rows * width);
    for (size_t earlier = 0; earlier < rows * width; earlier += width) {
        for (size_t later = earlier + width; later < rows * width; later += width) {
            for (size_t i = 0; i < width; i++) {
                const bool overtakes = keys[later + i] < keys[earlier + i];
                ranks[earlier + i] += overtakes;
                ranks[later + i] += !overtakes;
            }
        }
    }
}

static void select_short_lines(const mf_step *step, mf_range rest, short_lines *room) {
    const top_plan *plan = step->plan;
    const mf_kernels *kernels = step->kernels;
    const mf_lines lines = plan->lines, chosen = {lines.outer, plan->k, lines.inner};
    const mf_tensor *in = step->in[0], tile = {.dtype = in->dtype, .data = room->values};
    const size_t size = mf_dtype_size(in->dtype), most = mf_tile_width(TILE_ELEMENTS, lines.count);
    for (mf_bundle bundle; mf_next_tile(&rest, lines.inner, most, &bundle);) {
        const size_t width = bundle.width;
        mf_gather_tile(kernels, lines, &bundle, size, in->data, room->values);
        mf_order_keys(kernels, &tile, 0, 1, lines.count * width,
                      ((const top_params *)step->params)->largest, room->keys);
        rank_columns(room->keys, lines.count, width, room->ranks);
        for (size_t row = 0; row < lines.count; row++) {
            for (size_t i = 0; i < width; i++) {
                const size_t from = row * width + i, to = room->ranks[from] * width + i;
                room->sources[to] = from;
                room->indices[to] = (int64_t)row;
            }
        }
        void *sorted = room->keys;
        kernels->movement.pick(room->values, room->sources, sorted, size, plan->k * width);
        mf_scatter_tile(kernels, chosen, &bundle, size, sorted, step->out[0]->data);
        if (step->out[1])
            mf_scatter_tile(kernels, chosen, &bundle, sizeof(int64_t), room->indices,
                            step->out[1]->data);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const top_plan *plan = step->plan;
    const size_t inner = plan->lines.inner, size = mf_dtype_size(step->in[0]->dtype), k = plan->k;
    const mf_extreme_search search = {step->kernels, step->in[0], plan->lines,
                                      ((const top_params *)step->params)->largest};
    const char *in = step->in[0]->data;
    char *values = step->out[0]->data;
    int64_t *indices = step->out[1] ? step->out[1]->data : NULL, extremes[MF_KEY_BLOCK];
    mf_ranked *best = worker->scratch;
    const mf_range mine = mf_share(worker, plan->lines.outer * inner);
    if (has_short_lines(plan)) {
        select_short_lines(step, mine, worker->scratch);
        return MINFER_OK;
    }
    size_t outer = mine.begin / inner, column = mine.begin % inner;
    for (size_t line = mine.begin; line < mine.end; line++) {
        const size_t start = outer * plan->lines.count * inner + column;
        const size_t nth = (line - mine.begin) % MF_KEY_BLOCK;
        if (k == 1 && nth == 0)
            mf_find_extremes(&search, (mf_range){line, mf_min(line + MF_KEY_BLOCK, mine.end)},
                             extremes);
        if (k == 1)
            best->index = (size_t)extremes[nth];
        else
            select_line(step, &search, start, best);
        for (size_t i = 0, to = outer * k * inner + column; i < k; i++, to += inner) {
            mf_copy_element(values + to * size, in + (start + best[i].index * inner) * size, size);
            if (indices)
                indices[to] = (int64_t)best[i].index;
        }
        column = column + 1 < inner ? column + 1 : 0;
        outer += column == 0;
    }
    return MINFER_OK;
}

const mf_op mf_op_top_k = {
    .name = "TopK",
    .since = 1,
    .inputs = {1, 2},
    .outputs = {1, 2},
    .flags = MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_FOLLOWS,
    .shape_inputs = MF_INPUT(1),
    .accepts = MF_NUMBERS,
    .computes = MF_REALS,
    .params_size = sizeof(top_params),
    .plan_size = sizeof(top_plan),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
