/* com.microsoft's FusedConv and FusedGemm: the standard operator, then one that is named. */
#include "ops/expand.h"
#include "ops/registry.h"

/* In the order of their names. One that is scaled is alpha x op(beta x). */
static const struct activation {
    const mf_op *op;
    bool scaled;
} activations[] = {
    {&mf_op_relu},
    {&mf_op_clip},
    {&mf_op_leaky_relu},
    {&mf_op_sigmoid},
    {&mf_op_hard_sigmoid},
    {&mf_op_hard_swish},
    {&mf_op_tanh},
    {&mf_op_elu},
    {&mf_op_celu},
    {&mf_op_selu},
    {&mf_op_softplus},
    {&mf_op_softsign},
    {&mf_op_thresholded_relu},
    {&mf_op_tanh, true},
    {&mf_op_softplus, true},
};

static const char *const activation_names[] = {"Relu",
                                               "Clip",
                                               "LeakyRelu",
                                               "Sigmoid",
                                               "HardSigmoid",
                                               "HardSwish",
                                               "Tanh",
                                               "Elu",
                                               "Celu",
                                               "Selu",
                                               "Softplus",
                                               "Softsign",
                                               "ThresholdedRelu",
                                               "ScaledTanh",
                                               "ParametricSoftplus",
                                               NULL};

typedef struct activated_params {
    const struct activation *activation; /* or null */
    mf_attribute values[3]; /* those given of its alpha, beta and gamma, or Clip's bounds */
    size_t count;
} activated_params;

static minfer_status parse(mf_parser *parser, void *data) {
    static const char *const names[][2] = {
        {"activation_alpha", "alpha"}, {"activation_beta", "beta"}, {"activation_gamma", "gamma"}};
    activated_params *params = data;
    const mf_floats listed = mf_attribute_floats(parser, "activation_params");
    for (size_t i = 0; i < MF_COUNT_OF(names); i++)
        if (i < listed.count || mf_has_attribute(parser, names[i][0]))
            params->values[params->count++] = MF_FLOAT(
                names[i][1],
                i < listed.count ? listed.values[i] : mf_attribute_float(parser, names[i][0], 0));
    if (!mf_has_attribute(parser, "activation"))
        return MINFER_OK;
    const int index = mf_attribute_choice(parser, "activation", activation_names);
    params->activation = &activations[index];
    MF_REQUIRE(params->activation->op != &mf_op_clip || params->count == 2,
               "Clip needs two bounds");
    MF_REQUIRE(!params->activation->scaled ||
                   (params->count >= 2 && params->values[1].name == names[1][1]),
               "%s needs an alpha and a beta", activation_names[index]);
    return MINFER_OK;
}

static mf_value *activate(mf_expander *e, const activated_params *params, mf_value *x) {
    const mf_op *op = params->activation->op;
    mf_attribute values[] = {params->values[0], params->values[1], params->values[2]};
    if (op != &mf_op_clip && !params->activation->scaled)
        return mf_emit(e, op, MF_INPUTS(x), (mf_attributes){values, params->count});
    const minfer_dtype dtype = e->describe(e->in[0])->dtype;
    mf_value *first = mf_emit_scalar(e, dtype, values[0].real);
    mf_value *second = mf_emit_scalar(e, dtype, values[1].real);
    if (op == &mf_op_clip)
        return mf_emit(e, op, MF_INPUTS(x, first, second), MF_PLAIN);
    x = mf_emit(e, op, MF_INPUTS(mf_emit(e, &mf_op_mul, MF_INPUTS(x, second), MF_PLAIN)), MF_PLAIN);
    return mf_emit(e, &mf_op_mul, MF_INPUTS(x, first), MF_PLAIN);
}

static minfer_status expand(mf_expander *e, const void *data) {
    const activated_params *params = data;
    const mf_op *product = e->operation->op->variant;
    mf_value *sum =
        mf_emit(e, product, MF_INPUTS(e->in[0], e->in[1], e->in[2]), e->operation->attributes);
    if (product == &mf_op_conv && e->in[3])
        sum = mf_emit(e, &mf_op_add, MF_INPUTS(sum, e->in[3]), MF_PLAIN);
    e->out[0] = params->activation ? activate(e, params, sum) : sum;
    return MINFER_OK;
}

#define ACTIVATED                                                                                  \
    .domain = MF_DOMAIN_MICROSOFT, .since = 1, .outputs = {1, 1}, .accepts = MF_FLOATS,            \
    .params_size = sizeof(activated_params), .parse = parse, .expand = expand

const mf_op mf_op_microsoft_fused_conv = {
    .name = "FusedConv", .inputs = {2, 4}, .variant = &mf_op_conv, ACTIVATED};
const mf_op mf_op_fused_gemm = {
    .name = "FusedGemm", .inputs = {2, 3}, .variant = &mf_op_gemm, ACTIVATED};
