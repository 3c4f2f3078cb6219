/* Pad, and CenterCropPad, which is a Pad whose amounts come from a shape.
 *
 * A negative amount crops, and what is left is then padded. Along one axis the output is a few
 * stretches, each of which walks the input forwards, backwards or not at all. So the whole output
 * is a few boxes, and each box is one strided copy. */
#include "core/convert.h"
#include "ops/engines/axes.h"
#include "ops/engines/strided.h"
#include "ops/movement/movement.h"
#include "ops/registry.h"

enum {
    DATA,
    PADS,
    VALUE,
    AXES
};

typedef struct pad_params {
    mf_pad_mode mode;
    mf_ints pads, axes;
    float value;
} pad_params;

typedef struct pad_axis {
    int64_t first, kept; /* the part of the input that cropping leaves */
    int64_t before;      /* where that lies in the output */
} pad_axis;

typedef struct pad_plan {
    pad_axis axes[MF_MAX_RANK];
} pad_plan;

static minfer_status parse_pad(mf_parser *parser, void *params) {
    if (parser->in_count <= PADS)
        mf_need_attribute(parser, "pads");
    *(pad_params *)params = (pad_params){
        .mode = (mf_pad_mode)mf_attribute_choice(parser, "mode",
                                                 MF_CHOICES("constant", "reflect", "edge", "wrap")),
        .pads = mf_attribute_ints(parser, "pads"),
        .value = mf_attribute_float(parser, "value", 0),
    };
    return MINFER_OK;
}

static minfer_status parse_center(mf_parser *parser, void *params) {
    ((pad_params *)params)->axes = mf_attribute_ints(parser, "axes");
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_type(step, PADS, MF_INDICES));
    MF_TRY(mf_check_same_type(step, VALUE, DATA));
    return mf_check_type(step, AXES, MF_INDICES);
}

/* ---- Shapes ---- */

static minfer_status set_amounts(mf_step *step, int axis, int64_t before, int64_t after) {
    const int64_t size = step->in[DATA]->dims[axis], most = (int64_t)MF_MAX_WIDE;
    MF_REQUIRE(mf_clamp(before, -most, most) == before && mf_clamp(after, -most, most) == after &&
                   (size < 0 || size + before + after >= 0),
               "cannot pad a dimension of %" PRId64 " by %" PRId64 " and %" PRId64, size, before,
               after);

    if (size < 0) {
        step->out[0]->dims[axis] = before + after == 0 ? size : MF_UNKNOWN;
        return MINFER_OK;
    }
    pad_axis *padded = &((pad_plan *)step->plan)->axes[axis];
    padded->first = mf_clamp(-before, 0, size);
    padded->kept = mf_clamp(size + after, padded->first, size) - padded->first;
    padded->before = mf_clamp(before, 0, most);
    step->out[0]->dims[axis] = size + before + after;
    MF_REQUIRE(padded->kept > 0 || size + before + after == 0 ||
                   ((const pad_params *)step->params)->mode == MF_PAD_CONSTANT,
               "an empty axis can only be padded with a constant");
    return MINFER_OK;
}

static minfer_status set_all_amounts(mf_step *step, const mf_pads *pads) {
    step->out[0]->rank = step->in[DATA]->rank;
    for (int axis = 0; axis < step->in[DATA]->rank; axis++)
        MF_TRY(set_amounts(step, axis, pads->before[axis], pads->after[axis]));
    return MINFER_OK;
}

minfer_status mf_read_pads(const mf_step *step, mf_pads *pads) {
    const pad_params *params = step->params;
    mf_int_list amounts, axes;
    MF_TRY(mf_read_list(step, PADS, params->pads, &amounts));
    MF_TRY(mf_read_axis_list(step, AXES, params->axes, (size_t)step->in[DATA]->rank, &axes));
    MF_REQUIRE(amounts.count == 2 * axes.count, "there are %zu pads for %zu axes", amounts.count,
               axes.count);
    *pads = (mf_pads){params->mode};
    for (size_t i = 0; i < axes.count; i++) {
        pads->before[axes.values[i]] = amounts.values[i];
        pads->after[axes.values[i]] = amounts.values[axes.count + i];
    }
    return MINFER_OK;
}

bool mf_pad_value_is_zero(const mf_step *step) {
    const mf_tensor *value = mf_step_input(step, VALUE);
    if (value && !(value->data && mf_count(value) <= 1))
        return false;
    return value && mf_count(value) == 1 ? mf_read_float(value, 0) == 0
                                         : ((const pad_params *)step->params)->value == 0;
}

static minfer_status infer_pad(mf_step *step) {
    mf_pads pads;
    MF_TRY(mf_read_pads(step, &pads));
    MF_REQUIRE(!step->in[VALUE] || mf_count(step->in[VALUE]) <= 1,
               "the constant has the shape %s, and should be a scalar",
               mf_shape_text(step->in[VALUE]).text);
    return set_all_amounts(step, &pads);
}

static minfer_status infer_center(mf_step *step) {
    const pad_params *params = step->params;
    mf_int_list sizes, axes;
    MF_TRY(mf_read_list(step, 1, (mf_ints){0}, &sizes));
    MF_TRY(mf_read_axis_list(step, AXES, params->axes, (size_t)step->in[DATA]->rank, &axes));
    MF_REQUIRE(sizes.count == axes.count, "there are %zu sizes for %zu axes", sizes.count,
               axes.count);
    mf_pads pads = {MF_PAD_CONSTANT};
    for (size_t i = 0; i < axes.count; i++) {
        MF_REQUIRE(sizes.values[i] >= 0, "a size is %" PRId64, sizes.values[i]);
        const int64_t change = sizes.values[i] - step->in[DATA]->dims[axes.values[i]];
        pads.before[axes.values[i]] = change / 2;
        pads.after[axes.values[i]] = change - change / 2;
    }
    return set_all_amounts(step, &pads);
}

