/* The public batched matrix product, on mf_matmul. */
#include "backends/gemm/matmul.h"

#include "backends/api/context.h"
#include "minfer_kernels.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_RANK = 8,
    /* Waking a thread takes about as long as this many multiply-adds. Reading an element that is
     * used only once costs as much as several. */
    WORK_FOR_A_THREAD = 400 << 10,
    WORK_OF_AN_ELEMENT = 4,
};

/* An operand's shape, as the product sees it. */
typedef struct operand_shape {
    size_t batch[MOST_RANK - 2]; /* aligned at the end, with ones in front */
    size_t rows, columns, count;
} operand_shape;

typedef enum phase {
    CREATED,
    RESHAPED,
    READY
} phase;

struct minfer_matmul {
    phase phase;
    mf_unpacked *only_call; /* set if a run is one call of this, with the three below */
    mf_unpacked_shape only_shape;
    const void *only_left, *only_right;
    mf_matmul_data data;
    char *workspace;
    size_t threads, worker_bytes;
    mf_matmul plan;

    minfer_dtype dtype;
    uint32_t flags;
    operand_shape b;
    void *constant; /* B's matrices, packed or copied */
    bool packed;
    mf_kernel_context context;
};

minfer_status minfer_matmul_new(minfer_dtype dtype, uint32_t flags, const minfer_options *options,
                                minfer_matmul **matmul) {
    if (!matmul)
        return MF_MISUSE("minfer_matmul_new needs a place for the result");
    *matmul = NULL;
    if (dtype != MINFER_FLOAT32 && dtype != MINFER_FLOAT16)
        return MF_MISUSE("a matrix product takes float32 or float16, not %s",
                         minfer_dtype_name(dtype));
    if (flags & ~(uint32_t)(MINFER_TRANSPOSE_A | MINFER_TRANSPOSE_B | MINFER_PAIRED))
        return MF_MISUSE("unknown flags %#" PRIx32, flags);
    mf_kernel_context context;
    MF_TRY(mf_open_kernel_context(options, &context));
    if (flags & MINFER_PAIRED && (dtype != MINFER_FLOAT32 || !context.kernels.gemm.paired.multiply))
        return MF_UNSUPPORTED("there is no paired kernel for %s on %s", minfer_dtype_name(dtype),
                              mf_isa_name(context.kernels.isa));
    MF_ALLOCATED(*matmul = mf_alloc(sizeof **matmul));
    **matmul = (minfer_matmul){.dtype = dtype, .flags = flags, .context = context};
    return MINFER_OK;
}

void minfer_matmul_free(minfer_matmul *matmul) {
    if (matmul)
        mf_free(matmul->constant);
    mf_free(matmul);
}

static minfer_status check_size(const char *name, size_t elements) {
    return mf_times(elements, sizeof(float)) <= MF_MAX_BYTES
               ? MINFER_OK
               : MF_FAIL(MINFER_ERROR_MEMORY, "%s is too large: its size overflows", name);
}

static minfer_status read_shape(const char *name, const int64_t *dims, size_t rank, bool transposed,
                                operand_shape *shape) {
    if (!dims || rank < 2 || rank > MOST_RANK)
        return MF_MISUSE("%s needs 2 to %d dimensions, not %zu", name, MOST_RANK, dims ? rank : 0);
    for (size_t axis = 0; axis < rank; axis++)
        if (dims[axis] < 1)
            return MF_MISUSE("dimension %zu of %s is %" PRId64 ", and must be at least 1", axis,
                             name, dims[axis]);
    shape->rows = mf_narrow(dims[rank - 2 + transposed]);
    shape->columns = mf_narrow(dims[rank - 1 - transposed]);
    shape->count = 1;
    for (size_t axis = 0; axis < MOST_RANK - 2; axis++) {
        shape->batch[axis] = axis + rank < MOST_RANK ? 1 : mf_narrow(dims[axis + rank - MOST_RANK]);
        shape->count = mf_times(shape->count, shape->batch[axis]);
    }
    return check_size(name, mf_times(shape->count, mf_times(shape->rows, shape->columns)));
}

static mf_matrix stored(const minfer_matmul *matmul, const operand_shape *shape, uint32_t flag) {
    mf_matrix matrix = mf_dense_matrix(NULL, shape->rows, shape->columns, matmul->flags & flag);
    matrix.dtype = matmul->dtype;
    return matrix;
}

