/* The end of every epilogue. A clamp is applied in registers; the more expensive activations would
 * bloat each specialisation of a kernel, so they are applied to its results while those are in L1.
 */
#ifndef MF_BACKENDS_VECTOR_ACTIVATE_H
#define MF_BACKENDS_VECTOR_ACTIVATE_H

#include "backends/vector/math.h"

/* Rows of results, `stride` bytes apart. */
typedef struct patch {
    void *data;
    size_t stride, rows, columns;
} patch;

MF_INLINE bool is_expensive(const mf_activation *activation) {
    return activation->kind > MF_UNARY_CLAMP;
}

/* Takes the same vector of `count` rows. */
MF_INLINE void activate_group(mf_unary_kind kind, const mf_activation *activation, char *data,
                              size_t stride, int count, size_t lanes) {
    const vec alpha = vec_set(activation->alpha), beta = vec_set(activation->beta);
    vec group[INTERLEAVED];
    MF_UNROLL
    for (int i = 0; i < count; i++)
        group[i] = vec_load_some(data + (size_t)i * stride, lanes);
    if (kind == MF_UNARY_SWISH) { /* the commonest, so each of its stages is interleaved */
        EACH_IN_TILE (count, 1)
            group[i] = vec_mul(group[i], vec_mul(alpha, vec_set(-LOG2_E)));
        vec_logistics(group, count);
        MF_FORGET_MEMORY(); /* loading the inputs again frees their registers meanwhile */
        EACH_IN_TILE (count, 1)
            group[i] = vec_mul(vec_load_some(data + (size_t)i * stride, lanes), group[i]);
    } else {
        EACH_IN_TILE (count, 1)
            group[i] = vec_activate(group[i], kind, alpha, beta);
    }
    MF_UNROLL
    for (int i = 0; i < count; i++)
        vec_store_some(data + (size_t)i * stride, group[i], lanes);
}

MF_INLINE void activate_as(mf_unary_kind kind, const mf_activation *shared, const patch *area) {
    const mf_activation activation = *shared;
    const size_t tail = area->columns % VEC_LANES, whole = (area->columns - tail) * sizeof(float);
    const size_t rows = area->rows, stride = area->stride;
    char *const data = area->data;
    size_t row = 0;
    for (; row + INTERLEAVED <= rows; row += INTERLEAVED)
        for (size_t i = 0; i < whole; i += sizeof(vec))
            activate_group(kind, &activation, data + row * stride + i, stride, INTERLEAVED,
                           VEC_LANES);
    for (; row < rows; row++)
        for (size_t i = 0; i < whole; i += sizeof(vec))
            activate_group(kind, &activation, data + row * stride + i, 0, 1, VEC_LANES);
    for (row = 0; tail > 0 && row < rows; row++)
        activate_group(kind, &activation, data + row * stride + whole, 0, 1, tail);
}

static void activate_rows(const mf_activation *activation, const patch *area) {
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

/* Rows that end inside a vector, but follow each other, are taken as one run of whole vectors. */
static void activate_patch(const mf_activation *activation, const patch *area) {
    if (area->columns % VEC_LANES == 0 || area->stride != area->columns * sizeof(float)) {
        activate_rows(activation, area);
        return;
    }
    const size_t count = area->rows * area->columns, whole = count / VEC_LANES;
    activate_rows(activation, &(patch){area->data, sizeof(vec), whole, VEC_LANES});
    activate_rows(activation,
                  &(patch){(float *)area->data + whole * VEC_LANES, 0, 1, count % VEC_LANES});
}

#endif
