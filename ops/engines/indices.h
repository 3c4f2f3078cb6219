/* Indices that come from data: checked, and turned into offsets a block at a time. */
#ifndef MF_OPS_ENGINES_INDICES_H
#define MF_OPS_ENGINES_INDICES_H

#include "ops/engines/lines.h"
#include "ops/op.h"

#include <string.h>

enum {
    MF_INDEX_BLOCK = 512 /* offsets that a caller keeps on its stack */
};

/* Element `position` of a tensor of int32 or int64. */
static inline int64_t mf_index_at(const mf_tensor *indices, size_t position) {
    return indices->dtype == MINFER_INT64 ? ((const int64_t *)indices->data)[position]
                                          : ((const int32_t *)indices->data)[position];
}

/* Checks an index into an axis of `size`, which may count from the end. */
static inline minfer_status mf_resolve_index(int64_t index, int64_t size, size_t *resolved) {
    *resolved = mf_narrow(index < 0 ? index + size : index);
    MF_REQUIRE(*resolved < (size_t)size,
               "index %" PRId64 " is out of range for a dimension of %" PRId64, index, size);
    return MINFER_OK;
}

/* A memcpy that needs no call for the usual sizes of an element. */
static inline void mf_copy_element(void *to, const void *from, size_t size) {
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, size);
    }
}

/* For operators that choose slices along an axis, or with no `axis` single elements: gives output 0
 * the shape that it has if all are chosen, and where that axis lies in it. */
minfer_status mf_slices_shape(const mf_step *step, const int64_t *axis, int *resolved);
/* Copies this worker's part of the `chosen` slices of input 0, seen as these lines, to output 0. */
void mf_take_slices(const mf_step *step, mf_lines lines, const size_t *chosen, size_t count,
                    const mf_worker *worker);

/* How the indices in a step's input 1 select from its input 0: `count` slices, each a run of
 * `width` elements. */
typedef struct mf_index_map {
    int axis;
    size_t count, width;
    /* Gives the offsets of a range of those slices, in units of the width. */
    minfer_status (*find)(const struct mf_index_map *map, const mf_step *step, mf_range range,
                          size_t *offsets);
} mf_index_map;

/* Each index replaces its own coordinate along `axis`, as in GatherElements. */
minfer_status mf_map_element_indices(const mf_tensor *data, const mf_tensor *indices, int axis,
                                     mf_index_map *map);
/* Each row of indices holds the coordinates that follow `batch_axes` shared ones, as in GatherND.
 * `shape` receives the shape of all the slices together. */
minfer_status mf_map_tuple_indices(const mf_tensor *data, const mf_tensor *indices,
                                   int64_t batch_axes, mf_index_map *map, mf_tensor *shape);

#endif
