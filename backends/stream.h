/* Stores that go to memory without passing through the caches. Every x86 CPU has them; Arm cores
 * notice by themselves that whole lines are written. */
#ifndef MF_BACKENDS_STREAM_H
#define MF_BACKENDS_STREAM_H

#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>
#define MF_CAN_STREAM 1
#else
#define MF_CAN_STREAM 0
#endif

/* Both addresses and the size are multiples of this. */
enum {
    MF_STREAM_GRAIN = 16
};

static inline void mf_stream_bytes(void *to, const void *from, size_t bytes) {
#if MF_CAN_STREAM
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes / MF_STREAM_GRAIN; i++)
        _mm_stream_si128((__m128i *)to + i, ((const __m128i *)from)[i]);
#else
    memcpy(to, from, bytes);
#endif
}

/* Other threads see what was streamed only after this. */
static inline void mf_end_streaming(void) {
#if MF_CAN_STREAM
    _mm_sfence();
#endif
}

#endif
