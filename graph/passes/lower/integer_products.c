/* Convolutions and matrix products that take their weights, and if they can their input, quantised
 * (ops/quantize/integer.h). They start with a float32 result, so that the later passes can
 * fuse into them as usual; a QuantizeLinear that then still follows goes in last. */
#include "graph/passes/lower/qdq.h"

#include "ops/conv/conv.h"
#include "ops/elementwise/cast.h"
#include "ops/linear/matmul.h"

#include "ops/quantize/blocked_matmul.h"

#include <math.h>

/* Constant quantised values with one scale, one for each output, or one for each block along the
 * inner axis.
 */
typedef struct weights {
    mf_value *quants, *scale, *zero;
    int64_t block_size;
} weights;

static bool has_scale_shape(const mf_value *value, const mf_tensor *shape) {
    return !value || (mf_is_constant(value) && mf_same_shape(&value->tensor, shape));
}

/* It sees through the Cast that lets float32 operators compute a float16 model. */
static bool read_weights(const mf_value *value, int outputs_axis, weights *w) {
    const mf_node *node = value->producer;
    node = node && node->implicit_cast ? node->in[0]->producer : node;
    if (!node || !mf_is_dequantizer(node) || !mf_is_float32(value))
        return false;
    const mf_scale_params *params = node->operation.params;
    *w = (weights){node->in[0], node->in[1], mf_input(node, 2), params->block_size};
    const mf_tensor *quants = &w->quants->tensor;
    if (!mf_is_constant(w->quants) || !mf_is_constant(w->scale) || quants->rank < 2 ||
        !mf_dtype_in(quants->dtype, MF_SMALL_QUANTS) || mf_count(quants) == 0 ||
        !mf_dtype_in(w->scale->tensor.dtype, MF_FLOATS))
        return false;
    if (mf_count(&w->scale->tensor) == 1) {
        w->block_size = 0;
        return !w->zero || (mf_is_constant(w->zero) && mf_count(&w->zero->tensor) == 1);
    }
    const int axis = mf_axis_in(params->axis, quants->rank);
    if (axis != (w->block_size > 0 ? 1 - outputs_axis : outputs_axis))
        return false;
    mf_tensor shape = {.kind = MINFER_TENSOR, .rank = 1, .dims = {quants->dims[axis]}};
    if (w->block_size > 0) {
        mf_copy_shape(&shape, quants);
        shape.dims[axis] =
            (int64_t)mf_divide_up((size_t)quants->dims[axis], mf_narrow(w->block_size));
    }
    return has_scale_shape(w->scale, &shape) && has_scale_shape(w->zero, &shape);
}

static mf_value *scale_of(mf_rewriter *r, const weights *w) {
    if (mf_is_float32(w->scale))
        return w->scale;
    return mf_make(r, &mf_op_cast, MF_INPUTS(w->scale), &(mf_cast_params){MINFER_FLOAT32});
}

static bool suits_integers(const weights *w) {
    return mf_is_bytes(w->quants) && w->block_size == 0;
}

static void replace_with_integer(mf_rewriter *r, const mf_op *op, mf_quantized x,
                                 const weights *w) {
    mf_value *bias = mf_input(r->node, MF_CONV_BIAS);
    mf_replace_node(r, mf_make(r, op,
                               MF_INPUTS(x.quants, x.scale, x.zero, w->quants, scale_of(r, w),
                                         w->zero, NULL, NULL, bias),
                               r->node->operation.params));
}

static bool has_no_zero_point(const weights *w) {
    bool none = true;
    for (size_t i = 0; none && w->zero && i < mf_count(&w->zero->tensor); i++)
        none = ((const char *)w->zero->tensor.data)[i] == 0;
    return none;
}

