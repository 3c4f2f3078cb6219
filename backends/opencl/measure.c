/* The rates that a device's kernels are held to, by its own clock: arithmetic in registers, and its
 * copy from one buffer to another. */
#include "backends/opencl/launches/launches.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIALS = 6,
    /* Of kernels/peak.cl. They come to about a millisecond on a GPU. */
    PEAK_CHAINS = 12,
    PEAK_ROUNDS = 1024,
    PEAK_GROUPS_PER_UNIT = 8,
};

/* A timed program of one command, with buffers of its own. */
typedef struct trial {
    mf_device_queue *queue;
    mf_device_program *program;
    mf_device_buffer out, in;
    mf_command command;
} trial;

static minfer_status begin(mf_backend_device *device, trial *made) {
    *made = (trial){.out.device = device, .in.device = device};
    made->command.operands[MF_COMMAND_OUT].buffer = &made->out;
    made->command.operands[1].buffer = &made->in;
    MF_TRY(mf_cl_new_queue(device, true, &made->queue));
    return mf_cl_new_program(made->queue, &made->program);
}

/* If all has gone well so far, gives `work` over the fastest run's seconds. It frees the trial. */
static minfer_status finish(trial *made, minfer_status status, double work, double *per_second) {
    *per_second = 0;
    for (size_t i = 0; i < TRIALS && status == MINFER_OK; i++) {
        status = mf_cl_run(made->program);
        *per_second =
            fmax(*per_second, work / fmax(made->command.ended - made->command.started, 1e-9));
    }
    mf_cl_free_program(made->program);
    mf_cl_free_queue(made->queue);
    mf_cl_allocate(&made->out, 0, NULL);
    mf_cl_allocate(&made->in, 0, NULL);
    return status;
}

static minfer_status add_peak_kernel(trial *made, double *operations) {
    const mf_backend_device *device = made->queue->device;
    const convert_arguments arguments = {PEAK_ROUNDS};
    mf_cl_kernel_call call = {mf_cl_usual_variant(made->program, "peak"),
                              MF_CL_ARGUMENTS(arguments)};
    call.items = PEAK_GROUPS_PER_UNIT * device->compute_units * call.variant.group;
    if (mf_cl_is_cpu(device)) /* see launch_direct in products.c */
        call.variant.group = 1;
    snprintf(call.variant.options, sizeof call.variant.options, "-DCHAINS=%d", PEAK_CHAINS);
    *operations = 2.0 * PEAK_CHAINS * PEAK_ROUNDS * (double)(call.items * call.variant.width);
    MF_TRY(mf_cl_allocate(&made->out, call.items * call.variant.width * sizeof(float), NULL));
    return mf_cl_add_kernel(made->program, &made->command, &call, NULL);
}

minfer_status mf_cl_measure_peak(mf_backend_device *device, double *per_second) {
    trial made;
    double operations = 0;
    minfer_status status = begin(device, &made);
    if (status == MINFER_OK)
        status = add_peak_kernel(&made, &operations);
    return finish(&made, status, operations, per_second);
}

static minfer_status enqueue_copy(const mf_cl_launch *launch, cl_command_queue queue,
                                  cl_event *event) {
    const mf_device_buffer *to = launch->operands[MF_COMMAND_OUT].buffer;
    return mf_cl_check(clEnqueueCopyBuffer(queue, launch->operands[1].buffer->memory, to->memory, 0,
                                           0, to->bytes, 0, NULL, event),
                       "copying a buffer");
}

static minfer_status add_copy(trial *made, size_t bytes) {
    MF_TRY(mf_cl_allocate(&made->out, bytes, NULL));
    /* On a CPU, pages that were never written are all one page. */
    void *zeros = calloc(bytes, 1);
    MF_ALLOCATED(zeros);
    const minfer_status status = mf_cl_allocate(&made->in, bytes, zeros);
    free(zeros);
    MF_TRY(status);
    mf_cl_launch *launch;
    MF_TRY(mf_cl_add_launch(made->program, &made->command, &launch));
    launch->enqueue = enqueue_copy;
    return MINFER_OK;
}

minfer_status mf_cl_measure_copy(mf_backend_device *device, size_t bytes, double *per_second) {
    trial made;
    minfer_status status = begin(device, &made);
    if (status == MINFER_OK)
        status = add_copy(&made, bytes);
    return finish(&made, status, 2 * (double)bytes, per_second);
}
