/* com.microsoft's norms of a sum: of a skip connection, and of embeddings. */
#include "ops/expand.h"
#include "ops/registry.h"

static minfer_status parse(mf_parser *parser, void *epsilon) {
    *(float *)epsilon = mf_attribute_float(parser, "epsilon", 1e-12F);
    return MINFER_OK;
}

static minfer_status parse_embed(mf_parser *parser, void *epsilon) {
    mf_ignore_attribute(parser, "mask_index_type"); /* a hint for shape inference */
    return parse(parser, epsilon);
}

/* `b` may be absent. */
static mf_value *add(mf_expander *e, mf_value *a, mf_value *b) {
    return b ? mf_emit(e, &mf_op_add, MF_INPUTS(a, b), MF_PLAIN) : a;
}

/* x, skip, scale, [shift,] bias -> y, mean, inverse deviation, sum */
static minfer_status expand_skip(mf_expander *e, const void *epsilon) {
    const bool centers = e->operation->op == &mf_op_skip_layer_normalization;
    const mf_attributes attributes = MF_WITH(MF_FLOAT("epsilon", *(const float *)epsilon));
    mf_value *sum = add(e, add(e, e->in[0], e->in[centers ? 4 : 3]), e->in[1]);
    if (centers) {
        e->node(e, &mf_op_layer_normalization, MF_INPUTS(sum, e->in[2], e->in[3]), attributes,
                e->out,
                mf_wants(e, 2)   ? 3
                : mf_wants(e, 1) ? 2
                                 : 1);
    } else if (mf_wants(e, 1) || mf_wants(e, 2)) {
        mf_value *out[2];
        e->node(e, &mf_op_simplified_layer_normalization, MF_INPUTS(sum, e->in[2]), attributes, out,
                2);
        e->out[0] = out[0];
        e->out[2] = out[1];
        /* This norm takes the mean to be zero. */
        mf_value *shape = mf_emit(e, &mf_op_shape, MF_INPUTS(out[1]), MF_PLAIN);
        e->out[1] = mf_emit(e, &mf_op_constant_of_shape, MF_INPUTS(shape), MF_PLAIN);
    } else {
        e->out[0] = mf_emit(e, &mf_op_rms_normalization, MF_INPUTS(sum, e->in[2]), attributes);
    }
    if (mf_wants(e, 3))
        e->out[3] = sum;
    return MINFER_OK;
}

enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    SCALE,
    SHIFT,
    MASK,
    POSITION_IDS,
    EMBED_INPUTS
};

static mf_value *look_up(mf_expander *e, size_t table, size_t ids) {
    return mf_emit(e, &mf_op_gather, MF_INPUTS(e->in[table], e->in[ids]), MF_PLAIN);
}

static mf_value *size_of_ids(mf_expander *e, int64_t axis) {
    return mf_emit(e, &mf_op_shape, MF_INPUTS(e->in[WORD_IDS]),
                   MF_WITH(MF_INT("start", axis), MF_INT("end", axis + 1)));
}

/* Each item's count of tokens whose mask is 1, or zeros if there is no mask. */
static mf_value *count_tokens(mf_expander *e) {
    if (!e->in[MASK])
        return mf_emit(e, &mf_op_expand,
                       MF_INPUTS(mf_emit_scalar(e, MINFER_INT32, 0), size_of_ids(e, 0)), MF_PLAIN);
    mf_value *one = mf_emit_scalar(e, e->describe(e->in[MASK])->dtype, 1);
    mf_value *kept = mf_emit(e, &mf_op_equal, MF_INPUTS(e->in[MASK], one), MF_PLAIN);
    kept = mf_emit_cast(e, kept, MINFER_INT32);
    return mf_emit(e, &mf_op_reduce_sum, MF_INPUTS(kept, mf_emit_ints(e, MF_INT_LIST(1))),
                   MF_WITH(MF_INT("keepdims", 0)));
}

static minfer_status expand_embed(mf_expander *e, const void *epsilon) {
    MF_REQUIRE(e->in[WORDS] && e->in[POSITIONS] && e->in[SCALE],
               "the word and position embeddings, and gamma, must be given");
    MF_REQUIRE(!e->in[SEGMENT_IDS] || e->in[SEGMENTS], "the segments have no embeddings");
    mf_value *positions = e->in[POSITION_IDS]
                              ? look_up(e, POSITIONS, POSITION_IDS)
                              : mf_emit(e, &mf_op_slice,
                                        MF_INPUTS(e->in[POSITIONS], mf_emit_ints(e, MF_INT_LIST(0)),
                                                  size_of_ids(e, 1)),
                                        MF_PLAIN);
    mf_value *sum = add(e, look_up(e, WORDS, WORD_IDS), positions);
    if (e->in[SEGMENT_IDS])
        sum = add(e, sum, look_up(e, SEGMENTS, SEGMENT_IDS));
    e->out[0] = mf_emit(e, &mf_op_layer_normalization, MF_INPUTS(sum, e->in[SCALE], e->in[SHIFT]),
                        MF_WITH(MF_FLOAT("epsilon", *(const float *)epsilon)));
    if (mf_wants(e, 1))
        e->out[1] = count_tokens(e);
    if (mf_wants(e, 2))
        e->out[2] = sum;
    return MINFER_OK;
}

#define NORM .domain = MF_DOMAIN_MICROSOFT, .since = 1, .params_size = sizeof(float)

const mf_op mf_op_skip_layer_normalization = {.name = "SkipLayerNormalization",
                                              .inputs = {3, 5},
                                              .outputs = {1, 4},
                                              .parse = parse,
                                              .expand = expand_skip,
                                              NORM};
const mf_op mf_op_skip_simplified_layer_normalization = {.name = "SkipSimplifiedLayerNormalization",
                                                         .inputs = {3, 4},
                                                         .outputs = {1, 4},
                                                         .parse = parse,
                                                         .expand = expand_skip,
                                                         NORM};
const mf_op mf_op_embed_layer_normalization = {.name = "EmbedLayerNormalization",
                                               .inputs = {1, EMBED_INPUTS},
                                               .outputs = {1, 3},
                                               .parse = parse_embed,
                                               .expand = expand_embed,
                                               NORM};
