/* Winograd's transforms. The points are 0, 1, -1 and infinity, and with six also 2 and -2. Each
 * transform of a tile is a one-dimensional one down its columns, and then one along its rows. */
#include "backends/vector/activate.h"

enum {
    MOST_POINTS = 6
};

typedef vec line[MOST_POINTS];

MF_INLINE vec times_plus(float factor, vec a, vec b) {
    return vec_fma(vec_set(factor), a, b);
}

/* Half of the polynomial `g` at a point x: g[first] + g[first + 2] x^2 + ..., where `square` is
 * x^2. The even and the odd half give its value at both x and -x. */
MF_INLINE vec every_other(const line g, int first, int count, float square) {
    int i = first + (count - 1 - first) / 2 * 2;
    vec sum = g[i];
    MF_UNROLL
    for (i -= 2; i >= first; i -= 2)
        sum = times_plus(square, sum, g[i]);
    return sum;
}

/* The filter's transform along one axis: from the taps `g` to a value at each point. */
MF_INLINE void transform_taps(mf_winograd_axis axis, const line g, line u) {
    const int taps = mf_winograd_taps(axis);
    u[axis.points - 1] = g[taps - 1];
    if (axis.points == 1)
        return;
    const bool six = axis.points == 6;
    const vec even = every_other(g, 0, taps, 1), odd = every_other(g, 1, taps, 1);
    u[0] = six ? vec_mul(g[0], vec_set(0.25F)) : g[0];
    u[1] = vec_mul(vec_add(even, odd), vec_set(six ? -1.0F / 6 : 0.5F));
    u[2] = vec_mul(vec_sub(even, odd), vec_set(six ? -1.0F / 6 : 0.5F));
    if (six) {
        const vec even_2 = every_other(g, 0, taps, 4), odd_2 = every_other(g, 1, taps, 4);
        u[3] = vec_mul(times_plus(2, odd_2, even_2), vec_set(1.0F / 24));
        u[4] = vec_mul(times_plus(-2, odd_2, even_2), vec_set(1.0F / 24));
    }
}

/* The input's transform along one axis: from the pixels `d` to a value at each point. */
MF_INLINE void transform_pixels(int points, const line d, line v) {
    if (points == 1) {
        v[0] = d[0];
    } else if (points == 4) {
        v[0] = vec_sub(d[0], d[2]);
        v[1] = vec_add(d[1], d[2]);
        v[2] = vec_sub(d[2], d[1]);
        v[3] = vec_sub(d[3], d[1]);
    } else {
        const vec even_4 = times_plus(-4, d[2], d[4]), odd_4 = times_plus(-4, d[1], d[3]);
        const vec even_1 = vec_sub(d[4], d[2]), odd_1 = vec_sub(d[3], d[1]);
        v[0] = times_plus(4, vec_sub(d[0], d[2]), even_1);
        v[1] = vec_add(even_4, odd_4);
        v[2] = vec_sub(even_4, odd_4);
        v[3] = times_plus(2, odd_1, even_1);
        v[4] = times_plus(-2, odd_1, even_1);
        v[5] = times_plus(-4, odd_1, vec_sub(d[5], d[3]));
    }
}

/* Output i is the sum of the products, each times its point to the power i. The product at infinity
 * counts in the last output alone. */
MF_INLINE void transform_products(mf_winograd_axis axis, const line m, line y) {
    y[0] = m[0];
    if (axis.points == 1)
        return;
    const vec sum_1 = vec_add(m[1], m[2]), difference_1 = vec_sub(m[1], m[2]);
    y[0] = vec_add(y[0], sum_1);
    y[1] = difference_1;
    if (axis.points == 6) {
        const vec sum_2 = vec_add(m[3], m[4]), difference_2 = vec_sub(m[3], m[4]);
        y[0] = vec_add(y[0], sum_2);
        y[1] = times_plus(2, difference_2, difference_1);
        y[2] = times_plus(4, sum_2, sum_1);
        y[3] = times_plus(8, difference_2, difference_1);
    }
    y[axis.outputs - 1] = vec_add(y[axis.outputs - 1], m[axis.points - 1]);
}

/* Gives the cursor and moves it on. The compiler is kept from working out all of the addresses
 * ahead, as it would only spill them. */
MF_INLINE char *advance(char **cursor, size_t stride) {
    char *at = *cursor;
    *cursor += stride;
    MF_FORGET(*cursor);
    return at;
}

