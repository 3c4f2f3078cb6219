/* Blocks a product for the caches and the threads. */
#include "backends/gemm/gemm.h"

enum {
    /* A slice of a panel, and the next one on its way in, must leave room in L2 for the rows. A
     * smaller slice makes more passes over C. */
    SLICE_BYTES = 128 << 10,
    /* A block of rows is read once for each panel, so it should stay in L2. */
    BLOCK_BYTES = 384 << 10,
    /* B is read once for each block of rows. With fewer rows than this, that takes longer than the
     * arithmetic if B is not in L2. */
    FEWEST_ROWS = 48,
    /* A B of this size stays in L2, so blocks of rows can be small, and A and C flow in order. */
    RESIDENT_BYTES = 256 << 10,
    /* Each worker gets about this many tasks, so that a fast one can help a slow one. */
    TASKS_EACH = 4,
};

/* Integer sums cannot wait in C for the next slice, which may be of bytes. */
static size_t slice_depth(const mf_tile *tile) {
    return mf_tile_is_integer(tile) ? MF_MAX_BYTES : SLICE_BYTES / (tile->width * MF_WORD);
}

static size_t panel_scratch(const mf_gemm *gemm) {
    const mf_tile *tile = gemm->tile;
    return gemm->packed ? 0
                        : mf_panel_bytes(tile, mf_min(gemm->depth, slice_depth(tile)),
                                         mf_min(gemm->n, tile->width));
}

static size_t block_rows(const mf_gemm *gemm, size_t threads) {
    const mf_tile *tile = gemm->tile;
    const size_t depth = mf_max(gemm->blocks * gemm->depth, 1);
    const size_t row_bytes = gemm->row_bytes
                                 ? gemm->row_bytes
                                 : (depth + (gemm->half_result ? tile->width : 0)) * MF_WORD;
    size_t rows = FEWEST_ROWS;
    if (!gemm->packed || mf_panel_bytes(tile, depth, gemm->n) > RESIDENT_BYTES)
        rows = mf_max(rows, BLOCK_BYTES / row_bytes);
    size_t count = mf_divide_up(gemm->m, gemm->wanted_rows ? gemm->wanted_rows : rows);
    if (gemm->batch < TASKS_EACH * threads && !gemm->by_panels)
        count = mf_round_up(count, mf_divide_up(threads, gemm->batch));
    const size_t grain = gemm->row_grain ? gemm->row_grain : mf_tile_height(tile, gemm->m);
    return mf_round_up(mf_divide_up(gemm->m, count), grain);
}

void mf_gemm_plan(mf_gemm *gemm, size_t threads) {
    const mf_tile *tile = gemm->tile;
    gemm->blocks = mf_max(gemm->blocks, 1);
    gemm->depth = mf_depth(tile, gemm->k);
    gemm->panels = mf_panel_count(tile, gemm->n);
    gemm->row_blocks = 0;
    gemm->scratch_bytes = 0;
    if (gemm->batch == 0 || gemm->m == 0 || gemm->n == 0)
        return;
    /* Each worker reads the whole of the operand that is not divided. */
    gemm->by_panels = gemm->batch == 1 && gemm->panels >= threads && gemm->n > gemm->m;
    gemm->block_rows = block_rows(gemm, threads);
    gemm->row_blocks = mf_divide_up(gemm->m, gemm->block_rows);
    gemm->scratch_bytes = panel_scratch(gemm);
    if (gemm->half_result)
        gemm->scratch_bytes += mf_min(gemm->block_rows, gemm->m) * tile->width * sizeof(float);
}

bool mf_gemm_next(const mf_gemm *gemm, mf_worker *worker, mf_gemm_task *task) {
    size_t index;
    if (!mf_claim(worker, gemm->batch * gemm->row_blocks * gemm->panels, &index))
        return false;
    mf_range panels = {0, gemm->panels};
    if (gemm->by_panels && gemm->row_blocks > 1) {
        /* The tasks of one worker's panels come first, then those of the next. */
        for (size_t owner = 0;; owner++) {
            panels = mf_part(gemm->panels, worker->count, owner);
            if (index < panels.end * gemm->row_blocks)
                break;
        }
        index -= panels.begin * gemm->row_blocks;
    }
    const size_t width = panels.end - panels.begin, block = index / width;
    const size_t batch = block / gemm->row_blocks;
    const size_t row = block % gemm->row_blocks * gemm->block_rows;
    *task = (mf_gemm_task){
        .batch = batch,
        .panel = panels.begin + index % width,
        .rows = {row, mf_min(row + gemm->block_rows, gemm->m)},
        .new_rows = task->rows.end == 0 || task->rows.begin != row || task->batch != batch,
    };
    return true;
}

/* The part of a panel that one strip covers: whole blocks, or some words of one block. */
typedef struct slice {
    mf_range blocks, words;
} slice;

static slice slice_at(const mf_gemm *gemm, size_t block, size_t word) {
    const size_t most = slice_depth(gemm->tile), depth = gemm->depth;
    if (depth <= most) {
        const size_t count = most / mf_max(depth, 1);
        return (slice){{block, mf_min(block + count, gemm->blocks)}, {0, depth}};
    }
    const size_t even = mf_divide_up(depth, mf_divide_up(depth, most));
    return (slice){{block, block + 1}, {word, mf_min(word + even, depth)}};
}

