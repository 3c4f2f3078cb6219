/* Where a run's time goes. */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "report.h"
#include "timing.h"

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
        result->seconds += row->seconds;
    }
    qsort(result->operators, result->operator_count, sizeof(profile_row), slowest_first);
}

bool profile_measure(minfer_session *session, size_t runs, profile *result) {
    *result = (profile){0};
    double *seconds = NULL; /* [step][run] */
    size_t count = 0, kept = 0;
    if (!succeeded(minfer_run(session))) /* plans, and touches the arena */
        return false;
    for (size_t run = 0; run < runs; run++, kept++) {
        if (!succeeded(minfer_run(session))) {
            free(seconds);
            return false;
        }
        if (!seconds || minfer_step_count(session) != count) { /* a random branch starts anew */
            count = minfer_step_count(session);
            seconds = reallocate(seconds, count, runs * sizeof *seconds);
            kept = 0;
        }
        for (size_t i = 0; i < count; i++)
            seconds[i * runs + kept] = minfer_step_seconds(minfer_step_at(session, i));
    }
    result->steps = allocate(count, sizeof(profile_row));
    result->step_count = count;
    for (size_t i = 0; i < count; i++) {
        const minfer_step *step = minfer_step_at(session, i);
        sort_numbers(seconds + i * runs, kept);
        result->steps[i] = (profile_row){step, 1, percentile(seconds + i * runs, kept, 0.5),
                                         minfer_step_flops(step), minfer_step_bytes(step)};
    }
    free(seconds);
    total_by_operator(result);
    return true;
}

void profile_free(profile *measured) {
    free(measured->steps);
    free(measured->operators);
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void print_figures(const profile *measured, const profile_row *row) {
    print(STYLE_PLAIN, "%9.3f %5.1f%% %8.1f %7.1f", row->seconds * 1e3,
          100 * ratio(row->seconds, measured->seconds), ratio(row->flops, row->seconds) / 1e9,
          ratio(row->bytes, row->seconds) / 1e9);
}

void profile_print(const profile *measured) {
    static const char figures[] = "       ms  share  GFLOP/s    GB/s";
    putchar('\n');
    print(STYLE_BOLD, "%s  %-24s %-18s %s", figures, "operator + fused", "kernel", "shapes, node");
    putchar('\n');
    for (size_t i = 0; i < measured->step_count; i++) {
        const minfer_step *step = measured->steps[i].step;
        const char *fused = minfer_step_fused(step);
        char *work = format_text("%s%s%s", minfer_step_operator(step), *fused ? " + " : "", fused);
        print_figures(measured, &measured->steps[i]);
        print(STYLE_PLAIN, "  %-24s %-18s %s", work, minfer_step_kernel(step),
              minfer_step_shapes(step));
        print(STYLE_FAINT, "  %s", minfer_step_name(step));
        putchar('\n');
        free(work);
    }
    putchar('\n');
    print(STYLE_BOLD, "%s  %s", figures, "totals by operator");
    putchar('\n');
    for (size_t i = 0; i < measured->operator_count; i++) {
        const profile_row *total = &measured->operators[i];
        print_figures(measured, total);
        print_line("  %s x %zu", minfer_step_operator(total->step), total->count);
    }
}

static void add_step_json(cJSON *object, const minfer_step *step) {
    json_add_text(object, "name", minfer_step_name(step));
    json_add_text(object, "operator", minfer_step_operator(step));
    json_add_text(object, "fused", minfer_step_fused(step));
    json_add_text(object, "kernel", minfer_step_kernel(step));
    json_add_text(object, "shapes", minfer_step_shapes(step));
}

static void add_figures_json(cJSON *object, const profile *measured, const profile_row *row) {
    json_add_number(object, "ms", row->seconds * 1e3);
    json_add_number(object, "share", ratio(row->seconds, measured->seconds));
    json_add_number(object, "gflops", ratio(row->flops, row->seconds) / 1e9);
    json_add_number(object, "gbytes_per_second", ratio(row->bytes, row->seconds) / 1e9);
}

void profile_add_json(cJSON *object, const profile *measured) {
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
    }
    json_write(file, trace);
    return true;
}

bool trace_save(const char *path, const minfer_session *session) {
    return write_file(path, write_trace, session);
}
