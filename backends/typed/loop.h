/* What the typed kernels are written with: plain loops, for the compiler to vectorise. */
#ifndef MF_BACKENDS_TYPED_LOOP_H
#define MF_BACKENDS_TYPED_LOOP_H

#include "backends/inline.h"
#include "backends/typed.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Without the instruction, fma() is a long call. A product and a sum then stand in for it, and the
 * kernels that need its exact product leave their work to the plain paths. */
#ifdef VECTOR_LACKS_FMA
#define HAS_FMA false
#define fma(a, b, c) ((a) * (b) + (c))
#define fmaf fma
#else
#define HAS_FMA true
#endif

/* A loop of `i` whose turns do not depend on each other, though an output may be an input. */
#ifdef __clang__
#define EACH(count) for (size_t i = 0; i < (count); i++)
#else
#define EACH(count) _Pragma("GCC ivdep") for (size_t i = 0; i < (count); i++)
#endif

/* The same for a constant count, with no loop left, so that arrays of lanes can live in registers.
 */
#define EACH_LANE(count)                                                                           \
    MF_UNROLL                                                                                      \
    for (size_t i = 0; i < (count); i++)

/* In a loop that is too short or too scattered to gain from vectors, which would only take room. */
#define KEEP_SCALAR() __asm__ volatile("")

/* Sets `count` elements of `out` to an expression of x, the element of `in`. */
#define MAP(in_type, out_type, expression)                                                         \
    EACH(count) {                                                                                  \
        const in_type x = ((const in_type *)in)[i];                                                \
        ((out_type *)out)[i] = (out_type)(expression);                                             \
    }

/* The same for x and y, the elements of `a` and `b`. */
#define ZIP(in_type, out_type, expression)                                                         \
    EACH(count) {                                                                                  \
        const in_type x = ((const in_type *)a)[i], y = ((const in_type *)b)[i];                    \
        ((out_type *)out)[i] = (out_type)(expression);                                             \
    }

/* Keeps one copy of a loop that several kernels use. */
#define SHARED static __attribute__((noinline))

MF_INLINE uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

MF_INLINE double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

#endif
