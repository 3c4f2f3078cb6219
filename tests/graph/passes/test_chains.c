/* Depthwise convolutions that run depth-first with the 1x1 convolutions around them. */
#include "tests/support/model.h"

enum {
    NARROW = 5,
    WIDE = 43,
    /* The wide tensor of a batch of two is then larger than any L2 that counts. */
    HEIGHT = 141,
    WIDTH = 45,
};

typedef struct block {
    bool expands, projects, residual;
    int kernel;
    const char *window;
} block;

static const block blocks[] = {
    {true, true, true, 3, "pads=[1,1,1,1]"},
    {true, true, false, 5, "strides=[2,2] auto_pad=SAME_UPPER"},
    {true, false, false, 3, "dilations=[2,1] pads=[7,0,9,2]"},
    {true, true, false, 1, "strides=[3,1]"},
    {false, true, false, 3, "pads=[1,1,1,1]"},
};

static test_model *build(const block *b, const char *shape) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, shape);
    weight(m, "stem", MINFER_FLOAT32, text("%dx2x1x2", b->expands ? NARROW : WIDE), RANDOM);
    weight(m, "up", MINFER_FLOAT32, text("%dx%dx1x1", WIDE, NARROW), RANDOM);
    weight(m, "each", MINFER_FLOAT32, text("%dx1x%dx%d", WIDE, b->kernel, b->kernel), RANDOM);
    weight(m, "down", MINFER_FLOAT32, text("%dx%dx1x1", NARROW, WIDE), RANDOM);
    weight(m, "wide_bias", MINFER_FLOAT32, text("%d", WIDE), RANDOM);
    weight(m, "narrow_bias", MINFER_FLOAT32, text("%d", NARROW), RANDOM);
    node(m, "a = Conv(x, stem) pads=[0,0,0,1]");
    node(m, b->expands ? "b = Conv(a, up, wide_bias)" : "b = Identity(a)");
    node(m, "c = Relu(b)");
    node(m, "d = Conv(c, each, wide_bias) group=%d %s", WIDE, b->window);
    node(m, "e = HardSwish(d)");
    node(m, b->projects ? "f = Conv(e, down, narrow_bias)" : "f = Identity(e)");
    node(m, b->residual ? "g = Add(f, a)" : "g = Identity(f)");
    node(m, "h = Concat(g, g) axis=1");
    node(m, "y = MaxPool(h) kernel_shape=[1,1]");
    output(m, "y");
    option(m, "threads", "2");
    return m;
}

TEST_EACH(large_blocks_run_as_one_step, MF_COUNT_OF(blocks)) {
    test_model *m = build(&blocks[_i], text("2x2x%dx%d", HEIGHT, WIDTH));
    ck_assert_uint_eq(count_steps(m, "ConvChain"), 1);
    ck_assert_uint_eq(count_steps(m, "Conv"), 1);
    expect_same_everywhere(m);
}

TEST_EACH(a_chain_for_a_dynamic_image_takes_any_size, 3) {
    test_model *m = build(&blocks[_i], "3x2x?x?");
    const char *const shapes[] = {"3x2x1x1", "3x2x5x7", "3x2x9x130"};
    for (size_t i = 0; i < MF_COUNT_OF(shapes); i++) {
        feed(m, "x", shapes[i], RANDOM);
        ck_assert_uint_eq(count_steps(m, "ConvChain"), 1);
        expect_same_unoptimized(m);
    }
}

TEST(small_blocks_stay_apart) {
    ck_assert_uint_eq(count_steps(build(&blocks[0], "1x2x14x14"), "ConvChain"), 0);
}

TEST(a_tensor_with_another_reader_is_kept) {
    test_model *m = build(&blocks[0], text("2x2x%dx%d", HEIGHT, WIDTH));
    output(m, "c, e");
    ck_assert_uint_eq(count_steps(m, "ConvChain"), 0);
}
