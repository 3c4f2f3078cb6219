/* Answers for a list of photos, or the frames of a stream. Each worker takes a photo all the way on
 * a session of its own, so one decodes while another infers, and none holds more than one photo.
 * They report in turn. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "timing.h"
#include "vision/vision.h"

enum {
    /* Each worker costs an arena and a decoded photo. Further threads work inside the sessions. */
    MAX_WORKERS = 8,
    PROGRESS_CELLS = 24
};

static const double seconds_between_redraws = 0.1;

typedef struct worker_pool {
    const batch *work;
    atomic_bool stopped;

    pthread_mutex_t feed_lock;
    photo_feed feed;
    bool has_streams;

    pthread_mutex_t lock; /* guards the output, and what follows */
    pthread_cond_t turn_passed;
    atomic_size_t reported; /* which may also be read without the lock */
    size_t failed;
    /* The preprocessing is printed with the first answer, so that a single bad photo gives only its
     * error. */
    bool has_explained;
    bool shows_progress, shares_terminal, bar_is_drawn;
    double started, drawn;
} worker_pool;

typedef struct worker {
    worker_pool *all;
    minfer_session *session;
    pthread_t thread;
    bool is_running;
} worker;

static void erase_progress(worker_pool *all) {
    if (all->bar_is_drawn)
        fputs("\r\033[K", stderr);
    all->bar_is_drawn = false;
}

static void draw_progress(worker_pool *all) {
    const size_t total = all->work->photos->count;
    if (!all->shows_progress || (all->has_streams ? all->reported : total) < 2 ||
        (all->bar_is_drawn && now() < all->drawn + seconds_between_redraws))
        return;
    char bar[PROGRESS_CELLS + 1] = "";
    for (size_t i = 0; i < PROGRESS_CELLS; i++)
        bar[i] = i * total < all->reported * PROGRESS_CELLS ? '#' : '.';
    all->drawn = now();
    const double rate = (double)all->reported / (all->drawn - all->started);
    if (all->has_streams)
        fprintf(stderr, "\r%zu frames, %.1f a second\033[K", all->reported, rate);
    else
        fprintf(stderr, "\r[%s] %zu/%zu, %.1f a second, %.0f s left\033[K", bar, all->reported,
                total, rate, (double)(total - all->reported) / rate);
    all->bar_is_drawn = true;
}

/* What a worker makes of one photo, before its turn comes to report. */
typedef struct findings {
    minfer_answer *answer;
    pictures encoded;
    encoded_file frame;
} findings;

static bool answer_photo(const batch *work, minfer_session *session, fed_photo *fed,
                         findings *found) {
    if (!fed->is_readable || (!fed->bytes && !photo_read(&fed->source, &fed->bytes, &fed->size)))
        return false;
    minfer_frame *frame;
    const bool ok =
        image_succeeded(minfer_frame_from_memory(work->recipe, fed->bytes, fed->size, &frame)) &&
        image_succeeded(minfer_frame_run(frame, session, &found->answer)) &&
        (!work->saved->pictures ||
         pictures_encode(work->recipe, found->answer, fed->bytes, fed->size,
                         work->saved->cuts_out_masks, &found->encoded)) &&
        (!work->frames->file ||
         frame_encode(work->recipe, found->answer, fed->bytes, fed->size, &found->frame));
    minfer_frame_free(frame);
    if (ok)
        return true;
    char *name = photo_name(&fed->source);
    record_failure("%s: %s", name, failure());
    free(name);
    return false;
}

/* A picture that cannot be saved stops the batch, as the next would fare no better. */
static void report(worker_pool *all, bool answered, const findings *found, result *shown) {
    const batch *work = all->work;
    const bool saved =
        !answered || (result_save(work->saved, &found->encoded, shown) &&
                      (!work->frames->file || frame_write(work->frames, &found->frame)));
    if ((all->shares_terminal && work->print) || !answered || !saved || !all->has_explained)
        erase_progress(all);
    if (answered && !all->has_explained)
        note("%s", minfer_recipe_summary(work->recipe));
    shown->is_first = !all->has_explained;
    all->has_explained |= answered;
    if (answered && work->print)
        work->print(shown);
    if (!answered || !saved) {
        note("%s", failure());
        all->failed++;
    }
    if (fflush(stdout) != 0 || !saved)
        all->stopped = true;
}

