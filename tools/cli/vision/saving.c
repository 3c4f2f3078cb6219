/* --save and --output: gives a photo's files names that overwrite no input, and writes them. */
#include <stdlib.h>
#include <string.h>

#include "npy.h"
#include "outputs.h"
#include "vision/vision.h"

enum {
    MAX_STEM_BYTES = 230,
    /* Leaves room for a number within the 255 bytes that file systems allow. */
    MAX_NAME_BYTES = 245
};

bool output_folders_open(output_folders *saved, const photo_list *photos, const input_set *inputs) {
    if (!saved->pictures && !saved->tensors)
        return true;
    file_set_add(&saved->protected_files, "/dev/stdin");
    for (size_t i = 0; i < photos->count; i++)
        file_set_add(&saved->protected_files, photos->items[i].path);
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].path)
            file_set_add(&saved->protected_files, inputs->items[i].path);
    return (!saved->pictures || make_folder(saved->pictures)) &&
           (!saved->tensors || make_folder(saved->tensors));
}

void output_folders_close(output_folders *saved) {
    file_set_free(&saved->protected_files);
}

/* Files that share a folder and a stem. */
typedef struct file_group {
    const char *folder;
    const encoded_file *files;
    size_t count;
} file_group;

static size_t most_stem_bytes(const file_group *group) {
    size_t most = MAX_STEM_BYTES;
    for (size_t i = 0; i < group->count; i++)
        if (most + strlen(group->files[i].ending) > MAX_NAME_BYTES)
            most = MAX_NAME_BYTES - strlen(group->files[i].ending);
    return most;
}

/* The photo's path below the folder that was passed, without its ending. */
static char *stem_of(const file_group *group, const photo *source) {
    const char *below = strcmp(source->path, "-") == 0 ? "stdin" : source->path + source->name_at;
    const char *name = file_name(below), *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    while (length > most_stem_bytes(group) || (length > 0 && (name[length] & 0xC0) == 0x80))
        length--;
    char *kept = format_text("%.*s", (int)((size_t)(name - below) + length), below);
    if (source->frame > 0)
        append_text(&kept, "-%zu", source->frame);
    char *stem = join_path(group->folder, kept);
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
static void choose_paths(const output_folders *saved, const char *stem, bool among_photos,
                         const file_group *group, text_list *paths) {
    for (size_t number = 1; paths->count == 0; number++) {
        bool taken = false;
        for (size_t i = 0; i < group->count; i++) {
            const char *ending = group->files[i].ending;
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

static bool save_group(output_folders *saved, const file_group *group, result *shown) {
    if (group->count == 0)
        return true;
    char *stem = stem_of(group, shown->source);
    char *folder = format_text("%.*s", (int)(file_name(stem) - stem), stem);
    text_list paths = {0};
    choose_paths(saved, stem, lies_in(shown->source, folder), group, &paths);
    bool ok = make_folder(folder);
    for (size_t i = 0; ok && i < paths.count; i++) {
        const encoded_file *file = &group->files[i];
        ok = file->bytes ? write_file(paths.items[i], write_encoded, file)
                         : npy_save(paths.items[i], &file->numbers);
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

static bool save_outputs(output_folders *saved, result *shown) {
    output_files outputs = {0};
    for (size_t i = 0; minfer_output(shown->session, i); i++)
        output_files_add(&outputs, minfer_output(shown->session, i));
    text_list endings = {0};
    encoded_file *files = allocate(outputs.names.count, sizeof *files);
    for (size_t i = 0; i < outputs.names.count; i++) {
        list_add(&endings, format_text(".%s", outputs.names.items[i]));
        files[i] = (encoded_file){endings.items[i], .numbers = tensor_of(outputs.tensors[i])};
    }
    const bool ok = save_group(saved, &(file_group){saved->tensors, files, endings.count}, shown);
    free(files);
    list_free(&endings);
    output_files_free(&outputs);
    return ok;
}

bool result_save(output_folders *saved, const pictures *encoded, result *shown) {
    return save_group(saved, &(file_group){saved->pictures, encoded->files, encoded->count},
                      shown) &&
           (!saved->tensors || save_outputs(saved, shown));
}
