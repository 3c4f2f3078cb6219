/* A comparison as text or JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compare/compare.h"

enum {
    MAX_CHANGES_SHOWN = 10
};

static double share(size_t part, size_t whole) {
    return (double)part / (double)whole;
}

static const tensor_gap *first_to_part(const comparison *found) {
    for (size_t i = 0; i < found->tensors.count; i++)
        if (found->tensors.items[i].error > found->tolerance)
            return &found->tensors.items[i];
    return NULL;
}

/* The tensor whose error is furthest above all the errors before it. An error of 1 is as bad as
 * any: nothing of the original is left. A mean does not count: in a layer norm it is near zero,
 * which makes its relative error large and harmless. */
static const tensor_gap *steepest_rise(const comparison *found) {
    const tensor_gap *steepest = NULL;
    double highest = found->tolerance, rise = 0;
    for (size_t i = 0; i < found->tensors.count; i++) {
        const tensor_gap *gap = &found->tensors.items[i];
        if (gap->op && strcmp(gap->op, "ReduceMean") == 0)
            continue;
        const double error = fmin(gap->error, 1);
        if (error - highest > rise) {
            rise = error - highest;
            steepest = gap;
        }
        highest = fmax(highest, error);
    }
    return steepest;
}

/* ---- Text ---- */

static void print_title(const char *title) {
    putchar('\n');
    print(STYLE_BOLD, "%s", title);
}

static void print_models(const model_pair *pair, const comparison *found) {
    for (int which = 0; which < SIDES; which++) {
        const open_model *opened = &pair->sides[which].opened;
        print(STYLE_BOLD, "%c  %s", "AB"[which], opened -> path);
        print_line("  %.3f ms, %s of weights", 1e3 * found->seconds[which],
                   with_unit((double)minfer_weight_bytes(opened->model), "B").text);
    }
    const size_t threads = minfer_thread_count(pair->sides[ORIGINAL].opened.session);
    print_line("   B runs at %.2fx the speed of A, by the medians of %zu run%s on %zu thread%s",
               found->seconds[ORIGINAL] / found->seconds[CHANGED], found->runs, plural(found->runs),
               threads, plural(threads));
}

static void print_answers(const comparison *found, bool verbose) {
    const answer_gap *gap = &found->answers;
    print_title("Answers");
    print_line("  the same for %zu of %zu photo%s", gap->same, gap->photos, plural(gap->photos));
    if (gap->kept + gap->lost + gap->added > 0)
        print_line("  boxes: %zu kept, %zu lost, %zu new", gap->kept, gap->lost, gap->added);
    if (gap->kept > 0)
        print_line("  the kept ones have a mean IoU of %.3f", gap->overlaps / (double)gap->kept);
    if (gap->pixels > 0)
        print_line("  %.2f%% of the pixels keep their class",
                   100 * share(gap->same_pixels, gap->pixels));
    if (gap->max_score_change > 0)
        print_line("  a score changes by at most %.2g", gap->max_score_change);
    size_t shown = 0;
    for (size_t i = 0; i < found->sample_count; i++)
        if (found->samples[i].change && (shown++ < MAX_CHANGES_SHOWN || verbose))
            print_line("  %s: %s", found->samples[i].path, found->samples[i].change);
    if (shown > MAX_CHANGES_SHOWN && !verbose)
        print_line("  and %zu more, which --verbose lists", shown - MAX_CHANGES_SHOWN);
}

static void print_output(const output_gap *gap, size_t samples) {
    char *line = NULL;
    if (gap->counterpart == SIZE_MAX)
        append_text(&line, ", B has no such output");
    else if (gap->equal == gap->elements && gap->other_shapes < samples)
        append_text(&line, ", identical");
    else if (gap->is_real)
        append_text(&line, ", error %.3g%%, cosine %.6f, largest difference %.3g",
                    100 * output_error(gap), output_cosine(gap), gap->max_difference);
    else if (gap->elements > 0)
        append_text(&line, ", %zu of %zu differ", gap->elements - gap->equal, gap->elements);
    if (gap->rows > 0 && gap->equal < gap->elements)
        append_text(&line, ", same argmax in %zu of %zu", gap->same_argmax, gap->rows);
    if (gap->other_shapes > 0)
        append_text(&line, ", of another shape for %zu of %zu", gap->other_shapes, samples);
    print_line("  %s:%s", gap->name, line ? line + 1 : "");
    free(line);
}

static void print_tensor(const tensor_gap *gap, const char *remark) {
    print(STYLE_PLAIN, "  %8.3g%%  %s", 100 * gap->error, gap->name);
    if (gap->node)
        print(STYLE_FAINT, "  %s %s", gap->op, gap->node);
    print(STYLE_BAD, "%s", remark);
    putchar('\n');
}

