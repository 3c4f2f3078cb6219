/* Memory for sequences that grow, or that outlive the plan that made them.
 *
 * A sequence is a window on a store, as a slice is on an array:
 *
 *     items  [ room | a | b | c | d | room ]      the store has handed out a to d
 *                   '-----------'                 a sequence of three
 *                       '-----------'             another, which may grow into the room after d
 *
 * What has been handed out never changes, so sequences share a store freely. Removing an item from
 * either end only narrows the window, and adding one writes into the room there, if the window
 * reaches it. Any other edit copies the sequence to another store, with room to spare. */
#ifndef MF_GRAPH_SEQUENCE_STORE_H
#define MF_GRAPH_SEQUENCE_STORE_H

#include "ops/driver.h"

typedef struct mf_store {
    mf_buffer items, data; /* an item's `start` counts from the start of `data` */
    mf_range used;         /* of the items */
    size_t references;     /* the slots whose values lie here. With none, the store is free. */
    struct mf_store *next;
} mf_store;

/* The store that has a sequence's items or a tensor's data, or null. */
mf_store *mf_store_of(mf_store *stores, const mf_tensor *value);
/* Lets go of the store that `held` points to, and holds another. Either may be null. */
void mf_hold_store(mf_store **held, mf_store *store);

/* Replaces the sequence with an edited one. An edit that changes nothing copies it to a store. The
 * caller must hold the result's store before the next edit. */
minfer_status mf_edit_sequence(mf_store **stores, mf_tensor *sequence,
                               const mf_sequence_edit *edit);

#endif
