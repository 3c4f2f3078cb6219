/* The mean and spread of data, gathered in pieces. */
#ifndef MF_OPS_NORM_MOMENTS_H
#define MF_OPS_NORM_MOMENTS_H

#include "backends/rows.h"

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

static inline mf_moments mf_moments_of_doubles(const double *values, size_t count, size_t stride) {
    mf_moments moments = {0, 0};
    for (size_t i = 0; i < count; i++)
        moments.mean += values[i * stride];
    moments.mean /= (double)count;
    for (size_t i = 0; i < count; i++) {
        const double distance = values[i * stride] - moments.mean;
        moments.squares += distance * distance;
    }
    return moments;
}

#endif
