/* The pools, against a plain reference. */
#include "tests/ops/one_node.h"

typedef enum pool_kind {
    MAXIMUM,
    AVERAGE,
    PADDED_AVERAGE,
    L2_NORM,
    POOL_KINDS
} pool_kind;

typedef struct pooling {
    pool_kind kind;
    int axes;
    bool ceil_mode;
    int64_t dims[5], out_dims[5];
    int64_t kernel[3], strides[3], dilations[3], pads[6];
} pooling;

static pooling random_pooling(int number) {
    random_seed((uint64_t)number);
    pooling p = {number % POOL_KINDS, number / POOL_KINDS % 3 + 1, random_int(0, 1)};
    p.out_dims[0] = p.dims[0] = random_int(1, 2);
    p.out_dims[1] = p.dims[1] = random_int(1, 20);
    for (int i = 0; i < p.axes; i++) {
        p.kernel[i] = random_int(1, p.axes == 3 ? 2 : 4);
        p.strides[i] = random_int(1, p.axes == 1 ? 5 : 3);
        p.dilations[i] = random_int(1, 2);
        const int64_t before = p.pads[i] = random_int(0, p.kernel[i] / 2);
        const int64_t after = p.pads[p.axes + i] = random_int(0, p.kernel[i] / 2);
        const int64_t extent = (p.kernel[i] - 1) * p.dilations[i] + 1;
        const int64_t size = p.dims[2 + i] = extent + random_int(0, 300 >> (3 * p.axes - 3));
        const int64_t room = before + size + after - extent + (p.ceil_mode ? p.strides[i] - 1 : 0);
        const int64_t last = room / p.strides[i];
        p.out_dims[2 + i] = last + (last * p.strides[i] < before + size);
    }
    return p;
}

static const char *pool_line(const pooling *p) {
    static const char *const calls[] = {"MaxPool(x)", "AveragePool(x)",
                                        "AveragePool(x) count_include_pad=1", "LpPool(x)"};
    return text("y = %s kernel_shape=%s strides=%s dilations=%s pads=%s ceil_mode=%d",
                calls[p->kind], list_text(p->kernel, p->axes), list_text(p->strides, p->axes),
                list_text(p->dilations, p->axes), list_text(p->pads, 2 * p->axes), p->ceil_mode);
}

/* `place` gets the index of the first largest value. */
static double pool_window(const pooling *p, const double *values, size_t position, double *place) {
    int64_t to[5], tap[3];
    unravel(position, p->out_dims, 2 + p->axes, to);
    double largest = -INFINITY, sum = 0, squares = 0, inside_count = 0, padded_count = 0;
    for (size_t t = 0; t < element_count(p->kernel, p->axes); t++) {
        int64_t from[5] = {to[0], to[1]};
        bool inside = true, padded = true;
        unravel(t, p->kernel, p->axes, tap);
        for (int i = 0; i < p->axes; i++) {
            from[2 + i] = to[2 + i] * p->strides[i] + tap[i] * p->dilations[i] - p->pads[i];
            inside &= from[2 + i] >= 0 && from[2 + i] < p->dims[2 + i];
            padded &= from[2 + i] < p->dims[2 + i] + p->pads[p->axes + i];
        }
        padded_count += padded;
        if (!inside)
            continue;
        const double x = values[ravel(from, p->dims, 2 + p->axes)];
        *place = x > largest ? (double)ravel(from, p->dims, 2 + p->axes) : *place;
        largest = fmax(largest, x);
        sum += x;
        squares += x * x;
        inside_count++;
    }
    return (double[]){largest, sum / inside_count, sum / padded_count, sqrt(squares)}[p->kind];
}