static slice next_slice(const mf_gemm *gemm, slice last) {
    return last.words.end < gemm->depth ? slice_at(gemm, last.blocks.begin, last.words.end)
                                        : slice_at(gemm, last.blocks.end, 0);
}

static void point_at_packed(const mf_gemm *gemm, const void *b, size_t column, slice part,
                            mf_strip *strip) {
    const size_t depth = gemm->blocks * gemm->depth;
    const size_t start = mf_panel_bytes(gemm->tile, depth, column) +
                         (part.blocks.begin * gemm->depth + part.words.begin) * strip->b_stride;
    const size_t bytes = strip->blocks * strip->depth * strip->b_stride;
    const size_t total = mf_panel_bytes(gemm->tile, depth, gemm->n);
    strip->b = (const char *)b + start;
    /* After the last panel comes the first again, for the next rows. */
    strip->upcoming = start + bytes < total ? (const char *)b + start + bytes : b;
    strip->upcoming_bytes = bytes;
}

/* Packing pays once a few tiles share the panel. */
static void point_at_plain(const mf_gemm *gemm, mf_matrix b, slice part, mf_strip *strip,
                           void *scratch) {
    const mf_tile *tile = gemm->tile;
    const size_t first = part.words.begin * tile->per_word;
    b = mf_submatrix(b, first, 0);
    strip->ragged = tile->per_word == 1 && b.dtype == MINFER_FLOAT32 && b.column_stride == 1 &&
                    strip->rows <= 2 * tile->height;
    if (strip->ragged) {
        strip->b = b.data;
        strip->b_stride = b.row_stride * sizeof(float);
        return;
    }
    mf_pack_panel(&(mf_packing){.kernels = gemm->kernels,
                                .tile = tile,
                                .b = b,
                                .k = mf_min(part.words.end * tile->per_word, gemm->k) - first,
                                .n = strip->columns,
                                .packed = scratch});
    strip->b = scratch;
}

static void multiply_slices(const mf_gemm *gemm, const mf_gemm_operands *operands, size_t column,
                            mf_strip *strip, void *scratch) {
    const mf_tile *tile = gemm->tile;
    const size_t tail_bytes = gemm->k * (MF_WORD / tile->per_word) % MF_WORD;
    for (slice part = slice_at(gemm, 0, 0), next;; part = next) {
        next = next_slice(gemm, part);
        const bool last = next.blocks.begin == gemm->blocks;
        strip->blocks = part.blocks.end - part.blocks.begin;
        strip->depth = part.words.end - part.words.begin;
        strip->a.data = (const char *)operands->a.data + part.words.begin * MF_WORD;
        if (operands->a.block_offsets)
            strip->a.block_offsets = operands->a.block_offsets + part.blocks.begin;
        strip->b_stride = mf_panel_bytes(tile, 1, strip->columns);
        if (gemm->packed)
            point_at_packed(gemm, operands->b.data, column, part, strip);
        else
            point_at_plain(gemm, mf_submatrix(operands->b, 0, column), part, strip, scratch);
        strip->tail_bytes = part.words.end == gemm->depth ? tail_bytes : 0;
        strip->depth -= strip->tail_bytes > 0;
        strip->epilogue.activation = last ? operands->epilogue.activation : (mf_activation){0};
        tile->multiply(strip);
        if (last)
            return;
        /* Later slices add to what is there. */
        strip->epilogue = (mf_epilogue){.scale = operands->epilogue.scale,
                                        .addend = strip->c,
                                        .addend_stride = strip->c_stride,
                                        .addend_scale = 1};
    }
}

void mf_gemm_compute(const mf_gemm *gemm, const mf_gemm_task *task,
                     const mf_gemm_operands *operands, void *scratch) {
    const mf_tile *tile = gemm->tile;
    const mf_range columns = mf_panel_columns(tile, gemm->n, task->panel);
    const size_t rows = task->rows.end - task->rows.begin;
    const size_t size = gemm->half_result ? sizeof(uint16_t) : mf_result_size(&operands->epilogue);
    char *c = (char *)operands->c + columns.begin * size;
    mf_strip strip = {.kernels = gemm->kernels,
                      .tile = tile,
                      .rows = rows,
                      .columns = columns.end - columns.begin,
                      .height = mf_tile_height(tile, rows),
                      .a = operands->a,
                      .c = gemm->half_result ? (char *)scratch + panel_scratch(gemm) : c,
                      .c_stride =
                          gemm->half_result ? tile->width * sizeof(float) : operands->c_stride,
                      .epilogue = mf_epilogue_at(operands->epilogue, 0, columns.begin)};
    multiply_slices(gemm, operands, columns.begin, &strip, scratch);
    if (gemm->half_result)
        mf_write_halves(gemm->kernels, strip.c, tile->width, rows, strip.columns, c,
                        operands->c_stride);
}

void mf_gemm_rows(const mf_gemm *gemm, size_t rows, const mf_gemm_operands *operands,
                  void *scratch) {
    for (mf_gemm_task task = {.rows = {0, rows}}; task.panel < gemm->panels; task.panel++)
        mf_gemm_compute(gemm, &task, operands, scratch);
}
