/* The thread team, and the project's only OpenMP pragma. */
#include "core/team.h"

#include "core/process.h"
#include "core/processor.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#ifdef _OPENMP
#include <omp.h>
#endif

enum {
    /* Spinning answers fastest; yielding lets the awaited thread run when CPUs are short. */
    SPINS_BEFORE_YIELD = 2000,
    /* More neighbours even out more, but each costs a cache miss at the end of every step. */
    NEIGHBOURS_HELPED = 3,
    /* The counters live on the leader's stack. Larger teams keep to their own parts. */
    MOST_COUNTERS = 128,
};

typedef struct counter {
    alignas(MF_CACHE_LINE) atomic_size_t value;
} counter;

struct mf_team {
    size_t size;
    mf_job *job; /* null sends the workers home */
    void *context;
    counter arrived, generation;
    counter taken[MOST_COUNTERS]; /* how many tasks of each worker's part have been claimed */
};

static size_t counter_count(const mf_team *team) {
    return team->size <= MOST_COUNTERS ? team->size : 0;
}

/* OpenMP's own barrier makes a system call each time, which costs more than many steps do. */
static void meet(mf_team *team, size_t size) {
    const size_t generation = atomic_load_explicit(&team->generation.value, memory_order_relaxed);
    if (atomic_fetch_add_explicit(&team->arrived.value, 1, memory_order_acq_rel) + 1 == size) {
        for (size_t i = 0; i < counter_count(team); i++)
            atomic_store_explicit(&team->taken[i].value, 0, memory_order_relaxed);
        atomic_store_explicit(&team->arrived.value, 0, memory_order_relaxed);
        atomic_store_explicit(&team->generation.value, generation + 1, memory_order_release);
        return;
    }
    for (size_t spins = 0;
         atomic_load_explicit(&team->generation.value, memory_order_acquire) == generation; spins++)
        if (spins < SPINS_BEFORE_YIELD)
            mf_spin_pause();
        else
            sched_yield();
}

void mf_barrier(mf_worker *worker) {
    worker->claimed = 0;
    if (worker->count > 1)
        meet(worker->team, worker->count);
}

bool mf_claim(mf_worker *worker, size_t count, size_t *task) {
    if (worker->count == 1 || counter_count(worker->team) == 0) {
        const mf_range own = mf_share(worker, count);
        *task = own.begin + worker->claimed++;
        return *task < own.end;
    }
    /* Here `claimed` counts the parts that this worker has seen run out. */
    for (; worker->claimed < mf_min(worker->count, 1 + NEIGHBOURS_HELPED); worker->claimed++) {
        const size_t owner = (worker->index + worker->claimed) % worker->count;
        const mf_range part = mf_part(count, worker->count, owner);
        *task = part.begin + atomic_fetch_add_explicit(&worker->team->taken[owner].value, 1,
                                                       memory_order_relaxed);
        if (*task < part.end)
            return true;
    }
    return false;
}

size_t mf_team_size(const mf_team *team) {
    return team->size;
}

void mf_team_run(mf_team *team, mf_job *job, void *context) {
    mf_worker worker = {.count = team->size, .team = team};
    team->job = job;
    team->context = context;
    mf_barrier(&worker);
    job(&worker, context);
    mf_barrier(&worker);
}

#ifdef _OPENMP

static void follow(mf_worker *worker) {
    const mf_float_state saved = mf_flush_denormals();
    for (mf_barrier(worker); worker->team->job; mf_barrier(worker)) {
        worker->team->job(worker, worker->team->context);
        mf_barrier(worker);
    }
    mf_restore_float_state(saved);
}

static minfer_status open_region(mf_team *team, size_t threads,
                                 minfer_status (*lead)(mf_team *, void *), void *context) {
    /* libgomp keeps workers for each calling thread, and would wait for the lost ones for ever. */
    if (mf_lost_its_threads())
        return lead(team, context);
    minfer_status status = MINFER_OK;
    atomic_init(&team->arrived.value, 0);
    atomic_init(&team->generation.value, 0);
#pragma omp parallel num_threads((int)threads)
    {
        mf_worker worker = {.index = (size_t)omp_get_thread_num(),
                            .count = (size_t)omp_get_num_threads(),
                            .team = team};
        if (worker.index == 0) {
            team->size = worker.count;
            status = lead(team, context);
            team->job = NULL;
            mf_barrier(&worker);
        } else {
            follow(&worker);
        }
    }
    return status;
}

#else

static minfer_status open_region(mf_team *team, size_t threads,
                                 minfer_status (*lead)(mf_team *, void *), void *context) {
    (void)threads;
    return lead(team, context);
}

#endif

minfer_status mf_team_open(size_t threads, minfer_status (*lead)(mf_team *team, void *context),
                           void *context) {
    mf_team team; /* the first barrier clears the counters that are used */
    team.size = 1;
    const mf_float_state saved = mf_flush_denormals();
    const minfer_status status =
        threads > 1 ? open_region(&team, threads, lead, context) : lead(&team, context);
    mf_restore_float_state(saved);
    return status;
}

typedef struct single_job {
    mf_job *job;
    void *context;
} single_job;

static minfer_status lead_single_job(mf_team *team, void *context) {
    const single_job *single = context;
    mf_team_run(team, single->job, single->context);
    return MINFER_OK;
}

void mf_parallel(size_t threads, mf_job *job, void *context) {
    mf_team_open(threads, lead_single_job, &(single_job){job, context});
}
