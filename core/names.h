/* A hash table from names to objects. It borrows the names and lives in a pool. */
#ifndef MF_CORE_NAMES_H
#define MF_CORE_NAMES_H

#include "core/memory.h"

/* FNV-1a. */
uint64_t mf_hash(const void *bytes, size_t size);

/* Starts as {.pool = pool}. */
typedef struct mf_names {
    mf_pool *pool;
    struct mf_name_slot *slots;
    size_t capacity, count;
} mf_names;

/* Null for a name that is not there. */
void *mf_names_get(const mf_names *names, const char *name);
/* Adds the name, or replaces its object. */
minfer_status mf_names_put(mf_names *names, const char *name, void *object);

#endif
