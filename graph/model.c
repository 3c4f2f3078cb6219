/* Opening and closing a model, and what it tells about itself. */
#include "graph/model.h"

#include "backends/precision.h"
#include "graph/custom.h"
#include "graph/onnx/load.h"
#include "graph/passes/passes.h"

#include <string.h>

/* What is allocated from here to finish_opening counts against the model's budget. */
static minfer_status new_model(const minfer_options *options, minfer_model **model) {
    *model = mf_alloc_zeroed(1, sizeof **model);
    MF_ALLOCATED(*model);
    atomic_init(&(*model)->references, 1);
    (*model)->settings = mf_settings_of(options);
    const size_t memory = (*model)->settings.memory;
    (*model)->budget.limit = memory ? memory : mf_default_memory();
    mf_budget_enter(&(*model)->budget);
    MF_TRY(mf_open_device(&(*model)->settings, &(*model)->device.device));
    return mf_select_kernels((*model)->settings.isa, &(*model)->kernels);
}

static minfer_status compile_with(mf_team *team, void *context) {
    minfer_model *model = context;
    return mf_compile(&(mf_compiler){.module = &model->module,
                                     .kernels = &model->kernels,
                                     .settings = model->settings,
                                     .team = team,
                                     .weights = &model->weights,
                                     .device = &model->device});
}

/* The graph knows an output's type better than the file does, and often its shape. */
static void refine_output(minfer_value *description, const mf_tensor *actual) {
    description->tensor.dtype = actual->dtype;
    if (mf_shape_is_known(actual)) {
        mf_copy_shape(&description->tensor, actual);
        memset(description->dim_names, 0, sizeof description->dim_names);
    }
}

static minfer_status compile(minfer_model *model) {
    mf_module *module = &model->module;
    const size_t threads = model->settings.threads;
    MF_TRY(mf_team_open(model->settings.pool, threads ? threads : mf_default_threads(),
                        compile_with, model));
    model->inputs = model->outputs = (mf_names){.pool = &module->pool};
    for (size_t i = 0; i < module->graph->in_count; i++)
        MF_TRY(mf_names_put(&model->inputs, module->inputs[i].name, &module->inputs[i]));
    for (size_t i = 0; i < module->graph->out_count; i++) {
        refine_output(&module->outputs[i], &module->graph->out[i]->tensor);
        MF_TRY(mf_names_put(&model->outputs, module->outputs[i].name, &module->outputs[i]));
    }
    return MINFER_OK;
}

/* Compiles a model that has loaded, and closes one that fails at either. */
static minfer_status finish_opening(minfer_model **model, minfer_status status) {
    if (status == MINFER_OK)
        status = compile(*model);
    if (mf_budget_leave(status) != MINFER_OK) {
        minfer_close(*model);
        *model = NULL;
    }
    return status;
}

minfer_status minfer_open(const char *path, const minfer_options *options, minfer_model **model) {
    if (model)
        *model = NULL;
    if (!path || !model)
        return MF_MISUSE("minfer_open needs a path and a place for the model");
    const minfer_status status = new_model(options, model);
    return finish_opening(model, status ? status : mf_load_file(&(*model)->module, path, options));
}

minfer_status minfer_open_memory(const void *bytes, size_t size, const minfer_options *options,
                                 minfer_model **model) {
    if (model)
        *model = NULL;
    if ((!bytes && size > 0) || !model)
        return MF_MISUSE("minfer_open_memory needs the bytes and a place for the model");
    const minfer_status status = new_model(options, model);
    return finish_opening(model, status ? status
                                        : mf_load_memory(&(*model)->module, bytes, size, options));
}

void minfer_close(minfer_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    if (mf_is_device(&model->device.device))
        mf_free_buffers(&model->device.device, model->device.weights);
    mf_release_custom_ops(&model->module);
    mf_module_release(&model->module);
    mf_pool_release(&model->weights);
    mf_free(model);
}

