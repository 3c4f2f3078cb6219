/* The contract of the sparse microkernel, which skips the zeros of A.
 *
 * After a Relu, half or more of the activations are zero, and in the last layers of a trained
 * network often nine in ten. This microkernel takes one row of A at a time, and for each word that
 * is not zero adds that row of a wide panel to the sums. No weight is reused from a register, so
 * every FMA loads one, and those loads must hit L1. So all rows meet one chunk of the panel before
 * any meets the next:
 *
 *     for each chunk of 64 words
 *         for each row of A
 *             for each bit of the row's mask for that chunk
 *                 sums[row] += A[row][word] x B[word]
 *
 * Where few words are zero, the plain microkernel is faster, and takes over on the same panel. Both
 * add the same products in the same order, so that choice never changes a bit. Zero times an
 * infinity is NaN, so a panel that has one is always multiplied in full. */
#ifndef MF_BACKENDS_SPARSE_H
#define MF_BACKENDS_SPARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bit i is set if word i of a chunk is not zero. */
typedef uint64_t mf_nonzero_mask;

enum {
    MF_SPARSE_CHUNK = 64, /* words */
    MF_SPARSE_WIDTH = 64, /* the columns of the widest panel */
};

/* Writes the mask of each chunk of a row of k floats, `stride` masks apart. Gives the bits set. */
typedef size_t mf_find_nonzeros(const float *row, size_t k, mf_nonzero_mask *masks, size_t stride);
/* Appends a row to a packed panel of k rows. The first word of that row is zero if all weights are
 * finite, and otherwise NaN. */
typedef void mf_check_panel(float *panel, size_t k, size_t width);

/* What a strip has besides mf_strip's other fields. Each of its blocks starts at a chunk. */
typedef struct mf_sparse_strip {
    /* For each chunk, the masks of all rows, and then one of the words of the next chunk that any
     * row needs, so that only those weights are prefetched. Null to multiply the zeros too. */
    const mf_nonzero_mask *masks;
    float (*sums)[MF_SPARSE_WIDTH]; /* scratch for each row */
} mf_sparse_strip;

#endif
