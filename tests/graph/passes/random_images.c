/* The motifs of convolutional networks. */
#include "tests/graph/passes/random_graph.h"

static bool is_image(tensor x) {
    return x.shape.rank == 3 || x.shape.rank == 4;
}

/* The list [value, value, ...], with `count` items. */
static const char *repeated(int value, int count) {
    shape s = {count};
    for (int i = 0; i < count; i++)
        s.dims[i] = value;
    return text("[%s]", dims_text(s, ","));
}

static tensor pad(generator *g, tensor x) {
    shape before = {x.shape.rank}, after = {x.shape.rank};
    for (int axis = one_in(8) ? 1 : 2; axis < x.shape.rank; axis++) {
        before.dims[axis] = pick(0, 2);
        after.dims[axis] = pick(x.shape.dims[axis] > 1 && one_in(4) ? -1 : 0, 2);
        x.shape.dims[axis] += before.dims[axis] + after.dims[axis];
    }
    x.name = emit(g, "Pad(%s, [%s,%s]%s", x.name, dims_text(before, ","), dims_text(after, ","),
                  ONE_OF(")", ")", ", 0.0)", ", 0.5)", ") mode=edge"));
    return x;
}

static const char *filters(generator *g, shape s) {
    const tensor last = g->last_weight;
    if (last.name && memcmp(&last.shape, &s, sizeof s) == 0)
        return last.name;
    const double bound = 2 / sqrt((double)count_of(s) / s.dims[0]);
    g->last_weight = (tensor){constant(g, s, -bound, bound), s};
    return g->last_weight.name;
}

static tensor convolve_plainly(generator *g, tensor x, int channels, int groups, int kernel) {
    const int spatial = x.shape.rank - 2, stride = one_in(5) ? 2 : 1;
    shape weights = x.shape;
    weights.dims[0] = channels;
    weights.dims[1] /= groups;
    x.shape.dims[1] = channels;
    for (int axis = 2; axis < x.shape.rank; axis++) {
        weights.dims[axis] = kernel;
        x.shape.dims[axis] = (x.shape.dims[axis] - 1) / stride + 1;
    }
    const char *bias = one_in(3) ? "" : constant(g, SHAPE(channels), -1, 1);
    const char *pads =
        one_in(6) ? "auto_pad=SAME_UPPER" : text("pads=%s", repeated(kernel / 2, 2 * spatial));
    x.name = emit(g, "Conv(%s, %s, %s) group=%d strides=%s %s", x.name, filters(g, weights), bias,
                  groups, repeated(stride, spatial), pads);
    return x;
}

tensor convolve(generator *g, tensor x) {
    if (!is_image(x))
        return x;
    x = one_in(4) ? pad(g, x) : x;
    const int in = x.shape.dims[1], groups = one_in(4) ? in : in % 2 == 0 && one_in(5) ? 2 : 1;
    const int channels = one_in(3) && groups < 3 ? groups * pick(1, 6) : in;
    return convolve_plainly(g, x, channels, groups, one_in(2) ? 1 : 3);
}

tensor convolve_transposed(generator *g, tensor x) {
    if (x.shape.rank != 4)
        return x;
    const int *d = x.shape.dims, groups = d[1] % 2 == 0 ? pick(1, 2) : 1, each = pick(1, 3);
    const char *bias = one_in(2) ? "" : constant(g, SHAPE(groups * each), -1, 1);
    return (tensor){emit(g, "ConvTranspose(%s, %s, %s) strides=[2,2] group=%d", x.name,
                         constant(g, SHAPE(d[1], each, 2, 2), -0.5, 0.5), bias, groups),
                    SHAPE(d[0], groups * each, 2 * d[2], 2 * d[3])};
}

tensor normalise_batch(generator *g, tensor x) {
    const shape channels = SHAPE(x.shape.dims[1]);
    const char *scale = constant(g, channels, -1.5, 1.5), *bias = constant(g, channels, -1, 1);
    const char *mean = constant(g, channels, -1, 1), *variance = constant(g, channels, 0.5, 2);
    x.name = emit(g, "BatchNormalization(%s, %s, %s, %s, %s) epsilon=0.1", x.name, scale, bias,
                  mean, variance);
    return x;
}

tensor normalise_groups(generator *g, tensor x) {
    if (!is_image(x) || count_of(x.shape) / x.shape.dims[0] % 2 != 0)
        return x;
    const char *grouped = emit(g, "Reshape(%s, [0,2,-1])", x.name);
    const char *scale = constant(g, SHAPE(2), 0.5, 1), *bias = constant(g, SHAPE(2), -1, 1);
    grouped = emit(g, "InstanceNormalization(%s, %s, %s) epsilon=0.1", grouped, scale, bias);
    x.name = emit(g, "Reshape(%s, %s)", grouped, emit(g, "Shape(%s)", x.name));
    return x;
}

