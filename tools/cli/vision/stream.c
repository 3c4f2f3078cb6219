/* Finds where each image of a stream ends, from its format's own lengths and markers. */
#include "vision/stream.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

enum {
    /* Memory grows by this much at a time, and so only as fast as bytes really come. */
    BLOCK_BYTES = 1 << 23,
    MAX_FRAME_BYTES = INT32_MAX,
    /* Enough to tell any format by. */
    HEAD_BYTES = 1 << 10,
    /* A PPM's samples are searched this many at a time. */
    SEARCH_BYTES = 128
};

/* ---- Reading. Offsets count from the first pending byte. ---- */

/* Waits until `count` bytes are pending; false if the stream ends first. */
static bool await(frame_stream *stream, uint64_t count) {
    byte_buffer *pending = &stream->pending;
    while (pending->size < count && !stream->has_ended && count <= MAX_FRAME_BYTES) {
        const size_t missing = (size_t)count - pending->size;
        const size_t wanted = missing < BLOCK_BYTES ? missing : BLOCK_BYTES;
        if (pending->size + wanted > pending->capacity) {
            pending->capacity += pending->capacity / 2 + wanted + HEAD_BYTES;
            pending->bytes = reallocate(pending->bytes, pending->capacity, 1);
        }
        size_t got = 0;
        if (wanted > 1) {
            got = fread(pending->bytes + pending->size, 1, wanted, stream->file);
        } else { /* which is far quicker for a single byte */
            const int byte = getc(stream->file);
            pending->bytes[pending->size] = (char)byte;
            got = byte != EOF;
        }
        pending->size += got;
        stream->has_ended = got < wanted;
    }
    return pending->size >= count;
}

/* EOF past the end. */
static int byte_at(frame_stream *stream, uint64_t at) {
    return await(stream, at + 1) ? (uint8_t)stream->pending.bytes[at] : EOF;
}

/* Zero past the end. */
static uint64_t number_at(frame_stream *stream, uint64_t at, size_t bytes, bool big_endian) {
    uint64_t number = 0;
    for (size_t i = 0; i < bytes && await(stream, at + bytes); i++)
        number =
            number << 8 | (uint8_t)stream->pending.bytes[at + (big_endian ? i : bytes - 1 - i)];
    return number;
}

static bool has_text(frame_stream *stream, uint64_t at, const char *text) {
    for (; *text; text++, at++)
        if (byte_at(stream, at) != (uint8_t)*text)
            return false;
    return true;
}

static void discard(frame_stream *stream, size_t count) {
    stream->pending.size -= count;
    memmove(stream->pending.bytes, stream->pending.bytes + count, stream->pending.size);
    stream->position += count;
}

/* ---- The length of the image that the pending bytes start with. It may lie past the end. ---- */

enum {
    MARKER = 0xFF,
    FIRST_SEGMENT = 0xC0,
    FIRST_RESTART = 0xD0,
    START_OF_IMAGE = 0xD8,
    END_OF_IMAGE = 0xD9,
    APP2 = 0xE2
};

/* Phones append further JPEGs to a photo, and list them in a Multi-Picture Format segment. That is
 * a TIFF directory from `start` to `end`, whose offsets count from its start. */
static void note_attached_images(frame_stream *stream, uint64_t start, uint64_t end) {
    enum {
        FIELD_BYTES = 12,
        LIST_TAG = 0xB002,
        ENTRY_BYTES = 16
    };
    const bool big = byte_at(stream, start) == 'M';
    const uint64_t directory = start + number_at(stream, start + 4, 4, big);
    for (uint64_t field = directory + 2; field + FIELD_BYTES <= end; field += FIELD_BYTES) {
        if (number_at(stream, field, 2, big) != LIST_TAG)
            continue;
        const uint64_t count = number_at(stream, field + 4, 4, big) / ENTRY_BYTES;
        uint64_t entry = start + number_at(stream, field + 8, 4, big);
        for (size_t i = 0; i < count && i < MAX_ATTACHED_IMAGES && entry + ENTRY_BYTES <= end;
             i++, entry += ENTRY_BYTES)
            stream->attached[i] = stream->position + start + number_at(stream, entry + 8, 4, big);
        return;
    }
}

/* Segments are skipped by their lengths, as one may hold a thumbnail with an end of its own. A
 * frame that has lost its end stops where the next starts. */
static uint64_t jpeg_length(frame_stream *stream) {
    for (uint64_t at = 2;; at++) {
        const int byte = byte_at(stream, at), code = byte == MARKER ? byte_at(stream, at + 1) : 0;
        if (byte == EOF || code == START_OF_IMAGE)
            return at;
        if (code == END_OF_IMAGE)
            return at + 2;
        if (code < FIRST_SEGMENT || code == MARKER ||
            (code >= FIRST_RESTART && code < START_OF_IMAGE))
            continue;
        const uint64_t end = at + 2 + number_at(stream, at + 2, 2, true);
        if (await(stream, end) && code == APP2 && end > at + 16 && has_text(stream, at + 4, "MPF"))
            note_attached_images(stream, at + 8, end);
        at = end - 1;
    }
}

