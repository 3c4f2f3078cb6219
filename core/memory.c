/* Blocks, buffers and pools. */
#include "core/memory.h"

#include "core/os.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if MF_SANITIZED
#include <sanitizer/asan_interface.h>
#define MAPPED_FROM SIZE_MAX /* the sanitizer only watches the heap */
#define POOL_GAP 32          /* forbidden bytes between a pool's objects */
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define POOL_GAP 0
/* malloc would keep freed weights resident while their packed copies are made. */
#define MAPPED_FROM ((size_t)256 << 10)
#endif

enum {
    SMALLEST_CHUNK = 4096,
    /* Larger chunks waste more at a pool's end; smaller ones get fewer huge pages. */
    LARGEST_CHUNK = 32 << 20,
};

/* Lies in the cache line before each block. */
typedef struct header {
    void *start;
    size_t mapped; /* 0 for a block from the heap */
    mf_budget *budget;
    size_t bytes;
} header;

bool (*mf_allocation_hook)(size_t bytes);

static _Thread_local mf_budget *current_budget;
static _Thread_local size_t refused_total; /* what the budget would have had to be; 0 for none */

size_t mf_default_memory(void) {
    return mf_os_memory_limit("");
}

void mf_budget_enter(mf_budget *budget) {
    current_budget = budget;
    refused_total = 0;
}

minfer_status mf_budget_leave(minfer_status status) {
    if (status == MINFER_ERROR_MEMORY && current_budget && refused_total > 0)
        mf_error_set("%s; that makes %zu bytes, over the limit of %zu (option 'memory')",
                     minfer_last_error(), refused_total, current_budget->limit);
    current_budget = NULL;
    return status;
}

mf_budget *mf_budget_suspend(void) {
    mf_budget *budget = current_budget;
    current_budget = NULL;
    return budget;
}

bool mf_budget_was_exceeded(void) {
    return refused_total > 0;
}

static void refund(mf_budget *budget, size_t bytes) {
    if (budget)
        atomic_fetch_sub(&budget->used, bytes);
}

static bool charge(mf_budget *budget, size_t bytes) {
    const size_t total = budget ? atomic_fetch_add(&budget->used, bytes) + bytes : 0;
    if (!budget || total <= budget->limit)
        return true;
    refund(budget, bytes);
    refused_total = total;
    return false;
}

static char *map_block(size_t bytes, header *origin) {
    const size_t slack = bytes >= MF_HUGE_PAGE ? MF_HUGE_PAGE : 0;
    char *start = mf_os_map(bytes + slack);
    if (!start)
        return NULL;
    origin->start = start;
    origin->mapped = bytes + slack;
    if (slack == 0)
        return start;
    char *aligned = start + (MF_HUGE_PAGE - (uintptr_t)start % MF_HUGE_PAGE) % MF_HUGE_PAGE;
    mf_os_prefer_huge_pages(aligned, bytes / MF_HUGE_PAGE * MF_HUGE_PAGE);
    return aligned;
}

/* Not every system has an aligned allocation that free() takes. */
static char *take_from_heap(size_t bytes, header *origin) {
    char *start = origin->start = malloc(bytes + MF_CACHE_LINE);
    if (!start)
        return NULL;
    const size_t skipped = -(uintptr_t)start % MF_CACHE_LINE;
    ASAN_POISON_MEMORY_REGION(start + skipped + bytes, MF_CACHE_LINE - skipped);
    return start + skipped;
}

void *mf_alloc(size_t bytes) {
    if (bytes > MF_MAX_BYTES || (mf_allocation_hook && !mf_allocation_hook(bytes)))
        return NULL;
    header origin = {.budget = current_budget, .bytes = bytes};
    if (!charge(origin.budget, bytes))
        return NULL;
    char *block;
    if (bytes >= MAPPED_FROM)
        block = map_block(MF_CACHE_LINE + bytes, &origin);
    else
        block = take_from_heap(MF_CACHE_LINE + bytes, &origin);
    if (!block) {
        refund(origin.budget, bytes);
        return NULL;
    }
    memcpy(block, &origin, sizeof origin);
    ASAN_POISON_MEMORY_REGION(block, MF_CACHE_LINE);
    return block + MF_CACHE_LINE;
}

