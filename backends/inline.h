/* How kernels are specialised. A body is an inline function whose sizes are arguments; a caller
 * that passes constants gets unrolled loops and arrays that live in registers. */
#ifndef MF_BACKENDS_INLINE_H
#define MF_BACKENDS_INLINE_H

#define MF_INLINE static inline __attribute__((always_inline))

/* Under the sanitizers, unrolling only multiplies the checks and the time to compile them. */
#if defined(__SANITIZE_ADDRESS__)
#define MF_UNROLL
#elif defined(__clang__)
#define MF_UNROLL _Pragma("unroll")
#else
#define MF_UNROLL _Pragma("GCC unroll 32")
#endif

/* Makes the compiler read memory anew. Beside a loop that needs every register, it would otherwise
 * work out addresses ahead, only to spill them. */
#define MF_FORGET_MEMORY() __asm__ volatile("" ::: "memory")

#endif
