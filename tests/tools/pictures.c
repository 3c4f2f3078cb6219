/* Makes pictures and encodes them. */
#include "tests/tools/pictures.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>
#include <minfer_image.h>
#include <stb_image_write.h>
#include <webp/encode.h>

picture plain_picture(size_t width, size_t height, uint8_t red, uint8_t green, uint8_t blue) {
    const picture made = {width, height, test_alloc(width * height, 3)};
    for (size_t i = 0; i < width * height; i++)
        memcpy(made.pixels + 3 * i, (uint8_t[]){red, green, blue}, 3);
    return made;
}

picture ramp_picture(size_t width, size_t height) {
    const picture made = plain_picture(width, height, 0, 0, 90);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            memcpy(pixel_at(made, x, y),
                   (uint8_t[]){(uint8_t)(x * 240 / width), (uint8_t)(y * 240 / height)}, 2);
    return made;
}

picture decoded(message file) {
    minfer_image *image;
    ck_assert_msg(minfer_image_decode(NULL, file.bytes, file.size, &image) == MINFER_OK, "%s",
                  minfer_image_last_error());
    const picture made =
        plain_picture(minfer_image_width(image), minfer_image_height(image), 0, 0, 0);
    memcpy(made.pixels, minfer_image_pixels(image), made.width * made.height * 3);
    minfer_image_free(image);
    return made;
}

picture as_stored(picture upright, int orientation) {
    /* EXIF names the sides that the first stored row and the first stored column show. */
    static const char *const sides[] = {"", "TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    const bool turned = strchr("LR", sides[orientation][0]);
    const picture made = plain_picture(turned ? upright.height : upright.width,
                                       turned ? upright.width : upright.height, 0, 0, 0);
    for (size_t y = 0; y < upright.height; y++) {
        for (size_t x = 0; x < upright.width; x++) {
            const size_t across = strchr(sides[orientation], 'L') ? x : upright.width - 1 - x;
            const size_t down = strchr(sides[orientation], 'T') ? y : upright.height - 1 - y;
            memcpy(turned ? pixel_at(made, down, across) : pixel_at(made, across, down),
                   pixel_at(upright, x, y), 3);
        }
    }
    return made;
}

void assert_same_picture(picture actual, picture expected, int slack) {
    ck_assert_uint_eq(actual.width, expected.width);
    ck_assert_uint_eq(actual.height, expected.height);
    for (size_t i = 0; i < expected.width * expected.height * 3; i++)
        if (abs(actual.pixels[i] - expected.pixels[i]) > slack)
            ck_abort_msg("level %zu is %d, not %d", i, actual.pixels[i], expected.pixels[i]);
}

#define PUT(file, ...) put_raw(file, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define LITTLE_16(value) (uint8_t)(value), (uint8_t)((value) >> 8)
#define LITTLE_32(value) LITTLE_16(value), LITTLE_16((value) >> 16)
#define BIG_32(value)                                                                              \
    (uint8_t)((value) >> 24), (uint8_t)((value) >> 16), (uint8_t)((value) >> 8), (uint8_t)(value)

/* A TIFF header, and a directory with one entry. */
static void put_exif(message *to, int orientation) {
    PUT(to, 'M', 'M', 0, 42, BIG_32(8), 0, 1);
    PUT(to, 0x01, 0x12, 0, 3, BIG_32(1), 0, (uint8_t)orientation, 0, 0, BIG_32(0));
}

/* ---- JPEG ---- */

/* Inks are inverted: 255 is bare paper. */
static void to_inks(const uint8_t *rgb, uint8_t *inks, size_t count) {
    for (size_t i = 0; i < count; i++, rgb += 3, inks += 4) {
        inks[3] = (uint8_t)mf_max(mf_max(rgb[0], rgb[1]), mf_max(rgb[2], 1));
        for (size_t channel = 0; channel < 3; channel++)
            inks[channel] = (uint8_t)(rgb[channel] * 255 / inks[3]);
    }
}

message as_jpeg(picture source, jpeg_form form) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = (JDIMENSION)source.width;
    jpeg.image_height = (JDIMENSION)source.height;
    jpeg.input_components = form.inked ? 4 : 3;
    jpeg.in_color_space = form.inked ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 98, TRUE);
    if (form.grey)
        jpeg_set_colorspace(&jpeg, JCS_GRAYSCALE);
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    if (form.progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    if (form.orientation) {
        message exif = {0};
        put_raw(&exif, "Exif\0", 6);
        put_exif(&exif, form.orientation);
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif.bytes, (unsigned)exif.size);
    }
    if (form.xmp) {
        message packet = {0};
        put_raw(&packet, "http://ns.adobe.com/xap/1.0/", 29);
        put_raw(&packet, form.xmp, strlen(form.xmp));
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, packet.bytes, (unsigned)packet.size);
    }
    uint8_t *inks = test_alloc(source.width, 4);
    for (size_t y = 0; y < source.height; y++) {
        if (form.inked)
            to_inks(pixel_at(source, 0, y), inks, source.width);
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){form.inked ? inks : pixel_at(source, 0, y)}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    message file = {0};
    put_raw(&file, bytes, size);
    free(bytes);
    return file;
}

