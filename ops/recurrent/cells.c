/* The gates and activation functions of RNN, GRU and LSTM. */
#include "ops/recurrent/cells.h"

#include "ops/engines/vectors.h"

#include <math.h>
#include <string.h>

enum {
    SIGMOID,
    TANH,
    AFFINE,
    SCALED_TANH,
    THRESHOLDED_RELU,
};

/* A function takes `given` of its alpha and beta from the attributes' lists. */
static const struct {
    const char *name;
    int given;
    mf_activation kernel;
} functions[] = {
    [SIGMOID] = {"Sigmoid", 0, {MF_UNARY_SIGMOID}},
    [TANH] = {"Tanh", 0, {MF_UNARY_TANH}},
    [AFFINE] = {"Affine", 2, {MF_UNARY_NONE, 1, 0}},
    [SCALED_TANH] = {"ScaledTanh", 2, {MF_UNARY_NONE, 1, 1}},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {MF_UNARY_NONE, 1}},
    {"Relu", 0, {MF_UNARY_CLAMP, 0, INFINITY}},
    {"LeakyRelu", 1, {MF_UNARY_LEAKY_RELU, 0.01F}},
    {"HardSigmoid", 2, {MF_UNARY_HARD_SIGMOID, 0.2F, 0.5F}},
    {"Elu", 1, {MF_UNARY_ELU, 1, 1}},
    {"Softsign", 0, {MF_UNARY_SOFTSIGN}},
    {"Softplus", 0, {MF_UNARY_SOFTPLUS}},
};

static float take(mf_floats *list, bool wanted, float absent) {
    if (!wanted || list->count == 0)
        return absent;
    list->count--;
    return *list->values++;
}

static minfer_status find_function(const char *name, int *index) {
    for (*index = 0; *index < (int)MF_COUNT_OF(functions); ++*index)
        if (strcasecmp(name, functions[*index].name) == 0)
            return MINFER_OK;
    return MF_UNSUPPORTED("the activation '%s' is not known", name);
}

minfer_status mf_parse_cell(mf_parser *parser, size_t directions, mf_cell_rules *rules) {
    rules->clip = mf_attribute_float(parser, "clip", INFINITY);
    rules->input_forget = mf_attribute_flag(parser, "input_forget", false);
    rules->linear_before_reset = mf_attribute_flag(parser, "linear_before_reset", false);
    MF_REQUIRE(rules->clip > 0, "clip is %g", rules->clip);
    const mf_strings names = mf_attribute_strings(parser, "activations");
    mf_floats alphas = mf_attribute_floats(parser, "activation_alpha");
    mf_floats betas = mf_attribute_floats(parser, "activation_beta");
    const size_t each = mf_max((size_t)rules->kind - 1, 1);
    MF_REQUIRE(names.count == 0 || names.count >= directions * each,
               "there are %zu activations, and should be %zu", names.count, directions * each);
    for (size_t i = 0; i < directions * each; i++) {
        int index = i % each == 0 && rules->kind != MF_CELL_RNN ? SIGMOID : TANH;
        if (names.count > 0)
            MF_TRY(find_function(names.values[i].text, &index));
        rules->functions[i / each][i % each] = (mf_cell_function){
            index, take(&alphas, functions[index].given > 0, functions[index].kernel.alpha),
            take(&betas, functions[index].given > 1, functions[index].kernel.beta)};
    }
    return MINFER_OK;
}

/* Applies the activation that ONNX calls f, g or h, for a `which` of 0, 1 or 2. */
static void apply(const mf_cell *cell, size_t which, const float *in, float *out) {
    const mf_cell_function *f = &cell->rules->functions[cell->direction][which];
    const mf_unary_kind kind = functions[f->index].kernel.kind;
    if (kind != MF_UNARY_NONE) {
        cell->kernels->elementwise.unary[kind](in, out, cell->count, f->alpha, f->beta);
        return;
    }
    for (size_t i = 0; i < cell->count; i++)
        out[i] = f->index == AFFINE        ? f->alpha * in[i] + f->beta
                 : f->index == SCALED_TANH ? f->alpha * tanhf(f->beta * in[i])
                 : in[i] > f->alpha        ? in[i]
                                           : 0;
}

