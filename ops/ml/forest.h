/* Tree ensembles: as files describe them, and in the layout that is run.
 *
 * In that layout a walk has no branches, so eight of them overlap in the CPU. Each feature of a row
 * first becomes a key, an integer in the order of the numbers, with zero for NaN. Every kind of
 * split is then one or more tests of whether a key lies in a range, and a step is
 *
 *     at = node->child + (keys[node->column] - node->low > node->span)
 *
 * since a node's children are neighbours. A leaf is its own child and its range holds every key, so
 * a walk that is done stays where it is. */
#ifndef MF_OPS_ML_FOREST_H
#define MF_OPS_ML_FOREST_H

#include "ops/ml/ml.h"

#include <math.h>

/* ---- As files describe them ---- */

/* In the order of TreeEnsemble's numbers. */
typedef enum mf_split_mode {
    MF_SPLIT_LEQ,
    MF_SPLIT_LT,
    MF_SPLIT_GTE,
    MF_SPLIT_GT,
    MF_SPLIT_EQ,
    MF_SPLIT_NEQ,
    MF_SPLIT_MEMBER,
    MF_LEAF,
} mf_split_mode;

typedef struct mf_tree_node {
    mf_split_mode mode;
    bool true_if_missing;
    int64_t feature;
    size_t next[2]; /* if the split is true, and if it is false. Nodes may share a child. */
    /* In `numbers`, a split's threshold or its set. For a leaf, its part of `targets` and
     * `weights`. */
    mf_range list;
} mf_tree_node;

/* Every index is in range, but there may be cycles. */
typedef struct mf_trees {
    mf_tree_node *nodes;
    size_t *roots, *targets;
    double *numbers, *weights;
    size_t node_count, tree_count, number_count, vote_count;
} mf_trees;

/* The attributes of the three operators. TreeEnsemble lists leaves apart from nodes, and goes by
 * positions; the older two give each node and each vote the IDs of a tree and a node. */
typedef struct mf_tree_attributes {
    bool by_position;
    size_t target_count;
    mf_ints features, true_if_missing, next[2];
    mf_tensor modes, thresholds, weights;
    mf_ints targets;

    mf_ints roots, next_is_leaf[2];
    mf_tensor members;

    mf_ints trees, nodes, vote_trees, vote_nodes;
} mf_tree_attributes;

/* Reads them, and checks their lengths. `by_position` and `target_count` are set already. */
minfer_status mf_parse_trees(mf_parser *parser, mf_tree_attributes *attributes);
minfer_status mf_read_trees(const mf_tree_attributes *attributes, mf_pool *pool, mf_trees *trees);

/* ---- The layout that is run ---- */

enum {
    MF_LANES = 8 /* walks at once: enough to hide a step's latency, and few enough for registers */
};

#define MF_LEAF_SPAN UINT32_MAX

typedef struct mf_forest_node {
    uint32_t column;    /* times MF_LANES: keys are stored column by column, for that many rows */
    uint32_t low, span; /* a leaf has its first vote in `low` */
    uint32_t child;
} mf_forest_node;

typedef struct mf_vote {
    float weight;
    uint32_t target : 31; /* a leaf that has no votes gets one, for a spare target */
    uint32_t is_last : 1; /* of its leaf's votes */
} mf_vote;

/* A feature that some split reads. */
typedef struct mf_forest_column {
    size_t feature;
    /* A float64 does not fit in a key, so its key is its place among these, which are sorted. */
    double *cuts;
    size_t cut_count;
} mf_forest_column;

/* In the order of TreeEnsemble's numbers. */
typedef enum mf_aggregate {
    MF_AVERAGE,
    MF_SUM,
    MF_MIN,
    MF_MAX
} mf_aggregate;

typedef struct mf_forest {
    /* Set by the caller. */
    size_t target_count;
    bool is_float64; /* the type of the features; otherwise float32 */
    mf_aggregate aggregate;

    bool sums;             /* the votes are added up */
    mf_forest_node *nodes; /* the roots come first */
    uint32_t *depths;      /* of each tree, in steps */
    mf_forest_column *columns;
    mf_vote *votes;
    double *exact_weights; /* of the votes, unless floats are summed */
    size_t tree_count, column_count, feature_count, total_depth;
    bool always_votes; /* every leaf had a vote for every target, so those of zero can go */
} mf_forest;

minfer_status mf_lay_out_forest(const mf_trees *trees, mf_pool *scratch, mf_pool *pool,
                                mf_forest *forest);

static inline uint32_t mf_key_of_float(float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    const uint32_t size = bits & 0x7fffffff, negative = 0 - (bits >> 31);
    return size > 0x7f800000 ? 0 : 0x80000000 + ((size ^ negative) - negative);
}

uint32_t mf_key_of_double(const mf_forest_column *column, double number);

size_t mf_forest_scratch_bytes(const mf_forest *forest, size_t rows);
/* Walks one row down some of the trees, and sets first_votes[tree] to that of the leaf. */
void mf_find_leaves(const mf_forest *forest, const mf_tensor *in, size_t row, mf_range trees,
                    void *scratch, uint32_t *first_votes);
/* Gives each row `target_count` totals and a spare one. Votes count in the order of the trees, so a
 * row's totals do not depend on which rows go with it. `found` is null, or has the first votes of
 * all of the input's rows already. */
void mf_walk_forest(const mf_forest *forest, const mf_tensor *in, mf_range rows,
                    const uint32_t *found, void *scratch, double *totals);

/* A total starts as -0.0. No vote is -0.0, so adding any vote, even a zero, changes that. */
static inline bool mf_has_votes(double total) {
    return total != 0 || !signbit(total);
}

#endif
