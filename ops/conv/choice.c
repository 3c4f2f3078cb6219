/* Chooses the method of a float convolution, and packs constant weights for it.
 *
 * Direct and Winograd convolution are compared by a model of their costs, in vector FMAs. The model
 * knows nothing of the threads, so that results do not depend on their number. */
#include "ops/conv/shell.h"

#include "backends/precision.h"
#include "ops/engines/weights.h"

#include <math.h>
#include <string.h>

enum {
    /* Where the size of an image is dynamic, the method is chosen for a usual one. Networks halve
     * an image's side as they double its channels, so the side is taken to be this over the
     * channels, within the bounds that follow. */
    SIDE_TIMES_CHANNELS = 8192,
    SHORTEST_SIDE = 14,
    LONGEST_SIDE = 112,
    PLANES = 8, /* of an image of three axes */
};

mf_filter mf_describe_filter(const mf_kernels *kernels, const mf_tensor *weights, size_t groups) {
    mf_filter filter = {.kernels = kernels,
                        .method = &mf_direct_method,
                        .ukernel = &kernels->gemm.f32,
                        .weights = *weights,
                        .groups = groups,
                        .inputs = (size_t)weights->dims[1],
                        .outputs = (size_t)weights->dims[0] / groups,
                        .taps = mf_span(weights, 2, weights->rank)};
    if (filter.inputs == 1 && filter.outputs == 1 && groups > 1)
        filter.method = &mf_depthwise_method;
    return filter;
}

static size_t size_or(const mf_tensor *image, bool channels_last, int axis, size_t otherwise) {
    const int64_t size =
        axis < image->rank ? image->dims[mf_stored_axis(channels_last, axis, image->rank)] : 0;
    return size > 0 ? (size_t)size : otherwise;
}

mf_image_size mf_likely_size(const mf_tensor *image, bool channels_last, size_t channels) {
    const size_t side = mf_max(SHORTEST_SIDE, mf_min(SIDE_TIMES_CHANNELS / channels, LONGEST_SIDE));
    const size_t batch = size_or(image, channels_last, 0, 1);
    if (image->rank == 3)
        return (mf_image_size){batch, 1, size_or(image, channels_last, 2, side * side)};
    return (mf_image_size){
        image->rank == 5 ? mf_times(batch, size_or(image, channels_last, 2, PLANES)) : batch,
        size_or(image, channels_last, image->rank == 5 ? 3 : 2, side),
        size_or(image, channels_last, image->rank == 5 ? 4 : 3, side)};
}

enum {
    /* A layer that costs less is too small to matter, and keeps direct convolution's last digit. */
    SMALLEST_LAYER = 100000,
    /* Winograd takes more memory, so it must cost less than this share, in per cent. */
    WORTH_IT = 85,
    /* The weights of a layer on a video, or on a signal of unknown length, may grow by no more.
     * The wide layers of such networks hold most of the weights, but take little of the time. */
    MOST_GROWTH_BYTES = 2 << 20,
};

static double vectors_of(const mf_filter *filter, size_t channels) {
    return (double)mf_divide_up(channels, filter->ukernel->lanes);
}

static double cost_of(const mf_filter *filter, mf_tunable what) {
    return (double)filter->kernels->tuning[what];
}

/* The cost of `rows` rows by all of a group's output channels. For each vector of weights, reading
 * it and the arithmetic on it overlap, so the shorter of the two counts only half. */
static double gemm_cost(const mf_filter *filter, double rows, size_t depth) {
    const double fetch = cost_of(filter, MF_COST_WEIGHT) * (double)filter->ukernel->lanes;
    const double time = rows > fetch ? rows + fetch / 2 : fetch + rows / 2;
    return fmax(vectors_of(filter, filter->outputs), cost_of(filter, MF_COST_LONE_VECTOR) / 100) *
           ((double)depth * time + cost_of(filter, MF_COST_SUM) * rows);
}

static double tile_count(const mf_decomposition *decomposition, mf_image_size size) {
    return (double)size.batch *
           (double)mf_run_count(mf_output_tiles(decomposition, 0, size.height)) *
           (double)mf_run_count(mf_output_tiles(decomposition, 1, size.width));
}

static double winograd_cost(const mf_filter *filter, const mf_decomposition *decomposition,
                            mf_image_size size) {
    const mf_winograd_form form = decomposition->form;
    const double tiles = tile_count(decomposition, size);
    const size_t subfilters = mf_subfilter_count(decomposition);
    const double points = (double)mf_point_count(decomposition);
    const int axes = (form.down.points > 1) + (form.across.points > 1);
    const double calls = (double)(subfilters + mf_panel_count(filter->ukernel, filter->outputs));
    const double vectors = (double)subfilters * vectors_of(filter, filter->inputs) +
                           vectors_of(filter, filter->outputs);
    return points * gemm_cost(filter, tiles, subfilters * filter->inputs) +
           tiles * (calls * cost_of(filter, MF_COST_TRANSFORM_CALL) +
                    vectors * points *
                        (axes * cost_of(filter, MF_COST_TRANSFORM_AXIS) +
                         cost_of(filter, MF_COST_TRANSFORM_MOVE)));
}

