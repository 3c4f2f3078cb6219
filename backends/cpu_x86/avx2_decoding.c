/* The AVX2 kernels for language models. */
#include "backends/cpu_x86/avx2/vec.h"

#include "backends/cpu_x86/bytes.h"
#include "backends/cpu_x86/x86.h"

#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15

/* A group is summed in 16 bits, which hold its 16 products of at most 15 x 127. */
enum {
    BYTES_WIDEST = 4
};

MF_INLINE vec begin_group(vec sum) {
    (void)sum;
    return vec_zero();
}

MF_INLINE vec add_products(vec group, vec quants, vec a) {
    group = (vec)((vec_s16)group + multiply_bytes(quants, a));
    /* Otherwise the compiler would put off the additions, and spill their terms. */
    __asm__ volatile("" : "+x"(group));
    return group;
}

MF_INLINE vec end_group(vec sum, vec group) {
    return (vec)dot_pairs((vec_u32)sum, (vec_u32)group, (vec_u32){0} + 0x10001);
}

#include "backends/cpu_x86/blocked_bytes.h"
#include "backends/vector/decoding.h"

void mf_install_avx2_decoding(mf_kernels *kernels) {
    install_decoding(kernels);
    install_blocked_bytes(kernels);
}
