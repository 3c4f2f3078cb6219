/* Reads and checks the two ways in which files describe trees. */
#include "ops/engines/dictionary.h"
#include "ops/ml/forest.h"

#include <math.h>
#include <stdio.h>

static void need_length(mf_parser *parser, const char *name, size_t length, size_t wanted) {
    if (length != wanted && parser->status == MINFER_OK)
        parser->status =
            MF_INVALID("%s has %zu entries, and should have %zu", name, length, wanted);
}

static mf_ints ints_of_length(mf_parser *parser, const char *name, size_t wanted) {
    const mf_ints list = mf_attribute_ints(parser, name);
    need_length(parser, name, list.count, wanted);
    return list;
}

/* Reals may also be in an attribute whose name ends in _as_tensor. */
static mf_tensor list_of_length(mf_parser *parser, const char *name, size_t wanted) {
    char other[40];
    snprintf(other, sizeof other, "%s_as_tensor", name);
    const mf_tensor list = mf_attribute_list(parser, MF_CHOICES(other, name));
    need_length(parser, name, mf_count(&list), wanted);
    return list;
}

minfer_status mf_parse_trees(mf_parser *parser, mf_tree_attributes *a) {
    static const char *const vote_names[][4] = {
        {"target_ids", "target_weights", "target_treeids", "target_nodeids"},
        {"class_ids", "class_weights", "class_treeids", "class_nodeids"},
        {"leaf_targetids", "leaf_weights"}};
    const char *const *names = vote_names[a->by_position ? 2 : parser->out_count - 1];
    a->features = mf_attribute_ints(parser, "nodes_featureids");
    a->targets = mf_attribute_ints(parser, names[0]);
    const size_t nodes = a->features.count, votes = a->targets.count;
    a->modes = list_of_length(parser, "nodes_modes", nodes);
    a->thresholds = list_of_length(parser, a->by_position ? "nodes_splits" : "nodes_values", nodes);
    a->next[0] = ints_of_length(parser, "nodes_truenodeids", nodes);
    a->next[1] = ints_of_length(parser, "nodes_falsenodeids", nodes);
    a->true_if_missing = mf_attribute_ints(parser, "nodes_missing_value_tracks_true");
    a->weights = list_of_length(parser, names[1], votes);
    if (a->by_position) {
        a->roots = mf_attribute_ints(parser, "tree_roots");
        a->next_is_leaf[0] = ints_of_length(parser, "nodes_trueleafs", nodes);
        a->next_is_leaf[1] = ints_of_length(parser, "nodes_falseleafs", nodes);
        a->members = mf_attribute_list(parser, MF_CHOICES("membership_values"));
    } else {
        a->trees = ints_of_length(parser, "nodes_treeids", nodes);
        a->nodes = ints_of_length(parser, "nodes_nodeids", nodes);
        a->vote_trees = ints_of_length(parser, names[2], votes);
        a->vote_nodes = ints_of_length(parser, names[3], votes);
    }
    MF_TRY(parser->status);
    for (size_t i = 0; i < votes; i++)
        MF_REQUIRE((uint64_t)a->targets.values[i] < a->target_count,
                   "%s has %" PRId64 ", which is out of range for %zu", names[0],
                   a->targets.values[i], a->target_count);
    return MINFER_OK;
}

static minfer_status read_mode(const mf_tensor *modes, size_t index, mf_split_mode *mode) {
    static const char names[][14] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                     "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
    const bool named = modes->dtype == MINFER_STRING;
    size_t number = named ? 0 : mf_narrow(mf_read_int(modes, index));
    while (named && number <= MF_LEAF &&
           strcmp(((mf_string *)modes->data)[index].text, names[number]) != 0)
        number++;
    MF_REQUIRE(number <= MF_LEAF, "entry %zu of nodes_modes is no mode", index);
    *mode = (mf_split_mode)number;
    return MINFER_OK;
}

/* All but their children, and the votes of leaves. The sets follow the thresholds in `numbers`,
 * with a NaN after each. */
static minfer_status read_nodes(const mf_tree_attributes *a, mf_trees *trees) {
    size_t member = a->features.count;
    for (size_t i = 0; i < trees->number_count; i++)
        trees->numbers[i] =
            i < member ? mf_read_float(&a->thresholds, i) : mf_read_float(&a->members, i - member);
    for (size_t i = 0; i < a->features.count; i++) {
        mf_tree_node *node = &trees->nodes[i];
        MF_TRY(read_mode(&a->modes, i, &node->mode));
        if (node->mode == MF_LEAF)
            continue;
        node->true_if_missing = i < a->true_if_missing.count && a->true_if_missing.values[i] != 0;
        node->feature = a->features.values[i];
        MF_REQUIRE(node->feature >= 0, "nodes_featureids has %" PRId64, node->feature);
        node->list = (mf_range){i, i + 1};
        if (node->mode != MF_SPLIT_MEMBER)
            continue;
        MF_REQUIRE(member < trees->number_count, "membership_values has no set for node %zu", i);
        node->list = (mf_range){member, member};
        while (member < trees->number_count && !isnan(trees->numbers[member++]))
            node->list.end++;
    }
    return MINFER_OK;
}

