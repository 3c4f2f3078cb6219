/* The OpenCL back end: libminfer_opencl, which carries out the commands of
 * backends/device/commands.h. It needs OpenCL 1.2.
 *
 *     backend.c    the table that the library exports
 *     devices.c    finds and opens devices
 *     buffers.c    their memory
 *     build.c      compiles the sources in kernels/, with cache.c keeping the results on disk
 *     program.c    queues, and programs as lists of launches
 *     launches/    chooses the kernels, and their ranges, for each kind of command
 *     measure.c    a device's peak rates */
#ifndef MF_BACKENDS_OPENCL_OPENCL_H
#define MF_BACKENDS_OPENCL_OPENCL_H

#include "backends/device/backend.h"

#include <CL/cl.h>
#include <stdatomic.h>

/* ---- errors.c, which also has this library's own mf_error_set ---- */

const char *mf_cl_last_error(void);
/* Turns OpenCL's status into ours. `doing` ends the sentence "... while". */
minfer_status mf_cl_check(cl_int status, const char *doing);

/* ---- devices.c ---- */

/* A device, and what the process shares of it. */
struct mf_backend_device {
    cl_device_id id;
    char option[24], name[256], platform[256], driver[512], memory_text[24], units_text[24];
    cl_device_type type;
    bool has_local_memory, rounds_division;
    size_t compute_units, group_size; /* the group is the largest that the kernels use here */
    cl_ulong memory, largest_buffer;

    cl_context _Atomic context;
    struct mf_cl_build *_Atomic builds;
    _Atomic cl_ulong used_memory;
};

static inline bool mf_cl_is_cpu(const mf_backend_device *device) {
    return device->type == CL_DEVICE_TYPE_CPU;
}

minfer_status mf_cl_count_devices(size_t *count);
const char *mf_cl_describe(size_t index, const char *key);
minfer_status mf_cl_open(size_t index, mf_backend_device **device);

/* ---- buffers.c ---- */

struct mf_device_buffer {
    mf_backend_device *device;
    cl_mem memory; /* null if it is empty */
    size_t bytes;
};

minfer_status mf_cl_new_buffer(mf_backend_device *device, mf_device_buffer **buffer);
minfer_status mf_cl_allocate(mf_device_buffer *buffer, size_t bytes, const void *contents);
void mf_cl_free_buffer(mf_device_buffer *buffer);

/* ---- build.c ---- */

/* The text of a file in kernels/. The build generates the list, which ends with a null name. */
typedef struct mf_cl_source {
    const char *name, *text;
} mf_cl_source;

extern const mf_cl_source mf_cl_sources[];

/* A kernel's file, and the constants that it is compiled with (kernels/common.cl). */
typedef struct mf_cl_variant {
    const char *name; /* "map" for kernels/map.cl */
    size_t width, group;
    char options[128]; /* further definitions */
    unsigned halves;   /* a bit for each operand */
} mf_cl_variant;

/* The caller releases the kernel. Each variant is compiled once in a process, or less. */
minfer_status mf_cl_new_kernel(mf_backend_device *device, const mf_cl_variant *variant,
                               cl_kernel *kernel);

/* ---- cache.c: binaries on disk. A key is all the text that the binary depends on. ---- */

/* Null if there is no sound entry. The caller frees it. */
unsigned char *mf_cl_read_cache(const char *key, size_t *size);
/* A failure only means that the next process compiles again. */
void mf_cl_write_cache(const char *key, const unsigned char *binary, size_t size);

/* ---- os/, a file for each system ---- */

/* Gives the folder of the user's caches. False if there is none. */
bool mf_cl_user_caches(char *path, size_t capacity);
/* Makes one folder, for this user alone, unless it is there. */
void mf_cl_make_folder(const char *path);
unsigned long mf_cl_process_id(void);
/* The library's one lock. */
void mf_cl_lock(void);
void mf_cl_unlock(void);

/* ---- program.c ---- */

minfer_status mf_cl_new_queue(mf_backend_device *device, bool timed, mf_device_queue **queue);
void mf_cl_trim(mf_device_queue *queue);
void mf_cl_free_queue(mf_device_queue *queue);
minfer_status mf_cl_compile(mf_device_queue *queue, mf_command *commands,
                            mf_device_program **program);
minfer_status mf_cl_run(mf_device_program *program);
void mf_cl_free_program(mf_device_program *program);

/* ---- measure.c ---- */

minfer_status mf_cl_measure_peak(mf_backend_device *device, double *per_second);
minfer_status mf_cl_measure_copy(mf_backend_device *device, size_t bytes, double *per_second);

#endif
