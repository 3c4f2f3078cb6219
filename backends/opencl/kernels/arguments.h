/* The kernels' arguments. The host and the kernels both compile this file, so it has only 32-bit
 * fields, which every device lays out alike. backends/device/commands.h says what they mean. */
#ifndef MF_BACKENDS_OPENCL_KERNELS_ARGUMENTS_H
#define MF_BACKENDS_OPENCL_KERNELS_ARGUMENTS_H

enum {
    LOOP_AXES = 10,
    WINDOW_AXES = 3,
};

/* A GPU takes dozens of instructions to divide, so the host turns each divisor into a multiplier
 * and a shift. They are exact for numbers below 2^31 (Granlund and Montgomery, 1994). */
typedef struct {
    unsigned value, multiplier, shift;
} divisor;

typedef struct {
    int kind; /* an mf_unary_kind */
    float alpha, beta;
} activation_arguments;

/* The innermost loop comes first. */
typedef struct {
    int rank;
    struct {
        divisor count;
        int strides[4];
    } axes[LOOP_AXES];
} loop_arguments;

typedef struct {
    struct {
        divisor outputs, taps;
        unsigned input, stride, dilation, pad_begin, pad_end;
    } axes[WINDOW_AXES];
    unsigned taps;
} window_arguments;

typedef struct {
    unsigned count;
    int from_bools;
} convert_arguments;

typedef struct {
    loop_arguments rows; /* all loops but the innermost */
    int strides[4];      /* of the innermost */
    unsigned items, width;
    divisor vectors; /* in a row */
    int kind;        /* an mf_binary_kind */
    activation_arguments activation;
} map_arguments;

typedef struct {
    unsigned count;
    divisor channels;
    unsigned period; /* the vectors after which the channels start again in the first lane */
    unsigned span;   /* the vectors in a row */
    divisor groups;  /* the work-groups in a row */
} bias_arguments;

typedef struct {
    int row, column;
} matrix_strides;

typedef struct {
    loop_arguments batch;
    window_arguments window;
    matrix_strides out, a, b, residual;
    unsigned m, n;
    divisor k, groups;
    float alpha;
    activation_arguments activation;

    /* How the work is divided. A matrix is one group of one item of the batch. */
    unsigned items;
    divisor row_tiles, column_tiles, matrices;
    unsigned slices, slice_depth; /* of the sum over taps and k, where that is split */
    divisor group_outputs;        /* for grouped_product.cl */
} product_arguments;

typedef struct {
    window_arguments window;
    matrix_strides in, out;
    unsigned items, channels, in_pixels;
    divisor vectors, pixels;
    int averages, counts_padding;
} pool_arguments;

typedef struct {
    unsigned lines, length, count;
    divisor inner, width;
    unsigned sharers; /* the items of a work-group that share a line: a power of two */
    int reduction, averages, logarithm, zero_rows, centers;
    divisor repeats, period;
    float epsilon;
    activation_arguments activation;
} lines_arguments;

typedef struct {
    unsigned items, input, inner, taps;
    divisor vectors, output;
} resample_arguments;

#endif
