/* Measures the rates that kernels are held to: arithmetic in registers, and copying. */
#include "minfer_kernels.h"

#include "backends/api/context.h"
#include "backends/device/device.h"
#include "core/os.h"

#include <string.h>

enum {
    /* A trial is about 0.2 ms: long beside a barrier, and short enough to fit between interrupts.
     */
    PEAK_ROUNDS = 1 << 16,
    PEAK_TRIALS = 12,
    COPY_TRIALS = 5,
    /* A trial repeats a small copy until it has moved this much, which the clock can resolve. */
    LEAST_COPIED = 1 << 22,
};

typedef struct trials {
    void (*run)(const mf_worker *worker, void *context);
    void *context;
    size_t count;
    double fastest; /* seconds */
    size_t workers;
} trials;

static void time_trials(mf_worker *worker, void *context) {
    trials *job = context;
    for (size_t i = 0; i < job->count; i++) {
        const double start = mf_seconds();
        mf_barrier(worker);
        job->run(worker, job->context);
        mf_barrier(worker);
        const double seconds = mf_seconds() - start;
        if (worker->index == 0 && (i == 0 || seconds < job->fastest)) {
            job->fastest = seconds;
            job->workers = worker->count;
        }
    }
}

typedef struct peak_job {
    mf_peak_loop *peak_loop;
    double operations; /* of each worker */
} peak_job;

static void run_peak_loop(const mf_worker *worker, void *context) {
    peak_job *job = context;
    const size_t multiply_adds = job->peak_loop(PEAK_ROUNDS);
    if (worker->index == 0)
        job->operations = 2 * (double)multiply_adds;
}

static const mf_ukernel *ukernel_for(const mf_gemm_kernels *kernels, minfer_dtype dtype) {
    const mf_ukernel *halves = &kernels->low_precision[MF_GEMM_F16];
    switch (dtype) {
    case MINFER_FLOAT32: return &kernels->f32;
    case MINFER_FLOAT16: return halves->multiply ? halves : &kernels->f32;
    case MINFER_BFLOAT16: return mf_low_precision_ukernel(kernels, MF_GEMM_BF16);
    case MINFER_INT8:
    case MINFER_UINT8: return mf_low_precision_ukernel(kernels, MF_GEMM_U8S8);
    default: return NULL;
    }
}

static minfer_status open_device(const minfer_options *options, mf_device *device) {
    const mf_settings settings = mf_settings_of(options);
    return mf_open_device(&settings, device);
}

minfer_status minfer_measure_peak(minfer_dtype dtype, const minfer_options *options,
                                  double *per_second) {
    if (!per_second)
        return MF_MISUSE("minfer_measure_peak needs a place for the result");
    mf_device device;
    MF_TRY(open_device(options, &device));
    if (mf_is_device(&device))
        return mf_from_backend(device.backend,
                               device.backend->measure_peak(device.handle, per_second));
    mf_kernel_context context;
    MF_TRY(mf_open_kernel_context(options, &context));
    const mf_ukernel *ukernel = ukernel_for(&context.kernels.gemm, dtype);
    if (!ukernel)
        return MF_MISUSE("there is no peak rate for %s", minfer_dtype_name(dtype));
    peak_job work = {.peak_loop = ukernel->peak_loop};
    trials job = {.run = run_peak_loop, .context = &work, .count = PEAK_TRIALS};
    mf_parallel(context.pool, context.threads, time_trials, &job);
    *per_second = work.operations * (double)job.workers / job.fastest;
    return MINFER_OK;
}

typedef struct copying {
    const char *from;
    char *to;
    size_t bytes, repeats;
} copying;

static void copy(const mf_worker *worker, void *context) {
    const copying *job = context;
    const mf_range own = mf_share_by(worker, job->bytes, MF_CACHE_LINE);
    for (size_t i = 0; i < job->repeats; i++)
        memcpy(job->to + own.begin, job->from + own.begin, own.end - own.begin);
}

minfer_status minfer_measure_copy(const void *from, void *to, size_t bytes,
                                  const minfer_options *options, double *per_second) {
    if (!from || !to || !per_second || bytes == 0)
        return MF_MISUSE(
            "minfer_measure_copy needs two buffers, a size and a place for the result");
    mf_kernel_context context;
    MF_TRY(mf_open_kernel_context(options, &context));
    copying work = {from, to, bytes, mf_divide_up(LEAST_COPIED, bytes)};
    trials job = {.run = copy, .context = &work, .count = COPY_TRIALS};
    mf_parallel(context.pool, context.threads, time_trials, &job);
    *per_second = 2 * (double)bytes * (double)work.repeats / job.fastest;
    return MINFER_OK;
}

minfer_status minfer_measure_bandwidth(size_t bytes, const minfer_options *options,
                                       double *per_second) {
    if (!per_second || bytes == 0)
        return MF_MISUSE("minfer_measure_bandwidth needs a size and a place for the result");
    mf_device device;
    MF_TRY(open_device(options, &device));
    if (mf_is_device(&device))
        return mf_from_backend(device.backend,
                               device.backend->measure_copy(device.handle, bytes, per_second));
    char *from = mf_alloc(bytes), *to = mf_alloc(bytes);
    /* Pages that were never written are all one page. */
    const minfer_status status =
        from && to ? minfer_measure_copy(memset(from, 1, bytes), to, bytes, options, per_second)
                   : MF_NO_MEMORY();
    mf_free(from);
    mf_free(to);
    return status;
}
