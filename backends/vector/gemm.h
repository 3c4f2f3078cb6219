/* The gemm kernels, over vec.h. */

static void install_gemm(mf_kernels *kernels) {
    (void)kernels;
}
