/* The mean and spread of data, gathered in pieces. */
#ifndef MF_OPS_NORM_MOMENTS_H
#define MF_OPS_NORM_MOMENTS_H

#include "backends/rows.h"
#include "ops/engines/reals.h"

/* Starts zeroed. */
typedef struct mf_tally {
    double count;
    mf_moments moments;
} mf_tally;

/* Adds a piece of `count` values, by Chan's formula. */
static inline void mf_tally_add(mf_tally *tally, mf_moments piece, size_t count) {
    const double distance = piece.mean - tally->moments.mean;
    const double weight = (double)count / (tally->count + (double)count);
    tally->moments.mean += distance * weight;
    tally->moments.squares += piece.squares + distance * distance * weight * tally->count;
    tally->count += (double)count;
}

/* The sum of the values' distances from `center`, or of the squares of those. It takes four at a
 * time, to hide the latency of adding. */
static inline double mf_sum_distances(const double *values, size_t count, size_t stride,
                                      double center, bool squared) {
    mf_pair front = {0}, back = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const double *at = values + i * stride;
        mf_pair a = (mf_pair){at[0], at[stride]} - center;
        mf_pair b = (mf_pair){at[2 * stride], at[3 * stride]} - center;
        if (squared) {
            a *= a;
            b *= b;
        }
        front += a;
        back += b;
    }
    double first = front[0];
    for (; i < count; i++) {
        const double distance = values[i * stride] - center;
        first += squared ? distance * distance : distance;
    }
    return (first + front[1]) + (back[0] + back[1]);
}

static inline mf_moments mf_moments_of_doubles(const double *values, size_t count, size_t stride) {
    const double mean = mf_sum_distances(values, count, stride, 0, false) / (double)count;
    return (mf_moments){mean, mf_sum_distances(values, count, stride, mean, true)};
}

#endif
