/* The typed kernels for NEON. */
#include "backends/typed/options.h"

#include <arm_neon.h>

#define VECTOR_BYTES 16
#define VECTOR_FMA(a, b, c) vfmaq_f64(c, a, b)
#define VECTOR_FMA_FLOATS(a, b, c) vfmaq_f32(c, a, b)
#define VECTOR_MAX vmaxq_f64
#define VECTOR_MIN vminq_f64
#define ZIP_HALF(half, bits, a, b)                                                                 \
    vzip##half##q_u##bits(vld1q_u##bits((const void *)&(a)), vld1q_u##bits((const void *)&(b)))
#define INTERLEAVE(bits, high, a, b) ((high) ? ZIP_HALF(2, bits, a, b) : ZIP_HALF(1, bits, a, b))
#include "backends/typed/all.h"
