/* The bf16 and 8-bit microkernels of AVX-512, for CPUs that have no dot product. */
#include "backends/cpu_x86/avx512/vec.h"

#include "backends/cpu_x86/bytes.h"
#include "backends/cpu_x86/x86.h"

MF_INLINE vec group_halves(vec_u16 v) {
    return (vec)__builtin_shufflevector(v, v, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15,
                                        16, 18, 20, 22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29,
                                        31);
}

MF_INLINE uint64_t zero_longs(vec v) {
    return _mm512_testn_epi64_mask((__m512i)v, (__m512i)v);
}

/* There are registers enough. */
MF_INLINE vec_s16 in_register(vec_s16 v) {
    return v;
}

MF_INLINE vec_u32 add_products(vec_u32 sum, vec_s16 a, vec_s16 b) {
    return sum + multiply_pairs(a, b, true);
}

#include "backends/vector/split_ukernels.h"

#include "backends/cpu_x86/int16_accumulation.h"

void mf_install_avx512_low_precision(mf_kernels *kernels) {
    install_split_ukernels(kernels);
    install_int16_accumulation(kernels);
}
