/* Resizes a row at a time: the input rows behind an output row are blended into one line, which is
 * then resampled along the last axis that changes. Nothing but that line is stored in between. */
#include "ops/image/resize.h"

#include "core/convert.h"
#include "ops/engines/lines.h"
#include "ops/engines/strided.h"

#include <string.h>

enum {
    /* Where a position is one float, this many rows are transposed, so that each fills a lane. */
    ROW_GROUP = 32
};

static bool changes(const mf_resize_rules *rules, const mf_resize_axis *axis) {
    const bool cropped = axis->start != 0 || axis->end != 1;
    const bool shifted = rules->coordinates == MF_TF_HALF_PIXEL && rules->mode != MF_RESIZE_NEAREST;
    return axis->input != axis->output || axis->scale != 1 || cropped || shifted;
}

static size_t count_repeats(const mf_resize_axis *axis) {
    const size_t repeats = axis->output / axis->input;
    if (repeats < 2 || axis->output % axis->input != 0)
        return 0;
    for (size_t position = 0; position < axis->output; position++)
        if (axis->sources[position] != position / repeats)
            return 0;
    return repeats;
}

static minfer_status plan_blending(mf_step *step, mf_resize_plan *plan) {
    const mf_resize_axis *last = &plan->axes[plan->last];
    const minfer_dtype dtype = mf_arithmetic_type(step->in[0]->dtype);
    plan->weights = mf_pool_alloc(step->pool, last->output * last->taps, mf_dtype_size(dtype));
    MF_ALLOCATED(plan->weights);
    mf_convert(MINFER_FLOAT64, last->weights, dtype, plan->weights, last->output * last->taps);

    plan->row_taps = 1;
    for (int axis = 0; axis < plan->last; axis++)
        plan->row_taps *= mf_max(plan->axes[axis].taps, 1);
    const bool grouped = plan->width == 1 && dtype == MINFER_FLOAT32 && plan->rows >= ROW_GROUP / 4;
    plan->row_group = grouped ? ROW_GROUP : 1;
    const size_t elements =
        grouped ? ROW_GROUP * (2 * last->input + last->output) : last->input * plan->width;
    step->worker_bytes =
        mf_narrow(mf_taps_bytes(plan->row_taps) + (uint64_t)elements * mf_dtype_size(dtype));
    step->flops = 2 * (double)mf_count(step->out[0]) * (double)(plan->row_taps + last->taps);
    if (!grouped && dtype == step->in[0]->dtype)
        step->stridable_rows = plan->rows * last->output;
    mf_plan_arithmetic_type(step);
    return MINFER_OK;
}

minfer_status mf_plan_resize(mf_step *step) {
    mf_resize_plan *plan = step->plan;
    const mf_tensor *out = step->out[0];
    if (mf_count(out) == 0)
        return MINFER_OK;
    plan->last = -1;
    for (int axis = 0; axis < out->rank; axis++) {
        if (changes(plan->rules, &plan->axes[axis])) {
            MF_TRY(mf_tabulate_axis(plan->rules, &plan->axes[axis], step->pool));
            plan->last = axis;
        }
    }
    step->view = plan->last < 0;
    if (step->view)
        return MINFER_OK;
    plan->rows = mf_span(out, 0, plan->last);
    plan->width = mf_span(out, plan->last + 1, out->rank);
    if (plan->rules->mode != MF_RESIZE_NEAREST)
        return plan_blending(step, plan);
    plan->repeats = count_repeats(&plan->axes[plan->last]);
    if (plan->repeats > 0)
        step->stridable_rows = plan->rows * plan->axes[plan->last].output;
    return MINFER_OK;
}

typedef struct resizer {
    const mf_resize_plan *plan;
    const mf_resize_axis *last;
    const mf_kernels *kernels;
    mf_tensor in, out;
    size_t unit, pitch; /* the bytes of a position, and from one to the next in the output */
    mf_taps taps;
    char *lines;
} resizer;

