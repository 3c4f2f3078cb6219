/* The public batch-reduce GEMM. It runs on the caller's thread, with no memory but the stack. */
#include "minfer_kernels.h"

#include "backends/api/context.h"
#include "backends/gemm/pack.h"
#include "core/processor.h"

#include <math.h>

enum {
    /* The most blocks in a strip. Further ones make another, which adds to C. */
    MOST_BLOCKS = 64,
    /* The depth of the part of a panel that is copied to the stack at a time. */
    COPIED_WORDS = 256,
};

/* The product as the microkernel sees it, row-major. A column-major product is computed as its
 * transposition, so there the caller's A and B are swapped. Strides count bytes. */
typedef struct brgemm_plan {
    const mf_ukernel *ukernel;
    size_t m, n, depth, k_tail_bytes;
    size_t a_stride, b_stride, c_stride;
    size_t height;
    bool swapped, integers;
    bool rounds; /* integer sums are scaled through doubles */
} brgemm_plan;

struct minfer_brgemm {
    mf_kernel_context context;
    minfer_dtype a_dtype, b_dtype;
    size_t m, k, n;
    minfer_order order;
    size_t lda, ldb, ldc;
    float alpha, beta;
    brgemm_plan plan; /* its ukernel is null until the description is finalised */
};

/* ---- Describing a product ---- */

static const mf_dtypes bytes = MF_TYPE(INT8) | MF_TYPE(UINT8);

minfer_status minfer_brgemm_new(minfer_dtype a_dtype, minfer_dtype b_dtype, size_t m, size_t k,
                                size_t n, const minfer_options *options, minfer_brgemm **brgemm) {
    if (!brgemm)
        return MF_MISUSE("minfer_brgemm_new needs a place for the result");
    *brgemm = NULL;
    const bool floats =
        a_dtype == b_dtype && mf_dtype_in(a_dtype, MF_TYPE(FLOAT32) | MF_TYPE(BFLOAT16));
    if (!floats && !(mf_dtype_in(a_dtype, bytes) && mf_dtype_in(b_dtype, bytes)))
        return MF_MISUSE("a batch-reduce product takes float32, bfloat16 or 8-bit integers, not %s "
                         "by %s",
                         minfer_dtype_name(a_dtype), minfer_dtype_name(b_dtype));
    if (m == 0 || k == 0 || n == 0)
        return MF_MISUSE("m, k and n must be at least 1, not %zu, %zu and %zu", m, k, n);
    minfer_brgemm made = {.a_dtype = a_dtype, .b_dtype = b_dtype, .m = m, .k = k, .n = n};
    made.alpha = 1;
    MF_TRY(minfer_brgemm_set_layout(&made, MINFER_ROW_MAJOR, k, n, n));
    MF_TRY(mf_open_kernel_context(options, &made.context));
    MF_ALLOCATED(*brgemm = mf_alloc(sizeof made));
    **brgemm = made;
    return MINFER_OK;
}

void minfer_brgemm_free(minfer_brgemm *brgemm) {
    mf_free(brgemm);
}

static minfer_status check_open(const minfer_brgemm *brgemm) {
    if (!brgemm)
        return MF_MISUSE("the batch-reduce product is null");
    return brgemm->plan.ukernel ? MF_MISUSE("the batch-reduce product is already finalised")
                                : MINFER_OK;
}

static minfer_status check_finalized(const minfer_brgemm *brgemm) {
    if (!brgemm)
        return MF_MISUSE("the batch-reduce product is null");
    return brgemm->plan.ukernel ? MINFER_OK
                                : MF_MISUSE("minfer_brgemm_finalize has not been called yet");
}

static minfer_status check_leading(const char *name, size_t ld, minfer_order order, size_t rows,
                                   size_t columns) {
    const bool by_rows = order == MINFER_ROW_MAJOR;
    const size_t length = by_rows ? columns : rows, lines = by_rows ? rows : columns;
    if (ld < length)
        return MF_MISUSE("the leading dimension %s is %zu, too small for a %s of %zu elements",
                         name, ld, by_rows ? "row" : "column", length);
    if (mf_times(mf_times(ld, lines), MF_WORD) > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "a %zu x %zu matrix with %s %zu is too large", rows,
                       columns, name, ld);
    return MINFER_OK;
}

minfer_status minfer_brgemm_set_layout(minfer_brgemm *brgemm, minfer_order order, size_t lda,
                                       size_t ldb, size_t ldc) {
    MF_TRY(check_open(brgemm));
    if (order != MINFER_ROW_MAJOR && order != MINFER_COLUMN_MAJOR)
        return MF_MISUSE("%d is neither row-major nor column-major order", (int)order);
    MF_TRY(check_leading("lda", lda, order, brgemm->m, brgemm->k));
    MF_TRY(check_leading("ldb", ldb, order, brgemm->k, brgemm->n));
    MF_TRY(check_leading("ldc", ldc, order, brgemm->m, brgemm->n));
    brgemm->order = order;
    brgemm->lda = lda;
    brgemm->ldb = ldb;
    brgemm->ldc = ldc;
    return MINFER_OK;
}