/* Unless all are asked for: the first, each that doubles the error, and the steepest rise. */
static void print_tensors(const comparison *found, bool verbose) {
    const tensor_gaps *gaps = &found->tensors;
    const tensor_gap *first = first_to_part(found), *steepest = steepest_rise(found);
    print_title("Tensors");
    print_line("  %zu of A's %zu were found in B%s%s", gaps->count, gaps->floats,
               found->worst.path ? ", on " : "", found->worst.path ? found->worst.path : "");
    if (first)
        print_line("  the models part at %s, which is %s in B", first->name, first->counterpart);
    else if (gaps->count > 0)
        print_line("  none differs by more than %g%%", 100 * found->tolerance);
    double shown = 0;
    for (const tensor_gap *gap = gaps->items; gap < gaps->items + gaps->count; gap++) {
        const bool doubles = first && gap >= first && gap->error > 2 * shown;
        if (verbose || doubles || gap == steepest) {
            print_tensor(gap, gap == steepest ? "  <- the steepest rise" : "");
            shown = fmax(shown, gap->error);
        }
    }
}

void print_comparison(const model_pair *pair, const comparison *found) {
    const bool verbose = has_flag(pair->call, "verbose");
    print_models(pair, found);
    if (found->answers.photos > 0)
        print_answers(found, verbose);
    print_title("Outputs");
    print_line("  over %zu sample%s", found->sample_count, plural(found->sample_count));
    for (size_t i = 0; i < found->output_count; i++)
        print_output(&found->outputs[i], found->sample_count);
    if (found->tensors.floats > 0)
        print_tensors(found, verbose);
}

/* ---- JSON ---- */

static cJSON *answers_json(const answer_gap *gap) {
    if (gap->photos == 0)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    json_add_count(object, "photos", gap->photos);
    json_add_count(object, "same", gap->same);
    json_add_number(object, "max_score_change", gap->max_score_change);
    json_add_count(object, "kept_boxes", gap->kept);
    json_add_count(object, "lost_boxes", gap->lost);
    json_add_count(object, "new_boxes", gap->added);
    json_add_number(object, "mean_iou", gap->overlaps / (double)gap->kept);
    json_add_number(object, "same_pixels", share(gap->same_pixels, gap->pixels));
    return object;
}

static void add_output_json(cJSON *object, const model_pair *pair, const output_gap *gap) {
    const minfer_model *changed = pair->sides[CHANGED].opened.model;
    json_add_text(object, "name", gap->name);
    json_add_text(object, "name_in_b",
                  minfer_value_name(minfer_output_info(changed, gap->counterpart)));
    json_add_number(object, "error", gap->elements ? output_error(gap) : NAN);
    json_add_number(object, "cosine", gap->is_real ? output_cosine(gap) : NAN);
    json_add_number(object, "max_difference", gap->is_real ? gap->max_difference : NAN);
    json_add_number(object, "same_argmax", share(gap->same_argmax, gap->rows));
    json_add_count(object, "other_shapes", gap->other_shapes);
}

static cJSON *tensor_json(const tensor_gap *gap) {
    if (!gap)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "name", gap->name);
    json_add_text(object, "name_in_b", gap->counterpart);
    json_add_text(object, "node", gap->node);
    json_add_text(object, "operator", gap->op);
    json_add_text(object, "paired_by", gap->paired_by);
    json_add_number(object, "error", gap->error);
    return object;
}

void print_comparison_json(const model_pair *pair, const comparison *found) {
    cJSON *object = cJSON_CreateObject();
    for (int which = 0; which < SIDES; which++) {
        cJSON *model = cJSON_AddObjectToObject(object, which == ORIGINAL ? "a" : "b");
        json_add_text(model, "model", pair->sides[which].opened.path);
        json_add_number(model, "median_ms", 1e3 * found->seconds[which]);
        json_add_count(model, "weight_bytes", minfer_weight_bytes(pair->sides[which].opened.model));
    }
    json_add_number(object, "speedup", found->seconds[ORIGINAL] / found->seconds[CHANGED]);
    json_add_count(object, "runs", found->runs);
    cJSON_AddItemToObject(object, "answers", answers_json(&found->answers));
    cJSON *list = cJSON_AddArrayToObject(object, "outputs");
    for (size_t i = 0; i < found->output_count; i++)
        add_output_json(json_append_object(list), pair, &found->outputs[i]);
    list = cJSON_AddArrayToObject(object, "samples");
    for (size_t i = 0; i < found->sample_count; i++) {
        cJSON *item = json_append_object(list);
        json_add_text(item, "file", found->samples[i].path);
        json_add_number(item, "error", found->samples[i].error);
        json_add_text(item, "change", found->samples[i].change);
    }
    json_add_text(object, "worst_file", found->worst.path);
    cJSON_AddItemToObject(object, "first_difference", tensor_json(first_to_part(found)));
    cJSON_AddItemToObject(object, "steepest_rise", tensor_json(steepest_rise(found)));
    list = cJSON_AddArrayToObject(object, "tensors");
    for (size_t i = 0; i < found->tensors.count; i++)
        cJSON_AddItemToArray(list, tensor_json(&found->tensors.items[i]));
    json_print(object);
}
