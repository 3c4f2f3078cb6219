/* An ONNX model of one convolution, written in memory. */
#ifndef CLI_KERNELS_CONV_MODEL_H
#define CLI_KERNELS_CONV_MODEL_H

#include "workload.h"

typedef struct conv_layer {
    size_t batch, channels, height, width, out_channels, kernel, stride, groups;
} conv_layer;

typedef struct encoding {
    unsigned char *bytes;
    size_t size;
} encoding;

/* The input is "x", and half the kernel is padding. With `channels_last`, the convolution stands
 * between Transposes, so that it runs as inside a network. The caller frees the bytes. */
encoding conv_model(const conv_layer *layer, const operand *weights, bool channels_last);

#endif
