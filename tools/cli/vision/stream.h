/* Cuts a stream of images, such as ffmpeg or a camera sends, into its frames. It waits for no
 * byte past a sound frame's last, so a frame is answered without the next. */
#ifndef CLI_VISION_STREAM_H
#define CLI_VISION_STREAM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "buffer.h"

enum {
    MAX_ATTACHED_IMAGES = 16
};

/* It starts zeroed but for the file, which the caller closes. */
typedef struct frame_stream {
    FILE *file;
    byte_buffer pending; /* read, and not yet handed out */
    uint64_t position;   /* of those bytes in the stream */
    uint64_t skipped;    /* bytes between frames that are neither blank nor part of a photo */
    bool has_ended;
    /* Where the last JPEG's depth map, gain map and previews start, which are no frames. */
    uint64_t attached[MAX_ATTACHED_IMAGES];
} frame_stream;

/* Gives the next frame's file, for the caller to free; false at the end. A damaged frame is given
 * as it is, for its decoder to refuse, and so is the start of a stream that holds no images. */
bool stream_next(frame_stream *stream, char **bytes, size_t *size);
void stream_free(frame_stream *stream);

#endif
