/* The model's file and the external data beside it. */
#ifndef MF_GRAPH_ONNX_FILES_H
#define MF_GRAPH_ONNX_FILES_H

#include "core/names.h"
#include "graph/module.h"
#include "graph/onnx/wire.h"

/* Where external data may lie. */
typedef struct mf_model_folder {
    mf_module *module;
    const char *model_path;
    mf_names files; /* from locations to mf_extent; its pool serves for all else too */
    /* Resolved at the first use, each with a slash at the end: the folder that `model_path` is in,
     * and the one that the file is in after links are followed. */
    const char *named, *real;
} mf_model_folder;

/* Maps a regular file, which may be empty, for as long as the module is being opened. */
minfer_status mf_map_path(mf_module *module, const char *path, mf_extent *bytes);

/* Finds the `size` bytes of a tensor whose data is external. A null folder is an error. */
minfer_status mf_find_external(mf_model_folder *folder, const MfOnnx__Tensor *tensor, size_t size,
                               const void **data);

#endif
