/* One run: from OrtValues to a borrowed minfer session, and back. */
#include "session.h"

#include <inttypes.h>

/* A run in progress. */
typedef struct run_job {
    const OrtSession *owner;
    const run_request *request;
    minfer_session *session;
    const minfer_model *model;
    minfer_value **copies; /* for each of the request's inputs: what a sequence or map became */
    OrtValue **results;    /* for each of the model's outputs */
} run_job;

static OrtStatus *check_names(const OrtSession *session, const run_request *request) {
    REQUIRE(request->output_count > 0 && request->output_names && request->outputs,
            "a run needs at least one output");
    REQUIRE(request->input_count == 0 || (request->input_names && request->inputs),
            "the inputs are null");
    for (size_t i = 0; i < request->input_count; i++)
        REQUIRE(request->input_names[i], "input %zu has no name", i);
    for (size_t i = 0; i < request->output_count; i++) {
        const char *name = request->output_names[i];
        REQUIRE(index_in(minfer_output_info, session->base.model, name) != SIZE_MAX,
                "the model has no output '%s'", name ? name : "");
    }
    return NULL;
}

/* ---- Inputs ---- */

static const minfer_value *input_named(const run_job *job, const char *name) {
    return minfer_input_info(job->model, index_in(minfer_input_info, job->model, name));
}

/* ONNX Runtime takes one element of any rank for a scalar, and apps rely on that. */
static size_t rank_to_bind(const run_job *job, const char *name, const OrtValue *value) {
    return value->count == 1 && minfer_value_rank(input_named(job, name)) == 0 ? 0 : value->rank;
}

static OrtStatus *check_free_dims(const run_job *job, const char *name, const OrtValue *value) {
    const minfer_value *info = input_named(job, name);
    for (int32_t axis = 0; axis < minfer_value_rank(info) && (size_t)axis < value->rank; axis++) {
        const int64_t size = declared_size(&job->owner->options, info, (size_t)axis);
        REQUIRE(size < 0 || size == value->dims[axis],
                "input '%s' has %" PRId64 " along axis %d, and the session takes %" PRId64, name,
                value->dims[axis], axis, size);
    }
    return NULL;
}

static OrtStatus *bind_input(const run_job *job, size_t index) {
    const char *name = job->request->input_names[index];
    const OrtValue *value = job->request->inputs[index];
    if (!value || value->type == ONNX_TYPE_UNKNOWN)
        return from_minfer(minfer_unbind(job->session, name));
    if (job->owner->options.free_dims.count > 0)
        TRY(check_free_dims(job, name, value));
    if (holds_numbers(value))
        return from_minfer(minfer_bind(job->session, name, value->dtype, value->dims,
                                       rank_to_bind(job, name, value), value->data, value->bytes));
    TRY(to_minfer_value(value, &job->copies[index]));
    return from_minfer(minfer_bind_value(job->session, name, job->copies[index]));
}

/* ---- Outputs ---- */

static bool has_shape(const OrtValue *value, const int64_t *dims, size_t rank) {
    return value->rank == rank && memcmp(value->dims, dims, rank * sizeof *dims) == 0;
}

static bool overlap(const OrtValue *a, const OrtValue *b) {
    const uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return first < second ? second - first < a->bytes : first - second < b->bytes;
}

/* The name of the input that is this very tensor, as a decoder's past is its present. Null if there
 * is none, or if another input lies there too. */
static const char *aliased_input(const run_request *request, const OrtValue *target) {
    const char *alias = NULL;
    const size_t size = minfer_dtype_bits(target->dtype) / 8;
    for (size_t i = 0; i < request->input_count; i++) {
        const OrtValue *input = request->inputs[i];
        if (!holds_numbers(input) || !overlap(input, target))
            continue;
        if (alias || input->data != target->data || size == 0 ||
            (uintptr_t)target->data % size != 0 || input->dtype != target->dtype ||
            !has_shape(input, target->dims, target->rank))
            return NULL;
        alias = request->input_names[i];
    }
    return alias;
}

