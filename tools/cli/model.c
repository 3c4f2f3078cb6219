/* Opens a model as the flags say. */
#include "model.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "report.h"

const flag model_flags[] = {
    {"device", "NAME", "cpu (default), or opencl or opencl:N; `minfer devices` lists them"},
    {"threads", "N", "threads (default: OMP_NUM_THREADS, or the physical cores)"},
    {"isa", "NAME", "highest instruction set: generic, avx2, avx512, neon, ..."},
    {"precision", "NAME", "arithmetic: f32 (default), bf16, f16, or exact for no short cuts"},
    {"optimize", "VALUE", "1 (default), 0, or passes to leave out: -attention,-winograd"},
    {"memory", "BYTES", "refuse to use more, as in 512M (default: the machine's)"},
    {0},
};

minfer_options *model_options(const arguments *call) {
    static const char *const keys[] = {"device",   "threads", "isa", "precision",
                                       "optimize", "memory",  "keep"};
    minfer_options *options = minfer_options_new();
    for (size_t i = 0; options && i < COUNT_OF(keys); i++) {
        const char *value;
        for (size_t j = 0; (value = flag_at(call, keys[i], j)); j++)
            if (minfer_options_set(options, keys[i], value) != MINFER_OK)
                wrong_call("--%s: %s", keys[i], minfer_last_error());
    }
    return options;
}

static void add_models(const char *folder, text_list *models) {
    text_list all = {0};
    list_folder(folder, &all); /* one that cannot be read has none */
    for (size_t i = 0; i < all.count; i++) {
        const char *ending = strrchr(all.items[i], '.');
        if (ending && strcasecmp(ending, ".onnx") == 0)
            list_add(models, format_text("%s", all.items[i]));
    }
    list_free(&all);
}

/* A folder stands for its model.onnx or its only model, there or in onnx/ as on the hub. */
static bool find_model(const char *folder, char **path) {
    text_list models = {0};
    char *inner = join_path(folder, "onnx");
    add_models(folder, &models);
    add_models(inner, &models);
    free(inner);
    for (size_t i = 0; !*path && i < models.count; i++)
        if (models.count == 1 || strcmp(file_name(models.items[i]), "model.onnx") == 0)
            *path = format_text("%s", models.items[i]);
    if (models.count == 0)
        record_failure("%s is a folder with no .onnx file", folder);
    else if (!*path)
        record_failure("%s has %zu models; pass one, such as %s", folder, models.count,
                       models.items[0]);
    list_free(&models);
    return *path != NULL;
}

static bool load(const char *path, const minfer_options *options, minfer_model **model) {
    if (succeeded(minfer_open(path, options, model))) {
        if (minfer_opset(*model) > minfer_latest_opset())
            note("%s has opset %d, which is newer than this minfer; its operators run as in opset "
                 "%d",
                 path, minfer_opset(*model), minfer_latest_opset());
        return true;
    }
    if (is_file(path) && starts_as_image(path))
        return FAIL("%s is an image; the model comes first, as in `minfer model.onnx photo.jpg`",
                    path);
    return !strstr(failure(), path) && FAIL_IN(path);
}

/* Those of the model's initializers that `--input NAME=FILE` names. */
static void list_overridden(const minfer_model *model, const arguments *call, text_list *names) {
    for (size_t i = 0; i < minfer_overridable_count(model); i++) {
        const char *name = minfer_value_name(minfer_overridable_info(model, i)), *given;
        for (size_t j = 0; (given = flag_at(call, "input", j)); j++)
            if (strncmp(given, name, strlen(name)) == 0 && given[strlen(name)] == '=')
                list_add(names, format_text("%s", name));
    }
}

bool model_open_overriding(const char *path, const arguments *call, const text_list *names,
                           open_model *opened) {
    *opened = (open_model){0};
    minfer_options *options = model_options(call);
    bool ok = options || FAIL("out of memory");
    for (size_t i = 0; ok && i < names->count; i++)
        ok = succeeded(minfer_options_set(options, "override", names->items[i]));
    opened->path = is_folder(path) ? NULL : format_text("%s", path);
    ok = ok && (opened->path || find_model(path, &opened->path)) &&
         load(opened->path, options, &opened->model) &&
         succeeded(minfer_session_new(opened->model, NULL, &opened->session));
    minfer_options_free(options);
    return ok;
}

bool model_open(const char *path, const arguments *call, open_model *opened) {
    text_list names = {0};
    bool ok = model_open_overriding(path, call, &names, opened);
    list_overridden(opened->model, call, &names);
    if (ok && names.count > 0) {
        model_close(opened);
        ok = model_open_overriding(path, call, &names, opened);
    }
    list_free(&names);
    return ok;
}

size_t find_value(const minfer_model *model, value_list *list, const char *name) {
    for (size_t i = 0; name && list(model, i); i++)
        if (strcmp(minfer_value_name(list(model, i)), name) == 0)
            return i;
    return SIZE_MAX;
}

void add_processors_json(cJSON *object, const minfer_model *model) {
    json_add_text(object, "device", minfer_device(model));
    json_add_text(object, "isa", minfer_isa(model));
    json_add_text(object, "precision", minfer_precision(model));
}

bool has_device(const minfer_model *model) {
    return strcmp(minfer_device(model), "cpu") != 0;
}

char *processors_text(const minfer_model *model) {
    return has_device(model) ? format_text("%s and %s", minfer_device(model), minfer_isa(model))
                             : format_text("%s", minfer_isa(model));
}

void model_close(open_model *opened) {
    minfer_session_free(opened->session);
    minfer_close(opened->model);
    free(opened->path);
    *opened = (open_model){0};
}

bool session_with(minfer_model *model, const char *key, const char *value,
                  minfer_session **session) {
    minfer_options *options = minfer_options_new();
    if (!options)
        return FAIL("out of memory");
    bool ok = succeeded(minfer_options_set(options, key, value)) &&
              succeeded(minfer_session_new(model, options, session));
    minfer_options_free(options);
    return ok;
}

bool model_start_profiling(open_model *opened) {
    minfer_session_free(opened->session);
    opened->session = NULL;
    return session_with(opened->model, "profile", "1", &opened->session);
}
