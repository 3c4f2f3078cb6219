/* The one symbol that the library exports. */
#include "backends/opencl/opencl.h"

MINFER_API const mf_backend minfer_private_backend = {
    .release = MF_VERSION,
    .last_error = mf_cl_last_error,
    .count_devices = mf_cl_count_devices,
    .describe = mf_cl_describe,
    .open = mf_cl_open,
    .new_buffer = mf_cl_new_buffer,
    .allocate = mf_cl_allocate,
    .free_buffer = mf_cl_free_buffer,
    .new_queue = mf_cl_new_queue,
    .trim = mf_cl_trim,
    .free_queue = mf_cl_free_queue,
    .compile = mf_cl_compile,
    .run = mf_cl_run,
    .free_program = mf_cl_free_program,
    .measure_peak = mf_cl_measure_peak,
    .measure_copy = mf_cl_measure_copy,
};
