/* Video is ffmpeg's to decode. This tells a video from a photo, to say how to pipe it in. */
#include <stdlib.h>

#include "vision/vision.h"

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
