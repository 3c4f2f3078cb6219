/* Transposition of small and large elements, and of pixels' three channels. */
#include "backends/typed/loop.h"

typedef uint8_t row_of_bytes __attribute__((vector_size(16), aligned(1), may_alias));

/* Interleaves the elements, of 1 or 8 bytes, in one half of each of two rows. */
MF_INLINE row_of_bytes interleaved(row_of_bytes a, row_of_bytes b, size_t half, size_t size) {
    return size == 1 ? (row_of_bytes)INTERLEAVE(8, half, a, b)
                     : (row_of_bytes)INTERLEAVE(64, half, a, b);
}

/* A square of 2^n rows is transposed by n perfect shuffles. Strides count bytes. */
MF_INLINE void transpose_square(size_t size, const char *in, size_t in_stride, char *out,
                                size_t out_stride) {
    const size_t side = sizeof(row_of_bytes) / size;
    row_of_bytes rows[sizeof(row_of_bytes)], next[sizeof(row_of_bytes)];
    MF_UNROLL
    for (size_t i = 0; i < side; i++)
        rows[i] = *(const row_of_bytes *)(in + i * in_stride);
    MF_UNROLL
    for (int round = 0; round < __builtin_ctzl(side); round++) {
        MF_UNROLL
        for (size_t i = 0; i < side; i++)
            next[i] = interleaved(rows[i / 2], rows[i / 2 + side / 2], i % 2, size);
        MF_UNROLL
        for (size_t i = 0; i < side; i++)
            rows[i] = next[i];
    }
    MF_UNROLL
    for (size_t i = 0; i < side; i++)
        *(row_of_bytes *)(out + i * out_stride) = rows[i];
}

/* The last square in each direction overlaps the one before. */
MF_INLINE bool transpose_squares(size_t size, const char *in, size_t in_stride, char *out,
                                 size_t out_stride, size_t rows, size_t columns) {
    const size_t side = sizeof(row_of_bytes) / size;
    if (rows < side || columns < side)
        return false;
    /* Lines that lie far apart may evict each other, so those are the ones to finish first. */
    const bool down = out_stride > in_stride;
    for (size_t outer = 0; outer < (down ? columns : rows); outer += side) {
        for (size_t inner = 0; inner < (down ? rows : columns); inner += side) {
            const size_t y = mf_min(down ? inner : outer, rows - side);
            const size_t x = mf_min(down ? outer : inner, columns - side);
            transpose_square(size, in + (y * in_stride + x) * size, in_stride * size,
                             out + (x * out_stride + y) * size, out_stride * size);
        }
    }
    return true;
}

#define SPLIT_CHANNELS(type, channels)                                                             \
    EACH(rows) {                                                                                   \
        MF_UNROLL                                                                                  \
        for (size_t c = 0; c < (channels); c++)                                                    \
            ((type *)out)[c * out_stride + i] = ((const type *)in)[(channels)*i + c];              \
    }

#define JOIN_CHANNELS(type, channels)                                                              \
    EACH(columns) {                                                                                \
        MF_UNROLL                                                                                  \
        for (size_t c = 0; c < (channels); c++)                                                    \
            ((type *)out)[(channels)*i + c] = ((const type *)in)[c * in_stride + i];               \
    }

static bool transpose(size_t size, const void *in, size_t in_stride, void *out, size_t out_stride,
                      size_t rows, size_t columns) {
    typedef uint32_t __attribute__((may_alias, aligned(1))) word;
    typedef uint64_t __attribute__((may_alias, aligned(1))) long_word;
    const size_t channels = in_stride == columns ? columns : 0;
    if (size == 1 && channels == 3) {
        SPLIT_CHANNELS(uint8_t, 3)
    } else if (size == 1 && channels == 2) {
        SPLIT_CHANNELS(uint8_t, 2)
    } else if (size == 4 && channels == 3) {
        SPLIT_CHANNELS(word, 3)
    } else if (size == 4 && channels == 2) {
        SPLIT_CHANNELS(word, 2)
    } else if (size == 8 && channels == 3) {
        SPLIT_CHANNELS(long_word, 3)
    } else if (size == 1 && rows == 3 && out_stride == 3) {
        JOIN_CHANNELS(uint8_t, 3)
    } else if (size == 8 && rows == 3 && out_stride == 3) {
        JOIN_CHANNELS(long_word, 3)
    } else if (size == 1) {
        return transpose_squares(1, in, in_stride, out, out_stride, rows, columns);
    } else {
        return size == 8 && columns >= 8 &&
               transpose_squares(8, in, in_stride, out, out_stride, rows, columns);
    }
    return true;
}

MF_INLINE void spread_each(size_t size, const char *values, char *out, size_t rows, size_t bytes) {
    typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    for (size_t row = 0; row < rows; row++, out += bytes) {
        uint64_t value = 0;
        memcpy(&value, values + row * size, size);
        const vector copies = value * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size))) + (vector){0};
        for (size_t at = 0; at < bytes; at += 2 * sizeof copies)
            ((vector *)(out + at))[0] = ((vector *)(out + at))[1] = copies;
    }
}

static bool spread(size_t size, const void *values, void *out, size_t rows, size_t width) {
    switch (size) {
    case 1: spread_each(1, values, out, rows, width); return true;
    case 2: spread_each(2, values, out, rows, 2 * width); return true;
    case 4: spread_each(4, values, out, rows, 4 * width); return true;
    case 8: spread_each(8, values, out, rows, 8 * width); return true;
    default: return false;
    }
}
