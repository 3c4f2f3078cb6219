/* The main graph and subgraphs: their inputs and outputs, around the nodes. */
#include "graph/onnx/loader.h"

#include <string.h>

static minfer_status describe(mf_pool *pool, const char *role, const MfOnnx__Declaration *declared,
                              minfer_value *description) {
    const minfer_status status = mf_read_type(declared->type, pool, description);
    if (status != MINFER_OK)
        mf_error_prefix("%s '%s': ", role, declared->name);
    return status;
}

static minfer_status check_model_input(const minfer_value *input) {
    MF_REQUIRE(input->tensor.dtype != MINFER_UNDEFINED, "input '%s' has no element type",
               input->name);
    size_t bytes = mf_dtype_size(input->tensor.dtype);
    for (int axis = 0; axis < input->tensor.rank; axis++)
        if (input->tensor.dims[axis] != MF_UNKNOWN)
            bytes = mf_times(bytes, (size_t)input->tensor.dims[axis]);
    if (bytes > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "input '%s': the shape %s is too large", input->name,
                       mf_shape_text(&input->tensor).text);
    return MINFER_OK;
}

static bool is_weight(const mf_scope *scope, const char *name) {
    const mf_binding *binding = mf_names_get(&scope->names, name);
    return binding && binding->value->storage;
}

/* Only the shapes of the main graph's inputs are enforced, so only those can be relied on. */
static minfer_status add_input(mf_scope *scope, const MfOnnx__Declaration *declared) {
    mf_module *module = scope->loader->module;
    mf_graph *graph = scope->block->graph;
    if (is_weight(scope, declared->name))
        return MINFER_OK;
    mf_value *value;
    minfer_value description;
    MF_TRY(mf_declare(scope, declared->name, &value));
    MF_TRY(describe(&module->pool, "input", declared, &description));
    description.name = value->name;
    value->tensor.dtype = description.tensor.dtype;
    value->tensor.kind = description.tensor.kind;
    if (!graph->owner) {
        MF_TRY(check_model_input(&description));
        module->inputs[graph->in_count] = description;
        if (description.tensor.kind == MINFER_TENSOR && !description.optional)
            value->tensor = description.tensor;
    }
    graph->in[graph->in_count++] = value;
    return MINFER_OK;
}

static minfer_status add_output(const mf_scope *scope, const char *name) {
    mf_graph *graph = scope->block->graph;
    mf_binding *binding = mf_look_up(scope, name);
    MF_REQUIRE(binding && binding->value, "nothing produces the graph output '%s'", name);
    mf_value *value;
    MF_TRY(mf_capture(scope->loader, scope->block, binding, &value));
    mf_set_output(graph, graph->out_count++, value);
    return MINFER_OK;
}

static minfer_status fill_graph(mf_scope *scope, const MfOnnx__Graph *proto, size_t more_outputs) {
    mf_graph *graph = scope->block->graph;
    graph->in = MF_POOL_NEW(&graph->module->pool, mf_value *, proto->n_input);
    graph->out = MF_POOL_NEW(&graph->module->pool, mf_value *, proto->n_output + more_outputs);
    MF_ALLOCATED(graph->in);
    MF_ALLOCATED(graph->out);
    MF_TRY(mf_declare_initializers(scope, proto));
    for (size_t i = 0; i < proto->n_input; i++)
        MF_TRY(add_input(scope, proto->input[i]));
    MF_TRY(mf_declare_nodes(scope, proto->node, proto->n_node));
    MF_TRY(mf_add_nodes(scope, proto->node, proto->n_node));
    for (size_t i = 0; i < proto->n_output; i++)
        MF_TRY(add_output(scope, proto->output[i]->name));
    return mf_sort(graph, scope->loader->scratch);
}

static void release_unread_constants(const mf_node_block *block) {
    for (const mf_binding *binding = block->bindings; binding; binding = binding->next)
        if (binding->value->storage && binding->value->readers == 0)
            mf_release_constant(block->graph->module, binding->value);
}

