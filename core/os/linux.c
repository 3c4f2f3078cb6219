/* core/os.h on Linux and Android, with posix.c. */
#include "core/os/posix.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- Memory ---- */

void mf_os_prefer_huge_pages(void *start, size_t bytes) {
    madvise(start, bytes, MADV_HUGEPAGE);
}

/* ---- Shared libraries ---- */

const char mf_posix_library_suffix[] = ".so";

/* For the program itself, dladdr gives the name that it was called by, which need not be a path. */
const char *mf_posix_own_module(void) {
    Dl_info own, program;
    if (!dladdr(mf_posix_library_suffix, &own))
        return NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address of the program's headers */
    const bool known = dladdr((const void *)getauxval(AT_PHDR), &program);
    return known && program.dli_fbase == own.dli_fbase ? "/proc/self/exe" : own.dli_fname;
}

/* ---- Threads ---- */

/* Not every C library ships the kernel's header for futex(2). */
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129
};

/* A new thread inherits its creator's CPUs, but workers serve every thread of the process: one
 * caller that is pinned must not confine them. So it gets the main thread's CPUs too. */
void mf_posix_place_thread(void) {
    cpu_set_t own, mains;
    if (sched_getaffinity(0, sizeof own, &own) != 0 ||
        sched_getaffinity(getpid(), sizeof mains, &mains) != 0 || CPU_EQUAL(&own, &mains))
        return;
    CPU_OR(&own, &own, &mains);
    sched_setaffinity(0, sizeof own, &own);
}

int mf_os_current_cpu(void) {
    return sched_getcpu();
}

static bool has_mask(const cpu_set_t *expected) {
    cpu_set_t mask;
    return sched_getaffinity(0, sizeof mask, &mask) == 0 && CPU_EQUAL(&mask, expected);
}

/* Linux moves a thread at once when its mask no longer has the CPU that it is on. A seccomp filter
 * may kill the process for setting a mask, so under one the thread stays. */
void mf_os_leave_cpu(int cpu) {
    cpu_set_t allowed, mask;
    if (cpu == MF_NO_CPU || cpu != sched_getcpu() || prctl(PR_GET_SECCOMP) != 0 ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    mask = allowed;
    CPU_CLR(cpu, &mask);
    /* The move may wait for the other CPU. If the app sets a mask meanwhile, that one stays. */
    if (sched_setaffinity(0, sizeof mask, &mask) != 0 || !has_mask(&mask))
        return;
    /* `allowed` lacks the CPUs that are offline, or outside the container for now. A thread that
     * had no limit of its own gets none, so that it can still use those when they come. */
    memset(&mask, UINT8_MAX, sizeof mask);
    sched_setaffinity(0, sizeof mask, &mask);
    if (!has_mask(&allowed))
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void mf_os_wait(atomic_uint *word, unsigned value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

void mf_os_wake(atomic_uint *word, size_t threads) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, (int)mf_min(threads, INT_MAX));
}

void mf_once(mf_once_flag *flag, void (*function)(void)) {
    _Static_assert(sizeof(pthread_once_t) <= sizeof *flag && PTHREAD_ONCE_INIT == 0, "it fits");
    pthread_once((pthread_once_t *)flag, function);
}

/* ---- The machine ---- */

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

void mf_os_add_allowed_cpus(mf_cpus *cpus) {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (size_t cpu = 0; cpu < MF_MAX_CPUS; cpu++)
        cpus->has[cpu] |= !known || CPU_ISSET(cpu, &allowed);
}

/* A core goes by the first of its hardware threads, with which each one's list of siblings starts.
 */
size_t mf_os_count_cores(const char *root, const mf_cpus *cpus) {
    mf_cpus seen = {0};
    size_t cores = 0;
    for (size_t cpu = 0; cpu < MF_MAX_CPUS; cpu++) {
        if (!cpus->has[cpu])
            continue;
        char name[80], text[16];
        snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 cpu);
        const size_t core =
            *read_text(root, name, text, sizeof text) ? strtoul(text, NULL, 10) % MF_MAX_CPUS : cpu;
        cores += !seen.has[core];
        seen.has[core] = true;
    }
    return cores;
}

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
    const size_t bytes = mf_limit_size(strtoull(text, NULL, 10));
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

size_t mf_os_cpu_quota(const char *root) {
    return cgroup_limit(root, "cpu", read_cpus);
}

size_t mf_os_memory_limit(const char *root) {
    const size_t installed = mf_limit_size((uint64_t)sysconf(_SC_PHYS_PAGES) * mf_os_page_bytes());
    return mf_min(installed, cgroup_limit(root, "memory", read_bytes));
}

size_t mf_os_l2_bytes(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    return (size_t)mf_clamp(sysconf(_SC_LEVEL2_CACHE_SIZE), 0, INT32_MAX);
#else /* musl */
    char text[16]; /* "512K" */
    read_text("/sys/devices/system/cpu/cpu0", "cache/index2/size", text, sizeof text);
    return strtoul(text, NULL, 10) << 10;
#endif
}

/* The kernel's numbers below are spelled out because older C libraries do not name them. */

#if defined(__x86_64__)

enum {
    GET_SUPPORTED_STATE = 0x1021, /* ARCH_GET_XCOMP_SUPP */
    REQUEST_STATE = 0x1023,       /* ARCH_REQ_XCOMP_PERM */
    TILE_DATA = 18,               /* the tile registers' number among the processor's states */
};

bool mf_os_offers_amx(void) {
    uint64_t states = 0;
    return syscall(SYS_arch_prctl, GET_SUPPORTED_STATE, &states) == 0 && (states >> TILE_DATA & 1);
}

bool mf_os_request_amx(void) {
    return syscall(SYS_arch_prctl, REQUEST_STATE, TILE_DATA) == 0;
}

#elif defined(__aarch64__)

mf_arm_features mf_os_arm_features(void) {
    const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
    return (mf_arm_features){.fp16 = first >> 10 & 1,
                             .dotprod = first >> 20 & 1,
                             .i8mm = second >> 13 & 1,
                             .bf16 = second >> 14 & 1};
}

#endif
