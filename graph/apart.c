/* Takes a plan's tensors out of the arena, where AddressSanitizer cannot tell one from the next. */
#include "graph/plan.h"

#include <stdlib.h>

bool mf_wants_tensors_apart(void) {
    return MF_SANITIZED && getenv("MINFER_TENSORS_APART") != NULL;
}

minfer_status mf_move_apart(mf_plan *plan) {
    for (mf_record *record = plan->records; record; record = record->next) {
        MF_TRY(mf_buffer_reserve(&record->apart, record->scratch.bytes, 0));
        record->step.shared = record->apart.data;
    }
    for (mf_place *place = plan->places; place; place = place->next) {
        if (place->home == MF_HOME_ARENA) {
            MF_TRY(mf_buffer_reserve(&place->apart, place->tenant.bytes, 0));
            place->tensor.data = place->apart.data;
        }
    }
    return MINFER_OK;
}

void mf_release_apart(mf_plan *plan) {
    if (!MF_SANITIZED)
        return;
    for (mf_record *record = plan->records; record; record = record->next)
        mf_buffer_release(&record->apart);
    for (mf_place *place = plan->places; place; place = place->next)
        mf_buffer_release(&place->apart);
}
