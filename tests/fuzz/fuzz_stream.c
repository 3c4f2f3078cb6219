/* Streams of frames, and the parsers of photos that are the project's own: PPM and XMP. */
#include "tests/fuzz/fuzz.h"

#include "photo/photo.h"
#include "vision/vision.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mfi_xmp_orientation(data, size);
    check_not_video("-", (const char *)data, size);
    frame_stream stream = {size > 0 ? fmemopen((void *)data, size, "rb") : NULL};
    if (!stream.file)
        return 0;
    char *frame;
    for (size_t length; stream_next(&stream, &frame, &length); free(frame)) {
        /* A frame is a piece of the stream, unchanged. */
        if (stream.position > size || memcmp(frame, data + stream.position - length, length) != 0)
            abort();
        minfer_image *image = NULL;
        if (frame[0] == 'P')
            minfer_image_decode(NULL, frame, length, &image);
        minfer_image_free(image);
    }
    stream_free(&stream);
    fclose(stream.file);
    return 0;
}
