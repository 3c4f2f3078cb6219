/* The winograd kernels, over vec.h. */

static void install_winograd(mf_kernels *kernels) {
    (void)kernels;
}
