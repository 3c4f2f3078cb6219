/* The arena's layout. */
#include "graph/arena.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Best fit is quadratic. Past this many blocks it would take longer than loading the model. */
    MOST_FITTED = 2048,
    SIZE_CLASSES = 64,
};

static size_t footprint(const mf_tenant *tenant) {
    return mf_round_up(tenant->bytes, MF_CACHE_LINE);
}

static bool meet(const mf_tenant *a, const mf_tenant *b) {
    return a->first <= b->last && b->first <= a->last;
}

static int order(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int by_first(const void *left, const void *right) {
    return order((*(mf_tenant *const *)left)->first, (*(mf_tenant *const *)right)->first);
}

static int by_last(const void *left, const void *right) {
    return order((*(mf_tenant *const *)left)->last, (*(mf_tenant *const *)right)->last);
}

static int by_size(const void *left, const void *right) {
    const int larger =
        order((*(mf_tenant *const *)right)->bytes, (*(mf_tenant *const *)left)->bytes);
    return larger != 0 ? larger : by_first(left, right);
}

/* Places the blocks in the order given. `placed` is kept sorted by offset. */
static size_t fit(mf_tenant *const *tenants, size_t count, mf_tenant **placed) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        mf_tenant *tenant = tenants[i];
        size_t free_from = 0, tightest = SIZE_MAX;
        for (size_t j = 0; j < i; j++) {
            const mf_tenant *other = placed[j];
            if (!meet(tenant, other))
                continue;
            if (other->offset >= free_from + footprint(tenant) &&
                other->offset - free_from < tightest) {
                tightest = other->offset - free_from;
                tenant->offset = free_from;
            }
            free_from = mf_max(free_from, other->offset + footprint(other));
        }
        if (tightest == SIZE_MAX)
            tenant->offset = free_from;
        size_t position = i;
        for (; position > 0 && placed[position - 1]->offset > tenant->offset; position--)
            placed[position] = placed[position - 1];
        placed[position] = tenant;
        total = mf_max(total, tenant->offset + footprint(tenant));
    }
    return total;
}

static int size_class(const mf_tenant *tenant) {
    return SIZE_CLASSES - __builtin_clzll(mf_max(tenant->bytes, MF_CACHE_LINE) - 1);
}

/* In linear time: each block, in order of birth, takes over a dead one of its power of two. */
static minfer_status recycle(mf_tenant *const *births, mf_tenant *const *deaths, size_t count,
                             mf_pool *pool, size_t *total) {
    size_t *below = MF_POOL_NEW(pool, size_t, count);
    MF_ALLOCATED(below);
    size_t top[SIZE_CLASSES] = {0}; /* stacks of the dead, as their places in `deaths` plus one */
    *total = 0;
    for (size_t born = 0, dead = 0; born < count; born++) {
        for (; deaths[dead]->last < births[born]->first; dead++) {
            below[dead] = top[size_class(deaths[dead])];
            top[size_class(deaths[dead])] = dead + 1;
        }
        size_t *stack = &top[size_class(births[born])];
        births[born]->offset = *stack ? deaths[*stack - 1]->offset : *total;
        if (*stack)
            *stack = below[*stack - 1];
        else
            *total += (size_t)1 << size_class(births[born]);
    }
    return MINFER_OK;
}

static size_t most_alive(mf_tenant *const *births, mf_tenant *const *deaths, size_t count) {
    size_t alive = 0, most = 0;
    for (size_t born = 0, dead = 0; born < count && most <= MF_MAX_BYTES; born++) {
        for (; deaths[dead]->last < births[born]->first; dead++)
            alive -= footprint(deaths[dead]);
        alive += footprint(births[born]);
        most = mf_max(most, alive);
    }
    return most;
}

minfer_status mf_lay_out(mf_tenant **tenants, size_t count, mf_pool *pool, mf_arena_size *size) {
    const size_t item = sizeof(mf_tenant *);
    *size = (mf_arena_size){0};
    if (count == 0)
        return MINFER_OK;
    qsort(tenants, count, item, by_first);
    mf_tenant **others = mf_pool_copy(pool, tenants, count, item);
    mf_tenant **placed = mf_pool_block(pool, count * item);
    if (!others || !placed)
        return MF_NO_MEMORY();
    qsort(others, count, item, by_last);
    size->live = most_alive(tenants, others, count);
    if (size->live > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "the intermediate tensors would be too large");
    if (count > MOST_FITTED)
        return recycle(tenants, others, count, pool, &size->bytes);

    qsort(others, count, item, by_size);
    size->bytes = fit(others, count, placed);
    /* Where sizes are nearly equal, the order of birth can do better. */
    if (size->bytes > size->live + size->live / 16) {
        const size_t in_time = fit(tenants, count, placed);
        size->bytes = in_time < size->bytes ? in_time : fit(others, count, placed);
    }
    return MINFER_OK;
}

bool mf_layout_is_sound(mf_tenant *const *tenants, size_t count, size_t bytes) {
    for (size_t i = 0; i < count; i++) {
        const mf_tenant *a = tenants[i];
        if (a->offset % MF_CACHE_LINE != 0 || a->offset + a->bytes > bytes)
            return false;
        for (size_t j = 0; j < i; j++) {
            const mf_tenant *b = tenants[j];
            if (meet(a, b) &&
                mf_max(a->offset, b->offset) < mf_min(a->offset + a->bytes, b->offset + b->bytes))
                return false;
        }
    }
    return true;
}
