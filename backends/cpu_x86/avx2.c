/* The AVX2 kernels. */
#include "backends/cpu_x86/avx2/vec.h"

#include "backends/cpu_x86/x86.h"
#define VEC_HAS_TILE_LOOP
#include "backends/vector/all.h"

#include "backends/cpu_x86/avx2/tile_loop.h"

#ifndef __OPTIMIZE_SIZE__
#include "backends/cpu_x86/avx2/paired_loop.h"
#include "backends/cpu_x86/avx2/streams.h"
#include "backends/vector/sparse.h"
#endif

void mf_install_avx2(mf_kernels *kernels) {
    install_vector_kernels(kernels);
#ifndef __OPTIMIZE_SIZE__
    install_paired(kernels);
    install_sparse(kernels);
    kernels->gemm.sparse.outruns_f32 = true;
    kernels->gemm.f32.stream_panels = stream_panels;
    kernels->gemm.paired.stream_panels = stream_paired_panels;
    /* Zen 3. A Zen 4, which is of the same family, gains only with AVX-512. */
    kernels->gemm.paired.outruns_f32 =
        __builtin_cpu_is("amdfam19h") && !__builtin_cpu_supports("avx512f");
#endif
    mf_install_tuning(MF_CPU_AVX2, kernels);
    kernels->isa = MF_ISA_AVX2;
}