/* Halves are multiplied as they are where the CPU has a microkernel for it, and otherwise as
 * floats. A single column would leave all but one of its lanes idle. */
static const mf_ukernel *ukernel_of(const minfer_matmul *matmul, const operand_shape *b,
                                    bool packed) {
    const mf_gemm_kernels *kernels = &matmul->context.kernels.gemm;
    if (packed && matmul->flags & MINFER_PAIRED)
        return &kernels->paired;
    const mf_ukernel *native = &kernels->low_precision[MF_GEMM_F16];
    const bool suits = matmul->dtype == MINFER_FLOAT16 && native->multiply && b->columns > 1;
    return suits ? native : &kernels->f32;
}

/* The elements from one of B's matrices to the next. */
static size_t b_matrix_size(const minfer_matmul *matmul, const operand_shape *b, bool packed) {
    const mf_ukernel *ukernel = ukernel_of(matmul, b, packed);
    return packed ? mf_packed_b_bytes(ukernel, mf_depth(ukernel, b->rows), b->columns) /
                        mf_dtype_size(matmul->dtype)
                  : b->rows * b->columns;
}

minfer_status minfer_matmul_set_constant_b(minfer_matmul *matmul, const int64_t *dims, size_t rank,
                                           const void *b) {
    if (!matmul || !b)
        return MF_MISUSE("minfer_matmul_set_constant_b needs a product and B");
    operand_shape shape;
    MF_TRY(read_shape("B", dims, rank, matmul->flags & MINFER_TRANSPOSE_B, &shape));
    const bool packed = shape.columns > 1; /* a vector is at its fastest as it is */
    const size_t bytes = b_matrix_size(matmul, &shape, packed) * mf_dtype_size(matmul->dtype);
    char *constant = mf_alloc(mf_times(bytes, shape.count));
    MF_ALLOCATED(constant);
    if (!packed)
        memcpy(constant, b, bytes * shape.count);
    for (size_t i = 0; packed && i < shape.count; i++)
        mf_pack(MF_SOLO(NULL),
                &(mf_packing){.kernels = &matmul->context.kernels,
                              .ukernel = ukernel_of(matmul, &shape, true),
                              .b = mf_matrix_at(stored(matmul, &shape, MINFER_TRANSPOSE_B), b,
                                                i * shape.rows * shape.columns),
                              .k = shape.rows,
                              .n = shape.columns,
                              .packed = constant + i * bytes});
    mf_free(matmul->constant);
    matmul->constant = constant;
    matmul->packed = packed;
    matmul->b = shape;
    matmul->phase = CREATED;
    return MINFER_OK;
}

/* Fills in the batch axes that are longer than one, and counts the products. */
static minfer_status broadcast(minfer_matmul *matmul, const operand_shape *a, size_t *products) {
    const operand_shape *b = &matmul->b;
    size_t a_stride = a->count * a->rows * a->columns;
    size_t b_stride = b->count * b_matrix_size(matmul, b, matmul->packed);
    *products = 1;
    for (size_t axis = 0; axis < MOST_RANK - 2; axis++) {
        const size_t in_a = a->batch[axis], in_b = b->batch[axis], count = mf_max(in_a, in_b);
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return MF_MISUSE("batches of %zu and %zu do not broadcast", in_a, in_b);
        // NOLINTBEGIN(clang-analyzer-core.DivideZero): read_shape refuses empty axes
        a_stride /= in_a;
        b_stride /= in_b;
        // NOLINTEND(clang-analyzer-core.DivideZero)
        if (count > 1)
            matmul->plan.batch[matmul->plan.batch_rank++] =
                (mf_batch_axis){count, in_a > 1 ? a_stride : 0, in_b > 1 ? b_stride : 0};
        *products = mf_times(*products, count);
    }
    return check_size("C", mf_times(*products, mf_times(a->rows, b->columns)));
}

static size_t useful_threads(const mf_gemm *gemm, size_t products, size_t most) {
    const size_t elements = gemm->m * gemm->k + gemm->k * gemm->n + gemm->m * gemm->n;
    const size_t work = mf_times(gemm->m * gemm->k, gemm->n) + WORK_OF_AN_ELEMENT * elements;
    return mf_max(mf_min(mf_times(products, work) / WORK_FOR_A_THREAD, most), 1);
}

