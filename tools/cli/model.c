/* Opens a model as the flags say. */
#include "model.h"

#include <string.h>

#include "report.h"

const flag model_flags[] = {
    {"threads", "N", "threads to use (default: every available CPU)"},
    {"isa", "NAME", "highest instruction set: generic, avx2, avx512, neon, ..."},
    {"precision", "NAME", "arithmetic: f32 (default), bf16 or f16"},
    {"optimize", "VALUE", "1 (default), 0, or passes to leave out: -fuse,-layout"},
    {0},
};

minfer_options *model_options(const arguments *call) {
    static const char *const keys[] = {"threads", "isa", "precision", "optimize", "keep"};
    minfer_options *options = minfer_options_new();
    for (size_t i = 0; options && i < COUNT_OF(keys); i++) {
        const char *value;
        for (size_t j = 0; (value = flag_at(call, keys[i], j)); j++)
            if (minfer_options_set(options, keys[i], value) != MINFER_OK)
                wrong_call("--%s: %s", keys[i], minfer_last_error());
    }
    return options;
}

bool model_open(const char *path, const arguments *call, open_model *opened) {
    *opened = (open_model){0};
    minfer_options *options = model_options(call);
    if (!options)
        return FAIL("out of memory");
    bool ok = succeeded(minfer_open(path, options, &opened->model)) &&
              succeeded(minfer_session_new(opened->model, NULL, &opened->session));
    minfer_options_free(options);
    return ok;
}

void model_close(open_model *opened) {
    minfer_session_free(opened->session);
    minfer_close(opened->model);
    *opened = (open_model){0};
}

bool session_with(minfer_model *model, const char *key, const char *value,
                  minfer_session **session) {
    minfer_options *options = minfer_options_new();
    if (!options)
        return FAIL("out of memory");
    bool ok = succeeded(minfer_options_set(options, key, value)) &&
              succeeded(minfer_session_new(model, options, session));
    minfer_options_free(options);
    return ok;
}

bool model_start_profiling(open_model *opened) {
    minfer_session_free(opened->session);
    opened->session = NULL;
    return session_with(opened->model, "profile", "1", &opened->session);
}
