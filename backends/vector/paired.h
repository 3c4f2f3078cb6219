/* The paired microkernel (backends/paired.h), around its inner loop. It follows gemm.h.
 *
 * The file that includes this one lays out the operands. It defines PAIRED_ROWS, the height of the
 * tallest tile; PAIRED_GROUP, CHUNK_WORDS and PAIRED_BY_TILES, which mf_ukernel explains; and after
 * this file, the three functions that are only declared here. */

enum {
    PAIRED_VECTORS = 2,
    CHUNK_BYTES = CHUNK_WORDS * MF_WORD,
};

typedef struct paired_shape {
    int rows, vectors;
    bool plain; /* it takes no pairs, and so ignores the terms' `start` */
} paired_shape;

/* Progress down a strip. The pointers are at the next tile's first row. */
typedef struct paired_state {
    vec start[PAIRED_VECTORS], unscale[PAIRED_VECTORS], bias[PAIRED_VECTORS];
    const mf_strip *strip;
    const char *a;
    const mf_pair_terms *terms;
    tile_target to;
    bool finite_b; /* or else every row takes plain steps */
    uintptr_t prefetch;
    size_t prefetch_step; /* for each word of depth */
} paired_state;

typedef vec paired_sums[PAIRED_ROWS][TILE_VECTORS];

static mf_pair_rows pair_rows;
static mf_pair_panel pair_panel;
/* The inner loop, over the strip's whole depth. */
MF_INLINE void add_chunks(paired_state *state, paired_shape shape, paired_sums sums);

MF_INLINE void multiply_paired_tile(paired_state *state, paired_shape shape) {
    const mf_epilogue *epilogue = &state->strip->epilogue;
    const mf_pair_terms *terms = state->terms;
    paired_sums sums;
    /* The tile is tall, and its rows of C would otherwise all be waited for at its end. */
    const char *lines = state->to.addend ? state->to.addend : state->to.c;
    const size_t lines_stride = state->to.addend ? epilogue->addend_stride : state->to.c_stride;
    EACH_SUM (shape) {
        sums[i][j] = vec_zero();
        __builtin_prefetch(lines + (size_t)j * sizeof(vec));
        lines += j + 1 == shape.vectors ? lines_stride : 0;
    }
    add_chunks(state, shape, sums);
    MF_FORGET_MEMORY();

    if (state->strip->paired.first && !shape.plain)
        EACH_SUM (shape)
            sums[i][j] = vec_add(sums[i][j], vec_add(vec_set(terms[i].start), state->start[j]));
    EACH_SUM (shape)
        sums[i][j] = vec_fma(sums[i][j], vec_mul(vec_set(terms[i].unscale), state->unscale[j]),
                             state->bias[j]);
    store_sums(&state->to, epilogue, (tile_shape){shape.rows, shape.vectors}, sums);
    state->a += shape.rows == PAIRED_ROWS ? state->strip->paired.tile_stride
                                          : (size_t)shape.rows * CHUNK_BYTES;
    state->terms += shape.rows;
}

/* The rows that the tallest tiles leave go to shorter ones. */
MF_INLINE void multiply_paired_tiles(paired_state *state, size_t rows, int vectors) {
    for (; rows >= PAIRED_ROWS; rows -= PAIRED_ROWS)
        multiply_paired_tile(state, (paired_shape){PAIRED_ROWS, vectors});
    for (; rows >= 4; rows -= 4)
        multiply_paired_tile(state, (paired_shape){4, vectors});
    if (PAIRED_ROWS < 6 && rows == 3) { /* so low a tile takes no longer than one of two rows */
        multiply_paired_tile(state, (paired_shape){3, vectors});
        return;
    }
    if (rows & 2)
        multiply_paired_tile(state, (paired_shape){2, vectors});
    if (rows & 1)
        multiply_paired_tile(state, (paired_shape){1, vectors});
}

static void multiply_paired_rows(paired_state *state, size_t rows, bool wide) {
    if (wide)
        multiply_paired_tiles(state, rows, PAIRED_VECTORS);
    else
        multiply_paired_tiles(state, rows, 1);
}

