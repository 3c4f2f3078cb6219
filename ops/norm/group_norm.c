/* GroupNormalization, and InstanceNormalization, which has a group for each channel. */
#include "backends/inline.h"
#include "ops/norm/channels.h"
#include "ops/norm/params.h"
#include "ops/registry.h"

enum {
    SCALE = 1,
    BIAS
};

enum {
    SHORT_RUN = 8 /* fewer values are not worth a kernel's call */
};

static minfer_status parse_instance(mf_parser *parser, void *data) {
    mf_group_norm_params *params = data;
    params->epsilon = mf_attribute_float(parser, "epsilon", 1e-5F);
    return MINFER_OK;
}

static minfer_status parse_group(mf_parser *parser, void *data) {
    mf_need_attribute(parser, "num_groups");
    const int64_t groups = mf_attribute_int(parser, "num_groups", 1);
    MF_REQUIRE(groups >= 1, "num_groups cannot be %" PRId64, groups);
    ((mf_group_norm_params *)data)->groups = mf_narrow(groups);
    mf_ignore_attribute(parser, "stash_type"); /* the moments have at least float32's digits */
    return parse_instance(parser, data);
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_type(step, SCALE, MF_FLOATS));
    return mf_check_type(step, BIAS, MF_FLOATS);
}

static size_t group_count(const mf_step *step) {
    const size_t groups = ((const mf_group_norm_params *)step->params)->groups;
    return groups > 0 ? groups : mf_max(((const mf_channel_plan *)step->plan)->channels, 1);
}

/* Before opset 21, the scale and the bias have a value for each group. */
static bool scales_groups(const mf_step *step) {
    return step->operation->opset < 21 && mf_count(step->in[SCALE]) == group_count(step);
}

static minfer_status infer(mf_step *step) {
    MF_TRY(mf_check_rank(step, 0, 2, MF_MAX_RANK));
    MF_TRY(mf_plan_channels(step, 2, true));
    const size_t channels = ((const mf_channel_plan *)step->plan)->channels;
    const size_t groups = group_count(step);
    MF_REQUIRE(channels % groups == 0, "%zu channels do not divide into %zu groups", channels,
               groups);
    const bool by_group = groups < channels && scales_groups(step);
    MF_TRY(mf_check_per_channel(step, SCALE, "scale", by_group ? groups : channels));
    return mf_check_per_channel(step, BIAS, "bias", by_group ? groups : channels);
}

/* A group of tiny planes is one run, which is measured and mapped with nothing stored between. The
 * types are constants where it is inlined. */
MF_INLINE void map_tiny_planes(const mf_step *step, mf_range tasks, minfer_dtype dtype,
                               minfer_dtype scale_dtype, minfer_dtype bias_dtype) {
    const mf_channel_plan plan = *(const mf_channel_plan *)step->plan;
    const mf_tensor in = {dtype, .data = step->in[0]->data},
                    out = {dtype, .data = step->out[0]->data};
    const mf_tensor scales = {scale_dtype, .data = step->in[SCALE]->data};
    const mf_tensor biases = {bias_dtype, .data = step->in[BIAS]->data};
    const size_t groups = group_count(step), width = plan.channels / groups,
                 count = width * plan.pixels;
    const double epsilon = ((const mf_group_norm_params *)step->params)->epsilon;
    const double share = 1 / (double)count;
    const bool by_group = scales_groups(step);
    for (size_t task = tasks.begin, group = task % groups, at = task * count; task < tasks.end;
         task++) {
        mf_moments moments = {0};
        if (dtype == MINFER_FLOAT64) {
            moments = mf_moments_of_doubles((const double *)in.data + at, count, 1);
        } else if (count >= SHORT_RUN) {
            moments = step->kernels->rows.moments((const float *)in.data + at, count);
        } else {
            for (size_t i = at; i < at + count; i++)
                moments.mean += mf_real_at(&in, i);
            moments.mean /= (double)count;
            for (size_t i = at; i < at + count; i++)
                moments.squares +=
                    (mf_real_at(&in, i) - moments.mean) * (mf_real_at(&in, i) - moments.mean);
        }
        const double factor = 1 / sqrt(moments.squares * share + epsilon);
        for (size_t channel = group * width; channel < (group + 1) * width; channel++) {
            const double scale = mf_real_at(&scales, by_group ? group : channel) * factor;
            const double bias = mf_real_at(&biases, by_group ? group : channel);
            for (const size_t end = at + plan.pixels; at < end; at++)
                mf_set_real(&out, at, (mf_real_at(&in, at) - moments.mean) * scale + bias);
        }
        group = group + 1 < groups ? group + 1 : 0;
    }
}

