/* Looks at a layer's constant weights. */
#include "ops/engines/weights.h"

#include <math.h>
#include <string.h>

enum {
    /* A weight is a round number if it is a multiple of 1 over this. */
    ROUND_UNITS = 256
};

typedef enum column_kind {
    ALL_ZEROS,
    TRAINED,
    DESIGNED,
} column_kind;

static column_kind kind_of(mf_matrix column, size_t k) {
    bool positive = false, negative = false, round = true;
    for (size_t i = 0; i < k; i++) {
        float weight; /* they may be unaligned */
        memcpy(&weight, (const char *)column.data + i * column.row_stride * sizeof weight,
               sizeof weight);
        positive |= weight > 0;
        negative |= weight < 0;
        round &= weight * ROUND_UNITS == rintf(weight * ROUND_UNITS);
        if (positive && negative && !round)
            return TRAINED;
    }
    return positive || negative ? DESIGNED : ALL_ZEROS;
}

bool mf_weights_are_designed(mf_matrix weights, size_t k, size_t n) {
    size_t counts[DESIGNED + 1] = {0};
    for (size_t i = 0; weights.dtype == MINFER_FLOAT32 && i < n && counts[TRAINED] <= n / 2; i++)
        counts[kind_of(mf_submatrix(weights, 0, i), k)]++;
    return counts[DESIGNED] > 0 && counts[DESIGNED] >= counts[TRAINED];
}

bool mf_pairing_pays(const mf_packer *packer, size_t rows, size_t k, size_t n) {
    const size_t *tuning = packer->kernels->tuning;
    return packer->paired && packer->kernels->gemm.paired.outruns_f32 &&
           rows >= tuning[MF_TUNE_PAIRED_ROWS] && k >= tuning[MF_TUNE_PAIRED_DEPTH] &&
           n >= tuning[MF_TUNE_PAIRED_COLUMNS] && mf_times(k, n) >= tuning[MF_TUNE_PAIRED_WEIGHTS];
}

bool mf_skipping_zeros_pays(const mf_packer *packer, size_t k, size_t n) {
    const size_t *tuning = packer->kernels->tuning;
    return packer->kernels->gemm.sparse.outruns_f32 &&
           packer->zero_percent >= tuning[MF_TUNE_SPARSE_ZERO_PERCENT] &&
           k >= tuning[MF_TUNE_SPARSE_DEPTH] && n >= tuning[MF_TUNE_SPARSE_COLUMNS];
}
