/* Winograd's transforms at the points 0, 1, -1, infinity, and for F(4,3) also 2 and -2. Each is a
 * one-dimensional transform down the columns of a square and then along its rows. */
#include "backends/vector/activate.h"

enum {
    MOST_POINTS = 6
};

MF_INLINE vec times_plus(float factor, vec a, vec b) {
    return vec_fma(vec_set(factor), a, b);
}

MF_INLINE void transform_taps(int size, const vec g[3], vec u[MOST_POINTS]) {
    const vec ends = vec_add(g[0], g[2]);
    const vec share = vec_set(size == 2 ? 0.5F : -1.0F / 6);
    u[0] = size == 2 ? g[0] : vec_mul(g[0], vec_set(0.25F));
    u[1] = vec_mul(vec_add(ends, g[1]), share);
    u[2] = vec_mul(vec_sub(ends, g[1]), share);
    if (size == 4) {
        const vec even = times_plus(4, g[2], g[0]);
        u[3] = vec_mul(times_plus(2, g[1], even), vec_set(1.0F / 24));
        u[4] = vec_mul(times_plus(-2, g[1], even), vec_set(1.0F / 24));
    }
    u[size + 1] = g[2];
}

MF_INLINE void transform_pixels(int size, const vec d[MOST_POINTS], vec v[MOST_POINTS]) {
    if (size == 2) {
        v[0] = vec_sub(d[0], d[2]);
        v[1] = vec_add(d[1], d[2]);
        v[2] = vec_sub(d[2], d[1]);
        v[3] = vec_sub(d[3], d[1]);
        return;
    }
    const vec even_4 = times_plus(-4, d[2], d[4]), odd_4 = times_plus(-4, d[1], d[3]);
    const vec even_1 = vec_sub(d[4], d[2]), odd_1 = vec_sub(d[3], d[1]);
    v[0] = times_plus(4, vec_sub(d[0], d[2]), even_1);
    v[1] = vec_add(even_4, odd_4);
    v[2] = vec_sub(even_4, odd_4);
    v[3] = times_plus(2, odd_1, even_1);
    v[4] = times_plus(-2, odd_1, even_1);
    v[5] = times_plus(-4, odd_1, vec_sub(d[5], d[3]));
}

MF_INLINE void transform_products(int size, const vec m[MOST_POINTS], vec y[MOST_POINTS]) {
    const vec sum_1 = vec_add(m[1], m[2]), difference_1 = vec_sub(m[1], m[2]);
    if (size == 2) {
        y[0] = vec_add(m[0], sum_1);
        y[1] = vec_add(difference_1, m[3]);
        return;
    }
    const vec sum_2 = vec_add(m[3], m[4]), difference_2 = vec_sub(m[3], m[4]);
    y[0] = vec_add(vec_add(m[0], sum_1), sum_2);
    y[1] = times_plus(2, difference_2, difference_1);
    y[2] = times_plus(4, sum_2, sum_1);
    y[3] = vec_add(times_plus(8, difference_2, difference_1), m[5]);
}

MF_INLINE void *at_position(const mf_positions *positions, int index, size_t channel) {
    return (char *)positions->data + (size_t)index * positions->stride + channel * sizeof(float);
}

MF_INLINE void transform_filter(int size, const mf_positions *taps, const mf_positions *to) {
    const int points = size + 2;
    for (size_t channel = 0; channel < to->channels; channel += VEC_LANES) {
        vec columns[3][MOST_POINTS], line[3], result[MOST_POINTS];
        for (int x = 0; x < 3; x++) {
            MF_UNROLL
            for (int y = 0; y < 3; y++)
                line[y] = vec_load(at_position(taps, 3 * y + x, channel));
            transform_taps(size, line, columns[x]);
        }
        for (int y = 0; y < points; y++) {
            transform_taps(size, (vec[]){columns[0][y], columns[1][y], columns[2][y]}, result);
            MF_UNROLL
            for (int x = 0; x < points; x++)
                vec_store(at_position(to, y * points + x, channel), result[x]);
        }
    }
}

/* `whole` says that every pixel is inside and every lane is used. */
MF_INLINE void transform_input_vector(int size, bool whole, const mf_square *from,
                                      const mf_positions *to, size_t channel) {
    const int points = size + 2;
    const size_t lanes = whole ? VEC_LANES : mf_min(VEC_LANES, to->channels - channel);
    vec rows[MOST_POINTS][MOST_POINTS], line[MOST_POINTS], result[MOST_POINTS];
    const char *row = (const char *)from->data + channel * sizeof(float);
    MF_UNROLL
    for (size_t y = 0; y < (size_t)points; y++) {
        const bool inside = whole || (y >= from->top && y < from->bottom);
        MF_UNROLL
        for (size_t x = 0; x < (size_t)points; x++)
            line[x] = whole ? vec_load(row + x * from->pixel_stride)
                      : inside && x >= from->left && x < from->right
                          ? vec_load_some(row + (x - from->left) * from->pixel_stride, lanes)
                          : vec_zero();
        transform_pixels(size, line, rows[y]);
        row += inside ? from->row_stride : 0;
    }
    MF_UNROLL
    for (int x = 0; x < points; x++) {
        MF_UNROLL
        for (int y = 0; y < points; y++)
            line[y] = rows[y][x];
        transform_pixels(size, line, result);
        MF_UNROLL
        for (int y = 0; y < points; y++)
            vec_store(at_position(to, y * points + x, channel), result[y]);
    }
}

