/* The contract of the GEMM kernels. */
#ifndef MF_BACKENDS_TILE_H
#define MF_BACKENDS_TILE_H

typedef struct mf_gemm_kernels {
    int unused;
} mf_gemm_kernels;

#endif
