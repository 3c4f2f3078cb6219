/* What the surrounding process allows the library. */
#ifndef MF_CORE_PROCESS_H
#define MF_CORE_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

/* The CPUs, rounded up, and the bytes that the cgroup allows, or SIZE_MAX. /proc and /sys are
 * looked for under `root`, which is "" outside tests. */
size_t mf_cpu_quota(const char *root);
size_t mf_memory_quota(const char *root);

/* Whether this thread came through a fork that left other threads behind. */
bool mf_lost_its_threads(void);

#endif
