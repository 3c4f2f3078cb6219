/* `minfer bench MODEL`: latency, load time and memory on generated inputs. */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "files.h"
#include "generation.h"
#include "profile.h"
#include "report.h"
#include "timing.h"

/* Long enough for the caches and the clock rate to settle. */
static const double warm_up_seconds = 0.1;
enum {
    /* Enough for each step's median to be steady. */
    MAX_PROFILED_RUNS = 25
};

typedef struct latency {
    double load, first_run; /* seconds */
    run_times runs;
    size_t peak_bytes;
} latency;

/* `runs` is zero to let the time decide. */
static bool measure_latency(minfer_session *session, size_t runs, latency *result) {
    const double start = now();
    const minfer_status status = minfer_run(session);
    result->first_run = now() - start;
    if (!succeeded(status))
        return FAIL("%s; if generated inputs do not suit the model, pass --shape or --input",
                    failure());
    for (double end = now() + warm_up_seconds - result->first_run; now() < end;)
        if (!succeeded(minfer_run(session)))
            return false;
    if (!time_runs(&session, 1, runs, &result->runs))
        return false;
    result->peak_bytes = os_peak_memory();
    return true;
}

static double milliseconds(const latency *measured, double fraction) {
    return 1e3 * percentile(measured->runs.seconds, measured->runs.count, fraction);
}

static void print_latency(const char *path, const open_model *opened, const input_set *inputs,
                          const latency *measured) {
    char *shapes = inputs_text(inputs), *processors = processors_text(opened->model);
    size_t threads = minfer_thread_count(opened->session);
    print(STYLE_BOLD, "%s", path);
    print_line("  %s; %s, %s, %zu thread%s", shapes, processors, minfer_precision(opened->model),
               threads, plural(threads));
    free(shapes);
    free(processors);
    print_line("  median       %.3f ms over %zu run%s", milliseconds(measured, 0.5),
               measured->runs.count, plural(measured->runs.count));
    print_line("  p90          %.3f ms", milliseconds(measured, 0.9));
    print_line("  p99          %.3f ms", milliseconds(measured, 0.99));
    print_line("  fastest      %.3f ms", milliseconds(measured, 0));
    print_line("  load         %.3f ms", measured->load * 1e3);
    print_line("  first run    %.3f ms", measured->first_run * 1e3);
    print_line("  peak memory  %s", with_unit((double)measured->peak_bytes, "B").text);
}

static cJSON *latency_json(const char *path, const open_model *opened, const input_set *inputs,
                           const latency *measured) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "model", path);
    cJSON_AddItemToObject(object, "shapes", inputs_json(inputs));
    add_processors_json(object, opened->model);
    json_add_count(object, "threads", minfer_thread_count(opened->session));
    json_add_count(object, "runs", measured->runs.count);
    json_add_number(object, "median_ms", milliseconds(measured, 0.5));
    json_add_number(object, "p90_ms", milliseconds(measured, 0.9));
    json_add_number(object, "p99_ms", milliseconds(measured, 0.99));
    json_add_number(object, "min_ms", milliseconds(measured, 0));
    json_add_number(object, "load_ms", measured->load * 1e3);
    json_add_number(object, "first_run_ms", measured->first_run * 1e3);
    json_add_count(object, "peak_memory_bytes", measured->peak_bytes);
    return object;
}

/* Steps are timed in a session of their own, so that the clock does not add to the latency. */
static bool report(const arguments *call, open_model *opened, const input_set *inputs,
                   const latency *measured) {
    const char *path = opened->path, *trace = flag_text(call, "trace");
    size_t runs =
        measured->runs.count < MAX_PROFILED_RUNS ? measured->runs.count : MAX_PROFILED_RUNS;
    bool profiling = has_flag(call, "profile");
    profile steps = {0};
    bool ok = (!profiling && !trace) ||
              (model_start_profiling(opened) && inputs_bind(inputs, opened->session) &&
               profile_measure(opened, call, profiling ? runs : 1, &steps) &&
               (!trace || trace_save(trace, opened->session)));
    if (ok && has_flag(call, "json")) {
        cJSON *object = latency_json(path, opened, inputs, measured);
        if (profiling)
            profile_add_json(object, &steps);
        json_print(object);
    } else if (ok) {
        print_latency(path, opened, inputs, measured);
        if (profiling)
            profile_print(&steps);
    }
    profile_free(&steps);
    return ok;
}

static int bench(const arguments *call) {
    const char *path = model_operand(call), *trace = flag_text(call, "trace");
    size_t runs = flag_integer(call, "runs", 1, MAX_ASKED_RUNS, 0);

    open_model opened;
    input_set inputs = {0};
    double start = now();
    bool ok = model_open(path, call, &opened);
    latency measured = {.load = now() - start};
    if (ok && trace && is_same_file(trace, opened.path))
        wrong_call("--trace would overwrite the model");
    ok = ok && inputs_read(opened.model, call, &inputs) && inputs_generate(&inputs);
    bool generates = wants_generation(call);
    if (ok && !generates && inputs_are_assumed(&inputs)) {
        char *shapes = inputs_text(&inputs);
        note("assumed %s; set dynamic sizes with --shape", shapes);
        free(shapes);
    }
    if (generates)
        ok = ok && bench_generation(call, &opened, &inputs);
    else
        ok = ok && inputs_bind(&inputs, opened.session) &&
             measure_latency(opened.session, runs, &measured) &&
             report(call, &opened, &inputs, &measured);
    free(measured.runs.seconds);
    model_close(&opened);
    inputs_free(&inputs);
    return exit_status(ok);
}

static const flag bench_flags[] = {
    {"runs", "N", "timed runs (default: as many as fit in 2 seconds)"},
    {"profile", NULL, "time each step, then total by operator"},
    {"trace", "FILE", "write one run as a Chrome trace, for ui.perfetto.dev"},
    {0},
};

const command bench_command = {
    .name = "bench",
    .usage = "minfer bench MODEL",
    .summary = "measure latency, load time and memory; profile",
    .description = "Measures a model's latency, load time and peak memory on generated inputs.",
    .examples = "  minfer bench model.onnx --threads 1\n"
                "  minfer bench bert.onnx --shape input_ids=1x256 --profile\n"
                "  minfer bench decoder.onnx --prompt 512 --tokens 64\n"
                "  minfer bench model.onnx --runs 100 --trace trace.json --json\n",
    .groups = {{"Timing", bench_flags},
               {"Decoders", generation_flags},
               {"Inputs", generated_input_flags},
               {"Running the model", model_flags}},
    .run = bench,
};
