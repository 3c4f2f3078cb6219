/* Shorthand for the tests of passes, whose models read `x` and write `y`. */
#ifndef TESTS_GRAPH_PASSES_BUILDER_H
#define TESTS_GRAPH_PASSES_BUILDER_H

#include "tests/support/model.h"
#include "tests/support/test.h"

/* One model, and the steps that should be left of it. */
typedef struct rewrite_case {
    /* "2x3", or a declared shape and the one that is fed: "?x3 2x3". */
    const char *x;
    /* Nodes, with a semicolon between them. A name such as w4x3, or w4x3_b for a second one, is a
     * weight of that shape, with random numbers from 0.5 to 1 if it starts with p for positive.
     * Each name that starts with y is an output. u8_4x3, s8_, s4_ and s32_ are random integers, and
     * u8_is7 is a scalar. */
    const char *nodes;
    /* "Conv Conv Add": every step of the optimised model, in any order. */
    const char *steps;
} rewrite_case;

test_model *build_case(const rewrite_case *which, minfer_dtype dtype);
void expect_steps(test_model *model, const char *steps);

/* Checks the steps of each row, and that its results are those of the model as it was written. */
#define TEST_REWRITES(name, ...)                                                                   \
    static const rewrite_case name##_cases[] = {__VA_ARGS__};                                      \
    TEST_EACH(name, MF_COUNT_OF(name##_cases)) {                                                   \
        test_model *m = build_case(&name##_cases[_i], MINFER_FLOAT32);                             \
        expect_same_unoptimized(m);                                                                \
        expect_steps(m, name##_cases[_i].steps);                                                   \
    }

#endif
