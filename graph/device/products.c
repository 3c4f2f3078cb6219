/* The translators of convolutions, matrix products and attention, and of the pools, which share the
 * convolution's window. */
#include "graph/device/translate.h"

#include "ops/attention/fused.h"
#include "ops/conv/conv.h"
#include "ops/linear/matmul.h"
#include "ops/pool/pool.h"

#include <string.h>

enum {
    /* A pool's kernel visits every tap, also in the padding. A file can make both enormous. */
    MOST_POOLED_TAPS = 1 << 16
};

/* ---- The epilogue ---- */

/* Where a product writes, and what is left to do after it. */
typedef struct product_output {
    mf_device_tensor result; /* before the residual */
    bool deferred;           /* the residual broadcasts, so a map adds it afterwards */
} product_output;

static product_output place_result(mf_translation *t, const mf_tensor *result) {
    const size_t residual = t->step->operation->residual;
    if (residual && !mf_same_shape(t->step->in[residual], result))
        return (product_output){{mf_take_scratch(t, mf_count(result)), result}, true};
    t->step->in_place_inputs = residual ? MF_INPUT(residual) : 0;
    return (product_output){{mf_output_address(t, 0), result}, false};
}

/* Gives the residual and the activation to a product, whose residual has its output's strides. */
static void add_epilogue(mf_translation *t, mf_command *product, product_output output) {
    const mf_operation *operation = t->step->operation;
    if (output.deferred) {
        const mf_device_tensor operands[] = {mf_device_output(t), output.result,
                                             mf_device_input(t, operation->residual)};
        mf_add_broadcast(t, MF_BINARY_ADD, operands, 3)->activation = operation->activation;
        return;
    }
    product->activation = operation->activation;
    if (operation->residual)
        product->operands[MF_PRODUCT_RESIDUAL] = mf_input_address(t, operation->residual);
}

/* ---- Convolution ---- */

mf_perm mf_filter_perm(int rank) {
    mf_perm perm = {rank};
    for (int axis = 0; axis < rank; axis++)
        perm.axes[axis] = axis < rank - 2 ? axis + 2 : rank - 1 - axis;
    return perm;
}

static mf_matrix_strides image_strides(bool channels_last, size_t pixels, size_t channels) {
    return channels_last ? (mf_matrix_strides){channels, 1} : (mf_matrix_strides){1, pixels};
}

static mf_device_address gated_input(mf_translation *t, const mf_window *window) {
    const mf_device_tensor x = mf_device_input(t, MF_CONV_X);
    if (!t->step->in[MF_CONV_GATE] || mf_count(x.shape) == 0)
        return x.address;
    mf_tensor gate = *x.shape;
    for (int axis = 1; axis < gate.rank; axis++)
        gate.dims[axis] = 1;
    gate.dims[mf_stored_axis(t->step->operation->channels_last_in, 1, gate.rank)] =
        (int64_t)window->channels;
    const mf_device_tensor operands[] = {{mf_take_scratch(t, mf_count(x.shape)), x.shape},
                                         x,
                                         {mf_input_address(t, MF_CONV_GATE), &gate}};
    mf_add_broadcast(t, MF_BINARY_MULTIPLY, operands, 3);
    return operands[0].address;
}

/* Constant weights were permuted when they were uploaded. */
static mf_device_address permuted_filter(mf_translation *t) {
    const mf_device_tensor weights = mf_device_input(t, MF_CONV_WEIGHTS);
    if (mf_lives_on_device(t->node->in[MF_CONV_WEIGHTS]))
        return weights.address;
    const mf_device_address permuted = mf_take_scratch(t, mf_count(weights.shape));
    mf_add_permutation(t, permuted, weights, mf_filter_perm(weights.shape->rank));
    return permuted;
}

