/* The dot products of VNNI and BF16. They are in assembly, because gcc 12 copies the sum to and fro
 * around their intrinsics. The tests put a software model in this header's place. */
#ifndef MF_BACKENDS_CPU_X86_AVX512_DOTS_H
#define MF_BACKENDS_CPU_X86_AVX512_DOTS_H

#include "backends/cpu_x86/avx512/vec.h"

MF_INLINE vec vec_dot_bytes(vec sum, vec unsigned_bytes, vec signed_bytes) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sum;
}

MF_INLINE vec vec_dot_bfloats(vec sum, vec a, vec b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

#endif
