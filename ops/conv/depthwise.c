/* Depthwise convolution, a row of the output at a time. */
#include "ops/conv/method.h"

enum {
    /* An output of one long row, as in audio, is divided into tasks of this many pixels. */
    TASK_PIXELS = 256
};

static size_t vector_bytes(const mf_filter *filter) {
    return filter->taps * filter->kernels->depthwise.lanes * sizeof(float);
}

static size_t packed_bytes(const mf_filter *filter) {
    return mf_times(mf_divide_up(filter->groups, filter->kernels->depthwise.lanes),
                    vector_bytes(filter));
}

/* The packed form is that of a GEMM's B, with a panel for each vector of channels and a row for
 * each tap. */
static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t lanes = filter->kernels->depthwise.lanes;
    const mf_ukernel one_vector = {.width = lanes, .lanes = lanes, .per_word = 1};
    mf_pack(worker, &(mf_packing){.kernels = filter->kernels,
                                  .ukernel = &one_vector,
                                  .b = {packing->weights, filter->weights.dtype, 1, filter->taps},
                                  .k = filter->taps,
                                  .n = filter->groups,
                                  .scales = packing->scales,
                                  .packed = packing->packed});
}

static void plan(mf_conv *conv, size_t threads) {
    (void)threads;
    conv->worker_bytes = mf_narrow((uint64_t)conv->window.axes[0].kernel *
                                   conv->window.axes[1].kernel * sizeof(float *));
}

mf_depthwise_row mf_describe_depthwise(const mf_conv *conv, const void *packed, mf_range taps) {
    const mf_window_axis *x = &conv->window.axes[2];
    const size_t lanes = conv->filter.kernels->depthwise.lanes;
    return (mf_depthwise_row){.channels = conv->filter.groups,
                              .planes = 1,
                              .row_count = taps.end - taps.begin,
                              .input_width = x->input,
                              .in_stride = conv->filter.groups * sizeof(float),
                              .taps = x->kernel,
                              .stride = x->stride,
                              .dilation = x->dilation,
                              .pad = x->pad_begin,
                              .weights = (const float *)packed + taps.begin * x->kernel * lanes,
                              .weight_stride = vector_bytes(&conv->filter),
                              .plane_stride =
                                  conv->window.axes[1].kernel * x->kernel * lanes * sizeof(float),
                              .width = x->output};
}

/* The order of the output's rows. Those that are a dilation apart follow each other, since they
 * share input rows, which are then still in the cache. */
static size_t row_at(const mf_window_axis *y, size_t index) {
    const size_t d = y->stride == 1 ? y->dilation : 1;
    const size_t each = y->output / d, in_longer_phases = y->output % d * (each + 1);
    if (index < in_longer_phases)
        return index / (each + 1) + index % (each + 1) * d;
    index -= in_longer_phases;
    return y->output % d + index / each + index % each * d;
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    const mf_window_axis *z = &conv->window.axes[0], *y = z + 1, *x = z + 2;
    const size_t parts = y->output > 1 ? 1 : mf_divide_up(x->output, TASK_PIXELS);
    const size_t row_floats = x->input * conv->filter.groups;
    const size_t lines = conv->window.batch * z->output * y->output;
    for (size_t task; mf_claim(worker, lines * parts, &task);) {
        /* One row of every plane comes before the next row, as whole planes do not stay in cache.
         */
        const size_t plane = task / parts % z->output;
        const size_t top = row_at(y, task / parts / z->output % y->output);
        const size_t image = task / parts / z->output / y->output;
        const size_t line = (image * z->output + plane) * y->output + top;
        const mf_range planes = mf_window_taps(z, plane), taps = mf_window_taps(y, top);
        const float **rows = worker->scratch;
        for (size_t i = planes.begin; i < planes.end; i++) {
            const size_t first = (image * z->input + mf_window_source(z, plane, i)) * y->input;
            for (size_t tap = taps.begin; tap < taps.end; tap++)
                *rows++ =
                    (const float *)data->in + (first + mf_window_source(y, top, tap)) * row_floats;
        }
        const mf_range part = mf_part(x->output, parts, task % parts);
        const size_t pixel = line * x->output + part.begin;
        mf_depthwise_row row = mf_describe_depthwise(conv, data->packed, taps);
        row.rows = worker->scratch;
        row.planes = planes.end - planes.begin;
        row.weights += planes.begin * row.plane_stride / sizeof(float);
        row.pad -= part.begin * x->stride; /* may wrap round, which the kernel allows for */
        row.width = part.end - part.begin;
        row.out = (char *)data->out + pixel * data->out_stride;
        row.out_stride = data->out_stride;
        row.epilogue = mf_epilogue_at(data->epilogue, pixel, 0);
        conv->filter.kernels->depthwise.convolve(&row);
    }
}

const mf_conv_method mf_depthwise_method = {
    .name = "depthwise", .packed_bytes = packed_bytes, .pack = pack, .plan = plan, .run = run};
