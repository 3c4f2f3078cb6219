/* Conversion between any two element types, in portable code. */
#ifndef MF_CORE_CONVERT_H
#define MF_CORE_CONVERT_H

#include "core/dtype.h"

/* Converts as ONNX's Cast does by default. Neither buffer needs any alignment. */
void mf_convert(minfer_dtype from_dtype, const void *from, minfer_dtype to_dtype, void *to,
                size_t count);

#endif
