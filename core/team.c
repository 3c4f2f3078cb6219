/* The leader's side of a team: how many helpers to call, and how long to wait for them. */
#include "core/team.h"

#include "core/processor.h"
#include "core/threads/openmp.h"
#include "core/threads/pools.h"

#include <stdlib.h>

/* A job waits for missing helpers for this share of its own length. One that comes later joins the
 * next job. */
static const double PATIENCE = 1.0 / 8;
/* All of these are in seconds. */
static const double LONG_JOB = 8e-3;       /* what a job is taken to last, unless the leader says */
static const double THREAD_START = 200e-6; /* the extra wait for each thread that is new */
static const double WAKING = 100e-6;       /* about what a sleeper takes to come */
static const double LONG_WAIT = 500e-6;
static const double REVIEW_PERIOD = 10e-3; /* how often a team that is short asks for more */

struct mf_team {
    mf_thread_pool pool;
    size_t size;
    double job_seconds;
    bool alone;          /* it will have no helpers */
    mf_channel *channel; /* null until the first job */
    size_t seats;        /* on offer */
    double offered_at, reviewed_at;
    mf_counter claimed[MF_CLAIM_COUNTERS];
};

_Atomic bool mf_insist_on_full_teams;

/* ---- The process's CPUs ---- */

static mf_cpus usable_cpus(void) {
    mf_cpus cpus = {0};
    mf_os_add_allowed_cpus(&cpus);
    mf_openmp_add_places(&cpus);
    return cpus;
}

size_t mf_default_threads(void) {
    /* A list gives the counts for nested regions too. */
    const char *setting = getenv("OMP_NUM_THREADS");
    const long asked = setting ? strtol(setting, NULL, 10) : 0;
    if (asked > 0)
        return mf_min((size_t)asked, MF_MAX_THREADS);
    const mf_cpus cpus = usable_cpus();
    return mf_max(mf_min(mf_os_count_cores("", &cpus), mf_os_cpu_quota("")), 1);
}

static mf_once_flag process_measured;
static size_t cpu_count;           /* hardware threads */
static atomic_size_t busy_threads; /* leaders and seats, over all teams */

static void forget_threads(void) {
    busy_threads = 0;
    mf_forget_workers();
}

static void measure_process(void) {
    const mf_cpus cpus = usable_cpus();
    for (size_t cpu = 0; cpu < MF_MAX_CPUS; cpu++)
        cpu_count += cpus.has[cpu];
    cpu_count = mf_min(cpu_count, mf_os_cpu_quota(""));
    mf_os_at_fork(forget_threads);
}

/* Exchanges the team's seats for up to `wanted`. Where other teams take up the CPUs, helpers would
 * only push their threads aside. A lone team may have more threads than CPUs, if it asks. */
static size_t book_seats(const mf_team *team, size_t wanted) {
    const size_t room = mf_insist_on_full_teams ? SIZE_MAX : mf_max(cpu_count, team->size);
    for (size_t busy = busy_threads;;) {
        const size_t others = busy - team->seats;
        const size_t seats = mf_min(wanted, room - mf_min(others, room));
        if (atomic_compare_exchange_weak(&busy_threads, &busy, others + seats))
            return seats;
    }
}

/* ---- Helpers ---- */

/* Decides on the number of seats. They are offered anew if that has changed, or if `anew`. */
static void review_seats(mf_team *team, bool anew, double now) {
    mf_channel *channel = team->channel;
    const size_t limit =
        mf_insist_on_full_teams ? SIZE_MAX : mf_governor_limit(&channel->governor, now);
    const size_t before = team->seats;
    team->seats = book_seats(team, mf_min(team->size - 1, limit));
    team->reviewed_at = now;
    channel->shrunk = false;
    if (!anew && team->seats == before)
        return;
    channel->spin_seconds = mf_spin_seconds(mf_governor_is_calm(&channel->governor));
    const size_t started = mf_call_helpers(channel, before, team->seats, now);
    team->offered_at = now + (double)started * THREAD_START;
}

