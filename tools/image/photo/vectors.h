/* The inner loops on pixels. Each has a plain form, and one for SSE2, which every x86-64 CPU
 * has but which compilers do not find for these loops. Both give the same bytes. */
#ifndef IMAGE_VECTORS_H
#define IMAGE_VECTORS_H

#include <stdint.h>
#include <string.h>

enum {
    MFI_LANES = 16,      /* the bytes in a vector */
    MFI_WEIGHT_BITS = 22 /* after the point, as in Pillow */
};

/* The weights of two taps, each as high x 256 + low, since SSE2 multiplies only 16 bits. */
typedef struct mfi_weight_pair {
    int16_t high[2], low[2];
} mfi_weight_pair;

/* Two weights for each of four bytes: those of one pixel, or of four grey ones. */
typedef struct mfi_blend_weights {
    int16_t pairs[4][2];
} mfi_blend_weights;

/* From YUV to RGB. The factors have 13 fractional bits. They multiply values with 8, and the upper
 * halves of the products are in 32nds of a level. */
typedef struct mfi_yuv_factors {
    int16_t black, luma, red_from_v, green_from_u, green_from_v, blue_from_u;
} mfi_yuv_factors;

enum {
    MFI_NV12_ROUNDING = 17 /* half a level, and what the products lose */
};

/* Sums 2 x `count` weighted vectors that lie `stride` bytes apart, and rounds the sums to bytes. */
static inline void mfi_weigh(const uint8_t *from, size_t stride, const mfi_weight_pair *pairs,
                             size_t count, uint8_t *to);
/* Transposes a square of MFI_LANES x MFI_LANES bytes. */
static inline void mfi_transpose(const uint8_t *from, size_t from_stride, uint8_t *to,
                                 size_t to_stride);
/* Gives (pixel x weights[0] + next x weights[1]) / 16 for each of four bytes. */
static inline void mfi_blend(const uint8_t *pixel, const uint8_t *next,
                             const mfi_blend_weights *weights, int16_t *to);
/* The same for the bytes at eight offsets in a row, each with the byte after it. */
static inline void mfi_blend_grey(const uint8_t *row, const size_t *offsets,
                                  const mfi_blend_weights weights[2], int16_t *to);
/* Turns a vector of NV12's luma, and its chroma, into pixels of red, green, blue and a spare byte.
 */
__attribute__((always_inline)) static inline void
mfi_convert_nv12(const uint8_t *luma, const uint8_t *chroma, mfi_yuv_factors by, uint8_t *to);

#ifdef __SSE2__
#include <emmintrin.h>

static inline __m128i mfi_load_four(const void *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return _mm_cvtsi32_si128(word);
}

static inline void mfi_weigh(const uint8_t *from, size_t stride, const mfi_weight_pair *pairs,
                             size_t count, uint8_t *to) {
    const __m128i zero = _mm_setzero_si128(), half = _mm_set1_epi32(1 << (MFI_WEIGHT_BITS - 1));
    __m128i highs[4] = {zero, zero, zero, zero}, lows[4] = {half, half, half, half};
    for (const mfi_weight_pair *pair = pairs; pair < pairs + count; pair++) {
        const uint8_t *taps = from + (size_t)(pair - pairs) * 2 * stride;
        const __m128i one = _mm_loadu_si128((const __m128i *)taps);
        const __m128i other = _mm_loadu_si128((const __m128i *)(taps + stride));
        const __m128i mixed[] = {_mm_unpacklo_epi8(one, other), _mm_unpackhi_epi8(one, other)};
        const __m128i high = _mm_shuffle_epi32(mfi_load_four(pair->high), 0);
        const __m128i low = _mm_shuffle_epi32(mfi_load_four(pair->low), 0);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            const __m128i words = i % 2 ? _mm_unpackhi_epi8(mixed[i / 2], zero)
                                        : _mm_unpacklo_epi8(mixed[i / 2], zero);
            highs[i] = _mm_add_epi32(highs[i], _mm_madd_epi16(words, high));
            lows[i] = _mm_add_epi32(lows[i], _mm_madd_epi16(words, low));
        }
    }
    __m128i sums[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        sums[i] =
            _mm_srai_epi32(_mm_add_epi32(_mm_slli_epi32(highs[i], 8), lows[i]), MFI_WEIGHT_BITS);
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi16(_mm_packs_epi32(sums[0], sums[1]),
                                                     _mm_packs_epi32(sums[2], sums[3])));
}

