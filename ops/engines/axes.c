/* Checks lists of axes. */
#include "ops/engines/axes.h"

minfer_status mf_resolve_axis_list(const mf_step *step, int rank, mf_int_list *axes) {
    unsigned seen = 0;
    for (size_t i = 0; i < axes->count; i++) {
        int axis;
        MF_TRY(mf_resolve_axis(step, axes->values[i], rank, &axis));
        MF_REQUIRE((seen >> axis & 1) == 0, "axis %" PRId64 " is named twice", axes->values[i]);
        seen |= 1U << axis;
        axes->values[i] = axis;
    }
    return MINFER_OK;
}

minfer_status mf_read_axis_list(const mf_step *step, size_t index, mf_ints attribute, size_t absent,
                                mf_int_list *axes) {
    MF_TRY(mf_read_list(step, index, attribute, axes));
    if (axes->count == 0 && !mf_step_input(step, index)) {
        axes->count = mf_min(absent, MF_COUNT_OF(axes->values));
        for (size_t i = 0; i < axes->count; i++)
            axes->values[i] = (int64_t)i;
    }
    return mf_resolve_axis_list(step, step->in[0]->rank, axes);
}
