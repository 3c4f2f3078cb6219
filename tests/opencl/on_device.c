/* See on_device.h. */
#include "tests/opencl/on_device.h"

#include <stdlib.h>

void force_onto_device(test_model *model) {
    option(model, "device", "opencl");
    option(model, "optimize", "-small_regions");
    option(model, "profile", "1");
}

test_model *device_case(const char *x, const char *nodes) {
    test_model *model = build_case(&(rewrite_case){x, nodes}, MINFER_FLOAT32);
    force_onto_device(model);
    return model;
}

const char *steps_of(test_model *model) {
    const char *steps = "";
    const minfer_step *step;
    for (size_t i = 0; (step = minfer_step_at(opened_session(model), i)); i++)
        steps = text("%s%s%s%s", steps, i > 0 ? " " : "", minfer_step_operator(step),
                     strcmp(minfer_step_device(step), "cpu") == 0 ? "*" : "");
    return steps;
}

bool has_kernel(test_model *model, const char *kernel) {
    const minfer_step *step;
    for (size_t i = 0; (step = minfer_step_at(opened_session(model), i)); i++)
        if (strcmp(minfer_step_kernel(step), kernel) == 0)
            return true;
    return false;
}

static void unset_variable(void *name) {
    unsetenv(name);
}

void set_variable(const char *name, const char *value) {
    ck_assert_int_eq(setenv(name, value, 1), 0);
    at_test_end(unset_variable, (void *)name);
}
