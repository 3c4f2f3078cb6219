/* The memory behind constants: mapped files and counted blocks. */
#include "graph/module.h"

#include "core/os.h"

#include <string.h>

enum {
    /* A constant is copied, and its mapped pages dropped, this much at a time: it is never held
     * twice. */
    COPY_BYTES = 4 << 20
};

typedef struct mf_mapping {
    struct mf_mapping *next;
    const void *bytes;
    size_t size;
} mf_mapping;

/* Several constants share one when they are views of each other. */
typedef struct mf_storage {
    struct mf_storage *next;
    void *block; /* null if the data is borrowed */
    size_t bytes, users;
} mf_storage;

minfer_status mf_map_file(mf_module *module, const char *path, const void **bytes, size_t *size) {
    mf_mapping *mapping = MF_POOL_NEW(&module->pool, mf_mapping, 1);
    MF_ALLOCATED(mapping);
    MF_TRY(mf_os_map_file(path, bytes, size));
    *mapping = (mf_mapping){module->mappings, *bytes, *size};
    if (*size > 0)
        module->mappings = mapping;
    return MINFER_OK;
}

void mf_unmap_files(mf_module *module) {
    for (; module->mappings; module->mappings = module->mappings->next)
        mf_os_unmap(module->mappings->bytes, module->mappings->size);
}

/* Mapped pages count as the process's memory until they are dropped. Whoever still needs one just
 * faults it in again. */
void mf_drop_pages(const mf_module *module, const void *data, size_t bytes) {
    const size_t page = mf_os_page_bytes();
    for (const mf_mapping *mapping = module->mappings; mapping; mapping = mapping->next) {
        const size_t offset = (uintptr_t)data - (uintptr_t)mapping->bytes;
        if (offset < mapping->size) {
            mf_os_discard((const char *)data - offset % page,
                          mf_round_up(offset % page + bytes, page));
            return;
        }
    }
}

static minfer_status attach(mf_module *module, mf_value *value, void *block, const void *data) {
    mf_storage *storage = MF_POOL_NEW(&module->pool, mf_storage, 1);
    if (!storage) {
        mf_free(block);
        return MF_NO_MEMORY();
    }
    *storage = (mf_storage){module->storages, block, mf_bytes(&value->tensor), 1};
    module->storages = storage;
    *(block ? &module->owned_bytes : &module->borrowed_bytes) += storage->bytes;
    value->storage = storage;
    value->producer = NULL;
    value->tensor.data = (void *)data;
    return MINFER_OK;
}

minfer_status mf_allocate_constant(mf_module *module, mf_value *value) {
    void *block = mf_alloc(mf_bytes(&value->tensor));
    if (!block)
        return MF_FAIL(MINFER_ERROR_MEMORY, "out of memory for '%s', of shape %s", value->name,
                       mf_shape_text(&value->tensor).text);
    return attach(module, value, block, block);
}

minfer_status mf_borrow_constant(mf_module *module, mf_value *value, const void *data) {
    return attach(module, value, NULL, data);
}

void mf_share_constant(mf_value *value, const mf_value *source, size_t offset) {
    value->storage = source->storage;
    value->storage->users++;
    value->producer = NULL;
    value->tensor.data = (char *)source->tensor.data + offset;
}

minfer_status mf_copy_out_of_mapping(mf_module *module, mf_value *value) {
    if (!value->storage || value->storage->block || mf_lives_on_device(value))
        return MINFER_OK;
    const char *from = value->tensor.data;
    const size_t bytes = mf_bytes(&value->tensor);
    MF_TRY(mf_allocate_constant(module, value));
    for (size_t done = 0; done < bytes; done += COPY_BYTES) {
        memcpy((char *)value->tensor.data + done, from + done, mf_min(COPY_BYTES, bytes - done));
        mf_drop_pages(module, from + done, mf_min(COPY_BYTES, bytes - done));
    }
    return MINFER_OK;
}

void mf_release_constant(mf_module *module, mf_value *value) {
    mf_storage *storage = value->storage;
    if (!storage->block) {
        mf_drop_pages(module, value->tensor.data, mf_bytes(&value->tensor));
    } else if (--storage->users == 0) {
        mf_free(storage->block);
        storage->block = NULL;
        module->owned_bytes -= storage->bytes;
    }
    value->storage = NULL;
    value->tensor.data = NULL;
}

void mf_module_release(mf_module *module) {
    for (mf_storage *storage = module->storages; storage; storage = storage->next)
        mf_free(storage->block);
    mf_unmap_files(module);
    mf_pool_release(&module->pool);
}
