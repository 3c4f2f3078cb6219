/* Files and folders. */
#include "files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <minfer_image.h>

#include "report.h"

void list_add(text_list *list, char *owned) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->items = reallocate(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = owned;
}

void list_free(text_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (text_list){0};
}

bool read_file(const char *path, char **bytes, size_t *size) {
    FILE *file = os_open(path, OS_READ);
    if (!file)
        return FAIL("cannot read %s: %s", path, strerror(errno));
    char *buffer = NULL;
    size_t used = 0;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        buffer = reallocate(buffer, capacity, 1);
        used += fread(buffer + used, 1, capacity - used, file);
        if (used < capacity)
            break;
    }
    bool ok = !ferror(file) || FAIL("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    if (!ok) {
        free(buffer);
        return false;
    }
    buffer[used] = '\0';
    *bytes = buffer;
    *size = used;
    return true;
}

bool is_folder(const char *path) {
    os_file_status status;
    return os_status(path, &status) && status.kind == OS_FOLDER;
}

bool is_file(const char *path) {
    os_file_status status;
    return os_status(path, &status) && status.kind == OS_REGULAR_FILE;
}

bool is_readable(const char *path) {
    FILE *file = os_open(path, OS_READ);
    return file && fclose(file) == 0;
}

bool starts_as_image(const char *path) {
    FILE *file = os_open(path, OS_READ);
    if (!file)
        return false;
    char start[64];
    const size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return minfer_image_format(start, size) != NULL;
}

bool is_same_file(const char *path, const char *other) {
    os_file_status one, two;
    return os_status(path, &one) && os_status(other, &two) && os_same_id(one.id, two.id);
}

/* Where a system has two separators, a path keeps to the one that it has. */
char *join_path(const char *folder, const char *name) {
    const char *used = strpbrk(folder, os_separators);
    return format_text("%s%.*s%s", folder, *file_name(folder) != '\0', used ? used : os_separators,
                       name);
}

const char *file_name(const char *path) {
    return os_file_name(path);
}

static void add_if_visible(const char *name, void *names) {
    if (name[0] != '.')
        list_add(names, format_text("%s", name));
}

static int in_natural_order(const void *one, const void *other) {
    return strverscmp(*(char *const *)one, *(char *const *)other);
}

/* As list_folder, but a failure only sets errno. */
static bool add_children(const char *folder, text_list *paths) {
    text_list names = {0};
    if (!os_list_folder(folder, add_if_visible, &names))
        return false;
    if (names.count > 0)
        qsort(names.items, names.count, sizeof *names.items, in_natural_order);
    for (size_t i = 0; i < names.count; i++)
        list_add(paths, join_path(folder, names.items[i]));
    list_free(&names);
    return true;
}

bool list_folder(const char *folder, text_list *paths) {
    return add_children(folder, paths) || FAIL("cannot read %s: %s", folder, strerror(errno));
}

/* A folder that the walk is in. The outermost level holds just the root. */
struct walk_level {
    walk_level *parent;
    os_file_id id;
    text_list paths;
    size_t visited;
};

static walk_level *enter_level(tree_walk *walk, os_file_id id) {
    walk_level *level = allocate(1, sizeof *level);
    *level = (walk_level){.parent = walk->level, .id = id};
    return walk->level = level;
}

static bool is_inside(const tree_walk *walk, os_file_id folder) {
    for (const walk_level *level = walk->level; level->parent; level = level->parent)
        if (os_same_id(level->id, folder))
            return true;
    return false;
}

/* False for what is left out: a cycle, or a pipe, which would block whoever reads it. */
static bool visit(tree_walk *walk, const char *path, walk_entry *entry) {
    *entry = (walk_entry){.path = path, .is_root = !walk->level->parent};
    os_file_status status;
    if (!os_status(path, &status)) {
        entry->error = errno;
        return true;
    }
    if (status.kind != OS_FOLDER)
        return status.kind == OS_REGULAR_FILE || entry->is_root;
    if (is_inside(walk, status.id))
        return false;
    entry->is_folder = add_children(path, &enter_level(walk, status.id)->paths);
    entry->error = entry->is_folder ? 0 : errno;
    return true;
}

tree_walk walk_start(const char *root) {
    tree_walk walk = {0};
    list_add(&enter_level(&walk, (os_file_id){0})->paths, format_text("%s", root));
    return walk;
}

bool walk_next(tree_walk *walk, walk_entry *entry) {
    for (walk_level *level; (level = walk->level);) {
        if (level->visited < level->paths.count) {
            if (visit(walk, level->paths.items[level->visited++], entry))
                return true;
        } else {
            walk->level = level->parent;
            list_free(&level->paths);
            free(level);
        }
    }
    return false;
}

void walk_skip(tree_walk *walk) {
    if (walk->level->visited == 0) /* a folder has just been entered */
        walk->level->visited = walk->level->paths.count;
}

bool make_folder(const char *path) {
    for (const char *end = path; (end = strpbrk(end, os_separators)); end++) {
        char *parent = format_text("%.*s", (int)(end - path), path);
        os_make_folder(parent); /* a failure here shows in the last step */
        free(parent);
    }
    int error = os_make_folder(path) ? 0 : errno;
    return is_folder(path) || FAIL("cannot make the folder %s: %s", path, strerror(error));
}

static bool write_and_close(FILE *file, const char *path, bool (*write)(FILE *, const void *),
                            const void *content) {
    if (!file)
        return FAIL("cannot write %s: %s", path, strerror(errno));
    bool ok = write(file, content);
    bool written = !ferror(file);
    written = fclose(file) == 0 && written;
    return ok && (written || FAIL("cannot write %s: %s", path, strerror(errno)));
}

bool write_file(const char *path, bool (*write)(FILE *, const void *), const void *content) {
    if (is_same_file(path, "/dev/stdout"))
        return write(stdout, content);
    os_file_status status;
    if (os_status(path, &status) && status.kind != OS_REGULAR_FILE)
        return write_and_close(os_open(path, OS_WRITE), path, write,
                               content); /* a pipe or a device */

    char *linked = os_real_path(path); /* a link stays, and its file is replaced */
    const char *target = linked ? linked : path;
    int folder_length = (int)(file_name(target) - target);
    char *partial = format_text("%.*s.minfer-%lu.part", folder_length, target, os_process_id());
    os_remove(partial); /* left by a process that was killed */
    bool ok = write_and_close(os_create_replacement(partial, target), path, write, content) &&
              (os_rename(partial, target) || FAIL("cannot write %s: %s", path, strerror(errno)));
    if (!ok)
        os_remove(partial);
    free(partial);
    free(linked);
    return ok;
}
