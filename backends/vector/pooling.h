/* Reductions down columns and along rows, over vec.h. */
#ifndef MF_BACKENDS_VECTOR_POOLING_H
#define MF_BACKENDS_VECTOR_POOLING_H

#include "backends/vector/math.h"

/* Independent accumulators, to hide the latency of the arithmetic. */
enum {
    ACCUMULATORS = 4
};

/* `v` in the first `count` lanes, and `rest` in the others. */
MF_INLINE vec first_lanes(vec v, size_t count, vec rest) {
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    _Static_assert(MF_COUNT_OF(lanes) >= VEC_LANES, "each lane needs a number");
    return vec_select(vec_less(vec_load(lanes), vec_set((float)(int)count)), v, rest);
}

/* A reduction in progress, in each lane. */
typedef struct reduction_state {
    vec value;
    /* For the maximum and the minimum, which may lose a NaN, this is a sum of squares: it is NaN if
     * and only if a value was. For MF_REDUCE_LOG_SUM_EXP, it is the shift that keeps the
     * exponentials finite. */
    vec extra;
} reduction_state;

MF_INLINE reduction_state start_reduction(mf_reduce_kind kind) {
    return (reduction_state){vec_set(mf_reduce_identity(kind)), vec_zero()};
}

MF_INLINE reduction_state start_exponentials(vec largest) {
    const vec_condition finite = vec_equal(vec_sub(largest, largest), vec_zero());
    return (reduction_state){vec_zero(), vec_select(finite, largest, vec_zero())};
}

MF_INLINE reduction_state reduce_step(mf_reduce_kind kind, reduction_state state, vec x) {
    vec value = state.value, extra = state.extra;
    switch (kind) {
    case MF_REDUCE_ABS_SUM: value = vec_add(value, vec_abs(x)); break;
    case MF_REDUCE_SQUARE_SUM: value = vec_fma(x, x, value); break;
    case MF_REDUCE_PRODUCT: value = vec_mul(value, x); break;
    case MF_REDUCE_MAX: value = vec_max(value, x); break;
    case MF_REDUCE_MIN: value = vec_min(value, x); break;
    case MF_REDUCE_LOG_SUM_EXP: value = vec_add(value, vec_exp(vec_sub(x, extra))); break;
    default: value = vec_add(value, x); break;
    }
    if (kind == MF_REDUCE_MAX || kind == MF_REDUCE_MIN)
        extra = vec_fma(x, x, extra);
    return (reduction_state){value, extra};
}

MF_INLINE vec reduction_result(mf_reduce_kind kind, reduction_state state) {
    if (kind == MF_REDUCE_MAX || kind == MF_REDUCE_MIN)
        return vec_select(vec_equal(state.extra, state.extra), state.value, state.extra);
    if (kind == MF_REDUCE_LOG_SUM_EXP)
        return vec_add(vec_log(state.value), state.extra);
    return state.value;
}

/* ---- Columns ---- */

MF_INLINE void reduce_down(mf_reduce_kind kind, const mf_columns *job, const float *in,
                           reduction_state *states, size_t vectors, size_t lanes) {
    for (size_t row = 0; row < job->rows; row++) {
        const float *values = in + row * job->row_stride;
        MF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            states[i] = reduce_step(kind, states[i], vec_load_some(values + i * VEC_LANES, lanes));
    }
}

/* Several whole vectors side by side, or some lanes of one. */
MF_INLINE void reduce_vectors(mf_reduce_kind kind, const mf_columns *job, const float *in,
                              float *out, size_t vectors, size_t lanes) {
    reduction_state states[ACCUMULATORS];
    MF_UNROLL
    for (size_t i = 0; i < vectors; i++)
        states[i] = start_reduction(kind);
    if (kind == MF_REDUCE_LOG_SUM_EXP) {
        reduce_down(MF_REDUCE_MAX, job, in, states, vectors, lanes);
        MF_UNROLL
        for (size_t i = 0; i < vectors; i++)
            states[i] = start_exponentials(states[i].value);
    }
    reduce_down(kind, job, in, states, vectors, lanes);
    MF_UNROLL
    for (size_t i = 0; i < vectors; i++) {
        vec result = reduction_result(kind, states[i]);
        if (job->divisor != 1)
            result = vec_div(result, vec_set(job->divisor));
        vec_store_some(out + i * VEC_LANES, result, lanes);
    }
}

