/* The methods of convolution. Each has its own packed form of the filter, and writes
 * channels-last. */
#ifndef MF_OPS_CONV_METHOD_H
#define MF_OPS_CONV_METHOD_H

#include "backends/gemm/gemm.h"
#include "ops/conv/winograd.h"
#include "ops/engines/window.h"

/* The sizes of a filter, and how it is packed. */
typedef struct mf_filter {
    const mf_kernels *kernels;
    const struct mf_conv_method *method;
    const mf_tile *tile;
    size_t groups, inputs, outputs; /* the channels of each group */
    size_t taps;
    mf_winograd_cut cut; /* for that method */
} mf_filter;

/* A filter to pack: in ONNX's order, with a row for each output channel. */
typedef struct mf_filter_packing {
    const mf_filter *filter;
    const void *weights; /* they need not be aligned */
    minfer_dtype dtype;
    const float *scales; /* one for each output channel to multiply in, or null */
    void *packed;
} mf_filter_packing;

/* A convolution at concrete shapes. */
typedef struct mf_conv {
    mf_filter filter;
    mf_window window;
    size_t in_size, out_size; /* of an element */
    bool planar, gated;       /* the input has its channels first; there is a gate */

    /* For the method's plan hook to set. */
    mf_gemm gemm;
    bool banded;     /* direct: the input is copied, a band at a time */
    bool row_by_row; /* direct: each row of the output is a product of its own */
    size_t worker_bytes;
} mf_conv;

typedef struct mf_conv_data {
    const void *in, *packed;
    const float *gate; /* multiplies each channel of each image of the input */
    uint8_t padding;   /* every byte of an element in the padding */
    void *out;
    size_t out_stride; /* the bytes from pixel to pixel */
    mf_epilogue epilogue;
} mf_conv_data;

typedef struct mf_conv_method {
    const char *name;
    bool takes_any_input; /* planar or gated */
    size_t (*packed_bytes)(const mf_filter *filter);
    mf_job *pack; /* its context is an mf_filter_packing */
    void (*plan)(mf_conv *conv, size_t threads);
    void (*run)(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker);
} mf_conv_method;

extern const mf_conv_method mf_direct_method, mf_depthwise_method, mf_winograd_method;

static inline const char *mf_method_name(const mf_filter *filter) {
    if (mf_tile_rounds(filter->tile))
        return "direct 16-bit";
    return filter->cut.name ? filter->cut.name : filter->method->name;
}

typedef struct mf_image_size {
    size_t batch, height, width;
} mf_image_size;

/* Changes a direct filter to Winograd's method if that is faster for outputs of this size. The
 * filter has two axes at most, which `cut` describes. The direct
 * method's tile is `direct_speed` times as fast as float32's. */
void mf_choose_method(mf_filter *filter, mf_winograd_cut cut, mf_image_size size,
                      double direct_speed);

/* ---- Shared by the methods ---- */

enum {
    /* The taps of several channels that are transposed on the stack at a time. */
    MF_STAGED_TAPS = 144
};

/* The weights of output channels from `first` on, as columns; row i x taps + t is tap t of input
 * channel i. */
static inline mf_matrix mf_filter_matrix(const mf_filter_packing *packing, size_t first) {
    const size_t depth = packing->filter->inputs * packing->filter->taps;
    return mf_submatrix((mf_matrix){packing->weights, packing->dtype, 1, depth}, 0, first);
}

/* Sets A and B for a task of the direct method. A is built in the worker's scratch. */
void mf_direct_operands(const mf_conv *conv, const mf_conv_data *data, const mf_gemm_task *task,
                        void *scratch, mf_gemm_operands *operands);

/* Where such a task starts in the output. */
typedef struct mf_conv_place {
    size_t image, plane, row, group; /* of its product */
    size_t pixel;                    /* counted over the whole batch */
} mf_conv_place;

mf_conv_place mf_direct_place(const mf_conv *conv, const mf_gemm_task *task);

#endif