minfer_status minfer_brgemm_set_scaling(minfer_brgemm *brgemm, float alpha, float beta) {
    MF_TRY(check_open(brgemm));
    if (!isfinite(alpha) || !isfinite(beta))
        return MF_MISUSE("alpha and beta must be finite, not %g and %g", alpha, beta);
    brgemm->alpha = alpha;
    brgemm->beta = beta;
    return MINFER_OK;
}

static const mf_ukernel *ukernel_for(const mf_gemm_kernels *kernels, minfer_dtype a,
                                     minfer_dtype b) {
    if (a == MINFER_FLOAT32)
        return &kernels->f32;
    return mf_low_precision_ukernel(kernels, a == MINFER_BFLOAT16 ? MF_GEMM_BF16
                                                                  : mf_integer_gemm_type(a, b));
}

minfer_status minfer_brgemm_finalize(minfer_brgemm *brgemm) {
    MF_TRY(check_open(brgemm));
    const bool swapped = brgemm->order == MINFER_COLUMN_MAJOR;
    const bool integers = mf_dtype_in(brgemm->a_dtype, bytes);
    const size_t size = mf_dtype_size(brgemm->a_dtype), m = swapped ? brgemm->n : brgemm->m;
    const mf_ukernel *ukernel =
        ukernel_for(&brgemm->context.kernels.gemm, swapped ? brgemm->b_dtype : brgemm->a_dtype,
                    swapped ? brgemm->a_dtype : brgemm->b_dtype);
    brgemm->plan = (brgemm_plan){
        .ukernel = ukernel,
        .m = m,
        .n = swapped ? brgemm->m : brgemm->n,
        .depth = brgemm->k * size / MF_WORD,
        .k_tail_bytes = brgemm->k * size % MF_WORD,
        .a_stride = (swapped ? brgemm->ldb : brgemm->lda) * size,
        .b_stride = (swapped ? brgemm->lda : brgemm->ldb) * MF_WORD,
        .c_stride = brgemm->ldc * MF_WORD,
        .height = mf_tile_height(ukernel, m),
        .swapped = swapped,
        .integers = integers,
        .rounds = integers && (brgemm->alpha != 1 || (brgemm->beta != 0 && brgemm->beta != 1))};
    return MINFER_OK;
}

size_t minfer_brgemm_packed_bytes(const minfer_brgemm *brgemm) {
    if (!brgemm || !brgemm->plan.ukernel)
        return 0;
    return mf_depth(brgemm->plan.ukernel, brgemm->k) * brgemm->plan.b_stride;
}

minfer_status minfer_brgemm_pack(const minfer_brgemm *brgemm, const void *plain, size_t ld,
                                 void *packed) {
    MF_TRY(check_finalized(brgemm));
    if (!plain || !packed)
        return MF_MISUSE("minfer_brgemm_pack needs both blocks");
    const brgemm_plan *plan = &brgemm->plan;
    MF_TRY(check_leading("ld", ld, brgemm->order, plan->swapped ? brgemm->m : brgemm->k,
                         plan->swapped ? brgemm->k : brgemm->n));
    const mf_matrix from = {plain, brgemm->a_dtype, ld, 1};
    const mf_kernels *kernels = &brgemm->context.kernels;
    if (from.dtype == MINFER_FLOAT32)
        mf_read_matrix(kernels, from, brgemm->k, plan->n, packed, plan->b_stride / MF_WORD);
    else
        mf_interleave(kernels, from, brgemm->k, plan->n, packed, plan->b_stride / MF_WORD);
    return MINFER_OK;
}

/* ---- Running it ---- */

/* A list of addresses, or the first address and a stride. */
typedef struct operand {
    const void *const *list;
    const char *first;
    ptrdiff_t stride;
} operand;

typedef struct batch {
    const minfer_brgemm *brgemm;
    size_t count;
    operand a, b; /* as the microkernel sees them, so swapped if the plan is */
    const size_t *top, *bottom;
    char *c;
} batch;

/* A rectangle of C in which each block is either padding throughout or not at all. */
typedef struct region {
    mf_range rows, columns;
    size_t first_padded; /* where it starts on the axis that has the padding */
} region;

static const char *block_of(const operand *of, size_t index) {
    if (of->list)
        return of->list[index];
    return of->first ? of->first + (ptrdiff_t)index * of->stride : NULL;
}

