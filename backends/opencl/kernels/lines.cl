/* Reductions, softmax and the norms; KIND says which. WIDTH is 1.
 *
 * A work-group has GROUP / sharers lines. The sharers of a line each take every so-manyth element,
 * and pool what they find through local memory. Neighbouring items read neighbouring elements:
 * along the line if it is one run of memory, and otherwise of neighbouring lines. */

typedef struct {
    uint index;       /* of the line; past the last for an item that has none */
    uint first;       /* the line's first element */
    uint share, next; /* which of the sharers this is, and how many items away the next is */
} line;

INLINE line find_line(const lines_arguments *args) {
    const uint item = get_local_id(0), lines = GROUP / args->sharers;
    const bool along = args->inner.value == 1 || args->width.value > 1;
    line own = {get_group_id(0) * lines + (along ? item / args->sharers : item % lines), 0,
                along ? item % args->sharers : item / lines, along ? 1 : lines};
    uint outer = own.index;
    const uint inner = take_digit(&outer, args->inner);
    own.first = (outer * args->count * args->inner.value + inner) * args->width.value;
    return own;
}

INLINE uint element_of(const lines_arguments *args, line own, uint position) {
    const uint within = take_digit(&position, args->width);
    return own.first + position * args->inner.value * args->width.value + within;
}

/* Goes through the indices, in the tensor, of this item's elements. */
#define EACH_ELEMENT(i)                                                                            \
    for (uint position = own.share, i; own.index < args.lines && position < args.length &&         \
                                       (i = element_of(&args, own, position), true);               \
         position += args.sharers)

INLINE float join(float a, float b, int kind) {
    return kind == MF_REDUCE_MAX       ? larger(a, b)
           : kind == MF_REDUCE_MIN     ? smaller(a, b)
           : kind == MF_REDUCE_PRODUCT ? a * b
                                       : a + b;
}

/* Joins the values of a line's sharers, and gives the result to each. All items must call it. */
INLINE float join_shares(local float *values, float value, int kind, line own, uint sharers) {
    const uint item = get_local_id(0);
    values[item] = value;
    for (uint distance = sharers / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own.share < distance)
            values[item] = join(values[item], values[item + distance * own.next], kind);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return values[item - own.share * own.next];
}

INLINE float parameter(operand data, int first, const lines_arguments *args, uint i) {
    uint index = divide(i, args->repeats);
    return load(data, first + take_digit(&index, args->period));
}

KERNEL(lines_arguments args) {
#if KIND == MF_COMMAND_BATCH_NORM
    const uint i = get_global_id(0);
    if (i >= args.length)
        return;
    const float factor =
        parameter(IN2, at.s2, &args, i) / sqrt(parameter(IN5, at.s5, &args, i) + args.epsilon);
    const float centered = load(IN1, at.s1 + i) - parameter(IN4, at.s4, &args, i);
    store(activate(centered * factor + parameter(IN3, at.s3, &args, i), args.activation), OUT,
          at.s0 + i);
#else
    local float first_pass[GROUP], second_pass[GROUP];
    const line own = find_line(&args);
#endif

#if KIND == MF_COMMAND_REDUCE
    const int kind = args.reduction;
    float result = kind == MF_REDUCE_MAX   ? -INFINITY
                   : kind == MF_REDUCE_MIN ? INFINITY
                                           : kind == MF_REDUCE_PRODUCT;
    EACH_ELEMENT (i) {
        const float x = load(IN1, at.s1 + i);
        const float term = kind == MF_REDUCE_ABS_SUM      ? fabs(x)
                           : kind == MF_REDUCE_SQUARE_SUM ? x * x
                                                          : x;
        result = join(result, term, kind);
    }
    result = join_shares(first_pass, result, kind, own, args.sharers);
    if (args.averages)
        result /= args.length;
    if (args.activation.kind != MF_UNARY_NONE)
        result = args.activation.kind == MF_UNARY_SQRT ? sqrt(result) : log(result);
    if (own.index < args.lines && own.share == 0)
        store(result, OUT, at.s0 + own.index);

#elif KIND == MF_COMMAND_SOFTMAX
    /* The maxima's terms, which are 1, are counted apart. A sum of 1 and a little would lose the
     * little, which is all of the maximum's logarithm. */
    local float third_pass[GROUP];
    float most = -INFINITY, rest = 0, maxima = 0;
    EACH_ELEMENT (i)
        most = join(most, load(IN1, at.s1 + i), MF_REDUCE_MAX);
    most = join_shares(first_pass, most, MF_REDUCE_MAX, own, args.sharers);
    EACH_ELEMENT (i) {
        const float x = load(IN1, at.s1 + i) - most;
        maxima += x == 0;
        rest += x == 0 ? 0.0f : exp(x);
    }
    rest = join_shares(second_pass, rest, MF_REDUCE_SUM, own, args.sharers);
    rest += join_shares(third_pass, maxima, MF_REDUCE_SUM, own, args.sharers) - 1;
    const float logarithm = log1p(rest);
    const bool is_masked = args.zero_rows && most == -INFINITY;
    EACH_ELEMENT (i) {
        const float x = load(IN1, at.s1 + i) - most;
        store(is_masked        ? 0.0f
              : args.logarithm ? x - logarithm
                               : exp(x) / (1 + rest),
              OUT, at.s0 + i);
    }

#elif KIND == MF_COMMAND_NORM
    /* Two passes, since the mean of the squares would lose a small variance beside a large mean. */
    float sum = 0, squares = 0;
    EACH_ELEMENT (i)
        sum += args.centers ? load(IN1, at.s1 + i) : 0.0f;
    const float mean = join_shares(first_pass, sum, MF_REDUCE_SUM, own, args.sharers) / args.length;
    EACH_ELEMENT (i) {
        const float centered = load(IN1, at.s1 + i) - mean;
        squares += centered * centered;
    }
    squares = join_shares(second_pass, squares, MF_REDUCE_SUM, own, args.sharers);
    const float factor = 1 / sqrt(squares / args.length + args.epsilon);
    EACH_ELEMENT (i) {
        const float scaled =
            (load(IN1, at.s1 + i) - mean) * factor * parameter(IN2, at.s2, &args, i);
        const float bias = at.s3 < 0 ? 0.0f : parameter(IN3, at.s3, &args, i);
        store(activate(scaled + bias, args.activation), OUT, at.s0 + i);
    }
#endif
}
