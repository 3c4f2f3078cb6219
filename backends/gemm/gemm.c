/* The loops of the GEMM driver, from the inside out: panels, slices and tasks. */
#include "backends/gemm/gemm.h"

#include "backends/inline.h"

enum {
    /* Each worker gets about this many tasks, so that a fast one can help a slow one. */
    TASKS_EACH = 4,
    /* Tasks count as unevenly shared if threads would idle for more than 1/12 of the time. */
    UNEVEN_SHARE = 12,
};

/* ---- Panels ---- */

/* The panel that holds a column. */
static size_t panel_at(const mf_panels *panels, size_t column) {
    const size_t wide = panels->width + panels->lanes;
    return column < panels->wider * wide ? column / wide
                                         : (column - panels->wider * panels->lanes) / panels->width;
}

/* In the packed form, what follows a slice is the next slice or panel. After the last, it is the
 * start of the next layer's weights, as a model's are packed in the order of its steps. Panels at a
 * stride are reused, so there the first follows the last. */
static void prefetch_next(const mf_panels *panels, const void *b, bool last, mf_strip *strip) {
    const bool has_terms = mf_ukernel_is_paired(strip->ukernel) && strip->paired.rest == 0;
    const size_t words = strip->blocks * (strip->depth + (strip->k_tail_bytes > 0)) +
                         (has_terms ? MF_PAIR_TERMS : 0);
    strip->prefetch_bytes = panels->panel_stride ? panels->panel_stride : words * strip->b_stride;
    strip->prefetch =
        panels->panel_stride && last ? b : (const char *)strip->b + strip->prefetch_bytes;
}

/* Multiplies by those of the columns that lie in the panel `index`, which holds the first of them.
 */
MF_INLINE void multiply_panel(mf_strip *strip, const mf_panels *panels, const void *b,
                              size_t first_word, size_t index, mf_range columns) {
    const mf_range panel = mf_panel_columns(panels, index);
    strip->columns = mf_min(panel.end, columns.end) - columns.begin;
    if (!strip->n_tail)
        strip->b_stride = mf_panel_bytes(strip->ukernel, 1, panel.end - panel.begin);
    strip->b = (const char *)b + index * panels->panel_stride +
               panel.begin * panels->column_stride + first_word * strip->b_stride +
               (columns.begin - panel.begin) * MF_WORD;
    if (panels->prefetches)
        prefetch_next(panels, b, panel.end == panels->n, strip);
    strip->ukernel->multiply(strip);
}

void mf_multiply_panels(mf_strip *strip, const mf_panels *panels, const void *b, size_t first_word,
                        mf_range columns) {
    if (columns.begin >= columns.end)
        return;
    for (size_t index = columns.begin > 0 ? panel_at(panels, columns.begin) : 0;; index++) {
        multiply_panel(strip, panels, b, first_word, index, columns);
        columns.begin += strip->columns;
        if (columns.begin == columns.end)
            return;
        strip->c = (char *)strip->c + strip->columns * mf_result_size(&strip->epilogue);
        strip->epilogue = mf_epilogue_at(strip->epilogue, 0, strip->columns);
    }
}

/* Its strips can be a single row, so the loop is inlined, which leaves little of it. */
__attribute__((flatten)) void mf_multiply_plain(const mf_kernels *kernels, mf_strip *strip) {
    const mf_ukernel *ukernel = &kernels->gemm.f32;
    const mf_panels panels = {strip->columns, ukernel->width, .column_stride = sizeof(float)};
    strip->kernels = kernels;
    strip->ukernel = ukernel;
    strip->height = mf_min(strip->rows, ukernel->height);
    strip->blocks = 1;
    strip->n_tail = true;
    mf_multiply_panels(strip, &panels, strip->b, 0, (mf_range){0, panels.n});
}

/* ---- Slices ---- */

/* The part of a panel that one strip covers: whole blocks, or some words of one block. */
typedef struct slice {
    mf_range blocks, words;
} slice;

static slice slice_at(const mf_gemm *gemm, mf_range blocks, size_t word) {
    return (slice){{blocks.begin, mf_min(blocks.begin + gemm->slice_blocks, blocks.end)},
                   {word, mf_min(word + gemm->slice_words, gemm->depth)}};
}

static slice next_slice(const mf_gemm *gemm, slice last, size_t end) {
    return last.words.end < gemm->depth
               ? slice_at(gemm, (mf_range){last.blocks.begin, end}, last.words.end)
               : slice_at(gemm, (mf_range){last.blocks.end, end}, 0);
}

