/* Conv and ConvTranspose against their definitions, on every instruction set. */
#include "tests/support/model.h"

enum {
    AXES = 3
};

/* Axes beyond the rank have sizes of 1. */
typedef struct layer {
    bool transposed, constant;
    int rank, batch, groups, inputs, outputs; /* the channels of each group */
    int size[AXES], kernel[AXES], stride[AXES], dilation[AXES], before[AXES], after[AXES];
} layer;

static int between(int low, int high) {
    return (int)random_int(low, high);
}

static int output_size(const layer *l, int axis) {
    const int extent = (l->kernel[axis] - 1) * l->dilation[axis] + 1;
    const int pads = l->before[axis] + l->after[axis];
    return l->transposed ? (l->size[axis] - 1) * l->stride[axis] + extent - pads
                         : (l->size[axis] + pads - extent + l->stride[axis]) / l->stride[axis];
}

static const char *joined(const int *values, int count, const char *separator) {
    const char *list = text("%d", values[0]);
    for (int i = 1; i < count; i++)
        list = text("%s%s%d", list, separator, values[i]);
    return list;
}

static int volume(const int sizes[AXES]) {
    return sizes[0] * sizes[1] * sizes[2];
}

/* The position that a tap of `position` meets on the other side, or -1 in the padding. */
static int partner(const layer *l, int position, int tap, const int own[AXES],
                   const int other[AXES]) {
    int result = 0;
    for (int axis = AXES - 1, step = 1; axis >= 0; step *= other[axis--]) {
        const int at = position % own[axis] * l->stride[axis] +
                       tap % l->kernel[axis] * l->dilation[axis] - l->before[axis];
        if (at < 0 || at >= other[axis])
            return -1;
        result += at * step;
        position /= own[axis];
        tap /= l->kernel[axis];
    }
    return result;
}

/* Adds what one tap carries from an input position to an output position. */
static void add_tap(const layer *l, const float *x, const float *w, double *y, const int sizes[2]) {
    const int taps = volume(l->kernel);
    for (int image = 0; image < l->batch * l->groups; image++) {
        const int group = image % l->groups;
        for (int o = 0; o < l->outputs; o++) {
            for (int i = 0; i < l->inputs; i++) {
                const int pair = l->transposed ? (group * l->inputs + i) * l->outputs + o
                                               : (group * l->outputs + o) * l->inputs + i;
                y[(ptrdiff_t)(image * l->outputs + o) * sizes[1]] +=
                    (double)x[(ptrdiff_t)(image * l->inputs + i) * sizes[0]] *
                    w[(ptrdiff_t)pair * taps];
            }
        }
    }
}

static double *convolve(const layer *l, const int out[AXES], const float *x, const float *w,
                        const float *bias) {
    const int sizes[] = {volume(l->size), volume(out)}, channels = l->groups * l->outputs;
    double *y = test_alloc((size_t)l->batch * (size_t)channels * (size_t)sizes[1], sizeof *y);
    for (int i = 0; i < l->batch * channels * sizes[1]; i++)
        y[i] = bias[i / sizes[1] % channels];
    for (int own = 0; own < sizes[!l->transposed]; own++) {
        for (int tap = 0; tap < volume(l->kernel); tap++) {
            const int other = l->transposed ? partner(l, own, tap, l->size, out)
                                            : partner(l, own, tap, out, l->size);
            if (other >= 0)
                add_tap(l, x + (l->transposed ? own : other), w + tap,
                        y + (l->transposed ? other : own), sizes);
        }
    }
    return y;
}

