/* OrtSession, which any number of threads may run at once, on minfer's sessions, which have one
 * caller at a time. */
#ifndef ORT_SESSION_H
#define ORT_SESSION_H

#include "layer.h"

#include <pthread.h>
#include <stdio.h>

/* minfer treats an initializer as a constant unless it is told otherwise when the model is opened.
 * So the first run that feeds one opens a variant of the model. */
typedef struct model_variant {
    minfer_model *model;
    struct runner *idle;
    struct model_variant *next;
} model_variant;

/* What one run needs to itself. */
typedef struct runner {
    minfer_session *session;
    model_variant *variant;
    struct runner *next;
} runner;

struct OrtSession {
    atomic_size_t references; /* the app, its bindings and its asynchronous runs */
    OrtSessionOptions options;
    /* The path or the bytes, if the model may have to be opened again. */
    char *source;
    size_t source_size;
    bool from_file;

    pthread_mutex_t lock; /* of the variants' lists, and of the profile */
    model_variant base;

    char *profile_path; /* null unless profiling is on */
    FILE *profile;
    uint64_t profile_start; /* in nanoseconds since 1970 */
    size_t event_count;
};

/* The arguments of Run. An output that is null is made by the run. */
typedef struct run_request {
    const OrtRunOptions *options;
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;
    OrtValue **outputs;
} run_request;

/* ---- session.c ---- */

/* minfer_input_info, minfer_output_info or minfer_overridable_info. */
typedef const minfer_value *info_list(const minfer_model *model, size_t index);
/* SIZE_MAX if the list has no such name. */
size_t index_in(info_list *list, const minfer_model *model, const char *name);

OrtSession *retain_session(OrtSession *session);
void release_session(OrtSession *session);
/* Of a variant that has all the request's inputs. */
OrtStatus *borrow_runner(OrtSession *session, const run_request *request, runner **out);
void return_runner(OrtSession *session, runner *borrowed);

/* ---- run.c ---- */

OrtStatus *run(OrtSession *session, const run_request *request);

/* ---- profile.c ---- */

uint64_t nanoseconds_now(void);
OrtStatus *start_profile(OrtSession *session);
void add_to_profile(OrtSession *session, const minfer_session *ran, uint64_t began);
/* Whether all was written. */
bool end_profile(OrtSession *session);

#endif
