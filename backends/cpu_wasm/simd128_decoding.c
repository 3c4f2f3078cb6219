/* The SIMD128 kernels for language models. */
#include "backends/cpu_wasm/vec.h"

#include "backends/cpu_wasm/wasm.h"

#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7

#include "backends/vector/decoding.h"

void mf_install_simd128_decoding(mf_kernels *kernels) {
    install_decoding(kernels);
}
