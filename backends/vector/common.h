/* Helpers that follow from any vec.h. */
#ifndef MF_BACKENDS_VECTOR_COMMON_H
#define MF_BACKENDS_VECTOR_COMMON_H

#include "core/sizes.h"

/* The first `count` lanes, from 1 to all. Lanes that are not loaded are zero. */
MF_INLINE vec vec_load_some(const void *from, size_t count) {
    return count == VEC_LANES ? vec_load(from) : vec_load_part(from, count);
}

MF_INLINE void vec_store_some(void *to, vec v, size_t count) {
    if (count == VEC_LANES)
        vec_store(to, v);
    else
        vec_store_part(to, v, count);
}

/* NaN stays NaN. */
MF_INLINE vec vec_clamp(vec x, vec low, vec high) {
    return vec_min(high, vec_max(low, x));
}

#endif
