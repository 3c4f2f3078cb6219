/* DepthToSpace and SpaceToDepth: each square block of pixels becomes channels, or comes from them.
 */
#include "ops/engines/strided.h"
#include "ops/movement/movement.h"
#include "ops/registry.h"

static minfer_status parse(mf_parser *parser, void *data) {
    mf_block_params *params = data;
    mf_need_attribute(parser, "blocksize");
    params->size = mf_attribute_int(parser, "blocksize", 1);
    params->channel_first = mf_attribute_choice(parser, "mode", MF_CHOICES("DCR", "CRD")) == 1;
    MF_REQUIRE(params->size >= 1 && params->size <= INT32_MAX, "blocksize cannot be %" PRId64,
               params->size);
    return MINFER_OK;
}

enum {
    BATCH,
    CHANNEL,
    ROW,
    COLUMN,
    BLOCK_ROW,
    BLOCK_COLUMN,
    AXES
};

/* The order in which a tensor stores the six axes. */
static const int *axis_order(const mf_step *step, bool channels_last, bool deep) {
    static const int orders[2][3][AXES] = {
        {{BATCH, CHANNEL, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN},
         {BATCH, BLOCK_ROW, BLOCK_COLUMN, CHANNEL, ROW, COLUMN},
         {BATCH, CHANNEL, BLOCK_ROW, BLOCK_COLUMN, ROW, COLUMN}},
        {{BATCH, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN, CHANNEL},
         {BATCH, ROW, COLUMN, BLOCK_ROW, BLOCK_COLUMN, CHANNEL},
         {BATCH, ROW, COLUMN, CHANNEL, BLOCK_ROW, BLOCK_COLUMN}},
    };
    const bool channel_first = ((const mf_block_params *)step->params)->channel_first;
    return orders[channels_last][deep ? 1 + channel_first : 0];
}

static void find_strides(const int *order, const int64_t sizes[AXES], ptrdiff_t strides[AXES]) {
    ptrdiff_t stride = 1;
    for (int i = AXES - 1; i >= 0; i--) {
        strides[order[i]] = stride;
        stride *= (ptrdiff_t)sizes[order[i]];
    }
}

static void plan_copy(mf_step *step, const int64_t sizes[AXES], bool from_depth) {
    /* Where the layout changes, all channels of a row are written while that row is in the cache.
     */
    static const int by_rows[AXES] = {BATCH, ROW, CHANNEL, BLOCK_ROW, COLUMN, BLOCK_COLUMN};
    const bool last_in = step->operation->channels_last_in,
               last_out = step->operation->channels_last_out;
    const int *to = axis_order(step, last_out, !from_depth),
              *loops = last_in == last_out ? to : by_rows;
    ptrdiff_t in[AXES], out[AXES];
    find_strides(axis_order(step, last_in, from_depth), sizes, in);
    find_strides(to, sizes, out);
    mf_strided_begin(step->plan, mf_dtype_size(step->in[0]->dtype));
    for (int i = 0; i < AXES; i++)
        mf_strided_axis(step->plan, (size_t)sizes[loops[i]], in[loops[i]], out[loops[i]]);
}

static minfer_status infer(mf_step *step) {
    const bool from_depth = step->operation->op == &mf_op_depth_to_space;
    const int64_t block = ((const mf_block_params *)step->params)->size;
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    MF_TRY(mf_check_rank(step, 0, 4, 4));
    mf_copy_shape(out, in);
    int64_t sizes[AXES] = {in->dims[0], [BLOCK_ROW] = block, [BLOCK_COLUMN] = block};
    for (int axis = CHANNEL; axis <= COLUMN; axis++) {
        const int stored = mf_stored_axis(step->operation->channels_last_in, axis, 4);
        const int64_t size = in->dims[stored], factor = axis == CHANNEL ? block * block : block;
        const bool shrinks = (axis == CHANNEL) == from_depth;
        MF_REQUIRE(!shrinks || size < 0 || size % factor == 0,
                   "a dimension of %" PRId64 " does not divide into blocks of %" PRId64, size,
                   factor);
        int64_t *result = &out->dims[mf_stored_axis(step->operation->channels_last_out, axis, 4)];
        *result = shrinks ? mf_scale_dim(size, 1, factor) : mf_scale_dim(size, factor, 1);
        sizes[axis] = shrinks ? *result : size;
    }
    if (step->symbolic)
        return MINFER_OK;
    MF_TRY(mf_check_shape(out));
    if (mf_count(out) > 0)
        plan_copy(step, sizes, from_depth);
    return MINFER_OK;
}

#define BLOCKS                                                                                     \
    .since = 1, .inputs = {1, 1}, .outputs = {1, 1}, .flags = MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,   \
    .layout = MF_LAYOUT_FOLLOWS, .params_size = sizeof(mf_block_params),                           \
    .plan_size = sizeof(mf_strided), .parse = parse, .infer = infer, .plan = mf_plan_strided,      \
    .run = mf_run_strided

const mf_op mf_op_depth_to_space = {.name = "DepthToSpace", BLOCKS};
const mf_op mf_op_space_to_depth = {.name = "SpaceToDepth", BLOCKS};
