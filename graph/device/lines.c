/* The translators of reductions, softmax and the norms. */
#include "graph/device/translate.h"

#include "ops/engines/reduce.h"
#include "ops/norm/params.h"
#include "ops/reduce/reduce.h"
#include "ops/registry.h"

/* From input 0 to output 0, with the node's activation. */
static mf_command *add_lines(mf_translation *t, mf_command_kind kind, mf_device_lines lines) {
    mf_command *command = mf_add_command(t, kind, mf_output_address(t, 0), mf_input_address(t, 0));
    command->lines = lines;
    command->activation = t->step->operation->activation;
    if (kind != MF_COMMAND_REDUCE)
        t->step->in_place_inputs = MF_INPUT(0);
    return command;
}

/* The same for a norm, whose further inputs come in the command's order. */
static void add_norm(mf_translation *t, mf_command_kind kind, mf_device_lines lines) {
    mf_command *command = add_lines(t, kind, lines);
    for (size_t i = MF_NORM_SCALE; i < MF_COMMAND_OPERANDS; i++)
        command->operands[i] = mf_input_address(t, i - 1);
}

static int channel_axis(const mf_step *step) {
    return mf_stored_axis(step->operation->channels_last_in, 1, step->in[0]->rank);
}

bool mf_translate_reduce(mf_translation *t) {
    const mf_step *step = t->step;
    const mf_op *op = step->operation->op;
    const mf_reduction *reduction = op->variant;
    const mf_tensor *in = step->in[0];
    uint32_t axes;
    if (op == &mf_op_global_average_pool || op == &mf_op_global_max_pool)
        axes = ~(1U | 1U << channel_axis(step));
    else
        mf_read_reduced_axes(step, &axes);

    /* The axes must fall into four runs: kept, reduced, kept and reduced. */
    size_t runs[] = {1, 1, 1, 1}, run = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        run += in->dims[axis] != 1 && (axes >> axis & 1) != run % 2;
        if (run == MF_COUNT_OF(runs))
            return false;
        runs[run] *= (size_t)in->dims[axis];
    }
    const bool is_norm = reduction->finish == MF_FINISH_NORM; /* ReduceL2's */
    const mf_device_lines lines = {runs[0],
                                   runs[1],
                                   runs[2],
                                   runs[3],
                                   .reduction = is_norm ? MF_REDUCE_SQUARE_SUM : reduction->kind,
                                   .averages = reduction->finish == MF_FINISH_MEAN};
    add_lines(t, MF_COMMAND_REDUCE, lines)->activation.kind = is_norm ? MF_UNARY_SQRT
                                                              : reduction->finish == MF_FINISH_LOG
                                                                  ? MF_UNARY_LOG
                                                                  : MF_UNARY_NONE;
    return true;
}

bool mf_translate_softmax(mf_translation *t) {
    const mf_softmax_params *params = t->step->params;
    const mf_tensor *in = t->step->in[0];
    int axis = in->rank;
    if (params->axis != in->rank)
        mf_resolve_axis(t->step, params->axis, in->rank, &axis);
    const int end = params->flattens ? in->rank : axis + 1;
    add_lines(t, MF_COMMAND_SOFTMAX,
              (mf_device_lines){mf_span(in, 0, axis), mf_span(in, axis, end),
                                mf_span(in, end, in->rank), 1,
                                .logarithm = t->step->operation->op == &mf_op_log_softmax});
    return true;
}

/* Whether a scale or a bias is absent, or is one row with an element for each of the row's. */
static bool is_row(const mf_tensor *parameter, const mf_tensor *in, int axis) {
    if (!parameter)
        return true;
    const int outside = parameter->rank - (in->rank - axis);
    return mf_count(parameter) == mf_span(in, axis, in->rank) &&
           mf_span(parameter, 0, outside) == 1;
}

bool mf_translate_layer_norm(mf_translation *t) {
    const mf_step *step = t->step;
    const mf_layer_norm_params *params = step->params;
    const mf_tensor *in = step->in[0];
    int axis = 0;
    mf_resolve_axis(step, params->axis, in->rank, &axis);
    const size_t count = mf_span(in, axis, in->rank);
    add_norm(t, MF_COMMAND_NORM,
             (mf_device_lines){mf_span(in, 0, axis), count, 1, 1, .repeats = 1, .period = count,
                               .centers = step->operation->op == &mf_op_layer_normalization,
                               .epsilon = params->epsilon});
    return is_row(step->in[1], in, axis) && is_row(mf_step_input(step, 2), in, axis);
}

bool mf_translate_group_norm(mf_translation *t) {
    const mf_group_norm_params *params = t->step->params;
    const mf_tensor *in = t->step->in[0];
    const int axis = channel_axis(t->step);
    const size_t channels = (size_t)in->dims[axis], period = mf_count(t->step->in[1]);
    const size_t groups = params->groups > 0 ? params->groups : channels;
    const size_t before = mf_span(in, 1, axis), after = mf_span(in, axis + 1, in->rank);
    /* Before opset 21 there is a scale for each group, and not for each channel. */
    add_norm(t, MF_COMMAND_NORM,
             (mf_device_lines){(size_t)in->dims[0], before, groups, channels / groups * after,
                               .repeats = channels / period * after, .period = period,
                               .centers = true, .epsilon = params->epsilon});
    return true;
}

bool mf_translate_batch_norm(mf_translation *t) {
    const mf_tensor *in = t->step->in[0];
    const float epsilon = ((const mf_batch_norm_params *)t->step->params)->epsilon;
    add_norm(t, MF_COMMAND_BATCH_NORM,
             (mf_device_lines){1, mf_count(in), 1, 1,
                               .repeats = mf_span(in, channel_axis(t->step) + 1, in->rank),
                               .period = mf_count(t->step->in[1]), .epsilon = epsilon});
    return true;
}
