/* The 8-bit convolutions and matrix products, against plain sums, on every instruction set. */
#include "tests/support/model.h"

static minfer_dtype byte_type(int bit) {
    return bit ? MINFER_INT8 : MINFER_UINT8;
}

static test_data any_quants(minfer_dtype dtype) {
    return dtype == MINFER_INT8 ? RANDOM_IN(-128, 127) : RANDOM_IN(0, 255);
}

typedef struct quants {
    const void *data;
    minfer_dtype dtype;
} quants;

static int quant(quants from, size_t index) {
    return from.dtype == MINFER_INT8 ? ((const int8_t *)from.data)[index]
                                     : ((const uint8_t *)from.data)[index];
}

/* Random bytes: a weight, or an input that is fed once the model is whole. */
static quants add_quants(test_model *m, const char *name, minfer_dtype dtype, const char *shape,
                         bool constant) {
    if (constant)
        return (quants){weight(m, name, dtype, shape, any_quants(dtype)), dtype};
    input(m, name, dtype, shape);
    return (quants){feed(m, name, shape, any_quants(dtype)), dtype};
}

static double requantize(int sum, float scale, quants zero) {
    const double low = zero.dtype == MINFER_INT8 ? -128 : 0;
    return fmin(fmax(rintf((float)sum * scale) + (float)quant(zero, 0), low), low + 255);
}

typedef struct conv_case {
    int groups, inputs, outputs; /* the channels of each group */
    int height, width, kernel, stride, dilation, pad;
} conv_case;

static const conv_case convs[] = {
    {1, 3, 20, 9, 11, 3, 2, 1, 1},
    {1, 24, 70, 5, 7, 1, 1, 1, 0},
    {2, 5, 3, 6, 6, 3, 1, 2, 2},
    {1, 16, 16, 8, 8, 3, 1, 1, 0},
    {3, 1, 2, 4, 5, 2, 1, 1, 1},
    {72, 1, 1, 7, 6, 3, 1, 1, 1},
    {32, 1, 1, 9, 9, 3, 2, 1, 1},
    {5, 1, 1, 8, 9, 5, 2, 2, 4},
    {2, 1, 1, 2, 530, 2, 1, 1, 1},
    {8, 4, 4, 7, 6, 3, 1, 2, 1},
    {6, 1, 2, 5, 5, 3, 1, 1, 1},
    {1, 2, 4, 9, 40, 3, 2, 1, 1},
    {1, 132, 9, 4, 5, 1, 1, 1, 0},
    /* Without VNNI, these three have a widened input, and the rest take Winograd's method. */
    {1, 3, 70, 8, 35, 7, 2, 1, 3},
    {1, 7, 9, 3, 300, 1, 1, 1, 0},
    {1, 1, 33, 21, 20, 3, 3, 1, 2},
    {1, 33, 70, 9, 9, 3, 1, 1, 1},
    {1, 32, 5, 4, 65, 3, 1, 1, 0},
    {1, 35, 18, 13, 12, 3, 1, 1, 2},
};

static int output_size(const conv_case *c, int size) {
    return (size + 2 * c->pad - (c->kernel - 1) * c->dilation - 1) / c->stride + 1;
}

/* Element `index` of the output, for x, x_zero, w and w_zero. */
static int convolve(const conv_case *c, const quants in[4], int index) {
    const int height = output_size(c, c->height), width = output_size(c, c->width);
    const int plane = index / width / height, channel = plane % (c->groups * c->outputs);
    const int taps = c->kernel * c->kernel, depth = c->inputs * taps;
    int sum = 0;
    for (int i = 0; i < depth; i++) {
        const int y =
            index / width % height * c->stride + i % taps / c->kernel * c->dilation - c->pad;
        const int x = index % width * c->stride + i % c->kernel * c->dilation - c->pad;
        const int source =
            ((plane / c->outputs * c->inputs + i / taps) * c->height + y) * c->width + x;
        const int tap = channel * depth + i;
        if (y >= 0 && y < c->height && x >= 0 && x < c->width)
            sum += (quant(in[0], (size_t)source) - quant(in[1], 0)) *
                   (quant(in[2], (size_t)tap) - quant(in[3], (size_t)channel));
    }
    return sum;
}

