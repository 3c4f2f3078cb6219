/* com.microsoft's CausalConvWithState: the standard one, whose input and state may instead be
 * [batch, tokens, channels...]. */
#include "ops/expand.h"
#include "ops/registry.h"

enum {
    X,
    WEIGHT,
    BIAS,
    PAST
};

static minfer_status parse(mf_parser *parser, void *channels_last) {
    /* ONNX Runtime has these on GPUs only. */
    static const char *const zeros[] = {"state_window", "state_update_capacity", "state_length",
                                        "input_channels", "input_channel_offset"};
    for (size_t i = 0; i < MF_COUNT_OF(zeros); i++)
        mf_need_default(parser, zeros[i], 0);
    mf_need_default(parser, "state_channels_last", -1);
    mf_need_default(parser, "ndim", 1);
    *(bool *)channels_last = mf_attribute_flag(parser, "channels_last", false);
    return MINFER_OK;
}

static mf_value *swap_last_axes(mf_expander *e, mf_value *x) {
    return mf_emit(e, &mf_op_transpose, MF_INPUTS(x),
                   MF_WITH(MF_INTS("perm", MF_INT_LIST(0, 2, 1))));
}

static mf_value *sizes_of(mf_expander *e, mf_value *x, int64_t start, int64_t end) {
    return mf_emit(e, &mf_op_shape, MF_INPUTS(x),
                   MF_WITH(MF_INT("start", start), MF_INT("end", end)));
}

/* Keeps the batch and the tokens, and gives the channels this shape. */
static mf_value *reshape_channels(mf_expander *e, mf_value *x, mf_value *channels) {
    mf_value *shape = mf_emit(e, &mf_op_concat, MF_INPUTS(sizes_of(e, x, 0, 2), channels),
                              MF_WITH(MF_INT("axis", 0)));
    return mf_emit(e, &mf_op_reshape, MF_INPUTS(x, shape), MF_WITH(MF_INT("allowzero", 1)));
}

/* To the standard's [batch, channels, tokens]. */
static mf_value *channels_first(mf_expander *e, mf_value *x) {
    return swap_last_axes(e, reshape_channels(e, x, sizes_of(e, e->in[WEIGHT], 0, 1)));
}

static minfer_status expand(mf_expander *e, const void *channels_last) {
    const bool moves = *(const bool *)channels_last;
    mf_value *x = moves ? channels_first(e, e->in[X]) : e->in[X];
    mf_value *past = moves && e->in[PAST] ? channels_first(e, e->in[PAST]) : e->in[PAST];
    e->node(e, &mf_op_causal_conv_with_state, MF_INPUTS(x, e->in[WEIGHT], e->in[BIAS], past),
            e->operation->attributes, e->out, 2);
    for (size_t i = 0; moves && i < 2; i++)
        e->out[i] = reshape_channels(e, swap_last_axes(e, e->out[i]),
                                     sizes_of(e, e->in[X], 2, MF_MAX_RANK));
    return MINFER_OK;
}

const mf_op mf_op_microsoft_causal_conv_with_state = {
    .name = "CausalConvWithState",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {2, 4},
    .outputs = {2, 3},
    .accepts = MF_FLOATS,
    .params_size = sizeof(bool),
    .parse = parse,
    .expand = expand,
};
