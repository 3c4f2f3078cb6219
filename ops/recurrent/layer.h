/* RNN, GRU and LSTM. One GEMM projects the inputs of all times; then each time takes a small one.
 *
 * Workers take whole sequences where there are enough, and then never meet. Otherwise, if the
 * weights are large, all take part in each time, each with its own panels of them. */
#ifndef MF_OPS_RECURRENT_LAYER_H
#define MF_OPS_RECURRENT_LAYER_H

#include "backends/gemm/gemm.h"
#include "ops/recurrent/cells.h"

enum mf_layer_input {
    MF_LAYER_X,
    MF_LAYER_W,
    MF_LAYER_R,
    MF_LAYER_BIAS,
    MF_LAYER_LENGTHS,
    MF_LAYER_STATE,
    MF_LAYER_MEMORY,
    MF_LAYER_PEEPHOLES,
};

/* A direction's matrices. Only GRU has a last gate apart, since its reset comes in between. */
enum mf_layer_matrix {
    MF_LAYER_PROJECTION,
    MF_LAYER_GATES,
    MF_LAYER_LAST_GATE,
    MF_LAYER_MATRICES,
};

/* Their sizes, and where they lie in the packed form. */
typedef struct mf_layer_weights {
    size_t width, hidden;
    struct {
        size_t k, n, start;
    } matrices[MF_LAYER_MATRICES];
    size_t direction_bytes;
} mf_layer_weights;

typedef struct mf_layer_params {
    mf_cell_rules rules;
    size_t directions;
    bool reverse, batch_first;
    int64_t hidden; /* as the attribute has it, or 0 */
    mf_layer_weights weights;
    const void *packed; /* null if the weights are not constants */
} mf_layer_params;

typedef struct mf_layer_plan {
    mf_layer_weights weights;
    size_t times, batch;
    mf_gemm products[MF_LAYER_MATRICES];
    bool together; /* all workers take part in each time */
    /* In the shared scratch, after the projections and counted in floats. Each has a row for each
     * direction and sequence. */
    size_t gates, states, extras, packed;
} mf_layer_plan;

typedef struct mf_layer_packing {
    const mf_kernels *kernels;
    const mf_layer_weights *weights;
    size_t directions;
    const mf_tensor *w, *r;
    void *packed;
} mf_layer_packing;

/* An mf_job, whose context is an mf_layer_packing. It ends with a barrier. */
void mf_pack_layer(mf_worker *worker, void *packing);
minfer_status mf_run_layer(const mf_step *step, mf_worker *worker);

#endif
