/* All threads walk the steps, take their share of each and meet at a barrier. */
#include "graph/replay.h"

#include "core/clock.h"

typedef struct replay {
    mf_plan *plan;
    const atomic_bool *cancelled;
    bool timed;
    /* The step that failed. With a flag, a slow worker could see the failure of a later step and
     * leave one barrier before the others. */
    atomic_size_t failed_at;
    mf_failure failure;
} replay;

minfer_status mf_check_cancelled(const atomic_bool *cancelled) {
    if (atomic_load_explicit(cancelled, memory_order_relaxed))
        return MF_FAIL(MINFER_ERROR_CANCELLED, "the run was cancelled");
    return MINFER_OK;
}

static minfer_status run_share(const replay *job, const mf_record *record, mf_worker *worker) {
    const mf_step *step = &record->step;
    worker->scratch = mf_worker_scratch(step, worker->index);
    mf_worker *runner = step->threads > 1 ? worker : MF_SOLO(worker->scratch);
    MF_TRY(mf_at_node(record->node, step->operation->op->run(step, runner)));
    return worker->index == 0 ? mf_check_cancelled(job->cancelled) : MINFER_OK;
}

static void walk_steps(mf_worker *worker, void *context) {
    replay *job = context;
    const bool leads = worker->index == 0, times = leads && job->timed;
    double now = times ? mf_seconds() : 0;
    minfer_status status = MINFER_OK;
    size_t index = 0;
    for (mf_record *record = job->plan->records; record; record = record->next, index++) {
        if (status == MINFER_OK && (leads || record->step.threads > 1)) {
            status = run_share(job, record, worker);
            if (status != MINFER_OK) {
                mf_record_failure(&job->failure, status);
                atomic_store(&job->failed_at, index);
            }
        }
        if (record->waits)
            mf_barrier(worker);
        if (times) {
            record->started = now;
            record->ended = now = mf_seconds();
        }
        if (record->waits && atomic_load_explicit(&job->failed_at, memory_order_relaxed) <= index)
            return;
    }
}

minfer_status mf_replay(mf_plan *plan, const atomic_bool *cancelled, bool timed) {
    replay job; /* the message is left as it is: clearing it would cost a small model dearly */
    job.plan = plan;
    job.cancelled = cancelled;
    job.timed = timed;
    atomic_init(&job.failed_at, SIZE_MAX);
    atomic_init(&job.failure.status, MINFER_OK);
    mf_parallel(plan->threads, walk_steps, &job);
    return mf_raise_failure(&job.failure);
}
