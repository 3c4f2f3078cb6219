/* The clock, and statistics of timings. */
#include "timing.h"

#include <stdlib.h>

#include "os.h"

#include "report.h"

/* Without a number of runs, timing lasts this long, within these counts. */
static const double timing_seconds = 2;
enum {
    FEWEST_RUNS = 5,
    MAX_RUNS = 10000
};
/* Long enough that few of a session's runs start with the caches full of another's weights. */
static const double turn_seconds = 0.1;

double now(void) {
    return os_seconds();
}

static int ascending(const void *one, const void *other) {
    double first = *(const double *)one, second = *(const double *)other;
    return (first > second) - (first < second);
}

void sort_numbers(double *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, ascending);
}

double percentile(const double *sorted, size_t count, double fraction) {
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position, above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

bool time_runs(minfer_session *const *sessions, size_t count, size_t runs, run_times *times) {
    const size_t least = runs ? runs : FEWEST_RUNS, most = runs ? runs : MAX_RUNS;
    for (size_t i = 0; i < count; i++)
        times[i].seconds = allocate(most, sizeof(double));
    const double end = now() + timing_seconds;
    for (size_t done = 0, turn = 1; done < least || (done < most && now() < end);) {
        const double turn_start = now();
        done += turn;
        for (size_t i = 0; i < count; i++) {
            while (times[i].count < done) {
                const double start = now();
                const minfer_status status = minfer_run(sessions[i]);
                times[i].seconds[times[i].count++] = now() - start;
                if (!succeeded(status))
                    return false;
            }
        }
        if (now() - turn_start < turn_seconds)
            turn *= 2;
        turn = turn < most - done ? turn : most - done;
    }
    for (size_t i = 0; i < count; i++)
        sort_numbers(times[i].seconds, times[i].count);
    return true;
}
