/* A grouped ConvTranspose as a Conv. */
#include "tests/graph/passes/builder.h"

TEST_REWRITES(with_a_stride_of_one_it_is_a_convolution,
              {"?x8x?x? 2x8x1x3", "y = ConvTranspose(x, w8x1x2x5, w8) group=8 pads=[0,4,1,1]",
               "Conv"},
              {"2x6x5x30", "y = ConvTranspose(x, w6x4x3x2, w8) group=2", "Conv"},
              {"2x3x7", "y = ConvTranspose(x, w3x1x3) group=3 dilations=[2] pads=[1,3]", "Conv"},
              {"1x8x3x4x5", "a = ConvTranspose(x, w8x1x2x3x1) group=8; y = Mul(a, w8x1x1x1)",
               "Conv"})

TEST_REWRITES(other_transposed_convolutions_stay,
              {"1x8x5x6", "y = ConvTranspose(x, w8x1x2x2) group=8 strides=[1,2]", "ConvTranspose"},
              {"1x8x5x6", "y = ConvTranspose(x, w8x1x2x2) group=8 pads=[2,0,0,0]", "ConvTranspose"},
              {"1x8x5x6", "y = ConvTranspose(x, w8x1x2x2) group=8 auto_pad=SAME_UPPER",
               "ConvTranspose"},
              {"1x8x5x6", "y = ConvTranspose(x, w8x2x2x2)", "ConvTranspose"})
