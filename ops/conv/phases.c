/* The method of transposed convolution, which phases.h explains. */
#include "ops/conv/phases.h"

#include "backends/precision.h"
#include "ops/engines/weights.h"

#include <string.h>

enum {
    FEWEST_PAIRED_PIXELS = 64
};

static size_t phase_count(const mf_window_axis *axes) {
    return mf_times(mf_times(axes[0].stride, axes[1].stride), axes[2].stride);
}

/* ---- The ordinary convolution's filter ---- */

/* Its dilation along an axis. If the stride does not divide the transposed filter's dilation, it is
 * dense, with zeros for the taps that are missing. */
static size_t cell_dilation(const mf_window_axis *axis) {
    return axis->dilation % axis->stride == 0 ? axis->dilation / axis->stride : 1;
}

/* Its taps are in reverse order. This many come after the one that `tap` becomes. */
static size_t taps_after(const mf_window_axis *axis, size_t tap) {
    return tap * axis->dilation / axis->stride / cell_dilation(axis);
}

static size_t cell_taps(const mf_window_axis *axis) {
    return taps_after(axis, axis->kernel - 1) + 1;
}

static size_t rearranged_bytes(const mf_filter *filter) {
    return mf_times(mf_times(filter->groups, filter->outputs),
                    mf_times(filter->inputs * sizeof(float), filter->taps));
}

typedef struct rearrangement {
    const mf_filter *filter;
    const mf_window_axis *axes;
    mf_conv_inputs from; /* the weights, which may be unaligned, and their scale */
    mf_tensor to;        /* its data gets the ordinary filter, in ONNX's order */
} rearrangement;

/* Moves one tap of every pair of channels in a group. */
static void move_tap(const rearrangement *job, size_t group, size_t tap) {
    const mf_filter *filter = job->filter;
    const mf_window_axis *axes = job->axes;
    const size_t taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
    size_t phase = 0, new_tap = 0, inner = taps;
    for (const mf_window_axis *axis = axes; axis < axes + MF_WINDOW_AXES; axis++) {
        inner /= axis->kernel;
        const size_t along = tap / inner % axis->kernel;
        phase = phase * axis->stride + along * axis->dilation % axis->stride;
        new_tap = (new_tap + 1) * cell_taps(axis) - 1 - taps_after(axis, along);
    }
    const size_t channels = filter->outputs / phase_count(axes);
    const char *from = (const char *)job->from.weights->data +
                       (group * filter->inputs * channels * taps + tap) * sizeof(float);
    const float *scales = job->from.scale ? job->from.scale->data : NULL;
    float *to = job->to.data;
    for (size_t output = 0; output < channels; output++) {
        const size_t row = group * filter->outputs + phase * channels + output;
        const float scale = scales ? scales[group * channels + output] : 1;
        for (size_t input = 0; input < filter->inputs; input++) {
            float weight;
            memcpy(&weight, from + (input * channels + output) * taps * sizeof weight,
                   sizeof weight);
            to[(row * filter->inputs + input) * filter->taps + new_tap] = weight * scale;
        }
    }
}

static void rearrange(mf_worker *worker, void *context) {
    const rearrangement *job = context;
    const size_t taps = job->axes[0].kernel * job->axes[1].kernel * job->axes[2].kernel;
    const mf_range cleared = mf_share(worker, rearranged_bytes(job->filter) / sizeof(float));
    memset((float *)job->to.data + cleared.begin, 0, (cleared.end - cleared.begin) * sizeof(float));
    mf_barrier(worker);
    const mf_range own = mf_share(worker, job->filter->groups * taps);
    for (size_t i = own.begin; i < own.end; i++)
        move_tap(job, i / taps, i % taps);
}

/* ---- The method ---- */

/* After the direct method's part, a worker's scratch has the bias of every phase, and then the
 * cells of a task. Each of those is a row of this size. */
static size_t cell_bytes(const mf_conv *conv) {
    return conv->filter.outputs * sizeof(float);
}

static size_t own_scratch_bytes(const mf_conv *conv) {
    return mf_round_up(cell_bytes(conv), MF_CACHE_LINE) +
           mf_times(conv->gemm.block_rows, cell_bytes(conv));
}

static void plan(mf_conv *conv, size_t threads) {
    mf_plan_direct(conv, threads);
    conv->worker_bytes = mf_round_up(conv->worker_bytes, MF_CACHE_LINE) + own_scratch_bytes(conv);
}

/* Directs a task's results to the scratch, and repeats the group's bias for each phase. */
static void set_output(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task) {
    const size_t phases = phase_count(((const mf_transposed_conv *)conv)->window.axes);
    const size_t bytes = cell_bytes(conv) / phases;
    task->operands.c = (char *)data->context + mf_round_up(cell_bytes(conv), MF_CACHE_LINE);
    task->operands.c_stride = cell_bytes(conv);
    task->operands.epilogue = data->epilogue;
    if (!data->epilogue.bias)
        return;
    conv->filter.kernels->movement.copy((const char *)data->epilogue.bias + task->group * bytes,
                                        data->context, bytes, &(mf_copy_axis){1},
                                        &(mf_copy_axis){phases, 0, (ptrdiff_t)bytes});
    task->operands.epilogue.bias = data->context;
}

