/* Gives Conv's filter a method, and packs a constant one for it. */
#include "ops/conv/conv.h"

#include "backends/precision.h"

#include <string.h>

enum {
    /* Where the size of an image is dynamic, the method is chosen for a usual one. Networks halve
     * the side as they double the channels, so it is this over the channels, within these bounds.
     */
    SIDE_TIMES_CHANNELS = 8192,
    SHORTEST_SIDE = 14,
    LONGEST_SIDE = 112,
};

mf_filter mf_describe_filter(const mf_kernels *kernels, const mf_tensor *weights, size_t groups) {
    mf_filter filter = {.kernels = kernels,
                        .method = &mf_direct_method,
                        .tile = &kernels->gemm.f32,
                        .groups = groups,
                        .inputs = (size_t)weights->dims[1],
                        .outputs = (size_t)weights->dims[0] / groups,
                        .taps = mf_span(weights, 2, weights->rank)};
    if (filter.inputs == 1 && filter.outputs == 1 && weights->rank <= 4)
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
    return (mf_image_size){batch, size_or(image, channels_last, 2, side),
                           size_or(image, channels_last, 3, side)};
}

static void consider_winograd(const mf_packer *packer, mf_conv_params *params,
                              double direct_speed) {
    const mf_tensor *x = packer->in[MF_CONV_X], *weights = &params->weights;
    const mf_window_attributes *window = &params->window;
    const int rank = weights->rank;
    mf_winograd_cut cut = {.kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    for (int axis = 0; axis < rank - 2; axis++) {
        if (rank > 4 || (window->dilations[axis] > 1 && window->strides[axis] > 1))
            return;
        const int side = axis + 4 - rank;
        cut.kernel[side] = (size_t)weights->dims[2 + axis];
        cut.stride[side] = (size_t)window->strides[axis];
        cut.dilation[side] = (size_t)window->dilations[axis];
    }
    mf_image_size size =
        mf_likely_size(x->rank == rank ? x : &(mf_tensor){.rank = rank},
                       packer->operation->channels_last_in, (size_t)weights->dims[0]);
    size.height = mf_divide_up(size.height, cut.stride[0]);
    size.width = mf_divide_up(size.width, cut.stride[1]);
    mf_choose_method(&params->filter, cut, size, direct_speed);
}

/* How many narrow groups can share a vector of outputs. */
static size_t groups_to_merge(const mf_filter *filter) {
    size_t count = mf_max(filter->tile->lanes / filter->outputs, 1);
    while (filter->groups % count != 0)
        count--;
    return count;
}

/* Makes one group of every `count`, with zeros between the channels of different ones. That takes
 * no more arithmetic than the lanes that would be idle, and moves whole vectors. The caller frees
 * the weights that it gives. */
static void *merge_groups(mf_filter *filter, size_t count, const mf_tensor *weights) {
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

static minfer_status pack_filter(mf_packer *packer, mf_conv_params *params, const void *weights) {
    mf_filter *filter = &params->filter;
    /* Only the direct method rounds its operands. Winograd's transforms would magnify the error. */
    const mf_tile *tile =
        mf_weights_tile(filter->kernels, packer->precision, filter->inputs, filter->outputs);
    if (filter->method == &mf_direct_method && !tile->outruns_winograd)
        consider_winograd(packer, params, (double)tile->per_word);
    if (filter->method == &mf_direct_method)
        filter->tile = tile;
    params->packed = mf_pool_block(packer->weights, filter->method->packed_bytes(filter));
    MF_ALLOCATED(params->packed);
    mf_filter_packing packing = mf_conv_packing(filter, packer->in, params->packed);
    packing.weights = weights;
    mf_team_run(packer->team, filter->method->pack, &packing);
    packer->consumed = MF_INPUT(MF_CONV_WEIGHTS) | MF_INPUT(MF_CONV_SCALE);
    return MINFER_OK;
}

/* A filter that makes no sense is left for infer to explain. */
minfer_status mf_pack_conv(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_CONV_WEIGHTS], *scale = packer->in[MF_CONV_SCALE];
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (scale && (!scale->data || mf_count(scale) != (size_t)weights->dims[0])))
        return MINFER_OK;
    params->weights = *weights;
    params->filter = mf_describe_filter(packer->kernels, weights, params->groups);
    const size_t count =
        params->filter.method == &mf_direct_method ? groups_to_merge(&params->filter) : 1;
    if (count == 1)
        return pack_filter(packer, params, weights->data);
    void *merged = merge_groups(&params->filter, count, weights);
    MF_ALLOCATED(merged);
    const minfer_status status = pack_filter(packer, params, merged);
    mf_free(merged);
    return status;
}