static bool starts_jpeg(frame_stream *stream, uint64_t at) {
    return has_text(stream, at, "\xFF\xD8\xFF") && byte_at(stream, at + 3) >= FIRST_SEGMENT;
}

static bool starts_netpbm(frame_stream *stream, uint64_t at) {
    return (has_text(stream, at, "P6") || has_text(stream, at, "P5")) &&
           isspace(byte_at(stream, at + 2));
}

typedef struct netpbm_header {
    uint64_t end, sample_bytes; /* there are none if the header is damaged */
} netpbm_header;

/* It has the width, the height and the level of white, each with a blank after it. With Windows'
 * line ends, the last blank is two bytes. */
static netpbm_header read_netpbm_header(frame_stream *stream, uint64_t start) {
    uint64_t at = start + 2, length = byte_at(stream, start + 1) == '6' ? 3 : 1;
    for (int field = 0; field < 3; field++, at++) {
        int byte = byte_at(stream, at);
        for (bool in_comment = false; byte != EOF && (in_comment || isspace(byte) || byte == '#');
             byte = byte_at(stream, ++at))
            in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
        uint64_t number = 0;
        for (; isdigit(byte) && number <= MAX_FRAME_BYTES; byte = byte_at(stream, ++at))
            number = number * 10 + (uint64_t)(byte - '0');
        if (!isspace(byte) || number > MAX_FRAME_BYTES)
            return (netpbm_header){at};
        length *= field < 2 ? number : number > UINT8_MAX ? 2 : 1;
        length = length < MAX_FRAME_BYTES ? length : MAX_FRAME_BYTES;
    }
    at += has_text(stream, start + 2, "\r\n") && has_text(stream, at - 1, "\r\n");
    return (netpbm_header){at, length};
}

/* Whether any of SEARCH_BYTES places has "P", `kind` and a blank, in a loop that is vectorised. */
static bool block_has_magic(const uint8_t *bytes, uint8_t kind) {
    uint8_t found = 0;
    for (size_t i = 0; i < SEARCH_BYTES; i++)
        found |= (bytes[i] == 'P') & (bytes[i + 1] == kind) & (bytes[i + 2] <= ' ');
    return found;
}

/* The first header of this frame's kind that starts among its samples, or else their end. */
static uint64_t find_inner_header(frame_stream *stream, uint64_t at, uint64_t end) {
    const uint8_t kind = (uint8_t)byte_at(stream, 1);
    while (at + 3 <= end) {
        const uint8_t *bytes = (const uint8_t *)stream->pending.bytes + at;
        if (at + SEARCH_BYTES + 2 <= end && !block_has_magic(bytes, kind)) {
            at += SEARCH_BYTES;
            continue;
        }
        for (const uint64_t stop = at + SEARCH_BYTES; at < stop && at + 3 <= end; at++)
            if (starts_netpbm(stream, at) && byte_at(stream, at + 1) == kind &&
                byte_at(stream, at + 3) != '#' && read_netpbm_header(stream, at).sample_bytes > 0)
                return at;
    }
    return end;
}

/* Whether the stream ends here, or after a line end, or goes on with a frame or a boundary line. */
static bool is_between_frames(frame_stream *stream, uint64_t at) {
    at += byte_at(stream, at) == '\r';
    at += byte_at(stream, at) == '\n';
    return byte_at(stream, at) == EOF || starts_netpbm(stream, at) || starts_jpeg(stream, at) ||
           has_text(stream, at, "\x89PNG") || has_text(stream, at, "--");
}

/* Nothing marks the end of the samples, so a frame that was cut short runs on into the next. It
 * stops at that one's header, unless what follows its full length shows that those were pixels. */
static uint64_t netpbm_length(frame_stream *stream) {
    const netpbm_header header = read_netpbm_header(stream, 0);
    const uint64_t length = header.end + header.sample_bytes;
    const bool has_come = await(stream, length);
    const uint64_t end = has_come ? length : stream->pending.size;
    const uint64_t inner = find_inner_header(stream, header.end, end);
    return inner == end || (has_come && is_between_frames(stream, length)) ? length : inner;
}

/* After the signature, each chunk has a length, a name, the data and a checksum. */
static uint64_t png_length(frame_stream *stream) {
    uint64_t at = 8;
    for (bool is_last = false; !is_last && await(stream, at + 8);
         at += 12 + number_at(stream, at, 4, true))
        is_last = has_text(stream, at + 4, "IEND");
    return at;
}

/* A GIF's flags tell whether a palette follows them, and of what size. */
static uint64_t palette_bytes(int flags) {
    return flags != EOF && flags & 0x80 ? 3U << ((flags & 7) + 1) : 0;
}

