/* Walks rows down a forest, and tallies the leaves' votes. */
#include "backends/inline.h"
#include "ops/ml/forest.h"

#include <math.h>

enum {
    /* Between looks at whether all walks are at their leaves. A look costs about half a step. */
    STEPS_PER_LOOK = 4,
};

static size_t keys_per_group(const mf_forest *forest) {
    return mf_max(forest->column_count, 1) * MF_LANES; /* leaves read the first column */
}

size_t mf_forest_scratch_bytes(const mf_forest *forest, size_t rows) {
    return (mf_divide_up(rows, MF_LANES) * keys_per_group(forest) + forest->tree_count) *
               sizeof(uint32_t) +
           mf_times(rows, (forest->target_count + 1) * sizeof(float));
}

static void make_keys(const mf_forest *forest, const mf_tensor *in, size_t first, size_t rows,
                      uint32_t *keys) {
    const size_t width = (size_t)in->dims[in->rank - 1], count = forest->column_count;
    const mf_forest_column *columns = forest->columns;
    for (size_t row = 0; row < rows; row++) {
        uint32_t *to = keys + row / MF_LANES * keys_per_group(forest) + row % MF_LANES;
        const float *floats = (const float *)in->data + (first + row) * width;
        to[0] = 0;
        for (size_t i = 0; !forest->is_float64 && i < count; i++)
            to[i * MF_LANES] = mf_key_of_float(floats[columns[i].feature]);
        for (size_t i = 0; forest->is_float64 && i < count; i++)
            to[i * MF_LANES] = mf_key_of_double(
                &columns[i], mf_real_at(in, (first + row) * width + columns[i].feature));
    }
}

/* Takes each walk from its node to a leaf. The lanes are either rows in one tree, with a `key_step`
 * of one, or trees for one row, with zero. */
MF_INLINE void descend(const mf_forest_node *nodes, const uint32_t *keys, size_t key_step,
                       size_t depth, uint32_t at[MF_LANES]) {
    for (size_t step = 1; step <= depth; step++) {
        MF_UNROLL
        for (size_t lane = 0; lane < MF_LANES; lane++) {
            const mf_forest_node *node = &nodes[at[lane]];
            at[lane] =
                node->child + (keys[node->column + lane * key_step] - node->low > node->span);
        }
        if (step % STEPS_PER_LOOK != 0 || depth - step < STEPS_PER_LOOK / 2 + 1)
            continue;
        uint32_t spans = MF_LEAF_SPAN;
        MF_UNROLL
        for (size_t lane = 0; lane < MF_LANES; lane++)
            spans &= nodes[at[lane]].span;
        if (spans == MF_LEAF_SPAN)
            return;
    }
}

/* A row's tallies are floats in the usual case, where they round as ONNX Runtime's do. */
typedef struct tallies {
    float *floats;
    double *doubles;
    size_t stride;
} tallies;

static void tally_exactly(const mf_forest *forest, const tallies *to, size_t row, size_t vote) {
    do {
        double *tally = &to->doubles[row * to->stride + forest->votes[vote].target];
        const double weight = forest->exact_weights[vote];
        if (forest->sums)
            *tally += weight;
        else if (!mf_has_votes(*tally) ||
                 (forest->aggregate == MF_MIN ? weight < *tally : weight > *tally))
            *tally = weight;
    } while (!forest->votes[vote++].is_last);
}

MF_INLINE void tally(const mf_forest *forest, const tallies *to, size_t row, size_t first) {
    if (forest->exact_weights) {
        tally_exactly(forest, to, row, first);
        return;
    }
    const mf_vote *vote = &forest->votes[first];
    do
        to->floats[row * to->stride + vote->target] += vote->weight;
    while (!vote++->is_last);
}

/* Tree by tree, so that each is read from memory once for all the groups of rows. */
static void walk_groups(const mf_forest *forest, const uint32_t *keys, size_t groups, tallies to) {
    for (size_t tree = 0; tree < forest->tree_count; tree++) {
        for (size_t group = 0; group < groups; group++) {
            const uint32_t root = (uint32_t)tree;
            uint32_t at[MF_LANES] = {root, root, root, root, root, root, root, root};
            descend(forest->nodes, keys + group * keys_per_group(forest), 1, forest->depths[tree],
                    at);
            MF_UNROLL
            for (size_t lane = 0; lane < MF_LANES; lane++)
                tally(forest, &to, group * MF_LANES + lane, forest->nodes[at[lane]].low);
        }
    }
}

void mf_find_leaves(const mf_forest *forest, const mf_tensor *in, size_t row, mf_range trees,
                    void *scratch, uint32_t *first_votes) {
    make_keys(forest, in, row, 1, scratch);
    for (size_t first = trees.begin; first < trees.end; first += MF_LANES) {
        uint32_t which[MF_LANES], at[MF_LANES];
        size_t depth = 0;
        MF_UNROLL
        for (size_t lane = 0; lane < MF_LANES; lane++) { /* spare lanes repeat the last tree */
            which[lane] = at[lane] = (uint32_t)mf_min(first + lane, trees.end - 1);
            depth = mf_max(depth, forest->depths[at[lane]]);
        }
        descend(forest->nodes, scratch, 0, depth, at);
        MF_UNROLL
        for (size_t lane = 0; lane < MF_LANES; lane++)
            first_votes[which[lane]] = forest->nodes[at[lane]].low;
    }
}

void mf_walk_forest(const mf_forest *forest, const mf_tensor *in, mf_range rows,
                    const uint32_t *found, void *scratch, double *totals) {
    const size_t count = rows.end - rows.begin, groups = found ? 0 : count / MF_LANES;
    uint32_t *keys = scratch;
    uint32_t *own = keys + mf_divide_up(count, MF_LANES) * keys_per_group(forest);
    const tallies to = {(float *)(own + forest->tree_count), totals, forest->target_count + 1};
    const float start = forest->always_votes && forest->sums ? 0.0F : -0.0F;
    for (size_t i = 0; i < count * to.stride; i++)
        totals[i] = to.floats[i] = start;
    if (groups > 0) {
        make_keys(forest, in, rows.begin, groups * MF_LANES, keys);
        walk_groups(forest, keys, groups, to);
    }
    for (size_t row = groups * MF_LANES; row < count; row++) {
        const uint32_t *first_votes = found ? found + (rows.begin + row) * forest->tree_count : own;
        if (!found)
            mf_find_leaves(forest, in, rows.begin + row, (mf_range){0, forest->tree_count}, keys,
                           own);
        for (size_t tree = 0; tree < forest->tree_count; tree++)
            tally(forest, &to, row, first_votes[tree]);
    }
    for (size_t i = 0; !forest->exact_weights && i < count * to.stride; i++)
        totals[i] = to.floats[i];
}
