/* The f32 microkernel. Its tile is six rows by as many vectors as the registers allow.
 *
 * Shallow products spend much of their time between tiles, so a tile does as little there as it
 * can. It only ever stores whole vectors: columns that end inside one go through a buffer. */
#include "backends/vector/activate.h"
#include "backends/vector/cursor.h"

enum {
    TILE_VECTORS = VEC_REGISTERS >= 32 ? 4 : 2,
    /* The tiles whose results stay in L1 until they are copied from the buffer, or get an expensive
     * activation. */
    TILES_AT_ONCE = 8,
};

/* What is constant in one specialisation of the tile. */
typedef struct tile_shape {
    int rows, vectors;
    bool n_tail;
} tile_shape;

/* Where the next tile's results go, and which parts of the epilogue are applied in registers. */
typedef struct tile_target {
    char *c;
    size_t c_stride;
    const char *addend;
    bool has_floor, has_ceiling;
} tile_target;

/* Progress down a strip. The pointers are at the next tile's first row and column. */
typedef struct strip_state {
    vec start[TILE_VECTORS]; /* of each sum: the bias, or zero if the sum is scaled first */
    vec bias[TILE_VECTORS];
    const mf_strip *strip;
    const char *a, *b;
    const size_t *offsets;
    tile_target to;
    size_t last_lanes; /* the width of the last vector */
    bool scales;
    uintptr_t prefetch;
    size_t prefetch_step; /* for each word of depth */
} strip_state;

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

/* The inner loop, which takes the cursor to byte `end` of A's rows. */
MF_INLINE void add_each_word(tile_shape shape, tile_cursor *at, size_t end, tile_sums sums) {
    for (; at->a_offset != end; at->a_offset += MF_WORD) {
        __builtin_prefetch((const void *)at->prefetch, 0, 2);
        vec weights[TILE_VECTORS];
        MF_UNROLL
        for (int j = 0; j < shape.vectors; j++)
            weights[j] = shape.n_tail ? vec_load_part(at->b, at->tail_lanes)
                                      : vec_load(at->b + (size_t)j * sizeof(vec));
        EACH_SUM (shape)
            sums[i][j] = vec_fma(vec_set(*(const float *)(at->a[i] + (ptrdiff_t)at->a_offset)),
                                 weights[j], sums[i][j]);
        at->b += at->b_stride;
        at->prefetch += at->prefetch_step;
    }
}

/* The same loop. An instruction set that has a faster one defines VEC_HAS_TILE_LOOP, and defines
 * this after including the file. */
MF_INLINE void add_words(tile_shape shape, tile_cursor *at, size_t end, tile_sums sums);

#ifndef VEC_HAS_TILE_LOOP
MF_INLINE void add_words(tile_shape shape, tile_cursor *at, size_t end, tile_sums sums) {
    add_each_word(shape, at, end, sums);
}
#endif

MF_INLINE void add_blocks(strip_state *state, tile_shape shape, tile_sums sums) {
    const mf_strip *strip = state->strip;
    tile_cursor at = {.b = state->b,
                      .b_stride = strip->b_stride,
                      .tail_lanes = state->last_lanes,
                      .prefetch = state->prefetch,
                      .prefetch_step = state->prefetch_step};
    if (state->offsets) {
        MF_UNROLL
        for (int i = 0; i < shape.rows; i++)
            at.a[i] = state->a + state->offsets[i];
        state->offsets += shape.rows;
    } else {
        MF_UNROLL
        for (int i = 0; i < shape.rows; i++, state->a += strip->a.stride)
            at.a[i] = state->a;
    }
    for (size_t block = 0; block < strip->blocks; block++) {
        at.a_offset = strip->a.block_offsets ? (size_t)strip->a.block_offsets[block] : 0;
        if (strip->b_offsets)
            at.b = state->b + strip->b_offsets[block];
        add_words(shape, &at, at.a_offset + strip->depth * MF_WORD, sums);
        MF_FORGET_MEMORY();
    }
    state->prefetch = at.prefetch;
}

/* The part of the epilogue that is cheap enough to repeat in every specialisation, after the scale
 * and the bias. A row of `sums` has TILE_VECTORS, and there may be any number of rows. */
