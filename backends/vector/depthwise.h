/* The depthwise kernels, over vec.h. */

static void install_depthwise(mf_kernels *kernels) {
    (void)kernels;
}
