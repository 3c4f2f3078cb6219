/* A set of files, which knows each under any of its names and links. */
#ifndef CLI_FILE_SET_H
#define CLI_FILE_SET_H

#include <stdbool.h>
#include <stddef.h>

/* It starts zeroed. */
typedef struct file_set {
    struct file_slot *slots;
    size_t count, capacity;
} file_set;

/* Does nothing if there is no such file. */
void file_set_add(file_set *set, const char *path);
bool file_set_has(const file_set *set, const char *path);
void file_set_free(file_set *set);

#endif
