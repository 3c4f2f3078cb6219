/* How many CPUs, and how much memory, this process may use. */
#include "core/memory.h"
#include "core/team.h"

#include <fcntl.h>
#include <limits.h>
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

static size_t cpus_in_quota(long quota, long period) {
    return quota > 0 && period > 0 ? mf_divide_up((size_t)quota, (size_t)period) : SIZE_MAX;
}

/* "QUOTA PERIOD", or "max PERIOD". */
static size_t parse_cpus(const char *text) {
    char *period;
    const long quota = strtol(text, &period, 10);
    return cpus_in_quota(quota, strtol(period, NULL, 10));
}

/* A number, or "max". */
static size_t parse_bytes(const char *text) {
    const size_t bytes = strtoull(text, NULL, 10);
    return bytes > 0 ? bytes : SIZE_MAX;
}

/* The tightest limit in the files of that name, from this process's group up to the root. */
static size_t cgroup2_limit(const char *name, size_t (*parse)(const char *text)) {
    static const char root[] = "/sys/fs/cgroup";
    char text[2048], folder[PATH_MAX];
    const char *line = strstr(read_text("/proc/self", "cgroup", text, sizeof text), "0::/");
    const char *group = line ? line + strlen("0::") : "";
    snprintf(folder, sizeof folder, "%s%.*s", root, (int)strcspn(group, "\n"), group);
    size_t limit = SIZE_MAX;
    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
        limit = mf_min(limit, parse(read_text(folder, name, text, sizeof text)));
    return limit;
}

static size_t cgroup1_cpus(void) {
    static const char folder[] = "/sys/fs/cgroup/cpu";
    char text[32];
    const long quota = strtol(read_text(folder, "cpu.cfs_quota_us", text, sizeof text), NULL, 10);
    const long period = strtol(read_text(folder, "cpu.cfs_period_us", text, sizeof text), NULL, 10);
    return cpus_in_quota(quota, period);
}

size_t mf_default_threads(void) {
    cpu_set_t allowed;
    const size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? (size_t)CPU_COUNT(&allowed)
                            : MF_MAX_THREADS;
    return mf_min(cpus, mf_min(cgroup2_limit("cpu.max", parse_cpus), cgroup1_cpus()));
}

size_t mf_default_memory(void) {
    char text[32];
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t cgroup1 =
        parse_bytes(read_text("/sys/fs/cgroup/memory", "memory.limit_in_bytes", text, sizeof text));
    return mf_min(installed, mf_min(cgroup2_limit("memory.max", parse_bytes), cgroup1));
}
