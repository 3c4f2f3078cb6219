/* core/os.h in WebAssembly: one thread, one block of memory that only grows, and files and a clock
 * that the host provides. bindings/javascript/minfer.mjs is such a host. */
#include "core/os.h"

#include <stdlib.h>
#include <string.h>

#define FROM_HOST(name) __attribute__((import_module("host"), import_name(name)))

FROM_HOST("seconds") double host_seconds(void);
/* Negative if there is no such file. */
FROM_HOST("fileSize") double host_file_size(const char *path);
FROM_HOST("readFile") void host_read_file(const char *path, void *to);

double mf_seconds(void) {
    return host_seconds();
}

/* ---- Memory ---- */

void *mf_os_map(size_t bytes) {
    return aligned_alloc(MF_CACHE_LINE, mf_round_up(bytes, MF_CACHE_LINE));
}

void mf_os_unmap(const void *start, size_t bytes) {
    (void)bytes;
    free((void *)start);
}

void mf_os_prefer_huge_pages(void *start, size_t bytes) {
    (void)start, (void)bytes;
}

void mf_os_discard(const void *start, size_t bytes) {
    (void)start, (void)bytes;
}

size_t mf_os_page_bytes(void) {
    return 64 << 10;
}

/* ---- Files ---- */

const bool mf_os_has_windows_paths = false;

minfer_status mf_os_map_file(const char *path, const void **bytes, size_t *size) {
    const double length = host_file_size(path);
    if (length < 0)
        return MF_FAIL(MINFER_ERROR_FILE, "the option externalData has no such file");
    *size = length <= PTRDIFF_MAX ? (size_t)length : 0;
    void *copy = *size > 0 ? mf_os_map(*size) : NULL;
    if (length > 0 && !copy)
        return MF_FAIL(MINFER_ERROR_MEMORY,
                       "a file of %.0f bytes is too large for a 32-bit address space", length);
    if (copy)
        host_read_file(path, copy);
    *bytes = copy ? copy : "";
    return MINFER_OK;
}

/* The host has no links. */
minfer_status mf_os_real_path(const char *path, char **real) {
    *real = strdup(path);
    return *real ? MINFER_OK : MF_NO_MEMORY();
}

/* ---- Shared libraries ---- */

minfer_status mf_os_load_library(const char *name, void **library) {
    *library = NULL;
    return MF_UNSUPPORTED("WebAssembly cannot load the library %s", name);
}

void *mf_os_find_symbol(void *library, const char *name) {
    (void)library, (void)name;
    return NULL;
}

/* ---- Threads ---- */

bool mf_os_start_thread(void *(*start)(void *argument), void *argument) {
    (void)start, (void)argument;
    return false;
}

void mf_os_wait(atomic_uint *word, unsigned value) {
    (void)word, (void)value;
}

void mf_os_wake(atomic_uint *word, size_t threads) {
    (void)word, (void)threads;
}

void mf_os_yield(void) {
}

int mf_os_current_cpu(void) {
    return MF_NO_CPU;
}

void mf_os_leave_cpu(int cpu) {
    (void)cpu;
}

void mf_os_at_fork(void (*in_child)(void)) {
    (void)in_child;
}

void mf_once(mf_once_flag *flag, void (*function)(void)) {
    if (!*flag)
        function();
    *flag = 1;
}

/* ---- The machine ---- */

void mf_os_add_allowed_cpus(mf_cpus *cpus) {
    cpus->has[0] = true;
}

size_t mf_os_count_cores(const char *root, const mf_cpus *cpus) {
    (void)root, (void)cpus;
    return 1;
}

size_t mf_os_cpu_quota(const char *root) {
    (void)root;
    return 1;
}

size_t mf_os_memory_limit(const char *root) {
    (void)root;
    return SIZE_MAX;
}

size_t mf_os_l2_bytes(void) {
    return 0;
}
