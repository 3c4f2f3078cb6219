/* The geometry of a sliding window, which convolutions and pools share. */
#ifndef MF_OPS_ENGINES_WINDOW_H
#define MF_OPS_ENGINES_WINDOW_H

#include "backends/window_axis.h"
#include "ops/op.h"

/* No stride, dilation or pad is larger than this, so that a padded input and a window add up in a
 * size_t. */
#define MF_WINDOW_LIMIT (SIZE_MAX > UINT32_MAX ? INT32_MAX : 1 << 28)

typedef enum mf_auto_pad {
    MF_PAD_EXPLICIT, /* NOTSET, and VALID, whose pads are zero */
    MF_PAD_SAME_UPPER,
    MF_PAD_SAME_LOWER,
} mf_auto_pad;

/* A node's attributes. Entry 0 of each list is the first spatial axis; absent entries hold their
 * defaults, so a pass that fuses a Pad only adds to the pads and sets `rank`. */
typedef struct mf_window_attributes {
    int rank;                       /* the number of spatial axes, or 0 if no list tells */
    int64_t kernel[MF_WINDOW_AXES]; /* zeros without kernel_shape */
    int64_t strides[MF_WINDOW_AXES], dilations[MF_WINDOW_AXES];
    int64_t pads_begin[MF_WINDOW_AXES], pads_end[MF_WINDOW_AXES];
    mf_auto_pad auto_pad;
    bool ceil_mode;         /* only pools have it */
    bool takes_short_input; /* one that is shorter than the window is no error */
} mf_window_attributes;

#define MF_PLAIN_WINDOW ((mf_window_attributes){.strides = {1, 1, 1}, .dilations = {1, 1, 1}})

/* There are always three axes: depth, height and width. Those that the tensor lacks come first,
 * with sizes of 1. */
typedef struct mf_window {
    size_t batch, channels; /* of the input */
    int rank;               /* the spatial axes that the tensor has */
    mf_window_axis axes[MF_WINDOW_AXES];
    /* The input's dimensions as its tensor has them. In symbolic inference they may be symbols,
     * which a size_t cannot hold everywhere. An axis that the window does not keep then becomes
     * unknown here. */
    struct {
        int64_t batch, channels, axes[MF_WINDOW_AXES];
    } dims;
} mf_window;

/* Reads kernel_shape, strides, dilations and pads. The second also reads auto_pad. */
minfer_status mf_parse_window_lists(mf_parser *parser, mf_window_attributes *attributes);
minfer_status mf_parse_window(mf_parser *parser, mf_window_attributes *attributes);
/* Whether there is no stride, no padding and no kernel_shape over 1. */
bool mf_window_is_pointwise(const mf_window_attributes *attributes);

/* Checks the attributes against the input and lays the window over it. `kernel` has a size for
 * each spatial axis of the input, or is null to take kernel_shape. */
minfer_status mf_resolve_window(const mf_window_attributes *attributes, const mf_tensor *input,
                                bool channels_last, const int64_t *kernel, mf_window *window);

/* The first half of that, for transposed operators, which have a rule of their own: `output` is
 * not worked out, and the pads are the explicit ones. (kernel - 1) x dilation is at most
 * MF_MAX_BYTES. */
minfer_status mf_describe_window(const mf_window_attributes *attributes, const mf_tensor *input,
                                 bool channels_last, const int64_t *kernel, mf_window *window);

/* Gives `output` the batch, these channels and each axis's `output`. */
void mf_set_window_output(const mf_window *window, int64_t channels, bool channels_last,
                          mf_tensor *output);

/* The input positions from a window's first tap to its last. */
static inline size_t mf_window_extent(const mf_window_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* The input position of a tap that is not in the padding. */
static inline size_t mf_window_source(const mf_window_axis *axis, size_t position, size_t tap) {
    return position * axis->stride + tap * axis->dilation - axis->pad_begin;
}

/* The taps of an output position that fall inside the input. If none does, begin equals end. */
static inline mf_range mf_window_taps(const mf_window_axis *axis, size_t position) {
    const size_t start = position * axis->stride, limit = axis->pad_begin + axis->input;
    mf_range taps = {0, axis->kernel};
    if (start + mf_window_extent(axis) > limit)
        taps.end = start < limit ? mf_divide_up(limit - start, axis->dilation) : 0;
    if (start < axis->pad_begin)
        taps.begin = mf_min(mf_divide_up(axis->pad_begin - start, axis->dilation), taps.end);
    return taps;
}

/* How many of its taps fall inside the input or the pads, and not beyond them by ceil_mode. */
static inline size_t mf_window_padded_taps(mf_window_axis axis, size_t position) {
    axis.input += axis.pad_begin + axis.pad_end;
    axis.pad_begin = 0;
    const mf_range taps = mf_window_taps(&axis, position);
    return taps.end - taps.begin;
}

/* The output positions for which a tap falls inside the input. With none, begin equals end. */
mf_range mf_window_positions(const mf_window_axis *axis, size_t tap);

/* The output positions whose taps all fall inside the input. If none has, begin equals end. */
mf_range mf_window_interior(const mf_window_axis *axis);

/* Products over the three axes. */
static inline size_t mf_window_inputs(const mf_window *window) {
    return window->axes[0].input * window->axes[1].input * window->axes[2].input;
}

static inline size_t mf_window_outputs(const mf_window *window) {
    return window->axes[0].output * window->axes[1].output * window->axes[2].output;
}

static inline size_t mf_window_size(const mf_window *window) {
    return window->axes[0].kernel * window->axes[1].kernel * window->axes[2].kernel;
}

#endif
