/* Transposition, strided copies and picking by index, over vec.h. */
#include <string.h>

enum {
    /* From this size on, memcpy makes up for its call. */
    LONG_UNIT = 1024,
    /* Transposing this many rows together writes whole cache lines. */
    LINE_ROWS = MF_CACHE_LINE / 4
};

/* ---- Transposition ---- */

/* Transposes rows x columns elements. It reads `loaded` lanes of each row and writes `stored` lanes
 * of each column, which may be more than it needs where the caller owns that memory. */
MF_INLINE void transpose_square(const char *in, size_t in_stride, char *out, size_t out_stride,
                                size_t rows, size_t columns, size_t loaded, size_t stored) {
    vec square[VEC_LANES];
    MF_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        square[i] = i < rows ? vec_load_some(in + 4 * i * in_stride, loaded) : vec_zero();
    vec_transpose(square);
    MF_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        if (i < columns)
            vec_store_some(out + 4 * i * out_stride, square[i], stored);
}

/* Fewer rows than lanes, into a dense output, as when an image's channels go last. Each whole
 * vector that is stored runs over into the next column, which is stored afterwards. Gives the
 * columns that it has done. */
MF_INLINE size_t interleave(const char *in, size_t in_stride, char *out, size_t rows,
                            size_t columns) {
    size_t column = 0;
    for (; (column + VEC_LANES - 1) * rows + VEC_LANES <= columns * rows; column += VEC_LANES)
        transpose_square(in + 4 * column, in_stride, out + 4 * column * rows, rows, rows, VEC_LANES,
                         VEC_LANES, VEC_LANES);
    return column;
}

/* Four elements, for the shuffles that every instruction set has. */
typedef uint32_t quad __attribute__((vector_size(16), aligned(1), may_alias));

static size_t interleave_pair(const char *in, size_t in_stride, char *out, size_t columns) {
    size_t column = 0;
    for (; column + 4 <= columns; column += 4) {
        const quad a = *(const quad *)(in + 4 * column);
        const quad b = *(const quad *)(in + 4 * (in_stride + column));
        *(quad *)(out + 8 * column) = __builtin_shufflevector(a, b, 0, 4, 1, 5);
        *(quad *)(out + 8 * column + 16) = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    }
    return column;
}

/* Loads `rows` quads and stores `columns` quads, both whole. */
MF_INLINE void transpose_quads(const char *in, size_t in_stride, char *out, size_t out_stride,
                               size_t rows, size_t columns) {
    quad q[4];
    MF_UNROLL
    for (size_t i = 0; i < 4; i++)
        q[i] = *(const quad *)(in + 4 * mf_min(i, rows - 1) * in_stride);
    const quad low = __builtin_shufflevector(q[0], q[1], 0, 4, 1, 5);
    const quad high = __builtin_shufflevector(q[0], q[1], 2, 6, 3, 7);
    const quad next_low = __builtin_shufflevector(q[2], q[3], 0, 4, 1, 5);
    const quad next_high = __builtin_shufflevector(q[2], q[3], 2, 6, 3, 7);
    q[0] = __builtin_shufflevector(low, next_low, 0, 1, 4, 5);
    q[1] = __builtin_shufflevector(low, next_low, 2, 3, 6, 7);
    q[2] = __builtin_shufflevector(high, next_high, 0, 1, 4, 5);
    q[3] = __builtin_shufflevector(high, next_high, 2, 3, 6, 7);
    MF_UNROLL
    for (size_t i = 0; i < 4; i++)
        if (i < columns)
            *(quad *)(out + 4 * i * out_stride) = q[i];
}

/* `interleave` for three or four rows, with far fewer shuffles. */
static size_t interleave_few(const char *in, size_t in_stride, char *out, size_t rows,
                             size_t columns) {
    size_t column = 0;
    for (; column + 4 < columns; column += 4)
        transpose_quads(in + 4 * column, in_stride, out + 4 * column * rows, rows, rows, 4);
    return column;
}

/* The reverse, for a dense input of two to four columns. A load may run over into the next row.
 * Gives the rows that it has done. */
static size_t separate_few(const char *in, char *out, size_t out_stride, size_t rows,
                           size_t columns) {
    size_t row = 0;
    for (; row + 4 < rows; row += 4)
        transpose_quads(in + 4 * row * columns, columns, out + 4 * row, out_stride, 4, columns);
    return row;
}

static void transpose_squares(const char *in, size_t in_stride, char *out, size_t out_stride,
                              size_t rows, size_t columns) {
    for (size_t first_row = 0; first_row < rows; first_row += LINE_ROWS) {
        const size_t end_row = mf_min(first_row + LINE_ROWS, rows);
        for (size_t column = 0; column < columns; column += VEC_LANES) {
            const size_t width = mf_min(columns - column, VEC_LANES);
            for (size_t row = first_row; row < end_row; row += VEC_LANES) {
                const size_t height = mf_min(rows - row, VEC_LANES);
                const char *from = in + 4 * (row * in_stride + column);
                char *to = out + 4 * (column * out_stride + row);
                if (height == VEC_LANES && width == VEC_LANES)
                    transpose_square(from, in_stride, to, out_stride, VEC_LANES, VEC_LANES,
                                     VEC_LANES, VEC_LANES);
                else
                    transpose_square(from, in_stride, to, out_stride, height, width, width, height);
            }
        }
    }
}

