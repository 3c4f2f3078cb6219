/* Files and folders. Failures name the path. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A list that owns its strings. */
typedef struct text_list {
    char **items;
    size_t count, capacity;
} text_list;
void list_add(text_list *list, char *owned);
void list_free(text_list *list);

/* The whole file with a zero byte after it, for the caller to free. Pipes work too. */
bool read_file(const char *path, char **bytes, size_t *size);
bool is_folder(const char *path);
bool is_file(const char *path);
bool is_readable(const char *path);
/* By its first bytes; false if it cannot be read. */
bool starts_as_image(const char *path);
bool is_same_file(const char *path, const char *other);
char *join_path(const char *folder, const char *name);
/* What follows the folder. */
const char *file_name(const char *path);
/* Adds the paths in a folder, hidden ones aside, in natural order: "2" before "10". */
bool list_folder(const char *folder, text_list *paths);

/* Visits a file, or a folder and all under it but hidden entries, in natural order. Links are
 * followed, and cycles left out. */
typedef struct walk_level walk_level;
typedef struct tree_walk {
    walk_level *level;
} tree_walk;

typedef struct walk_entry {
    const char *path; /* holds until the next step */
    bool is_root, is_folder;
    int error; /* an errno, for what cannot be read */
} walk_entry;

tree_walk walk_start(const char *root);
/* False at the end, which frees the walk. */
bool walk_next(tree_walk *walk, walk_entry *entry);
/* Leaves out what lies under the folder just visited. */
void walk_skip(tree_walk *walk);

/* Makes a folder and its parents, unless they exist. */
bool make_folder(const char *path);

/* Writes a file that appears whole or not at all, with the permissions of any that it replaces.
 * `write` need not test its writes; it returns false after recording a failure of its own. */
bool write_file(const char *path, bool (*write)(FILE *, const void *), const void *content);

#endif
