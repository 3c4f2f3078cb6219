/* Reads operands of any type and strides, and packs B. */
#include "backends/gemm/pack.h"

#include "core/convert.h"

#include <string.h>

enum {
    /* A transposed matrix that is not f32 is converted on the stack, this many columns of this many
     * elements at a time, and transposed from there. */
    STAGED_RUNS = 16,
    STAGED_RUN = 144,
    /* Rows that are packed and scaled at a time, so that they are scaled in L1. */
    ROWS_AT_ONCE = STAGED_RUN,
    /* The rows that are rounded to 16 bits on the stack at a time. */
    STAGED_ROWS = 32,
    /* Interleaving uses vectors of this many bytes, whose shuffles every instruction set has. */
    CHUNK = 16,
};

/* ---- Reading matrices as f32 ---- */

static void read_run(const mf_kernels *kernels, mf_matrix from, size_t count, float *to) {
    if (from.dtype == MINFER_FLOAT16 && (uintptr_t)from.data % sizeof(uint16_t) == 0)
        kernels->elementwise.half_to_float(from.data, to, count);
    else if (from.dtype == MINFER_INT8)
        kernels->elementwise.dequantize(
            from.data, to, count, (mf_byte_scale){&(float){1}, &(float){0}, .is_signed = true});
    else
        mf_convert(from.dtype, from.data, MINFER_FLOAT32, to, count);
}

static void read_transposed(const mf_kernels *kernels, mf_matrix from, size_t rows, size_t columns,
                            float *to, size_t stride) {
    float stage[STAGED_RUNS][STAGED_RUN];
    for (size_t column = 0; column < columns; column += STAGED_RUNS) {
        for (size_t row = 0; row < rows; row += STAGED_RUN) {
            const size_t width = mf_min(STAGED_RUNS, columns - column),
                         height = mf_min(STAGED_RUN, rows - row);
            for (size_t j = 0; j < width; j++)
                read_run(kernels, mf_submatrix(from, row, column + j), height, stage[j]);
            kernels->movement.transpose32(stage, STAGED_RUN, to + row * stride + column, stride,
                                          width, height);
        }
    }
}

void mf_read_matrix(const mf_kernels *kernels, mf_matrix from, size_t rows, size_t columns,
                    float *to, size_t stride) {
    if (rows == 0 || columns == 0)
        return;
    if (from.dtype == MINFER_FLOAT32 && from.row_stride == 1 && from.column_stride != 1) {
        kernels->movement.transpose32(from.data, from.column_stride, to, stride, columns, rows);
    } else if (from.dtype == MINFER_FLOAT32) {
        const ptrdiff_t size = sizeof(float);
        const bool dense = from.column_stride == 1;
        const mf_copy_axis down = {rows, (ptrdiff_t)from.row_stride * size,
                                   (ptrdiff_t)stride * size};
        const mf_copy_axis across = {columns, (ptrdiff_t)from.column_stride * size, size};
        if (dense)
            kernels->movement.copy(from.data, to, columns * sizeof(float), &(mf_copy_axis){1},
                                   &down);
        else
            kernels->movement.copy(from.data, to, sizeof(float), &down, &across);
    } else if (from.row_stride == 1 && from.column_stride != 1) {
        read_transposed(kernels, from, rows, columns, to, stride);
    } else {
        if (from.column_stride == 1 && from.row_stride == columns && stride == columns) {
            columns *= rows;
            rows = 1;
        }
        const size_t run = from.column_stride == 1 ? columns : 1;
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column += run)
                read_run(kernels, mf_submatrix(from, row, column), run, to + row * stride + column);
    }
}

void mf_write_halves(const mf_kernels *kernels, const float *from, size_t stride, size_t rows,
                     size_t columns, void *to, size_t to_stride) {
    const size_t run = stride == columns && to_stride == columns * sizeof(uint16_t) ? rows : 1;
    for (size_t row = 0; row < rows; row += run)
        kernels->elementwise.float_to_half(
            from + row * stride, (uint16_t *)((char *)to + row * to_stride), run * columns);
}

