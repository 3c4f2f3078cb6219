/* The size of a convolution's or a pool's output along one axis. */
#ifndef MF_BACKENDS_OUTPUT_SIZE_H
#define MF_BACKENDS_OUTPUT_SIZE_H

#include <stddef.h>

/* The number of positions at which a window fits: 0 if it is larger than the input. The other
 * arguments are at least 1. No value overflows. */
static inline size_t mf_window_output_size(size_t padded_input, size_t kernel, size_t dilation,
                                           size_t stride) {
    size_t last_tap;
    if (__builtin_mul_overflow(kernel - 1, dilation, &last_tap) || last_tap >= padded_input)
        return 0;
    return (padded_input - 1 - last_tap) / stride + 1;
}

#endif
