/* The arithmetic of RNN, GRU and LSTM cells, after their matrix products. */
#ifndef MF_OPS_RECURRENT_CELLS_H
#define MF_OPS_RECURRENT_CELLS_H

#include "ops/op.h"

/* Each kind's number is its count of gates. */
typedef enum mf_cell_kind {
    MF_CELL_RNN = 1,
    MF_CELL_GRU = 3,
    MF_CELL_LSTM = 4,
} mf_cell_kind;

typedef struct mf_cell_function {
    int index; /* in the list of names */
    float alpha, beta;
} mf_cell_function;

typedef struct mf_cell_rules {
    mf_cell_kind kind;
    mf_cell_function functions[2][3]; /* f, g and h, for each direction */
    float clip;                       /* of the gates' sums; infinity for none */
    bool coupled;                     /* LSTM forgets as much as it lets in */
    bool resets_product;              /* GRU resets the state's product, and not the state */
} mf_cell_rules;

/* Reads the attributes for rules->kind. */
minfer_status mf_parse_cell(mf_parser *parser, size_t directions, mf_cell_rules *rules);

/* A run of `count` units of one sequence at one time. Arrays with a part for each gate have those
 * `hidden` apart. */
typedef struct mf_cell {
    const mf_kernels *kernels;
    const mf_cell_rules *rules;
    size_t direction, hidden, count;
    float *gates;           /* their sums, which are overwritten */
    const float *projected; /* the input's share of them */
    const float *peepholes; /* or null */
    float *state;
    float *extra; /* LSTM's memory; GRU's reset state */
} mf_cell;

/* GRU, unless it resets the product: makes the state that its last gate multiplies. */
void mf_reset_cell(const mf_cell *cell);
void mf_update_cell(const mf_cell *cell);

#endif
