/* OrtIoBinding: the arguments of a run, kept from one run to the next. */
#include "session.h"

/* In the order in which the names were first bound. */
typedef struct bound_values {
    char **names;
    OrtValue **values; /* null for an output that each run makes anew */
    size_t count;
} bound_values;

struct OrtIoBinding {
    OrtSession *session;
    bound_values inputs, outputs;
    OrtValue **results; /* of the last run, for the outputs that were bound then */
    size_t result_count;
};

static OrtStatus *add_name(bound_values *list, const char *name) {
    const size_t count = list->count + 1;
    char **names = (char **)realloc((void *)list->names, count * sizeof *names);
    TRY(allocated((void *)names));
    list->names = names;
    OrtValue **values = (OrtValue **)realloc((void *)list->values, count * sizeof(OrtValue *));
    TRY(allocated((void *)values));
    list->values = values;
    TRY(allocated(names[list->count] = strdup(name)));
    values[list->count++] = NULL;
    return NULL;
}

static OrtStatus *put(bound_values *list, const char *name, const OrtValue *value, size_t *at) {
    REQUIRE(name, "a binding needs a name");
    for (*at = 0; *at < list->count && strcmp(list->names[*at], name) != 0;)
        ++*at;
    if (*at == list->count)
        TRY(add_name(list, name));
    OrtValue *replaced = list->values[*at];
    list->values[*at] = value ? retain(value) : NULL;
    release(replaced);
    return NULL;
}

static void clear(bound_values *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->names[i]);
        release(list->values[i]);
    }
    free((void *)list->names);
    free((void *)list->values);
    *list = (bound_values){0};
}

static void clear_results(OrtIoBinding *binding) {
    while (binding->result_count > 0)
        release(binding->results[--binding->result_count]);
    free((void *)binding->results);
    binding->results = NULL;
}

static OrtStatus *CreateIoBinding(OrtSession *session, OrtIoBinding **out) {
    TRY(allocated(*out = calloc(1, sizeof **out)));
    (*out)->session = retain_session(session);
    return NULL;
}

static void ClearBoundInputs(OrtIoBinding *binding) {
    clear(&binding->inputs);
}

static void ClearBoundOutputs(OrtIoBinding *binding) {
    clear(&binding->outputs);
    clear_results(binding);
}

static void ReleaseIoBinding(OrtIoBinding *binding) {
    if (!binding)
        return;
    ClearBoundInputs(binding);
    ClearBoundOutputs(binding);
    release_session(binding->session);
    free(binding);
}

static OrtStatus *BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    REQUIRE(value, "the value is null");
    const minfer_model *model = binding->session->base.model;
    REQUIRE(index_in(minfer_input_info, model, name) != SIZE_MAX ||
                index_in(minfer_overridable_info, model, name) != SIZE_MAX,
            "the model has no input '%s'", name ? name : "");
    return put(&binding->inputs, name, value, &(size_t){0});
}

static OrtStatus *BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    size_t at;
    TRY(put(&binding->outputs, name, value, &at));
    if (at < binding->result_count) {
        release(binding->results[at]);
        binding->results[at] = NULL;
    }
    return NULL;
}

static OrtStatus *BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                     const OrtMemoryInfo *info) {
    TRY(check_on_cpu(info));
    return BindOutput(binding, name, NULL);
}

static OrtStatus *RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                                 const OrtIoBinding *given) {
    OrtIoBinding *binding = (OrtIoBinding *)given; /* a run changes it, whatever the header says */
    const bound_values *inputs = &binding->inputs, *outputs = &binding->outputs;
    clear_results(binding);
    binding->results = (OrtValue **)calloc(outputs->count + 1, sizeof(OrtValue *));
    TRY(allocated((void *)binding->results));
    binding->result_count = outputs->count;
    for (size_t i = 0; i < outputs->count; i++)
        binding->results[i] = outputs->values[i] ? retain(outputs->values[i]) : NULL;
    return run(session, &(run_request){options, (const char *const *)inputs->names,
                                       (const OrtValue *const *)inputs->values, inputs->count,
                                       (const char *const *)outputs->names, outputs->count,
                                       binding->results});
}

static OrtStatus *GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                      char **buffer, size_t **lengths, size_t *count) {
    const bound_values *outputs = &binding->outputs;
    *buffer = NULL;
    *lengths = NULL;
    if ((*count = outputs->count) == 0)
        return NULL;
    TRY(allocated(*lengths = allocate(allocator, *count * sizeof **lengths)));
    size_t total = 0;
    for (size_t i = 0; i < *count; i++)
        total += (*lengths)[i] = strlen(outputs->names[i]);
    if (!(*buffer = allocate(allocator, total))) {
        allocator->Free(allocator, *lengths);
        return &out_of_memory;
    }
    for (size_t i = 0, at = 0; i < *count; at += (*lengths)[i++])
        memcpy(*buffer + at, outputs->names[i], (*lengths)[i]);
    return NULL;
}

static const OrtValue *output_at(const OrtIoBinding *binding, size_t index) {
    /* It starts with a reference that is never released. */
    static OrtValue absent = {1, ONNX_TYPE_UNKNOWN};
    if (index < binding->result_count && binding->results[index])
        return binding->results[index];
    return binding->outputs.values[index] ? binding->outputs.values[index] : &absent;
}

static OrtStatus *GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                       OrtValue ***values, size_t *count) {
    *values = NULL;
    if ((*count = binding->outputs.count) == 0)
        return NULL;
    *values = (OrtValue **)allocate(allocator, *count * sizeof(OrtValue *));
    TRY(allocated((void *)*values));
    for (size_t i = 0; i < *count; i++)
        (*values)[i] = retain(output_at(binding, i));
    return NULL;
}

void provide_bindings(OrtApi *api) {
    PROVIDE(CreateIoBinding);
    PROVIDE(ReleaseIoBinding);
    PROVIDE(BindInput);
    PROVIDE(BindOutput);
    PROVIDE(BindOutputToDevice);
    PROVIDE(ClearBoundInputs);
    PROVIDE(ClearBoundOutputs);
    PROVIDE(RunWithBinding);
    PROVIDE(GetBoundOutputNames);
    PROVIDE(GetBoundOutputValues);
    ACCEPT(SynchronizeBoundInputs);
    ACCEPT(SynchronizeBoundOutputs);
}
