/* mf_int16_kernels (backends/quantized.h), on vpmaddwd. The file that includes this has included
 * bytes.h, and defines in_register (int16_accumulation.h) and
 *
 *     add_products(sum, a, b)   `sum` plus the products of each lane's two pairs of int16 */

enum {
    /* With 16 registers, these sums leave two for B, one for A and one for a product. */
    INT16_ROWS = 6,
    INT16_LANES = 2 * VEC_LANES,
    MICRO_PANEL = MF_INT16_VECTORS * VEC_LANES,
};

/* ---- The product ---- */

MF_INLINE void add_word(const char *const a[INT16_ROWS], ptrdiff_t at, const char *b, int rows,
                        int vectors, vec_u32 sums[INT16_ROWS][MF_INT16_VECTORS]) {
    vec_s16 weights[MF_INT16_VECTORS];
    EACH_IN_TILE (1, vectors)
        weights[j] = in_register((vec_s16)vec_load(b + (size_t)j * sizeof(vec)));
    EACH_IN_TILE (rows, vectors)
        sums[i][j] = add_products(sums[i][j], (vec_s16)vec_set_word(a[i] + at), weights[j]);
}

/* A tile that reaches past the last row repeats that row. */
MF_INLINE void sum_int16_tile(const mf_strip *strip, mf_sums *out, size_t row, size_t column,
                              int rows, int vectors) {
    const size_t b_row = MF_INT16_VECTORS * sizeof(vec), step = 2 * out->prefetch_step;
    const char *a[INT16_ROWS], *b = (const char *)strip->b + column / MICRO_PANEL * strip->b_stride;
    vec_u32 sums[INT16_ROWS][MF_INT16_VECTORS];
    EACH_IN_TILE (rows, 1)
        a[i] = (const char *)strip->a.data +
               strip->a.offsets[mf_min(row + (size_t)i, out->rows.end - 1)];
    EACH_IN_TILE (rows, vectors)
        sums[i][j] = (vec_u32){0};
    uintptr_t prefetch = out->prefetch;
    size_t block = 0;
    do {
        ptrdiff_t at = strip->a.block_offsets[block];
        const ptrdiff_t last = at + (ptrdiff_t)(strip->depth - 1) * MF_WORD;
        for (; at < last; at += 2 * (ptrdiff_t)MF_WORD, b += 2 * b_row, prefetch += step) {
            __builtin_prefetch((const void *)prefetch, 0, 2);
            add_word(a, at, b, rows, vectors, sums);
            add_word(a, at + MF_WORD, b + b_row, rows, vectors, sums);
        }
        if (at == last) {
            add_word(a, at, b, rows, vectors, sums);
            b += b_row;
        }
    } while (++block < strip->blocks);
    out->prefetch = prefetch;
    uint32_t *to = &out->words[row - out->rows.begin][column];
    EACH_IN_TILE (rows, vectors)
        vec_store(to + (size_t)i * MF_WIDEST_PANEL + (size_t)j * VEC_LANES, (vec)sums[i][j]);
}

/* Tiles are a row shorter where that spares the last one from repeating rows. */
static void sum_int16(const mf_strip *strip, mf_sums *out) {
    for (size_t column = 0; column < strip->columns; column += MICRO_PANEL) {
        const bool wide = strip->columns - column > VEC_LANES;
        for (size_t row = out->rows.begin; row < out->rows.end;) {
            const bool tall = (out->rows.end - row) % INT16_ROWS == 0;
            if (wide && tall)
                sum_int16_tile(strip, out, row, column, INT16_ROWS, MF_INT16_VECTORS);
            else if (wide)
                sum_int16_tile(strip, out, row, column, INT16_ROWS - 1, MF_INT16_VECTORS);
            else
                sum_int16_tile(strip, out, row, column, INT16_ROWS, 1);
            row += wide && !tall ? INT16_ROWS - 1 : INT16_ROWS;
        }
    }
}

MF_INLINE vec_s16 load_widened(const uint8_t *from) {
    long long __attribute__((vector_size(INT16_LANES))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vec_s16)INTRINSIC(cvtepu8_epi16)(bytes);
}

static void widen_bytes(const uint8_t *in, size_t count, int16_t *out) {
    _Pragma("GCC unroll 2") for (size_t at = 0; at < count; at += INT16_LANES)
        vec_store(out + at, (vec)load_widened(in + at));
}

/* ---- Winograd's transforms ---- */

MF_INLINE void transform_four(vec_s16 *values, size_t step) {
    const vec_s16 a = values[0], b = values[step], c = values[2 * step], d = values[3 * step];
    values[0] = a - c;
    values[step] = b + c;
    values[2 * step] = c - b;
    values[3 * step] = b - d;
}

static void transform_bytes(const uint8_t *in, size_t row_stride, size_t channels, char *out,
                            size_t point_stride) {
    for (size_t at = 0; at < channels; at += INT16_LANES) {
        vec_s16 tile[MF_INT16_POINTS];
        EACH_IN_TILE (4, 4)
            tile[4 * i + j] = load_widened(in + at + (size_t)i * row_stride + (size_t)j * channels);
        EACH_IN_TILE (4, 1)
            transform_four(tile + i, 4);
        EACH_IN_TILE (4, 1)
            transform_four(tile + 4 * (size_t)i, 1);
        EACH_IN_TILE (MF_INT16_POINTS, 1)
            vec_store(out + at * sizeof(int16_t) + (size_t)i * point_stride, (vec)tile[i]);
    }
}

MF_INLINE void transform_tile_row(const mf_tile_row *job, mf_sums *out, bool lower) {
    const mf_sums *points = job->points + (lower ? 4 : 0);
    const size_t first = job->first_tile + out->rows.begin / 2, columns = job->strip.columns;
    const size_t pixels = out->rows.end - out->rows.begin;
    for (size_t pixel = 0; pixel < pixels; pixel += 2) {
        for (size_t column = 0; column < columns; column += VEC_LANES) {
            vec_u32 row[4];
            EACH_IN_TILE (3, 4) {
                const vec_u32 term =
                    (vec_u32)vec_load(&points[4 * i + j].words[first + pixel / 2][column]);
                row[j] = i == 0 ? term : lower ? row[j] - term : row[j] + term;
            }
            vec_store(&out->words[pixel][column], (vec)((vec_s32)(row[0] + row[1] + row[2]) >> 2));
            vec_store(&out->words[pixel + 1][column],
                      (vec)((vec_s32)(row[1] - row[2] - row[3]) >> 2));
        }
    }
}

static void transform_sums(const mf_strip *strip, mf_sums *out) {
    const mf_tile_row *job = (const mf_tile_row *)strip;
    if (job->lower)
        transform_tile_row(job, out, true);
    else
        transform_tile_row(job, out, false);
}

#define INT16_UKERNEL(rows, function)                                                              \
    {                                                                                              \
        .multiply = mf_multiply_low_precision, .height = (rows), .width = MF_WIDEST_PANEL,         \
        .lanes = VEC_LANES, .per_word = MF_WORD, .type = MF_GEMM_U8S8, .accumulate = (function)    \
    }

static const mf_int16_kernels int16_kernels = {
    .product = INT16_UKERNEL(INT16_ROWS, sum_int16),
    .widen = widen_bytes,
    .transform_input = transform_bytes,
    .transform_output = INT16_UKERNEL(2, transform_sums),
};
