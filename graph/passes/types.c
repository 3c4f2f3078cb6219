/* The first pass: gives every value its element type, and expands composite operators. Declared
 * types are not trusted, except those of inputs. */
#include "graph/passes/rewriter/nodes.h"

#include "ops/elementwise/cast.h"
#include "ops/registry.h"

static minfer_status check_inputs(const mf_step *step) {
    const mf_op *op = step->operation->op;
    if (op->accepts)
        MF_TRY(mf_check_type(step, 0, op->accepts));
    size_t first = 0;
    while (first < step->in_count && !step->in[first])
        first++;
    for (size_t i = first; i < step->in_count; i++) {
        MF_TRY(mf_check_type(step, i, MF_ANY_ELEMENT));
        if (op->flags & MF_OP_ONE_TYPE)
            MF_TRY(mf_check_same_type(step, i, first));
    }
    return MINFER_OK;
}

minfer_status mf_type_node(mf_compiler *compiler, mf_node *node) {
    const mf_op *op = node->operation.op;
    mf_step step;
    MF_TRY(mf_describe_node(compiler, node, &step));
    MF_TRY(check_inputs(&step));
    for (size_t i = 0; i < step.out_count && node->body_count == 0; i++)
        if (step.out[i] && step.in_count > 0 && step.in[0])
            step.out[i]->dtype = step.in[0]->dtype;
    return op->types ? op->types(&step) : MINFER_OK;
}

static minfer_status add_cast(mf_compiler *compiler, mf_node *before, mf_value *from,
                              minfer_dtype dtype, mf_value **to) {
    mf_node *cast;
    MF_TRY(mf_add_node(
        compiler, before,
        &(mf_new_node){&mf_op_cast, MF_INPUTS(from), MF_PARSED(&(mf_cast_params){dtype}), *to},
        &cast));
    cast->implicit_cast = true;
    *to = cast->out[0];
    return MINFER_OK;
}

static bool needs_cast(const mf_op *op, const mf_value *value) {
    return value && op->computes && mf_dtype_in(value->tensor.dtype, MF_FLOATS & ~op->computes);
}

/* Whether the output is a float16 KV cache that the operator appends to, and which input is its
 * past. Those two stay as they are, or each run would convert the whole cache twice. */
static bool keeps_halves(const mf_node *node, const mf_step *step, size_t output, size_t *past) {
    const mf_op *op = node->operation.op;
    if (!op->updates || !node->out[output] || node->out[output]->tensor.dtype != MINFER_FLOAT16)
        return false;
    const mf_update update = op->updates(step, output);
    *past = update.input;
    return update.kind == MF_APPENDS && *past < node->in_count && node->in[*past];
}

/* Casts what the operator cannot compute in to float32, and its results back. */
static minfer_status cast_to_float32(mf_compiler *compiler, mf_node *node) {
    const mf_op *op = node->operation.op;
    mf_step step;
    uint32_t pasts = 0;
    size_t past;
    if (op->updates)
        MF_TRY(mf_describe_node(compiler, node, &step));
    for (size_t i = 0; op->computes && i < node->out_count; i++)
        pasts |= keeps_halves(node, &step, i, &past) ? MF_INPUT(past) : 0;
    bool any_cast = false;
    for (size_t i = 0; i < node->in_count; i++) {
        if (!needs_cast(op, node->in[i]) || (pasts && pasts & MF_INPUT(i)))
            continue;
        mf_value *computed = NULL;
        MF_TRY(add_cast(compiler, node, node->in[i], MINFER_FLOAT32, &computed));
        mf_set_input(node, i, computed);
        any_cast = true;
    }
    for (size_t i = 0; any_cast && i < node->out_count; i++) {
        mf_value *result = node->out[i];
        if (!needs_cast(op, result) || keeps_halves(node, &step, i, &past))
            continue;
        mf_value *computed = mf_value_new(compiler->module, result->name);
        MF_ALLOCATED(computed);
        computed->tensor.dtype = MINFER_FLOAT32;
        mf_set_result(node, i, computed);
        MF_TRY(add_cast(compiler, node, computed, result->tensor.dtype, &result));
        mf_node_move(node, result->producer);
    }
    return MINFER_OK;
}

/* Types pass by position, counted from the end; see ops/driver.h. */
static void pass_types(mf_value *const *from, size_t from_count, mf_value *const *to,
                       size_t to_count) {
    for (size_t i = 1; i <= mf_min(from_count, to_count); i++)
        if (from[from_count - i] && to[to_count - i])
            to[to_count - i]->tensor.dtype = from[from_count - i]->tensor.dtype;
}

static minfer_status check_bodies_agree(const mf_node *node) {
    const mf_graph *first = node->bodies[0];
    for (size_t i = 1; i < node->body_count; i++) {
        const mf_graph *body = node->bodies[i];
        for (size_t j = 0; j < mf_min(first->out_count, body->out_count); j++) {
            const minfer_dtype a = first->out[j]->tensor.dtype, b = body->out[j]->tensor.dtype;
            MF_REQUIRE(a == b, "output %zu is %s in one branch and %s in the other", j,
                       minfer_dtype_name(a), minfer_dtype_name(b));
        }
    }
    return MINFER_OK;
}

static minfer_status type_bodies(mf_compiler *compiler, mf_node *node) {
    const size_t listed = mf_explicit_inputs(node);
    for (size_t i = 0; i < node->body_count; i++) {
        mf_graph *body = node->bodies[i];
        const size_t own = body->in_count - body->capture_count;
        pass_types(node->in, listed, body->in, own);
        pass_types(mf_captured_inputs(node, i), body->capture_count, body->in + own,
                   body->capture_count);
        MF_TRY(mf_assign_types(compiler, body));
    }
    pass_types(node->bodies[0]->out, node->bodies[0]->out_count, node->out, node->out_count);
    return mf_at_node(node, check_bodies_agree(node));
}

minfer_status mf_assign_types(mf_compiler *compiler, mf_graph *graph) {
    for (mf_node *node = graph->first, *next; node; node = next) {
        next = node->next;
        /* A composite's subgraphs get their types once they are inlined. */
        if (node->body_count > 0 && !node->operation.op->expand)
            MF_TRY(type_bodies(compiler, node));
        MF_TRY(mf_at_node(node, mf_type_node(compiler, node)));
        if (node->operation.op->expand) {
            /* The new nodes may need casts, or be composite in their turn. */
            mf_node *previous = node->previous;
            MF_TRY(mf_at_node(node, mf_expand_node(compiler, node)));
            next = previous ? previous->next : graph->first;
        } else {
            MF_TRY(mf_at_node(node, cast_to_float32(compiler, node)));
        }
        /* These operators gain attributes with no new version, so an unknown one may matter, as
         * it may in an unknown opset. Only now have the nodes that a composite passes its
         * attributes to read them. */
        if (node->operation.op->domain == MF_DOMAIN_MICROSOFT ||
            mf_is_from_newer_opset(&node->operation))
            MF_TRY(mf_at_node(node, mf_check_attributes_read(node->operation.attributes)));
    }
    return MINFER_OK;
}
