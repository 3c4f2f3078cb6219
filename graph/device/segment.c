/* A segment whose steps run on the device: its arena, its transfers and its program. */
#include "graph/device/device.h"

#include "core/os.h"
#include "graph/device/translate.h"

/* ---- While the planner walks the nodes ---- */

/* Session state has a layout of its own, and only a product or a Concat can do with no elements. */
static bool are_inputs_plain(const mf_node *node, const mf_step *step, bool may_be_empty) {
    for (size_t i = 0; i < node->in_count; i++) {
        const mf_tensor *in = step->in[i];
        if (mf_device_reads(node, i) &&
            (in->writable || in->room || (mf_count(in) == 0 && !may_be_empty)))
            return false;
    }
    return true;
}

bool mf_plan_for_device(const mf_node *node, mf_step *step) {
    const char *why;
    mf_translator *translate = mf_find_translator(node, &why);
    const bool may_be_empty =
        translate == mf_translate_concat || (node->in_count > 1 && mf_lives_on_device(node->in[1]));
    mf_step trial = *step;
    trial.threads = 1;
    trial.worker_bytes = trial.joined_rows = trial.stridable_rows = trial.in_place_inputs = 0;
    mf_translation t = {.node = node, .step = &trial};
    if (!are_inputs_plain(node, step, may_be_empty) || !translate(&t))
        return false;
    trial.shared_bytes = mf_times(t.scratch_count, sizeof(float));
    *step = trial;
    return true;
}

/* Whether a step of this segment makes the tensor's data. Any other lies on the host. */
static bool is_made_here(mf_planned_tensor *planned) {
    const mf_storage_class storage = mf_root_of(planned, NULL)->storage;
    return storage != MF_INCOMING && storage != MF_IN_PLAN;
}

void mf_note_device_read(const mf_node *node, size_t index, mf_planned_tensor *planned,
                         size_t position) {
    if (!planned || !mf_device_reads(node, index) || is_made_here(planned) ||
        mf_count(&planned->tensor) == 0)
        return;
    planned->uploaded = true;
    planned->range = (mf_live_range){.first = 0, .last = position};
}

/* ---- Laying out ---- */

typedef struct compilation {
    const mf_planner *planner;
    mf_plan *plan;
    mf_device_plan *made;
    mf_command **tail;
} compilation;

/* Whether the tensor has a block of its own on the device. */
static bool has_block(mf_planned_tensor *planned) {
    return planned->uploaded ||
           (!planned->parent && is_made_here(planned) && mf_count(&planned->tensor) > 0);
}

static minfer_status lay_out(const compilation *at) {
    mf_choose_tensor_types(at->made->session->device, at->plan);
    MF_EACH_TENSOR (planned, at->plan) {
        if (!has_block(planned))
            continue;
        planned->range.bytes =
            mf_times(mf_count(&planned->tensor), mf_device_element_size(planned->on_device));
        if (planned->storage == MF_IN_ARENA)
            planned->storage = MF_ON_DEVICE;
    }
    mf_arena_size size;
    MF_TRY(mf_lay_out_plan(at->planner, at->plan, has_block, &size));
    at->made->arena_bytes = size.bytes;
    return MINFER_OK;
}

/* Completes an address that has its type. */
static minfer_status place_block(const compilation *at, const mf_live_range *range,
                                 mf_device_address *address) {
    mf_device_plan *made = at->made;
    if (!at->planner->separate_allocations) {
        address->buffer = made->session->arena;
        address->offset = range->offset / mf_device_element_size(*address);
        return MINFER_OK;
    }
    MF_TRY(
        mf_add_buffer(made->session->device, &at->plan->pool, range->bytes, NULL, &made->separate));
    address->buffer = made->separate->buffer;
    return MINFER_OK;
}

/* ---- Commands ---- */

/* A step's tensors are those of the plan, unless they are constants. The planner's offsets are in
 * bytes of float32. */
static mf_device_address address_of(const mf_value *value, const mf_tensor *tensor) {
    if (!value || value->storage)
        return value ? value->uploaded : (mf_device_address){0};
    const mf_planned_tensor *planned = (const mf_planned_tensor *)tensor;
    return planned->parent && !planned->uploaded
               ? mf_advance(planned->parent->on_device, planned->offset / sizeof(float))
               : planned->on_device;
}

static minfer_status add_transfer(compilation *at, mf_command_kind kind,
                                  const mf_planned_tensor *planned) {
    mf_command *command = MF_POOL_NEW(&at->plan->pool, mf_command, 1);
    MF_ALLOCATED(command);
    *command = (mf_command){.kind = kind, .host = &planned->tensor};
    command->operands[kind == MF_COMMAND_UPLOAD ? MF_COMMAND_OUT : 1] = planned->on_device;
    *at->tail = command;
    at->tail = &command->next;
    return MINFER_OK;
}