size_t minfer_input_count(const minfer_model *model) {
    return model ? model->module.graph->in_count : 0;
}

size_t minfer_output_count(const minfer_model *model) {
    return model ? model->module.graph->out_count : 0;
}

const minfer_value *minfer_input_info(const minfer_model *model, size_t index) {
    return index < minfer_input_count(model) ? &model->module.inputs[index] : NULL;
}

const minfer_value *minfer_output_info(const minfer_model *model, size_t index) {
    return index < minfer_output_count(model) ? &model->module.outputs[index] : NULL;
}

size_t minfer_overridable_count(const minfer_model *model) {
    return model ? model->module.overridable_count : 0;
}

const minfer_value *minfer_overridable_info(const minfer_model *model, size_t index) {
    return index < minfer_overridable_count(model) ? &model->module.overridable[index] : NULL;
}

const char *minfer_metadata(const minfer_model *model, const char *key) {
    for (size_t i = 0; key && i < minfer_metadata_count(model); i++)
        if (strcmp(model->module.metadata[i].key, key) == 0)
            return model->module.metadata[i].value;
    return NULL;
}

size_t minfer_metadata_count(const minfer_model *model) {
    return model ? model->module.metadata_count : 0;
}

const char *minfer_metadata_key(const minfer_model *model, size_t index) {
    return index < minfer_metadata_count(model) ? model->module.metadata[index].key : NULL;
}

const char *minfer_property(const minfer_model *model, const char *key) {
    if (!model || !key)
        return NULL;
    const mf_property *fact = model->module.facts;
    while (fact->key && strcmp(fact->key, key) != 0)
        fact++;
    return fact->value;
}

size_t minfer_operator_count(const minfer_model *model) {
    return model ? model->module.operator_count : 0;
}

const char *minfer_operator_name(const minfer_model *model, size_t index) {
    return index < minfer_operator_count(model) ? model->module.operators[index].name : NULL;
}

size_t minfer_operator_uses(const minfer_model *model, size_t index) {
    return index < minfer_operator_count(model) ? model->module.operators[index].nodes : 0;
}

size_t minfer_tensor_count(const minfer_model *model) {
    return model ? model->module.tensor_count : 0;
}

const char *minfer_tensor_name(const minfer_model *model, size_t index) {
    return index < minfer_tensor_count(model) ? model->module.tensors[index].name : NULL;
}

const char *minfer_tensor_node(const minfer_model *model, size_t index) {
    return index < minfer_tensor_count(model) ? model->module.tensors[index].node : NULL;
}

const char *minfer_tensor_operator(const minfer_model *model, size_t index) {
    return index < minfer_tensor_count(model) ? model->module.tensors[index].op : NULL;
}

int32_t minfer_opset(const minfer_model *model) {
    return model ? model->module.opset : 0;
}

int32_t minfer_latest_opset(void) {
    return MF_LATEST_OPSET;
}

const char *minfer_producer(const minfer_model *model) {
    return model ? model->module.producer : NULL;
}

const char *minfer_isa(const minfer_model *model) {
    return model ? mf_isa_name(model->kernels.isa) : NULL;
}

const char *minfer_precision(const minfer_model *model) {
    if (!model)
        return NULL;
    if (model->settings.exact)
        return "exact";
    const mf_precision permitted = model->settings.precision;
    const bool rounds = model->device.device.halves ||
                        mf_ukernel_is_16_bit(mf_precision_ukernel(&model->kernels, permitted));
    return mf_precision_name(rounds ? permitted : MF_PRECISION_F32);
}

const char *minfer_device(const minfer_model *model) {
    if (!model)
        return NULL;
    return mf_is_device(&model->device.device) ? model->device.device.name : "cpu";
}

size_t minfer_weight_bytes(const minfer_model *model) {
    return model ? model->weights.total + model->module.owned_bytes + model->device.weight_bytes
                 : 0;
}
