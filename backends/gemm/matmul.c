/* Plans and runs a batched product, on one of the three paths that matmul.h lists. */
#include "backends/gemm/matmul.h"

enum {
    /* A dynamic B is packed this many rows at a time, side by side, which keeps the hardware's
     * prefetchers busy. They may pass through the stack, which bounds a block's columns. */
    PACKED_ROWS = 8,
    WIDEST_BLOCK = 1024,
    /* The f32 sums of an f16 result are kept in scratch between slices, which this bounds. */
    MOST_HALF_ROWS = 256,
    /* A single row streams several panels at once if there are enough to divide among threads, and
     * each is long enough for the hardware's prefetcher to pick up. */
    FEWEST_STREAMED_PANELS = 4 * MF_STREAMED_PANELS,
    SHORTEST_STREAM_WORDS = 128,
};

/* ---- Planning ---- */

/* An innermost batch axis along which B is the same, and along which A's rows continue, is just
 * more rows. */
static void merge_batch_into_rows(mf_matmul *matmul) {
    for (; matmul->batch_rank > 0; matmul->batch_rank--) {
        const mf_batch_axis *axis = &matmul->batch[matmul->batch_rank - 1];
        if (axis->count != 1 &&
            (axis->b_stride != 0 || axis->a_stride != matmul->gemm.m * matmul->a.row_stride))
            return;
        matmul->gemm.m *= axis->count;
    }
}

static bool reads_a_in_place(const mf_matmul *matmul) {
    const mf_ukernel *ukernel = matmul->gemm.ukernel;
    const minfer_dtype own = ukernel->per_word == 1           ? MINFER_FLOAT32
                             : mf_ukernel_is_integer(ukernel) ? matmul->a.dtype
                                                              : mf_gemm_float_dtype(ukernel->type);
    return matmul->a.dtype == own && (matmul->a.column_stride == 1 || matmul->gemm.k <= 1);
}

/* Dividing the rows makes each task pack B again, and dividing the columns makes each read A again.
 * So the threads divide the longer side, unless the batch gives them enough to do. */
static void plan_grid(mf_dynamic_plan *plan, const mf_gemm *gemm, size_t threads) {
    const size_t fit =
        mf_max(gemm->kernels->tuning[MF_TUNE_DYNAMIC_BLOCK_BYTES] / plan->panel_stride, 1);
    const size_t parts = gemm->batch % threads == 0 || gemm->batch > 4 * threads ? 1 : threads;
    size_t column_tasks =
        mf_divide_up(gemm->panels, mf_min(fit, WIDEST_BLOCK / gemm->ukernel->width));
    size_t row_tasks = gemm->half_result ? mf_divide_up(gemm->m, MOST_HALF_ROWS) : 1;
    if (gemm->panels >= 8 * parts && (column_tasks >= parts || gemm->n >= gemm->m))
        column_tasks = mf_round_up(column_tasks, parts);
    else
        row_tasks = mf_round_up(row_tasks, parts);
    plan->column_tasks = mf_min(column_tasks, gemm->panels);
    plan->task_panels = mf_divide_up(gemm->panels, plan->column_tasks);
    plan->task_rows = mf_round_up(mf_divide_up(gemm->m, row_tasks), plan->height);
    plan->row_tasks = mf_divide_up(gemm->m, plan->task_rows);
}

