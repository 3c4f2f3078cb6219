/* Inlines calls of the model's own functions. */
#include "graph/onnx/loader.h"

#include "ops/registry.h"

/* Functions that each call the next twice grow exponentially. This much holds some 300,000 nodes,
 * and is reached in a fraction of a second. */
#define MOST_INLINED ((size_t)256 << 20)

static size_t memory_used(const mf_loader *loader) {
    return loader->module->pool.total + loader->scratch->total + loader->decoded;
}

minfer_status mf_descend(mf_loader *loader) {
    if (++loader->depth > MF_MAX_NESTING)
        return MF_UNSUPPORTED("subgraphs and function calls nest too deeply; the limit is %d",
                              MF_MAX_NESTING);
    const size_t growth = loader->call_start > 0 ? memory_used(loader) - loader->call_start : 0;
    if (loader->inlined + growth > MOST_INLINED)
        return MF_UNSUPPORTED("the model's functions expand too far; the limit is %zu MiB of graph",
                              MOST_INLINED >> 20);
    return MINFER_OK;
}

static minfer_status add_arguments(mf_names *arguments, const mf_scope *scope,
                                   MfOnnx__Attribute *const *attributes, size_t count) {
    mf_argument *resolved = MF_POOL_NEW(arguments->pool, mf_argument, count);
    MF_ALLOCATED(resolved);
    for (size_t i = 0; i < count; i++) {
        resolved[i] = mf_resolve_attribute(scope, attributes[i]);
        if (resolved[i].proto)
            MF_TRY(mf_names_put(arguments, attributes[i]->name, &resolved[i]));
    }
    return MINFER_OK;
}

static minfer_status bind_inputs(mf_scope *scope, const MfOnnx__Function *function,
                                 const mf_scope *caller, const MfOnnx__Node *call) {
    mf_binding *absent = MF_POOL_NEW(scope->loader->scratch, mf_binding, 1);
    MF_ALLOCATED(absent);
    for (size_t i = 0; i < function->n_input; i++) {
        const char *name = i < call->n_input ? call->input[i] : "";
        mf_binding *binding = name[0] != '\0' ? mf_look_up(caller, name) : absent;
        MF_REQUIRE(binding, "the input '%s' is not defined", name);
        MF_TRY(mf_names_put(&scope->names, function->input[i], binding));
    }
    return MINFER_OK;
}

static mf_binding *result_of(const mf_scope *caller, const MfOnnx__Node *call, size_t index) {
    return call->output[index][0] != '\0' ? mf_look_up(caller, call->output[index]) : NULL;
}

/* The function's nodes produce the call's results themselves, where a name is theirs alone. */
static minfer_status bind_outputs(mf_scope *scope, const MfOnnx__Function *function,
                                  const mf_scope *caller, const MfOnnx__Node *call) {
    for (size_t i = 0; i < call->n_output; i++) {
        mf_binding *result = result_of(caller, call, i);
        if (!result)
            continue;
        result->awaited = true;
        if (!mf_look_up(scope, function->output[i]))
            MF_TRY(mf_names_put(&scope->names, function->output[i], result));
    }
    return MINFER_OK;
}

/* For an output that is one of the function's inputs, or that it lists twice. */
static minfer_status forward(const mf_scope *scope, const char *name, mf_binding *result) {
    mf_binding *source = mf_look_up(scope, name);
    MF_REQUIRE(source != result && source->value,
               "nothing produces the output '%s' of the function", name);
    mf_value *value;
    MF_TRY(mf_capture(scope->loader, scope->block, source, &value));
    const mf_op *identity = mf_find_op("", "Identity");
    mf_node *node = mf_node_new(scope->block->graph, NULL, result->value->name, identity, 1, 1);
    MF_ALLOCATED(node);
    mf_set_input(node, 0, value);
    mf_set_result(node, 0, result->value);
    result->awaited = false;
    return mf_node_parse(node);
}

static minfer_status expand(const mf_scope *caller, const MfOnnx__Node *call, const char *name,
                            const MfOnnx__Function *function) {
    mf_pool *scratch = caller->loader->scratch;
    mf_names arguments = {.pool = scratch};
    mf_scope scope = {
        .loader = caller->loader,
        .block = caller->block,
        .names = {.pool = scratch},
        .opsets = mf_read_imports(function->opset_import, function->n_opset_import, caller->opsets),
        .prefix = mf_pool_print(scratch, "%s/", name),
    };
    MF_ALLOCATED(scope.prefix);
    MF_TRY(
        add_arguments(&arguments, &scope, function->attribute_proto, function->n_attribute_proto));
    MF_TRY(add_arguments(&arguments, caller, call->attribute, call->n_attribute));
    scope.arguments = &arguments;
    MF_TRY(bind_inputs(&scope, function, caller, call));
    MF_TRY(bind_outputs(&scope, function, caller, call));
    MF_TRY(mf_declare_nodes(&scope, function->node, function->n_node));
    for (size_t i = 0; i < call->n_output; i++) {
        mf_binding *result = result_of(caller, call, i);
        if (result && result->awaited)
            MF_TRY(forward(&scope, function->output[i], result));
    }
    return mf_add_nodes(&scope, function->node, function->n_node);
}

minfer_status mf_inline_call(const mf_scope *caller, const MfOnnx__Node *call, const char *name) {
    mf_loader *loader = caller->loader;
    mf_local_function *function;
    MF_TRY(mf_find_function(loader, call, &function));
    const MfOnnx__Function *proto = function->proto;
    MF_REQUIRE(call->n_input <= proto->n_input && call->n_output <= proto->n_output,
               "the call has %zu inputs and %zu outputs, but the function has %zu and %zu",
               call->n_input, call->n_output, proto->n_input, proto->n_output);
    const bool outermost = loader->call_start == 0;
    if (outermost)
        loader->call_start = memory_used(loader);
    MF_TRY(mf_descend(loader));
    MF_TRY(expand(caller, call, name, proto));
    loader->depth--;
    if (outermost) {
        loader->inlined += memory_used(loader) - loader->call_start;
        loader->call_start = 0;
    }
    return MINFER_OK;
}
