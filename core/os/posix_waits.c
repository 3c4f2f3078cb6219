/* mf_os_wait and mf_os_wake from a mutex and condition variables, for a system that has no futex or
 * keeps it private, as macOS does before 14.4. */
#include "core/os.h"

#include <pthread.h>

/* Lies on the sleeping thread's stack. */
typedef struct sleeper {
    struct sleeper *next;
    const atomic_uint *word; /* null once it has been woken, and taken off the list */
    pthread_cond_t woken;
} sleeper;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sleeper *sleepers;

static void forget_sleepers(void) {
    pthread_mutex_init(&lock, NULL);
    sleepers = NULL;
}

static void prepare_for_fork(void) {
    mf_os_at_fork(forget_sleepers);
}

static void take_lock(void) {
    static mf_once_flag prepared;
    mf_once(&prepared, prepare_for_fork);
    pthread_mutex_lock(&lock);
}

void mf_os_wait(atomic_uint *word, unsigned value) {
    take_lock();
    sleeper self = {sleepers, word, PTHREAD_COND_INITIALIZER};
    if (atomic_load(word) == value) {
        sleepers = &self;
        while (self.word)
            pthread_cond_wait(&self.woken, &lock);
    }
    pthread_mutex_unlock(&lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the waker has unlinked it */
    pthread_cond_destroy(&self.woken);
}

void mf_os_wake(atomic_uint *word, size_t threads) {
    take_lock();
    for (sleeper **link = &sleepers; *link && threads > 0;) {
        sleeper *one = *link;
        if (one->word != word) {
            link = &one->next;
            continue;
        }
        *link = one->next;
        one->word = NULL;
        pthread_cond_signal(&one->woken);
        threads--;
    }
    pthread_mutex_unlock(&lock);
}
