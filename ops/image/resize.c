/* Resize, and Upsample, which is its first form: their attributes, and the output's shape. */
#include "ops/image/resize.h"

#include "ops/engines/axes.h"
#include "ops/registry.h"

enum {
    DATA,
    ROI,
    SCALES,
    SIZES,
    /* Before opset 11 there is no region of interest. */
    EARLY_SCALES = 1
};

typedef enum aspect_policy {
    STRETCH,
    NOT_LARGER,
    NOT_SMALLER
} aspect_policy;

typedef struct resize_params {
    mf_resize_rules rules;
    mf_ints axes;
    aspect_policy policy;
    size_t scales_input;
    mf_floats scales; /* Upsample's, before opset 9 */
    float image_scales[4];
} resize_params;

static minfer_status parse_early(mf_parser *parser, void *data) {
    resize_params *params = data;
    const int mode =
        mf_attribute_choice(parser, "mode", MF_CHOICES("nearest", "linear", "bilinear"));
    params->rules = (mf_resize_rules){mode == 0 ? MF_RESIZE_NEAREST : MF_RESIZE_LINEAR,
                                      MF_ASYMMETRIC, MF_FLOOR_WHEN_GROWING};
    params->scales_input = EARLY_SCALES;
    params->scales = mf_attribute_floats(parser, "scales");
    if (mf_has_attribute(parser, "height_scale")) {
        params->image_scales[0] = params->image_scales[1] = 1;
        params->image_scales[2] = mf_attribute_float(parser, "height_scale", 1);
        params->image_scales[3] = mf_attribute_float(parser, "width_scale", 1);
        params->scales = (mf_floats){params->image_scales, MF_COUNT_OF(params->image_scales)};
    }
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *data) {
    if (parser->opset < 11)
        return parse_early(parser, data);
    resize_params *params = data;
    params->rules = (mf_resize_rules){
        .mode = (mf_resize_mode)mf_attribute_choice(parser, "mode",
                                                    MF_CHOICES("nearest", "linear", "cubic")),
        .coordinates = (mf_coordinate_mode)mf_attribute_choice(
            parser, "coordinate_transformation_mode",
            MF_CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")),
        .nearest = (mf_nearest_mode)mf_attribute_choice(
            parser, "nearest_mode",
            MF_CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
        .antialias = mf_attribute_flag(parser, "antialias", false),
        .exclude_outside = mf_attribute_flag(parser, "exclude_outside", false),
        .cubic_a = mf_attribute_float(parser, "cubic_coeff_a", -0.75F),
        .extrapolation = mf_attribute_float(parser, "extrapolation_value", 0),
    };
    params->axes = mf_attribute_ints(parser, "axes");
    params->policy = (aspect_policy)mf_attribute_choice(
        parser, "keep_aspect_ratio_policy", MF_CHOICES("stretch", "not_larger", "not_smaller"));
    params->scales_input = SCALES;
    if (params->rules.coordinates != MF_TF_CROP_AND_RESIZE)
        parser->operation->shape_inputs &= ~MF_INPUT(ROI);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const resize_params *params = step->params;
    if (params->rules.mode != MF_RESIZE_NEAREST)
        MF_TRY(mf_check_type(step, DATA, MF_NUMBERS | MF_TYPE(BOOL)));
    MF_TRY(mf_check_type(step, params->scales_input, MF_FLOATS));
    return mf_check_type(step, SIZES, MF_INDICES);
}

/* An empty input stands for an absent one, since opset 11 cannot leave one out. */
static const mf_tensor *given(const mf_step *step, size_t index) {
    const mf_tensor *tensor = index < step->in_count ? step->in[index] : NULL;
    return tensor && mf_count(tensor) > 0 ? tensor : NULL;
}

static minfer_status take_scales(const mf_step *step, const mf_int_list *listed,
                                 mf_resize_axis *axes) {
    const resize_params *params = step->params;
    const mf_tensor *tensor = given(step, params->scales_input);
    const size_t count = tensor ? mf_count(tensor) : params->scales.count;
    MF_REQUIRE(count == listed->count, "there are %zu scales for %zu axes", count, listed->count);
    for (size_t i = 0; i < count; i++) {
        mf_resize_axis *axis = &axes[listed->values[i]];
        axis->scale = tensor ? mf_read_float(tensor, i) : params->scales.values[i];
        int64_t *dim = &step->out[0]->dims[listed->values[i]];
        if (*dim < 0) { /* symbolic */
            *dim = axis->scale == 1 ? *dim : MF_UNKNOWN;
            continue;
        }
        /* In float32, so that 0.7 of 10 is 7. */
        const double length = (float)(axis->scale * (double)axis->input);
        MF_REQUIRE(axis->scale > 0 && length <= (double)MF_MAX_WIDE, "a scale is %g", axis->scale);
        *dim = axis->scale == 1 ? *dim : (int64_t)length;
    }
    return MINFER_OK;
}

static minfer_status take_sizes(const mf_step *step, const mf_int_list *listed,
                                mf_resize_axis *axes) {
    const aspect_policy policy = ((const resize_params *)step->params)->policy;
    mf_int_list sizes;
    MF_TRY(mf_read_list(step, SIZES, (mf_ints){0}, &sizes));
    MF_REQUIRE(sizes.count == listed->count, "there are %zu sizes for %zu axes", sizes.count,
               listed->count);
    if (step->symbolic && policy != STRETCH)
        return MF_NOT_KNOWN_YET;
    double common = policy == NOT_LARGER ? INFINITY : 0;
    for (size_t i = 0; i < sizes.count; i++) {
        mf_resize_axis *axis = &axes[listed->values[i]];
        const int64_t size = sizes.values[i];
        MF_REQUIRE(mf_is_symbolic(step, size) ||
                       (size >= 0 && (uint64_t)size <= MF_MAX_WIDE &&
                        (step->in[DATA]->dims[listed->values[i]] != 0 || size == 0)),
                   "cannot resize a dimension of %zu to %" PRId64, axis->input, size);
        step->out[0]->dims[listed->values[i]] = size;
        axis->scale = axis->input > 0 ? (double)size / (double)axis->input : 1;
        common = policy == NOT_LARGER ? fmin(common, axis->scale) : fmax(common, axis->scale);
    }
    for (size_t i = 0; policy != STRETCH && i < sizes.count; i++) {
        mf_resize_axis *axis = &axes[listed->values[i]];
        axis->scale = common;
        step->out[0]->dims[listed->values[i]] =
            (int64_t)fmin(common * (double)axis->input + 0.5, 2.0 * MF_MAX_WIDE);
    }
    return MINFER_OK;
}

static minfer_status take_region(const mf_step *step, const mf_int_list *listed,
                                 mf_resize_axis *axes) {
    const mf_tensor *roi = given(step, ROI);
    MF_REQUIRE(roi && mf_count(roi) == 2 * listed->count,
               "tf_crop_and_resize needs a roi of %zu values", 2 * listed->count);
    for (size_t i = 0; i < listed->count; i++) {
        axes[listed->values[i]].start = mf_read_float(roi, i);
        axes[listed->values[i]].end = mf_read_float(roi, listed->count + i);
    }
    return MINFER_OK;
}

const mf_tensor *mf_resize_scales(const mf_step *step) {
    const resize_params *params = step->params;
    const mf_tensor *scales = given(step, params->scales_input);
    const bool plain =
        params->axes.count == 0 && params->rules.coordinates != MF_TF_CROP_AND_RESIZE;
    return plain && scales && scales->data && !given(step, SIZES) ? scales : NULL;
}

static minfer_status infer(mf_step *step) {
    const resize_params *params = step->params;
    const mf_tensor *in = step->in[DATA];
    mf_resize_plan *plan = step->plan;
    plan->rules = &params->rules;
    mf_copy_shape(step->out[0], in);
    for (int axis = 0; axis < in->rank; axis++) {
        const size_t size = (size_t)in->dims[axis];
        plan->axes[axis] = (mf_resize_axis){size, size, 1, .start = 0, .end = 1};
    }
    mf_int_list listed;
    MF_TRY(mf_read_axis_list(step, step->in_count, params->axes, (size_t)in->rank, &listed));
    const bool has_scales = given(step, params->scales_input) || params->scales.count > 0;
    MF_REQUIRE(has_scales != (given(step, SIZES) != NULL),
               "exactly one of scales and sizes must be given");
    MF_TRY(has_scales ? take_scales(step, &listed, plan->axes)
                      : take_sizes(step, &listed, plan->axes));
    if (params->rules.coordinates == MF_TF_CROP_AND_RESIZE)
        MF_TRY(take_region(step, &listed, plan->axes));
    for (int axis = 0; axis < in->rank; axis++)
        plan->axes[axis].output = (size_t)step->out[0]->dims[axis];
    return MINFER_OK;
}

#define RESIZE                                                                                     \
    .outputs = {1, 1}, .flags = MF_OP_ENLARGES | MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,                \
    .layout = MF_LAYOUT_FOLLOWS, .computes = MF_REALS, .params_size = sizeof(resize_params),       \
    .plan_size = sizeof(mf_resize_plan), .types = types, .infer = infer, .plan = mf_plan_resize,   \
    .run = mf_run_resize

const mf_op mf_op_resize = {
    .name = "Resize",
    .since = 10,
    .inputs = {1, 4},
    .shape_inputs = MF_INPUT(ROI) | MF_INPUT(SCALES) | MF_INPUT(SIZES),
    .parse = parse,
    RESIZE,
};

const mf_op mf_op_upsample = {
    .name = "Upsample",
    .since = 1,
    .inputs = {1, 2},
    .shape_inputs = MF_INPUT(EARLY_SCALES),
    .parse = parse_early,
    RESIZE,
};