MF_INLINE char *at_point(const mf_transformed *transformed, int index, size_t channel) {
    return (char *)transformed->data + (size_t)index * transformed->stride +
           channel * sizeof(float);
}

MF_INLINE void transform_filter(mf_winograd_form form, const mf_winograd_tile *taps,
                                const mf_transformed *to) {
    for (size_t channel = 0; channel < to->channels; channel += VEC_LANES) {
        const char *corner = (const char *)taps->data + channel * sizeof(float);
        line columns[MOST_POINTS], given, result;
        for (size_t x = 0; x < (size_t)mf_winograd_taps(form.across); x++) {
            MF_UNROLL
            for (int y = 0; y < form.down.points; y++)
                given[y] =
                    (size_t)y < taps->bottom && x < taps->right
                        ? vec_load(corner + (size_t)y * taps->row_stride + x * taps->pixel_stride)
                        : vec_zero();
            transform_taps(form.down, given, columns[x]);
        }
        for (int y = 0; y < form.down.points; y++) {
            MF_UNROLL
            for (int x = 0; x <= form.across.points - form.across.outputs; x++)
                given[x] = columns[x][y];
            transform_taps(form.across, given, result);
            MF_UNROLL
            for (int x = 0; x < form.across.points; x++)
                vec_store(at_point(to, y * form.across.points + x, channel), result[x]);
        }
    }
}

/* What is constant in one specialisation of the input's transform. */
typedef struct input_shape {
    int height, width;
    bool inside; /* no pixel is in the padding */
} input_shape;

MF_INLINE void transform_input_vector(input_shape shape, const mf_winograd_tile *from,
                                      const mf_transformed *to, size_t channel, size_t lanes) {
    line columns[MOST_POINTS], given, result;
    char *column = (char *)from->data + channel * sizeof(float);
    MF_UNROLL
    for (int x = 0; x < shape.width; x++) {
        const bool inside = shape.inside || ((size_t)x >= from->left && (size_t)x < from->right);
        char *pixel = advance(&column, inside ? from->pixel_stride : 0);
        MF_UNROLL
        for (int y = 0; y < shape.height; y++)
            given[y] =
                shape.inside || (inside && (size_t)y >= from->top && (size_t)y < from->bottom)
                    ? vec_load_some(advance(&pixel, from->row_stride), lanes)
                    : vec_zero();
        transform_pixels(shape.height, given, columns[x]);
    }
    char *point = at_point(to, 0, channel);
    MF_UNROLL
    for (int y = 0; y < shape.height; y++) {
        MF_UNROLL
        for (int x = 0; x < shape.width; x++)
            given[x] = columns[x][y];
        transform_pixels(shape.width, given, result);
        MF_UNROLL
        for (int x = 0; x < shape.width; x++)
            vec_store(advance(&point, to->stride), result[x]);
    }
}

MF_INLINE void transform_input(int height, int width, mf_winograd_tile from, mf_transformed to) {
    if (!VEC_COMPACT && from.bottom - from.top == (size_t)height &&
        from.right - from.left == (size_t)width)
        EACH_VECTOR(to.channels, transform_input_vector((input_shape){height, width, true}, &from,
                                                        &to, at, lanes));
    else
        EACH_VECTOR(to.channels, transform_input_vector((input_shape){height, width, false}, &from,
                                                        &to, at, lanes));
}

typedef struct tile_output {
    mf_winograd_tile to;
    const float *bias;
    const char *addend;
    size_t addend_stride, addend_row_stride;
    vec low, high;
} tile_output;

/* Stores a row of a tile, after adding the addend unless that is null. */
MF_INLINE void store_outputs(int width, const tile_output *output, char *out, char *addend,
                             size_t lanes, const line results) {
    MF_UNROLL
    for (int x = 0; x < width; x++) {
        if ((size_t)x >= output->to.right)
            break;
        const vec sum =
            addend
                ? vec_add(results[x], vec_load_some(advance(&addend, output->addend_stride), lanes))
                : results[x];
        vec_store_some(advance(&out, output->to.pixel_stride),
                       vec_clamp(sum, output->low, output->high), lanes);
    }
}

