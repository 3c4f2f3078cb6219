/* The commands that a device carries out. They know sizes, strides and addresses, and nothing of
 * ONNX: graph/device spells each operator out in them, and a back end has kernels for each.
 *
 * Each operand is float32 or float16, and its offsets and strides count its elements. Arithmetic is
 * in float32 either way. No command has an empty output. */
#ifndef MF_BACKENDS_DEVICE_COMMANDS_H
#define MF_BACKENDS_DEVICE_COMMANDS_H

#include "backends/kernels.h"
#include "backends/window_axis.h"
#include "core/tensor.h"

typedef struct mf_device_buffer mf_device_buffer;

/* Where an operand's first element lies. An absent operand has no buffer. */
typedef struct mf_device_address {
    mf_device_buffer *buffer;
    size_t offset;
    bool halves;
} mf_device_address;

enum {
    /* A command's operand 0 is its output, and the rest are its inputs. */
    MF_COMMAND_OUT,
    MF_COMMAND_OPERANDS = 6,
    /* The first so many operands can follow a nest of loops. */
    MF_LOOP_OPERANDS = 4,
};

/* A nest of loops, the outermost first. A stride is zero where an operand is broadcast. */
typedef struct mf_loops {
    int rank;
    struct mf_loop {
        size_t count;
        ptrdiff_t strides[MF_LOOP_OPERANDS];
    } axes[MF_MAX_RANK];
} mf_loops;

/* ---- A map: out = activation(f(in1, in2, in3)) at each position of the loops ----
 *
 * The output may be the very memory of an input that has the same strides. */
typedef struct mf_map {
    mf_loops loops;
    /* With one input, f is the identity. With two it is this. With three it is in1 ? in2 : in3. */
    mf_binary_kind kind;
} mf_map;

/* ---- A product: a convolution, or with a window of one tap a matrix product ----
 *
 *     sum[row, column] = the sum over taps t and c < k of A[pixel(row, t), c] B[t k + c, column]
 *     out = activation(alpha sum scale[column] + bias[column] + residual[row, column])
 *
 * The rows are the window's output positions, and the taps in its padding count as zero. Group g
 * takes A's columns from g k on, and those of every other operand from g n on. The output may be
 * the very memory of the residual. */
enum {
    MF_PRODUCT_A = 1,
    MF_PRODUCT_B,
    MF_PRODUCT_RESIDUAL,
    MF_PRODUCT_BIAS,
    MF_PRODUCT_SCALE,
};

typedef struct mf_matrix_strides {
    size_t row, column;
} mf_matrix_strides;

typedef struct mf_product {
    mf_loops batch;
    mf_matrix_strides strides[MF_LOOP_OPERANDS];
    mf_window_axis window[MF_WINDOW_AXES];
    size_t k, n, groups;
    float alpha;
} mf_product;

/* ---- A pool: the maximum or the mean of the taps of each channel ---- */
typedef struct mf_device_pool {
    size_t batch, channels;
    bool channels_last;
    mf_window_axis window[MF_WINDOW_AXES];
    bool averages, counts_padding;
} mf_device_pool;

/* ---- Reductions, softmax and the norms ----
 *
 * Input 1 is [outer, count, inner, width]. It has outer x inner lines, of count x width elements.
 * A reduction writes one number for each line. The others write one for each element, and may do so
 * in place. */
enum {
    MF_NORM_SCALE = 2,
    MF_NORM_BIAS,
    MF_NORM_MEAN, /* these two are for MF_COMMAND_BATCH_NORM */
    MF_NORM_VARIANCE,
};

typedef struct mf_device_lines {
    size_t outer, count, inner, width;

    /* Any before MF_REDUCE_LOG_SUM_EXP. The activation is none, a square root or a logarithm. */
    mf_reduce_kind reduction;
    bool averages;

    bool logarithm; /* of a softmax */
    bool zero_rows; /* a line that is all -infinity gives zeros, and not NaN */

    /* Element i of a norm's input meets element (i / repeats) % period of the other inputs. */
    size_t repeats, period;
    bool centers; /* it subtracts the mean, which an RMS norm does not */
    float epsilon;
} mf_device_lines;

/* ---- Resampling of the middle axis of [outer, input, inner], to `output` positions ---- */
typedef struct mf_resampling {
    size_t outer, input, output, inner;
    /* Each position blends `taps` sources. With one tap there may be no weights. */
    size_t taps;
    const size_t *sources;
    const double *weights;
} mf_resampling;

typedef enum mf_command_kind {
    MF_COMMAND_UPLOAD,   /* from `host`, which is float32 or bool, to the output */
    MF_COMMAND_DOWNLOAD, /* from input 1 to `host`, which is float32 */
    MF_COMMAND_MAP,
    MF_COMMAND_PRODUCT,
    MF_COMMAND_POOL,
    MF_COMMAND_REDUCE,
    MF_COMMAND_SOFTMAX,
    MF_COMMAND_NORM,
    MF_COMMAND_BATCH_NORM, /* it takes all the elements as one line */
    MF_COMMAND_RESAMPLE,
} mf_command_kind;

typedef struct mf_command {
    mf_command_kind kind;
    mf_device_address operands[MF_COMMAND_OPERANDS];
    mf_activation activation; /* a map's may be of any kind, and not only an epilogue's */
    union {
        const mf_tensor *host; /* its data may move between runs */
        mf_map map;
        mf_product product;
        mf_device_pool pool;
        mf_device_lines lines;
        mf_resampling resampling;
    };
    struct mf_command *next;

    /* Set by the back end: the method that it chose, and after a timed run the seconds by the
     * device's clock, from when the first command was queued. */
    const char *kernel;
    double started, ended;
} mf_command;

static inline size_t mf_loops_count(const mf_loops *loops) {
    size_t count = 1;
    for (int i = 0; i < loops->rank; i++)
        count *= loops->axes[i].count;
    return count;
}

/* Adds a loop inside the others, or merges it with the last. False if there is no room. */
static inline bool mf_add_loop(mf_loops *loops, struct mf_loop loop) {
    if (loop.count == 1)
        return true;
    bool merges = loops->rank > 0;
    for (size_t i = 0; merges && i < MF_LOOP_OPERANDS; i++)
        merges = loops->axes[loops->rank - 1].strides[i] == loop.strides[i] * (ptrdiff_t)loop.count;
    if (merges)
        loop.count *= loops->axes[--loops->rank].count;
    if (loops->rank == MF_MAX_RANK)
        return false;
    loops->axes[loops->rank++] = loop;
    return true;
}

#endif
