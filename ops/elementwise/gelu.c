/* Gelu, and its older relatives in com.microsoft, which are spelled out in standard operators. */
#include "ops/engines/unary.h"
#include "ops/expand.h"
#include "ops/registry.h"

#include <math.h>

static double gelu(double x) {
    return x * erfc(-x * M_SQRT1_2) / 2;
}

static double gelu_tanh(double x) {
    return x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x))) / 2;
}

static minfer_status parse(mf_parser *parser, void *params) {
    static const mf_function forms[] = {{MF_UNARY_GELU, .plain = gelu},
                                        {MF_UNARY_GELU_TANH, .plain = gelu_tanh}};
    *(mf_function *)params =
        forms[mf_attribute_choice(parser, "approximate", MF_CHOICES("none", "tanh"))];
    return MINFER_OK;
}

const mf_op mf_op_gelu = {
    .name = "Gelu",
    .since = 20,
    .accepts = MF_FLOATS,
    .parse = parse,
    MF_FUNCTION_HOOKS,
};

static minfer_status expand(mf_expander *e, const void *params) {
    (void)params;
    const char *approximate = e->operation->op->variant;
    mf_value *x = e->in[0];
    if (e->in_count > 1 && e->in[1])
        x = mf_emit(e, &mf_op_add, MF_INPUTS(x, e->in[1]), MF_PLAIN);
    e->out[0] =
        mf_emit(e, &mf_op_gelu, MF_INPUTS(x), MF_WITH(MF_STRING("approximate", approximate)));
    return MINFER_OK;
}

#define RELATIVE(name_, least, most, approximate)                                                  \
    {                                                                                              \
        .name = (name_), .domain = MF_DOMAIN_MICROSOFT, .since = 1, .inputs = {least, most},       \
        .outputs = {1, 1}, .flags = MF_OP_ONE_TYPE, .accepts = MF_FLOATS,                          \
        .variant = (approximate), .expand = expand                                                 \
    }

const mf_op mf_op_microsoft_gelu = RELATIVE("Gelu", 1, 1, "none");
const mf_op mf_op_bias_gelu = RELATIVE("BiasGelu", 2, 2, "none");
const mf_op mf_op_fast_gelu = RELATIVE("FastGelu", 1, 2, "tanh");

/* QuickGelu is Swish with another default. */
static minfer_status parse_quick(mf_parser *parser, void *params) {
    mf_function *function = params;
    *function = *(const mf_function *)mf_op_swish.variant;
    function->alpha = mf_attribute_float(parser, "alpha", 1.702F);
    return MINFER_OK;
}

const mf_op mf_op_quick_gelu = {
    .name = "QuickGelu",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .accepts = MF_FLOATS,
    .parse = parse_quick,
    MF_FUNCTION_HOOKS,
};
