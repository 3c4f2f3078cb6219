/* The bf16 and 8-bit tiles of AVX-512, for CPUs that have no dot product. */
#include "backends/cpu_x86/avx512/vec.h"

#include "backends/cpu_x86/x86.h"
#include "backends/vector/common.h"
#include "backends/vector/words.h"

MF_INLINE vec_u32 multiply_pairs(vec_s16 a, vec_s16 b, bool signs) {
    (void)signs;
    return (vec_u32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

MF_INLINE vec_s16 multiply_bytes(vec a, vec b) {
    return (vec_s16)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

MF_INLINE uint32_t halves_above(vec_s16 pairs, int16_t limit) {
    return _mm512_cmpgt_epi16_mask((__m512i)pairs, _mm512_set1_epi16(limit));
}

/* There are registers enough. */
MF_INLINE vec_s16 in_register(vec_s16 v) {
    return v;
}

#include "backends/vector/split_tiles.h"

#include "backends/cpu_x86/mended_tile.h"

void mf_install_avx512_narrow(mf_kernels *kernels) {
    install_split_tiles(kernels);
    install_mended_tile(kernels);
}
