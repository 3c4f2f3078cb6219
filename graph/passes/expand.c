/* Gives a composite operator's expand hook the means to add nodes. */
#include "graph/passes/rewriter/nodes.h"

#include "ops/registry.h"

#include <string.h>

typedef struct expansion {
    mf_expander expander; /* first, so that the callbacks can find the rest */
    mf_compiler *compiler;
    mf_node *node;
    minfer_status status;
} expansion;

/* Parameters may point into attributes, and a hook's own are on its stack. */
static minfer_status copy_attributes(mf_pool *pool, mf_attributes *attributes) {
    attributes->items =
        mf_pool_copy(pool, attributes->items, attributes->count, sizeof(mf_attribute));
    MF_ALLOCATED(attributes->items);
    for (size_t i = 0; i < attributes->count; i++) {
        mf_attribute *item = &attributes->items[i];
        if (item->kind == MF_ATTRIBUTE_INTS) {
            item->ints.values =
                mf_pool_copy(pool, item->ints.values, item->ints.count, sizeof(int64_t));
            MF_ALLOCATED(item->ints.values);
        } else if (item->kind == MF_ATTRIBUTE_STRING) {
            item->string = mf_pool_print(pool, "%s", item->string);
            MF_ALLOCATED(item->string);
        }
    }
    return MINFER_OK;
}

static void add_node(mf_expander *expander, const mf_op *op, mf_values in, mf_attributes attributes,
                     mf_value **out, size_t out_count) {
    expansion *job = (expansion *)expander;
    mf_node *added = NULL;
    /* The composite's own attributes are passed on as they are, so that they are marked as read. */
    if (job->status == MINFER_OK && attributes.count > 0 &&
        attributes.items != expander->operation->attributes.items)
        job->status = copy_attributes(&job->compiler->module->pool, &attributes);
    if (job->status == MINFER_OK)
        job->status = mf_add_node(job->compiler, job->node,
                                  &(mf_new_node){op, in, attributes, NULL, out_count}, &added);
    for (size_t i = 0; i < out_count; i++)
        out[i] = job->status == MINFER_OK ? added->out[i] : NULL;
}

/* The nodes that move have no types yet. The pass comes to them next, and checks the result's. */
static minfer_status move_body(expansion *job, mf_graph *body, mf_value *in,
                               mf_value *const *captured) {
    MF_REQUIRE(body->in_count - body->capture_count == 1 && body->out_count == 1,
               "the subgraph '%s' should have one input and one output", body->name);
    for (size_t i = 0; i < body->in_count; i++) {
        mf_node *link;
        MF_TRY(mf_add_node(job->compiler, job->node,
                           &(mf_new_node){&mf_op_identity, MF_INPUTS(i == 0 ? in : captured[i - 1]),
                                          .result = body->in[i]},
                           &link));
    }
    while (body->first)
        mf_node_move(body->first, job->node);
    if (body->out[0]->tensor.dtype == MINFER_UNDEFINED)
        body->out[0]->tensor.dtype = in->tensor.dtype;
    return MINFER_OK;
}

static mf_value *inline_body(mf_expander *expander, const char *name, mf_value *in) {
    expansion *job = (expansion *)expander;
    for (size_t i = 0; job->status == MINFER_OK && i < job->node->body_count; i++) {
        mf_graph *body = job->node->bodies[i];
        if (strcmp(body->name, name) == 0) {
            job->status = move_body(job, body, in, mf_captured_inputs(job->node, i));
            return job->status == MINFER_OK ? body->out[0] : NULL;
        }
    }
    return in;
}

static mf_value *add_constant(mf_expander *expander, const mf_tensor *tensor) {
    expansion *job = (expansion *)expander;
    mf_value *value = NULL;
    if (job->status == MINFER_OK)
        job->status = mf_add_constant(job->compiler, job->node->name, tensor, &value);
    return job->status == MINFER_OK ? value : NULL;
}

static const mf_tensor *describe(const mf_value *value) {
    static const mf_tensor after_failure = {.dtype = MINFER_FLOAT32, .rank = MF_UNKNOWN};
    return value ? &value->tensor : &after_failure;
}

minfer_status mf_expand_node(mf_compiler *compiler, mf_node *node) {
    const mf_op *op = node->operation.op;
    const size_t slots = mf_slot_count(op->outputs, node->out_count);
    mf_value **out = MF_POOL_NEW(&compiler->module->pool, mf_value *, slots);
    bool *wanted = MF_POOL_NEW(&compiler->module->pool, bool, slots);
    if (!out || !wanted)
        return MF_NO_MEMORY();
    for (size_t i = 0; i < node->out_count; i++)
        wanted[i] = node->out[i] != NULL;
    expansion job = {.expander = {.operation = &node->operation,
                                  .in = node->in,
                                  .out = out,
                                  .wanted = wanted,
                                  .in_count = node->in_count,
                                  .out_count = node->out_count,
                                  .has_bodies = node->body_count > 0,
                                  .node = add_node,
                                  .inline_body = inline_body,
                                  .constant = add_constant,
                                  .describe = describe},
                     .compiler = compiler,
                     .node = node};
    const minfer_status status = op->expand(&job.expander, node->operation.params);
    MF_TRY(job.status);
    MF_TRY(status);
    for (size_t i = 0; i < node->out_count; i++) {
        if (!wanted[i])
            continue;
        if (!out[i])
            return MF_UNSUPPORTED("output %zu is not supported", i);
        mf_node *link;
        MF_TRY(mf_add_node(
            compiler, node,
            &(mf_new_node){&mf_op_identity, MF_INPUTS(out[i]), .result = node->out[i]}, &link));
    }
    mf_node_remove(node);
    return MINFER_OK;
}
