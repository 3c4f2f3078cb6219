/* Finds the devices, once, and gives each a context when it is first opened.
 *
 * A context lasts as long as the process, and so do its compiled programs: they take seconds to
 * make, and CLBlast keeps its own for as long. Threads that race to make something each make it,
 * and all but the first throw theirs away. */
#include "backends/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64,
    /* Enough items to hide a GPU's latencies, and few enough that any GPU has their registers. */
    LARGEST_GROUP = 256,
};

typedef struct device_list {
    size_t count;
    mf_backend_device devices[MOST_DEVICES];
} device_list;

/* A query that fails leaves the place as it was, zeroed. */
#define QUERY(id, name, place) clGetDeviceInfo(id, name, sizeof(place), &(place), NULL)

static void examine(cl_platform_id platform, cl_device_id id, size_t index,
                    mf_backend_device *found) {
    char driver[200] = "", version[200] = "";
    cl_device_local_mem_type local_type = 0;
    cl_device_fp_config floats = 0;
    cl_uint units = 0;
    size_t largest_group = 0;
    found->id = id;
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof found->platform, found->platform, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL);
    QUERY(id, CL_DEVICE_NAME, found->name);
    QUERY(id, CL_DRIVER_VERSION, driver);
    QUERY(id, CL_DEVICE_TYPE, found->type);
    QUERY(id, CL_DEVICE_LOCAL_MEM_TYPE, local_type);
    QUERY(id, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    QUERY(id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    QUERY(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, largest_group);
    QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, found->memory);
    QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, found->largest_buffer);

    found->type &= ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT;
    found->has_local_memory = local_type == CL_LOCAL;
    found->rounds_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    found->compute_units = mf_max(units, 1);
    found->group_size = LARGEST_GROUP;
    while (found->group_size > mf_max(largest_group, 1))
        found->group_size /= 2;
    snprintf(found->option, sizeof found->option, "opencl:%zu", index);
    snprintf(found->driver, sizeof found->driver, "%s, %s", driver, version);
    snprintf(found->memory_text, sizeof found->memory_text, "%llu",
             (unsigned long long)found->memory);
    snprintf(found->units_text, sizeof found->units_text, "%zu", found->compute_units);
}

static void add_devices(device_list *list, cl_platform_id platform, cl_device_type type) {
    cl_device_id ids[MOST_DEVICES];
    cl_uint count;
    if (clGetDeviceIDs(platform, type, MOST_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (size_t i = 0; i < mf_min(count, MOST_DEVICES) && list->count < MOST_DEVICES; i++) {
        bool listed = false; /* a simulator is of every type */
        for (size_t j = 0; j < list->count; j++)
            listed |= list->devices[j].id == ids[i];
        if (listed)
            continue;
        examine(platform, ids[i], list->count, &list->devices[list->count]);
        list->count++;
    }
}

static minfer_status find_devices(device_list **list) {
    static device_list *_Atomic known;
    static const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                           CL_DEVICE_TYPE_CPU};
    if ((*list = atomic_load(&known)))
        return MINFER_OK;
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0)
        return MF_UNSUPPORTED("no OpenCL driver is installed: the loader finds no platform");
    device_list *found = calloc(1, sizeof *found);
    MF_ALLOCATED(found);
    for (size_t type = 0; type < MF_COUNT_OF(types); type++)
        for (size_t i = 0; i < mf_min(count, MOST_PLATFORMS); i++)
            add_devices(found, platforms[i], types[type]);
    if (found->count > 0 && atomic_compare_exchange_strong(&known, list, found))
        *list = found;
    else
        free(found);
    return *list ? MINFER_OK : MF_UNSUPPORTED("the installed OpenCL drivers find no device");
}

minfer_status mf_cl_count_devices(size_t *count) {
    device_list *list;
    MF_TRY(find_devices(&list));
    *count = list->count;
    return MINFER_OK;
}

const char *mf_cl_describe(size_t index, const char *key) {
    device_list *list;
    if (find_devices(&list) != MINFER_OK || index >= list->count)
        return NULL;
    const mf_backend_device *of = &list->devices[index];
    const char *type = of->type & CL_DEVICE_TYPE_GPU   ? "gpu"
                       : of->type & CL_DEVICE_TYPE_CPU ? "cpu"
                                                       : "accelerator";
    const char *const properties[][2] = {{"id", of->option},
                                         {"name", of->name},
                                         {"type", type},
                                         {"platform", of->platform},
                                         {"driver", of->driver},
                                         {"memory", of->memory_text},
                                         {"compute_units", of->units_text}};
    for (size_t i = 0; i < MF_COUNT_OF(properties); i++)
        if (strcmp(properties[i][0], key) == 0)
            return properties[i][1];
    return NULL;
}

minfer_status mf_cl_open(size_t index, mf_backend_device **device) {
    device_list *list;
    MF_TRY(find_devices(&list));
    if (index >= list->count)
        return MF_UNSUPPORTED("there is no device opencl:%zu; the last is opencl:%zu, %s", index,
                              list->count - 1, list->devices[list->count - 1].name);
    mf_backend_device *chosen = *device = &list->devices[index];
    cl_context known = atomic_load(&chosen->context);
    if (known)
        return MINFER_OK;
    cl_int status;
    cl_context made = clCreateContext(NULL, 1, &chosen->id, NULL, NULL, &status);
    MF_TRY(mf_cl_check(status, "opening the device"));
    if (!atomic_compare_exchange_strong(&chosen->context, &known, made))
        clReleaseContext(made);
    return MINFER_OK;
}
