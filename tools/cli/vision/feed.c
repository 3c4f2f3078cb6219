/* Hands out the photos of a list one at a time, and each frame of those that are streams. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "vision/vision.h"

static void close_stream(photo_feed *feed) {
    if (feed->stream.file && feed->stream.file != stdin)
        fclose(feed->stream.file);
    stream_free(&feed->stream);
    feed->stream = (frame_stream){0};
}

/* False at the stream's end, unless that is a failure or it has had no frame. */
static bool next_frame(photo_feed *feed, fed_photo *next) {
    const char *path = next->source.path;
    frame_stream *stream = &feed->stream;
    if (!stream->file) {
        feed->frames = 0;
        next->is_readable = check_not_video(path, NULL, 0);
        if (!next->is_readable)
            return true;
        stream->file = strcmp(path, "-") == 0 ? stdin : os_open(path, OS_READ);
    }
    next->source.frame = feed->frames++;
    if (stream->file && stream_next(stream, &next->bytes, &next->size)) {
        next->is_readable = check_not_video(path, next->bytes, next->size);
        return true;
    }
    const bool has_failed = !stream->file || ferror(stream->file);
    if (has_failed)
        record_failure("cannot read %s: %s", path, strerror(errno));
    else if (next->source.frame == 0)
        record_failure("%s: %s", path,
                       stream->position ? "there is no image in it" : "the file is empty");
    else if (stream->skipped)
        note("%s: passed over %" PRIu64 " bytes that are no image", path, stream->skipped);
    close_stream(feed);
    next->is_readable = false;
    return has_failed || next->source.frame == 0;
}

bool feed_next(photo_feed *feed, fed_photo *next) {
    while (feed->item < feed->photos->count) {
        *next = (fed_photo){feed->photos->items[feed->item], .is_readable = true};
        const bool found = !next->source.is_stream || next_frame(feed, next);
        feed->item += !feed->stream.file;
        if (found) {
            next->turn = feed->turns++;
            return true;
        }
    }
    return false;
}

void feed_free(photo_feed *feed) {
    close_stream(feed);
}