/* Gives the bytes of scratch that each worker needs. */
static size_t plan_dynamic(mf_matmul *matmul, size_t threads) {
    const mf_gemm *gemm = &matmul->gemm;
    const mf_ukernel *ukernel = gemm->ukernel;
    mf_dynamic_plan *plan = &matmul->dynamic;
    *plan = (mf_dynamic_plan){0};
    if (gemm->row_blocks == 0)
        return 0;
    /* An integer product has one slice, as its C may be of bytes, which cannot hold partial
     * sums. */
    const size_t depth = mf_max(gemm->depth, 1);
    const size_t words =
        mf_ukernel_is_integer(ukernel)
            ? depth
            : mf_even_part(depth, gemm->kernels->tuning[MF_TUNE_DYNAMIC_SLICE_WORDS]);
    plan->slice = words * ukernel->per_word;
    plan->height = mf_tile_height(ukernel, gemm->m);
    plan->strip_rows = mf_round_up(
        mf_min(gemm->kernels->tuning[MF_TUNE_DYNAMIC_STRIP_ROWS], gemm->m), plan->height);
    plan->panel_stride =
        mf_odd_cache_lines(mf_panel_bytes(ukernel, words, mf_min(gemm->n, ukernel->width)));
    plan_grid(plan, gemm, threads);
    plan->staged_stride = matmul->staged_stride ? mf_odd_cache_lines(words * MF_WORD) : 0;
    plan->rows_offset = mf_times(plan->task_panels, plan->panel_stride);
    plan->sums_offset = plan->rows_offset + mf_times(plan->strip_rows, plan->staged_stride);
    const size_t sums =
        gemm->half_result ? plan->task_rows * plan->task_panels * ukernel->width : 0;
    return plan->sums_offset + sums * sizeof(float);
}

void mf_matmul_plan(mf_matmul *matmul, size_t threads) {
    mf_gemm *gemm = &matmul->gemm;
    merge_batch_into_rows(matmul);
    gemm->batch = 1;
    for (int axis = 0; axis < matmul->batch_rank; axis++)
        gemm->batch *= matmul->batch[axis].count;
    mf_gemm_plan(gemm, threads);
    matmul->staged_stride =
        reads_a_in_place(matmul) ? 0 : mf_odd_cache_lines(gemm->depth * MF_WORD);
    const size_t staged = mf_times(matmul->staged_stride, mf_min(gemm->block_rows, gemm->m));
    matmul->worker_bytes =
        gemm->packed ? gemm->scratch_bytes + staged : plan_dynamic(matmul, threads);
    /* Unless the product is of a vector, the epilogue may yet rule the small path out. */
    const size_t small_bytes = mf_small_plan(&matmul->small, gemm, matmul->a, matmul->b, threads);
    const bool always = matmul->small.kernel && matmul->small.is_vector;
    matmul->worker_bytes = always ? small_bytes : mf_max(small_bytes, matmul->worker_bytes);
}

/* ---- Finding the operands ---- */

mf_batch_start mf_matmul_locate(const mf_matmul *matmul, size_t index) {
    mf_batch_start start = {0};
    for (int axis = matmul->batch_rank - 1; axis >= 0; axis--) {
        const mf_batch_axis *batch = &matmul->batch[axis];
        start.a += index % batch->count * batch->a_stride;
        start.b += index % batch->count * batch->b_stride;
        index /= batch->count;
    }
    return start;
}

static size_t c_element_size(const mf_gemm *gemm, const mf_matmul_data *data) {
    return gemm->half_result ? sizeof(uint16_t) : mf_result_size(&data->epilogue);
}

static size_t c_row_stride(const mf_gemm *gemm, const mf_matmul_data *data) {
    return data->c_stride ? data->c_stride : gemm->n * c_element_size(gemm, data);
}

/* The operands of one product of the batch, from this row and column on. */
static mf_gemm_operands locate(const mf_matmul *matmul, const mf_matmul_data *data, size_t batch,
                               size_t row, size_t column) {
    const mf_gemm *gemm = &matmul->gemm;
    const mf_batch_start start = mf_matmul_locate(matmul, batch);
    const size_t a_size = mf_dtype_size(matmul->a.dtype), c_row = batch * gemm->m + row;
    const size_t c_stride = c_row_stride(gemm, data);
    return (mf_gemm_operands){
        .a = {(const char *)data->a + (start.a + row * matmul->a.row_stride) * a_size,
              matmul->a.row_stride * a_size},
        .b = mf_matrix_at(matmul->b, data->b, start.b + column * matmul->b.column_stride).data,
        .c = (char *)data->c + c_row * c_stride + column * c_element_size(gemm, data),
        .c_stride = c_stride,
        .epilogue = mf_epilogue_at(data->epilogue, c_row, column)};
}

