/* Initializers and Constant nodes. */
#include "graph/onnx/loader.h"

#include <string.h>

enum {
    /* Smaller tensors are copied at once: they share their pages with others, and passes read them
     * as parameters. */
    SMALLEST_BORROWED = 4096
};

static minfer_status allocate(mf_loader *loader, mf_value *value) {
    loader->decoded += mf_bytes(&value->tensor);
    return mf_allocate_constant(loader->module, value);
}

static minfer_status read_dense(mf_loader *loader, const MfOnnx__Tensor *proto, mf_value *value) {
    mf_stored stored;
    MF_TRY(mf_inspect_tensor(loader->folder, proto, &stored));
    value->tensor = stored.tensor;
    const minfer_dtype dtype = stored.tensor.dtype;
    const bool ready = stored.raw && !mf_dtype_is_packed(dtype) && dtype != MINFER_BOOL;
    if (ready && mf_bytes(&value->tensor) >= SMALLEST_BORROWED)
        return mf_borrow_constant(loader->module, value, stored.raw);
    MF_TRY(allocate(loader, value));
    return mf_decode_tensor(&stored, &loader->module->pool, value->tensor.data);
}

static minfer_status read_sparse(mf_loader *loader, const MfOnnx__SparseTensor *proto,
                                 mf_value *value) {
    MF_TRY(mf_inspect_sparse(proto, &value->tensor));
    MF_TRY(allocate(loader, value));
    return mf_decode_sparse(loader->folder, proto, loader->scratch, &value->tensor);
}

/* Exporters do repeat a name, and the last one counts. */
static minfer_status declare_initializer(mf_scope *scope, const char *name, mf_value **value) {
    const mf_binding *earlier = mf_names_get(&scope->names, name);
    if (!earlier)
        return mf_declare(scope, name, value);
    *value = earlier->value;
    mf_release_constant(scope->loader->module, *value);
    return MINFER_OK;
}

static minfer_status at_initializer(const char *name, minfer_status status) {
    if (status != MINFER_OK)
        mf_error_prefix("initializer '%s': ", name);
    return status;
}

minfer_status mf_declare_initializers(mf_scope *scope, const MfOnnx__Graph *proto) {
    mf_value *value;
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const MfOnnx__Tensor *dense = proto->initializer[i];
        MF_TRY(declare_initializer(scope, dense->name, &value));
        MF_TRY(at_initializer(dense->name, read_dense(scope->loader, dense, value)));
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const MfOnnx__SparseTensor *sparse = proto->sparse_initializer[i];
        const char *name = sparse->values ? sparse->values->name : "";
        MF_TRY(declare_initializer(scope, name, &value));
        MF_TRY(at_initializer(name, read_sparse(scope->loader, sparse, value)));
    }
    return MINFER_OK;
}

static minfer_status copy_numbers(mf_loader *loader, mf_tensor tensor, const void *numbers,
                                  mf_value *value) {
    value->tensor = tensor;
    MF_TRY(allocate(loader, value));
    if (mf_count(&tensor) > 0)
        memcpy(value->tensor.data, numbers, mf_bytes(&tensor));
    return MINFER_OK;
}

static minfer_status copy_strings(mf_loader *loader, mf_tensor tensor,
                                  const ProtobufCBinaryData *texts, mf_value *value) {
    value->tensor = tensor;
    MF_TRY(allocate(loader, value));
    return mf_decode_strings(texts, mf_count(&tensor), &loader->module->pool, value->tensor.data);
}

minfer_status mf_read_constant(const mf_scope *scope, const MfOnnx__Node *proto, mf_value *value) {
    mf_loader *loader = scope->loader;
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const char *name = proto->attribute[i]->name;
        const MfOnnx__Attribute *given = mf_resolve_attribute(scope, proto->attribute[i]).proto;
        if (!given)
            continue;
        if (strcmp(name, "value") == 0 && given->t)
            return read_dense(loader, given->t, value);
        if (strcmp(name, "sparse_value") == 0 && given->sparse_tensor)
            return read_sparse(loader, given->sparse_tensor, value);
        if (strcmp(name, "value_float") == 0)
            return copy_numbers(loader, (mf_tensor){.dtype = MINFER_FLOAT32}, &given->f, value);
        if (strcmp(name, "value_int") == 0)
            return copy_numbers(loader, (mf_tensor){.dtype = MINFER_INT64}, &given->i, value);
        if (strcmp(name, "value_floats") == 0)
            return copy_numbers(loader, mf_list_tensor(MINFER_FLOAT32, NULL, given->n_floats),
                                given->floats, value);
        if (strcmp(name, "value_ints") == 0)
            return copy_numbers(loader, mf_list_tensor(MINFER_INT64, NULL, given->n_ints),
                                given->ints, value);
        if (strcmp(name, "value_string") == 0)
            return copy_strings(loader, (mf_tensor){.dtype = MINFER_STRING}, &given->s, value);
        if (strcmp(name, "value_strings") == 0)
            return copy_strings(loader, mf_list_tensor(MINFER_STRING, NULL, given->n_strings),
                                given->strings, value);
    }
    return MF_INVALID("it has no value");
}
