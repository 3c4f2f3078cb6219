/* What a method of convolution is. Each method has its own packed form of the filter, and its own
 * way to divide and compute the output. The shell (shell.h) does everything around that. */
#ifndef MF_OPS_CONV_METHOD_H
#define MF_OPS_CONV_METHOD_H

#include "backends/gemm/gemm.h"
#include "ops/conv/winograd.h"
#include "ops/engines/epilogue.h"
#include "ops/engines/window.h"

/* A filter's sizes and method, and its packed weights if they are constant. */
typedef struct mf_filter {
    const mf_kernels *kernels;
    const struct mf_conv_method *method;
    const mf_ukernel *ukernel;
    mf_tensor weights; /* the type and shape of the operator's weights; not their data */
    /* The convolution that the method computes. It differs from `weights` where groups have been
     * merged, and for a transposed convolution. */
    size_t groups, inputs, outputs; /* `inputs` and `outputs` are the channels of one group */
    size_t taps;                    /* the filter's size, over all spatial axes */
    mf_decomposition decomposition; /* for Winograd's method */
    const void *packed;             /* null if the weights are packed at each run */
} mf_filter;

/* What a method's pack hook works on. */
typedef struct mf_filter_packing {
    const mf_filter *filter;
    const void *weights;    /* in ONNX's order, a row for each output channel; may be unaligned */
    const float *scales;    /* one for each output channel, to multiply its weights by, or null */
    const mf_tensor *zeros; /* the zero points of 8-bit weights, or null */
    void *packed;
} mf_filter_packing;

/* A convolution at concrete shapes. */
typedef struct mf_conv {
    /* Set by the operator's infer hook. */
    mf_filter filter;
    mf_window window;
    mf_fusion fusion;
    bool gated; /* each channel of the input is multiplied by a factor first */

    /* Set by the shell. */
    size_t in_size, out_size; /* the bytes of an element */
    bool nchw;                /* the input has its channels first */
    /* Whether the input or the output passes through the shared scratch, to change its layout or
     * to be gated, and the offsets there of both and of weights that are packed at each run. */
    bool stages_input, stages_output;
    size_t staged_input, staged_output, staged_filter;

    /* Set by the method's plan hook. */
    mf_gemm gemm;
    bool copies_input;  /* direct: a task copies the input rows that it reads, with their padding */
    bool row_by_row;    /* direct: each row of the output is a GEMM of its own */
    bool by_taps;       /* direct: each tap is a GEMM of its own (by_taps.c) */
    bool planar;        /* direct: vectors hold pixels, and not channels (planar.c) */
    bool writes_planes; /* a planar one writes the output in ONNX's order itself */
    size_t patch_height, patch_width; /* 8-bit methods: the output pixels of a task (integer.h) */
    size_t worker_bytes;
} mf_conv;

/* The buffers of one run. Each worker has its own copy, which its method may change. */
typedef struct mf_conv_data {
    const mf_step *step;
    const void *in, *packed;
    const float *gate; /* a factor for each channel of each image of the input, or null */
    uint8_t padding;   /* the value of every byte in the padding */
    void *out;
    size_t out_stride; /* the bytes from pixel to pixel */
    mf_epilogue epilogue;
    void *context; /* for the hooks of mf_run_direct */
} mf_conv_data;

typedef struct mf_conv_method {
    const char *name; /* in a profile */
    /* A method without these flags gets an input that is channels-last and already gated, and
     * writes channels-last. */
    bool reads_any_input, writes_any_layout;
    size_t (*packed_bytes)(const mf_filter *filter);
    mf_job *pack; /* its context is an mf_filter_packing */
    void (*plan)(mf_conv *conv, size_t threads);
    /* Every worker calls it. */
    void (*run)(const mf_conv *conv, mf_conv_data *data, mf_worker *worker);
} mf_conv_method;

extern const mf_conv_method mf_direct_method, mf_depthwise_method, mf_winograd_method;

/* ---- Helpers for methods ---- */

enum {
    /* Packing converts the weights of a few input channels at a time, in a buffer on the stack that
     * holds this many rows of a panel. */
    MF_STAGED_TAPS = 144
};

/* A panel of one group's output channels. Its weights are a matrix with a column for each channel,
 * in which row i x taps + t is tap t of input channel i. */
typedef struct mf_filter_panel {
    mf_packing packing;
    size_t first; /* output channel, counted over all groups */
} mf_filter_panel;

/* Claims a panel, as mf_claim does, for a packed form in which each group is a matrix of `depth`
 * packed rows by its output channels. */
