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

#endif
