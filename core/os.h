/* Everything that the library asks of the operating system. core/os has a file for each system, and
 * posix.c for what several share; cmake/systems says which of them a system takes. No other file of
 * the library makes a system call, or asks which system it is on. */
#ifndef MF_CORE_OS_H
#define MF_CORE_OS_H

#include "core/error.h"
#include "core/sizes.h"

#include <stdatomic.h>

/* ---- Time ---- */

/* On a clock that never goes back. */
double mf_seconds(void);

/* ---- Memory ---- */

enum {
    MF_HUGE_PAGE = 2 << 20
};

/* Fresh pages, or null. */
void *mf_os_map(size_t bytes);
/* Takes the pages of mf_os_map or of mf_os_map_file. */
void mf_os_unmap(const void *start, size_t bytes);
void mf_os_prefer_huge_pages(void *start, size_t bytes);
/* Gives back the whole pages in a range. They stay mapped: those of a file are read again at their
 * next use, and any others lose their contents. */
void mf_os_discard(const void *start, size_t bytes);
size_t mf_os_page_bytes(void);

/* ---- Files ----
 *
 * Paths are UTF-8. */

/* Whether a backslash separates names too, and paths can name drives and devices. */
extern const bool mf_os_has_windows_paths;

/* Maps a regular file for reading. An empty one needs no unmapping. */
minfer_status mf_os_map_file(const char *path, const void **bytes, size_t *size);
/* The absolute path of a file that exists, with every link followed and with forward slashes. The
 * caller calls free(). */
minfer_status mf_os_real_path(const char *path, char **real);

/* ---- Shared libraries ---- */

/* Loads a library for good. `name` has no prefix or suffix: "minfer_opencl". It is looked for
 * beside the library or program that holds minfer's code, then in ../lib from there, and then
 * wherever the system looks. Fails with MINFER_ERROR_UNSUPPORTED, and the loader's reason. */
minfer_status mf_os_load_library(const char *name, void **library);
/* Null if the library has no such symbol. */
void *mf_os_find_symbol(void *library, const char *name);

/* ---- Threads ---- */

enum {
    MF_NO_CPU = -1
};

/* Starts a detached thread that takes no signals, and may use any of the process's CPUs. */
bool mf_os_start_thread(void *(*start)(void *argument), void *argument);
/* Sleeps while the word has this value, until mf_os_wake. It may also return for no reason. */
void mf_os_wait(atomic_uint *word, unsigned value);
void mf_os_wake(atomic_uint *word, size_t threads);
void mf_os_yield(void);
/* The logical CPU that the calling thread is on. Only Linux tells; the others give MF_NO_CPU. */
int mf_os_current_cpu(void);
/* If the calling thread is on this CPU and may use another, it moves there. Afterwards it may use
 * the same CPUs as before. */
void mf_os_leave_cpu(int cpu);
/* Has the function called in the child of each later fork. */
void mf_os_at_fork(void (*in_child)(void));

/* Calls the function unless a call with the same flag, which starts at zero, has done so. Returns
 * when that call has. */
typedef intptr_t mf_once_flag;
void mf_once(mf_once_flag *flag, void (*function)(void));

/* ---- The machine, and the share of it that this process has ----
 *
 * `root` is where the system's own files, such as /proc, are looked for. It is "" outside tests. */

enum {
    MF_MAX_CPUS = 1024
};

typedef struct mf_cpus {
    bool has[MF_MAX_CPUS];
} mf_cpus;

/* Adds the logical CPUs that the calling thread may run on. */
void mf_os_add_allowed_cpus(mf_cpus *cpus);
/* The physical cores that these CPUs belong to. On Apple silicon, only the performance cores. */
size_t mf_os_count_cores(const char *root, const mf_cpus *cpus);
/* The CPUs' worth of time, rounded up, that a container allows; SIZE_MAX if there is no limit. */
size_t mf_os_cpu_quota(const char *root);
/* The installed memory, or a container's limit if that is lower. */
size_t mf_os_memory_limit(const char *root);
/* Of one core; zero if it is not known. */
size_t mf_os_l2_bytes(void);

#if defined(__x86_64__)

/* Whether the system would let the process use AMX's tiles. Asking changes nothing. */
bool mf_os_offers_amx(void);
/* Obtains that permission. From then on, the process's signal stacks must have room for the tiles.
 */
bool mf_os_request_amx(void);

#elif defined(__aarch64__)

typedef struct mf_arm_features {
    bool fp16, dotprod, i8mm, bf16;
} mf_arm_features;

mf_arm_features mf_os_arm_features(void);

#endif

#endif
