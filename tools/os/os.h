/* What the command line and the image library ask of the operating system. This folder has a file
 * for each system, and no other file of the tools asks which one it is on.
 *
 * Beyond this header they may use ISO C, POSIX threads, getopt_long and the string functions that
 * extensions.h lists, and `tools/test layers` holds them to that. Paths are UTF-8, and may have
 * forward slashes everywhere. "/dev/stdin" and "/dev/stdout" name those streams on every system. A
 * function that fails sets errno. */
#ifndef TOOLS_OS_H
#define TOOLS_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* ---- The process ---- */

/* The first call in main. The arguments become UTF-8, the standard streams binary, and a terminal
 * ready for UTF-8 and escape sequences. */
void os_start_program(int *argc, char ***argv);
unsigned long os_process_id(void);
/* The most bytes that have been resident at once; zero if that is not known. */
size_t os_peak_memory(void);
/* On a clock that never goes back. */
double os_seconds(void);

/* Whether a stream is a terminal that understands escape sequences. */
bool os_is_terminal(FILE *stream);
/* As fputs. A console of Windows needs it for text that is not ASCII. */
void os_write_text(FILE *stream, const char *text);

/* Null if memory runs out. Only os_free_aligned frees the block. */
void *os_allocate_aligned(size_t alignment, size_t bytes);
void os_free_aligned(void *block);

/* strtod with a decimal point, whatever the app's locale. */
double os_parse_number(const char *text, char **end);

/* ---- Files ---- */

/* The characters that separate the names in a path, the usual one first. */
extern const char os_separators[];
/* What follows the path's folder, or its drive. */
const char *os_file_name(const char *path);

typedef enum os_file_kind {
    OS_REGULAR_FILE,
    OS_FOLDER,
    OS_SPECIAL_FILE /* a pipe or a device */
} os_file_kind;

/* Holds for a file under any of its names and links. */
typedef struct os_file_id {
    uint64_t device, inode;
} os_file_id;

typedef struct os_file_status {
    os_file_kind kind;
    os_file_id id;
    uint64_t bytes;
} os_file_status;

static inline bool os_same_id(os_file_id one, os_file_id other) {
    return one.device == other.device && one.inode == other.inode;
}

/* Follows links. */
bool os_status(const char *path, os_file_status *status);
/* The absolute path with every link followed, for the caller to free; null on failure. */
char *os_real_path(const char *path);

typedef enum os_access {
    OS_READ,
    OS_WRITE
} os_access;

/* A binary stream, which child processes do not inherit. */
FILE *os_open(const char *path, os_access access);
/* A new file that is to replace another, if that exists, and so has its permissions before it has
 * any contents. */
FILE *os_create_replacement(const char *path, const char *replaced);
/* Replaces any file at `to`. */
bool os_rename(const char *from, const char *to);
bool os_remove(const char *path);
/* Its parent must exist. */
bool os_make_folder(const char *path);
/* Calls `visit` with each name in a folder, "." and ".." perhaps among them, in any order. */
bool os_list_folder(const char *path, void (*visit)(const char *name, void *context),
                    void *context);

#endif
