/* DeformConv: each window's displaced taps are sampled into a patch of their own, and the patches
 * tile a larger image. A plain Conv whose stride is the kernel's size does the rest. */
#include "backends/inline.h"
#include "ops/engines/lines.h"
#include "ops/engines/strided.h"
#include "ops/engines/window.h"
#include "ops/expand.h"
#include "ops/image/interpolate.h"
#include "ops/registry.h"

enum {
    /* The samples that are worked out at once. Their taps stay in L1 while each channel is read. */
    BLOCK_SAMPLES = 256,
    NEIGHBOURS = 2, /* of a sample, along each axis */
};

typedef struct deform_params {
    mf_window_attributes window;
    int64_t groups, offset_groups;
} deform_params;

static minfer_status parse(mf_parser *parser, void *data) {
    deform_params *params = data;
    params->groups = mf_attribute_int(parser, "group", 1);
    params->offset_groups = mf_attribute_int(parser, "offset_group", 1);
    MF_REQUIRE(params->offset_groups >= 1, "offset_group must be at least 1");
    return mf_parse_window_lists(parser, &params->window);
}

/* ---- The patches ---- */

enum {
    OFFSETS = 1,
    MASK = 2
};

/* Offsets and masks have some planes for each tap of each group, of a value for each window. */
static minfer_status check_planes(const mf_step *step, size_t index, size_t planes_for_tap) {
    const mf_window *window = step->plan;
    const size_t groups = (size_t)((const deform_params *)step->params)->offset_groups;
    mf_tensor wanted = {0};
    const size_t planes = mf_times(mf_times(groups, mf_window_size(window)), planes_for_tap);
    mf_set_window_output(window, (int64_t)planes, false, &wanted);
    MF_REQUIRE(!step->in[index] || mf_same_shape(step->in[index], &wanted),
               "the %s has the shape %s, and should have %s", index == MASK ? "mask" : "offset",
               mf_shape_text(step->in[index]).text, mf_shape_text(&wanted).text);
    return MINFER_OK;
}

/* Whether a copy of the input gets its channels last, so that a sample's lie side by side. */
static bool moves_channels(const mf_step *step) {
    return step->operation->channels_last_out && !step->operation->channels_last_in;
}

static minfer_status infer(mf_step *step) {
    const deform_params *params = step->params;
    const bool channels_last = step->operation->channels_last_in;
    mf_window *window = step->plan;
    MF_TRY(mf_resolve_window(&params->window, step->in[0], channels_last, NULL, window));
    MF_REQUIRE(window->channels % (uint64_t)params->offset_groups == 0,
               "%zu channels do not divide into %" PRId64 " offset groups", window->channels,
               params->offset_groups);
    MF_TRY(check_planes(step, OFFSETS, (size_t)window->rank));
    MF_TRY(check_planes(step, MASK, 1));
    MF_REQUIRE(mf_window_inputs(window) > 0, "the input has an empty spatial axis");
    mf_window tiled = *window;
    for (size_t axis = 0; axis < MF_WINDOW_AXES; axis++)
        tiled.axes[axis].output = mf_times(tiled.axes[axis].output, tiled.axes[axis].kernel);
    mf_set_window_output(&tiled, window->dims.channels, step->operation->channels_last_out,
                         step->out[0]);
    step->worker_bytes = mf_taps_bytes((size_t)BLOCK_SAMPLES << window->rank);
    step->shared_bytes = moves_channels(step) ? mf_bytes(step->in[0]) : 0;
    return MINFER_OK;
}

/* What lies outside the image counts as zero, and so does a coordinate that is not a number. */
MF_INLINE void find_neighbours(double coordinate, size_t size, size_t *sources, double *weights) {
    const bool near = coordinate > -1 && coordinate < (double)size;
    const int64_t below =
        near ? (int64_t)(coordinate + 1) - 1 : -2; /* truncation rounds that down */
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        const int64_t at = below + (int64_t)i;
        const bool inside = (uint64_t)at < size;
        sources[i] = inside ? (size_t)at : 0;
        weights[i] = inside ? 1 - fabs(coordinate - (double)at) : 0;
    }
}