MF_INLINE void store_sums(tile_target *to, const mf_epilogue *epilogue, tile_shape shape,
                          vec (*sums)[TILE_VECTORS]) {
    if (to->addend) {
        const char *addend = to->addend;
        EACH_SUM (shape) {
            sums[i][j] = vec_fma(vec_load(addend + (size_t)j * sizeof(vec)),
                                 vec_set(epilogue->addend_scale), sums[i][j]);
            addend += j + 1 == shape.vectors ? epilogue->addend_stride : 0;
        }
        to->addend = addend;
    }
    if (to->has_floor)
        EACH_SUM (shape)
            sums[i][j] = vec_max(vec_set(epilogue->activation.alpha), sums[i][j]);
    if (to->has_ceiling)
        EACH_SUM (shape)
            sums[i][j] = vec_min(vec_set(epilogue->activation.beta), sums[i][j]);
    char *c = to->c;
    const size_t stride = to->c_stride;
    EACH_SUM (shape) {
        vec_store(c + (size_t)j * sizeof(vec), sums[i][j]);
        c += j + 1 == shape.vectors ? stride : 0;
    }
    to->c = c;
}

MF_INLINE void multiply_tiles(strip_state *state, size_t tiles, tile_shape shape) {
    for (; tiles > 0; tiles--) {
        tile_sums sums;
        EACH_SUM (shape)
            sums[i][j] = state->start[j];
        add_blocks(state, shape, sums);
        const mf_epilogue *epilogue = &state->strip->epilogue;
        if (state->scales)
            EACH_SUM (shape)
                sums[i][j] = vec_fma(sums[i][j], vec_set(epilogue->scale), state->bias[j]);
        store_sums(&state->to, epilogue, shape, sums);
    }
}

MF_INLINE void multiply_by_height(strip_state *state, size_t tiles, size_t height, int vectors,
                                  bool n_tail) {
    switch (height) {
    case 1: multiply_tiles(state, tiles, (tile_shape){1, vectors, n_tail}); break;
    case 2: multiply_tiles(state, tiles, (tile_shape){2, vectors, n_tail}); break;
    case 3: multiply_tiles(state, tiles, (tile_shape){3, vectors, n_tail}); break;
    case 4: multiply_tiles(state, tiles, (tile_shape){4, vectors, n_tail}); break;
    case 5: multiply_tiles(state, tiles, (tile_shape){5, vectors, n_tail}); break;
    default: multiply_tiles(state, tiles, (tile_shape){TILE_ROWS, vectors, n_tail});
    }
}

static void multiply_by_shape(strip_state *state, size_t tiles, size_t height, size_t vectors) {
    if (state->strip->n_tail && state->last_lanes < VEC_LANES)
        multiply_by_height(state, tiles, height, 1, true);
    else if (vectors == 1)
        multiply_by_height(state, tiles, height, 1, false);
    else if (vectors == TILE_VECTORS)
        multiply_by_height(state, tiles, height, TILE_VECTORS, false);
    else if (TILE_VECTORS > 2 && vectors == 2)
        multiply_by_height(state, tiles, height, 2, false);
    else if (TILE_VECTORS > 3)
        multiply_by_height(state, tiles, height, TILE_VECTORS - 1, false);
}

static void multiply_rows(strip_state *state, size_t rows, size_t vectors) {
    const size_t height = state->strip->height;
    if (rows >= height)
        multiply_by_shape(state, rows / height, height, vectors);
    if (rows % height > 0)
        multiply_by_shape(state, 1, rows % height, vectors);
}

/* Finishes sums that went through the buffer, as store_sums would have. */
static void finish_buffered(const vec (*sums)[TILE_VECTORS], const mf_epilogue *epilogue,
                            const patch *to) {
    const bool clamps = epilogue->activation.kind == MF_UNARY_CLAMP;
    const vec low = vec_set(clamps ? epilogue->activation.alpha : -INFINITY);
    const vec high = vec_set(clamps ? epilogue->activation.beta : INFINITY);
    const vec scale = vec_set(epilogue->addend_scale);
    const size_t rows = to->rows, stride = to->stride, addend_stride = epilogue->addend_stride;
    for (size_t column = 0; column < to->columns; column += VEC_LANES) {
        const size_t lanes = mf_min(to->columns - column, VEC_LANES),
                     offset = column * sizeof(float);
        const char *addend = epilogue->addend;
        char *c = (char *)to->data + offset;
        for (size_t row = 0; row < rows; row++, c += stride) {
            vec sum = sums[row][column / VEC_LANES];
            if (addend)
                sum = vec_fma(vec_load_some(addend + row * addend_stride + offset, lanes), scale,
                              sum);
            vec_store_some(c, vec_clamp(sum, low, high), lanes);
        }
    }
}

