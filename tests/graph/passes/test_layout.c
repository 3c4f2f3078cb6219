/* Images stay channels-last between convolutions, and Transposes remain only where they must. */
#include "tests/graph/passes/builder.h"

#define FIRST "a = Conv(x, w4x4x3x3) pads=[1,1,1,1];"

TEST_REWRITES(operators_follow_the_convolutions,
              {"1x4x6x6", FIRST "b = MaxPool(a) kernel_shape=[2,2]; y = Conv(b, w4x4x1x1)",
               "Conv MaxPool Conv"},
              {"?x4x?x? 2x4x5x6", FIRST "b = Softmax(a) axis=1; y = Conv(b, w4x4x1x1)",
               "Conv Softmax Conv"},
              {"* 2x4x5x6", FIRST "b = Concat(a, a) axis=1; y = Conv(b, w4x8x1x1)",
               "Conv Concat Conv"},
              {"1x4x4x4", FIRST "b = Mul(a, w4); y = Conv(b, w4x4x1x1)", "Conv Mul Conv"},
              {"2x4x9", "a = Conv(x, w4x4x3); b = Exp(a); y = Conv(b, w4x4x1)", "Conv Exp Conv"},
              {"2x4x6x6", FIRST "b = ReduceMean(a) axes=[2,3] keepdims=0; y = Gemm(b, w4x5)",
               "Conv GlobalAveragePool MatMul"})

TEST_REWRITES(
    the_files_own_transposes_cancel,
    {"?x?x?x4 2x5x6x4",
     "t = Transpose(x) perm=[0,3,1,2]; a = Conv(t, w4x4x3x3);"
     "y = Transpose(a) perm=[0,2,3,1]",
     "Conv"},
    {"1x4x6x6",
     FIRST
     "t = Transpose(a) perm=[0,2,3,1]; m = MatMul(t, w4x4);"
     "u = Transpose(m) perm=[0,3,1,2]; s = Mul(w4x1x1, u); r = Add(s, a); y = Conv(r, w4x4x1x1)",
     "Conv MatMul Conv"},
    {"?x4x?x? 2x4x5x6", FIRST "r = Reshape(a, [0,4,-1]); y = Transpose(r) perm=[0,2,1]", "Conv"},
    {"1x4x6x6",
     FIRST "b = Conv(x, w4x4x3x3_b); c = Reshape(a, [1,4,-1]); d = Reshape(b, [1,4,-1]);"
           "e = Concat(c, d) axis=2; f = Transpose(e) perm=[0,2,1]; y = Exp(f)",
     "Conv Conv Exp"})

TEST_REWRITES(a_channel_shuffle_is_one_transpose,
              {"?x4x5x6 2x4x5x6",
               FIRST "r = Reshape(a, [-1,2,2,5,6]); t = Transpose(r) perm=[0,2,1,3,4];"
                     "s = Reshape(t, [-1,4,5,6]); y = Conv(s, w4x4x1x1)",
               "Conv Transpose Conv"})

#define DEEP "a = Conv(x, w12x4x3x3, w12);"

TEST_REWRITES(depth_to_space_in_crd_mode_needs_no_transpose,
              {"2x4x5x6", DEEP "y = DepthToSpace(a) blocksize=2", "Conv DepthToSpace Transpose"},
              {"?x4x?x? 2x4x5x6", DEEP "y = DepthToSpace(a) blocksize=2 mode=CRD",
               "Conv DepthToSpace"},
              {"2x4x5x6", DEEP "b = DepthToSpace(a) blocksize=2 mode=CRD; y = Conv(b, w4x3x1x1)",
               "Conv DepthToSpace Conv"},
              /* The channels of a shared or a grouped convolution keep their order. */
              {"2x4x5x6",
               DEEP "b = DepthToSpace(a) blocksize=2 mode=CRD; y1 = Conv(b, w4x3x1x1);"
                    "y2 = Conv(a, w4x12x1x1)",
               "Conv DepthToSpace Conv Conv"},
              {"2x4x5x6",
               "a = Conv(x, w12x2x3x3) group=2; b = DepthToSpace(a) blocksize=2 mode=CRD;"
               "y = Conv(b, w4x3x1x1)",
               "Conv DepthToSpace Conv"})

TEST_REWRITES(transposes_stay_where_the_order_matters,
              {"1x4x6x6", FIRST "b = MaxPool(a) kernel_shape=[2,2]; y = Flatten(b)",
               "Conv MaxPool Transpose"},
              {"1x4x6x6", FIRST "y = Resize(a, , [1.0,1,2,2])", "Conv Resize"},
              {"1x4x6x6", FIRST "y = Mul(a, x)", "Conv Mul"},
              {"1x4x6x6", FIRST "y1 = Relu(a); y2 = Conv(y1, w4x4x1x1)", "Conv Transpose Conv"})

TEST(asking_for_a_shape_keeps_no_transpose) {
    test_model *m = build_case(
        &(rewrite_case){"?x4x?x? 2x4x5x6", FIRST "y1 = Shape(a); y2 = Conv(a, w4x4x1x1)"},
        MINFER_FLOAT32);
    expect(m, "y1", "4", VALUES(2, 4, 5, 6));
    ck_assert_uint_eq(count_steps(m, "Transpose"), 0);
}