/* ---- Low precision: consecutive rows of B are interleaved into words ---- */

typedef uint8_t byte_chunk __attribute__((vector_size(CHUNK)));
typedef uint16_t pair_chunk __attribute__((vector_size(CHUNK)));

/* Writes two chunks, with the 16-bit elements of `even` and `odd` in turn. */
static void zip_pairs(pair_chunk even, pair_chunk odd, char *to) {
    const pair_chunk zipped[] = {__builtin_shufflevector(even, odd, 0, 8, 1, 9, 2, 10, 3, 11),
                                 __builtin_shufflevector(even, odd, 4, 12, 5, 13, 6, 14, 7, 15)};
    memcpy(to, zipped, sizeof zipped);
}

static pair_chunk zip_low(byte_chunk a, byte_chunk b) {
    return (pair_chunk)__builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6,
                                               22, 7, 23);
}

static pair_chunk zip_high(byte_chunk a, byte_chunk b) {
    return (pair_chunk)__builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                               14, 30, 15, 31);
}

static byte_chunk load_chunk(const char *from) {
    byte_chunk chunk;
    memcpy(&chunk, from, sizeof chunk);
    return chunk;
}

size_t mf_zip_bytes(const void *from, size_t stride, size_t rows, uint8_t fill, size_t n,
                    void *to) {
    const byte_chunk filler = (byte_chunk){0} + fill;
    size_t at = 0;
    for (; at + CHUNK <= n; at += CHUNK) {
        const char *first = (const char *)from + at;
        const byte_chunk a = load_chunk(first), b = rows > 1 ? load_chunk(first + stride) : filler,
                         c = rows > 2 ? load_chunk(first + 2 * stride) : filler,
                         d = rows > 3 ? load_chunk(first + 3 * stride) : filler;
        char *words = (char *)to + at * MF_WORD;
        zip_pairs(zip_low(a, b), zip_low(c, d), words);
        zip_pairs(zip_high(a, b), zip_high(c, d), words + 2 * (size_t)CHUNK);
    }
    return at;
}

/* Makes one row of words from dense rows whose elements have `size` bytes. It does whole chunks
 * only, and gives the number of columns that they hold. */
static size_t zip_rows(const char *from, size_t stride, size_t size, size_t n, char *to) {
    if (size == 1)
        return mf_zip_bytes(from, stride, MF_WORD, 0, n, to);
    size_t at = 0;
    for (; at + CHUNK <= 2 * n; at += CHUNK)
        zip_pairs((pair_chunk)load_chunk(from + at), (pair_chunk)load_chunk(from + stride + at),
                  to + 2 * at);
    return at / 2;
}

void mf_interleave(const mf_kernels *kernels, mf_matrix from, size_t k, size_t n, void *to,
                   size_t stride) {
    const size_t size = mf_dtype_size(from.dtype), group = MF_WORD / size;
    size_t row = 0;
    if (from.row_stride == 1 && from.column_stride % group == 0) {
        kernels->movement.transpose32(from.data, from.column_stride / group, to, stride, n,
                                      k / group);
        row = k / group * group;
    }
    for (; row < k; row += group) {
        const char *first = mf_submatrix(from, row, 0).data;
        char *words = (char *)to + row / group * stride * MF_WORD;
        const size_t rows = mf_min(group, k - row);
        size_t column = rows == group && from.column_stride == 1
                            ? zip_rows(first, from.row_stride * size, size, n, words)
                            : 0;
        memset(words + column * MF_WORD, 0, (n - column) * MF_WORD);
        for (; column < n; column++)
            for (size_t byte = 0; byte < rows * size; byte++) {
                const size_t element =
                    (size == 1 ? byte : byte / 2) * from.row_stride + column * from.column_stride;
                words[column * MF_WORD + byte] = first[element * size + (byte & (size - 1))];
            }
    }
}

