/* --save: encodes pictures, and gives them names that overwrite no input. */
#include <stdlib.h>
#include <string.h>

#include <stb_image_write.h>

#include "buffer.h"
#include "vision/vision.h"

enum {
    JPEG_QUALITY = 92,
    /* Leaves room for a number and the ending within the 255 bytes that file systems allow. */
    MAX_STEM_BYTES = 230,
    /* stb counts a picture's bytes in an int. */
    MAX_PIXELS = 1 << 28
};

/* ---- Encoding ---- */

static void append_bytes(void *buffer, void *bytes, int count) {
    buffer_append(buffer, bytes, (size_t)count);
}

/* `like` gives the size and the channels. */
static bool encode(const minfer_image *like, const uint8_t *pixels, const char *ending,
                   encoded_file *file) {
    if (minfer_image_width(like) * minfer_image_height(like) > MAX_PIXELS)
        return FAIL("the picture is too large to save");
    const int width = (int)minfer_image_width(like), height = (int)minfer_image_height(like);
    const int channels = (int)minfer_image_channels(like);
    byte_buffer buffer = {0};
    const bool encoded =
        strcmp(ending, ".jpg") == 0
            ? stbi_write_jpg_to_func(append_bytes, &buffer, width, height, channels, pixels,
                                     JPEG_QUALITY)
            : stbi_write_png_to_func(append_bytes, &buffer, width, height, channels, pixels, 0);
    *file = (encoded_file){ending, buffer.bytes, buffer.size};
    return (encoded && buffer.bytes) || FAIL("out of memory");
}

bool pictures_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                     size_t size, pictures *encoded) {
    const char *task = minfer_recipe_task(recipe);
    const minfer_image *given = minfer_answer_image(answer);
    if (strcmp(task, "image") == 0)
        return encode(given, minfer_image_pixels(given), ".png", &encoded->files[0]);

    minfer_image *original;
    if (!image_succeeded(minfer_image_decode(recipe, bytes, size, &original)))
        return false;
    uint8_t *drawn = annotate(original, answer, task);
    const bool is_jpeg = strcmp(minfer_image_format(bytes, size), "JPEG") == 0;
    const bool ok =
        encode(original, drawn, is_jpeg ? ".jpg" : ".png", &encoded->files[0]) &&
        (!given || encode(given, minfer_image_pixels(given), ".mask.png", &encoded->files[1]));
    free(drawn);
    minfer_image_free(original);
    return ok;
}

void pictures_free(pictures *encoded) {
    for (size_t i = 0; i < COUNT_OF(encoded->files); i++)
        free(encoded->files[i].bytes);
}

/* ---- Saving ---- */

bool output_folder_open(output_folder *saved, const char *folder, const photo_list *photos) {
    *saved = (output_folder){folder};
    file_set_add(&saved->protected_files, "/dev/stdin");
    for (size_t i = 0; i < photos->count; i++)
        file_set_add(&saved->protected_files, photos->items[i].path);
    return make_folder(folder);
}

void output_folder_close(output_folder *saved) {
    file_set_free(&saved->protected_files);
}

/* The photo's path below the folder that was passed, without its ending. */
static char *stem_of(const output_folder *saved, const photo *source) {
    const char *below = strcmp(source->path, "-") == 0 ? "stdin" : source->path + source->name_at;
    const char *name = file_name(below), *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    while (length > MAX_STEM_BYTES || (length > 0 && (name[length] & 0xC0) == 0x80))
        length--;
    char *kept = format_text("%.*s", (int)((size_t)(name - below) + length), below);
    char *stem = join_path(saved->folder, kept);
    free(kept);
    return stem;
}

static bool lies_in(const photo *source, const char *folder) {
    char *own = format_text("%.*s.", (int)(file_name(source->path) - source->path), source->path);
    const bool same = is_same_file(own, folder);
    free(own);
    return same;
}

/* The first of "cat", "cat-2" and so on under which all of the files are free to write. In the
 * photo's own folder, whatever is there may be another photo. */
static void choose_paths(const output_folder *saved, const char *stem, bool among_photos,
                         const pictures *encoded, text_list *paths) {
    for (size_t number = 1; paths->count == 0; number++) {
        bool taken = false;
        for (size_t i = 0; i < COUNT_OF(encoded->files) && encoded->files[i].bytes; i++) {
            const char *ending = encoded->files[i].ending;
            list_add(paths, number == 1 ? format_text("%s%s", stem, ending)
                                        : format_text("%s-%zu%s", stem, number, ending));
            taken |= file_set_has(&saved->protected_files, paths->items[i]) ||
                     (among_photos && is_file(paths->items[i]));
        }
        if (taken)
            list_free(paths);
    }
}

static bool write_encoded(FILE *file, const void *content) {
    const encoded_file *encoded = content;
    fwrite(encoded->bytes, 1, encoded->size, file);
    return true;
}

bool pictures_save(output_folder *saved, const pictures *encoded, result *shown) {
    char *stem = stem_of(saved, shown->source);
    char *folder = format_text("%.*s", (int)(file_name(stem) - stem), stem);
    text_list paths = {0};
    choose_paths(saved, stem, lies_in(shown->source, folder), encoded, &paths);
    bool ok = make_folder(folder);
    for (size_t i = 0; ok && i < paths.count; i++) {
        ok = write_file(paths.items[i], write_encoded, &encoded->files[i]);
        if (ok) {
            file_set_add(&saved->protected_files, paths.items[i]);
            list_add(&shown->saved, format_text("%s", paths.items[i]));
        }
    }
    list_free(&paths);
    free(folder);
    free(stem);
    return ok;
}
