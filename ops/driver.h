/* What a control-flow operator may ask of the executor. Its drive hook is serial code; the steps of
 * a body that it runs use the whole team. */
#ifndef MF_OPS_DRIVER_H
#define MF_OPS_DRIVER_H

#include "ops/op.h"

/* A subgraph, without the outer values that it reads: the executor passes those itself.
 *
 * Types pass by position, counted from the end: from the node's inputs to the body's, and from the
 * body's outputs to the node's. */
typedef struct mf_body {
    size_t in_count, out_count;
    /* The hook fills these before each run of the body. Data is borrowed, and may be that of the
     * body's last results. A sequence's `items` are borrowed likewise. */
    mf_tensor *in;
    const mf_tensor *out; /* the last run's results, which hold until the next */
    /* What the file says of the inputs and then the outputs; ranks and dimensions may be unknown.
     */
    const mf_tensor *declared;
} mf_body;

typedef struct mf_driver {
    const mf_kernels *kernels;
    mf_tensor **in, **out; /* null where absent */
    size_t in_count, out_count;
    mf_body *bodies;
    /* Memory that is kept from run to run: a buffer for each input, then one for each output. */
    mf_buffer *buffers;

    minfer_status (*run_body)(struct mf_driver *driver, size_t body);
    /* Checks the shape that the hook has put in out[index] and gives that tensor data, of which the
     * first `keep` bytes are as they were after the previous call. */
    minfer_status (*reserve)(struct mf_driver *driver, size_t index, size_t keep);
} mf_driver;

#endif
