/* The contract of the paired microkernel, which multiplies in f32 faster than the FMA peak.
 *
 * Some CPUs have pipes for additions beside those for FMAs, and an ordinary product leaves them
 * idle. Winograd's inner product (1968) trades one of every two multiplications for two additions:
 *
 *     a0 b0 + a1 b1  =  (a0 + b1)(a1 + b0)  -  a0 a1  -  b0 b1
 *
 * The sum of all a0 a1 is one number for each row of A, and that of b0 b1 one for each column of B,
 * so both are worked out beforehand. Each pair is followed by plain steps, which keep the FMA pipes
 * full. The inner loop takes a group of them at a time.
 *
 * Adding a to b keeps the digits of both only if they are of one size. So pairing an operand scales
 * each row of A, and each column of B, by a power of two to a root mean square of about 1. It also
 * negates a1 and b1 in every other pair, so that the sum of a0 a1 stays small where A is positive.
 * The error is then about twice that of a plain sum. But a result that should be exactly zero or
 * whole is not, unless its row or column is all zeros.
 *
 * A row of A is stored in chunks, between which lie those of other rows. The order of the words in
 * a chunk, and of B's rows, is each instruction set's own (cpu_x86, paired_loop.h). */
#ifndef MF_BACKENDS_PAIRED_H
#define MF_BACKENDS_PAIRED_H

#include <stdbool.h>
#include <stddef.h>

/* What pairing finds out about a row of A. A paired panel of B ends with a row of each field. */
typedef struct mf_pair_terms {
    /* Minus the sum of the pairs' products. It is NaN for a row that cannot be scaled, as one with
     * an infinity cannot, and which takes plain steps only. */
    float start;
    float unscale;
} mf_pair_terms;

enum {
    MF_PAIR_TERMS = sizeof(mf_pair_terms) / sizeof(float)
};

/* Paired rows of A. Strides count bytes. */
typedef struct mf_paired_rows {
    void *data;
    size_t row_stride;   /* the microkernel needs a tile's rows of a chunk to be dense */
    size_t chunk_stride; /* along a row */
    size_t tile_stride;  /* from a row to the same row of the next tile of full height */
    mf_pair_terms *terms;
    size_t terms_stride;
} mf_paired_rows;

/* Pairs `rows` rows of k floats, which are `stride` bytes apart. It ignores `tile_stride`. */
typedef void mf_pair_rows(const void *from, size_t stride, size_t rows, size_t k,
                          const mf_paired_rows *to);
/* Pairs a packed panel of k rows in place. It must have room for whole groups and for the terms. */
typedef void mf_pair_panel(float *panel, size_t k, size_t width);

/* What a strip has besides mf_strip's other fields. Its A starts at a chunk, with the chunks
 * a.stride apart, and its depth is whole groups. It has one block, and no use for `height`. */
typedef struct mf_paired_strip {
    const mf_pair_terms *rows;
    size_t tile_stride;
    size_t rest; /* the words of depth after this strip's, and so before the panel's terms */
    bool first;  /* no strip has taken the depth before it */
} mf_paired_strip;

#endif
