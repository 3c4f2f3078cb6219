/* A device's memory. Drivers promise more than they have, and fail or swap much later, so what this
 * process holds is counted here. */
#include "backends/opencl/opencl.h"

#include <CL/cl_half.h>
#include <math.h>
#include <stdlib.h>

enum {
    /* The kernels index with 32-bit integers, and may count a little past a buffer's end. */
    MOST_ELEMENTS = 1 << 30
};

static const float LARGEST_HALF = 65504;

minfer_status mf_cl_new_buffer(mf_backend_device *device, mf_device_buffer **buffer) {
    *buffer = calloc(1, sizeof **buffer);
    MF_ALLOCATED(*buffer);
    (*buffer)->device = device;
    return MINFER_OK;
}

static void release(mf_device_buffer *buffer) {
    if (buffer->memory)
        clReleaseMemObject(buffer->memory);
    atomic_fetch_sub(&buffer->device->hardware->used_memory, buffer->bytes);
    *buffer = (mf_device_buffer){buffer->device};
}

minfer_status mf_cl_allocate(mf_device_buffer *buffer, size_t bytes, const void *contents) {
    mf_cl_hardware *hardware = buffer->device->hardware;
    release(buffer);
    if (bytes == 0)
        return MINFER_OK;
    cl_ulong most = (cl_ulong)MOST_ELEMENTS * mf_cl_element_bytes(buffer->device);
    most = most < hardware->largest_buffer ? most : hardware->largest_buffer;
    if (bytes > most)
        return MF_FAIL(MINFER_ERROR_MEMORY,
                       "%zu bytes are needed in one buffer, and %s allows %llu", bytes,
                       hardware->name, (unsigned long long)most);
    buffer->bytes = bytes;
    const cl_ulong used = atomic_fetch_add(&hardware->used_memory, bytes);
    if (used + bytes > hardware->memory) {
        release(buffer);
        return MF_FAIL(
            MINFER_ERROR_MEMORY,
            "%s is out of memory: %zu more bytes are needed, and %llu of %llu are in use",
            hardware->name, bytes, (unsigned long long)used, (unsigned long long)hardware->memory);
    }
    cl_int status;
    buffer->memory = clCreateBuffer(
        hardware->context, contents ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE,
        bytes, (void *)contents, &status);
    if (status != CL_SUCCESS)
        release(buffer);
    return mf_cl_check(status, "allocating a buffer");
}

minfer_status mf_cl_resize(mf_device_buffer *buffer, size_t count, const float *contents) {
    const size_t bytes = mf_times(count, mf_cl_element_bytes(buffer->device));
    if (!contents || !buffer->device->halves || count == 0)
        return mf_cl_allocate(buffer, bytes, contents);
    cl_half *halves = malloc(bytes);
    MF_ALLOCATED(halves);
    for (size_t i = 0; i < count; i++) {
        /* A finite number stays finite, as in kernels/convert.cl. */
        const float x = contents[i];
        const bool saturates = isfinite(x) && fabsf(x) > LARGEST_HALF;
        halves[i] = cl_half_from_float(saturates ? copysignf(LARGEST_HALF, x) : x, CL_HALF_RTE);
    }
    const minfer_status status = mf_cl_allocate(buffer, bytes, halves);
    free(halves);
    return status;
}

void mf_cl_free_buffer(mf_device_buffer *buffer) {
    if (buffer)
        release(buffer);
    free(buffer);
}
