/* Chooses a fold's kernel, and does the folds that have none. */
#include "ops/engines/fold.h"

#include "core/convert.h"

/* Elements that are converted at once, on the stack. */
enum {
    BLOCK = 128
};

typedef union wide {
    double real;
    int64_t whole;
    uint64_t natural;
} wide;

mf_folder mf_power_folder(const mf_kernels *kernels, minfer_dtype dtype, double p) {
    const mf_fold fold = p == 2 ? MF_FOLD_SQUARE_SUM : MF_FOLD_ABS_SUM;
    return (mf_folder){kernels, fold, dtype, dtype, .power = p == 1 || p == 2 ? 0 : p};
}

mf_folder mf_joining_folder(const mf_folder *folder) {
    const bool sums = folder->fold == MF_FOLD_ABS_SUM || folder->fold == MF_FOLD_SQUARE_SUM;
    return (mf_folder){folder->kernels, sums ? MF_FOLD_SUM : folder->fold, folder->to, folder->to};
}

static minfer_dtype wide_dtype(minfer_dtype dtype) {
    if (mf_dtype_in(dtype, MF_FLOATS))
        return MINFER_FLOAT64;
    return mf_dtype_in(dtype, MF_SIGNED) ? MINFER_INT64 : MINFER_UINT64;
}

static wide identity(const mf_folder *folder) {
    if (wide_dtype(folder->to) == MINFER_FLOAT64)
        return (wide){.real = mf_fold_identity(folder->fold)};
    const bool is_signed = mf_dtype_in(folder->to, MF_SIGNED);
    const uint64_t highest = UINT64_MAX >> (64 - 8 * mf_dtype_size(folder->to) + is_signed);
    if (folder->fold == MF_FOLD_MIN)
        return (wide){.natural = highest};
    if (folder->fold == MF_FOLD_MAX)
        return (wide){.natural = is_signed ? ~highest : 0};
    return (wide){.natural = folder->fold == MF_FOLD_PRODUCT};
}

static double add_in_log_space(double a, double b) {
    if (isinf(a) && a == b)
        return a;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static double take_real(mf_fold fold, double total, double x) {
    switch (fold) {
    case MF_FOLD_ABS_SUM: return total + fabs(x);
    case MF_FOLD_SQUARE_SUM: return total + x * x;
    case MF_FOLD_PRODUCT: return total * x;
    case MF_FOLD_MAX: return x > total || isnan(x) ? x : total;
    case MF_FOLD_MIN: return x < total || isnan(x) ? x : total;
    case MF_FOLD_LOG_SUM_EXP: return add_in_log_space(total, x);
    default: return total + x;
    }
}

/* Unsigned arithmetic wraps, and serves both classes. `sign` is the sign bit, or zero. */
static uint64_t take_integer(mf_fold fold, uint64_t total, uint64_t x, uint64_t sign) {
    switch (fold) {
    case MF_FOLD_ABS_SUM: return total + (x & sign ? 0 - x : x);
    case MF_FOLD_SQUARE_SUM: return total + x * x;
    case MF_FOLD_PRODUCT: return total * x;
    case MF_FOLD_MAX: return (x ^ sign) > (total ^ sign) ? x : total;
    case MF_FOLD_MIN: return (x ^ sign) < (total ^ sign) ? x : total;
    default: return total + x;
    }
}

/* Folds element i, of at most BLOCK, into totals[i x step]. */
static void take_block(const mf_folder *folder, const char *in, size_t count, wide *totals,
                       size_t step) {
    const minfer_dtype dtype = wide_dtype(folder->to);
    const uint64_t sign = dtype == MINFER_INT64 ? (uint64_t)1 << 63 : 0;
    wide values[BLOCK];
    mf_convert(folder->from, in, dtype, values, count);
    for (size_t i = 0; folder->power != 0 && i < count; i++)
        values[i].real = pow(fabs(values[i].real), folder->power);
    for (size_t i = 0; i < count; i++) {
        wide *total = &totals[i * step];
        if (dtype == MINFER_FLOAT64)
            total->real = take_real(folder->fold, total->real, values[i].real);
        else
            total->natural = take_integer(folder->fold, total->natural, values[i].natural, sign);
    }
}

static void wide_columns(const mf_folder *folder, const mf_columns *job, double divisor) {
    const size_t in_size = mf_dtype_size(folder->from), out_size = mf_dtype_size(folder->to);
    const wide start = identity(folder);
    for (size_t repeat = 0; repeat < job->repeats; repeat++) {
        for (size_t at = 0; at < job->width; at += BLOCK) {
            const size_t count = mf_min(job->width - at, BLOCK);
            const char *in = (const char *)job->in + (repeat * job->repeat_stride + at) * in_size;
            char *out = (char *)job->out + (repeat * (job->width + job->out_gap) + at) * out_size;
            wide totals[BLOCK];
            for (size_t i = 0; i < count; i++)
                totals[i] = start;
            for (size_t row = 0; row < job->rows; row++)
                take_block(folder, in + row * job->row_stride * in_size, count, totals, 1);
            for (size_t i = 0; divisor != 1 && i < count; i++)
                totals[i].real /= divisor;
            mf_convert(wide_dtype(folder->to), totals, folder->to, out, count);
        }
    }
}

static bool has_kernel_for(const mf_folder *folder, minfer_dtype dtype) {
    return folder->from == dtype && folder->to == dtype && folder->power == 0;
}

void mf_fold_columns(const mf_folder *folder, mf_columns *columns, double divisor) {
    const mf_pooling_kernels *kernels = &folder->kernels->pooling;
    columns->scale = 1 / (float)divisor;
    if (has_kernel_for(folder, MINFER_FLOAT32))
        kernels->columns[folder->fold](columns);
    else if (folder->fold == MF_FOLD_MAX && has_kernel_for(folder, MINFER_UINT8))
        kernels->max_uint8(columns);
    else if (folder->fold == MF_FOLD_MAX && has_kernel_for(folder, MINFER_INT8))
        kernels->max_int8(columns);
    else
        wide_columns(folder, columns, divisor);
}

void mf_fold_rows(const mf_folder *folder, const void *in, void *out, size_t rows, size_t count) {
    if (has_kernel_for(folder, MINFER_FLOAT32)) {
        folder->kernels->pooling.rows[folder->fold](in, out, rows, count);
        return;
    }
    const size_t in_size = mf_dtype_size(folder->from), out_size = mf_dtype_size(folder->to);
    const wide start = identity(folder);
    for (size_t row = 0; row < rows; row++) {
        wide total = start;
        for (size_t at = 0; at < count; at += BLOCK)
            take_block(folder, (const char *)in + (row * count + at) * in_size,
                       mf_min(count - at, BLOCK), &total, 0);
        mf_convert(wide_dtype(folder->to), &total, folder->to, (char *)out + row * out_size, 1);
    }
}

void mf_take_roots(minfer_dtype dtype, void *values, size_t count, double p) {
    float *floats = values;
    double *doubles = values;
    for (size_t i = 0; p != 1 && i < count; i++) {
        if (dtype == MINFER_FLOAT32)
            floats[i] = p == 2 ? sqrtf(floats[i]) : (float)pow(floats[i], 1 / p);
        else
            doubles[i] = p == 2 ? sqrt(doubles[i]) : pow(doubles[i], 1 / p);
    }
}
