/* The part of include/immintrin.h for integers. */

#define _mm512_setzero_si512() ((__m512i){0})
#define _mm512_castps_si512(a) ((__m512i)(a))

static inline int32_t saturated(int32_t x, int32_t least, int32_t most) {
    return x < least ? least : x > most ? most : x;
}

/* Defines an operation on two registers, `a` and `b`. */
#define DEFINE_INTEGER_OPERATION(name, lane, count, value)                                         \
    static inline __m512i name(__m512i first, __m512i second) {                                    \
        const zmm a = {.si = first}, b = {.si = second};                                           \
        RETURN_LANES(si, lane, count, value);                                                      \
    }

DEFINE_INTEGER_OPERATION(_mm512_madd_epi16, u32, 16,
                         (uint32_t)(a.s16[2 * i] * b.s16[2 * i]) +
                             (uint32_t)(a.s16[2 * i + 1] * b.s16[2 * i + 1]))
DEFINE_INTEGER_OPERATION(_mm512_maddubs_epi16, s16, 32,
                         saturated(a.u8[2 * i] * b.s8[2 * i] + a.u8[2 * i + 1] * b.s8[2 * i + 1],
                                   INT16_MIN, INT16_MAX))
DEFINE_INTEGER_OPERATION(_mm512_adds_epi16, s16, 32,
                         saturated(a.s16[i] + b.s16[i], INT16_MIN, INT16_MAX))
DEFINE_INTEGER_OPERATION(_mm512_subs_epu8, u8, 64, saturated(a.u8[i] - b.u8[i], 0, UINT8_MAX))
DEFINE_INTEGER_OPERATION(_mm512_max_epu8, u8, 64, a.u8[i] > b.u8[i] ? a.u8[i] : b.u8[i])
DEFINE_INTEGER_OPERATION(_mm512_min_epu8, u8, 64, a.u8[i] < b.u8[i] ? a.u8[i] : b.u8[i])
DEFINE_INTEGER_OPERATION(_mm512_subs_epi8, s8, 64, saturated(a.s8[i] - b.s8[i], INT8_MIN, INT8_MAX))

/* These work within each quarter. */
DEFINE_INTEGER_OPERATION(_mm512_shuffle_epi8, u8, 64,
                         b.s8[i] < 0 ? 0 : a.u8[i / 16 * 16 + b.u8[i] % 16])
DEFINE_INTEGER_OPERATION(_mm512_unpacklo_epi8, u8, 64,
                         (i % 2 ? &b : &a)->u8[i / 16 * 16 + i % 16 / 2])
DEFINE_INTEGER_OPERATION(_mm512_unpackhi_epi8, u8, 64,
                         (i % 2 ? &b : &a)->u8[i / 16 * 16 + i % 16 / 2 + 8])
DEFINE_INTEGER_OPERATION(_mm512_unpacklo_epi16, u16, 32,
                         (i % 2 ? &b : &a)->u16[i / 8 * 8 + i % 8 / 2])
DEFINE_INTEGER_OPERATION(_mm512_unpackhi_epi16, u16, 32,
                         (i % 2 ? &b : &a)->u16[i / 8 * 8 + i % 8 / 2 + 4])
DEFINE_INTEGER_OPERATION(_mm512_packs_epi32, s16, 32,
                         saturated((i % 8 < 4 ? &a : &b)->s32[i / 8 * 4 + i % 4], INT16_MIN,
                                   INT16_MAX))
DEFINE_INTEGER_OPERATION(_mm512_packus_epi16, u8, 64,
                         saturated((i % 16 < 8 ? &a : &b)->s16[i / 16 * 8 + i % 8], 0, UINT8_MAX))

static inline __m512i _mm512_cvtepu8_epi16(__m256i bytes) {
    const zmm a = {.si = {bytes[0], bytes[1], bytes[2], bytes[3]}};
    RETURN_LANES(si, u16, 32, a.u8[i]);
}

static inline __m512i _mm512_sad_epu8(__m512i first, __m512i second) {
    const zmm a = {.si = first}, b = {.si = second};
    zmm sums = {0};
    for (size_t i = 0; i < 64; i++)
        sums.u16[i / 8 * 4] += a.u8[i] > b.u8[i] ? a.u8[i] - b.u8[i] : b.u8[i] - a.u8[i];
    return sums.si;
}

static inline uint8_t _mm512_testn_epi64_mask(__m512i a, __m512i b) {
    unsigned mask = 0;
    for (int i = 0; i < 8; i++)
        mask |= (unsigned)((a[i] & b[i]) == 0) << i;
    return (uint8_t)mask;
}

static inline __m512i _mm512_set1_epi8(char x) {
    RETURN_LANES(si, s8, 64, x);
}

static inline __m512i _mm512_set1_epi16(short x) {
    RETURN_LANES(si, s16, 32, x);
}

/* ---- Conversions ---- */

static inline __m512i _mm512_cvtepi8_epi32(__m128i bytes) {
    const zmm from = {.xmm = bytes};
    RETURN_LANES(si, s32, 16, (int32_t)from.s8[i]);
}

static inline __m512i _mm512_cvtepu8_epi32(__m128i bytes) {
    const zmm from = {.xmm = bytes};
    RETURN_LANES(si, s32, 16, from.u8[i]);
}

static inline __m128i _mm512_cvtepi32_epi8(__m512i words) {
    const zmm from = {.si = words};
    RETURN_LANES(xmm, u8, 16, (uint8_t)from.u32[i]);
}

static inline __m512 _mm512_cvtepi32_ps(__m512i words) {
    const zmm from = {.si = words};
    RETURN_FLOATS((float)from.s32[i]);
}

/* NaN, and whatever is out of range, gives the least integer. */
static inline __m512i _mm512_cvtps_epi32(__m512 a) {
    RETURN_LANES(si, s32, 16, fabsf(a[i]) < 0x1p31F ? (int32_t)rintf(a[i]) : INT32_MIN);
}