static bool take_photo(worker_pool *all, fed_photo *fed) {
    pthread_mutex_lock(&all->feed_lock);
    const bool taken = !all->stopped && feed_next(&all->feed, fed);
    pthread_mutex_unlock(&all->feed_lock);
    return taken;
}

/* Frames that queue up go quickest side by side. One that finds all earlier ones reported is live,
 * as from a camera, and gets the session that has all of the threads. */
static minfer_session *choose_session(const worker *self, const fed_photo *fed) {
    const bool is_live = fed->source.is_stream && self->all->reported == fed->turn;
    return is_live ? self->all->work->opened->session : self->session;
}

static void *work_through(void *argument) {
    const worker *self = argument;
    worker_pool *all = self->all;
    for (fed_photo fed; take_photo(all, &fed);) {
        findings found = {0};
        minfer_session *session = choose_session(self, &fed);
        const bool answered = answer_photo(all->work, session, &fed, &found);
        free(fed.bytes);
        result shown = {&fed.source, all->work->recipe, found.answer, session,
                        .has_frames = all->has_streams};

        pthread_mutex_lock(&all->lock);
        while (all->reported != fed.turn)
            pthread_cond_wait(&all->turn_passed, &all->lock);
        if (!all->stopped)
            report(all, answered, &found, &shown);
        all->reported++;
        draw_progress(all);
        pthread_cond_broadcast(&all->turn_passed);
        pthread_mutex_unlock(&all->lock);

        list_free(&shown.saved);
        free(found.frame.bytes);
        pictures_free(&found.encoded);
        minfer_answer_free(found.answer);
    }
    return NULL;
}

static bool start_session(const batch *work, size_t threads, minfer_session **session) {
    char count[24];
    snprintf(count, sizeof count, "%zu", threads);
    return session_with(work->opened->model, "threads", count, session) &&
           inputs_bind_given(work->other_inputs, *session);
}

bool run_batch(const batch *work) {
    const size_t total = work->photos->count, threads = minfer_thread_count(work->opened->session);
    bool has_streams = false;
    for (size_t i = 0; i < total; i++)
        has_streams |= work->photos->items[i].is_stream;
    const size_t most = has_streams || total > MAX_WORKERS ? MAX_WORKERS : total;
    const size_t count = threads < most ? threads : most;
    worker_pool all = {.work = work,
                       .feed_lock = PTHREAD_MUTEX_INITIALIZER,
                       .feed = {work->photos},
                       .has_streams = has_streams,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .turn_passed = PTHREAD_COND_INITIALIZER,
                       .shows_progress = os_is_terminal(stderr),
                       .shares_terminal = !is_file("/dev/stdout"),
                       .started = now()};
    worker workers[MAX_WORKERS] = {0};
    bool ok = !has_streams || inputs_bind_given(work->other_inputs, work->opened->session);
    for (size_t i = 0; ok && i < count; i++) {
        workers[i].all = &all;
        ok = start_session(work, (threads + i) / count, &workers[i].session);
    }
    if (!ok)
        note("%s", failure());
    /* If a thread cannot be started, the other workers take its photos. */
    for (worker *other = workers + 1; ok && other < workers + count; other++)
        other->is_running = pthread_create(&other->thread, NULL, work_through, other) == 0;
    if (ok && count > 0)
        work_through(&workers[0]);
    for (size_t i = 0; i < count; i++) {
        if (workers[i].is_running)
            pthread_join(workers[i].thread, NULL);
        minfer_session_free(workers[i].session);
    }
    erase_progress(&all);
    feed_free(&all.feed);
    if (all.failed > 0 && all.reported > 1 && !all.stopped)
        note("%zu of %zu images failed", all.failed, all.reported);
    return ok && all.failed == 0;
}
