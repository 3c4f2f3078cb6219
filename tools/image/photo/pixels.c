/* Reads rows of pixels in each format. NV12 becomes RGB, and the others are copied as they are. */
#include "photo/resample.h"
#include "photo/vectors.h"

size_t mfi_stored_bytes(minfer_pixel_format format) {
    switch (format) {
    case MINFER_PIXELS_GREY: return 1;
    case MINFER_PIXELS_RGB:
    case MINFER_PIXELS_BGR: return MFI_RGB;
    case MINFER_PIXELS_RGBA:
    case MINFER_PIXELS_BGRA: return MFI_RGBA;
    default: return 0;
    }
}

/* From the weights of red and blue in luma: 0.299 and 0.114 in ITU-R BT.601, and 0.2126 and 0.0722
 * in BT.709. The first row is rounded to three decimals, as in OpenCV. */
static const mfi_yuv_factors yuv_factors[] = {
    [MFI_BT601] = {16, 9535, 13074, -3203, -6660, 16531},
    [MFI_BT709] = {16, 9539, 14686, -1747, -4366, 17305},
    [MFI_BT601_FULL] = {0, 8192, 11485, -2819, -5850, 14516},
    [MFI_BT709_FULL] = {0, 8192, 12901, -1535, -3835, 15201}};

static void convert_nv12(const uint8_t *luma, const uint8_t *chroma, mfi_yuv yuv, size_t count,
                         uint8_t *to) {
    const mfi_yuv_factors factors = yuv_factors[yuv];
    const size_t tail = count % MFI_LANES, whole = count - tail;
    uint8_t last_luma[MFI_LANES] = {0}, last_chroma[MFI_LANES] = {0}, last[MFI_LANES * MFI_RGBA];
    memcpy(last_luma, luma + whole, tail);
    memcpy(last_chroma, chroma + whole, tail + tail % 2);
    for (size_t at = 0; at < whole; at += MFI_LANES)
        mfi_convert_nv12(luma + at, chroma + at, factors, to + at * MFI_RGBA);
    mfi_convert_nv12(last_luma, last_chroma, factors, last);
    memcpy(to + whole * MFI_RGBA, last, tail * MFI_RGBA);
}

void mfi_read_row(const mfi_pixels *pixels, size_t y, size_t first, size_t count, uint8_t *to) {
    const size_t bytes = mfi_stored_bytes(pixels->format);
    const uint8_t *row = pixels->rows + y * pixels->stride + first * bytes;
    if (pixels->chroma) /* a pair of its bytes serves 2x2 pixels */
        convert_nv12(row, pixels->chroma + y / 2 * pixels->chroma_stride + first, pixels->yuv,
                     count, to);
    else
        memcpy(to, row, count * bytes);
}
