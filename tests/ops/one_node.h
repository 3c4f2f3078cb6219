/* Models of one node, which reads `x` and writes `y`, and the shapes that their tests walk. */
#ifndef TESTS_OPS_ONE_NODE_H
#define TESTS_OPS_ONE_NODE_H

#include "tests/support/model.h"
#include "tests/support/test.h"

/* `line` is as for node(). The input has been fed, and more outputs may be added. */
test_model *one_node(int opset, minfer_dtype dtype, const char *shape, test_data data,
                     const char *line);
/* The same in float32, with the elements 0, 1, 2 and so on. */
test_model *counting_node(int opset, const char *shape, const char *line);

/* Puts the node between two convolutions, so that it works on channels-last data, and compares that
 * with ONNX's order. `channels` are those of its output. */
void expect_same_in_both_layouts(int opset, const char *shape, const char *line, int channels);

/* "2x3", and "[2,3]". */
const char *shape_text(const int64_t *dims, int rank);
const char *list_text(const int64_t *values, int count);
size_t element_count(const int64_t *dims, int rank);
/* Between an element's position and its coordinates. */
void unravel(size_t position, const int64_t *dims, int rank, int64_t *coordinates);
size_t ravel(const int64_t *coordinates, const int64_t *dims, int rank);
/* Numbers that float32 holds exactly. */
double *random_numbers(size_t count, double low, double high);

#endif
