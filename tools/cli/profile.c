/* Where a run's time goes. */
#include "profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <minfer_kernels.h>

#include "files.h"
#include "regions.h"
#include "report.h"
#include "timing.h"

enum {
    /* Beyond the caches of most machines, and quick to copy. */
    COPIED_BYTES = 64 << 20,
    STEPS_ADVISED = 5
};

/* ---- Measuring ---- */

static int slowest_first(const void *one, const void *other) {
    double first = ((const profile_row *)one)->seconds;
    double second = ((const profile_row *)other)->seconds;
    return (first < second) - (first > second);
}

static void total_by_operator(profile *result) {
    result->operators = allocate(result->step_count, sizeof(profile_row));
    for (const profile_row *row = result->steps; row < result->steps + result->step_count; row++) {
        profile_row *total = result->operators;
        while (total->step &&
               strcmp(minfer_step_operator(total->step), minfer_step_operator(row->step)) != 0)
            total++;
        if (!total->step) {
            total->step = row->step;
            result->operator_count++;
        }
        total->count++;
        total->seconds += row->seconds;
        total->flops += row->flops;
        total->bytes += row->bytes;
        total->planning += row->planning;
        total->peak_seconds += row->peak_seconds;
        total->memory_seconds += row->memory_seconds;
        result->seconds += row->seconds;
    }
    qsort(result->operators, result->operator_count, sizeof(profile_row), slowest_first);
}

static minfer_dtype arithmetic_of(const minfer_model *model) {
    const char *precision = minfer_precision(model);
    if (strcmp(precision, "bf16") == 0)
        return MINFER_BFLOAT16;
    return strcmp(precision, "f16") == 0 ? MINFER_FLOAT16 : MINFER_FLOAT32;
}

/* What a run shows: these figures, and then two for each step. */
enum {
    PEAK,
    INTEGER_PEAK,
    DEVICE_PEAK,
    OTHER_PLANNING,
    REST,
    STEP_FIGURES
};

typedef struct samples {
    double *figures; /* [figure][run] */
    size_t runs, kept, step_count;
    const minfer_options *cpu, *device; /* for the peaks; the second is null if there is none */
} samples;

static bool has_integer_steps(const minfer_session *session) {
    for (size_t i = 0; i < minfer_step_count(session); i++)
        if (minfer_step_is_integer(minfer_step_at(session, i)))
            return true;
    return false;
}

