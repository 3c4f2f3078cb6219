/* Bias add as a workload. */
#include "layer_model.h"

static double expected(const workload *work, size_t index) {
    const size_t *sizes = work->asked.shape.sizes;
    size_t channel = (work->asked.channels_last ? index : index / (sizes[2] * sizes[3])) % sizes[1];
    return operand_at(&work->a, index) + operand_at(&work->b, channel);
}

static minfer_status run(workload *work) {
    return minfer_bias_add_run(work->state, work->a.data, work->b.data, work->result.data);
}

static void close_bias_add(void *bias_add) {
    minfer_bias_add_free(bias_add);
}

bool bias_add_open(workload *work) {
    const request *asked = &work->asked;
    const size_t *sizes = asked->shape.sizes;
    size_t count = count_of(sizes[0], sizes[1], sizes[2], sizes[3]);
    work->bytes = 2 * (double)count * (double)minfer_dtype_bits(asked->a_dtype) / 8;
    work->terms = 1;
    work->expected = expected;
    if (!operand_random(&work->a, host_dtype(asked), count) ||
        !operand_random(&work->b, host_dtype(asked), sizes[1]) ||
        !operand_blank(&work->result, host_dtype(asked), count))
        return false;
    if (asked->on_device)
        return layer_open(work, bias_add_model(asked, &work->b));
    minfer_bias_add *bias_add;
    if (!succeeded(minfer_bias_add_new(
            asked->a_dtype, asked->channels_last ? MINFER_NHWC : MINFER_NCHW, sizes[0], sizes[1],
            count_of(sizes[2], sizes[3], 1, 1), asked->options, &bias_add)))
        return false;
    work->state = bias_add;
    work->run = run;
    work->close = close_bias_add;
    return true;
}
