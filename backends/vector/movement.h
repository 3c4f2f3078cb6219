/* Transposition, over vec.h. */

MF_INLINE void transpose_square(const char *in, size_t in_stride, char *out, size_t out_stride,
                                size_t rows, size_t columns) {
    vec square[VEC_LANES];
    MF_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        square[i] = i < rows ? vec_load_some(in + 4 * i * in_stride, columns) : vec_zero();
    vec_transpose(square);
    MF_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        if (i < columns)
            vec_store_some(out + 4 * i * out_stride, square[i], rows);
}

static void transpose32(const void *in, size_t in_stride, void *out, size_t out_stride, size_t rows,
                        size_t columns) {
    for (size_t row = 0; row < rows; row += VEC_LANES) {
        const size_t height = mf_min(rows - row, VEC_LANES);
        for (size_t column = 0; column < columns; column += VEC_LANES) {
            const size_t width = mf_min(columns - column, VEC_LANES);
            const char *from = (const char *)in + 4 * (row * in_stride + column);
            char *to = (char *)out + 4 * (column * out_stride + row);
            if (height == VEC_LANES && width == VEC_LANES)
                transpose_square(from, in_stride, to, out_stride, VEC_LANES, VEC_LANES);
            else
                transpose_square(from, in_stride, to, out_stride, height, width);
        }
    }
}

static void install_movement(mf_kernels *kernels) {
    kernels->movement.transpose32 = transpose32;
}
