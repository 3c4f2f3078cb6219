/* A hash table of files' identities, with linear probing. It is never more than half full. */
#include "file_set.h"

#include <stdlib.h>

#include "os.h"
#include "text.h"

typedef struct file_slot {
    os_file_id id;
    bool taken;
} file_slot;

/* The slot that has the file, or else the one where it belongs. */
static file_slot *find_slot(const file_set *set, os_file_id id) {
    size_t at = (size_t)((id.inode ^ id.device) * 0x9E3779B97F4A7C15U >> 32) % set->capacity;
    while (set->slots[at].taken && !os_same_id(set->slots[at].id, id))
        at = (at + 1) % set->capacity;
    return &set->slots[at];
}

static void grow(file_set *set) {
    file_set old = *set;
    set->capacity = 2 * old.capacity + 16;
    set->slots = allocate(set->capacity, sizeof *set->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].taken)
            *find_slot(set, old.slots[i].id) = old.slots[i];
    file_set_free(&old);
}

void file_set_add(file_set *set, const char *path) {
    os_file_status status;
    if (!os_status(path, &status))
        return;
    if (2 * set->count >= set->capacity)
        grow(set);
    file_slot *slot = find_slot(set, status.id);
    set->count += !slot->taken;
    *slot = (file_slot){status.id, true};
}

bool file_set_has(const file_set *set, const char *path) {
    os_file_status status;
    return set->count > 0 && os_status(path, &status) && find_slot(set, status.id)->taken;
}

void file_set_free(file_set *set) {
    free(set->slots);
}
