/* IntegerConv: the convolution of 8-bit tensors. Its methods are in ops/conv/integer.h. */
#include "ops/conv/conv.h"
#include "ops/quantize/integer_gemm.h"
#include "ops/registry.h"

/* A filter that makes no sense is left for infer to explain. */
static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_INTEGER_W], *zeros = packer->in[MF_INTEGER_W_ZERO];
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (zeros && (!zeros->data || mf_count(zeros) == 0)))
        return MINFER_OK;
    params->filter = mf_describe_integer_filter(packer->kernels, packer->in[MF_INTEGER_X]->dtype,
                                                weights, params->groups);
    packer->consumed = MF_INPUT(MF_INTEGER_W);
    return mf_pack_integer_filter(packer, &params->window, &params->filter,
                                  (mf_conv_inputs){weights, .zeros = zeros});
}

static minfer_status infer(mf_step *step) {
    const mf_conv_params *params = step->params;
    mf_conv *conv = step->plan;
    const mf_tensor *weights = mf_conv_weights(params, step->in[MF_INTEGER_W]);
    MF_TRY(mf_check_filter(step, weights, params->groups));
    conv->filter = params->filter.packed
                       ? params->filter
                       : mf_describe_integer_filter(step->kernels, step->in[MF_INTEGER_X]->dtype,
                                                    weights, params->groups);
    MF_TRY(mf_infer_conv(step, conv));
    MF_TRY(mf_check_per_tensor(step, MF_INTEGER_X_SCALE));
    return mf_check_integer_inputs(step, 1, (size_t)weights->dims[0]);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    mf_run_conv(step,
                (mf_conv_inputs){step->in[MF_INTEGER_W], .zeros = step->in[MF_INTEGER_W_ZERO]},
                worker);
    return MINFER_OK;
}

const mf_op mf_op_integer_conv = {
    .name = "IntegerConv",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, MF_INTEGER_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC | MF_OP_FINDS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_conv_params),
    .plan_size = sizeof(mf_conv),

    .types = mf_types_integer,
    .infer = infer,
    .plan = mf_plan_conv,
    .run = run,
    .pack = pack,
};