/* Gives a row's position on each axis, and whether it lies in the input. */
static bool locate(const mf_resize_plan *plan, size_t row, size_t *positions) {
    bool inside = true;
    for (int i = plan->last - 1; i >= 0; i--) {
        const mf_resize_axis *axis = &plan->axes[i];
        positions[i] = row % axis->output;
        row /= axis->output;
        inside &= !axis->sources ||
                  (positions[i] >= axis->inside.begin && positions[i] < axis->inside.end);
    }
    return inside;
}

static char *output_at(const resizer *r, size_t row, size_t position) {
    return (char *)r->out.data + (row * r->last->output + position) * r->pitch;
}

static void repeat_positions(const resizer *r, const char *in, char *out) {
    const size_t repeats = r->plan->repeats, count = r->last->input;
    if (r->pitch == sizeof(float) && r->unit == sizeof(float)) {
        r->kernels->movement.transpose32(in, 0, out, repeats, repeats, count);
        return;
    }
    const mf_copy_axis positions = {count, (ptrdiff_t)r->unit, (ptrdiff_t)(repeats * r->pitch)};
    const mf_copy_axis copies = {repeats, 0, (ptrdiff_t)r->pitch};
    r->kernels->movement.copy(in, out, r->unit, &positions, &copies);
}

static void pick_rows(const resizer *r, mf_range rest) {
    const mf_resize_plan *plan = r->plan;
    const size_t length = r->last->output;
    const char *previous = NULL; /* the input behind the last row, if that was whole */
    size_t positions[MF_MAX_RANK];
    locate(plan, rest.begin / length, positions);
    for (mf_bundle part; mf_next_bundle(&rest, length, length, &part);) {
        size_t row = 0;
        for (int i = 0; i < plan->last; i++) {
            const mf_resize_axis *axis = &plan->axes[i];
            row = row * axis->input + (axis->sources ? axis->sources[positions[i]] : positions[i]);
        }
        const char *in = (const char *)r->in.data + row * r->last->input * r->unit;
        char *out = output_at(r, part.outer, part.column);
        if (in == previous && r->unit < MF_CACHE_LINE && r->pitch == r->unit)
            memcpy(out, out - length * r->unit, part.width * r->unit);
        else if (plan->repeats > 0)
            repeat_positions(r, in, out);
        else
            r->kernels->movement.pick(in, r->last->sources + part.column, out, r->unit, part.width);
        previous = part.width == length ? in : NULL;
        for (int i = plan->last - 1; i >= 0 && ++positions[i] == plan->axes[i].output; i--)
            positions[i] = 0;
    }
}

static void blend_line(const resizer *r, size_t row, void *line) {
    const mf_resize_plan *plan = r->plan;
    size_t positions[MF_MAX_RANK], count = 1;
    locate(plan, row, positions);
    mf_set_tap(&r->taps, 0, 0, 1);
    for (int i = 0; i < plan->last; i++) {
        const mf_resize_axis *axis = &plan->axes[i];
        const size_t first = positions[i] * axis->taps;
        count =
            axis->sources
                ? mf_extend_taps(&r->taps, 0, count, axis->input, axis->sources + first,
                                 axis->weights + first, axis->taps)
                : mf_extend_taps(&r->taps, 0, count, axis->input, &positions[i], &(double){1}, 1);
    }
    const size_t length = r->last->input * plan->width;
    mf_run_blend(r->kernels, r->in.dtype,
                 &(mf_blend){r->in.data, line, length, length, length, 1, count, r->taps.sources,
                             r->taps.weights.data});
}

