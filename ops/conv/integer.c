/* Convolution of 8-bit tensors: the epilogue, the direct method, and the choice of a method. */
#include "ops/conv/integer.h"

#include <string.h>

static const mf_conv_method direct_method;

static size_t sums_offset(const mf_filter *filter) {
    return filter->method->packed_bytes(filter) - mf_weight_sums_bytes(filter);
}

mf_channel_weights mf_begin_channel(const mf_filter_packing *packing, size_t channel) {
    const mf_filter *filter = packing->filter;
    const size_t count = filter->inputs * filter->taps;
    const uint8_t flip = mf_flip(filter->weights.dtype);
    const mf_channel_weights weights = {(const uint8_t *)packing->weights + channel * count, flip,
                                        mf_zero_at(packing->zeros, channel) + flip};
    uint32_t *sums = (uint32_t *)((char *)packing->packed + sums_offset(filter));
    sums[channel] = filter->kernels->quantized.sum_bytes(weights.quants, count, flip) -
                    (uint32_t)count * (uint32_t)weights.zero;
    return weights;
}

static size_t rescaler_bytes(const mf_conv *conv) {
    return mf_rescaler_bytes(conv->gemm.block_rows, conv->filter.groups * conv->filter.outputs);
}

void mf_reserve_rescaler(mf_conv *conv) {
    conv->worker_bytes = mf_round_up(conv->worker_bytes, MF_CACHE_LINE) + rescaler_bytes(conv);
}

void mf_prepare_integer_conv(const mf_conv *conv, mf_conv_data *data, const mf_worker *worker,
                             mf_rescaler *rescaler) {
    const mf_filter *filter = &conv->filter;
    *rescaler = (mf_rescaler){
        .step = data->step,
        .columns = filter->groups * filter->outputs,
        .weight_sums = (const int32_t *)((const char *)data->packed + sums_offset(filter)),
        .weight_dtype = filter->weights.dtype,
        .centered = filter->method != &direct_method,
        .alpha = 1,
        .scratch = (char *)worker->scratch + conv->worker_bytes - rescaler_bytes(conv)};
    mf_prepare_rescaler(rescaler, &conv->fusion, 0, 0);
    data->epilogue = rescaler->epilogue;
    data->padding = (uint8_t)mf_zero_at(data->step->in[MF_INTEGER_X_ZERO], 0);
}

/* ---- Direct ---- */

static size_t direct_bytes(const mf_filter *filter) {
    return mf_direct_bytes(filter) + mf_weight_sums_bytes(filter);
}

static void pack_direct(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t depth = filter->taps * mf_depth(filter->ukernel, filter->inputs);
    int32_t *sums = (int32_t *)((char *)packing->packed + mf_direct_bytes(filter));
    mf_pack_direct(worker, context);
    mf_barrier(worker);
    for (mf_filter_panel panel; mf_claim_filter_panel(packing, depth, worker, &panel);)
        mf_finish_panel(filter->kernels, filter->ukernel, filter->weights.dtype,
                        panel.packing.packed, depth, panel.packing.n, sums + panel.first);
}

/* The microkernel's staged rows lie just before the epilogue's arrays. */
static void plan_direct(mf_conv *conv, size_t threads) {
    mf_plan_direct(conv, threads);
    conv->worker_bytes =
        mf_round_up(conv->worker_bytes, MF_CACHE_LINE) + mf_staged_bytes(&conv->gemm);
    mf_reserve_rescaler(conv);
}

static void set_output(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task) {
    const mf_rescaler *rescaler = data->context;
    const size_t staged = mf_staged_bytes(&conv->gemm);
    mf_set_direct_output(conv, data, task);
    task->operands.staged = staged ? (char *)rescaler->scratch - staged : NULL;
    mf_sum_rows(rescaler, &conv->gemm, task->gemm.rows.end - task->gemm.rows.begin,
                &task->operands);
}

static void run_direct(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    mf_prepare_integer_conv(conv, data, worker, &rescaler);
    data->context = &rescaler;
    mf_run_direct(conv, data, worker, set_output, NULL);
}

static const mf_conv_method direct_method = {.name = "direct",
                                             .reads_any_input = true,
                                             .packed_bytes = direct_bytes,
                                             .pack = pack_direct,
                                             .plan = plan_direct,
                                             .run = run_direct};

/* ---- The choice ---- */

