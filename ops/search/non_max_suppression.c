/* NonMaxSuppression: for each class, keeps the best boxes that overlap no better one too much.
 * The output's shape needs the whole answer, so it is found while planning. */
#include "backends/typed.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"
#include "ops/search/order.h"

#include <string.h>

enum {
    BOXES,
    SCORES,
    MOST_KEPT,
    IOU_THRESHOLD,
    SCORE_THRESHOLD
};

enum {
    ROW_BYTES = 3 * sizeof(int64_t),
    /* Room for up to this many rows is taken at once, so it seldom depends on the scores. */
    FIRST_ROWS = 1 << 14,
    /* Loops over this many boxes or scores have no branch, and the compiler vectorises them. */
    GROUP = 16,
    /* Where this many boxes may be kept, they are first divided into bands, of at least the second
     * number of candidates each. */
    BANDED_BOXES = 512,
    SMALLEST_BAND = 4 * GROUP,
};

typedef struct box {
    float low[2], high[2], area;
} box;

/* Unused places hold NaN, which overlaps nothing. */
typedef struct box_group {
    float low[2][GROUP], high[2][GROUP], area[GROUP];
} box_group;

/* Candidates that overlap no others along the first axis, and so are compared only with each other.
 * torchvision's batched NMS moves each class's boxes into a band of its own. */
typedef struct band {
    box_group *kept;
    size_t count;
} band;

typedef struct suppressor {
    const mf_step *step;
    size_t boxes, most;
    float iou_threshold, score_threshold;
    mf_ranked *candidates;
    box_group *kept;
    band *bands, **band_of; /* the second has an entry for each candidate; both may be null */
    int64_t *selected;      /* rows of image, class and box */
    size_t count, capacity;
} suppressor;

static minfer_status parse(mf_parser *parser, void *params) {
    *(bool *)params = mf_attribute_flag(parser, "center_point_box", false);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, SCORES, BOXES));
    MF_TRY(mf_check_type(step, MOST_KEPT, MF_INDICES));
    return mf_types_int64(step);
}

static box read_box(const mf_step *step, size_t index) {
    const float *values = (const float *)step->in[BOXES]->data + 4 * index;
    const bool centered = *(const bool *)step->params;
    box result = {.area = 1};
    for (int axis = 0; axis < 2; axis++) {
        const float first = values[axis], second = values[2 + axis];
        const float a = centered ? first - second / 2 : first;
        const float b = centered ? first + second / 2 : second;
        result.low[axis] = a < b ? a : b;
        result.high[axis] = a < b ? b : a;
        result.area *= result.high[axis] - result.low[axis];
    }
    return result;
}

static inline float shared_length(box a, const box_group *group, size_t i, int axis) {
    const float low = group->low[axis][i], high = group->high[axis][i];
    return (a.high[axis] < high ? a.high[axis] : high) - (a.low[axis] > low ? a.low[axis] : low);
}

static inline bool group_suppresses(box candidate, const box_group *group, float threshold) {
    /* Where the classes' boxes have been moved apart, most groups fail this cheaper test. */
    int near = 0, suppresses = 0;
    for (size_t i = 0; i < GROUP; i++)
        near |= -(candidate.low[0] < group->high[0][i]) & -(group->low[0][i] < candidate.high[0]);
    if (!near)
        return false;
    for (size_t i = 0; i < GROUP; i++) {
        const float height = shared_length(candidate, group, i, 0);
        const float width = shared_length(candidate, group, i, 1), shared = height * width;
        suppresses |= -(height > 0) & -(width > 0) &
                      -(shared / (candidate.area + group->area[i] - shared) > threshold);
    }
    return suppresses;
}

static bool is_suppressed(const band *near, box candidate, float threshold) {
    for (size_t i = 0; i < near->count; i += GROUP)
        if (group_suppresses(candidate, &near->kept[i / GROUP], threshold))
            return true;
    return false;
}

static void keep(band *near, box candidate) {
    const size_t place = near->count++;
    box_group *group = &near->kept[place / GROUP];
    if (place % GROUP == 0)
        memset(group, 0xff, sizeof *group);
    for (int axis = 0; axis < 2; axis++) {
        group->low[axis][place % GROUP] = candidate.low[axis];
        group->high[axis][place % GROUP] = candidate.high[axis];
    }
    group->area[place % GROUP] = candidate.area;
}

static bool any_passes(const float *scores, float threshold) {
    int fails = -1;
    for (size_t i = 0; i < GROUP; i++)
        fails &= -(scores[i] <= threshold);
    return !fails;
}

static size_t rank_candidates(const suppressor *s, size_t first) {
    const float *scores = (const float *)s->step->in[SCORES]->data + first;
    const float threshold = s->score_threshold;
    const size_t boxes = s->boxes;
    size_t count = 0;
    for (size_t at = 0; at < boxes; at += GROUP) {
        if (at + GROUP <= boxes && !any_passes(scores + at, threshold))
            continue;
        for (size_t i = at; i < mf_min(at + GROUP, boxes); i++) {
            s->candidates[count] = (mf_ranked){~mf_float_key(scores[i]), i};
            count += (!(scores[i] <= threshold)) & !isnan(scores[i]);
        }
    }
    mf_sort_ranked(s->candidates, s->candidates + count, count);
    return count;
}

