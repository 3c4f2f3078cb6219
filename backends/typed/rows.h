/* Reductions and searches, for the types where a plain loop is not enough. */
#include "backends/typed/loop.h"

typedef double doubles
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double)), may_alias));

enum {
    DOUBLE_LANES = VECTOR_BYTES / sizeof(double),
    ACCUMULATORS = 4, /* to hide the latency of each */
};

MF_INLINE doubles join_vectors(mf_reduce_kind kind, doubles a, doubles b) {
    switch (kind) {
    case MF_REDUCE_MAX: return VECTOR_MAX(a, b);
    case MF_REDUCE_MIN: return VECTOR_MIN(a, b);
    case MF_REDUCE_PRODUCT: return a * b;
    default: return a + b;
    }
}

MF_INLINE double join_doubles(mf_reduce_kind kind, double a, double b) {
    switch (kind) {
    case MF_REDUCE_MAX: return a > b ? a : b;
    case MF_REDUCE_MIN: return a < b ? a : b;
    case MF_REDUCE_PRODUCT: return a * b;
    default: return a + b;
    }
}

/* The compiler may not reorder a sum of floats. And keeping a NaN would slow an extreme down, so a
 * sum of squares goes beside it, which is NaN if and only if a value is. */
MF_INLINE double reduce_doubles(mf_reduce_kind kind, double total, const double *in, size_t count) {
    const doubles *vectors = (const doubles *)in;
    const size_t whole = count / DOUBLE_LANES;
    double any = 0;
    if (whole > 0) {
        doubles totals[ACCUMULATORS], squares[ACCUMULATORS] = {{0}};
        EACH_LANE(ACCUMULATORS)
        totals[i] = total - (doubles){0};
        size_t at = 0;
        for (; at + ACCUMULATORS <= whole; at += ACCUMULATORS) {
            EACH_LANE(ACCUMULATORS) {
                totals[i] = join_vectors(kind, totals[i], vectors[at + i]);
                squares[i] = VECTOR_FMA(vectors[at + i], vectors[at + i], squares[i]);
            }
        }
        doubles lanes = join_vectors(kind, join_vectors(kind, totals[0], totals[1]),
                                     join_vectors(kind, totals[2], totals[3]));
        doubles all = (squares[0] + squares[1]) + (squares[2] + squares[3]);
        for (; at < whole; at++) {
            lanes = join_vectors(kind, lanes, vectors[at]);
            all = VECTOR_FMA(vectors[at], vectors[at], all);
        }
        EACH_LANE(DOUBLE_LANES) {
            total = i == 0 ? lanes[0] : join_doubles(kind, total, lanes[i]);
            any = i == 0 ? all[0] : any + all[i];
        }
    }
    for (size_t at = whole * DOUBLE_LANES; at < count; at++) {
        KEEP_SCALAR();
        total = join_doubles(kind, total, in[at]);
        any = fma(in[at], in[at], any);
    }
    return (kind == MF_REDUCE_MAX || kind == MF_REDUCE_MIN) && isnan(any) ? any : total;
}

/* The extreme of at least 16 bytes. The last 16 may be taken twice, which leaves no scalar tail. */
MF_INLINE uint8_t reduce_bytes(mf_reduce_kind kind, const uint8_t *in, size_t count) {
    const uint8_t flip = kind == MF_REDUCE_MAX ? 0 : UINT8_MAX;
    uint8_t lanes[16], most = 0;
    EACH(sizeof lanes)
    lanes[i] = in[count - sizeof lanes + i] ^ flip;
    for (size_t at = 0; at + sizeof lanes < count; at += sizeof lanes) {
        EACH(sizeof lanes) {
            const uint8_t x = in[at + i] ^ flip;
            lanes[i] = x > lanes[i] ? x : lanes[i];
        }
    }
    for (size_t i = 0; i < sizeof lanes; i++)
        most = lanes[i] > most ? lanes[i] : most;
    return most ^ flip;
}

/* The last vector of a row overlaps the one before. To find the last of equal values, it walks the
 * rows backwards. */
static bool find_extremes(const mf_columns *columns, bool largest, bool takes_last) {
    typedef int64_t places
        __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(int64_t)), may_alias));
    const mf_columns job = *columns;
    if (job.width < DOUBLE_LANES)
        return false;
    const int64_t first = takes_last ? (int64_t)job.rows - 1 : 0, step = takes_last ? -1 : 1;
    const int64_t sign = largest ? 0 : INT64_MIN;
    places nans = {0};
    for (size_t repeat = 0; repeat < job.repeats; repeat++) {
        for (size_t at = 0; at < job.width; at += DOUBLE_LANES) {
            const size_t column = mf_min(at, job.width - DOUBLE_LANES);
            const double *in = (const double *)job.in + repeat * job.repeat_stride + column;
            places place = first + (places){0}, found = place;
            doubles best = -INFINITY - (doubles){0};
            for (int64_t row = first; (size_t)row < job.rows; row += step, place += step) {
                const doubles x =
                    (doubles)(*(const places *)(in + (size_t)row * job.row_stride) ^ sign);
                const places wins = (places)(x > best);
                found = (place & wins) | (found & ~wins);
                best = VECTOR_MAX(best, x);
                nans |= (places)(x != x); // NOLINT(misc-redundant-expression)
            }
            *(places *)((int64_t *)job.out + repeat * job.width + column) = found;
        }
    }
    int64_t any = 0;
    EACH_LANE(DOUBLE_LANES)
    any |= nans[i];
    return !any;
}
