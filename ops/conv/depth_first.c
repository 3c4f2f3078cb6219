/* Runs a depth-first fusion (depth_first.h). A task is a few rows of the output:
 *
 *     input --expand--> ring of rows --depthwise--> middle rows --project--> output
 *
 * The ring and the middle rows are in the worker's scratch. Consecutive tasks read overlapping rows
 * of the ring, so a worker expands only those that it does not hold yet. */
#include "ops/conv/depth_first.h"

#include "ops/registry.h"

typedef struct depth_first_plan {
    mf_conv depthwise;
    mf_gemm expand, project;
    size_t task_rows, ring_rows;
    size_t ring, middle, driver; /* offsets in a worker's scratch, which starts with row pointers */
} depth_first_plan;

static size_t channels_in(const mf_conv_params *stage) {
    return stage->filter.groups * stage->filter.inputs;
}

static size_t channels_out(const mf_conv_params *stage) {
    return stage->filter.groups * stage->filter.outputs;
}

static minfer_status infer(mf_step *step) {
    const mf_depth_first_params *params = step->params;
    depth_first_plan *plan = step->plan;
    mf_tensor *image = step->out[0];
    mf_copy_shape(image, step->in[0]);
    for (size_t i = 0; i < MF_CONV_STAGES; i++) {
        const mf_conv_params *stage = params->stages[i];
        if (!stage)
            continue;
        step->culprit = &params->convs[i];
        mf_window window;
        MF_TRY(mf_check_filter(step, &stage->filter.weights, stage->groups));
        MF_TRY(mf_resolve_window(&stage->window, image, true, stage->filter.weights.dims + 2,
                                 &window));
        MF_TRY(mf_check_channels(window.channels, channels_in(stage)));
        MF_TRY(
            mf_check_per_output(step->in[MF_DEPTH_FIRST_BIASES + i], "bias", channels_out(stage)));
        mf_set_window_output(&window, (int64_t)channels_out(stage), true, image);
        if (i == MF_STAGE_DEPTHWISE) {
            plan->depthwise.window = window;
            plan->depthwise.filter = stage->filter;
        }
    }
    return mf_infer_fusion(step, true, &plan->depthwise.fusion);
}

/* Plans the GEMM of a 1x1 stage, if there is one. Gives its arithmetic for each pixel. */
static double plan_pointwise(const mf_conv_params *stage, size_t pixels, mf_gemm *gemm) {
    if (!stage)
        return 0;
    *gemm = (mf_gemm){.kernels = stage->filter.kernels,
                      .ukernel = stage->filter.ukernel,
                      .batch = 1,
                      .m = pixels,
                      .n = stage->filter.outputs,
                      .k = stage->filter.inputs,
                      .packed = true,
                      .wanted_rows = pixels};
    mf_gemm_plan(gemm, 1);
    return 2 * (double)gemm->n * (double)gemm->k;
}