static test_model *check_layer(layer l) {
    int out[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        if (axis >= l.rank)
            l.size[axis] = l.kernel[axis] = l.stride[axis] = l.dilation[axis] = 1;
        while (output_size(&l, axis) < 1)
            l.size[axis]++;
        out[axis] = output_size(&l, axis);
    }
    const int channels = l.groups * l.outputs;
    const char *x_shape =
        text("%dx%dx%s", l.batch, l.groups * l.inputs, joined(l.size, l.rank, "x"));
    const char *y_shape = text("%dx%dx%s", l.batch, channels, joined(out, l.rank, "x"));
    const char *w_shape = text("%dx%dx%s", l.groups * (l.transposed ? l.inputs : l.outputs),
                               l.transposed ? l.outputs : l.inputs, joined(l.kernel, l.rank, "x"));
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, x_shape);
    if (!l.constant)
        input(m, "w", MINFER_FLOAT32, w_shape);
    const float *w = l.constant ? weight(m, "w", MINFER_FLOAT32, w_shape, RANDOM) : NULL;
    const float *bias = weight(m, "b", MINFER_FLOAT32, text("%d", channels), RANDOM);
    node(m, "sum = %s(x, w, b) group=%d strides=[%s] dilations=[%s] pads=[%s,%s]",
         l.transposed ? "ConvTranspose" : "Conv", l.groups, joined(l.stride, l.rank, ","),
         joined(l.dilation, l.rank, ","), joined(l.before, l.rank, ","),
         joined(l.after, l.rank, ","));
    node(m, "y = LeakyRelu(sum) alpha=0.5");
    output(m, "y");
    const float *x = feed(m, "x", x_shape, RANDOM);
    double *y = convolve(&l, out, x, w ? w : feed(m, "w", w_shape, RANDOM), bias);
    const size_t count = (size_t)l.batch * (size_t)channels * (size_t)volume(out);
    for (size_t i = 0; i < count; i++)
        y[i] = fmax(y[i], y[i] / 2);
    tolerance(m, 1e-4, 2e-5 * sqrt(l.inputs * volume(l.kernel)));
    expect(m, "y", y_shape, NUMBERS(y, count));
    expect_same_everywhere(m);
    return m;
}

static layer random_layer(int row, bool transposed) {
    random_seed((uint64_t)row);
    layer l = {.transposed = transposed,
               .constant = row % 4 != 0,
               .rank = (int[]){1, 2, 2, 2, 3}[row % 5],
               .batch = between(1, 2),
               .groups = row % 3 == 0 ? between(2, 3) : 1,
               .inputs = between(1, 19),
               .outputs = row % 7 == 0 ? between(60, 80) : between(1, 20)};
    for (int axis = 0; axis < l.rank; axis++) {
        l.size[axis] = between(1, (int[]){500, 13, 5}[l.rank - 1] / (transposed ? 2 : 1));
        l.kernel[axis] = between(1, 6 - l.rank);
        l.stride[axis] = between(1, 3);
        l.dilation[axis] = row % 2 ? 1 : between(1, 3);
        l.before[axis] = row % 6 == 1 ? 0 : between(0, 3);
        l.after[axis] = row % 6 == 1 ? 0 : between(0, 3);
    }
    return l;
}

static layer square_layer(int size, int kernel, int stride, int inputs, int outputs) {
    const int pad = kernel / 2;
    return (layer){.constant = true,
                   .rank = 2,
                   .batch = 1,
                   .groups = 1,
                   .inputs = inputs,
                   .outputs = outputs,
                   .size = {size, size + between(0, 2)},
                   .kernel = {kernel, kernel},
                   .stride = {stride, stride},
                   .dilation = {1, 1},
                   .before = {pad, pad},
                   .after = {pad, pad}};
}

TEST_EACH(any_convolution_follows_the_definition, 42) {
    check_layer(random_layer(_i, false));
}

TEST_EACH(any_transposed_convolution_follows_the_definition, 42) {
    check_layer(random_layer(_i, true));
}

TEST_EACH(any_depthwise_convolution_follows_the_definition, 20) {
    layer l = random_layer(_i, false);
    l.groups = between(1, 40);
    l.inputs = l.outputs = 1;
    check_layer(l);
}

TEST_EACH(the_usual_depthwise_filters_follow_the_definition, 36) {
    random_seed((uint64_t)_i);
    layer l = square_layer(between(1, 30), 3 + _i % 3 * 2, 1 + _i / 3 % 2, 1, 1);
    l.groups = between(1, 50);
    l.before[1] = _i % 5 == 0 ? between(0, 8) : l.before[1];
    check_layer(l);
}

