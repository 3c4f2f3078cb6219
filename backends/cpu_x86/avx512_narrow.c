/* The bf16 and 8-bit tiles of AVX-512, for CPUs that have no dot product. */
#include "backends/cpu_x86/avx512/vec.h"

#include "backends/cpu_x86/x86.h"
#include "backends/vector/common.h"
#include "backends/vector/words.h"

enum {
    SPLIT_IS_COMMON = true
};

MF_INLINE vec_u32 multiply_pairs(vec_s16 a, vec_s16 b, bool signs) {
    (void)signs;
    return (vec_u32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#include "backends/vector/split_tiles.h"

void mf_install_avx512_narrow(mf_kernels *kernels) {
    install_split_tiles(kernels);
}
