/* Which outputs go with which inputs, and whether the graph lets a pair be updated in place. */
#include "graph/state/state.h"

#include "ops/registry.h"

#include <stdio.h>
#include <string.h>

/* ---- Names ---- */

/* An input's name is "<anything><in><anything>", and the output has `out` in that place. */
static const struct {
    char in[16], out[20];
} RENAMINGS[] = {
    {"past_key_values", "present"},
    {"past_key_values", "present_key_values"},
    {"past", "present"},
    {"in_", "out_"},
    {"_in", "_out"},
    {"input_state", "output_state"},
};

/* Or the output has the input's whole name, with something around it. */
static const struct {
    char before[8], after[8];
} AFFIXES[] = {{"", "N"},    {"", "n"},     {"", "_out"}, {"", "_next"},
               {"new_", ""}, {"next_", ""}, {"out_", ""}};

/* An output whose type or rank differs is another thing with a like name. */
static const char *partner(const minfer_model *model, const minfer_value *input, const char *name) {
    const minfer_value *output = mf_names_get(&model->outputs, name);
    if (!output || output->tensor.kind != MINFER_TENSOR ||
        output->tensor.dtype != input->tensor.dtype)
        return NULL;
    const int rank = output->tensor.rank;
    return rank == MF_UNKNOWN || rank == input->tensor.rank ? output->name : NULL;
}

/* "x_in" and "x_out" are as likely to be a filter's signal, so such names need a telling word. */
static bool sounds_like_state(const char *name) {
    return strstr(name, "past") || strstr(name, "state") || strstr(name, "cache") ||
           ((name[0] == 'h' || name[0] == 'c') && (name[1] == '\0' || name[1] == '_'));
}

const char *minfer_usual_state(const minfer_model *model, const char *input) {
    const minfer_value *declared = model && input ? mf_names_get(&model->inputs, input) : NULL;
    if (!declared || declared->tensor.kind != MINFER_TENSOR || !sounds_like_state(input))
        return NULL;
    char name[256];
    const char *found = NULL;
    for (size_t i = 0; !found && i < MF_COUNT_OF(RENAMINGS); i++) {
        const char *at = strstr(input, RENAMINGS[i].in);
        if (at && snprintf(name, sizeof name, "%.*s%s%s", (int)(at - input), input,
                           RENAMINGS[i].out, at + strlen(RENAMINGS[i].in)) < (int)sizeof name)
            found = partner(model, declared, name);
    }
    for (size_t i = 0; !found && i < MF_COUNT_OF(AFFIXES); i++)
        if (snprintf(name, sizeof name, "%s%s%s", AFFIXES[i].before, input, AFFIXES[i].after) <
            (int)sizeof name)
            found = partner(model, declared, name);
    return found;
}

/* The dynamic axis that is named like a length, or else the one where a KV cache has its tokens. */
static int token_axis_of(const minfer_value *input) {
    const mf_tensor *declared = &input->tensor;
    for (int axis = declared->rank - 1; axis >= 0; axis--) {
        const char *name = declared->dims[axis] < 0 ? input->dim_names[axis] : NULL;
        if (name && (strstr(name, "seq") || strstr(name, "len") || strstr(name, "past")))
            return axis;
    }
    return declared->rank >= 4 && declared->dims[declared->rank - 2] < 0 ? declared->rank - 2
                                                                         : MF_UNKNOWN;
}

/* ---- The graph ---- */

typedef struct search {
    mf_pool *pool;
    int kind; /* of the steps that update the state; MF_REPLACES while none has been found */
    minfer_status status;
} search;

static bool reads_data(const mf_node *node) {
    return !(node->operation.op->flags & MF_OP_SHAPES_ONLY);
}

