/* `minfer info`: what a model takes, gives and costs. */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "inputs.h"
#include "regions.h"
#include "report.h"
#include "summary.h"

/* Longer metadata, such as a list of labels, is cut short on the terminal. */
enum {
    SHOWN_METADATA_BYTES = 70
};

/* What one run on generated inputs shows. */
typedef struct cost {
    bool known;
    double flops;
    size_t arena_bytes, live_bytes;
} cost;

static cost measure_cost(open_model *opened, input_set *inputs) {
    cost result = {.known = inputs_generate(inputs) && model_start_profiling(opened) &&
                            inputs_bind(inputs, opened->session) &&
                            succeeded(minfer_run(opened->session))};
    if (!result.known)
        return result;
    for (size_t i = 0; i < minfer_step_count(opened->session); i++)
        result.flops += minfer_step_flops(minfer_step_at(opened->session, i));
    result.arena_bytes = minfer_arena_bytes(opened->session);
    result.live_bytes = minfer_live_bytes(opened->session);
    return result;
}

static void print_value(const minfer_value *value) {
    char *type = type_text(value);
    print_line("  %-20s %s", minfer_value_name(value), type);
    free(type);
}

static void print_heading(const char *heading) {
    print(STYLE_BOLD, "%s", heading);
    putchar('\n');
}

static void print_model(const char *path, const minfer_model *model) {
    const char *producer = minfer_producer(model);
    print(STYLE_BOLD, "%s", path);
    print_line("  opset %d%s%s", minfer_opset(model), producer && *producer ? ", from " : "",
               producer ? producer : "");
    print_heading("Inputs");
    for (size_t i = 0; i < minfer_input_count(model); i++)
        print_value(minfer_input_info(model, i));
    print_heading("Outputs");
    for (size_t i = 0; i < minfer_output_count(model); i++)
        print_value(minfer_output_info(model, i));
    print_heading("Operators");
    for (size_t i = 0; i < minfer_operator_count(model); i++)
        print_line("  %-20s %zu", minfer_operator_name(model, i), minfer_operator_uses(model, i));
    if (minfer_metadata_count(model) > 0)
        print_heading("Metadata");
    for (size_t i = 0; i < minfer_metadata_count(model); i++) {
        const char *key = minfer_metadata_key(model, i), *value = minfer_metadata(model, key);
        size_t shown = strcspn(value, "\r\n");
        shown = shown < SHOWN_METADATA_BYTES ? shown : SHOWN_METADATA_BYTES;
        print_line("  %-20s %.*s%s", key, (int)shown, value, value[shown] ? " ..." : "");
    }
}

static void print_bytes(const char *label, size_t bytes) {
    print_line("  %-20s %s (%zu bytes)", label, with_unit((double)bytes, "B").text, bytes);
}

static void print_kernels(const minfer_model *model, const char *permitted) {
    const char *isa = minfer_isa(model), *precision = minfer_precision(model);
    if (permitted && strcasecmp(permitted, precision) != 0)
        print_line("  %-20s %s, %s (%s would not be faster with these kernels)", "kernels", isa,
                   precision, permitted);
    else
        print_line("  %-20s %s, %s", "kernels", isa, precision);
}

static void print_cost(const arguments *call, const minfer_model *model, const input_set *inputs,
                       cost measured) {
    print_heading("Cost");
    print_kernels(model, flag_text(call, "precision"));
    print_bytes("weights", minfer_weight_bytes(model));
    if (!measured.known)
        return;
    char *shapes = inputs_text(inputs);
    print_line("  %-20s %s%s", "at", shapes,
               inputs_are_assumed(inputs) ? " (assumed; set it with --shape)" : "");
    free(shapes);
    print_line("  %-20s %s", "FLOPs", with_unit(measured.flops, "FLOP").text);
    print_bytes("arena", measured.arena_bytes);
    print_bytes("largest live set", measured.live_bytes);
}

