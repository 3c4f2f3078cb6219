/* The part of os.h that Linux, Android and macOS share. */
#include "os.h"

#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#if __has_include(<xlocale.h>) /* where macOS has newlocale */
#include <xlocale.h>
#endif

void os_start_program(int *argc, char ***argv) {
    (void)argc, (void)argv;
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
}

unsigned long os_process_id(void) {
    return (unsigned long)getpid();
}

double os_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

bool os_is_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void os_write_text(FILE *stream, const char *text) {
    fputs(text, stream);
}

void *os_allocate_aligned(size_t alignment, size_t bytes) {
    void *block;
    return posix_memalign(&block, alignment, bytes ? bytes : 1) == 0 ? block : NULL;
}

void os_free_aligned(void *block) {
    free(block);
}

double os_parse_number(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t callers = uselocale(plain); /* of this thread only */
    const double number = strtod(text, end);
    uselocale(callers);
    if (plain)
        freelocale(plain);
    return number;
}

/* ---- Files ---- */

const char os_separators[] = "/";

const char *os_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool os_status(const char *path, os_file_status *status) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    *status = (os_file_status){.kind = S_ISREG(facts.st_mode)   ? OS_REGULAR_FILE
                                       : S_ISDIR(facts.st_mode) ? OS_FOLDER
                                                                : OS_SPECIAL_FILE,
                               .id = {(uint64_t)facts.st_dev, facts.st_ino},
                               .bytes = (uint64_t)facts.st_size};
    return true;
}

char *os_real_path(const char *path) {
    return realpath(path, NULL);
}

FILE *os_open(const char *path, os_access access) {
    return fopen(path, access == OS_READ ? "rbe" : "wbe");
}

/* Only root can keep another's ownership. Where the group cannot be kept either, the new one gets
 * only what everybody has. */
FILE *os_create_replacement(const char *path, const char *replaced) {
    struct stat old;
    if (stat(replaced, &old) != 0)
        return fopen(path, "wbxe");
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    const bool same_group =
        fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, (uid_t)-1, old.st_gid) == 0;
    const mode_t as_others = (old.st_mode & 0707) | (old.st_mode & 07) << 3;
    fchmod(file, same_group ? old.st_mode & 0777 : as_others); /* FAT, for one, has none */
    return fdopen(file, "wb");
}

bool os_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool os_remove(const char *path) {
    return unlink(path) == 0;
}

bool os_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

bool os_list_folder(const char *path, void (*visit)(const char *name, void *context),
                    void *context) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        visit(entry->d_name, context);
    closedir(folder);
    return true;
}
