/* The bf16 and 8-bit microkernels of AVX2, for CPUs that have no dot product. */
#include "backends/cpu_x86/avx2/vec.h"

#include "backends/cpu_x86/bytes.h"
#include "backends/cpu_x86/x86.h"

MF_INLINE vec group_halves(vec_u16 v) {
    return (vec)__builtin_shufflevector(v, v, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
}

MF_INLINE uint64_t zero_longs(vec v) {
    const __m256i zeros = _mm256_cmpeq_epi64((__m256i)v, _mm256_setzero_si256());
    return (uint64_t)_mm256_movemask_pd((__m256d)zeros);
}

MF_INLINE vec_s16 in_register(vec_s16 v) {
    __asm__("" : "+x"(v));
    return v;
}

/* In assembly, since the compiler would otherwise move the sums from register to register. */
MF_INLINE vec_u32 add_products(vec_u32 sum, vec_s16 a, vec_s16 b) {
    const vec_u32 products = multiply_pairs(a, b, true);
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(products));
    return sum;
}

#include "backends/vector/split_ukernels.h"

#include "backends/cpu_x86/int16_accumulation.h"

void mf_install_avx2_low_precision(mf_kernels *kernels) {
    install_split_ukernels(kernels);
    install_int16_accumulation(kernels);
}
