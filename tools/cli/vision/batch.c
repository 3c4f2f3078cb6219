/* Answers for a list of photos. Each worker takes a photo all the way on a session of its own, so
 * one decodes while another infers, and none holds more than one photo. They report in turn. */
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
    atomic_size_t taken;
    atomic_bool stopped;

    pthread_mutex_t lock; /* guards the output, and what follows */
    pthread_cond_t turn_passed;
    size_t reported, failed;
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
    if (!all->shows_progress || (all->bar_is_drawn && now() < all->drawn + seconds_between_redraws))
        return;
    char bar[PROGRESS_CELLS + 1] = "";
    for (size_t i = 0; i < PROGRESS_CELLS; i++)
        bar[i] = i * total < all->reported * PROGRESS_CELLS ? '#' : '.';
    all->drawn = now();
    const double rate = (double)all->reported / (all->drawn - all->started);
    fprintf(stderr, "\r[%s] %zu/%zu, %.1f a second, %.0f s left\033[K", bar, all->reported, total,
            rate, (double)(total - all->reported) / rate);
    all->bar_is_drawn = true;
}

static bool answer_photo(const worker *self, const photo *source, minfer_answer **answer,
                         pictures *encoded) {
    const batch *work = self->all->work;
    char *bytes;
    size_t size;
    if (!photo_read(source, &bytes, &size))
        return false;
    minfer_frame *frame;
    const bool ok =
        image_succeeded(minfer_frame_from_memory(work->recipe, bytes, size, &frame)) &&
        image_succeeded(minfer_frame_run(frame, self->session, answer)) &&
        (!work->saved->pictures ||
         pictures_encode(work->recipe, *answer, bytes, size, work->saved->cuts_out_masks, encoded));
    minfer_frame_free(frame);
    free(bytes);
    return ok || FAIL_IN(source->path);
}

/* A picture that cannot be saved stops the batch, as the next would fare no better. */
static void report(worker_pool *all, bool answered, const pictures *encoded, result *shown) {
    const batch *work = all->work;
    const bool saved = !answered || result_save(work->saved, encoded, shown);
    if (all->shares_terminal || !answered || !saved || !all->has_explained)
        erase_progress(all);
    if (answered && !all->has_explained)
        note("%s", minfer_recipe_summary(work->recipe));
    shown->is_first = !all->has_explained;
    all->has_explained |= answered;
    if (answered)
        work->print(shown);
    if (!answered || !saved) {
        note("%s", failure());
        all->failed++;
    }
    if (fflush(stdout) != 0 || !saved)
        all->stopped = true;
}

static void *work_through(void *argument) {
    const worker *self = argument;
    worker_pool *all = self->all;
    const batch *work = all->work;
    for (size_t index; !all->stopped && (index = all->taken++) < work->photos->count;) {
        minfer_answer *answer = NULL;
        pictures encoded = {0};
        const photo *source = &work->photos->items[index];
        const bool answered = answer_photo(self, source, &answer, &encoded);
        result shown = {source, work->recipe, answer, self->session};

        pthread_mutex_lock(&all->lock);
        while (all->reported != index)
            pthread_cond_wait(&all->turn_passed, &all->lock);
        if (!all->stopped)
            report(all, answered, &encoded, &shown);
        all->reported++;
        draw_progress(all);
        pthread_cond_broadcast(&all->turn_passed);
        pthread_mutex_unlock(&all->lock);

        list_free(&shown.saved);
        pictures_free(&encoded);
        minfer_answer_free(answer);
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
    size_t count = threads < MAX_WORKERS ? threads : MAX_WORKERS;
    count = total < count ? total : count;
    worker_pool all = {.work = work,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .turn_passed = PTHREAD_COND_INITIALIZER,
                       .shows_progress = total > 1 && os_is_terminal(stderr),
                       .shares_terminal = !is_file("/dev/stdout"),
                       .started = now()};
    worker workers[MAX_WORKERS] = {0};
    bool ok = true;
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
    if (all.failed > 0 && total > 1 && !all.stopped)
        note("%zu of %zu images failed", all.failed, total);
    return ok && all.failed == 0;
}
