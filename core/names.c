/* Open addressing with linear probing, at most half full. */
#include "core/names.h"

#include <string.h>

typedef struct mf_name_slot {
    const char *name;
    void *object;
} mf_name_slot;

uint64_t mf_hash(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* The name's slot, or the empty one where it belongs. */
static mf_name_slot *find(const mf_names *names, const char *name) {
    const uint64_t hash = mf_hash(name, strlen(name));
    for (size_t i = (size_t)(hash ^ hash >> 32);; i++) {
        mf_name_slot *slot = &names->slots[i & (names->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0)
            return slot;
    }
}

void *mf_names_get(const mf_names *names, const char *name) {
    return names->count > 0 ? find(names, name)->object : NULL;
}

static minfer_status grow(mf_names *names) {
    mf_names larger = *names;
    larger.capacity = mf_max(16, 2 * names->capacity);
    larger.slots = MF_POOL_NEW(names->pool, mf_name_slot, larger.capacity);
    MF_ALLOCATED(larger.slots);
    for (size_t i = 0; i < names->capacity; i++)
        if (names->slots[i].name)
            *find(&larger, names->slots[i].name) = names->slots[i];
    *names = larger;
    return MINFER_OK;
}

minfer_status mf_names_put(mf_names *names, const char *name, void *object) {
    if (2 * (names->count + 1) > names->capacity)
        MF_TRY(grow(names));
    mf_name_slot *slot = find(names, name);
    names->count += slot->name == NULL;
    *slot = (mf_name_slot){name, object};
    return MINFER_OK;
}
