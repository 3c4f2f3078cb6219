/* The thread team.
 *
 * mf_team_open starts one OpenMP region. The calling thread leads: it runs ordinary serial code,
 * such as planning and control flow, and hands the whole team a job with mf_team_run. Inside a
 * job, workers divide the work with mf_share or mf_claim and meet at mf_barrier. */
#ifndef MF_CORE_TEAM_H
#define MF_CORE_TEAM_H

#include "core/error.h"
#include "core/sizes.h"

enum {
    MF_MAX_THREADS = 1024
};

typedef struct mf_team mf_team;

/* One thread's part in a job. */
typedef struct mf_worker {
    size_t index, count;
    void *scratch; /* this worker's own, where the job has any */
    mf_team *team;
    size_t claimed; /* mf_claim's progress */
} mf_worker;

/* A worker that is the whole team, for running a job's code on the calling thread. */
#define MF_SOLO(scratch_) (&(mf_worker){.count = 1, .scratch = (scratch_)})

/* The CPUs that affinity and the cgroup's quota allow. */
size_t mf_default_threads(void);

/* Calls `lead` on this thread with a team of at most `threads`. Denormals are flushed to zero on
 * every thread until it returns. With one thread, no region is opened. */
minfer_status mf_team_open(size_t threads, minfer_status (*lead)(mf_team *team, void *context),
                           void *context);
size_t mf_team_size(const mf_team *team);

typedef void mf_job(mf_worker *worker, void *context);

/* Runs `job` on every thread of the team, the leader included, and waits for them all. */
void mf_team_run(mf_team *team, mf_job *job, void *context);
/* Opens a team for this one job. */
void mf_parallel(size_t threads, mf_job *job, void *context);

/* Waits for all workers of the job. Each must reach the same barriers, whatever fails. */
void mf_barrier(mf_worker *worker);

/* This worker's even part of `count` items. */
static inline mf_range mf_share(const mf_worker *worker, size_t count) {
    return mf_part(count, worker->count, worker->index);
}

/* The same, with boundaries at multiples of `grain`. */
static inline mf_range mf_share_by(const mf_worker *worker, size_t count, size_t grain) {
    const mf_range grains = mf_share(worker, mf_divide_up(count, grain));
    return (mf_range){mf_min(grains.begin * grain, count), mf_min(grains.end * grain, count)};
}

/* Hands out `count` tasks: for (size_t task; mf_claim(worker, count, &task);) ...
 *
 * A worker takes its even part in order, so it keeps the rows that are in its cache from one step
 * to the next, and then helps its neighbours. There is one such loop between two barriers, and it
 * runs to its end. */
bool mf_claim(mf_worker *worker, size_t count, size_t *task);

#endif
