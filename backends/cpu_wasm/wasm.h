/* The parts of the WebAssembly back end. */
#ifndef MF_BACKENDS_CPU_WASM_WASM_H
#define MF_BACKENDS_CPU_WASM_WASM_H

#include "backends/kernels.h"

void mf_install_simd128_low_precision(mf_kernels *kernels);
void mf_install_simd128_quantized(mf_kernels *kernels);
void mf_install_simd128_decoding(mf_kernels *kernels);

#endif