static minfer_status plan(mf_step *step) {
    const mf_conv_params *const *stages = ((const mf_depth_first_params *)step->params)->stages;
    depth_first_plan *plan = step->plan;
    const mf_window *window = &plan->depthwise.window;
    const mf_window_axis *y = &window->axes[1], *x = y + 1;
    const size_t channels = plan->depthwise.filter.groups, pixel = channels * sizeof(float);
    plan->task_rows = mf_min(
        mf_divide_up(step->kernels->tuning[MF_TUNE_DEPTH_FIRST_PIXELS], x->output), y->output);
    plan->ring_rows = mf_min((plan->task_rows - 1) * y->stride + mf_window_extent(y), y->input);
    const size_t ring_pixels = stages[MF_STAGE_EXPAND] ? plan->ring_rows * x->input : 0;
    const size_t middle_pixels = stages[MF_STAGE_PROJECT] ? plan->task_rows * x->output : 0;
    plan->ring = mf_round_up(y->kernel * sizeof(float *), MF_CACHE_LINE);
    plan->middle = plan->ring + mf_round_up(mf_times(ring_pixels, pixel), MF_CACHE_LINE);
    plan->driver = plan->middle + mf_round_up(mf_times(middle_pixels, pixel), MF_CACHE_LINE);

    const double each_input = plan_pointwise(stages[MF_STAGE_EXPAND], ring_pixels, &plan->expand);
    const double each_output =
        plan_pointwise(stages[MF_STAGE_PROJECT], middle_pixels, &plan->project) +
        2 * (double)channels * (double)mf_window_size(window);
    step->worker_bytes = mf_narrow((uint64_t)plan->driver +
                                   mf_max(plan->expand.scratch_bytes, plan->project.scratch_bytes));
    step->flops = (double)window->batch * (each_input * (double)mf_window_inputs(window) +
                                           each_output * (double)mf_window_outputs(window));
    step->kernel = !stages[MF_STAGE_PROJECT]  ? "1x1, depthwise"
                   : !stages[MF_STAGE_EXPAND] ? "depthwise, 1x1"
                                              : "1x1, depthwise, 1x1";
    mf_plan_fusion(step, &plan->depthwise.fusion);
    step->in_place_inputs = 0; /* the residual is often the input, which later tasks still read */
    if (!plan->depthwise.fusion.deferred)
        step->stridable_rows = window->batch * mf_window_outputs(window);
    return MINFER_OK;
}

/* One worker's progress. Rows of the input are counted over the whole batch. */
typedef struct worker_state {
    const mf_step *step;
    const depth_first_plan *plan;
    const mf_conv_params *const *stages;
    mf_epilogue epilogues[MF_CONV_STAGES];
    char *scratch, *out;
    size_t out_stride;
    mf_range expanded; /* the rows in the ring */
} worker_state;

static size_t row_bytes(const worker_state *state, size_t channels) {
    return state->plan->depthwise.window.axes[2].input * channels * sizeof(float);
}

static const char *input_row(const worker_state *state, size_t row) {
    return (const char *)state->step->in[0]->data +
           row * row_bytes(state, (size_t)state->step->in[0]->dims[3]);
}

static char *ring_row(const worker_state *state, size_t row) {
    const depth_first_plan *plan = state->plan;
    return state->scratch + plan->ring + row % plan->ring_rows * row_bytes(state, plan->expand.n);
}

/* Makes the ring hold these rows of the expanded input. */
static void expand(worker_state *state, mf_range rows) {
    const depth_first_plan *plan = state->plan;
    const bool follows = rows.begin >= state->expanded.begin && rows.begin < state->expanded.end;
    for (size_t row = follows ? state->expanded.end : rows.begin, count; row < rows.end;
         row += count) {
        count = mf_min(rows.end - row, plan->ring_rows - row % plan->ring_rows);
        const mf_gemm_operands operands = {
            .a = {input_row(state, row), plan->expand.k * sizeof(float)},
            .b = state->stages[MF_STAGE_EXPAND]->filter.packed,
            .c = ring_row(state, row),
            .c_stride = plan->expand.n * sizeof(float),
            .epilogue = state->epilogues[MF_STAGE_EXPAND],
            .prefetch = input_row(state, row + count),
            .prefetch_bytes = count * row_bytes(state, plan->expand.k)};
        mf_gemm_rows(&plan->expand, count * plan->depthwise.window.axes[2].input, &operands,
                     state->scratch + plan->driver);
    }
    state->expanded = rows;
}

/* Row `top` of an image's depthwise result goes to `out`. */
static void convolve(const worker_state *state, size_t image, size_t top, char *out,
                     size_t out_stride) {
    const mf_conv *conv = &state->plan->depthwise;
    const mf_window_axis *y = &conv->window.axes[1];
    const mf_range taps = mf_window_taps(y, top);
    const float **rows = (const float **)state->scratch;
    for (size_t tap = taps.begin; tap < taps.end; tap++) {
        const size_t row = image * y->input + mf_window_source(y, top, tap);
        rows[tap - taps.begin] =
            (const float *)(state->stages[MF_STAGE_EXPAND] ? ring_row(state, row)
                                                           : input_row(state, row));
    }
    mf_depthwise_row row =
        mf_describe_depthwise(conv, state->stages[MF_STAGE_DEPTHWISE]->filter.packed, taps);
    row.rows = rows;
    row.out = out;
    row.out_stride = out_stride;
    row.epilogue = state->epilogues[MF_STAGE_DEPTHWISE];
    conv->filter.kernels->depthwise.convolve(&row);
}

