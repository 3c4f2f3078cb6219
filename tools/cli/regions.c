/* Groups a run's steps into regions, and shows them. */
#include "regions.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"

enum {
    /* A loop repeats its body's regions at each turn. */
    REGIONS_SHOWN = 40,
    OPERATORS_SHOWN = 6,
};

/* A run of steps between two transfers on the device, or on the CPU for one reason. */
typedef struct region {
    size_t begin, end;
    size_t steps, uploads, downloads;
    double flops;
    const minfer_step *first; /* that is no transfer */
} region;

bool is_on_device(const minfer_step *step) {
    return strcmp(minfer_step_device(step), "cpu") != 0;
}

static bool is_named(const minfer_step *step, const char *name) {
    return is_on_device(step) && strcmp(minfer_step_operator(step), name) == 0;
}

bool is_transfer(const minfer_step *step) {
    return is_named(step, "Upload") || is_named(step, "Download");
}

static bool continues(const minfer_step *last, const minfer_step *step) {
    return is_on_device(step) == is_on_device(last) &&
           strcmp(minfer_step_reason(step), minfer_step_reason(last)) == 0 &&
           (!is_named(last, "Download") || is_named(step, "Download"));
}

/* Moves on from the region that `next` holds, which starts zeroed. False after the last. */
static bool next_region(const minfer_session *session, region *next) {
    *next = (region){next->end, next->end};
    for (const minfer_step *step, *last = NULL;
         (step = minfer_step_at(session, next->end)) && (!last || continues(last, step));
         last = step, next->end++) {
        next->uploads += is_named(step, "Upload");
        next->downloads += is_named(step, "Download");
        next->flops += minfer_step_flops(step);
        if (!next->first || (next->steps == 0 && !is_transfer(step)))
            next->first = step;
        next->steps += !is_transfer(step);
    }
    return next->first != NULL;
}

/* The operators, each once, in the order in which they first come. */
static cJSON *operators_of(const minfer_session *session, const region *of) {
    cJSON *counts = cJSON_CreateObject();
    for (size_t i = of->begin; i < of->end; i++) {
        const minfer_step *step = minfer_step_at(session, i);
        cJSON *count = cJSON_GetObjectItemCaseSensitive(counts, minfer_step_operator(step));
        if (count)
            cJSON_SetNumberValue(count, count->valuedouble + 1);
        else if (!is_transfer(step))
            cJSON_AddNumberToObject(counts, minfer_step_operator(step), 1);
    }
    return counts;
}

static void print_region(const minfer_session *session, const region *of) {
    cJSON *counts = operators_of(session, of);
    print(STYLE_PLAIN, "  %-7s %4zu step%-1s %12s  ", minfer_step_device(of->first), of->steps,
          plural(of->steps), with_unit(of->flops, "FLOP").text);
    size_t shown = 0;
    for (const cJSON *count = counts->child; count && shown <= OPERATORS_SHOWN;
         count = count->next, shown++)
        print(STYLE_PLAIN, "%s%s", shown > 0 ? ", " : "",
              shown < OPERATORS_SHOWN ? count->string : "...");
    cJSON_Delete(counts);
    if (is_on_device(of->first))
        print_line("; %zu upload%s, %zu download%s", of->uploads, plural(of->uploads),
                   of->downloads, plural(of->downloads));
    else
        print_line(": %s", minfer_step_reason(of->first));
}

void regions_print(const minfer_model *model, const minfer_session *session) {
    print(STYLE_BOLD, "Regions, with %s", minfer_device(model));
    putchar('\n');
    size_t count = 0;
    for (region each = {0}; next_region(session, &each); count++)
        if (count < REGIONS_SHOWN)
            print_region(session, &each);
    if (count > REGIONS_SHOWN)
        print_line("  and %zu more, which --json lists", count - REGIONS_SHOWN);
}

void regions_add_json(cJSON *object, const minfer_session *session) {
    cJSON *regions = cJSON_AddArrayToObject(object, "regions");
    for (region each = {0}; next_region(session, &each);) {
        cJSON *added = json_append_object(regions);
        json_add_text(added, "device", minfer_step_device(each.first));
        json_add_text(added, "first_node", minfer_step_name(each.first));
        json_add_count(added, "steps", each.steps);
        cJSON_AddItemToObject(added, "operators", operators_of(session, &each));
        cJSON_AddNumberToObject(added, "flops", each.flops);
        json_add_count(added, "uploads", each.uploads);
        json_add_count(added, "downloads", each.downloads);
        json_add_text(added, "reason", minfer_step_reason(each.first));
    }
}
