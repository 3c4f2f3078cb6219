/* A model and a session, opened as the flags say. */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include <minfer.h>

#include "arguments.h"
#include "files.h"
#include "json.h"

/* --device, --threads, --isa, --precision, --optimize and --memory. */
extern const flag model_flags[];

typedef struct open_model {
    char *path; /* of the file, also where a folder was passed */
    minfer_model *model;
    minfer_session *session;
} open_model;

/* The options that the flags give, for the caller to free. A wrong value exits. */
minfer_options *model_options(const arguments *call);
/* `opened` is to be closed whether or not this succeeds. */
bool model_open(const char *path, const arguments *call, open_model *opened);
/* The same, with these initializers as inputs. model_open does so for those that --input names. */
bool model_open_overriding(const char *path, const arguments *call, const text_list *names,
                           open_model *opened);
/* minfer_input_info, minfer_output_info or minfer_overridable_info. */
typedef const minfer_value *value_list(const minfer_model *model, size_t index);
/* The index of that name in the list; SIZE_MAX if it is not there, or is null. */
size_t find_value(const minfer_model *model, value_list *list, const char *name);

bool has_device(const minfer_model *model);
/* Adds "device", "isa" and "precision". */
void add_processors_json(cJSON *object, const minfer_model *model);
/* "avx2", or with a device "opencl:0 and avx2". The caller frees it. */
char *processors_text(const minfer_model *model);
void model_close(open_model *opened);
/* Another session, with one option changed. */
bool session_with(minfer_model *model, const char *key, const char *value,
                  minfer_session **session);
/* Replaces the session with one that times its steps. Inputs must be bound again. */
bool model_start_profiling(open_model *opened);

#endif
