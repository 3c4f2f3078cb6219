/* Draws an answer on its photo: masks, boxes, skeletons and captions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <stb_easy_font.h>

#include "vision/vision.h"

enum {
    RGB = 3,
    /* Lines and letters get one pixel thicker for each this many pixels of the photo's longer
     * side. */
    PIXELS_PER_STROKE = 400,
    /* In strokes. */
    LINE_HEIGHT = 12,
    MARGIN = 2,
    LONGEST_CAPTION = 48,
    MAX_CAPTIONS = 10,
    /* A caption moves down this many lines at most, to keep off those of better boxes. */
    MAX_MOVES = 3,
    /* stb draws a letter as up to this many rectangles. */
    RECTANGLES_PER_LETTER = 16
};

typedef struct rectangle {
    long left, top, right, bottom;
} rectangle;

typedef struct canvas {
    uint8_t *pixels;
    long width, height, stroke;
    rectangle *captions; /* those drawn so far */
    size_t caption_count;
} canvas;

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

/* ---- Shapes ---- */

static void fill(const canvas *on, rectangle area, colour paint) {
    for (long y = clamp(area.top, 0, on->height); y < clamp(area.bottom, 0, on->height); y++)
        for (long x = clamp(area.left, 0, on->width); x < clamp(area.right, 0, on->width); x++)
            memcpy(on->pixels + (y * on->width + x) * RGB, paint.levels, RGB);
}

static void outline(const canvas *on, rectangle box, colour paint) {
    const long thickness = on->stroke + 1;
    fill(on, (rectangle){box.left, box.top, box.right, box.top + thickness}, paint);
    fill(on, (rectangle){box.left, box.bottom - thickness, box.right, box.bottom}, paint);
    fill(on, (rectangle){box.left, box.top, box.left + thickness, box.bottom}, paint);
    fill(on, (rectangle){box.right - thickness, box.top, box.right, box.bottom}, paint);
}

/* Points are x and y. Only the steps that lie on the photo are taken, however far the ends are. */
static void line(const canvas *on, const float *from, const float *to, colour paint) {
    const size_t axis = fabsf(to[1] - from[1]) > fabsf(to[0] - from[0]);
    const float side = (float)(axis ? on->height : on->width);
    const float first = fmaxf(fminf(from[axis], to[axis]), 0);
    const float last = fminf(fmaxf(from[axis], to[axis]), side);
    const long thickness = on->stroke + 1;
    for (long step = 0; first + (float)step <= last; step++) {
        const float share = (first + (float)step - from[axis]) / (to[axis] - from[axis]);
        const float x = from[0] + share * (to[0] - from[0]),
                    y = from[1] + share * (to[1] - from[1]);
        if (!(x >= 0 && x <= (float)on->width && y >= 0 && y <= (float)on->height))
            continue;
        const long left = lroundf(x) - thickness / 2, top = lroundf(y) - thickness / 2;
        fill(on, (rectangle){left, top, left + thickness, top + thickness}, paint);
    }
}

static void disc(const canvas *on, const float *centre, long radius, colour paint) {
    const long x = lroundf(centre[0]), y = lroundf(centre[1]);
    for (long down = -radius; down <= radius; down++) {
        const long across = (long)sqrt((double)(radius * (radius + 1) - down * down));
        fill(on, (rectangle){x - across, y + down, x + across + 1, y + down + 1}, paint);
    }
}

/* ---- Keypoints ---- */

/* Bones join each keypoint of a limb to the next. The number of keypoints tells the skeleton. */
typedef struct skeleton {
    size_t keypoints;
    int limbs[6][6]; /* -1 ends each */
} skeleton;

static const skeleton skeletons[] = {
    /* COCO's body: the face, the left arm, the right arm, the left leg, the right leg, the trunk */
    {17,
     {{3, 1, 0, 2, 4, -1},
      {5, 7, 9, -1},
      {6, 8, 10, -1},
      {11, 13, 15, -1},
      {12, 14, 16, -1},
      {5, 6, 12, 11, 5, -1}}},
    /* A hand: five fingers from the wrist, and the knuckles */
    {21,
     {{0, 1, 2, 3, 4, -1},
      {0, 5, 6, 7, 8, -1},
      {9, 10, 11, 12, -1},
      {13, 14, 15, 16, -1},
      {0, 17, 18, 19, 20, -1},
      {5, 9, 13, 17, -1}}},
};

static bool is_seen(const float *keypoint) {
    return keypoint[2] >= 0.5F;
}

static void draw_bones(const canvas *on, const float *keypoints, const skeleton *bones) {
    for (size_t limb = 0; limb < COUNT_OF(bones->limbs); limb++) {
        for (const int *joint = bones->limbs[limb]; joint[1] >= 0; joint++) {
            const float *from = keypoints + 3 * joint[0], *to = keypoints + 3 * joint[1];
            if (is_seen(from) && is_seen(to))
                line(on, from, to, colour_of(limb + 1));
        }
    }
}

static void draw_keypoints(const canvas *on, const float *keypoints, size_t count, colour paint) {
    for (size_t i = 0; i < COUNT_OF(skeletons); i++)
        if (skeletons[i].keypoints == count)
            draw_bones(on, keypoints, &skeletons[i]);
    for (size_t i = 0; i < count; i++) {
        if (!is_seen(keypoints + 3 * i))
            continue;
        disc(on, keypoints + 3 * i, on->stroke + 2, (colour){0});
        disc(on, keypoints + 3 * i, on->stroke + 1, paint);
    }
}