/* If B stays in L2, each panel prefetches its share of what the caller will read next. A strip that
 * skips zeros prefetches B by itself. */
static mf_panels choose_prefetch(const mf_gemm *gemm, const mf_gemm_task *task,
                                 const mf_gemm_operands *operands, mf_range columns,
                                 mf_strip *strip) {
    mf_panels panels = gemm->b;
    panels.prefetches = !strip->sparse.masks &&
                        (!gemm->resident || task->first_rows || operands->prefetch_bytes == 0);
    if (!panels.prefetches) {
        const size_t each = gemm->resident ? mf_divide_up(operands->prefetch_bytes, gemm->n) : 0;
        strip->prefetch = each ? (const char *)operands->prefetch + columns.begin * each : NULL;
        strip->prefetch_bytes = (columns.end - columns.begin) * each;
    }
    return panels;
}

/* The first slice applies the bias and the addend, later ones add to C, and the last activates. */
static void multiply_slices(const mf_gemm *gemm, const mf_gemm_operands *operands,
                            const mf_panels *panels, size_t panel, mf_range columns,
                            mf_strip *strip) {
    const mf_ukernel *ukernel = gemm->ukernel;
    const size_t k_tail_bytes =
        ukernel->per_word == 1 ? 0 : gemm->k * (MF_WORD / ukernel->per_word) % MF_WORD;
    const mf_range blocks = operands->blocks.begin < operands->blocks.end
                                ? operands->blocks
                                : (mf_range){0, gemm->blocks};
    const mf_nonzero_mask *masks = strip->sparse.masks;
    for (slice part = slice_at(gemm, blocks, 0), next;; part = next) {
        if (masks)
            strip->sparse.masks =
                masks + mf_masks_before(gemm, part.blocks.begin, part.words.begin, strip->rows);
        next = next_slice(gemm, part, blocks.end);
        const bool last = next.blocks.begin == blocks.end;
        strip->blocks = part.blocks.end - part.blocks.begin;
        strip->depth = part.words.end - part.words.begin;
        strip->a.data = (const char *)operands->a.data + part.words.begin * MF_WORD;
        if (operands->a.block_offsets)
            strip->a.block_offsets = operands->a.block_offsets + part.blocks.begin;
        strip->k_tail_bytes = part.words.end == gemm->depth ? k_tail_bytes : 0;
        strip->depth -= strip->k_tail_bytes > 0;
        strip->epilogue.activation = last ? operands->epilogue.activation : (mf_activation){0};
        multiply_panel(strip, panels, operands->b,
                       part.blocks.begin * gemm->depth + part.words.begin, panel, columns);
        if (last)
            return;
        strip->epilogue = mf_accumulate_into(strip->c, strip->c_stride, operands->epilogue.scale);
    }
}

/* The same for paired rows, whose blocks have been joined. */
static void multiply_paired_slices(const mf_gemm *gemm, const mf_gemm_operands *operands,
                                   const mf_panels *panels, size_t panel, mf_range columns,
                                   mf_strip *strip, void *scratch) {
    const mf_paired_rows a =
        mf_paired_rows_in(gemm->ukernel, scratch, strip->rows, gemm->blocks * gemm->k);
    for (size_t word = 0;; word += gemm->slice_words) {
        mf_set_paired_slice(strip, &a, gemm->blocks * gemm->k,
                            (mf_range){word, word + gemm->slice_words});
        const bool last = strip->paired.rest == 0;
        strip->epilogue.activation = last ? operands->epilogue.activation : (mf_activation){0};
        multiply_panel(strip, panels, operands->b, word, panel, columns);
        if (last)
            return;
        strip->epilogue = mf_accumulate_into(strip->c, strip->c_stride, operands->epilogue.scale);
    }
}

