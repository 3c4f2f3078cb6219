/* What passes read of the operators that move data. Each function takes a step of its operator, and
 * gives the same answer whether the file's opset has the lists as attributes or as inputs. Axes are
 * those of input 0 as it is stored.
 *
 * The parameters of Concat are an mf_axis_params, and those of Gather and Split start with one. */
#ifndef MF_OPS_MOVEMENT_MOVEMENT_H
#define MF_OPS_MOVEMENT_MOVEMENT_H

#include "ops/op.h"

/* ---- Transpose, whose parameters are an mf_perm. With a rank of zero it reverses the axes. ----
 */

/* The checked permutation, with no axis counted from the end. */
minfer_status mf_read_perm(const mf_step *step, mf_perm *perm);

/* ---- Slice ---- */

/* What is taken along one axis, as the file gives it. */
typedef struct mf_slice_range {
    int64_t start, end, step;
} mf_slice_range;

/* Gives a range for every axis. */
minfer_status mf_read_slice(const mf_step *step, mf_slice_range ranges[MF_MAX_RANK]);
/* Fits the range to an axis of this size, and gives the number of elements in it. */
int64_t mf_clamp_slice(mf_slice_range *range, int64_t size);

/* Whether the range is the whole of an axis of any size. Exporters end one at INT32_MAX or more. */
static inline bool mf_takes_all(mf_slice_range range) {
    return range.start == 0 && range.end >= INT32_MAX && range.step == 1;
}

/* ---- DepthToSpace and SpaceToDepth. They may read channels-last and write in ONNX's order. ----
 */

typedef struct mf_block_params {
    int64_t size;
    bool channel_first; /* CRD: the elements of a block are neighbouring channels */
} mf_block_params;

/* ---- Pad ---- */

typedef enum mf_pad_mode {
    MF_PAD_CONSTANT,
    MF_PAD_REFLECT,
    MF_PAD_EDGE,
    MF_PAD_WRAP
} mf_pad_mode;

typedef struct mf_pads {
    mf_pad_mode mode;
    int64_t before[MF_MAX_RANK], after[MF_MAX_RANK];
} mf_pads;

minfer_status mf_read_pads(const mf_step *step, mf_pads *pads);
/* Whether the value for the constant mode is known to be zero. */
bool mf_pad_value_is_zero(const mf_step *step);

#endif
