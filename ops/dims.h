/* Dimensions that may be symbolic, so that one shape rule serves the planner and the passes.
 *
 * The planner's dimensions are numbers. When a model with dynamic inputs is opened, a dimension may
 * also be negative:
 *
 *     a symbol     a multiple of one unknown size, such as 12 x batch. Equal symbols are equal
 *                  sizes, so a rule that only copies dimensions needs no special case.
 *     MF_UNKNOWN   what a rule gives where it cannot tell. Its caller makes that a new symbol.
 *
 * Lists of integers that hold sizes, such as Reshape's target, may hold symbols too. */
#ifndef MF_OPS_DIMS_H
#define MF_OPS_DIMS_H

#include "core/tensor.h"

/* `factor` times unknown size number `id`. Number 0 is no size in particular, and equals nothing.
 */
int64_t mf_symbol(size_t id, size_t factor);
bool mf_is_symbol(int64_t value);

/* An element of a list of which nothing is known. MF_UNKNOWN would be a number there. */
#define MF_UNKNOWN_ELEMENT mf_symbol(0, 1)

/* False only for two different numbers. */
static inline bool mf_dims_may_match(int64_t a, int64_t b) {
    return a < 0 || b < 0 || a == b;
}

/* These give MF_UNKNOWN where the result is neither a whole number nor a symbol. A number that is
 * too large stays over MF_MAX_WIDE, for the planner to refuse. */
int64_t mf_add_dims(int64_t a, int64_t b);
int64_t mf_scale_dim(int64_t dim, int64_t times, int64_t over);
/* The product of the dimensions from `begin` up to, but not including, `end`. */
int64_t mf_dims_product(const mf_tensor *shape, int begin, int end);
/* The product of a's dimensions over that of b's. */
int64_t mf_divide_shapes(const mf_tensor *a, const mf_tensor *b);

/* By NumPy's rule. False if the two cannot broadcast. */
bool mf_broadcast_dims(int64_t a, int64_t b, int64_t *result);

/* If the tensor's rank is unknown, gives it this one, with unknown dimensions. */
void mf_assume_rank(mf_tensor *tensor, int rank);

/* The dimensions from `begin` up to, but not including, `end`, as a shape of their own. */
mf_tensor mf_subshape(const mf_tensor *shape, int begin, int end);

/* ---- Permutations ---- */

/* Axis i of the result is axes[i] of the source. */
typedef struct mf_perm {
    int rank;
    int64_t axes[MF_MAX_RANK];
} mf_perm;

/* Moves one axis, and keeps the order of the others. */
mf_perm mf_perm_moving(int rank, int from, int to);
/* `first`, and then `second`. */
mf_perm mf_perm_then(const mf_perm *first, const mf_perm *second);
/* The tensor with its dimensions in that order. */
mf_tensor mf_permute_shape(const mf_tensor *shape, mf_perm perm);

/* From ONNX's order of an image to channels-last, and back. */
static inline mf_perm mf_perm_to_channels_last(int rank) {
    return mf_perm_moving(rank, 1, rank - 1);
}

static inline mf_perm mf_perm_to_channels_first(int rank) {
    return mf_perm_moving(rank, rank - 1, 1);
}

#endif