TEST_EACH(pools_match_the_reference_in_both_layouts, 48) {
    const pooling p = random_pooling(_i);
    const int rank = 2 + p.axes;
    const size_t count = element_count(p.dims, rank), results = element_count(p.out_dims, rank);
    const bool bytes = p.kind == MAXIMUM && _i >= 24;
    double *values = random_numbers(count, -1, 1),
           *expected = test_alloc(results, sizeof *expected);
    for (size_t i = 0; bytes && i < count; i++)
        values[i] = round(127 * values[i]);
    for (size_t i = 0; i < results; i++)
        expected[i] = pool_window(&p, values, i, &(double){0});
    const minfer_dtype dtype = bytes ? MINFER_INT8 : _i % 5 == 4 ? MINFER_FLOAT64 : MINFER_FLOAT32;
    test_model *m =
        one_node(22, dtype, shape_text(p.dims, rank), NUMBERS(values, count), pool_line(&p));
    expect(m, "y", shape_text(p.out_dims, rank), NUMBERS(expected, results));
    expect_same_everywhere(m);
    expect_same_in_both_layouts(22, shape_text(p.dims, rank), pool_line(&p), (int)p.dims[1]);
}

/* The values are few, so there are ties, and windows that hold only the lowest byte. */
TEST_EACH(indices_are_those_of_the_first_largest_values, 18) {
    const pooling p = random_pooling(_i * POOL_KINDS);
    const int rank = 2 + p.axes;
    const size_t count = element_count(p.dims, rank), results = element_count(p.out_dims, rank);
    double *values = test_alloc(count, sizeof(double)),
           *largest = test_alloc(results, sizeof(double)),
           *places = test_alloc(results, sizeof(double));
    for (size_t i = 0; i < count; i++)
        values[i] = (double)random_int(0, 2);
    for (size_t i = 0; i < results; i++)
        largest[i] = pool_window(&p, values, i, &places[i]);
    const minfer_dtype dtype =
        (minfer_dtype[]){MINFER_UINT8, MINFER_FLOAT32, MINFER_FLOAT64}[_i / 6];
    test_model *m = one_node(22, dtype, shape_text(p.dims, rank), NUMBERS(values, count),
                             text("y, places%s", pool_line(&p) + strlen("y")));
    output(m, "places");
    expect(m, "y", shape_text(p.out_dims, rank), NUMBERS(largest, results));
    expect(m, "places", shape_text(p.out_dims, rank), NUMBERS(places, results));
    expect_same_everywhere(m);
}

TEST(a_wide_row_is_pooled_in_segments) {
    expect_same_in_both_layouts(22, "1x96x3x150",
                                "y = MaxPool(x) kernel_shape=[3,3] pads=[1,1,1,1]", 96);
}

TEST(same_padding_puts_the_odd_pixel_at_either_end) {
    const char *line = "y = AveragePool(x) kernel_shape=[2] auto_pad=SAME_";
    expect(counting_node(22, "1x1x3", text("%sUPPER", line)), "y", "1x1x3", VALUES(0.5, 1.5, 2));
    expect(counting_node(22, "1x1x3", text("%sLOWER", line)), "y", "1x1x3", VALUES(0, 0.5, 1.5));
}

TEST(pools_write_straight_into_a_concat) {
    test_model *m = new_model(19);
    input(m, "image", MINFER_FLOAT32, "2x3x17x19");
    weight(m, "before", MINFER_FLOAT32, "21x3x1x1", RANDOM);
    weight(m, "after", MINFER_FLOAT32, "16x42x1x1", RANDOM);
    node(m, "x = Conv(image, before)");
    node(m, "a = MaxPool(x) kernel_shape=[5,5] pads=[2,2,2,2]");
    node(m, "b = AveragePool(x) kernel_shape=[3,3] pads=[1,1,1,1]");
    node(m, "joined = Concat(a, b) axis=1");
    node(m, "y = Conv(joined, after)");
    output(m, "y");
    expect_same_everywhere(m);
    ck_assert_uint_eq(count_steps(m, "Concat"), 0);
}

TEST(max_pool_keeps_nan) {
    expect(one_node(22, MINFER_FLOAT32, "1x1x4", VALUES(1, NAN, 2, -INFINITY),
                    "y = MaxPool(x) kernel_shape=[2]"),
           "y", "1x1x3", VALUES(NAN, NAN, 2));
}