/* A pixel of the tiled image: on each of its axes, a window and a tap of that. */
typedef struct sample_place {
    size_t windows[MF_WINDOW_AXES], taps[MF_WINDOW_AXES];
} sample_place;

static sample_place locate(const mf_window_axis *axes, size_t rank, size_t sample) {
    sample_place place = {0};
    for (size_t i = rank; i-- > 0;) {
        place.taps[i] = sample % axes[i].kernel;
        place.windows[i] = sample / axes[i].kernel % axes[i].output;
        sample /= axes[i].output * axes[i].kernel;
    }
    return place;
}

MF_INLINE void advance(const mf_window_axis *axes, size_t rank, sample_place *place) {
    for (size_t i = rank; i-- > 0 && ++place->taps[i] == axes[i].kernel;) {
        place->taps[i] = 0;
        if (++place->windows[i] < axes[i].output)
            return;
        place->windows[i] = 0;
    }
}

/* `group` counts through the batch too. */
MF_INLINE void list_taps(const mf_step *step, const mf_taps *taps, size_t first, size_t group,
                         const sample_place *place, size_t rank) {
    const mf_window *window = step->plan;
    const size_t windows = mf_window_outputs(window);
    const mf_window_axis *axes = window->axes + MF_WINDOW_AXES - rank;
    size_t plane = group, position = 0;
    for (size_t i = 0; i < rank; i++) {
        plane = plane * axes[i].kernel + place->taps[i];
        position = position * axes[i].output + place->windows[i];
    }
    const mf_tensor *mask = step->in[MASK];
    size_t sources[MF_WINDOW_AXES][NEIGHBOURS];
    double weights[MF_WINDOW_AXES][NEIGHBOURS];
    for (size_t i = 0; i < rank; i++) {
        const mf_window_axis *axis = &axes[i];
        const size_t padded = place->windows[i] * axis->stride + place->taps[i] * axis->dilation;
        const double offset =
            mf_real_at(step->in[OFFSETS], (plane * rank + i) * windows + position);
        find_neighbours((double)((int64_t)padded - (int64_t)axis->pad_begin) + offset, axis->input,
                        sources[i], weights[i]);
    }
    const double factor = mask ? mf_real_at(mask, plane * windows + position) : 1;
    /* A corner has a bit for each axis, which says which neighbour it takes. */
    const size_t corners = (size_t)1 << rank;
#pragma GCC unroll 4
    for (size_t corner = 0; corner < corners; corner++) {
        size_t source = 0;
        double weight = factor;
        for (size_t i = 0; i < rank; i++) {
            const size_t side = corner >> (rank - 1 - i) & 1;
            source = source * axes[i].input + sources[i][side];
            weight *= weights[i][side];
        }
        mf_set_tap(taps, first + corner, source, weight);
    }
}

