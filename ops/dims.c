/* Arithmetic on dimensions that may be symbolic, and on permutations. */
#include "ops/dims.h"

/* A symbol's bits are a tag (8), its factor (28) and its number (28). The tag makes it negative,
 * and unlike the values that files use for "from the start", such as INT64_MIN. */
enum {
    TAG = 0xA5,
    FIELD_BITS = 28,
    FIELD_MASK = (1 << FIELD_BITS) - 1
};

int64_t mf_symbol(size_t id, size_t factor) {
    if (factor == 0 || mf_max(id, factor) > FIELD_MASK)
        return factor == 0 ? 0 : MF_UNKNOWN;
    return (int64_t)((uint64_t)TAG << 2 * FIELD_BITS | (uint64_t)factor << FIELD_BITS | id);
}

bool mf_is_symbol(int64_t value) {
    return (uint64_t)value >> 2 * FIELD_BITS == TAG;
}

/* Zero for a number, and for a size that has no name. */
static size_t id_of(int64_t dim) {
    return mf_is_symbol(dim) ? (uint64_t)dim & FIELD_MASK : 0;
}

static uint64_t factor_of(int64_t dim) {
    return dim >= 0 ? (uint64_t)dim : (uint64_t)dim >> FIELD_BITS & FIELD_MASK;
}

int64_t mf_add_dims(int64_t a, int64_t b) {
    if (a < 0 || b < 0)
        return a == 0 ? b : b == 0 ? a : MF_UNKNOWN;
    const uint64_t sum = (uint64_t)a + (uint64_t)b;
    return (int64_t)(sum <= MF_MAX_WIDE ? sum : MF_MAX_WIDE + 1);
}

int64_t mf_divide_shapes(const mf_tensor *a, const mf_tensor *b) {
    uint64_t above = 1, below = 1;
    size_t ids[MF_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < a->rank; axis++) {
        above = mf_wide_times(above, factor_of(a->dims[axis]));
        if (a->dims[axis] < 0)
            ids[count++] = id_of(a->dims[axis]);
    }
    /* Each symbol below the line must cancel one above it. */
    for (int axis = 0; axis < b->rank; axis++) {
        below = mf_wide_times(below, factor_of(b->dims[axis]));
        if (b->dims[axis] >= 0)
            continue;
        int match = 0;
        while (match < count && (ids[match] == 0 || ids[match] != id_of(b->dims[axis])))
            match++;
        if (match == count)
            return MF_UNKNOWN;
        ids[match] = ids[--count];
    }
    if (a->rank == MF_UNKNOWN || b->rank == MF_UNKNOWN || below == 0 || above % below != 0 ||
        count > 1 || (count == 1 && ids[0] == 0))
        return MF_UNKNOWN;
    return count == 0 ? (int64_t)(above / below) : mf_symbol(ids[0], mf_narrow(above / below));
}

int64_t mf_scale_dim(int64_t dim, int64_t times, int64_t over) {
    return mf_divide_shapes(&(mf_tensor){.rank = 2, .dims = {dim, times}},
                            &(mf_tensor){.rank = 1, .dims = {over}});
}

int64_t mf_dims_product(const mf_tensor *shape, int begin, int end) {
    const mf_tensor some = mf_subshape(shape, begin, end);
    return mf_divide_shapes(&some, &(mf_tensor){0});
}

bool mf_broadcast_dims(int64_t a, int64_t b, int64_t *result) {
    if (a == 1 || b == 1 || a == b)
        *result = a == 1 ? b : a;
    else /* a symbol beside a number is that number or 1 */
        *result = a >= 0 ? a : b >= 0 ? b : MF_UNKNOWN;
    return a == 1 || b == 1 || mf_dims_may_match(a, b);
}

void mf_assume_rank(mf_tensor *tensor, int rank) {
    if (tensor->rank != MF_UNKNOWN)
        return;
    tensor->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        tensor->dims[axis] = MF_UNKNOWN;
}

mf_tensor mf_subshape(const mf_tensor *shape, int begin, int end) {
    mf_tensor some = {0};
    for (int axis = begin; axis < end; axis++)
        some.dims[some.rank++] = shape->dims[axis];
    return some;
}

/* ---- Permutations ---- */

mf_perm mf_perm_moving(int rank, int from, int to) {
    mf_perm perm = {.rank = rank};
    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from;
        perm.axes[axis] = axis == to ? from : next++;
    }
    return perm;
}

mf_perm mf_perm_then(const mf_perm *first, const mf_perm *second) {
    mf_perm both = {.rank = second->rank};
    for (int axis = 0; axis < both.rank; axis++)
        both.axes[axis] = first->axes[second->axes[axis]];
    return both;
}

mf_tensor mf_permute_shape(const mf_tensor *shape, mf_perm perm) {
    mf_tensor permuted = *shape;
    for (int axis = 0; axis < perm.rank; axis++)
        permuted.dims[axis] = shape->dims[perm.axes[axis]];
    return permuted;
}
