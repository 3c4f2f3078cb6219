/* Tells a file's format from its contents, and decodes PNG, BMP, GIF and WebP. Alpha is dropped,
 * as by Pillow's convert("RGB"), and an animation gives its first frame. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <stb_image.h>
#include <webp/demux.h>

#include "photo/photo.h"

minfer_status mfi_accept_extent(mfi_decoding *job, size_t width, size_t height) {
    if (width == 0 || height == 0)
        return IMAGE_FAIL(INVALID, "the image has no pixels");
    if (width > job->max_pixels / height)
        return IMAGE_FAIL(MEMORY, "the image is %zux%zu, past the limit of %zu pixels (max_pixels)",
                          width, height, job->max_pixels);
    job->stored = (mfi_extent){width, height};
    return MINFER_OK;
}

minfer_status mfi_damaged(const mfi_decoding *job) {
    return IMAGE_FAIL(INVALID, "the %s file is truncated or damaged",
                      minfer_image_format(job->bytes, job->size));
}

/* ---- PNG, BMP and GIF ---- */

/* stb_image reads zeros past the end of a truncated file and reports nothing, so it reads through
 * callbacks that notice the end. */
typedef struct reader {
    const uint8_t *at, *end;
    bool ran_out;
} reader;

static size_t available(const reader *from, int wanted) {
    const size_t left = (size_t)(from->end - from->at);
    return wanted < 0 ? 0 : left < (size_t)wanted ? left : (size_t)wanted;
}

static int read_bytes(void *state, char *to, int wanted) {
    reader *from = state;
    const size_t count = available(from, wanted);
    memcpy(to, from->at, count);
    from->at += count;
    from->ran_out |= count == 0 && wanted > 0;
    return (int)count;
}

static void skip_bytes(void *state, int wanted) {
    reader *from = state;
    from->at += available(from, wanted);
}

static int is_at_end(void *state) {
    return available(state, 1) == 0;
}

static minfer_status decode_with_stb(mfi_decoding *job) {
    static const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    int width = 0, height = 0;
    if (job->size > INT_MAX)
        return IMAGE_FAIL(MEMORY, "the file is past the limit of 2 GB");
    if (!stbi_info_from_memory(job->bytes, (int)job->size, &width, &height, NULL))
        return IMAGE_FAIL(INVALID, "the %s file is damaged, too large, or of a rare kind",
                          minfer_image_format(job->bytes, job->size));
    /* A BMP that is stored from the top has a negative height. */
    TRY(mfi_accept_extent(job, (size_t)llabs(width), (size_t)llabs(height)));

    reader from = {job->bytes, job->bytes + job->size};
    uint8_t *pixels =
        stbi_load_from_callbacks(&callbacks, &from, &width, &height, &(int){0}, MFI_RGB);
    minfer_status status = pixels && !from.ran_out ? MINFER_OK : mfi_damaged(job);
    if (status == MINFER_OK)
        status = mfi_image_new((mfi_extent){(size_t)width, (size_t)height}, MFI_RGB, &job->image);
    if (status == MINFER_OK)
        memcpy(job->image->pixels, pixels, (size_t)width * (size_t)height * MFI_RGB);
    stbi_image_free(pixels);
    return status;
}

static size_t big_endian(const uint8_t *at) {
    return (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];
}

/* An iTXt chunk has a keyword, a flag and a method of compression, a language, a translation of the
 * keyword, and the text. Each name ends in a zero. */
static int text_chunk_orientation(const uint8_t *data, size_t size) {
    enum {
        MAX_XMP_BYTES = 1 << 20
    };
    static const char keyword[] = "XML:com.adobe.xmp";
    if (size < sizeof keyword + 2 || size > INT_MAX || memcmp(data, keyword, sizeof keyword) != 0)
        return 0;
    if (data[sizeof keyword] == 0)
        return mfi_xmp_orientation(data, size);
    size_t at = sizeof keyword + 2;
    for (int names = 2; names > 0 && at < size; at++)
        names -= data[at] == 0;
    char *text = malloc(MAX_XMP_BYTES);
    const int length = text ? stbi_zlib_decode_buffer(text, MAX_XMP_BYTES, (const char *)data + at,
                                                      (int)(size - at))
                            : 0;
    const int orientation =
        length > 0 ? mfi_xmp_orientation((const uint8_t *)text, (size_t)length) : 0;
    free(text);
    return orientation;
}

