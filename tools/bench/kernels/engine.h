/* What a library provides to take part in the race. Each is linked into a program of its own. */
#ifndef BENCH_KERNELS_ENGINE_H
#define BENCH_KERNELS_ENGINE_H

#include "kernels/workload.h"

const char *engine_version(void);
/* Like matmul_open, for float32 with both operands transposed or neither, and a B that changes. */
bool engine_open(workload *work, int threads);

#endif
