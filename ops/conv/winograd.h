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
    const char *name; /* the form's */
    /* Down, and across. An axis has a stride or a dilation, and not both. */
    size_t kernel[2], stride[2], dilation[2];
} mf_winograd_cut;

static inline mf_winograd_axis mf_cut_axis(const mf_winograd_cut *cut, int axis) {
    return axis == 0 ? cut->form.down : cut->form.across;
}

static inline size_t mf_position_count(const mf_winograd_cut *cut) {
    return (size_t)cut->form.down.points * (size_t)cut->form.across.points;
}

/* Runs of `length` places that are `step` apart, which interleave to cover a line. Both the pieces
 * of a filter of some stride and the squares of a dilated one's output lie so. */
typedef struct mf_runs {
    size_t line, length, step;
} mf_runs;

static inline size_t mf_run_count(mf_runs runs) {
    const size_t period = runs.length * runs.step;
    return runs.line / period * runs.step + mf_min(runs.line % period, runs.step);
}

static inline size_t mf_run_start(mf_runs runs, size_t index) {
    return index / runs.step * runs.length * runs.step + index % runs.step;
}

static inline size_t mf_next_run(mf_runs runs, size_t start) {
    const bool adjacent = runs.step > 1 && (start + 1) % runs.step != 0;
    return start + 1 + (adjacent ? 0 : (runs.length - 1) * runs.step);
}

/* The places of a run that are on the line. */
static inline size_t mf_run_places(mf_runs runs, size_t start) {
    const size_t rest = runs.line - start;
    return rest > (runs.length - 1) * runs.step ? runs.length : mf_divide_up(rest, runs.step);
}

static inline mf_runs mf_pieces(const mf_winograd_cut *cut, int axis) {
    return (mf_runs){cut->kernel[axis], (size_t)mf_winograd_taps(mf_cut_axis(cut, axis)),
                     cut->stride[axis]};
}

static inline size_t mf_piece_count(const mf_winograd_cut *cut) {
    return mf_run_count(mf_pieces(cut, 0)) * mf_run_count(mf_pieces(cut, 1));
}

static inline mf_runs mf_squares(const mf_winograd_cut *cut, int axis, size_t outputs) {
    return (mf_runs){outputs, (size_t)mf_cut_axis(cut, axis).outputs, cut->dilation[axis]};
}

#endif
