/* Overlays the x86 levels that the CPU and the operating system support. */
#include "backends/cpu_x86/x86.h"

void mf_install_x86(mf_isa ceiling, mf_kernels *kernels) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return;
    mf_install_avx2(kernels);
    if (ceiling < MF_ISA_AVX512 || !__builtin_cpu_supports("avx512f") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return;
    mf_install_avx512(kernels);
}
