/* Orders numbers of any type by turning them into unsigned keys. */
#ifndef MF_OPS_SEARCH_ORDER_H
#define MF_OPS_SEARCH_ORDER_H

#include "ops/engines/reals.h"
#include "ops/op.h"

enum {
    MF_KEY_BLOCK = 512 /* keys that a caller keeps on its stack */
};

/* The keys of `count` elements, `stride` apart from `first` on, of a tensor of integers, bool,
 * float32 or float64. Keys rise with the values, or fall if `descending`. The two zeros are equal,
 * and NaN is larger than any number. */
void mf_order_keys(const mf_kernels *kernels, const mf_tensor *tensor, size_t first, size_t stride,
                   size_t count, bool descending, uint64_t *keys);

/* Wherever keys[i] < best[i], sets best[i] to that key and places[i] to `place`. */
void mf_keep_smaller(const mf_kernels *kernels, const uint64_t *keys, int64_t place, uint64_t *best,
                     int64_t *places, size_t count);

typedef struct mf_ranked {
    uint64_t key;
    size_t index;
} mf_ranked;

/* Sorts by key, and keeps the order of equal ones. `spare` has room for as many. */
void mf_sort_ranked(mf_ranked *items, mf_ranked *spare, size_t count);

#endif