/* Goes through the candidates by their low edges, and starts a band at a gap. */
static void find_bands(const suppressor *s, size_t image, size_t count) {
    mf_ranked *edges = s->candidates + count;
    for (size_t i = 0; i < count; i++) {
        const box candidate = read_box(s->step, image * s->boxes + s->candidates[i].index);
        edges[i] = (mf_ranked){mf_float_key(candidate.low[0]), i};
    }
    mf_sort_ranked(edges, edges + count, count);
    band *last = s->bands;
    *last = (band){s->kept};
    float reach = -INFINITY;
    for (size_t i = 0, members = 0; i < count; i++, members++) {
        const box candidate =
            read_box(s->step, image * s->boxes + s->candidates[edges[i].index].index);
        if (members >= SMALLEST_BAND && candidate.low[0] >= reach) {
            last[1] = (band){last->kept + mf_divide_up(members, GROUP)};
            last++;
            members = 0;
        }
        reach = candidate.high[0] > reach ? candidate.high[0] : reach;
        s->band_of[edges[i].index] = last;
    }
}

/* The rows lie in the plan's pool, which keeps its memory from one run to the next. */
static minfer_status make_room(suppressor *s, size_t rows) {
    if (s->selected && rows <= s->capacity)
        return MINFER_OK;
    s->capacity = mf_max(rows, 2 * s->capacity);
    int64_t *larger = mf_pool_block(s->step->pool, mf_times(s->capacity, ROW_BYTES));
    MF_ALLOCATED(larger);
    s->selected = s->selected ? memcpy(larger, s->selected, s->count * ROW_BYTES) : larger;
    return MINFER_OK;
}

static minfer_status select_class(suppressor *s, size_t image, size_t label) {
    const size_t labels = (size_t)s->step->in[SCORES]->dims[1];
    const size_t candidates = rank_candidates(s, (image * labels + label) * s->boxes);
    MF_TRY(make_room(s, s->count + mf_min(candidates, s->most)));
    const bool banded = s->bands && candidates >= BANDED_BOXES;
    band all = {s->kept};
    if (banded)
        find_bands(s, image, candidates);
    for (size_t i = 0, kept = 0; i < candidates && kept < s->most; i++) {
        const size_t index = s->candidates[i].index;
        const box candidate = read_box(s->step, image * s->boxes + index);
        band *near = banded ? s->band_of[i] : &all;
        if (is_suppressed(near, candidate, s->iou_threshold))
            continue;
        keep(near, candidate);
        kept++;
        int64_t *row = s->selected + 3 * s->count++;
        row[0] = (int64_t)image;
        row[1] = (int64_t)label;
        row[2] = (int64_t)index;
    }
    return MINFER_OK;
}

/* The plan points to the output's elements. */
static minfer_status select_all(mf_step *step, suppressor *s) {
    const mf_tensor *scores = step->in[SCORES];
    const size_t labels = (size_t)scores->dims[1];
    MF_TRY(make_room(s, mf_min(mf_times(mf_span(scores, 0, 2), s->most), FIRST_ROWS)));
    for (size_t i = 0; s->most > 0 && i < mf_span(scores, 0, 2); i++)
        MF_TRY(select_class(s, i / labels, i % labels));
    step->out[0]->rank = 2;
    step->out[0]->dims[0] = (int64_t)s->count;
    step->out[0]->dims[1] = 3;
    *(void **)step->plan = s->selected;
    return MINFER_OK;
}

static double setting(const mf_step *step, size_t index, double absent) {
    const mf_tensor *tensor = step->in[index];
    return tensor && mf_count(tensor) > 0 ? mf_read_float(tensor, 0) : absent;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *boxes = step->in[BOXES], *scores = step->in[SCORES];
    MF_REQUIRE(boxes->rank == 3 && scores->rank == 3 && boxes->dims[2] == 4 &&
                   boxes->dims[0] == scores->dims[0] && boxes->dims[1] == scores->dims[2],
               "boxes of the shape %s do not fit scores of the shape %s", mf_shape_text(boxes).text,
               mf_shape_text(scores).text);
    suppressor s = {
        .step = step,
        .boxes = (size_t)boxes->dims[1],
        .most = (size_t)fmin(fmax(setting(step, MOST_KEPT, 0), 0), (double)boxes->dims[1]),
        .iou_threshold = (float)setting(step, IOU_THRESHOLD, 0),
        .score_threshold = (float)setting(step, SCORE_THRESHOLD, NAN), /* no score is below it */
    };
    MF_REQUIRE(s.iou_threshold >= 0 && s.iou_threshold <= 1,
               "iou_threshold is %g, and should be from 0 to 1", s.iou_threshold);
    const size_t bands = s.most >= BANDED_BOXES ? s.boxes / SMALLEST_BAND + 1 : 0;
    const size_t groups = mf_divide_up(bands ? s.boxes : s.most, GROUP) + bands;
    s.candidates =
        mf_pool_block(step->pool, mf_times(s.boxes, (bands ? 3 : 2) * sizeof *s.candidates));
    s.kept = mf_pool_block(step->pool, mf_times(groups, sizeof *s.kept));
    if (bands) {
        MF_ALLOCATED(s.bands = MF_POOL_NEW(step->pool, band, bands));
        MF_ALLOCATED(s.band_of = mf_pool_block(step->pool, mf_times(s.boxes, sizeof(band *))));
    }
    MF_ALLOCATED(s.candidates);
    MF_ALLOCATED(s.kept);
    return select_all(step, &s);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    mf_copy_bytes(*(void *const *)step->plan, step->out[0]->data, mf_bytes(step->out[0]), worker);
    return MINFER_OK;
}

const mf_op mf_op_non_max_suppression = {
    .name = "NonMaxSuppression",
    .since = 10,
    .inputs = {2, 5},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(SCORE_THRESHOLD + 1) - 1,
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(bool),
    .plan_size = sizeof(void *),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
