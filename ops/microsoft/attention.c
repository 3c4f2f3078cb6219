/* The operators that are MultiHeadAttention in another form: Attention, which first projects its
 * input to queries, keys and values, and DecoderMaskedMultiHeadAttention. */
#include "ops/microsoft/attention.h"

#include "ops/registry.h"

/* Places among MultiHeadAttention's inputs and outputs. */
enum {
    QUERY = 0,
    PADDING = 4,
    SCORE_BIAS,
    PAST_KEY,
    INPUTS = PAST_KEY + 2,
    PRESENT_KEY = 1,
    PRESENT_VALUE,
};

void mf_attend_to_projected(mf_expander *e, mf_projected given) {
    mf_value *out[3] = {0};
    mf_value *in[INPUTS] = {
        [QUERY] = given.projection, [PADDING] = given.padding, [SCORE_BIAS] = given.score_bias};
    for (int i = 0; given.past && i < 2; i++)
        in[PAST_KEY + i] = mf_emit(
            e, &mf_op_gather, MF_INPUTS(given.past, mf_emit_scalar(e, MINFER_INT64, i)), MF_PLAIN);
    const bool present = mf_wants(e, 1);
    e->node(e, &mf_op_projected_attention, (mf_values){in, INPUTS}, e->operation->attributes, out,
            present ? 3 : 1);
    e->out[0] = out[0];
    if (!present)
        return;
    for (int i = PRESENT_KEY; i <= PRESENT_VALUE; i++)
        out[i] = mf_emit(e, &mf_op_unsqueeze, MF_INPUTS(out[i], mf_emit_ints(e, MF_INT_LIST(0))),
                         MF_PLAIN);
    e->out[1] = mf_emit(e, &mf_op_concat, MF_INPUTS(out[PRESENT_KEY], out[PRESENT_VALUE]),
                        MF_WITH(MF_INT("axis", 0)));
}

/* x, weights, bias, padding, past and the scores' bias */
static minfer_status expand_projected(mf_expander *e, const void *params) {
    (void)params;
    mf_value *projection = mf_emit(e, &mf_op_matmul, MF_INPUTS(e->in[0], e->in[1]), MF_PLAIN);
    if (e->in[2])
        projection = mf_emit(e, &mf_op_add, MF_INPUTS(projection, e->in[2]), MF_PLAIN);
    mf_attend_to_projected(e, (mf_projected){projection, e->in[3], e->in[4], e->in[5]});
    return MINFER_OK;
}

const mf_op mf_op_microsoft_attention = {
    .name = "Attention",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {2, 7},
    .outputs = {1, 2},
    .accepts = MF_FLOATS,
    .expand = expand_projected,
};

/* Whether there are shared buffers and scores follows from the inputs and outputs. */
static minfer_status parse_decoder(mf_parser *parser, void *params) {
    (void)params;
    mf_ignore_attribute(parser, "past_present_share_buffer");
    mf_ignore_attribute(parser, "output_qk");
    return MINFER_OK;
}

/* query, key, value, padding, the scores' bias, past key, past value, the past's length, the number
 * of beams, their indirection and bias */
static minfer_status expand_decoder(mf_expander *e, const void *params) {
    (void)params;
    mf_value *const *in = e->in;
    e->node(e, &mf_op_multi_head_attention,
            MF_INPUTS(in[0], in[1], in[2], in[10], in[3], in[4], in[5], in[6], in[7], in[9]),
            e->operation->attributes, e->out, e->out_count);
    return MINFER_OK;
}

const mf_op mf_op_decoder_masked_multi_head_attention = {
    .name = "DecoderMaskedMultiHeadAttention",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {1, 11},
    .outputs = {1, 4},
    .accepts = MF_FLOATS,
    .parse = parse_decoder,
    .expand = expand_decoder,
};
