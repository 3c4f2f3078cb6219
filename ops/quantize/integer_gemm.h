/* What IntegerConv and IntegerMatMul share. The microkernel multiplies the bytes as they are, with
 * the weights made signed, and its epilogue takes the zero points out:
 *
 *     sum (x - x_zero)(w - w_zero) = sum x w - x_zero sum w - w_zero sum (x - x_zero)
 *
 * The sums of w are packed with the weights. The last term is skipped if w_zero is zero. */
#ifndef MF_OPS_QUANTIZE_INTEGER_GEMM_H
#define MF_OPS_QUANTIZE_INTEGER_GEMM_H

#include "backends/gemm/gemm.h"
#include "ops/engines/epilogue.h"
#include "ops/quantize/integer.h"
#include "ops/quantize/operands.h"

minfer_status mf_types_integer(const mf_step *step);
/* Checks the scales, zero points and bias. Those of W are one for each of `columns`, and those of X
 * one for each of `rows`, or else one for all. */
minfer_status mf_check_integer_inputs(const mf_step *step, size_t rows, size_t columns);

static inline const mf_ukernel *mf_integer_ukernel(const mf_kernels *kernels, minfer_dtype x) {
    return mf_low_precision_ukernel(&kernels->gemm, mf_integer_gemm_type(x, MINFER_INT8));
}

/* The room for a task's `staged` operand, in whole cache lines. Zero if it should have none. */
size_t mf_staged_bytes(const mf_gemm *gemm);

/* Makes a packed panel of `dtype` signed, and writes the sums of its columns. */
void mf_finish_panel(const mf_kernels *kernels, const mf_ukernel *ukernel, minfer_dtype dtype,
                     void *panel, size_t depth, size_t columns, int32_t *sums);

/* The k x n matrices of a W, packed one after another, and then the sums of all their columns. */
typedef struct mf_integer_weights {
    const mf_kernels *kernels;
    const mf_ukernel *ukernel;
    mf_matrix first;
    size_t count, k, n;
    char *packed;
} mf_integer_weights;

size_t mf_integer_matrix_bytes(const mf_integer_weights *w);
size_t mf_integer_weights_bytes(const mf_integer_weights *w);
int32_t *mf_weight_sums(const mf_integer_weights *w, size_t matrix);
mf_job mf_pack_integer_weights; /* its context is an mf_integer_weights */

/* Builds a worker's epilogue from a step's scales, zero points and bias, with arrays in the
 * worker's scratch. It points into itself, so it must not be copied. */
typedef struct mf_rescaler {
    const mf_step *step;
    size_t columns;
    const int32_t *weight_sums;
    minfer_dtype weight_dtype;
    bool centered; /* the weights have had their zero points taken out, and X is read unsigned */
    float alpha;
    void *scratch; /* of mf_rescaler_bytes */

    /* Set by mf_prepare_rescaler. */
    int32_t x_zero;
    mf_rescale rescale;
    mf_epilogue epilogue;
} mf_rescaler;

/* For tasks of at most `rows` rows. */
size_t mf_rescaler_bytes(size_t rows, size_t columns);
/* Builds the epilogue for this row of X, and for the columns of W from `first_column` on. The
 * fusion may be null. */
void mf_prepare_rescaler(mf_rescaler *rescaler, const mf_fusion *fusion, size_t row,
                         size_t first_column);
/* Sums the `rows` rows of a task's A, if W's zero points call for it, and makes the operands'
 * epilogue, which is the rescaler's at the task's first element, read those sums. */
void mf_sum_rows(const mf_rescaler *rescaler, const mf_gemm *gemm, size_t rows,
                 mf_gemm_operands *operands);

#endif
