/* The small gated operators of Qwen3.5's layers and their kin. */
#include "ops/expand.h"
#include "ops/registry.h"

/* They are computed in float32 even in a 16-bit model. */
static mf_value *widened(mf_expander *e, size_t index) {
    return mf_emit_cast(e, e->in[index], mf_widened(e->describe(e->in[0])->dtype));
}

static mf_value *narrowed(mf_expander *e, mf_value *result) {
    return mf_emit_cast(e, result, e->describe(e->in[0])->dtype);
}

static mf_value *apply(mf_expander *e, const mf_op *op, mf_value *x) {
    return mf_emit(e, op, MF_INPUTS(x), MF_PLAIN);
}

static mf_value *combine(mf_expander *e, const mf_op *op, mf_value *a, mf_value *b) {
    return mf_emit(e, op, MF_INPUTS(a, b), MF_PLAIN);
}

/* a, dt_bias, decay_scale, b -> decay_scale x softplus(a + dt_bias), sigmoid(b) */
static minfer_status expand_attention_gate(mf_expander *e, const void *params) {
    (void)params;
    mf_value *sum = combine(e, &mf_op_add, widened(e, 0), widened(e, 1));
    mf_value *rate = apply(e, &mf_op_softplus, sum);
    e->out[0] = narrowed(e, combine(e, &mf_op_mul, rate, widened(e, 2)));
    if (mf_wants(e, 1)) {
        MF_REQUIRE(e->in[3], "the output beta needs the input b");
        e->out[1] = apply(e, &mf_op_sigmoid, e->in[3]);
    }
    return MINFER_OK;
}

/* x, y, gate -> x + y x gate */
static minfer_status expand_add(mf_expander *e, const void *params) {
    (void)params;
    if (e->in[3])
        return MF_UNSUPPORTED("gate_weight is not supported");
    e->out[0] = combine(e, &mf_op_add, e->in[0], combine(e, &mf_op_mul, e->in[1], e->in[2]));
    return MINFER_OK;
}

static minfer_status parse_silu(mf_parser *parser, void *alpha) {
    *(float *)alpha = mf_attribute_float(parser, "alpha", 1);
    return MINFER_OK;
}

/* x, scale -> silu(scale x x), where alpha stands for an absent scale */
static minfer_status expand_silu(mf_expander *e, const void *alpha) {
    mf_value *x = widened(e, 0);
    mf_value *scale = e->in[1] ? widened(e, 1)
                               : mf_emit_scalar(e, mf_widened(e->describe(e->in[0])->dtype),
                                                *(const float *)alpha);
    e->out[0] = narrowed(e, apply(e, &mf_op_swish, combine(e, &mf_op_mul, x, scale)));
    return MINFER_OK;
}

typedef struct norm_params {
    float epsilon;
    const mf_op *activation;
} norm_params;

static minfer_status parse_norm(mf_parser *parser, void *params) {
    const int kind =
        mf_attribute_choice(parser, "activation", MF_CHOICES("silu", "swish", "sigmoid"));
    *(norm_params *)params = (norm_params){mf_attribute_float(parser, "epsilon", 1e-5F),
                                           kind == 2 ? &mf_op_sigmoid : &mf_op_swish};
    return MINFER_OK;
}

/* x, scale, gate. Each run of x that is as long as the scale has a norm of its own. */
static minfer_status expand_norm(mf_expander *e, const void *data) {
    const norm_params *params = data;
    mf_value *any = mf_emit_ints(e, MF_INT_LIST(-1)), *length = apply(e, &mf_op_shape, e->in[1]);
    mf_value *rows = mf_emit(e, &mf_op_concat, MF_INPUTS(any, length), MF_WITH(MF_INT("axis", 0)));
    mf_value *y = combine(e, &mf_op_reshape, widened(e, 0), rows);
    y = mf_emit(e, &mf_op_rms_normalization, MF_INPUTS(y, widened(e, 1)),
                MF_WITH(MF_FLOAT("epsilon", params->epsilon)));
    y = mf_emit(e, &mf_op_reshape, MF_INPUTS(y, apply(e, &mf_op_shape, e->in[0])),
                MF_WITH(MF_INT("allowzero", 1)));
    e->out[0] = narrowed(e, combine(e, &mf_op_mul, y, apply(e, params->activation, widened(e, 2))));
    return MINFER_OK;
}

#define GATE .domain = MF_DOMAIN_MICROSOFT, .since = 1, .accepts = MF_FLOATS

const mf_op mf_op_linear_attention_gate = {.name = "LinearAttentionGate",
                                           .inputs = {3, 4},
                                           .outputs = {1, 2},
                                           .expand = expand_attention_gate,
                                           GATE};
const mf_op mf_op_gated_add = {
    .name = "GatedAdd", .inputs = {3, 4}, .outputs = {1, 1}, .expand = expand_add, GATE};
const mf_op mf_op_scaled_silu = {.name = "ScaledSiLU",
                                 .inputs = {1, 2},
                                 .outputs = {1, 1},
                                 .params_size = sizeof(float),
                                 .parse = parse_silu,
                                 .expand = expand_silu,
                                 GATE};
const mf_op mf_op_gated_rms_norm = {.name = "GatedRMSNorm",
                                    .inputs = {3, 3},
                                    .outputs = {1, 1},
                                    .params_size = sizeof(norm_params),
                                    .parse = parse_norm,
                                    .expand = expand_norm,
                                    GATE};
