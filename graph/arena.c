/* The arena's layout. */
#include "graph/arena.h"

#include <stdlib.h>

enum {
    /* Best fit looks at every pair of blocks that are alive together. Past this many pairs, and
     * this many more for each block, it would take longer than loading the model. */
    MOST_PAIRS = 1 << 20,
    PAIRS_PER_BLOCK = 16,
    SIZE_CLASSES = 64,
};

#define NONE SIZE_MAX

/* The blocks in order of birth, linked so that those alive with any one are quick to find. */
typedef struct timeline {
    mf_live_range **births;
    size_t count;
    size_t *outliver; /* the last block before each that dies after it, or NONE */
    mf_live_range **found;
} timeline;

static size_t footprint(const mf_live_range *range) {
    return mf_round_up(range->bytes, MF_CACHE_LINE);
}

static bool meet(const mf_live_range *a, const mf_live_range *b) {
    return a->first <= b->last && b->first <= a->last;
}

static int order(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int by_first(const void *left, const void *right) {
    return order((*(mf_live_range *const *)left)->first, (*(mf_live_range *const *)right)->first);
}

static int by_last(const void *left, const void *right) {
    return order((*(mf_live_range *const *)left)->last, (*(mf_live_range *const *)right)->last);
}

static int by_offset(const void *left, const void *right) {
    return order((*(mf_live_range *const *)left)->offset, (*(mf_live_range *const *)right)->offset);
}

typedef struct turn {
    size_t bytes, birth;
} turn;

static int by_size(const void *left, const void *right) {
    const turn *a = left, *b = right;
    return a->bytes != b->bytes ? order(b->bytes, a->bytes) : order(a->birth, b->birth);
}

static void link_outlivers(timeline *line) {
    for (size_t i = 0; i < line->count; i++) {
        size_t earlier = i - 1;
        while (earlier != NONE && line->births[earlier]->last <= line->births[i]->last)
            earlier = line->outliver[earlier];
        line->outliver[i] = earlier;
    }
}

/* Lists the placed blocks that are alive with this one, from the lowest up, and counts them. */
static size_t find_neighbours(const timeline *line, size_t birth) {
    const mf_live_range *range = line->births[birth];
    size_t end = birth + 1, count = 0;
    while (end < line->count && meet(range, line->births[end]))
        end++;
    for (size_t i = end - 1; i != NONE;) {
        mf_live_range *other = line->births[i];
        const bool meets = meet(range, other);
        if (meets && other->offset != NONE)
            line->found[count++] = other;
        i = meets ? i - 1 : line->outliver[i];
    }
    qsort(line->found, count, sizeof(mf_live_range *), by_offset);
    return count;
}

static size_t tightest_gap(mf_live_range *const *neighbours, size_t count, size_t bytes) {
    size_t free_from = 0, tightest = SIZE_MAX, best = NONE;
    for (size_t i = 0; i < count; i++) {
        const mf_live_range *other = neighbours[i];
        if (other->offset >= free_from + bytes && other->offset - free_from < tightest) {
            tightest = other->offset - free_from;
            best = free_from;
        }
        free_from = mf_max(free_from, other->offset + footprint(other));
    }
    return best != NONE ? best : free_from;
}

/* Places the blocks in the order given, or for null in order of birth. */
static size_t fit(const timeline *line, const turn *turns) {
    for (size_t i = 0; i < line->count; i++)
        line->births[i]->offset = NONE;
    size_t total = 0;
    for (size_t i = 0; i < line->count; i++) {
        const size_t birth = turns ? turns[i].birth : i;
        mf_live_range *range = line->births[birth];
        range->offset =
            mf_narrow(tightest_gap(line->found, find_neighbours(line, birth), footprint(range)));
        total = mf_max(total, range->offset + footprint(range));
    }
    return total;
}

static minfer_status best_fit(mf_live_range **births, size_t count, mf_pool *pool,
                              mf_arena_size *size) {
    timeline line = {births, count, MF_POOL_NEW(pool, size_t, count),
                     MF_POOL_NEW(pool, mf_live_range *, count)};
    turn *turns = MF_POOL_NEW(pool, turn, count);
    if (!line.outliver || !line.found || !turns)
        return MF_NO_MEMORY();
    link_outlivers(&line);
    for (size_t i = 0; i < count; i++)
        turns[i] = (turn){births[i]->bytes, i};
    qsort(turns, count, sizeof *turns, by_size);
    size->bytes = fit(&line, turns);
    /* Where sizes are nearly equal, the order of birth can do better. */
    if (size->bytes > size->live + size->live / 16) {
        const size_t in_time = fit(&line, NULL);
        size->bytes = in_time < size->bytes ? in_time : fit(&line, turns);
    }
    return MINFER_OK;
}

static int size_class(const mf_live_range *range) {
    return SIZE_CLASSES - __builtin_clzll(mf_max(range->bytes, MF_CACHE_LINE) - 1);
}

/* In linear time: each block, in order of birth, takes over a dead one of its power of two. */
static minfer_status recycle(mf_live_range *const *births, mf_live_range *const *deaths,
                             size_t count, mf_pool *pool, size_t *total) {
    size_t *below = MF_POOL_NEW(pool, size_t, count);
    MF_ALLOCATED(below);
    size_t top[SIZE_CLASSES] = {0}; /* stacks of the dead, as their indices in `deaths` plus one */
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
            *total = mf_narrow(*total + ((uint64_t)1 << size_class(births[born])));
    }
    return MINFER_OK;
}

