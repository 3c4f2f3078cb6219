/* The life of a session, and its runs. */
#include "graph/session.h"

#include "core/os.h"

enum {
    /* Pages that this many runs in a row have not used go back to the system. An app whose large
     * inputs come less often pays for their page faults each time, which is little beside the rest.
     */
    RUNS_PER_TRIM = 64
};

static minfer_status choose_settings(const minfer_model *model, const minfer_options *options,
                                     mf_settings *settings) {
    *settings = model->settings;
    if (!options)
        return MINFER_OK;
    const mf_settings *wanted = &options->settings;
    const bool *given = options->given;
    if ((given[MF_OPTION_ISA] && wanted->isa != settings->isa) ||
        (given[MF_OPTION_PRECISION] &&
         (wanted->precision != settings->precision || wanted->exact != settings->exact)) ||
        (given[MF_OPTION_OPTIMIZE] && wanted->skipped_passes != settings->skipped_passes) ||
        (given[MF_OPTION_MEMORY] && wanted->memory != settings->memory) ||
        (given[MF_OPTION_DEVICE] &&
         (wanted->opencl != settings->opencl || wanted->device_index != settings->device_index)))
        return MF_MISUSE(
            "isa, precision, optimize, memory and device take effect when the model is opened, "
            "and a session cannot change them");
    if (given[MF_OPTION_THREADS])
        settings->threads = wanted->threads;
    if (options->pool_given)
        settings->pool = wanted->pool;
    if (given[MF_OPTION_PROFILE])
        settings->profile = wanted->profile;
    return MINFER_OK;
}

static minfer_status set_up(minfer_session *session, const mf_settings *settings) {
    const mf_graph *graph = session->model->module.graph;
    mf_executor *executor = &session->executor;
    executor->kernels = &session->model->kernels;
    executor->threads = settings->threads ? settings->threads : mf_default_threads();
    session->pool = settings->pool;
    executor->profile = settings->profile ? &session->profile : NULL;
    executor->separate_allocations = mf_wants_separate_allocations();
    executor->device = (mf_device_session){&session->model->device.device, settings->profile};
    session->inputs = MF_POOL_NEW(&executor->pool, mf_bound_input, graph->in_count);
    session->outputs = MF_POOL_NEW(&executor->pool, mf_output, graph->out_count);
    if (!session->inputs || !session->outputs)
        return MF_NO_MEMORY();
    return mf_frame_new(executor, graph, &session->frame);
}

minfer_status minfer_session_new(minfer_model *model, const minfer_options *options,
                                 minfer_session **made) {
    if (made)
        *made = NULL;
    if (!model || !made)
        return MF_MISUSE("minfer_session_new needs a model and a place for the session");
    mf_settings settings;
    MF_TRY(choose_settings(model, options, &settings));
    minfer_session *session = mf_alloc_zeroed(1, sizeof *session);
    MF_ALLOCATED(session);
    atomic_fetch_add(&model->references, 1);
    session->model = model;
    mf_budget_enter(&model->budget);
    const minfer_status status = mf_budget_leave(set_up(session, &settings));
    if (status == MINFER_OK)
        *made = session;
    else
        minfer_session_free(session);
    return status;
}

void minfer_session_free(minfer_session *session) {
    if (!session)
        return;
    for (size_t i = 0; session->inputs && i < minfer_input_count(session->model); i++) {
        mf_buffer_release(&session->inputs[i].items);
        mf_buffer_release(&session->inputs[i].staging);
        mf_pool_release(&session->inputs[i].copies);
        session->inputs[i].bound = false;
    }
    for (size_t i = 0; session->outputs && i < minfer_output_count(session->model); i++) {
        mf_buffer_release(&session->outputs[i].items);
        mf_buffer_release(&session->outputs[i].packed);
    }
    if (session->state_hooks)
        session->state_hooks->release(session);
    session->has_results = false;
    mf_release_memory(session);
    if (mf_is_device(session->executor.device.device))
        mf_release_device_session(&session->executor.device);
    mf_pool_release(&session->executor.pool);
    minfer_close(session->model);
    mf_free(session);
}

