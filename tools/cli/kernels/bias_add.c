/* Bias add as a workload. */
#include "workload.h"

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
    minfer_bias_add *bias_add;
    if (!succeeded(minfer_bias_add_new(
            asked->a_dtype, asked->channels_last ? MINFER_NHWC : MINFER_NCHW, sizes[0], sizes[1],
            count_of(sizes[2], sizes[3], 1, 1), asked->options, &bias_add)))
        return false;
    work->state = bias_add;
    work->bytes = 2 * (double)count * (double)minfer_dtype_bits(asked->a_dtype) / 8;
    work->terms = 1;
    work->run = run;
    work->expected = expected;
    work->close = close_bias_add;
    return operand_random(&work->a, asked->a_dtype, count) &&
           operand_random(&work->b, asked->a_dtype, sizes[1]) &&
           operand_blank(&work->result, asked->a_dtype, count);
}
