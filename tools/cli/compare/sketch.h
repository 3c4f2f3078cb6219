/* A count sketch: a tensor of any size as a thousand numbers, from which its distance to another of
 * the same shape can be told. Each element is added to one bucket, with a sign that a hash of its
 * position gives. That is linear and keeps lengths, to about 2%; a small tensor is kept exactly. So
 * no tensor has to be held while the other model runs, and any two can be compared at once. */
#ifndef CLI_COMPARE_SKETCH_H
#define CLI_COMPARE_SKETCH_H

#include "tensor.h"

enum {
    SKETCH_BUCKETS = 1024
};

typedef struct sketch {
    uint64_t shape;      /* a hash of the dimensions */
    uint64_t non_finite; /* a hash of where infinities and NaNs are, which the buckets leave out */
    size_t used;         /* of the buckets */
    float buckets[SKETCH_BUCKETS];
    /* For quantised values, whose scale and zero point are not known: the sketch of all ones. */
    bool is_quantised;
    float ones[];
} sketch;

/* Gives null for a value that is no tensor of floats or of quantised values. The caller frees it.
 */
bool sketch_make(const minfer_value *value, sketch **made);
/* |a - b| / |a|, for floats `a`. Quantised `b` gets the scale and the zero point that fit best. */
double sketch_error(const sketch *a, const sketch *b);

#endif
