/* --csv: answers as one table. Each row starts with its photo, and a photo in which nothing was
 * found has a row of empty cells. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "summary.h"
#include "vision/vision.h"

/* ---- Cells that stay text in a spreadsheet ---- */

/* The length of the first of the space-separated signs that the text starts with, or 0. */
static size_t sign_at(const char *text, const char *signs) {
    for (size_t length; (length = strcspn(signs, " ")) > 0;
         signs += length + (signs[length] == ' '))
        if (strncmp(text, signs, length) == 0)
            return length;
    return 0;
}

/* Whether the letters are none, or only those of a number, a time or a date: 1e5, 3 pm, 2-Mar. */
static bool has_only_numeric_letters(const char *text) {
    static const char *const words[] = {
        "e",   "t",    "tz",   "am",     "pm",        "january", "february", "march",   "april",
        "may", "june", "july", "august", "september", "october", "november", "december"};
    char letters[16] = "";
    size_t count = 0;
    for (size_t currency = 0; *text; text += currency ? currency : 1) {
        currency = sign_at(text, "€ £ ¥");
        if (count + 1 == sizeof letters || *text == '_' || ((*text & 0x80) && !currency))
            return false;
        if (isalpha((unsigned char)*text))
            letters[count++] = (char)tolower((unsigned char)*text);
    }
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (count >= 3 ? strncmp(words[i], letters, count) == 0 : strcmp(words[i], letters) == 0)
            return true;
    return count == 0;
}

/* A spreadsheet runs a cell as a formula, or converts it, even if it is in quotes. One that starts
 * with an apostrophe counts too, so that a script can always undo the guard. */
static bool needs_apostrophe(const char *text) {
    text += strspn(text, " ");
    return sign_at(text, "= + - @ # ' \t \r \n ＝ ＋ － ＠") || strcasecmp(text, "true") == 0 ||
           strcasecmp(text, "false") == 0 ||
           (strpbrk(text, "0123456789") && has_only_numeric_letters(text));
}

/* Tabs and line breaks stay, unless a terminal shows the table. */
static void print_text_cell(const char *text) {
    const char *kept = os_is_terminal(stdout) ? "\"" : "\"\t\r\n";
    printf("\"%s", needs_apostrophe(text) ? "'" : "");
    while (*text) {
        const size_t length = strcspn(text, kept);
        print(STYLE_PLAIN, "%.*s", (int)length, text);
        text += length;
        if (*text == '"')
            putchar('"');
        if (*text)
            putchar(*text++);
    }
    putchar('"');
}

/* ---- Rows ---- */

/* The same calls print a row and the header, so that the two cannot differ. */
typedef struct row {
    const result *shown;
    bool is_header;
} row;

static void start_row(const row *in) {
    if (in->is_header)
        fputs("image", stdout);
    else
        print_text_cell(in->shown->source->path);
    if (in->shown->has_frames && in->is_header)
        fputs(",frame", stdout);
    else if (in->shown->has_frames)
        printf(",%zu", in->shown->source->frame);
}

static void text_cell(const row *in, const char *column, const char *text) {
    printf(",%s", in->is_header ? column : "");
    if (!in->is_header && text)
        print_text_cell(text);
}

/* NaN leaves it empty. */
static void number_cell(const row *in, const char *column, double number) {
    printf(",%s", in->is_header ? column : "");
    if (!in->is_header && isfinite(number))
        printf("%.7g", number);
}

static double coordinate(const float *values, size_t index) {
    return values ? round(values[index] * 100.0) / 100 : NAN;
}

/* `width` is 2, or 3 with a score. */
static void point_cells(const row *in, const char *name, const float *points, size_t count,
                        size_t width) {
    static const char *const parts[] = {"x", "y", "score"};
    for (size_t i = 0; i < count * width; i++) {
        char column[64];
        snprintf(column, sizeof column, "%s%zu_%s", name, i / width, parts[i % width]);
        number_cell(in, column, points && i % width == 2 ? points[i] : coordinate(points, i));
    }
}

static void item_cells(const row *in, size_t item) {
    static const char *const sides[] = {"left", "top", "right", "bottom"};
    const minfer_recipe *recipe = in->shown->recipe;
    const minfer_answer *answer = in->shown->answer;
    const bool exists = item < minfer_answer_count(answer);
    number_cell(in, "index", exists ? (double)minfer_answer_index(answer, item) : NAN);
    text_cell(in, "label", minfer_answer_label(answer, item));
    number_cell(in, has_task(recipe, "segment") ? "share" : "score",
                exists ? minfer_answer_score(answer, item) : NAN);
    for (size_t i = 0; i < COUNT_OF(sides) && !has_task(recipe, "classify"); i++)
        number_cell(in, sides[i], coordinate(minfer_answer_box(answer, item), i));
    point_cells(in, "corner", minfer_answer_corners(answer, item),
                minfer_recipe_has_corners(recipe) ? 4 : 0, 2);
    point_cells(in, "keypoint", minfer_answer_keypoints(answer, item),
                minfer_recipe_keypoint_count(recipe), 3);
}

static void picture_cells(const row *in, size_t unused) {
    (void)unused;
    size_t width, height;
    picture_size(in->shown->answer, &width, &height);
    number_cell(in, "width", (double)width);
    number_cell(in, "height", (double)height);
    const float *range = minfer_answer_depth_range(in->shown->answer);
    for (size_t i = 0; range && i < 2; i++)
        number_cell(in, i ? "max" : "min", range[i]);
}

static void embedding_cells(const row *in, size_t unused) {
    (void)unused;
    const float *embedding = minfer_answer_embedding(in->shown->answer);
    for (size_t i = 0; i < minfer_recipe_embedding_size(in->shown->recipe); i++) {
        char column[64];
        snprintf(column, sizeof column, "embedding%zu", i);
        number_cell(in, column, embedding ? embedding[i] : NAN);
    }
}

static void output_cells(const row *in, size_t output) {
    static const char *const figures[] = {"min", "max", "mean", "nan_count"};
    const minfer_value *value = minfer_output(in->shown->session, output);
    char *type = type_text(value);
    text_cell(in, "output", minfer_value_name(value));
    text_cell(in, "type", type);
    free(type);
    cJSON *summary = cJSON_CreateObject();
    add_summary_json(summary, value);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        number_cell(in, figures[i], cJSON_GetNumberValue(cJSON_GetObjectItem(summary, figures[i])));
    cJSON_Delete(summary);
}

void print_result_csv(const result *shown) {
    void (*cells)(const row *, size_t) = item_cells;
    size_t rows = minfer_answer_count(shown->answer);
    if (has_task(shown->recipe, "image"))
        cells = picture_cells;
    else if (has_task(shown->recipe, "raw"))
        cells = minfer_recipe_embedding_size(shown->recipe) ? embedding_cells : output_cells;
    while (cells == output_cells && minfer_output(shown->session, rows))
        rows++;
    for (size_t i = !shown->is_first; i <= (rows ? rows : 1); i++) {
        const row in = {shown, .is_header = i == 0};
        start_row(&in);
        cells(&in, i ? i - 1 : 0);
        putchar('\n');
    }
}