static bool has_plain_row(const mf_pair_terms *terms, size_t rows) {
    vec sum = vec_zero();
    EACH_VECTOR(rows * MF_PAIR_TERMS,
                sum = vec_add(sum, vec_load_some((const float *)terms + at, lanes)));
    return isnan(vec_sum(sum));
}

/* For a strip in which some rows, or all, must take plain steps. */
static void multiply_row_by_row(paired_state *state, size_t rows, bool wide) {
    const mf_strip *strip = state->strip;
    for (; rows > 0; rows--) {
        const size_t row = (size_t)(state->terms - strip->paired.rows);
        state->a = (const char *)strip->a.data + row / PAIRED_ROWS * strip->paired.tile_stride +
                   row % PAIRED_ROWS * CHUNK_BYTES;
        if (state->finite_b && !isnan(state->terms->start))
            multiply_paired_rows(state, 1, wide);
        else if (wide)
            multiply_paired_tile(state, (paired_shape){1, PAIRED_VECTORS, true});
        else
            multiply_paired_tile(state, (paired_shape){1, 1, true});
    }
}

static void multiply_paired(const mf_strip *strip) {
    const mf_epilogue *epilogue = &strip->epilogue;
    const size_t columns = strip->columns;
    const bool buffered = columns % VEC_LANES != 0, expensive = is_expensive(&epilogue->activation);
    const char *terms =
        (const char *)strip->b + (strip->depth + strip->paired.rest) * strip->b_stride;
    paired_state state; /* filled in field by field, as in start_strip */
    state.strip = strip;
    state.a = strip->a.data;
    state.terms = strip->paired.rows;
    start_target(&state.to, epilogue, 0, columns);
    state.prefetch = (uintptr_t)(strip->prefetch ? strip->prefetch : strip->b);
    state.prefetch_step = mf_prefetch_step(strip, PAIRED_ROWS);
    vec unless_finite = vec_zero();
    for (size_t j = 0; j * VEC_LANES < columns; j++) {
        state.start[j] = vec_load(terms + j * sizeof(vec));
        state.unscale[j] =
            vec_mul(vec_load(terms + strip->b_stride + j * sizeof(vec)), vec_set(epilogue->scale));
        state.bias[j] = epilogue->bias ? vec_load_some(epilogue->bias + j * VEC_LANES,
                                                       mf_min(columns - j * VEC_LANES, VEC_LANES))
                                       : vec_zero();
        unless_finite = vec_add(unless_finite, state.start[j]);
    }
    state.finite_b = !isnan(vec_sum(unless_finite));
    const bool all_pairs = state.finite_b && !has_plain_row(state.terms, strip->rows);

    vec buffer[TILES_AT_ONCE * TILE_ROWS][TILE_VECTORS];
    const size_t at_once =
        buffered || expensive ? MF_COUNT_OF(buffer) / PAIRED_ROWS * PAIRED_ROWS : strip->rows;
    for (size_t row = 0; row < strip->rows; row += at_once) {
        const patch part = {(char *)strip->c + row * strip->c_stride, strip->c_stride,
                            mf_min(at_once, strip->rows - row), columns};
        state.to.c = buffered ? (char *)buffer : part.data;
        state.to.c_stride = buffered ? sizeof buffer[0] : part.stride;
        if (all_pairs)
            multiply_paired_rows(&state, part.rows, columns > VEC_LANES);
        else
            multiply_row_by_row(&state, part.rows, columns > VEC_LANES);
        if (buffered) {
            const mf_epilogue own = mf_epilogue_at(*epilogue, row, 0);
            finish_buffered((const vec(*)[TILE_VECTORS])buffer, &own, &part);
        }
        if (expensive)
            activate_patch(&epilogue->activation, &part);
    }
}

static void install_paired(mf_kernels *kernels) {
    kernels->gemm.paired = (mf_ukernel){.multiply = multiply_paired,
                                        .height = PAIRED_ROWS,
                                        .width = (size_t)PAIRED_VECTORS * VEC_LANES,
                                        .lanes = VEC_LANES,
                                        .per_word = 1,
                                        .group = PAIRED_GROUP,
                                        .chunk = CHUNK_WORDS,
                                        .by_tiles = PAIRED_BY_TILES,
                                        .pair_rows = pair_rows,
                                        .pair_panel = pair_panel};
}
