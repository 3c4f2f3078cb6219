/* The files that --save makes of an answer. */
#include <math.h>
#include <stdlib.h>

#include <stb_image_write.h>

#include "buffer.h"
#include "vision/vision.h"

enum {
    JPEG_QUALITY = 92,
    /* stb counts a picture's bytes in an int. */
    MAX_PIXELS = 1 << 28,
    RGB = 3,
    RGBA = 4
};

static void append_bytes(void *buffer, void *bytes, int count) {
    buffer_append(buffer, bytes, (size_t)count);
}

/* `like` gives the size. */
static bool add_picture(pictures *encoded, const char *ending, const minfer_image *like,
                        const uint8_t *pixels, size_t channels) {
    if (minfer_image_width(like) * minfer_image_height(like) > MAX_PIXELS)
        return FAIL("the picture is too large to save");
    const int width = (int)minfer_image_width(like), height = (int)minfer_image_height(like);
    byte_buffer buffer = {0};
    const bool ok = strcmp(ending, ".jpg") == 0
                        ? stbi_write_jpg_to_func(append_bytes, &buffer, width, height,
                                                 (int)channels, pixels, JPEG_QUALITY)
                        : stbi_write_png_to_func(append_bytes, &buffer, width, height,
                                                 (int)channels, pixels, 0);
    encoded->files[encoded->count++] = (encoded_file){ending, buffer.bytes, buffer.size};
    return (ok && buffer.bytes) || FAIL("out of memory");
}

static bool add_answer_image(pictures *encoded, const char *ending, const minfer_answer *answer) {
    const minfer_image *image = minfer_answer_image(answer);
    if (!image)
        return FAIL("out of memory");
    return add_picture(encoded, ending, image, minfer_image_pixels(image),
                       minfer_image_channels(image));
}

/* Also after a failure, the caller frees the tensor. */
static bool read_map(const minfer_answer *answer, tensor *map) {
    *map = (tensor){MINFER_FLOAT32,
                    2,
                    {(int64_t)minfer_answer_height(answer), (int64_t)minfer_answer_width(answer)}};
    return tensor_allocate(map) &&
           image_succeeded(minfer_answer_map(answer, map->owned, map->count));
}

/* The photo with the matte or the mask for its alpha, and a matte also by itself. */
static bool add_cutout(pictures *encoded, const minfer_image *original, const minfer_answer *answer,
                       bool is_matte) {
    tensor map;
    bool ok = read_map(answer, &map);
    uint8_t *alpha = allocate(map.count, 1), *rgba = allocate(map.count, RGBA);
    const uint8_t *rgb = minfer_image_pixels(original);
    for (size_t i = 0; ok && i < map.count; i++) {
        memcpy(rgba + i * RGBA, rgb + i * RGB, RGB);
        alpha[i] = rgba[i * RGBA + RGB] =
            (uint8_t)lroundf(((const float *)map.data)[i] * UINT8_MAX);
    }
    tensor_free(&map);
    ok = ok && (!is_matte || add_picture(encoded, ".matte.png", original, alpha, 1)) &&
         add_picture(encoded, ".cutout.png", original, rgba, RGBA);
    free(alpha);
    free(rgba);
    return ok;
}

static bool add_annotated(pictures *encoded, const minfer_recipe *recipe,
                          const minfer_answer *answer, const char *bytes, size_t size,
                          bool cuts_out_masks) {
    minfer_image *original;
    if (!image_succeeded(minfer_image_decode(recipe, bytes, size, &original)))
        return false;
    uint8_t *drawn = annotate(original, recipe, answer);
    const bool is_jpeg = strcmp(minfer_image_format(bytes, size), "JPEG") == 0;
    bool ok = add_picture(encoded, is_jpeg ? ".jpg" : ".png", original, drawn, RGB);
    free(drawn);
    const char *kind = minfer_answer_map_kind(answer);
    const bool is_matte = kind && strcmp(kind, "matte") == 0;
    if (ok && kind)
        ok = add_answer_image(encoded, ".mask.png", answer) &&
             (!(is_matte || cuts_out_masks) || add_cutout(encoded, original, answer, is_matte));
    minfer_image_free(original);
    return ok;
}

static tensor *add_numbers(pictures *encoded, const char *ending) {
    encoded->files[encoded->count] = (encoded_file){ending};
    return &encoded->files[encoded->count++].numbers;
}

bool pictures_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                     size_t size, bool cuts_out_masks, pictures *encoded) {
    bool ok = true;
    if (has_task(recipe, "image"))
        ok = add_answer_image(encoded, ".png", answer);
    else if (!has_task(recipe, "raw"))
        ok = add_annotated(encoded, recipe, answer, bytes, size, cuts_out_masks);
    const bool has_depth = minfer_answer_depth_range(answer) != NULL;
    if (ok && has_depth)
        ok = read_map(answer, add_numbers(encoded, ".npy"));
    if (!ok || !minfer_answer_embedding(answer))
        return ok;
    tensor *embedding = add_numbers(encoded, has_depth ? ".embedding.npy" : ".npy");
    *embedding = (tensor){MINFER_FLOAT32,
                          1,
                          {(int64_t)minfer_recipe_embedding_size(recipe)},
                          .data = minfer_answer_embedding(answer)};
    return tensor_measure(embedding);
}

void pictures_free(pictures *encoded) {
    for (size_t i = 0; i < encoded->count; i++) {
        free(encoded->files[i].bytes);
        tensor_free(&encoded->files[i].numbers);
    }
}
