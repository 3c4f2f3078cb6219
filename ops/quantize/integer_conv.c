/* IntegerConv: the convolution of 8-bit tensors, on the direct method or depthwise. Padding holds
 * the input's zero point. */
#include "ops/conv/conv.h"
#include "ops/engines/strided.h"
#include "ops/quantize/depthwise.h"
#include "ops/quantize/product.h"
#include "ops/registry.h"

typedef struct conv_plan {
    mf_conv conv;
    mf_fusion fusion;
    /* What goes through the shared scratch, and where. */
    bool stages_input, stages_output;
    size_t input, output, packed;
} conv_plan;

typedef struct filter_job {
    mf_filter_packing packing;
    const mf_tensor *zeros;
} filter_job;

/* The depthwise method is this operator's own, so it has no mf_conv_method. */
static mf_filter describe_filter(const mf_kernels *kernels, minfer_dtype x,
                                 const mf_tensor *weights, size_t groups) {
    mf_filter filter = {.kernels = kernels,
                        .groups = groups,
                        .inputs = (size_t)weights->dims[1],
                        .outputs = (size_t)weights->dims[0] / groups,
                        .taps = mf_span(weights, 2, weights->rank)};
    const bool depthwise = filter.inputs == 1 && filter.outputs == 1 && weights->rank <= 4;
    filter.method = depthwise ? NULL : &mf_direct_method;
    filter.tile = depthwise ? mf_byte_depthwise_tile(kernels, groups) : mf_integer_tile(kernels, x);
    return filter;
}

/* The packed form is the method's, and then the sum of each output channel's weights. */
static size_t sums_offset(const mf_filter *filter) {
    return filter->method ? filter->method->packed_bytes(filter) : mf_byte_depthwise_bytes(filter);
}

static size_t packed_bytes(const mf_filter *filter) {
    return sums_offset(filter) + filter->groups * filter->outputs * sizeof(int32_t);
}

static void pack_filter(mf_worker *worker, void *context) {
    filter_job *job = context;
    const mf_filter *filter = job->packing.filter;
    const mf_tile *tile = filter->tile;
    char *packed = job->packing.packed;
    int32_t *sums = (int32_t *)(packed + sums_offset(filter));
    if (!filter->method) {
        mf_pack_byte_depthwise(&job->packing, job->zeros, sums, worker);
        return;
    }
    filter->method->pack(worker, &job->packing);
    mf_barrier(worker);
    const size_t panels = mf_panel_count(tile, filter->outputs);
    const size_t depth = filter->taps * mf_depth(tile, filter->inputs);
    for (size_t task; mf_claim(worker, filter->groups * panels, &task);) {
        const size_t group = task / panels;
        const mf_range columns = mf_panel_columns(tile, filter->outputs, task % panels);
        mf_finish_panel(filter->kernels, tile, job->packing.dtype,
                        packed + group * mf_panel_bytes(tile, depth, filter->outputs) +
                            mf_panel_bytes(tile, depth, columns.begin),
                        depth, columns.end - columns.begin,
                        sums + group * filter->outputs + columns.begin);
    }
}

static filter_job job_of(const mf_filter *filter, mf_tensor *const *in, void *packed) {
    const mf_tensor *weights = in[MF_INTEGER_W];
    return (filter_job){{filter, weights->data, weights->dtype, NULL, packed},
                        in[MF_INTEGER_W_ZERO]};
}

/* A filter that makes no sense is left for infer to explain. */
static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_INTEGER_W], *zeros = packer->in[MF_INTEGER_W_ZERO];
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (zeros && (!zeros->data || mf_count(zeros) == 0)))
        return MINFER_OK;
    params->weights = *weights;
    params->filter =
        describe_filter(packer->kernels, packer->in[MF_INTEGER_X]->dtype, weights, params->groups);
    params->packed = mf_pool_block(packer->weights, packed_bytes(&params->filter));
    MF_ALLOCATED(params->packed);
    filter_job job = job_of(&params->filter, packer->in, params->packed);
    mf_team_run(packer->team, pack_filter, &job);
    packer->consumed = MF_INPUT(MF_INTEGER_W);
    return MINFER_OK;
}

static const mf_tensor *weights_of(const mf_step *step) {
    const mf_conv_params *params = step->params;
    return params->packed ? &params->weights : step->in[MF_INTEGER_W];
}

static minfer_status infer(mf_step *step) {
    const mf_conv_params *params = step->params;
    conv_plan *plan = step->plan;
    mf_conv *conv = &plan->conv;
    const mf_tensor *x = step->in[MF_INTEGER_X], *weights = weights_of(step);
    MF_TRY(mf_check_filter(step, weights, params->groups));
    conv->filter = params->packed
                       ? params->filter
                       : describe_filter(step->kernels, x->dtype, weights, params->groups);
    MF_TRY(mf_resolve_window(&params->window, x, step->operation->channels_last_in,
                             weights->dims + 2, &conv->window));
    const size_t inputs = mf_times(conv->filter.inputs, params->groups);
    const size_t outputs = (size_t)weights->dims[0];
    MF_REQUIRE(inputs == conv->window.channels,
               "the input has %zu channels, and the weights take %zu", conv->window.channels,
               inputs);
    MF_TRY(mf_check_per_tensor(step, MF_INTEGER_X_SCALE));
    MF_TRY(mf_check_integer_inputs(step, 1, outputs));
    const bool last = step->operation->channels_last_out;
    mf_set_window_output(&conv->window, outputs, last, step->out[0]);
    return mf_infer_fusion(step, last, &plan->fusion);
}

