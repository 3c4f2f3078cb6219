/* A detector's neck enlarges a coarse image, joins it to a fine one, and mixes the channels with a
 * 1x1 convolution. Both steps are linear, so the coarse part can be mixed while it is still small:
 *
 *     Conv(Concat(Resize(a), b), w) = Resize(Conv(a, w_a)) + Conv(b, w_b)
 *
 * That spares the Concat and most of a's arithmetic, and the sum becomes a residual. */
#include "graph/passes/lower/upsampling.h"

#include "ops/conv/conv.h"
#include "ops/image/resize.h"
#include "ops/shape/shape.h"

static bool only_mixes_channels(const mf_node *node) {
    const mf_conv_params *params = node->operation.params;
    const mf_value *weights = node->in[MF_CONV_WEIGHTS];
    return mf_is_constant(weights) && mf_is_float32(weights) && weights->tensor.rank == 4 &&
           weights->tensor.dims[2] == 1 && weights->tensor.dims[3] == 1 && params->groups == 1 &&
           mf_window_is_pointwise(&params->window);
}

/* Whether it is a Resize that would do the same to any number of channels, and makes more pixels.
 */
static bool enlarges(const mf_node *node) {
    const mf_tensor *by = node ? mf_resize_scales(MF_STEP_OF(node)) : NULL;
    return by && mf_count(by) == 4 && node->in[0]->tensor.rank == 4 && mf_read_float(by, 1) == 1 &&
           mf_read_float(by, 2) * mf_read_float(by, 3) >= 2;
}

/* The rule's convolution of one part, whose channels start at `first`. */
static mf_value *convolve_part(mf_rewriter *r, mf_value *part, int64_t first, mf_value *bias) {
    const int64_t axis = 1, end = first + part->tensor.dims[1];
    mf_value *weights = mf_make(r, &mf_op_slice,
                                MF_INPUTS(r->node->in[MF_CONV_WEIGHTS], mf_make_ints(r, &first, 1),
                                          mf_make_ints(r, &end, 1), mf_make_ints(r, &axis, 1)),
                                NULL);
    return mf_make_like(r, r->node,
                        MF_INPUTS(part, weights, bias, mf_input(r->node, MF_CONV_SCALE)));
}

static bool differ_only_in_channels(const mf_tensor *a, const mf_tensor *b, int channels) {
    for (int axis = 0; axis < 4; axis++)
        if (axis != channels && a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

/* The Add would broadcast a batch or a side of 1, which the Concat refuses. */
static minfer_status check_joinable(const mf_step *step) {
    const mf_tensor *enlarged = step->in[0], *fine = step->in[1];
    const bool last = step->operation->channels_last_in;
    const int height = mf_stored_axis(last, 2, 4);
    MF_REQUIRE(differ_only_in_channels(enlarged, fine, mf_stored_axis(last, 1, 4)),
               "cannot join %s and a batch of %" PRId64 " images of %" PRId64 "x%" PRId64
               " along axis 1",
               mf_shape_text(fine).text, enlarged->dims[0], enlarged->dims[height],
               enlarged->dims[height + 1]);
    return MINFER_OK;
}

static void convolve_before_enlarging(mf_rewriter *r, mf_node *node) {
    const mf_node *join =
        mf_is(node, &mf_op_fused_conv) ? mf_producer(node->in[0], &mf_op_concat) : NULL;
    if (!join || join->in_count != 2 || mf_axis_of(join, 4) != 1 || !only_mixes_channels(node) ||
        node->operation.exact)
        return;
    const size_t side = !enlarges(mf_single_use_producer(join->in[0], &mf_op_resize));
    const mf_node *resize = mf_single_use_producer(join->in[side], &mf_op_resize);
    mf_value *fine = join->in[1 - side];
    if (!enlarges(resize) || fine->tensor.rank != 4)
        return;
    const int64_t *filter = node->in[MF_CONV_WEIGHTS]->tensor.dims;
    const int64_t coarse_channels = resize->in[0]->tensor.dims[1],
                  fine_channels = fine->tensor.dims[1];
    /* Where the convolution adds many channels, enlarging those would cost what was saved. */
    if (coarse_channels <= 0 || fine_channels <= 0 ||
        coarse_channels + fine_channels != filter[1] || filter[0] > 2 * coarse_channels)
        return;
    mf_value *coarse = convolve_part(r, resize->in[0], side == 0 ? 0 : fine_channels, NULL);
    coarse = mf_make_like(r, resize, MF_INPUTS(coarse, mf_input(resize, 1), mf_input(resize, 2)));
    r->origin = &join->operation.origin;
    if (coarse && !differ_only_in_channels(&coarse->tensor, &fine->tensor, 1))
        coarse =
            mf_make(r, &mf_op_guard, MF_INPUTS(coarse, fine), &(mf_guard_params){check_joinable});
    fine = convolve_part(r, fine, side == 0 ? coarse_channels : 0, mf_input(node, MF_CONV_BIAS));
    mf_replace_node(r, mf_make(r, &mf_op_add, MF_INPUTS(coarse, fine), NULL));
}

minfer_status mf_postpone_upsampling(mf_compiler *compiler, mf_graph *graph) {
    return mf_apply_rules(compiler, graph,
                          MF_RULES(convolve_before_enlarging, mf_reverse_grouped_transposed));
}
