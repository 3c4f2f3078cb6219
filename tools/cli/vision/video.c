/* Video is ffmpeg's to decode and encode. This tells a video from a photo, to say so, and writes
 * annotated frames in a form that ffmpeg reads. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "vision/vision.h"

enum {
    JPEG_QUALITY = 92,
    RGB = 3
};

/* ---- Telling a video ---- */

static bool starts_as_video(const char *bytes, size_t size) {
    enum {
        PACKET = 188 /* of an MPEG transport stream, in which each starts with a G */
    };
    static const struct {
        size_t at, size;
        const char *bytes;
    } signatures[] = {
        {4, 4, "ftyp"}, /* MP4 and QuickTime */
        {4, 4, "moov"},       {4, 4, "mdat"},
        {4, 4, "wide"},       {0, 4, "\x1A\x45\xDF\xA3"}, /* Matroska and WebM */
        {8, 4, "AVI "},       {0, 4, "\0\0\1\xBA"},       /* MPEG-1 and MPEG-2 */
        {0, 4, "\0\0\1\xB3"}, {0, 4, "\0\0\0\1"},         /* bare H.264 and H.265 */
        {0, 4, "FLV\1"},      {0, 4, "OggS"},
        {0, 4, "DKIF"},       {0, 4, "\x30\x26\xB2\x75"}, /* WMV */
        {0, 9, "YUV4MPEG2"},
    };
    if (minfer_image_format(bytes, size))
        return false;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (size >= signatures[i].at + signatures[i].size &&
            memcmp(bytes + signatures[i].at, signatures[i].bytes, signatures[i].size) == 0)
            return true;
    /* Camcorders put a time stamp of four bytes before each packet. */
    for (size_t stamp = 0; stamp <= 4 && size > 3 * (PACKET + stamp); stamp += 4)
        if (bytes[stamp] == 'G' && bytes[PACKET + 2 * stamp] == 'G' &&
            bytes[2 * PACKET + 3 * stamp] == 'G')
            return true;
    return false;
}

/* As one word for a POSIX shell, for the caller to free. */
static char *shell_word(const char *text) {
    if (!text[strcspn(text, " \t\n!\"#$&'()*;<>?[\\]^`{|}~")])
        return format_text("%s", text);
    char *word = format_text("'");
    for (; *text; text++)
        append_text(&word, *text == '\'' ? "'\\''" : "%c", *text);
    append_text(&word, "'");
    return word;
}

bool check_not_video(const char *path, const char *bytes, size_t size) {
    const bool is_camera = strncmp(path, "/dev/video", strlen("/dev/video")) == 0;
    if (!is_camera && strncmp(path, "rtsp://", strlen("rtsp://")) != 0 &&
        !starts_as_video(bytes, size))
        return true;
    char *word = shell_word(path);
    record_failure(
        "%s: this is video, which comes in as frames: `ffmpeg -v error -i %s -f image2pipe "
        "-c:v ppm - | minfer MODEL -`; for an annotated video, add `--frames - | ffmpeg -f "
        "image2pipe -i - -pix_fmt yuv420p out.mp4`",
        path, word);
    free(word);
    return false;
}

/* ---- --frames ---- */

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

bool frame_writer_open(frame_writer *writer, const photo_list *photos, const open_model *opened) {
    if (!writer->path)
        return true;
    if (strcmp(writer->path, "-") == 0 || is_same_file(writer->path, "/dev/stdout")) {
        writer->file = stdout;
        return !os_is_terminal(stdout) ||
               FAIL("--frames would write to the terminal; pipe the frames into ffplay or ffmpeg");
    }
    bool is_input =
        is_same_file(writer->path, opened->path) || is_same_file(writer->path, "/dev/stdin");
    for (size_t i = 0; i < photos->count; i++)
        is_input |= is_same_file(writer->path, photos->items[i].path);
    if (is_input && is_file(writer->path))
        return FAIL("--frames would overwrite the input %s", writer->path);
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