TEST_EACH(dilated_depthwise_filters_follow_the_definition, 18) {
    random_seed((uint64_t)_i);
    layer l = square_layer(between(1, 12), 3 + _i % 3 * 2, 1, 1, 1);
    l.rank = _i % 6 == 5 ? 1 : 2;
    l.before[1] = l.after[1] = 0;
    l.groups = between(2, 20);
    l.size[l.rank - 1] = l.rank == 1 ? between(300, 700) : between(10, 50);
    for (int axis = 0; axis < l.rank; axis++) {
        l.dilation[axis] = between(2, 5);
        l.before[axis] = between(0, 20);
        l.after[axis] = between(0, 20);
    }
    check_layer(l);
}

/* With only its centre tap, the filter copies the input, so the sum is twice that. */
TEST(a_dilated_depthwise_filter_adds_its_residual_at_each_pixel) {
    enum {
        CHANNELS = 9,
        COUNT = CHANNELS * 4 * 29
    };
    double taps[CHANNELS * 9] = {0}, y[COUNT];
    for (int channel = 0; channel < CHANNELS; channel++)
        taps[channel * 9 + 4] = 1;
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x9x4x29");
    weight(m, "w", MINFER_FLOAT32, "9x1x3x3", NUMBERS(taps, MF_COUNT_OF(taps)));
    node(m, "a = Conv(x, w) group=9 pads=[1,1,1,1]");
    node(m, "b = Conv(a, w) group=9 dilations=[3,3] pads=[3,3,3,3]");
    node(m, "y = Add(b, a)");
    output(m, "y");
    const float *x = feed(m, "x", "1x9x4x29", RANDOM);
    for (int i = 0; i < COUNT; i++)
        y[i] = 2 * x[i];
    expect(m, "y", "1x9x4x29", NUMBERS(y, COUNT));
    expect_same_everywhere(m);
}

/* Through the portable kernels, whose choice of a form is the same on every machine. */
static bool uses_portable_kernel(test_model *m, const char *kernel) {
    option(m, "isa", "generic");
    option(m, "optimize", "1");
    option(m, "profile", "1");
    assert_ok(try_run(m));
    for (size_t i = 0; i < minfer_step_count(opened_session(m)); i++)
        if (strcmp(minfer_step_kernel(minfer_step_at(opened_session(m), i)), kernel) == 0)
            return true;
    return false;
}

TEST_EACH(each_form_of_winograd_follows_the_definition, 20) {
    const struct {
        int size[2], kernel[2], stride, groups, inputs, outputs;
        const char *form;
    } cases[] = {
        {{19, 16}, {3, 3}, 1, 1, 26, 37, "F(4,3)"},
        {{2, 6}, {3, 3}, 1, 1, 90, 70, "F(2,3)"},
        {{16, 15}, {3, 3}, 1, 3, 16, 20, "F(4,3)"},

        {{6, 10}, {5, 5}, 1, 1, 45, 32, "F(2,5)"},
        {{35, 30}, {7, 7}, 2, 1, 3, 42, "F(3,4)"},
        {{39, 32}, {6, 6}, 2, 1, 4, 16, "F(4,3)"},
        {{1, 90}, {1, 3}, 1, 1, 45, 50, "F(4,3) across"},
        {{80, 1}, {3, 1}, 1, 1, 45, 50, "F(4,3) down"},
        {{5, 12}, {1, 7}, 1, 1, 45, 50, "F(3,4) across"},
        {{12, 5}, {7, 1}, 1, 1, 45, 50, "F(3,4) down"},
    };
    const int row = _i / 2;
    layer l = square_layer(1, 1, cases[row].stride, cases[row].inputs, cases[row].outputs);
    l.groups = cases[row].groups;
    l.batch = 1 + _i % 2;
    for (int axis = 0; axis < 2; axis++) {
        l.size[axis] = cases[row].size[axis];
        l.kernel[axis] = cases[row].kernel[axis];
        l.before[axis] = _i % 2 ? between(0, 7) : l.kernel[axis] / 2;
        l.after[axis] = _i % 2 ? between(0, 4) : l.kernel[axis] / 2;
    }
    test_model *m = check_layer(l);
    if (l.batch == 1)
        ck_assert(uses_portable_kernel(m, text("winograd %s", cases[row].form)));
}

