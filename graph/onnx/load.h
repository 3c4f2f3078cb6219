/* The ONNX loader. Nothing outside this folder sees protobuf. */
#ifndef MF_GRAPH_ONNX_LOAD_H
#define MF_GRAPH_ONNX_LOAD_H

#include "graph/module.h"

/* Fill a zeroed module, which the caller releases even after a failure.
 *
 * The graph comes out sorted, with functions inlined, Constant nodes and initializers as constants,
 * and every node parsed. An outer name becomes an explicit input of the subgraph that reads it, or,
 * if it is a constant, a constant there that shares its data. The main graph's inputs have their
 * declared types and shapes, and those of subgraphs their declared types; other declarations are
 * not trusted. Names given to the option `keep` are added to the outputs. Large
 * constants borrow from the file or the bytes. */
minfer_status mf_load_file(mf_module *module, const char *path, const minfer_options *options);
minfer_status mf_load_memory(mf_module *module, const void *bytes, size_t size,
                             const minfer_options *options);

#endif
