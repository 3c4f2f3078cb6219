/* Blocks of elements on the stack. Operators convert the types that have no kernel a block at a
 * time, so they need code for doubles and 64-bit integers only. */
#ifndef MF_OPS_ENGINES_BLOCKS_H
#define MF_OPS_ENGINES_BLOCKS_H

#include "backends/typed.h"
#include "core/convert.h"
#include "ops/op.h"

#define MF_FLOAT8S                                                                                 \
    (MF_TYPE(FLOAT8E4M3FN) | MF_TYPE(FLOAT8E4M3FNUZ) | MF_TYPE(FLOAT8E5M2) |                       \
     MF_TYPE(FLOAT8E5M2FNUZ))

/* Elements in a block: enough to hide the calls, while several blocks fit in L1. */
enum {
    MF_BLOCK = MF_TYPED_BLOCK
};

typedef union mf_block {
    _Alignas(MF_CACHE_LINE) uint8_t bytes[MF_BLOCK * sizeof(double)];
    float floats[MF_BLOCK];
    double reals[MF_BLOCK];
    int64_t integers[MF_BLOCK]; /* a uint64 keeps its bits */
} mf_block;

static inline void *mf_element(const mf_tensor *tensor, size_t index) {
    return (char *)tensor->data + index * mf_dtype_size(tensor->dtype);
}

/* This worker's part of a tensor's elements. No two workers write to one cache line. */
static inline mf_range mf_share_elements(const mf_worker *worker, const mf_tensor *tensor) {
    return mf_share_by(worker, mf_count(tensor), MF_CACHE_LINE);
}

/* mf_convert, by a kernel where there is one. */
void mf_cast(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
             minfer_dtype to_dtype, void *to, size_t count);
/* Up to MF_BLOCK elements as another type: in `block`, unless they have that type already. */
const void *mf_cast_block(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
                          minfer_dtype to_dtype, mf_block *block, size_t count);

/* Replaces any number of doubles by a function of them: the typed kernel of this kind, or where
 * there is none, `plain`. */
void mf_map_doubles(const mf_kernels *kernels, mf_unary_kind kind, double (*plain)(double),
                    double *values, size_t count);

#endif
