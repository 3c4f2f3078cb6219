/* Building and editing graphs. */
#include "graph/module.h"

mf_graph *mf_graph_new(mf_module *module, const mf_node *owner) {
    mf_graph *graph = MF_POOL_NEW(&module->pool, mf_graph, 1);
    if (graph)
        *graph = (mf_graph){.module = module, .owner = owner};
    return graph;
}

mf_value *mf_value_new(mf_module *module, const char *name) {
    mf_value *value = MF_POOL_NEW(&module->pool, mf_value, 1);
    if (value)
        *value = (mf_value){.name = name, .tensor.rank = MF_UNKNOWN};
    return value;
}

size_t mf_slot_count(mf_arity arity, size_t count) {
    return arity.most == MF_VARIADIC ? count : mf_max(arity.most, count);
}

mf_node *mf_node_new(mf_graph *graph, mf_node *before, const char *name, const mf_op *op,
                     size_t in_count, size_t out_count) {
    mf_pool *pool = &graph->module->pool;
    mf_node *node = MF_POOL_NEW(pool, mf_node, 1);
    /* One more input, which the fusion pass may make a residual. */
    mf_value **in = MF_POOL_NEW(pool, mf_value *, mf_slot_count(op->inputs, in_count) + 1);
    mf_value **out = MF_POOL_NEW(pool, mf_value *, mf_slot_count(op->outputs, out_count));
    if (!node || !in || !out)
        return NULL;
    *node = (mf_node){
        .name = name,
        .operation = {.op = op,
                      .origin = {name, op->name, MF_LATEST_OPSET},
                      .opset = MF_LATEST_OPSET,
                      .layout = op->layout,
                      .shape_inputs = op->shape_inputs},
        .in = in,
        .out = out,
        .in_count = in_count,
        .out_count = out_count,
        .graph = graph,
        .previous = before ? before->previous : graph->last,
        .next = before,
    };
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
    return node;
}

static void replace(mf_module *module, mf_value **slot, mf_value *value) {
    mf_value *old = *slot;
    *slot = value;
    if (value)
        value->readers++;
    if (old && --old->readers == 0 && old->storage)
        mf_release_constant(module, old);
}

void mf_set_input(mf_node *node, size_t index, mf_value *value) {
    replace(node->graph->module, &node->in[index], value);
    if (value)
        node->in_count = mf_max(node->in_count, index + 1);
}

void mf_set_output(mf_graph *graph, size_t index, mf_value *value) {
    replace(graph->module, &graph->out[index], value);
}

void mf_set_result(mf_node *node, size_t index, mf_value *value) {
    node->out[index] = value;
    if (value)
        value->producer = node;
}

static void unlink_node(const mf_node *node) {
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
}

void mf_node_move(mf_node *node, mf_node *before) {
    unlink_node(node);
    node->graph = before->graph;
    node->previous = before->previous;
    node->next = before;
    *(before->previous ? &before->previous->next : &node->graph->first) = node;
    before->previous = node;
}

static void empty_graph(mf_graph *graph) {
    for (size_t i = 0; i < graph->out_count; i++)
        mf_set_output(graph, i, NULL);
    while (graph->last)
        mf_node_remove(graph->last);
}

void mf_node_remove(mf_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        mf_set_input(node, i, NULL);
    for (size_t i = 0; i < node->body_count; i++)
        empty_graph(node->bodies[i]);
    unlink_node(node);
}

size_t mf_explicit_inputs(const mf_node *node) {
    size_t count = node->in_count;
    for (size_t i = 0; i < node->body_count; i++)
        count -= node->bodies[i]->capture_count;
    return count;
}

mf_value *const *mf_captured_inputs(const mf_node *node, size_t body) {
    mf_value *const *captured = node->in + mf_explicit_inputs(node);
    for (size_t i = 0; i < body; i++)
        captured += node->bodies[i]->capture_count;
    return captured;
}

static minfer_status check_arity(const char *what, mf_arity arity, mf_value *const *values,
                                 size_t count) {
    for (size_t i = 0; i < arity.least; i++)
        MF_REQUIRE(i < count && values[i], "%s %zu is missing", what, i);
    for (size_t i = arity.most; i < count; i++)
        MF_REQUIRE(!values[i], "there are %zu %ss, and should be at most %zu", count, what,
                   arity.most);
    return MINFER_OK;
}

/* Variadic lists have no optional members, except those of control flow and of custom operators. */
static mf_arity required(const mf_node *node, mf_arity arity, size_t count) {
    if (arity.most == MF_VARIADIC && node->body_count == 0 &&
        node->operation.op->domain != MF_DOMAIN_OTHER)
        arity.least = mf_max(arity.least, count);
    return arity;
}

minfer_status mf_node_parse(mf_node *node) {
    mf_operation *operation = &node->operation;
    const mf_op *op = operation->op;
    mf_parser parser = {.operation = operation,
                        .opset = operation->opset,
                        .in_count = mf_explicit_inputs(node),
                        .out_count = node->out_count,
                        .pool = &node->graph->module->pool};
    const mf_arity inputs = required(node, op->inputs, parser.in_count);
    MF_TRY(check_arity("input", inputs, node->in, parser.in_count));
    MF_TRY(check_arity("output", op->outputs, node->out, node->out_count));
    const void *parsed = operation->attributes.parsed;
    operation->attributes.parsed = NULL;
    operation->params = parsed ? mf_pool_copy(parser.pool, parsed, 1, op->params_size)
                               : mf_pool_alloc(parser.pool, 1, op->params_size);
    MF_ALLOCATED(operation->params);
    if (op->parse && !parsed)
        MF_TRY(op->parse(&parser, operation->params));
    return parser.status;
}

minfer_status mf_at_origin(const mf_graph *graph, const mf_origin *origin, minfer_status status) {
    if (status == MINFER_OK)
        return status;
    mf_error_prefix("%s (%s, opset %d): ", origin->name, origin->op, origin->opset);
    for (const mf_node *owner = graph->owner; owner; owner = owner->graph->owner)
        mf_error_prefix("%s > ", owner->name);
    return status;
}

minfer_status mf_at_node(const mf_node *node, minfer_status status) {
    return mf_at_origin(node->graph, &node->operation.origin, status);
}
