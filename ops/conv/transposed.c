/* ConvTranspose. A task computes some cells (phases.h) in its scratch, and spreads them over the
 * output while they are in cache. */
#include "backends/precision.h"
#include "ops/conv/conv.h"
#include "ops/conv/phases.h"
#include "ops/engines/epilogue.h"
#include "ops/registry.h"

typedef struct transposed_params {
    mf_conv_params conv;
    mf_ints output_padding, output_shape;
} transposed_params;

typedef struct transposed_plan {
    mf_window window;
    mf_window_axis cells[MF_WINDOW_AXES];
    size_t starts[MF_WINDOW_AXES]; /* of the output, among the cells' positions */
    mf_conv conv;
    size_t stage, packed; /* in the shared scratch, for weights that change */
} transposed_plan;

static minfer_status parse(mf_parser *parser, void *parameters) {
    transposed_params *params = parameters;
    params->output_padding = mf_attribute_ints(parser, "output_padding");
    params->output_shape = mf_attribute_ints(parser, "output_shape");
    return mf_parse_conv(parser, &params->conv);
}

/* Weights that make no sense are left for infer to explain. */
static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_conv_params *params = parameters;
    const mf_tensor *weights = packer->in[MF_CONV_WEIGHTS], *scale = packer->in[MF_CONV_SCALE];
    mf_window window;
    if (!weights->data || !mf_is_valid_filter(weights, params->groups) || mf_count(weights) == 0 ||
        (scale && (!scale->data || mf_count(scale) != (size_t)weights->dims[1] * params->groups)) ||
        mf_describe_window(&params->window, weights, false, weights->dims + 2, &window) !=
            MINFER_OK)
        return MINFER_OK;
    params->weights = *weights;
    params->filter = mf_phase_filter(packer->kernels, window.axes, weights, params->groups);
    params->filter.tile = mf_weights_tile(packer->kernels, packer->precision, params->filter.inputs,
                                          params->filter.outputs);
    params->packed = mf_pool_block(packer->weights, mf_direct_method.packed_bytes(&params->filter));
    MF_ALLOCATED(params->packed);
    mf_phase_packing packing = {.filter = &params->filter,
                                .axes = window.axes,
                                .weights = weights->data,
                                .scales = scale ? scale->data : NULL,
                                .stage = mf_alloc(mf_phase_weight_bytes(&params->filter)),
                                .packed = params->packed};
    MF_ALLOCATED(packing.stage);
    mf_team_run(packer->team, mf_pack_phases, &packing);
    mf_free(packing.stage);
    packer->consumed = MF_INPUT(MF_CONV_WEIGHTS) | MF_INPUT(MF_CONV_SCALE);
    return MINFER_OK;
}

/* `from_end` is 1 for the last axis; output_shape may also list the batch and the channels. */
static minfer_status size_axis(const transposed_params *params, size_t from_end,
                               mf_window_axis *axis) {
    const mf_ints padding = params->output_padding, shape = params->output_shape;
    const mf_auto_pad mode = params->conv.window.auto_pad;
    const int64_t extra = padding.count > 0 ? padding.values[padding.count - from_end] : 0;
    MF_REQUIRE(extra >= 0 && extra <= MF_WINDOW_LIMIT, "output_padding cannot hold %" PRId64,
               extra);
    MF_REQUIRE(axis->input > 0, "the input has an empty spatial axis");
    const size_t covered =
        mf_times(axis->input - 1, axis->stride) + mf_window_extent(axis) + (size_t)extra;
    if (shape.count == 0 && mode == MF_PAD_EXPLICIT) {
        MF_REQUIRE(covered > axis->pad_begin + axis->pad_end, "the pads leave no output");
        axis->output = covered - axis->pad_begin - axis->pad_end;
        return MINFER_OK;
    }
    const int64_t size = shape.count > 0 ? shape.values[shape.count - from_end]
                                         : (int64_t)mf_times(axis->input, axis->stride);
    MF_REQUIRE(size > 0, "output_shape cannot hold %" PRId64, size);
    axis->output = (size_t)size;
    const size_t total = covered > axis->output ? covered - axis->output : 0;
    axis->pad_begin = mode == MF_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const transposed_params *params = step->params;
    transposed_plan *plan = step->plan;
    mf_window *window = &plan->window;
    const size_t groups = params->conv.groups;
    const mf_tensor *x = step->in[MF_CONV_X];
    const mf_tensor *weights =
        params->conv.packed ? &params->conv.weights : step->in[MF_CONV_WEIGHTS];
    MF_TRY(mf_check_filter(step, weights, groups));
    MF_TRY(mf_describe_window(&params->conv.window, x, step->operation->channels_last_in,
                              weights->dims + 2, window));
    MF_TRY(mf_check_channels(window->channels, (size_t)weights->dims[0]));
    const size_t rank = (size_t)window->rank, padded = params->output_padding.count,
                 shaped = params->output_shape.count;
    MF_REQUIRE(padded == 0 || padded == rank, "output_padding has %zu values for %zu spatial axes",
               padded, rank);
    MF_REQUIRE(shaped == 0 || shaped == rank || shaped == rank + 2,
               "output_shape has %zu values for %zu spatial axes", shaped, rank);
    for (size_t from_end = 1; from_end <= rank; from_end++)
        MF_TRY(size_axis(params, from_end, &window->axes[MF_WINDOW_AXES - from_end]));
    const size_t outputs = mf_times((size_t)weights->dims[1], groups);
    MF_TRY(mf_check_per_output(step->in[MF_CONV_BIAS], "bias", outputs));
    MF_TRY(mf_check_per_output(step->in[MF_CONV_SCALE], "scale", outputs));
    plan->conv.filter = params->conv.packed
                            ? params->conv.filter
                            : mf_phase_filter(step->kernels, window->axes, weights, groups);
    mf_set_window_output(window, outputs, step->operation->channels_last_out, step->out[0]);
    return MINFER_OK;
}