void mf_convolve_quantized(mf_rewriter *r, mf_node *node) {
    mf_quantized x;
    weights w;
    if (!mf_is(node, &mf_op_fused_conv) || mf_input(node, MF_CONV_SCALE) ||
        mf_input(node, MF_CONV_GATE) || !read_weights(node->in[MF_CONV_WEIGHTS], 0, &w) ||
        !suits_integers(&w))
        return;
    if (mf_read_dequantized(node->in[MF_CONV_X], &x)) {
        replace_with_integer(r, &mf_op_integer_conv, x, &w);
    } else if (w.quants->tensor.dtype == MINFER_INT8 && has_no_zero_point(&w) &&
               mf_is_float32(w.scale) &&
               mf_count(&w.scale->tensor) == (size_t)w.quants->tensor.dims[0]) {
        /* A float32 convolution converts the weights as it packs them, with no copy in between. */
        mf_replace_input(r, node, MF_CONV_SCALE, w.scale);
        mf_replace_input(r, node, MF_CONV_WEIGHTS, w.quants);
    }
}

void mf_multiply_quantized(mf_rewriter *r, mf_node *node) {
    if (!mf_is(node, &mf_op_fused_matmul) || mf_input(node, MF_MATMUL_BIAS) ||
        mf_input(node, MF_MATMUL_SCALE))
        return;
    const mf_matmul_params *params = node->operation.params;
    mf_value *a = node->in[MF_MATMUL_A];
    mf_quantized x;
    weights w;
    if (params->a.rows_first || params->b.rows_first ||
        (params->matrices_only && a->tensor.rank != 2) ||
        !read_weights(node->in[MF_MATMUL_B], !params->b.transposed, &w) ||
        w.quants->tensor.rank != 2)
        return;
    if (suits_integers(&w) && mf_read_dequantized(a, &x))
        replace_with_integer(r, &mf_op_integer_matmul, x, &w);
    /* A device has no such kernel. There, folding widens 8-bit weights, but not narrower ones. */
    else if (!(mf_is_device(&r->compiler->device->device) && mf_is_bytes(w.quants)) &&
             !params->a.transposed && params->alpha == 1 && w.block_size <= INT32_MAX)
        mf_replace_node(
            r, mf_make(r, &mf_op_blocked_matmul, MF_INPUTS(a, w.quants, scale_of(r, &w), w.zero),
                       &(mf_blocked_params){mf_narrow(w.block_size), params->b.transposed}));
}

/* The product, if the value is its unscaled sums and has one reader. */
static const mf_node *product_of_sums(const mf_value *value) {
    const mf_node *product = value->readers == 1 ? value->producer : NULL;
    return mf_is_integer_product(product) && !mf_input(product, MF_INTEGER_X_SCALE) ? product
                                                                                    : NULL;
}

/* A value that broadcasts to the product's result, as a list with one element or one for each
 * channel. Null if it may vary along another axis. */
static mf_value *by_channel(mf_rewriter *r, mf_value *value, const mf_node *product) {
    const mf_tensor *given = &value->tensor, *result = &product->out[0]->tensor;
    const mf_tensor *w = &product->in[MF_INTEGER_W]->tensor;
    const bool convolves = product->operation.op == &mf_op_integer_conv;
    const int rank = convolves ? w->rank : result->rank, axis = convolves ? 1 : rank - 1;
    if (!mf_shape_is_known(given) || !mf_shape_is_known(w) || w->rank < 2 || given->rank > rank)
        return NULL;
    const int64_t channels =
        w->dims[convolves ? 0 : w->rank - 1 - MF_PARAMS(product, mf_matmul_params)->b.transposed];
    for (int i = 0; i < given->rank; i++)
        if (given->dims[i] != 1 && (i + rank - given->rank != axis || given->dims[i] != channels))
            return NULL;
    return mf_make_reshape(r, value, &(mf_tensor){.rank = 1, .dims = {(int64_t)mf_count(given)}},
                           false);
}

/* The product again, with another input `index`. */
static mf_value *product_with(mf_rewriter *r, const mf_node *product, size_t index,
                              mf_value *value) {
    mf_value *in[MF_INTEGER_INPUTS];
    for (size_t i = 0; i < MF_INTEGER_INPUTS; i++)
        in[i] = i == index ? value : mf_input(product, i);
    return mf_make_like(r, product, (mf_values){in, MF_INTEGER_INPUTS});
}