/* Copies rows x k elements of A into rows that the microkernel can read, `stride` bytes apart. */
static void stage_rows(const mf_gemm *gemm, mf_matrix a, size_t rows, size_t k, char *stage,
                       size_t stride) {
    if (gemm->ukernel->per_word == 1)
        mf_read_matrix(gemm->kernels, a, rows, k, (float *)stage, stride / sizeof(float));
    else if (mf_ukernel_is_integer(gemm->ukernel))
        gemm->kernels->movement.copy(
            a.data, stage, 1, &(mf_copy_axis){rows, (ptrdiff_t)a.row_stride, (ptrdiff_t)stride},
            &(mf_copy_axis){k, (ptrdiff_t)a.column_stride, 1});
    else
        mf_round_rows(&(mf_packing){gemm->kernels, gemm->ukernel, a, rows, k, NULL, stage}, stride);
}

/* ---- A dynamic B ---- */

/* A task's operands, from its first row and column on. */
typedef struct dynamic_task {
    const mf_matmul *matmul;
    mf_matrix a, b;
    size_t rows, columns;
    char *sums; /* C, or scratch if that is f16 */
    size_t sums_stride;
    char *scratch;
} dynamic_task;

/* Packs whole f32 panels from dense rows, across all of the panels at once, so that B is read in
 * the order in which it lies in memory. */
static void pack_by_rows(const dynamic_task *work, mf_matrix b, size_t k, size_t panels) {
    const mf_gemm *gemm = &work->matmul->gemm;
    const size_t columns = panels * gemm->ukernel->width,
                 bytes = gemm->ukernel->width * sizeof(float);
    const mf_copy_axis across = {panels, (ptrdiff_t)bytes,
                                 (ptrdiff_t)work->matmul->dynamic.panel_stride};
    float floats[PACKED_ROWS * WIDEST_BLOCK];
    for (size_t row = 0; row < k; row += PACKED_ROWS) {
        const size_t rows = mf_min(k - row, PACKED_ROWS);
        mf_matrix from = mf_submatrix(b, row, 0);
        if (b.dtype != MINFER_FLOAT32) {
            mf_read_matrix(gemm->kernels, from, rows, columns, floats, columns);
            from = mf_dense_matrix(floats, rows, columns, false);
        }
        gemm->kernels->movement.copy(
            from.data, work->scratch + row * bytes, bytes, &across,
            &(mf_copy_axis){rows, (ptrdiff_t)(from.row_stride * sizeof(float)), (ptrdiff_t)bytes});
    }
}

static void pack_block(const dynamic_task *work, mf_matrix b, size_t k) {
    const mf_gemm *gemm = &work->matmul->gemm;
    const size_t width = gemm->ukernel->width, stride = work->matmul->dynamic.panel_stride;
    size_t panel = gemm->ukernel->per_word == 1 && b.column_stride == 1 ? work->columns / width : 0;
    if (panel > 0)
        pack_by_rows(work, b, k, panel);
    for (; panel * width < work->columns; panel++)
        mf_pack_panel(&(mf_packing){.kernels = gemm->kernels,
                                    .ukernel = gemm->ukernel,
                                    .b = mf_submatrix(b, 0, panel * width),
                                    .k = k,
                                    .n = mf_min(work->columns - panel * width, width),
                                    .packed = work->scratch + panel * stride});
}