/* Some output channels of one phase, in `count` consecutive cells of one row. */
typedef struct cell_run {
    const float *data;
    size_t cell, count, phase; /* `cell` is the first, counted over the whole batch */
    mf_range channels;
} cell_run;

/* Copies the values to their positions in the output, leaving out those that lie in the pads. */
static void scatter_run(const mf_step *step, cell_run from) {
    const mf_transposed_conv *plan = step->plan;
    const mf_window_axis *axes = plan->window.axes;
    size_t at[MF_WINDOW_AXES], image = from.cell; /* the first value's position among the cells */
    for (int i = MF_WINDOW_AXES - 1; i >= 0; i--) {
        at[i] = image % plan->cells[i] * axes[i].stride + from.phase % axes[i].stride;
        image /= plan->cells[i];
        from.phase /= axes[i].stride;
    }
    const size_t stride = axes[2].stride, start = plan->starts[2];
    const size_t first = at[2] < start ? mf_divide_up(start - at[2], stride) : 0;
    const size_t z = at[0] - plan->starts[0], y = at[1] - plan->starts[1];
    const size_t x = at[2] + first * stride - start;
    if (z >= axes[0].output || y >= axes[1].output || x >= axes[2].output || first >= from.count)
        return;
    const size_t count = mf_min(from.count - first, mf_divide_up(axes[2].output - x, stride));

    const bool last = step->operation->channels_last_out;
    const size_t pixels = mf_window_outputs(&plan->window), cell = plan->conv.filter.outputs;
    const size_t channels = mf_count(step->out[0]) / pixels / plan->window.batch;
    const size_t pixel_step = last ? channels : 1, channel_step = last ? 1 : pixels;
    const size_t width = from.channels.end - from.channels.begin, size = sizeof(float);
    float *out = (float *)step->out[0]->data + image * pixels * channels +
                 ((z * axes[1].output + y) * axes[2].output + x) * pixel_step +
                 from.channels.begin * channel_step;
    if (!last && stride == 1) {
        step->kernels->movement.transpose32(from.data + first * cell, cell, out, pixels, count,
                                            width);
        return;
    }
    step->kernels->movement.copy(
        from.data + first * cell, out, last ? width * size : size,
        &(mf_copy_axis){last ? 1 : width, (ptrdiff_t)size, (ptrdiff_t)(channel_step * size)},
        &(mf_copy_axis){count, (ptrdiff_t)(cell * size), (ptrdiff_t)(stride * pixel_step * size)});
}

static void scatter(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task) {
    const mf_transposed_conv *plan = data->step->plan;
    const mf_filter *filter = &conv->filter;
    const float *cells = task->operands.c;
    /* A worker that takes all panels waits for the last, and so copies longer runs. */
    if (conv->gemm.whole_blocks && task->gemm.panel + 1 < conv->gemm.panels)
        return;
    const mf_range columns = conv->gemm.whole_blocks
                                 ? (mf_range){0, filter->outputs}
                                 : mf_panel_columns(&conv->gemm.b, task->gemm.panel);
    const size_t channels = filter->outputs / phase_count(plan->window.axes);
    const size_t across = plan->cells[2], rows = task->gemm.rows.end - task->gemm.rows.begin;
    for (size_t row = 0, count; row < rows; row += count) {
        count = mf_min(across - (task->pixel + row) % across, rows - row);
        for (size_t column = columns.begin, width; column < columns.end; column += width) {
            const size_t channel = task->group * channels + column % channels;
            width = mf_min(channels - column % channels, columns.end - column);
            scatter_run(data->step, (cell_run){.data = cells + row * filter->outputs + column,
                                               .cell = task->pixel + row,
                                               .count = count,
                                               .phase = column / channels,
                                               .channels = {channel, channel + width}});
        }
    }
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    data->context = (char *)worker->scratch + conv->worker_bytes - own_scratch_bytes(conv);
    mf_run_direct(conv, data, worker, set_output, scatter);
}

static const mf_conv_method method = {.name = "direct",
                                      .reads_any_input = true,
                                      .writes_any_layout = true,
                                      .packed_bytes = mf_direct_bytes,
                                      .pack = mf_pack_direct,
                                      .plan = plan,
                                      .run = run};

/* ---- For the operator ---- */

mf_filter mf_describe_transposed_filter(const mf_kernels *kernels, const mf_window_axis *axes,
                                        const mf_tensor *weights, size_t groups) {
    return (mf_filter){
        .kernels = kernels,
        .method = &method,
        .ukernel = &kernels->gemm.f32,
        .weights = *weights,
        .groups = groups,
        .inputs = (size_t)weights->dims[0] / groups,
        .outputs = mf_times(phase_count(axes), (size_t)weights->dims[1]),
        .taps = mf_times(mf_times(cell_taps(&axes[0]), cell_taps(&axes[1])), cell_taps(&axes[2]))};
}

