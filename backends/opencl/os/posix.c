/* What the back end needs of Linux, Android and macOS. */
#include "backends/opencl/opencl.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool mf_cl_user_caches(char *path, size_t capacity) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        return (size_t)snprintf(path, capacity, "%s", caches) < capacity;
    return home && *home == '/' && (size_t)snprintf(path, capacity, "%s/.cache", home) < capacity;
}

void mf_cl_make_folder(const char *path) {
    mkdir(path, S_IRWXU);
}

unsigned long mf_cl_process_id(void) {
    return (unsigned long)getpid();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void mf_cl_lock(void) {
    pthread_mutex_lock(&lock);
}

void mf_cl_unlock(void) {
    pthread_mutex_unlock(&lock);
}
