/* Open addressing with linear probing, at most half full. */
#include "ops/engines/dictionary.h"

#include "backends/inline.h"
#include "core/names.h"
#include "ops/engines/reals.h"

#include <math.h>

static const mf_string *string_at(const mf_tensor *tensor, size_t index) {
    return (const mf_string *)tensor->data + index;
}

/* mf_read_int, without its call for the usual types. */
MF_INLINE int64_t integer_at(const mf_tensor *tensor, size_t index) {
    if (tensor->dtype == MINFER_INT64)
        return ((const int64_t *)tensor->data)[index];
    if (tensor->dtype == MINFER_INT32)
        return ((const int32_t *)tensor->data)[index];
    if (mf_dtype_in(tensor->dtype, MF_REALS) && fabs(mf_real_at(tensor, index)) < 0x1p63)
        return (int64_t)mf_real_at(tensor, index);
    return mf_read_int(tensor, index);
}

MF_INLINE uint64_t code_of(minfer_dtype key_type, const mf_tensor *tensor, size_t index) {
    if (key_type == MINFER_STRING)
        return mf_hash(string_at(tensor, index)->text, string_at(tensor, index)->size);
    if (!mf_dtype_in(key_type, MF_FLOATS))
        return (uint64_t)integer_at(tensor, index);
    const double number = mf_read_float(tensor, index) + 0.0; /* which clears the sign of a zero */
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return isnan(number) ? UINT64_MAX : bits;
}

MF_INLINE uint32_t *dense_slot(const mf_dictionary *dictionary, uint64_t code) {
    const uint64_t distance = code - dictionary->least, last = dictionary->slot_count - 1;
    return &dictionary->slots[distance < last ? distance : last];
}

/* The element's slot, or the empty one where it belongs. */
MF_INLINE uint32_t *find_slot(const mf_dictionary *dictionary, const mf_tensor *tensor,
                              size_t index) {
    const mf_tensor *keys = &dictionary->keys;
    const uint64_t code = code_of(keys->dtype, tensor, index);
    if (dictionary->dense)
        return dense_slot(dictionary, code);
    for (uint64_t at = (code ^ code >> 32) * 0x9e3779b97f4a7c15U >> 32;; at++) {
        uint32_t *slot = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (*slot == 0 ||
            (dictionary->codes[*slot - 1] == code &&
             (keys->dtype != MINFER_STRING ||
              mf_same_string(*string_at(keys, *slot - 1), *string_at(tensor, index)))))
            return slot;
    }
}

minfer_status mf_make_dictionary(mf_tensor keys, mf_pool *pool, mf_dictionary *dictionary) {
    const size_t count = mf_count(&keys);
    if (count > INT32_MAX)
        return MF_UNSUPPORTED("%zu keys are too many", count);
    size_t slot_count = 2;
    while (slot_count < 2 * count)
        slot_count *= 2;
    *dictionary = (mf_dictionary){keys, MF_POOL_NEW(pool, uint64_t, count),
                                  MF_POOL_NEW(pool, uint32_t, slot_count), slot_count};
    if (!dictionary->codes || !dictionary->slots)
        return MF_NO_MEMORY();
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        const int64_t code = (int64_t)(dictionary->codes[i] = code_of(keys.dtype, &keys, i));
        least = code < least ? code : least;
        most = code > most ? code : most;
    }
    dictionary->least = (uint64_t)least;
    dictionary->dense =
        mf_dtype_in(keys.dtype, MF_INTEGERS) && (uint64_t)most - (uint64_t)least < slot_count - 1;
    for (size_t i = 0; i < count; i++)
        *find_slot(dictionary, &keys, i) = (uint32_t)i + 1;
    return MINFER_OK;
}

size_t mf_find_element(const mf_dictionary *dictionary, const mf_tensor *tensor, size_t index) {
    return (size_t)*find_slot(dictionary, tensor, index) - 1;
}

void mf_find_elements(const mf_dictionary *dictionary, const mf_tensor *tensor, mf_range range,
                      size_t *found) {
    size_t i = range.begin;
    if (dictionary->dense && tensor->dtype == MINFER_INT64) {
        const mf_dictionary held = *dictionary; /* a copy, which the stores cannot alias */
        for (const int64_t *numbers = tensor->data; i < range.end; i++)
            *found++ = (size_t)*dense_slot(&held, (uint64_t)numbers[i]) - 1;
    }
    for (; i < range.end; i++)
        *found++ = mf_find_element(dictionary, tensor, i);
}
