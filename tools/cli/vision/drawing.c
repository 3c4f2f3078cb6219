/* Draws an answer on its photo: masks, boxes and captions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <stb_easy_font.h>

#include "vision/vision.h"

enum {
    RGB = 3,
    /* Strokes and letters grow by a pixel for each so many along the photo's longer side. */
    PIXELS_A_STROKE = 400,
    /* In strokes. */
    LINE_HEIGHT = 12,
    MARGIN = 2,
    LONGEST_CAPTION = 48,
    MOST_CAPTIONS = 10,
    /* stb draws a letter as up to this many rectangles. */
    RECTANGLES_A_LETTER = 16
};

typedef struct canvas {
    uint8_t *pixels;
    long width, height, stroke;
} canvas;

typedef struct rectangle {
    long left, top, right, bottom;
} rectangle;

typedef struct colour {
    uint8_t levels[RGB];
} colour;

/* Steps of the golden angle keep neighbouring classes apart. All are light enough for black text.
 */
static colour colour_of(size_t index) {
    const double hue = fmod((double)index * 0.381966, 1) * 2 * M_PI;
    colour paint;
    for (int channel = 0; channel < RGB; channel++)
        paint.levels[channel] = (uint8_t)fmin(175 + 115 * cos(hue - channel * 2 * M_PI / 3), 255);
    return paint;
}

static long clamp(long value, long least, long most) {
    return value > most ? (most > least ? most : least) : value < least ? least : value;
}

static void fill(const canvas *on, rectangle area, colour paint) {
    for (long y = clamp(area.top, 0, on->height); y < clamp(area.bottom, 0, on->height); y++)
        for (long x = clamp(area.left, 0, on->width); x < clamp(area.right, 0, on->width); x++)
            memcpy(on->pixels + (y * on->width + x) * RGB, paint.levels, RGB);
}

static void outline(const canvas *on, rectangle box, colour paint) {
    const long line = on->stroke + 1;
    fill(on, (rectangle){box.left, box.top, box.right, box.top + line}, paint);
    fill(on, (rectangle){box.left, box.bottom - line, box.right, box.bottom}, paint);
    fill(on, (rectangle){box.left, box.top, box.left + line, box.bottom}, paint);
    fill(on, (rectangle){box.right - line, box.top, box.right, box.bottom}, paint);
}

/* The font has only ASCII. */
static void to_ascii(const char *text, char *letters) {
    for (size_t count = 0; *text && count < LONGEST_CAPTION; text++)
        if ((*text & 0xC0) != 0x80)
            letters[count++] = *text >= ' ' && *text <= '~' ? *text : '?';
}

/* Black text on a patch of colour, moved so as to lie within the photo. */
static void caption(const canvas *on, long left, long top, char *text, colour paint) {
    struct vertex {
        float x, y, z;
        uint8_t rgba[4];
    } corners[4 * RECTANGLES_A_LETTER * (LONGEST_CAPTION + 16)];
    const long stroke = on->stroke, width = (stb_easy_font_width(text) + 2 * MARGIN) * stroke;
    left = clamp(left, 0, on->width - width);
    top = clamp(top, 0, on->height - LINE_HEIGHT * stroke);
    fill(on, (rectangle){left, top, left + width, top + LINE_HEIGHT * stroke}, paint);
    const long count = stb_easy_font_print(MARGIN, MARGIN, text, NULL, corners, sizeof corners);
    for (const struct vertex *corner = corners; corner < corners + 4 * count; corner += 4)
        fill(on,
             (rectangle){left + (long)corner[0].x * stroke, top + (long)corner[0].y * stroke,
                         left + (long)corner[2].x * stroke, top + (long)corner[2].y * stroke},
             (colour){0});
}

/* A mask's zero is the background, and stays as it is. */
static void tint(const canvas *on, const minfer_answer *answer, bool by_item) {
    colour paints[UINT8_MAX + 1];
    for (size_t value = 1; value < COUNT_OF(paints); value++)
        paints[value] = colour_of(by_item ? minfer_answer_index(answer, value - 1) : value);
    const uint8_t *mask = minfer_image_pixels(minfer_answer_image(answer));
    for (long i = 0; mask && i < on->width * on->height; i++)
        for (long channel = 0; mask[i] && channel < RGB; channel++)
            on->pixels[i * RGB + channel] =
                (uint8_t)((on->pixels[i * RGB + channel] + paints[mask[i]].levels[channel]) / 2);
}

/* Boxes carry their captions. Classes and segments are listed in the corner. */
static void draw_item(const canvas *on, const minfer_answer *answer, size_t item,
                      const char *task) {
    const bool segmenting = strcmp(task, "segment") == 0;
    const size_t index = minfer_answer_index(answer, item);
    const float score = minfer_answer_score(answer, item), *box = minfer_answer_box(answer, item);
    char *name = item_name(answer, item), letters[LONGEST_CAPTION + 1] = "";
    to_ascii(name, letters);
    char *text = format_text(segmenting ? "%s %.1f%%" : "%s %.2f", letters,
                             segmenting ? 100.0 * score : score);
    if (box && !segmenting) {
        const rectangle area = {lroundf(box[0]), lroundf(box[1]), lroundf(box[2]), lroundf(box[3])};
        outline(on, area, colour_of(index));
        caption(on, area.left, area.top - LINE_HEIGHT * on->stroke, text, colour_of(index));
    } else if (item < MOST_CAPTIONS) {
        caption(on, 0, (long)item * LINE_HEIGHT * on->stroke, text,
                segmenting && index > 0 ? colour_of(index) : (colour){{255, 255, 255}});
    }
    free(text);
    free(name);
}

uint8_t *annotate(const minfer_image *original, const minfer_answer *answer, const char *task) {
    const size_t width = minfer_image_width(original), height = minfer_image_height(original);
    const canvas on = {allocate(width * height, RGB), (long)width, (long)height,
                       1 + (long)((width > height ? width : height) / PIXELS_A_STROKE)};
    memcpy(on.pixels, minfer_image_pixels(original), width * height * RGB);
    tint(&on, answer, strcmp(task, "detect") == 0);
    for (size_t item = minfer_answer_count(answer); item-- > 0;) /* the best ends on top */
        draw_item(&on, answer, item, task);
    return on.pixels;
}
