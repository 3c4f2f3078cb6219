/* Adding a launch to a program, and the arguments that several kernels take. */
#include "backends/opencl/launches/launches.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)LOOP_AXES == (int)MF_MAX_RANK && (int)WINDOW_AXES == (int)MF_WINDOW_AXES,
               "the kernels take any command");

minfer_status mf_cl_add_launch(mf_device_program *program, mf_command *command,
                               mf_cl_launch **launch) {
    mf_cl_launch *added = *launch = calloc(1, sizeof *added);
    MF_ALLOCATED(added);
    added->command = command;
    added->table.device = program->queue->device;
    memcpy(added->operands, command->operands, sizeof added->operands);
    *program->tail = added;
    program->tail = &added->next;
    return MINFER_OK;
}

/* The buffers are set at each run, since an arena moves when it grows. */
static minfer_status enqueue_kernel(const mf_cl_launch *launch, cl_command_queue queue,
                                    cl_event *event) {
    cl_kernel kernel = launch->kernel;
    cl_int8 offsets = {{0}};
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i < MF_COMMAND_OPERANDS && status == CL_SUCCESS; i++) {
        const mf_device_address *operand = &launch->operands[i];
        offsets.s[i] = operand->buffer ? (cl_int)operand->offset : -1;
        status = clSetKernelArg(kernel, i, sizeof(cl_mem),
                                operand->buffer ? &operand->buffer->memory : NULL);
    }
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, MF_COMMAND_OPERANDS, sizeof offsets, &offsets);
    const size_t items = mf_round_up(launch->items, launch->group);
    if (status == CL_SUCCESS)
        status =
            clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &launch->group, 0, NULL, event);
    if (status == CL_INVALID_WORK_GROUP_SIZE)
        return MF_UNSUPPORTED("the OpenCL device cannot run a kernel in work-groups of %zu",
                              launch->group);
    return mf_cl_check(status, "launching a kernel");
}

minfer_status mf_cl_add_kernel(mf_device_program *program, mf_command *command,
                               const mf_cl_kernel_call *call, mf_cl_launch **launch) {
    if (call->items > INT32_MAX)
        return MF_UNSUPPORTED(
            "a tensor is too large for the OpenCL kernel %s, which counts in 32 bits",
            call->variant.name);
    mf_cl_launch *added;
    MF_TRY(mf_cl_add_launch(program, command, &added));
    if (launch)
        *launch = added;
    added->enqueue = enqueue_kernel;
    added->items = call->items;
    added->group = call->variant.group;
    mf_cl_variant variant = call->variant;
    for (size_t i = 0; i < MF_COMMAND_OPERANDS; i++) {
        if (call->operands[i].buffer)
            added->operands[i] = call->operands[i];
        /* An absent operand takes the first input's type, which makes for fewer variants. */
        variant.halves |= (unsigned)added->operands[added->operands[i].buffer ? i : 1].halves << i;
    }
    MF_TRY(mf_cl_new_kernel(program->queue->device, &variant, &added->kernel));
    return mf_cl_check(clSetKernelArg(added->kernel, MF_COMMAND_OPERANDS + 1, call->argument_bytes,
                                      call->arguments),
                       "setting a kernel's arguments");
}

mf_device_address mf_cl_scratch(mf_device_program *program, size_t bytes) {
    program->scratch_bytes = mf_max(program->scratch_bytes, bytes);
    return (mf_device_address){&program->queue->scratch};
}

mf_cl_variant mf_cl_usual_variant(const mf_device_program *program, const char *name) {
    const mf_backend_device *device = program->queue->device;
    return (mf_cl_variant){name, mf_cl_is_cpu(device) ? 8 : 4, device->group_size};
}

divisor mf_cl_divisor(size_t value) {
    unsigned shift = 0;
    while (((uint64_t)1 << shift) < value)
        shift++;
    const uint64_t multiplier = ((((uint64_t)1 << shift) - value) << 32) / value + 1;
    return (divisor){(unsigned)value, (unsigned)multiplier, shift};
}

activation_arguments mf_cl_activation(mf_activation activation) {
    return (activation_arguments){(int)activation.kind, activation.alpha, activation.beta};
}

loop_arguments mf_cl_loops(const mf_loops *loops, int rank) {
    loop_arguments result = {rank};
    for (int axis = 0; axis < rank; axis++) {
        const struct mf_loop *loop = &loops->axes[rank - 1 - axis];
        result.axes[axis].count = mf_cl_divisor(loop->count);
        for (size_t i = 0; i < MF_LOOP_OPERANDS; i++)
            result.axes[axis].strides[i] = (int)loop->strides[i];
    }
    return result;
}

window_arguments mf_cl_window(const mf_window_axis axes[MF_WINDOW_AXES]) {
    window_arguments result = {.taps = 1};
    for (size_t i = 0; i < MF_WINDOW_AXES; i++) {
        result.axes[i].outputs = mf_cl_divisor(axes[i].output);
        result.axes[i].taps = mf_cl_divisor(axes[i].kernel);
        result.axes[i].input = (unsigned)axes[i].input;
        result.axes[i].stride = (unsigned)axes[i].stride;
        result.axes[i].dilation = (unsigned)axes[i].dilation;
        result.axes[i].pad_begin = (unsigned)axes[i].pad_begin;
        result.axes[i].pad_end = (unsigned)axes[i].pad_end;
        result.taps *= (unsigned)axes[i].kernel;
    }
    return result;
}

bool mf_cl_is_pointwise(const mf_window_axis axes[MF_WINDOW_AXES]) {
    bool is = true;
    for (size_t i = 0; i < MF_WINDOW_AXES; i++)
        is &=
            axes[i].kernel == 1 && axes[i].stride == 1 && axes[i].pad_begin + axes[i].pad_end == 0;
    return is;
}