bool mf_claim_filter_panel(const mf_filter_packing *packing, size_t depth, mf_worker *worker,
                           mf_filter_panel *panel);

/* The input positions, padding included, that `outputs` consecutive outputs read. */
static inline size_t mf_input_span(const mf_window_axis *axis, size_t outputs) {
    return (outputs - 1) * axis->stride + mf_window_extent(axis);
}

/* Of `width` input positions from the first tap of output `left` on, those that are not padding. */
static inline mf_range mf_unpadded_part(const mf_window_axis *axis, size_t left, size_t width) {
    const int64_t first = (ptrdiff_t)mf_window_source(axis, left, 0);
    const int64_t begin = mf_clamp(-first, 0, (int64_t)width);
    return (mf_range){(size_t)begin,
                      (size_t)mf_clamp((int64_t)axis->input - first, begin, (int64_t)width)};
}

/* ---- The direct method's parts, which the integer and transposed methods build on ---- */

size_t mf_direct_bytes(const mf_filter *filter);
mf_job mf_pack_direct;
void mf_plan_direct(mf_conv *conv, size_t threads);

/* From a plane of `plane` bytes for each channel to pixels, which lie pixels->out bytes apart. */
void mf_transpose_bytes(const mf_kernels *kernels, const void *from, size_t plane, size_t channels,
                        const mf_copy_axis *pixels, void *to);

/* A run of output pixels, by one panel of a group's output channels. */
typedef struct mf_direct_task {
    mf_gemm_task gemm;
    size_t image, plane, row, group; /* `row` counts only where the plan is row by row */
    size_t pixel;                    /* the first one, counted over the whole batch */
    mf_gemm_operands operands;
} mf_direct_task;

typedef void mf_direct_hook(const mf_conv *conv, const mf_conv_data *data, mf_direct_task *task);

/* The loop over a worker's tasks. Whenever the pixels or the group change, it sets the operands A
 * and B, and `set_output` sets C and the epilogue. `finish`, unless null, follows each task. */
void mf_run_direct(const mf_conv *conv, const mf_conv_data *data, mf_worker *worker,
                   mf_direct_hook *set_output, mf_direct_hook *finish);
/* The usual `set_output`: results go straight to data->out, through data->epilogue. */
mf_direct_hook mf_set_direct_output;

/* ---- Tap by tap (by_taps.c), for the direct method ---- */

/* The share of a float32 layer's products that this way computes. It is 1 if that does not pay. */
double mf_share_of_taps(const mf_filter *filter, const mf_window *window);
/* In place of mf_gemm_compute. The input is channels-last, and `scratch` has mf_by_taps_bytes. */
void mf_multiply_by_taps(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                         void *scratch);
size_t mf_by_taps_bytes(const mf_gemm *gemm);

/* ---- Planar (planar.c), for the direct method ---- */

enum {
    /* Up to this dilation, a planar task takes many rows, since one alone is too little work. */
    MF_PLANAR_DILATION = 4
};

/* Roughly how many times as fast as the usual way this is, for output rows of this width and a
 * stride along them. It is the faster one if that is over 1. */
double mf_planar_speed(const mf_filter *filter, size_t width, size_t stride);
/* Makes a row of the copy, of `width` pixels. Those in `columns` come from the image, from its
 * pixel `first` on, and the others are zeros. */
void mf_copy_planar_row(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                        size_t first, mf_range columns, size_t width, float *to);
/* In place of mf_gemm_compute. The task's A is that copy, and `scratch` has mf_planar_bytes. */
void mf_multiply_planar(const mf_conv *conv, const mf_conv_data *data, const mf_direct_task *task,
                        void *scratch);
size_t mf_planar_bytes(const mf_gemm *gemm);

/* ---- The packed form for Winograd's method (winograd_filter.c) ---- */

/* The depth of the GEMM at each transform point, and the rows that a panel has for that point. */
size_t mf_winograd_depth(const mf_filter *filter);
size_t mf_winograd_point_rows(const mf_filter *filter);
/* Where the panel that starts at this column of a group lies. */
size_t mf_winograd_panel_offset(const mf_filter *filter, size_t group, size_t column);
size_t mf_winograd_bytes(const mf_filter *filter);
mf_job mf_pack_winograd;

/* ---- The depthwise method's part, which depth-first fusion builds on ---- */

/* Describes a whole output row that meets these rows of the filter's first plane. The caller adds
 * the input rows, the output and the epilogue. */
mf_depthwise_row mf_describe_depthwise(const mf_conv *conv, const void *packed, mf_range taps);

#endif
