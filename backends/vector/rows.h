/* The rows kernels, over vec.h. */

static void install_rows(mf_kernels *kernels) {
    (void)kernels;
}
