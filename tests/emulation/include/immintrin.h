/* A software model of the intrinsics that the AVX-512 kernels use, lane by lane as Intel's manual
 * defines them. It stands in for the compiler's header, so the kernels' source runs on any x86 CPU.
 * A kernel that needs another intrinsic fails to compile here until that one is added. */
#ifndef TESTS_EMULATION_IMMINTRIN_H
#define TESTS_EMULATION_IMMINTRIN_H

#include "core/convert.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef float __m512 __attribute__((vector_size(64), may_alias));
typedef long long __m512i __attribute__((vector_size(64), may_alias));
typedef long long __m256i __attribute__((vector_size(32), may_alias));
typedef long long __m128i __attribute__((vector_size(16), may_alias));
typedef uint16_t __mmask16;

enum {
    _CMP_EQ_OQ = 0,
    _CMP_LT_OQ = 0x11,
    _MM_FROUND_TO_NEAREST_INT = 0,
    _MM_FROUND_TO_NEG_INF = 1,
    _MM_FROUND_NO_EXC = 8,
};

/* A register, and the narrower ones at its start. */
typedef union zmm {
    __m512 ps;
    __m512i si;
    __m256i ymm;
    __m128i xmm;
    float f32[16];
    int32_t s32[16];
    uint32_t u32[16];
    int16_t s16[32];
    uint16_t u16[32];
    int8_t s8[64];
    uint8_t u8[64];
} zmm;

/* Returns the `result` member of a register whose first `count` `lane`s are `value`, for each i. */
#define RETURN_LANES(result, lane, count, value)                                                   \
    zmm made = {0};                                                                                \
    for (int i = 0; i < (count); i++)                                                              \
        made.lane[i] = (value);                                                                    \
    return made.result

#define RETURN_FLOATS(value) RETURN_LANES(ps, f32, 16, value)

/* Stops at a form of an instruction that is not modelled. */
static inline void modelled_only(bool form) {
    if (!form)
        __builtin_trap();
}

static inline float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float flushed(float x) {
    return fabsf(x) < 0x1p-126F ? copysignf(0, x) : x;
}

/* ---- Loads and stores: lanes outside a mask are not touched ---- */

#define DEFINE_LOAD_AND_STORE(type, load, store)                                                   \
    static inline type load(const void *from) {                                                    \
        type value;                                                                                \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    static inline void store(void *to, type value) {                                               \
        memcpy(to, &value, sizeof value);                                                          \
    }

DEFINE_LOAD_AND_STORE(__m512, _mm512_loadu_ps, _mm512_storeu_ps)
DEFINE_LOAD_AND_STORE(__m512i, _mm512_loadu_si512, _mm512_storeu_si512)
DEFINE_LOAD_AND_STORE(__m256i, _mm256_loadu_si256, _mm256_storeu_si256)
DEFINE_LOAD_AND_STORE(__m128i, _mm_loadu_si128, _mm_storeu_si128)

static inline void copy_masked(void *to, const void *from, uint64_t mask, size_t size) {
    for (size_t at = 0; mask != 0; mask >>= 1, at += size)
        if (mask & 1)
            memcpy((char *)to + at, (const char *)from + at, size);
}

static inline __m512 _mm512_maskz_loadu_ps(__mmask16 mask, const void *from) {
    __m512 value = {0};
    copy_masked(&value, from, mask, sizeof(float));
    return value;
}

static inline void _mm512_mask_storeu_ps(void *to, __mmask16 mask, __m512 value) {
    copy_masked(to, &value, mask, sizeof(float));
}

static inline void _mm256_mask_storeu_epi16(void *to, __mmask16 mask, __m256i value) {
    copy_masked(to, &value, mask, sizeof(uint16_t));
}

#include "tests/emulation/avx512_floats.h"
#include "tests/emulation/avx512_integers.h"

#endif