static void round_floats(const mf_kernels *kernels, const mf_ukernel *ukernel, const float *from,
                         void *to, size_t count) {
    if (ukernel->type == MF_GEMM_BF16)
        kernels->gemm.float_to_bfloat(from, to, count);
    else
        kernels->elementwise.float_to_half(from, to, count);
}

/* Turns a row of words back into two plain rows of 16-bit elements. The width is a multiple of
 * 8. */
static void unzip_row(uint32_t *row, size_t width) {
    pair_chunk words[MF_WIDEST_PANEL * MF_WORD / CHUNK];
    memcpy(words, row, width * MF_WORD);
    for (size_t i = 0; i < width * MF_WORD / CHUNK; i += 2) {
        const pair_chunk a = words[i], b = words[i + 1];
        const pair_chunk even = __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
        const pair_chunk odd = __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15);
        memcpy((char *)row + i / 2 * CHUNK, &even, CHUNK);
        memcpy((char *)(row + width / 2) + i / 2 * CHUNK, &odd, CHUNK);
    }
}

/* Packs k rows that already have the microkernel's type. An f16 B is not interleaved
 * (low_precision.h), so where it is transposed, interleaving serves only to transpose it. */
static void pack_typed_rows(const mf_packing *packing, mf_matrix from, size_t k, uint32_t *to,
                            size_t width) {
    const bool f16 = packing->ukernel->type == MF_GEMM_F16;
    const size_t half = sizeof(uint16_t);
    if (f16 && from.column_stride == 1) {
        const mf_copy_axis rows = {k, (ptrdiff_t)(from.row_stride * half),
                                   (ptrdiff_t)(width * half)};
        packing->kernels->movement.copy(from.data, to, packing->n * half, &(mf_copy_axis){1},
                                        &rows);
        memset((uint16_t *)to + k * width, 0, k % 2 * width * half);
        return;
    }
    mf_interleave(packing->kernels, from, k, packing->n, to, width);
    for (size_t row = 0; f16 && row < k; row += 2, to += width)
        unzip_row(to, width);
}

/* Reads a part of the matrix as dense, scaled f32 rows. */
static void read_scaled(const mf_packing *packing, mf_range rows, mf_range columns, float *to) {
    const size_t height = rows.end - rows.begin, wide = columns.end - columns.begin;
    mf_read_matrix(packing->kernels, mf_submatrix(packing->b, rows.begin, columns.begin), height,
                   wide, to, wide);
    if (packing->scales)
        packing->kernels->gemm.scale_columns(&(mf_rows){to, wide * sizeof(float)},
                                             packing->scales + columns.begin, to, height, wide);
}

void mf_round_rows(const mf_packing *packing, size_t stride) {
    const mf_matrix from = packing->b;
    const size_t n = packing->n;
    const bool in_place =
        from.dtype == MINFER_FLOAT32 && from.column_stride == 1 && !packing->scales;
    const size_t width = in_place ? n : MF_WIDEST_PANEL;
    float floats[STAGED_ROWS * MF_WIDEST_PANEL];
    for (size_t first = 0; first < packing->k; first += STAGED_ROWS) {
        const mf_range rows = {first, mf_min(first + STAGED_ROWS, packing->k)};
        for (size_t column = 0; column < n; column += width) {
            const size_t wide = mf_min(n - column, width);
            if (!in_place)
                read_scaled(packing, rows, (mf_range){column, column + wide}, floats);
            for (size_t row = first; row < rows.end; row++) {
                const float *run = in_place ? (const float *)from.data + row * from.row_stride
                                            : floats + (row - first) * wide;
                uint16_t *to = (uint16_t *)((char *)packing->packed + row * stride) + column;
                round_floats(packing->kernels, packing->ukernel, run, to, wide);
            }
        }
    }
}

