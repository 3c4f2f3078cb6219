/* What the sequence operators share. */
#ifndef MF_OPS_SEQUENCE_ITEMS_H
#define MF_OPS_SEQUENCE_ITEMS_H

#include "ops/op.h"

/* Fails unless input `index` is absent or of this kind. */
minfer_status mf_check_kind(const mf_step *step, size_t index, minfer_kind kind);
/* Makes output 0 a sequence, and gives its items' shapes for the infer hook to fill. */
minfer_status mf_new_sequence(mf_step *step, size_t length, mf_tensor **items);

#endif