enum {
    /* With fewer input channels, the widened method is faster than the direct one. */
    FEW_CHANNELS = 8,
    /* Winograd's method needs this many to repay its transforms, */
    WINOGRAD_FEWEST_CHANNELS = 32,
    /* and at most this many, for four times a sum of products of 255 x 255 to fit in int32. */
    WINOGRAD_MOST_CHANNELS = INT32_MAX / (4 * 9 * 255 * 255),
    /* Its weights take 3.6 times the memory. A small image waits for them to be read, and in a
     * large filter they are not worth the room. */
    WINOGRAD_FEWEST_PIXELS = 80,
    WINOGRAD_MOST_FILTERS = 320 * 320,
};

/* Few channels would leave most lanes of the widest vectors idle. */
static const mf_ukernel *depthwise_ukernel(const mf_kernels *kernels, size_t channels) {
    const mf_quantized_kernels *all = &kernels->quantized;
    return channels <= all->narrower_depthwise.width && all->narrower_depthwise.lanes > 4
               ? &all->narrower_depthwise
               : &all->depthwise;
}

mf_filter mf_describe_integer_filter(const mf_kernels *kernels, minfer_dtype x,
                                     const mf_tensor *weights, size_t groups) {
    mf_filter filter = mf_describe_filter(kernels, weights, groups);
    const bool depthwise = filter.inputs == 1 && filter.outputs == 1;
    filter.method = depthwise ? &mf_integer_depthwise_method : &direct_method;
    filter.ukernel =
        depthwise ? depthwise_ukernel(kernels, groups) : mf_integer_ukernel(kernels, x);
    return filter;
}

static bool gains_from_winograd(const mf_packer *packer, const mf_window_attributes *window,
                                const mf_filter *filter) {
    const mf_tensor *weights = &filter->weights;
    if (!packer->winograd || weights->rank != 4)
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (weights->dims[2 + axis] != 3 || window->strides[axis] != 1 ||
            window->dilations[axis] != 1)
            return false;
    const mf_tensor *x = packer->in[MF_INTEGER_X];
    const mf_image_size size = mf_likely_size(x->rank == 4 ? x : &(mf_tensor){.rank = 4},
                                              packer->operation->channels_last_in, filter->outputs);
    return filter->inputs >= WINOGRAD_FEWEST_CHANNELS && filter->inputs <= WINOGRAD_MOST_CHANNELS &&
           filter->inputs * filter->outputs <= WINOGRAD_MOST_FILTERS &&
           mf_min(size.height, size.width) > 1 &&
           mf_times(size.height, size.width) >= WINOGRAD_FEWEST_PIXELS;
}

static void consider_int16(const mf_packer *packer, const mf_window_attributes *window,
                           mf_filter *filter) {
    const mf_int16_kernels *int16 = mf_int16_kernels_of(filter->kernels);
    if (!int16 || filter->method != &direct_method || filter->groups > 1)
        return;
    if (gains_from_winograd(packer, window, filter))
        filter->method = &mf_integer_winograd_method;
    else if (filter->inputs < FEW_CHANNELS && window->dilations[filter->weights.rank - 3] == 1)
        filter->method = &mf_integer_widened_method;
    if (filter->method != &direct_method)
        filter->ukernel = &int16->product;
}

/* Groups of few output channels would leave lanes idle, so several become one. The weights between
 * their channels are the zero point, and add nothing. */
minfer_status mf_pack_integer_filter(mf_packer *packer, const mf_window_attributes *window,
                                     mf_filter *filter, mf_conv_inputs in) {
    consider_int16(packer, window, filter);
    const size_t count = filter->method == &direct_method ? mf_groups_to_merge(filter) : 1;
    if (count == 1)
        return mf_pack_filter(packer, filter, in);
    const size_t row = filter->inputs * filter->taps, outputs = filter->outputs;
    const mf_tensor merged = {.data = mf_merge_groups(filter, count, in.weights)};
    MF_ALLOCATED(merged.data);
    for (size_t i = 0; i < filter->groups * filter->outputs * count; i++)
        if (i % count != i / count / outputs % count)
            memset((char *)merged.data + i * row, mf_zero_at(in.zeros, i / count), row);
    in.weights = &merged;
    const minfer_status status = mf_pack_filter(packer, filter, in);
    mf_free(merged.data);
    return status;
}
