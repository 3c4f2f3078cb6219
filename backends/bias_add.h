/* Adds one value to each channel of a batch of images. */
#ifndef MF_BACKENDS_BIAS_ADD_H
#define MF_BACKENDS_BIAS_ADD_H

#include "backends/kernels.h"
#include "core/team.h"

/* The caller has checked that the product of the sizes is at most MF_MAX_BYTES. */
typedef struct mf_bias_add {
    size_t batch, channels, pixels;
    bool channels_last;
    bool halves; /* float16, or else float32 */
    const void *in, *bias;
    void *out; /* may be `in` */
} mf_bias_add;

/* How many of `most` threads are worth waking. */
size_t mf_bias_add_threads(const mf_bias_add *job, size_t most);
/* Does this worker's part. */
void mf_bias_add_run(const mf_bias_add *job, const mf_kernels *kernels, const mf_worker *worker);

#endif