tensor pool(generator *g, tensor x) {
    if (!is_image(x))
        return x;
    x = one_in(4) ? pad(g, x) : x;
    const int spatial = x.shape.rank - 2, kernel = one_in(3) ? 1 : 3, stride = pick(1, 2);
    for (int axis = 2; axis < x.shape.rank; axis++)
        x.shape.dims[axis] = (x.shape.dims[axis] - 1) / stride + 1;
    x.name = emit(g, "%s(%s) kernel_shape=%s strides=%s pads=%s", ONE_OF("MaxPool", "AveragePool"),
                  x.name, repeated(kernel, spatial), repeated(stride, spatial),
                  repeated(kernel / 2, 2 * spatial));
    return x;
}

/* Squeeze and excite. */
tensor excite(generator *g, tensor x) {
    if (x.shape.rank != 4)
        return x;
    const int batch = x.shape.dims[0], channels = x.shape.dims[1];
    tensor gate = {NULL, SHAPE(batch, channels, 1, 1)};
    if (one_in(3)) {
        gate.name = emit(g, "ReduceMean(%s) axes=[2,3] keepdims=0", x.name);
        gate = reshape(g, (tensor){gate.name, SHAPE(batch, channels)}, gate.shape);
    } else {
        gate.name = emit(g, ONE_OF("GlobalAveragePool(%s)", "ReduceMean(%s) axes=[-1,-2]"), x.name);
    }
    gate = convolve_plainly(g, gate, one_in(6) ? 1 : channels, 1, 1);
    const char *gated =
        commute(g, "Mul", x.name, emit(g, "%s(%s)", ONE_OF("Sigmoid", "HardSigmoid"), gate.name));
    x.name = one_in(3) ? commute(g, "Add", x.name, gated) : gated;
    return one_in(2) ? convolve(g, x) : x;
}

tensor shuffle(generator *g, tensor x) {
    const int *d = x.shape.dims;
    if (x.shape.rank != 4 || d[1] % 2 != 0)
        return x;
    const tensor grouped = reshape(g, x, SHAPE(d[0], 2, d[1] / 2, d[2], d[3]));
    return reshape(g, permute(g, grouped, one_in(5) ? SHAPE(0, 3, 1, 2, 4) : SHAPE(0, 2, 1, 3, 4)),
                   x.shape);
}

tensor focus(generator *g, tensor x) {
    const int *d = x.shape.dims;
    if (x.shape.rank != 4 || d[2] % 2 != 0 || d[3] % 2 != 0)
        return x;
    const char *parts[4], *end = "9223372036854775807";
    const int order = pick(0, 3);
    for (int i = 0; i < 4; i++) {
        const int corner = one_in(20) ? 0 : i ^ order, row = corner % 2, column = corner / 2;
        if (one_in(2)) {
            parts[i] =
                emit(g, "Slice(%s, [%d,%d], [%s,%s], [2,3], [2,2])", x.name, row, column, end, end);
        } else {
            const char *rows = emit(g, "Slice(%s, [%d], [%d], [2], [2])", x.name, row, d[2]);
            parts[i] = emit(g, "Slice(%s, [%d], [%s], [3], [2])", rows, column, end);
        }
    }
    const char *name =
        emit(g, "Concat(%s, %s, %s, %s) axis=1", parts[0], parts[1], parts[2], parts[3]);
    return convolve_plainly(g, (tensor){name, SHAPE(d[0], 4 * d[1], d[2] / 2, d[3] / 2)},
                            pick(1, 5), 1, one_in(2) ? 1 : 3);
}

tensor upsample(generator *g, tensor x) {
    const int *d = x.shape.dims;
    if (x.shape.rank != 4)
        return x;
    tensor y = {emit(g, "Resize(%s, , [1.0,1,2,1]) mode=%s", x.name, ONE_OF("nearest", "linear")),
                SHAPE(d[0], d[1], 2 * d[2], d[3])};
    if (one_in(2))
        return y;
    const char *fine = emit(g, "Concat(%s, %s) axis=2", x.name, x.name);
    const bool first = one_in(2);
    y.name = emit(g, "Concat(%s, %s) axis=1", first ? y.name : fine, first ? fine : y.name);
    y.shape.dims[1] *= 2;
    return convolve_plainly(g, y, pick(1, 4), 1, one_in(5) ? 3 : 1);
}
