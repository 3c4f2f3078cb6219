/* Calls operators' shape rules on what is known of their inputs before planning. */
#include "graph/passes/shapes/shapes.h"

#include "graph/passes/rewriter/nodes.h"
#include "graph/step.h"

void mf_refine_shape(mf_compiler *compiler, mf_value *value, const mf_tensor *shape) {
    mf_tensor own = value->tensor;
    mf_assume_rank(&own, shape->rank);
    if (own.kind != MINFER_TENSOR || shape->kind != MINFER_TENSOR || own.rank != shape->rank)
        return;
    size_t bytes = mf_max(mf_dtype_size(own.dtype), 1);
    for (int axis = 0; axis < own.rank; axis++) {
        const int64_t given = shape->dims[axis];
        int64_t *dim = &own.dims[axis];
        if (*dim < 0 && (given >= 0 || (mf_is_symbol(given) && given != MF_UNKNOWN_ELEMENT)))
            *dim = given;
        if (*dim == MF_UNKNOWN)
            *dim = mf_symbol(++compiler->symbol_count, 1);
        bytes = mf_times(bytes, *dim > 0 ? *dim : 1);
        /* A shape that no tensor can have stays unknown, for the planner to refuse. */
        if (bytes > MF_MAX_BYTES || *dim == MF_UNKNOWN)
            return;
    }
    value->tensor = own;
}

static bool is_fully_known(const mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++) {
        const mf_value *in = node->in[i];
        if (in && (!mf_shape_is_known(&in->tensor) || (mf_is_shape_input(node, i) && !in->storage)))
            return false;
    }
    return !node->operation.op->expand && !node->operation.op->drive;
}

/* Hooks may write to their inputs' shapes here, so they get copies. */
static minfer_status infer_symbolically(const mf_node *node, mf_step *step) {
    const unsigned flags = node->operation.op->flags;
    mf_tensor *copies = MF_POOL_NEW(step->pool, mf_tensor, node->in_count);
    MF_ALLOCATED(copies);
    bool enough = true;
    for (size_t i = 0; i < node->in_count; i++) {
        if (!node->in[i])
            continue;
        copies[i] = node->in[i]->tensor;
        step->in[i] = &copies[i];
        if (mf_is_shape_input(node, i) && !node->in[i]->storage)
            MF_TRY(mf_bind_elements(step, i, node->in[i]));
        enough &=
            step->in[i]->rank != MF_UNKNOWN && (step->in[i]->data || !mf_is_shape_input(node, i));
    }
    const bool has_rule = flags & MF_OP_SYMBOLIC && (enough || flags & MF_OP_FINDS_RANK);
    if (has_rule && mf_step_infer(step) == MINFER_OK)
        return MINFER_OK;
    for (size_t i = 0; i < node->out_count; i++)
        if (step->out[i])
            step->out[i]->rank = MF_UNKNOWN;
    if (flags & MF_OP_KEEPS_SHAPE)
        mf_copy_shape(step->out[0], &node->in[0]->tensor);
    else if (flags & MF_OP_KEEPS_RANK && step->out[0])
        mf_assume_rank(step->out[0], node->in[0]->tensor.rank);
    return MINFER_OK;
}

/* It infers into copies, so that a failure leaves the values as they were. */
minfer_status mf_infer_shapes(mf_compiler *compiler, mf_node *node, mf_step *step) {
    for (size_t i = 0; i < node->in_count; i++)
        if (mf_is_shape_input(node, i))
            MF_TRY(mf_align_constant(compiler, node->in[i]));
    MF_TRY(mf_describe_node(compiler, node, step));
    mf_tensor *results = MF_POOL_NEW(step->pool, mf_tensor, node->out_count);
    MF_ALLOCATED(results);
    for (size_t i = 0; i < node->out_count; i++) {
        if (step->out[i]) {
            results[i].dtype = step->out[i]->dtype;
            step->out[i] = &results[i];
        }
    }
    step->symbolic = !is_fully_known(node);
    MF_TRY(step->symbolic ? infer_symbolically(node, step) : mf_step_infer(step));
    for (size_t i = 0; i < node->out_count; i++) {
        /* Sequences and optionals are left to the planner. */
        if (node->out[i] && results[i].kind != MINFER_TENSOR)
            step->symbolic = true;
        else if (node->out[i] && step->symbolic)
            mf_refine_shape(compiler, node->out[i], &results[i]);
        else if (node->out[i])
            mf_copy_shape(&node->out[i]->tensor, &results[i]);
    }
    return MINFER_OK;
}

minfer_status mf_infer_node(mf_compiler *compiler, mf_node *node) {
    mf_step step;
    MF_TRY(mf_unless_in_branch(node, mf_infer_shapes(compiler, node, &step)));
    return mf_infer_elements(compiler, node);
}

static void forget_symbols(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; values[i] && axis < values[i]->tensor.rank; axis++)
            if (values[i]->tensor.dims[axis] < 0)
                values[i]->tensor.dims[axis] = MF_UNKNOWN;
}

minfer_status mf_forget_symbols(mf_compiler *compiler, mf_graph *graph) {
    (void)compiler;
    forget_symbols(graph->in, graph->in_count);
    MF_EACH_NODE (node, graph)
        forget_symbols(node->out, node->out_count);
    return MINFER_OK;
}
