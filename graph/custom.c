/* The hooks of a custom operator, which call the app's, and what those can ask of their node. */
#include "graph/custom.h"

#include "ops/registry.h"

#include <string.h>

typedef struct custom_params {
    void *state; /* what the app's create hook gave */
    struct custom_params *next;
} custom_params;

typedef struct mf_custom_op {
    mf_op op; /* first, so that a step leads to the rest */
    minfer_operator app;
    custom_params *created; /* the nodes that have a state to destroy */
    struct mf_custom_op *next;
} mf_custom_op;

/* It lasts for one call of a hook. */
struct minfer_node {
    const mf_operation *operation;
    size_t in_count, out_count;
    const mf_step *step;          /* null in the create hook */
    minfer_value *values;         /* room to show each attribute, or each input and output */
    bool sets_types, sets_shapes; /* which the hook may do */
    minfer_status status;         /* of a wrong call from the hook */
};

static mf_custom_op *custom_op_of(const mf_operation *operation) {
    return (mf_custom_op *)operation->op;
}

/* Elements that are laid out inside the library as they are at the API. */
static bool is_plain(minfer_dtype dtype) {
    return minfer_dtype_bits(dtype) >= 8 && dtype != MINFER_STRING;
}

/* ---- Hooks ---- */

/* An app's hook may call minfer itself, for other models or for kernels. */
static minfer_status call(minfer_hook *hook, void *state, minfer_node *node) {
    mf_budget *budget = mf_budget_suspend();
    const char *failure = hook(state, node);
    mf_budget_enter(budget);
    MF_REQUIRE(!failure, "%s", failure);
    return node->status;
}

static minfer_status parse(mf_parser *parser, void *data) {
    mf_custom_op *custom = custom_op_of(parser->operation);
    custom_params *params = data;
    params->state = custom->app.context;
    parser->operation->exact = true; /* the app's code expects denormals */
    if (!custom->app.create)
        return MINFER_OK;
    minfer_node node = {parser->operation, parser->in_count, parser->out_count};
    node.values = MF_POOL_NEW(parser->pool, minfer_value, parser->operation->attributes.count);
    MF_ALLOCATED(node.values);
    mf_budget *budget = mf_budget_suspend();
    const char *failure = custom->app.create(custom->app.context, &node, &params->state);
    mf_budget_enter(budget);
    MF_REQUIRE(!failure, "%s", failure);
    params->next = custom->created;
    custom->created = params;
    return MINFER_OK;
}

/* The step's plan is the room for its values. */
static minfer_status call_at_step(minfer_hook *hook, const mf_step *step, minfer_node node) {
    node.operation = step->operation;
    node.in_count = step->in_count;
    node.out_count = step->out_count;
    node.step = step;
    minfer_value **values = step->plan;
    if (!*values)
        *values = MF_POOL_NEW(step->pool, minfer_value, step->in_count + step->out_count);
    node.values = *values;
    MF_ALLOCATED(node.values);
    return hook ? call(hook, ((const custom_params *)step->params)->state, &node) : MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    for (size_t i = 0; i < step->in_count; i++)
        if (step->in[i] && !is_plain(step->in[i]->dtype))
            return MF_UNSUPPORTED("input %zu is %s, which a custom operator cannot take", i,
                                  minfer_dtype_name(step->in[i]->dtype));
    MF_TRY(call_at_step(custom_op_of(step->operation)->app.types, step,
                        (minfer_node){.sets_types = true}));
    for (size_t i = 0; i < step->out_count; i++)
        MF_REQUIRE(!step->out[i] || is_plain(step->out[i]->dtype),
                   "the operator gives output %zu no type", i);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *first = mf_step_input(step, 0);
    for (size_t i = 0; i < step->out_count; i++)
        if (step->out[i])
            mf_copy_shape(step->out[i], first ? first : &(mf_tensor){0});
    return call_at_step(custom_op_of(step->operation)->app.shapes, step,
                        (minfer_node){.sets_shapes = true});
}

static minfer_status plan(mf_step *step) {
    step->threads = 1;
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    (void)worker;
    return call_at_step(custom_op_of(step->operation)->app.run, step, (minfer_node){0});
}

/* ---- The module's list ---- */

minfer_status mf_adopt_custom_ops(mf_module *module, const minfer_options *options) {
    for (size_t i = 0; i < options->operator_count; i++) {
        mf_custom_op *custom = MF_POOL_NEW(&module->pool, mf_custom_op, 1);
        MF_ALLOCATED(custom);
        minfer_operator app = ((const minfer_operator *)options->operators.data)[i];
        app.domain = mf_pool_print(&module->pool, "%s", app.domain);
        app.name = mf_pool_print(&module->pool, "%s", app.name);
        if (!app.domain || !app.name)
            return MF_NO_MEMORY();
        *custom = (mf_custom_op){{.name = app.name,
                                  .domain = MF_DOMAIN_OTHER,
                                  .inputs = {0, MF_VARIADIC},
                                  .outputs = {0, MF_VARIADIC},
                                  .flags = MF_OP_RANDOM,
                                  .shape_inputs = app.shape_inputs,
                                  .params_size = sizeof(custom_params),
                                  .plan_size = sizeof(minfer_value *),
                                  .parse = parse,
                                  .types = types,
                                  .infer = infer,
                                  .plan = plan,
                                  .run = run},
                                 app,
                                 .next = module->custom_ops};
        module->custom_ops = custom;
    }
    return MINFER_OK;
}

