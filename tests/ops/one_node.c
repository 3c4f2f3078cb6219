/* Builds the models that the tests of single operators share. */
#include "tests/ops/one_node.h"

#include <inttypes.h>
#include <stdlib.h>

test_model *one_node(int opset, minfer_dtype dtype, const char *shape, test_data data,
                     const char *line) {
    test_model *m = new_model(opset);
    input(m, "x", dtype, shape);
    node(m, "%s", line);
    output(m, "y");
    feed(m, "x", shape, data);
    return m;
}

test_model *counting_node(int opset, const char *shape, const char *line) {
    return one_node(opset, MINFER_FLOAT32, shape, COUNTING_FROM(0), line);
}

void expect_same_in_both_layouts(int opset, const char *shape, const char *line, int channels) {
    char *sizes;
    const long in_channels = strtol(strchr(shape, 'x') + 1, &sizes, 10);
    const char *ones = "";
    for (; *sizes; sizes++)
        ones = *sizes == 'x' ? text("%sx1", ones) : ones;
    test_model *m = new_model(opset);
    input(m, "image", MINFER_FLOAT32, shape);
    weight(m, "before", MINFER_FLOAT32, text("%ldx%ld%s", in_channels, in_channels, ones), RANDOM);
    weight(m, "after", MINFER_FLOAT32, text("16x%d%s", channels, ones), RANDOM);
    node(m, "x = Conv(image, before)");
    node(m, "%s", line);
    node(m, "z = Conv(y, after)");
    output(m, "z");
    tolerance(m, 1e-4, 1e-6);
    expect_same_everywhere(m);
}

static const char *joined(const int64_t *values, int count, const char *separator) {
    const char *result = "";
    for (int i = 0; i < count; i++)
        result = text("%s%s%" PRId64, result, i > 0 ? separator : "", values[i]);
    return result;
}

const char *shape_text(const int64_t *dims, int rank) {
    return joined(dims, rank, "x");
}

const char *list_text(const int64_t *values, int count) {
    return text("[%s]", joined(values, count, ","));
}

size_t element_count(const int64_t *dims, int rank) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= (size_t)dims[axis];
    return count;
}

void unravel(size_t position, const int64_t *dims, int rank, int64_t *coordinates) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        coordinates[axis] = (int64_t)position % dims[axis];
        position /= (size_t)dims[axis];
    }
}

size_t ravel(const int64_t *coordinates, const int64_t *dims, int rank) {
    int64_t position = 0;
    for (int axis = 0; axis < rank; axis++)
        position = position * dims[axis] + coordinates[axis];
    return (size_t)position;
}

double *random_numbers(size_t count, double low, double high) {
    double *numbers = test_alloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)random_real(low, high);
    return numbers;
}
