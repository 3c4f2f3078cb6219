/* A convolution as a workload, through a model of one layer. */
#include "layer_model.h"

static conv_layer layer_of(const workload *work) {
    const size_t *s = work->asked.shape.sizes;
    return (conv_layer){s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]};
}

static size_t output_size(const conv_layer *layer, size_t size) {
    return minfer_conv_output_size(size + layer->kernel / 2 * 2, layer->kernel, 1, layer->stride);
}

static double expected(const workload *work, size_t index) {
    const conv_layer sizes = layer_of(work), *layer = &sizes;
    const size_t out_width = output_size(layer, layer->width);
    bool last = work->asked.channels_last;
    size_t pixels = output_size(layer, layer->height) * out_width,
           in_pixels = layer->height * layer->width;
    size_t image = index / pixels / layer->out_channels;
    size_t out = (last ? index : index / pixels) % layer->out_channels;
    size_t pixel = (last ? index / layer->out_channels : index) % pixels;
    size_t depth = layer->channels / layer->groups, kernel = layer->kernel;
    double sum = 0;
    for (size_t term = 0; term < work->terms; term++) {
        size_t in = out / (layer->out_channels / layer->groups) * depth + term / kernel / kernel;
        /* A coordinate in the padding before the image wraps to a huge unsigned number. */
        size_t y = pixel / out_width * layer->stride + term / kernel % kernel - kernel / 2;
        size_t x = pixel % out_width * layer->stride + term % kernel - kernel / 2;
        if (y >= layer->height || x >= layer->width)
            continue;
        size_t at = y * layer->width + x;
        at = last ? at * layer->channels + in : in * in_pixels + at;
        sum += operand_at(&work->a, image * layer->channels * in_pixels + at) *
               operand_at(&work->b, out * work->terms + term);
    }
    return sum;
}

bool conv_open(workload *work) {
    const conv_layer layer = layer_of(work);
    if (layer.channels % layer.groups != 0 || layer.out_channels % layer.groups != 0)
        return FAIL("%zu groups do not divide the channels", layer.groups);
    size_t results = count_of(layer.batch, layer.out_channels, output_size(&layer, layer.height),
                              output_size(&layer, layer.width));
    work->terms = count_of(layer.channels / layer.groups, layer.kernel, layer.kernel, 1);
    work->flops = 2 * (double)results * (double)work->terms;
    work->expected = expected;
    return operand_random(&work->a, MINFER_FLOAT32,
                          count_of(layer.batch, layer.channels, layer.height, layer.width)) &&
           operand_random(&work->b, MINFER_FLOAT32,
                          count_of(layer.out_channels, work->terms, 1, 1)) &&
           operand_blank(&work->result, MINFER_FLOAT32, results) &&
           layer_open(work, conv_model(&layer, &work->b, work->asked.channels_last));
}
