/* LayerNormalization, and the two names of the form that does not subtract the mean. */
#include "ops/engines/blocks.h"
#include "ops/engines/reals.h"
#include "ops/engines/reduce.h"
#include "ops/norm/moments.h"
#include "ops/norm/params.h"
#include "ops/registry.h"

enum {
    SCALE = 1,
    BIAS = 2
};

typedef struct norm_plan {
    int axis;
    size_t rows, count;
    bool all_float32;
    /* For the scale and the bias: whether they have a value for each column, and differ by row. */
    bool fills_row[BIAS + 1], varies[BIAS + 1];
} norm_plan;

static bool centers(const mf_step *step) {
    return step->operation->op == &mf_op_layer_normalization;
}

static minfer_status parse(mf_parser *parser, void *data) {
    mf_layer_norm_params *params = data;
    params->axis = mf_attribute_int(parser, "axis", -1);
    params->epsilon = mf_attribute_float(parser, "epsilon", 1e-5F);
    params->stash = mf_attribute_dtype(parser, "stash_type", MINFER_FLOAT32);
    MF_REQUIRE(mf_dtype_in(params->stash, MF_FLOATS), "stash_type cannot be %s",
               minfer_dtype_name(params->stash));
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_type(step, SCALE, MF_FLOATS));
    MF_TRY(mf_check_type(step, BIAS, MF_FLOATS));
    if (!centers(step))
        step->out[0]->dtype = step->in[SCALE]->dtype;
    for (size_t i = 1; i < step->out_count; i++)
        if (step->out[i])
            step->out[i]->dtype = ((const mf_layer_norm_params *)step->params)->stash;
    return MINFER_OK;
}

/* The size of a parameter along an axis of the input, to whose end it is aligned. */
static size_t size_along(const mf_tensor *tensor, const mf_tensor *in, int axis) {
    const int own = axis - (in->rank - tensor->rank);
    return own < 0 ? 1 : (size_t)tensor->dims[own];
}

static minfer_status plan_parameter(const mf_step *step, size_t index) {
    const mf_tensor *in = step->in[0], *tensor = mf_step_input(step, index);
    norm_plan *plan = step->plan;
    if (!tensor)
        return MINFER_OK;
    bool fits = tensor->rank <= in->rank;
    plan->fills_row[index] = true;
    for (int axis = 0; fits && axis < in->rank; axis++) {
        const size_t size = size_along(tensor, in, axis);
        fits = size == 1 || size == (size_t)in->dims[axis];
        plan->varies[index] |= axis < plan->axis && size > 1;
        plan->fills_row[index] &= axis < plan->axis || size == (size_t)in->dims[axis];
    }
    /* Older exporters flatten the parameters of a norm over several axes. */
    if (!fits && tensor->rank == 1 && mf_count(tensor) == plan->count) {
        plan->varies[index] = false;
        plan->fills_row[index] = fits = true;
    }
    MF_REQUIRE(fits, "the %s, of shape %s, does not broadcast to %s",
               index == SCALE ? "scale" : "bias", mf_shape_text(tensor).text,
               mf_shape_text(in).text);
    plan->all_float32 &= tensor->dtype == MINFER_FLOAT32;
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *in = step->in[0];
    norm_plan *plan = step->plan;
    MF_TRY(mf_resolve_axis(step, ((const mf_layer_norm_params *)step->params)->axis, in->rank,
                           &plan->axis));
    plan->rows = mf_span(in, 0, plan->axis);
    plan->count = mf_span(in, plan->axis, in->rank);
    MF_REQUIRE(plan->count > 0 || plan->rows == 0 || step->out_count == 1,
               "the input, of shape %s, has empty rows", mf_shape_text(in).text);
    plan->all_float32 = in->dtype == MINFER_FLOAT32;
    MF_TRY(plan_parameter(step, SCALE));
    MF_TRY(plan_parameter(step, BIAS));
    for (size_t i = 1; i < step->out_count; i++)
        if (step->out[i])
            mf_set_reduced_shape(step->out[i], in, UINT32_MAX << plan->axis, true);

    /* Scratch has a row of doubles for each input, unless all are used where they lie. */
    const bool direct = plan->all_float32 && plan->fills_row[SCALE] &&
                        (!mf_step_input(step, BIAS) || plan->fills_row[BIAS]);
    step->worker_bytes =
        direct ? 0 : mf_narrow((BIAS + 1) * (uint64_t)plan->count * sizeof(double));
    step->flops = 8 * (double)mf_count(in);
    return MINFER_OK;
}

/* The element of a parameter that meets element `index` of the input. */
static size_t broadcast_index(const mf_tensor *tensor, const mf_tensor *in, size_t index) {
    size_t result = 0, stride = 1;
    for (int axis = in->rank - 1; axis >= 0 && index > 0; axis--) {
        const size_t size = size_along(tensor, in, axis);
        if (size > 1)
            result += index % size * stride;
        index /= (size_t)in->dims[axis];
        stride *= size;
    }
    return result;
}

