/* The way into the binary kernels, for the graph's operators and for bias add. */
#ifndef MF_BACKENDS_BINARY_H
#define MF_BACKENDS_BINARY_H

#include "backends/kernels.h"

/* Runs the kernel, on longer rows than the job's if those are too short to fill vectors. */
void mf_run_binary(const mf_kernels *kernels, mf_binary_kind kind, const mf_binary_job *job);

#endif
