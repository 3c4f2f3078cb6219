/* A hash table from the elements of a list, strings or numbers, to their positions. */
#ifndef MF_OPS_ENGINES_DICTIONARY_H
#define MF_OPS_ENGINES_DICTIONARY_H

#include "core/tensor.h"

#define MF_ABSENT SIZE_MAX

typedef struct mf_dictionary {
    mf_tensor keys;    /* borrowed */
    uint64_t *codes;   /* for each key: a string's hash, or the bits of a number */
    uint32_t *slots;   /* a key's position plus one, or zero */
    size_t slot_count; /* a power of two */
    /* Integer keys that lie close together need no hash: a key's slot is its distance from `least`.
     * The last slot is then empty, and stands for all other numbers. */
    bool dense;
    uint64_t least;
} mf_dictionary;

/* Of keys that are equal, the last one counts. NaN equals itself, and so do the two zeros. */
minfer_status mf_make_dictionary(mf_tensor keys, mf_pool *pool, mf_dictionary *dictionary);

/* The position of a tensor's element among the keys, or MF_ABSENT. Either both are strings or
 * neither is. Where the keys are integers, a real number is truncated. */
size_t mf_find_element(const mf_dictionary *dictionary, const mf_tensor *tensor, size_t index);
/* The same for each of a range of elements. */
void mf_find_elements(const mf_dictionary *dictionary, const mf_tensor *tensor, mf_range range,
                      size_t *found);

#endif
