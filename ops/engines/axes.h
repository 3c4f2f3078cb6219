/* Lists of axes, as the operators that rearrange tensors take them. */
#ifndef MF_OPS_ENGINES_AXES_H
#define MF_OPS_ENGINES_AXES_H

#include "ops/op.h"

/* Checks that the list names different axes of a tensor of this rank, and replaces each by where it
 * lies in input 0. */
minfer_status mf_resolve_axis_list(const mf_step *step, int rank, mf_int_list *axes);

/* Reads and resolves the axes in input `index` or `attribute`. Where there are neither, they are
 * ONNX's first `absent` axes. */
minfer_status mf_read_axis_list(const mf_step *step, size_t index, mf_ints attribute, size_t absent,
                                mf_int_list *axes);

#endif
