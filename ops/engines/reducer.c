/* Chooses a reduction's kernel, and does the reductions that have none. */
#include "ops/engines/reducer.h"

#include "ops/engines/blocks.h"
#include "ops/engines/tiles.h"

enum {
    /* Elements that the plain path converts at once, on the stack. */
    BLOCK = 128,
    /* Rows up to this long are reduced as the columns of a tile. Elements of four bytes are
     * transposed so quickly that their rows may be twice as long. */
    SHORT_ROW = 4,
    TILE_BYTES = 16384,
    /* This many narrow rows are taken as one wide one. */
    FOLDED_ROWS = 16,
};

typedef union accumulator {
    double real;
    int64_t whole;
    uint64_t natural;
} accumulator;

mf_reducer mf_power_reducer(const mf_kernels *kernels, minfer_dtype dtype, double p) {
    const mf_reduce_kind kind = p == 2 ? MF_REDUCE_SQUARE_SUM : MF_REDUCE_ABS_SUM;
    return (mf_reducer){kernels, kind, dtype, dtype, .power = p == 1 || p == 2 ? 0 : p};
}

mf_reducer mf_joining_reducer(const mf_reducer *reducer) {
    const bool sums = reducer->kind == MF_REDUCE_ABS_SUM || reducer->kind == MF_REDUCE_SQUARE_SUM;
    return (mf_reducer){reducer->kernels, sums ? MF_REDUCE_SUM : reducer->kind, reducer->to,
                        reducer->to};
}

static minfer_dtype accumulator_dtype(minfer_dtype dtype) {
    if (mf_dtype_in(dtype, MF_FLOATS))
        return MINFER_FLOAT64;
    return mf_dtype_in(dtype, MF_SIGNED) ? MINFER_INT64 : MINFER_UINT64;
}

static accumulator identity(const mf_reducer *reducer) {
    if (accumulator_dtype(reducer->to) == MINFER_FLOAT64)
        return (accumulator){.real = mf_reduce_identity(reducer->kind)};
    const bool is_signed = mf_dtype_in(reducer->to, MF_SIGNED);
    const uint64_t highest = UINT64_MAX >> (64 - 8 * mf_dtype_size(reducer->to) + is_signed);
    if (reducer->kind == MF_REDUCE_MIN)
        return (accumulator){.natural = highest};
    if (reducer->kind == MF_REDUCE_MAX)
        return (accumulator){.natural = is_signed ? ~highest : 0};
    return (accumulator){.natural = reducer->kind == MF_REDUCE_PRODUCT};
}

