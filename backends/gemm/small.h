/* The path of mf_matmul for products that are too small or too thin to repay the driver's packing:
 * the unpacked kernels read the operands where they lie.
 *
 * Those kernels need the right operand's rows dense. If B's are not, either B is transposed into
 * scratch, or the operands change places, as C' = B' A', and the result is: whichever is smaller.
 */
#ifndef MF_BACKENDS_GEMM_SMALL_H
#define MF_BACKENDS_GEMM_SMALL_H

#include "backends/gemm/pack.h"

typedef struct mf_small {
    mf_unpacked *kernel;     /* null if the product is one for the driver */
    mf_unpacked_shape shape; /* of a whole product, with the strides of what the kernel reads */
    mf_matrix left, right;   /* as they are stored */
    bool swapped, is_vector;
    bool by_columns;      /* pieces divide the columns, and not the rows */
    size_t piece, pieces; /* of each product */
    /* The floats of scratch for operands that cannot be used in place, and for the result. */
    size_t left_floats, right_floats, result_floats;
} mf_small;

struct mf_matmul;
struct mf_matmul_data;

/* Gives the bytes of scratch that each worker needs. */
size_t mf_small_plan(struct mf_matmul *matmul, size_t threads);
/* Whether this path applies that epilogue. */
bool mf_small_accepts(const struct mf_matmul *matmul, const struct mf_matmul_data *data);
void mf_small_run(const struct mf_matmul *matmul, const struct mf_matmul_data *data,
                  mf_worker *worker);

/* Whether one call of the kernel, on the operands in place, is all that there is to a product. */
static inline bool mf_small_is_one_call(const mf_small *small) {
    return small->kernel && small->pieces == 1 && small->left_floats + small->right_floats == 0 &&
           (small->is_vector || !small->swapped);
}

#endif
