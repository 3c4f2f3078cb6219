/* An answer as text or JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "summary.h"
#include "vision/vision.h"

enum {
    BAR_CELLS = 20,
    EIGHTHS = 8
};

static bool is_task(const result *shown, const char *task) {
    return strcmp(shown->task, task) == 0;
}

char *item_name(const minfer_answer *answer, size_t item) {
    const char *label = minfer_answer_label(answer, item);
    return label ? format_text("%s", label)
                 : format_text("class %zu", minfer_answer_index(answer, item));
}

static void print_bar(float score) {
    static const char *const cells[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = lroundf(fminf(fmaxf(score, 0), 1) * BAR_CELLS * EIGHTHS);
    char bar[BAR_CELLS * sizeof "█"], *end = bar;
    for (int i = 0; i < BAR_CELLS; i++, left -= EIGHTHS)
        end = stpcpy(end, cells[left < 0 ? 0 : left > EIGHTHS ? EIGHTHS : left]);
    print(STYLE_GOOD, "%s", bar);
}

static void print_item(const result *shown, size_t item) {
    const minfer_answer *answer = shown->answer;
    const float score = minfer_answer_score(answer, item), *box = minfer_answer_box(answer, item);
    char *name = item_name(answer, item);
    if (is_task(shown, "segment"))
        print(STYLE_PLAIN, "  %5.1f%% ", 100 * score);
    else
        print(STYLE_PLAIN, "  %.3f ", score);
    print_bar(score);
    print(item == 0 ? STYLE_BOLD : STYLE_PLAIN, " %s", name);
    if (minfer_answer_label(answer, item))
        print(STYLE_FAINT, " (%zu)", minfer_answer_index(answer, item));
    if (box)
        print(STYLE_PLAIN, " at (%.0f, %.0f)-(%.0f, %.0f)", box[0], box[1], box[2], box[3]);
    putchar('\n');
    free(name);
}

void print_result(const result *shown) {
    print(STYLE_BOLD, "%s", shown->source->path);
    putchar('\n');
    const minfer_image *picture = minfer_answer_image(shown->answer);
    if (is_task(shown, "raw")) {
        for (size_t i = 0; minfer_output(shown->session, i); i++) {
            print(STYLE_PLAIN, "  ");
            print_summary(minfer_output(shown->session, i));
        }
    } else if (is_task(shown, "image")) {
        print_line("  a picture, %zu wide and %zu high%s", minfer_image_width(picture),
                   minfer_image_height(picture),
                   shown->saved.count ? "" : "; --save DIR writes it");
    } else if (minfer_answer_count(shown->answer) == 0) {
        print_line("  nothing found; a lower --threshold shows more");
    }
    for (size_t i = 0; i < minfer_answer_count(shown->answer); i++)
        print_item(shown, i);
    for (size_t i = 0; i < shown->saved.count; i++)
        print_line("  saved %s", shown->saved.items[i]);
}

static void add_items_json(cJSON *object, const char *key, const char *score_key,
                           const minfer_answer *answer) {
    cJSON *items = cJSON_AddArrayToObject(object, key);
    for (size_t i = 0; i < minfer_answer_count(answer); i++) {
        cJSON *item = json_append_object(items);
        json_add_count(item, "index", minfer_answer_index(answer, i));
        json_add_text(item, "label", minfer_answer_label(answer, i));
        json_add_number(item, score_key, minfer_answer_score(answer, i));
        const float *box = minfer_answer_box(answer, i);
        cJSON *sides = box ? cJSON_AddArrayToObject(item, "box") : NULL;
        for (size_t side = 0; box && side < 4; side++)
            cJSON_AddItemToArray(sides, json_number(round(box[side] * 100.0) / 100));
    }
}

void print_result_json(const result *shown) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "image", shown->source->path);
    if (is_task(shown, "classify")) {
        add_items_json(object, "classes", "score", shown->answer);
    } else if (is_task(shown, "detect")) {
        add_items_json(object, "detections", "score", shown->answer);
    } else if (is_task(shown, "segment")) {
        add_items_json(object, "segments", "share", shown->answer);
    } else if (is_task(shown, "image")) {
        cJSON *picture = cJSON_AddObjectToObject(object, "picture");
        json_add_count(picture, "width", minfer_image_width(minfer_answer_image(shown->answer)));
        json_add_count(picture, "height", minfer_image_height(minfer_answer_image(shown->answer)));
    } else {
        cJSON *outputs = cJSON_AddArrayToObject(object, "outputs");
        for (size_t i = 0; minfer_output(shown->session, i); i++)
            add_summary_json(json_append_object(outputs), minfer_output(shown->session, i));
    }
    cJSON *files = shown->saved.count ? cJSON_AddArrayToObject(object, "files") : NULL;
    for (size_t i = 0; i < shown->saved.count; i++)
        cJSON_AddItemToArray(files, json_text(shown->saved.items[i]));
    json_print(object);
}