static double add_in_log_space(double a, double b) {
    if (isinf(a) && a == b)
        return a;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static double take_real(mf_reduce_kind kind, double total, double x) {
    switch (kind) {
    case MF_REDUCE_ABS_SUM: return total + fabs(x);
    case MF_REDUCE_SQUARE_SUM: return total + x * x;
    case MF_REDUCE_PRODUCT: return total * x;
    case MF_REDUCE_MAX: return x > total || isnan(x) ? x : total;
    case MF_REDUCE_MIN: return x < total || isnan(x) ? x : total;
    case MF_REDUCE_LOG_SUM_EXP: return add_in_log_space(total, x);
    default: return total + x;
    }
}

/* Unsigned arithmetic wraps, and serves both classes. `sign` is the sign bit, or zero. */
static uint64_t take_integer(mf_reduce_kind kind, uint64_t total, uint64_t x, uint64_t sign) {
    switch (kind) {
    case MF_REDUCE_ABS_SUM: return total + (x & sign ? 0 - x : x);
    case MF_REDUCE_SQUARE_SUM: return total + x * x;
    case MF_REDUCE_PRODUCT: return total * x;
    case MF_REDUCE_MAX: return (x ^ sign) > (total ^ sign) ? x : total;
    case MF_REDUCE_MIN: return (x ^ sign) < (total ^ sign) ? x : total;
    default: return total + x;
    }
}

/* Accumulates element i, of at most BLOCK, into totals[i x step]. */
static void take_block(const mf_reducer *reducer, const char *in, size_t count, accumulator *totals,
                       size_t step) {
    const minfer_dtype dtype = accumulator_dtype(reducer->to);
    const uint64_t sign = dtype == MINFER_INT64 ? (uint64_t)1 << 63 : 0;
    accumulator values[BLOCK];
    mf_convert(reducer->from, in, dtype, values, count);
    for (size_t i = 0; reducer->power != 0 && i < count; i++)
        values[i].real = pow(fabs(values[i].real), reducer->power);
    for (size_t i = 0; i < count; i++) {
        accumulator *total = &totals[i * step];
        if (dtype == MINFER_FLOAT64)
            total->real = take_real(reducer->kind, total->real, values[i].real);
        else
            total->natural = take_integer(reducer->kind, total->natural, values[i].natural, sign);
    }
}

static void reduce_columns_in_blocks(const mf_reducer *reducer, const mf_columns *job,
                                     double divisor) {
    const size_t in_size = mf_dtype_size(reducer->from), out_size = mf_dtype_size(reducer->to);
    const accumulator start = identity(reducer);
    for (size_t repeat = 0; repeat < job->repeats; repeat++) {
        for (size_t at = 0; at < job->width; at += BLOCK) {
            const size_t count = mf_min(job->width - at, BLOCK);
            const char *in = (const char *)job->in + (repeat * job->repeat_stride + at) * in_size;
            char *out = (char *)job->out + (repeat * (job->width + job->out_gap) + at) * out_size;
            accumulator totals[BLOCK];
            for (size_t i = 0; i < count; i++)
                totals[i] = start;
            for (size_t row = 0; row < job->rows; row++)
                take_block(reducer, in + row * job->row_stride * in_size, count, totals, 1);
            for (size_t i = 0; divisor != 1 && i < count; i++)
                totals[i].real /= divisor;
            mf_convert(accumulator_dtype(reducer->to), totals, reducer->to, out, count);
        }
    }
}

static bool has_kernel_for(const mf_reducer *reducer, minfer_dtype dtype) {
    return reducer->from == dtype && reducer->to == dtype && reducer->power == 0;
}

/* ---- By the typed kernels, with a conversion before and after if they need one ---- */

/* The type that they can reduce in; undefined if there is none. */
static minfer_dtype typed_dtype(const mf_reducer *reducer) {
    if (!reducer->kernels->typed || reducer->power != 0 || reducer->kind == MF_REDUCE_LOG_SUM_EXP)
        return MINFER_UNDEFINED;
    const bool extreme = reducer->kind == MF_REDUCE_MAX || reducer->kind == MF_REDUCE_MIN;
    switch (reducer->to) {
    case MINFER_BOOL:
    case MINFER_UINT8: return extreme ? MINFER_UINT8 : MINFER_INT32;
    case MINFER_FLOAT32: return MINFER_FLOAT64;
    case MINFER_UINT64:
        return extreme || reducer->kind == MF_REDUCE_ABS_SUM ? MINFER_UNDEFINED : MINFER_INT64;
    default: return mf_typed_wider(reducer->to);
    }
}

/* Whether they can work on the data where it lies. The extremes of bools are those of bytes. */
static bool is_direct(const mf_reducer *reducer, minfer_dtype dtype) {
    return reducer->from == reducer->to && (reducer->to == dtype || dtype == MINFER_UINT8) &&
           mf_joining_reducer(reducer).kind == reducer->kind;
}

/* Converts up to a block of values, and leaves only their joining to do. */
static const void *prepared(const mf_reducer *reducer, minfer_dtype dtype, const void *in,
                            mf_block *block, size_t count) {
    in = mf_cast_block(reducer->kernels, reducer->from, in, dtype, block, count);
    if (reducer->kind != MF_REDUCE_ABS_SUM && reducer->kind != MF_REDUCE_SQUARE_SUM)
        return in;
    const mf_unary_kind kind = reducer->kind == MF_REDUCE_ABS_SUM ? MF_UNARY_ABS : MF_UNARY_SQUARE;
    reducer->kernels->typed->unary(kind, dtype, in, block, count, 0, 0);
    return block;
}

static void typed_columns(const mf_reducer *reducer, minfer_dtype dtype, const mf_columns *job,
                          double divisor) {
    const mf_kernels *kernels = reducer->kernels;
    const mf_reduce_kind kind = mf_joining_reducer(reducer).kind;
    if (is_direct(reducer, dtype)) {
        kernels->typed->columns(kind, dtype, job, false);
        for (size_t repeat = 0; divisor != 1 && repeat < job->repeats; repeat++)
            for (size_t i = 0; i < job->width; i++)
                ((double *)job->out)[repeat * (job->width + job->out_gap) + i] /= divisor;
        return;
    }
    /* What lies end to end is converted together: rows, and even whole repeats. */
    const size_t in_size = mf_dtype_size(reducer->from), out_size = mf_dtype_size(reducer->to);
    const size_t slab = job->rows * job->width;
    const bool dense = job->row_stride == job->width && job->width > 0;
    const size_t most_rows = dense ? mf_max(MF_BLOCK / job->width, 1) : 1;
    const size_t most_repeats = dense && job->repeat_stride == slab && job->out_gap == 0
                                    ? mf_max(MF_BLOCK / mf_max(slab, 1), 1)
                                    : 1;
    mf_block values, totals;
    for (size_t repeat = 0; repeat < job->repeats; repeat += most_repeats) {
        const size_t repeats = mf_min(job->repeats - repeat, most_repeats);
        for (size_t at = 0; at < job->width; at += MF_BLOCK) {
            const size_t width = mf_min(job->width - at, MF_BLOCK);
            const char *in = (const char *)job->in + (repeat * job->repeat_stride + at) * in_size;
            for (size_t row = 0; row < job->rows; row += most_rows) {
                const size_t rows = mf_min(job->rows - row, most_rows);
                const void *from = prepared(reducer, dtype, in + row * job->row_stride * in_size,
                                            &values, repeats * rows * width);
                kernels->typed->columns(
                    kind, dtype, &(mf_columns){from, &totals, width, rows, width, repeats, slab},
                    row > 0);
            }
            mf_cast(kernels, dtype, &totals, reducer->to,
                    (char *)job->out + (repeat * (job->width + job->out_gap) + at) * out_size,
                    repeats * width);
        }
    }
}

static void typed_rows(const mf_reducer *reducer, minfer_dtype dtype, const char *in, char *out,
                       size_t rows, size_t count) {
    const mf_kernels *kernels = reducer->kernels;
    const mf_reduce_kind kind = mf_joining_reducer(reducer).kind;
    if (is_direct(reducer, dtype)) {
        kernels->typed->rows(kind, dtype, in, out, rows, count);
        return;
    }
    const size_t in_size = mf_dtype_size(reducer->from), out_size = mf_dtype_size(reducer->to);
    const size_t together = mf_max(MF_BLOCK / count, 1);
    mf_block values, totals;
    for (size_t row = 0; row < rows; row += together) {
        const size_t some = mf_min(rows - row, together);
        /* A later piece of a long row is reduced beside the total so far, and then joins it. */
        for (size_t at = 0; at < count; at += MF_BLOCK) {
            const size_t piece = mf_min(count - at, MF_BLOCK);
            const void *from =
                prepared(reducer, dtype, in + (row * count + at) * in_size, &values, some * piece);
            kernels->typed->rows(kind, dtype, from,
                                 totals.bytes + (at > 0 ? mf_dtype_size(dtype) : 0), some, piece);
            if (at > 0)
                kernels->typed->rows(kind, dtype, &totals, &totals, 1, 2);
        }
        mf_cast(kernels, dtype, &totals, reducer->to, out + row * out_size, some);
    }
}

/* ---- LogSumExp of doubles, with one exponential for each value. The plain path takes a logarithm
 * for each too. ---- */

static double shift_for(double largest) {
    return isinf(largest) ? 0 : largest;
}

static double log_sum_exp_row(const mf_kernels *kernels, const double *in, size_t count) {
    double largest = -INFINITY, sum = 0, powers[MF_BLOCK];
    for (size_t i = 0; i < count; i++)
        largest = in[i] > largest ? in[i] : largest;
    const double shift = shift_for(largest);
    for (size_t at = 0; at < count; at += MF_BLOCK) {
        const size_t some = mf_min(count - at, MF_BLOCK);
        for (size_t i = 0; i < some; i++)
            powers[i] = in[at + i] - shift;
        mf_map_doubles(kernels, MF_UNARY_EXP, exp, powers, some);
        for (size_t i = 0; i < some; i++)
            sum += powers[i];
    }
    return shift + log(sum);
}

static void log_sum_exp_columns(const mf_kernels *kernels, const mf_columns *job) {
    double shifts[MF_BLOCK], powers[MF_BLOCK];
    mf_range rest = {0, job->repeats * job->width};
    for (mf_bundle part; mf_next_bundle(&rest, job->width, MF_BLOCK, &part);) {
        const double *in = (const double *)job->in + part.outer * job->repeat_stride + part.column;
        double *sums = (double *)job->out + part.line;
        mf_reduce_columns(&(mf_reducer){kernels, MF_REDUCE_MAX, MINFER_FLOAT64, MINFER_FLOAT64},
                          &(mf_columns){in, shifts, part.width, job->rows, job->row_stride, 1}, 1);
        for (size_t i = 0; i < part.width; i++) {
            shifts[i] = shift_for(shifts[i]);
            sums[i] = 0;
        }
        for (size_t row = 0; row < job->rows; row++, in += job->row_stride) {
            for (size_t i = 0; i < part.width; i++)
                powers[i] = in[i] - shifts[i];
            mf_map_doubles(kernels, MF_UNARY_EXP, exp, powers, part.width);
            for (size_t i = 0; i < part.width; i++)
                sums[i] += powers[i];
        }
        mf_map_doubles(kernels, MF_UNARY_LOG, log, sums, part.width);
        for (size_t i = 0; i < part.width; i++)
            sums[i] += shifts[i];
    }
}

static bool sums_exponentials_of_doubles(const mf_reducer *reducer) {
    return reducer->kind == MF_REDUCE_LOG_SUM_EXP && has_kernel_for(reducer, MINFER_FLOAT64);
}

/* ---- Choosing ---- */

void mf_reduce_columns(const mf_reducer *reducer, mf_columns *columns, double divisor) {
    const mf_pooling_kernels *kernels = &reducer->kernels->pooling;
    columns->divisor = (float)divisor;
    if (has_kernel_for(reducer, MINFER_FLOAT32))
        kernels->columns[reducer->kind](columns);
    else if (reducer->kind == MF_REDUCE_MAX && has_kernel_for(reducer, MINFER_UINT8))
        kernels->max_uint8(columns);
    else if (reducer->kind == MF_REDUCE_MAX && has_kernel_for(reducer, MINFER_INT8))
        kernels->max_int8(columns);
    else if (sums_exponentials_of_doubles(reducer))
        log_sum_exp_columns(reducer->kernels, columns);
    else if (columns->rows > 0 && typed_dtype(reducer) &&
             (divisor == 1 || has_kernel_for(reducer, MINFER_FLOAT64)))
        typed_columns(reducer, typed_dtype(reducer), columns, divisor);
    else
        reduce_columns_in_blocks(reducer, columns, divisor);
}

void mf_reduce_narrow_columns(const mf_reducer *reducer, const void *in, void *out, size_t rows,
                              size_t width) {
    /* The partial results are those of the folded rows, and then the rows that are left over. */
    const size_t wide = FOLDED_ROWS * width, folds = rows / FOLDED_ROWS, rest = rows % FOLDED_ROWS;
    mf_block partial;
    _Static_assert(2 * FOLDED_ROWS * MF_NARROW_COLUMNS <= MF_BLOCK, "they must fit in a block");
    mf_reduce_columns(reducer, &(mf_columns){in, &partial, wide, folds, wide, 1}, 1);
    if (rest > 0)
        mf_reduce_columns(
            reducer,
            &(mf_columns){(const char *)in + folds * wide * mf_dtype_size(reducer->from),
                          partial.bytes + wide * mf_dtype_size(reducer->to), rest * width, 1,
                          rest * width, 1},
            1);
    const mf_reducer joining = mf_joining_reducer(reducer);
    mf_reduce_columns(&joining, &(mf_columns){&partial, out, width, FOLDED_ROWS + rest, width, 1},
                      1);
}

void mf_reduce_short_lines(const mf_reducer *reducer, const void *in, void *out, mf_lines lines,
                           mf_range some) {
    _Alignas(MF_CACHE_LINE) char tile[TILE_BYTES];
    const size_t size = mf_dtype_size(reducer->from),
                 most = mf_tile_width(TILE_BYTES / size, lines.count);
    for (mf_bundle bundle; mf_next_tile(&some, lines.inner, most, &bundle);) {
        mf_gather_tile(reducer->kernels, lines, &bundle, size, in, tile);
        mf_reduce_columns(reducer,
                          &(mf_columns){tile,
                                        (char *)out + bundle.line * mf_dtype_size(reducer->to),
                                        bundle.width, lines.count, bundle.width, 1},
                          1);
    }
}

void mf_reduce_rows(const mf_reducer *reducer, const void *in, void *out, size_t rows,
                    size_t count) {
    if (count > 0 && count <= (mf_dtype_size(reducer->from) == 4 ? 2 * SHORT_ROW : SHORT_ROW)) {
        mf_reduce_short_lines(reducer, in, out, (mf_lines){rows, count, 1}, (mf_range){0, rows});
        return;
    }
    const bool floats = has_kernel_for(reducer, MINFER_FLOAT32);
    if (count > 0 && !floats && typed_dtype(reducer)) {
        typed_rows(reducer, typed_dtype(reducer), in, out, rows, count);
        return;
    }
    if (floats) {
        reducer->kernels->pooling.rows[reducer->kind](in, out, rows, count);
        return;
    }
    if (sums_exponentials_of_doubles(reducer)) {
        for (size_t row = 0; row < rows; row++)
            ((double *)out)[row] =
                log_sum_exp_row(reducer->kernels, (const double *)in + row * count, count);
        return;
    }
    const size_t in_size = mf_dtype_size(reducer->from), out_size = mf_dtype_size(reducer->to);
    const accumulator start = identity(reducer);
    for (size_t row = 0; row < rows; row++) {
        accumulator total = start;
        for (size_t at = 0; at < count; at += BLOCK)
            take_block(reducer, (const char *)in + (row * count + at) * in_size,
                       mf_min(count - at, BLOCK), &total, 0);
        mf_convert(accumulator_dtype(reducer->to), &total, reducer->to,
                   (char *)out + row * out_size, 1);
    }
}

void mf_take_roots(const mf_reducer *reducer, void *values, size_t count, double p) {
    const bool single = reducer->to == MINFER_FLOAT32;
    float *floats = values;
    double *doubles = values;
    if (p == 2 && single)
        reducer->kernels->elementwise.unary[MF_UNARY_SQRT](floats, floats, count, 0, 0);
    else if (p == 2)
        mf_map_doubles(reducer->kernels, MF_UNARY_SQRT, sqrt, doubles, count);
    for (size_t i = 0; p != 1 && p != 2 && i < count; i++) {
        if (single)
            floats[i] = (float)pow(floats[i], 1 / p);
        else
            doubles[i] = pow(doubles[i], 1 / p);
    }
}
