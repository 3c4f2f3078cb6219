/* Pixels: decoding and turning upright. Nothing here knows of models. */
#ifndef IMAGE_PHOTO_H
#define IMAGE_PHOTO_H

#include "base.h"

enum {
    MFI_RGB = 3,
    MFI_RGBA = 4,
    /* Above the 200 megapixels of the largest phone cameras. */
    MFI_DEFAULT_MAX_PIXELS = 1 << 28
};

struct minfer_image {
    size_t width, height, channels;
    uint8_t *pixels;
};

typedef struct mfi_extent {
    size_t width, height;
} mfi_extent;

/* Zeroed. */
minfer_status mfi_image_new(mfi_extent size, size_t channels, minfer_image **image);
/* Applies an EXIF orientation, from 1 to 8, to an RGB image. 0 stands for none. */
minfer_status mfi_turn_upright(minfer_image *image, int orientation);
static inline mfi_extent mfi_upright_extent(mfi_extent stored, int orientation) {
    return orientation >= 5 ? (mfi_extent){stored.height, stored.width} : stored;
}

/* Whether the last stored pixels end up at the left, and at the top. */
static inline bool mfi_flips_across(int orientation) {
    return orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
}
static inline bool mfi_flips_down(int orientation) {
    return orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
}

/* One file on its way to pixels. */
typedef struct mfi_decoding {
    const uint8_t *bytes;
    size_t size, max_pixels;
    /* If set, gives the size that an upright photo will be resampled to. A JPEG that is far larger
     * is then decoded at a half, a quarter or an eighth of its size. */
    mfi_extent (*resampled)(const void *context, mfi_extent photo);
    const void *context;

    int orientation;
    unsigned reduction;
    mfi_extent stored; /* the full size, before turning */
    minfer_image *image;
} mfi_decoding;

/* On success `image` is upright RGB, and the caller's to free. */
minfer_status mfi_decode_photo(mfi_decoding *job);
minfer_status mfi_decode_jpeg(mfi_decoding *job);
minfer_status mfi_decode_netpbm(mfi_decoding *job);
/* Records that the file is damaged. */
minfer_status mfi_damaged(const mfi_decoding *job);
/* Records the size in the file's header, unless it is past the limit. */
minfer_status mfi_accept_extent(mfi_decoding *job, size_t width, size_t height);
/* The orientation in an EXIF block, with or without its "Exif" prefix; 0 if it gives none. */
int mfi_exif_orientation(const uint8_t *bytes, size_t size);
/* The same in an XMP packet, which counts only where EXIF gives none. */
int mfi_xmp_orientation(const uint8_t *bytes, size_t size);

typedef enum mfi_filter {
    MFI_FILTER_NEAREST,
    MFI_FILTER_BILINEAR,
    MFI_FILTER_BICUBIC,
    MFI_FILTER_LANCZOS,
    MFI_FILTER_OPENCV_LINEAR /* the only one that is not Pillow's */
} mfi_filter;

/* Along one axis, `source` pixels become `resized`, of which `count` from `first` are wanted. */
typedef struct mfi_span {
    size_t source, resized, first, count;
    double spare_before, spare_after; /* the shares of its end pixels that are outside the photo */
} mfi_span;

#endif
