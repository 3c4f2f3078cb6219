/* What the tests of minfer_kernels.h share. */
#ifndef TESTS_BACKENDS_KERNEL_TESTS_H
#define TESTS_BACKENDS_KERNEL_TESTS_H

#include "minfer_kernels.h"
#include "tests/support/test.h"

/* Options that choose this table and thread count. They last until the test ends. */
const minfer_options *options_for(const mf_kernels *kernels, int threads);

/* Whether the buffers below start at a guard page, or end at one. Tests do both in turn. */
void guard_starts(bool starts);
/* Bytes of 0xff, which are NaN. */
void *blank(minfer_dtype dtype, size_t count);
/* A copy of the numbers in that type. They are rounded in place to what it holds. */
void *stored_as(minfer_dtype dtype, double *numbers, size_t count);

double *random_numbers(size_t count, double low, double high);
double *numbers_of(minfer_dtype dtype, const void *data, size_t count);

#endif