/* ---- Captions ---- */

/* The font has only ASCII. */
static void to_ascii(const char *text, char *letters) {
    for (size_t count = 0; *text && count < LONGEST_CAPTION; text++)
        if ((*text & 0xC0) != 0x80)
            letters[count++] = *text >= ' ' && *text <= '~' ? *text : '?';
}

static bool is_free(const canvas *on, rectangle area) {
    for (const rectangle *other = on->captions; other < on->captions + on->caption_count; other++)
        if (area.left < other->right && other->left < area.right && area.top < other->bottom &&
            other->top < area.bottom)
            return false;
    return true;
}

/* Moves a patch so that it lies within the photo and hides no caption, if there is room. */
static bool find_room(const canvas *on, rectangle *patch) {
    const long width = patch->right - patch->left, height = patch->bottom - patch->top;
    const long left = clamp(patch->left, 0, on->width - width), first = patch->top;
    for (long move = 0; move <= MAX_MOVES; move++) {
        const long top = clamp(first + move * height, 0, on->height - height);
        *patch = (rectangle){left, top, left + width, top + height};
        if (is_free(on, *patch))
            return true;
    }
    return false;
}

/* Black text on a patch of colour. */
static void caption(canvas *on, long left, long top, char *text, colour paint) {
    struct vertex {
        float x, y, z;
        uint8_t rgba[4];
    } corners[4 * RECTANGLES_PER_LETTER * (LONGEST_CAPTION + 16)];
    const long stroke = on->stroke, width = (stb_easy_font_width(text) + 2 * MARGIN) * stroke;
    rectangle patch = {left, top, left + width, top + LINE_HEIGHT * stroke};
    if (!find_room(on, &patch))
        return;
    on->captions[on->caption_count++] = patch;
    fill(on, patch, paint);
    const long count = stb_easy_font_print(MARGIN, MARGIN, text, NULL, corners, sizeof corners);
    for (const struct vertex *corner = corners; corner < corners + 4 * count; corner += 4)
        fill(on,
             (rectangle){
                 patch.left + (long)corner[0].x * stroke, patch.top + (long)corner[0].y * stroke,
                 patch.left + (long)corner[2].x * stroke, patch.top + (long)corner[2].y * stroke},
             (colour){0});
}

/* ---- Answers ---- */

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

static rectangle rounded(const float *box) {
    return (rectangle){lroundf(box[0]), lroundf(box[1]), lroundf(box[2]), lroundf(box[3])};
}

static void draw_detection(const canvas *on, const minfer_recipe *recipe,
                           const minfer_answer *answer, size_t item) {
    const colour paint = colour_of(minfer_answer_index(answer, item));
    const float *corners = minfer_answer_corners(answer, item);
    for (size_t i = 0; corners && i < 4; i++)
        line(on, corners + 2 * i, corners + 2 * ((i + 1) % 4), paint);
    if (!corners)
        outline(on, rounded(minfer_answer_box(answer, item)), paint);
    draw_keypoints(on, minfer_answer_keypoints(answer, item), minfer_recipe_keypoint_count(recipe),
                   paint);
}

/* A rotated box's caption sits on its highest corner. */
static long caption_left(const canvas *on, const float *box, const float *corners) {
    const float *highest = corners ? corners : box;
    for (size_t i = 1; corners && i < 4; i++)
        if (corners[2 * i + 1] < highest[1])
            highest = corners + 2 * i;
    return lroundf(fminf(fmaxf(highest[0], 0), (float)on->width));
}

/* Boxes carry their captions. Classes and segments are listed in the corner. */
static void caption_item(canvas *on, const minfer_answer *answer, size_t item, bool segmenting) {
    const size_t index = minfer_answer_index(answer, item);
    const float score = minfer_answer_score(answer, item), *box = minfer_answer_box(answer, item);
    char *name = item_name(answer, item), letters[LONGEST_CAPTION + 1] = "";
    to_ascii(name, letters);
    char *text = format_text(segmenting ? "%s %.1f%%" : "%s %.2f", letters,
                             segmenting ? 100.0 * score : score);
    if (box && !segmenting) {
        caption(on, caption_left(on, box, minfer_answer_corners(answer, item)),
                lroundf(box[1]) - LINE_HEIGHT * on->stroke, text, colour_of(index));
    } else if (item < MAX_CAPTIONS) {
        caption(on, 0, (long)item * LINE_HEIGHT * on->stroke, text,
                segmenting && index > 0 ? colour_of(index) : (colour){{255, 255, 255}});
    }
    free(text);
    free(name);
}

uint8_t *annotate(const minfer_image *original, const minfer_recipe *recipe,
                  const minfer_answer *answer) {
    const size_t width = minfer_image_width(original), height = minfer_image_height(original);
    const size_t count = minfer_answer_count(answer);
    const bool detecting = has_task(recipe, "detect");
    canvas on = {allocate(width * height, RGB), (long)width, (long)height,
                 1 + (long)((width > height ? width : height) / PIXELS_PER_STROKE),
                 allocate(count, sizeof(rectangle))};
    memcpy(on.pixels, minfer_image_pixels(original), width * height * RGB);
    tint(&on, answer, detecting);
    for (size_t item = count; detecting && item-- > 0;) /* the best ends on top */
        draw_detection(&on, recipe, answer, item);
    for (size_t item = 0; item < count; item++)
        caption_item(&on, answer, item, has_task(recipe, "segment"));
    free(on.captions);
    return on.pixels;
}