/* With one pixel, each group is the row of a layer norm. */
static void normalize_rows(const mf_step *step, mf_range tasks, size_t width) {
    const size_t groups = group_count(step);
    for (size_t task = tasks.begin; task < tasks.end; task++)
        step->kernels->rows.layer_norm((const float *)step->in[0]->data + task * width,
                                       (float *)step->out[0]->data + task * width, width,
                                       (const float *)step->in[SCALE]->data + task % groups * width,
                                       (const float *)step->in[BIAS]->data + task % groups * width,
                                       ((const mf_group_norm_params *)step->params)->epsilon);
}

static void run_tiny_planes(const mf_step *step, mf_range tasks) {
    const mf_channel_plan *plan = step->plan;
    const size_t count = plan->channels / group_count(step) * plan->pixels;
    const minfer_dtype dtype = step->in[0]->dtype, scale_dtype = step->in[SCALE]->dtype,
                       bias_dtype = step->in[BIAS]->dtype;
    if (dtype != MINFER_FLOAT32 || scale_dtype != dtype || bias_dtype != dtype)
        map_tiny_planes(step, tasks, dtype, scale_dtype, bias_dtype);
    else if (plan->pixels == 1 && count >= SHORT_RUN && !scales_groups(step))
        normalize_rows(step, tasks, count);
    else
        map_tiny_planes(step, tasks, MINFER_FLOAT32, MINFER_FLOAT32, MINFER_FLOAT32);
    mf_activate_output(step, tasks.begin * count, (tasks.end - tasks.begin) * count);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_group_norm_params *params = step->params;
    const mf_channel_plan *plan = step->plan;
    const size_t groups = group_count(step), width = plan->channels / groups;
    const bool by_group = scales_groups(step);
    const mf_channel_maps maps = mf_shared_maps(step);
    const mf_range mine = mf_share(worker, plan->batch * groups);
    if (mf_has_tiny_planes(plan)) {
        run_tiny_planes(step, mine);
        return MINFER_OK;
    }
    mf_measure_channels(step, worker);
    for (size_t task = mine.begin; task < mine.end; task++) {
        const size_t image = task / groups, group = task % groups, first = group * width;
        mf_tally tally = {0};
        for (size_t channel = first; channel < first + width; channel++)
            mf_tally_channel(step, image, channel, &tally);
        const double factor = 1 / sqrt(tally.moments.squares / tally.count + params->epsilon);
        for (size_t channel = first; channel < first + width; channel++) {
            const size_t at = by_group ? group : channel;
            mf_set_map(&maps, image * plan->channels + channel, tally.moments.mean,
                       mf_real_at(step->in[SCALE], at) * factor, mf_real_at(step->in[BIAS], at));
        }
    }
    mf_barrier(worker);
    mf_map_channels(step, worker, &maps, plan->channels);
    return MINFER_OK;
}

#define NORM                                                                                       \
    .inputs = {3, 3}, .outputs = {1, 1},                                                           \
    .flags = MF_OP_IN_PLACE | MF_OP_KEEPS_SHAPE | MF_OP_ACTIVATION, .layout = MF_LAYOUT_FOLLOWS,   \
    .accepts = MF_FLOATS, .computes = MF_REALS, .params_size = sizeof(mf_group_norm_params),       \
    .plan_size = sizeof(mf_channel_plan), .types = types, .infer = infer, .run = run

const mf_op mf_op_group_normalization = {
    .name = "GroupNormalization", .since = 18, .parse = parse_group, NORM};
const mf_op mf_op_instance_normalization = {
    .name = "InstanceNormalization", .since = 1, .parse = parse_instance, NORM};
