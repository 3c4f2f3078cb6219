/* Attention becomes one step that reads the projections where they lie. */
#include "tests/graph/passes/builder.h"

#define HEADS(name)                                                                                \
    name "4 = Reshape(" name "3, [0,0,2,4]); " name " = Transpose(" name "4) perm=[0,2,1,3];"
#define ALL_HEADS HEADS("q") HEADS("k") HEADS("v")
#define SEPARATE "q3 = MatMul(x, w8x8); k3 = MatMul(x, w8x8_k); v3 = MatMul(x, w8x8_v);" ALL_HEADS
#define SCORES "kt = Transpose(k) perm=[0,1,3,2]; s = MatMul(q, kt);"
#define MIX(weights)                                                                               \
    "o = MatMul(" weights ", v); t = Transpose(o) perm=[0,2,1,3]; y = Reshape(t, [0,0,-1])"
#define FINISH(scores) "p = Softmax(" scores ") axis=-1;" MIX("p")
#define PROJECTIONS "MatMul MatMul MatMul "

TEST_REWRITES(
    attention_is_recognised,
    {"?x?x8 2x5x8", SEPARATE SCORES "d = Div(s, 2.0); m = Add(d, w2x1x1x5);" FINISH("m"),
     PROJECTIONS "FusedAttention"},
    {"2x5x8", SEPARATE SCORES "c = Less(w5x5, 0.2); m = Where(c, s, -50.0);" FINISH("m"),
     PROJECTIONS "FusedAttention"},
    {"?x?x8 2x5x8",
     "a = MatMul(x, w8x24); q3, k3, v3 = Split(a) axis=2;" ALL_HEADS SCORES FINISH("s"),
     "MatMul FusedAttention"},
    {"?x5x8 2x5x8",
     "a = MatMul(x, w8x24); b = Reshape(a, [-1,5,3,2,4]); c = Transpose(b) perm=[2,0,3,1,4];"
     "q = Gather(c, 0); k = Gather(c, 1); v = Gather(c, 2);" SCORES FINISH("s"),
     "MatMul FusedAttention"},
    /* As the torch.export exporter writes it. */
    {"?x?x8 2x5x8",
     SEPARATE
     "h = Shape(k); n = Slice(h, [2], [3]); f = Concat([-1], n, [4]) axis=0;"
     "k1 = Reshape(k, f); k2 = Transpose(k1) perm=[0,2,1]; l = Slice(h, [0], [2]);"
     "g = Concat(l, [4], n) axis=0; kt = Reshape(k2, g); qs = Mul(q, 0.7); ks = Mul(kt, 0.7);"
     "s = MatMul(qs, ks); p = Softmax(s) axis=-1; z = IsNaN(p); c = Where(z, 0.0, p);" MIX("c"),
     PROJECTIONS "FusedAttention"},
    {"2x5x8", "t = Transpose(x) perm=[0,2,1]; s = MatMul(x, t); p = Softmax(s); y = MatMul(p, x)",
     "FusedAttention"},
    /* Swin's two masks, for two images of three windows. */
    {"?x2x4x4 6x2x4x4",
     "s = MatMul(x, x); b = Add(s, w1x2x4x4); r = Reshape(b, [-1,3,2,4,4]);"
     "m = Add(r, w3x1x4x4); n = Reshape(m, [-1,2,4,4]); p = Softmax(n); y = MatMul(p, x)",
     "FusedAttention"},
    /* Four heads of queries share two of keys and values. */
    {"1x4x5x3",
     "g = Slice(x, [0], [2], [1]); a = Exp(g); u = Unsqueeze(a, [2]); e = Expand(u, [1,2,2,5,3]);"
     "k = Reshape(e, [1,4,5,3]); kt = Transpose(k) perm=[0,1,3,2]; s = MatMul(x, kt); p = "
     "Softmax(s);"
     "y = MatMul(p, k)",
     "Exp FusedAttention"})

TEST_REWRITES(other_softmaxes_stay,
              {"2x5x5", "s = MatMul(x, x); p = Softmax(s) axis=1; y = MatMul(p, x)",
               "MatMul Softmax MatMul"},
              {"2x5x5", "s = MatMul(x, x); y1 = Softmax(s); y2 = MatMul(y1, x)",
               "MatMul Softmax MatMul"},
              {"2x1x5x5", "s = MatMul(x, x); m = Add(s, w3x5x5); p = Softmax(m); y = MatMul(p, x)",
               "MatMul Add Softmax MatMul"})

TEST(a_mask_may_widen_the_batch) {
    test_model *m = build_case(
        &(rewrite_case){"?x2x5x5 1x2x5x5",
                        "s = MatMul(x, x); m = Add(s, w3x1x1x5); p = Softmax(m); y = MatMul(p, x)"},
        MINFER_FLOAT32);
    expect_same_unoptimized(m);
}