TEST_EACH(convolutions_are_exact, 4 * MF_COUNT_OF(convs)) {
    const conv_case *c = &convs[_i / 4];
    const minfer_dtype x_type = byte_type(_i & 1), w_type = byte_type(_i & 2);
    const int channels = c->groups * c->outputs;
    const int pixels = output_size(c, c->height) * output_size(c, c->width);
    const char *each = text("%d", channels);
    test_model *m = new_model(17);
    const quants in[] = {
        add_quants(m, "x", x_type, text("2x%dx%dx%d", c->groups * c->inputs, c->height, c->width),
                   false),
        add_quants(m, "xz", x_type, "", _i % 3),
        add_quants(m, "w", w_type, text("%dx%dx%dx%d", channels, c->inputs, c->kernel, c->kernel),
                   _i % 5),
        add_quants(m, "wz", w_type, each, true)};
    const quants y_zero = add_quants(m, "yz", x_type, "", true);
    const float *scales = weight(m, "ws", MINFER_FLOAT32, each, RANDOM_IN(0.002, 0.02));
    const int32_t *bias = weight(m, "b", MINFER_INT32, each, RANDOM_IN(-9000, 9000));
    const char *window =
        text("group=%d strides=[%d,%d] dilations=[%d,%d] pads=[%d,%d,%d,%d]", c->groups, c->stride,
             c->stride, c->dilation, c->dilation, c->pad, c->pad, c->pad, c->pad);
    node(m, "sums = ConvInteger(x, w, xz, wz) %s", window);
    node(m, "y = QLinearConv(x, 0.25, xz, w, ws, wz, 3.0, yz, b) %s", window);
    output(m, "sums, y");

    const size_t count = (size_t)2 * (size_t)channels * (size_t)pixels;
    double *sums = test_alloc(2 * count, sizeof *sums), *y = sums + count;
    for (int i = 0; i < (int)count; i++) {
        const int channel = i / pixels % channels, sum = convolve(c, in, i);
        sums[i] = sum;
        y[i] = requantize(sum + bias[channel], 0.25F * scales[channel] / 3, y_zero);
    }
    const char *shape =
        text("2x%dx%dx%d", channels, output_size(c, c->height), output_size(c, c->width));
    expect(m, "sums", shape, NUMBERS(sums, count));
    expect(m, "y", shape, NUMBERS(y, count));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* With VNNI, symmetric weights go from uint8 to uint8 in registers. These cover its tiles of every
 * width and height, with and without a clamp and a float bias, and a scale too large for it. */
TEST_EACH(symmetric_layers_are_exact, 14) {
    static const int outputs[] = {7, 16, 24, 48, 64, 100, 129};
    const int kernel = _i % 3 == 0 ? 3 : 1, channels = outputs[_i / 2], pixels = 5 * (_i + 1);
    const conv_case c = {1, 12, channels, 5, _i + 1, kernel, 1, 1, kernel / 2};
    const float scale = _i == 8 ? 0x1p20F : 0x1p-8F, limit = _i % 2 ? 40 : 255;
    test_model *m = new_model(17);
    const quants in[] = {
        add_quants(m, "x", MINFER_UINT8, text("1x12x5x%d", c.width), false),
        {weight(m, "z", MINFER_UINT8, "", ALL(110)), MINFER_UINT8},
        add_quants(m, "w", MINFER_INT8, text("%dx12x%dx%d", channels, kernel, kernel), true),
        {test_alloc((size_t)channels, 1), MINFER_INT8}};
    node(m, "real_x = DequantizeLinear(x, 1.0, z)");
    node(m, "real_w = DequantizeLinear(w, %.9f)", scale);
    const float *bias = weight(m, "b", MINFER_FLOAT32, text("%d", channels),
                               _i % 4 == 1 || _i % 4 == 2 ? RANDOM_IN(-9, 9) : ALL(0));
    node(m, "real = Conv(real_x, real_w, b) auto_pad=SAME_UPPER");
    node(m, "clipped = Clip(real, %f, %f)", -limit, limit);
    node(m, "y = QuantizeLinear(clipped, 1.0, z)");
    output(m, "y");
    const size_t count = (size_t)channels * (size_t)pixels;
    double *y = test_alloc(count, sizeof *y);
    for (int i = 0; i < (int)count; i++) {
        const float real = (float)convolve(&c, in, i) * scale + bias[i / pixels];
        y[i] = fmin(fmax(110 + rintf(fminf(fmaxf(real, -limit), limit)), 0), 255);
    }
    expect(m, "y", text("1x%dx5x%d", channels, c.width), NUMBERS(y, count));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* VNNI leaves out a filter's first or last row where a tile's input for it is all zeros: in the
 * padding, or in an image whose only other byte is this one. */
TEST_EACH(rows_of_zeros_add_nothing, 4) {
    const conv_case c = {1, 32, 80, 7, 7, 3, 1, 1, 1};
    uint8_t x[32 * 49] = {0};
    for (size_t i = 0; i < sizeof x; i++)
        x[i] = (uint8_t)(_i == 0 || i == sizeof x - 1 - 23 * (size_t)(_i - 1) ? random_int(1, 255)
                                                                              : 0);
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, "1x32x7x7");
    const quants zeros = {test_alloc(80, 1), MINFER_UINT8};
    const quants in[] = {
        {x, MINFER_UINT8}, zeros, add_quants(m, "w", MINFER_INT8, "80x32x3x3", true), zeros};
    const quants y_zero = {weight(m, "yz", MINFER_UINT8, "", ALL(128)), MINFER_UINT8};
    weight(m, "xz", MINFER_UINT8, "", ALL(0));
    weight(m, "wz", MINFER_INT8, "", ALL(0));
    const float divisor = _i == 0 ? 4096 : 128;
    node(m, "y = QLinearConv(x, 1.0, xz, w, 1.0, wz, %f, yz) pads=[1,1,1,1]", divisor);
    output(m, "y");
    feed(m, "x", "1x32x7x7", RAW(x));
    double y[80 * 49];
    for (int i = 0; i < 80 * 49; i++)
        y[i] = requantize(convolve(&c, in, i), 1 / divisor, y_zero);
    expect(m, "y", "1x80x7x7", NUMBERS(y, MF_COUNT_OF(y)));
    expect_same_everywhere(m);
}

/* The sums are small enough for the float convolution to be exact. */
TEST_EACH(depthwise_volumes_are_exact, 4) {
    const char *window = _i & 1 ? "group=20 strides=[2,1,2] pads=[1,0,1,2,1,0]"
                                : "group=20 dilations=[2,1,1] pads=[2,1,1,2,1,1]";
    test_model *m = new_model(17);
    add_quants(m, "x", byte_type(_i & 2), "2x20x5x7x6", false);
    add_quants(m, "xz", byte_type(_i & 2), "", true);
    add_quants(m, "w", MINFER_UINT8, "20x1x3x2x3", true);
    add_quants(m, "wz", MINFER_UINT8, "", true);
    node(m, "sums = ConvInteger(x, w, xz, wz) %s", window);
    node(m, "real_x = DequantizeLinear(x, 1.0, xz)");
    node(m, "real_w = DequantizeLinear(w, 1.0, wz)");
    node(m, "signed_x = Neg(real_x)");
    node(m, "real = Conv(signed_x, real_w) %s", window);
    node(m, "whole = Cast(real) to=6");
    node(m, "differences = Add(sums, whole)");
    node(m, "y = ReduceL1(differences) keepdims=0");
    output(m, "y");
    expect(m, "y", "", ALL(0));
    expect_same_everywhere(m);
}

/* VNNI has a faster way for each 64 channels whose weights, less their zero point, fit in a byte.
 * In the second and third 64, one weight is just too large and just too small. */
TEST_EACH(depthwise_weights_at_a_bytes_edge_are_exact, 8) {
    const int kernel = _i + 1, taps = kernel * kernel;
    const conv_case c = {200, 1, 1, 9, 8, kernel, 1 + _i % 2, 1, 1};
    const int pixels = output_size(&c, c.height) * output_size(&c, c.width);
    int8_t *weights = test_alloc(200, (size_t)taps), zeros[200] = {[70] = -1, [191] = 1};
    for (int i = 0; i < 200 * taps; i++)
        weights[i] = (int8_t)(zeros[i / taps] ? 0 : random_int(-128, 127));
    weights[(ptrdiff_t)70 * taps] = 127;
    weights[192 * taps - 1] = -128;
    test_model *m = new_model(17);
    const quants in[] = {add_quants(m, "x", MINFER_UINT8, "1x200x9x8", false),
                         add_quants(m, "z", MINFER_UINT8, "", true),
                         {weights, MINFER_INT8},
                         {zeros, MINFER_INT8}};
    weight(m, "w", MINFER_INT8, text("200x1x%dx%d", kernel, kernel), RAW(weights));
    weight(m, "wz", MINFER_INT8, "200", RAW(zeros));
    node(m, "y = QLinearConv(x, 1.0, z, w, 1.0, wz, 512.0, z) %s",
         text("group=200 strides=[%d,%d] pads=[1,1,1,1]", c.stride, c.stride));
    output(m, "y");

    double *y = test_alloc(200 * (size_t)pixels, sizeof *y);
    for (int i = 0; i < 200 * pixels; i++)
        y[i] = requantize(convolve(&c, in, i), 1.0F / 512, in[1]);
    expect(m, "y", text("1x200x%dx%d", output_size(&c, c.height), output_size(&c, c.width)),
           NUMBERS(y, 200 * (size_t)pixels));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

static const struct {
    size_t m, k, n;
    bool batched; /* B has a matrix for each of A's */
} products[] = {{1, 64, 70}, {37, 19, 33},  {5, 6, 3, true},      {70, 130, 17, true},
                {3, 0, 2},   {3, 301, 108}, {70, 260, 130, true}, {500, 3, 3}};

TEST_EACH(matrix_products_are_exact, 4 * MF_COUNT_OF(products)) {
    const size_t rows = products[_i / 4].m, k = products[_i / 4].k, n = products[_i / 4].n;
    const bool batched = products[_i / 4].batched, by_row = _i % 3 == 0 && k > 0;
    const minfer_dtype a_type = byte_type(_i & 1), b_type = byte_type(_i & 2);
    test_model *m = new_model(17);
    const quants a = add_quants(m, "a", a_type, text("2x%zux%zu", rows, k), false);
    const quants a_zero = add_quants(m, "az", a_type, by_row ? text("2x%zux1", rows) : "", true);
    const quants b = add_quants(m, "b", b_type, text("%dx%zux%zu", 1 + batched, k, n), _i % 5);
    const quants b_zero = add_quants(m, "bz", b_type, text("%dx1x%zu", 1 + batched, n), true);
    const quants y_zero = add_quants(m, "yz", b_type, "1", true);
    node(m, "sums = MatMulInteger(a, b, az, bz)");
    node(m, "y = QLinearMatMul(a, 0.125, az, b, 0.03, bz, 5.0, yz)");
    output(m, "sums, y");

    const size_t count = 2 * rows * n;
    double *sums = test_alloc(2 * count, sizeof *sums), *y = sums + count;
    for (size_t at = 0; at < count; at++) {
        const size_t row = at / n, matrix = batched ? row / rows : 0;
        int sum = 0;
        for (size_t i = 0; i < k; i++)
            sum += (quant(a, row * k + i) - quant(a_zero, by_row ? row : 0)) *
                   (quant(b, (matrix * k + i) * n + at % n) - quant(b_zero, matrix * n + at % n));
        sums[at] = sum;
        y[at] = requantize(sum, 0.125F * 0.03F / 5, y_zero);
    }
    expect(m, "sums", text("2x%zux%zu", rows, n), NUMBERS(sums, count));
    expect(m, "y", text("2x%zux%zu", rows, n), NUMBERS(y, count));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

TEST(extreme_quants_do_not_saturate) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, "1x64x3x3");
    weight(m, "dense", MINFER_INT8, "1x64x3x3", ALL(-128));
    weight(m, "each", MINFER_INT8, "64x1x3x3", ALL(-128));
    weight(m, "top", MINFER_INT8, "", ALL(127));
    node(m, "y = ConvInteger(x, dense)");
    node(m, "z = ConvInteger(x, each, , top) group=64");
    output(m, "y, z");
    feed(m, "x", "1x64x3x3", ALL(255));
    expect(m, "y", "1x1x1x1", ALL(576 * 255 * -128));
    expect(m, "z", "1x64x1x1", ALL(9 * 255 * -255));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* Winograd's method gives four times each sum. With 917 channels that just fits in int32. */
TEST_EACH(the_largest_sums_of_3x3_filters_are_exact, 2) {
    const int channels = 917 + _i;
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, text("1x%dx9x9", channels));
    weight(m, "w", MINFER_INT8, text("2x%dx3x3", channels), ALL(-128));
    weight(m, "top", MINFER_INT8, "", ALL(127));
    node(m, "y = ConvInteger(x, w, , top)");
    output(m, "y");
    feed(m, "x", text("1x%dx9x9", channels), ALL(255));
    expect(m, "y", "1x2x7x7", ALL(9.0 * channels * 255 * -255));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* Without VNNI, the microkernel sums in 16 bits where the bytes lie close to a centre. These lie as
 * far from one as still lets it, with a few outliers, and the weights are mostly at their extremes.
 */
static const struct crowd {
    int center, below, above;
} crowds[] = {{0, 0, 46},    {0, 0, 88},    {9, 9, 40},    {70, 44, 44},
              {128, 46, 46}, {150, 10, 10}, {235, 20, 20}, {128, 128, 127}};

static uint8_t *crowded_quants(struct crowd crowd, size_t count) {
    uint8_t *bytes = test_alloc(count, 1);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(random_int(0, 299) == 0
                                 ? random_int(0, 255)
                                 : crowd.center + random_int(-crowd.below, crowd.above));
    return bytes;
}

/* A row for each output channel. */
static int8_t *extreme_weights(size_t rows, size_t depth) {
    int8_t *weights = test_alloc(rows, depth);
    for (size_t i = 0; i < rows * depth; i++) {
        const int kinds[] = {-128, 127, random_int(0, 1) ? -128 : 127, (int)random_int(-128, 127)};
        weights[i] = (int8_t)kinds[i / depth % 4];
    }
    return weights;
}

TEST_EACH(crowded_quants_multiply_exactly, sizeof crowds / sizeof *crowds) {
    test_model *m = new_model(17);
    input(m, "a", MINFER_UINT8, "43x300");
    weight(m, "b", MINFER_INT8, "83x300", RAW(extreme_weights(83, 300)));
    node(m, "columns = Transpose(b)");
    node(m, "y = MatMulInteger(a, columns)");
    output(m, "y");
    feed(m, "a", "43x300", RAW(crowded_quants(crowds[_i], (size_t)43 * 300)));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* The blocks of these filters end in the middle of a run. */
TEST_EACH(crowded_quants_convolve_exactly, sizeof crowds / sizeof *crowds) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, "1x36x7x9");
    input(m, "photo", MINFER_UINT8, "1x3x5x37");
    weight(m, "zero", MINFER_UINT8, "", ALL(crowds[_i].center));
    weight(m, "w", MINFER_INT8, "88x36x3x3", RAW(extreme_weights(88, 324)));
    weight(m, "stem", MINFER_INT8, "8x3x3x3", RAW(extreme_weights(8, 27)));
    node(m, "y = ConvInteger(x, w, zero) pads=[1,1,1,1]");
    node(m, "z = ConvInteger(photo, stem, zero) pads=[1,1,1,1] dilations=[1,2]");
    output(m, "y, z");
    feed(m, "x", "1x36x7x9", RAW(crowded_quants(crowds[_i], (size_t)36 * 7 * 9)));
    feed(m, "photo", "1x3x5x37", RAW(crowded_quants(crowds[_i], (size_t)3 * 5 * 37)));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* Eight bytes that are each 32 below the centre, times -128, come to one more than 16 bits hold. */
TEST(a_sum_just_past_16_bits_is_exact) {
    uint8_t a[16][16];
    memset(a, 128, sizeof a);
    memset(a[0], 96, sizeof a[0]);
    test_model *m = new_model(17);
    input(m, "a", MINFER_UINT8, "16x16");
    weight(m, "b", MINFER_INT8, "16x16", ALL(-128));
    weight(m, "zero", MINFER_UINT8, "", ALL(128));
    node(m, "all = MatMulInteger(a, b, zero)");
    node(m, "y = ReduceMax(all) keepdims=0");
    output(m, "y");
    feed(m, "a", "16x16", RAW(a));
    expect(m, "y", "", ALL(16 * -32 * -128));
    tolerance(m, 0, 0);
    expect_same_everywhere(m);
}

/* A bias that was added as a float would round a few of this many results the other way. */
TEST(the_qdq_form_has_the_bits_of_the_operator_form) {
    test_model *m = new_model(17);
    add_quants(m, "x", MINFER_UINT8, "1x8x128x128", false);
    add_quants(m, "w", MINFER_INT8, "64x8x1x1", true);
    weight(m, "zero", MINFER_UINT8, "", ALL(128));
    weight(m, "none", MINFER_INT8, "", ALL(0));
    weight(m, "b", MINFER_INT32, "64", RANDOM_IN(-40000, 40000));
    weight(m, "ws", MINFER_FLOAT32, "64", RANDOM_IN(0.005, 0.01));
    node(m, "expected = QLinearConv(x, 0.3, zero, w, ws, none, 0.7, zero, b)");
    node(m, "bs = Mul(ws, 0.3)");
    node(m, "real_x = DequantizeLinear(x, 0.3, zero)");
    node(m, "real_w = DequantizeLinear(w, ws) axis=0");
    node(m, "real_b = DequantizeLinear(b, bs) axis=0");
    node(m, "real = Conv(real_x, real_w, real_b)");
    node(m, "y = QuantizeLinear(real, 0.7, zero)");
    output(m, "y, expected");
    const minfer_value *y = result(m, "y");
    ck_assert(memcmp(minfer_value_data(y), minfer_value_data(result(m, "expected")),
                     minfer_value_bytes(y)) == 0);
}

TEST(qgemm_transposes_scales_and_adds) {
    test_model *m = new_model(17);
    input(m, "a", MINFER_UINT8, "3x2");
    weight(m, "b", MINFER_INT8, "2x3", VALUES(1, 0, -1, 2, 2, 2));
    weight(m, "one", MINFER_UINT8, "", ALL(1));
    weight(m, "row", MINFER_INT32, "2", VALUES(10, 20));
    weight(m, "column", MINFER_INT32, "2x1", VALUES(10, 20));
    node(m,
         "y = com.microsoft.QGemm(a, 0.5, one, b, [1.0,2.0], , row) transA=1 transB=1 alpha=4.0");
    node(m, "z = com.microsoft.QGemm(a, 0.5, one, b, [1.0,2.0], , column, 2.0, one) transA=1 "
            "transB=1 alpha=4.0");
    output(m, "y, z");
    feed(m, "a", "3x2", VALUES(1, 2, 3, 4, 5, 6));
    expect(m, "y", "2x2", VALUES(12, 128, 12, 152));
    expect(m, "z", "2x2", VALUES(7, 45, 17, 77));
}

TEST(dynamic_products_give_floats) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2x2");
    weight(m, "w", MINFER_INT8, "2x2", VALUES(1, 2, 3, -4));
    node(m, "y = com.microsoft.DynamicQuantizeMatMul(x, w, [0.5,2.0], , [100.0,200.0])");
    node(m, "q, scale, zero = DynamicQuantizeLinear(x)");
    node(m, "p = com.microsoft.MatMulIntegerToFloat(q, w, scale, [0.5,2.0], zero)");
    node(m, "z = Relu(p)");
    output(m, "y, z");
    feed(m, "x", "2x2", VALUES(-10, 500, 4, 2));
    expect(m, "y", "2x2", VALUES(845, -3840, 105, 200));
    expect(m, "z", "2x2", VALUES(745, 0, 5, 0));
}

TEST(scales_that_do_not_fit_are_named) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, "1x1x2x2");
    weight(m, "w", MINFER_UINT8, "3x1x1x1", ALL(1));
    weight(m, "z", MINFER_UINT8, "", ALL(0));
    node(m, "y = QLinearConv(x, 1.0, z, w, [1.0,2.0], z, 1.0, z)");
    output(m, "y");
    expect_error(m, "weights' scale has the shape 2", "one value or 3");
}
