/* minfer's matrix kernels without a model: the same code that runs MatMul, Gemm, Conv and Add.
 *
 * Errors, element types and options are those of minfer.h. The options `isa` and `threads` apply,
 * and others where they are named; null means the defaults. Buffers need no padding, and only their
 * elements' alignment. Nothing here allocates while it runs. Results are bit-identical at any
 * thread count, and float32 denormals may count as zero. Every free accepts null. */
#ifndef MINFER_KERNELS_H
#define MINFER_KERNELS_H

#include "minfer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Batched matrix product: C = A x B ---- */

/* Create, reshape, set up, run, free. Reshape and set-up record a plan and may be repeated; each
 * run replays it on whatever the buffers then hold. It has one caller at a time. */
typedef struct minfer_matmul minfer_matmul;

enum {
    MINFER_TRANSPOSE_A = 1, /* A is stored as K x M */
    MINFER_TRANSPOSE_B = 2, /* B is stored as N x K */
    /* A constant float32 B is multiplied by Winograd's paired inner product, which passes the FMA
     * peak on CPUs that have pipes for additions too. Its error is about twice a plain sum's, and
     * a result that should be exactly zero or whole is not. An instruction set without it gives
     * MINFER_ERROR_UNSUPPORTED. */
    MINFER_PAIRED = 4
};

/* For MINFER_FLOAT32 or MINFER_FLOAT16. Sums are in f32, unless the option "precision" is "f16" and
 * the CPU has that arithmetic: then short runs of each sum are in f16. */
MINFER_API minfer_status minfer_matmul_new(minfer_dtype dtype, uint32_t flags,
                                           const minfer_options *options, minfer_matmul **matmul);

/* Packs a copy of a B that does not change, so that runs need not. From then on, reshape and set-up
 * ignore their B. A reshape must follow. */
MINFER_API minfer_status minfer_matmul_set_constant_b(minfer_matmul *matmul, const int64_t *dims,
                                                      size_t rank, const void *b);

/* Takes the shapes as they are stored: row-major, of rank 2 to 8. The dimensions before the last
 * two are batches, and broadcast as in NumPy. C is the broadcast batches of M x N. Reports the
 * workspace that a run needs, which may be none. A set-up must follow. */
MINFER_API minfer_status minfer_matmul_reshape(minfer_matmul *matmul, const int64_t *a_dims,
                                               size_t a_rank, const int64_t *b_dims, size_t b_rank,
                                               size_t *workspace_bytes,
                                               size_t *workspace_alignment);

/* The buffers are borrowed. C and the workspace must not overlap each other, A or B. */
MINFER_API minfer_status minfer_matmul_setup(minfer_matmul *matmul, void *workspace, const void *a,
                                             const void *b, void *c);
MINFER_API minfer_status minfer_matmul_run(minfer_matmul *matmul);
MINFER_API void minfer_matmul_free(minfer_matmul *matmul);

/* ---- Batch-reduce GEMM: C = alpha x (A_0 B_0 + A_1 B_1 + ...) + beta x C ---- */

/* Describe, finalise, run many times, free. A run takes place on the calling thread, and any number
 * of threads may run one finalised product at once. */
typedef struct minfer_brgemm minfer_brgemm;

typedef enum minfer_order {
    MINFER_ROW_MAJOR = 0,
    MINFER_COLUMN_MAJOR = 1
} minfer_order;

/* Each A is m x k, each B is k x n, and C is m x n. The types are one of:
 *
 *   A and B                   C
 *   float32                   float32
 *   bfloat16                  float32
 *   int8 or uint8, each       int32, exact on every instruction set; sums wrap around
 *
 * The product starts as row-major and dense, with alpha 1 and beta 0. */
MINFER_API minfer_status minfer_brgemm_new(minfer_dtype a_dtype, minfer_dtype b_dtype, size_t m,
                                           size_t k, size_t n, const minfer_options *options,
                                           minfer_brgemm **brgemm);

/* A leading dimension is the number of elements from one row (or column) to the next. */
MINFER_API minfer_status minfer_brgemm_set_layout(minfer_brgemm *brgemm, minfer_order order,
                                                  size_t lda, size_t ldb, size_t ldc);

/* With beta 0, C is not read. An int32 result is rounded to nearest, ties to even, and saturates,
 * unless alpha is 1 and beta is 0 or 1. */
MINFER_API minfer_status minfer_brgemm_set_scaling(minfer_brgemm *brgemm, float alpha, float beta);

/* Ends the description. */
MINFER_API minfer_status minfer_brgemm_finalize(minfer_brgemm *brgemm);