/* The rows of the caller's A that are not padding. */
static mf_range unpadded_rows(const batch *work, size_t index) {
    const size_t m = work->brgemm->m;
    return (mf_range){work->top ? work->top[index] : 0,
                      work->bottom ? m - mf_min(work->bottom[index], m) : m};
}

/* Multiplies, and leaves the strip set to add to what it wrote. */
static void multiply(mf_strip *strip) {
    strip->ukernel->multiply(strip);
    strip->epilogue.addend = strip->c;
    strip->epilogue.addend_stride = strip->c_stride;
    strip->epilogue.addend_scale = 1;
}

/* Multiplies by a dense copy of the panel, for a B whose own rows would crowd into few cache
 * sets. */
__attribute__((noinline)) static void multiply_copied(mf_strip *whole) {
    alignas(MF_CACHE_LINE) char copy[COPIED_WORDS * MF_WIDEST_PANEL * MF_WORD];
    const size_t depth = whole->depth, row_bytes = whole->columns * MF_WORD;
    const size_t words = mf_even_part(depth, COPIED_WORDS);
    mf_strip part = *whole;
    part.b = copy;
    part.b_stride = row_bytes;
    part.b_offsets = NULL;
    for (size_t block = 0; block < whole->blocks; block += part.blocks) {
        part.blocks = mf_min(COPIED_WORDS / words, whole->blocks - block);
        part.a.block_offsets = whole->a.block_offsets + block;
        for (size_t word = 0; word < depth; word += words) {
            part.depth = mf_min(words, depth - word);
            part.a.data = (const char *)whole->a.data + word * MF_WORD;
            for (size_t i = 0; i < part.blocks; i++)
                whole->kernels->movement.copy(
                    mf_b_block(whole, block + i) + word * whole->b_stride,
                    copy + i * part.depth * row_bytes, row_bytes, &(mf_copy_axis){1},
                    &(mf_copy_axis){part.depth, (ptrdiff_t)whole->b_stride, (ptrdiff_t)row_bytes});
            multiply(&part);
        }
    }
    whole->epilogue = part.epilogue;
}

/* Sums all blocks for a region of one panel, into the strip's C. */
static void multiply_panel(const batch *work, const region *part, mf_strip *strip) {
    const brgemm_plan *plan = &work->brgemm->plan;
    const bool copies = strip->rows >= strip->kernels->tuning[MF_TUNE_BRGEMM_COPY_ROWS] &&
                        plan->k_tail_bytes == 0 &&
                        plan->b_stride > (size_t)2 * MF_WIDEST_PANEL * MF_WORD;
    ptrdiff_t a_offsets[MOST_BLOCKS], b_offsets[MOST_BLOCKS];
    size_t index = 0;
    do {
        /* A strip takes its blocks as offsets from one address. C serves as that, since it is never
         * null, whereas there may be no blocks. */
        strip->a = (mf_rows){work->c, plan->a_stride, .block_offsets = a_offsets};
        strip->b = work->c;
        strip->b_offsets = b_offsets;
        for (strip->blocks = 0; index < work->count && strip->blocks < MOST_BLOCKS; index++) {
            const mf_range live = unpadded_rows(work, index);
            if (part->first_padded < live.begin || part->first_padded >= live.end)
                continue;
            const uintptr_t a = (uintptr_t)block_of(&work->a, index) - (uintptr_t)work->c;
            const uintptr_t b = (uintptr_t)block_of(&work->b, index) - (uintptr_t)work->c;
            a_offsets[strip->blocks] = (ptrdiff_t)(a + part->rows.begin * plan->a_stride);
            b_offsets[strip->blocks++] = (ptrdiff_t)(b + part->columns.begin * MF_WORD);
        }
        if (copies && strip->blocks > 0)
            multiply_copied(strip);
        else
            multiply(strip);
    } while (index < work->count);
    strip->a.block_offsets = strip->b_offsets = NULL;
}

/* Applies alpha and beta to integer sums. Doubles hold every int32 exactly, so in effect the result
 * is rounded only once. */
__attribute__((noinline)) static void multiply_and_round(const batch *work, const region *part,
                                                         mf_strip *strip) {
    const double alpha = work->brgemm->alpha, beta = work->brgemm->beta;
    int32_t sums[MF_SUM_ROWS][MF_WIDEST_PANEL];
    char *c = strip->c;
    strip->c = sums;
    strip->c_stride = sizeof sums[0];
    strip->epilogue.addend = NULL;
    multiply_panel(work, part, strip);
    for (size_t row = 0; row < strip->rows; row++) {
        int32_t *to = (int32_t *)(c + row * work->brgemm->plan.c_stride);
        for (size_t column = 0; column < strip->columns; column++) {
            const double value = alpha * sums[row][column] + (beta == 0 ? 0 : beta * to[column]);
            to[column] = value <= INT32_MIN   ? INT32_MIN
                         : value >= INT32_MAX ? INT32_MAX
                                              : (int32_t)rint(value);
        }
    }
    strip->c = c;
}

