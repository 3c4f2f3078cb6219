/* Seats, jobs, the barrier, and the sharing out of tasks. */
#include "core/threads/channel.h"

#include "core/processor.h"

enum {
    /* More neighbours even out more, but each costs a cache miss at the end of every step. */
    NEIGHBOURS_HELPED = 3,
};

/* Shorter waits are the ordinary unevenness of a step, or the time that a sleeper takes to wake. */
static const double LEAST_STALL = 40e-6;
/* How long a helper lets those before it take their seats: about a cache miss for each. */
static const double SECONDS_PER_SEAT = 0.1e-6;

mf_channel mf_channels[MF_CHANNELS];

/* Who is in the team. It is one word, so a helper cannot take or leave a seat while a job starts.
 */
typedef union roster {
    uint64_t word;
    struct {
        unsigned seats : 10;   /* on offer */
        unsigned seated : 10;  /* taken; a helper's index is its place in the order of arrival */
        unsigned working : 10; /* those that were seated when the latest job started */
        unsigned job : 1;      /* flips when a job starts */
        unsigned gap : 1;      /* a helper has left its seat */
        uint32_t offer;        /* counts the offers; a seat is good only for its own */
    };
} roster;

_Static_assert(sizeof(roster) == sizeof(uint64_t) && MF_MAX_THREADS <= 1 << 10, "it fits a word");

static roster read_roster(const mf_channel *channel) {
    return (roster){atomic_load(&channel->roster)};
}

static bool replace_roster(mf_channel *channel, roster seen, roster next) {
    return atomic_compare_exchange_strong(&channel->roster, &seen.word, next.word);
}

/* A scheduler may wake a thread on its waker's CPU, though another is idle. The two then take turns
 * at spinning and sleeping, which hides from the scheduler that they want a CPU each. So the leader
 * says where it is, when it offers seats and after a stall, and a helper that is there too leaves.
 */
static void publish_leader_cpu(mf_channel *channel) {
    const int cpu = channel->spreads ? mf_os_current_cpu() : MF_NO_CPU;
    atomic_store_explicit(&channel->leader_cpu, cpu, memory_order_relaxed);
}

static void leave_leader_cpu(const mf_channel *channel) {
    mf_os_leave_cpu(atomic_load_explicit(&channel->leader_cpu, memory_order_relaxed));
}

/* ---- Inside a job ---- */

static size_t counter_count(const mf_worker *worker) {
    return worker->count <= MF_CLAIM_COUNTERS ? worker->count : 0;
}

void mf_channel_stalled(mf_channel *channel, double seconds, size_t helpers) {
    if (seconds < LEAST_STALL)
        return;
    channel->shrunk |= mf_governor_account(&channel->governor, mf_seconds(), seconds, helpers);
    publish_leader_cpu(channel);
}

/* The last to arrive clears the counters and releases the others. */
static void arrive(mf_worker *worker, bool waits) {
    mf_channel *channel = worker->channel;
    const unsigned seen = atomic_load_explicit(&channel->released.count, memory_order_relaxed);
    double seconds = 0;
    if (atomic_fetch_add(&channel->arrived.value, 1) + 1 == worker->count) {
        for (size_t i = 0; i < counter_count(worker); i++)
            atomic_store_explicit(&channel->claimed[i].value, 0, memory_order_relaxed);
        atomic_store_explicit(&channel->arrived.value, 0, memory_order_relaxed);
        seconds = mf_event_signal(&channel->released, SIZE_MAX);
    } else if (waits) {
        seconds = mf_event_wait(&channel->released, seen, channel->spin_seconds);
    }
    if (worker->index == 0)
        mf_channel_stalled(channel, seconds, worker->count - 1);
    else if (waits && seconds >= LEAST_STALL)
        leave_leader_cpu(channel);
}

void mf_barrier(mf_worker *worker) {
    worker->claimed = 0;
    if (worker->count > 1)
        arrive(worker, true);
}

