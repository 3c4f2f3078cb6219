/* The contract of the winograd kernels. */
#ifndef MF_BACKENDS_WINOGRAD_H
#define MF_BACKENDS_WINOGRAD_H

typedef struct mf_winograd_kernels {
    int unused;
} mf_winograd_kernels;

#endif
