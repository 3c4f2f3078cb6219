/* Edits to sequences, in constant time at either end. */
#include "graph/sequence_store.h"

#include <string.h>

static bool has(const mf_buffer *buffer, const void *address) {
    return (uintptr_t)address - (uintptr_t)buffer->data < buffer->capacity;
}

mf_store *mf_store_of(mf_store *stores, const mf_tensor *value) {
    for (mf_store *store = stores; store; store = store->next)
        if (value->kind == MINFER_SEQUENCE ? value->dims[0] > 0 && has(&store->items, value->items)
                                           : has(&store->data, value->data))
            return store;
    return NULL;
}

void mf_hold_store(mf_store **held, mf_store *store) {
    if (*held)
        (*held)->references--;
    if (store)
        store->references++;
    *held = store;
}

/* Writes a tensor as the store's item `index`, with its elements from `start` on. */
static void put(mf_store *store, size_t index, size_t start, const mf_tensor *tensor) {
    mf_item *item = (mf_item *)store->items.data + index;
    mf_set_item(item, 0, tensor);
    item->start = start;
    if (mf_bytes(tensor) > 0 && !tensor->placeholder)
        memcpy((char *)store->data.data + start * mf_dtype_size(tensor->dtype), tensor->data,
               mf_bytes(tensor));
}

static void set_window(mf_tensor *sequence, const mf_store *store, size_t first, size_t length) {
    sequence->items = (const mf_item *)store->items.data + first;
    sequence->dims[0] = (int64_t)length;
    sequence->data =
        (char *)store->data.data + sequence->items->start * mf_dtype_size(sequence->dtype);
}

/* Takes these bytes of a buffer, if it has them without moving. */
static bool take_room(mf_buffer *buffer, size_t bytes) {
    return bytes <= buffer->capacity && mf_buffer_reserve(buffer, bytes, 0) == MINFER_OK;
}

static bool insert_in_place(mf_store *store, mf_tensor *sequence, const mf_sequence_edit *edit) {
    const size_t length = (size_t)sequence->dims[0], count = mf_count(edit->inserted);
    size_t first = (size_t)(sequence->items - (const mf_item *)store->items.data);
    const size_t start = sequence->items->start, end = start + mf_count(sequence);
    if (edit->position == length && first + length == store->used.end &&
        take_room(&store->items, (store->used.end + 1) * sizeof(mf_item)) &&
        take_room(&store->data, (end + count) * mf_dtype_size(sequence->dtype)))
        put(store, store->used.end++, end, edit->inserted);
    else if (edit->position == 0 && first == store->used.begin && first > 0 && start >= count)
        put(store, first = --store->used.begin, start - count, edit->inserted);
    else
        return false;
    set_window(sequence, store, first, length + 1);
    return true;
}

static minfer_status find_free_store(mf_store **link, mf_store **found) {
    while (*link && (*link)->references > 0)
        link = &(*link)->next;
    if (!*link)
        *link = mf_alloc_zeroed(1, sizeof(mf_store));
    MF_ALLOCATED(*link);
    *found = *link;
    return MINFER_OK;
}

/* After an insertion, the store has room for as much again at that end. */
static minfer_status copy_to_store(mf_store *store, mf_tensor *sequence,
                                   const mf_sequence_edit *edit) {
    const size_t old = (size_t)sequence->dims[0], added = edit->inserted != NULL;
    const size_t length = old + added - edit->erases;
    const size_t count = mf_count(sequence) + (added ? mf_count(edit->inserted) : 0);
    const size_t before = added && edit->position == 0 && old > 0, copies = 1 + added + before;
    MF_TRY(mf_buffer_reserve(&store->items, mf_times(copies * length, sizeof(mf_item)), 0));
    MF_TRY(mf_buffer_reserve(&store->data, mf_times(copies * count, mf_dtype_size(sequence->dtype)),
                             0));
    store->used = (mf_range){before * length, before * length + length};
    for (size_t i = 0, start = before * count; i < length; i++) {
        const size_t source = i < edit->position ? i : i + edit->erases - added;
        const mf_tensor item =
            added && i == edit->position ? *edit->inserted : mf_item_at(sequence, source);
        put(store, store->used.begin + i, start, &item);
        start += mf_count(&item);
    }
    set_window(sequence, store, store->used.begin, length);
    return MINFER_OK;
}

minfer_status mf_edit_sequence(mf_store **stores, mf_tensor *sequence,
                               const mf_sequence_edit *edit) {
    const size_t length = (size_t)sequence->dims[0];
    if (edit->erases && (edit->position == 0 || edit->position == length - 1)) {
        *sequence = mf_subsequence(sequence, edit->position == 0, length - 1);
        return MINFER_OK;
    }
    mf_store *store = mf_store_of(*stores, sequence);
    if (!store || !edit->inserted || !insert_in_place(store, sequence, edit)) {
        MF_TRY(find_free_store(stores, &store));
        MF_TRY(copy_to_store(store, sequence, edit));
    }
    sequence->placeholder |= edit->inserted && edit->inserted->placeholder;
    return MINFER_OK;
}
