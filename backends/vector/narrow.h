/* Loads and stores of 1 to all lanes of the types that are narrower than a float. Part of a vector
 * goes through a buffer. */
#ifndef MF_BACKENDS_VECTOR_NARROW_H
#define MF_BACKENDS_VECTOR_NARROW_H

#include <string.h>

/* Fewer bytes than a vector of halves has, in a few moves and no call. */
MF_INLINE void copy_few_bytes(void *to, const void *from, size_t count) {
    size_t at = 0;
    MF_UNROLL
    for (size_t piece = VEC_LANES; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy((char *)to + at, (const char *)from + at, piece);
            at += piece;
        }
    }
}

MF_INLINE vec vec_load_some_halves(const void *from, size_t count) {
    if (count == VEC_LANES)
        return vec_load_halves(from);
    uint16_t buffer[VEC_LANES] = {0};
    copy_few_bytes(buffer, from, 2 * count);
    return vec_load_halves(buffer);
}

MF_INLINE void vec_store_some_halves(void *to, vec v, size_t count) {
    uint16_t buffer[VEC_LANES];
    vec_store_halves(count == VEC_LANES ? to : buffer, v);
    if (count != VEC_LANES)
        copy_few_bytes(to, buffer, 2 * count);
}

MF_INLINE vec vec_load_some_bytes(const void *from, size_t count, bool is_signed) {
    if (count == VEC_LANES)
        return vec_load_bytes(from, is_signed);
    uint8_t buffer[VEC_LANES] = {0};
    copy_few_bytes(buffer, from, count % VEC_LANES);
    return vec_load_bytes(buffer, is_signed);
}

MF_INLINE void vec_store_some_bytes(void *to, vec v, size_t count) {
    uint8_t buffer[VEC_LANES];
    vec_store_bytes(count == VEC_LANES ? to : buffer, v);
    if (count != VEC_LANES)
        copy_few_bytes(to, buffer, count % VEC_LANES);
}

#endif