/* The input of an If's branch that stands for this outer value, or null. */
static const mf_value *captured_as(const mf_node *node, size_t branch, const mf_value *value) {
    mf_value *const *outer = mf_captured_inputs(node, branch);
    const mf_graph *body = node->bodies[branch];
    const mf_value *found = NULL;
    for (size_t i = 0; i < body->capture_count; i++)
        if (outer[i] == value)
            found = body->in[body->in_count - body->capture_count + i];
    return found;
}

/* Counts the readers of a value's data, but for those that take a stored cache if `as_cache`. */
static size_t count_readers(const mf_graph *graph, const mf_value *value, bool as_cache) {
    size_t count = 0;
    for (const mf_node *node = graph->first; node; node = node->next) {
        const uint32_t excused = as_cache ? node->operation.op->cache_inputs : 0;
        size_t reads = 0;
        for (size_t i = 0; i < node->in_count && reads_data(node); i++)
            reads += node->in[i] == value && !mf_input_in(i, excused);
        count += node->body_count > 0 ? reads > 0 : reads;
    }
    for (size_t i = 0; i < graph->out_count; i++)
        count += graph->out[i] == value;
    return count;
}

static mf_update update_of(search *s, const mf_node *node, size_t output) {
    mf_step step;
    if (node->operation.op->updates && s->status == MINFER_OK)
        s->status = mf_step_begin(&step, node, NULL, s->pool);
    if (!node->operation.op->updates || s->status != MINFER_OK)
        return (mf_update){MF_REPLACES};
    for (size_t i = 0; i < node->in_count; i++)
        step.in[i] = node->in[i] ? &node->in[i]->tensor : NULL;
    return node->operation.op->updates(&step, output);
}

/* Whether the past may be written to: nothing reads it but the step that makes the present, and
 * what reads the present can take it as it is stored. */
static bool allows_update(search *s, const mf_graph *graph, const mf_value *past,
                          const mf_value *present) {
    const size_t readers = past ? count_readers(graph, past, false) : 0;
    const mf_node *node = present->producer;
    if (readers != 1 || !node)
        return readers == 0;
    size_t output = 0;
    while (node->out[output] != present)
        output++;
    bool reads = false;
    for (size_t i = 0; i < node->in_count; i++)
        reads |= node->in[i] == past;
    if (reads && node->operation.op == &mf_op_if) {
        for (size_t i = 0; reads && i < node->body_count; i++) {
            const mf_graph *body = node->bodies[i];
            reads = output < body->out_count && node->in[0] != past &&
                    allows_update(s, body, captured_as(node, i, past), body->out[output]);
        }
    } else if (reads) {
        const mf_update update = update_of(s, node, output);
        reads = update.kind != MF_REPLACES && node->in[update.input] == past &&
                (s->kind == MF_REPLACES || s->kind == (int)update.kind);
        s->kind = (int)update.kind;
    }
    return reads && (s->kind != MF_APPENDS || count_readers(graph, present, true) == 1);
}

minfer_status mf_classify_state(minfer_session *session, mf_state *state) {
    const mf_graph *graph = session->frame->graph;
    const minfer_value *input = state->input;
    search s = {&session->executor.scratch};
    mf_output *output = &session->outputs[state->output];
    if (output->examined_input != input) {
        const bool allowed =
            allows_update(&s, graph, graph->in[state - session->states], graph->out[state->output]);
        mf_pool_reset(s.pool);
        output->allowed_update = allowed ? s.kind : MF_REPLACES;
        output->examined_input = s.status == MINFER_OK ? input : NULL;
    }
    const int rank = input->tensor.rank;
    state->kind = rank >= 2 ? output->allowed_update : MF_REPLACES;
    state->token_axis = token_axis_of(input);
    if (state->kind == MF_APPENDS)
        state->token_axis = input->tensor.dims[rank - 2] < 0 ? rank - 2 : MF_UNKNOWN;
    /* A cross-attention cache has the encoder's tokens. */
    state->grows = state->token_axis != MF_UNKNOWN && state->kind != MF_OVERWRITES &&
                   !strstr(input->name, "encoder") && !strstr(input->name, "cross");
    return s.status;
}
