/* Every operator, by symbol (mf_op_conv) and by name. */
#ifndef MF_OPS_REGISTRY_H
#define MF_OPS_REGISTRY_H

#include "ops/op.h"

#define MF_OP(symbol) extern const mf_op mf_op_##symbol;
#include "ops/registry.def"
#undef MF_OP

/* Ends with null. */
extern const mf_op *const mf_all_ops[];

/* What to add to a message about a missing operator. Empty unless the build is trimmed. */
extern const char mf_registry_note[];

/* Null if there is none. The standard domain is "" or "ai.onnx". */
const mf_op *mf_find_op(const char *domain, const char *name);

#endif
