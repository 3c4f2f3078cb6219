/* --frames: writes annotated frames one after another, in a form that ffmpeg reads. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "vision/vision.h"

enum {
    JPEG_QUALITY = 92,
    RGB = 3
};

/* With a size that it can hold, libjpeg fails only for want of memory, and then exits. */
static void encode_jpeg(const uint8_t *rgb, size_t width, size_t height, encoded_file *to) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = (JDIMENSION)width;
    jpeg.image_height = (JDIMENSION)height;
    jpeg.input_components = RGB;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, JPEG_QUALITY, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (size_t y = 0; y < height; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){(JSAMPROW)rgb + y * width * RGB}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    *to = (encoded_file){.bytes = (char *)bytes, .size = size};
}

static void encode_ppm(const uint8_t *rgb, size_t width, size_t height, encoded_file *to) {
    char header[64];
    const size_t length =
        (size_t)snprintf(header, sizeof header, "P6\n%zu %zu\n255\n", width, height);
    to->size = length + width * height * RGB;
    to->bytes = reallocate(NULL, to->size, 1);
    memcpy(mempcpy(to->bytes, header, length), rgb, to->size - length);
}

static uint8_t *as_rgb(const minfer_image *image) {
    const size_t count = minfer_image_width(image) * minfer_image_height(image) * RGB;
    const uint8_t *levels = minfer_image_pixels(image);
    const bool is_grey = minfer_image_channels(image) == 1;
    uint8_t *rgb = allocate(count, 1);
    for (size_t i = 0; i < count; i++)
        rgb[i] = levels[is_grey ? i / RGB : i];
    return rgb;
}

bool frame_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                  size_t size, encoded_file *to) {
    minfer_image *original = NULL;
    if (!has_task(recipe, "image") &&
        !image_succeeded(minfer_image_decode(recipe, bytes, size, &original)))
        return false;
    const minfer_image *shown = original ? original : minfer_answer_image(answer);
    if (!shown)
        return FAIL("out of memory");
    const size_t width = minfer_image_width(shown), height = minfer_image_height(shown);
    uint8_t *rgb = original ? annotate(original, recipe, answer) : as_rgb(shown);
    const bool as_jpeg = strcmp(minfer_image_format(bytes, size), "JPEG") == 0 &&
                         width <= JPEG_MAX_DIMENSION && height <= JPEG_MAX_DIMENSION;
    (as_jpeg ? encode_jpeg : encode_ppm)(rgb, width, height, to);
    free(rgb);
    minfer_image_free(original);
    return true;
}

/* The file is written in place, as frames come. So it may replace only earlier frames or pictures.
 */
static bool check_replaceable(const char *path, const photo_list *photos) {
    static const char *const videos[] = {".mp4", ".mkv", ".mov", ".avi", ".webm"};
    if (has_ending(path, videos, COUNT_OF(videos)))
        return FAIL("--frames writes frames, and not a video; for that, use `--frames - | ffmpeg "
                    "-f image2pipe -i - -pix_fmt yuv420p %s`",
                    path);
    os_file_status old;
    if (!os_status(path, &old) || old.kind != OS_REGULAR_FILE || old.bytes == 0)
        return true;
    bool is_input = is_same_file(path, "/dev/stdin");
    for (size_t i = 0; i < photos->count; i++)
        is_input |= is_same_file(path, photos->items[i].path);
    return (!is_input && starts_as_image(path)) ||
           FAIL("--frames would overwrite %s, which %s", path,
                is_input ? "is an input" : "holds no frames");
}

bool frame_writer_open(frame_writer *writer, const photo_list *photos) {
    if (!writer->path)
        return true;
    if (strcmp(writer->path, "-") == 0 || is_same_file(writer->path, "/dev/stdout")) {
        writer->file = stdout;
        return !os_is_terminal(stdout) ||
               FAIL("--frames would write to the terminal; pipe the frames into ffplay or ffmpeg");
    }
    if (!check_replaceable(writer->path, photos))
        return false;
    writer->file = os_open(writer->path, OS_WRITE);
    return writer->file || FAIL("cannot write %s: %s", writer->path, strerror(errno));
}

bool frame_write(const frame_writer *writer, const encoded_file *frame) {
    return (fwrite(frame->bytes, 1, frame->size, writer->file) == frame->size &&
            fflush(writer->file) == 0) ||
           FAIL("cannot write the frames: %s", strerror(errno));
}

void frame_writer_close(frame_writer *writer) {
    if (writer->file && writer->file != stdout)
        fclose(writer->file); /* each frame has been flushed */
}