/* Extensions and pictures each end in blocks that start with their lengths. A semicolon ends all.
 */
static uint64_t gif_length(frame_stream *stream) {
    uint64_t at = 13 + palette_bytes(byte_at(stream, 10));
    for (int kind; (kind = byte_at(stream, at)) == '!' || kind == ','; at++) {
        at += kind == '!' ? 2 : 11 + palette_bytes(byte_at(stream, at + 9));
        for (int length; (length = byte_at(stream, at)) > 0;)
            at += 1 + (uint64_t)length;
    }
    return at + 1;
}

/* Some programs leave the file's size out of the header, so it is found from the rows. */
static uint64_t bmp_length(frame_stream *stream) {
    const bool is_os2 = number_at(stream, 14, 4, false) == 12;
    const size_t bytes = is_os2 ? 2 : 4;
    const uint64_t width = number_at(stream, 18, bytes, false);
    const uint64_t height = (uint64_t)llabs((int32_t)number_at(stream, 18 + bytes, bytes, false));
    const uint64_t row = (width * number_at(stream, 20 + 2 * bytes, 2, false) + 31) / 32 * 4;
    return number_at(stream, 10, 4, false) +
           (row < MAX_FRAME_BYTES ? row : MAX_FRAME_BYTES) * height;
}

/* Zero if no image starts here. */
static uint64_t image_length(frame_stream *stream) {
    if (starts_jpeg(stream, 0))
        return jpeg_length(stream);
    if (starts_netpbm(stream, 0))
        return netpbm_length(stream);
    if (has_text(stream, 0, "\x89PNG"))
        return png_length(stream);
    if (has_text(stream, 0, "RIFF") && has_text(stream, 8, "WEBP"))
        return 8 + number_at(stream, 4, 4, false);
    if (has_text(stream, 0, "GIF8"))
        return gif_length(stream);
    return has_text(stream, 0, "BM") && byte_at(stream, 16) == 0 ? bmp_length(stream) : 0;
}

/* ---- Between images ---- */

static bool is_attached(const frame_stream *stream) {
    for (size_t i = 0; i < MAX_ATTACHED_IMAGES; i++)
        if (stream->position > 0 && stream->attached[i] == stream->position)
            return true;
    return false;
}

/* An IP camera puts lines of text between its frames, and a phone's motion photo ends in a video.
 * So after other bytes, a start must be one that chance does not make: for a JPEG, two well-formed
 * segments. */
static bool starts_frame_for_sure(frame_stream *stream) {
    if (has_text(stream, 0, "\x89PNG\r\n") ||
        (has_text(stream, 0, "P6\n") && isdigit(byte_at(stream, 3))))
        return true;
    if (!starts_jpeg(stream, 0))
        return false;
    const uint64_t second = 4 + number_at(stream, 4, 2, true);
    return byte_at(stream, second) == MARKER && byte_at(stream, second + 1) >= FIRST_SEGMENT;
}

/* Moves to the next frame, and gives its length; zero at the end. */
static uint64_t find_frame(frame_stream *stream) {
    bool is_lost = false;
    for (int byte; (byte = byte_at(stream, 0)) != EOF;) {
        const bool is_frame = !is_attached(stream);
        const uint64_t length =
            is_lost && !starts_frame_for_sure(stream) ? 0 : image_length(stream);
        if (length > 0 && (is_frame || !await(stream, length)))
            return length;
        const bool is_padding = length > 0 || (!is_lost && (byte == 0 || isspace(byte)));
        is_lost = !is_padding;
        stream->skipped += is_lost;
        discard(stream, length > 0 ? (size_t)length : 1);
    }
    return 0;
}

bool stream_next(frame_stream *stream, char **bytes, size_t *size) {
    uint64_t length = stream->position == 0 ? image_length(stream) : 0;
    /* An IP camera's stream starts with a boundary line. */
    if (length == 0 &&
        (stream->position > 0 || has_text(stream, 0, "--") || has_text(stream, 0, "\r\n--")))
        length = find_frame(stream);
    else if (length == 0) /* it holds no images, so its start is all that is given */
        length = MAX_FRAME_BYTES + 1ULL;
    if (!await(stream, length)) {
        await(stream, HEAD_BYTES);
        length = stream->pending.size;
        stream->has_ended = true;
    }
    if (length == 0)
        return false;

    /* The frame keeps the block, and the bytes that were read ahead move to a new one. */
    *bytes = stream->pending.bytes;
    *size = (size_t)length;
    const size_t ahead = stream->pending.size - *size;
    stream->pending =
        (byte_buffer){memcpy(allocate(ahead, 1), *bytes + *size, ahead), ahead, ahead};
    stream->position += length;
    return true;
}

void stream_free(frame_stream *stream) {
    free(stream->pending.bytes);
}
