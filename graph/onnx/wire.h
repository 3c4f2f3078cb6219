/* From bytes to a protobuf tree, safely. */
#ifndef MF_GRAPH_ONNX_WIRE_H
#define MF_GRAPH_ONNX_WIRE_H

#include "core/memory.h"

#include "onnx.pb-c.h"

enum {
    /* Of subgraphs and function calls together. Every walk over a graph recurses this deep. */
    MF_MAX_NESTING = 64
};

typedef struct mf_extent {
    const uint8_t *data;
    size_t size;
} mf_extent;

/* Unpacks a message into the pool. `what` names it in errors: "an ONNX model". The tree's tensors
 * leave their raw data in `bytes`, and only mf_raw_data can read it. */
minfer_status mf_unpack(const ProtobufCMessageDescriptor *type, const char *what, mf_extent bytes,
                        mf_pool *pool, ProtobufCMessage **message);

/* Empty if the tensor has none. */
mf_extent mf_raw_data(const MfOnnx__Tensor *tensor);

/* What to tell someone who passed these bytes as a model, if they start like another kind of file;
 * otherwise null. */
const char *mf_recognise_format(mf_extent bytes);

#endif
