/* Takes a microkernel's sums to float32 or int32 a row at a time, with nothing to set up for each
 * column. The steps, and so the bits, are those of the general epilogue (vector/finish.h). */

MF_INLINE void dequantize_rows(const mf_strip *strip, const mf_sums *sums, bool reals) {
    const mf_epilogue epilogue = strip->epilogue;
    const int32_t *offsets = epilogue.rescale->offsets + epilogue.first_column;
    const float *scales = reals ? epilogue.rescale->scales + epilogue.first_column : NULL;
    const mf_range rows = sums->rows;
    const size_t columns = strip->columns;
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint32_t *words = sums->words[row - rows.begin];
        float *c = (float *)((char *)strip->c + row * strip->c_stride);
        const float *addend =
            epilogue.addend
                ? (const float *)((const char *)epilogue.addend + row * epilogue.addend_stride)
                : NULL;
        for (size_t at = 0; at < columns; at += VEC_LANES) {
            const vec_u32 whole = (vec_u32)vec_load(words + at) + (vec_u32)vec_load(offsets + at);
            vec result =
                reals ? vec_mul(vec_from_integers(whole), vec_load(scales + at)) : (vec)whole;
            if (reals && epilogue.bias)
                result = vec_add(result, vec_load(epilogue.bias + at));
            if (reals && addend)
                result = vec_add(result, vec_load(addend + at));
            vec_store(c + at, result);
        }
    }
}

/* A strip that ends inside a vector is left to the general epilogue. */
static void dequantize(const mf_strip *strip, const mf_sums *sums) {
    if (strip->columns % VEC_LANES != 0)
        strip->kernels->gemm.finish(strip, sums);
    else if (strip->epilogue.rescale->dtype == MINFER_FLOAT32)
        dequantize_rows(strip, sums, true);
    else
        dequantize_rows(strip, sums, false);
}
