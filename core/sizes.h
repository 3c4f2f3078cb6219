/* Arithmetic on sizes.
 *
 * Overflow is ruled out by spare bits. A size is at most MF_MAX_BYTES, or else is saturated a
 * little above that, so that the allocation refuses it.
 *
 *     size_t     MF_MAX_BYTES   spare bits   safe in a size_t
 *     64 bits    2^46           18           sums of sizes, and a size times a small constant
 *     32 bits    2^30           2            a sum of three sizes
 *
 * So anything more is worked out in uint64_t and stored with mf_narrow, and so is a number from a
 * file that has not been checked. A cast would make 2^32 + 1 a valid 1. */
#ifndef MF_CORE_SIZES_H
#define MF_CORE_SIZES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The limit on sizes that are held in 64 bits, such as dimensions. */
#define MF_MAX_WIDE ((uint64_t)1 << 46)

/* No buffer is larger than this. The text is for the message that says so. */
#if SIZE_MAX > UINT32_MAX
#define MF_MAX_BYTES ((size_t)MF_MAX_WIDE)
#define MF_TOO_LARGE "too large"
#else
#define MF_MAX_BYTES ((size_t)1 << 30)
#define MF_TOO_LARGE "too large for a 32-bit address space, where a buffer has at most 1 GiB"
#endif

enum {
    MF_CACHE_LINE = 64
};

static inline size_t mf_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t mf_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline int64_t mf_clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static inline size_t mf_divide_up(size_t a, size_t b) {
    return a / b + (a % b != 0);
}

/* The length of even parts of `count`, none longer than `most`. */
static inline size_t mf_even_part(size_t count, size_t most) {
    return mf_divide_up(count, mf_divide_up(count, most));
}

static inline size_t mf_round_up(size_t a, size_t multiple) {
    return mf_divide_up(a, multiple) * multiple;
}

/* The same number, or more than MF_MAX_BYTES if it is that too. A negative one counts as huge. */
static inline size_t mf_narrow(uint64_t wide) {
    return SIZE_MAX == UINT64_MAX || wide <= MF_MAX_BYTES ? (size_t)wide : MF_MAX_BYTES + 1;
}

/* For a limit that may be beyond the address space, such as the machine's memory. */
static inline size_t mf_limit_size(uint64_t limit) {
    return limit < SIZE_MAX ? (size_t)limit : SIZE_MAX;
}

/* a x b, or more than MF_MAX_WIDE if that is too large. */
static inline uint64_t mf_wide_times(uint64_t a, uint64_t b) {
    uint64_t product;
    const bool overflow = __builtin_mul_overflow(a, b, &product);
    return overflow || product > MF_MAX_WIDE ? MF_MAX_WIDE + 1 : product;
}

/* a x b, or more than MF_MAX_BYTES if that is too large. Sizes built from such products stay too
 * large, so one check at the allocation covers the whole calculation. */
static inline size_t mf_times(uint64_t a, uint64_t b) {
    return mf_narrow(mf_wide_times(a, b));
}

/* The same limit, for a sum that grows in a loop. */
static inline size_t mf_saturate(uint64_t size) {
    return size <= MF_MAX_BYTES ? (size_t)size : MF_MAX_BYTES + 1;
}

/* The indices from `begin` up to, but not including, `end`. */
typedef struct mf_range {
    size_t begin, end;
} mf_range;

/* Part `index` of `count` items cut into `parts` runs whose lengths differ by one at most. */
static inline mf_range mf_part(size_t count, size_t parts, size_t index) {
    const size_t base = count / parts, longer = count % parts;
    const size_t begin = index * base + mf_min(index, longer);
    return (mf_range){begin, begin + base + (index < longer)};
}

#endif
