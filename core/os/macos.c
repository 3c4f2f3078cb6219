/* core/os.h on macOS, with the posix files. */
#include "core/os/posix.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/sysctl.h>

/* The system has no huge pages to ask for; its ordinary ones have 16 KB. */
void mf_os_prefer_huge_pages(void *start, size_t bytes) {
    (void)start, (void)bytes;
}

/* ---- Shared libraries ---- */

const char mf_posix_library_suffix[] = ".dylib";

const char *mf_posix_own_module(void) {
    Dl_info own;
    return dladdr(mf_posix_library_suffix, &own) ? own.dli_fname : NULL;
}

/* ---- Threads ---- */

/* Threads cannot be pinned. Their class of service is what gets them the performance cores.
 *
 * The workers outlive a run, so unloading their code is never safe. The library has thread-local
 * variables, and dlclose leaves such a one loaded. */
void mf_posix_place_thread(void) {
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0);
}

/* pthread_once_t does not start as zeros here, and dispatch_once must not be used after a fork. */
void mf_once(mf_once_flag *flag, void (*function)(void)) {
    enum {
        NOT_CALLED,
        RUNNING,
        RETURNED
    };
    _Atomic mf_once_flag *state = (_Atomic mf_once_flag *)flag;
    if (*state == NOT_CALLED &&
        atomic_compare_exchange_strong(state, &(mf_once_flag){NOT_CALLED}, RUNNING)) {
        function();
        *state = RETURNED;
    }
    while (*state != RETURNED)
        mf_os_yield();
}

int mf_os_current_cpu(void) {
    return MF_NO_CPU;
}

void mf_os_leave_cpu(int cpu) {
    (void)cpu;
}

/* ---- The machine ---- */

/* Zero if this release of the system does not know the name. A value of 32 bits fills the low half.
 */
static size_t read_number(const char *name) {
    uint64_t value = 0;
    return sysctlbyname(name, &value, &(size_t){sizeof value}, NULL, 0) == 0 ? value : 0;
}

void mf_os_add_allowed_cpus(mf_cpus *cpus) {
    const size_t count = mf_min(read_number("hw.logicalcpu"), MF_MAX_CPUS);
    for (size_t cpu = 0; cpu < count; cpu++)
        cpus->has[cpu] = true;
}

/* Level 0 is the fastest kind of core. A step would wait for its part on an efficiency core. */
size_t mf_os_count_cores(const char *root, const mf_cpus *cpus) {
    (void)root, (void)cpus;
    const size_t fast = read_number("hw.perflevel0.physicalcpu");
    return fast > 0 ? fast : read_number("hw.physicalcpu");
}

size_t mf_os_cpu_quota(const char *root) {
    (void)root;
    return SIZE_MAX;
}

size_t mf_os_memory_limit(const char *root) {
    (void)root;
    const size_t installed = read_number("hw.memsize");
    return installed > 0 ? installed : SIZE_MAX;
}

/* A cluster of cores shares its L2. */
size_t mf_os_l2_bytes(void) {
    const size_t sharers = read_number("hw.perflevel0.cpusperl2");
    return sharers > 0 ? read_number("hw.perflevel0.l2cachesize") / sharers : 0;
}

#if defined(__x86_64__)

/* No Mac has Intel's AMX. */
bool mf_os_offers_amx(void) {
    return false;
}

bool mf_os_request_amx(void) {
    return false;
}

#elif defined(__aarch64__)

mf_arm_features mf_os_arm_features(void) {
    return (mf_arm_features){.fp16 = read_number("hw.optional.arm.FEAT_FP16"),
                             .dotprod = read_number("hw.optional.arm.FEAT_DotProd"),
                             .i8mm = read_number("hw.optional.arm.FEAT_I8MM"),
                             .bf16 = read_number("hw.optional.arm.FEAT_BF16")};
}

#endif
