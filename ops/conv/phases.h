/* A transposed convolution as an ordinary one.
 *
 * Along an axis, tap t of input i adds to position i x stride + t x dilation. Call a run of
 * `stride` positions a cell, and a position's place in its cell its phase. Each phase of a cell is
 * a sum over a few adjacent inputs. So a convolution of stride 1, with a channel for each phase and
 * output channel, gives the cells; all that is left is to spread them over the output. */
#ifndef MF_OPS_CONV_PHASES_H
#define MF_OPS_CONV_PHASES_H

#include "ops/conv/method.h"

/* `axes` are those of the transposed convolution, throughout. The filter's outputs go phase by
 * phase. */
mf_filter mf_phase_filter(const mf_kernels *kernels, const mf_window_axis *axes,
                          const mf_tensor *weights, size_t groups);

static inline size_t mf_phase_count(const mf_window_axis *axes) {
    return mf_times(mf_times(axes[0].stride, axes[1].stride), axes[2].stride);
}

static inline size_t mf_phase_weight_bytes(const mf_filter *filter) {
    return mf_times(mf_times(filter->groups, filter->outputs),
                    mf_times(filter->inputs * sizeof(float), filter->taps));
}

typedef struct mf_phase_packing {
    const mf_filter *filter;
    const mf_window_axis *axes;
    const void *weights; /* ConvTranspose's, which need not be aligned */
    const float *scales; /* one for each of its output channels, or null */
    float *stage;        /* of mf_phase_weight_bytes */
    void *packed;
} mf_phase_packing;

/* An mf_job that packs them for the direct method. Its context is an mf_phase_packing. */
void mf_pack_phases(mf_worker *worker, void *context);

/* Lays the ordinary convolution over the cells that an axis of the output meets. Gives the position
 * in those cells at which the output starts. */
size_t mf_lay_over_cells(const mf_window_axis *axis, mf_window_axis *cells);

#endif
