/* What every kernel's source starts with, after arguments.h. The host defines
 *
 *     HALVES      a bit for each operand that is float16
 *     WIDTH       the elements in a `vector`: 1, 4 or 8
 *     GROUP       the items in a work-group. Every range has one dimension.
 *     UNALIGNED   1 if the device loads a vector as fast from any address, as a CPU does
 *
 * and the names of mf_unary_kind, mf_binary_kind and mf_reduce_kind. */

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define UNROLLED_BY_4 _Pragma("unroll 4")
#define NOT_UNROLLED _Pragma("unroll 1")

/* ---- Operands ---- */

/* `halves` is a constant by the time that the code is inlined. Halves are read by vload_half, which
 * needs no half arithmetic. */
typedef struct {
    global void *data;
    bool halves;
} operand;

/* Every kernel takes a command's operands, and in `at` their offsets, which are -1 for the absent.
 */
#define KERNEL(arguments)                                                                          \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(                            \
        global float *data0, global float *data1, global float *data2, global float *data3,        \
        global float *data4, global float *data5, int8 at, arguments)

#define OPERAND(index) ((operand){data##index, HALVES >> index & 1})
#define OUT OPERAND(0)
#define IN1 OPERAND(1)
#define IN2 OPERAND(2)
#define IN3 OPERAND(3)
#define IN4 OPERAND(4)
#define IN5 OPERAND(5)

INLINE float load(operand from, ptrdiff_t index) {
    return from.halves ? vload_half(0, (global half *)from.data + index)
                       : ((global float *)from.data)[index];
}

INLINE void store(float value, operand to, ptrdiff_t index) {
    if (to.halves)
        vstore_half(value, 0, (global half *)to.data + index);
    else
        ((global float *)to.data)[index] = value;
}

/* ---- Vectors. Unless UNALIGNED is 1, the index of a whole one is a multiple of WIDTH. ---- */

#if WIDTH == 1

#define vector float
#define load_vector load
#define store_vector store

#else

#define vector JOIN(float, WIDTH)

INLINE vector load_vector(operand from, ptrdiff_t index) {
    global half *halves = (global half *)from.data + index;
    global float *floats = (global float *)from.data + index;
    if (UNALIGNED)
        return from.halves ? JOIN(vload_half, WIDTH)(0, halves) : JOIN(vload, WIDTH)(0, floats);
    return from.halves ? JOIN(vloada_half, WIDTH)(0, halves) : *(global vector *)floats;
}

INLINE void store_vector(vector value, operand to, ptrdiff_t index) {
    global half *halves = (global half *)to.data + index;
    global float *floats = (global float *)to.data + index;
    if (UNALIGNED && to.halves)
        JOIN(vstore_half, WIDTH)(value, 0, halves);
    else if (UNALIGNED)
        JOIN(vstore, WIDTH)(value, 0, floats);
    else if (to.halves)
        JOIN(vstorea_half, WIDTH)(value, 0, halves);
    else
        *(global vector *)floats = value;
}

#endif

typedef union {
    vector whole;
    float lanes[WIDTH];
} vector_lanes;

INLINE bool is_whole_vector(int index, int stride, int count) {
    return stride == 1 && count >= WIDTH && (UNALIGNED || (index & (WIDTH - 1)) == 0);
}

/* The elements from `index` on, `stride` apart. Lanes past the first `count` are not read. */
INLINE vector gather(operand data, int index, int stride, int count) {
    if (is_whole_vector(index, stride, count))
        return load_vector(data, index);
    vector_lanes result;
    UNROLLED
    for (int i = 0; i < WIDTH; i++)
        result.lanes[i] = i < count ? load(data, index + i * stride) : 0.0f;
    return result.whole;
}

INLINE void scatter(vector value, operand data, int index, int stride, int count) {
    if (is_whole_vector(index, stride, count)) {
        store_vector(value, data, index);
        return;
    }
    vector_lanes given = {value};
    UNROLLED
    for (int i = 0; i < WIDTH; i++)
        if (i < count)
            store(given.lanes[i], data, index + i * stride);
}