static void combine(const mf_cell *cell, mf_binary_kind kind, const float *a, const float *b,
                    float *out) {
    mf_binary_floats(cell->kernels, kind, a, b, out, cell->count);
}

/* Turns a gate's sums into its values. */
static float *activate_gate(const mf_cell *cell, size_t gate, size_t function) {
    float *sums = cell->gates + gate * cell->hidden;
    const float clip = cell->rules->clip;
    if (clip != INFINITY)
        cell->kernels->elementwise.unary[MF_UNARY_CLAMP](sums, sums, cell->count, -clip, clip);
    apply(cell, function, sums, sums);
    return sums;
}

/* The old hidden state is no longer needed, so it serves as scratch for the peephole's term. */
static float *activate_with_peephole(const mf_cell *cell, size_t gate) {
    float *sums = cell->gates + gate * cell->hidden;
    if (cell->peepholes) {
        combine(cell, MF_BINARY_MULTIPLY, cell->peepholes + gate * cell->hidden, cell->extra,
                cell->state);
        combine(cell, MF_BINARY_ADD, sums, cell->state, sums);
    }
    return activate_gate(cell, gate, 0);
}

static void update_lstm(const mf_cell *cell) {
    enum {
        INPUT,
        OUTPUT,
        FORGET,
        CANDIDATE
    };
    float *cell_state = cell->extra, *candidate = activate_gate(cell, CANDIDATE, 1);
    const float *input = activate_with_peephole(cell, INPUT);
    if (cell->rules->input_forget)
        combine(cell, MF_BINARY_SUBTRACT, candidate, cell_state, candidate);
    else
        combine(cell, MF_BINARY_MULTIPLY, activate_with_peephole(cell, FORGET), cell_state,
                cell_state);
    combine(cell, MF_BINARY_MULTIPLY, input, candidate, candidate);
    combine(cell, MF_BINARY_ADD, cell_state, candidate, cell_state);
    const float *output = activate_with_peephole(cell, OUTPUT);
    apply(cell, 2, cell_state, cell->state);
    combine(cell, MF_BINARY_MULTIPLY, output, cell->state, cell->state);
}

enum {
    GRU_UPDATE,
    GRU_RESET,
    GRU_CANDIDATE
};

void mf_reset_cell(const mf_cell *cell) {
    combine(cell, MF_BINARY_MULTIPLY, activate_gate(cell, GRU_RESET, 0), cell->state, cell->extra);
}

static void update_gru(const mf_cell *cell) {
    float *candidate = cell->gates + GRU_CANDIDATE * cell->hidden;
    if (cell->rules->linear_before_reset)
        combine(cell, MF_BINARY_MULTIPLY, activate_gate(cell, GRU_RESET, 0), candidate, candidate);
    combine(cell, MF_BINARY_ADD, cell->projected + GRU_CANDIDATE * cell->hidden, candidate,
            candidate);
    activate_gate(cell, GRU_CANDIDATE, 1);
    combine(cell, MF_BINARY_SUBTRACT, cell->state, candidate, cell->state);
    combine(cell, MF_BINARY_MULTIPLY, activate_gate(cell, GRU_UPDATE, 0), cell->state, cell->state);
    combine(cell, MF_BINARY_ADD, candidate, cell->state, cell->state);
}

void mf_update_cell(const mf_cell *cell) {
    if (cell->rules->kind == MF_CELL_LSTM)
        update_lstm(cell);
    else if (cell->rules->kind == MF_CELL_GRU)
        update_gru(cell);
    else
        memcpy(cell->state, activate_gate(cell, 0, 0), cell->count * sizeof(float));
}