bool mf_claim(mf_worker *worker, size_t count, size_t *task) {
    if (worker->count == 1 || worker->count > MF_CLAIM_COUNTERS) {
        const mf_range own = mf_share(worker, count);
        *task = own.begin + worker->claimed++;
        return *task < own.end;
    }
    /* Here `claimed` counts the parts that this worker has seen run out. */
    for (; worker->claimed < mf_min(worker->count, 1 + NEIGHBOURS_HELPED); worker->claimed++) {
        const size_t owner = (worker->index + worker->claimed) % worker->count;
        const mf_range part = mf_part(count, worker->count, owner);
        *task = part.begin + atomic_fetch_add_explicit(&worker->channel->claimed[owner].value, 1,
                                                       memory_order_relaxed);
        if (*task < part.end)
            return true;
    }
    return false;
}

/* ---- The leader ---- */

void mf_channel_offer(mf_channel *channel, size_t seats) {
    const roster next = {.seats = (unsigned)seats, .offer = read_roster(channel).offer + 1};
    for (size_t i = 0; seats > 0 && i < mf_min(1 + seats, MF_CLAIM_COUNTERS); i++)
        atomic_store_explicit(&channel->claimed[i].value, 0, memory_order_relaxed);
    if (seats > 0)
        publish_leader_cpu(channel);
    atomic_store(&channel->roster, next.word);
}

size_t mf_channel_seated(const mf_channel *channel) {
    const roster now = read_roster(channel);
    return now.gap ? SIZE_MAX : now.seated;
}

bool mf_channel_dispatch(mf_channel *channel, mf_job *job, void *context) {
    channel->job = job;
    channel->context = context;
    channel->float_mode = mf_current_float_mode();
    roster now, next;
    do {
        next = now = read_roster(channel);
        if (now.gap)
            return false;
        next.working = now.seated;
        next.job = !now.job;
    } while (!replace_roster(channel, now, next));
    mf_worker leader = {.count = 1 + next.working, .channel = channel};
    job(&leader, context);
    mf_barrier(&leader);
    return true;
}

/* ---- A helper ---- */

/* On success, `mine` is the roster that it left: its `seated` is this helper's index. */
static bool take_seat(mf_channel *channel, unsigned pool_id, size_t wanted, roster *mine) {
    for (mf_spinner spin = {(double)wanted * SECONDS_PER_SEAT};;) {
        const roster now = read_roster(channel);
        if (now.seated == now.seats || now.gap || atomic_load(&channel->pool_id) != pool_id)
            return false;
        if (now.seated + 1U < wanted && mf_keep_spinning(&spin))
            continue;
        wanted = 0;
        *mine = now;
        mine->seated++;
        if (replace_roster(channel, now, *mine))
            return true;
    }
}

static mf_service run_jobs(mf_channel *channel, roster mine) {
    for (mf_spinner spin = {channel->spin_seconds};;) {
        const roster now = read_roster(channel);
        if (now.offer != mine.offer)
            return MF_DISMISSED;
        if (now.job != mine.job) {
            mine.job = now.job;
            mf_worker worker = {.index = mine.seated, .count = 1 + now.working, .channel = channel};
            mf_enter_float_mode(channel->float_mode);
            channel->job(&worker, channel->context);
            arrive(&worker, false);
            spin = (mf_spinner){channel->spin_seconds};
        } else if (!mf_keep_spinning(&spin)) {
            roster without = now;
            without.gap = true;
            if (mf_insist_on_full_teams)
                mf_os_yield();
            else if (replace_roster(channel, now, without))
                return MF_LEFT_IDLE;
        }
    }
}

mf_service mf_channel_serve(mf_channel *channel, unsigned pool_id, size_t seat) {
    roster mine = read_roster(channel);
    /* The move may have to wait for the other CPU. It comes before the helper takes a seat, so that
     * the team does not wait with it. */
    if (seat > 0 && mine.seated < mine.seats)
        leave_leader_cpu(channel);
    if (!take_seat(channel, pool_id, seat, &mine))
        return MF_TURNED_AWAY;
    const mf_float_state saved = mf_enter_float_mode(MF_FLUSH_DENORMALS);
    const mf_service service = run_jobs(channel, mine);
    mf_restore_float_state(saved);
    return service;
}
