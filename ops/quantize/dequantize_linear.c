/* DequantizeLinear: (x - zero point) x scale. */
#include "ops/quantize/scales.h"
#include "ops/registry.h"

static minfer_status types(const mf_step *step) {
    const minfer_dtype given = ((const mf_scale_params *)step->params)->output;
    const minfer_dtype dtype = given ? given : step->in[1]->dtype;
    MF_REQUIRE(mf_dtype_in(dtype, MF_FLOATS), "cannot dequantise to %s", minfer_dtype_name(dtype));
    step->out[0]->dtype = dtype;
    MF_TRY(mf_check_type(step, 1, MF_SCALES));
    return mf_check_same_type(step, 2, 0);
}

static void dequantize(const mf_step *step, const mf_scaled_run *run, float *out) {
    const mf_tensor *in = step->in[0];
    if (mf_dtype_in(in->dtype, MF_SMALL_QUANTS)) {
        step->kernels->elementwise.dequantize(mf_element(in, run->at), out, run->count, run->by);
        return;
    }
    mf_cast(step->kernels, in->dtype, mf_element(in, run->at), MINFER_FLOAT32, out, run->count);
    mf_binary_job job = {{out}, {run->by.zero, .repeats = !run->by.each}, out, 1, run->count};
    if (step->in[2])
        step->kernels->elementwise.binary[MF_BINARY_SUBTRACT](&job);
    job.b.data = run->by.scale;
    step->kernels->elementwise.binary[MF_BINARY_MULTIPLY](&job);
}

enum {
    CACHED_RUN = 4096 /* floats that stay in L1 from their conversion to their scaling */
};

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *out = step->out[0];
    mf_range rest = mf_share_elements(worker, out);
    const bool direct =
        out->dtype == MINFER_FLOAT32 && mf_dtype_in(step->in[0]->dtype, MF_SMALL_QUANTS);
    mf_scaled_run part;
    mf_begin_scaled_runs(&part, direct                         ? SIZE_MAX
                                : out->dtype == MINFER_FLOAT32 ? CACHED_RUN
                                                               : MF_BLOCK);
    while (mf_next_scaled_run(step, &rest, &part)) {
        part.by.is_signed = mf_dtype_in(step->in[0]->dtype, MF_SIGNED_QUANTS);
        float values[MF_BLOCK];
        void *to = mf_element(out, part.at);
        dequantize(step, &part, out->dtype == MINFER_FLOAT32 ? to : values);
        if (out->dtype != MINFER_FLOAT32)
            mf_cast(step->kernels, MINFER_FLOAT32, values, out->dtype, to, part.count);
    }
    return MINFER_OK;
}

#define DEQUANTIZE_LINEAR(domain_, since_)                                                         \
    {                                                                                              \
        .name = "DequantizeLinear", .domain = (domain_), .since = (since_), .inputs = {2, 3},      \
        .outputs = {1, 1}, .flags = MF_OP_KEEPS_SHAPE, .layout = MF_LAYOUT_FOLLOWS,                \
        .accepts = MF_QUANTS, .params_size = sizeof(mf_scale_params),                              \
        .plan_size = sizeof(mf_scale_layout), .parse = mf_parse_scales, .types = types,            \
        .infer = mf_infer_scales, .run = run                                                       \
    }

const mf_op mf_op_dequantize_linear = DEQUANTIZE_LINEAR(MF_DOMAIN_ONNX, 10);
const mf_op mf_op_microsoft_dequantize_linear = DEQUANTIZE_LINEAR(MF_DOMAIN_MICROSOFT, 1);
