/* The layers that are likely to read many zeros get the sparse microkernel. */
#include "tests/graph/passes/builder.h"

static bool has_sparse_step(test_model *m) {
    option(m, "profile", "1");
    assert_ok(try_run(m));
    bool any = false;
    for (size_t i = 0; i < minfer_step_count(opened_session(m)); i++)
        any |= strstr(minfer_step_kernel(minfer_step_at(opened_session(m), i)), "sparse") != NULL;
    return any;
}

static const struct {
    rewrite_case model;
    bool sparse;
} layers[] = {
    {{"2x13x70", "r = Relu(x); p = MatMul(r, w70x134); b = Add(p, w134); y = Tanh(b)"}, true},
    {{"?x30 1x30", "p = MatMul(x, w30x600); r = Relu(p); y = Gemm(r, w90x600, w90) transB=1"},
     true},
    {{"80x230", "r = Relu(x); y = Gemm(r, w80x57, w230x57) transA=1 alpha=0.25"}, true},
    {{"9x64", "r = Relu(x); s = Mul(r, r); y = MatMul(s, w64x64)"}, true},
    {{"2x48x5x3", "r = Clip(x, 0.0, 6.0); f = Flatten(r); y = MatMul(f, w720x60)"}, true},
    {{"1x96x19x17", "r = Relu(x); c = Conv(r, w96x96x1x1, w96); s = Add(c, x); y = Relu(s)"}, true},
    {{"2x100x11x9", "r = Relu(x); y = Conv(r, w128x50x3x3) strides=[2,2] pads=[1,1,1,1] group=2"},
     true},
    {{"1x48x9x30", "r = Relu(x); y = Conv(r, w56x48x2x1) dilations=[3,1] pads=[1,0,1,0]"}, true},
    {{"1x32x6x6",
      "a = Relu(x); b = Clip(x, 0.0, 0.5); c = Concat(a, b) axis=1; y = Conv(c, w64x64x1x1)"},
     true},
    {{"1x32x40x40", "e = Conv(x, w256x32x1x1); d = Conv(e, w256x1x3x3) group=256; r = Relu(d); y = "
                    "Conv(r, w64x256x1x1)"},
     true},
    /* Nearly every element is over zero, so the plain microkernel takes over. */
    {{"9x64", "s = Add(x, 0.9); r = Relu(s); y = MatMul(r, w64x100)"}, true},
    {{"9x64", "y = MatMul(x, w64x64)"}, false},
    {{"9x64", "r = Clip(x, -0.5, 0.5); y = MatMul(r, w64x64)"}, false},
    {{"9x64", "r = Relu(x); s = Add(r, x); y = MatMul(s, w64x64)"}, false},
    {{"9x32", "r = Relu(x); c = Concat(r, x) axis=1; y = MatMul(c, w64x64)"}, false},
    {{"1x64x8x8", "r = Relu(x); p = MaxPool(r) kernel_shape=[3,3]; y = Conv(p, w64x64x1x1)"},
     false},
    {{"9x64", "r = Relu(x); y = MatMul(r, w64x16)"}, false},
};

TEST_EACH(a_wide_layer_after_a_relu_skips_zeros, MF_COUNT_OF(layers)) {
    test_model *m = build_case(&layers[_i].model, MINFER_FLOAT32);
    mf_kernels best;
    assert_ok(mf_select_kernels(MF_ISA_AUTO, &best));
    ck_assert(has_sparse_step(m) == (layers[_i].sparse && best.gemm.sparse.outruns_f32));
    tolerance(m, 3e-5, 0);
    expect_same_everywhere(m);
}
