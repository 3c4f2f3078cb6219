/* Random graphs made of the patterns that the passes match, and of near misses of them: other
 * constants, shared weights, odd broadcasts, and intermediates that are outputs too. */
#ifndef TESTS_GRAPH_PASSES_RANDOM_GRAPH_H
#define TESTS_GRAPH_PASSES_RANDOM_GRAPH_H

#include "tests/support/model.h"
#include "tests/support/test.h"

typedef struct shape {
    int rank;
    int dims[6];
} shape;

#define SHAPE(...) ((shape){(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}})

typedef struct tensor {
    const char *name;
    shape shape;
} tensor;

enum {
    MOST_MOTIFS = 12
};

typedef struct generator {
    test_model *model;
    int names;
    const char *listing;          /* the graph so far, for the message of a failure */
    tensor made[MOST_MOTIFS + 1]; /* the input, and each motif's result */
    int made_count;
    tensor last_weight;
    const char *last_rounding; /* a scale and a zero point */
} generator;

/* Adds nodes after `x` and gives their result; or gives `x` if it does not suit. */
typedef tensor motif(generator *g, tensor x);

motif convolve, convolve_transposed, normalise_batch, normalise_groups, pool, excite, shuffle,
    focus, upsample;
motif use_constant, activate, add_earlier, join, cut, transpose, regroup, normalise, reduce,
    multiply, attend;

motif round_to_codes, convolve_codes, multiply_codes, map_codes, slide_over_codes;

static inline int pick(int low, int high) {
    return (int)random_int(low, high);
}

static inline bool one_in(int chances) {
    return pick(1, chances) == 1;
}

#define ONE_OF(...)                                                                                \
    ((const char *const[]){                                                                        \
        __VA_ARGS__})[pick(0, (int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)) - 1)]

int count_of(shape s);
/* "2x3" with an "x", "2,3" with a comma. */
const char *dims_text(shape s, const char *separator);

/* Adds a node, "Relu(x)", and gives the name of its output. */
const char *emit(generator *g, const char *format, ...) MF_PRINTF(2);
/* Add or Mul, with the inputs in either order. */
const char *commute(generator *g, const char *op, const char *a, const char *b);
const char *constant(generator *g, shape s, double low, double high);
/* With a target that is constant, or has a -1, or is computed from x's shape. */
tensor reshape(generator *g, tensor x, shape to);
tensor permute(generator *g, tensor x, shape perm);

/* Builds and feeds the graph of this seed, and gives its listing. */
const char *random_graph(test_model *model, uint64_t seed, bool quantized);

#endif
