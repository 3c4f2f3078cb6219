/* The broadcast engine: iterates over an output, and up to three inputs that broadcast to its
 * shape.
 *
 *     mf_broadcast_iterator iterator = mf_iterate_broadcast(plan, worker, MF_BLOCK);
 *     for (mf_patch patch; mf_next_patch(&iterator, &patch);)
 *         ... mf_patch_elements(&patch, 0, ...) ... */
#ifndef MF_OPS_ENGINES_BROADCAST_H
#define MF_OPS_ENGINES_BROADCAST_H

#include "ops/engines/blocks.h"

enum {
    MF_BROADCAST_INPUTS = 3
};

/* The output's axes, innermost first, with neighbours merged where every input allows it. There are
 * at least two. Strides count elements, and are zero where an input is broadcast. */
typedef struct mf_broadcast {
    size_t count;
    int rank;
    size_t dims[MF_MAX_RANK];
    size_t strides[MF_MAX_RANK][MF_BROADCAST_INPUTS];
} mf_broadcast;

/* Gives `out` the shape that the inputs broadcast to, by NumPy's rule, and plans the loops. */
minfer_status mf_plan_broadcast(mf_broadcast *plan, const mf_tensor *const *in, size_t in_count,
                                mf_tensor *out);

/* What one turn of the loop handles: consecutive elements of the output, as whole rows or as part
 * of one. `starts` has the element of each input that goes with the first. */
typedef struct mf_patch {
    size_t at, rows, width;
    size_t starts[MF_BROADCAST_INPUTS];
    size_t planes; /* over 1 if the rows go on along the third axis */
    const mf_broadcast *plan;
} mf_patch;

typedef struct mf_broadcast_iterator {
    const mf_broadcast *plan;
    mf_range rest;
    size_t most;
    size_t position[MF_MAX_RANK];
    bool joins_planes;
} mf_broadcast_iterator;

/* Over this worker's share, in patches of at most `most` elements. */
mf_broadcast_iterator mf_iterate_broadcast(const mf_broadcast *plan, const mf_worker *worker,
                                           size_t most);
/* The same for a step whose plan is the mf_broadcast, and which takes its inputs, of at most `size`
 * bytes to an element, with mf_patch_input. The patches are as large as that allows. */
mf_broadcast_iterator mf_iterate_inputs(const mf_step *step, const mf_worker *worker, size_t size);
/* Whether only the patches of that iterator are large enough to repay a kernel's call. */
bool mf_has_small_planes(const mf_broadcast *plan);
bool mf_next_patch(mf_broadcast_iterator *iterator, mf_patch *patch);

/* Input `index`, which is `tensor`, as a binary kernel takes it. */
mf_operand mf_patch_operand(const mf_patch *patch, size_t index, const mf_tensor *tensor);
/* The same as one element for each of the output's: in the tensor if they lie so, or in `block`. */
const void *mf_patch_elements(const mf_patch *patch, size_t index, const mf_tensor *tensor,
                              mf_block *block);

/* A block that remembers which elements it holds, so that an input that is the same for patch after
 * patch is written out once. Before its first use, `source` must be null. */
typedef struct mf_stretched {
    mf_block block;
    char overrun[MF_CACHE_LINE];
    const void *source;
    size_t rows, width;
} mf_stretched;

/* The same for the step's input `index`. */
const void *mf_patch_input(const mf_step *step, const mf_patch *patch, size_t index,
                           mf_stretched *kept);

#endif
