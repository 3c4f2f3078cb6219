/* What the back end needs of Windows. Paths stay in the C library's code page throughout. */
#include "backends/opencl/opencl.h"

#include <direct.h>
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

bool mf_cl_user_caches(char *path, size_t capacity) {
    const char *caches = getenv("LOCALAPPDATA");
    return caches && *caches && (size_t)snprintf(path, capacity, "%s", caches) < capacity;
}

void mf_cl_make_folder(const char *path) {
    _mkdir(path);
}

unsigned long mf_cl_process_id(void) {
    return (unsigned long)_getpid();
}

static SRWLOCK lock = SRWLOCK_INIT;

void mf_cl_lock(void) {
    AcquireSRWLockExclusive(&lock);
}

void mf_cl_unlock(void) {
    ReleaseSRWLockExclusive(&lock);
}
