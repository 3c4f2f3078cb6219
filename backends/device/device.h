/* A device other than the CPU, as the rest of libminfer holds it. */
#ifndef MF_BACKENDS_DEVICE_DEVICE_H
#define MF_BACKENDS_DEVICE_DEVICE_H

#include "backends/device/backend.h"
#include "core/options.h"

/* A trimmed build, and one for a system that loads no libraries, leaves the code for devices out.
 */
#ifndef MF_HAS_DEVICES
#define MF_HAS_DEVICES 1
#endif

/* Zeroed, it stands for the CPU. */
typedef struct mf_device {
    const mf_backend *backend;
    mf_backend_device *handle;
    const char *name; /* as the option has it: "opencl:0" */
    bool halves;      /* its tensors are float16 */
    bool mixed;       /* but for those that graph/device/precision.c keeps in float32 */
} mf_device;

static inline bool mf_is_device(const mf_device *device) {
    return MF_HAS_DEVICES && device->backend;
}

/* Opens the device that the settings name, if they name one. It needs no closing. */
minfer_status mf_open_device(const mf_settings *settings, mf_device *device);

/* Passes on the status of a call of the back end, and takes over its message. */
minfer_status mf_from_backend(const mf_backend *backend, minfer_status status);

#endif
