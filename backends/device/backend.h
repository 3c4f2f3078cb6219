/* What libminfer asks of a device's back end, which is a library of its own that is loaded on
 * request. That library exports one mf_backend, and calls nothing in libminfer.
 *
 *     device    lasts as long as the process, and is shared by all threads
 *     buffer    holds a weight for all sessions, or one session's arena
 *     queue     has one caller at a time
 *     program   a list of commands, compiled for a queue */
#ifndef MF_BACKENDS_DEVICE_BACKEND_H
#define MF_BACKENDS_DEVICE_BACKEND_H

#include "backends/device/commands.h"

/* The interface is private, so the two libraries must be of one release. */
#define MF_BACKEND_SYMBOL "minfer_private_backend"

typedef struct mf_backend_device mf_backend_device;
typedef struct mf_device_queue mf_device_queue;
typedef struct mf_device_program mf_device_program;

typedef struct mf_backend {
    const char *release;
    /* The cause of this thread's last failed call. */
    const char *(*last_error)(void);

    /* It fails if there are none. */
    minfer_status (*count_devices)(size_t *count);
    /* As minfer_device_property. */
    const char *(*describe)(size_t index, const char *key);
    minfer_status (*open)(size_t index, mf_backend_device **device);

    /* A new buffer is empty. Allocating loses the contents, and leaves it empty if it fails.
     * Programs that use the buffer stay valid. `contents`, if not null, are the new bytes. */
    minfer_status (*new_buffer)(mf_backend_device *device, mf_device_buffer **buffer);
    minfer_status (*allocate)(mf_device_buffer *buffer, size_t bytes, const void *contents);
    void (*free_buffer)(mf_device_buffer *buffer);

    minfer_status (*new_queue)(mf_backend_device *device, bool timed, mf_device_queue **queue);
    /* Frees the memory that the queue's next run can allocate again. */
    void (*trim)(mf_device_queue *queue);
    void (*free_queue)(mf_device_queue *queue);

    /* The commands must last as long as the program, which is to be freed even if this fails. */
    minfer_status (*compile)(mf_device_queue *queue, mf_command *commands,
                             mf_device_program **program);
    /* Returns when the device has finished, also after a failure. */
    minfer_status (*run)(mf_device_program *program);
    void (*free_program)(mf_device_program *program);

    /* As minfer_measure_peak and minfer_measure_bandwidth. */
    minfer_status (*measure_peak)(mf_backend_device *device, double *per_second);
    minfer_status (*measure_copy)(mf_backend_device *device, size_t bytes, double *per_second);
} mf_backend;

#endif