/* A row of a parameter, in the type of the arithmetic. */
static const void *parameter_row(const mf_step *step, size_t index, size_t row, void *scratch) {
    const norm_plan *plan = step->plan;
    const mf_tensor *in = step->in[0], *tensor = mf_step_input(step, index);
    if (!tensor)
        return NULL;
    const size_t start = plan->varies[index] ? row * plan->count : 0;
    const size_t first = broadcast_index(tensor, in, start);
    if (plan->all_float32 && plan->fills_row[index])
        return (const float *)tensor->data + first;
    const mf_tensor copy = {.dtype = plan->all_float32 ? MINFER_FLOAT32 : MINFER_FLOAT64,
                            .data = (double *)scratch + index * plan->count};
    for (size_t i = 0; i < plan->count; i++) {
        const size_t at =
            plan->fills_row[index] ? first + i : broadcast_index(tensor, in, start + i);
        mf_set_real(&copy, i, mf_real_at(tensor, at));
    }
    return copy.data;
}

/* The mean, then the inverse deviation. */
typedef struct statistics {
    double values[2];
} statistics;

static statistics norm_in_double(const mf_step *step, size_t start, const double *scale,
                                 const double *bias, double *scratch) {
    const size_t count = ((const norm_plan *)step->plan)->count;
    const mf_tensor *in = step->in[0], *out = step->out[0];
    const double *values = in->dtype == MINFER_FLOAT64 ? mf_element(in, start) : scratch;
    double *results = out->dtype == MINFER_FLOAT64 ? mf_element(out, start) : scratch;
    if (values == scratch)
        mf_cast(step->kernels, in->dtype, mf_element(in, start), MINFER_FLOAT64, scratch, count);
    const double mean =
        centers(step) ? mf_sum_distances(values, count, 1, 0, false) / (double)count : 0;
    const double variance = mf_sum_distances(values, count, 1, mean, true) / (double)count;
    const double factor =
        1 / sqrt(variance + ((const mf_layer_norm_params *)step->params)->epsilon);
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        mf_pair added = {0};
        if (bias)
            added = *(const mf_pair *)(bias + i);
        *(mf_pair *)(results + i) =
            (*(const mf_pair *)(values + i) - mean) * factor * *(const mf_pair *)(scale + i) +
            added;
    }
    if (i < count)
        results[i] = (values[i] - mean) * factor * scale[i] + (bias ? bias[i] : 0);
    if (results == scratch)
        mf_cast(step->kernels, MINFER_FLOAT64, scratch, out->dtype, mf_element(out, start), count);
    return (statistics){{mean, factor}};
}

static statistics norm_in_float(const mf_step *step, size_t start, const float *scale,
                                const float *bias) {
    const mf_row_kernels *kernels = &step->kernels->rows;
    const mf_row_statistics found = (centers(step) ? kernels->layer_norm : kernels->rms_norm)(
        (const float *)step->in[0]->data + start, (float *)step->out[0]->data + start,
        ((const norm_plan *)step->plan)->count, scale, bias,
        ((const mf_layer_norm_params *)step->params)->epsilon);
    return (statistics){{found.mean, found.inverse_deviation}};
}

static void write_statistics(const mf_step *step, size_t row, const statistics *found) {
    const double *values = &found->values[!centers(step)];
    for (size_t i = 1; i < step->out_count; i++) {
        const mf_tensor *out = step->out[i];
        if (out)
            mf_convert(MINFER_FLOAT64, &values[i - 1], out->dtype,
                       (char *)out->data + row * mf_dtype_size(out->dtype), 1);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const norm_plan *plan = step->plan;
    const mf_range rows = mf_share(worker, plan->rows);
    const void *scale = NULL, *bias = NULL;
    for (size_t row = rows.begin; row < rows.end; row++) {
        if (row == rows.begin || plan->varies[SCALE])
            scale = parameter_row(step, SCALE, row, worker->scratch);
        if (row == rows.begin || plan->varies[BIAS])
            bias = parameter_row(step, BIAS, row, worker->scratch);
        const size_t start = row * plan->count;
        const statistics found = plan->all_float32
                                     ? norm_in_float(step, start, scale, bias)
                                     : norm_in_double(step, start, scale, bias, worker->scratch);
        write_statistics(step, row, &found);
    }
    return MINFER_OK;
}

#define NORM                                                                                       \
    .flags = MF_OP_IN_PLACE | MF_OP_KEEPS_SHAPE, .accepts = MF_FLOATS, .computes = MF_REALS,       \
    .params_size = sizeof(mf_layer_norm_params), .plan_size = sizeof(norm_plan), .parse = parse,   \
    .types = types, .infer = infer, .run = run

/* ONNX Runtime's optimiser writes it into files of any opset, as it does the simplified form. */
const mf_op mf_op_layer_normalization = {
    .name = "LayerNormalization", .since = 1, .inputs = {2, 3}, .outputs = {1, 3}, NORM};
const mf_op mf_op_simplified_layer_normalization = {
    .name = "SimplifiedLayerNormalization", .since = 1, .inputs = {2, 2}, .outputs = {1, 2}, NORM};
const mf_op mf_op_rms_normalization = {
    .name = "RMSNormalization", .since = 23, .inputs = {2, 2}, .outputs = {1, 1}, NORM};