/* What Winograd's method has to beat. */
typedef struct rival {
    double speed;      /* of the direct method's microkernel, over float32's */
    double share;      /* of the taps that it multiplies */
    size_t most_bytes; /* for the packed weights */
} rival;

/* Changes a direct filter to Winograd's method if that is faster for outputs of this size.
 * `decomposition` has the filter's geometry and no form yet. */
static void choose_winograd_form(mf_filter *filter, mf_decomposition decomposition,
                                 mf_image_size size, rival against) {
#define FORM(down_points, down_outputs, across_points, across_outputs, name)                       \
    {{{down_points, down_outputs}, {across_points, across_outputs}}, name, name " paired"},
    static const struct {
        mf_winograd_form form;
        const char *name, *paired_name;
    } forms[] = {MF_WINOGRAD_FORMS(FORM)};
    const double pixels = (double)size.batch * (double)size.height * (double)size.width;
    const double copied =
        pixels * (double)(mf_min(decomposition.stride[0], decomposition.kernel[0]) *
                          mf_min(decomposition.stride[1], decomposition.kernel[1]));
    const double direct =
        gemm_cost(filter, pixels * against.share, filter->taps * filter->inputs) +
        copied * vectors_of(filter, filter->inputs) * cost_of(filter, MF_COST_COPY);
    if (filter->taps == 1 || filter->taps > MF_STAGED_TAPS ||
        direct * (double)filter->groups < SMALLEST_LAYER)
        return;
    double least = direct / against.speed * WORTH_IT / 100;
    for (size_t i = 0; i < MF_COUNT_OF(forms); i++) {
        decomposition.form = forms[i].form;
        decomposition.name = forms[i].name;
        decomposition.paired_name = forms[i].paired_name;
        const double cost = winograd_cost(filter, &decomposition, size);
        mf_filter candidate = *filter;
        candidate.decomposition = decomposition;
        if (cost < least && mf_winograd_bytes(&candidate) <= against.most_bytes) {
            least = cost;
            filter->method = &mf_winograd_method;
            filter->decomposition = decomposition;
        }
    }
}

/* Winograd's method transforms the last two axes. Each may have a stride or a dilation, not both.
 */
static void consider_winograd(const mf_packer *packer, const mf_window_attributes *window,
                              mf_filter *filter, rival against) {
    const mf_tensor *weights = &filter->weights;
    const int rank = weights->rank;
    const mf_tensor *x = packer->in[0]->rank == rank ? packer->in[0] : &(mf_tensor){.rank = rank};
    const bool deep = rank == 5, last = packer->operation->channels_last_in;
    mf_decomposition decomposition = {.kernel = {1, 1},
                                      .stride = {1, 1},
                                      .dilation = {1, 1},
                                      .planes = deep ? (size_t)weights->dims[2] : 1};
    for (int axis = deep; axis < rank - 2; axis++) {
        if (window->dilations[axis] > 1 && window->strides[axis] > 1)
            return;
        const int side = axis + 4 - rank;
        decomposition.kernel[side] = (size_t)weights->dims[2 + axis];
        decomposition.stride[side] = (size_t)window->strides[axis];
        decomposition.dilation[side] = (size_t)window->dilations[axis];
    }
    mf_image_size size = mf_likely_size(x, last, (size_t)weights->dims[0]);
    size.batch = mf_divide_up(size.batch, deep ? (size_t)window->strides[0] : 1);
    size.height = mf_divide_up(size.height, decomposition.stride[0]);
    size.width = mf_divide_up(size.width, decomposition.stride[1]);
    if (deep || (rank == 3 && size_or(x, last, 2, 0) == 0))
        against.most_bytes = mf_direct_bytes(filter) + MOST_GROWTH_BYTES;
    if (against.speed == 1)
        against.speed = fmax(mf_planar_speed(filter, size.width, decomposition.stride[1]), 1);
    choose_winograd_form(filter, decomposition, size, against);
    if (filter->method != &mf_winograd_method)
        return;
    const size_t tiles = (size_t)fmin(tile_count(&filter->decomposition, size), INT32_MAX);
    const size_t depth = mf_subfilter_count(&filter->decomposition) * filter->inputs;
    if (mf_pairing_pays(packer, tiles, depth, filter->outputs) &&
        depth * filter->outputs >= filter->kernels->tuning[MF_TUNE_PAIRED_POINT_WEIGHTS])
        filter->ukernel = &filter->kernels->gemm.paired;
}

