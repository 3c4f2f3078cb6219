/* Conversion goes a block at a time through one of two wide forms, 64-bit integers and doubles, so
 * each type needs only a loop in and a loop out. */
#include "core/convert.h"

#include "core/error.h"
#include "core/minifloat.h"
#include "core/sizes.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 256
};

#define SMALL_INTEGERS (MF_TYPE(INT4) | MF_TYPE(UINT4) | MF_TYPE(INT2) | MF_TYPE(UINT2))
#define WHOLE_TYPES (MF_INTEGERS | SMALL_INTEGERS | MF_TYPE(BOOL))
#define COMPLEX_TYPES (MF_TYPE(COMPLEX64) | MF_TYPE(COMPLEX128))

/* Sets each of `count` items of `wide` to an expression of x, the element of that type in `from`.
 */
#define READ_EACH(type, expression)                                                                \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x;                                                                                    \
        memcpy(&x, from + i * sizeof x, sizeof x);                                                 \
        wide[i] = (expression);                                                                    \
    }

/* Sets each of `count` elements of that type in `to` to an expression of wide[i]. */
#define WRITE_EACH(type, expression)                                                               \
    for (size_t i = 0; i < count; i++) {                                                           \
        const type y = (type)(expression);                                                         \
        memcpy(to + i * sizeof y, &y, sizeof y);                                                   \
    }

/* A uint64 keeps its bits. */
static void read_integers(minfer_dtype dtype, const char *from, int64_t *wide, size_t count) {
    switch (dtype) {
    case MINFER_BOOL: READ_EACH(uint8_t, x != 0); break;
    case MINFER_INT2:
    case MINFER_INT4:
    case MINFER_INT8: READ_EACH(int8_t, (int64_t)x); break;
    case MINFER_INT16: READ_EACH(int16_t, x); break;
    case MINFER_UINT16: READ_EACH(uint16_t, x); break;
    case MINFER_INT32: READ_EACH(int32_t, x); break;
    case MINFER_UINT32: READ_EACH(uint32_t, x); break;
    case MINFER_INT64:
    case MINFER_UINT64: memcpy(wide, from, count * sizeof *wide); break;
    default: READ_EACH(uint8_t, x);
    }
}

static void write_integers(minfer_dtype dtype, const int64_t *wide, char *to, size_t count) {
    switch (dtype) {
    case MINFER_BOOL: WRITE_EACH(uint8_t, wide[i] != 0); break;
    case MINFER_INT2: WRITE_EACH(int8_t, ((wide[i] & 3) ^ 2) - 2); break;
    case MINFER_UINT2: WRITE_EACH(uint8_t, wide[i] & 3); break;
    case MINFER_INT4: WRITE_EACH(int8_t, ((wide[i] & 15) ^ 8) - 8); break;
    case MINFER_UINT4: WRITE_EACH(uint8_t, wide[i] & 15); break;
    case MINFER_INT16:
    case MINFER_UINT16: WRITE_EACH(uint16_t, wide[i]); break;
    case MINFER_INT32:
    case MINFER_UINT32: WRITE_EACH(uint32_t, wide[i]); break;
    case MINFER_INT64:
    case MINFER_UINT64: memcpy(to, wide, count * sizeof *wide); break;
    default: WRITE_EACH(uint8_t, wide[i]);
    }
}

static void read_reals(minfer_dtype dtype, const char *from, double *wide, size_t count) {
    switch (dtype) {
    case MINFER_FLOAT32: READ_EACH(float, x); break;
    case MINFER_FLOAT64: memcpy(wide, from, count * sizeof *wide); break;
    case MINFER_COMPLEX64: READ_EACH(float _Complex, (double)x); break;
    case MINFER_COMPLEX128: READ_EACH(double _Complex, (double)x); break;
    default: mf_minifloat_decode(dtype, from, wide, count);
    }
}

static void write_reals(mf_cast_rules rules, minfer_dtype dtype, const double *wide, char *to,
                        size_t count) {
    switch (dtype) {
    case MINFER_FLOAT32: WRITE_EACH(float, wide[i]); break;
    case MINFER_FLOAT64: memcpy(to, wide, count * sizeof *wide); break;
    case MINFER_COMPLEX64: WRITE_EACH(float _Complex, wide[i]); break;
    case MINFER_COMPLEX128: WRITE_EACH(double _Complex, wide[i]); break;
    default: mf_minifloat_encode(rules, dtype, wide, to, count);
    }
}

static int64_t truncate_real(double x, minfer_dtype dtype) {
    if (dtype == MINFER_BOOL)
        return x != 0;
    if (mf_dtype_in(dtype, SMALL_INTEGERS)) {
        const int span = 1 << minfer_dtype_bits(dtype);
        const int least = dtype == MINFER_INT4 || dtype == MINFER_INT2 ? -span / 2 : 0;
        return x > least - 1 && x < least + span ? (int64_t)x : 0;
    }
    if (fabs(x) < 0x1p31)
        return (int64_t)x;
    if (isnan(x))
        return 0;
    if (!mf_dtype_in(dtype, MF_TYPE(UINT32) | MF_TYPE(INT64) | MF_TYPE(UINT64)))
        return x < 0 ? INT32_MIN : INT32_MAX;
    if (fabs(x) < 0x1p63)
        return (int64_t)x;
    if (x < 0)
        return INT64_MIN;
    if (dtype != MINFER_UINT64)
        return INT64_MAX;
    return (int64_t)(x < 0x1p64 ? (uint64_t)x : UINT64_MAX);
}

