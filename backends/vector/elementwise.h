/* The elementwise kernels, over vec.h. */

static void install_elementwise(mf_kernels *kernels) {
    (void)kernels;
}
