/* The SIMD128 kernels on quantised data. */
#include "backends/cpu_wasm/bytes.h"

#include "backends/cpu_wasm/wasm.h"
#include "backends/vector/quantized/all.h"

void mf_install_simd128_quantized(mf_kernels *kernels) {
    install_quantized(kernels);
}