/* A worker's scratch holds the direct method's, then the bias of each phase, then the cells. */
static size_t bias_offset(const mf_conv *conv) {
    return mf_round_up(conv->worker_bytes, MF_CACHE_LINE);
}

static size_t cells_offset(const mf_conv *conv) {
    return bias_offset(conv) + mf_round_up(conv->filter.outputs * sizeof(float), MF_CACHE_LINE);
}

static minfer_status plan(mf_step *step) {
    const transposed_params *params = step->params;
    transposed_plan *plan = step->plan;
    mf_conv *conv = &plan->conv;
    const mf_filter *filter = &conv->filter;
    MF_REQUIRE(mf_max(mf_phase_weight_bytes(filter), filter->outputs) <= MF_MAX_BYTES,
               "the strides or dilations are too large");
    conv->window = plan->window;
    for (int i = 0; i < MF_WINDOW_AXES; i++) {
        plan->starts[i] = mf_lay_over_cells(&plan->window.axes[i], &plan->cells[i]);
        conv->window.axes[i] = plan->cells[i];
    }
    conv->in_size = conv->out_size = sizeof(float);
    conv->planar = mf_is_planar(step, &conv->window);
    if (!params->conv.packed) {
        plan->stage = mf_take_shared(step, mf_phase_weight_bytes(filter));
        plan->packed = mf_take_shared(step, mf_direct_method.packed_bytes(filter));
    }
    mf_direct_method.plan(conv, step->threads);
    step->worker_bytes =
        cells_offset(conv) + mf_times(conv->gemm.block_rows, filter->outputs * sizeof(float));
    step->flops = 2 * (double)mf_count(step->in[MF_CONV_X]) *
                  (double)mf_window_size(&plan->window) * (double)filter->outputs /
                  (double)mf_phase_count(plan->window.axes);
    step->kernel = mf_method_name(filter);
    return MINFER_OK;
}

/* Cells that lie in one row, and some of the channels of one of their phases. */
typedef struct piece {
    const float *data;
    size_t cell, count, phase;
    mf_range channels;
} piece;

