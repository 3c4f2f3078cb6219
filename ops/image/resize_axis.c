/* Where each output position of a resized axis reads its input, and with what weights. */
#include "ops/image/resize.h"

/* The nearest mode turns the last bit of a coordinate into a whole pixel, so it rounds each step to
 * float32, as the frameworks that models come from do. */
static double rounded(const mf_resize_rules *rules, double x) {
    return rules->mode == MF_RESIZE_NEAREST ? (float)x : x;
}

/* The round_prefer modes say which way a tie goes. Rounding a ratio of sizes would move a
 * coordinate off the tie, so they keep that scale exact. */
static double rounded_scale(const mf_resize_rules *rules, double scale) {
    const bool ties =
        rules->nearest == MF_ROUND_PREFER_FLOOR || rules->nearest == MF_ROUND_PREFER_CEIL;
    return ties ? scale : rounded(rules, scale);
}

static double cropped_coordinate(const mf_resize_axis *axis, double x) {
    const double last = (double)axis->input - 1, extent = axis->end - axis->start;
    if (axis->output == 1)
        return (axis->start + extent / 2) * last;
    return axis->start * last + x * extent * last / ((double)axis->output - 1);
}

static double coordinate(const mf_resize_rules *rules, const mf_resize_axis *axis,
                         size_t position) {
    const double x = (double)position, input = (double)axis->input;
    const double scale = rounded_scale(rules, axis->scale);
    const double center = rounded(rules, (x + 0.5) / scale);
    switch (rules->coordinates) {
    case MF_HALF_PIXEL: return center - 0.5;
    case MF_HALF_PIXEL_SYMMETRIC: return center - 0.5 + (input - (double)axis->output / scale) / 2;
    case MF_PYTORCH_HALF_PIXEL: return axis->output > 1 ? center - 0.5 : 0;
    case MF_ALIGN_CORNERS:
        return axis->output > 1 ? x * (input - 1) / ((double)axis->output - 1) : 0;
    case MF_ASYMMETRIC: return x / scale;
    case MF_TF_HALF_PIXEL: return center;
    default: return (float)cropped_coordinate(axis, x); /* the region has no more digits */
    }
}

static double nearest(mf_nearest_mode mode, double x, double scale) {
    switch (mode) {
    case MF_ROUND_PREFER_FLOOR: return ceil(x - 0.5);
    case MF_ROUND_PREFER_CEIL: return floor(x + 0.5);
    case MF_NEAREST_FLOOR: return floor(x);
    case MF_NEAREST_CEIL: return ceil(x);
    default: return scale < 1 ? ceil(x) : floor(x);
    }
}

/* The filter that interpolates, stretched when it must also remove aliases. */
typedef struct filter {
    double squeeze; /* from input positions to the filter's own */
    int64_t reach;  /* the taps on each side */
} filter;

static filter choose_filter(const mf_resize_rules *rules, const mf_resize_axis *axis) {
    const double squeeze = rules->antialias ? fmin(axis->scale, 1) : 1;
    return (filter){squeeze, (int64_t)ceil((rules->mode == MF_RESIZE_CUBIC ? 2 : 1) / squeeze)};
}

/* Taps beyond an edge read the edge, so their weights join that one's. */
static void compute_weights(const mf_resize_rules *rules, const mf_resize_axis *axis,
                            size_t position, double x) {
    const filter f = choose_filter(rules, axis);
    const int64_t size = (int64_t)axis->input, begin = (int64_t)floor(x) - f.reach + 1;
    const int64_t first = mf_clamp(begin, 0, size - (int64_t)axis->taps);
    double *weights = axis->weights + position * axis->taps, total = 0;
    for (int64_t at = begin; at < begin + 2 * f.reach; at++) {
        const int64_t source = mf_clamp(at, 0, size - 1);
        const double distance = fabs((double)at - x) * f.squeeze;
        const double weight = rules->mode == MF_RESIZE_CUBIC
                                  ? mf_cubic_weight(distance, rules->cubic_a)
                                  : fmax(1 - distance, 0);
        if (source == at || !rules->exclude_outside) {
            weights[source - first] += weight;
            total += weight;
        }
    }
    for (size_t tap = 0; tap < axis->taps; tap++) {
        axis->sources[position * axis->taps + tap] = (size_t)first + tap;
        weights[tap] /= total != 0 ? total : 1;
    }
}

minfer_status mf_tabulate_axis(const mf_resize_rules *rules, mf_resize_axis *axis, mf_pool *pool) {
    const bool blends = rules->mode != MF_RESIZE_NEAREST;
    axis->taps =
        blends ? mf_min(mf_narrow(2 * (uint64_t)choose_filter(rules, axis).reach), axis->input) : 1;
    const size_t entries = mf_times(axis->output, axis->taps);
    axis->sources = MF_POOL_NEW(pool, size_t, entries);
    axis->weights = MF_POOL_NEW(pool, double, blends ? entries : 0);
    MF_ALLOCATED(axis->sources);
    MF_ALLOCATED(axis->weights);

    const double last = (double)axis->input - 1;
    axis->inside = (mf_range){0, 0};
    for (size_t position = 0; position < axis->output; position++) {
        const double x = rounded(rules, coordinate(rules, axis, position));
        if (rules->coordinates == MF_TF_CROP_AND_RESIZE && !(x >= 0 && x <= last))
            continue;
        if (axis->inside.end == 0)
            axis->inside.begin = position;
        axis->inside.end = position + 1;
        if (blends)
            compute_weights(rules, axis, position, x);
        else
            axis->sources[position] =
                (size_t)fmin(fmax(nearest(rules->nearest, x, axis->scale), 0), last);
    }
    return MINFER_OK;
}
