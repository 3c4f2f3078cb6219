/* core/os.h on Windows, except the files and libraries, which are in windows_files.c. */
#include "core/os.h"

#include <process.h>
#include <stdlib.h>
#include <windows.h>

double mf_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

/* ---- Memory ---- */

enum {
    PAGE_BYTES = 4096
};

void *mf_os_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

static bool is_view_of_file(const void *start) {
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery(start, &region, sizeof region) && region.Type == MEM_MAPPED;
}

void mf_os_unmap(const void *start, size_t bytes) {
    (void)bytes;
    if (is_view_of_file(start))
        UnmapViewOfFile(start);
    else
        VirtualFree((void *)start, 0, MEM_RELEASE);
}

/* Large pages need a privilege that few accounts have, and can never be discarded. */
void mf_os_prefer_huge_pages(void *start, size_t bytes) {
    (void)start, (void)bytes;
}

void mf_os_discard(const void *start, size_t bytes) {
    const size_t skipped = -(uintptr_t)start % PAGE_BYTES;
    if (bytes < skipped + PAGE_BYTES)
        return;
    void *first = (char *)start + skipped;
    const size_t whole = (bytes - skipped) / PAGE_BYTES * PAGE_BYTES;
    if (!is_view_of_file(first))
        VirtualAlloc(first, whole, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(first, whole); /* for pages that are not locked: leave the working set */
}

size_t mf_os_page_bytes(void) {
    return PAGE_BYTES;
}

/* ---- Threads ---- */

typedef struct thread_call {
    void *(*start)(void *argument);
    void *argument;
} thread_call;

static unsigned __stdcall enter_thread(void *allocated) {
    const thread_call call = *(const thread_call *)allocated;
    free(allocated);
    call.start(call.argument);
    return 0;
}

bool mf_os_start_thread(void *(*start)(void *argument), void *argument) {
    thread_call *call = MF_STARTS_THREADS ? malloc(sizeof *call) : NULL;
    if (!call)
        return false;
    *call = (thread_call){start, argument};
    /* The workers outlive a run, so unloading their code, as FreeLibrary would, is never safe. */
    HMODULE own;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const void *)&mf_os_has_windows_paths, &own);
    const HANDLE thread = (HANDLE)_beginthreadex(NULL, 0, enter_thread, call, 0, NULL);
    if (thread)
        CloseHandle(thread);
    else
        free(call);
    return thread != NULL;
}

void mf_os_wait(atomic_uint *word, unsigned value) {
    WaitOnAddress((void *)word, &value, sizeof value, INFINITE);
}

/* A team is small, so more than this many means all. */
void mf_os_wake(atomic_uint *word, size_t threads) {
    enum {
        MOST_ONE_BY_ONE = 64
    };
    if (threads > MOST_ONE_BY_ONE)
        WakeByAddressAll((void *)word);
    for (size_t i = 0; threads <= MOST_ONE_BY_ONE && i < threads; i++)
        WakeByAddressSingle((void *)word);
}

void mf_os_yield(void) {
    SwitchToThread();
}

int mf_os_current_cpu(void) {
    return MF_NO_CPU;
}

void mf_os_leave_cpu(int cpu) {
    (void)cpu;
}

/* There is no fork. */
void mf_os_at_fork(void (*in_child)(void)) {
    (void)in_child;
}

static BOOL CALLBACK call_once(INIT_ONCE *flag, void *function, void **result) {
    (void)flag, (void)result;
    (*(void (**)(void))function)();
    return TRUE;
}

void mf_once(mf_once_flag *flag, void (*function)(void)) {
    _Static_assert(sizeof(INIT_ONCE) == sizeof *flag, "the flag is the system's");
    InitOnceExecuteOnce((INIT_ONCE *)flag, call_once, &function, NULL);
}

/* ---- The machine ----
 *
 * Windows divides more than 64 CPUs into groups. Only the calling thread's group is counted. */

enum {
    CPUS_IN_GROUP = 64,
    /* Each CPU may bring a core and three caches; the rest are packages and nodes. */
    MAX_PARTS = 6 * CPUS_IN_GROUP
};

void mf_os_add_allowed_cpus(mf_cpus *cpus) {
    GROUP_AFFINITY allowed;
    const bool known = GetThreadGroupAffinity(GetCurrentThread(), &allowed);
    for (size_t cpu = 0; cpu < CPUS_IN_GROUP; cpu++)
        cpus->has[cpu] |= known ? allowed.Mask >> cpu & 1 : cpu == 0;
}

/* Lists the cores and caches, each with a mask of its CPUs, and gives their number. */
static size_t list_parts(SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[MAX_PARTS]) {
    DWORD bytes = MAX_PARTS * sizeof *parts;
    return GetLogicalProcessorInformation(parts, &bytes) ? bytes / sizeof *parts : 0;
}

size_t mf_os_count_cores(const char *root, const mf_cpus *cpus) {
    (void)root;
    uint64_t wanted = 0;
    for (size_t cpu = 0; cpu < CPUS_IN_GROUP; cpu++)
        wanted |= (uint64_t)cpus->has[cpu] << cpu;
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[MAX_PARTS];
    size_t cores = 0;
    for (size_t i = list_parts(parts); i-- > 0;)
        cores += parts[i].Relationship == RelationProcessorCore && parts[i].ProcessorMask & wanted;
    return cores;
}

/* A container's limits are those of the process's job. */
size_t mf_os_cpu_quota(const char *root) {
    (void)root;
    enum {
        CAPPED = 0x1 | 0x4,   /* JOB_OBJECT_CPU_RATE_CONTROL_ENABLE and _HARD_CAP */
        WHOLE_MACHINE = 10000 /* the rate's unit */
    };
    struct {
        DWORD flags, rate;
    } control; /* JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, which older headers lack */
    if (!QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &control,
                                   sizeof control, NULL) ||
        (control.flags & CAPPED) != CAPPED)
        return SIZE_MAX;
    return mf_divide_up((size_t)control.rate * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS),
                        WHOLE_MACHINE);
}

size_t mf_os_memory_limit(const char *root) {
    (void)root;
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    size_t limit = GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : SIZE_MAX;
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job;
    if (!QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL))
        return limit;
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY)
        limit = mf_min(limit, job.JobMemoryLimit);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
        limit = mf_min(limit, job.ProcessMemoryLimit);
    return limit;
}

size_t mf_os_l2_bytes(void) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[MAX_PARTS];
    for (size_t i = 0, count = list_parts(parts); i < count; i++)
        if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2)
            return parts[i].Cache.Size;
    return 0;
}

bool mf_os_offers_amx(void) {
    enum {
        TILE_DATA = 18 /* the tile registers' number among the processor's states */
    };
    return GetEnabledXStateFeatures() >> TILE_DATA & 1;
}

/* A thread is given the tiles when it first uses them. */
bool mf_os_request_amx(void) {
    return true;
}
