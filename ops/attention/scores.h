/* What engine.c and decoding.c share: which keys a query sees, and the masks. */
#ifndef MF_OPS_ATTENTION_SCORES_H
#define MF_OPS_ATTENTION_SCORES_H

#include "ops/attention/engine.h"

/* An item's span, within the keys there are, and within any mask whose rows are shorter than that.
 */
mf_key_span mf_span_of(const mf_attention *attention, const mf_step *step, size_t batch);
/* The keys that a query sees, before masks. Both ends only grow from one query to the next. */
mf_range mf_visible_keys(const mf_attention *attention, const mf_key_span *span, size_t query);

static inline void mf_fill_scores(float *row, size_t begin, size_t end, float value) {
    for (size_t i = begin; i < end; i++)
        row[i] = value;
}

typedef struct mf_masking {
    const mf_attention *attention;
    const mf_attention_data *data;
    const mf_kernels *kernels;
    const float *fills[MF_ATTENTION_MASKS]; /* a row of each bool mask's fill */
} mf_masking;

/* For rows of up to `keys` scores. `scratch` has that many floats for each mask. */
mf_masking mf_begin_masking(const mf_attention *attention, const mf_attention_data *data,
                            const mf_kernels *kernels, float *scratch, size_t keys);

/* Some of one query's scores. */
typedef struct mf_score_row {
    size_t batch, head, query;
    mf_range keys;
    size_t evicted; /* as in the span */
} mf_score_row;

/* Applies the masks from number `first` on. `scores` starts at the first of the row's keys. */
void mf_apply_masks(const mf_masking *masking, size_t first, const mf_score_row *row,
                    float *scores);

/* ---- decoding.c ---- */

/* Sets `decodes` if the planned attention suits the decoding kernels, and then adds to the step's
 * needs. */
void mf_plan_decoding(mf_attention *attention, mf_step *step);
void mf_run_decoding(const mf_attention *attention, const mf_attention_data *data,
                     const mf_step *step, mf_worker *worker);

#endif