void *mf_alloc_zeroed(size_t count, size_t size) {
    const size_t bytes = mf_times(count, size);
    void *block = mf_alloc(bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

void mf_free(void *block) {
    if (!block)
        return;
    header origin;
    ASAN_UNPOISON_MEMORY_REGION((char *)block - MF_CACHE_LINE, MF_CACHE_LINE);
    memcpy(&origin, (char *)block - MF_CACHE_LINE, sizeof origin);
    refund(origin.budget, origin.bytes);
    if (origin.mapped)
        mf_os_unmap(origin.start, origin.mapped);
    else
        free(origin.start);
}

bool mf_move_to_budget(void *block, mf_budget *budget) {
    header *origin = (header *)((char *)block - MF_CACHE_LINE);
    ASAN_UNPOISON_MEMORY_REGION(origin, MF_CACHE_LINE);
    refund(origin->budget, origin->bytes);
    const bool fits = charge(budget, origin->bytes);
    origin->budget = fits ? budget : NULL;
    ASAN_POISON_MEMORY_REGION(origin, MF_CACHE_LINE);
    return fits;
}

/* Growing by half keeps a buffer that creeps up, like a decoder's cache, from moving often. It
 * stops short of the limit, which 32 bits can reach. */
static size_t grown(size_t capacity) {
    return mf_min(capacity + capacity / 2, MF_MAX_BYTES - MF_CACHE_LINE);
}

minfer_status mf_buffer_reserve(mf_buffer *buffer, size_t bytes, size_t keep) {
    if (buffer->data && bytes <= buffer->capacity) {
        buffer->recent = mf_max(buffer->recent, bytes);
        return MINFER_OK;
    }

    const size_t capacity = mf_max(bytes, grown(buffer->capacity));
    void *data = mf_alloc(capacity);
    if (!data)
        return MF_FAIL(MINFER_ERROR_MEMORY, "out of memory: %zu bytes are needed", bytes);
    if (buffer->data)
        memcpy(data, buffer->data, keep);
    mf_free(buffer->data);
    *buffer = (mf_buffer){data, capacity, bytes};
    return MINFER_OK;
}

void mf_buffer_trim(mf_buffer *buffer, size_t keep, size_t slack) {
    buffer->resident = mf_max(buffer->resident, buffer->recent);
    buffer->recent = 0;
    if (buffer->resident <= keep + slack)
        return;
    /* Up to the capacity, since one touched byte may have brought in a whole huge page. */
    mf_os_discard((char *)buffer->data + keep, buffer->capacity - keep);
    buffer->resident = keep;
}

void mf_buffer_release(mf_buffer *buffer) {
    mf_free(buffer->data);
    *buffer = (mf_buffer){0};
}

typedef struct mf_chunk {
    struct mf_chunk *next;
    size_t capacity, used;
    alignas(MF_CACHE_LINE) char bytes[];
} mf_chunk;

/* Moves on to a chunk with room for `bytes`: the next one, kept by a reset, or a new one. A new one
 * takes the place of one that is too small, so a pool whose objects keep growing holds no more than
 * a few times the largest of them. */
static bool advance(mf_pool *pool, size_t bytes) {
    mf_chunk **link = pool->current ? &pool->current->next : &pool->first;
    mf_chunk *outgrown = *link;
    if (!outgrown || outgrown->capacity < bytes) {
        size_t capacity = mf_max(bytes, mf_min(mf_max(pool->total, SMALLEST_CHUNK), LARGEST_CHUNK));
        if (outgrown) {
            capacity = mf_max(capacity, grown(outgrown->capacity));
            *link = outgrown->next;
            mf_free(outgrown);
        }
        mf_chunk *chunk = mf_alloc(sizeof *chunk + capacity);
        if (!chunk)
            return false;
        chunk->next = *link;
        chunk->capacity = capacity;
        chunk->used = 0;
        ASAN_POISON_MEMORY_REGION(chunk->bytes, capacity);
        *link = chunk;
    }
    pool->current = *link;
    return true;
}

static void *take(mf_pool *pool, size_t bytes, size_t alignment) {
    if (bytes > MF_MAX_BYTES)
        return NULL;
    size_t offset = pool->current ? (pool->current->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!pool->current || offset + bytes > pool->current->capacity) {
        if (!advance(pool, bytes))
            return NULL;
        offset = 0;
    }
    pool->current->used = offset + bytes + POOL_GAP;
    pool->total += bytes;
    ASAN_UNPOISON_MEMORY_REGION(pool->current->bytes + offset, bytes);
    return pool->current->bytes + offset;
}

void *mf_pool_alloc(mf_pool *pool, size_t count, size_t size) {
    const size_t bytes = mf_times(count, size);
    void *object = take(pool, bytes, alignof(max_align_t));
    return object ? memset(object, 0, bytes) : NULL;
}

void *mf_pool_block(mf_pool *pool, size_t bytes) {
    return take(pool, bytes, MF_CACHE_LINE);
}

void mf_pool_undo(mf_pool *pool, void *block, size_t bytes) {
    pool->current->used = (size_t)((char *)block - pool->current->bytes);
    pool->total -= bytes;
    ASAN_POISON_MEMORY_REGION(block, bytes);
}

void *mf_pool_copy(mf_pool *pool, const void *items, size_t count, size_t size) {
    const size_t bytes = mf_times(count, size);
    void *copy = take(pool, bytes, alignof(max_align_t));
    return copy && bytes > 0 ? memcpy(copy, items, bytes) : copy;
}

char *mf_pool_print(mf_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : take(pool, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void mf_pool_reset(mf_pool *pool) {
    for (mf_chunk *chunk = pool->first; chunk; chunk = chunk->next) {
        chunk->used = 0;
        ASAN_POISON_MEMORY_REGION(chunk->bytes, chunk->capacity);
    }
    *pool = (mf_pool){.first = pool->first};
}

size_t mf_pool_capacity(const mf_pool *pool) {
    size_t bytes = 0;
    for (const mf_chunk *chunk = pool->first; chunk; chunk = chunk->next)
        bytes += chunk->capacity;
    return bytes;
}

void mf_pool_trim(mf_pool *pool, size_t slack) {
    if (mf_pool_capacity(pool) <= pool->total + slack)
        return;
    for (mf_chunk *chunk = pool->first; chunk; chunk = chunk->next) {
        const size_t used = mf_min(chunk->used, chunk->capacity);
        mf_os_discard(chunk->bytes + used, chunk->capacity - used);
    }
}

void mf_pool_release(mf_pool *pool) {
    for (mf_chunk *chunk = pool->first, *next; chunk; chunk = next) {
        next = chunk->next;
        mf_free(chunk);
    }
    *pool = (mf_pool){0};
}