static void run_panel(const batch *work, const region *part) {
    static const mf_rescale to_int32 = {.dtype = MINFER_INT32};
    const minfer_brgemm *brgemm = work->brgemm;
    const brgemm_plan *plan = &brgemm->plan;
    char *c = work->c + part->rows.begin * plan->c_stride + part->columns.begin * MF_WORD;
    mf_strip strip = {.kernels = &brgemm->context.kernels,
                      .ukernel = plan->ukernel,
                      .rows = part->rows.end - part->rows.begin,
                      .columns = part->columns.end - part->columns.begin,
                      .height = plan->height,
                      .depth = plan->depth,
                      .k_tail_bytes = plan->k_tail_bytes,
                      .b_stride = plan->b_stride,
                      .n_tail = true,
                      .c = c,
                      .c_stride = plan->c_stride,
                      .epilogue = {.scale = brgemm->alpha,
                                   .addend = brgemm->beta != 0 ? c : NULL,
                                   .addend_stride = plan->c_stride,
                                   .addend_scale = brgemm->beta,
                                   .rescale = plan->integers ? &to_int32 : NULL}};
    if (plan->rounds)
        multiply_and_round(work, part, &strip);
    else
        multiply_panel(work, part, &strip);
}

static void run_region(const batch *work, const region *whole) {
    const brgemm_plan *plan = &work->brgemm->plan;
    const size_t *tuning = work->brgemm->context.kernels.tuning;
    size_t rows = plan->rounds ? MF_SUM_ROWS : plan->m;
    if (rows > tuning[MF_TUNE_BRGEMM_COPY_ROWS]) {
        const size_t row_bytes = mf_times(work->count, plan->depth * MF_WORD) + 1;
        const size_t most = mf_max(tuning[MF_TUNE_BRGEMM_BLOCK_BYTES] / row_bytes,
                                   2 * tuning[MF_TUNE_BRGEMM_COPY_ROWS]);
        rows = mf_round_up(mf_even_part(rows, most), plan->height);
    }
    region part = *whole;
    for (size_t row = whole->rows.begin; row < whole->rows.end; row += rows) {
        part.rows = (mf_range){row, mf_min(row + rows, whole->rows.end)};
        for (size_t at = whole->columns.begin; at < whole->columns.end;
             at += plan->ukernel->width) {
            part.columns = (mf_range){at, mf_min(at + plan->ukernel->width, whole->columns.end)};
            run_panel(work, &part);
        }
    }
}

/* The first row of the caller's A after `row` at which some block's padding starts or ends. */
static size_t next_edge(const batch *work, size_t row) {
    size_t edge = work->brgemm->m;
    for (size_t i = 0; (work->top || work->bottom) && i < work->count; i++) {
        const mf_range live = unpadded_rows(work, i);
        edge = live.begin > row ? mf_min(edge, live.begin) : edge;
        edge = live.end > row ? mf_min(edge, live.end) : edge;
    }
    return edge;
}

static minfer_status run(batch *work) {
    MF_TRY(check_finalized(work->brgemm));
    if (!work->c)
        return MF_MISUSE("C is null");
    for (size_t i = 0; i < (work->a.list ? work->count : mf_min(work->count, 1)); i++)
        if (!block_of(&work->a, i) || !block_of(&work->b, i))
            return MF_MISUSE("block %zu of A or B is null", i);
    const brgemm_plan *plan = &work->brgemm->plan;
    if (plan->swapped) {
        const operand a = work->a;
        work->a = work->b;
        work->b = a;
    }
    const mf_float_state saved = mf_enter_float_mode(MF_FLUSH_DENORMALS);
    for (mf_range rows = {0}; rows.end < work->brgemm->m;) {
        rows = (mf_range){rows.end, next_edge(work, rows.end)};
        run_region(work, &(region){plan->swapped ? (mf_range){0, plan->m} : rows,
                                   plan->swapped ? rows : (mf_range){0, plan->n}, rows.begin});
    }
    mf_restore_float_state(saved);
    return MINFER_OK;
}

minfer_status minfer_brgemm_run(const minfer_brgemm *brgemm, size_t count, const void *const *a,
                                const void *const *b, const size_t *top, const size_t *bottom,
                                void *c) {
    return run(&(batch){brgemm, count, {.list = a}, {.list = b}, top, bottom, c});
}

minfer_status minfer_brgemm_run_strided(const minfer_brgemm *brgemm, size_t count, const void *a,
                                        ptrdiff_t a_stride, const void *b, ptrdiff_t b_stride,
                                        void *c) {
    return run(&(batch){brgemm, count, {NULL, a, a_stride}, {NULL, b, b_stride}, .c = c});
}
