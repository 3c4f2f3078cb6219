/* Overlays the x86 levels that the CPU and the operating system support. */
#include "backends/cpu_x86/x86.h"

void mf_install_x86(mf_isa ceiling, mf_kernels *kernels) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi"))
        return;
    mf_install_avx2(kernels);
    mf_install_avx2_low_precision(kernels);
    mf_install_avx2_quantized(kernels);
    if (MF_HAS_DECODING)
        mf_install_avx2_decoding(kernels);
#ifdef MF_WITHOUT_AVX512
    (void)ceiling;
#else
    if (ceiling >= MF_ISA_AVX_VNNI)
        mf_install_avxvnni(kernels);
    if (ceiling < MF_ISA_AVX512 || !__builtin_cpu_supports("avx512f") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl"))
        return;
    mf_install_avx512(kernels);
    mf_install_avx512_low_precision(kernels);
    mf_install_avx512_quantized(kernels);
    if (MF_HAS_DECODING)
        mf_install_avx512_decoding(kernels);
    if (ceiling < MF_ISA_AVX512_VNNI || !__builtin_cpu_supports("avx512vnni"))
        return;
    mf_install_avx512vnni(kernels);
    if (MF_HAS_DECODING)
        mf_install_avx512vnni_decoding(kernels);
    mf_install_avx512vnni_depthwise(kernels);
    if (ceiling < MF_ISA_AVX512_BF16 || !__builtin_cpu_supports("avx512bf16"))
        return;
    mf_install_avx512bf16(kernels);
    if (ceiling >= MF_ISA_AMX)
        mf_install_amx(kernels);
#endif
}