/* The clock rate drifts, so the peaks are measured in turns with the runs. */
static bool take_sample(const open_model *opened, samples *taken) {
    minfer_session *session = opened->session;
    double whole[STEP_FIGURES] = {0};
    if (!succeeded(minfer_measure_peak(arithmetic_of(opened->model), taken->cpu, &whole[PEAK])) ||
        (taken->device &&
         !succeeded(minfer_measure_peak(MINFER_FLOAT32, taken->device, &whole[DEVICE_PEAK]))) ||
        (has_integer_steps(session) &&
         !succeeded(minfer_measure_peak(MINFER_UINT8, taken->cpu, &whole[INTEGER_PEAK]))) ||
        !succeeded(minfer_run(session)))
        return false;
    const size_t count = minfer_step_count(session), runs = taken->runs;
    /* If control flow ran other steps this time, the earlier samples no longer line up. */
    if (!taken->figures || count != taken->step_count) {
        taken->figures =
            reallocate(taken->figures, STEP_FIGURES + 2 * count, runs * sizeof(double));
        taken->step_count = count;
        taken->kept = 0;
    }
    double *figures = taken->figures + taken->kept++;
    whole[OTHER_PLANNING] = minfer_planning_seconds(session);
    whole[REST] = minfer_run_seconds(session) - minfer_planning_seconds(session);
    for (size_t i = 0; i < count; i++) {
        const minfer_step *step = minfer_step_at(session, i);
        figures[(STEP_FIGURES + 2 * i) * runs] = minfer_step_seconds(step);
        figures[(STEP_FIGURES + 2 * i + 1) * runs] = minfer_step_planning_seconds(step);
        whole[REST] -= minfer_step_seconds(step);
        whole[OTHER_PLANNING] -= minfer_step_planning_seconds(step);
    }
    for (size_t i = 0; i < STEP_FIGURES; i++)
        figures[i * runs] = fmax(whole[i], 0);
    return true;
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static double median(const samples *taken, size_t figure) {
    double *numbers = taken->figures + figure * taken->runs;
    sort_numbers(numbers, taken->kept);
    return percentile(numbers, taken->kept, 0.5);
}

static void take_medians(const minfer_session *session, const samples *taken, profile *result) {
    result->peak_flops = median(taken, PEAK);
    result->peak_integers = median(taken, INTEGER_PEAK);
    result->device_flops = median(taken, DEVICE_PEAK);
    result->planning = median(taken, OTHER_PLANNING);
    result->rest = median(taken, REST);
    result->steps = allocate(taken->step_count, sizeof(profile_row));
    result->step_count = taken->step_count;
    for (size_t i = 0; i < taken->step_count; i++) {
        const minfer_step *step = minfer_step_at(session, i);
        const double planning = median(taken, STEP_FIGURES + 2 * i + 1),
                     flops = minfer_step_flops(step);
        const double bytes = minfer_step_bytes(step);
        const bool on_device = is_on_device(step);
        const double peak = on_device                      ? result->device_flops
                            : minfer_step_is_integer(step) ? result->peak_integers
                                                           : result->peak_flops;
        result->steps[i] =
            (profile_row){step,
                          1,
                          median(taken, STEP_FIGURES + 2 * i) + planning,
                          flops,
                          bytes,
                          planning,
                          ratio(flops, peak),
                          ratio(bytes, on_device ? result->device_bytes : result->peak_bytes)};
    }
    total_by_operator(result);
}

bool profile_measure(const open_model *opened, const arguments *call, size_t runs,
                     profile *result) {
    *result = (profile){0};
    minfer_options *cpu = model_options(call), *device = model_options(call);
    samples taken = {.runs = runs, .cpu = cpu, .device = has_device(opened->model) ? device : NULL};
    bool ok = ((cpu && device) || FAIL("out of memory")) &&
              succeeded(minfer_options_set(cpu, "device", "cpu")) &&
              succeeded(minfer_measure_bandwidth(COPIED_BYTES, cpu, &result->peak_bytes)) &&
              (!taken.device ||
               succeeded(minfer_measure_bandwidth(COPIED_BYTES, device, &result->device_bytes))) &&
              succeeded(minfer_run(opened->session)); /* plans, and fills the caches */
    for (size_t run = 0; ok && run < runs; run++)
        ok = take_sample(opened, &taken);
    if (ok)
        take_medians(opened->session, &taken, result);
    free(taken.figures);
    minfer_options_free(cpu);
    minfer_options_free(device);
    return ok;
}

void profile_free(profile *measured) {
    free(measured->steps);
    free(measured->operators);
}

/* ---- The tables ---- */

static double run_seconds(const profile *measured) {
    return measured->seconds + measured->planning + measured->rest;
}

static void print_time(const profile *measured, double seconds) {
    print(STYLE_PLAIN, "%9.3f %5.1f%%", seconds * 1e3, 100 * ratio(seconds, run_seconds(measured)));
}

static void print_remainder(const profile *measured, double seconds, const char *what) {
    print_time(measured, seconds);
    print_line("%31s%s", "", what);
}

/* The time that the step would save if it ran at the arithmetic or the memory peak, whichever
 * limits it. */
static double seconds_to_gain(const profile_row *row) {
    return row->seconds - fmax(row->peak_seconds, row->memory_seconds);
}

/* The rate that is nearer to its peak, and so limits the step, stands out. */
static void print_figures(const profile *measured, const profile_row *row) {
    const double flops = ratio(row->flops, row->seconds), bytes = ratio(row->bytes, row->seconds);
    const double arithmetic = ratio(row->peak_seconds, row->seconds);
    const double memory = ratio(row->memory_seconds, row->seconds);
    print_time(measured, row->seconds);
    print(arithmetic >= memory ? STYLE_PLAIN : STYLE_FAINT, " %8.1f %4.0f%%", flops / 1e9,
          100 * arithmetic);
    print(arithmetic >= memory ? STYLE_FAINT : STYLE_PLAIN, " %7.1f %4.0f%%", bytes / 1e9,
          100 * memory);
}

static void print_heading(const char *rest) {
    putchar('\n');
    print(STYLE_BOLD, "       ms  share  GFLOP/s  peak    GB/s  peak  %s", rest);
    putchar('\n');
}

static void print_step(const profile *measured, const profile_row *row) {
    const char *fused = minfer_step_fused(row->step);
    char *work = format_text("%s%s%s", minfer_step_operator(row->step), *fused ? " + " : "", fused);
    print_figures(measured, row);
    if (measured->device_flops > 0)
        print(STYLE_PLAIN, "  %-6s", minfer_step_device(row->step));
    print(STYLE_PLAIN, "  %-22s %-16s %s", work, minfer_step_kernel(row->step),
          minfer_step_shapes(row->step));
    print(STYLE_FAINT, "  %s", minfer_step_name(row->step));
    if (row->planning > row->seconds / 10)
        print(STYLE_PLAIN, "  (%.3f ms of it planning)", row->planning * 1e3);
    putchar('\n');
    free(work);
}

typedef struct advice {
    const profile_row *row;
    double gain; /* seconds */
} advice;

static int most_to_gain_first(const void *one, const void *other) {
    const double first = ((const advice *)one)->gain, second = ((const advice *)other)->gain;
    return (first < second) - (first > second);
}

static void print_advice(profile measured) {
    const size_t count = measured.step_count;
    advice *steps = allocate(count, sizeof *steps);
    for (size_t i = 0; i < count; i++)
        steps[i] = (advice){&measured.steps[i], seconds_to_gain(&measured.steps[i])};
    qsort(steps, count, sizeof *steps, most_to_gain_first);
    print_heading("steps that lose the most time against the peaks");
    for (size_t i = 0; i < count && i < STEPS_ADVISED && steps[i].gain > 0; i++)
        print_step(&measured, steps[i].row);
    free(steps);
}

void profile_print(const profile *measured) {
    static const char heading[] = "device  operator + fused       kernel           shapes, node";
    print_heading(measured->device_flops > 0 ? heading : strstr(heading, "operator"));
    for (size_t i = 0; i < measured->step_count; i++)
        print_step(measured, &measured->steps[i]);
    print_heading("totals by operator");
    for (size_t i = 0; i < measured->operator_count; i++) {
        const profile_row *total = &measured->operators[i];
        print_figures(measured, total);
        print_line("  %s x %zu", minfer_step_operator(total->step), total->count);
    }
    print_remainder(measured, measured->planning, "(other planning)");
    print_remainder(measured, measured->rest, "(control flow, copies and the rest)");
    print_remainder(measured, run_seconds(measured), "(the whole run)");
    if (measured->step_count > STEPS_ADVISED)
        print_advice(*measured);
    putchar('\n');
    print_line("Peaks here: %.1f GFLOP/s in registers, %.1f GB/s to and from memory. Winograd and "
               "cached data can pass them.",
               measured->peak_flops / 1e9, measured->peak_bytes / 1e9);
    if (measured->device_flops > 0)
        print_line("The device's steps are timed by its own clock, and held to its peaks: %.1f "
                   "GFLOP/s and %.1f GB/s.",
                   measured->device_flops / 1e9, measured->device_bytes / 1e9);
    if (measured->peak_integers > 0)
        print_line("Integer products are held to their own peak, of %.1f GOP/s.",
                   measured->peak_integers / 1e9);
}

/* ---- JSON and traces ---- */

static void add_step_json(cJSON *object, const minfer_step *step) {
    json_add_text(object, "name", minfer_step_name(step));
    json_add_text(object, "operator", minfer_step_operator(step));
    json_add_text(object, "device", minfer_step_device(step));
    json_add_text(object, "fused", minfer_step_fused(step));
    json_add_text(object, "kernel", minfer_step_kernel(step));
    json_add_text(object, "shapes", minfer_step_shapes(step));
}

static void add_figures_json(cJSON *object, const profile *measured, const profile_row *row) {
    json_add_number(object, "ms", row->seconds * 1e3);
    json_add_number(object, "planning_ms", row->planning * 1e3);
    json_add_number(object, "share", ratio(row->seconds, measured->seconds));
    json_add_number(object, "gflops", ratio(row->flops, row->seconds) / 1e9);
    json_add_number(object, "share_of_peak", ratio(row->peak_seconds, row->seconds));
    json_add_number(object, "gb_per_second", ratio(row->bytes, row->seconds) / 1e9);
}

void profile_add_json(cJSON *object, const profile *measured) {
    json_add_number(object, "peak_gflops", measured->peak_flops / 1e9);
    json_add_number(object, "peak_gb_per_second", measured->peak_bytes / 1e9);
    if (measured->peak_integers > 0)
        json_add_number(object, "peak_integer_gops", measured->peak_integers / 1e9);
    if (measured->device_flops > 0) {
        json_add_number(object, "device_peak_gflops", measured->device_flops / 1e9);
        json_add_number(object, "device_peak_gb_per_second", measured->device_bytes / 1e9);
    }
    json_add_number(object, "profiled_ms", run_seconds(measured) * 1e3);
    json_add_number(object, "other_planning_ms", measured->planning * 1e3);
    json_add_number(object, "rest_ms", measured->rest * 1e3);
    cJSON *steps = cJSON_AddArrayToObject(object, "steps");
    for (size_t i = 0; i < measured->step_count; i++) {
        cJSON *step = json_append_object(steps);
        add_step_json(step, measured->steps[i].step);
        add_figures_json(step, measured, &measured->steps[i]);
    }
    cJSON *operators = cJSON_AddArrayToObject(object, "operators");
    for (size_t i = 0; i < measured->operator_count; i++) {
        cJSON *total = json_append_object(operators);
        json_add_text(total, "operator", minfer_step_operator(measured->operators[i].step));
        json_add_count(total, "count", measured->operators[i].count);
        add_figures_json(total, measured, &measured->operators[i]);
    }
}

static bool write_trace(FILE *file, const void *content) {
    const minfer_session *session = content;
    cJSON *trace = cJSON_CreateObject();
    cJSON *events = cJSON_AddArrayToObject(trace, "traceEvents");
    for (size_t i = 0; i < minfer_step_count(session); i++) {
        const minfer_step *step = minfer_step_at(session, i);
        cJSON *event = json_append_object(events);
        json_add_text(event, "name", minfer_step_operator(step));
        json_add_text(event, "cat", "step");
        json_add_text(event, "ph", "X"); /* a complete event, in microseconds */
        cJSON_AddNumberToObject(event, "ts", minfer_step_start(step) * 1e6);
        cJSON_AddNumberToObject(event, "dur", minfer_step_seconds(step) * 1e6);
        json_add_count(event, "pid", 1);
        json_add_count(event, "tid", 1);
        cJSON *details = cJSON_AddObjectToObject(event, "args");
        add_step_json(details, step);
        cJSON_AddNumberToObject(details, "flops", minfer_step_flops(step));
        cJSON_AddNumberToObject(details, "bytes", minfer_step_bytes(step));
        cJSON_AddNumberToObject(details, "planning_us", minfer_step_planning_seconds(step) * 1e6);
    }
    json_write(file, trace);
    return true;
}

bool trace_save(const char *path, const minfer_session *session) {
    return write_file(path, write_trace, session);
}
