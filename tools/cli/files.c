/* Files and folders. */
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    FILE *file = fopen(path, "rb");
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
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool starts_as_image(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    char start[64];
    const size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return minfer_image_format(start, size) != NULL;
}

bool is_same_file(const char *path, const char *other) {
    struct stat one, two;
    return stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

char *join_path(const char *folder, const char *name) {
    size_t length = strlen(folder);
    return format_text("%s%s%s", folder, length == 0 || folder[length - 1] == '/' ? "" : "/", name);
}

const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

bool list_folder(const char *folder, text_list *paths) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return FAIL("cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        list_add(paths, join_path(folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

static int by_name(const FTSENT **one, const FTSENT **other) {
    return strverscmp((*one)->fts_name, (*other)->fts_name);
}

tree_walk walk_start(char *root) {
    return (tree_walk){.tree = fts_open((char *[]){root, NULL}, FTS_LOGICAL, by_name)};
}

bool walk_next(tree_walk *walk, walk_entry *entry) {
    if (!walk->tree)
        return false;
    for (FTSENT *at; (at = walk->current = fts_read(walk->tree));) {
        bool is_root = at->fts_level == FTS_ROOTLEVEL;
        if (!is_root && at->fts_name[0] == '.') {
            walk_skip(walk);
        } else if (at->fts_info != FTS_DP && at->fts_info != FTS_DC &&
                   (is_root || at->fts_info != FTS_DEFAULT)) { /* a pipe would block the walk */
            *entry = (walk_entry){.path = at->fts_path,
                                  .is_root = is_root,
                                  .is_folder = at->fts_info == FTS_D,
                                  .error = at->fts_info == FTS_SLNONE ? ENOENT : at->fts_errno};
            return true;
        }
    }
    fts_close(walk->tree);
    return false;
}

void walk_skip(tree_walk *walk) {
    fts_set(walk->tree, walk->current, FTS_SKIP);
}

bool make_folder(const char *path) {
    char *parent = format_text("%s", path);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* a failure here shows in the last step */
        *slash = '/';
    }
    free(parent);
    int error = mkdir(path, 0777) == 0 ? 0 : errno;
    return is_folder(path) || FAIL("cannot make the folder %s: %s", path, strerror(error));
}

/* A new file that is to replace another, if that exists, and so has its permissions before it has
 * any contents. Only root can keep another's ownership. Where the group cannot be kept
 * either, the new one gets only what everybody has. */
static FILE *create_replacement(const char *path, const char *replaced) {
    struct stat old;
    if (stat(replaced, &old) != 0)
        return fopen(path, "wbx");
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        return NULL;
    const bool same_group =
        fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, (uid_t)-1, old.st_gid) == 0;
    const mode_t as_others = (old.st_mode & 0707) | (old.st_mode & 07) << 3;
    fchmod(file, same_group ? old.st_mode & 0777 : as_others); /* FAT, for one, has none */
    return fdopen(file, "wb");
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
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_and_close(fopen(path, "wb"), path, write, content); /* a pipe or a device */

    char *linked = realpath(path, NULL); /* a link stays, and its file is replaced */
    const char *target = linked ? linked : path;
    int folder_length = (int)(file_name(target) - target);
    char *partial = format_text("%.*s.minfer-%ld.part", folder_length, target, (long)getpid());
    unlink(partial); /* left by a process that was killed */
    bool ok = write_and_close(create_replacement(partial, target), path, write, content) &&
              (rename(partial, target) == 0 || FAIL("cannot write %s: %s", path, strerror(errno)));
    if (!ok)
        unlink(partial);
    free(partial);
    free(linked);
    return ok;
}
