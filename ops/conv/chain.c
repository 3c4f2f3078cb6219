/* A task is a few rows of the output. A worker expands the input rows that it has not yet into a
 * ring, convolves the ring, and projects the result. */
#include "ops/conv/chain.h"

#include "ops/conv/depthwise.h"
#include "ops/engines/epilogue.h"
#include "ops/registry.h"

enum {
    /* A task has at least this many pixels, so that its products are worth starting. */
    TASK_PIXELS = 96
};

typedef struct chain_plan {
    mf_conv depthwise;
    mf_gemm expand, project;
    mf_fusion fusion;
    size_t task_rows, ring_rows;
    size_t ring, middle; /* in a worker's scratch, after the depthwise kernel's list of rows */
} chain_plan;

static size_t channels_in(const mf_conv_params *link) {
    return link->filter.groups * link->filter.inputs;
}

static size_t channels_out(const mf_conv_params *link) {
    return link->filter.groups * link->filter.outputs;
}

static minfer_status infer(mf_step *step) {
    const mf_conv_params *const *links = ((const mf_chain_params *)step->params)->links;
    const mf_conv_params *depthwise = links[MF_CHAIN_DEPTHWISE];
    chain_plan *plan = step->plan;
    MF_TRY(mf_check_filter(step, &depthwise->weights, depthwise->groups));
    mf_window *window = &plan->depthwise.window;
    MF_TRY(mf_resolve_window(&depthwise->window, step->in[0], true, depthwise->weights.dims + 2,
                             window));
    size_t channels = window->channels;
    for (size_t i = 0; i < MF_CHAIN_LINKS; i++) {
        if (!links[i])
            continue;
        MF_TRY(mf_check_channels(channels, channels_in(links[i])));
        channels = channels_out(links[i]);
        MF_TRY(mf_check_per_output(step->in[MF_CHAIN_BIASES + i], "bias", channels));
    }
    plan->depthwise.filter = depthwise->filter;
    mf_set_window_output(window, channels, true, step->out[0]);
    return mf_infer_fusion(step, true, &plan->fusion);
}

/* Gives the arithmetic for each pixel. */
static double plan_product(const mf_conv_params *link, size_t pixels, mf_gemm *gemm) {
    if (!link)
        return 0;
    *gemm = (mf_gemm){.kernels = link->filter.kernels,
                      .tile = link->filter.tile,
                      .batch = 1,
                      .m = pixels,
                      .n = link->filter.outputs,
                      .k = link->filter.inputs,
                      .packed = true,
                      .wanted_rows = pixels};
    mf_gemm_plan(gemm, 1);
    return 2 * (double)gemm->n * (double)gemm->k;
}

static minfer_status plan(mf_step *step) {
    const mf_conv_params *const *links = ((const mf_chain_params *)step->params)->links;
    chain_plan *plan = step->plan;
    const mf_window *window = &plan->depthwise.window;
    const mf_window_axis *y = &window->axes[1], *x = y + 1;
    const size_t channels = plan->depthwise.filter.groups, pixel = channels * sizeof(float);
    plan->task_rows = mf_min(mf_divide_up(TASK_PIXELS, x->output), y->output);
    plan->ring_rows = mf_min((plan->task_rows - 1) * y->stride + mf_window_extent(y), y->input);
    const size_t ring_pixels = links[MF_CHAIN_EXPAND] ? plan->ring_rows * x->input : 0;
    const size_t middle_pixels = links[MF_CHAIN_PROJECT] ? plan->task_rows * x->output : 0;
    plan->ring = mf_round_up(y->kernel * sizeof(float *), MF_CACHE_LINE);
    plan->middle = plan->ring + mf_round_up(mf_times(ring_pixels, pixel), MF_CACHE_LINE);
    step->worker_bytes = plan->middle + mf_times(middle_pixels, pixel);

    const double each_input = plan_product(links[MF_CHAIN_EXPAND], ring_pixels, &plan->expand);
    const double each_output =
        plan_product(links[MF_CHAIN_PROJECT], middle_pixels, &plan->project) +
        2 * (double)channels * (double)mf_window_size(window);
    step->flops = (double)window->batch * (each_input * (double)mf_window_inputs(window) +
                                           each_output * (double)mf_window_outputs(window));
    step->kernel = !links[MF_CHAIN_PROJECT]  ? "1x1, depthwise"
                   : !links[MF_CHAIN_EXPAND] ? "depthwise, 1x1"
                                             : "1x1, depthwise, 1x1";
    mf_plan_fusion(step, &plan->fusion);
    step->reusable = 0; /* the residual is often the input, which later tasks still read */
    if (!plan->fusion.deferred)
        step->stridable_rows = window->batch * mf_window_outputs(window);
    return MINFER_OK;
}

/* One worker's progress. Rows of the input are counted over the whole batch. */
typedef struct chain_walk {
    const mf_step *step;
    const chain_plan *plan;
    const mf_conv_params *const *links;
    mf_epilogue epilogues[MF_CHAIN_LINKS];
    char *scratch, *out;
    size_t out_stride;
    mf_range expanded; /* the rows in the ring */
} chain_walk;

static size_t row_bytes(const chain_walk *walk, size_t channels) {
    return walk->plan->depthwise.window.axes[2].input * channels * sizeof(float);
}

static const char *input_row(const chain_walk *walk, size_t row) {
    return (const char *)walk->step->in[0]->data +
           row * row_bytes(walk, walk->plan->depthwise.window.channels);
}

static char *ring_row(const chain_walk *walk, size_t row) {
    const chain_plan *plan = walk->plan;
    return walk->scratch + plan->ring + row % plan->ring_rows * row_bytes(walk, plan->expand.n);
}

