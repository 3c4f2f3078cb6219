/* The ONNX loader. Nothing outside this folder sees protobuf. */
#ifndef MF_GRAPH_ONNX_LOAD_H
#define MF_GRAPH_ONNX_LOAD_H

#include "graph/module.h"

/* Fill a zeroed module, which the caller releases even after a failure.
 *
 * The graph comes out sorted, with functions inlined, Constant nodes and initializers as constants,
 * outer names as explicit inputs of the subgraphs, and every node parsed. Graph inputs have their
 * declared types and shapes; other values' declarations are not trusted, and are left out. Names
 * given to the option `keep` are added to the outputs. Large constants borrow from the file or the
 * bytes. */
minfer_status mf_load_file(mf_module *module, const char *path, const minfer_options *options);
minfer_status mf_load_memory(mf_module *module, const void *bytes, size_t size,
                             const minfer_options *options);

#endif
