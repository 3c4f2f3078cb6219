/* The thread team leaves the process that it runs in as it found it. */
#include "core/os.h"
#include "tests/support/threads.h"

#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const mf_thread_pool OWN = {0};

static void count_in(mf_worker *worker, void *count) {
    mf_barrier(worker);
    atomic_fetch_add((atomic_int *)count, 1);
}

static int team_granted(size_t threads) {
    atomic_int count = 0;
    mf_parallel(OWN, threads, count_in, &count);
    return count;
}

TEST(an_idle_team_falls_asleep) {
    ck_assert_int_eq(team_granted(2), 2);
    /* A thread that spins takes some of every window, however busy the machine is. */
    bool asleep = false;
    for (int window = 0; window < 50 && !asleep; window++) {
        const clock_t before = clock();
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
        asleep = clock() - before < CLOCKS_PER_SEC / 500;
    }
    ck_assert(asleep);
}

static void read_affinity(mf_worker *worker, void *sets) {
    sched_getaffinity(0, sizeof(cpu_set_t), (cpu_set_t *)sets + worker->index);
}

TEST(no_thread_is_pinned) {
    cpu_set_t before, during[2];
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    mf_parallel(OWN, 2, read_affinity, during);
    for (size_t i = 0; i < 2; i++)
        ck_assert(CPU_EQUAL(&before, &during[i]));
}

/* A thread that may use one CPU stays there. Whether any other has moved cannot be told for sure,
 * since the system may move it back, but it does not do so every time. */
TEST_EACH(a_thread_that_leaves_a_cpu_may_still_use_the_same_ones, 2) {
    cpu_set_t all, before, after;
    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    before = all;
    if (_i == 1) {
        CPU_ZERO(&before);
        CPU_SET(mf_os_current_cpu(), &before);
        ck_assert_int_eq(sched_setaffinity(0, sizeof before, &before), 0);
    }
    int moves = 0;
    for (int i = 0; i < 20; i++) {
        const int cpu = mf_os_current_cpu();
        mf_os_leave_cpu(cpu);
        moves += mf_os_current_cpu() != cpu;
    }
    ck_assert_int_eq(sched_getaffinity(0, sizeof after, &after), 0);
    sched_setaffinity(0, sizeof all, &all);
    ck_assert(CPU_EQUAL(&before, &after));
    if (prctl(PR_GET_SECCOMP) == 0)
        ck_assert_int_eq(moves > 0, CPU_COUNT(&before) > 1);
}

typedef struct mover {
    atomic_bool has_moved, may_end;
} mover;

static void *leave_own_cpu(void *argument) {
    mover *state = argument;
    mf_os_leave_cpu(mf_os_current_cpu());
    state->has_moved = true;
    while (!state->may_end)
        sched_yield();
    return NULL;
}

/* Catches a thread as it leaves a CPU, and pins it to that one. Says whether the pin was lost. */
static bool loses_pin(const cpu_set_t *all) {
    mover state = {0};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, leave_own_cpu, &state), 0);
    cpu_set_t seen = *all, pin;
    while (!state.has_moved && CPU_EQUAL(&seen, all))
        pthread_getaffinity_np(thread, sizeof seen, &seen);
    CPU_XOR(&pin, all, &seen);
    const bool pinned = pthread_setaffinity_np(thread, sizeof pin, &pin) == 0; /* unless empty */
    while (!state.has_moved)
        sched_yield();
    pthread_getaffinity_np(thread, sizeof seen, &seen);
    state.may_end = true;
    pthread_join(thread, NULL);
    return pinned && !CPU_EQUAL(&seen, &pin);
}

/* Linux has no compare-and-swap for a mask, so one that is set just after the move can be lost. */
TEST(a_mask_that_the_app_sets_during_a_move_stays) {
    enum {
        TRIES = 40
    };
    cpu_set_t all;
    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    int lost = 0;
    for (int i = 0; i < TRIES; i++)
        lost += loses_pin(&all);
    ck_assert_int_lt(lost, TRIES / 2);
}

static bool keeps_denormals(void) {
    volatile float least = FLT_MIN;
    volatile float half = least / 2;
    return half > 0;
}

static void count_standard_modes(mf_worker *worker, void *count) {
    (void)worker;
    volatile float one = 1, tiny = 1e-20f;
    atomic_fetch_add((atomic_int *)count, !keeps_denormals() && one + tiny == one);
}

TEST(the_callers_floating_point_mode_is_neither_used_nor_changed) {
    atomic_int standard = 0;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    mf_parallel(OWN, 2, count_standard_modes, &standard);
    const int raised = fetestexcept(FE_ALL_EXCEPT);
    volatile float one = 1, tiny = 1e-20f;
    volatile const bool rounds_up = one + tiny > one;
    fesetround(FE_TONEAREST);
    ck_assert_int_eq(standard, 2);
    ck_assert_int_eq(raised, 0);
    ck_assert(rounds_up && keeps_denormals());
}

static void open_inner_team(mf_worker *worker, void *count) {
    (void)worker;
    atomic_fetch_add((atomic_int *)count, team_granted(3) >= 1);
}

