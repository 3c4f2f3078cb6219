/* What the tests of the OpenCL back end share. They run on opencl:0. */
#ifndef TESTS_OPENCL_ON_DEVICE_H
#define TESTS_OPENCL_ON_DEVICE_H

#include "tests/graph/passes/builder.h"

/* Has every node that can go to the device go there, and the steps recorded. */
void force_onto_device(test_model *model);
/* A case of builder.h, so forced. */
test_model *device_case(const char *x, const char *nodes);

/* The last run's steps, with a star after those on the CPU: "Upload Conv Download TopK*". */
const char *steps_of(test_model *model);
/* Whether a step of the last run has this kernel. */
bool has_kernel(test_model *model, const char *kernel);

/* Sets an environment variable until the test ends. */
void set_variable(const char *name, const char *value);

#endif
