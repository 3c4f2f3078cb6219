/* The end of every epilogue. A clamp is applied in registers; the dearer activations would bloat
 * each specialisation of a kernel, so they are applied to its results while those are in L1. */
#ifndef MF_BACKENDS_VECTOR_ACTIVATE_H
#define MF_BACKENDS_VECTOR_ACTIVATE_H

#include "backends/vector/math.h"

/* Rows of results, `stride` bytes apart. */
typedef struct patch {
    void *data;
    size_t stride, rows, columns;
} patch;

MF_INLINE bool is_dear(const mf_activation *activation) {
    return activation->kind > MF_UNARY_CLAMP;
}

MF_INLINE void activate_as(mf_unary_kind kind, const mf_activation *activation, const patch *area) {
    const vec alpha = vec_set(activation->alpha), beta = vec_set(activation->beta);
    const size_t tail = area->columns % VEC_LANES, whole = area->columns - tail;
    const size_t rows = area->rows, stride = area->stride;
    char *data = area->data;
    for (size_t row = 0; row < rows; row++, data += stride) {
        float *x = (float *)data;
        for (size_t i = 0; i < whole; i += VEC_LANES)
            vec_store(x + i, vec_activate(vec_load(x + i), kind, alpha, beta));
        if (tail > 0)
            vec_store_part(x + whole,
                           vec_activate(vec_load_part(x + whole, tail), kind, alpha, beta), tail);
    }
}

static void activate_patch(const mf_activation *activation, const patch *area) {
    switch (activation->kind) {
    case MF_UNARY_LEAKY_RELU: activate_as(MF_UNARY_LEAKY_RELU, activation, area); break;
    case MF_UNARY_HARD_SIGMOID: activate_as(MF_UNARY_HARD_SIGMOID, activation, area); break;
    case MF_UNARY_HARD_SWISH: activate_as(MF_UNARY_HARD_SWISH, activation, area); break;
    case MF_UNARY_SIGMOID: activate_as(MF_UNARY_SIGMOID, activation, area); break;
    case MF_UNARY_SWISH: activate_as(MF_UNARY_SWISH, activation, area); break;
    case MF_UNARY_TANH: activate_as(MF_UNARY_TANH, activation, area); break;
    case MF_UNARY_GELU: activate_as(MF_UNARY_GELU, activation, area); break;
    case MF_UNARY_GELU_TANH: activate_as(MF_UNARY_GELU_TANH, activation, area); break;
    default: break;
    }
}

#endif