static bool same_domain(const char *a, const char *b) {
    const mf_domain known = mf_find_domain(a);
    return known == MF_DOMAIN_OTHER ? strcmp(a, b) == 0 : known == mf_find_domain(b);
}

const mf_op *mf_find_module_op(const mf_module *module, const char *domain, const char *name) {
    for (const mf_custom_op *custom = module->custom_ops; custom; custom = custom->next)
        if (strcmp(custom->app.name, name) == 0 && same_domain(custom->app.domain, domain))
            return &custom->op;
    return mf_find_op(domain, name);
}

void mf_release_custom_ops(mf_module *module) {
    for (const mf_custom_op *custom = module->custom_ops; custom; custom = custom->next)
        for (custom_params *node = custom->created; node && custom->app.destroy; node = node->next)
            custom->app.destroy(node->state);
}

/* ---- What a hook can ask ---- */

size_t minfer_node_input_count(const minfer_node *node) {
    return node ? node->in_count : 0;
}

size_t minfer_node_output_count(const minfer_node *node) {
    return node ? node->out_count : 0;
}

static const mf_attribute *find_attribute(const minfer_node *node, const char *name) {
    for (size_t i = 0; node && name && !node->step && i < node->operation->attributes.count; i++)
        if (strcmp(node->operation->attributes.items[i].name, name) == 0)
            return &node->operation->attributes.items[i];
    return NULL;
}

const minfer_value *minfer_node_attribute(const minfer_node *node, const char *name) {
    const mf_attribute *given = find_attribute(node, name);
    mf_tensor tensor = {0};
    switch (given ? given->kind : MF_ATTRIBUTE_OTHER) {
    case MF_ATTRIBUTE_INT:
        tensor = (mf_tensor){MINFER_INT64, .data = (void *)&given->integer};
        break;
    case MF_ATTRIBUTE_FLOAT:
        tensor = (mf_tensor){MINFER_FLOAT32, .data = (void *)&given->real};
        break;
    case MF_ATTRIBUTE_INTS:
        tensor = mf_list_tensor(MINFER_INT64, given->ints.values, given->ints.count);
        break;
    case MF_ATTRIBUTE_FLOATS:
        tensor = mf_list_tensor(MINFER_FLOAT32, given->floats.values, given->floats.count);
        break;
    case MF_ATTRIBUTE_TENSOR: tensor = *given->tensor; break;
    default: break;
    }
    if (!is_plain(tensor.dtype) || !tensor.data)
        return NULL;
    minfer_value *value = &node->values[given - node->operation->attributes.items];
    *value = (minfer_value){given->name, tensor};
    return value;
}

const char *minfer_node_text(const minfer_node *node, const char *name) {
    const mf_attribute *given = find_attribute(node, name);
    return given && given->kind == MF_ATTRIBUTE_STRING ? given->string : NULL;
}

/* Shows no more of a tensor than the hook may rely on. */
static const minfer_value *show(const minfer_node *node, const mf_tensor *tensor, size_t slot,
                                bool has_data) {
    if (!tensor)
        return NULL;
    minfer_value *value = &node->values[slot];
    *value = (minfer_value){"", *tensor, .description = !has_data};
    if (node->sets_types)
        value->tensor.rank = MF_UNKNOWN;
    return value;
}

static bool is_running(const minfer_node *node) {
    return !node->sets_types && !node->sets_shapes;
}

const minfer_value *minfer_node_input(const minfer_node *node, size_t index) {
    if (!node || !node->step || index >= node->in_count)
        return NULL;
    const bool decides = mf_input_in(index, node->operation->shape_inputs);
    return show(node, node->step->in[index], index,
                is_running(node) || (node->sets_shapes && decides));
}

static mf_tensor *output_of(const minfer_node *node, size_t index) {
    return node && node->step && index < node->out_count ? node->step->out[index] : NULL;
}

const minfer_value *minfer_node_output(const minfer_node *node, size_t index) {
    const mf_tensor *output = output_of(node, index);
    return output ? show(node, output, node->in_count + index, false) : NULL;
}

void *minfer_node_output_data(minfer_node *node, size_t index) {
    const mf_tensor *output = output_of(node, index);
    return output && is_running(node) ? output->data : NULL;
}

void minfer_node_set_type(minfer_node *node, size_t index, minfer_dtype dtype) {
    mf_tensor *output = output_of(node, index);
    if (node && !node->sets_types)
        node->status = MF_MISUSE("only the hook `types` may set a type");
    else if (output)
        output->dtype = dtype;
}

void minfer_node_set_shape(minfer_node *node, size_t index, const int64_t *dims, size_t rank) {
    mf_tensor *output = output_of(node, index);
    if (node && (!node->sets_shapes || (rank > 0 && !dims))) {
        node->status = MF_MISUSE("only the hook `shapes` may set a shape, and it needs dimensions");
    } else if (output && rank > MF_MAX_RANK) {
        node->status = mf_check_result_rank(rank);
    } else if (output) {
        output->rank = (int)rank;
        for (size_t axis = 0; axis < rank; axis++)
            output->dims[axis] = dims[axis];
    }
}