static void spread_piece(const mf_step *step, piece from) {
    const transposed_plan *plan = step->plan;
    const mf_window_axis *axes = plan->window.axes;
    size_t at[MF_WINDOW_AXES], rest = from.cell; /* positions among the cells */
    for (int i = MF_WINDOW_AXES - 1; i >= 0; i--) {
        at[i] = rest % plan->cells[i].output * axes[i].stride + from.phase % axes[i].stride;
        rest /= plan->cells[i].output;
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
    float *out = (float *)step->out[0]->data + rest * pixels * channels +
                 ((z * axes[1].output + y) * axes[2].output + x) * pixel_step +
                 from.channels.begin * channel_step;
    step->kernels->movement.copy(
        from.data + first * cell, out, last ? width * size : size,
        &(mf_copy_axis){last ? 1 : width, (ptrdiff_t)size, (ptrdiff_t)(channel_step * size)},
        &(mf_copy_axis){count, (ptrdiff_t)(cell * size), (ptrdiff_t)(stride * pixel_step * size)});
}

static void spread(const mf_step *step, const mf_gemm_task *task, const float *cells) {
    const transposed_plan *plan = step->plan;
    const mf_filter *filter = &plan->conv.filter;
    const mf_conv_place place = mf_direct_place(&plan->conv, task);
    const mf_range columns = mf_panel_columns(filter->tile, filter->outputs, task->panel);
    const size_t channels = filter->outputs / mf_phase_count(plan->window.axes);
    const size_t across = plan->cells[2].output, rows = task->rows.end - task->rows.begin;
    for (size_t row = 0, count; row < rows; row += count) {
        count = mf_min(across - (place.pixel + row) % across, rows - row);
        for (size_t column = columns.begin, width; column < columns.end; column += width) {
            const size_t channel = place.group * channels + column % channels;
            width = mf_min(channels - column % channels, columns.end - column);
            spread_piece(step, (piece){.data = cells + row * filter->outputs + column,
                                       .cell = place.pixel + row,
                                       .count = count,
                                       .phase = column / channels,
                                       .channels = {channel, channel + width}});
        }
    }
}

static const void *packed_filter(const mf_step *step, mf_worker *worker) {
    const transposed_params *params = step->params;
    const transposed_plan *plan = step->plan;
    if (params->conv.packed)
        return params->conv.packed;
    const mf_tensor *scale = step->in[MF_CONV_SCALE];
    mf_phase_packing packing = {.filter = &plan->conv.filter,
                                .axes = plan->window.axes,
                                .weights = step->in[MF_CONV_WEIGHTS]->data,
                                .scales = scale ? scale->data : NULL,
                                .stage = (float *)((char *)step->shared + plan->stage),
                                .packed = (char *)step->shared + plan->packed};
    mf_pack_phases(worker, &packing);
    mf_barrier(worker);
    return packing.packed;
}

static const float *repeat_bias(const mf_step *step, size_t group, float *to) {
    const transposed_plan *plan = step->plan;
    if (!step->in[MF_CONV_BIAS])
        return NULL;
    const size_t phases = mf_phase_count(plan->window.axes);
    const size_t bytes = plan->conv.filter.outputs / phases * sizeof(float);
    step->kernels->movement.copy((const char *)step->in[MF_CONV_BIAS]->data + group * bytes, to,
                                 bytes, &(mf_copy_axis){1},
                                 &(mf_copy_axis){phases, 0, (ptrdiff_t)bytes});
    return to;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_conv *conv = &((const transposed_plan *)step->plan)->conv;
    const mf_conv_data data = {.in = step->in[MF_CONV_X]->data,
                               .packed = packed_filter(step, worker)};
    char *scratch = worker->scratch;
    mf_gemm_operands operands = {.c = scratch + cells_offset(conv),
                                 .c_stride = conv->filter.outputs * sizeof(float),
                                 .epilogue = MF_PLAIN_SUM};
    operands.epilogue.activation = step->operation->activation;
    for (mf_gemm_task task = {0}; mf_gemm_next(&conv->gemm, worker, &task);) {
        if (task.new_rows) {
            mf_direct_operands(conv, &data, &task, scratch, &operands);
            operands.epilogue.bias = repeat_bias(step, mf_direct_place(conv, &task).group,
                                                 (float *)(scratch + bias_offset(conv)));
        }
        mf_gemm_compute(&conv->gemm, &task, &operands, NULL);
        spread(step, &task, operands.c);
    }
    return MINFER_OK;
}

const mf_op mf_op_conv_transpose = {
    .name = "ConvTranspose",
    .since = 1,
    .inputs = {2, MF_CONV_SCALE + 1},
    .outputs = {1, 1},
    .flags = MF_OP_ACTIVATION | MF_OP_ONE_TYPE | MF_OP_KEEPS_RANK,
    .layout = MF_LAYOUT_PREFERS,
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(transposed_params),
    .plan_size = sizeof(transposed_plan),
    .parse = parse,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};
