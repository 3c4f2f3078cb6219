/* The f32 batch-reduce tile: six rows by as many vectors as the registers allow. */
#include "backends/vector/activate.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VEC_REGISTERS >= 32 ? 4 : 2,
};

/* What is constant in one specialisation of the tile. */
typedef struct tile_shape {
    int rows, vectors;
    bool ragged;
} tile_shape;

/* Progress down a strip. */
typedef struct strip_walk {
    const mf_strip *strip;
    size_t row, end;
    size_t column, last_lanes; /* the tile's first column, and the width of its last vector */
    uintptr_t upcoming;
    size_t upcoming_step; /* for each word of depth */
} strip_walk;

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

#define EACH_SUM(shape)                                                                            \
    MF_UNROLL                                                                                      \
    for (int i = 0; i < (shape).rows; i++)                                                         \
        MF_UNROLL                                                                                  \
    for (int j = 0; j < (shape).vectors; j++)

MF_INLINE size_t lanes_of(const strip_walk *walk, tile_shape shape, int vector) {
    return vector + 1 < shape.vectors ? VEC_LANES : walk->last_lanes;
}

MF_INLINE void add_block(strip_walk *walk, tile_shape shape, const char *a, const char *b,
                         tile_sums sums) {
    const mf_strip *strip = walk->strip;
    const float *rows[TILE_ROWS];
    MF_UNROLL
    for (int i = 0; i < shape.rows; i++) {
        const size_t row = walk->row + (size_t)i;
        rows[i] =
            (const float *)(a + (strip->a.offsets ? strip->a.offsets[row] : row * strip->a.stride));
    }
    const size_t depth = strip->depth, b_stride = strip->b_stride, step = walk->upcoming_step;
    uintptr_t upcoming = walk->upcoming;
    for (size_t k = 0; k < depth; k++, b += b_stride, upcoming += step) {
        __builtin_prefetch((const void *)upcoming, 0, 2);
        vec weights[TILE_VECTORS];
        MF_UNROLL
        for (int j = 0; j < shape.vectors; j++)
            weights[j] = shape.ragged ? vec_load_part(b, walk->last_lanes)
                                      : vec_load(b + (size_t)j * sizeof(vec));
        EACH_SUM (shape)
            sums[i][j] = vec_fma(vec_set(rows[i][k]), weights[j], sums[i][j]);
    }
    walk->upcoming = upcoming;
}

MF_INLINE vec load_lanes(const strip_walk *walk, tile_shape shape, const void *row, int vector) {
    const float *from = (const float *)row + walk->column + (size_t)vector * VEC_LANES;
    return vec_load_some(from, lanes_of(walk, shape, vector));
}

/* The part of the epilogue that is cheap enough to repeat in every specialisation. */
MF_INLINE void finish_sums(const strip_walk *walk, tile_shape shape, tile_sums sums) {
    const mf_epilogue *epilogue = &walk->strip->epilogue;
    if (epilogue->scale != 1)
        EACH_SUM (shape)
            sums[i][j] = vec_mul(sums[i][j], vec_set(epilogue->scale));
    if (epilogue->bias)
        EACH_SUM (shape)
            sums[i][j] = vec_add(sums[i][j], load_lanes(walk, shape, epilogue->bias, j));
    if (epilogue->addend) {
        const size_t stride = epilogue->addend_stride;
        const char *addend = (const char *)epilogue->addend + walk->row * stride;
        const vec scale = vec_set(epilogue->addend_scale);
        EACH_SUM (shape)
            sums[i][j] =
                vec_fma(load_lanes(walk, shape, addend + (size_t)i * stride, j), scale, sums[i][j]);
    }
    const mf_activation *activation = &epilogue->activation;
    if (activation->kind == MF_UNARY_CLAMP) {
        EACH_SUM (shape)
            sums[i][j] = vec_max(vec_set(activation->alpha), sums[i][j]);
        if (activation->beta != INFINITY)
            EACH_SUM (shape)
                sums[i][j] = vec_min(vec_set(activation->beta), sums[i][j]);
    }
}