/* The share of the taps that the direct method will multiply, or 1 if the image's size is dynamic.
 */
static double likely_share(const mf_packer *packer, const mf_window_attributes *attributes,
                           const mf_filter *filter) {
    mf_tensor image = *packer->in[0];
    image.dims[0] = 1;
    mf_window window;
    return image.rank == filter->weights.rank && mf_shape_is_known(&image) &&
                   packer->operation->channels_last_in &&
                   mf_resolve_window(attributes, &image, true, filter->weights.dims + 2, &window) ==
                       MINFER_OK
               ? mf_share_of_taps(filter, &window)
               : 1;
}

/* For the direct method. Pairing copies each row of the filter's window, which must repay that by
 * itself. A dilated filter would lose the skipping of the taps that lie in the padding. */
static bool gains_from_pairing(const mf_packer *packer, const mf_window_attributes *window,
                               const mf_filter *filter) {
    const mf_tensor *x = packer->in[0];
    size_t pixels =
        mf_shape_is_known(x) ? mf_count(x) / (filter->inputs * filter->groups) : SIZE_MAX;
    for (int axis = 0; axis < filter->weights.rank - 2; axis++) {
        if (window->dilations[axis] > 1)
            return false;
        pixels /= (size_t)window->strides[axis];
    }
    return mf_pairing_pays(packer, pixels,
                           (size_t)filter->weights.dims[filter->weights.rank - 1] * filter->inputs,
                           filter->outputs);
}

/* Between tensors in ONNX's order, narrow groups are quicker planar than merged. */
static bool stays_planar(const mf_packer *packer, const mf_window_attributes *window,
                         const mf_filter *filter) {
    const int rank = filter->weights.rank;
    return !packer->operation->channels_last_in && !packer->operation->channels_last_out &&
           mf_planar_speed(filter, size_or(packer->in[0], false, rank - 1, 0),
                           (size_t)window->strides[rank - 3]) > 1;
}

size_t mf_groups_to_merge(const mf_filter *filter) {
    size_t count = mf_max(filter->ukernel->lanes / filter->outputs, 1);
    while (filter->groups % count != 0)
        count--;
    return count;
}

void *mf_merge_groups(mf_filter *filter, size_t count, const mf_tensor *weights) {
    const size_t row = filter->inputs * filter->taps * mf_dtype_size(weights->dtype);
    const size_t rows = filter->groups * filter->outputs;
    char *merged = mf_alloc_zeroed(rows * count, row);
    for (size_t i = 0; merged && i < rows; i++)
        memcpy(merged + (i * count + i / filter->outputs % count) * row,
               (const char *)weights->data + i * row, row);
    filter->groups /= count;
    filter->inputs *= count;
    filter->outputs *= count;
    return merged;
}

minfer_status mf_choose_and_pack_filter(mf_packer *packer, const mf_window_attributes *window,
                                        bool allow_winograd, mf_filter *filter, mf_conv_inputs in) {
    if (filter->method != &mf_direct_method)
        return mf_pack_filter(packer, filter, in);
    const size_t depth = filter->inputs * filter->taps;
    const bool trained =
        !mf_weights_are_designed((mf_matrix){in.weights->data, in.weights->dtype, 1, depth}, depth,
                                 filter->groups * filter->outputs);
    const size_t count = packer->operation->exact || stays_planar(packer, window, filter)
                             ? 1
                             : mf_groups_to_merge(filter);
    mf_tensor merged = {0};
    if (count > 1) {
        merged.data = mf_merge_groups(filter, count, in.weights);
        MF_ALLOCATED(merged.data);
        in.weights = &merged;
    }
    /* Only the direct method rounds its operands. Winograd's transforms would magnify the error. */
    const mf_ukernel *ukernel =
        mf_weights_ukernel(filter->kernels, packer->precision, filter->inputs, filter->outputs);
    const double share = mf_ukernel_is_16_bit(ukernel) ? 1 : likely_share(packer, window, filter);
    rival direct = {(double)ukernel->per_word, share, SIZE_MAX};
    const bool plain = !mf_ukernel_is_16_bit(ukernel) && share == 1;
    if (plain && mf_skipping_zeros_pays(packer, filter->inputs, filter->outputs)) {
        ukernel = &filter->kernels->gemm.sparse;
        direct.share = (double)(100 - packer->zero_percent) * cost_of(filter, MF_COST_SPARSE) / 1e4;
    } else if (plain && trained && gains_from_pairing(packer, window, filter)) {
        ukernel = &filter->kernels->gemm.paired;
    }
    if (trained && allow_winograd && !ukernel->outruns_winograd)
        consider_winograd(packer, window, filter, direct);
    if (filter->method == &mf_direct_method)
        filter->ukernel = ukernel;
    const minfer_status status = mf_pack_filter(packer, filter, in);
    mf_free(merged.data);
    return status;
}
