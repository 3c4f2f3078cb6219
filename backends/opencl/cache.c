/* Compiled programs on disk, one file for each. The file's name is a hash of the key, and it holds
 *
 *     the size of the key, the size of the binary, the binary's hash, the key, the binary
 *
 * A driver may crash on a damaged binary, so it sees only one whose key and hash both match. */
#include "backends/opencl/opencl.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_CAPACITY = 4096,
    MOST_BINARY_BYTES = 256 << 20,
};

typedef struct header {
    uint64_t key_size, binary_size, binary_hash;
} header;

/* FNV-1a. */
static uint64_t hash(const void *bytes, size_t size) {
    uint64_t result = 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        result = (result ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return result;
}

/* False if there is no cache. An empty MINFER_CACHE switches it off. */
static bool find_entry(const char *key, char path[PATH_CAPACITY]) {
    const char *chosen = getenv("MINFER_CACHE");
    char caches[PATH_CAPACITY];
    if (chosen ? *chosen == '\0' : !mf_cl_user_caches(caches, sizeof caches))
        return false;
    return snprintf(path, PATH_CAPACITY, "%s%s/opencl/%016" PRIx64, chosen ? chosen : caches,
                    chosen ? "" : "/minfer", hash(key, strlen(key))) < PATH_CAPACITY;
}

static unsigned char *read_entry(FILE *file, const char *key, size_t *size) {
    header head;
    const size_t key_size = strlen(key);
    if (fread(&head, sizeof head, 1, file) != 1 || head.key_size != key_size ||
        head.binary_size > MOST_BINARY_BYTES)
        return NULL;
    *size = (size_t)head.binary_size;
    unsigned char *bytes = malloc(mf_max(key_size, *size) + 1);
    if (bytes && fread(bytes, 1, key_size, file) == key_size && memcmp(bytes, key, key_size) == 0 &&
        fread(bytes, 1, *size, file) == *size && hash(bytes, *size) == head.binary_hash)
        return bytes;
    free(bytes);
    return NULL;
}

unsigned char *mf_cl_read_cache(const char *key, size_t *size) {
    char path[PATH_CAPACITY];
    FILE *file = find_entry(key, path) ? fopen(path, "rb") : NULL;
    if (!file)
        return NULL;
    unsigned char *binary = read_entry(file, key, size);
    fclose(file);
    return binary;
}

static void make_folders_above(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mf_cl_make_folder(path);
    }
}

/* It is written under a name of this call's own, so that nobody reads half an entry. */
void mf_cl_write_cache(const char *key, const unsigned char *binary, size_t size) {
    static atomic_uint written;
    char path[PATH_CAPACITY], partial[PATH_CAPACITY + 48];
    if (!find_entry(key, path))
        return;
    make_folders_above(path);
    snprintf(partial, sizeof partial, "%s.%lu-%u", path, mf_cl_process_id(),
             atomic_fetch_add(&written, 1));
    FILE *file = fopen(partial, "wb");
    if (!file)
        return;
    const header head = {strlen(key), size, hash(binary, size)};
    bool whole = fwrite(&head, sizeof head, 1, file) == 1 && fputs(key, file) >= 0 &&
                 fwrite(binary, 1, size, file) == size;
    whole &= fclose(file) == 0;
    remove(path); /* a damaged entry, which not every system's rename replaces */
    if (!whole || rename(partial, path) != 0)
        remove(partial);
}