/* ---- PNG and GIF ---- */

typedef struct palette {
    uint8_t colours[256][3];
    size_t count;
} palette;

static uint8_t index_in(palette *known, const uint8_t *colour) {
    size_t index = 0;
    while (index < known->count && memcmp(known->colours[index], colour, 3) != 0)
        index++;
    if (index == known->count && index < 256)
        memcpy(known->colours[known->count++], colour, 3);
    return (uint8_t)index;
}

static void put_chunk(message *file, const char *name, message data) {
    PUT(file, BIG_32(data.size));
    const size_t start = file->size;
    put_raw(file, name, 4);
    if (data.size > 0)
        put_raw(file, data.bytes, data.size);
    uint32_t crc = UINT32_MAX;
    for (size_t i = start; i < file->size; i++) {
        crc ^= file->bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    PUT(file, BIG_32(~crc));
}

/* A zlib stream of stored blocks. */
static message uncompressed(message data) {
    message stream = {0};
    PUT(&stream, 0x78, 0x01);
    for (size_t at = 0; at < data.size; at += UINT16_MAX) {
        const size_t length = mf_min(data.size - at, UINT16_MAX);
        PUT(&stream, at + length == data.size, LITTLE_16(length), LITTLE_16(~length));
        put_raw(&stream, data.bytes + at, length);
    }
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < data.size; i++) {
        low = (low + data.bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    PUT(&stream, BIG_32(high << 16 | low));
    return stream;
}

message as_png(picture source, png_form form) {
    message header = {0}, rows = {0}, exif = {0}, file = {0};
    palette known = {0};
    const uint8_t type = (form.palette ? 1 : 0) | (form.grey ? 0 : 2) | (form.alpha ? 4 : 0);
    PUT(&header, BIG_32(source.width), BIG_32(source.height), form.deep ? 16 : 8, type, 0, 0, 0);
    for (size_t i = 0; i < source.width * source.height; i++) {
        const uint8_t *rgb = source.pixels + 3 * i;
        const size_t colours = form.palette || form.grey ? 1 : 3;
        if (i % source.width == 0)
            PUT(&rows, 0); /* no filter */
        for (size_t channel = 0; channel < colours + form.alpha; channel++) {
            const uint8_t level = form.palette        ? index_in(&known, rgb)
                                  : channel < colours ? rgb[channel]
                                                      : 200;
            put_raw(&rows, (uint8_t[]){level, level}, form.deep ? 2 : 1);
        }
    }
    put_raw(&file, "\x89PNG\r\n\x1a\n", 8);
    put_chunk(&file, "IHDR", header);
    if (form.palette)
        put_chunk(&file, "PLTE", (message){known.colours[0], 3 * known.count});
    if (form.orientation) {
        put_exif(&exif, form.orientation);
        put_chunk(&file, "eXIf", exif);
    }
    if (form.xmp) {
        message chunk = {0}, packet = {(uint8_t *)form.xmp, strlen(form.xmp)};
        put_raw(&chunk, "XML:com.adobe.xmp", 18);
        PUT(&chunk, form.deflates_xmp, 0, 0, 0);
        packet = form.deflates_xmp ? uncompressed(packet) : packet;
        put_raw(&chunk, packet.bytes, packet.size);
        put_chunk(&file, "iTXt", chunk);
    }
    put_chunk(&file, "IDAT", uncompressed(rows));
    put_chunk(&file, "IEND", (message){0});
    return file;
}

/* Each pixel follows a code that clears the table, so all codes have nine bits. */
message as_gif(picture source) {
    enum {
        CLEAR = 256,
        END = 257
    };
    message codes = {0}, file = {0};
    palette known = {0};
    const size_t count = source.width * source.height;
    uint32_t waiting = 0;
    for (size_t i = 0, bits = 0; i <= count; i++) {
        const uint32_t code = i < count ? index_in(&known, source.pixels + 3 * i) : END;
        waiting |= (CLEAR | code << 9) << bits;
        for (bits += 18; bits >= 8; bits -= 8, waiting >>= 8)
            PUT(&codes, (uint8_t)waiting);
    }
    PUT(&codes, (uint8_t)waiting);
    put_raw(&file, "GIF89a", 6);
    PUT(&file, LITTLE_16(source.width), LITTLE_16(source.height), 0xF7, 0, 0);
    put_raw(&file, known.colours, sizeof known.colours);
    PUT(&file, ',', 0, 0, 0, 0, LITTLE_16(source.width), LITTLE_16(source.height), 0, 8);
    for (size_t at = 0; at < codes.size; at += UINT8_MAX) {
        const size_t length = mf_min(codes.size - at, UINT8_MAX);
        PUT(&file, (uint8_t)length);
        put_raw(&file, codes.bytes + at, length);
    }
    PUT(&file, 0, ';');
    return file;
}

/* ---- BMP and WebP ---- */

static void append(void *file, void *bytes, int count) {
    if (count > 0)
        put_raw(file, bytes, (size_t)count);
}

message as_bmp(picture source) {
    message file = {0};
    stbi_write_bmp_to_func(append, &file, (int)source.width, (int)source.height, 3, source.pixels);
    return file;
}

message as_webp(picture source, bool lossless) {
    const int width = (int)source.width, height = (int)source.height;
    uint8_t *bytes;
    const size_t size = lossless
                            ? WebPEncodeLosslessRGB(source.pixels, width, height, 3 * width, &bytes)
                            : WebPEncodeRGB(source.pixels, width, height, 3 * width, 98, &bytes);
    message file = {0};
    put_raw(&file, bytes, size);
    WebPFree(bytes);
    return file;
}

message as_webp_with_xmp(picture source, const char *xmp) {
    const message plain = as_webp(source, true);
    const size_t length = strlen(xmp), padded = length + length % 2;
    message file = {0};
    PUT(&file, 'R', 'I', 'F', 'F', LITTLE_32(plain.size + 18 + padded), 'W', 'E', 'B', 'P');
    PUT(&file, 'V', 'P', '8', 'X', LITTLE_32(10), LITTLE_32(4), (uint8_t)(source.width - 1), 0, 0,
        (uint8_t)(source.height - 1), 0, 0);
    put_raw(&file, plain.bytes + 12, plain.size - 12);
    PUT(&file, 'X', 'M', 'P', ' ', LITTLE_32(length));
    put_raw(&file, xmp, padded);
    return file;
}

message as_ppm(picture source) {
    const char *header = text("P6\n%zu %zu\n255\n", source.width, source.height);
    message file = {0};
    put_raw(&file, header, strlen(header));
    put_raw(&file, source.pixels, source.width * source.height * 3);
    return file;
}

message in_format(picture source, int index) {
    const message files[FORMAT_COUNT] = {as_jpeg(source, (jpeg_form){0}),
                                         as_jpeg(source, (jpeg_form){.progressive = true}),
                                         as_png(source, (png_form){0}),
                                         as_bmp(source),
                                         as_gif(source),
                                         as_webp(source, true),
                                         as_ppm(source)};
    return files[index];
}
