/* The clock of profiles and measurements. */
#ifndef MF_CORE_CLOCK_H
#define MF_CORE_CLOCK_H

#include <time.h>

static inline double mf_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