/* After its signature, a PNG is chunks: a length, a name, the data and a checksum. */
static minfer_status decode_png(mfi_decoding *job) {
    enum {
        SIGNATURE = 8,
        HEAD = 8,
        FRAMING = 12
    };
    int by_xmp = 0;
    for (size_t at = SIGNATURE; at + FRAMING <= job->size;) {
        const uint8_t *chunk = job->bytes + at;
        const size_t length = big_endian(chunk);
        if (length > job->size - at - FRAMING)
            break;
        if (!memcmp(chunk + 4, "IHDR", 4) && length >= 8)
            TRY(mfi_accept_extent(job, big_endian(chunk + HEAD), big_endian(chunk + HEAD + 4)));
        if (!memcmp(chunk + 4, "eXIf", 4))
            job->orientation = mfi_exif_orientation(chunk + HEAD, length);
        if (!memcmp(chunk + 4, "iTXt", 4) && !by_xmp)
            by_xmp = text_chunk_orientation(chunk + HEAD, length);
        at += length + FRAMING;
    }
    job->orientation = job->orientation ? job->orientation : by_xmp;
    return decode_with_stb(job);
}

/* ---- WebP ---- */

static minfer_status read_webp_header(mfi_decoding *job, const WebPData *data) {
    WebPDemuxer *parts = WebPDemux(data);
    if (!parts)
        return mfi_damaged(job);
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(parts, "EXIF", 1, &found))
        job->orientation = mfi_exif_orientation(found.chunk.bytes, found.chunk.size);
    if (!job->orientation && WebPDemuxGetChunk(parts, "XMP ", 1, &found))
        job->orientation = mfi_xmp_orientation(found.chunk.bytes, found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
    const size_t width = WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH);
    const size_t height = WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT);
    WebPDemuxDelete(parts);
    return mfi_accept_extent(job, width, height);
}

/* The animation decoder reads stills too. */
static minfer_status decode_webp(mfi_decoding *job) {
    const WebPData data = {job->bytes, job->size};
    TRY(read_webp_header(job, &data));
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&data, NULL);
    uint8_t *rgba = NULL;
    const minfer_status status = decoder && WebPAnimDecoderGetNext(decoder, &rgba, &(int){0})
                                     ? mfi_image_new(job->stored, MFI_RGB, &job->image)
                                     : mfi_damaged(job);
    for (size_t i = 0; status == MINFER_OK && i < job->stored.width * job->stored.height; i++)
        memcpy(job->image->pixels + i * MFI_RGB, rgba + i * 4, MFI_RGB);
    WebPAnimDecoderDelete(decoder);
    return status;
}

/* ---- Formats ---- */

typedef struct format {
    const char *name;
    const char *signature; /* "?" is any byte, "_" a zero, and "~" a blank */
    minfer_status (*decode)(mfi_decoding *);
} format;

static const format formats[] = {
    {"JPEG", "\xff\xd8\xff", mfi_decode_jpeg},
    {"PNG", "\x89PNG", decode_png},
    {"GIF", "GIF8?a", decode_with_stb},
    {"BMP", "BM??????????????_", decode_with_stb},
    {"WebP", "RIFF????WEBP", decode_webp},
    {"PPM", "P6~", mfi_decode_netpbm},
    {"PGM", "P5~", mfi_decode_netpbm},
    {"AVIF", "????ftypavi"},
    {"AVIF", "????ftypmif1????avif"},
    {"AVIF", "????ftypmif1????????avif"},
    {"HEIC", "????ftyphei"},
    {"HEIC", "????ftyphev"},
    {"HEIC", "????ftypm?f1"},
    {"TIFF", "II*_"},
    {"TIFF", "MM_*"},
    {"JPEG XL", "\xff\x0a"},
    {"JPEG XL", "___\x0cJXL "},
    {"JPEG 2000", "___\x0cjP  "},
};

static bool matches(uint8_t wanted, uint8_t byte) {
    return wanted == '?' || (wanted == '~' ? isspace(byte) : byte == (wanted == '_' ? 0 : wanted));
}

static const format *find_format(const uint8_t *bytes, size_t size) {
    for (const format *known = formats; bytes && known < formats + COUNT_OF(formats); known++) {
        const uint8_t *wanted = (const uint8_t *)known->signature;
        size_t at = 0;
        while (wanted[at] && at < size && matches(wanted[at], bytes[at]))
            at++;
        if (!wanted[at])
            return known;
    }
    return NULL;
}

const char *minfer_image_format(const void *bytes, size_t size) {
    const format *found = find_format(bytes, size);
    return found ? found->name : NULL;
}

minfer_status mfi_decode_photo(mfi_decoding *job) {
    const format *found = find_format(job->bytes, job->size);
    if (job->size == 0)
        return IMAGE_FAIL(INVALID, "the file is empty");
    if (!found)
        return IMAGE_FAIL(INVALID, "not a JPEG, PNG, BMP, GIF, WebP or PPM image");
    if (!found->decode)
        return IMAGE_FAIL(UNSUPPORTED, "%s images are not supported; convert it to JPEG or PNG",
                          found->name);
    job->orientation = 0;
    job->reduction = 1;
    minfer_status status = found->decode(job);
    if (status == MINFER_OK)
        status = mfi_turn_upright(job->image, job->orientation);
    if (status != MINFER_OK) {
        minfer_image_free(job->image);
        job->image = NULL;
    }
    return status;
}
