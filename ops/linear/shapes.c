/* From the shapes of two tensors to a batched product of matrices. */
#include "ops/engines/strided.h"
#include "ops/linear/matmul.h"

/* An operand as a batch of matrices: its last two axes are the rows and the columns. */
typedef struct operand {
    int rank;
    size_t dims[MF_MAX_RANK], strides[MF_MAX_RANK];
} operand;

/* A vector is one row on the left, and one column on the right. */
static operand arrange(const mf_tensor *tensor, mf_matmul_form form, bool left) {
    const size_t length = (size_t)tensor->dims[0];
    if (tensor->rank == 1)
        return left ? (operand){2, {1, length}, {length, 1}} : (operand){2, {length, 1}, {1, 1}};
    ptrdiff_t strides[MF_MAX_RANK];
    mf_dense_strides(tensor->rank, tensor->dims, strides);
    const int rows = tensor->rank - 2;
    operand result = {.rank = tensor->rank};
    for (int axis = 0; axis < tensor->rank; axis++) {
        int source = form.transposed && axis >= rows ? 2 * rows + 1 - axis : axis;
        if (form.rows_first && source <= rows)
            source = source == rows ? 0 : source + 1;
        result.dims[axis] = (size_t)tensor->dims[source];
        result.strides[axis] = (size_t)strides[source];
    }
    return result;
}

static mf_matrix matrix_of(const operand *side, minfer_dtype dtype) {
    return (mf_matrix){NULL, dtype, side->strides[side->rank - 2], side->strides[side->rank - 1]};
}

/* Batch axes are counted from the matrices outwards. */
static size_t batch_size(const operand *side, int outwards, size_t *stride) {
    const int axis = side->rank - 3 - outwards;
    const size_t size = axis >= 0 ? side->dims[axis] : 1;
    *stride = size == 1 ? 0 : side->strides[axis];
    return size;
}

minfer_status mf_shape_matmul(const mf_matmul_params *params, const mf_tensor *a,
                              const mf_tensor *b, mf_tensor *result, mf_matmul *product) {
    MF_REQUIRE(params->matrices_only ? a->rank == 2 && b->rank == 2 : a->rank > 0 && b->rank > 0,
               "cannot multiply %s by %s", mf_shape_text(a).text, mf_shape_text(b).text);
    const operand left = arrange(a, params->a, true), right = arrange(b, params->b, false);
    mf_gemm *gemm = &product->gemm;
    gemm->m = left.dims[left.rank - 2];
    gemm->k = left.dims[left.rank - 1];
    gemm->n = right.dims[right.rank - 1];
    MF_REQUIRE(right.dims[right.rank - 2] == gemm->k, "inner sizes %zu and %zu differ", gemm->k,
               right.dims[right.rank - 2]);
    product->a = matrix_of(&left, a->dtype);
    product->b = matrix_of(&right, b->dtype);

    const int rank = (left.rank > right.rank ? left.rank : right.rank) - 2;
    for (int axis = 0; axis < rank; axis++) {
        mf_batch_axis *batch = &product->batch[axis];
        const size_t of_a = batch_size(&left, rank - 1 - axis, &batch->a_stride);
        const size_t of_b = batch_size(&right, rank - 1 - axis, &batch->b_stride);
        MF_REQUIRE(of_a == of_b || of_a == 1 || of_b == 1,
                   "the batches of %s and %s do not broadcast", mf_shape_text(a).text,
                   mf_shape_text(b).text);
        batch->count = of_a == 1 ? of_b : of_a;
        result->dims[axis] = (int64_t)batch->count;
    }
    product->batch_rank = result->rank = rank;
    if (a->rank > 1)
        result->dims[result->rank++] = (int64_t)gemm->m;
    if (b->rank > 1)
        result->dims[result->rank++] = (int64_t)gemm->n;
    return MINFER_OK;
}