TEST_EACH(dilated_layers_follow_the_definition, 6) {
    layer l = square_layer(20 + _i, 3, 1, 18, 21);
    for (int axis = 0; axis < 2; axis++)
        l.dilation[axis] = l.before[axis] = l.after[axis] =
            (int[]){2, 3, 17}[_i / 2] + _i % 2 * axis;
    l.before[0] += _i % 2 * 20;
    check_layer(l);
}

TEST_EACH(taps_in_the_padding_are_skipped, 18) {
    layer l = random_layer(_i, _i % 3 == 2);
    l.inputs = between(48, 70);
    for (int axis = 0; axis < l.rank; axis++) {
        l.size[axis] = between(1, 10 - 2 * l.rank);
        l.kernel[axis] = between(2, 3);
        l.dilation[axis] = l.transposed ? 1 : between(1, 9);
        l.before[axis] = l.transposed ? between(0, 1) : l.dilation[axis] + between(0, 1);
        l.after[axis] = l.transposed ? 0 : l.dilation[axis];
    }
    check_layer(l);
}

TEST(a_widely_dilated_layer_goes_tap_by_tap) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x64x19x21");
    weight(m, "first", MINFER_FLOAT32, "64x1x3x3", RANDOM);
    weight(m, "w", MINFER_FLOAT32, "70x64x3x3", RANDOM_IN(-0.1, 0.1));
    weight(m, "other", MINFER_FLOAT32, "70x64x1x1", RANDOM_IN(-0.1, 0.1));
    node(m, "image = Conv(x, first) group=64 pads=[1,1,1,1]");
    node(m, "residual = Conv(image, other)");
    node(m, "product = Conv(image, w) dilations=[14,25] pads=[14,25,14,25]");
    node(m, "sum = Add(product, residual)");
    node(m, "y = Relu(sum)");
    output(m, "y");
    expect_same_everywhere(m);
    ck_assert(uses_portable_kernel(m, "direct by taps"));
}

TEST_EACH(layers_of_few_outputs_follow_the_definition, 20) {
    layer l = random_layer(_i, _i % 3 == 2);
    l.outputs = between(1, 4);
    l.size[l.rank - 1] = between(30, _i % 7 == 1 ? 450 : 90);
    l.kernel[l.rank - 1] = between(2, 4);
    l.stride[l.rank - 1] = 1;
    check_layer(l);
}

TEST(a_mask_head_is_planar_and_takes_a_residual) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2x9x7x37");
    weight(m, "first", MINFER_FLOAT32, "9x1x3x3", RANDOM);
    weight(m, "w", MINFER_FLOAT32, "1x9x3x3", RANDOM);
    weight(m, "colours", MINFER_FLOAT32, "3x1x3x3", RANDOM);
    weight(m, "other", MINFER_FLOAT32, "3x9x1x1", RANDOM);
    node(m, "image = Conv(x, first) group=9 pads=[1,1,1,1]");
    node(m, "residual = Conv(image, other)");
    node(m, "mask = Conv(image, w) pads=[1,1,1,1]");
    node(m, "product = Conv(mask, colours) pads=[1,1,1,1]");
    node(m, "sum = Add(product, residual)");
    node(m, "y = Relu(sum)");
    output(m, "y");
    expect_same_everywhere(m);
    ck_assert(uses_portable_kernel(m, "direct planar"));
}

TEST_EACH(a_filter_of_three_axes_takes_winograds_method, 4) {
    random_seed((uint64_t)_i);
    const layer l = {.constant = true,
                     .rank = 3,
                     .batch = 1 + _i % 2,
                     .groups = 1,
                     .inputs = 20,
                     .outputs = 24,
                     .size = {5, 12, 11},
                     .kernel = {3 - _i / 3, 3, 3},
                     .stride = {1 + _i % 2, 1, 1},
                     .dilation = {1 + _i / 2, 1, 1},
                     .before = {_i, 1, 1},
                     .after = {1, 1, 1}};
    ck_assert(uses_portable_kernel(check_layer(l), "winograd F(4,3)"));
}

