/* The AVX-512 kernels. */
#include "backends/cpu_x86/avx512/vec.h"

#include "backends/cpu_x86/x86.h"
#include "backends/vector/all.h"

#include "backends/cpu_x86/avx512/paired_loop.h"
#include "backends/vector/sparse.h"

void mf_install_avx512(mf_kernels *kernels) {
    install_vector_kernels(kernels);
    install_paired(kernels);
    /* Zen 4. A Zen 5 has twice the pipes for the same loads, which would bound this loop. */
    kernels->gemm.paired.outruns_f32 = __builtin_cpu_is("amdfam19h");
    install_sparse(kernels);
    /* Zen 4 again. A panel is four vectors wide, and four sums are too few to keep a CPU with two
     * 512-bit FMA pipes busy. */
    kernels->gemm.sparse.outruns_f32 = kernels->gemm.paired.outruns_f32;
    mf_install_tuning(MF_CPU_AVX512, kernels);
    kernels->isa = MF_ISA_AVX512;
}