MF_INLINE void list_samples(const mf_step *step, mf_taps taps, const mf_bundle *block,
                            size_t rank) {
    const mf_window_axis *axes = ((const mf_window *)step->plan)->axes + MF_WINDOW_AXES - rank;
    sample_place place = locate(axes, rank, block->column);
    for (size_t i = 0; i < block->width; i++, advance(axes, rank, &place))
        list_taps(step, &taps, i << rank, block->outer, &place, rank);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_window *window = step->plan;
    const bool last_out = step->operation->channels_last_out;
    mf_tensor in = *step->in[0];
    if (moves_channels(step)) {
        in = mf_permute_shape(&in, mf_perm_to_channels_last(in.rank));
        in.dtype = step->in[0]->dtype;
        in.data = step->shared;
        mf_transpose_matrices(step->kernels, mf_dtype_size(in.dtype),
                              (const int64_t[]){in.dims[0], (int64_t)window->channels,
                                                (int64_t)mf_window_inputs(window)},
                              step->in[0]->data, in.data, worker);
        mf_barrier(worker);
    }
    const size_t groups = (size_t)((const deform_params *)step->params)->offset_groups;
    const size_t channels = window->channels / groups, each = (size_t)1 << window->rank;
    const size_t samples = mf_window_outputs(window) * mf_window_size(window);
    const mf_taps taps = mf_taps_in(worker->scratch, step->in[0]->dtype, BLOCK_SAMPLES * each);
    mf_range rest = mf_share(worker, window->batch * groups * samples);
    for (mf_bundle block; mf_next_bundle(&rest, samples, BLOCK_SAMPLES, &block);) {
        if (window->rank == 2) /* a constant, for the compiler to unroll the loops over the axes */
            list_samples(step, taps, &block, 2);
        else
            list_samples(step, taps, &block, (size_t)window->rank);
        const size_t image = block.outer / groups, channel = block.outer % groups * channels;
        mf_blend_pixels(
            step->kernels, &taps, each,
            mf_image_at(&in, last_out || step->operation->channels_last_in, image, channel, 0),
            mf_image_at(step->out[0], last_out, image, channel, block.column), channels,
            block.width);
    }
    return MINFER_OK;
}

const mf_op mf_op_deformed_patches = {
    .name = "DeformedPatches",
    .domain = MF_DOMAIN_INTERNAL,
    .since = 1,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .computes = MF_REALS,
    .params_size = sizeof(deform_params),
    .plan_size = sizeof(mf_window),
    .parse = parse,
    .infer = infer,
    .run = run,
};

/* ---- The operator ---- */

static minfer_status find_kernel(const mf_window_attributes *window, const mf_tensor *weights,
                                 mf_ints *kernel) {
    *kernel = (mf_ints){window->kernel, (size_t)window->rank};
    if (window->kernel[0] > 0)
        return MINFER_OK;
    bool known = weights->rank > 2;
    for (int axis = 2; axis < weights->rank; axis++)
        known &= weights->dims[axis] > 0;
    if (!known)
        return MF_UNSUPPORTED("kernel_shape is needed where the weights' shape is not fixed");
    *kernel = (mf_ints){weights->dims + 2, (size_t)weights->rank - 2};
    return MINFER_OK;
}

static minfer_status expand(mf_expander *e, const void *data) {
    const deform_params *params = data;
    const mf_window_attributes *window = &params->window;
    mf_value *x = e->in[0], *weights = e->in[1], *offsets = e->in[2], *bias = e->in[3];
    mf_ints kernel;
    MF_TRY(find_kernel(window, e->describe(weights), &kernel));
    const size_t rank = (size_t)window->rank;
    int64_t pads[2 * MF_WINDOW_AXES];
    for (size_t axis = 0; axis < rank; axis++) {
        pads[axis] = window->pads_begin[axis];
        pads[rank + axis] = window->pads_end[axis];
    }
    mf_value *patches = mf_emit(e, &mf_op_deformed_patches, MF_INPUTS(x, offsets, e->in[4]),
                                MF_WITH(MF_INTS("kernel_shape", kernel),
                                        MF_INTS("strides", ((mf_ints){window->strides, rank})),
                                        MF_INTS("dilations", ((mf_ints){window->dilations, rank})),
                                        MF_INTS("pads", ((mf_ints){pads, 2 * rank})),
                                        MF_INT("offset_group", params->offset_groups)));
    e->out[0] = mf_emit(e, &mf_op_conv, MF_INPUTS(patches, weights, bias),
                        MF_WITH(MF_INTS("kernel_shape", kernel), MF_INTS("strides", kernel),
                                MF_INT("group", params->groups)));
    return MINFER_OK;
}

const mf_op mf_op_deform_conv = {
    .name = "DeformConv",
    .since = 19,
    .inputs = {3, 5},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK,
    .accepts = MF_FLOATS,
    .params_size = sizeof(deform_params),
    .parse = parse,
    .expand = expand,
};
