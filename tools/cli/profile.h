/* Where a run's time goes: the table of `bench --profile`, and the trace of `bench --trace`. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "json.h"
#include "model.h"

/* A step, or all the steps of one operator. */
typedef struct profile_row {
    const minfer_step *step; /* the first of them */
    size_t count;
    double seconds, flops, bytes;
    double planning;       /* the part of its seconds that it is planned in */
    double peak_seconds;   /* that its arithmetic would take at the peak for its type */
    double memory_seconds; /* and that its bytes would at the speed of memory */
} profile_row;

/* It borrows the session's steps, so it holds until the session's next run. */
typedef struct profile {
    profile_row *steps, *operators; /* in running order; slowest first */
    size_t step_count, operator_count;
    /* The seconds of a run: its steps, the planning that belongs to none, and the rest. */
    double seconds, planning, rest;
    double peak_flops, peak_bytes;     /* a second, on this machine */
    double peak_integers;              /* the same, or zero if no step multiplies integers */
    double device_flops, device_bytes; /* those of the model's device, or zero */
} profile;

/* Takes each step's median over `runs` runs of a profiling session, and the peaks for the
 * flags that the model was opened with. */
bool profile_measure(const open_model *opened, const arguments *call, size_t runs, profile *result);
void profile_print(const profile *measured);
void profile_add_json(cJSON *object, const profile *measured);
void profile_free(profile *measured);

/* Writes the session's last run in Chrome's trace format, which Perfetto opens. */
bool trace_save(const char *path, const minfer_session *session);

#endif
