/* A loaded ONNX file: its graph, what it says about itself, and the memory behind its constants. */
#ifndef MF_GRAPH_MODULE_H
#define MF_GRAPH_MODULE_H

#include "graph/graph.h"
#include "graph/value.h"

typedef struct mf_property {
    const char *key, *value;
} mf_property;

typedef struct mf_operator_use {
    const char *name;
    size_t nodes;
} mf_operator_use;

/* The names of a tensor in the file, and of the node and the operator that compute it. */
typedef struct mf_computed_tensor {
    const char *name, *node, *op;
} mf_computed_tensor;

/* Starts zeroed. */
struct mf_module {
    mf_pool pool;
    mf_graph *graph;
    /* The declarations of the main graph's inputs and outputs, one for each. */
    minfer_value *inputs, *outputs;
    /* For each input, the initializer that it overrides, or null. */
    const mf_tensor **defaults;
    /* The declared inputs that have an initializer. */
    minfer_value *overridable;
    size_t overridable_count;
    struct mf_custom_op *custom_ops;

    int opset;
    const char *producer;
    mf_property *facts; /* what minfer_property gives; ends with a null key */
    mf_property *metadata;
    size_t metadata_count;
    mf_operator_use *operators; /* most used first */
    size_t operator_count;
    mf_computed_tensor *tensors;
    size_t tensor_count;

    struct mf_storage *storages;
    size_t owned_bytes;    /* the memory that constants hold now */
    size_t borrowed_bytes; /* of those that were ever left in a file */
    struct mf_mapping *mappings;
};

void mf_module_release(mf_module *module);

/* Maps a regular file, which may be empty, until mf_unmap_files. */
minfer_status mf_map_file(mf_module *module, const char *path, const void **bytes, size_t *size);
/* Returns the pages under these bytes to the system, if they are mapped. They stay readable. */
void mf_drop_pages(const mf_module *module, const void *data, size_t bytes);
/* No constant may still lie in them. */
void mf_unmap_files(mf_module *module);

/* Makes the value a constant of the type and shape that it has, with data for the caller to fill.
 */
minfer_status mf_allocate_constant(mf_module *module, mf_value *value);
/* The same over bytes in a mapped file, or in the buffer that is being opened. */
minfer_status mf_borrow_constant(mf_module *module, mf_value *value, const void *data);
/* The same over another constant's data, from `offset` on. */
void mf_share_constant(mf_value *value, const mf_value *source, size_t offset);
/* Gives a borrowed constant an aligned copy of its own. */
minfer_status mf_copy_out_of_mapping(mf_module *module, mf_value *value);
/* Lets go of the data of a constant that has no readers. */
void mf_release_constant(mf_module *module, mf_value *value);

#endif