/* Multiplies all of the task's rows by the packed block, which is `k` rows of B from `first` on. */
static void multiply_block(const dynamic_task *work, size_t first, size_t k,
                           const mf_epilogue *epilogue) {
    const mf_gemm *gemm = &work->matmul->gemm;
    const mf_dynamic_plan *plan = &work->matmul->dynamic;
    const mf_panels panels = {work->columns, gemm->ukernel->width,
                              .panel_stride = plan->panel_stride, .prefetches = true};
    const size_t bytes = k * (MF_WORD / gemm->ukernel->per_word);
    for (size_t row = 0; row < work->rows; row += plan->strip_rows) {
        const mf_matrix a = mf_submatrix(work->a, row, first);
        const size_t rows = mf_min(work->rows - row, plan->strip_rows);
        mf_strip strip = {.kernels = gemm->kernels,
                          .ukernel = gemm->ukernel,
                          .rows = rows,
                          .height = rows == plan->strip_rows ? plan->height
                                                             : mf_tile_height(gemm->ukernel, rows),
                          .blocks = 1,
                          .depth = bytes / MF_WORD,
                          .k_tail_bytes = bytes % MF_WORD,
                          .a = {a.data, a.row_stride * mf_dtype_size(a.dtype)},
                          .c = work->sums + row * work->sums_stride,
                          .c_stride = work->sums_stride,
                          .epilogue = mf_epilogue_at(*epilogue, row, 0)};
        if (plan->staged_stride) {
            strip.a = (mf_rows){work->scratch + plan->rows_offset, plan->staged_stride};
            stage_rows(gemm, a, rows, k, work->scratch + plan->rows_offset, plan->staged_stride);
        }
        mf_multiply_panels(&strip, &panels, work->scratch, 0, (mf_range){0, work->columns});
    }
}

static void multiply_slices(const dynamic_task *work, mf_epilogue epilogue) {
    const size_t k = work->matmul->gemm.k, slice = work->matmul->dynamic.slice;
    const mf_activation activation = epilogue.activation;
    for (size_t first = 0; first == 0 || first < k; first += slice) {
        const size_t depth = mf_min(k - first, slice);
        epilogue.activation = first + depth == k ? activation : (mf_activation){0};
        pack_block(work, mf_submatrix(work->b, first, 0), depth);
        multiply_block(work, first, depth, &epilogue);
        epilogue = mf_accumulate_into(work->sums, work->sums_stride, epilogue.scale);
    }
}

static void run_dynamic(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    const mf_gemm *gemm = &matmul->gemm;
    const mf_dynamic_plan *plan = &matmul->dynamic;
    const size_t width = gemm->ukernel->width, each = plan->row_tasks * plan->column_tasks;
    for (size_t index; mf_claim(worker, gemm->batch * each, &index);) {
        const mf_range panels =
            mf_part(gemm->panels, plan->column_tasks, index % plan->column_tasks);
        const size_t row = index % each / plan->column_tasks * plan->task_rows;
        const mf_gemm_operands at = locate(matmul, data, index / each, row, panels.begin * width);
        const dynamic_task work = {
            .matmul = matmul,
            .a = mf_matrix_at(matmul->a, at.a.data, 0),
            .b = mf_matrix_at(matmul->b, at.b, 0),
            .rows = mf_min(gemm->m - row, plan->task_rows),
            .columns = mf_min(panels.end * width, gemm->n) - panels.begin * width,
            .sums = gemm->half_result ? (char *)worker->scratch + plan->sums_offset : at.c,
            .sums_stride =
                gemm->half_result ? plan->task_panels * width * sizeof(float) : at.c_stride,
            .scratch = worker->scratch};
        multiply_slices(&work, at.epilogue);
        if (gemm->half_result)
            mf_write_halves(gemm->kernels, (const float *)work.sums, plan->task_panels * width,
                            work.rows, work.columns, at.c, at.c_stride);
    }
}

/* ---- The other paths ---- */

static void run_small(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    const mf_small *small = &matmul->small;
    const mf_gemm *gemm = &matmul->gemm;
    const size_t count = gemm->batch * small->tasks, c_stride = c_row_stride(gemm, data);
    const size_t a_size = mf_dtype_size(matmul->a.dtype), b_size = mf_dtype_size(matmul->b.dtype);
    /* A single task is too short to be worth claiming, so worker 0 takes it. */
    for (size_t index = worker->index; count == 1 ? index == 0 : mf_claim(worker, count, &index);
         index++) {
        const size_t batch = index / small->tasks, row = batch * gemm->m;
        const mf_batch_start start = mf_matmul_locate(matmul, batch);
        const mf_small_operands operands = {(const char *)data->a + start.a * a_size,
                                            (const char *)data->b + start.b * b_size,
                                            (char *)data->c + row * c_stride,
                                            c_stride,
                                            &data->epilogue,
                                            row};
        mf_small_compute(small, gemm, index % small->tasks, &operands, worker->scratch);
    }
}