minfer_status minfer_matmul_reshape(minfer_matmul *matmul, const int64_t *a_dims, size_t a_rank,
                                    const int64_t *b_dims, size_t b_rank, size_t *workspace_bytes,
                                    size_t *workspace_alignment) {
    if (!matmul || !workspace_bytes || !workspace_alignment)
        return MF_MISUSE("minfer_matmul_reshape needs a product, and places for the results");
    matmul->phase = CREATED;
    operand_shape a, *b = &matmul->b;
    MF_TRY(read_shape("A", a_dims, a_rank, matmul->flags & MINFER_TRANSPOSE_A, &a));
    if (!matmul->constant)
        MF_TRY(read_shape("B", b_dims, b_rank, matmul->flags & MINFER_TRANSPOSE_B, b));
    if (a.columns != b->rows)
        return MF_MISUSE("inner sizes %zu and %zu differ", a.columns, b->rows);
    mf_matmul *plan = &matmul->plan;
    *plan = (mf_matmul){.gemm = {.kernels = &matmul->context.kernels,
                                 .ukernel = ukernel_of(matmul, b, matmul->packed),
                                 .m = a.rows,
                                 .n = b->columns,
                                 .k = a.columns,
                                 .packed = matmul->packed,
                                 .half_result = matmul->dtype == MINFER_FLOAT16},
                        .a = stored(matmul, &a, MINFER_TRANSPOSE_A),
                        .b = stored(matmul, b, MINFER_TRANSPOSE_B)};
    size_t products;
    MF_TRY(broadcast(matmul, &a, &products));
    matmul->threads = useful_threads(&plan->gemm, products, matmul->context.threads);
    mf_matmul_plan(plan, matmul->threads);
    matmul->worker_bytes = mf_round_up(plan->worker_bytes, MF_CACHE_LINE);
    MF_TRY(check_size("the workspace", matmul->worker_bytes * matmul->threads));
    *workspace_bytes = matmul->worker_bytes * matmul->threads;
    *workspace_alignment = MF_CACHE_LINE;
    matmul->phase = RESHAPED;
    return MINFER_OK;
}

minfer_status minfer_matmul_setup(minfer_matmul *matmul, void *workspace, const void *a,
                                  const void *b, void *c) {
    if (!matmul || matmul->phase == CREATED)
        return MF_MISUSE("minfer_matmul_setup needs a successful reshape first");
    matmul->phase = RESHAPED;
    b = matmul->constant ? matmul->constant : b;
    if (!a || !b || !c)
        return MF_MISUSE("%s is null", !a ? "A" : !b ? "B" : "C");
    if (matmul->worker_bytes > 0 && (!workspace || (uintptr_t)workspace % MF_CACHE_LINE != 0))
        return MF_MISUSE("the workspace must be %zu bytes, aligned to %d",
                         matmul->worker_bytes * matmul->threads, MF_CACHE_LINE);
    const mf_small *small = &matmul->plan.small;
    matmul->workspace = matmul->worker_bytes > 0 ? workspace : NULL;
    matmul->data = (mf_matmul_data){.a = a, .b = b, .c = c, .epilogue = MF_PLAIN_SUM};
    matmul->only_call =
        matmul->plan.gemm.batch == 1 && mf_small_is_one_call(small) ? small->kernel : NULL;
    matmul->only_shape = small->shape;
    matmul->only_shape.c_stride = small->shape.n;
    matmul->only_left = small->swapped ? b : a;
    matmul->only_right = small->swapped ? a : b;
    matmul->phase = READY;
    return MINFER_OK;
}

static void multiply(mf_worker *worker, void *context) {
    const minfer_matmul *matmul = context;
    if (matmul->workspace)
        worker->scratch = matmul->workspace + worker->index * matmul->worker_bytes;
    mf_matmul_run(&matmul->plan, &matmul->data, worker);
}

minfer_status minfer_matmul_run(minfer_matmul *matmul) {
    if (!matmul || matmul->phase != READY)
        return MF_MISUSE("minfer_matmul_run needs a successful set-up first");
    if (matmul->only_call)
        matmul->only_call(&matmul->only_shape, matmul->only_left, matmul->only_right,
                          matmul->data.c);
    else
        mf_run_kernel(matmul->context.pool, matmul->threads, multiply, matmul);
    return MINFER_OK;
}
