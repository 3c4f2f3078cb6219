/* The clock, and statistics of timings. */
#ifndef CLI_TIMING_H
#define CLI_TIMING_H

#include <stdbool.h>
#include <stddef.h>

#include <minfer.h>

/* Seconds on a clock that never goes back. */
double now(void);
void sort_numbers(double *numbers, size_t count);
/* Of at least one sorted number, interpolated; a `fraction` of 0.5 gives the median. */
double percentile(const double *sorted, size_t count, double fraction);

enum {
    MAX_ASKED_RUNS = 100000000 /* by --runs */
};

typedef struct run_times {
    double *seconds; /* sorted, for the caller to free */
    size_t count;
} run_times;

/* Times `runs` runs of each session, or with zero as many as fit in two seconds. The sessions take
 * turns, so that a change in the machine's speed falls on all. `times` start zeroed. */
bool time_runs(minfer_session *const *sessions, size_t count, size_t runs, run_times *times);

#endif
