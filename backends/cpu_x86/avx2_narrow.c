/* The bf16 and 8-bit tiles of AVX2, for CPUs that have no dot product. */
#include "backends/cpu_x86/avx2/vec.h"

#include "backends/cpu_x86/x86.h"
#include "backends/vector/common.h"
#include "backends/vector/words.h"

MF_INLINE vec_u32 multiply_pairs(vec_s16 a, vec_s16 b, bool signs) {
    (void)signs;
    return (vec_u32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

MF_INLINE vec_s16 multiply_bytes(vec a, vec b) {
    return (vec_s16)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

MF_INLINE uint32_t halves_above(vec_s16 pairs, int16_t limit) {
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpgt_epi16((__m256i)pairs, _mm256_set1_epi16(limit)));
}

MF_INLINE vec_s16 in_register(vec_s16 v) {
    __asm__("" : "+x"(v));
    return v;
}

#include "backends/vector/split_tiles.h"

#include "backends/cpu_x86/mended_tile.h"

void mf_install_avx2_narrow(mf_kernels *kernels) {
    install_split_tiles(kernels);
    install_mended_tile(kernels);
}
