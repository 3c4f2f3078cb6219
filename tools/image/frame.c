/* Turns a photo into the tensor that a recipe describes. */
#include "frame.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEVELS = 256
};

static size_t max_pixels(const minfer_recipe *recipe) {
    return recipe && mfi_is_set(recipe, MFI_KEY_MAX_PIXELS)
               ? (size_t)mfi_number(recipe, MFI_KEY_MAX_PIXELS)
               : MFI_DEFAULT_MAX_PIXELS;
}

/* ---- From pixels to elements ---- */

/* Makes a lookup table from a channel's 256 levels to normalised elements of the input's type.
 * Alpha is only scaled. */
static minfer_status make_lookup_table(const minfer_recipe *recipe, size_t channel, void *table) {
    const minfer_dtype dtype = minfer_value_dtype(recipe->input.info);
    const double mean = channel < MFI_RGB ? recipe->settings[MFI_KEY_MEAN].values[channel] : 0;
    const double std = channel < MFI_RGB ? recipe->settings[MFI_KEY_STD].values[channel] : 1;
    double values[LEVELS];
    for (int level = 0; level < LEVELS; level++) {
        values[level] = (level * mfi_number(recipe, MFI_KEY_SCALE) - mean) / std;
        if (dtype == MINFER_UINT8)
            values[level] = fmin(fmax(round(values[level]), 0), UINT8_MAX);
        if (dtype == MINFER_INT8)
            values[level] = fmin(fmax(round(values[level]), INT8_MIN), INT8_MAX);
    }
    return mfi_relay(minfer_convert(MINFER_FLOAT64, values, dtype, table, LEVELS));
}

/* Maps one channel of RGB pixels through the table. It is inlined for each element width, so that
 * the memcpy becomes one move. */
static inline void look_up(const uint8_t *levels, size_t count, const char *table, size_t width,
                           char *to, size_t step) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * step, table + levels[i * MFI_RGB] * width, width);
}

/* Puts ITU-R 601 luma, as Pillow rounds it, in place of red. */
static void turn_grey(uint8_t *rgb, size_t count) {
    for (uint8_t *at = rgb; at < rgb + count * MFI_RGB; at += MFI_RGB)
        at[0] = (uint8_t)((at[0] * 19595 + at[1] * 38470 + at[2] * 7471 + 32768) >> 16);
}

static minfer_status fill_tensor(minfer_frame *frame, uint8_t *canvas) {
    const minfer_recipe *recipe = frame->recipe;
    const mfi_photo_input *input = &recipe->input;
    const size_t count = frame->placement.canvas.width * frame->placement.canvas.height;
    const size_t width = minfer_dtype_bits(minfer_value_dtype(input->info)) / 8;
    const size_t step = input->channels_last ? input->channels * width : width;
    const bool reversed =
        input->channels > 1 && mfi_chosen(recipe, MFI_KEY_CHANNELS, MFI_CHANNELS_BGR);
    if (input->channels == 1)
        turn_grey(canvas, count);
    for (size_t channel = 0; channel < input->channels; channel++) {
        double table[LEVELS]; /* wide enough for any type */
        TRY(make_lookup_table(recipe, channel, table));
        if (channel == MFI_RGB) /* the colours are done, and the photo is opaque */
            memset(canvas, UINT8_MAX, count * MFI_RGB);
        const uint8_t *levels = canvas + (reversed ? 2 * MFI_RGB - 1 - channel : channel) % MFI_RGB;
        char *to = (char *)frame->data + channel * width * (input->channels_last ? 1 : count);
        if (width == sizeof(float))
            look_up(levels, count, (const char *)table, sizeof(float), to, step);
        else
            look_up(levels, count, (const char *)table, width, to, step);
    }
    /* If the model fixes a batch size above 1, the photo is repeated to fill it. */
    const size_t photo_bytes = count * input->channels * width;
    for (size_t i = 1; i < input->batch; i++)
        memcpy((char *)frame->data + i * photo_bytes, frame->data, photo_bytes);
    return MINFER_OK;
}

/* The part of the resized photo that falls on the canvas. */
static void keep_visible(mfi_span *span, size_t resized, ptrdiff_t offset, size_t canvas) {
    span->resized = resized;
    span->first = offset < 0 ? (size_t)-offset : 0;
    span->count = resized < canvas ? resized : canvas;
}

/* `pixels` has the rows and the size of the photo, which may be a reduced copy. */
static minfer_status paint(minfer_frame *frame, mfi_resampling pixels) {
    const mfi_placement *placement = &frame->placement;
    const size_t stride = placement->canvas.width * MFI_RGB;
    uint8_t *canvas = malloc(placement->canvas.height * stride);
    if (!canvas)
        return OUT_OF_MEMORY();
    memset(canvas, mfi_choice(frame->recipe, MFI_KEY_PAD), placement->canvas.height * stride);
    pixels.to = canvas + (placement->top > 0 ? (size_t)placement->top * stride : 0) +
                (placement->left > 0 ? (size_t)placement->left * MFI_RGB : 0);
    pixels.to_stride = stride;
    keep_visible(&pixels.across, placement->resized.width, placement->left,
                 placement->canvas.width);
    keep_visible(&pixels.down, placement->resized.height, placement->top, placement->canvas.height);
    pixels.filter = (mfi_filter)mfi_choice(frame->recipe, MFI_KEY_INTERPOLATION);
    minfer_status status = mfi_resample_photo(&pixels);
    if (status == MINFER_OK)
        status = fill_tensor(frame, canvas);
    free(canvas);
    return status;
}

static minfer_status make_frame(const minfer_recipe *recipe, mfi_extent photo,
                                mfi_resampling pixels, minfer_frame **frame) {
    TRY(mfi_frame_new(recipe, mfi_place_photo(recipe, photo), frame));
    const minfer_status status = paint(*frame, pixels);
    if (status != MINFER_OK) {
        minfer_frame_free(*frame);
        *frame = NULL;
    }
    return status;
}

/* ---- The ways in ---- */

static minfer_status check_call(const minfer_recipe *recipe, const void *from,
                                minfer_frame **frame) {
    if (frame)
        *frame = NULL;
    if (!recipe || !from || !frame)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    return recipe->summary ? MINFER_OK : IMAGE_FAIL(ARGUMENT, "the recipe is not complete");
}

minfer_status minfer_frame_from_pixels(const minfer_recipe *recipe, const uint8_t *rgb,
                                       size_t width, size_t height, size_t stride,
                                       minfer_frame **frame) {
    TRY(check_call(recipe, rgb, frame));
    TRY(mfi_accept_extent(&(mfi_decoding){.max_pixels = max_pixels(recipe)}, width, height));
    if (stride / MFI_RGB < width)
        return IMAGE_FAIL(ARGUMENT, "a row of %zu pixels does not fit in %zu bytes", width, stride);
    const mfi_resampling pixels = {rgb, .from_stride = stride, .across = {width}, .down = {height}};
    return make_frame(recipe, (mfi_extent){width, height}, pixels, frame);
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
    const mfi_resampling pixels = {image->pixels, .from_stride = image->width * MFI_RGB,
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