bool mf_translate_conv(mf_translation *t) {
    mf_step *step = t->step;
    const mf_conv_params *params = step->params;
    const int64_t *filter_dims = step->in[MF_CONV_WEIGHTS]->dims;
    const size_t groups = params->groups, channels = (size_t)filter_dims[0];
    mf_window resolved, *window = &resolved; /* the CPU's plan has rearranged its own */
    mf_resolve_window(&params->window, step->in[MF_CONV_X], step->operation->channels_last_in,
                      filter_dims + 2, window);
    mf_tensor result = {0};
    mf_set_window_output(window, channels, step->operation->channels_last_out, &result);
    const size_t in_pixels = mf_window_inputs(window), pixels = mf_window_outputs(window);
    const mf_device_address x = gated_input(t, window), filter = permuted_filter(t);
    const product_output output = place_result(t, &result);

    mf_command *command = mf_add_command(t, MF_COMMAND_PRODUCT, output.result.address, x);
    command->operands[MF_PRODUCT_B] = filter;
    command->operands[MF_PRODUCT_BIAS] = mf_input_address(t, MF_CONV_BIAS);
    command->operands[MF_PRODUCT_SCALE] = mf_input_address(t, MF_CONV_SCALE);
    mf_product *product = &command->product;
    const mf_matrix_strides dense =
        image_strides(step->operation->channels_last_out, pixels, channels);
    *product = (mf_product){
        .strides = {dense,
                    image_strides(step->operation->channels_last_in, in_pixels, window->channels),
                    {channels, 1},
                    dense},
        .k = window->channels / groups,
        .n = channels / groups,
        .groups = groups,
        .alpha = 1};
    memcpy(product->window, window->axes, sizeof product->window);

    /* Its pixels can be written straight into a Concat of channels. */
    size_t pitch = channels;
    if (step->operation->channels_last_out && !output.deferred)
        step->stridable_rows = window->batch * pixels;
    if (step->out_stride)
        product->strides[MF_COMMAND_OUT].row = pitch = step->out_stride / sizeof(float);
    mf_add_loop(&product->batch, (struct mf_loop){window->batch,
                                                  {(ptrdiff_t)(pixels * pitch),
                                                   (ptrdiff_t)(in_pixels * window->channels), 0,
                                                   (ptrdiff_t)(pixels * channels)}});
    add_epilogue(t, command, output);
    return true;
}

/* ---- Matrix products ---- */

static mf_product matrix_product(size_t m, size_t k, size_t n, float alpha) {
    const mf_window_axis one = {1, 1, 1, 1, 1};
    return (mf_product){.strides = {[MF_COMMAND_OUT] = {n, 1}, [MF_PRODUCT_RESIDUAL] = {n, 1}},
                        .window = {one, one, {m, m, 1, 1, 1}},
                        .k = k,
                        .n = n,
                        .groups = 1,
                        .alpha = alpha};
}

bool mf_translate_matmul(mf_translation *t) {
    const mf_step *step = t->step;
    const mf_matmul_params *params = step->params;
    mf_tensor result = {0};
    mf_matmul shape;
    mf_shape_matmul(params, step->in[MF_MATMUL_A], step->in[MF_MATMUL_B], &result, &shape);
    const size_t m = shape.gemm.m, n = shape.gemm.n;
    const product_output output = place_result(t, &result);

    mf_command *command = mf_add_command(t, MF_COMMAND_PRODUCT, output.result.address,
                                         mf_input_address(t, MF_MATMUL_A));
    command->operands[MF_PRODUCT_B] = mf_input_address(t, MF_MATMUL_B);
    command->operands[MF_PRODUCT_BIAS] = mf_input_address(t, MF_MATMUL_BIAS);
    command->operands[MF_PRODUCT_SCALE] = mf_input_address(t, MF_MATMUL_SCALE);
    mf_product *product = &command->product;
    *product = matrix_product(m, shape.gemm.k, n, params->alpha);
    product->strides[MF_PRODUCT_A] = (mf_matrix_strides){shape.a.row_stride, shape.a.column_stride};
    /* Constant weights that the file has transposed were turned back when they were uploaded. */
    product->strides[MF_PRODUCT_B] =
        mf_lives_on_device(t->node->in[MF_MATMUL_B])
            ? (mf_matrix_strides){n, 1}
            : (mf_matrix_strides){shape.b.row_stride, shape.b.column_stride};
    for (int axis = 0; axis < shape.batch_rank; axis++) {
        const mf_batch_axis *batch = &shape.batch[axis];
        const ptrdiff_t dense = (ptrdiff_t)(mf_span(&result, axis + 1, shape.batch_rank) * m * n);
        mf_add_loop(&product->batch, (struct mf_loop){batch->count,
                                                      {dense, (ptrdiff_t)batch->a_stride,
                                                       (ptrdiff_t)batch->b_stride, dense}});
    }
    add_epilogue(t, command, output);
    return true;
}

/* ---- Attention: the scores go to scratch, are masked and normalised there, and meet V ---- */

