/* The kernels on quantised data, written once over vec.h and bytes.h. */
#include "backends/kernels.h"

#include "backends/vector/quantized/convert.h"

#include "backends/vector/quantized/blocked.h"
#include "backends/vector/quantized/depthwise.h"
#include "backends/vector/quantized/dequantize.h"
#include "backends/vector/quantized/elementwise.h"
#include "backends/vector/quantized/requantize.h"
#include "backends/vector/quantized/sums.h"

static void install_quantized(mf_kernels *kernels) {
    kernels->quantized = (mf_quantized_kernels){
        .requantize = requantize,
        .dequantize = dequantize,
        .add = add_quantized,
        .multiply = multiply_quantized,
        .look_up = look_up,
        .sum_box = sum_box,
        .sum_bytes = sum_bytes,
        .sum_columns = sum_columns,
        .depthwise = depthwise_ukernel,
        .narrower_depthwise = kernels->quantized.depthwise,
        .blocked = blocked_ukernel,
        .stage = stage_blocks,
    };
}