TEST_EACH(depthwise_filters_of_three_axes_follow_the_definition, 8) {
    random_seed((uint64_t)_i);
    layer l = {.constant = true,
               .rank = 3,
               .batch = 1 + _i % 2,
               .groups = between(1, 40),
               .inputs = 1,
               .outputs = 1};
    for (int axis = 0; axis < AXES; axis++) {
        l.size[axis] = between(1, 4 + 6 * axis);
        l.kernel[axis] = 3;
        l.dilation[axis] = 1;
        l.stride[axis] = _i % 4 == 3 ? 2 : 1;
        l.before[axis] = l.after[axis] = _i == 0 ? 3 : 1;
    }
    check_layer(l);
}

TEST_EACH(small_transposed_groups_share_vectors, 4) {
    layer l = square_layer(7, 3 + _i % 2, 1 + _i % 2, 1 + _i, 1 << _i / 2);
    l.transposed = true;
    l.groups = 12;
    check_layer(l);
}

TEST(a_wide_transposed_layer_follows_the_definition) {
    layer l = square_layer(9, 4, 2, 130, 40);
    l.transposed = true;
    check_layer(l);
}

TEST_EACH(small_groups_share_vectors, 4) {
    layer l = square_layer(16, 3, 1 + _i / 3, 1 + _i, 1 << (1 + _i % 3));
    l.groups = 12;
    check_layer(l);
}

TEST_EACH(stems_follow_the_definition, 12) {
    random_seed((uint64_t)_i);
    check_layer(square_layer(between(20, 70), (int[]){3, 7, 4}[_i % 3], 1 + _i % 4, between(1, 4),
                             between(8, 40)));
}

TEST_EACH(deep_filters_are_summed_in_slices, 2) {
    check_layer(_i ? square_layer(3, 1, 1, 4500, 20) : square_layer(4, 3, 2, 900, 20));
}

TEST(a_row_longer_than_a_band_is_cut) {
    layer l = square_layer(3, 3, 1, 3, 9);
    l.size[1] = 900;
    check_layer(l);
}

TEST_EACH(weights_stored_as_bytes_are_widened_as_they_are_packed, 4) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x24x14x14");
    const int groups = (int[]){1, 1, 12, 24}[_i], kernel = _i == 0 ? 1 : 3;
    weight(m, "codes", MINFER_INT8, text("24x%dx%dx%d", 24 / groups, kernel, kernel),
           RANDOM_IN(-128, 127));
    weight(m, "scales", MINFER_FLOAT32, "24", RANDOM_IN(0.001, 0.01));
    node(m, "w = DequantizeLinear(codes, scales) axis=0");
    node(m, "sum = Conv(x, w) group=%d", groups);
    node(m, "y = Mul(sum, 3.0)");
    output(m, "y");
    expect_same_everywhere(m);
}

/* 1 2 3 under 1 1 1 at stride 2 is 1 1 3 2 5 3 3. */
TEST_EACH(conv_transpose_sizes_its_output, 5) {
    const struct {
        const char *attributes, *shape;
        test_data values;
    } cases[] = {
        {"output_padding=[1]", "1x1x8", VALUES(1, 1, 3, 2, 5, 3, 3, 0)},
        {"auto_pad=SAME_UPPER", "1x1x6", VALUES(1, 1, 3, 2, 5, 3)},
        {"auto_pad=SAME_LOWER", "1x1x6", VALUES(1, 3, 2, 5, 3, 3)},
        {"output_shape=[4]", "1x1x4", VALUES(3, 2, 5, 3)},
        {"output_shape=[1,1,8]", "1x1x8", VALUES(1, 1, 3, 2, 5, 3, 3, 0)},
    };
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x1x3");
    weight(m, "w", MINFER_FLOAT32, "1x1x3", ALL(1));
    node(m, "y = ConvTranspose(x, w) strides=[2] %s", cases[_i].attributes);
    output(m, "y");
    feed(m, "x", "1x1x3", COUNTING_FROM(1));
    expect(m, "y", cases[_i].shape, cases[_i].values);
}

TEST_EACH(weights_that_do_not_fit_are_explained, 2) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x3x8x8");
    weight(m, "w", MINFER_FLOAT32, "4x4x3x3", RANDOM);
    node(m, "y = %s(x, w)", _i ? "ConvTranspose" : "Conv");
    output(m, "y");
    expect_error(m, "the input has 3 channels", "take 4");
}
