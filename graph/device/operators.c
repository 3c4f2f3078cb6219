/* Which nodes a device can run, as far as that is known before their shapes are. */
#include "graph/device/translate.h"

#include "graph/passes/rewriter/match.h"
#include "ops/attention/fused.h"
#include "ops/conv/conv.h"
#include "ops/engines/binary.h"
#include "ops/engines/reduce.h"
#include "ops/engines/strided.h"
#include "ops/engines/unary.h"
#include "ops/image/resize.h"
#include "ops/norm/params.h"

static mf_translator *translator_of(const mf_op *op) {
    static const struct {
        const mf_op *op;
        mf_translator *translate;
    } table[] = {
        {&mf_op_activation, mf_translate_function},
        {&mf_op_average_pool, mf_translate_pool},
        {&mf_op_batch_normalization, mf_translate_batch_norm},
        {&mf_op_clip, mf_translate_clip},
        {&mf_op_concat, mf_translate_concat},
        {&mf_op_fused_attention, mf_translate_attention},
        {&mf_op_fused_conv, mf_translate_conv},
        {&mf_op_fused_matmul, mf_translate_matmul},
        {&mf_op_gather, mf_translate_gather},
        {&mf_op_global_average_pool, mf_translate_reduce},
        {&mf_op_global_max_pool, mf_translate_reduce},
        {&mf_op_group_normalization, mf_translate_group_norm},
        {&mf_op_instance_normalization, mf_translate_group_norm},
        {&mf_op_layer_normalization, mf_translate_layer_norm},
        {&mf_op_log_softmax, mf_translate_softmax},
        {&mf_op_max_pool, mf_translate_pool},
        {&mf_op_pow, mf_translate_binary},
        {&mf_op_reduce_l1, mf_translate_reduce},
        {&mf_op_reduce_l2, mf_translate_reduce},
        {&mf_op_reduce_log_sum, mf_translate_reduce},
        {&mf_op_reduce_max, mf_translate_reduce},
        {&mf_op_reduce_mean, mf_translate_reduce},
        {&mf_op_reduce_min, mf_translate_reduce},
        {&mf_op_reduce_prod, mf_translate_reduce},
        {&mf_op_reduce_sum, mf_translate_reduce},
        {&mf_op_reduce_sum_square, mf_translate_reduce},
        {&mf_op_resize, mf_translate_resize},
        {&mf_op_rms_normalization, mf_translate_layer_norm},
        {&mf_op_simplified_layer_normalization, mf_translate_layer_norm},
        {&mf_op_softmax, mf_translate_softmax},
        {&mf_op_split, mf_translate_split},
        {&mf_op_upsample, mf_translate_resize},
        {&mf_op_where, mf_translate_where},
    };
    for (size_t i = 0; i < MF_COUNT_OF(table); i++)
        if (table[i].op == op)
            return table[i].translate;
    /* Whole families go by the engine that they share. */
    return op->run == mf_run_function          ? mf_translate_function
           : op->run == mf_run_binary_function ? mf_translate_binary
           : op->run == mf_run_strided         ? mf_translate_strided
                                               : NULL;
}

bool mf_device_reads(const mf_node *node, size_t index) {
    const mf_op *op = node->operation.op;
    return node->in[index] && !mf_input_in(index, op->shape_inputs) &&
           !(op == &mf_op_gather && index == 1);
}

static bool takes_input(const mf_node *node, size_t index) {
    const mf_op *op = node->operation.op;
    const mf_value *value = node->in[index];
    if (!mf_device_reads(node, index) || mf_is_float32(value))
        return true;
    /* Any number can be converted once. A mask becomes zeros and ones as it is uploaded. */
    return mf_is_constant(value) ? mf_dtype_in(value->tensor.dtype, MF_NUMBERS | MF_TYPE(BOOL))
                                 : value->tensor.dtype == MINFER_BOOL &&
                                       (op == &mf_op_where || op == &mf_op_fused_attention);
}

static bool has_device_types(const mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (!takes_input(node, i))
            return false;
    for (size_t i = 0; i < node->out_count; i++)
        if (node->out[i] && !mf_is_float32(node->out[i]))
            return false;
    return true;
}

/* The kernels count positions in 32 bits. A window far wider than any image could pass that, with
 * the padding that auto_pad gives it. */
static bool has_modest_window(const mf_node *conv) {
    const mf_tensor *weights = &conv->in[MF_CONV_WEIGHTS]->tensor;
    const int64_t *dilations = MF_PARAMS(conv, mf_conv_params)->window.dilations;
    for (int axis = 0; axis < MF_WINDOW_AXES; axis++) {
        const bool is_known = axis + 2 < weights->rank && weights->dims[axis + 2] >= 0;
        if (dilations[axis] > 1 &&
            (!is_known || weights->dims[axis + 2] > INT32_MAX / dilations[axis]))
            return false;
    }
    return true;
}

/* Whether the node asks for nothing that its translator lacks. */
static bool has_plain_form(const mf_node *node, mf_translator *translate) {
    if (translate != mf_translate_split && !(node->out[0] && mf_has_one_result(node)))
        return false;
    if (translate == mf_translate_binary) {
        const mf_binary_params *params = MF_PARAMS(node, mf_binary_params);
        const mf_binary_function *function = params->function;
        return !params->has_axis && function->kernel != MF_BINARY_NONE;
    }
    if (translate == mf_translate_conv)
        return has_modest_window(node);
    if (translate == mf_translate_gather)
        return mf_is_constant(node->in[1]) && mf_count(&node->in[1]->tensor) == 1;
    if (translate == mf_translate_resize)
        return MF_PARAMS(node, mf_resize_rules)->coordinates != MF_TF_CROP_AND_RESIZE;
    if (translate == mf_translate_attention)
        return MF_PARAMS(node, mf_fused_attention_params)->softcap == 0;
    if (translate == mf_translate_batch_norm)
        return node->out_count == 1 && !MF_PARAMS(node, mf_batch_norm_params)->training &&
               MF_PARAMS(node, mf_batch_norm_params)->spatial;
    return true;
}

mf_translator *mf_find_translator(const mf_node *node, const char **why) {
    mf_translator *translate = translator_of(node->operation.op);
    *why = !translate                         ? "the device has no kernel for the operator"
           : !has_device_types(node)          ? "its tensors are not float32"
           : !has_plain_form(node, translate) ? "the device has no kernel for this form of it"
                                              : NULL;
    return *why ? NULL : translate;
}