/* Merges groups of few output channels, as mf_merge_groups does, and then sets `merged`.
 * Transposed weights have a row for each input channel, so the two kinds of channel trade places.
 */
static minfer_status merge_groups(const mf_window_axis *axes, mf_filter *filter,
                                  const mf_tensor *weights, void **merged) {
    mf_filter given = *filter;
    given.outputs = (size_t)weights->dims[1];
    const size_t count = mf_groups_to_merge(&given);
    if (count == 1)
        return MINFER_OK;
    given.inputs = given.outputs;
    given.outputs = filter->inputs;
    given.taps = axes[0].kernel * axes[1].kernel * axes[2].kernel;
    MF_ALLOCATED(*merged = mf_merge_groups(&given, count, weights));
    filter->groups /= count;
    filter->inputs *= count;
    filter->outputs *= count;
    return MINFER_OK;
}

/* A small image is left to the float32 microkernel, which can skip the taps in the padding. */
static const mf_ukernel *choose_ukernel(const mf_packer *packer, const mf_window_axis *axes,
                                        const mf_filter *filter, const void *weights) {
    const mf_ukernel *usual =
        mf_weights_ukernel(packer->kernels, packer->precision, filter->inputs, filter->outputs);
    const mf_image_size size =
        mf_likely_size(packer->in[0], packer->operation->channels_last_in, filter->inputs);
    const size_t depth = filter->inputs * filter->taps, pixels = mf_times(size.height, size.width);
    const bool pairs =
        !mf_ukernel_is_16_bit(usual) && pixels >= FEWEST_PAIRED_PIXELS &&
        cell_dilation(&axes[2]) == 1 &&
        mf_pairing_pays(packer, pixels, cell_taps(&axes[2]) * filter->inputs, filter->outputs) &&
        !mf_weights_are_designed((mf_matrix){weights, MINFER_FLOAT32, 1, depth}, depth,
                                 filter->groups * filter->outputs);
    return pairs ? &packer->kernels->gemm.paired : usual;
}

minfer_status mf_pack_transposed_filter(mf_packer *packer, const mf_window_axis *axes,
                                        mf_filter *filter, mf_conv_inputs in) {
    mf_tensor merged = {0};
    if (!packer->operation->exact)
        MF_TRY(merge_groups(axes, filter, in.weights, &merged.data));
    in.weights = merged.data ? &merged : in.weights;
    rearrangement job = {filter, axes, in, .to.data = mf_alloc(rearranged_bytes(filter))};
    if (job.to.data)
        mf_team_run(packer->team, rearrange, &job);
    mf_free(merged.data);
    MF_ALLOCATED(job.to.data);
    filter->ukernel = choose_ukernel(packer, axes, filter, job.to.data);
    const minfer_status status = mf_pack_filter(packer, filter, (mf_conv_inputs){&job.to});
    mf_free(job.to.data);
    return status;
}

/* Lays the ordinary convolution over the cells that an axis of the output meets. Gives the position
 * in those cells at which the output starts. */
static size_t lay_over_cells(const mf_window_axis *axis, mf_window_axis *cells) {
    *cells = (mf_window_axis){.input = axis->input,
                              .kernel = cell_taps(axis),
                              .stride = 1,
                              .dilation = cell_dilation(axis)};
    const size_t reach = mf_window_extent(cells) - 1;
    const size_t skipped = mf_min(axis->pad_begin / axis->stride, reach);
    cells->pad_begin = reach - skipped;
    cells->output = mf_divide_up(axis->pad_begin + axis->output, axis->stride) - skipped;
    return axis->pad_begin - skipped * axis->stride;
}

minfer_status mf_plan_transposed(mf_step *step) {
    mf_transposed_conv *plan = step->plan;
    mf_conv *conv = &plan->conv;
    MF_REQUIRE(mf_max(rearranged_bytes(&conv->filter), conv->filter.outputs) <= MF_MAX_BYTES,
               "the strides or dilations are too large");
    conv->window = plan->window;
    for (int i = 0; i < MF_WINDOW_AXES; i++) {
        plan->starts[i] = lay_over_cells(&plan->window.axes[i], &conv->window.axes[i]);
        plan->cells[i] = conv->window.axes[i].output;
    }
    if (!conv->filter.packed)
        plan->rearranged = mf_take_shared(step, rearranged_bytes(&conv->filter));
    MF_TRY(mf_plan_conv(step));
    /* Each weight meets each pixel of the input once, and not each of the output. */
    step->flops = 2 * (double)plan->window.batch * (double)mf_window_inputs(&plan->window) *
                  (double)mf_count(&conv->filter.weights);
    return MINFER_OK;
}

void mf_run_transposed(const mf_step *step, mf_conv_inputs in, mf_worker *worker) {
    const mf_transposed_conv *plan = step->plan;
    rearrangement job = {&plan->conv.filter, plan->window.axes, in};
    if (!job.filter->packed) {
        job.to.data = (char *)step->shared + plan->rearranged;
        rearrange(worker, &job);
        mf_barrier(worker);
    }
    mf_run_conv(step, (mf_conv_inputs){&job.to, .bias = in.bias}, worker);
}
