/* Applies rules, and builds and changes the graph for them. */
#include "graph/passes/rewriter/rewriter.h"

bool mf_succeeds(mf_rewriter *r, minfer_status status) {
    if (r->status == MINFER_OK)
        r->status = status;
    return r->status == MINFER_OK;
}

/* ---- Changing ---- */

enum {
    /* How far up the graph a removal looks for nodes that it leaves unread.
     * Dead-code elimination finds the rest. */
    REMOVAL_DEPTH = 12,
    REMOVAL_INPUTS = 12,
};

static void remove_if_unread(mf_value *value, int depth);

static void remove_node(mf_node *node, int depth) {
    mf_value *inputs[REMOVAL_INPUTS];
    const size_t count = mf_min(node->in_count, REMOVAL_INPUTS);
    for (size_t i = 0; i < count; i++)
        inputs[i] = node->in[i];
    for (size_t i = 0; i < node->out_count; i++)
        if (node->out[i] && node->out[i]->producer == node)
            node->out[i]->producer = NULL;
    mf_node_remove(node);
    for (size_t i = 0; i < count && depth > 0; i++)
        remove_if_unread(inputs[i], depth - 1);
}

static void remove_if_unread(mf_value *value, int depth) {
    mf_node *node = value ? value->producer : NULL;
    for (size_t i = 0; node && i < node->out_count; i++)
        if (node->out[i] && node->out[i]->readers > 0)
            return;
    if (node)
        remove_node(node, depth);
}

void mf_replace_input(mf_rewriter *r, mf_node *node, size_t index, mf_value *value) {
    if (r->status != MINFER_OK)
        return;
    mf_value *old = node->in[index];
    mf_set_input(node, index, value);
    remove_if_unread(old, REMOVAL_DEPTH);
}

void mf_fuse_into(mf_rewriter *r, mf_node *producer) {
    if (r->status != MINFER_OK)
        return;
    mf_node_move(producer, r->node);
    producer->out[0]->producer = NULL;
    mf_set_result(producer, 0, r->node->out[0]);
    remove_node(r->node, REMOVAL_DEPTH);
    r->node = NULL;
}

void mf_replace_node(mf_rewriter *r, mf_value *value) {
    if (!value || r->status != MINFER_OK)
        return;
    mf_value *result = r->node->out[0];
    mf_node *made = value->producer;
    if (made && value->readers == 0 && made->out_count == 1) {

        if (result->tensor.rank == MF_UNKNOWN || mf_shape_is_known(&value->tensor))
            mf_refine_shape(r->compiler, result, &value->tensor);
        mf_fuse_into(r, made);
    } else if (mf_succeeds(r, mf_add_node(r->compiler, r->node,
                                          &(mf_new_node){&mf_op_identity, MF_INPUTS(value),
                                                         .result = result},
                                          &made))) {
        remove_node(r->node, REMOVAL_DEPTH);
        r->node = NULL;
    }
}

mf_value *mf_detach_output(mf_rewriter *r, size_t index) {
    const mf_value *old = r->node->out[index];
    mf_value *value = mf_value_new(r->compiler->module, old->name);
    if (!mf_succeeds(r, value ? MINFER_OK : MF_NO_MEMORY()) || !value)
        return NULL;
    value->tensor.dtype = old->tensor.dtype;
    mf_set_result(r->node, index, value);
    return value;
}

mf_node *mf_add_after(mf_rewriter *r, const mf_new_node *wanted) {
    mf_node *added;
    if (r->status != MINFER_OK ||
        !mf_succeeds(r, mf_add_node(r->compiler, r->node, wanted, &added)))
        return NULL;
    mf_node_move(r->node, added);
    return added;
}

/* ---- Building ---- */

void mf_fold_constants(mf_rewriter *r, mf_node *node) {
    bool folded;
    if (r->status == MINFER_OK && mf_succeeds(r, mf_fold_node(r->compiler, node, &folded)) &&
        folded)
        r->node = NULL;
}

static mf_value *make(mf_rewriter *r, const mf_new_node *wanted) {
    mf_node *node;
    if (r->status != MINFER_OK || !mf_succeeds(r, mf_add_node(r->compiler, r->node, wanted, &node)))
        return NULL;
    mf_value *value = node->out[0];
    value->readers++; /* a constant with no reader would be released */
    bool folded;
    mf_succeeds(r, mf_fold_node(r->compiler, node, &folded));
    value->readers--;
    return r->status == MINFER_OK ? value : NULL;
}

mf_value *mf_make(mf_rewriter *r, const mf_op *op, mf_values in, const void *params) {
    return make(r, &(mf_new_node){op, in, MF_PARSED(params), .origin = r->origin});
}

mf_value *mf_make_like(mf_rewriter *r, const mf_node *node, mf_values in) {
    const mf_operation *like = &node->operation;
    return make(r, &(mf_new_node){like->op, in, MF_PARSED(like->params), .like = like});
}

mf_value *mf_make_constant(mf_rewriter *r, const mf_tensor *tensor) {
    mf_value *value;
    if (r->status != MINFER_OK ||
        !mf_succeeds(r, mf_add_constant(r->compiler, r->node->name, tensor, &value)))
        return NULL;
    return value;
}

mf_value *mf_make_ints(mf_rewriter *r, const int64_t *values, int count) {
    const mf_tensor list = mf_list_tensor(MINFER_INT64, values, (size_t)count);
    return mf_make_constant(r, &list);
}

mf_value *mf_make_floats(mf_rewriter *r, int rank, const int64_t *dims, float fill) {
    mf_tensor tensor = {.dtype = MINFER_FLOAT32, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        tensor.dims[axis] = dims[axis];
    mf_value *value = mf_make_constant(r, &tensor);
    for (size_t i = 0, count = mf_count(&tensor); value && i < count; i++)
        ((float *)value->tensor.data)[i] = fill;
    return value;
}

/* ---- Applying rules ---- */

static void skip_identities(mf_rewriter *r, mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++) {
        const mf_node *copy = mf_producer(node->in[i], &mf_op_identity);
        if (copy)
            mf_replace_input(r, node, i, copy->in[0]);
    }
}

minfer_status mf_apply_rules(mf_compiler *compiler, mf_graph *graph, mf_rule *const *rules) {
    MF_EACH_NODE (node, graph) {
        mf_rewriter r = {.compiler = compiler, .node = node};
        skip_identities(&r, node);
        for (mf_rule *const *rule = rules; *rule && r.node && r.status == MINFER_OK; rule++) {
            r.origin = &node->operation.origin;
            (*rule)(&r, node);
        }
        MF_TRY(mf_at_node(node, r.status));
    }
    return MINFER_OK;
}
