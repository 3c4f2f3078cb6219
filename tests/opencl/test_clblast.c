/* The products that go to CLBlast. */
#include "tests/opencl/on_device.h"

static const rewrite_case cases[] = {
    {"35x18", "y = MatMul(x, w18x37)"},
    {"18x7", "y = Gemm(x, w9x18, w7x9) transA=1 transB=1 alpha=0.5"},
    {"7x19", "y = MatMul(x, w19)"},
    {"3x5x6", "t = Transpose(x) perm=[0,2,1]; p = MatMul(x, t); y = Relu(p)"},
    {"2x4x5x5", "a = Conv(x, w6x4x1x1, w6); b = Conv(x, w5x4x1x1); j = Concat(a, b) axis=1; "
                "y = Conv(j, w3x11x1x1)"},
};

TEST_EACH(clblast_multiplies_and_we_finish, MF_COUNT_OF(cases)) {
    set_variable("MINFER_OPENCL_PRODUCTS", "clblast");
    test_model *m = device_case(cases[_i].x, cases[_i].nodes);
    expect_same_on_cpu(m);
    ck_assert(has_kernel(m, "CLBlast"));
}

TEST(what_clblast_cannot_read_takes_our_kernels) {
    set_variable("MINFER_OPENCL_PRODUCTS", "clblast");
    test_model *m = device_case("1x3x5x5", "y = Conv(x, w4x3x3x3)");
    expect_same_on_cpu(m);
    ck_assert(!has_kernel(m, "CLBlast"));
}

TEST(an_unknown_method_is_refused) {
    set_variable("MINFER_OPENCL_PRODUCTS", "fastest");
    expect_error(device_case("2x2", "y = MatMul(x, w2x2)"), "MINFER_OPENCL_PRODUCTS", "'fastest'");
}
