/* The tile for weights of a few bits, with the dot-product extension. */
#include "backends/cpu_arm/vec.h"

#include "backends/cpu_arm/arm.h"
#include "backends/vector/common.h"
#include "backends/vector/words.h"

#include "backends/cpu_arm/bytes.h"

/* A value is its unsigned low byte plus 256 times its signed high byte, and a 4-bit code passes for
 * a byte of either kind. So the sums are those of every other level. */
MF_INLINE vec_u32 dot_codes(vec_u32 sum, vec words, const char *staged, size_t bits) {
    if (bits != 4)
        return dot_codes_widened(sum, words, staged, bits);
    /* The low bytes for the even codes and for the odd ones, then the high bytes likewise. */
    const uint8x16_t order = {0, 8, 2, 10, 4, 12, 6, 14, 1, 9, 3, 11, 5, 13, 7, 15};
    const uint8x16_t values = vqtbl1q_u8((uint8x16_t)vec_load(staged), order);
    const uint8x16_t even = (uint8x16_t)words & 15, odd = (uint8x16_t)words >> 4;
    int32x4_t high = vdotq_laneq_s32(vdupq_n_s32(0), (int8x16_t)even, (int8x16_t)values, 2);
    high = vdotq_laneq_s32(high, (int8x16_t)odd, (int8x16_t)values, 3);
    const uint32x4_t low = vdotq_laneq_u32((uint32x4_t)sum, even, values, 0);
    return (vec_u32)vdotq_laneq_u32(low, odd, values, 1) + ((vec_u32)high << 8);
}

#include "backends/vector/quantized/encode.h"

#include "backends/vector/quantized/blocked.h"

void mf_install_dotprod_blocked(mf_kernels *kernels) {
    kernels->quantized.blocked = blocked_tile;
    kernels->quantized.stage = stage_blocks;
}
