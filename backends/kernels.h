/* The kernel table: everything that has a version for each instruction set.
 *
 * No kernel reads or writes outside the buffers that it is given, or needs them aligned. A result
 * does not depend on where in a call its element falls, so callers may split work anywhere. */
#ifndef MF_BACKENDS_KERNELS_H
#define MF_BACKENDS_KERNELS_H

#include "backends/decoding.h"
#include "backends/depthwise.h"
#include "backends/elementwise.h"
#include "backends/microkernel.h"
#include "backends/movement.h"
#include "backends/pooling.h"
#include "backends/quantized.h"
#include "backends/rows.h"
#include "backends/tuning.h"
#include "backends/unpacked.h"
#include "backends/winograd.h"
#include "core/options.h"

typedef struct mf_kernels {
    mf_isa isa;         /* the highest level that was installed */
    size_t cache_bytes; /* of a core's L2. It decides how work is divided, and never a result. */
    size_t tuning[MF_TUNABLES];
    mf_gemm_kernels gemm;
    mf_unpacked_kernels unpacked;
    mf_depthwise_kernels depthwise;
    mf_winograd_kernels winograd;
    mf_pooling_kernels pooling;
    mf_elementwise_kernels elementwise;
    mf_row_kernels rows;
    mf_movement_kernels movement;
    mf_quantized_kernels quantized;
    mf_decoding_kernels decoding;
    const struct mf_typed_kernels *typed; /* or null; see backends/typed.h */
} mf_kernels;

/* Fills the table with the portable kernels, then overlays each level up to `ceiling` that the CPU
 * and the operating system support. A ceiling of another CPU family is an error. */
minfer_status mf_select_kernels(mf_isa ceiling, mf_kernels *kernels);

/* Whether the table's low-precision microkernels give what the portable ones do, on one small
 * product. */
bool mf_low_precision_agrees(const mf_kernels *kernels);

/* Gives the table the block sizes and costs of this kind of CPU. */
void mf_install_tuning(mf_cpu_kind kind, mf_kernels *kernels);
/* Completes a low-precision microkernel that has its type, its sizes, `accumulate` and `peak_loop`,
 * and puts it in the table. */
void mf_install_low_precision(mf_ukernel ukernel, mf_kernels *kernels);

void mf_install_generic(mf_kernels *kernels);
void mf_install_generic_low_precision(mf_kernels *kernels); /* part of the one above */
void mf_install_generic_quantized(mf_kernels *kernels);
void mf_install_generic_decoding(mf_kernels *kernels);
void mf_install_x86(mf_isa ceiling, mf_kernels *kernels);
void mf_install_arm(mf_isa ceiling, mf_kernels *kernels);
void mf_install_wasm(mf_isa ceiling, mf_kernels *kernels);

#endif
