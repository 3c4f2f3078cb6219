/* The part of com.microsoft's Attention that follows its projection. */
#ifndef MF_OPS_MICROSOFT_ATTENTION_H
#define MF_OPS_MICROSOFT_ATTENTION_H

#include "ops/expand.h"

/* All but the first may be null. The past, like the present, has the keys and the values stacked.
 */
typedef struct mf_projected {
    mf_value *projection, *padding, *past, *score_bias;
} mf_projected;

/* Sets the expander's outputs: the result, and the present if it is wanted. */
void mf_attend_to_projected(mf_expander *expander, mf_projected given);

#endif