/* Some quantisers add the bias to the sums, as int32 that they may compute at each run. */
void mf_fuse_integer_bias(mf_rewriter *r, mf_node *node) {
    for (size_t side = 0; side < 2 && r->node && mf_is(node, &mf_op_add); side++) {
        const mf_node *product = product_of_sums(node->in[side]);
        mf_value *bias = product && !mf_input(product, MF_INTEGER_BIAS)
                             ? by_channel(r, node->in[1 - side], product)
                             : NULL;
        if (bias)
            mf_replace_node(r, product_with(r, product, MF_INTEGER_BIAS, bias));
    }
}

/* Dynamic quantisation scales the integer sums itself: Cast(product) x (x_scale x w_scale). A
 * constant factor that does not go by channel stays behind. */
void mf_fuse_dynamic_scale(mf_rewriter *r, mf_node *node) {
    for (size_t side = 0; side < 2 && r->node && mf_is(node, &mf_op_mul); side++) {
        const mf_node *cast = mf_single_use_producer(node->in[side], &mf_op_cast);
        const mf_node *product = cast ? product_of_sums(cast->in[0]) : NULL;
        if (!product || !mf_is_float32(node->out[0]))
            continue;
        mf_value *scale = node->in[1 - side], *factor = NULL;
        const mf_node *both = mf_producer(scale, &mf_op_mul);
        if (both && (mf_is_constant(both->in[0]) || mf_is_constant(both->in[1]))) {
            factor = both->in[!mf_is_constant(both->in[0])];
            scale = both->in[mf_is_constant(both->in[0])];
        }
        const mf_tensor *one = &scale->tensor;
        if (one->rank != 0 && (one->rank != 1 || one->dims[0] != 1 || cast->in[0]->tensor.rank < 1))
            continue;
        mf_value *factors = factor ? by_channel(r, factor, product) : NULL;
        mf_value *scaled = product_with(r, product, MF_INTEGER_X_SCALE, scale);
        if (scaled && scaled->producer && factors)
            mf_replace_input(r, scaled->producer, MF_INTEGER_W_SCALE, factors);
        else if (factor)
            scaled = mf_make(r, &mf_op_mul, MF_INPUTS(scaled, factor), NULL);
        mf_replace_node(r, scaled);
    }
}

enum {
    /* With no more output channels, most lanes of the integer microkernel would be idle. */
    FEW_OUTPUTS = 8,
    /* So many products of two differences of bytes add up to less than 2^24. */
    EXACT_TERMS = 256,
};

/* q - zero, as floats. A zero point for each channel goes along axis 0. */
static mf_value *centered(mf_rewriter *r, mf_value *quants, mf_value *zero) {
    mf_value *ones =
        mf_make_floats(r, zero ? zero->tensor.rank : 0, zero ? zero->tensor.dims : NULL, 1);
    return mf_make(r, &mf_op_dequantize_linear, MF_INPUTS(quants, ones, zero),
                   &(mf_scale_params){0});
}

static bool is_short_list(const mf_value *value, size_t count) {
    return !value || (mf_shape_is_known(&value->tensor) && value->tensor.rank <= 1 &&
                      (mf_count(&value->tensor) == 1 || mf_count(&value->tensor) == count));
}

/* In all, or in each group. Depthwise filters have an integer microkernel of their own. */
static bool has_few_outputs(const mf_tensor *filter, size_t groups) {
    const size_t outputs = (size_t)filter->dims[0];
    const bool depthwise = outputs == groups && filter->dims[1] == 1;
    return outputs <= FEW_OUTPUTS || (!depthwise && outputs / groups <= FEW_OUTPUTS / 2 &&
                                      mf_span(filter, 2, filter->rank) > 1);
}

