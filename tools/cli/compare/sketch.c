/* Count sketches of tensors. */
#include "compare/sketch.h"

#include <math.h>
#include <stdlib.h>

#include "compare/compare.h"

enum {
    /* A scale and a zero point can be fitted to fewer values whatever they are. */
    FEWEST_QUANTISED = 8
};

/* An attention mask is minus infinity, the least float32 or, after a conversion to float16, as
 * little as this. They all mean the same. */
static const double masked = -1e4;

/* The last steps of SplitMix64. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* A block's elements go to consecutive buckets, from a random one on. Without that turn, a column
 * of outliers would fall into the same few buckets in every row. */
static void add_block(sketch *sum, size_t first, size_t count, const double *numbers) {
    const size_t turn = (size_t)(mix(first) % SKETCH_BUCKETS); /* zero for the first block */
    for (size_t i = 0; i < count; i++) {
        const size_t bucket = (i + turn) % SKETCH_BUCKETS;
        const uint64_t hash = mix(first + i + 1);
        const float sign = hash >> 63 ? -1 : 1;
        const float number =
            (float)(!sum->is_quantised && numbers[i] < masked ? masked : numbers[i]);
        if (isfinite(number))
            sum->buckets[bucket] += sign * number;
        else
            sum->non_finite += hash;
        if (sum->is_quantised)
            sum->ones[bucket] += sign;
    }
}

bool sketch_make(const minfer_value *value, sketch **made) {
    const tensor source = tensor_of(value);
    const bool is_quantised = is_integer(source.dtype) && minfer_dtype_bits(source.dtype) <= 16 &&
                              source.count >= FEWEST_QUANTISED;
    *made = NULL;
    if (minfer_value_kind(value) != MINFER_TENSOR || source.count == 0 ||
        !(is_quantised || is_floating(source.dtype)))
        return true;
    sketch *sum = *made = allocate(1, sizeof *sum + (is_quantised ? sizeof sum->buckets : 0));
    sum->is_quantised = is_quantised;
    sum->used = source.count < SKETCH_BUCKETS ? source.count : SKETCH_BUCKETS;
    for (size_t axis = 0; axis < source.rank; axis++)
        sum->shape = mix(sum->shape + (uint64_t)source.dims[axis]);
    for (size_t first = 0; first < source.count; first += SKETCH_BUCKETS) {
        double numbers[SKETCH_BUCKETS];
        const size_t count = source.count - first < sum->used ? source.count - first : sum->used;
        if (!read_numbers(&source, first, count, numbers))
            return false;
        add_block(sum, first, count, numbers);
    }
    return true;
}

static double dot(const float *one, const float *other, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)one[i] * other[i];
    return sum;
}

double sketch_error(const sketch *a, const sketch *b) {
    if (a->non_finite != b->non_finite)
        return INFINITY;
    const size_t count = a->used;
    double scale = 1, offset = 0, difference_squares = 0, squares = 0;
    if (b->is_quantised) { /* least squares for a = scale * b + offset */
        const double n = dot(b->ones, b->ones, count);
        const double a_sum = dot(a->buckets, b->ones, count),
                     b_sum = dot(b->buckets, b->ones, count);
        const double variance = dot(b->buckets, b->buckets, count) - b_sum * b_sum / n;
        const double covariance = dot(a->buckets, b->buckets, count) - a_sum * b_sum / n;
        scale = variance > 0 && covariance > 0 ? covariance / variance : 0;
        offset = (a_sum - scale * b_sum) / n;
    }
    for (size_t i = 0; i < count; i++) {
        const double fitted = scale * b->buckets[i] + (b->is_quantised ? offset * b->ones[i] : 0);
        difference_squares += (a->buckets[i] - fitted) * (a->buckets[i] - fitted);
        squares += (double)a->buckets[i] * a->buckets[i];
    }
    return relative_error(difference_squares, squares);
}