static OrtStatus *bind_output(const run_job *job, size_t index) {
    const char *name = job->request->output_names[index];
    const OrtValue *target = job->request->outputs[index];
    if (!holds_numbers(target))
        return NULL;
    const minfer_dtype dtype = minfer_value_dtype(
        minfer_output_info(job->model, index_in(minfer_output_info, job->model, name)));
    REQUIRE(dtype == target->dtype, "output '%s' is %s, and the value given for it is %s", name,
            minfer_dtype_name(dtype), minfer_dtype_name(target->dtype));
    const char *alias = aliased_input(job->request, target);
    if (!alias)
        return from_minfer(minfer_bind_output(job->session, name, target->data, target->bytes));
    TRY(from_minfer(minfer_state_tie(job->session, alias, name)));
    return from_minfer(minfer_state_bind(job->session, alias, target->dims, target->rank,
                                         target->data, target->bytes));
}

static OrtStatus *take_output(const run_job *job, size_t index, OrtValue **out) {
    const minfer_value *value = minfer_output(job->session, index);
    if (!minfer_value_data(value) || minfer_value_keys(value))
        return from_minfer_value(value, out);
    TRY(new_tensor(minfer_value_dtype(value), minfer_value_dims(value),
                   (size_t)minfer_value_rank(value), out));
    TRY(from_minfer(minfer_take_output(job->session, index, &(*out)->taken)));
    (*out)->data = (void *)minfer_value_data((*out)->taken);
    return NULL;
}

/* Numbers are in the target already. */
static OrtStatus *fill_target(const minfer_value *value, const char *name, OrtValue *target) {
    TRY(check_tensor(target));
    REQUIRE(minfer_value_kind(value) == MINFER_TENSOR &&
                minfer_value_dtype(value) == target->dtype &&
                has_shape(target, minfer_value_dims(value), (size_t)minfer_value_rank(value)),
            "output '%s' does not have the type and shape of the value given for it", name);
    for (size_t i = 0, size; target->texts && i < target->count; i++) {
        const char *text = minfer_value_string(value, i, &size);
        TRY(set_string(target, i, text, size));
    }
    return NULL;
}

/* The caller's array changes only if all goes well. */
static OrtStatus *give_outputs(const run_job *job) {
    const run_request *request = job->request;
    for (size_t i = 0; i < request->output_count; i++) {
        const char *name = request->output_names[i];
        const size_t index = index_in(minfer_output_info, job->model, name);
        if (!request->outputs[i])
            continue;
        REQUIRE(!job->results[index], "output '%s' was given two values to fill", name);
        TRY(fill_target(minfer_output(job->session, index), name, request->outputs[i]));
        job->results[index] = retain(request->outputs[i]);
    }
    for (size_t i = 0; i < request->output_count; i++) {
        const size_t index = index_in(minfer_output_info, job->model, request->output_names[i]);
        if (!request->outputs[i] && !job->results[index])
            TRY(take_output(job, index, &job->results[index]));
    }
    for (size_t i = 0; i < request->output_count; i++)
        if (!request->outputs[i])
            request->outputs[i] = retain(
                job->results[index_in(minfer_output_info, job->model, request->output_names[i])]);
    return NULL;
}

/* ---- The run ---- */

static int is_terminated(void *options) {
    return ((OrtRunOptions *)options)->terminate;
}

static OrtStatus *perform(const run_job *job) {
    const run_request *request = job->request;
    TRY(allocated((void *)job->copies));
    TRY(allocated((void *)job->results));
    for (size_t i = 0; i < request->input_count; i++)
        TRY(bind_input(job, i));
    for (size_t i = 0; i < request->output_count; i++)
        TRY(bind_output(job, i));
    minfer_set_cancel_hook(job->session, request->options ? is_terminated : NULL,
                           (void *)request->options);
    TRY(from_minfer(minfer_run(job->session)));
    return give_outputs(job);
}

