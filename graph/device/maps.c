/* The translators of elementwise operators, and of those that move elements. */
#include "graph/device/translate.h"

#include "graph/passes/rewriter/match.h"
#include "ops/engines/binary.h"
#include "ops/engines/lines.h"
#include "ops/engines/strided.h"
#include "ops/engines/unary.h"
#include "ops/image/resize.h"

/* Output 0 from the first `count` inputs, in place of any of them. */
static mf_command *map_inputs(mf_translation *t, mf_binary_kind kind, size_t count) {
    mf_device_tensor operands[MF_LOOP_OPERANDS] = {mf_device_output(t)};
    for (size_t i = 0; i < count; i++)
        operands[1 + i] = mf_device_input(t, i);
    t->step->in_place_inputs = UINT32_MAX;
    return mf_add_broadcast(t, kind, operands, 1 + count);
}

bool mf_translate_function(mf_translation *t) {
    const mf_operation *operation = t->step->operation;
    const mf_function *function = operation->op == &mf_op_activation ? NULL : operation->params;
    map_inputs(t, MF_BINARY_NONE, 1)->activation =
        function ? (mf_activation){function->kernel, function->alpha, function->beta}
                 : operation->activation;
    return true;
}

bool mf_translate_clip(mf_translation *t) {
    mf_activation clamp;
    if (mf_activation_of(t->node, &clamp)) {
        map_inputs(t, MF_BINARY_NONE, 1)->activation = clamp;
        return true;
    }
    /* The bounds are computed, so each takes a pass. */
    static const mf_tensor scalar;
    mf_device_tensor operands[] = {mf_device_output(t), mf_device_input(t, 0), {.shape = &scalar}};
    for (size_t i = 1; i <= 2; i++) {
        if (!t->step->in[i])
            continue;
        operands[2].address = mf_input_address(t, i);
        mf_add_broadcast(t, i == 1 ? MF_BINARY_MAX : MF_BINARY_MIN, operands, 3);
        operands[1] = operands[0];
    }
    return true;
}

bool mf_translate_binary(mf_translation *t) {
    const mf_binary_function *function = ((const mf_binary_params *)t->step->params)->function;
    map_inputs(t, function->kernel, 2)->activation = t->step->operation->activation;
    return true;
}

bool mf_translate_where(mf_translation *t) {
    map_inputs(t, MF_BINARY_NONE, 3);
    return true;
}

/* Transpose, Slice, Expand, Tile, DepthToSpace and SpaceToDepth, whose plans count bytes. */
bool mf_translate_strided(mf_translation *t) {
    const mf_strided *copy = t->step->plan;
    const ptrdiff_t size = sizeof(float);
    const mf_device_address in = mf_advance(mf_input_address(t, 0), copy->start / sizeof(float));
    mf_loops *loops = &mf_add_command(t, MF_COMMAND_MAP, mf_output_address(t, 0), in)->map.loops;
    for (const mf_copy_axis *axis = copy->axes; axis < copy->axes + copy->rank; axis++)
        if (!mf_add_loop(loops, (struct mf_loop){axis->count, {axis->out / size, axis->in / size}}))
            return false;
    return true;
}

/* Rows of elements, and the distance from one row to the next. */
typedef struct rows {
    mf_device_address first;
    size_t pitch;
} rows;

static void copy_rows(mf_translation *t, rows to, rows from, size_t count, size_t width) {
    if (width == 0)
        return;
    mf_loops *loops = &mf_add_command(t, MF_COMMAND_MAP, to.first, from.first)->map.loops;
    mf_add_loop(loops, (struct mf_loop){count, {(ptrdiff_t)to.pitch, (ptrdiff_t)from.pitch}});
    mf_add_loop(loops, (struct mf_loop){width, {1, 1}});
}

/* The lines along the axis of a Concat, a Split or a Gather. */
static mf_lines lines_along_axis(const mf_step *step, const mf_tensor *tensor) {
    int axis = 0;
    mf_resolve_axis(step, ((const mf_axis_params *)step->params)->axis, tensor->rank, &axis);
    return mf_lines_along(tensor, axis);
}

/* Offsets count elements, so equal ones of two types are different places. */
static bool is_same_place(mf_device_address a, mf_device_address b) {
    return a.buffer == b.buffer && a.offset == b.offset && a.halves == b.halves;
}

bool mf_translate_concat(mf_translation *t) {
    const mf_lines whole = lines_along_axis(t->step, t->step->out[0]);
    rows to = {mf_output_address(t, 0), whole.count * whole.inner};
    t->step->joined_rows = whole.outer;
    for (size_t i = 0; i < t->step->in_count; i++) {
        const rows part = {mf_input_address(t, i), mf_count(t->step->in[i]) / whole.outer};
        /* The planner may have had the part written where it belongs. */
        if (!is_same_place(part.first, to.first))
            copy_rows(t, to, part, whole.outer, part.pitch);
        to.first = mf_advance(to.first, part.pitch);
    }
    return true;
}

bool mf_translate_split(mf_translation *t) {
    const mf_lines whole = lines_along_axis(t->step, t->step->in[0]);
    rows from = {mf_input_address(t, 0), whole.count * whole.inner};
    for (size_t i = 0; i < t->step->out_count; i++) {
        if (!t->step->out[i])
            return false;
        const rows part = {mf_output_address(t, i), mf_count(t->step->out[i]) / whole.outer};
        copy_rows(t, part, from, whole.outer, part.pitch);
        from.first = mf_advance(from.first, part.pitch);
    }
    return true;
}

/* Of one constant index. The CPU explains one that is out of range. */
bool mf_translate_gather(mf_translation *t) {
    const mf_lines whole = lines_along_axis(t->step, t->step->in[0]);
    const int64_t given = mf_read_int(t->step->in[1], 0);
    const size_t index = (size_t)given + (given < 0 ? whole.count : 0);
    const rows from = {mf_advance(mf_input_address(t, 0), index * whole.inner),
                       whole.count * whole.inner};
    copy_rows(t, (rows){mf_output_address(t, 0), whole.inner}, from, whole.outer, whole.inner);
    return given >= -(int64_t)whole.count && given < (int64_t)whole.count;
}

/* One axis at a time, from the last, with the tables that the CPU's plan has made. */
bool mf_translate_resize(mf_translation *t) {
    const mf_resize_plan *plan = t->step->plan;
    const bool blends = plan->rules->mode != MF_RESIZE_NEAREST;
    mf_tensor shape = *t->step->in[0];
    mf_device_address from = mf_input_address(t, 0);
    int first = 0;
    while (!plan->axes[first].sources)
        first++;
    for (int i = shape.rank - 1; i >= first; i--) {
        const mf_resize_axis *axis = &plan->axes[i];
        if (!axis->sources)
            continue;
        const mf_lines lines = mf_lines_along(&shape, i);
        shape.dims[i] = (int64_t)axis->output;
        if (mf_check_shape(&shape) != MINFER_OK)
            return false;
        const mf_device_address to =
            i == first ? mf_output_address(t, 0) : mf_take_scratch(t, mf_count(&shape));
        mf_add_command(t, MF_COMMAND_RESAMPLE, to, from)->resampling =
            (mf_resampling){.outer = lines.outer,
                            .input = axis->input,
                            .output = axis->output,
                            .inner = lines.inner,
                            .taps = axis->taps,
                            .sources = axis->sources,
                            .weights = blends ? axis->weights : NULL};
        from = to;
    }
    return true;
}
