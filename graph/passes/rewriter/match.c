/* Questions about nodes and values. */
#include "graph/passes/rewriter/match.h"

#include "ops/reduce/reduce.h"

#include <math.h>
#include <string.h>

/* ---- Nodes ---- */

bool mf_is(const mf_node *node, const mf_op *op) {
    if (!node || node->operation.op != op)
        return false;
    const mf_operation *operation = &node->operation;
    return operation->activation.kind == MF_UNARY_NONE && operation->residual == 0 &&
           (op->layout != MF_LAYOUT_BROADCAST || operation->layout == MF_LAYOUT_BROADCAST);
}

mf_node *mf_producer(const mf_value *value, const mf_op *op) {
    return value && mf_is(value->producer, op) ? value->producer : NULL;
}

mf_node *mf_single_use_producer(const mf_value *value, const mf_op *op) {
    return value && value->readers == 1 ? mf_producer(value, op) : NULL;
}

bool mf_has_one_result(const mf_node *node) {
    for (size_t i = 1; i < node->out_count; i++)
        if (node->out[i] && node->out[i]->readers > 0)
            return false;
    return node->out_count > 0 && node->out[0];
}

bool mf_has_marked_output(const mf_node *node) {
    for (size_t i = 0; i < node->out_count; i++)
        if (node->out[i] && node->out[i]->marked)
            return true;
    return false;
}

bool mf_is_reshaping(const mf_node *node) {
    return node && (node->operation.op->flags & (MF_OP_VIEW | MF_OP_ANY_KIND)) == MF_OP_VIEW &&
           mf_has_one_result(node) && node->in[0]->tensor.dtype == node->out[0]->tensor.dtype;
}

bool mf_is_quantizer(const mf_node *node) {
    return mf_is(node, &mf_op_quantize_linear) || mf_is(node, &mf_op_microsoft_quantize_linear);
}

bool mf_is_dequantizer(const mf_node *node) {
    return mf_is(node, &mf_op_dequantize_linear) || mf_is(node, &mf_op_microsoft_dequantize_linear);
}

bool mf_activation_of(const mf_node *node, mf_activation *activation) {
    return node && node->operation.op->as_activation && mf_is_float32(node->in[0]) &&
           node->operation.op->as_activation(MF_STEP_OF(node), activation);
}

/* ---- Parameters ---- */

const mf_step *mf_view_node(const mf_node *node, mf_node_view *view) {
    view->step = (mf_step){.operation = &node->operation,
                           .params = node->operation.params,
                           .in = view->in,
                           .out = view->out,
                           .in_count = mf_min(node->in_count, MF_COUNT_OF(view->in)),
                           .out_count = 1};
    for (size_t i = 0; i < view->step.in_count; i++)
        view->in[i] = node->in[i] ? &node->in[i]->tensor : NULL;
    view->out[0] = &node->out[0]->tensor;
    return &view->step;
}

static bool is_ranked(const mf_node *node, const mf_op *op) {
    return mf_is(node, op) && node->in[0]->tensor.rank != MF_UNKNOWN;
}

bool mf_perm_of(const mf_node *transpose, mf_perm *perm) {
    return is_ranked(transpose, &mf_op_transpose) &&
           mf_read_perm(MF_STEP_OF(transpose), perm) == MINFER_OK;
}

bool mf_ranges_of(const mf_node *slice, mf_slice_range ranges[MF_MAX_RANK]) {
    return is_ranked(slice, &mf_op_slice) && mf_read_slice(MF_STEP_OF(slice), ranges) == MINFER_OK;
}

bool mf_pads_of(const mf_node *pad, mf_pads *pads) {
    return is_ranked(pad, &mf_op_pad) && mf_read_pads(MF_STEP_OF(pad), pads) == MINFER_OK;
}

bool mf_axes_of(const mf_node *reduction, const mf_op *op, uint32_t *axes) {
    return is_ranked(reduction, op) &&
           mf_read_reduced_axes(MF_STEP_OF(reduction), axes) == MINFER_OK && *axes != 0;
}

bool mf_perm_is(const mf_perm *perm, mf_perm other) {
    return perm->rank == other.rank &&
           memcmp(perm->axes, other.axes, (size_t)other.rank * sizeof(int64_t)) == 0;
}

/* ---- Shapes ---- */

bool mf_is_one_pixel(const mf_value *value, bool channels_last) {
    const mf_tensor *tensor = &value->tensor;
    for (int axis = 2; axis < tensor->rank; axis++)
        if (tensor->dims[mf_stored_axis(channels_last, axis, tensor->rank)] != 1)
            return false;
    return tensor->rank > 2;
}

/* ---- Constants ---- */

bool mf_scalar_of(const mf_value *value, const mf_value *beside, double *number) {
    if (!mf_is_constant(value) || value->tensor.kind != MINFER_TENSOR ||
        mf_count(&value->tensor) != 1 ||
        (value->tensor.rank > 0 && value->tensor.rank > beside->tensor.rank))
        return false;
    *number = mf_read_float(&value->tensor, 0);
    return true;
}

mf_value *mf_beside_scalar(const mf_node *node, double *number) {
    if (!node)
        return NULL;
    if (mf_scalar_of(node->in[1], node->in[0], number))
        return node->in[0];
    const bool commutes = mf_is(node, &mf_op_add) || mf_is(node, &mf_op_mul);
    return commutes && mf_scalar_of(node->in[0], node->in[1], number) ? node->in[1] : NULL;
}

bool mf_is_power_of_two(double number) {
    int exponent;
    return fabs(frexp(number, &exponent)) == 0.5;
}

mf_value *mf_unscaled(mf_value *value, double *factor) {
    enum {
        LONGEST = 4 /* keeps matching linear in the number of nodes */
    };
    for (int i = 0; i < LONGEST && mf_is_float32(value); i++) {
        const mf_node *division = mf_single_use_producer(value, &mf_op_div);
        double number;
        mf_value *scaled = mf_beside_scalar(
            division ? division : mf_single_use_producer(value, &mf_op_mul), &number);
        if (!scaled || !isnormal((float)(division ? *factor / number : *factor * number)) ||
            (value->producer->operation.exact && !mf_is_power_of_two(number)))
            break;
        *factor = division ? *factor / number : *factor * number;
        value = scaled;
    }
    return value;
}