static void expand(chain_walk *walk, mf_range rows) {
    const chain_plan *plan = walk->plan;
    const bool follows = rows.begin >= walk->expanded.begin && rows.begin < walk->expanded.end;
    for (size_t row = follows ? walk->expanded.end : rows.begin, count; row < rows.end;
         row += count) {
        count = mf_min(rows.end - row, plan->ring_rows - row % plan->ring_rows);
        const mf_gemm_operands operands = {
            .a = {input_row(walk, row), plan->expand.k * sizeof(float)},
            .b.data = walk->links[MF_CHAIN_EXPAND]->packed,
            .c = ring_row(walk, row),
            .c_stride = plan->expand.n * sizeof(float),
            .epilogue = walk->epilogues[MF_CHAIN_EXPAND],
            .upcoming = input_row(walk, row + count),
            .upcoming_bytes = count * row_bytes(walk, plan->expand.k)};
        mf_gemm_rows(&plan->expand, count * plan->depthwise.window.axes[2].input, &operands, NULL);
    }
    walk->expanded = rows;
}

/* Row `top` of an image's depthwise result goes to `out`. */
static void convolve(const chain_walk *walk, size_t image, size_t top, char *out,
                     size_t out_stride) {
    const mf_conv *conv = &walk->plan->depthwise;
    const mf_window_axis *y = &conv->window.axes[1];
    const mf_range taps = mf_window_taps(y, top);
    const float **rows = (const float **)walk->scratch;
    for (size_t tap = taps.begin; tap < taps.end; tap++) {
        const size_t row = image * y->input + mf_window_source(y, top, tap);
        rows[tap - taps.begin] =
            (const float *)(walk->links[MF_CHAIN_EXPAND] ? ring_row(walk, row)
                                                         : input_row(walk, row));
    }
    mf_depthwise_row row =
        mf_describe_depthwise(conv, walk->links[MF_CHAIN_DEPTHWISE]->packed, taps);
    row.rows = rows;
    row.out = out;
    row.out_stride = out_stride;
    row.epilogue = walk->epilogues[MF_CHAIN_DEPTHWISE];
    conv->filter.kernels->depthwise.convolve(&row);
}

static void run_task(chain_walk *walk, size_t image, mf_range rows) {
    const chain_plan *plan = walk->plan;
    const mf_window_axis *y = &plan->depthwise.window.axes[1], *x = y + 1;
    const int64_t first = (int64_t)mf_window_source(y, rows.begin, 0);
    const int64_t end = (int64_t)mf_window_source(y, rows.end - 1, y->kernel - 1) + 1;
    const mf_range read = {image * y->input + (size_t)mf_clamp(first, 0, (int64_t)y->input),
                           image * y->input + (size_t)mf_clamp(end, 0, (int64_t)y->input)};
    const bool expands = walk->links[MF_CHAIN_EXPAND], projects = walk->links[MF_CHAIN_PROJECT];
    if (expands)
        expand(walk, read);

    const size_t pixel = (image * y->output + rows.begin) * x->output,
                 count = rows.end - rows.begin;
    char *out = walk->out + pixel * walk->out_stride,
         *middle = projects ? walk->scratch + plan->middle : out;
    const size_t stride = projects ? plan->project.k * sizeof(float) : walk->out_stride;
    for (size_t i = 0; i < count; i++)
        convolve(walk, image, rows.begin + i, middle + i * x->output * stride, stride);
    if (!projects)
        return;
    const mf_gemm_operands operands = {
        .a = {middle, stride},
        .b.data = walk->links[MF_CHAIN_PROJECT]->packed,
        .c = out,
        .c_stride = walk->out_stride,
        .epilogue = mf_epilogue_at(walk->epilogues[MF_CHAIN_PROJECT], pixel, 0),
        .upcoming = input_row(walk, read.end),
        .upcoming_bytes = expands ? 0 : count * y->stride * row_bytes(walk, plan->project.k)};
    mf_gemm_rows(&plan->project, count * x->output, &operands, NULL);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_chain_params *params = step->params;
    const chain_plan *plan = step->plan;
    const mf_chain_link last =
        params->links[MF_CHAIN_PROJECT] ? MF_CHAIN_PROJECT : MF_CHAIN_DEPTHWISE;
    chain_walk walk = {.step = step,
                       .plan = plan,
                       .links = params->links,
                       .scratch = worker->scratch,
                       .out = mf_fusion_target(step, &plan->fusion),
                       .out_stride = step->out_stride
                                         ? step->out_stride
                                         : channels_out(params->links[last]) * sizeof(float)};
    for (mf_chain_link i = 0; i <= last; i++) {
        const mf_tensor *bias = step->in[MF_CHAIN_BIASES + i];
        walk.epilogues[i] = i == last ? mf_fusion_epilogue(step, &plan->fusion) : MF_PLAIN_SUM;
        walk.epilogues[i].bias = bias ? bias->data : NULL;
        if (i != last)
            walk.epilogues[i].activation = params->activations[i];
    }
    const size_t height = plan->depthwise.window.axes[1].output,
                 each = mf_divide_up(height, plan->task_rows);
    for (size_t task; mf_claim(worker, plan->depthwise.window.batch * each, &task);) {
        const size_t top = task % each * plan->task_rows;
        run_task(&walk, task / each, (mf_range){top, mf_min(top + plan->task_rows, height)});
    }
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_conv_chain = {
    .name = "ConvChain",
    .domain = MF_DOMAIN_INTERNAL,
    .since = 1,
    .inputs = {1, MF_CHAIN_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_ONE_TYPE,
    .plan_size = sizeof(chain_plan),
    .infer = infer,
    .plan = plan,
    .run = run,
};