MF_INLINE void reduce_columns(mf_reduce_kind kind, const mf_columns *columns) {
    const mf_columns job = *columns; /* a copy, which the stores cannot alias */
    /* An exponential has enough instructions to hide its own latency, and unrolling it would take
     * much code. */
    const bool unrolls = kind != MF_REDUCE_LOG_SUM_EXP;
    const size_t step = (size_t)ACCUMULATORS * VEC_LANES;
    for (size_t repeat = 0; repeat < job.repeats; repeat++) {
        const float *in = (const float *)job.in + repeat * job.repeat_stride;
        float *out = (float *)job.out + repeat * (job.width + job.out_gap);
        size_t at = 0;
        for (; unrolls && at + step <= job.width; at += step)
            reduce_vectors(kind, &job, in + at, out + at, ACCUMULATORS, VEC_LANES);
        if (unrolls && at + step / 2 <= job.width) {
            reduce_vectors(kind, &job, in + at, out + at, ACCUMULATORS / 2, VEC_LANES);
            at += step / 2;
        }
        for (; at < job.width; at += VEC_LANES)
            reduce_vectors(kind, &job, in + at, out + at, 1, mf_min(job.width - at, VEC_LANES));
    }
}

/* ---- Rows ---- */

MF_INLINE reduction_state join_reductions(mf_reduce_kind kind, reduction_state a,
                                          reduction_state b) {
    switch (kind) {
    case MF_REDUCE_PRODUCT: return (reduction_state){vec_mul(a.value, b.value), a.extra};
    case MF_REDUCE_MAX:
        return (reduction_state){vec_max(a.value, b.value), vec_add(a.extra, b.extra)};
    case MF_REDUCE_MIN:
        return (reduction_state){vec_min(a.value, b.value), vec_add(a.extra, b.extra)};
    default: return (reduction_state){vec_add(a.value, b.value), a.extra};
    }
}

/* Reduces a row to the lanes of one vector. */
MF_INLINE reduction_state reduce_along(mf_reduce_kind kind, reduction_state state, const float *in,
                                       size_t count) {
    const size_t step = (size_t)ACCUMULATORS * VEC_LANES;
    size_t at = 0;
    if (kind != MF_REDUCE_LOG_SUM_EXP && count >= step) {
        reduction_state partials[ACCUMULATORS] = {state, state, state, state};
        for (; at + step <= count; at += step) {
            MF_UNROLL
            for (size_t i = 0; i < ACCUMULATORS; i++)
                partials[i] = reduce_step(kind, partials[i], vec_load(in + at + i * VEC_LANES));
        }
        state = join_reductions(kind, join_reductions(kind, partials[0], partials[1]),
                                join_reductions(kind, partials[2], partials[3]));
    }
    for (; at + VEC_LANES <= count; at += VEC_LANES)
        state = reduce_step(kind, state, vec_load(in + at));
    if (at < count) {
        const vec identity = vec_set(mf_reduce_identity(kind));
        const vec tail = first_lanes(vec_load_part(in + at, count - at), count - at, identity);
        state = reduce_step(kind, state, tail);
    }
    return state;
}

MF_INLINE float lanes_product(vec v) {
    float lanes[VEC_LANES], product = 1;
    vec_store(lanes, v);
    for (size_t i = 0; i < VEC_LANES; i++)
        product *= lanes[i];
    return product;
}

/* A NaN may be missed. */
MF_INLINE float row_largest(const float *in, size_t count) {
    return vec_largest(
        reduce_along(MF_REDUCE_MAX, start_reduction(MF_REDUCE_MAX), in, count).value);
}

MF_INLINE float reduce_row(mf_reduce_kind kind, const float *in, size_t count) {
    reduction_state state = start_reduction(kind);
    if (kind == MF_REDUCE_LOG_SUM_EXP)
        state = start_exponentials(vec_set(row_largest(in, count)));
    state = reduce_along(kind, state, in, count);
    if ((kind == MF_REDUCE_MAX || kind == MF_REDUCE_MIN) && isnan(vec_sum(state.extra)))
        return NAN;
    switch (kind) {
    case MF_REDUCE_PRODUCT: return lanes_product(state.value);
    case MF_REDUCE_MAX: return vec_largest(state.value);
    case MF_REDUCE_MIN: return -vec_largest(vec_mul(state.value, vec_set(-1)));
    case MF_REDUCE_LOG_SUM_EXP: return logf(vec_sum(state.value)) + vec_largest(state.extra);
    default: return vec_sum(state.value);
    }
}

#define REDUCTION_KERNELS(name, kind)                                                              \
    static void name##_columns(const mf_columns *columns) {                                        \
        reduce_columns(kind, columns);                                                             \
    }                                                                                              \
    static void name##_rows(const float *in, float *out, size_t rows, size_t count) {              \
        for (size_t row = 0; row < rows; row++)                                                    \
            out[row] = reduce_row(kind, in + row * count, count);                                  \
    }

REDUCTION_KERNELS(sum, MF_REDUCE_SUM)
REDUCTION_KERNELS(abs_sum, MF_REDUCE_ABS_SUM)
REDUCTION_KERNELS(square_sum, MF_REDUCE_SQUARE_SUM)
REDUCTION_KERNELS(product, MF_REDUCE_PRODUCT)
REDUCTION_KERNELS(max, MF_REDUCE_MAX)
REDUCTION_KERNELS(min, MF_REDUCE_MIN)
REDUCTION_KERNELS(log_sum_exp, MF_REDUCE_LOG_SUM_EXP)

