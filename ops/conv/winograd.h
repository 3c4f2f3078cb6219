/* How a filter of any size and stride is cut into the pieces that one of Winograd's forms takes.
 *
 * Along an axis, a piece is a few taps that are a stride apart, so it is a filter of stride 1 over
 * every so-many-th pixel. Its transformed inputs join the others' as further channels. A 7x7 filter
 * of stride 2 is four pieces for F(3,4), and a 3x3 filter of stride 1 is one for F(4,3). */
#ifndef MF_OPS_CONV_WINOGRAD_H
#define MF_OPS_CONV_WINOGRAD_H

#include "backends/winograd.h"

typedef struct mf_winograd_cut {
    mf_winograd_form form;
    const char *name;            /* the form's */
    size_t kernel[2], stride[2]; /* down, and across */
} mf_winograd_cut;

static inline mf_winograd_axis mf_cut_axis(const mf_winograd_cut *cut, int axis) {
    return axis == 0 ? cut->form.down : cut->form.across;
}

static inline size_t mf_position_count(const mf_winograd_cut *cut) {
    return (size_t)cut->form.down.points * (size_t)cut->form.across.points;
}

/* Pieces start at each of the first `stride` taps of every so many. */
static inline size_t mf_piece_period(const mf_winograd_cut *cut, int axis) {
    return (size_t)mf_winograd_taps(mf_cut_axis(cut, axis)) * cut->stride[axis];
}

static inline size_t mf_next_piece(const mf_winograd_cut *cut, int axis, size_t first_tap) {
    const size_t stride = cut->stride[axis], next = first_tap + 1;
    return stride > 1 && next % stride != 0 ? next : next - stride + mf_piece_period(cut, axis);
}

static inline size_t mf_piece_count(const mf_winograd_cut *cut) {
    size_t count = 1;
    for (int axis = 0; axis < 2; axis++) {
        const size_t period = mf_piece_period(cut, axis), kernel = cut->kernel[axis];
        count *= kernel / period * cut->stride[axis] + mf_min(kernel % period, cut->stride[axis]);
    }
    return count;
}

#endif
