/* Queues, and compiling and running programs. A run enqueues every launch and then waits once. */
#include "backends/opencl/launches/launches.h"

#include <stdlib.h>

minfer_status mf_cl_new_queue(mf_backend_device *device, bool timed, mf_device_queue **queue) {
    cl_int status;
    cl_command_queue made = clCreateCommandQueue(device->context, device->id,
                                                 timed ? CL_QUEUE_PROFILING_ENABLE : 0, &status);
    MF_TRY(mf_cl_check(status, "making a queue"));
    if (!(*queue = malloc(sizeof **queue))) {
        clReleaseCommandQueue(made);
        return MF_NO_MEMORY();
    }
    **queue = (mf_device_queue){device, made, timed, .scratch.device = device};
    return MINFER_OK;
}

void mf_cl_trim(mf_device_queue *queue) {
    mf_cl_allocate(&queue->scratch, 0, NULL);
}

void mf_cl_free_queue(mf_device_queue *queue) {
    if (!queue)
        return;
    mf_cl_trim(queue);
    clReleaseCommandQueue(queue->queue);
    free(queue);
}

/* Threads take turns on a device that is a CPU. PoCL 3.1 aborts if two queues use one kernel at the
 * same time, and one queue keeps all the cores busy anyway. */
static void begin_turn(const mf_device_queue *queue) {
    if (mf_cl_is_cpu(queue->device))
        mf_cl_lock();
}

static void end_turn(const mf_device_queue *queue) {
    if (mf_cl_is_cpu(queue->device))
        mf_cl_unlock();
}

/* ---- Compiling ---- */

minfer_status mf_cl_new_program(mf_device_queue *queue, mf_device_program **program) {
    *program = malloc(sizeof **program);
    MF_ALLOCATED(*program);
    **program = (mf_device_program){.queue = queue, .tail = &(*program)->first};
    return MINFER_OK;
}

static minfer_status reserve_scratch(const mf_device_program *program) {
    mf_device_buffer *scratch = &program->queue->scratch;
    return program->scratch_bytes > scratch->bytes
               ? mf_cl_allocate(scratch, program->scratch_bytes, NULL)
               : MINFER_OK;
}

minfer_status mf_cl_compile(mf_device_queue *queue, mf_command *commands,
                            mf_device_program **program) {
    static mf_cl_launcher *const launchers[] = {
        [MF_COMMAND_UPLOAD] = mf_cl_launch_transfer,
        [MF_COMMAND_DOWNLOAD] = mf_cl_launch_transfer,
        [MF_COMMAND_MAP] = mf_cl_launch_map,
        [MF_COMMAND_PRODUCT] = mf_cl_launch_product,
        [MF_COMMAND_POOL] = mf_cl_launch_pool,
        [MF_COMMAND_REDUCE] = mf_cl_launch_lines,
        [MF_COMMAND_SOFTMAX] = mf_cl_launch_lines,
        [MF_COMMAND_NORM] = mf_cl_launch_lines,
        [MF_COMMAND_BATCH_NORM] = mf_cl_launch_lines,
        [MF_COMMAND_RESAMPLE] = mf_cl_launch_resampling,
    };
    MF_TRY(mf_cl_new_program(queue, program));
    minfer_status status = MINFER_OK;
    begin_turn(queue);
    for (mf_command *command = commands; command && status == MINFER_OK; command = command->next)
        status = launchers[command->kind](*program, command);
    end_turn(queue);
    MF_TRY(status);
    return reserve_scratch(*program);
}

void mf_cl_free_program(mf_device_program *program) {
    for (mf_cl_launch *launch = program ? program->first : NULL, *next; launch; launch = next) {
        next = launch->next;
        if (launch->kernel)
            clReleaseKernel(launch->kernel);
        mf_cl_allocate(&launch->table, 0, NULL);
        free(launch);
    }
    free(program);
}

/* ---- Running ---- */

static minfer_status enqueue_all(const mf_device_program *program) {
    const mf_device_queue *queue = program->queue;
    for (mf_cl_launch *launch = program->first; launch; launch = launch->next) {
        if (queue->timed && launch->starts_earlier)
            MF_TRY(mf_cl_check(clEnqueueMarkerWithWaitList(queue->queue, 0, NULL, &launch->before),
                               "setting a timer"));
        MF_TRY(launch->enqueue(launch, queue->queue, queue->timed ? &launch->event : NULL));
    }
    return MINFER_OK;
}

/* In nanoseconds. */
static cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong time = 0;
    clGetEventProfilingInfo(event, moment, sizeof time, &time, NULL);
    return time;
}

/* A command lasts from the start of its first launch to the end of its last. */
static void take_times(const mf_device_program *program) {
    const cl_ulong origin = time_of(program->first->event, CL_PROFILING_COMMAND_QUEUED);
    const mf_cl_launch *last = NULL;
    for (const mf_cl_launch *launch = program->first; launch; launch = launch->next) {
        const cl_ulong start = launch->before ? time_of(launch->before, CL_PROFILING_COMMAND_END)
                                              : time_of(launch->event, CL_PROFILING_COMMAND_START);
        const cl_ulong end = time_of(launch->event, CL_PROFILING_COMMAND_END);
        if (!last || launch->command != last->command)
            launch->command->started = 1e-9 * (double)(cl_long)(start - origin);
        launch->command->ended = 1e-9 * (double)(cl_long)(end - origin);
        last = launch;
    }
}

static void release_event(cl_event *event) {
    if (*event)
        clReleaseEvent(*event);
    *event = NULL;
}

minfer_status mf_cl_run(mf_device_program *program) {
    MF_TRY(reserve_scratch(program));
    begin_turn(program->queue);
    minfer_status status = enqueue_all(program);
    /* Also after a failure, since what is in the queue reads and writes the caller's memory. */
    const cl_int finished = clFinish(program->queue->queue);
    end_turn(program->queue);
    if (status == MINFER_OK)
        status = mf_cl_check(finished, "running");
    if (status == MINFER_OK && program->queue->timed && program->first)
        take_times(program);
    for (mf_cl_launch *launch = program->first; launch; launch = launch->next) {
        release_event(&launch->before);
        release_event(&launch->event);
    }
    return status;
}