/* out = alpha a b for each head. Of the heads of `b`, each serves several neighbours. */
static void multiply_heads(mf_translation *t, const mf_device_address addresses[3],
                           const mf_heads *const views[3], float alpha) {
    const mf_head_axes sizes = views[0]->dims;
    const size_t shared = views[2]->dims.heads, sharers = sizes.heads / shared;
    mf_command *command = mf_add_command(t, MF_COMMAND_PRODUCT, addresses[0], addresses[1]);
    mf_product *product = &command->product;
    *product = matrix_product(sizes.tokens, views[1]->dims.head_dim, sizes.head_dim, alpha);
    struct mf_loop loops[] = {{sizes.batch}, {shared}, {sharers}};
    for (size_t i = 0; i < 3; i++) {
        const mf_head_axes *strides = &views[i]->strides;
        command->operands[i] = mf_advance(addresses[i], views[i]->start);
        product->strides[i] = (mf_matrix_strides){strides->tokens, strides->head_dim};
        loops[0].strides[i] = (ptrdiff_t)strides->batch;
        loops[1].strides[i] = (ptrdiff_t)(strides->heads * (i == MF_PRODUCT_B ? 1 : sharers));
        loops[2].strides[i] = i == MF_PRODUCT_B ? 0 : (ptrdiff_t)strides->heads;
    }
    for (size_t i = 0; i < MF_COUNT_OF(loops); i++)
        mf_add_loop(&product->batch, loops[i]);
}

static void apply_mask(mf_translation *t, mf_device_tensor scores, const mf_attention_mask *mask,
                       mf_device_tensor given) {
    if (mask->dtype == MINFER_FLOAT32) {
        mf_add_broadcast(t, MF_BINARY_ADD, (mf_device_tensor[]){scores, scores, given}, 3);
        return;
    }
    /* A clamp to one number makes the fill out of any flag. */
    static const mf_tensor scalar;
    const mf_device_tensor fill = {mf_take_scratch(t, 1), &scalar};
    mf_add_command(t, MF_COMMAND_MAP, fill.address, given.address)->activation =
        (mf_activation){MF_UNARY_CLAMP, mask->fill, mask->fill};
    const mf_device_tensor operands[] = {scores, given, mask->inverted ? fill : scores,
                                         mask->inverted ? scores : fill};
    mf_add_broadcast(t, MF_BINARY_NONE, operands, 4);
}

bool mf_translate_attention(mf_translation *t) {
    enum {
        Q,
        K,
        V,
        MASK
    };
    const mf_attention *attention = t->step->plan;
    const mf_head_axes q = attention->q.dims, k = attention->k.strides;
    const size_t keys = attention->k.dims.tokens;
    const mf_heads scores = mf_dense_heads((mf_head_axes){q.batch, q.heads, q.tokens, keys});
    mf_heads turned = attention->k;
    turned.strides = (mf_head_axes){k.batch, k.heads, k.head_dim, k.tokens};
    mf_tensor shape = {0};
    mf_shape_like_heads(&shape, &scores);
    const mf_device_address scratch = mf_take_scratch(t, mf_heads_count(&scores));

    multiply_heads(t,
                   (mf_device_address[]){scratch, mf_input_address(t, Q), mf_input_address(t, K)},
                   (const mf_heads *[]){&scores, &attention->q, &turned}, attention->scale);
    for (size_t i = 0; i < MF_ATTENTION_MASKS && t->step->in[MASK + i]; i++) {
        if (attention->masks[i].repeats || t->step->in[MASK + i]->rank > shape.rank)
            return false;
        apply_mask(t, (mf_device_tensor){scratch, &shape}, &attention->masks[i],
                   mf_device_input(t, MASK + i));
    }
    mf_add_command(t, MF_COMMAND_SOFTMAX, scratch, scratch)->lines = (mf_device_lines){
        q.batch * q.heads * q.tokens, keys, 1, 1, .zero_rows = attention->zero_rows};
    multiply_heads(t,
                   (mf_device_address[]){mf_output_address(t, 0), scratch, mf_input_address(t, V)},
                   (const mf_heads *[]){&attention->out, &scores, &attention->v}, 1);
    return true;
}

/* ---- Pools ---- */

bool mf_translate_pool(mf_translation *t) {
    const mf_pooling_params *params = t->step->params;
    const bool channels_last = t->step->operation->channels_last_in;
    mf_window window;
    mf_resolve_window(&params->window, t->step->in[0], channels_last, NULL, &window);
    mf_device_pool *pool =
        &mf_add_command(t, MF_COMMAND_POOL, mf_output_address(t, 0), mf_input_address(t, 0))->pool;
    *pool = (mf_device_pool){.batch = window.batch,
                             .channels = window.channels,
                             .channels_last = channels_last,
                             .averages = params->kind == MF_REDUCE_SUM,
                             .counts_padding = params->divisor == MF_DIVIDE_BY_PADDED_TAPS};
    size_t taps = 1;
    for (size_t axis = 0; axis < MF_WINDOW_AXES; axis++) {
        pool->window[axis] = window.axes[axis];
        taps = mf_times(taps, window.axes[axis].kernel);
        if (window.axes[axis].pad_begin + window.axes[axis].pad_end > MOST_POOLED_TAPS)
            return false;
    }
    return taps <= MOST_POOLED_TAPS;
}
