/* `minfer devices`: what --device can name. */
#include <stdlib.h>

#include <minfer_kernels.h>

#include "commands.h"
#include "json.h"
#include "report.h"

static double number_of(size_t device, const char *key) {
    return strtod(minfer_device_property(device, key), NULL);
}

static void print_devices(const char *isa, size_t threads, size_t count) {
    print_line("%-10s %s, %zu thread%s", "cpu", isa, threads, plural(threads));
    for (size_t i = 0; i < count; i++) {
        print_line("%-10s %s (%s), %s compute units, %s", minfer_device_property(i, "id"),
                   minfer_device_property(i, "name"), minfer_device_property(i, "type"),
                   minfer_device_property(i, "compute_units"),
                   with_unit(number_of(i, "memory"), "B").text);
        print(STYLE_FAINT, "%-10s %s, driver %s", "", minfer_device_property(i, "platform"),
              minfer_device_property(i, "driver"));
        putchar('\n');
    }
}

static void print_json(const char *isa, size_t threads, size_t count) {
    static const char *const texts[] = {"id", "type", "name", "platform", "driver"};
    cJSON *object = cJSON_CreateObject(), *devices = cJSON_AddArrayToObject(object, "devices");
    cJSON *cpu = json_append_object(devices);
    json_add_text(cpu, "id", "cpu");
    json_add_text(cpu, "type", "cpu");
    json_add_text(cpu, "isa", isa);
    json_add_count(cpu, "threads", threads);
    for (size_t i = 0; i < count; i++) {
        cJSON *device = json_append_object(devices);
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            json_add_text(device, texts[j], minfer_device_property(i, texts[j]));
        cJSON_AddNumberToObject(device, "compute_units", number_of(i, "compute_units"));
        cJSON_AddNumberToObject(device, "memory_bytes", number_of(i, "memory"));
    }
    json_print(object);
}

/* The CPU is always there, so having no other device is no failure. */
static int devices(const arguments *call) {
    if (call->operand_count > 0)
        wrong_call("devices takes no operand, and '%s' is one", call->operands[0]);
    const char *isa;
    size_t threads, count;
    if (!succeeded(minfer_resolve_options(NULL, &isa, &threads)))
        return exit_status(false);
    if (minfer_count_devices(&count) != MINFER_OK)
        note("%s", minfer_last_error());
    (has_flag(call, "json") ? print_json : print_devices)(isa, threads, count);
    return EXIT_SUCCESS;
}

const command devices_command = {
    .name = "devices",
    .usage = "minfer devices",
    .summary = "list the CPU and the OpenCL devices",
    .description =
        "Lists what --device can name: the CPU, and the OpenCL devices with the GPUs first.",
    .examples = "  minfer devices\n"
                "  minfer model.onnx photo.jpg --device opencl:0\n",
    .run = devices,
};
