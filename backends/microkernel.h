/* The contract of the GEMM microkernel, which is a batch-reduce product:
 *
 *     C = epilogue(sum over blocks i of A_i B_i)
 *
 * A call covers a strip of C: any number of rows, by the columns of one panel of B. The microkernel
 * goes down the strip a tile at a time, and keeps a tile's sums in registers.
 *
 *                   panel of B
 *                   +-------+
 *                   |       | depth
 *                   +-------+
 *     +--------+    +-------+
 *     | A      |    | tile  | height
 *     |        |    +-------+
 *     |        |    | tile  |            a strip of C
 *     +--------+    +-------+
 *       depth        columns
 *
 * Depth is counted in words of four bytes. A word holds one f32, two 16-bit elements or four bytes,
 * consecutive along K. A row of A is a run of words, and a row of B has one word for each column.
 * So all types share one layout and one driver (gemm/gemm.h). Each sum runs over blocks and words
 * in order, wherever its element lies in the strip. */
#ifndef MF_BACKENDS_MICROKERNEL_H
#define MF_BACKENDS_MICROKERNEL_H

#include "backends/elementwise.h"
#include "backends/low_precision.h"
#include "backends/paired.h"
#include "backends/sparse.h"

#include <stdbool.h>

/* What is done to a sum before it is stored: activation(scale x sum + bias + addend_scale x
 * addend). Start from MF_PLAIN_SUM, which does nothing. */
typedef struct mf_epilogue {
    float scale;
    const float *bias;  /* one for each column, or null */
    const void *addend; /* a matrix, which may be C itself, or null */
    size_t addend_stride;
    float addend_scale;
    mf_activation activation;
    const mf_rescale *rescale;      /* for integer microkernels, and only for them */
    size_t first_row, first_column; /* where C starts in the arrays of `rescale` */
} mf_epilogue;

#define MF_PLAIN_SUM ((mf_epilogue){.scale = 1, .addend_scale = 1})

/* The bytes of an element of C and of the addend. */
static inline size_t mf_result_size(const mf_epilogue *epilogue) {
    const mf_rescale *rescale = epilogue->rescale;
    return rescale && (rescale->dtype == MINFER_UINT8 || rescale->dtype == MINFER_INT8) ? 1 : 4;
}

/* The epilogue for the part of C that starts at this element. */
static inline mf_epilogue mf_epilogue_at(mf_epilogue epilogue, size_t row, size_t column) {
    if (epilogue.bias)
        epilogue.bias += column;
    if (epilogue.addend)
        epilogue.addend = (const char *)epilogue.addend + row * epilogue.addend_stride +
                          column * mf_result_size(&epilogue);
    epilogue.first_row += row;
    epilogue.first_column += column;
    return epilogue;
}

/* The left operand. Here and below, strides and offsets count bytes. */
typedef struct mf_rows {
    const void *data;
    size_t stride;
    const size_t *offsets;          /* if set, where each row starts, and the stride is not used */
    const ptrdiff_t *block_offsets; /* added to that for each block; null for a single block */
} mf_rows;

/* The arguments of one call. */
typedef struct mf_strip {
    const struct mf_kernels *kernels;
    const struct mf_ukernel *ukernel;
    size_t rows, columns;
    size_t height;        /* of the tiles; the last may be shorter */
    size_t blocks, depth; /* the depth is each block's, and may be zero */
    /* In low precision, K may end inside a word. A's rows then have this many bytes after their
     * whole words, and B has a row for them. It is faster to let A's rows run on to a whole word,
     * with anything finite. */
    size_t k_tail_bytes;
    mf_rows a;

    const void *b;
    size_t b_stride;
    const ptrdiff_t *b_offsets; /* of each block; null if they follow each other */
    bool n_tail;                /* B's rows end at `columns`, and are not padded to whole vectors */

    void *c;
    size_t c_stride;
    mf_epilogue epilogue;

    /* What the next strip will read. It is prefetched into L2 evenly while this one runs. */
    const void *prefetch;
    size_t prefetch_bytes;

    /* For a microkernel that has `staged_bytes`: null, or that much room, at the start of a cache
     * line. Unless `new_rows`, A is that of the last strip that had this room. */
    void *staged;
    bool new_rows;

    mf_paired_strip paired; /* for the paired microkernel only */
    mf_sparse_strip sparse; /* for the sparse one only */
} mf_strip;

/* Where a row of one of A's blocks starts. */
static inline const char *mf_a_row(const mf_strip *strip, size_t block, size_t row) {
    const mf_rows *a = &strip->a;
    return (const char *)a->data + (a->block_offsets ? a->block_offsets[block] : 0) +
           (a->offsets ? a->offsets[row] : row * a->stride);
}

/* Where one of B's blocks starts. */
static inline const char *mf_b_block(const mf_strip *strip, size_t block) {
    const size_t rows = strip->depth + (strip->k_tail_bytes > 0);
    return (const char *)strip->b + (strip->b_offsets
                                         ? strip->b_offsets[block]
                                         : (ptrdiff_t)(block * rows * strip->b_stride));
}

