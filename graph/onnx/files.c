/* Maps the model's file, and the external data that lies in its folder. */
#include "graph/onnx/files.h"

#include "core/os.h"
#include "graph/onnx/paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

minfer_status mf_map_path(mf_module *module, const char *path, mf_extent *bytes) {
    const void *data = NULL;
    const minfer_status status = mf_map_file(module, path, &data, &bytes->size);
    bytes->data = data;
    return status;
}

static int folder_length(const char *path) {
    return (int)mf_folder_length(path, mf_os_has_windows_paths);
}

/* The real path of `start` and `rest` joined, in the folder's pool. */
static minfer_status resolve(const mf_model_folder *folder, const char *start, const char *rest,
                             const char **resolved) {
    mf_pool *pool = folder->files.pool;
    const char *path = mf_pool_print(pool, "%s%s", start, rest);
    MF_ALLOCATED(path);
    char *real;
    MF_TRY(mf_os_real_path(path, &real));
    *resolved = mf_pool_print(pool, "%s", real);
    free(real);
    return *resolved ? MINFER_OK : MF_NO_MEMORY();
}

static minfer_status resolve_folders(mf_model_folder *folder) {
    mf_pool *pool = folder->files.pool;
    const char *path = folder->model_path, *resolved;
    const char *named = mf_pool_print(pool, "%.*s", folder_length(path), path);
    MF_ALLOCATED(named);
    MF_TRY(resolve(folder, named, ".", &resolved));
    const bool is_root = resolved[folder_length(resolved)] == '\0';
    folder->named = mf_pool_print(pool, "%s%s", resolved, is_root ? "" : "/");
    MF_TRY(resolve(folder, path, "", &resolved));
    folder->real = mf_pool_print(pool, "%.*s", folder_length(resolved), resolved);
    return folder->named && folder->real ? MINFER_OK : MF_NO_MEMORY();
}

static bool lies_in(const char *path, const char *folder) {
    return strncmp(path, folder, strlen(folder)) == 0;
}

/* Whether a file belongs to the Hugging Face cache that the model lies in. There, a snapshot's
 * files are links to the repository's blobs, and some of those are links to a store that all share:
 *
 *     CACHE/models--owner--name/snapshots/REVISION/onnx/model.onnx_data
 *     CACHE/models--owner--name/blobs/ETAG
 *     CACHE/blobs/12/1234...            beside a file that marks the store */
static minfer_status check_in_hub_cache(const mf_model_folder *folder, const char *path,
                                        bool *inside) {
    mf_pool *pool = folder->files.pool;
    const char *named = folder->named;
    for (const char *at = named; !*inside && (at = strstr(at, "/snapshots/")); at++) {
        const char *repository = mf_pool_print(pool, "%.*s", (int)(at - named), named);
        MF_ALLOCATED(repository);
        const int cache = folder_length(repository);
        if (!strstr(repository + cache, "--"))
            continue;
        const char *own = mf_pool_print(pool, "%s/blobs/", repository), *marker;
        const char *store = mf_pool_print(pool, "%.*sblobs/", cache, repository);
        if (!own || !store)
            return MF_NO_MEMORY();
        const minfer_status marked = resolve(folder, store, ".huggingface-shared-blobs", &marker);
        if (marked == MINFER_ERROR_MEMORY)
            return marked;
        *inside = lies_in(path, own) || (marked == MINFER_OK && lies_in(path, store));
    }
    return MINFER_OK;
}

/* Where the model's path is a link, the data may lie beside the link or beside its target. */
static minfer_status map_location(mf_model_folder *folder, const char *location, mf_extent *bytes) {
    MF_TRY(mf_check_location(location, mf_os_has_windows_paths));
    if (!folder->real)
        MF_TRY(resolve_folders(folder));
    const char *resolved;
    minfer_status status = resolve(folder, folder->named, location, &resolved);
    if (status == MINFER_ERROR_FILE)
        status = resolve(folder, folder->real, location, &resolved);
    if (status == MINFER_ERROR_FILE)
        mf_error_set("%s; it belongs beside the model", minfer_last_error());
    MF_TRY(status);
    bool inside = lies_in(resolved, folder->named) || lies_in(resolved, folder->real);
    MF_TRY(check_in_hub_cache(folder, resolved, &inside));
    MF_REQUIRE(inside, "a symbolic link leaves the model's folder");
    return mf_map_path(folder->module, resolved, bytes);
}

static const char *entry(const MfOnnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return "";
}

/* Zero if it is absent. */
static minfer_status read_size(const MfOnnx__Tensor *tensor, const char *key, uint64_t *size) {
    const char *text = entry(tensor, key);
    *size = strtoull(text, NULL, 10);
    MF_REQUIRE(text[strspn(text, "0123456789")] == '\0' && *size <= MF_MAX_WIDE,
               "the %s '%s' is not a size", key, text);
    return MINFER_OK;
}

static minfer_status find_in(mf_model_folder *folder, const char *location,
                             const MfOnnx__Tensor *tensor, size_t size, const void **data) {
    if (!folder)
        return MF_UNSUPPORTED("only a model that is opened by its path can have external data");
    mf_extent *file = mf_names_get(&folder->files, location);
    if (!file) {
        file = MF_POOL_NEW(folder->files.pool, mf_extent, 1);
        MF_ALLOCATED(file);
        MF_TRY(map_location(folder, location, file));
        MF_TRY(mf_names_put(&folder->files, location, file));
    }
    uint64_t offset, length;
    MF_TRY(read_size(tensor, "offset", &offset));
    MF_TRY(read_size(tensor, "length", &length));
    MF_REQUIRE(length == 0 || length == size,
               "%zu bytes are needed but the length is given as %" PRIu64, size, length);
    const size_t start = offset < file->size ? (size_t)offset : file->size;
    MF_REQUIRE(size <= file->size - start,
               "%zu bytes are needed but %zu are present from offset %" PRIu64
               "; the file is truncated",
               size, file->size - start, offset);
    *data = file->data + start;
    return MINFER_OK;
}

minfer_status mf_find_external(mf_model_folder *folder, const MfOnnx__Tensor *tensor, size_t size,
                               const void **data) {
    const char *location = entry(tensor, "location");
    MF_REQUIRE(location[0] != '\0', "its data is external, but has no location");
    const minfer_status status = find_in(folder, location, tensor, size, data);
    if (status != MINFER_OK)
        mf_error_prefix("external data '%s': ", location);
    return status;
}
