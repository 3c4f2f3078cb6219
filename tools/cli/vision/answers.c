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

char *item_name(const minfer_answer *answer, size_t item) {
    const char *label = minfer_answer_label(answer, item);
    return label ? format_text("%s", label)
                 : format_text("class %zu", minfer_answer_index(answer, item));
}

/* Depth has the photo's size, so its picture need not be painted to tell. */
void picture_size(const minfer_answer *answer, size_t *width, size_t *height) {
    const minfer_image *picture =
        minfer_answer_depth_range(answer) ? NULL : minfer_answer_image(answer);
    *width = picture ? minfer_image_width(picture) : minfer_answer_width(answer);
    *height = picture ? minfer_image_height(picture) : minfer_answer_height(answer);
}

/* ---- Text ---- */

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
    if (has_task(shown->recipe, "segment"))
        print(STYLE_PLAIN, "  %5.1f%% ", 100 * score);
    else
        print(STYLE_PLAIN, "  %.3f ", score);
    print_bar(score);
    print(item == 0 ? STYLE_BOLD : STYLE_PLAIN, " %s", name);
    if (minfer_answer_label(answer, item))
        print(STYLE_FAINT, " (%zu)", minfer_answer_index(answer, item));
    const float *corners = minfer_answer_corners(answer, item);
    const float *points = corners ? corners : box;
    for (size_t i = 0; points && i < (corners ? 4U : 2U); i++)
        print(STYLE_PLAIN, "%s(%.0f, %.0f)", i ? "-" : " at ", points[2 * i], points[2 * i + 1]);
    const size_t keypoints = minfer_recipe_keypoint_count(shown->recipe);
    if (keypoints > 0)
        print(STYLE_FAINT, ", %zu keypoint%s", keypoints, plural(keypoints));
    putchar('\n');
    free(name);
}

static void print_picture(const result *shown) {
    size_t width, height;
    picture_size(shown->answer, &width, &height);
    const float *range = minfer_answer_depth_range(shown->answer);
    if (range)
        print(STYLE_PLAIN, "  depth from %.4g to %.4g", range[0], range[1]);
    else
        print(STYLE_PLAIN, "  a picture");
    print_line(", %zu wide and %zu high%s", width, height,
               shown->saved.count ? "" : "; --save DIR writes it");
}

void print_result(const result *shown) {
    char *name = photo_name(shown->source);
    print(STYLE_BOLD, "%s", name);
    free(name);
    putchar('\n');
    if (has_task(shown->recipe, "raw")) {
        for (size_t i = 0; minfer_output(shown->session, i); i++) {
            print(STYLE_PLAIN, "  ");
            print_summary(minfer_output(shown->session, i));
        }
    } else if (has_task(shown->recipe, "image")) {
        print_picture(shown);
    } else if (minfer_answer_count(shown->answer) == 0) {
        print_line("  nothing found; a lower --threshold shows more");
    }
    for (size_t i = 0; i < minfer_answer_count(shown->answer); i++)
        print_item(shown, i);
    if (minfer_answer_embedding(shown->answer))
        print_line("  an embedding of %zu values%s", minfer_recipe_embedding_size(shown->recipe),
                   shown->saved.count ? "" : "; --json and --save DIR give it whole");
    for (size_t i = 0; i < shown->saved.count; i++)
        print_line("  saved %s", shown->saved.items[i]);
}

/* ---- JSON ---- */

/* To a hundredth of a pixel. */
static cJSON *coordinates_json(const float *values, size_t count) {
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, json_number(round(values[i] * 100.0) / 100));
    return array;
}

static void add_points_json(cJSON *object, const result *shown, size_t item) {
    const float *corners = minfer_answer_corners(shown->answer, item);
    cJSON *points = corners ? cJSON_AddArrayToObject(object, "corners") : NULL;
    for (size_t i = 0; corners && i < 4; i++)
        cJSON_AddItemToArray(points, coordinates_json(corners + 2 * i, 2));

    const float *keypoints = minfer_answer_keypoints(shown->answer, item);
    points = keypoints ? cJSON_AddArrayToObject(object, "keypoints") : NULL;
    for (size_t i = 0; keypoints && i < minfer_recipe_keypoint_count(shown->recipe); i++) {
        cJSON *point = coordinates_json(keypoints + 3 * i, 2);
        cJSON_AddItemToArray(point, json_number(keypoints[3 * i + 2]));
        cJSON_AddItemToArray(points, point);
    }
}

static void add_picture_json(cJSON *object, const minfer_answer *answer) {
    size_t width, height;
    picture_size(answer, &width, &height);
    cJSON *picture = cJSON_AddObjectToObject(object, "picture");
    json_add_count(picture, "width", width);
    json_add_count(picture, "height", height);
    const float *range = minfer_answer_depth_range(answer);
    if (!range)
        return;
    cJSON *depth = cJSON_AddObjectToObject(object, "depth");
    json_add_number(depth, "min", range[0]);
    json_add_number(depth, "max", range[1]);
}

static void add_items_json(cJSON *object, const char *key, const char *score_key,
                           const result *shown) {
    const minfer_answer *answer = shown->answer;
    cJSON *items = cJSON_AddArrayToObject(object, key);
    for (size_t i = 0; i < minfer_answer_count(answer); i++) {
        cJSON *item = json_append_object(items);
        json_add_count(item, "index", minfer_answer_index(answer, i));
        json_add_text(item, "label", minfer_answer_label(answer, i));
        json_add_number(item, score_key, minfer_answer_score(answer, i));
        const float *box = minfer_answer_box(answer, i);
        if (box)
            cJSON_AddItemToObject(item, "box", coordinates_json(box, 4));
        add_points_json(item, shown, i);
    }
}

void print_result_json(const result *shown) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "image", shown->source->path);
    if (shown->source->is_stream)
        json_add_count(object, "frame", shown->source->frame);
    if (has_task(shown->recipe, "classify")) {
        add_items_json(object, "classes", "score", shown);
    } else if (has_task(shown->recipe, "detect")) {
        add_items_json(object, "detections", "score", shown);
    } else if (has_task(shown->recipe, "segment")) {
        add_items_json(object, "segments", "share", shown);
    } else if (has_task(shown->recipe, "image")) {
        add_picture_json(object, shown->answer);
    } else {
        cJSON *outputs = cJSON_AddArrayToObject(object, "outputs");
        for (size_t i = 0; minfer_output(shown->session, i); i++)
            add_summary_json(json_append_object(outputs), minfer_output(shown->session, i));
    }
    const float *embedding = minfer_answer_embedding(shown->answer);
    cJSON *values = embedding ? cJSON_AddArrayToObject(object, "embedding") : NULL;
    for (size_t i = 0; embedding && i < minfer_recipe_embedding_size(shown->recipe); i++)
        cJSON_AddItemToArray(values, json_number(embedding[i]));
    cJSON *files = shown->saved.count ? cJSON_AddArrayToObject(object, "files") : NULL;
    for (size_t i = 0; i < shown->saved.count; i++)
        cJSON_AddItemToArray(files, json_text(shown->saved.items[i]));
    json_print(object);
}
