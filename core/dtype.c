/* The names and widths of the element types. */
#include "core/dtype.h"

#include "core/strings.h"

static const struct {
    char name[15];
    uint8_t bits;
} table[MF_DTYPE_COUNT] = {
    [MINFER_UNDEFINED] = {"undefined", 0},
    [MINFER_FLOAT32] = {"float32", 32},
    [MINFER_UINT8] = {"uint8", 8},
    [MINFER_INT8] = {"int8", 8},
    [MINFER_UINT16] = {"uint16", 16},
    [MINFER_INT16] = {"int16", 16},
    [MINFER_INT32] = {"int32", 32},
    [MINFER_INT64] = {"int64", 64},
    [MINFER_STRING] = {"string", 0},
    [MINFER_BOOL] = {"bool", 8},
    [MINFER_FLOAT16] = {"float16", 16},
    [MINFER_FLOAT64] = {"float64", 64},
    [MINFER_UINT32] = {"uint32", 32},
    [MINFER_UINT64] = {"uint64", 64},
    [MINFER_COMPLEX64] = {"complex64", 64},
    [MINFER_COMPLEX128] = {"complex128", 128},
    [MINFER_BFLOAT16] = {"bfloat16", 16},
    [MINFER_FLOAT8E4M3FN] = {"float8e4m3fn", 8},
    [MINFER_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8},
    [MINFER_FLOAT8E5M2] = {"float8e5m2", 8},
    [MINFER_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8},
    [MINFER_UINT4] = {"uint4", 4},
    [MINFER_INT4] = {"int4", 4},
    [MINFER_FLOAT4E2M1] = {"float4e2m1", 4},
    [MINFER_FLOAT8E8M0] = {"float8e8m0", 8},
    [MINFER_UINT2] = {"uint2", 2},
    [MINFER_INT2] = {"int2", 2},
    [MINFER_FLOAT6E2M3] = {"float6e2m3", 6},
    [MINFER_FLOAT6E3M2] = {"float6e3m2", 6},
};

static size_t row_of(minfer_dtype dtype) {
    return (size_t)dtype < MF_DTYPE_COUNT ? (size_t)dtype : MINFER_UNDEFINED;
}

const char *minfer_dtype_name(minfer_dtype dtype) {
    return table[row_of(dtype)].name;
}

size_t minfer_dtype_bits(minfer_dtype dtype) {
    return table[row_of(dtype)].bits;
}

size_t mf_dtype_size(minfer_dtype dtype) {
    return dtype == MINFER_STRING ? sizeof(mf_string) : (table[row_of(dtype)].bits + 7U) / 8;
}

size_t mf_packed_bytes(minfer_dtype dtype, size_t count) {
    return mf_narrow(((uint64_t)count * minfer_dtype_bits(dtype) + 7) / 8);
}

void mf_unpack_bits(minfer_dtype dtype, const void *packed, void *elements, size_t count) {
    const uint8_t *from = packed;
    uint8_t *to = elements;
    const size_t bits = minfer_dtype_bits(dtype);
    const unsigned mask = (1U << bits) - 1;
    const unsigned sign = dtype == MINFER_INT4 || dtype == MINFER_INT2 ? (mask + 1) / 2 : 0;
    for (uint64_t i = 0; i < count; i++) { /* A 6-bit element may end in the next byte. */
        const unsigned pair = from[i * bits / 8] | (unsigned)from[((i + 1) * bits - 1) / 8] << 8;
        const unsigned field = pair >> (i * bits % 8) & mask;
        to[i] = (uint8_t)((field ^ sign) - sign);
    }
}

void mf_pack_bits(minfer_dtype dtype, const void *elements, void *packed, size_t count) {
    const uint8_t *from = elements;
    uint8_t *to = packed;
    const size_t bits = minfer_dtype_bits(dtype);
    const unsigned mask = (1U << bits) - 1;
    if (count > 0)
        memset(to, 0, mf_packed_bytes(dtype, count));
    for (uint64_t i = 0; i < count; i++) {
        const unsigned pair = (from[i] & mask) << (i * bits % 8);
        to[i * bits / 8] |= (uint8_t)pair;
        to[((i + 1) * bits - 1) / 8] |= (uint8_t)(pair >> 8);
    }
}