/* ---- TreeEnsemble. Its leaves become nodes after the others, each with one vote. ---- */

static minfer_status link_by_position(const mf_tree_attributes *a, mf_trees *trees) {
    const size_t splits = a->features.count;
    for (size_t i = 0; i < 2 * splits; i++) {
        const bool leaf = a->next_is_leaf[i % 2].values[i / 2] != 0;
        const int64_t next = a->next[i % 2].values[i / 2];
        MF_REQUIRE((uint64_t)next < (leaf ? trees->vote_count : splits),
                   "node %zu leads to %s %" PRId64 ", which does not exist", i / 2,
                   leaf ? "leaf" : "node", next);
        trees->nodes[i / 2].next[i % 2] = (size_t)next + (leaf ? splits : 0);
    }
    for (size_t i = 0; i < trees->vote_count; i++) {
        trees->nodes[splits + i] = (mf_tree_node){MF_LEAF, .list = {i, i + 1}};
        trees->targets[i] = (size_t)a->targets.values[i];
        trees->weights[i] = mf_read_float(&a->weights, i);
    }
    for (; trees->tree_count < a->roots.count; trees->tree_count++) {
        const int64_t root = a->roots.values[trees->tree_count];
        MF_REQUIRE((uint64_t)root < splits, "tree_roots has node %" PRId64 ", which does not exist",
                   root);
        trees->roots[trees->tree_count] = (size_t)root;
    }
    return MINFER_OK;
}

/* ---- The older operators. A tree's root is its first node. ---- */

/* Negative if either ID is out of range. */
static int64_t full_id(int64_t tree, int64_t node) {
    return (uint64_t)(tree | node) <= INT32_MAX ? tree << 32 | node : -1;
}

static minfer_status find_node(const mf_dictionary *ids, const char *seeker, int64_t tree,
                               int64_t node, size_t *index) {
    int64_t id = full_id(tree, node);
    *index = mf_find_element(ids, &(mf_tensor){.dtype = MINFER_INT64, .data = &id}, 0);
    MF_REQUIRE(id >= 0 && *index != MF_ABSENT,
               "%s node %" PRId64 " of tree %" PRId64 ", which does not exist", seeker, node, tree);
    return MINFER_OK;
}

static minfer_status index_ids(const mf_tree_attributes *a, mf_pool *pool, mf_dictionary *ids) {
    const size_t count = a->nodes.count;
    int64_t *list = MF_POOL_NEW(pool, int64_t, count);
    MF_ALLOCATED(list);
    for (size_t i = 0; i < count; i++)
        list[i] = full_id(a->trees.values[i], a->nodes.values[i]);
    const mf_tensor keys = mf_list_tensor(MINFER_INT64, list, count);
    MF_TRY(mf_make_dictionary(keys, pool, ids));
    for (size_t i = 0; i < count; i++)
        MF_REQUIRE(list[i] >= 0 && mf_find_element(ids, &keys, i) == i,
                   "node %" PRId64 " of tree %" PRId64 " %s", a->nodes.values[i],
                   a->trees.values[i],
                   list[i] < 0 ? "has an ID that is out of range" : "comes twice");
    return MINFER_OK;
}

static minfer_status find_roots(const mf_tree_attributes *a, mf_pool *pool, mf_trees *trees) {
    const size_t count = a->trees.count;
    const mf_tensor list = mf_list_tensor(MINFER_INT64, a->trees.values, count);
    bool *seen = MF_POOL_NEW(pool, bool, count);
    MF_ALLOCATED(seen);
    mf_dictionary last_nodes;
    MF_TRY(mf_make_dictionary(list, pool, &last_nodes));
    for (size_t i = 0; i < count; i++) {
        const size_t tree = mf_find_element(&last_nodes, &list, i);
        if (!seen[tree])
            trees->roots[trees->tree_count++] = i;
        seen[tree] = true;
    }
    return MINFER_OK;
}