/* How far the prefetch advances for each word that a tile of this height takes. */
static inline size_t mf_prefetch_step(const mf_strip *strip, size_t height) {
    const size_t steps = mf_divide_up(strip->rows, height) * strip->blocks * strip->depth;
    return strip->prefetch && steps > 0
               ? mf_min(mf_divide_up(strip->prefetch_bytes, steps), MF_CACHE_LINE)
               : 0;
}

/* A product of one row waits for B to come from memory, which delivers several streams faster than
 * one. This multiplies a row of `k` floats by so many packed panels at once. They are of the
 * microkernel's full width, and each has that many `sums`. */
enum {
    MF_STREAMED_PANELS = 4
};
typedef void mf_stream_panels(const float *row, size_t k, const float *panels, float *sums);

/* A microkernel, and the sizes by which B must be packed for it. */
typedef struct mf_ukernel {
    void (*multiply)(const mf_strip *strip);
    size_t height, width; /* of the largest tile; every lower height works too */
    size_t lanes;         /* the columns in a vector: a power of two */
    size_t per_word;      /* the elements of A or B in a word */
    mf_peak_loop *peak_loop;
    mf_stream_panels *stream_panels; /* may be null */
    bool outruns_f32; /* on this CPU, a float32 model gains from it over the plain f32 one */

    /* For the paired one only (paired.h), whose operands must have been through these. */
    size_t group, chunk; /* in words: B's depth is whole groups, and a row of A whole chunks */
    bool by_tiles;       /* A has all chunks of one tile together, and not all rows of one chunk */
    mf_pair_rows *pair_rows;
    mf_pair_panel *pair_panel;

    /* For the sparse one only (sparse.h), which has a `chunk` too. */
    mf_find_nonzeros *find_nonzeros;
    mf_check_panel *check_panel;

    /* For low precision only (low_precision.h). Those microkernels ignore the strip's `height`. */
    mf_gemm_type type;
    bool outruns_winograd; /* it outruns f32 even where Winograd's method could be used */
    mf_accumulate *accumulate;
    void (*enter)(void), (*leave)(void); /* if set, called around a strip */
    /* If set, it must have returned true before the microkernel runs. AMX asks the system for
     * permission here, which affects the whole process, and so is put off until it is needed. */
    bool (*enable)(void);
    /* Set if it prepares A in a way that can be kept from panel to panel. Gives the room for that.
     */
    size_t (*staged_bytes)(size_t rows, size_t words);
    /* Set for an 8-bit one that products of 16-bit integers can outrun (quantized.h). */
    const struct mf_int16_kernels *int16;
} mf_ukernel;

static inline bool mf_ukernel_is_integer(const mf_ukernel *ukernel) {
    return ukernel->per_word == MF_WORD;
}

static inline bool mf_ukernel_is_paired(const mf_ukernel *ukernel) {
    return ukernel->group > 0;
}

static inline bool mf_ukernel_is_sparse(const mf_ukernel *ukernel) {
    return ukernel->find_nonzeros != NULL;
}

/* Whether it multiplies bf16 or f16. */
static inline bool mf_ukernel_is_16_bit(const mf_ukernel *ukernel) {
    return ukernel->per_word == 2;
}

typedef struct mf_gemm_kernels {
    mf_ukernel f32;
    mf_ukernel paired, sparse; /* `multiply` is null if the instruction set has none. */
    mf_ukernel low_precision[MF_GEMM_TYPES]; /* `multiply` is null if the CPU has none */
    mf_ukernel fallback[MF_GEMM_TYPES];      /* for those whose `enable` fails */
    bool prefers_unsigned;                   /* u8 x s8 is faster than s8 x s8 */
    mf_finish_sums *finish;
    void (*float_to_bfloat)(const float *in, uint16_t *out, size_t count);
    /* Multiplies each column by its scale. The output has the input's stride, and may be it. */
    void (*scale_columns)(const mf_rows *in, const float *scales, float *out, size_t rows,
                          size_t columns);
} mf_gemm_kernels;

/* The microkernel for a product of this type, ready to run. */
static inline const mf_ukernel *mf_low_precision_ukernel(const mf_gemm_kernels *kernels,
                                                         mf_gemm_type type) {
    const mf_ukernel *best = &kernels->low_precision[type];
    return !best->enable || best->enable() ? best : &kernels->fallback[type];
}

/* The best tile height for `rows` rows. Bit h - 1 of `heights` says that height h has a kernel. */
size_t mf_choose_height(size_t rows, uint32_t heights, size_t width);

static inline size_t mf_tile_height(const mf_ukernel *ukernel, size_t rows) {
    return mf_choose_height(rows, (uint32_t)((UINT64_C(1) << ukernel->height) - 1), ukernel->width);
}

#endif
