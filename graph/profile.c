/* The profile of a run, and the public accessors of its steps. */
#include "graph/profile.h"

#include "core/os.h"
#include "graph/device/device.h"
#include "ops/registry.h"

enum {
    /* A Concat can have thousands of inputs. */
    SHAPES_SHOWN = 4
};

struct minfer_step {
    const char *name, *operator_name, *fused, *kernel, *shapes;
    double flops, bytes, start, seconds, planning;
    bool is_integer, on_device;
    const char *reason;
};

static const char *activation_name(const mf_activation *activation) {
    static const char *const names[MF_UNARY_ACTIVATIONS] = {
        [MF_UNARY_NONE] = "",
        [MF_UNARY_CLAMP] = "Clip",
        [MF_UNARY_LEAKY_RELU] = "LeakyRelu",
        [MF_UNARY_HARD_SIGMOID] = "HardSigmoid",
        [MF_UNARY_HARD_SWISH] = "HardSwish",
        [MF_UNARY_SIGMOID] = "Sigmoid",
        [MF_UNARY_SWISH] = "Swish",
        [MF_UNARY_TANH] = "Tanh",
        [MF_UNARY_GELU] = "Gelu",
        [MF_UNARY_GELU_TANH] = "Gelu",
    };
    const bool relu = activation->kind == MF_UNARY_CLAMP && activation->alpha == 0 &&
                      __builtin_isinf(activation->beta);
    return relu ? "Relu" : names[activation->kind];
}

/* Appends the shapes to a text. Null when memory runs out. */
static const char *with_shapes(mf_pool *pool, const char *text, mf_tensor *const *tensors,
                               size_t count) {
    for (size_t i = 0, shown = 0; text && i < count && shown <= SHAPES_SHOWN; i++) {
        if (!tensors[i])
            continue;
        text = mf_pool_print(pool, "%s%s%s", text, shown > 0 ? ", " : "",
                             shown < SHAPES_SHOWN ? mf_shape_text(tensors[i]).text : "...");
        shown++;
    }
    return text;
}

static minfer_status append(mf_profile *profile, minfer_step entry) {
    const size_t used = profile->count * sizeof entry;
    if (!entry.fused || !entry.shapes)
        return MF_NO_MEMORY();
    MF_TRY(mf_buffer_reserve(&profile->steps, used + sizeof entry, used));
    ((minfer_step *)profile->steps.data)[profile->count++] = entry;
    return MINFER_OK;
}

static const char *reason_for(const mf_node *node, bool on_device) {
    if (node->on_device && !on_device)
        return "the device has no kernel for these shapes, or for session state";
    return node->why_on_cpu ? node->why_on_cpu : "";
}

static minfer_status add_step(mf_profile *profile, const mf_planned_step *planned, bool on_device) {
    mf_pool *pool = &profile->texts;
    const mf_step *step = &planned->step;
    const mf_op *op = step->operation->op;
    const char *activation = activation_name(&step->operation->activation);
    const char *residual = !step->operation->residual ? "" : *activation ? "Add, " : "Add";
    const char *inputs = with_shapes(pool, "", step->in, step->in_count);
    const char *packed = planned->node->packed_shape;
    const char *arrow = inputs ? mf_pool_print(pool, "%s%s%s -> ", inputs,
                                               packed ? ", weights " : "", packed ? packed : "")
                               : NULL;
    return append(
        profile,
        (minfer_step){.name = planned->node->name,
                      .operator_name = op->name,
                      .fused = mf_pool_print(pool, "%s%s", residual, activation),
                      .kernel = step->kernel ? step->kernel : "",
                      .shapes = with_shapes(pool, arrow, step->out, step->out_count),
                      .flops = step->flops,
                      .bytes = mf_step_bytes(step) + (double)planned->node->packed_bytes,
                      .start = planned->started - profile->start,
                      .seconds = planned->ended - planned->started,
                      .planning = planned->planning,
                      .is_integer = op == &mf_op_integer_conv || op == &mf_op_integer_matmul,
                      .on_device = on_device,
                      .reason = reason_for(planned->node, on_device)});
}

/* The uploads or the downloads of a plan, if it is a device's. */
static minfer_status add_transfers(mf_profile *profile, const mf_plan *plan, mf_command_kind kind) {
    const mf_command *command = mf_is_device_plan(plan) ? plan->device->commands : NULL;
    for (; command; command = command->next) {
        if (command->kind != kind)
            continue;
        const mf_planned_tensor *moved = (const mf_planned_tensor *)command->host;
        const char *shape = mf_pool_print(&profile->texts, "%s", mf_shape_text(command->host).text);
        MF_TRY(
            append(profile,
                   (minfer_step){.name = moved->value->name,
                                 .operator_name = kind == MF_COMMAND_UPLOAD ? "Upload" : "Download",
                                 .fused = "",
                                 .kernel = command->kernel,
                                 .shapes = shape,
                                 .bytes = (double)mf_bytes(command->host),
                                 .start = plan->device->origin + command->started - profile->start,
                                 .seconds = command->ended - command->started,
                                 .on_device = true,
                                 .reason = ""}));
    }
    return MINFER_OK;
}

void mf_profile_begin(mf_profile *profile) {
    mf_pool_reset(&profile->texts);
    profile->count = 0;
    profile->seconds = profile->planning = 0;
}

minfer_status mf_profile_add(mf_profile *profile, mf_plan *plan) {
    const double before = mf_seconds();
    MF_TRY(add_transfers(profile, plan, MF_COMMAND_UPLOAD));
    for (mf_planned_step *planned = plan->steps; planned; planned = planned->next) {
        MF_TRY(add_step(profile, planned, mf_is_device_plan(plan)));
        planned->planning = 0;
    }
    MF_TRY(add_transfers(profile, plan, MF_COMMAND_DOWNLOAD));
    profile->start += mf_seconds() - before; /* writing the profile is not part of the run */
    return MINFER_OK;
}

void mf_profile_end(mf_profile *profile) {
    profile->seconds = mf_seconds() - profile->start;
}

const minfer_step *mf_profile_step(const mf_profile *profile, size_t index) {
    return index < profile->count ? (const minfer_step *)profile->steps.data + index : NULL;
}

void mf_profile_release(mf_profile *profile) {
    mf_buffer_release(&profile->steps);
    mf_pool_release(&profile->texts);
}

const char *minfer_step_name(const minfer_step *step) {
    return step ? step->name : NULL;
}

const char *minfer_step_operator(const minfer_step *step) {
    return step ? step->operator_name : NULL;
}

const char *minfer_step_fused(const minfer_step *step) {
    return step ? step->fused : NULL;
}

const char *minfer_step_kernel(const minfer_step *step) {
    return step ? step->kernel : NULL;
}

const char *minfer_step_shapes(const minfer_step *step) {
    return step ? step->shapes : NULL;
}

const char *minfer_step_device(const minfer_step *step) {
    return !step ? NULL : step->on_device ? "opencl" : "cpu";
}

const char *minfer_step_reason(const minfer_step *step) {
    return step ? step->reason : NULL;
}

double minfer_step_flops(const minfer_step *step) {
    return step ? step->flops : 0;
}

double minfer_step_bytes(const minfer_step *step) {
    return step ? step->bytes : 0;
}

double minfer_step_start(const minfer_step *step) {
    return step ? step->start : 0;
}

double minfer_step_seconds(const minfer_step *step) {
    return step ? step->seconds : 0;
}

double minfer_step_planning_seconds(const minfer_step *step) {
    return step ? step->planning : 0;
}

int minfer_step_is_integer(const minfer_step *step) {
    return step && step->is_integer;
}
