/* ConvChain: a depthwise convolution with the 1x1 convolution before it, after it, or both, run a
 * few rows at a time so that the wide tensors between them stay in L2. A pass makes it of Convs
 * that are packed and channels-last. It gives the same bits as they would. */
#ifndef MF_OPS_CONV_CHAIN_H
#define MF_OPS_CONV_CHAIN_H

#include "ops/conv/conv.h"

typedef enum mf_chain_link {
    MF_CHAIN_EXPAND,
    MF_CHAIN_DEPTHWISE,
    MF_CHAIN_PROJECT,
    MF_CHAIN_LINKS,
} mf_chain_link;

/* The image, and then each link's bias. */
enum {
    MF_CHAIN_BIASES = 1,
    MF_CHAIN_INPUTS = MF_CHAIN_BIASES + MF_CHAIN_LINKS
};

typedef struct mf_chain_params {
    const mf_conv_params *links[MF_CHAIN_LINKS]; /* null where there is none */
    mf_activation activations[MF_CHAIN_LINKS];   /* the last link's is the operation's instead */
} mf_chain_params;

#endif
