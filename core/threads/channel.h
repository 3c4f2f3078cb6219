/* A channel: the memory that a team's leader shares with its helpers.
 *
 *     leader                         helper
 *     mf_channel_offer(seats)  --->  mf_channel_serve: takes a seat, if there is one
 *     mf_channel_dispatch(job) --->    runs the job, with those who were seated when it began
 *     ...                              ...
 *     mf_channel_offer(0)      --->    returns
 *
 * The leader waits only for helpers that have a part in a job. One that comes late is turned away,
 * and one that is dismissed need not answer. Either may look at the channel long after the team has
 * gone, so channels are static, and are lent to one leader after another. */
#ifndef MF_CORE_THREADS_CHANNEL_H
#define MF_CORE_THREADS_CHANNEL_H

#include "core/processor.h"
#include "core/team.h"
#include "core/threads/event.h"
#include "core/threads/governor.h"

#include <stdalign.h>

enum {
    /* Teams at work at once. A leader that finds no channel free works alone. */
    MF_CHANNELS = 256,
    /* Teams up to this size help each other in mf_claim. Larger ones keep to their own parts. */
    MF_CLAIM_COUNTERS = 128,
};

typedef struct mf_counter {
    alignas(MF_CACHE_LINE) atomic_size_t value;
} mf_counter;

/* Its groups of fields are written by different threads, so each has a cache line. */
typedef struct mf_channel {
    /* From the leader to the helpers. */
    alignas(MF_CACHE_LINE) _Atomic uint64_t roster; /* see channel.c */
    atomic_uint pool_id;                            /* whose threads may take seats */
    _Atomic double spin_seconds;                    /* before a waiting thread gives up its CPU */
    atomic_int leader_cpu; /* which helpers keep off; MF_NO_CPU unless the team `spreads` */
    mf_job *job;
    void *context;
    mf_float_mode float_mode;
    mf_counter *claimed; /* how many tasks of each worker's part have been taken */

    /* The barrier. */
    mf_counter arrived;
    alignas(MF_CACHE_LINE) mf_event released;

    /* The leader's own, and what it leaves for the next. */
    alignas(MF_CACHE_LINE) atomic_bool taken;
    mf_thread_pool pool;
    mf_governor governor;
    bool spreads;    /* its helpers are the library's own threads, and there is a CPU for each */
    bool shrunk;     /* the governor has lowered its limit since seats were last offered */
    bool unanswered; /* the last long wait for helpers was in vain, and none has filled since */
    /* The tasks that were given to an app's pool, and those of them that it has started. */
    unsigned submitted;
    atomic_uint started;
    double submitted_at;
} mf_channel;

extern mf_channel mf_channels[MF_CHANNELS];

/* ---- For the leader, between jobs ---- */

/* Dismisses the helpers, and offers this many seats anew. */
void mf_channel_offer(mf_channel *channel, size_t seats);
/* The helpers that are seated, or SIZE_MAX if one has left, so that seats must be offered anew. */
size_t mf_channel_seated(const mf_channel *channel);
/* Runs a job on the leader and the seated helpers. False, with nothing run, if one has left. */
bool mf_channel_dispatch(mf_channel *channel, mf_job *job, void *context);
/* Tells the governor that the leader has just lost this long to its helpers. */
void mf_channel_stalled(mf_channel *channel, double seconds, size_t helpers);

/* ---- For a helper ---- */

typedef enum mf_service {
    MF_TURNED_AWAY,
    MF_DISMISSED,
    MF_LEFT_IDLE, /* no job came while it spun */
} mf_service;

/* Takes a seat and runs jobs until there are no more. Given a choice it takes `seat`, counted from
 * 1, so that a thread works on the same part of each tensor, and of its weights, in every run.
 * An app's thread passes 0. */
mf_service mf_channel_serve(mf_channel *channel, unsigned pool_id, size_t seat);

#endif