TEST(a_team_opens_inside_a_job_of_another) {
    atomic_int finished = 0;
    mf_parallel(OWN, 2, open_inner_team, &finished);
    ck_assert_int_eq(finished, 2);
}

#ifdef _OPENMP
TEST(a_team_inside_the_apps_openmp_region_is_one_thread) {
    atomic_int workers = 0;
#pragma omp parallel num_threads(2)
    workers += team_granted(3);
    ck_assert_int_eq(workers, 2);
}
#endif

TEST(a_child_forked_after_a_run_gets_workers_of_its_own) {
    if (getenv("QEMU_CPU")) {
        skip_test("needs a real CPU: QEMU aborts when a forked child starts a thread");
        return;
    }
    ck_assert_int_eq(team_granted(2), 2);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(team_granted(3));
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status));
    ck_assert_int_eq(WEXITSTATUS(status), 3);
    ck_assert_int_eq(team_granted(2), 2);
}

/* ---- The default count ---- */

static size_t default_threads_with(const char *omp_num_threads) {
    setenv("OMP_NUM_THREADS", omp_num_threads, 1);
    const size_t threads = mf_default_threads();
    unsetenv("OMP_NUM_THREADS");
    return threads;
}

static size_t allowed_cores(void) {
    mf_cpus cpus = {0};
    mf_os_add_allowed_cpus(&cpus);
    return mf_min(mf_os_count_cores("", &cpus), mf_os_cpu_quota(""));
}

TEST(the_default_count_follows_affinity) {
    cpu_set_t before, one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    const size_t confined = default_threads_with("");
    sched_setaffinity(0, sizeof before, &before);
    ck_assert_uint_eq(confined, 1);
    ck_assert_uint_eq(default_threads_with(""), allowed_cores());
}

TEST(the_default_count_honours_omp_num_threads) {
    ck_assert_uint_eq(default_threads_with("1"), 1);
    ck_assert_uint_eq(default_threads_with("7,2"), 7);
    ck_assert_uint_eq(default_threads_with("99999"), MF_MAX_THREADS);
    ck_assert_uint_eq(default_threads_with("many"), allowed_cores());
    ck_assert_uint_eq(default_threads_with("-3"), allowed_cores());
}

static void lay(const char *relative, const char *contents) {
    for (const char *slash = strchr(relative, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(temporary_path(text("%.*s", (int)(slash - relative), relative)), 0700);
    write_file(temporary_path(relative), contents, strlen(contents));
}

TEST(hardware_threads_of_one_core_count_once) {
    const char *const siblings[] = {"0,2\n", "1,3\n", "0,2\n", "1,3\n", "4-5\n", "4-5\n"};
    for (size_t cpu = 0; cpu < MF_COUNT_OF(siblings); cpu++)
        lay(text("sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu),
            siblings[cpu]);
    const char *root = temporary_path(".");
    ck_assert_uint_eq(mf_os_count_cores(root, &(mf_cpus){{1, 1, 1, 1, 1, 1}}), 3);
    ck_assert_uint_eq(mf_os_count_cores(root, &(mf_cpus){{1, 0, 1}}), 1);
    ck_assert_uint_eq(mf_os_count_cores(root, &(mf_cpus){{0, 0, 1, 1, 0, 1}}), 3);
    /* Where the system tells nothing of a CPU, it is a core. */
    ck_assert_uint_eq(mf_os_count_cores(root, &(mf_cpus){{[8] = 1, 1}}), 2);
}

TEST(the_tightest_cgroup2_quota_holds) {
    lay("proc/self/cgroup", "0::/pod/app\n");
    lay("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    ck_assert_uint_eq(mf_os_cpu_quota(temporary_path(".")), SIZE_MAX);
    lay("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    ck_assert_uint_eq(mf_os_cpu_quota(temporary_path(".")), 3);
    lay("sys/fs/cgroup/cpu.max", "10000 100000\n");
    ck_assert_uint_eq(mf_os_cpu_quota(temporary_path(".")), 1);
}

TEST(a_cgroup1_quota_holds) {
    lay("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/jobs/7\n0::/\n");
    lay("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(mf_os_cpu_quota(temporary_path(".")), SIZE_MAX);
    lay("sys/fs/cgroup/cpu/jobs/7/cpu.cfs_quota_us", "200000\n");
    lay("sys/fs/cgroup/cpu/jobs/7/cpu.cfs_period_us", "50000\n");
    ck_assert_uint_eq(mf_os_cpu_quota(temporary_path(".")), 4);
}

TEST(the_tightest_memory_limit_of_either_version_holds) {
    lay("proc/self/cgroup", "3:memory:/job\n0::/app\n");
    lay("sys/fs/cgroup/app/memory.max", "max\n");
    ck_assert_uint_eq(mf_os_memory_limit(temporary_path(".")),
                      mf_limit_size((uint64_t)sysconf(_SC_PHYS_PAGES) * mf_os_page_bytes()));
    lay("sys/fs/cgroup/memory.max", "8192\n");
    ck_assert_uint_eq(mf_os_memory_limit(temporary_path(".")), 8192);
    lay("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n");
    ck_assert_uint_eq(mf_os_memory_limit(temporary_path(".")), 4096);
}
