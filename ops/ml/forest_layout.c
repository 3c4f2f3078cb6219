/* Turns checked trees into the layout that is run. */
#include "ops/engines/dictionary.h"
#include "ops/ml/forest.h"

#include <math.h>
#include <stdlib.h>

/* A node of the layout, before it has a place. The first ones stand for the file's nodes. */
typedef struct test {
    mf_forest_node node;
    size_t next[2]; /* if the key is in the range, and if it is not */
} test;

typedef struct builder {
    const mf_trees *trees;
    mf_forest *forest;
    mf_pool *scratch, *pool;
    test *tests;
    size_t test_count, vote_count;
    uint32_t *steps; /* for each of the file's nodes: at first its own, and then down to any leaf */
    uint32_t *set;   /* room for the keys of any one split */
} builder;

/* ---- Keys ---- */

uint32_t mf_key_of_double(const mf_forest_column *column, double number) {
    const double *cut = column->cuts; /* it ends with infinity */
    for (size_t count = column->cut_count; count > 1; count -= count / 2)
        cut += cut[count / 2 - 1] < number ? count / 2 : 0;
    return isnan(number) ? 0 : 1 + 2 * (uint32_t)(cut - column->cuts) + (*cut == number);
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_keys(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static mf_forest_column *column_of(const builder *b, size_t node) {
    return &b->forest->columns[b->tests[node].node.column / MF_LANES];
}

static minfer_status choose_columns(builder *b) {
    const mf_trees *trees = b->trees;
    mf_forest *forest = b->forest;
    int64_t *features = MF_POOL_NEW(b->scratch, int64_t, trees->node_count);
    MF_ALLOCATED(features);
    for (size_t i = 0; i < trees->node_count; i++)
        features[i] = trees->nodes[i].mode == MF_LEAF ? -1 : trees->nodes[i].feature;
    const mf_tensor list = mf_list_tensor(MINFER_INT64, features, trees->node_count);
    mf_dictionary last_readers;
    MF_TRY(mf_make_dictionary(list, b->scratch, &last_readers));
    for (size_t i = trees->node_count; i-- > 0;) {
        const size_t last = mf_find_element(&last_readers, &list, i);
        if (features[i] >= 0)
            b->tests[i].node.column = last == i ? (uint32_t)(forest->column_count++ * MF_LANES)
                                                : b->tests[last].node.column;
    }
    forest->columns = MF_POOL_NEW(b->pool, mf_forest_column, forest->column_count);
    MF_ALLOCATED(forest->columns);
    for (size_t i = 0; i < trees->node_count; i++) {
        if (features[i] < 0)
            continue;
        column_of(b, i)->feature = mf_narrow(features[i]);
        column_of(b, i)->cut_count += trees->nodes[i].list.end - trees->nodes[i].list.begin;
        forest->feature_count = mf_max(forest->feature_count, mf_narrow(features[i]) + 1);
    }
    return MINFER_OK;
}

static minfer_status collect_cuts(const builder *b) {
    mf_forest_column *const columns = b->forest->columns;
    const mf_forest_column *const end = columns + b->forest->column_count;
    for (mf_forest_column *column = columns; column < end; column++) {
        column->cuts = MF_POOL_NEW(b->scratch, double, column->cut_count + 1);
        MF_ALLOCATED(column->cuts);
        column->cuts[0] = INFINITY;
        column->cut_count = 1;
    }
    for (size_t i = 0; i < b->trees->node_count; i++) {
        const mf_tree_node *node = &b->trees->nodes[i];
        for (size_t j = node->list.begin; node->mode != MF_LEAF && j < node->list.end; j++)
            if (!isnan(b->trees->numbers[j]))
                column_of(b, i)->cuts[column_of(b, i)->cut_count++] = b->trees->numbers[j];
    }
    for (mf_forest_column *column = columns; column < end; column++) {
        qsort(column->cuts, column->cut_count, sizeof(double), compare_doubles);
        size_t different = 1;
        for (size_t i = 1; i < column->cut_count; i++)
            if (column->cuts[i] != column->cuts[different - 1])
                column->cuts[different++] = column->cuts[i];
        column->cut_count = different;
        column->cuts = mf_pool_copy(b->pool, column->cuts, different, sizeof(double));
        MF_ALLOCATED(column->cuts);
    }
    return MINFER_OK;
}

/* The key of the largest feature that is not over the number, and whether it is that number. */
static uint32_t key_at_most(const builder *b, size_t node, double number, bool *exact) {
    const float nearest = (float)number;
    *exact = b->forest->is_float64 ? !isnan(number) : nearest == number;
    return b->forest->is_float64 ? mf_key_of_double(column_of(b, node), number)
                                 : mf_key_of_float(nearest) - (nearest > number);
}

/* ---- Splits and leaves ---- */

/* The range includes both its ends, and is empty if they are the wrong way round. */
static void set_test(test *to, uint32_t low, uint32_t high, size_t inside, size_t outside) {
    to->node.low = low;
    to->node.span = high < low ? 0 : high - low;
    to->next[0] = high < low ? outside : inside;
    to->next[1] = outside;
}

/* A binary search of sorted keys, down to a run with no gaps. It gives its steps, which are few. */
static uint32_t search_set(builder *b, size_t at, const uint32_t *keys, size_t count,
                           const size_t next[2]) {
    if (count == 0 || keys[count - 1] - keys[0] == count - 1) {
        set_test(&b->tests[at], count ? keys[0] : 1, count ? keys[count - 1] : 0, next[0], next[1]);
        return 1;
    }
    const size_t half = count / 2, lower = b->test_count++, upper = b->test_count++;
    b->tests[lower] = b->tests[upper] = b->tests[at];
    set_test(&b->tests[at], 0, keys[half - 1], lower, upper);
    const uint32_t steps = search_set(b, lower, keys, half, next);
    return 1 + (uint32_t)mf_max(steps, search_set(b, upper, keys + half, count - half, next));
}

/* "Not equal" is "equal" with the branches swapped, and holds for NaN in any case. */
static uint32_t lower_membership(builder *b, size_t at) {
    const mf_tree_node *node = &b->trees->nodes[at];
    const bool negated = node->mode == MF_SPLIT_NEQ;
    size_t count = 0, different = 0;
    if (node->true_if_missing && !negated)
        b->set[count++] = 0;
    for (size_t i = node->list.begin; i < node->list.end; i++) {
        bool exact;
        b->set[count] = key_at_most(b, at, b->trees->numbers[i], &exact);
        count += exact;
    }
    qsort(b->set, count, sizeof *b->set, compare_keys);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || b->set[i] != b->set[different - 1])
            b->set[different++] = b->set[i];
    return search_set(b, at, b->set, different,
                      (size_t[]){node->next[negated], node->next[!negated]});
}

/* The range is of the keys below the threshold, so "greater" swaps the branches. */
static void lower_comparison(builder *b, size_t at) {
    const mf_tree_node *node = &b->trees->nodes[at];
    const double threshold = b->trees->numbers[node->list.begin];
    const bool greater = node->mode == MF_SPLIT_GT || node->mode == MF_SPLIT_GTE;
    bool exact;
    uint32_t high = key_at_most(b, at, threshold, &exact);
    high -= exact && (node->mode == MF_SPLIT_LT || node->mode == MF_SPLIT_GTE);
    if (greater && isnan(threshold))
        high = MF_LEAF_SPAN - 1;
    set_test(&b->tests[at], node->true_if_missing == greater, high, node->next[greater],
             node->next[!greater]);
}

static void add_vote(builder *b, size_t target, double weight) {
    weight += 0.0; /* a sum of -0.0 says that a target has had no vote */
    if (b->forest->exact_weights)
        b->forest->exact_weights[b->vote_count] = b->forest->is_float64 ? weight : (float)weight;
    b->forest->votes[b->vote_count++] = (mf_vote){(float)weight, (uint32_t)target};
}

static void lower_leaf(builder *b, size_t at) {
    const mf_forest *forest = b->forest;
    const mf_range votes = b->trees->nodes[at].list;
    const size_t first = b->vote_count;
    for (size_t i = votes.begin; i < votes.end; i++)
        if (b->trees->weights[i] != 0 || !forest->sums || !forest->always_votes)
            add_vote(b, b->trees->targets[i], b->trees->weights[i]);
    if (b->vote_count == first)
        add_vote(b, forest->target_count, 0);
    forest->votes[b->vote_count - 1].is_last = true;
    b->tests[at].node = (mf_forest_node){.low = (uint32_t)first, .span = MF_LEAF_SPAN};
}

static bool votes_for_all(const mf_trees *trees, mf_range votes, size_t target_count) {
    bool all = votes.end - votes.begin == target_count;
    for (size_t i = 0; all && i < target_count; i++)
        all = trees->targets[votes.begin + i] == i;
    return all;
}

static minfer_status lower_nodes(builder *b) {
    const mf_trees *trees = b->trees;
    mf_forest *forest = b->forest;
    size_t votes = 0;
    forest->always_votes = true;
    for (const mf_tree_node *node = trees->nodes; node < trees->nodes + trees->node_count; node++) {
        if (node->mode == MF_LEAF) {
            forest->always_votes &= votes_for_all(trees, node->list, forest->target_count);
            votes += mf_max(node->list.end - node->list.begin, 1);
        }
    }
    forest->votes = MF_POOL_NEW(b->pool, mf_vote, votes);
    MF_ALLOCATED(forest->votes);
    if (forest->is_float64 || !forest->sums) {
        forest->exact_weights = MF_POOL_NEW(b->pool, double, votes);
        MF_ALLOCATED(forest->exact_weights);
    }
    for (size_t i = 0; i < trees->node_count; i++) {
        const mf_split_mode mode = trees->nodes[i].mode;
        if (mode == MF_LEAF)
            lower_leaf(b, i);
        else if (mode < MF_SPLIT_EQ)
            lower_comparison(b, i);
        b->steps[i] = mode == MF_LEAF ? 0 : mode < MF_SPLIT_EQ ? 1 : lower_membership(b, i);
    }
    return MINFER_OK;
}

/* ---- Depths and places ---- */

/* A depth-first search with a stack of its own, since a tree may be as deep as it is large. */
static minfer_status measure_depths(const builder *b) {
    enum {
        UNSEEN,
        OPEN,
        DONE
    };
    const mf_trees *trees = b->trees;
    uint8_t *states = MF_POOL_NEW(b->scratch, uint8_t, trees->node_count);
    size_t *path = MF_POOL_NEW(b->scratch, size_t, trees->node_count);
    if (!states || !path)
        return MF_NO_MEMORY();
    for (size_t tree = 0; tree < trees->tree_count; tree++) {
        path[0] = trees->roots[tree];
        for (size_t length = states[path[0]] != DONE; length > 0;) {
            const size_t at = path[length - 1], *next = trees->nodes[at].next;
            const bool leaf = trees->nodes[at].mode == MF_LEAF;
            const size_t child = next[states[next[0]] == DONE];
            states[at] = OPEN;
            if (!leaf && states[child] != DONE) {
                MF_REQUIRE(states[child] == UNSEEN,
                           "tree %zu has a cycle, through entry %zu of the nodes", tree, at);
                path[length++] = child;
                continue;
            }
            b->steps[at] += leaf ? 0 : (uint32_t)mf_max(b->steps[next[0]], b->steps[next[1]]);
            states[at] = DONE;
            length--;
        }
        b->forest->depths[tree] = b->steps[path[0]];
        b->forest->total_depth += b->steps[path[0]];
    }
    return MINFER_OK;
}

static void place(const builder *b, size_t which, size_t at) {
    mf_forest_node *node = &b->forest->nodes[at];
    *node = b->tests[which].node;
    if (node->span == MF_LEAF_SPAN)
        node->child = (uint32_t)at;
}

/* Each test gets two places, for copies of its children. A shared child is copied once for each
 * parent, but what lies below it is not. */
static minfer_status place_nodes(const builder *b) {
    size_t count = mf_round_up(b->trees->tree_count, 2); /* so that no pair spans two cache lines */
    for (test *each = b->tests; each < b->tests + b->test_count; each++) {
        each->node.child = (uint32_t)count;
        count += each->node.span == MF_LEAF_SPAN ? 0 : 2;
    }
    b->forest->nodes = mf_pool_block(b->pool, mf_narrow((uint64_t)count * sizeof(mf_forest_node)));
    MF_ALLOCATED(b->forest->nodes);
    for (size_t tree = 0; tree < b->trees->tree_count; tree++)
        place(b, b->trees->roots[tree], tree);
    for (const test *each = b->tests; each < b->tests + b->test_count; each++)
        for (size_t side = 0; side < 2 && each->node.span != MF_LEAF_SPAN; side++)
            place(b, each->next[side], each->node.child + side);
    return MINFER_OK;
}

minfer_status mf_lay_out_forest(const mf_trees *trees, mf_pool *scratch, mf_pool *pool,
                                mf_forest *forest) {
    size_t tests = trees->node_count;
    for (const mf_tree_node *node = trees->nodes; node < trees->nodes + trees->node_count; node++)
        if (node->mode >= MF_SPLIT_EQ && node->mode != MF_LEAF)
            tests += 2 * (node->list.end - node->list.begin);
    if (tests + trees->tree_count + trees->vote_count > UINT32_MAX / MF_LANES)
        return MF_UNSUPPORTED("%zu nodes are too many", trees->node_count);
    builder b = {trees,
                 forest,
                 scratch,
                 pool,
                 .tests = MF_POOL_NEW(scratch, test, tests),
                 .test_count = trees->node_count,
                 .steps = MF_POOL_NEW(scratch, uint32_t, trees->node_count),
                 .set = MF_POOL_NEW(scratch, uint32_t, trees->number_count + 1)};
    forest->sums = forest->aggregate == MF_SUM || forest->aggregate == MF_AVERAGE;
    forest->tree_count = trees->tree_count;
    forest->depths = MF_POOL_NEW(pool, uint32_t, trees->tree_count);
    if (!b.tests || !b.steps || !b.set || !forest->depths)
        return MF_NO_MEMORY();
    MF_TRY(choose_columns(&b));
    if (forest->is_float64)
        MF_TRY(collect_cuts(&b));
    MF_TRY(lower_nodes(&b));
    MF_TRY(measure_depths(&b));
    return place_nodes(&b);
}