/* A counting sort by leaf. Old exporters also give votes to splits, where they mean nothing. */
static minfer_status gather_votes(const mf_tree_attributes *a, const mf_dictionary *ids,
                                  mf_pool *pool, mf_trees *trees) {
    size_t *voters = MF_POOL_NEW(pool, size_t, trees->vote_count);
    MF_ALLOCATED(voters);
    for (size_t i = 0; i < trees->vote_count; i++) {
        MF_TRY(find_node(ids, "a weight is for", a->vote_trees.values[i], a->vote_nodes.values[i],
                         &voters[i]));
        trees->nodes[voters[i]].list.end += trees->nodes[voters[i]].mode == MF_LEAF;
    }
    for (size_t i = 0, start = 0; i < trees->node_count; i++) {
        mf_tree_node *node = &trees->nodes[i];
        if (node->mode == MF_LEAF) {
            const size_t votes = node->list.end;
            node->list = (mf_range){start, start};
            start += votes;
        }
    }
    for (size_t i = 0; i < trees->vote_count; i++) {
        mf_tree_node *leaf = &trees->nodes[voters[i]];
        if (leaf->mode == MF_LEAF) {
            trees->targets[leaf->list.end] = (size_t)a->targets.values[i];
            trees->weights[leaf->list.end++] = mf_read_float(&a->weights, i);
        }
    }
    return MINFER_OK;
}

/* These operators have no sets, so LightGBM's "x is one of ..." is a chain of tests for equality
 * that share their true branch. As a set, it takes a binary search. */
static minfer_status merge_chains(mf_pool *pool, mf_trees *trees) {
    mf_tree_node *nodes = trees->nodes;
    size_t *parents = MF_POOL_NEW(pool, size_t, trees->node_count);
    bool *continues = MF_POOL_NEW(pool, bool, trees->node_count); /* its only parent's chain */
    if (!parents || !continues)
        return MF_NO_MEMORY();
    for (size_t i = 0; i < trees->tree_count; i++)
        parents[trees->roots[i]]++;
    for (size_t i = 0; i < 2 * trees->node_count; i++)
        parents[nodes[i / 2].next[i % 2]] += nodes[i / 2].mode != MF_LEAF;
    for (const mf_tree_node *node = nodes; node < nodes + trees->node_count; node++) {
        const mf_tree_node *next = &nodes[node->next[1]];
        if (node->mode == MF_SPLIT_EQ && next->mode == MF_SPLIT_EQ && parents[node->next[1]] == 1)
            continues[node->next[1]] =
                next->feature == node->feature && next->next[0] == node->next[0];
    }
    for (size_t i = 0; i < trees->node_count; i++) {
        mf_tree_node *head = &nodes[i];
        if (head->mode != MF_SPLIT_EQ || continues[i] || !continues[head->next[1]])
            continue;
        head->list.begin = trees->number_count;
        trees->numbers[trees->number_count++] = trees->numbers[i];
        for (; continues[head->next[1]]; head->next[1] = nodes[head->next[1]].next[1]) {
            trees->numbers[trees->number_count++] = trees->numbers[head->next[1]];
            head->true_if_missing |= nodes[head->next[1]].true_if_missing;
        }
        head->list.end = trees->number_count;
        head->mode = MF_SPLIT_MEMBER;
    }
    return MINFER_OK;
}

static minfer_status link_by_id(const mf_tree_attributes *a, mf_pool *pool, mf_trees *trees) {
    mf_dictionary ids;
    MF_TRY(index_ids(a, pool, &ids));
    MF_TRY(find_roots(a, pool, trees));
    for (size_t i = 0; i < trees->node_count; i++)
        for (size_t side = 0; side < 2 && trees->nodes[i].mode != MF_LEAF; side++)
            MF_TRY(find_node(&ids, "a branch leads to", a->trees.values[i], a->next[side].values[i],
                             &trees->nodes[i].next[side]));
    MF_TRY(merge_chains(pool, trees));
    return gather_votes(a, &ids, pool, trees);
}

minfer_status mf_read_trees(const mf_tree_attributes *a, mf_pool *pool, mf_trees *trees) {
    const size_t listed = a->features.count, votes = a->targets.count;
    *trees = (mf_trees){.node_count = listed + (a->by_position ? votes : 0),
                        .number_count = listed + (size_t)a->members.dims[0],
                        .vote_count = votes};
    trees->nodes = MF_POOL_NEW(pool, mf_tree_node, trees->node_count);
    trees->roots = MF_POOL_NEW(pool, size_t, a->by_position ? a->roots.count : listed);
    trees->numbers =
        MF_POOL_NEW(pool, double, trees->number_count + listed); /* with room to merge chains */
    trees->targets = MF_POOL_NEW(pool, size_t, votes);
    trees->weights = MF_POOL_NEW(pool, double, votes);
    if (!trees->nodes || !trees->roots || !trees->numbers || !trees->targets || !trees->weights)
        return MF_NO_MEMORY();
    MF_TRY(read_nodes(a, trees));
    return a->by_position ? link_by_position(a, trees) : link_by_id(a, pool, trees);
}
