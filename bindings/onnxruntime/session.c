/* The life of an OrtSession, and its inputs and outputs. */
#include "session.h"

size_t index_in(info_list *list, const minfer_model *model, const char *name) {
    const minfer_value *info;
    for (size_t i = 0; name && (info = list(model, i)); i++)
        if (strcmp(minfer_value_name(info), name) == 0)
            return i;
    return SIZE_MAX;
}

/* ---- Variants and runners ---- */

/* ONNX Runtime tells bytes that are no model from a model that is wrong. */
static OrtStatus *opening_status(minfer_status status) {
    if (status != MINFER_ERROR_INVALID)
        return from_minfer(status);
    const char *message = minfer_last_error();
    return FAILURE(strstr(message, "the file is ") ? ORT_INVALID_PROTOBUF : ORT_INVALID_GRAPH, "%s",
                   message);
}

static bool is_overridable(const OrtSession *session, const char *name) {
    return index_in(minfer_overridable_info, session->base.model, name) != SIZE_MAX;
}

static OrtStatus *open_with(const OrtSession *session, const run_request *request,
                            minfer_options *options, minfer_model **model) {
    TRY(allocated(options));
    TRY(translate_options(&session->options, options));
    for (size_t i = 0; request && i < request->input_count; i++)
        if (is_overridable(session, request->input_names[i]))
            TRY(from_minfer(minfer_options_set(options, "override", request->input_names[i])));
    return opening_status(
        session->from_file
            ? minfer_open(session->source, options, model)
            : minfer_open_memory(session->source, session->source_size, options, model));
}

/* With a request, the initializers that it feeds become inputs. */
static OrtStatus *open_model(const OrtSession *session, const run_request *request,
                             minfer_model **model) {
    minfer_options *options = minfer_options_new();
    OrtStatus *status = open_with(session, request, options, model);
    minfer_options_free(options);
    return status;
}

static bool serves(const OrtSession *session, const model_variant *variant,
                   const run_request *request) {
    for (size_t i = 0; i < request->input_count; i++)
        if (is_overridable(session, request->input_names[i]) &&
            index_in(minfer_input_info, variant->model, request->input_names[i]) == SIZE_MAX)
            return false;
    return true;
}

static OrtStatus *add_variant(const OrtSession *session, const run_request *request,
                              model_variant **place) {
    model_variant *variant = calloc(1, sizeof *variant);
    TRY(allocated(variant));
    OrtStatus *status = open_model(session, request, &variant->model);
    if (status)
        free(variant);
    else
        *place = variant;
    return status;
}

static OrtStatus *find_runner(OrtSession *session, const run_request *request, runner **out) {
    model_variant *variant = &session->base;
    for (; !serves(session, variant, request); variant = variant->next)
        if (!variant->next)
            TRY(add_variant(session, request, &variant->next));
    if ((*out = variant->idle)) {
        variant->idle = (*out)->next;
        return NULL;
    }
    minfer_session *made;
    TRY(from_minfer(minfer_session_new(variant->model, NULL, &made)));
    if ((*out = malloc(sizeof **out)))
        **out = (runner){made, variant};
    else
        minfer_session_free(made);
    return allocated(*out);
}

OrtStatus *borrow_runner(OrtSession *session, const run_request *request, runner **out) {
    pthread_mutex_lock(&session->lock);
    OrtStatus *status = find_runner(session, request, out);
    pthread_mutex_unlock(&session->lock);
    return status;
}

void return_runner(OrtSession *session, runner *borrowed) {
    pthread_mutex_lock(&session->lock);
    borrowed->next = borrowed->variant->idle;
    borrowed->variant->idle = borrowed;
    pthread_mutex_unlock(&session->lock);
}

/* Also closes and frees the variants after it in the list. */
static void close_variant(model_variant *variant) {
    if (variant->next)
        close_variant(variant->next);
    free(variant->next);
    for (runner *idle; (idle = variant->idle); free(idle)) {
        variant->idle = idle->next;
        minfer_session_free(idle->session);
    }
    minfer_close(variant->model);
}

/* ---- Sessions ---- */

OrtSession *retain_session(OrtSession *session) {
    atomic_fetch_add(&session->references, 1);
    return session;
}

void release_session(OrtSession *session) {
    if (!session || atomic_fetch_sub(&session->references, 1) > 1)
        return;
    end_profile(session);
    close_variant(&session->base);
    clear_options(&session->options);
    pthread_mutex_destroy(&session->lock);
    free(session->profile_path);
    free(session->source);
    free(session);
}