/* ---- Bytes ---- */

/* Flipping the top bit of signed bytes puts them in unsigned order. */
#define MAX_BYTES(lanes)                                                                           \
    for (; at + (lanes) <= job.width; at += (lanes)) {                                             \
        typedef uint8_t bytes __attribute__((vector_size(lanes), aligned(1), may_alias));          \
        bytes best = {0};                                                                          \
        for (size_t row = 0; row < job.rows; row++) {                                              \
            const bytes x = *(const bytes *)(in + row * job.row_stride + at) ^ flip;               \
            const bytes wins = (bytes)(x > best);                                                  \
            best = (x & wins) | (best & ~wins);                                                    \
        }                                                                                          \
        *(bytes *)(out + at) = best ^ flip;                                                        \
    }

MF_INLINE void max_byte_columns(const mf_columns *columns, uint8_t flip) {
    const mf_columns job = *columns;
    for (size_t repeat = 0; repeat < job.repeats; repeat++) {
        const uint8_t *in = (const uint8_t *)job.in + repeat * job.repeat_stride;
        uint8_t *out = (uint8_t *)job.out + repeat * (job.width + job.out_gap);
        size_t at = 0;
        MAX_BYTES(VEC_BYTES)
        MAX_BYTES(8)
        for (; at < job.width; at++) {
            uint8_t best = 0;
            for (size_t row = 0; row < job.rows; row++) {
                const uint8_t x = in[row * job.row_stride + at] ^ flip;
                best = x > best ? x : best;
            }
            out[at] = best ^ flip;
        }
    }
}

static void max_uint8_columns(const mf_columns *columns) {
    max_byte_columns(columns, 0);
}

static void max_int8_columns(const mf_columns *columns) {
    max_byte_columns(columns, 0x80);
}

/* ---- Interpolation ---- */

MF_INLINE void blend_vectors(const mf_blend *job, size_t i, size_t column, size_t vectors,
                             size_t lanes) {
    vec sums[ACCUMULATORS] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    for (size_t tap = i * job->taps; tap < (i + 1) * job->taps; tap++) {
        const float weight = ((const float *)job->weights)[tap];
        if (weight == 0)
            continue;
        const float *in = (const float *)job->in + job->sources[tap] * job->in_stride + column;
        MF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] = vec_fma(vec_set(weight), vec_load_some(in + v * VEC_LANES, lanes), sums[v]);
    }
    float *out = (float *)job->out + i * job->out_stride + column;
    MF_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_some(out + v * VEC_LANES, sums[v], lanes);
}

MF_INLINE void blend_scalars(const mf_blend *job, size_t taps, size_t in_stride) {
    const float *in = job->in, *weights = job->weights;
    for (size_t i = 0; i < job->count; i++) {
        const size_t *sources = job->sources + i * taps;
        float sum = 0;
#pragma GCC unroll 4
        for (size_t tap = 0; tap < taps; tap++)
            sum += weights[i * taps + tap] * in[sources[tap] * in_stride];
        ((float *)job->out)[i * job->out_stride] = sum;
        /* A weight of zero must add nothing, but 0 x infinity is NaN. So a NaN is worked out again
         * by the path that skips such taps. */
        if (isnan(sum))
            blend_vectors(job, i, 0, 1, 1);
    }
}

static void blend_columns(const mf_blend *blend) {
    const mf_blend job = *blend;
    if (job.width == 1) {
        if (job.taps == 4 && job.in_stride == 1)
            blend_scalars(&job, 4, 1);
        else
            blend_scalars(&job, job.taps, job.in_stride);
        return;
    }
    const size_t step = (size_t)ACCUMULATORS * VEC_LANES;
    for (size_t i = 0; i < job.count; i++) {
        size_t at = 0;
        for (; at + step <= job.width; at += step)
            blend_vectors(&job, i, at, ACCUMULATORS, VEC_LANES);
        if (at + step / 2 <= job.width) {
            blend_vectors(&job, i, at, ACCUMULATORS / 2, VEC_LANES);
            at += step / 2;
        }
        for (; at < job.width; at += VEC_LANES)
            blend_vectors(&job, i, at, 1, mf_min(job.width - at, VEC_LANES));
    }
}

static void install_pooling(mf_kernels *kernels) {
    kernels->pooling = (mf_pooling_kernels){
        .columns = {sum_columns, abs_sum_columns, square_sum_columns, product_columns, max_columns,
                    min_columns, log_sum_exp_columns},
        .rows = {sum_rows, abs_sum_rows, square_sum_rows, product_rows, max_rows, min_rows,
                 log_sum_exp_rows},
        .max_uint8 = max_uint8_columns,
        .max_int8 = max_int8_columns,
        .blend = blend_columns,
    };
}

#endif