void mf_gemm_compute(const mf_gemm *gemm, const mf_gemm_task *task,
                     const mf_gemm_operands *operands, void *scratch) {
    const mf_ukernel *ukernel = gemm->ukernel;
    const mf_range columns = mf_panel_columns(&gemm->b, task->panel);
    const size_t rows = task->rows.end - task->rows.begin;
    const size_t size = gemm->half_result ? sizeof(uint16_t) : mf_result_size(&operands->epilogue);
    char *c = (char *)operands->c + columns.begin * size;
    /* Filled in field by field, since clearing it first takes as long as a shallow tile. */
    mf_strip strip;
    strip.kernels = gemm->kernels;
    strip.ukernel = ukernel;
    strip.rows = rows;
    strip.height = rows == gemm->block_rows ? gemm->height : mf_tile_height(ukernel, rows);
    strip.a = operands->a;
    strip.b_offsets = NULL;
    strip.n_tail = false;
    strip.staged = operands->staged;
    strip.new_rows = task->new_rows;
    strip.c = gemm->half_result ? scratch : c;
    strip.c_stride = gemm->half_result ? ukernel->width * sizeof(float) : operands->c_stride;
    strip.epilogue = mf_epilogue_at(operands->epilogue, 0, columns.begin);
    strip.sparse.masks = NULL;
    if (mf_ukernel_is_sparse(ukernel)) {
        if (task->new_rows)
            mf_find_task_nonzeros(gemm, &operands->a, rows, scratch);
        strip.sparse = mf_sparse_strip_in(gemm, operands->b, columns, rows, scratch);
    }
    const mf_panels panels = choose_prefetch(gemm, task, operands, columns, &strip);
    if (mf_ukernel_is_paired(ukernel)) {
        if (task->new_rows)
            mf_pair_task_rows(gemm, &operands->a, rows, scratch);
        multiply_paired_slices(gemm, operands, &panels, task->panel, columns, &strip, scratch);
        return;
    }
    multiply_slices(gemm, operands, &panels, task->panel, columns, &strip);
    if (gemm->half_result)
        mf_write_halves(gemm->kernels, strip.c, ukernel->width, rows, strip.columns, c,
                        operands->c_stride);
}

void mf_gemm_rows(const mf_gemm *gemm, size_t rows, const mf_gemm_operands *operands,
                  void *scratch) {
    for (size_t panel = 0; panel < gemm->panels; panel++)
        mf_gemm_compute(gemm, &(mf_gemm_task){0, panel, {0, rows}, panel == 0}, operands, scratch);
}

/* ---- Tasks ---- */

/* A slice is some whole blocks, or an even part of one. Between slices the partial sums are kept in
 * C. An integer product's C may be of bytes, which cannot hold them, so it has one slice. */
static void plan_slices(mf_gemm *gemm) {
    const mf_ukernel *ukernel = gemm->ukernel;
    const size_t most =
        gemm->unsliced || mf_ukernel_is_integer(ukernel)
            ? MF_MAX_BYTES
            : gemm->kernels->tuning[MF_TUNE_GEMM_SLICE_BYTES] / (ukernel->width * MF_WORD);
    const bool paired = mf_ukernel_is_paired(ukernel);
    const size_t depth = mf_max(paired ? gemm->blocks * gemm->depth : gemm->depth, 1);
    gemm->slice_blocks = mf_max(most / depth, 1);
    gemm->slice_words = mf_even_part(depth, most);
    if (ukernel->chunk)
        gemm->slice_words = mf_round_up(gemm->slice_words, ukernel->chunk);
}

/* A block of rows is read once for each panel, so it should stay in L2. */
static size_t usual_rows(const mf_gemm *gemm) {
    if (mf_ukernel_is_sparse(gemm->ukernel))
        return gemm->kernels->tuning[MF_TUNE_SPARSE_ROWS];
    const size_t words =
        gemm->blocks * gemm->depth + (gemm->half_result ? gemm->ukernel->width : 0);
    const size_t row_bytes = gemm->row_bytes && !mf_ukernel_is_paired(gemm->ukernel)
                                 ? gemm->row_bytes
                                 : mf_max(words, 1) * MF_WORD;
    const size_t *tuning = gemm->kernels->tuning;
    const size_t fit = gemm->resident ? mf_min(tuning[MF_TUNE_GEMM_RESIDENT_BYTES] / row_bytes,
                                               tuning[MF_TUNE_GEMM_RESIDENT_ROWS])
                                      : gemm->kernels->cache_bytes / 2 / row_bytes;
    return mf_max(fit, tuning[MF_TUNE_GEMM_FEWEST_ROWS]);
}

static size_t block_rows(const mf_gemm *gemm, size_t threads) {
    size_t count = mf_divide_up(gemm->m, gemm->wanted_rows ? gemm->wanted_rows : usual_rows(gemm));
    /* The blocks are made a multiple of the threads, unless those share a large batch, or share the
     * panels evenly. */
    const size_t tasks = count * gemm->panels;
    const bool uneven = (mf_round_up(tasks, threads) - tasks) * UNEVEN_SHARE > tasks &&
                        gemm->m >= threads * gemm->kernels->tuning[MF_TUNE_GEMM_THREAD_ROWS];
    if (gemm->batch < TASKS_EACH * threads && (!gemm->by_panels || uneven))
        count = mf_round_up(count, mf_divide_up(threads, gemm->batch));
    const size_t grain = gemm->row_grain ? gemm->row_grain
                         : mf_ukernel_is_paired(gemm->ukernel)
                             ? gemm->ukernel->height
                             : mf_tile_height(gemm->ukernel, gemm->m);
    return mf_round_up(mf_divide_up(gemm->m, count), grain);
}