static bool review_is_due(const mf_team *team) {
    return team->channel->shrunk ||
           (team->seats + 1 < team->size && mf_seconds() - team->reviewed_at > REVIEW_PERIOD);
}

static void begin_leading(mf_team *team) {
    mf_once(&process_measured, measure_process);
    const bool nested = !team->pool.submit && mf_openmp_forbids_nesting();
    team->channel = nested ? NULL : mf_take_channel(team->pool);
    team->alone = !team->channel;
    if (team->alone)
        return;
    team->channel->claimed = team->claimed;
    team->channel->spreads = !team->pool.submit && team->size <= cpu_count;
    busy_threads++;
    const double now = mf_seconds();
    mf_governor_resume(&team->channel->governor, now);
    review_seats(team, true, now);
}

static void end_leading(mf_team *team) {
    mf_channel *channel = team->channel;
    if (team->seats > 0) {
        channel->unanswered &= mf_channel_seated(channel) < team->seats;
        mf_governor_account(&channel->governor, mf_seconds(), 0, team->seats);
        mf_call_helpers(channel, team->seats, 0, 0);
    }
    busy_threads -= 1 + team->seats;
    channel->taken = false;
}

/* The wait runs from the offer, so helpers that do not come are not waited for at every job. */
static void await_helpers(mf_team *team) {
    mf_channel *channel = team->channel;
    while (mf_insist_on_full_teams && mf_channel_seated(channel) < team->seats)
        mf_os_yield();
    if (mf_channel_seated(channel) >= team->seats || channel->unanswered)
        return;
    const double started = mf_seconds();
    mf_spinner spin = {team->offered_at + team->job_seconds * PATIENCE - started};
    while (spin.seconds > 0 && mf_channel_seated(channel) < team->seats && mf_keep_spinning(&spin))
        continue;
    const double waited = mf_seconds() - started;
    channel->unanswered = waited > LONG_WAIT && mf_channel_seated(channel) < team->seats;
    mf_channel_stalled(channel, waited, team->seats);
}

void mf_team_run(mf_team *team, mf_job *job, void *context) {
    if (!team->alone && !team->channel)
        begin_leading(team);
    if (!team->alone && review_is_due(team))
        review_seats(team, false, mf_seconds());
    while (team->seats > 0) {
        await_helpers(team);
        if (mf_channel_dispatch(team->channel, job, context))
            return;
        /* A helper found the team idle and went to sleep. Without this wait, it could come just too
         * late for each of a series of long jobs. */
        review_seats(team, true, mf_seconds());
        team->offered_at += WAKING;
    }
    job(MF_SOLO(NULL), context);
}

bool mf_team_wants_to_regroup(const mf_team *team, const mf_worker *leader) {
    return !team->alone && (leader->count <= team->seats || review_is_due(team));
}

/* ---- A team's life ---- */

minfer_status mf_team_open(mf_thread_pool pool, size_t threads, mf_lead *lead, void *context) {
    mf_team team; /* its counters are cleared as seats are offered */
    team.pool = pool;
    team.size = threads;
    team.job_seconds = LONG_JOB;
    team.alone = threads == 1;
    team.channel = NULL;
    team.seats = 0;
    const mf_float_state saved = mf_enter_float_mode(MF_FLUSH_DENORMALS);
    const minfer_status status = lead(&team, context);
    if (team.channel)
        end_leading(&team);
    mf_restore_float_state(saved);
    return status;
}

size_t mf_team_size(const mf_team *team) {
    return team->size;
}

void mf_team_prepare(const mf_team *team) {
    mf_once(&process_measured, measure_process);
    mf_reserve_helpers(team->pool, team->size - 1);
}

void mf_team_expect(mf_team *team, double seconds) {
    team->job_seconds = seconds;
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

void mf_parallel(mf_thread_pool pool, size_t threads, mf_job *job, void *context) {
    mf_team_open(pool, threads, lead_single_job, &(single_job){job, context});
}