static void resample(const resizer *r, const void *line, void *out, size_t first, size_t count) {
    const bool grouped = r->plan->row_group > 1;
    const size_t width = grouped ? ROW_GROUP : r->plan->width;
    const size_t out_stride = grouped ? ROW_GROUP : r->pitch / mf_dtype_size(r->in.dtype);
    const size_t taps = r->last->taps;
    const char *weights =
        (const char *)r->plan->weights + first * taps * mf_dtype_size(r->in.dtype);
    mf_run_blend(r->kernels, r->in.dtype,
                 &(mf_blend){line, out, width, width, out_stride, count, taps,
                             r->last->sources + first * taps, weights});
}

static void blend_rows(const resizer *r, mf_range rest) {
    const size_t length = r->last->output;
    for (mf_bundle part; mf_next_bundle(&rest, length, length, &part);) {
        blend_line(r, part.outer, r->lines);
        resample(r, r->lines, output_at(r, part.outer, part.column), part.column, part.width);
    }
}

static void blend_row_groups(const resizer *r, mf_range rows) {
    const size_t input = r->last->input, output = r->last->output;
    float *lines = (float *)r->lines, *columns = lines + ROW_GROUP * input;
    float *results = columns + ROW_GROUP * input;
    /* The lanes that a short group leaves are worked on too. */
    memset(columns, 0, ROW_GROUP * input * sizeof *columns);
    for (size_t row = rows.begin; row < rows.end; row += ROW_GROUP) {
        const size_t count = mf_min(rows.end - row, ROW_GROUP);
        for (size_t i = 0; i < count; i++)
            blend_line(r, row + i, lines + i * input);
        r->kernels->movement.transpose32(lines, input, columns, ROW_GROUP, count, input);
        resample(r, columns, results, 0, output);
        r->kernels->movement.transpose32(results, ROW_GROUP, output_at(r, row, 0), output, output,
                                         count);
    }
}

static void extrapolate(const resizer *r, mf_range rest) {
    uint64_t value[2]; /* room for any element */
    mf_convert(MINFER_FLOAT32, &r->plan->rules->extrapolation, r->out.dtype, value, 1);
    const size_t length = r->last->output, size = mf_dtype_size(r->out.dtype);
    for (mf_bundle part; mf_next_bundle(&rest, length, length, &part);) {
        size_t positions[MF_MAX_RANK];
        const mf_range kept =
            locate(r->plan, part.outer, positions) ? r->last->inside : (mf_range){0};
        for (size_t at = part.column; at < part.column + part.width; at++)
            if (at < kept.begin || at >= kept.end)
                mf_fill(r->kernels, value, size, output_at(r, part.outer, at), r->plan->width,
                        MF_SOLO(NULL));
    }
}

minfer_status mf_run_resize(const mf_step *step, mf_worker *worker) {
    const mf_resize_plan *plan = step->plan;
    const bool blends = plan->rules->mode != MF_RESIZE_NEAREST;
    resizer r = {plan, &plan->axes[plan->last], step->kernels, *step->in[0], *step->out[0]};
    if (blends) {
        mf_to_arithmetic_type(step, worker, &r.in, &r.out);
        r.taps = mf_taps_in(worker->scratch, r.in.dtype, plan->row_taps);
        r.lines = (char *)worker->scratch + mf_taps_bytes(plan->row_taps);
    }
    r.unit = plan->width * mf_dtype_size(r.in.dtype);
    r.pitch = step->out_stride ? step->out_stride : r.unit;

    const size_t length = r.last->output;
    const bool whole_rows = plan->row_group > 1 || plan->repeats > 0;
    const mf_range mine = mf_share_by(worker, plan->rows * length, whole_rows ? length : 1);
    if (!blends)
        pick_rows(&r, mine);
    else if (plan->row_group > 1)
        blend_row_groups(&r, (mf_range){mine.begin / length, mine.end / length});
    else
        blend_rows(&r, mine);
    if (plan->rules->coordinates == MF_TF_CROP_AND_RESIZE)
        extrapolate(&r, mine);
    if (blends)
        mf_from_arithmetic_type(step, worker, &r.out);
    return MINFER_OK;
}