/* The session's next run may be another thread's, so it keeps nothing of this one. */
static void clean_up(const run_job *job) {
    const run_request *request = job->request;
    for (size_t i = 0; i < request->input_count; i++) {
        if (minfer_unbind(job->session, request->input_names[i]) != MINFER_OK)
            minfer_state_tie(job->session, request->input_names[i], NULL);
        minfer_value_free(job->copies ? job->copies[i] : NULL);
    }
    for (size_t i = 0; i < request->output_count; i++)
        if (holds_numbers(request->outputs[i]))
            minfer_bind_output(job->session, request->output_names[i], NULL, 0);
    for (size_t i = 0; job->results && i < minfer_output_count(job->model); i++)
        release(job->results[i]);
    free((void *)job->copies);
    free((void *)job->results);
}

/* The entry lists devices: "cpu:0;gpu:0". */
static bool shrinks_arena(const OrtRunOptions *options) {
    const char *devices =
        options ? look_up(&options->entries, "memory.enable_memory_arena_shrinkage") : NULL;
    return devices && strstr(devices, "cpu");
}

OrtStatus *run(OrtSession *session, const run_request *request) {
    REQUIRE(session, "the session is null");
    TRY(check_names(session, request));
    runner *borrowed;
    TRY(borrow_runner(session, request, &borrowed));
    const minfer_model *model = borrowed->variant->model;
    const run_job job = {
        .owner = session,
        .request = request,
        .session = borrowed->session,
        .model = model,
        .copies = (minfer_value **)calloc(request->input_count + 1, sizeof(minfer_value *)),
        .results = (OrtValue **)calloc(minfer_output_count(model), sizeof(OrtValue *))};
    const uint64_t began = session->profile_path ? nanoseconds_now() : 0;
    OrtStatus *status = perform(&job);
    if (!status && session->profile_path)
        add_to_profile(session, job.session, began);
    clean_up(&job);
    if (session->options.no_arena || shrinks_arena(request->options))
        minfer_trim(job.session);
    return_runner(session, borrowed);
    return status;
}

static OrtStatus *Run(OrtSession *session, const OrtRunOptions *options,
                      const char *const *input_names, const OrtValue *const *inputs,
                      size_t input_count, const char *const *output_names, size_t output_count,
                      OrtValue **outputs) {
    return run(session, &(run_request){options, input_names, inputs, input_count, output_names,
                                       output_count, outputs});
}

typedef struct background_run {
    OrtSession *session;
    run_request request; /* the app keeps what it points to until the callback */
    RunAsyncCallbackFn callback;
    void *context;
} background_run;

static void *run_in_background(void *argument) {
    const background_run task = *(background_run *)argument;
    free(argument);
    OrtStatus *status = run(task.session, &task.request);
    release_session(task.session);
    task.callback(task.context, task.request.outputs, status ? 0 : task.request.output_count,
                  status);
    return NULL;
}

static OrtStatus *RunAsync(OrtSession *session, const OrtRunOptions *options,
                           const char *const *input_names, const OrtValue *const *inputs,
                           size_t input_count, const char *const *output_names, size_t output_count,
                           OrtValue **outputs, RunAsyncCallbackFn callback, void *context) {
    REQUIRE(session && callback, "RunAsync needs a session and a callback");
    background_run *task = malloc(sizeof *task);
    TRY(allocated(task));
    *task = (background_run){
        retain_session(session),
        {options, input_names, inputs, input_count, output_names, output_count, outputs},
        callback,
        context};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_in_background, task) == 0) {
        pthread_detach(thread);
        return NULL;
    }
    release_session(session);
    free(task);
    return FAILURE(ORT_FAIL, "RunAsync cannot start a thread");
}

void provide_runs(OrtApi *api) {
    PROVIDE(Run);
    PROVIDE(RunAsync);
}
