/* Lists the photos that the operands name. */
#include <stdlib.h>
#include <string.h>

#include "vision/vision.h"

bool has_ending(const char *path, const char *const *endings, size_t count) {
    const char *dot = strrchr(file_name(path), '.');
    for (size_t i = 0; dot && i < count; i++)
        if (strcasecmp(dot, endings[i]) == 0)
            return true;
    return false;
}

/* A file that cannot be opened may be one, and is reported in its turn. */
static bool may_be_image(const char *path) {
    static const char *const endings[] = {".jpg",  ".jpeg", ".jfif", ".png",  ".bmp",  ".gif",
                                          ".webp", ".ppm",  ".pgm",  ".heic", ".heif", ".avif"};
    return has_ending(path, endings, COUNT_OF(endings)) || starts_as_image(path) ||
           !is_readable(path);
}

static bool is_stream(const char *path) {
    static const char *const endings[] = {".mjpeg", ".mjpg"};
    os_file_status status;
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
           has_ending(path, endings, COUNT_OF(endings)) ||
           (os_status(path, &status) && status.kind == OS_SPECIAL_FILE);
}

static void add_photo(photo_list *list, const char *path, size_t name_at) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->items = reallocate(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = (photo){format_text("%s", path), name_at, is_stream(path)};
}

bool photos_add(photo_list *list, char *root) {
    if (!is_folder(root)) {
        add_photo(list, root, (size_t)(file_name(root) - root));
        return true;
    }
    const size_t before = list->count;
    size_t others = 0;
    char *first_other = NULL;
    bool ok = true;
    tree_walk walk = walk_start(root);
    for (walk_entry entry; walk_next(&walk, &entry);) {
        if (entry.error) {
            note("cannot read %s: %s", entry.path, strerror(entry.error));
            ok = false;
        } else if (!entry.is_folder && may_be_image(entry.path)) {
            add_photo(list, entry.path,
                      strlen(root) + strspn(entry.path + strlen(root), os_separators));
        } else if (!entry.is_folder && others++ == 0) {
            first_other = format_text("%s", entry.path);
        }
    }
    if (others == 1)
        note("passed over %s, which is not an image", first_other);
    else if (others > 1)
        note("passed over %zu files that are not images, such as %s", others, first_other);
    free(first_other);
    if (ok && list->count == before)
        note("there are no images in %s", root);
    return ok && list->count > before;
}

void photos_free(photo_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
}

bool photo_read(const photo *source, char **bytes, size_t *size) {
    const char *path = strcmp(source->path, "-") == 0 ? "/dev/stdin" : source->path;
    /* A video is told from its start, as it may not fit in memory. */
    char start[1024];
    FILE *file = is_file(source->path) ? os_open(path, OS_READ) : NULL;
    const size_t count = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return check_not_video(source->path, start, count) && read_file(path, bytes, size);
}

char *photo_name(const photo *source) {
    return source->frame ? format_text("%s, frame %zu", source->path, source->frame)
                         : format_text("%s", source->path);
}
