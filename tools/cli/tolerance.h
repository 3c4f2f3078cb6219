/* Compares a result with the expected one, by the rules of ONNX's backend test runner. */
#ifndef CLI_TOLERANCE_H
#define CLI_TOLERANCE_H

#include <stdbool.h>

#include <minfer.h>

typedef struct tolerance {
    double relative, absolute;
} tolerance;

/* Kinds, types and shapes must match, and integers and booleans exactly. A float may be off by
 * absolute + relative x |expected|; NaN matches NaN, and an infinity itself. Records the cause. */
bool values_match(const minfer_value *actual, const minfer_value *expected, tolerance allowed);

#endif