/* The kernels read a narrow type in groups of 4 bytes of consecutive K: 2 bfloat16 or 4 integers.
 * So one operand is interleaved, with g elements in a group and zeros after the last K:
 *
 *   row-major      B(k, n) is element (k / g x ldb + n) x g + k % g
 *   column-major   A(m, k) is element (k / g x lda + m) x g + k % g
 *
 * These give the size of one such block, and make it from a plain one in the product's order whose
 * leading dimension is `ld`. For float32, g is 1 and a plain block is already in that form. */
MINFER_API size_t minfer_brgemm_packed_bytes(const minfer_brgemm *brgemm);
MINFER_API minfer_status minfer_brgemm_pack(const minfer_brgemm *brgemm, const void *plain,
                                            size_t ld, void *packed);

/* Sums `count` products whose blocks are at the listed addresses. If `top` and `bottom` are not
 * null, the first top[i] and the last bottom[i] rows of A_i are padding: they count as zero and
 * are not read. a[i] is still the address that row 0 would have. */
MINFER_API minfer_status minfer_brgemm_run(const minfer_brgemm *brgemm, size_t count,
                                           const void *const *a, const void *const *b,
                                           const size_t *top, const size_t *bottom, void *c);

/* The same for blocks that lie `a_stride` and `b_stride` bytes apart. */
MINFER_API minfer_status minfer_brgemm_run_strided(const minfer_brgemm *brgemm, size_t count,
                                                   const void *a, ptrdiff_t a_stride, const void *b,
                                                   ptrdiff_t b_stride, void *c);
MINFER_API void minfer_brgemm_free(minfer_brgemm *brgemm);

/* ---- Bias add: y = x + bias[channel] ---- */

/* Create, run many times, free. Any number of threads may run one at once. */
typedef struct minfer_bias_add minfer_bias_add;

typedef enum minfer_layout {
    MINFER_NCHW = 0,
    MINFER_NHWC = 1
} minfer_layout;

/* For MINFER_FLOAT32 or MINFER_FLOAT16. `pixels` is H x W. Threads are used where they pay. */
MINFER_API minfer_status minfer_bias_add_new(minfer_dtype dtype, minfer_layout layout, size_t batch,
                                             size_t channels, size_t pixels,
                                             const minfer_options *options,
                                             minfer_bias_add **bias_add);
/* `y` may be `x`. */
MINFER_API minfer_status minfer_bias_add_run(const minfer_bias_add *bias_add, const void *x,
                                             const void *bias, void *y);
MINFER_API void minfer_bias_add_free(minfer_bias_add *bias_add);

/* ---- Geometry ---- */

/* A convolution's output size along one axis; 0 if the kernel does not fit or an argument is 0. */
MINFER_API size_t minfer_conv_output_size(size_t padded_input, size_t kernel, size_t dilation,
                                          size_t stride);

/* The height of the tiles that a product of `m` rows is cut into, where tiles are `width` columns
 * wide and bit h - 1 of `heights` says that height h has a kernel. An exact fit if there is one;
 * otherwise the least ceil(m / h) x (h x width + 3 x (h + width)), the taller on a tie. 0 if an
 * argument is 0, or if no such matrix could fit in memory. */
MINFER_API size_t minfer_tile_height(size_t m, size_t width, uint32_t heights);

/* ---- This machine ---- */

/* The instruction set and the number of threads that these options come to here. */
MINFER_API minfer_status minfer_resolve_options(const minfer_options *options, const char **isa,
                                                size_t *threads);

/* Operations a second, a multiply-add being two, when all threads do nothing but multiply and add
 * in registers: float32, float16, bfloat16, or uint8 by int8 for either 8-bit type. It takes a few
 * milliseconds. A shared machine's rate drifts, so measure it in turns with what it is held to.
 * With the option `device` it is that device's rate in float32, in which it sums every type. */
MINFER_API minfer_status minfer_measure_peak(minfer_dtype dtype, const minfer_options *options,
                                             double *per_second);

/* Bytes read and written a second when all threads copy one buffer to the other with memcpy, at
 * best of several copies. */
MINFER_API minfer_status minfer_measure_copy(const void *from, void *to, size_t bytes,
                                             const minfer_options *options, double *per_second);
/* The same between buffers of its own. Use a size beyond the caches for the bandwidth of memory.
 * With the option `device` the buffers are that device's, and its own copy is timed by its clock.
 */
MINFER_API minfer_status minfer_measure_bandwidth(size_t bytes, const minfer_options *options,
                                                  double *per_second);

#ifdef __cplusplus
}
#endif

#endif