static minfer_status plan(mf_step *step) {
    conv_plan *plan = step->plan;
    mf_conv *conv = &plan->conv;
    const mf_filter *filter = &conv->filter;
    const size_t pixels = mf_window_outputs(&conv->window);
    const size_t outputs = filter->groups * filter->outputs;
    conv->in_size = 1;
    conv->out_size = mf_dtype_size(step->out[0]->dtype);
    conv->planar = mf_is_planar(step, &conv->window);
    plan->stages_input = conv->planar && !filter->method;
    plan->stages_output = !step->operation->channels_last_out && outputs > 1 && pixels > 1;
    mf_plan_fusion(step, &plan->fusion);
    if (plan->stages_input)
        plan->input = mf_take_shared(step, mf_bytes(step->in[MF_INTEGER_X]));
    if (plan->stages_output)
        plan->output = mf_take_shared(step, mf_bytes(&plan->fusion.result));
    else if (!plan->fusion.deferred && step->operation->channels_last_out)
        step->stridable_rows = conv->window.batch * pixels;
    if (step->in[MF_INTEGER_W])
        plan->packed = mf_take_shared(step, packed_bytes(filter));
    (filter->method ? filter->method->plan : mf_plan_byte_depthwise)(conv, step->threads);
    conv->worker_bytes = mf_round_up(conv->worker_bytes, MF_CACHE_LINE);
    step->worker_bytes = conv->worker_bytes + mf_rescaler_bytes(conv->gemm.block_rows, outputs);
    step->flops =
        2 * (double)mf_count(&plan->fusion.result) * (double)(filter->inputs * filter->taps);
    step->kernel = filter->method ? filter->method->name : "depthwise";
    return MINFER_OK;
}

/* Transposes each of `batch` matrices. */
static void transpose(const mf_step *step, const mf_tensor *in, size_t rows, size_t columns,
                      void *out, const mf_worker *worker) {
    mf_transpose_matrices(step->kernels, mf_dtype_size(in->dtype),
                          (int64_t[]){in->dims[0], (int64_t)rows, (int64_t)columns}, in->data, out,
                          worker);
}

static void run_direct(const mf_conv *conv, const mf_conv_data *data, const mf_rescaler *rescaler,
                       mf_worker *worker) {
    mf_gemm_operands operands = {.c_stride = data->out_stride};
    for (mf_gemm_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task);) {
        if (task.new_rows) {
            const mf_conv_place place = mf_direct_place(conv, &task);
            const size_t channel = place.group * conv->filter.outputs;
            mf_direct_operands(conv, data, &task, worker->scratch, &operands);
            operands.c =
                (char *)data->out + place.pixel * data->out_stride + channel * conv->out_size;
            mf_begin_rows(rescaler, &conv->gemm, task.rows.end - task.rows.begin, place.pixel,
                          channel, &operands);
        }
        mf_gemm_compute(&conv->gemm, &task, &operands, NULL);
    }
}

static void convolve(const mf_step *step, mf_conv_data *data, mf_worker *worker) {
    const conv_plan *plan = step->plan;
    const mf_filter *filter = &plan->conv.filter;
    mf_rescaler rescaler = {.step = step,
                            .columns = filter->groups * filter->outputs,
                            .weight_sums =
                                (const int32_t *)((const char *)data->packed + sums_offset(filter)),
                            .weight_dtype = weights_of(step)->dtype,
                            .centered = !filter->method,
                            .alpha = 1,
                            .scratch = (char *)worker->scratch + plan->conv.worker_bytes};
    mf_prepare_rescaler(&rescaler, &plan->fusion, 0, 0);
    data->epilogue = rescaler.epilogue;
    if (filter->method)
        run_direct(&plan->conv, data, &rescaler, worker);
    else
        mf_run_byte_depthwise(&plan->conv, data, mf_flip(step->in[MF_INTEGER_X]->dtype), worker);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const conv_plan *plan = step->plan;
    const mf_conv *conv = &plan->conv;
    const size_t outputs = conv->filter.groups * conv->filter.outputs;
    char *shared = step->shared, *target = mf_fusion_target(step, &plan->fusion);
    mf_conv_data data = {.in = step->in[MF_INTEGER_X]->data,
                         .packed = ((const mf_conv_params *)step->params)->packed,
                         .padding = (uint8_t)mf_zero_at(step->in[MF_INTEGER_X_ZERO], 0),
                         .out = plan->stages_output ? shared + plan->output : target,
                         .out_stride =
                             step->out_stride ? step->out_stride : outputs * conv->out_size};
    if (!data.packed) {
        filter_job job = job_of(&conv->filter, step->in, shared + plan->packed);
        pack_filter(worker, &job);
        data.packed = job.packing.packed;
        mf_barrier(worker);
    }
    if (plan->stages_input) {
        transpose(step, step->in[MF_INTEGER_X], conv->window.channels,
                  mf_window_inputs(&conv->window), shared + plan->input, worker);
        data.in = shared + plan->input;
        mf_barrier(worker);
    }
    convolve(step, &data, worker);
    if (plan->stages_output) {
        mf_tensor staged = plan->fusion.result;
        staged.data = data.out;
        mf_barrier(worker);
        transpose(step, &staged, mf_span(&staged, 2, staged.rank), outputs, target, worker);
    }
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_integer_conv = {
    .name = "IntegerConv",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {1, MF_INTEGER_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_conv_params),
    .plan_size = sizeof(conv_plan),
    .parse = mf_parse_conv,
    .types = mf_types_integer,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};
