/* The product of a recurrent layer's state by its packed weights, in one time step. */
#ifndef MF_OPS_RECURRENT_STATE_PRODUCT_H
#define MF_OPS_RECURRENT_STATE_PRODUCT_H

#include "backends/gemm/gemm.h"

/* Computes this worker's panels of these rows. With `backwards` it starts from the last panel, so
 * a caller that alternates begins with the weights that are still in the cache. */
void mf_multiply_state(const mf_gemm *gemm, const mf_gemm_operands *operands, mf_range rows,
                       const mf_worker *worker, bool backwards);

#endif
