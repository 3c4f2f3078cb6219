/* Allocation. All of the library's memory comes through here, aligned to a cache line. */
#ifndef MF_CORE_MEMORY_H
#define MF_CORE_MEMORY_H

#include "core/error.h"
#include "core/sizes.h"

/* Null on failure, and for more than MF_MAX_BYTES. Large blocks ask for huge pages, and go back to
 * the system as soon as they are freed. */
void *mf_alloc(size_t bytes) __attribute__((malloc));
void *mf_alloc_zeroed(size_t count, size_t size) __attribute__((malloc));
void mf_free(void *block);

/* For tests: called before each allocation, which fails if it returns false. */
extern bool (*mf_allocation_hook)(size_t bytes);

/* A block that only grows. It starts zeroed, as the empty buffer. */
typedef struct mf_buffer {
    void *data;
    size_t capacity;
} mf_buffer;

/* Makes room for `bytes`, keeping the first `keep` bytes. On failure the buffer is unchanged. */
minfer_status mf_buffer_reserve(mf_buffer *buffer, size_t bytes, size_t keep);
void mf_buffer_release(mf_buffer *buffer);

/* Objects that share a lifetime and are freed together. It starts zeroed, as the empty pool. */
typedef struct mf_pool {
    struct mf_chunk *first, *current;
    size_t used;  /* of the current chunk */
    size_t total; /* handed out since the last reset */
} mf_pool;

/* Zeroed and aligned for any type; null only on failure, even for no bytes. */
void *mf_pool_alloc(mf_pool *pool, size_t count, size_t size);
/* Uninitialised and aligned to a cache line. */
void *mf_pool_block(mf_pool *pool, size_t bytes);
void *mf_pool_copy(mf_pool *pool, const void *items, size_t count, size_t size);
char *mf_pool_print(mf_pool *pool, const char *format, ...) MF_PRINTF(2);
/* Forgets the objects and keeps the memory. */
void mf_pool_reset(mf_pool *pool);
void mf_pool_release(mf_pool *pool);

#define MF_POOL_NEW(pool, type, count) ((type *)mf_pool_alloc(pool, count, sizeof(type)))

#endif
