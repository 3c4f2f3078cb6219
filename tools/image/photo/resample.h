/* Resampling, from pixels in any of the formats that apps have them in. */
#ifndef IMAGE_RESAMPLE_H
#define IMAGE_RESAMPLE_H

#include "photo/photo.h"

/* What NV12's bytes mean, in the order that settings.c spells them. Luma runs from 16 to 235, or in
 * the full range from 0 to 255. */
typedef enum mfi_yuv {
    MFI_BT601,
    MFI_BT709,
    MFI_BT601_FULL,
    MFI_BT709_FULL
} mfi_yuv;

/* Borrowed rows of pixels. */
typedef struct mfi_pixels {
    minfer_pixel_format format;
    const uint8_t *rows;
    size_t stride;
    const uint8_t *chroma; /* NV12's second plane, beside grey rows; otherwise null */
    size_t chroma_stride;
    mfi_yuv yuv;
} mfi_pixels;

/* The bytes of one pixel in the rows; 0 for a number that is no format. */
size_t mfi_stored_bytes(minfer_pixel_format format);
static inline bool mfi_is_blue_first(const mfi_pixels *pixels) {
    return pixels->format == MINFER_PIXELS_BGR || pixels->format == MINFER_PIXELS_BGRA;
}

/* Copies `count` pixels of row y, from column `first`, which must be even. Each gets
 * mfi_read_bytes() bytes, which start with its mfi_colours() levels. */
void mfi_read_row(const mfi_pixels *pixels, size_t y, size_t first, size_t count, uint8_t *to);
static inline size_t mfi_read_bytes(const mfi_pixels *pixels) {
    return pixels->chroma ? MFI_RGBA : mfi_stored_bytes(pixels->format);
}
static inline size_t mfi_colours(const mfi_pixels *pixels) {
    return mfi_read_bytes(pixels) == 1 ? 1 : MFI_RGB;
}

typedef struct mfi_resampling {
    mfi_pixels from;
    mfi_span across, down;
    mfi_filter filter;
    /* Gets each resampled row, with the source's colours in their order. It may overwrite them. */
    void (*take_row)(void *context, size_t y, uint8_t *row);
    void *context;
} mfi_resampling;

/* As Pillow's Image.resize does, with any of its filters. */
minfer_status mfi_resample_as_pillow(const mfi_resampling *job);
/* As OpenCV's resize does, with INTER_LINEAR. */
minfer_status mfi_resample_as_opencv(const mfi_resampling *job);

static inline minfer_status mfi_resample_photo(const mfi_resampling *job) {
    return job->filter == MFI_FILTER_OPENCV_LINEAR ? mfi_resample_as_opencv(job)
                                                   : mfi_resample_as_pillow(job);
}

#endif
