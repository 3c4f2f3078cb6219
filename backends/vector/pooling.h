/* The pooling kernels, over vec.h. */

static void install_pooling(mf_kernels *kernels) {
    (void)kernels;
}