MF_INLINE void transform_input(int size, const mf_square *square, const mf_positions *positions) {
    const mf_square from = *square;
    const mf_positions to = *positions;
    const size_t points = (size_t)size + 2;
    const bool inside = from.bottom - from.top == points && from.right - from.left == points;
    size_t channel = 0;
    for (; inside && channel + VEC_LANES <= to.channels; channel += VEC_LANES)
        transform_input_vector(size, true, &from, &to, channel);
    for (; channel < to.channels; channel += VEC_LANES)
        transform_input_vector(size, false, &from, &to, channel);
}

typedef struct square_output {
    mf_square to;
    mf_epilogue epilogue;
    size_t addend_row_stride;
    vec low, high;
} square_output;

MF_INLINE void store_outputs(int size, const square_output *output, size_t y, size_t channel,
                             size_t lanes, const vec results[MOST_POINTS]) {
    const mf_epilogue *epilogue = &output->epilogue;
    const size_t offset = channel * sizeof(float);
    const vec bias = epilogue->bias ? vec_load_some(epilogue->bias + channel, lanes) : vec_zero();
    char *out = (char *)output->to.data + y * output->to.row_stride + offset;
    MF_UNROLL
    for (size_t x = 0; x < (size_t)size; x++) {
        if (x >= output->to.right)
            break;
        vec value = vec_add(results[x], bias);
        if (epilogue->addend)
            value = vec_add(value, vec_load_some((const char *)epilogue->addend + offset +
                                                     y * output->addend_row_stride +
                                                     x * epilogue->addend_stride,
                                                 lanes));
        vec_store_some(out + x * output->to.pixel_stride,
                       vec_clamp(value, output->low, output->high), lanes);
    }
}

MF_INLINE void transform_output_vector(int size, const mf_positions *from,
                                       const square_output *output, size_t channel, size_t lanes) {
    const int points = size + 2;
    vec columns[MOST_POINTS][MOST_POINTS], line[MOST_POINTS], result[MOST_POINTS];
    MF_UNROLL
    for (int x = 0; x < points; x++) {
        MF_UNROLL
        for (int y = 0; y < points; y++)
            line[y] = vec_load(at_position(from, y * points + x, channel));
        transform_products(size, line, columns[x]);
    }
    MF_UNROLL
    for (size_t y = 0; y < (size_t)size; y++) {
        if (y >= output->to.bottom)
            break;
        MF_UNROLL
        for (int x = 0; x < points; x++)
            line[x] = columns[x][y];
        transform_products(size, line, result);
        store_outputs(size, output, y, channel, lanes, result);
    }
}

MF_INLINE void transform_output(int size, const mf_positions *positions, const mf_square *to,
                                const mf_epilogue *epilogue, size_t addend_row_stride) {
    const mf_positions from = *positions;
    const mf_activation *activation = &epilogue->activation;
    const bool clamps = activation->kind == MF_UNARY_CLAMP;
    const square_output output = {*to, *epilogue, addend_row_stride,
                                  vec_set(clamps ? activation->alpha : -INFINITY),
                                  vec_set(clamps ? activation->beta : INFINITY)};
    size_t channel = 0;
    for (; channel + VEC_LANES <= from.channels; channel += VEC_LANES)
        transform_output_vector(size, &from, &output, channel, VEC_LANES);
    if (channel < from.channels)
        transform_output_vector(size, &from, &output, channel, from.channels % VEC_LANES);
    for (size_t y = 0; is_dear(activation) && y < to->bottom; y++)
        activate_patch(activation, &(patch){(char *)to->data + y * to->row_stride, to->pixel_stride,
                                            to->right, from.channels});
}

static void filter_of_2(const mf_positions *taps, const mf_positions *to) {
    transform_filter(2, taps, to);
}

static void filter_of_4(const mf_positions *taps, const mf_positions *to) {
    transform_filter(4, taps, to);
}

static void input_of_2(const mf_square *from, const mf_positions *to) {
    transform_input(2, from, to);
}

static void input_of_4(const mf_square *from, const mf_positions *to) {
    transform_input(4, from, to);
}

static void output_of_2(const mf_positions *from, const mf_square *to, const mf_epilogue *epilogue,
                        size_t addend_row_stride) {
    transform_output(2, from, to, epilogue, addend_row_stride);
}

static void output_of_4(const mf_positions *from, const mf_square *to, const mf_epilogue *epilogue,
                        size_t addend_row_stride) {
    transform_output(4, from, to, epilogue, addend_row_stride);
}

static void install_winograd(mf_kernels *kernels) {
    kernels->winograd = (mf_winograd_kernels){.of_2 = {filter_of_2, input_of_2, output_of_2},
                                              .of_4 = {filter_of_4, input_of_4, output_of_4}};
}