static minfer_status add_step(compilation *at, mf_planned_step *entry) {
    const mf_node *node = entry->node;
    mf_step *step = &entry->step;
    mf_device_address *in =
        MF_POOL_NEW(at->planner->scratch, mf_device_address, node->in_count + node->out_count);
    MF_ALLOCATED(in);
    mf_device_address *out = in + node->in_count;
    for (size_t i = 0; i < node->in_count; i++)
        in[i] = address_of(node->in[i], step->in[i]);
    for (size_t i = 0; i < node->out_count; i++)
        out[i] = address_of(node->out[i], step->out[i]);
    mf_translation t = {.node = node, .step = step, .in = in, .out = out, .tail = at->tail};
    MF_TRY(place_block(at, &entry->scratch, &t.scratch));
    const char *why;
    mf_find_translator(node, &why)(&t);
    if (t.out_of_memory)
        return MF_NO_MEMORY();
    entry->first_command = *at->tail;
    for (const mf_command *command = *at->tail; command; command = command->next)
        entry->last_command = command;
    at->tail = t.tail;
    return MINFER_OK;
}

static minfer_status add_commands(compilation *at) {
    MF_EACH_TENSOR (planned, at->plan) {
        if (has_block(planned))
            MF_TRY(place_block(at, &planned->range, &planned->on_device));
        if (planned->uploaded)
            MF_TRY(add_transfer(at, MF_COMMAND_UPLOAD, planned));
    }
    for (mf_planned_step *entry = at->plan->steps; entry; entry = entry->next)
        MF_TRY(add_step(at, entry));
    MF_EACH_TENSOR (planned, at->plan)
        if (planned->storage == MF_IN_SLOT && has_block(planned))
            MF_TRY(add_transfer(at, MF_COMMAND_DOWNLOAD, planned));
    return MINFER_OK;
}

static minfer_status start_session(mf_device_session *session) {
    const mf_backend *backend = session->device->backend;
    mf_backend_device *handle = session->device->handle;
    if (!session->arena)
        MF_TRY(mf_from_backend(backend, backend->new_buffer(handle, &session->arena)));
    if (!session->queue)
        MF_TRY(
            mf_from_backend(backend, backend->new_queue(handle, session->timed, &session->queue)));
    return MINFER_OK;
}

minfer_status mf_compile_for_device(const mf_planner *planner, mf_plan *plan) {
    mf_device_session *session = planner->device;
    const mf_backend *backend = session->device->backend;
    mf_device_plan *made = plan->device = MF_POOL_NEW(&plan->pool, mf_device_plan, 1);
    MF_ALLOCATED(made);
    made->session = session;
    compilation at = {planner, plan, made, &made->commands};
    MF_TRY(start_session(session));
    MF_TRY(lay_out(&at));
    /* Before the back end sees any offset: an arena that it can hold has none that overflows. */
    MF_TRY(mf_reserve_device_arena(made));
    MF_TRY(add_commands(&at));
    return mf_from_backend(backend,
                           backend->compile(session->queue, made->commands, &made->program));
}

/* ---- Running ---- */

static minfer_status resize_arena(mf_device_session *session, size_t bytes) {
    const mf_backend *backend = session->device->backend;
    session->capacity = 0;
    MF_TRY(mf_from_backend(backend, backend->allocate(session->arena, bytes, NULL)));
    session->capacity = bytes;
    return MINFER_OK;
}

minfer_status mf_reserve_device_arena(const mf_device_plan *plan) {
    return plan->arena_bytes <= plan->session->capacity
               ? MINFER_OK
               : resize_arena(plan->session, plan->arena_bytes);
}

/* A step is known by its costliest command, which is its product if it has one. */
static void take_times(mf_planned_step *entry, double origin) {
    const mf_command *command = entry->first_command, *main = command;
    if (!command)
        return;
    while (command != entry->last_command) {
        command = command->next;
        main = command->kind == MF_COMMAND_PRODUCT ? command : main;
    }
    entry->step.kernel = main->kernel;
    entry->started = origin + entry->first_command->started;
    entry->ended = origin + entry->last_command->ended;
}

minfer_status mf_run_on_device(mf_plan *plan) {
    mf_device_plan *own = plan->device;
    const mf_backend *backend = own->session->device->backend;
    own->origin = mf_seconds();
    MF_TRY(mf_from_backend(backend, backend->run(own->program)));
    for (mf_planned_step *entry = plan->steps; own->session->timed && entry; entry = entry->next)
        take_times(entry, own->origin);
    return MINFER_OK;
}

void mf_release_device_plan(mf_device_plan *plan) {
    const mf_device *device = plan->session->device;
    device->backend->free_program(plan->program);
    mf_free_buffers(device, plan->separate);
}

void mf_trim_device_session(mf_device_session *session) {
    if (!session->queue)
        return;
    resize_arena(session, 0);
    session->device->backend->trim(session->queue);
}

void mf_release_device_session(mf_device_session *session) {
    session->device->backend->free_queue(session->queue);
    session->device->backend->free_buffer(session->arena);
}