/* Sums of few terms are exact in float32, whose convolution can fill its vectors with pixels. */
void mf_sum_few_channels_as_floats(mf_rewriter *r, mf_node *node) {
    if (!mf_is(node, &mf_op_integer_conv) || mf_input(node, MF_INTEGER_X_SCALE) ||
        mf_input(node, MF_INTEGER_BIAS))
        return;
    mf_value *w = node->in[MF_INTEGER_W], *w_zero = mf_input(node, MF_INTEGER_W_ZERO);
    mf_value *x_zero = mf_input(node, MF_INTEGER_X_ZERO);
    const mf_tensor *filter = &w->tensor;
    if (!mf_is_constant(w) || filter->rank < 3 ||
        !has_few_outputs(filter, MF_PARAMS(node, mf_conv_params)->groups) ||
        mf_span(filter, 1, filter->rank) > EXACT_TERMS || !is_short_list(x_zero, 1) ||
        !is_short_list(w_zero, (size_t)filter->dims[0]))
        return;
    mf_value *x = centered(r, node->in[MF_INTEGER_X], x_zero);
    mf_value *sums =
        mf_make(r, &mf_op_fused_conv, MF_INPUTS(x, centered(r, w, w_zero)), node->operation.params);
    if (sums && sums->producer)
        sums->producer->operation.exact = true;
    mf_replace_node(r, mf_make(r, &mf_op_cast, MF_INPUTS(sums), &(mf_cast_params){MINFER_INT32}));
}

/* A bias that was dequantised from int32, in the units of the sum, goes back to those integers, so
 * that the result is rounded as the operator form's is. Otherwise this gives null. */
static mf_value *whole_bias(mf_rewriter *r, const mf_node *product) {
    const mf_value *bias = mf_input(product, MF_INTEGER_BIAS);
    const mf_value *x_scale = product->in[MF_INTEGER_X_SCALE];
    const mf_value *w_scale = mf_input(product, MF_INTEGER_W_SCALE);
    if (!mf_is_constant(bias) || !mf_is_float32(bias) || !mf_is_constant(x_scale) ||
        !mf_is_constant(w_scale) || mf_count(&x_scale->tensor) != 1 ||
        (product->operation.op == &mf_op_integer_matmul &&
         MF_PARAMS(product, mf_matmul_params)->alpha != 1))
        return NULL;
    const size_t count = mf_count(&bias->tensor), scales = mf_count(&w_scale->tensor);
    int32_t *whole = MF_POOL_NEW(&r->compiler->scratch, int32_t, count);
    if (!whole || (scales != 1 && scales != count))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const double units = mf_read_float(&bias->tensor, i) / mf_read_float(&x_scale->tensor, 0) /
                             mf_read_float(&w_scale->tensor, i % scales);
        /* Three roundings lie in between, and the sum needs room beside the bias. */
        if (!(fabs(units - rint(units)) <= 0x1p-22 * fabs(units) && fabs(units) < 0x1p30))
            return NULL;
        whole[i] = (int32_t)rint(units);
    }
    return mf_make_constant(
        r, &(mf_tensor){.dtype = MINFER_INT32, .rank = 1, .dims = {(int64_t)count}, .data = whole});
}

void mf_fuse_quantizer(mf_rewriter *r, mf_node *node) {
    mf_quantized y;
    if (!mf_read_quantizer(node, &y) || node->in[0]->readers != 1)
        return;
    mf_node *product = node->in[0]->producer;
    if (!mf_is_integer_product(product) || product->operation.residual ||
        (product->operation.activation.kind != MF_UNARY_NONE &&
         product->operation.activation.kind != MF_UNARY_CLAMP))
        return;
    mf_value *bias = whole_bias(r, product);
    if (bias)
        mf_replace_input(r, product, MF_INTEGER_BIAS, bias);
    mf_replace_input(r, product, MF_INTEGER_Y_SCALE, y.scale);
    mf_replace_input(r, product, MF_INTEGER_Y_ZERO, y.zero);
    mf_fuse_into(r, product);
}
