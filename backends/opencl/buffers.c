/* A device's memory. Drivers promise more than they have, and fail or swap much later, so what this
 * process holds is counted here. */
#include "backends/opencl/opencl.h"

#include <stdlib.h>

/* The kernels index with 32-bit integers, and may count a little past the end of 2^30 halves. */
static const cl_ulong MOST_BYTES = (cl_ulong)1 << 31;

minfer_status mf_cl_new_buffer(mf_backend_device *device, mf_device_buffer **buffer) {
    *buffer = calloc(1, sizeof **buffer);
    MF_ALLOCATED(*buffer);
    (*buffer)->device = device;
    return MINFER_OK;
}

static void release(mf_device_buffer *buffer) {
    if (buffer->memory)
        clReleaseMemObject(buffer->memory);
    atomic_fetch_sub(&buffer->device->used_memory, buffer->bytes);
    *buffer = (mf_device_buffer){buffer->device};
}

minfer_status mf_cl_allocate(mf_device_buffer *buffer, size_t bytes, const void *contents) {
    mf_backend_device *device = buffer->device;
    release(buffer);
    if (bytes == 0)
        return MINFER_OK;
    const cl_ulong most = MOST_BYTES < device->largest_buffer ? MOST_BYTES : device->largest_buffer;
    if (bytes > most)
        return MF_FAIL(MINFER_ERROR_MEMORY,
                       "%zu bytes are needed in one buffer, and %s allows %llu", bytes,
                       device->name, (unsigned long long)most);
    buffer->bytes = bytes;
    const cl_ulong used = atomic_fetch_add(&device->used_memory, bytes);
    if (used + bytes > device->memory) {
        release(buffer);
        return MF_FAIL(
            MINFER_ERROR_MEMORY,
            "%s is out of memory: %zu more bytes are needed, and %llu of %llu are in use",
            device->name, bytes, (unsigned long long)used, (unsigned long long)device->memory);
    }
    cl_int status;
    buffer->memory = clCreateBuffer(
        device->context, contents ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE,
        bytes, (void *)contents, &status);
    if (status != CL_SUCCESS)
        release(buffer);
    return mf_cl_check(status, "allocating a buffer");
}

void mf_cl_free_buffer(mf_device_buffer *buffer) {
    if (buffer)
        release(buffer);
    free(buffer);
}
