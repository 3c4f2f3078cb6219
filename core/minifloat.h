/* The floating types of 16 bits and fewer, to and from double, which holds each of them exactly. */
#ifndef MF_CORE_MINIFLOAT_H
#define MF_CORE_MINIFLOAT_H

#include "core/convert.h"

void mf_minifloat_decode(minfer_dtype dtype, const void *codes, double *values, size_t count);
/* Rounds to the nearest, ties to even. */
void mf_minifloat_encode(mf_cast_rules rules, minfer_dtype dtype, const double *values, void *codes,
                         size_t count);

#endif