typedef struct census {
    size_t most_bytes; /* that are alive together */
    uint64_t pairs;
} census;

static census take_census(mf_live_range *const *births, mf_live_range *const *deaths,
                          size_t count) {
    census found = {0};
    for (size_t born = 0, dead = 0, alive = 0; born < count && alive <= MF_MAX_BYTES; born++) {
        for (; deaths[dead]->last < births[born]->first; dead++)
            alive -= footprint(deaths[dead]);
        alive += footprint(births[born]);
        found.most_bytes = mf_max(found.most_bytes, alive);
        found.pairs += born - dead;
    }
    return found;
}

minfer_status mf_lay_out(mf_live_range **ranges, size_t count, mf_pool *pool, mf_arena_size *size) {
    const size_t item = sizeof(mf_live_range *);
    *size = (mf_arena_size){0};
    if (count == 0)
        return MINFER_OK;
    qsort(ranges, count, item, by_first);
    mf_live_range **deaths = mf_pool_copy(pool, ranges, count, item);
    MF_ALLOCATED(deaths);
    qsort(deaths, count, item, by_last);
    const census alive = take_census(ranges, deaths, count);
    size->live = alive.most_bytes;
    if (size->live <= MF_MAX_BYTES)
        MF_TRY(alive.pairs > MOST_PAIRS + PAIRS_PER_BLOCK * count
                   ? recycle(ranges, deaths, count, pool, &size->bytes)
                   : best_fit(ranges, count, pool, size));
    if (mf_max(size->live, size->bytes) > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "the intermediate tensors would be " MF_TOO_LARGE);
    return MINFER_OK;
}

bool mf_layout_is_sound(mf_live_range *const *ranges, size_t count, size_t bytes) {
    for (size_t i = 0; i < count; i++) {
        const mf_live_range *a = ranges[i];
        if (a->offset % MF_CACHE_LINE != 0 || a->offset + a->bytes > bytes)
            return false;
        for (size_t j = 0; j < i; j++) {
            const mf_live_range *b = ranges[j];
            if (meet(a, b) &&
                mf_max(a->offset, b->offset) < mf_min(a->offset + a->bytes, b->offset + b->bytes))
                return false;
        }
    }
    return true;
}
