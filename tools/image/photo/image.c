/* Images in memory, and their orientation. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <libexif/exif-data.h>

#include "photo/photo.h"

minfer_status mfi_image_new(mfi_extent size, size_t channels, minfer_image **image) {
    uint8_t *pixels = mfi_allocate(size.height, size.width * channels);
    *image = pixels ? malloc(sizeof **image) : NULL;
    if (!*image) {
        free(pixels);
        return IMAGE_FAIL(MEMORY, "out of memory for %zux%zu pixels", size.width, size.height);
    }
    **image = (minfer_image){size.width, size.height, channels, pixels};
    return MINFER_OK;
}

void minfer_image_free(minfer_image *image) {
    if (image)
        free(image->pixels);
    free(image);
}

size_t minfer_image_width(const minfer_image *image) {
    return image ? image->width : 0;
}

size_t minfer_image_height(const minfer_image *image) {
    return image ? image->height : 0;
}

size_t minfer_image_channels(const minfer_image *image) {
    return image ? image->channels : 0;
}

const uint8_t *minfer_image_pixels(const minfer_image *image) {
    return image ? image->pixels : NULL;
}

int mfi_exif_orientation(const uint8_t *bytes, size_t size) {
    static const char prefix[] = "Exif\0";
    /* libexif wants the prefix, and reads no more than a JPEG segment can hold. */
    const size_t skipped = size >= sizeof prefix && !memcmp(bytes, prefix, sizeof prefix);
    size =
        size - skipped * sizeof prefix < UINT16_MAX ? size - skipped * sizeof prefix : UINT16_MAX;
    uint8_t *block = malloc(sizeof prefix + size);
    if (!block)
        return 0;
    memcpy(mempcpy(block, prefix, sizeof prefix), bytes + skipped * sizeof prefix, size);
    ExifData *data = exif_data_new_from_data(block, (unsigned)(sizeof prefix + size));
    free(block);
    if (!data)
        return 0;
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const ExifByteOrder order = exif_data_get_byte_order(data);
    uint32_t orientation = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        orientation = exif_get_short(entry->data, order);
    else if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= sizeof(ExifLong))
        orientation = exif_get_long(entry->data, order);
    exif_data_unref(data);
    return orientation >= 1 && orientation <= 8 ? (int)orientation : 0;
}

/* The property is an attribute, tiff:Orientation="6", or an element, <tiff:Orientation>6<. */
int mfi_xmp_orientation(const uint8_t *bytes, size_t size) {
    static const char name[] = "tiff:Orientation";
    const uint8_t *at = memmem(bytes, size, name, strlen(name)), *end = bytes + size;
    if (!at)
        return 0;
    at += strlen(name);
    while (at < end && *at && strchr(" \t\r\n=\"'>", *at))
        at++;
    return end - at >= 2 && *at >= '1' && *at <= '8' && !isdigit(at[1]) ? *at - '0' : 0;
}

minfer_status mfi_turn_upright(minfer_image *image, int orientation) {
    if (orientation <= 1)
        return MINFER_OK;
    const mfi_extent size =
        mfi_upright_extent((mfi_extent){image->width, image->height}, orientation);
    uint8_t *pixels = mfi_allocate(size.height, size.width * MFI_RGB);
    if (!pixels)
        return OUT_OF_MEMORY();

    /* The steps through the stored pixels, and the corner that becomes the top left. */
    const ptrdiff_t row = (ptrdiff_t)image->width * MFI_RGB;
    ptrdiff_t right = orientation >= 5 ? row : MFI_RGB, down = orientation >= 5 ? MFI_RGB : row;
    ptrdiff_t corner = 0;
    if (mfi_flips_across(orientation)) {
        corner += ((ptrdiff_t)size.width - 1) * right;
        right = -right;
    }
    if (mfi_flips_down(orientation)) {
        corner += ((ptrdiff_t)size.height - 1) * down;
        down = -down;
    }
    uint8_t *to = pixels;
    for (ptrdiff_t y = 0; y < (ptrdiff_t)size.height; y++)
        for (ptrdiff_t x = 0; x < (ptrdiff_t)size.width; x++)
            to = mempcpy(to, image->pixels + corner + y * down + x * right, MFI_RGB);
    free(image->pixels);
    *image = (minfer_image){size.width, size.height, MFI_RGB, pixels};
    return MINFER_OK;
}
