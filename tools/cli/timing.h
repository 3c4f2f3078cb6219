/* The clock, and statistics of timings. */
#ifndef CLI_TIMING_H
#define CLI_TIMING_H

#include <stddef.h>

/* Seconds on a clock that never goes back. */
double now(void);
void sort_numbers(double *numbers, size_t count);
/* Of at least one sorted number, interpolated; a `fraction` of 0.5 gives the median. */
double percentile(const double *sorted, size_t count, double fraction);

#endif
