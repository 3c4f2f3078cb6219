/* Picks the kernel for a conversion, or for a function of doubles. */
#include "ops/engines/blocks.h"

static void cast_piece(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
                       minfer_dtype to_dtype, void *to, size_t count) {
    /* These lose nothing on a way through float32, unless they overflow anyway. */
    const mf_dtypes plain = MF_INTEGERS | MF_TYPE(BOOL);
    if (MF_TYPED(kernels, convert, from_dtype, from, to_dtype, to, count))
        return;
    if ((to_dtype == MINFER_FLOAT16 && mf_dtype_in(from_dtype, plain)) ||
        (from_dtype == MINFER_FLOAT16 && mf_dtype_in(to_dtype, plain | MF_TYPE(FLOAT64)))) {
        mf_block floats;
        mf_cast(kernels, from_dtype, from, MINFER_FLOAT32, &floats, count);
        mf_cast(kernels, MINFER_FLOAT32, &floats, to_dtype, to, count);
    } else if (from_dtype == MINFER_FLOAT64 && to_dtype == MINFER_FLOAT16) {
        /* Bits that float32 lacks only show in whether they are all zero, so it rounds just once.
         */
        const uint64_t lost = ((uint64_t)1 << 29) - 1;
        mf_block block;
        memcpy(&block, from, count * sizeof(double));
        for (size_t i = 0; i < count; i++)
            block.integers[i] = (int64_t)(((uint64_t)block.integers[i] |
                                           (((uint64_t)block.integers[i] & lost) + lost)) &
                                          ~lost);
        mf_block floats;
        mf_cast(kernels, from_dtype, &block, MINFER_FLOAT32, &floats, count);
        mf_cast(kernels, MINFER_FLOAT32, &floats, to_dtype, to, count);
    } else {
        mf_convert(from_dtype, from, to_dtype, to, count);
    }
}

static void cast_pieces(const mf_kernels *kernels, minfer_dtype from_dtype, const char *from,
                        minfer_dtype to_dtype, char *to, size_t count) {
    const size_t from_size = mf_dtype_size(from_dtype), to_size = mf_dtype_size(to_dtype);
    /* Weights in a file may be unaligned. */
    if (!kernels->typed || from_dtype == to_dtype || (uintptr_t)from & (from_size - 1) ||
        (uintptr_t)to & (to_size - 1)) {
        mf_convert(from_dtype, from, to_dtype, to, count);
        return;
    }
    for (size_t at = 0; at < count; at += MF_BLOCK)
        cast_piece(kernels, from_dtype, from + at * from_size, to_dtype, to + at * to_size,
                   mf_min(count - at, MF_BLOCK));
}

void mf_cast(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
             minfer_dtype to_dtype, void *to, size_t count) {
    static const float one = 1, zero = 0;
    const bool is_signed = from_dtype == MINFER_INT8;
    const bool bytes = is_signed || from_dtype == MINFER_UINT8 || from_dtype == MINFER_BOOL;
    if (from_dtype == MINFER_FLOAT16 && to_dtype == MINFER_FLOAT32)
        kernels->elementwise.half_to_float(from, to, count);
    else if (from_dtype == MINFER_FLOAT32 && to_dtype == MINFER_FLOAT16)
        kernels->elementwise.float_to_half(from, to, count);
    else if (bytes && to_dtype == MINFER_FLOAT32)
        kernels->elementwise.dequantize(from, to, count,
                                        (mf_byte_scale){&one, &zero, .is_signed = is_signed});
    else
        cast_pieces(kernels, from_dtype, from, to_dtype, to, count);
}

const void *mf_cast_block(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
                          minfer_dtype to_dtype, mf_block *block, size_t count) {
    if (from_dtype == to_dtype)
        return from;
    mf_cast(kernels, from_dtype, from, to_dtype, block, count);
    return block;
}

void mf_map_doubles(const mf_kernels *kernels, mf_unary_kind kind, double (*plain)(double),
                    double *values, size_t count) {
    size_t at = 0;
    while (at < count && MF_TYPED(kernels, unary, kind, MINFER_FLOAT64, values + at, values + at,
                                  mf_min(count - at, MF_BLOCK), 0, 0))
        at += MF_BLOCK;
    for (; at < count; at++)
        values[at] = plain(values[at]);
}