MF_INLINE void multiply_tiles(strip_walk *shared_walk, tile_shape shape) {
    strip_walk walk = *shared_walk;
    const mf_strip *strip = walk.strip;
    for (; walk.row < walk.end; walk.row += (size_t)shape.rows) {
        tile_sums sums;
        EACH_SUM (shape)
            sums[i][j] = vec_zero();
        const char *b = (const char *)strip->b + walk.column * MF_WORD;
        for (size_t block = 0; block < strip->blocks; block++) {
            const ptrdiff_t a_offset = strip->a.block_offsets ? strip->a.block_offsets[block] : 0;
            const ptrdiff_t b_offset = strip->b_offsets
                                           ? strip->b_offsets[block]
                                           : (ptrdiff_t)(block * strip->depth * strip->b_stride);
            add_block(&walk, shape, (const char *)strip->a.data + a_offset, b + b_offset, sums);
        }
        finish_sums(&walk, shape, sums);
        const size_t stride = strip->c_stride;
        char *c = (char *)strip->c + walk.row * stride + walk.column * sizeof(float);
        EACH_SUM (shape)
            vec_store_some(c + (size_t)i * stride + (size_t)j * sizeof(vec), sums[i][j],
                           lanes_of(&walk, shape, j));
        if (is_dear(&strip->epilogue.activation))
            activate_patch(&strip->epilogue.activation,
                           &(patch){c, stride, (size_t)shape.rows,
                                    (size_t)(shape.vectors - 1) * VEC_LANES + walk.last_lanes});
    }
    *shared_walk = walk;
}

MF_INLINE void multiply_by_height(strip_walk *walk, size_t height, int vectors, bool ragged) {
    switch (height) {
    case 1: multiply_tiles(walk, (tile_shape){1, vectors, ragged}); break;
    case 2: multiply_tiles(walk, (tile_shape){2, vectors, ragged}); break;
    case 3: multiply_tiles(walk, (tile_shape){3, vectors, ragged}); break;
    case 4: multiply_tiles(walk, (tile_shape){4, vectors, ragged}); break;
    case 5: multiply_tiles(walk, (tile_shape){5, vectors, ragged}); break;
    default: multiply_tiles(walk, (tile_shape){TILE_ROWS, vectors, ragged});
    }
}

/* Takes the walk to its end, which is a whole number of tiles away. */
static void multiply_rows(strip_walk *walk, size_t height, size_t vectors) {
    if (walk->strip->ragged && walk->last_lanes < VEC_LANES)
        multiply_by_height(walk, height, 1, true);
    else if (vectors == 1)
        multiply_by_height(walk, height, 1, false);
    else if (vectors == TILE_VECTORS)
        multiply_by_height(walk, height, TILE_VECTORS, false);
    else if (TILE_VECTORS > 2 && vectors == 2)
        multiply_by_height(walk, height, 2, false);
    else if (TILE_VECTORS > 3)
        multiply_by_height(walk, height, TILE_VECTORS - 1, false);
}

static void multiply_columns(const mf_strip *strip, size_t column, size_t columns) {
    const size_t height = strip->height, whole = strip->rows / height * height;
    const size_t vectors = mf_divide_up(columns, VEC_LANES);
    const size_t steps = mf_divide_up(strip->rows, height) * strip->blocks * strip->depth;
    strip_walk walk = {.strip = strip,
                       .end = whole,
                       .column = column,
                       .last_lanes = columns - (vectors - 1) * VEC_LANES,
                       .upcoming = (uintptr_t)(strip->upcoming ? strip->upcoming : strip->b)};
    if (strip->upcoming && steps > 0)
        walk.upcoming_step = mf_min(mf_divide_up(strip->upcoming_bytes, steps), MF_CACHE_LINE);
    multiply_rows(&walk, height, vectors);
    walk.end = strip->rows;
    if (whole < strip->rows)
        multiply_rows(&walk, strip->rows - whole, vectors);
}

static void multiply_f32(const mf_strip *strip) {
    const size_t tail = strip->ragged ? strip->columns % VEC_LANES : 0;
    if (strip->columns > tail)
        multiply_columns(strip, 0, strip->columns - tail);
    if (tail > 0)
        multiply_columns(strip, strip->columns - tail, tail);
}

static void scale_columns(const mf_rows *in, const float *scales, float *out, size_t rows,
                          size_t columns) {
    const size_t stride = in->stride / sizeof(float), whole = columns / VEC_LANES * VEC_LANES;
    const float *from = in->data;
    for (size_t row = 0; row < rows; row++, from += stride, out += stride) {
        for (size_t i = 0; i < whole; i += VEC_LANES)
            vec_store(out + i, vec_mul(vec_load(from + i), vec_load(scales + i)));
        if (whole < columns)
            vec_store_part(out + whole,
                           vec_mul(vec_load_part(from + whole, columns - whole),
                                   vec_load_part(scales + whole, columns - whole)),
                           columns - whole);
    }
}

static void install_gemm(mf_kernels *kernels) {
    kernels->gemm.scale_columns = scale_columns;
    kernels->gemm.f32 = (mf_tile){.multiply = multiply_f32,
                                  .height = TILE_ROWS,
                                  .width = (size_t)TILE_VECTORS * VEC_LANES,
                                  .lanes = VEC_LANES,
                                  .per_word = 1};
}
