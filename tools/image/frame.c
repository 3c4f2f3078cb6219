/* The ways to a frame: from a file, from its bytes, and from pixels. */
#include "frame.h"

#include <stdlib.h>
#include <string.h>

static size_t max_pixels(const minfer_recipe *recipe) {
    return recipe && mfi_is_set(recipe, MFI_KEY_MAX_PIXELS)
               ? (size_t)mfi_number(recipe, MFI_KEY_MAX_PIXELS)
               : MFI_DEFAULT_MAX_PIXELS;
}

static void store_row(void *context, size_t y, uint8_t *row) {
    const minfer_image *image = context;
    const size_t bytes = image->width * image->channels;
    memcpy(image->pixels + y * bytes, row, bytes);
}

static minfer_status resize_and_paint(minfer_frame *frame, mfi_resampling job, mfi_extent size) {
    minfer_image *image;
    TRY(mfi_image_new(size, mfi_colours(&job.from), &image));
    job.across.resized = job.across.count = size.width;
    job.down.resized = job.down.count = size.height;
    job.take_row = store_row;
    job.context = image;
    const minfer_pixel_format format = image->channels == 1           ? MINFER_PIXELS_GREY
                                       : mfi_is_blue_first(&job.from) ? MINFER_PIXELS_BGR
                                                                      : MINFER_PIXELS_RGB;
    const mfi_resampling second = {{format, image->pixels, size.width * image->channels},
                                   {size.width},
                                   {size.height},
                                   job.filter};
    minfer_status status = mfi_resample_photo(&job);
    if (status == MINFER_OK)
        status = mfi_paint(frame, second);
    minfer_image_free(image);
    return status;
}

/* `job` has the rows and the size of the photo, which may be a reduced copy. */
static minfer_status make_frame(const minfer_recipe *recipe, mfi_extent photo, mfi_resampling job,
                                minfer_frame **frame) {
    TRY(mfi_frame_allocate(recipe, mfi_place_photo(recipe, photo), frame));
    job.filter = (mfi_filter)mfi_choice(recipe, MFI_KEY_INTERPOLATION);
    const mfi_extent first = (*frame)->placement.first_resized;
    const minfer_status status =
        first.width ? resize_and_paint(*frame, job, first) : mfi_paint(*frame, job);
    if (status != MINFER_OK) {
        minfer_frame_free(*frame);
        *frame = NULL;
    }
    return status;
}

static minfer_status check_call(const minfer_recipe *recipe, const void *from,
                                minfer_frame **frame) {
    if (frame)
        *frame = NULL;
    if (!recipe || !from || !frame)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    return recipe->summary ? MINFER_OK : IMAGE_FAIL(ARGUMENT, "the recipe is not complete");
}

static minfer_status frame_from_rows(const minfer_recipe *recipe, mfi_pixels from, mfi_extent size,
                                     minfer_frame **frame) {
    TRY(check_call(recipe, from.rows, frame));
    const size_t bytes = mfi_stored_bytes(from.format);
    if (bytes == 0)
        return IMAGE_FAIL(ARGUMENT, "there is no pixel format %d", (int)from.format);
    TRY(mfi_accept_extent(&(mfi_decoding){.max_pixels = max_pixels(recipe)}, size.width,
                          size.height));
    if (from.stride / bytes < size.width)
        return IMAGE_FAIL(ARGUMENT, "a row of %zu pixels does not fit in %zu bytes", size.width,
                          from.stride);
    if (from.chroma && from.chroma_stride / 2 < (size.width + 1) / 2)
        return IMAGE_FAIL(ARGUMENT, "the chroma of %zu pixels does not fit in %zu bytes",
                          size.width, from.chroma_stride);
    return make_frame(recipe, size,
                      (mfi_resampling){from, .across = {size.width}, .down = {size.height}}, frame);
}

minfer_status minfer_frame_from_buffer(const minfer_recipe *recipe, minfer_pixel_format format,
                                       const uint8_t *pixels, size_t width, size_t height,
                                       size_t stride, minfer_frame **frame) {
    return frame_from_rows(recipe, (mfi_pixels){format, pixels, stride},
                           (mfi_extent){width, height}, frame);
}

minfer_status minfer_frame_from_pixels(const minfer_recipe *recipe, const uint8_t *rgb,
                                       size_t width, size_t height, size_t stride,
                                       minfer_frame **frame) {
    return minfer_frame_from_buffer(recipe, MINFER_PIXELS_RGB, rgb, width, height, stride, frame);
}

minfer_status minfer_frame_from_nv12(const minfer_recipe *recipe, const uint8_t *luma,
                                     size_t luma_stride, const uint8_t *chroma,
                                     size_t chroma_stride, size_t width, size_t height,
                                     minfer_frame **frame) {
    TRY(check_call(recipe, chroma, frame));
    const mfi_yuv yuv =
        mfi_is_set(recipe, MFI_KEY_YUV) ? (mfi_yuv)mfi_choice(recipe, MFI_KEY_YUV) : MFI_BT601;
    const mfi_pixels planes = {MINFER_PIXELS_GREY, luma, luma_stride, chroma, chroma_stride, yuv};
    return frame_from_rows(recipe, planes, (mfi_extent){width, height}, frame);
}

static mfi_extent resized_extent(const void *recipe, mfi_extent photo) {
    return mfi_place_photo(recipe, photo).resized;
}

/* A reduced JPEG's size is rounded up. */
static mfi_span decoded_span(size_t decoded, size_t whole, unsigned reduction, bool flipped) {
    const double spare = (double)decoded - (double)whole / reduction;
    return (mfi_span){decoded, .spare_before = flipped ? spare : 0,
                      .spare_after = flipped ? 0 : spare};
}

minfer_status minfer_frame_from_memory(const minfer_recipe *recipe, const void *bytes, size_t size,
                                       minfer_frame **frame) {
    TRY(check_call(recipe, bytes, frame));
    /* Decoding at a reduced size averages pixels, which OpenCV's filter must not. */
    const bool whole = mfi_chosen(recipe, MFI_KEY_INTERPOLATION, MFI_FILTER_OPENCV_LINEAR);
    mfi_decoding job = {bytes, size, max_pixels(recipe), whole ? NULL : resized_extent, recipe};
    TRY(mfi_decode_photo(&job));
    const minfer_image *image = job.image;
    const mfi_extent photo = mfi_upright_extent(job.stored, job.orientation);
    const mfi_resampling pixels = {{MINFER_PIXELS_RGB, image->pixels, image->width * MFI_RGB},
                                   .across = decoded_span(image->width, photo.width, job.reduction,
                                                          mfi_flips_across(job.orientation)),
                                   .down = decoded_span(image->height, photo.height, job.reduction,
                                                        mfi_flips_down(job.orientation))};
    const minfer_status status = make_frame(recipe, photo, pixels, frame);
    minfer_image_free(job.image);
    return status;
}

minfer_status minfer_frame_from_file(const minfer_recipe *recipe, const char *path,
                                     minfer_frame **frame) {
    TRY(check_call(recipe, path, frame));
    char *bytes;
    size_t size;
    TRY(mfi_read_file(path, &bytes, &size));
    const minfer_status status = minfer_frame_from_memory(recipe, bytes, size, frame);
    free(bytes);
    return mfi_add_context(path, status);
}

minfer_status minfer_image_decode(const minfer_recipe *recipe, const void *bytes, size_t size,
                                  minfer_image **image) {
    if (!bytes || !image)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    mfi_decoding job = {bytes, size, max_pixels(recipe)};
    const minfer_status status = mfi_decode_photo(&job);
    *image = job.image;
    return status;
}
