/* Numbers that a 32-bit size_t cannot hold. Each must mean what it does in 64 bits, and never what
 * is left of it modulo 2^32. The stage `32-bit` is where these can fail. */
#include "graph/model.h"
#include "tests/support/model.h"

#define WRAPS_TO_0 "4294967296"
#define WRAPS_TO_1 "4294967297"
#define WRAPS_TO_2 "4294967298"

/* One node that may read `x`, with the numbers from 1 on in this shape. */
static test_model *model_of(const char *shape, const char *call) {
    test_model *m = new_model(25);
    option(m, "memory", "64M");
    input(m, "x", MINFER_FLOAT32, shape);
    weight(m, "ones", MINFER_FLOAT32, "2", ALL(1));
    weight(m, "filter", MINFER_FLOAT32, "1x1x1", ALL(1));
    weight(m, "table", MINFER_FLOAT32, "2x1", ALL(1));
    weight(m, "far", MINFER_INT64, "1x1x1", ALL(0x1p32));
    weight(m, "far_row", MINFER_INT64, "1x1", ALL(0x1p32));
    node(m, "y = %s", call);
    output(m, "y");
    feed(m, "x", shape, COUNTING_FROM(1));
    return m;
}

static const struct {
    const char *shape, *call, *error;
} refused[] = {
    {"2", "Gather(x, " WRAPS_TO_1 ")", "out of range"},
    {"2", "Gather(x, -" WRAPS_TO_1 ")", "out of range"},
    {"2", "GatherElements(x, [" WRAPS_TO_1 "])", "out of range"},
    {"2", "ScatterElements(x, [" WRAPS_TO_1 "], [1.0])", "out of range"},
    {"1x2", "NegativeLogLikelihoodLoss(x, [" WRAPS_TO_1 "])", "out of range"},
    {"1x1x1", "MaxUnpool(x, far) kernel_shape=[2]", "outside an output"},
    {"1x1x1x2", "RotaryEmbedding(x, table, table, far_row)", "outside the table"},
    {"1x1x2", "TensorScatter(x, x, [" WRAPS_TO_0 "])", WRAPS_TO_0},
    {"1x2x1", "GroupNormalization(x, ones, ones) num_groups=" WRAPS_TO_1, "groups"},
    {"1x2", "ai.onnx.ml.LinearRegressor(x) coefficients=[1.0,2.0] targets=" WRAPS_TO_1, "rows"},
    {"2", "Reshape(x, [" WRAPS_TO_2 "])", WRAPS_TO_2},
    /* These are valid, and need 16 GiB or more. */
    {"1", "Expand(x, [" WRAPS_TO_2 "])", NULL},
    {"1", "Expand(x, [65536,65537])", NULL},
    {"1", "Tile(x, [" WRAPS_TO_1 "])", NULL},
    {"1", "Pad(x, [0," WRAPS_TO_0 "])", NULL},
    {"1", "Resize(x, , , [" WRAPS_TO_2 "])", NULL},
    {"1", "Range(0, " WRAPS_TO_2 ", 1)", NULL},
    {"1", "OneHot([0], " WRAPS_TO_2 ", ones)", NULL},
    {"1x2x1", "DFT(x, " WRAPS_TO_2 ")", NULL},
    {"1x1x1", "ConvTranspose(x, filter) output_shape=[" WRAPS_TO_1 "]", NULL},
    {"1x1x17", "ConvTranspose(x, filter) strides=[268435456]", NULL},
};

TEST_EACH(a_large_number_is_not_taken_for_a_small_one, MF_COUNT_OF(refused)) {
    const minfer_status status = try_run(model_of(refused[_i].shape, refused[_i].call));
    if (!refused[_i].error)
        ck_assert_msg(status == MINFER_ERROR_MEMORY, "%s: %s", refused[_i].call,
                      minfer_last_error());
    else
        assert_error(status, refused[_i].error);
}

TEST(a_large_number_that_is_valid_keeps_its_meaning) {
    expect(model_of("1", "OneHot([" WRAPS_TO_1 "], 2, [0.0,1.0])"), "y", "1x2", VALUES(0, 0));
    expect(model_of("1", "Range(0, " WRAPS_TO_2 ", " WRAPS_TO_1 ")"), "y", "2",
           VALUES(0, 0x1p32 + 1));
    expect(model_of("1", "ai.onnx.ml.LabelEncoder([1," WRAPS_TO_1
                         "]) keys_int64s=[0,1] values_int64s=[5,6]"),
           "y", "2", VALUES(6, -1));
    expect(model_of("2x2", "EyeLike(x) k=" WRAPS_TO_1), "y", "2x2", VALUES(0, 0, 0, 0));
    expect(model_of("2x2", "Trilu(x, " WRAPS_TO_0 ") upper=0"), "y", "2x2", VALUES(1, 2, 3, 4));
    expect(model_of("3", "Slice(x, [1], [" WRAPS_TO_2 "], [0], [" WRAPS_TO_1 "])"), "y", "1",
           VALUES(2));
    expect(model_of("1", "Pad(x, [-" WRAPS_TO_0 "," WRAPS_TO_0 "])"), "y", "1", VALUES(0));
    expect_item(model_of("3", "SplitToSequence(x, " WRAPS_TO_1 ")"), "y", 0, "3", VALUES(1, 2, 3));
    /* Both channels are neighbours: x / (1 + 4). */
    expect(model_of("1x2x1", "LRN(x) size=" WRAPS_TO_1 " alpha=4294967296.0 beta=1.0 bias=0.0"),
           "y", "1x2x1", VALUES(0.2, 0.4));
}

/* A symbol has 64 bits. If a shape rule lost some, the sum below would stay a step of its own. */
TEST(symbolic_dimensions_pass_through_windows_and_resizing) {
    test_model *m = new_model(19);
    input(m, "x", MINFER_FLOAT32, "Nx4xHxW");
    weight(m, "w", MINFER_FLOAT32, "4x4x3x3", RANDOM);
    node(m, "pooled = MaxPool(x) kernel_shape=[3,3] pads=[1,1,1,1]");
    node(m, "same = Resize(pooled, , [1.0,1.0,1.0,1.0])");
    node(m, "product = Conv(same, w) pads=[1,1,1,1]");
    node(m, "sizes = Shape(product)");
    node(m, "fitted = Reshape(x, sizes)");
    node(m, "y = Add(product, fitted)");
    output(m, "y");
    feed(m, "x", "2x4x5x6", RANDOM);
    expect_same_unoptimized(m);
    ck_assert_uint_eq(count_steps(m, "Add"), 0);
}

TEST(a_limit_on_memory_may_be_beyond_the_address_space) {
    test_model *m = model_of("1", "Neg(x)");
    option(m, "memory", "8G");
    ck_assert_uint_eq(opened_model(m)->budget.limit, sizeof(size_t) > 4 ? 8ULL << 30 : SIZE_MAX);
}

TEST(the_bytes_of_a_tensor_are_counted_when_its_bits_would_overflow) {
    ck_assert_uint_eq(mf_packed_bytes(MINFER_FLOAT32, 1 << 27), 1 << 29);
    ck_assert_uint_eq(mf_packed_bytes(MINFER_INT4, 1 << 30), 1 << 29);
}

TEST(a_buffer_can_grow_up_to_the_limit) {
    mf_buffer buffer = {0};
    assert_ok(mf_buffer_reserve(&buffer, 700 << 20, 0));
    assert_ok(mf_buffer_reserve(&buffer, 800 << 20, 0));
    mf_buffer_release(&buffer);
}
