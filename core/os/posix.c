/* The part of core/os.h that Linux, Android and macOS share. */
#include "core/os/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double mf_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* ---- Memory ---- */

void *mf_os_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void mf_os_unmap(const void *start, size_t bytes) {
    munmap((void *)start, bytes);
}

void mf_os_discard(const void *start, size_t bytes) {
    const size_t page = mf_os_page_bytes(), skipped = -(uintptr_t)start % page;
    if (bytes >= skipped + page)
        madvise((char *)start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

size_t mf_os_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* ---- Files ---- */

const bool mf_os_has_windows_paths = false;

static minfer_status file_failure(void) {
    return MF_FAIL(errno == ENOMEM ? MINFER_ERROR_MEMORY : MINFER_ERROR_FILE, "%s",
                   strerror(errno));
}

static minfer_status map_open_file(int file, const void **bytes, size_t *size) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return file_failure();
    if (!S_ISREG(facts.st_mode))
        return MF_FAIL(MINFER_ERROR_FILE, "it is %s",
                       S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    if (facts.st_size > PTRDIFF_MAX)
        return MF_FAIL(MINFER_ERROR_MEMORY, "it is too large for a 32-bit address space");
    *size = (size_t)facts.st_size;
    *bytes = *size > 0 ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (*bytes == MAP_FAILED)
        return MF_FAIL(MINFER_ERROR_FILE, "the file cannot be mapped: %s", strerror(errno));
    return MINFER_OK;
}

minfer_status mf_os_map_file(const char *path, const void **bytes, size_t *size) {
    /* Opening a pipe would wait for a writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return file_failure();
    const minfer_status status = map_open_file(file, bytes, size);
    close(file);
    return status;
}

minfer_status mf_os_real_path(const char *path, char **real) {
    *real = realpath(path, NULL);
    return *real ? MINFER_OK : file_failure();
}

/* ---- Threads ---- */

typedef struct thread_call {
    void *(*start)(void *argument);
    void *argument;
} thread_call;

static void *enter_thread(void *allocated) {
    const thread_call call = *(const thread_call *)allocated;
    free(allocated);
    mf_posix_place_thread();
    return call.start(call.argument);
}

bool mf_os_start_thread(void *(*start)(void *argument), void *argument) {
    if (!MF_STARTS_THREADS) /* so that a static program does not link pthread_create */
        return false;
    thread_call *call = malloc(sizeof *call);
    if (!call)
        return false;
    *call = (thread_call){start, argument};
    /* Crash handlers and profilers must still hear from the thread that a signal is about. */
    sigset_t blocked, callers;
    sigfillset(&blocked);
    const int own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF};
    for (size_t i = 0; i < MF_COUNT_OF(own); i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    pthread_t thread;
    const bool started = pthread_create(&thread, NULL, enter_thread, call) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (started)
        pthread_detach(thread);
    else
        free(call);
    return started;
}

void mf_os_yield(void) {
    sched_yield();
}

void mf_os_at_fork(void (*in_child)(void)) {
    pthread_atfork(NULL, NULL, in_child);
}
