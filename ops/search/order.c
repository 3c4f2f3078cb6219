/* Keys, a merge sort and a radix sort. qsort is neither stable nor free of allocation. */
#include "ops/search/order.h"

#include "ops/engines/blocks.h"

#include <string.h>

enum {
    /* With fewer items, a radix sort spends its time on its 256 counts. */
    RADIX_ITEMS = 128,
    /* Fewer keys are not worth a call of the kernel. */
    KERNEL_KEYS = 8,
};

/* Sets each key to an expression of x, the element of that type. */
#define EACH_KEY(type, expression)                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        const type x = ((const type *)data)[first + i * stride];                                   \
        keys[i] = (expression) ^ flip;                                                             \
    }

void mf_order_keys(const mf_kernels *kernels, const mf_tensor *tensor, size_t first, size_t stride,
                   size_t count, bool descending, uint64_t *keys) {
    const void *data = tensor->data;
    const size_t size = mf_dtype_size(tensor->dtype);
    const uint64_t sign = (uint64_t)mf_dtype_in(tensor->dtype, MF_SIGNED) << (8 * size - 1);
    const uint64_t flip = descending ? ~sign : sign;
    if (stride == 1 && count >= KERNEL_KEYS &&
        MF_TYPED(kernels, keys, tensor->dtype, (const char *)data + first * size, flip, keys,
                 count))
        return;
    switch (tensor->dtype) {
    case MINFER_FLOAT32: EACH_KEY(float, mf_float_key(x)); break;
    case MINFER_FLOAT64: EACH_KEY(double, mf_double_key(x)); break;
    case MINFER_INT64:
    case MINFER_UINT64: EACH_KEY(uint64_t, x); break;
    case MINFER_INT32:
    case MINFER_UINT32: EACH_KEY(uint32_t, x); break;
    case MINFER_INT16:
    case MINFER_UINT16: EACH_KEY(uint16_t, x); break;
    default: EACH_KEY(uint8_t, x);
    }
}

void mf_keep_smaller(const mf_kernels *kernels, const uint64_t *keys, int64_t place, uint64_t *best,
                     int64_t *places, size_t count) {
    if (MF_TYPED(kernels, keep_smaller, keys, place, best, places, count))
        return;
    for (size_t i = 0; i < count; i++) {
        const bool wins = keys[i] < best[i];
        places[i] = wins ? place : places[i];
        best[i] = wins ? keys[i] : best[i];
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

/* Sorts by one byte of each key's distance from `least`. */
static void distribute(const mf_ranked *from, mf_ranked *to, size_t count, uint64_t least,
                       int shift) {
    size_t starts[256] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(uint8_t)((from[i].key - least) >> shift)]++;
    for (size_t digit = 0, total = 0; digit < MF_COUNT_OF(starts); digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[starts[(uint8_t)((from[i].key - least) >> shift)]++] = from[i];
}

static void swap(mf_ranked **a, mf_ranked **b) {
    mf_ranked *const first = *a;
    *a = *b;
    *b = first;
}

void mf_sort_ranked(mf_ranked *items, mf_ranked *spare, size_t count) {
    mf_ranked *from = items, *to = spare;
    uint64_t least = UINT64_MAX, differences = 0;
    for (size_t i = 0; count >= RADIX_ITEMS && i < count; i++)
        least = items[i].key < least ? items[i].key : least;
    for (size_t i = 0; count >= RADIX_ITEMS && i < count; i++)
        differences |= items[i].key - least;
    for (int shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(differences >> shift)) {
            distribute(from, to, count, least, shift);
            swap(&from, &to);
        }
    }
    for (size_t run = 1; count < RADIX_ITEMS && run < count; run *= 2) {
        for (size_t at = 0; at < count; at += 2 * run)
            merge(from + at, to + at, mf_min(run, count - at), mf_min(2 * run, count - at));
        swap(&from, &to);
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
