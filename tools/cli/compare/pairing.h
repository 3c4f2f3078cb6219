/* Finds the tensor in B that stands for each of A's. Converters rename tensors, fuse some away and
 * add others, so three kinds of evidence are tried in turn: names, values and order. */
#ifndef CLI_COMPARE_PAIRING_H
#define CLI_COMPARE_PAIRING_H

#include "compare/sketch.h"

typedef struct traced_tensor {
    const char *name, *node, *op; /* an input has only a name */
    sketch *values;               /* null if it cannot be compared */
    struct traced_tensor *partner;
    /* Set in those of A that have a partner. */
    const char *paired_by;
    double error;
} traced_tensor;

/* A model's inputs and then its tensors, in the order of their making. */
typedef struct trace {
    traced_tensor *items;
    size_t count;
} trace;

/* A's sketches are all of floats. */
void pair_tensors(const trace *a, const trace *b);

#endif
