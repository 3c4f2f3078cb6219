/* The plans that a session keeps for one segment. */
#include "graph/plan.h"

enum {
    /* A few cover an app that alternates between sizes. A decoder whose cache is fed back by hand
     * only replaces the oldest. */
    MOST_PLANS = 8,
    /* The usual size of a plan, as a part for each node and a fixed part. A larger one has tables
     * that grow with the input, as Resize's do, and fewer of those are kept: two at least. */
    BYTES_PER_NODE = 4 << 10,
    FIXED_BYTES = 8 << 10,
};

static void move_to_front(mf_plan **cache, mf_plan **link) {
    mf_plan *plan = *link;
    *link = plan->next;
    plan->next = *cache;
    *cache = plan;
    plan->used = true;
}

bool mf_find_plan(mf_plan **cache) {
    for (mf_plan **link = cache; *link; link = &(*link)->next) {
        if (mf_plan_fits(*link)) {
            move_to_front(cache, link);
            return true;
        }
    }
    return false;
}

/* The link to the plan to replace, or to the end of the list if the cache has room. */
static mf_plan **choose_victim(mf_plan **link, mf_cursor start) {
    for (size_t count = 1, bytes = 0; *link && (*link)->cacheable; count++) {
        bytes += mf_pool_capacity(&(*link)->pool);
        const size_t nodes = (*link)->end.position - start.position;
        const size_t allowed = MOST_PLANS * (nodes * BYTES_PER_NODE + FIXED_BYTES);
        if (count == MOST_PLANS || (count > 1 && bytes > allowed)) {
            mf_free_plans(&(*link)->next);
            break;
        }
        link = &(*link)->next;
    }
    return link;
}

minfer_status mf_add_plan(mf_plan **cache, const mf_planner *planner, mf_cursor start) {
    mf_plan **link = choose_victim(cache, start);
    if (!*link)
        *link = mf_alloc_zeroed(1, sizeof(mf_plan));
    MF_ALLOCATED(*link);
    MF_TRY(mf_make_plan(planner, start, *link));
    move_to_front(cache, link);
    return MINFER_OK;
}

void mf_free_plans(mf_plan **link) {
    while (*link) {
        mf_plan *plan = *link;
        *link = plan->next;
        mf_clear_plan(plan);
        mf_pool_release(&plan->pool);
        mf_free(plan);
    }
}
