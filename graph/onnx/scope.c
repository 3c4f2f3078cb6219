/* Names and their values, and how a subgraph comes to read the values around it. */
#include "graph/onnx/loader.h"

static mf_binding *bind_new_value(mf_loader *loader, mf_node_block *block, const char *name) {
    mf_binding *binding = MF_POOL_NEW(loader->scratch, mf_binding, 1);
    mf_value *value = name ? mf_value_new(loader->module, name) : NULL;
    if (!binding || !value)
        return NULL;
    *binding = (mf_binding){.value = value, .block = block, .next = block->bindings};
    block->bindings = binding;
    return binding;
}

minfer_status mf_declare(mf_scope *scope, const char *name, mf_value **value) {
    mf_binding *binding = mf_names_get(&scope->names, name);
    if (binding) {
        MF_REQUIRE(binding->awaited, "the name '%s' is defined twice", name);
        binding->awaited = false;
    } else {
        const char *full = mf_pool_print(&scope->loader->module->pool, "%s%s", scope->prefix, name);
        binding = bind_new_value(scope->loader, scope->block, full);
        MF_ALLOCATED(binding);
        MF_TRY(mf_names_put(&scope->names, name, binding));
    }
    *value = binding->value;
    return MINFER_OK;
}

mf_binding *mf_look_up(const mf_scope *scope, const char *name) {
    mf_binding *binding = NULL;
    for (; scope && !binding; scope = scope->parent)
        binding = mf_names_get(&scope->names, name);
    return binding;
}

/* An outer constant stays a constant, so that the subgraph's operators can fold and pack it. Null
 * when memory runs out. */
static mf_binding *stand_in(mf_loader *loader, mf_node_block *block, mf_binding *binding) {
    if (binding->block == block)
        return binding;
    mf_binding *outer = stand_in(loader, block->parent, binding);
    if (!outer)
        return NULL;
    if (outer->inner && outer->inner->block == block)
        return outer->inner;
    mf_binding *inner = bind_new_value(loader, block, outer->value->name);
    if (!inner)
        return NULL;
    inner->value->tensor = outer->value->tensor;
    if (outer->value->storage) {
        mf_share_constant(inner->value, outer->value, 0);
    } else {
        inner->outer = outer->value;
        block->graph->capture_count++;
    }
    outer->inner = inner;
    return inner;
}

minfer_status mf_capture(mf_loader *loader, mf_node_block *block, mf_binding *binding,
                         mf_value **value) {
    if (binding->value)
        binding = stand_in(loader, block, binding);
    MF_ALLOCATED(binding);
    *value = binding->value;
    return MINFER_OK;
}

static minfer_status lengthen(mf_pool *pool, mf_value ***list, size_t count, size_t more) {
    mf_value **longer = MF_POOL_NEW(pool, mf_value *, count + more);
    MF_ALLOCATED(longer);
    for (size_t i = 0; i < count; i++)
        longer[i] = (*list)[i];
    *list = longer;
    return MINFER_OK;
}

minfer_status mf_pass_captures(const mf_node_block *block, mf_node *owner) {
    mf_graph *graph = block->graph;
    mf_pool *pool = &graph->module->pool;
    if (graph->capture_count == 0)
        return MINFER_OK;
    MF_TRY(lengthen(pool, &graph->in, graph->in_count, graph->capture_count));
    MF_TRY(lengthen(pool, &owner->in, owner->in_count, graph->capture_count));
    for (const mf_binding *binding = block->bindings; binding; binding = binding->next) {
        if (binding->outer) {
            graph->in[graph->in_count++] = binding->value;
            mf_set_input(owner, owner->in_count, binding->outer);
        }
    }
    return MINFER_OK;
}