TEST(unpooling_puts_each_maximum_back) {
    test_model *m = one_node(22, MINFER_FLOAT32, "1x2x2x2", VALUES(1, 4, 3, 2, 5, 6, 8, 7),
                             "y, i = MaxPool(x) kernel_shape=[2,2]");
    node(m, "v, j = MaxPool(x) kernel_shape=[2,2] storage_order=1");
    node(m, "z = MaxUnpool(y, i) kernel_shape=[2,2]");
    output(m, "i, j, z");
    expect(m, "i", "1x2x1x1", VALUES(1, 6));
    expect(m, "j", "1x2x1x1", VALUES(2, 5));
    expect(m, "z", "1x2x2x2", VALUES(0, 4, 0, 0, 0, 0, 8, 0));
}

TEST(unpooling_takes_more_than_three_axes) {
    test_model *m = one_node(22, MINFER_FLOAT32, "1x1x1x1x1x1", VALUES(5),
                             "y = MaxUnpool(x, at) kernel_shape=[2,1,1,2]");
    weight(m, "at", MINFER_INT64, "1x1x1x1x1x1", VALUES(2));
    expect(m, "y", "1x1x2x1x1x2", VALUES(0, 0, 5, 0));
}

TEST(global_pools_cover_each_channel) {
    expect(counting_node(22, "1x2x2x2", "y = GlobalAveragePool(x)"), "y", "1x2x1x1",
           VALUES(1.5, 5.5));
    expect(counting_node(22, "1x2x2x2", "y = GlobalMaxPool(x)"), "y", "1x2x1x1", VALUES(3, 7));
    expect(counting_node(22, "1x2x3", "y = GlobalLpPool(x) p=3"), "y", "1x2x1", VALUES(cbrt(9), 6));
    expect_same_in_both_layouts(22, "2x70x19x23", "y = GlobalAveragePool(x)", 70);
    expect_same_in_both_layouts(22, "2x17x7x7", "y = GlobalMaxPool(x)", 17);
}

/* The values are ONNX Runtime's. */
TEST(an_input_shorter_than_the_window_leaves_one_clipped_window_or_none) {
    static const char *const pools[] = {"MaxPool", "AveragePool", "LpPool"};
    const double clipped[] = {2, 1, sqrt(5)};
    for (size_t i = 0; i < MF_COUNT_OF(pools); i++) {
        const char *pool = text("y = %s(x) kernel_shape=[4]", pools[i]);
        const char *strided = text("%s strides=[2]", pool);
        expect(counting_node(19, "1x2x3", pool), "y", "1x2x0", EMPTY);
        expect(counting_node(19, "1x1x3", strided), "y", "1x1x1", VALUES(clipped[i]));
        expect(counting_node(19, "1x1x1", text("%s ceil_mode=1", strided)), "y", "1x1x0", EMPTY);
        expect_error(counting_node(19, "1x1x2", pool), "a window of 4 does not fit");
    }
    expect_same_in_both_layouts(19, "1x5x2x9", "y = MaxPool(x) kernel_shape=[3,3] strides=[2,2]",
                                5);
    test_model *conv = counting_node(19, "1x1x3", "y = Conv(x, w)");
    weight(conv, "w", MINFER_FLOAT32, "1x1x4", ALL(1));
    expect_error(conv, "a window of 4 does not fit");
}

static const char *const mistakes[][2] = {
    {"y = MaxPool(x)", "kernel_shape"},
    {"y = MaxPool(x) kernel_shape=[2]", "1 spatial axes"},
    {"y = MaxPool(x) kernel_shape=[6,6]", "does not fit"},
    {"y = AveragePool(x) kernel_shape=[2,2] strides=[1,0]", "strides cannot hold 0"},
    {"y = AveragePool(x) kernel_shape=[2,2] pads=[1,1,1]", "pads has 3 values"},
    {"y = LpPool(x) kernel_shape=[2,2] p=0", "p must"},
    {"y = MaxUnpool(x, [0]) kernel_shape=[2,2]", "indices"},
};

TEST_EACH(mistakes_are_named, MF_COUNT_OF(mistakes)) {
    expect_error(counting_node(22, "1x1x4x4", mistakes[_i][0]), mistakes[_i][1]);
}