static minfer_status attempt(minfer_session *session) {
    mf_executor *executor = &session->executor;
    executor->needed = (mf_arena_size){0};
    if (executor->profile)
        mf_profile_begin(executor->profile);
    return executor->preparing ? mf_prepare(session->frame) : mf_run_main(session->frame);
}

/* What earlier runs have left behind must not keep this one from fitting the option `memory`. A run
 * never writes to its inputs, so it can start again. One with state may have, and is left for the
 * caller to repeat. */
static minfer_status lead(mf_team *team, void *context) {
    minfer_session *session = context;
    session->executor.team = team;
    const minfer_status status = attempt(session);
    if (session->runs++ == 0 || status != MINFER_ERROR_MEMORY || !mf_budget_was_exceeded())
        return status;
    mf_release_memory(session);
    return session->states ? status : attempt(session);
}

static minfer_status execute(minfer_session *session, bool preparing) {
    mf_executor *executor = &session->executor;
    atomic_store_explicit(&executor->cancelled.requested, false, memory_order_relaxed);
    executor->preparing = preparing;
    session->has_results = false;
    MF_TRY(mf_present_inputs(session, !preparing));
    if (session->state_hooks)
        MF_TRY(session->state_hooks->present(session));
    mf_budget_enter(&session->model->budget);
    return mf_budget_leave(mf_team_open(session->pool, executor->threads, lead, session));
}

minfer_status minfer_run(minfer_session *session) {
    if (!session)
        return MF_MISUSE("minfer_run needs a session");
    mf_profile *profile = session->executor.profile;
    if (profile)
        profile->start = mf_seconds();
    MF_TRY(execute(session, false));
    MF_TRY(mf_collect_outputs(session));
    if (session->state_hooks)
        MF_TRY(session->state_hooks->commit(session));
    if (profile)
        mf_profile_end(profile);
    session->has_results = true;
    if (!session->prepared && session->runs % RUNS_PER_TRIM == 0)
        mf_trim_unused(session);
    return MINFER_OK;
}

minfer_status minfer_prepare(minfer_session *session) {
    if (!session)
        return MF_MISUSE("minfer_prepare needs a session");
    session->prepared = true;
    MF_TRY(execute(session, true));
    return mf_reserve_outputs(session);
}

minfer_status minfer_set_arena(minfer_session *session, void *memory, size_t bytes) {
    if (!session)
        return MF_MISUSE("minfer_set_arena needs a session");
    if ((uintptr_t)memory % MF_CACHE_LINE != 0)
        return MF_MISUSE("the arena must be aligned to %d bytes", MF_CACHE_LINE);
    session->executor.lent_arena = (mf_buffer){memory, bytes};
    if (memory)
        mf_buffer_release(&session->executor.own_arena);
    return MINFER_OK;
}

void minfer_cancel(minfer_session *session) {
    if (session)
        atomic_store_explicit(&session->executor.cancelled.requested, true, memory_order_relaxed);
}

void minfer_set_cancel_hook(minfer_session *session, int (*is_cancelled)(void *context),
                            void *context) {
    if (!session)
        return;
    session->executor.cancelled.hook = is_cancelled;
    session->executor.cancelled.context = context;
}

size_t minfer_thread_count(const minfer_session *session) {
    return session ? session->executor.threads : 0;
}

size_t minfer_arena_bytes(const minfer_session *session) {
    return session ? session->executor.needed.bytes : 0;
}

size_t minfer_live_bytes(const minfer_session *session) {
    return session ? session->executor.needed.live : 0;
}

double minfer_run_seconds(const minfer_session *session) {
    return session ? session->profile.seconds : 0;
}

double minfer_planning_seconds(const minfer_session *session) {
    return session ? session->profile.planning : 0;
}

size_t minfer_step_count(const minfer_session *session) {
    return session ? session->profile.count : 0;
}

const minfer_step *minfer_step_at(const minfer_session *session, size_t index) {
    return session ? mf_profile_step(&session->profile, index) : NULL;
}
