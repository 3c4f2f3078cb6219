/* Bias add is a binary kernel's job: the rows are pixels, each of which meets the whole bias, or
 * planes, each of which meets one value of it. */
#include "backends/bias_add.h"

#include "backends/binary.h"

/* Less than this takes a thread about as long as opening and closing a team. */
enum {
    BYTES_PER_THREAD = 128 << 10
};

static size_t element_size(const mf_bias_add *job) {
    return job->halves ? sizeof(uint16_t) : sizeof(float);
}

size_t mf_bias_add_threads(const mf_bias_add *job, size_t most) {
    const size_t bytes = job->batch * job->channels * job->pixels * element_size(job);
    return mf_max(1, mf_min(most, bytes / BYTES_PER_THREAD));
}

void mf_bias_add_run(const mf_bias_add *job, const mf_kernels *kernels, const mf_worker *worker) {
    const size_t size = element_size(job), count = job->batch * job->channels * job->pixels;
    /* With one channel or one pixel the layouts are the same, so take the longer rows. */
    const bool planes = job->channels == 1 || (!job->channels_last && job->pixels > 1);
    const size_t width = job->channels == 1 ? count : planes ? job->pixels : job->channels;
    const mf_range share = mf_share_by(worker, count, MF_CACHE_LINE);
    for (size_t at = share.begin; at < share.end;) {
        const size_t column = at % width, channel = planes ? at / width % job->channels : column;
        mf_binary_job part = {
            .a = {(const char *)job->in + at * size, width},
            .b = {(const char *)job->bias + channel * size, planes ? 1 : 0, planes},
            .out = (char *)job->out + at * size,
            .rows = 1,
            .width = mf_min(width - column, share.end - at),
        };
        if (part.width == width)
            part.rows = mf_min((share.end - at) / width, planes ? job->channels - channel : count);
        mf_run_binary(kernels, job->halves ? MF_BINARY_ADD_HALVES : MF_BINARY_ADD, &part);
        at += part.rows * part.width;
    }
}
