/* Uploads and downloads. Where the host's type is not the device's, the data passes through scratch
 * and a kernel converts it. */
#include "backends/opencl/launches/launches.h"

static size_t count_of(const mf_tensor *host) {
    return mf_span(host, 0, host->rank);
}

static size_t bytes_of(const mf_tensor *host) {
    return count_of(host) * (host->dtype == MINFER_BOOL ? 1 : sizeof(float));
}

/* A transfer's offset counts floats, as it is zero in scratch. */
static minfer_status enqueue_upload(const mf_cl_launch *launch, cl_command_queue queue,
                                    cl_event *event) {
    const mf_tensor *host = launch->command->host;
    const mf_device_address to = launch->operands[MF_COMMAND_OUT];
    return mf_cl_check(clEnqueueWriteBuffer(queue, to.buffer->memory, CL_FALSE,
                                            to.offset * sizeof(float), bytes_of(host), host->data,
                                            0, NULL, event),
                       "uploading a tensor");
}

static minfer_status enqueue_download(const mf_cl_launch *launch, cl_command_queue queue,
                                      cl_event *event) {
    const mf_tensor *host = launch->command->host;
    const mf_device_address from = launch->operands[1];
    return mf_cl_check(clEnqueueReadBuffer(queue, from.buffer->memory, CL_FALSE,
                                           from.offset * sizeof(float), bytes_of(host), host->data,
                                           0, NULL, event),
                       "downloading a tensor");
}

static minfer_status add_conversion(mf_device_program *program, mf_command *command) {
    const mf_tensor *host = command->host;
    const bool imports = command->kind == MF_COMMAND_UPLOAD;
    const convert_arguments arguments = {(unsigned)count_of(host), host->dtype == MINFER_BOOL};
    mf_cl_kernel_call call = {mf_cl_usual_variant(program, "convert"), MF_CL_ARGUMENTS(arguments)};
    call.items = mf_divide_up(count_of(host), call.variant.width);
    call.operands[imports ? 1 : MF_COMMAND_OUT] = mf_cl_scratch(program, bytes_of(host));
    return mf_cl_add_kernel(program, command, &call, NULL);
}

minfer_status mf_cl_launch_transfer(mf_device_program *program, mf_command *command) {
    const bool uploads = command->kind == MF_COMMAND_UPLOAD;
    const bool converts = command->operands[uploads ? MF_COMMAND_OUT : 1].halves ||
                          command->host->dtype == MINFER_BOOL;
    command->kernel = converts ? "converted" : "";
    if (converts && !uploads)
        MF_TRY(add_conversion(program, command));
    mf_cl_launch *launch;
    MF_TRY(mf_cl_add_launch(program, command, &launch));
    launch->enqueue = uploads ? enqueue_upload : enqueue_download;
    if (converts)
        launch->operands[uploads ? MF_COMMAND_OUT : 1] = mf_cl_scratch(program, 0);
    return converts && uploads ? add_conversion(program, command) : MINFER_OK;
}
