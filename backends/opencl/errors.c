/* This library's message for each thread, which libminfer copies, and OpenCL's statuses in words.
 */
#include "backends/opencl/opencl.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[MF_ERROR_CAPACITY];

void mf_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

const char *mf_cl_last_error(void) {
    return message;
}

minfer_status mf_cl_check(cl_int status, const char *doing) {
    switch (status) {
    case CL_SUCCESS: return MINFER_OK;
    case CL_OUT_OF_HOST_MEMORY:
        return MF_FAIL(MINFER_ERROR_MEMORY, "the OpenCL driver ran out of memory while %s", doing);
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
        return MF_FAIL(MINFER_ERROR_MEMORY,
                       "the OpenCL device ran out of memory or other resources while %s (error %d)",
                       doing, (int)status);
    case CL_DEVICE_NOT_AVAILABLE:
        return MF_UNSUPPORTED("the OpenCL device was not available while %s", doing);
    default: return MF_UNSUPPORTED("OpenCL failed with error %d while %s", (int)status, doing);
    }
}
