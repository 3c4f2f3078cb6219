/* The CPUs and the memory that this process may use, and whether it was forked. */
#include "core/process.h"

#include "core/memory.h"
#include "core/team.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The start of a file as a string; empty if it cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t capacity) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

/* ---- Limits ---- */

/* Reads one group's limit, which is SIZE_MAX if it has none. */
typedef size_t limit_reader(const char *folder, bool version2);

/* Version 2 of cgroups has "QUOTA PERIOD" in one file, and version 1 a file for each. */
static size_t read_cpus(const char *folder, bool version2) {
    char text[64], *rest;
    read_text(folder, version2 ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    const long quota = strtol(text, &rest, 10);
    if (quota <= 0)
        return SIZE_MAX;
    if (!version2)
        rest = read_text(folder, "cpu.cfs_period_us", text, sizeof text);
    const long period = strtol(rest, NULL, 10);
    return period > 0 ? mf_divide_up((size_t)quota, (size_t)period) : SIZE_MAX;
}

static size_t read_bytes(const char *folder, bool version2) {
    char text[32];
    read_text(folder, version2 ? "memory.max" : "memory.limit_in_bytes", text, sizeof text);
    const size_t bytes = strtoull(text, NULL, 10);
    return bytes > 0 ? bytes : SIZE_MAX;
}

/* The tightest limit from the group up to the top, which is all that some containers see. */
static size_t limit_of_lineage(const char *root, const char *mount, const char *group,
                               limit_reader *reader) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, *mount ? "/" : "", mount);
    const size_t top = strlen(folder);
    snprintf(folder + top, sizeof folder - top, "%s", group);
    size_t limit = SIZE_MAX;
    for (; strlen(folder) >= top; *strrchr(folder, '/') = '\0')
        limit = mf_min(limit, reader(folder, *mount == '\0'));
    return limit;
}

static size_t cgroup_limit(const char *root, const char *controller, limit_reader *reader) {
    char text[4096], *rest = read_text(root, "proc/self/cgroup", text, sizeof text);
    size_t limit = SIZE_MAX;
    /* Each line is "NUMBER:CONTROLLER,...:/GROUP", with no controllers for version 2. */
    for (char *group; (group = strsep(&rest, "\n"));) {
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (*name == '\0' || strcmp(name, controller) == 0)
                limit = mf_min(limit, limit_of_lineage(root, name, group, reader));
    }
    return limit;
}

size_t mf_cpu_quota(const char *root) {
    return cgroup_limit(root, "cpu", read_cpus);
}

size_t mf_memory_quota(const char *root) {
    return cgroup_limit(root, "memory", read_bytes);
}

size_t mf_default_threads(void) {
    cpu_set_t allowed;
    const size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? (size_t)CPU_COUNT(&allowed)
                            : MF_MAX_THREADS;
    return mf_min(cpus, mf_cpu_quota(""));
}

size_t mf_default_memory(void) {
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return mf_min(installed, mf_memory_quota(""));
}

/* ---- Forks ---- */

/* glibc clears this when the process starts its first thread. Other C libraries lack it. */
extern char __libc_single_threaded __attribute__((weak));

static bool forked_from_threads;

static void note_fork(void) {
    forked_from_threads = !&__libc_single_threaded || !__libc_single_threaded;
}

/* The kernel's PF_FORKNOEXEC, in the seventh field after the program's name. */
static bool is_forked_copy(void) {
    enum {
        FLAGS_FIELD = 7,
        FORKED_WITHOUT_EXEC = 0x40
    };
    char text[256];
    const char *field = strrchr(read_text("/proc/self", "stat", text, sizeof text), ')');
    for (int i = 0; field && i < FLAGS_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC);
}

/* The library may be loaded after the fork, as by a Python worker that imports it late. */
__attribute__((constructor)) static void watch_forks(void) {
    note_fork();
    forked_from_threads = forked_from_threads && is_forked_copy();
    pthread_atfork(NULL, NULL, note_fork);
}

bool mf_lost_its_threads(void) {
    return forked_from_threads && gettid() == getpid();
}