void mf_gemm_plan(mf_gemm *gemm, size_t threads) {
    const mf_ukernel *ukernel = gemm->ukernel;
    gemm->blocks = mf_max(gemm->blocks, 1);
    gemm->depth = mf_depth(ukernel, gemm->k);
    gemm->panels = mf_panel_count(ukernel, gemm->n);
    gemm->b = mf_packed_panels(ukernel, gemm->blocks * gemm->depth, gemm->n);
    gemm->row_blocks = 0;
    gemm->scratch_bytes = 0;
    if (gemm->batch == 0 || gemm->m == 0 || gemm->n == 0)
        return;
    plan_slices(gemm);
    gemm->resident = gemm->packed && mf_panel_bytes(ukernel, gemm->blocks * gemm->depth, gemm->n) <=
                                         gemm->kernels->cache_bytes / 4;
    /* Each worker reads the whole of the operand that is not divided, so the larger one is divided.
     * The exception is an 8-bit B that is smaller than C: dividing the rows then leaves each part
     * of C in the cache of the worker that reads it in the next layer. */
    const bool small_b = mf_ukernel_is_integer(ukernel) && gemm->blocks * gemm->k < gemm->m;
    gemm->by_panels = gemm->batch == 1 && gemm->panels >= threads && gemm->n > gemm->m && !small_b;
    gemm->block_rows = block_rows(gemm, threads);
    gemm->row_blocks = mf_divide_up(gemm->m, gemm->block_rows);
    gemm->height = mf_tile_height(ukernel, mf_min(gemm->block_rows, gemm->m));
    gemm->whole_blocks = threads == 1 || (gemm->resident && !gemm->by_panels &&
                                          gemm->batch * gemm->row_blocks >= TASKS_EACH * threads);
    const size_t rows = mf_min(gemm->block_rows, gemm->m), depth = gemm->blocks * gemm->depth;
    if (gemm->half_result)
        gemm->scratch_bytes = rows * ukernel->width * sizeof(float);
    if (mf_ukernel_is_paired(ukernel))
        gemm->scratch_bytes =
            mf_round_up(mf_paired_bytes(ukernel, rows, depth) + depth * MF_WORD, MF_CACHE_LINE);
    if (mf_ukernel_is_sparse(ukernel))
        gemm->scratch_bytes = mf_round_up(mf_sparse_bytes(gemm, rows), MF_CACHE_LINE);
}

/* Where workers divide the panels, tasks are numbered so that each worker's share is all blocks of
 * rows for its own few panels. This gives those panels for a task's number. */
static mf_range owners_panels(const mf_gemm *gemm, size_t workers, size_t index) {
    for (size_t owner = 0;; owner++) {
        const mf_range panels = mf_part(gemm->panels, workers, owner);
        if (index < panels.end * gemm->row_blocks)
            return panels;
    }
}

bool mf_gemm_next(const mf_gemm *gemm, mf_worker *worker, mf_gemm_task *task) {
    if (gemm->whole_blocks && task->rows.end > 0 && task->panel + 1 < gemm->panels) {
        task->panel++;
        task->new_rows = false;
        return true;
    }
    mf_range panels = {0, gemm->whole_blocks ? 1 : gemm->panels};
    size_t index;
    if (!mf_claim(worker, gemm->batch * gemm->row_blocks * panels.end, &index))
        return false;
    if (gemm->by_panels && !gemm->whole_blocks && gemm->row_blocks > 1) {
        panels = owners_panels(gemm, worker->count, index);
        index -= panels.begin * gemm->row_blocks;
    }
    const size_t width = panels.end - panels.begin, block = index / width;
    const size_t batch = block / gemm->row_blocks;
    const size_t row = block % gemm->row_blocks * gemm->block_rows;
    const bool new_rows = task->rows.end == 0 || task->rows.begin != row || task->batch != batch;
    *task = (mf_gemm_task){
        .batch = batch,
        .panel = panels.begin + index % width,
        .rows = {row, mf_min(row + gemm->block_rows, gemm->m)},
        .new_rows = new_rows,
        .first_rows = task->rows.end == 0 || (task->first_rows && !new_rows),
    };
    return true;
}
