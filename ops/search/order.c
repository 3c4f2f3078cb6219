/* Keys, and a merge sort. qsort is neither stable nor free of allocation. */
#include "ops/search/order.h"

#include <math.h>
#include <string.h>

#define SIGN ((uint64_t)1 << 63)

static inline uint64_t key_of_real(double x) {
    x += 0.0; /* which clears the sign of a zero */
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return isnan(x) ? UINT64_MAX : bits ^ (SIGN | (0 - (bits >> 63)));
}

/* Sets each key to an expression of x, the element of that type. */
#define EACH_KEY(type, expression)                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        const type x = ((const type *)data)[first + i * stride];                                   \
        keys[i] = (expression) ^ flip;                                                             \
    }

void mf_order_keys(const mf_tensor *tensor, size_t first, size_t stride, size_t count,
                   bool descending, uint64_t *keys) {
    const void *data = tensor->data;
    const size_t size = mf_dtype_size(tensor->dtype);
    const uint64_t sign = (uint64_t)mf_dtype_in(tensor->dtype, MF_SIGNED) << (8 * size - 1);
    const uint64_t flip = descending ? ~sign : sign;
    switch (tensor->dtype) {
    case MINFER_FLOAT32: EACH_KEY(float, key_of_real(x)); break;
    case MINFER_FLOAT64: EACH_KEY(double, key_of_real(x)); break;
    case MINFER_INT64:
    case MINFER_UINT64: EACH_KEY(uint64_t, x); break;
    case MINFER_INT32:
    case MINFER_UINT32: EACH_KEY(uint32_t, x); break;
    case MINFER_INT16:
    case MINFER_UINT16: EACH_KEY(uint16_t, x); break;
    default: EACH_KEY(uint8_t, x);
    }
}

static void merge(const mf_ranked *from, mf_ranked *to, size_t middle, size_t end) {
    size_t left = 0, right = middle;
    while (left < middle && right < end) {
        const bool takes_right = from[right].key < from[left].key;
        *to++ = from[takes_right ? right : left];
        right += takes_right;
        left += !takes_right;
    }
    while (left < middle)
        *to++ = from[left++];
    while (right < end)
        *to++ = from[right++];
}

void mf_sort_ranked(mf_ranked *items, mf_ranked *spare, size_t count) {
    mf_ranked *from = items, *to = spare;
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t at = 0; at < count; at += 2 * run)
            merge(from + at, to + at, mf_min(run, count - at), mf_min(2 * run, count - at));
        mf_ranked *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
