/* The bf16 and 8-bit microkernels of SIMD128. */
#include "backends/cpu_wasm/bytes.h"

#include "backends/cpu_wasm/wasm.h"
#include "backends/vector/split_ukernels.h"

void mf_install_simd128_low_precision(mf_kernels *kernels) {
    install_split_ukernels(kernels);
}