MF_INLINE void transform_output_vector(mf_winograd_form form, const mf_transformed *from,
                                       const tile_output *output, size_t channel, size_t lanes) {
    line columns[MOST_POINTS], given, result;
    char *column = at_point(from, 0, channel);
    MF_UNROLL
    for (int x = 0; x < form.across.points; x++) {
        char *point = advance(&column, from->stride);
        MF_UNROLL
        for (int y = 0; y < form.down.points; y++) {
            given[y] = vec_load(advance(&point, (size_t)form.across.points * from->stride));
            /* The product at the point 1 has a factor of 1 in every output, so the bias is added to
             * it alone. */
            if (x == (form.across.points > 1) && y == (form.down.points > 1) && output->bias)
                given[y] = vec_add(given[y], vec_load_some(output->bias + channel, lanes));
        }
        transform_products(form.down, given, columns[x]);
    }
    char *out = (char *)output->to.data + channel * sizeof(float);
    char *addend = output->addend ? (char *)output->addend + channel * sizeof(float) : NULL;
    MF_UNROLL
    for (int y = 0; y < form.down.outputs; y++) {
        if ((size_t)y >= output->to.bottom)
            break;
        MF_UNROLL
        for (int x = 0; x < form.across.points; x++)
            given[x] = columns[x][y];
        transform_products(form.across, given, result);
        store_outputs(form.across.outputs, output, advance(&out, output->to.row_stride),
                      output->addend ? advance(&addend, output->addend_row_stride) : NULL, lanes,
                      result);
    }
}

MF_INLINE void transform_output(mf_winograd_form form, mf_transformed from,
                                const tile_output *output) {
    EACH_VECTOR(from.channels, transform_output_vector(form, &from, output, at, lanes));
}

/* Calls `SPECIALISED` with the form as a constant. */
#define IF_FORM(down_points, down_outputs, across_points, across_outputs, name)                    \
    if (form.down.points == (down_points) && form.down.outputs == (down_outputs) &&                \
        form.across.outputs == (across_outputs))                                                   \
        SPECIALISED(                                                                               \
            ((mf_winograd_form){{down_points, down_outputs}, {across_points, across_outputs}}));

static void winograd_filter(mf_winograd_form form, const mf_winograd_tile *taps,
                            const mf_transformed *to) {
#define SPECIALISED(constant) transform_filter(constant, taps, to)
    MF_WINOGRAD_FORMS(IF_FORM)
#undef SPECIALISED
}

static void winograd_input(mf_winograd_form form, const mf_winograd_tile *from,
                           const mf_transformed *to) {
    if (form.down.points == 1)
        transform_input(1, 6, *from, *to);
    else if (form.across.points == 1)
        transform_input(6, 1, *from, *to);
    else if (form.down.points == 4)
        transform_input(4, 4, *from, *to);
    else
        transform_input(6, 6, *from, *to);
}

static void winograd_output(mf_winograd_form form, const mf_transformed *from,
                            const mf_winograd_tile *to, const mf_epilogue *epilogue,
                            size_t addend_row_stride) {
    const mf_activation *activation = &epilogue->activation;
    const bool clamps = activation->kind == MF_UNARY_CLAMP;
    const tile_output output = {.to = *to,
                                .bias = epilogue->bias,
                                .addend = epilogue->addend,
                                .addend_stride = epilogue->addend_stride,
                                .addend_row_stride = addend_row_stride,
                                .low = vec_set(clamps ? activation->alpha : -INFINITY),
                                .high = vec_set(clamps ? activation->beta : INFINITY)};
#define SPECIALISED(constant) transform_output(constant, *from, &output)
    MF_WINOGRAD_FORMS(IF_FORM)
#undef SPECIALISED
    for (size_t y = 0; is_expensive(activation) && y < to->bottom; y++)
        activate_patch(activation, &(patch){(char *)to->data + y * to->row_stride, to->pixel_stride,
                                            to->right, from->channels});
}

/* The f32 microkernel of gemm.h, set up once for all points. */
static void winograd_multiply(const mf_point_gemms *gemms) {
    const mf_strip *strip = &gemms->first;
    strip_state state;
    start_strip(&state, strip, 0, strip->columns);
    state.to.c_stride = strip->c_stride;
    for (size_t i = 0; i < gemms->count; i++) {
        const size_t weights = i * strip->depth * strip->b_stride;
        state.a = (const char *)strip->a.data + i * gemms->a_stride;
        state.b = (const char *)strip->b + weights;
        state.to.c = (char *)strip->c + i * gemms->c_stride;
        state.prefetch = (uintptr_t)strip->prefetch + weights;
        mf_prefetch_streams(gemms, i);
        multiply_rows(&state, strip->rows, strip->columns / VEC_LANES);
    }
}

static void install_winograd(mf_kernels *kernels) {
    kernels->winograd =
        (mf_winograd_kernels){winograd_filter, winograd_input, winograd_multiply, winograd_output};
}