static cJSON *model_json(const char *path, const minfer_model *model) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "model", path);
    json_add_number(object, "opset", minfer_opset(model));
    json_add_text(object, "producer", minfer_producer(model));
    cJSON *inputs = cJSON_AddArrayToObject(object, "inputs");
    for (size_t i = 0; i < minfer_input_count(model); i++)
        add_type_json(json_append_object(inputs), minfer_input_info(model, i));
    cJSON *outputs = cJSON_AddArrayToObject(object, "outputs");
    for (size_t i = 0; i < minfer_output_count(model); i++)
        add_type_json(json_append_object(outputs), minfer_output_info(model, i));
    cJSON *operators = cJSON_AddObjectToObject(object, "operators");
    for (size_t i = 0; i < minfer_operator_count(model); i++)
        json_add_count(operators, minfer_operator_name(model, i), minfer_operator_uses(model, i));
    cJSON *metadata = cJSON_AddObjectToObject(object, "metadata");
    for (size_t i = 0; i < minfer_metadata_count(model); i++) {
        const char *key = minfer_metadata_key(model, i);
        json_add_text(metadata, key, minfer_metadata(model, key));
    }
    add_processors_json(object, model);
    json_add_count(object, "weight_bytes", minfer_weight_bytes(model));
    return object;
}

static void add_cost_json(cJSON *object, const input_set *inputs, cost measured) {
    cJSON_AddItemToObject(object, "shapes", inputs_json(inputs));
    cJSON_AddBoolToObject(object, "shapes_assumed", inputs_are_assumed(inputs));
    cJSON_AddNumberToObject(object, "flops", measured.flops);
    json_add_count(object, "arena_bytes", measured.arena_bytes);
    json_add_count(object, "live_bytes", measured.live_bytes);
}

/* A run may fail only because of the values or the sizes that were made up for it. Then the model
 * is not at fault. */
static bool is_guesswork(const input_set *inputs) {
    for (const input *item = inputs->items; item < inputs->items + inputs->count; item++)
        if (!item->path &&
            (item->assumed || !item->shaped || !is_floating(minfer_value_dtype(item->info))))
            return true;
    return false;
}

static bool describe(const arguments *call, const char *path, open_model *opened,
                     input_set *inputs) {
    cost measured = measure_cost(opened, inputs);
    const bool shows_regions = measured.known && has_device(opened->model);
    if (has_flag(call, "json")) {
        cJSON *object = model_json(path, opened->model);
        if (measured.known)
            add_cost_json(object, inputs, measured);
        if (shows_regions)
            regions_add_json(object, opened->session);
        json_print(object);
    } else {
        print_model(path, opened->model);
        print_cost(call, opened->model, inputs, measured);
        if (shows_regions)
            regions_print(opened->model, opened->session);
    }
    if (measured.known || !is_guesswork(inputs))
        return measured.known;
    note("FLOPs and arena bytes need --shape or --input, as a run on made-up inputs failed: %s",
         failure());
    return true;
}

int describe_model(const arguments *call, const char *path) {
    open_model opened;
    input_set inputs = {0};
    bool ok = model_open(path, call, &opened) && inputs_read(opened.model, call, &inputs) &&
              describe(call, opened.path, &opened, &inputs);
    model_close(&opened);
    inputs_free(&inputs);
    return exit_status(ok);
}

static int info(const arguments *call) {
    return describe_model(call, model_operand(call));
}

const command info_command = {
    .name = "info",
    .usage = "minfer info MODEL",
    .summary = "show inputs, outputs, operators, FLOPs and memory",
    .description =
        "Shows a model's inputs, outputs, operators and metadata, then its FLOPs and\n"
        "memory, from one run on generated inputs. With --device it also shows which steps\n"
        "run there, and why the others do not.",
    .examples = "  minfer info model.onnx\n"
                "  minfer info detector.onnx --shape images=1x3x640x640 --json\n",
    .groups = {{"Inputs", generated_input_flags}, {"Running the model", model_flags}},
    .run = info,
};