static void convert_integers(mf_cast_rules rules, minfer_dtype from_dtype, const char *from,
                             minfer_dtype to_dtype, char *to, size_t count) {
    int64_t wide[BLOCK];
    read_integers(from_dtype, from, wide, count);
    const bool is_uint64 = from_dtype == MINFER_UINT64;
    if (mf_dtype_in(to_dtype, WHOLE_TYPES)) {
        write_integers(to_dtype, wide, to, count);
    } else if (to_dtype == MINFER_FLOAT32) {
        /* A double on the way would round twice. */
        WRITE_EACH(float, is_uint64 ? (float)(uint64_t)wide[i] : (float)wide[i]);
    } else {
        double reals[BLOCK];
        for (size_t i = 0; i < count; i++)
            reals[i] = is_uint64 ? (double)(uint64_t)wide[i] : (double)wide[i];
        write_reals(rules, to_dtype, reals, to, count);
    }
}

static void convert_reals(mf_cast_rules rules, minfer_dtype from_dtype, const char *from,
                          minfer_dtype to_dtype, char *to, size_t count) {
    double wide[BLOCK];
    read_reals(from_dtype, from, wide, count);
    if (mf_dtype_in(to_dtype, WHOLE_TYPES)) {
        int64_t integers[BLOCK];
        for (size_t i = 0; i < count; i++)
            integers[i] = truncate_real(wide[i], to_dtype);
        write_integers(to_dtype, integers, to, count);
    } else {
        write_reals(rules, to_dtype, wide, to, count);
    }
}

void mf_convert_by(mf_cast_rules rules, minfer_dtype from_dtype, const void *from,
                   minfer_dtype to_dtype, void *to, size_t count) {
    if (mf_dtype_in(from_dtype, COMPLEX_TYPES) && mf_dtype_in(to_dtype, COMPLEX_TYPES)) {
        from_dtype = from_dtype == MINFER_COMPLEX64 ? MINFER_FLOAT32 : MINFER_FLOAT64;
        to_dtype = to_dtype == MINFER_COMPLEX64 ? MINFER_FLOAT32 : MINFER_FLOAT64;
        count *= 2;
    }
    const size_t from_size = mf_dtype_size(from_dtype), to_size = mf_dtype_size(to_dtype);
    if (count == 0 || from_size == 0 || to_size == 0)
        return;
    if (from_dtype == to_dtype) {
        memmove(to, from, count * to_size);
        return;
    }
    if (from_dtype == MINFER_STRING || to_dtype == MINFER_STRING) {
        memset(to, 0, count * to_size);
        return;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        const size_t some = mf_min(count - done, BLOCK);
        const char *source = (const char *)from + done * from_size;
        char *target = (char *)to + done * to_size;
        if (mf_dtype_in(from_dtype, WHOLE_TYPES))
            convert_integers(rules, from_dtype, source, to_dtype, target, some);
        else
            convert_reals(rules, from_dtype, source, to_dtype, target, some);
    }
}

void mf_convert(minfer_dtype from_dtype, const void *from, minfer_dtype to_dtype, void *to,
                size_t count) {
    mf_convert_by((mf_cast_rules){0}, from_dtype, from, to_dtype, to, count);
}

minfer_status minfer_convert(minfer_dtype from_dtype, const void *from, minfer_dtype to_dtype,
                             void *to, size_t count) {
    if (!mf_dtype_in(from_dtype, MF_ANY_TYPE) || !mf_dtype_in(to_dtype, MF_ANY_TYPE))
        return MF_MISUSE("cannot convert %s to %s", minfer_dtype_name(from_dtype),
                         minfer_dtype_name(to_dtype));
    if (count > 0 && (!from || !to))
        return MF_MISUSE("a buffer to convert is null");
    if (count > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "%zu elements are too many to convert", count);
    for (size_t done = 0; done < count; done += BLOCK) {
        const size_t some = mf_min(count - done, BLOCK);
        const void *source = (const char *)from + mf_packed_bytes(from_dtype, done);
        void *target = (char *)to + mf_packed_bytes(to_dtype, done);
        uint8_t unpacked[BLOCK];
        if (mf_dtype_is_packed(from_dtype)) {
            mf_unpack_bits(from_dtype, source, unpacked, some);
            source = unpacked;
        }
        const bool packs = mf_dtype_is_packed(to_dtype);
        mf_convert(from_dtype, source, to_dtype, packs ? unpacked : target, some);
        if (packs)
            mf_pack_bits(to_dtype, unpacked, target, some);
    }
    return MINFER_OK;
}
