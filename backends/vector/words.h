/* A vec's bits as integers. The compiler's vector types need no intrinsics for these. */
#ifndef MF_BACKENDS_VECTOR_WORDS_H
#define MF_BACKENDS_VECTOR_WORDS_H

#include <string.h>

typedef uint32_t vec_u32 __attribute__((vector_size(sizeof(vec))));
typedef int32_t vec_s32 __attribute__((vector_size(sizeof(vec))));
typedef uint16_t vec_u16 __attribute__((vector_size(sizeof(vec))));
typedef int16_t vec_s16 __attribute__((vector_size(sizeof(vec))));

/* The four bytes at `from`, in every lane. */
MF_INLINE vec vec_set_word(const void *from) {
    float word;
    memcpy(&word, from, sizeof word);
    return vec_set(word);
}

#endif
