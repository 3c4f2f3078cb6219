/* Brings the additions to attention's scores into one. Swin adds a bias for each head, and then,
 * with the batch reshaped to [images, windows], a mask for each window. */
#include "graph/passes/rules.h"

/* For an Add of a constant that has no more axes than the other input, gives that input. */
static mf_value *beside_constant(const mf_node *add, mf_value **constant) {
    if (!add)
        return NULL;
    const size_t side = mf_is_constant(add->in[0]);
    *constant = add->in[1 - side];
    const mf_sizes in = mf_sizes_of(add->in[side]), out = mf_sizes_of(add->out[0]);
    return mf_is_constant(*constant) && mf_same_sizes(&in, &out) ? add->in[side] : NULL;
}

/* The mask of [images, windows, heads, queries, keys], for a batch that has both of the first. */
static mf_value *merge_batch(mf_rewriter *r, mf_value *mask, const mf_sizes *split) {
    const mf_tensor *given = &mask->tensor;
    int64_t target[] = {split->at[0].factor, split->at[1].factor, 1, 1, 1};
    mf_value *expanded =
        mf_make(r, &mf_op_expand, MF_INPUTS(mask, mf_make_ints(r, target, 5)), MF_PLAIN);
    target[1] *= target[0];
    for (int i = 1; i <= 3 && i <= given->rank; i++)
        target[5 - i] = given->dims[given->rank - i];
    return mf_make(r, &mf_op_reshape, MF_INPUTS(expanded, mf_make_ints(r, target + 1, 4)),
                   MF_PLAIN);
}

void mf_join_masks(mf_rewriter *r, mf_node *node) {
    if (!mf_is(node, &mf_op_softmax) || !mf_is_float32(node->in[0]))
        return;
    const mf_node *merging = mf_made_for_one(node->in[0], &mf_op_reshape);
    mf_value *mask, *bias;
    const mf_value *split =
        merging ? beside_constant(mf_made_for_one(merging->in[0], &mf_op_add), &mask) : NULL;
    const mf_node *splitting = mf_made_for_one(split, &mf_op_reshape);
    if (!splitting || !mf_shape_is_known(&split->tensor) || mf_count(&split->tensor) == 0)
        return;
    mf_value *scores = splitting->in[0];
    const mf_sizes before = mf_sizes_of(scores), after = mf_sizes_of(node->in[0]);
    const mf_sizes between = mf_sizes_of(split);
    if (before.count != 4 || between.count != 5 || !mf_same_sizes(&before, &after))
        return;
    for (int axis = 1; axis < 4; axis++)
        if (!mf_same_size(before.at[axis], between.at[axis + 1]))
            return;
    mask = merge_batch(r, mask, &between);
    mf_value *unbiased = beside_constant(mf_made_for_one(scores, &mf_op_add), &bias);
    if (unbiased)
        mask = mf_make(r, &mf_op_add, MF_INPUTS(bias, mask), MF_PLAIN);
    mf_rewire(r, node, 0,
              mf_make(r, &mf_op_add, MF_INPUTS(unbiased ? unbiased : scores, mask), MF_PLAIN));
}