static minfer_status plan(mf_step *step) {
    const pad_plan *planned = step->plan;
    step->view = mf_same_shape(step->in[DATA], step->out[0]);
    for (int axis = 0; axis < step->out[0]->rank; axis++)
        step->view = step->view && planned->axes[axis].kept == step->out[0]->dims[axis];
    return MINFER_OK;
}

/* ---- Copying ---- */

typedef struct stretch {
    int64_t count, from, direction;
    bool constant;
} stretch;

/* The longest stretch that starts at output position `at`; it may run past the output's end. */
static stretch stretch_at(mf_pad_mode mode, pad_axis axis, int64_t at) {
    const int64_t offset = at - axis.before, kept = axis.kept;
    if (offset >= 0 && offset < kept)
        return (stretch){kept - offset, offset, 1, false};
    if (mode == MF_PAD_CONSTANT || mode == MF_PAD_EDGE || kept == 1) {
        const bool constant = mode == MF_PAD_CONSTANT;
        return offset < 0 ? (stretch){-offset, 0, 0, constant}
                          : (stretch){INT64_MAX, kept - 1, 0, constant};
    }
    const int64_t period = mode == MF_PAD_WRAP ? kept : 2 * kept - 2;
    const int64_t phase = (offset % period + period) % period;
    return phase < kept ? (stretch){kept - phase, phase, 1, false}
                        : (stretch){period - phase, period - phase, -1, false};
}

typedef struct padder {
    const mf_step *step;
    const mf_worker *worker;
    uint64_t value[2]; /* room for any element */
    ptrdiff_t in_strides[MF_MAX_RANK], out_strides[MF_MAX_RANK];
    stretch chosen[MF_MAX_RANK];
} padder;

/* Copies the box of the stretches chosen for the first `rank` axes. A constant box takes in the
 * whole of the other axes. */
static void copy_box(const padder *p, int rank, bool constant, ptrdiff_t from, ptrdiff_t to) {
    const mf_tensor *in = p->step->in[DATA], *out = p->step->out[0];
    const size_t size = mf_dtype_size(out->dtype);
    mf_strided copy;
    mf_strided_begin(&copy, size);
    for (int axis = 0; axis < rank; axis++)
        mf_strided_axis(&copy, (size_t)p->chosen[axis].count,
                        constant ? 0 : (ptrdiff_t)p->chosen[axis].direction * p->in_strides[axis],
                        p->out_strides[axis]);
    mf_strided_axis(&copy, mf_span(out, rank, out->rank), 0, 1);
    copy.start = constant ? 0 : (size_t)from * size;
    mf_strided_run(&copy, p->step->kernels, constant ? p->value : in->data,
                   (char *)out->data + (size_t)to * size, p->worker);
}

static void copy_boxes(padder *p, int axis, ptrdiff_t from, ptrdiff_t to) {
    const mf_tensor *out = p->step->out[0];
    if (axis == out->rank) {
        copy_box(p, axis, false, from, to);
        return;
    }
    const mf_pad_mode mode = ((const pad_params *)p->step->params)->mode;
    const pad_axis padded = ((const pad_plan *)p->step->plan)->axes[axis];
    stretch *next = &p->chosen[axis];
    for (int64_t at = 0; at < out->dims[axis]; at += next->count) {
        *next = stretch_at(mode, padded, at);
        next->count = mf_clamp(next->count, 0, out->dims[axis] - at);
        const ptrdiff_t offset = to + (ptrdiff_t)at * p->out_strides[axis];
        if (next->constant)
            copy_box(p, axis + 1, true, 0, offset);
        else
            copy_boxes(p, axis + 1,
                       from + (ptrdiff_t)(padded.first + next->from) * p->in_strides[axis], offset);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[DATA], *out = step->out[0];
    const mf_tensor *value = mf_step_input(step, VALUE);
    const float *attribute = &((const pad_params *)step->params)->value;
    padder p = {.step = step, .worker = worker};
    if (value && mf_count(value) == 1)
        mf_copy_bytes(value->data, p.value, mf_bytes(value), MF_SOLO(NULL));
    else if (*attribute != 0)
        mf_convert(MINFER_FLOAT32, attribute, out->dtype, p.value, 1);
    mf_dense_strides(in->rank, in->dims, p.in_strides);
    mf_dense_strides(out->rank, out->dims, p.out_strides);
    copy_boxes(&p, 0, 0, 0);
    return MINFER_OK;
}

const mf_op mf_op_pad = {
    .name = "Pad",
    .since = 2,
    .inputs = {1, 4},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,
    .layout = MF_LAYOUT_FOLLOWS,
    .shape_inputs = MF_INPUT(PADS) | MF_INPUT(AXES),
    .params_size = sizeof(pad_params),
    .plan_size = sizeof(pad_plan),
    .parse = parse_pad,
    .types = types,
    .infer = infer_pad,
    .plan = plan,
    .run = run,
};

const mf_op mf_op_center_crop_pad = {
    .name = "CenterCropPad",
    .since = 18,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_FOLLOWS,
    .shape_inputs = MF_INPUT(1),
    .params_size = sizeof(pad_params),
    .plan_size = sizeof(pad_plan),
    .parse = parse_center,
    .types = types,
    .infer = infer_center,
    .plan = plan,
    .run = run,
};