/* Sets all but C. Columns that end inside a vector leave the epilogue to finish_buffered. */
MF_INLINE void start_target(tile_target *to, const mf_epilogue *epilogue, size_t column,
                            size_t columns) {
    const bool whole = columns % VEC_LANES == 0;
    to->addend =
        whole && epilogue->addend ? (const char *)epilogue->addend + column * MF_WORD : NULL;
    to->has_floor = whole && epilogue->activation.kind == MF_UNARY_CLAMP;
    to->has_ceiling = to->has_floor && epilogue->activation.beta != INFINITY;
}

/* The state is filled in field by field, since clearing it first takes as long as a shallow
 * tile. */
MF_INLINE void start_strip(strip_state *state, const mf_strip *strip, size_t column,
                           size_t columns) {
    const mf_epilogue *epilogue = &strip->epilogue;
    state->strip = strip;
    state->a = strip->a.data;
    state->offsets = strip->a.offsets;
    state->b = (const char *)strip->b + column * MF_WORD;
    start_target(&state->to, epilogue, column, columns);
    state->last_lanes = (columns - 1) % VEC_LANES + 1;
    state->scales = epilogue->scale != 1;
    for (size_t j = 0; j * VEC_LANES < columns; j++) {
        const size_t lanes = mf_min(columns - j * VEC_LANES, VEC_LANES);
        state->bias[j] = epilogue->bias
                             ? vec_load_some(epilogue->bias + column + j * VEC_LANES, lanes)
                             : vec_zero();
        state->start[j] = state->scales ? vec_zero() : state->bias[j];
    }
    state->prefetch = (uintptr_t)(strip->prefetch ? strip->prefetch : strip->b);
    state->prefetch_step = mf_prefetch_step(strip, strip->height);
}

static void multiply_columns(const mf_strip *strip, size_t column, size_t columns) {
    const bool buffered = columns % VEC_LANES != 0,
               expensive = is_expensive(&strip->epilogue.activation);
    const size_t at_once = buffered || expensive ? TILES_AT_ONCE * strip->height : strip->rows;
    vec buffer[TILES_AT_ONCE * TILE_ROWS][TILE_VECTORS];
    strip_state state;
    start_strip(&state, strip, column, columns);
    for (size_t row = 0; row < strip->rows; row += at_once) {
        const patch part = {(char *)strip->c + row * strip->c_stride + column * sizeof(float),
                            strip->c_stride, mf_min(at_once, strip->rows - row), columns};
        state.to.c = buffered ? (char *)buffer : part.data;
        state.to.c_stride = buffered ? sizeof buffer[0] : part.stride;
        multiply_rows(&state, part.rows, mf_divide_up(columns, VEC_LANES));
        if (buffered) {
            const mf_epilogue epilogue = mf_epilogue_at(strip->epilogue, row, column);
            finish_buffered((const vec(*)[TILE_VECTORS])buffer, &epilogue, &part);
        }
        if (expensive)
            activate_patch(&strip->epilogue.activation, &part);
    }
}

static void multiply_f32(const mf_strip *strip) {
    const size_t tail = strip->n_tail ? strip->columns % VEC_LANES : 0;
    if (strip->columns > tail)
        multiply_columns(strip, 0, strip->columns - tail);
    if (tail > 0)
        multiply_columns(strip, strip->columns - tail, tail);
}

static void scale_columns(const mf_rows *in, const float *scales, float *out, size_t rows,
                          size_t columns) {
    const size_t stride = in->stride / sizeof(float);
    const float *from = in->data;
    for (size_t row = 0; row < rows; row++, from += stride, out += stride)
        EACH_VECTOR(columns, vec_store_some(out + at,
                                            vec_mul(vec_load_some(from + at, lanes),
                                                    vec_load_some(scales + at, lanes)),
                                            lanes));
}

static void install_gemm(mf_kernels *kernels) {
    kernels->gemm.scale_columns = scale_columns;
    kernels->gemm.f32 = (mf_ukernel){.multiply = multiply_f32,
                                     .height = TILE_ROWS,
                                     .width = (size_t)TILE_VECTORS * VEC_LANES,
                                     .lanes = VEC_LANES,
                                     .per_word = 1};
}