/* Interleaving the upper half of the rows with the lower half, four times over, transposes them. */
static inline void mfi_transpose(const uint8_t *from, size_t from_stride, uint8_t *to,
                                 size_t to_stride) {
    __m128i rows[2][MFI_LANES];
#pragma GCC unroll 16
    for (size_t i = 0; i < MFI_LANES; i++)
        rows[0][i] = _mm_loadu_si128((const __m128i *)(from + i * from_stride));
#pragma GCC unroll 32
    for (size_t step = 0; step < 4 * MFI_LANES / 2; step++) {
        const size_t i = step % (MFI_LANES / 2), old = step / (MFI_LANES / 2) % 2;
        rows[!old][2 * i] = _mm_unpacklo_epi8(rows[old][i], rows[old][i + MFI_LANES / 2]);
        rows[!old][2 * i + 1] = _mm_unpackhi_epi8(rows[old][i], rows[old][i + MFI_LANES / 2]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < MFI_LANES; i++)
        _mm_storeu_si128((__m128i *)(to + i * to_stride), rows[0][i]);
}

static inline void mfi_blend(const uint8_t *pixel, const uint8_t *next,
                             const mfi_blend_weights *weights, int16_t *to) {
    const __m128i mixed = _mm_unpacklo_epi8(mfi_load_four(pixel), mfi_load_four(next));
    const __m128i sums = _mm_madd_epi16(_mm_unpacklo_epi8(mixed, _mm_setzero_si128()),
                                        _mm_loadu_si128((const __m128i *)weights));
    _mm_storel_epi64((__m128i *)to, _mm_packs_epi32(_mm_srai_epi32(sums, 4), sums));
}

static inline int16_t mfi_load_two(const void *bytes) {
    int16_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline void mfi_blend_grey(const uint8_t *row, const size_t *offsets,
                                  const mfi_blend_weights weights[2], int16_t *to) {
    const __m128i pairs =
        _mm_setr_epi16(mfi_load_two(row + offsets[0]), mfi_load_two(row + offsets[1]),
                       mfi_load_two(row + offsets[2]), mfi_load_two(row + offsets[3]),
                       mfi_load_two(row + offsets[4]), mfi_load_two(row + offsets[5]),
                       mfi_load_two(row + offsets[6]), mfi_load_two(row + offsets[7]));
    const __m128i first = _mm_madd_epi16(_mm_unpacklo_epi8(pairs, _mm_setzero_si128()),
                                         _mm_loadu_si128((const __m128i *)&weights[0]));
    const __m128i second = _mm_madd_epi16(_mm_unpackhi_epi8(pairs, _mm_setzero_si128()),
                                          _mm_loadu_si128((const __m128i *)&weights[1]));
    _mm_storeu_si128((__m128i *)to,
                     _mm_packs_epi32(_mm_srai_epi32(first, 4), _mm_srai_epi32(second, 4)));
}

/* One colour of the even pixels and then of the odd ones, which share their chroma. */
static inline __m128i mfi_add_chroma(const __m128i *lumas, __m128i chroma) {
    return _mm_packus_epi16(_mm_srai_epi16(_mm_add_epi16(lumas[0], chroma), 5),
                            _mm_srai_epi16(_mm_add_epi16(lumas[1], chroma), 5));
}

static inline void mfi_convert_nv12(const uint8_t *luma, const uint8_t *chroma, mfi_yuv_factors by,
                                    uint8_t *to) {
    const __m128i upper = _mm_set1_epi16(-256), factor = _mm_set1_epi16(by.luma);
    const __m128i rounding = _mm_set1_epi16(MFI_NV12_ROUNDING);
    const __m128i y =
        _mm_subs_epu8(_mm_loadu_si128((const __m128i *)luma), _mm_set1_epi8((char)by.black));
    const __m128i lumas[] = {
        _mm_add_epi16(_mm_mulhi_epu16(_mm_slli_epi16(y, 8), factor), rounding),
        _mm_add_epi16(_mm_mulhi_epu16(_mm_and_si128(y, upper), factor), rounding)};
    const __m128i uv = _mm_xor_si128(_mm_loadu_si128((const __m128i *)chroma), _mm_set1_epi8(-128));
    const __m128i u = _mm_slli_epi16(uv, 8), v = _mm_and_si128(uv, upper);

    const __m128i red = mfi_add_chroma(lumas, _mm_mulhi_epi16(v, _mm_set1_epi16(by.red_from_v)));
    const __m128i blue = mfi_add_chroma(lumas, _mm_mulhi_epi16(u, _mm_set1_epi16(by.blue_from_u)));
    const __m128i green =
        mfi_add_chroma(lumas, _mm_add_epi16(_mm_mulhi_epi16(u, _mm_set1_epi16(by.green_from_u)),
                                            _mm_mulhi_epi16(v, _mm_set1_epi16(by.green_from_v))));
    const __m128i red_green[] = {_mm_unpacklo_epi8(red, green), _mm_unpackhi_epi8(red, green)};
    const __m128i blues[] = {_mm_unpacklo_epi8(blue, blue), _mm_unpackhi_epi8(blue, blue)};
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        const __m128i even = half ? _mm_unpackhi_epi16(red_green[0], blues[0])
                                  : _mm_unpacklo_epi16(red_green[0], blues[0]);
        const __m128i odd = half ? _mm_unpackhi_epi16(red_green[1], blues[1])
                                 : _mm_unpacklo_epi16(red_green[1], blues[1]);
        _mm_storeu_si128((__m128i *)to + 2 * half, _mm_unpacklo_epi32(even, odd));
        _mm_storeu_si128((__m128i *)to + 2 * half + 1, _mm_unpackhi_epi32(even, odd));
    }
}

#else

static inline uint8_t mfi_clamp(int32_t level) {
    return (uint8_t)(level < 0 ? 0 : level > UINT8_MAX ? UINT8_MAX : level);
}

static inline void mfi_weigh(const uint8_t *from, size_t stride, const mfi_weight_pair *pairs,
                             size_t count, uint8_t *to) {
    int32_t sums[MFI_LANES] = {0};
    for (size_t tap = 0; tap < 2 * count; tap++) {
        const int32_t weight = pairs[tap / 2].high[tap % 2] * 256 + pairs[tap / 2].low[tap % 2];
        for (size_t i = 0; i < MFI_LANES; i++)
            sums[i] += from[tap * stride + i] * weight;
    }
    for (size_t i = 0; i < MFI_LANES; i++)
        to[i] = mfi_clamp((sums[i] + (1 << (MFI_WEIGHT_BITS - 1))) >> MFI_WEIGHT_BITS);
}

/* In the same way as above, which compilers can vectorise. */
static inline void mfi_transpose(const uint8_t *from, size_t from_stride, uint8_t *to,
                                 size_t to_stride) {
    enum {
        HALF = MFI_LANES * MFI_LANES / 2
    };
    uint8_t square[2 * HALF], mixed[2 * HALF];
    for (size_t i = 0; i < MFI_LANES; i++)
        memcpy(square + i * MFI_LANES, from + i * from_stride, MFI_LANES);
    for (size_t step = 0; step < 4; step++) {
        for (size_t i = 0; i < HALF; i++) {
            mixed[2 * i] = square[i];
            mixed[2 * i + 1] = square[HALF + i];
        }
        memcpy(square, mixed, sizeof square);
    }
    for (size_t i = 0; i < MFI_LANES; i++)
        memcpy(to + i * to_stride, square + i * MFI_LANES, MFI_LANES);
}

static inline void mfi_blend(const uint8_t *pixel, const uint8_t *next,
                             const mfi_blend_weights *weights, int16_t *to) {
    const int16_t *pair = weights->pairs[0];
    int16_t sums[4];
    for (size_t i = 0; i < 4; i++)
        sums[i] = (int16_t)((pixel[i] * pair[0] + next[i] * pair[1]) >> 4);
    memcpy(to, sums, sizeof sums);
}

static inline void mfi_blend_grey(const uint8_t *row, const size_t *offsets,
                                  const mfi_blend_weights weights[2], int16_t *to) {
    for (size_t i = 0; i < 8; i++) {
        const int16_t *pair = weights[i / 4].pairs[i % 4];
        to[i] = (int16_t)((row[offsets[i]] * pair[0] + row[offsets[i] + 1] * pair[1]) >> 4);
    }
}

static inline void mfi_convert_nv12(const uint8_t *luma, const uint8_t *chroma, mfi_yuv_factors by,
                                    uint8_t *to) {
    for (size_t i = 0; i < MFI_LANES; i++, to += 4) {
        const int32_t above_black = luma[i] > by.black ? luma[i] - by.black : 0;
        const int32_t y = (above_black * by.luma >> 8) + MFI_NV12_ROUNDING;
        const int32_t u = chroma[i / 2 * 2] - 128, v = chroma[i / 2 * 2 + 1] - 128;
        to[0] = mfi_clamp((y + (v * by.red_from_v >> 8)) >> 5);
        to[1] = mfi_clamp((y + (u * by.green_from_u >> 8) + (v * by.green_from_v >> 8)) >> 5);
        to[2] = to[3] = mfi_clamp((y + (u * by.blue_from_u >> 8)) >> 5);
    }
}

#endif

/* Rounds up to whole vectors. */
static inline size_t mfi_whole_vectors(size_t count) {
    return (count + MFI_LANES - 1) / MFI_LANES * MFI_LANES;
}

#endif
