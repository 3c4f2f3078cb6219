/* Pictures, and the files that cameras and editors would make of them. */
#ifndef TESTS_TOOLS_PICTURES_H
#define TESTS_TOOLS_PICTURES_H

#include "tests/support/message.h"

/* Rows of RGB. */
typedef struct picture {
    size_t width, height;
    uint8_t *pixels;
} picture;

static inline uint8_t *pixel_at(picture of, size_t x, size_t y) {
    return of.pixels + (y * of.width + x) * 3;
}

picture plain_picture(size_t width, size_t height, uint8_t red, uint8_t green, uint8_t blue);
/* Red grows to the right and green downwards, so no turn or flip leaves it the same. */
picture ramp_picture(size_t width, size_t height);
/* Through the image library. */
picture decoded(message file);
/* What a camera stores of an upright picture when it writes this EXIF orientation. */
picture as_stored(picture upright, int orientation);
/* Fails unless the sizes are equal, and no level differs by more than `slack`. */
void assert_same_picture(picture actual, picture expected, int slack);

/* A zero orientation writes no EXIF block. */
typedef struct jpeg_form {
    bool progressive, inked, grey;
    int orientation;
    const char *xmp;
} jpeg_form;

message as_jpeg(picture source, jpeg_form form);

/* A palette holds the first 256 colours that occur. Grey is the red channel. */
typedef struct png_form {
    bool palette, alpha, deep, grey;
    int orientation;
    const char *xmp;
    bool deflates_xmp;
} png_form;

message as_png(picture source, png_form form);
message as_bmp(picture source);
/* Its palette is as a PNG's. */
message as_gif(picture source);
message as_webp(picture source, bool lossless);
message as_webp_with_xmp(picture source, const char *xmp);
message as_ppm(picture source);

enum {
    FORMAT_COUNT = 7
};
/* Baseline and progressive JPEG, PNG, BMP, GIF, WebP and PPM. */
message in_format(picture source, int index);

#endif
