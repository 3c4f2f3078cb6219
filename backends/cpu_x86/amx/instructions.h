/* The AMX instructions. The tests put a software model in this header's place.
 *
 * They are macros because a tile's number is part of the instruction, and assembly because gcc 12's
 * intrinsics do not declare all the memory that they read. */
#ifndef MF_BACKENDS_CPU_X86_AMX_INSTRUCTIONS_H
#define MF_BACKENDS_CPU_X86_AMX_INSTRUCTIONS_H

#define AMX_CONFIGURE(config) __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory")
#define AMX_RELEASE() __asm__ volatile("tilerelease")
#define AMX_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile : :)

#define AMX_LOAD(tile, from, stride)                                                               \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile : : "r"(from), "r"(stride) : "memory")
#define AMX_STORE(tile, to, stride)                                                                \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" : : "r"(to), "r"(stride) : "memory")

/* sums += a x b. The instruction is tdpbf16ps, tdpbusd, tdpbsud, tdpbssd or tdpbuud. */
#define AMX_DOT(instruction, sums, a, b)                                                           \
    __asm__ volatile(#instruction " %%tmm" #b ", %%tmm" #a ", %%tmm" #sums : :)

#endif
