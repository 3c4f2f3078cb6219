/* Elements of a tensor that is float32 or float64, for code that is the same for both. */
#ifndef MF_OPS_ENGINES_REALS_H
#define MF_OPS_ENGINES_REALS_H

#include "core/tensor.h"

#define MF_REALS (MF_TYPE(FLOAT32) | MF_TYPE(FLOAT64))

/* Two doubles, which every CPU with vectors has an instruction for. */
typedef double mf_pair __attribute__((vector_size(16), aligned(8), may_alias));

static inline double mf_real_at(const mf_tensor *tensor, size_t index) {
    return tensor->dtype == MINFER_FLOAT32 ? ((const float *)tensor->data)[index]
                                           : ((const double *)tensor->data)[index];
}

/* The tensor may be of any type. */
static inline bool mf_is_nan_at(const mf_tensor *tensor, size_t index) {
    return mf_dtype_in(tensor->dtype, MF_REALS) && __builtin_isnan(mf_real_at(tensor, index));
}

static inline void mf_set_real(const mf_tensor *tensor, size_t index, double value) {
    if (tensor->dtype == MINFER_FLOAT32)
        ((float *)tensor->data)[index] = (float)value;
    else
        ((double *)tensor->data)[index] = value;
}

#endif
