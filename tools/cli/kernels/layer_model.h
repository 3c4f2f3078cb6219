/* ONNX models of one layer, written in memory. The input is "x", and the output "y". The caller
 * frees the bytes. */
#ifndef CLI_KERNELS_LAYER_MODEL_H
#define CLI_KERNELS_LAYER_MODEL_H

#include "workload.h"

typedef struct conv_layer {
    size_t batch, channels, height, width, out_channels, kernel, stride, groups;
} conv_layer;

typedef struct encoding {
    unsigned char *bytes;
    size_t size;
} encoding;

/* Half the kernel is padding. With `channels_last`, the convolution stands between Transposes, so
 * that it runs as inside a network. */
encoding conv_model(const conv_layer *layer, const operand *weights, bool channels_last);
/* B is a second input unless the request has it constant. */
encoding matmul_model(const request *asked, const operand *b);
encoding bias_add_model(const request *asked, const operand *bias);

/* Completes a workload whose operands are float32, as runs of such a model (layer.c). It takes over
 * the file. On a device the time is that of the device's clock, without the transfers. */
bool layer_open(workload *work, encoding file);

#endif
