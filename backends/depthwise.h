/* The contract of the depthwise kernels. */
#ifndef MF_BACKENDS_DEPTHWISE_H
#define MF_BACKENDS_DEPTHWISE_H

typedef struct mf_depthwise_kernels {
    int unused;
} mf_depthwise_kernels;

#endif
