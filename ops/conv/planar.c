/* The direct method's products for a layer of very few output channels, such as the last of an
 * image generator. Those would leave most lanes idle, so the operands trade places: the weights are
 * A, and a vector of B holds adjacent pixels of one channel. For that, each row of a task's copy of
 * the input has its channels one after another. */
#include "ops/conv/method.h"

#include "ops/engines/vectors.h"

#include <string.h>

double mf_planar_speed(const mf_filter *filter, size_t width, size_t stride) {
    const size_t lanes = filter->kernels->gemm.f32.lanes;
    if (filter->taps == 1 || stride > 1 || 2 * filter->outputs > lanes || 2 * width < 3 * lanes)
        return 1;
    /* Its loads are unaligned, and with one output channel they are the limit. */
    return (double)lanes / (1.5 * (double)mf_max(filter->outputs, 2));
}

void mf_copy_planar_row(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                        size_t first, mf_range columns, size_t width, float *to) {
    const size_t pixels = mf_window_inputs(&conv->window), channels = conv->window.channels;
    const size_t inputs = conv->filter.inputs, count = columns.end - columns.begin;
    const float *image = (const float *)data->in + task->image * pixels * channels;
    const bool planar = conv->nchw || channels == 1;
    for (size_t i = 0; i < inputs; i++) {
        float *row = to + i * width;
        for (size_t x = 0; x < columns.begin; x++)
            row[x] = 0;
        if (planar)
            memcpy(row + columns.begin, image + (task->group * inputs + i) * pixels + first,
                   count * sizeof *to);
        for (size_t x = columns.end; x < width; x++)
            row[x] = 0;
    }
    if (!planar)
        conv->filter.kernels->movement.transpose32(image + first * channels + task->group * inputs,
                                                   channels, to + columns.begin, width, count,
                                                   inputs);
}

/* The scratch has the offsets of the weights' taps, then the weights and the sums, each with a row
 * for each output channel. */
size_t mf_planar_bytes(const mf_gemm *gemm) {
    const size_t floats = gemm->n * (gemm->blocks * gemm->depth + gemm->block_rows);
    return mf_round_up(gemm->blocks * sizeof(ptrdiff_t) + floats * sizeof(float), MF_CACHE_LINE);
}

/* Adds the bias to a task's sums, whose channels are `stride` apart, and activates them. */
static void finish(const mf_gemm *gemm, const mf_epilogue *epilogue, float *sums, size_t count,
                   size_t stride) {
    const mf_kernels *kernels = gemm->kernels;
    for (size_t channel = 0; channel < gemm->n; channel++, sums += stride) {
        if (epilogue->bias)
            mf_binary_scalar(kernels, MF_BINARY_ADD, sums, epilogue->bias[channel], sums, count);
        if (epilogue->activation.kind != MF_UNARY_NONE)
            kernels->elementwise.unary[epilogue->activation.kind](
                sums, sums, count, epilogue->activation.alpha, epilogue->activation.beta);
    }
}

/* Where a task's first channel starts, in an output that has ONNX's order. */
static float *planes_of(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task) {
    const size_t pixels = mf_window_outputs(&conv->window);
    const size_t plane = (task->image * conv->filter.groups + task->group) * conv->filter.outputs;
    return (float *)data->out + plane * pixels + (task->pixel - task->image * pixels);
}

void mf_multiply_planar(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                        void *scratch) {
    const mf_gemm *gemm = &conv->gemm;
    const mf_kernels *kernels = gemm->kernels;
    const mf_gemm_operands *operands = &task->operands;
    const size_t depth = gemm->blocks * gemm->depth;
    const size_t count = task->gemm.rows.end - task->gemm.rows.begin;
    ptrdiff_t *taps = scratch;
    float *weights = (float *)(taps + gemm->blocks);
    float *sums = conv->writes_planes ? planes_of(conv, data, task) : weights + gemm->n * depth;
    const size_t stride = conv->writes_planes ? mf_window_outputs(&conv->window) : count;
    for (size_t i = 0; i < gemm->blocks; i++)
        taps[i] = (ptrdiff_t)(i * gemm->depth * sizeof(float));
    kernels->movement.transpose32(operands->b, gemm->ukernel->lanes, weights, depth, depth,
                                  gemm->n);
    const void *addend = operands->epilogue.addend;
    if (addend)
        kernels->movement.transpose32(addend, operands->epilogue.addend_stride / sizeof(float),
                                      sums, count, count, gemm->n);

    const mf_window_axis *x = &conv->window.axes[2];
    const size_t width = conv->row_by_row ? count : x->output;
    /* A block goes through the channels of a tap or, if there is only one, along a row of taps. */
    const size_t step = conv->filter.inputs == 1 ? x->dilation : mf_input_span(x, width);
    const size_t row_step =
        conv->window.axes[1].stride * conv->filter.inputs * mf_input_span(x, width) * sizeof(float);
    const mf_panels panels = {width, gemm->ukernel->width, .column_stride = sizeof(float)};
    for (size_t first = 0; first < count; first += width) {
        mf_strip strip = {.kernels = kernels,
                          .ukernel = gemm->ukernel,
                          .rows = gemm->n,
                          .height = mf_tile_height(gemm->ukernel, gemm->n),
                          .blocks = gemm->blocks,
                          .depth = gemm->depth,
                          .a = {weights, depth * sizeof(float), NULL, taps},
                          .b_stride = step * sizeof(float),
                          .b_offsets = operands->a.block_offsets,
                          .n_tail = true,
                          .c = sums + first,
                          .c_stride = stride * sizeof(float),
                          .epilogue =
                              addend ? mf_accumulate_into(sums + first, count * sizeof(float), 1)
                                     : MF_PLAIN_SUM};
        const size_t row = first / width * row_step;
        mf_multiply_panels(&strip, &panels, (const char *)operands->a.data + row, 0,
                           (mf_range){0, width});
    }
    finish(gemm, &operands->epilogue, sums, count, stride);
    if (!conv->writes_planes)
        kernels->movement.transpose32(sums, count, operands->c, operands->c_stride / sizeof(float),
                                      gemm->n, count);
}
