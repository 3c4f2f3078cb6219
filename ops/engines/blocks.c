/* Picks the kernel for a conversion. */
#include "ops/engines/blocks.h"

void mf_cast(const mf_kernels *kernels, minfer_dtype from_dtype, const void *from,
             minfer_dtype to_dtype, void *to, size_t count) {
    static const float one = 1, zero = 0;
    const bool is_signed = from_dtype == MINFER_INT8;
    const bool bytes = is_signed || from_dtype == MINFER_UINT8 || from_dtype == MINFER_BOOL;
    if (from_dtype == MINFER_FLOAT16 && to_dtype == MINFER_FLOAT32)
        kernels->elementwise.half_to_float(from, to, count);
    else if (from_dtype == MINFER_FLOAT32 && to_dtype == MINFER_FLOAT16)
        kernels->elementwise.float_to_half(from, to, count);
    else if (bytes && to_dtype == MINFER_FLOAT32)
        kernels->elementwise.dequantize(from, to, count,
                                        (mf_byte_scale){&one, &zero, .is_signed = is_signed});
    else
        mf_convert(from_dtype, from, to_dtype, to, count);
}
