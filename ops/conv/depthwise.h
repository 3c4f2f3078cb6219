/* The part of the depthwise method that the depth-first chain shares. */
#ifndef MF_OPS_CONV_DEPTHWISE_H
#define MF_OPS_CONV_DEPTHWISE_H

#include "ops/conv/method.h"

/* A whole output row that meets these rows of the filter. The caller adds the input rows, the
 * output and the epilogue. */
mf_depthwise_row mf_describe_depthwise(const mf_conv *conv, const void *packed, mf_range taps);

#endif
