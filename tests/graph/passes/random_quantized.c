/* The motifs of quantised networks. Scales are powers of two and weights are small, so the plain
 * run's float32 sums are exact, and round to the same codes as integer ones. */
#include "tests/graph/passes/random_graph.h"

static const char *integers(generator *g, minfer_dtype dtype, shape s, int least, int most) {
    const char *name = text("%s_%d_%s", minfer_dtype_name(dtype), g->names++, dims_text(s, "x"));
    weight(g->model, name, dtype, dims_text(s, "x"), RANDOM_IN(least, most));
    return name;
}

tensor round_to_codes(generator *g, tensor x) {
    if (!g->last_rounding || one_in(2)) {
        const char *zero = one_in(3) ? integers(g, MINFER_INT8, (shape){0}, -20, 20)
                                     : integers(g, MINFER_UINT8, (shape){0}, 100, 140);
        g->last_rounding =
            text("%s, %s", ONE_OF("0.03125", "0.0625", "[0.125]"), one_in(8) ? "" : zero);
    }
    const char *codes = emit(g, "QuantizeLinear(%s, %s)", x.name, g->last_rounding);
    x.name = emit(g, "DequantizeLinear(%s, %s)", codes, g->last_rounding);
    return x;
}

/* With one scale, or one for each index along an axis, which is usually that of the outputs. */
static const char *coded_weights(generator *g, shape s, int outputs_axis) {
    const int axis = one_in(10) ? 1 - outputs_axis : outputs_axis, offset = one_in(3) ? 128 : 0;
    const minfer_dtype dtype = offset ? MINFER_UINT8 : MINFER_INT8;
    const shape each = s.dims[axis] <= 16 && one_in(2) ? SHAPE(s.dims[axis]) : (shape){0};
    const char *scales = "0.0625";
    for (int i = 1; i < count_of(each); i++)
        scales = text("%s,%s", scales, ONE_OF("0.0625", "0.03125"));
    const char *codes = integers(g, dtype, s, offset - 9, offset + 9);
    const char *zeros = offset || one_in(2) ? integers(g, dtype, each, offset - 1, offset + 1) : "";
    return emit(g, "DequantizeLinear(%s, [%s], %s) axis=%d", codes, scales, zeros, axis);
}

static const char *coded_bias(generator *g, int count) {
    return one_in(3) ? ""
                     : emit(g, "DequantizeLinear(%s, 0.00390625)",
                            integers(g, MINFER_INT32, SHAPE(count), -99, 99));
}

/* No dense filter is 3x3, since Winograd's sums are not exact. */
tensor convolve_codes(generator *g, tensor x) {
    if (x.shape.rank != 4)
        return x;
    const int in = x.shape.dims[1], groups = one_in(3) ? in : 1, kernel = one_in(2) ? 1 : 3;
    const int out = x.shape.dims[1] = groups > 1 || one_in(2) ? in : pick(1, 6);
    const char *weights =
        coded_weights(g, SHAPE(out, in / groups, kernel, groups > 1 ? kernel : pick(1, 2)), 0);
    x.name = emit(g, "Conv(%s, %s, %s) group=%d auto_pad=SAME_UPPER", x.name, weights,
                  coded_bias(g, out), groups);
    return x;
}

tensor multiply_codes(generator *g, tensor x) {
    const int depth = x.shape.dims[x.shape.rank - 1];
    const int columns = x.shape.dims[x.shape.rank - 1] = one_in(2) ? depth : pick(1, 9);
    if (x.shape.rank == 2) {
        const char *weights = coded_weights(g, SHAPE(columns, depth), 0);
        x.name = emit(g, "Gemm(%s, %s, %s) transB=1", x.name, weights, coded_bias(g, columns));
    } else {
        x.name = emit(g, "MatMul(%s, %s)", x.name, coded_weights(g, SHAPE(depth, columns), 1));
    }
    return x;
}

tensor map_codes(generator *g, tensor x) {
    const char *in = x.name;
    x.name = emit(g,
                  ONE_OF("Relu(%s)", "Clip(%s, -0.5, 2.0)", "LeakyRelu(%s) alpha=0.25", "Abs(%s)",
                         "Add(%s, 0.5)", "Mul(%s, -2.0)"),
                  in);
    if (one_in(3))
        x.name = commute(g, "Mul", in, round_to_codes(g, x).name);
    return x;
}

tensor slide_over_codes(generator *g, tensor x) {
    int *d = x.shape.dims;
    if (x.shape.rank != 4 || d[2] < 2)
        return x;
    if (one_in(2)) {
        x.name = emit(g, "%s(%s) kernel_shape=[2,1]", ONE_OF("MaxPool", "AveragePool"), x.name);
        d[2]--;
    } else if (one_in(2)) {
        x.name =
            emit(g, "Pad(%s, [0,0,1,0,0,0,0,0]%s", x.name, ONE_OF(")", ", 0.5)", ") mode=edge"));
        d[2]++;
    } else {
        x.name = emit(g, "Resize(%s, , [1.0,1,2,1]) mode=%s", x.name, ONE_OF("nearest", "linear"));
        d[2] *= 2;
    }
    return x;
}
