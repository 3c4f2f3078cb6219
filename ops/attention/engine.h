/* The attention engine: softmax(scale x q k^T + masks) v, in float32.
 *
 * A task is a block of one head's queries. Its scores stay in the worker's cache from the first
 * product, through an exact softmax, to the second. A head's keys and values are packed once by
 * each worker that visits it. With only a few queries they are read where they lie, and
 * decoding.c takes over if its kernels suit their layout. */
#ifndef MF_OPS_ATTENTION_ENGINE_H
#define MF_OPS_ATTENTION_ENGINE_H

#include "ops/attention/heads.h"

enum {
    MF_ATTENTION_MASKS = 2
};

/* The outputs that follow the result, in every operator that has them. */
enum {
    MF_PRESENT_KEY = 1,
    MF_PRESENT_VALUE,
    MF_SCORES,
    MF_ATTENTION_OUTPUTS
};

/* Floats to add to the scores, or bools that keep them. It is viewed like the scores, as [batch,
 * heads, queries, keys], so the view's `tokens` counts queries and its `head_dim` keys. */
typedef struct mf_attention_mask {
    minfer_dtype dtype; /* undefined if there is no mask */
    mf_heads view;
    bool inverted; /* true drops a score */
    float fill;    /* stands for a dropped score */
    bool repeats;  /* its batch divides the queries', and is repeated to fill that */
} mf_attention_mask;

static inline size_t mf_mask_at(const mf_attention_mask *mask, size_t batch, size_t head,
                                size_t query) {
    return mf_heads_at(&mask->view, mask->repeats ? batch % mask->view.dims.batch : batch, head,
                       query);
}

/* The stage at which the scores are copied out, for an operator that has them as an output. */
typedef enum mf_score_stage {
    MF_SCORES_SCALED,
    MF_SCORES_CAPPED,
    MF_SCORES_MASKED,
    MF_SCORES_NORMALIZED,
} mf_score_stage;

/* The keys that the queries of one item of the batch may see. The engine clamps it to the keys
 * there are. */
typedef struct mf_key_span {
    int64_t begin, end;
    int64_t position; /* the key that lines up with the first query */
    size_t evicted;   /* keys before key 0 that the cache has dropped, and the masks still cover */
} mf_key_span;

typedef struct mf_attention {
    mf_heads q, k, v;
    bool merge_heads; /* the output is [batch, queries, heads x head_dim] */
    float scale, softcap;
    mf_attention_mask masks[MF_ATTENTION_MASKS]; /* applied in this order */
    int64_t before, after; /* the keys that a query sees on each side of its own; -1 for all */
    bool zero_rows;        /* a query that sees no key gives zeros, not NaN */
    bool smooth;           /* a head with no sink has one of zero, which adds 1 to the sum */
    mf_score_stage stage;
    float unseen_score; /* stands for the keys that a query does not see, in MF_SCORES_MASKED */
    mf_key_span (*span)(const mf_step *step, size_t batch);

    /* Set by mf_attention_plan. */
    mf_heads out;
    size_t block_rows;   /* the queries in a task */
    size_t score_stride; /* the floats from one query's scores to the next one's */
    bool packs;          /* the keys and the values, which are otherwise read in place */
    bool decodes;        /* decoding.c takes it */
    size_t partials;     /* its place in the shared scratch */
} mf_attention;

typedef struct mf_attention_data {
    const float *q;
    const void *k, *v;
    const void *masks[MF_ATTENTION_MASKS];
    const float *sinks; /* for each head, a score that takes part in the softmax and has no value */
    float *out;
    float *scores; /* dense [batch, heads, queries, keys], or null */
} mf_attention_data;

/* Views a tensor as mask `index`, broadcast from the last axis. Its rows may have fewer or more
 * elements than there are keys. */
minfer_status mf_attention_add_mask(mf_attention *attention, size_t index, const mf_tensor *mask);
/* Checks that the views fit each other, and sets output 0's shape and the step's needs. */
minfer_status mf_attention_plan(mf_attention *attention, mf_step *step);
/* Every worker calls it. It uses mf_claim, and may have a barrier. */
void mf_attention_run(const mf_attention *attention, const mf_attention_data *data,
                      const mf_step *step, mf_worker *worker);

/* Gives an output, unless it is absent, the shape of the scores. */
void mf_attention_shape_scores(const mf_attention *attention, mf_tensor *scores);

#endif