/* Blocks are told apart by their addresses, so they do not live on the stack. */
static mf_node_block *new_block(mf_loader *loader, mf_node_block *parent, const mf_node *owner) {
    mf_node_block *block = MF_POOL_NEW(loader->scratch, mf_node_block, 1);
    mf_graph *graph = mf_graph_new(loader->module, owner);
    if (!block || !graph)
        return NULL;
    *block = (mf_node_block){.graph = graph, .parent = parent};
    return block;
}

static minfer_status record_declarations(const mf_scope *scope, const MfOnnx__Graph *proto) {
    mf_graph *graph = scope->block->graph;
    mf_tensor *next =
        MF_POOL_NEW(&graph->module->pool, mf_tensor, proto->n_input + proto->n_output);
    MF_ALLOCATED(next);
    graph->declared = next;
    for (size_t i = 0; i < proto->n_input + proto->n_output; i++) {
        const bool is_input = i < proto->n_input;
        const MfOnnx__Declaration *declared =
            is_input ? proto->input[i] : proto->output[i - proto->n_input];
        minfer_value description;
        MF_TRY(describe(scope->loader->scratch, is_input ? "input" : "output", declared,
                        &description));
        if (!is_input || !is_weight(scope, declared->name))
            *next++ = description.tensor;
    }
    return MINFER_OK;
}

minfer_status mf_build_body(mf_node_block *block, mf_node *owner, mf_argument body) {
    mf_loader *loader = body.scope->loader;
    mf_scope scope = *body.scope;
    scope.parent = body.scope;
    scope.names = (mf_names){.pool = loader->scratch};
    scope.block = new_block(loader, block, owner);
    MF_ALLOCATED(scope.block);
    MF_TRY(mf_descend(loader));
    MF_TRY(fill_graph(&scope, body.proto->g, 0));
    MF_TRY(record_declarations(&scope, body.proto->g));
    loader->depth--;
    release_unread_constants(scope.block);
    owner->bodies[owner->body_count++] = scope.block->graph;
    return mf_pass_captures(scope.block, owner);
}

/* The name after `name` among those given to the option `keep`, or the first; null at the end. */
static const char *next_kept(const minfer_options *options, const char *name) {
    if (!options || options->kept_bytes == 0)
        return NULL;
    const char *first = options->kept.data;
    const char *next = name ? name + strlen(name) + 1 : first;
    return next < first + options->kept_bytes ? next : NULL;
}

static minfer_status keep(const mf_scope *scope, const char *name) {
    mf_graph *graph = scope->block->graph;
    const mf_binding *binding = mf_look_up(scope, name);
    if (!binding)
        return MF_MISUSE("the model's main graph has no tensor '%s' to keep", name);
    for (size_t i = 0; i < graph->out_count; i++)
        if (graph->out[i] == binding->value)
            return MINFER_OK;
    graph->module->outputs[graph->out_count] = (minfer_value){
        .name = binding->value->name, .description = true, .tensor.rank = MF_UNKNOWN};
    return add_output(scope, name);
}

minfer_status mf_build_main(mf_loader *loader, const MfOnnx__Graph *proto, mf_opsets opsets,
                            const minfer_options *options) {
    mf_module *module = loader->module;
    size_t kept = 0;
    for (const char *name = next_kept(options, NULL); name; name = next_kept(options, name))
        kept++;
    mf_scope scope = {.loader = loader,
                      .block = new_block(loader, NULL, NULL),
                      .names = {.pool = loader->scratch},
                      .opsets = opsets,
                      .prefix = ""};
    module->inputs = MF_POOL_NEW(&module->pool, minfer_value, proto->n_input);
    module->outputs = MF_POOL_NEW(&module->pool, minfer_value, proto->n_output + kept);
    if (!scope.block || !module->inputs || !module->outputs)
        return MF_NO_MEMORY();
    module->graph = scope.block->graph;
    MF_TRY(fill_graph(&scope, proto, kept));
    for (size_t i = 0; i < proto->n_output; i++) {
        MF_TRY(describe(&module->pool, "output", proto->output[i], &module->outputs[i]));
        module->outputs[i].name = module->graph->out[i]->name;
    }
    for (const char *name = next_kept(options, NULL); name; name = next_kept(options, name))
        MF_TRY(keep(&scope, name));
    MF_REQUIRE(module->graph->out_count > 0, "the model's graph has no outputs");
    release_unread_constants(scope.block);
    return MINFER_OK;
}
