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
            bytes = mf_times(bytes, input->tensor.dims[axis]);
    if (bytes > MF_MAX_BYTES)
        return MF_FAIL(MINFER_ERROR_MEMORY, "input '%s': the shape %s is " MF_TOO_LARGE,
                       input->name, mf_shape_text(&input->tensor).text);
    return MINFER_OK;
}

static bool is_weight(const mf_scope *scope, const char *name) {
    const mf_binding *binding = mf_names_get(&scope->names, name);
    return binding && binding->value->storage;
}

static bool is_listed(const mf_name_list *list, const char *wanted) {
    const char *name = mf_next_name(list, NULL);
    while (name && strcmp(name, wanted) != 0)
        name = mf_next_name(list, name);
    return name != NULL;
}

/* Whether the input's declaration admits its initializer. Otherwise it is stale. */
static bool admits(const mf_tensor *declared, const mf_tensor *initializer) {
    bool fits = declared->kind == MINFER_TENSOR && declared->dtype == initializer->dtype &&
                (declared->rank == MF_UNKNOWN || declared->rank == initializer->rank);
    for (int axis = 0; fits && axis < declared->rank; axis++)
        fits =
            declared->dims[axis] == MF_UNKNOWN || declared->dims[axis] == initializer->dims[axis];
    return fits;
}

static minfer_status list_input(mf_graph *graph, mf_value *value, const minfer_value *description) {
    value->tensor.dtype = description->tensor.dtype;
    value->tensor.kind = description->tensor.kind;
    /* Only the shapes of the main graph's inputs are enforced, so only those can be relied on. */
    if (!graph->owner) {
        MF_TRY(check_model_input(description));
        graph->module->inputs[graph->in_count] = *description;
        if (description->tensor.kind == MINFER_TENSOR && !description->optional)
            value->tensor = description->tensor;
    }
    graph->in[graph->in_count++] = value;
    return MINFER_OK;
}

/* An input of the main graph that has an initializer. If it is overridden, its name is bound to a
 * new value, and the constant lives on as the default. */
static minfer_status add_overridable(mf_scope *scope, const MfOnnx__Declaration *declared) {
    mf_module *module = scope->loader->module;
    mf_binding *binding = mf_look_up(scope, declared->name);
    mf_value *constant = binding->value;
    minfer_value *description = &module->overridable[module->overridable_count++];
    const minfer_status status = describe(&module->pool, "input", declared, description);
    if (status == MINFER_ERROR_MEMORY)
        return status;
    if (status != MINFER_OK || !admits(&description->tensor, &constant->tensor))
        *description = (minfer_value){.tensor = constant->tensor, .description = true};
    description->name = constant->name;
    description->tensor.data = NULL;
    if (!is_listed(&scope->loader->options->overridden, declared->name))
        return MINFER_OK;
    MF_TRY(mf_copy_out_of_mapping(module, constant));
    module->defaults[module->graph->in_count] = &constant->tensor;
    binding->value = mf_value_new(module, constant->name);
    MF_ALLOCATED(binding->value);
    return list_input(module->graph, binding->value, description);
}

static minfer_status add_input(mf_scope *scope, const MfOnnx__Declaration *declared) {
    mf_graph *graph = scope->block->graph;
    if (is_weight(scope, declared->name))
        return graph->owner ? MINFER_OK : add_overridable(scope, declared);
    mf_value *value;
    minfer_value description;
    MF_TRY(mf_declare(scope, declared->name, &value));
    MF_TRY(describe(&graph->module->pool, "input", declared, &description));
    description.name = value->name;
    return list_input(graph, value, &description);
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

/* Lists what depends on the inputs, and has a name in the main graph: not what functions make. */
static minfer_status list_tensors(const mf_scope *scope) {
    mf_module *module = scope->loader->module;
    const mf_graph *graph = module->graph;
    size_t most = 0;
    for (const mf_node *node = graph->first; node; node = node->next)
        most += node->out_count;
    module->tensors = MF_POOL_NEW(&module->pool, mf_computed_tensor, most);
    MF_ALLOCATED(module->tensors);
    for (size_t i = 0; i < graph->in_count; i++)
        graph->in[i]->marked = true;
    for (const mf_node *node = graph->first; node; node = node->next) {
        bool varies = false;
        for (size_t i = 0; i < node->in_count; i++)
            varies |= node->in[i] && node->in[i]->marked;
        for (size_t i = 0; varies && i < node->out_count; i++) {
            mf_value *value = node->out[i];
            if (!value)
                continue;
            value->marked = true;
            const mf_binding *binding = mf_look_up(scope, value->name);
            if (binding && binding->value == value)
                module->tensors[module->tensor_count++] =
                    (mf_computed_tensor){value->name, node->name, node->operation.op->name};
        }
    }
    for (const mf_binding *binding = scope->block->bindings; binding; binding = binding->next)
        binding->value->marked = false;
    return MINFER_OK;
}

static minfer_status check_overridden(const mf_module *module, const mf_name_list *names) {
    for (const char *name = mf_next_name(names, NULL); name; name = mf_next_name(names, name)) {
        size_t i = 0;
        while (i < module->overridable_count && strcmp(module->overridable[i].name, name) != 0)
            i++;
        if (i == module->overridable_count)
            return MF_MISUSE("the model has no input '%s' with an initializer to override", name);
    }
    return MINFER_OK;
}

minfer_status mf_build_main(mf_loader *loader, const MfOnnx__Graph *proto, mf_opsets opsets) {
    const mf_name_list *names = &loader->options->kept;
    mf_module *module = loader->module;
    size_t kept = 0;
    for (const char *name = mf_next_name(names, NULL); name; name = mf_next_name(names, name))
        kept++;
    mf_scope scope = {.loader = loader,
                      .block = new_block(loader, NULL, NULL),
                      .names = {.pool = loader->scratch},
                      .opsets = opsets,
                      .prefix = ""};
    module->inputs = MF_POOL_NEW(&module->pool, minfer_value, proto->n_input);
    module->outputs = MF_POOL_NEW(&module->pool, minfer_value, proto->n_output + kept);
    module->defaults = MF_POOL_NEW(&module->pool, const mf_tensor *, proto->n_input);
    module->overridable = MF_POOL_NEW(&module->pool, minfer_value, proto->n_input);
    if (!scope.block || !module->inputs || !module->outputs || !module->defaults ||
        !module->overridable)
        return MF_NO_MEMORY();
    module->graph = scope.block->graph;
    MF_TRY(fill_graph(&scope, proto, kept));
    MF_TRY(check_overridden(module, &loader->options->overridden));
    for (size_t i = 0; i < proto->n_output; i++) {
        MF_TRY(describe(&module->pool, "output", proto->output[i], &module->outputs[i]));
        module->outputs[i].name = module->graph->out[i]->name;
    }
    for (const char *name = mf_next_name(names, NULL); name; name = mf_next_name(names, name))
        MF_TRY(keep(&scope, name));
    MF_REQUIRE(module->graph->out_count > 0, "the model's graph has no outputs");
    release_unread_constants(scope.block);
    return list_tensors(&scope);
}