/* Replaces the caller's path or bytes with a copy, if they may be needed again. */
static OrtStatus *keep_source(OrtSession *session, const char *source) {
    if (minfer_overridable_count(session->base.model) == 0)
        return NULL;
    session->source = session->from_file ? realpath(source, NULL) : malloc(session->source_size);
    if (session->source && !session->from_file)
        memcpy(session->source, source, session->source_size);
    return allocated(session->source);
}

static OrtStatus *set_up(OrtSession *session, const OrtEnv *env, const OrtSessionOptions *options,
                         const char *source) {
    if (options)
        TRY(copy_options(options, &session->options));
    if (session->options.shared_threads && env)
        session->options.threads = env->threads;
    session->source = (char *)source;
    OrtStatus *status = open_model(session, NULL, &session->base.model);
    session->source = NULL;
    TRY(status);
    TRY(keep_source(session, source));
    return start_profile(session);
}

static OrtStatus *new_session(const OrtEnv *env, const char *source, const size_t *size,
                              const OrtSessionOptions *options, OrtSession **out) {
    *out = NULL;
    REQUIRE(source, "a session needs a model");
    OrtSession *session = malloc(sizeof *session);
    TRY(allocated(session));
    *session = (OrtSession){1, .source_size = size ? *size : 0, .from_file = !size,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    OrtStatus *status = set_up(session, env, options, source);
    if (status)
        release_session(session);
    else
        *out = session;
    return status;
}

static OrtStatus *CreateSession(const OrtEnv *env, const char *path,
                                const OrtSessionOptions *options, OrtSession **out) {
    return new_session(env, path, NULL, options, out);
}

static OrtStatus *CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size,
                                         const OrtSessionOptions *options, OrtSession **out) {
    return new_session(env, bytes, &size, options, out);
}

static OrtStatus *CreateSessionWithPrepackedWeightsContainer(
    const OrtEnv *env, const char *path, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *cache UNUSED, OrtSession **out) {
    return CreateSession(env, path, options, out);
}

static OrtStatus *CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *cache UNUSED, OrtSession **out) {
    return CreateSessionFromArray(env, bytes, size, options, out);
}

/* ---- Inputs, outputs and overridable initializers ---- */

static OrtStatus *name_at(info_list *list, const OrtSession *session, size_t index,
                          OrtAllocator *allocator, char **out) {
    const minfer_value *info = list(session->base.model, index);
    REQUIRE(info, "the index %zu is out of range", index);
    return give_text(minfer_value_name(info), allocator, out);
}

static OrtStatus *type_at(info_list *list, const OrtSession *session, size_t index,
                          OrtTypeInfo **out) {
    const minfer_value *info = list(session->base.model, index);
    REQUIRE(info, "the index %zu is out of range", index);
    return describe(info, &session->options, out);
}

#define DEFINE_LIST(List, name)                                                                    \
    static OrtStatus *SessionGet##List##Count(const OrtSession *session, size_t *out) {            \
        *out = minfer_##name##_count(session->base.model);                                         \
        return NULL;                                                                               \
    }                                                                                              \
    static OrtStatus *SessionGet##List##Name(const OrtSession *session, size_t index,              \
                                             OrtAllocator *allocator, char **out) {                \
        return name_at(minfer_##name##_info, session, index, allocator, out);                      \
    }                                                                                              \
    static OrtStatus *SessionGet##List##TypeInfo(const OrtSession *session, size_t index,          \
                                                 OrtTypeInfo **out) {                              \
        return type_at(minfer_##name##_info, session, index, out);                                 \
    }

DEFINE_LIST(Input, input)
DEFINE_LIST(Output, output)
DEFINE_LIST(OverridableInitializer, overridable)

void provide_sessions(OrtApi *api) {
    PROVIDE(CreateSession);
    PROVIDE(CreateSessionFromArray);
    PROVIDE(CreateSessionWithPrepackedWeightsContainer);
    PROVIDE(CreateSessionFromArrayWithPrepackedWeightsContainer);
    api->ReleaseSession = release_session;
    PROVIDE(SessionGetInputCount);
    PROVIDE(SessionGetInputName);
    PROVIDE(SessionGetInputTypeInfo);
    PROVIDE(SessionGetOutputCount);
    PROVIDE(SessionGetOutputName);
    PROVIDE(SessionGetOutputTypeInfo);
    PROVIDE(SessionGetOverridableInitializerCount);
    PROVIDE(SessionGetOverridableInitializerName);
    PROVIDE(SessionGetOverridableInitializerTypeInfo);
}
