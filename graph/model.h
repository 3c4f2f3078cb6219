/* minfer_model: a compiled module, which sessions share and never change. */
#ifndef MF_GRAPH_MODEL_H
#define MF_GRAPH_MODEL_H

#include "core/names.h"
#include "graph/device/device.h"
#include "graph/module.h"

#include <stdatomic.h>

struct minfer_model {
    atomic_size_t references; /* the caller's handle, and each session */
    mf_budget budget;
    mf_module module;
    mf_pool weights;
    mf_kernels kernels;
    mf_model_device device;
    mf_settings settings;
    mf_names inputs, outputs; /* to their descriptions in the module */
};

#endif
