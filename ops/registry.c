/* Finds operators by name. */
#include "ops/registry.h"

#include <string.h>

/* A trimmed build (cmake/trim.cmake) names a shorter list, and the linker drops the rest. */
#ifdef MF_TRIMMED_LIST
#define LIST MF_TRIMMED_LIST
const char mf_registry_note[] = " (this build has only the operators of its MINFER_MODELS)";
#else
#define LIST "ops/registry.def"
const char mf_registry_note[] = "";
#endif

const mf_op *const mf_all_ops[] = {
#define MF_OP(symbol) &mf_op_##symbol,
#include LIST
#undef MF_OP
    NULL,
};

const mf_op *mf_find_op(const char *domain, const char *name) {
    const bool standard = domain[0] == '\0' || strcmp(domain, "ai.onnx") == 0;
    if (!standard && strcmp(domain, "com.microsoft") != 0)
        return NULL;
    const mf_domain wanted = standard ? MF_DOMAIN_ONNX : MF_DOMAIN_MICROSOFT;
    for (const mf_op *const *op = mf_all_ops; *op; op++)
        if ((*op)->domain == wanted && (*op)->name[0] == name[0] && !strcmp((*op)->name, name))
            return *op;
    return NULL;
}