/* ---- Indices ---- */

INLINE uint divide(uint number, divisor by) {
    return (mul_hi(number, by.multiplier) + number) >> by.shift;
}

/* Takes the last digit off a number in a mixed radix, and gives it. */
INLINE uint take_digit(uint *number, divisor radix) {
    const uint whole = *number;
    *number = divide(whole, radix);
    return whole - *number * radix.value;
}

/* The offsets of the first four operands at a position of the loops. */
INLINE int4 locate(const loop_arguments *loops, uint position) {
    int4 offsets = 0;
    UNROLLED
    for (int i = 0; i < LOOP_AXES; i++) {
        if (i >= loops->rank)
            break;
        const int4 strides = (int4)(loops->axes[i].strides[0], loops->axes[i].strides[1],
                                    loops->axes[i].strides[2], loops->axes[i].strides[3]);
        offsets += (int)take_digit(&position, loops->axes[i].count) * strides;
    }
    return offsets;
}

/* ---- Windows. A position in the padding before the image wraps round to a large number. ---- */

/* Where the first tap of an output pixel lies in the input: its depth, height and width. */
INLINE uint3 window_origin(const window_arguments *window, uint pixel) {
    const uint x = take_digit(&pixel, window->axes[2].outputs);
    const uint y = take_digit(&pixel, window->axes[1].outputs);
    return (uint3)(pixel * window->axes[0].stride - window->axes[0].pad_begin,
                   y * window->axes[1].stride - window->axes[1].pad_begin,
                   x * window->axes[2].stride - window->axes[2].pad_begin);
}

/* How far a tap lies from the first. */
INLINE uint3 tap_offset(const window_arguments *window, uint tap) {
    const uint x = take_digit(&tap, window->axes[2].taps);
    const uint y = take_digit(&tap, window->axes[1].taps);
    return (uint3)(tap * window->axes[0].dilation, y * window->axes[1].dilation,
                   x * window->axes[2].dilation);
}

/* The input pixel at a position, or -1 in the padding. */
INLINE int pixel_at(const window_arguments *window, uint3 position) {
    const uint depth = window->axes[0].input, height = window->axes[1].input;
    const uint width = window->axes[2].input;
    const bool inside = position.s0 < depth && position.s1 < height && position.s2 < width;
    return inside ? (position.s0 * height + position.s1) * width + position.s2 : -1;
}

/* ---- Activations. Each passes a NaN on, which fmin, fmax and clamp would not. ---- */

#define larger(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define smaller(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

INLINE vector clamped(vector x, float low, float high) {
    x = x < low ? (vector)low : x;
    return x > high ? (vector)high : x;
}

INLINE vector activate(vector x, activation_arguments how) {
    if (how.kind == MF_UNARY_NONE)
        return x;
    if (how.kind == MF_UNARY_CLAMP)
        return clamped(x, how.alpha, how.beta);
    if (how.kind == MF_UNARY_LEAKY_RELU)
        return x < 0.0f ? how.alpha * x : x;
    if (how.kind == MF_UNARY_HARD_SIGMOID)
        return clamped(how.alpha * x + how.beta, 0, 1);
    if (how.kind == MF_UNARY_HARD_SWISH)
        return x * clamped(how.alpha * x + how.beta, 0, 1);
    if (how.kind == MF_UNARY_TANH)
        return tanh(x);
    if (how.kind == MF_UNARY_GELU)
        return 0.5f * x * erfc(x * -M_SQRT1_2_F);
    /* The rest are a sigmoid, or x times one. (1 + tanh(y)) / 2 is sigmoid(2 y). */
    const vector inner = how.kind == MF_UNARY_GELU_TANH
                             ? 2 * M_2_SQRTPI_F * M_SQRT1_2_F * (x + 0.044715f * x * x * x)
                         : how.kind == MF_UNARY_SWISH ? how.alpha * x
                                                      : x;
    return (how.kind == MF_UNARY_SIGMOID ? (vector)1.0f : x) / (1.0f + exp(-inner));
}
