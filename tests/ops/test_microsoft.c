/* The fused operators that ONNX Runtime's optimiser writes. */
#include "tests/support/model.h"

TEST(skip_norms_normalise_the_sum_and_give_it) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x1x2");
    node(m, "y, , , sum = com.microsoft.SkipLayerNormalization(x, x, [2.0,3.0], [10.0,20.0], "
            "[-1.0,3.0])");
    node(m, "z = com.microsoft.SkipSimplifiedLayerNormalization(x, x, [5.0,10.0], [-1.0,3.0])");
    output(m, "y, sum, z");
    feed(m, "x", "1x1x2", VALUES(1, 2));
    expect(m, "sum", "1x1x2", VALUES(1, 7));
    expect(m, "y", "1x1x2", VALUES(8, 23));
    expect(m, "z", "1x1x2", VALUES(1, 14));
}

TEST(embeddings_are_summed_and_normalised) {
    test_model *m = new_model(17);
    input(m, "ids", MINFER_INT32, "1x?");
    weight(m, "words", MINFER_FLOAT32, "2x2", VALUES(1, 2, 9, 3));
    weight(m, "places", MINFER_FLOAT32, "3x2", VALUES(10, 10, 20, 20, 30, 30));
    node(m, "y, count, sum = com.microsoft.EmbedLayerNormalization(ids, ids, words, places, words, "
            "[1.0,1.0], [0.0,5.0], ids)");
    output(m, "y, count, sum");
    feed(m, "ids", "1x2", VALUES(1, 0));
    expect(m, "sum", "1x2x2", VALUES(28, 16, 22, 24));
    expect(m, "y", "1x2x2", VALUES(1, 4, -1, 6));
    expect(m, "count", "1", VALUES(1));
}

TEST(fused_products_apply_the_named_activation) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x1x3");
    weight(m, "w", MINFER_FLOAT32, "1x1x1", ALL(2));
    node(m,
         "y = com.microsoft.FusedConv(x, w, [1.0], x) activation=Clip activation_params=[0.0,6.0]");
    node(m, "row = Flatten(x)");
    node(m, "z = com.microsoft.FusedGemm(row, row) transB=1 alpha=-1.0 activation=LeakyRelu "
            "activation_alpha=0.5");
    output(m, "y, z");
    feed(m, "x", "1x1x3", VALUES(-1, 1, 2));
    expect(m, "y", "1x1x3", VALUES(0, 4, 6));
    expect(m, "z", "1x1", VALUES(-3));
}