static void run_task(worker_state *state, size_t image, mf_range rows) {
    const depth_first_plan *plan = state->plan;
    const mf_window_axis *y = &plan->depthwise.window.axes[1], *x = y + 1;
    const int64_t first = (ptrdiff_t)mf_window_source(y, rows.begin, 0);
    const int64_t end = (ptrdiff_t)mf_window_source(y, rows.end - 1, y->kernel - 1) + 1;
    const mf_range read = {image * y->input + (size_t)mf_clamp(first, 0, (int64_t)y->input),
                           image * y->input + (size_t)mf_clamp(end, 0, (int64_t)y->input)};
    const bool expands = state->stages[MF_STAGE_EXPAND], projects = state->stages[MF_STAGE_PROJECT];
    if (expands)
        expand(state, read);

    const size_t pixel = (image * y->output + rows.begin) * x->output,
                 count = rows.end - rows.begin;
    char *out = state->out + pixel * state->out_stride,
         *middle = projects ? state->scratch + plan->middle : out;
    const size_t stride = projects ? plan->project.k * sizeof(float) : state->out_stride;
    for (size_t i = 0; i < count; i++)
        convolve(state, image, rows.begin + i, middle + i * x->output * stride, stride);
    if (!projects)
        return;
    const mf_gemm_operands operands = {
        .a = {middle, stride},
        .b = state->stages[MF_STAGE_PROJECT]->filter.packed,
        .c = out,
        .c_stride = state->out_stride,
        .epilogue = mf_epilogue_at(state->epilogues[MF_STAGE_PROJECT], pixel, 0),
        .prefetch = input_row(state, read.end),
        .prefetch_bytes = expands ? 0 : count * y->stride * row_bytes(state, plan->project.k)};
    mf_gemm_rows(&plan->project, count * x->output, &operands, state->scratch + plan->driver);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_depth_first_params *params = step->params;
    const depth_first_plan *plan = step->plan;
    const mf_conv_stage last =
        params->stages[MF_STAGE_PROJECT] ? MF_STAGE_PROJECT : MF_STAGE_DEPTHWISE;
    worker_state state = {.step = step,
                          .plan = plan,
                          .stages = params->stages,
                          .scratch = worker->scratch,
                          .out = mf_fusion_target(step, &plan->depthwise.fusion),
                          .out_stride = step->out_stride
                                            ? step->out_stride
                                            : channels_out(params->stages[last]) * sizeof(float)};
    for (mf_conv_stage i = 0; i <= last; i++) {
        const mf_tensor *bias = step->in[MF_DEPTH_FIRST_BIASES + i];
        state.epilogues[i] =
            i == last ? mf_fusion_epilogue(step, &plan->depthwise.fusion) : MF_PLAIN_SUM;
        state.epilogues[i].bias = bias ? bias->data : NULL;
        if (i != last)
            state.epilogues[i].activation = params->activations[i];
    }
    const size_t height = plan->depthwise.window.axes[1].output,
                 each = mf_divide_up(height, plan->task_rows);
    for (size_t task; mf_claim(worker, plan->depthwise.window.batch * each, &task);) {
        const size_t top = task % each * plan->task_rows;
        run_task(&state, task / each, (mf_range){top, mf_min(top + plan->task_rows, height)});
    }
    mf_finish_fusion(step, &plan->depthwise.fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_conv_chain = {
    .name = "ConvChain",
    .domain = MF_DOMAIN_INTERNAL,
    .since = 1,
    .inputs = {1, MF_DEPTH_FIRST_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_ONE_TYPE,
    .plan_size = sizeof(depth_first_plan),
    .infer = infer,
    .plan = plan,
    .run = run,
};
