/* The contract of the pooling kernels. */
#ifndef MF_BACKENDS_POOLING_H
#define MF_BACKENDS_POOLING_H

typedef struct mf_pooling_kernels {
    int unused;
} mf_pooling_kernels;

#endif
