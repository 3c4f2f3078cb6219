/* `minfer run`: runs a model on tensors from files, and saves its outputs. */
#include "commands.h"
#include "files.h"
#include "inputs.h"
#include "npy.h"
#include "outputs.h"
#include "report.h"
#include "summary.h"

typedef struct saver {
    const char *folder;
    const input_set *inputs;
    output_files listed;
    text_list paths; /* of those that are listed */
} saver;

static bool save_tensor(saver *files, const char *name, const minfer_value *value) {
    char *path = join_path(files->folder, name);
    list_add(&files->paths, path);
    for (size_t i = 0; i < files->inputs->count; i++)
        if (files->inputs->items[i].path && is_same_file(files->inputs->items[i].path, path))
            return FAIL("%s is an input, and is not overwritten; pass another --output", path);
    tensor saved = tensor_of(value);
    if (npy_dtype(saved.dtype) != saved.dtype)
        note("%s: saved as %s, since NumPy has no %s", path,
             minfer_dtype_name(npy_dtype(saved.dtype)), minfer_dtype_name(saved.dtype));
    return npy_save(path, &saved);
}

static bool save_value(saver *files, const minfer_value *value) {
    output_files_add(&files->listed, value);
    for (size_t i = files->paths.count; i < files->listed.names.count; i++)
        if (!save_tensor(files, files->listed.names.items[i], files->listed.tensors[i]))
            return false;
    return true;
}

static bool report_outputs(const arguments *call, const open_model *opened, saver *files) {
    cJSON *report = cJSON_CreateObject();
    cJSON *outputs = cJSON_AddArrayToObject(report, "outputs");
    for (size_t i = 0; i < minfer_output_count(opened->model); i++) {
        const minfer_value *value = minfer_output(opened->session, i);
        size_t first = files->paths.count;
        if (files->folder && !save_value(files, value)) {
            cJSON_Delete(report);
            return false;
        }
        if (has_flag(call, "json")) {
            cJSON *object = json_append_object(outputs);
            add_summary_json(object, value);
            cJSON *paths = cJSON_AddArrayToObject(object, "files");
            for (size_t j = first; j < files->paths.count; j++)
                cJSON_AddItemToArray(paths, json_text(files->paths.items[j]));
        } else {
            print_summary(value);
            for (size_t j = first; j < files->paths.count; j++)
                print_line("  saved %s", files->paths.items[j]);
        }
    }
    if (has_flag(call, "json"))
        json_print(report);
    else
        cJSON_Delete(report);
    return true;
}

static int run(const arguments *call) {
    open_model opened;
    input_set inputs = {0};
    saver files = {.folder = flag_text(call, "output"), .inputs = &inputs};
    bool ok = model_open(model_operand(call), call, &opened) &&
              inputs_read(opened.model, call, &inputs) && inputs_bind(&inputs, opened.session) &&
              succeeded(minfer_run(opened.session)) &&
              (!files.folder || make_folder(files.folder)) && report_outputs(call, &opened, &files);
    output_files_free(&files.listed);
    list_free(&files.paths);
    model_close(&opened);
    inputs_free(&inputs);
    return exit_status(ok);
}

static const flag run_flags[] = {
    {"input", "NAME=FILE", "an input, from .npy or .pb; a lone input needs no NAME="},
    {"output", "DIR", "save each output there as NAME.npy"},
    {"keep", "NAME", "treat a tensor inside the graph as an output; may be repeated"},
    {"shape", "NAME=DIMS", "fail unless the input has this shape"},
    {0},
};

const command run_command = {
    .name = "run",
    .usage = "minfer run MODEL",
    .summary = "run any model on .npy or .pb tensors",
    .description = "Runs a model on tensors from files, and prints a summary of each output.",
    .examples = "  minfer run model.onnx --input x.npy --output out\n"
                "  minfer run bert.onnx --input input_ids=ids.npy --input attention_mask=mask.npy\n"
                "  minfer run model.onnx --input x.npy --keep /stem/Relu_output_0 --output out\n",
    .groups = {{"Inputs and outputs", run_flags}, {"Running the model", model_flags}},
    .run = run,
};
