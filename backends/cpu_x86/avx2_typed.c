/* The typed kernels for AVX2, which the higher levels keep. */
#include "backends/typed/options.h"

#include <immintrin.h>

#define VECTOR_BYTES 32
#define VECTOR_FMA _mm256_fmadd_pd
#define VECTOR_FMA_FLOATS _mm256_fmadd_ps
#define VECTOR_MAX _mm256_max_pd
#define VECTOR_MIN _mm256_min_pd
#define INTERLEAVE(bits, high, a, b)                                                               \
    ((high) ? _mm_unpackhi_epi##bits((__m128i)(a), (__m128i)(b))                                   \
            : _mm_unpacklo_epi##bits((__m128i)(a), (__m128i)(b)))
#include "backends/typed/all.h"