static void transpose32(const void *in, size_t in_stride, void *out, size_t out_stride, size_t rows,
                        size_t columns) {
    if ((rows == 1 && out_stride == 1) || (columns == 1 && in_stride == 1)) {
        memcpy(out, in, 4 * rows * columns);
        return;
    }
    size_t top = 0, left = 0; /* of what remains */
    if (in_stride == columns && columns <= 4 && columns > 1 && rows > 4)
        top = separate_few(in, out, out_stride, rows, columns);
    else if (out_stride == rows && rows > 1 && rows < VEC_LANES)
        left = rows == 2   ? interleave_pair(in, in_stride, out, columns)
               : rows <= 4 ? interleave_few(in, in_stride, out, rows, columns)
                           : interleave(in, in_stride, out, rows, columns);
    transpose_squares((const char *)in + 4 * (top * in_stride + left), in_stride,
                      (char *)out + 4 * (left * out_stride + top), out_stride, rows - top,
                      columns - left);
}

/* ---- Units of any size ---- */

/* Copies a unit in chunks of a constant size, the last of which may overlap the one before. A chunk
 * of zero stands for memcpy. */
MF_INLINE void move_unit(const char *in, char *out, size_t unit, size_t chunk) {
    if (chunk == 0) {
        memcpy(out, in, unit);
    } else if (chunk == VEC_BYTES) {
        for (size_t at = 0; at + chunk < unit; at += chunk)
            vec_store(out + at, vec_load(in + at));
        vec_store(out + unit - chunk, vec_load(in + unit - chunk));
    } else {
        for (size_t at = 0; at + chunk < unit; at += chunk)
            memcpy(out + at, in + at, chunk);
        memcpy(out + unit - chunk, in + unit - chunk, chunk);
    }
}

/* Calls `body` with the arguments, the unit and the chunk that suits it, as constants. */
#define BY_UNIT(body, unit, ...)                                                                   \
    ((unit) == 4           ? body(__VA_ARGS__, 4, 4)                                               \
     : (unit) == 8         ? body(__VA_ARGS__, 8, 8)                                               \
     : (unit) == 2         ? body(__VA_ARGS__, 2, 2)                                               \
     : (unit) == 1         ? body(__VA_ARGS__, 1, 1)                                               \
     : (unit) == 16        ? body(__VA_ARGS__, 16, 16)                                             \
     : (unit) >= LONG_UNIT ? body(__VA_ARGS__, unit, 0)                                            \
     : (unit) >= VEC_BYTES ? body(__VA_ARGS__, unit, VEC_BYTES)                                    \
     : (unit) >= 16        ? body(__VA_ARGS__, unit, 16)                                           \
     : (unit) >= 8         ? body(__VA_ARGS__, unit, 8)                                            \
                           : body(__VA_ARGS__, unit, 2))

MF_INLINE void copy_grid(const char *in, char *out, mf_copy_axis rows, mf_copy_axis columns,
                         size_t unit, size_t chunk) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.count; row++) {
        const char *from = in + row * rows.in;
        char *to = out + row * rows.out;
        for (ptrdiff_t column = 0; column < (ptrdiff_t)columns.count; column++)
            move_unit(from + column * columns.in, to + column * columns.out, unit, chunk);
    }
}

/* Repeats a unit of one, two or four bytes over at least a vector's bytes. */
static void repeat_unit(const char *in, char *out, size_t unit, size_t bytes) {
    uint16_t half;
    uint32_t word;
    if (unit == 4) {
        memcpy(&word, in, 4);
    } else if (unit == 2) {
        memcpy(&half, in, 2);
        word = half * 0x10001U;
    } else {
        word = (uint8_t)*in * 0x1010101U;
    }
    float bits;
    memcpy(&bits, &word, 4);
    const vec pattern = vec_set(bits);
    for (size_t at = 0; at + VEC_BYTES < bytes; at += VEC_BYTES)
        vec_store(out + at, pattern);
    vec_store(out + bytes - VEC_BYTES, pattern);
}

/* Every other element of four bytes. The second load ends at the last element that it needs. */
static void copy_alternate(const char *in, char *out, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const quad a = *(const quad *)(in + 8 * i), b = *(const quad *)(in + 8 * i + 12);
        *(quad *)(out + 4 * i) = __builtin_shufflevector(a, b, 0, 2, 5, 7);
    }
    for (; i < count; i++)
        memcpy(out + 4 * i, in + 8 * i, 4);
}

static void copy_units(const void *in, void *out, size_t unit, const mf_copy_axis *rows,
                       const mf_copy_axis *columns) {
    const size_t bytes = columns->count * unit;
    const bool dense = columns->out == (ptrdiff_t)unit && bytes >= VEC_BYTES;
    const bool repeats = dense && columns->in == 0 && unit <= 4 && unit != 3;
    const bool alternates = dense && columns->in == 8 && unit == 4;
    if (!repeats && !alternates) {
        BY_UNIT(copy_grid, unit, in, out, *rows, *columns);
        return;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        const char *from = (const char *)in + row * rows->in;
        char *to = (char *)out + row * rows->out;
        if (repeats)
            repeat_unit(from, to, unit, bytes);
        else
            copy_alternate(from, to, columns->count);
    }
}

MF_INLINE void pick_each(const char *in, const size_t *indices, char *out, size_t count,
                         size_t unit, size_t chunk) {
    for (size_t i = 0; i < count; i++)
        move_unit(in + indices[i] * unit, out + i * unit, unit, chunk);
}

static void pick_units(const void *in, const size_t *indices, void *out, size_t unit,
                       size_t count) {
    BY_UNIT(pick_each, unit, in, indices, out, count);
}

static void install_movement(mf_kernels *kernels) {
    kernels->movement.transpose32 = transpose32;
    kernels->movement.copy = copy_units;
    kernels->movement.pick = pick_units;
}