static void round_and_pack(const mf_packing *packing, size_t width) {
    const mf_kernels *kernels = packing->kernels;
    float floats[STAGED_ROWS * MF_WIDEST_PANEL];
    uint16_t rounded[STAGED_ROWS * MF_WIDEST_PANEL];
    const size_t n = packing->n;
    for (size_t row = 0; row < packing->k; row += STAGED_ROWS) {
        const size_t rows = mf_min(STAGED_ROWS, packing->k - row);
        read_scaled(packing, (mf_range){row, row + rows}, (mf_range){0, n}, floats);
        round_floats(kernels, packing->ukernel, floats, rounded, rows * n);
        pack_typed_rows(packing, (mf_matrix){rounded, MINFER_UINT16, n, 1}, rows,
                        (uint32_t *)packing->packed + row / 2 * width, width);
    }
}

static void pack_low_precision_panel(const mf_packing *packing) {
    const mf_ukernel *ukernel = packing->ukernel;
    const size_t width = mf_round_up(packing->n, ukernel->lanes);
    if (packing->n < width)
        memset(packing->packed, 0, mf_panel_bytes(ukernel, mf_depth(ukernel, packing->k), width));
    if (mf_gemm_is_integer(ukernel->type) ||
        (packing->b.dtype == mf_gemm_float_dtype(ukernel->type) && !packing->scales))
        pack_typed_rows(packing, packing->b, packing->k, packing->packed, width);
    else
        round_and_pack(packing, width);
}

/* ---- Panels ---- */

void mf_pack_rows(const mf_packing *packing) {
    if (packing->ukernel->per_word > 1) {
        pack_low_precision_panel(packing);
        return;
    }
    const mf_kernels *kernels = packing->kernels;
    const size_t n = packing->n, width = mf_round_up(n, packing->ukernel->lanes);
    for (size_t row = 0; row < packing->k; row += ROWS_AT_ONCE) {
        const size_t rows = mf_min(ROWS_AT_ONCE, packing->k - row);
        float *to = (float *)packing->packed + row * width;
        if (n < width)
            memset(to, 0, rows * width * sizeof(float));
        mf_read_matrix(kernels, mf_submatrix(packing->b, row, 0), rows, n, to, width);
        if (packing->scales)
            kernels->gemm.scale_columns(&(mf_rows){to, width * sizeof(float)}, packing->scales, to,
                                        rows, n);
    }
}

void mf_complete_panel(const mf_ukernel *ukernel, void *panel, size_t depth, size_t n) {
    if (mf_ukernel_is_paired(ukernel))
        ukernel->pair_panel(panel, depth, mf_round_up(n, ukernel->lanes));
    if (mf_ukernel_is_sparse(ukernel))
        ukernel->check_panel(panel, depth, mf_round_up(n, ukernel->lanes));
}

void mf_pack_panel(const mf_packing *packing) {
    mf_pack_rows(packing);
    mf_complete_panel(packing->ukernel, packing->packed, packing->k, packing->n);
}

mf_panels mf_packed_panels(const mf_ukernel *ukernel, size_t depth, size_t n) {
    const size_t vectors = mf_divide_up(n, ukernel->lanes);
    const size_t count = mf_max(mf_panel_count(ukernel, n), 1);
    return (mf_panels){n, vectors / count * ukernel->lanes, vectors % count, ukernel->lanes,
                       .column_stride = mf_times(mf_packed_depth(ukernel, depth), MF_WORD)};
}

mf_packing mf_panel_packing(const mf_packing *whole, size_t index) {
    const mf_panels panels =
        mf_packed_panels(whole->ukernel, mf_depth(whole->ukernel, whole->k), whole->n);
    const mf_range columns = mf_panel_columns(&panels, index);
    mf_packing panel = *whole;
    panel.b = mf_submatrix(whole->b, 0, columns.begin);
    panel.n = columns.end - columns.begin;
    panel.scales = whole->scales ? whole->scales + columns.begin : NULL;
    panel.packed = (char *)whole->packed + columns.begin * panels.column_stride;
    return panel;
}

void mf_pack(mf_worker *worker, void *packing) {
    const mf_packing *whole = packing;
    for (size_t index; mf_claim(worker, mf_panel_count(whole->ukernel, whole->n), &index);) {
        const mf_packing panel = mf_panel_packing(whole, index);
        mf_pack_panel(&panel);
    }
}