static void run_packed(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    const mf_gemm *gemm = &matmul->gemm;
    mf_gemm_operands operands = {0};
    for (mf_gemm_task task = {0}; mf_gemm_next(gemm, worker, &task);) {
        if (task.new_rows)
            operands = locate(matmul, data, task.batch, task.rows.begin, 0);
        if (task.new_rows && mf_ukernel_is_paired(gemm->ukernel) && task.rows.end < gemm->m) {
            operands.prefetch_bytes = (task.rows.end - task.rows.begin) * operands.a.stride;
            operands.prefetch = (const char *)operands.a.data + operands.prefetch_bytes;
        }
        if (task.new_rows && matmul->staged_stride) {
            char *stage = (char *)worker->scratch + gemm->scratch_bytes;
            stage_rows(gemm, mf_matrix_at(matmul->a, operands.a.data, 0),
                       task.rows.end - task.rows.begin, gemm->k, stage, matmul->staged_stride);
            operands.a = (mf_rows){stage, matmul->staged_stride};
        }
        mf_gemm_compute(gemm, &task, &operands, worker->scratch);
    }
}

static bool streams_panels(const mf_matmul *matmul) {
    const mf_gemm *gemm = &matmul->gemm;
    return gemm->packed && gemm->ukernel->stream_panels && gemm->batch == 1 && gemm->m == 1 &&
           !gemm->half_result && !matmul->staged_stride && gemm->panels >= FEWEST_STREAMED_PANELS &&
           gemm->k >= SHORTEST_STREAM_WORDS;
}

/* A task is MF_STREAMED_PANELS panels. The last few, which may be narrower, go to the driver. */
static void run_streamed(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    const mf_gemm *gemm = &matmul->gemm;
    const size_t width = MF_STREAMED_PANELS * gemm->ukernel->width;
    const mf_gemm_operands operands = locate(matmul, data, 0, 0, 0);
    for (size_t index; mf_claim(worker, mf_divide_up(gemm->panels, MF_STREAMED_PANELS), &index);) {
        const size_t first = index * MF_STREAMED_PANELS,
                     end = mf_min(first + MF_STREAMED_PANELS, gemm->panels);
        const size_t column = index * width;
        if (mf_panel_columns(&gemm->b, end - 1).end < column + width) {
            for (size_t panel = first; panel < end; panel++)
                mf_gemm_compute(
                    gemm,
                    &(mf_gemm_task){.panel = panel, .rows = {0, 1}, .new_rows = panel == first},
                    &operands, worker->scratch);
            continue;
        }
        float sums[MF_STREAMED_PANELS * MF_WIDEST_PANEL];
        gemm->ukernel->stream_panels(
            operands.a.data, gemm->k,
            (const float *)operands.b + column * gemm->b.column_stride / sizeof(float), sums);
        /* Multiplying the sums by 1 applies the epilogue. */
        mf_multiply_plain(gemm->kernels,
                          &(mf_strip){.rows = 1,
                                      .columns = width,
                                      .depth = 1,
                                      .a = {&(float){1}},
                                      .b = sums,
                                      .c = (float *)operands.c + column,
                                      .epilogue = mf_epilogue_at(operands.epilogue, 0, column)});
    }
}

void mf_matmul_run(const mf_matmul *matmul, const mf_matmul_data *data, mf_worker *worker) {
    if (mf_small_accepts(&matmul->small, &data->epilogue))
        run_small(matmul, data, worker);
    else if (streams_panels(matmul))
        run_streamed(matmul, data, worker);
    else if (matmul->gemm.packed)
        run_packed(matmul, data, worker);
    else
        run_dynamic(matmul, data, worker);
}
