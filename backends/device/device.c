/* Loads the OpenCL back end when a device is first asked for, and lists its devices. */
#include "backends/device/device.h"

#include "core/os.h"

#include <string.h>

static minfer_status load_backend(const mf_backend **backend) {
    static const mf_backend *_Atomic loaded;
    if ((*backend = atomic_load(&loaded)))
        return MINFER_OK;
    if (!MF_HAS_DEVICES)
        return MF_UNSUPPORTED("this build of minfer runs on the CPU only");
    void *library;
    if (mf_os_load_library("minfer_opencl", &library) != MINFER_OK) {
        mf_error_prefix("the OpenCL back end, which -DMINFER_OPENCL=ON builds, is not at hand: ");
        return MINFER_ERROR_UNSUPPORTED;
    }
    const mf_backend *found = mf_os_find_symbol(library, MF_BACKEND_SYMBOL);
    if (!found || strcmp(found->release, minfer_version()) != 0)
        return MF_UNSUPPORTED("the OpenCL back end that was found is not that of minfer %s",
                              minfer_version());
    atomic_store(&loaded, *backend = found);
    return MINFER_OK;
}

minfer_status mf_from_backend(const mf_backend *backend, minfer_status status) {
    return status == MINFER_OK ? status : MF_FAIL(status, "%s", backend->last_error());
}

minfer_status mf_open_device(const mf_settings *settings, mf_device *device) {
    *device = (mf_device){0};
    if (!settings->opencl)
        return MINFER_OK;
    const mf_backend *backend;
    mf_backend_device *handle;
    const bool halves = settings->precision == MF_PRECISION_F16;
    MF_TRY(load_backend(&backend));
    MF_TRY(mf_from_backend(backend, backend->open(settings->device_index, &handle)));
    *device =
        (mf_device){backend, handle, backend->describe(settings->device_index, "id"), halves,
                    .mixed = halves && !(settings->skipped_passes >> MF_PASS_MIXED_PRECISION & 1)};
    return MINFER_OK;
}

minfer_status minfer_count_devices(size_t *count) {
    if (!count)
        return MF_MISUSE("minfer_count_devices needs a place for the result");
    *count = 0;
    const mf_backend *backend;
    MF_TRY(load_backend(&backend));
    return mf_from_backend(backend, backend->count_devices(count));
}

const char *minfer_device_property(size_t index, const char *key) {
    const mf_backend *backend;
    return key && load_backend(&backend) == MINFER_OK ? backend->describe(index, key) : NULL;
}
