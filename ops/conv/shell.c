/* Plans and runs a convolution around its method. */
#include "ops/conv/shell.h"

#include "ops/engines/strided.h"

static mf_filter_packing describe_packing(const mf_filter *filter, mf_conv_inputs in,
                                          void *packed) {
    return (mf_filter_packing){filter, in.weights->data, in.scale ? in.scale->data : NULL, in.zeros,
                               packed};
}

minfer_status mf_pack_filter(mf_packer *packer, mf_filter *filter, mf_conv_inputs in) {
    const size_t bytes = filter->method->packed_bytes(filter);
    void *packed = mf_pool_block(packer->weights, bytes);
    MF_ALLOCATED(packed);
    mf_filter_packing packing = describe_packing(filter, in, packed);
    mf_team_run(packer->team, filter->method->pack, &packing);
    filter->packed = packer->share(packer, packed, bytes);
    return MINFER_OK;
}

static const char *method_name(const mf_conv *conv) {
    const mf_filter *filter = &conv->filter;
    if (conv->by_taps)
        return "direct by taps";
    if (conv->planar)
        return "direct planar";
    if (mf_ukernel_is_16_bit(filter->ukernel))
        return "direct 16-bit";
    if (mf_ukernel_is_sparse(filter->ukernel))
        return "direct sparse";
    if (mf_ukernel_is_paired(filter->ukernel))
        return filter->decomposition.name ? filter->decomposition.paired_name : "direct paired";
    return filter->decomposition.name ? filter->decomposition.name : filter->method->name;
}

minfer_status mf_plan_conv(mf_step *step) {
    mf_conv *conv = step->plan;
    const mf_filter *filter = &conv->filter;
    const mf_conv_method *method = filter->method;
    const mf_window *window = &conv->window;
    const size_t pixels = mf_window_outputs(window);
    conv->in_size = mf_dtype_size(step->in[0]->dtype);
    conv->out_size = mf_dtype_size(step->out[0]->dtype);
    /* With one channel or one pixel, the two layouts are the same. */
    conv->nchw =
        !step->operation->channels_last_in && window->channels > 1 && mf_window_inputs(window) > 1;
    conv->stages_input = (conv->nchw || conv->gated) && !method->reads_any_input;
    conv->stages_output = !step->operation->channels_last_out && !method->writes_any_layout &&
                          filter->groups * filter->outputs > 1 && pixels > 1;
    mf_plan_fusion(step, &conv->fusion);
    if (conv->stages_input)
        conv->staged_input = mf_take_shared(step, mf_bytes(step->in[0]));
    if (step->operation->channels_last_out && !method->writes_any_layout && !conv->fusion.deferred)
        step->stridable_rows = window->batch * pixels;
    if (!filter->packed)
        conv->staged_filter = mf_take_shared(step, method->packed_bytes(filter));
    step->flops = 2 * (double)window->batch * (double)pixels * (double)mf_count(&filter->weights);
    method->plan(conv, step->threads);
    conv->writes_planes = conv->planar && conv->stages_output &&
                          (conv->fusion.deferred || !step->operation->residual);
    conv->stages_output &= !conv->writes_planes;
    if (conv->stages_output)
        conv->staged_output = mf_take_shared(step, mf_bytes(&conv->fusion.result));
    step->kernel = method_name(conv);
    step->worker_bytes = conv->worker_bytes;
    return MINFER_OK;
}

/* Copies the input to the shared scratch, channels-last and multiplied by any gate. */
static const void *stage_input(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker) {
    const mf_kernels *kernels = conv->filter.kernels;
    const size_t pixels = mf_window_inputs(&conv->window), channels = conv->window.channels;
    void *staged = (char *)data->step->shared + conv->staged_input;
    if (conv->nchw) {
        mf_transpose_matrices(
            kernels, conv->in_size,
            (int64_t[]){(int64_t)conv->window.batch, (int64_t)channels, (int64_t)pixels}, data->in,
            staged, worker);
        mf_barrier(worker);
    }
    if (!data->gate)
        return staged;
    const float *source = conv->nchw ? staged : data->in;
    const mf_range own = mf_share(worker, pixels);
    for (size_t image = 0; image < conv->window.batch; image++) {
        const size_t first = (image * pixels + own.begin) * channels;
        kernels->gemm.scale_columns(&(mf_rows){source + first, channels * sizeof(float)},
                                    data->gate + image * channels, (float *)staged + first,
                                    own.end - own.begin, channels);
    }
    mf_barrier(worker);
    return staged;
}

void mf_run_conv(const mf_step *step, mf_conv_inputs in, mf_worker *worker) {
    const mf_conv *conv = step->plan;
    const mf_filter *filter = &conv->filter;
    const size_t outputs = filter->groups * filter->outputs;
    char *shared = step->shared, *target = mf_fusion_target(step, &conv->fusion);
    mf_conv_data data = {.step = step,
                         .in = step->in[0]->data,
                         .packed = filter->packed,
                         .gate = in.gate ? in.gate->data : NULL,
                         .out = conv->stages_output ? shared + conv->staged_output : target,
                         .out_stride =
                             step->out_stride ? step->out_stride : outputs * conv->out_size,
                         .epilogue = mf_fusion_epilogue(step, &conv->fusion)};
    data.epilogue.bias = in.bias ? in.bias->data : NULL;
    if (!filter->packed) {
        mf_filter_packing packing = describe_packing(filter, in, shared + conv->staged_filter);
        filter->method->pack(worker, &packing);
        data.packed = packing.packed;
        mf_barrier(worker);
    }
    if (conv->stages_input)
        data.in = stage_input(conv, &data, worker);
    filter->method->run(conv, &data, worker);
    if (conv->stages_output) {
        const mf_tensor *result = &conv->fusion.result;
        mf_barrier(worker);
        mf_transpose_matrices(step->kernels, conv->out_size,
                              (int64_t[]){result->dims[0],
                                          (int64_t)mf_span(result, 2, result->rank),
                                          result->dims[1]},
                              data.out, target, worker);
    }
    mf_finish_fusion(step, &conv->fusion, worker);
}
