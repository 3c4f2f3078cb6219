/* One axis of a sliding window, which the CPU's operators and a device's commands share. */
#ifndef MF_BACKENDS_WINDOW_AXIS_H
#define MF_BACKENDS_WINDOW_AXIS_H

#include <stddef.h>

/* Depth, height and width. */
enum {
    MF_WINDOW_AXES = 3
};

/* Tap t of output position o reads input position o x stride + t x dilation - pad_begin. With
 * ceil_mode, the last window may reach beyond pad_end. */
typedef struct mf_window_axis {
    size_t input, output, kernel, stride, dilation, pad_begin, pad_end;
} mf_window_axis;

#endif
