/* Builds a real ONNX file in a few lines, and runs it through the public API:
 *
 *     TEST(conv_pads_with_zeros) {
 *         test_model *m = new_model(17);
 *         input(m, "x", MINFER_FLOAT32, "1x1x?x?");
 *         weight(m, "w", MINFER_FLOAT32, "1x1x3x3", ALL(1));
 *         node(m, "y = Conv(x, w) pads=[1,1,1,1]");
 *         output(m, "y");
 *         feed(m, "x", "1x1x1x2", VALUES(3, 4));
 *         expect(m, "y", "1x1x1x2", VALUES(7, 7));
 *     }
 *
 * The model is opened and run when a result is first asked for. Feeding it again runs the same
 * session again. Everything is freed when the test ends.
 *
 * A shape is "2x3", or "" for a scalar. In a declaration, a dimension may also be "?" or a name in
 * capitals, "*" leaves the rank open, and "optional " and "sequence " may stand in front. A map is
 * "int64 keys" or "string keys". */
#ifndef TESTS_SUPPORT_MODEL_H
#define TESTS_SUPPORT_MODEL_H

#include "tests/support/message.h"

typedef struct test_model test_model;

/* ---- The elements of a tensor, converted to its type ---- */

typedef struct test_data {
    const double *values;
    size_t count;
    const void *raw;
    double low, high, step;
    const char *const *strings;
} test_data;

#define VALUES(...)                                                                                \
    ((test_data){(const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})
#define STRINGS(...)                                                                               \
    ((test_data){.strings = (const char *const[]){__VA_ARGS__},                                    \
                 .count = sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})
/* An array of doubles. */
#define NUMBERS(array, count) ((test_data){array, count})
/* Elements that are of the tensor's type already, as the API takes them; or mf_string. */
#define RAW(elements) ((test_data){.raw = (elements)})
#define ALL(value) ((test_data){.low = (value), .high = (value)})
#define COUNTING_FROM(first) ((test_data){.low = (first), .high = (first), .step = 1})
/* For integer types and bool, both ends are included. */
#define RANDOM_IN(least, most) ((test_data){.low = (least), .high = (most)})
#define RANDOM RANDOM_IN(-1, 1)
/* For a tensor with no elements. */
#define EMPTY ALL(0)

/* ---- Building ---- */

/* Imports this version of the standard operators, and version 1 of com.microsoft. */
test_model *new_model(int opset);
void import_opset(test_model *model, const char *domain, int version);
void metadata(test_model *model, const char *key, const char *value);

void input(test_model *model, const char *name, minfer_dtype dtype, const char *shape);
/* An initializer. Gives its elements, for the test's own reference. */
const void *weight(test_model *model, const char *name, minfer_dtype dtype, const char *shape,
                   test_data data);
/* One name or several, "y, z", with no declared type. */
void output(test_model *model, const char *names);
void typed_output(test_model *model, const char *name, minfer_dtype dtype, const char *shape);

/* Adds a node, from a printf format: "stem: y, , z = com.microsoft.Op(x, , w) a=1 b=[2,3]".
 *
 * The node's name and the domain are optional, and an empty name is an absent input or output. An
 * input may be a literal, which becomes an initializer: 2 and [2,3] are int64, 0.5 and [1.0,2] are
 * float32. The same goes for attributes; any other word, or list of words, is a string. `$name` is
 * the subgraph, the weight's tensor or the input's type of that name, and `@name` refers to an
 * attribute of the function. */
void node(test_model *model, const char *format, ...) MF_PRINTF(2);

/* A graph to build with the same calls, and then to use as "then_branch=$name". */
test_model *subgraph(test_model *parent, const char *name);
/* A local function to add nodes to, declared like a call, with the defaults of its attributes:
 * "y = custom.Scale(x) alpha=2.0". It has no initializers, so its nodes take no literals. */
test_model *function(test_model *model, const char *declaration);

/* ---- Running ---- */

/* The model will be opened anew, with this option too. */
void option(test_model *model, const char *key, const char *value);
/* The same, with an operator of the app's. */
void custom_operator(test_model *model, const minfer_operator *custom);
/* Sets an input, in a guarded buffer, and gives its elements. An input of a fixed shape that is not
 * fed gets random numbers: from -1 to 1 for floating types, and otherwise 0 or 1. */
void *feed(test_model *model, const char *name, const char *shape, test_data data);

const minfer_value *result(test_model *model, const char *name);
/* A copy of its elements. */
const double *result_numbers(test_model *model, const char *name);

/* For the comparisons below. It starts at 1e-5 and 1e-6; integers must always be equal. */
void tolerance(test_model *model, double rtol, double atol);

/* Every operator must have a test in tests/ops that calls this on its output, with elements that
 * the library did not compute. tests/test_every_operator.c holds that. */
void expect(test_model *model, const char *name, const char *shape, test_data data);
/* For one tensor of an output that is a sequence. */
void expect_item(test_model *model, const char *name, size_t index, const char *shape,
                 test_data data);
void expect_dtype(test_model *model, const char *name, minfer_dtype dtype);
/* Opening or running fails, with each of the fragments in the message. */
#define expect_error(model, ...) assert_error(try_run(model), __VA_ARGS__)

/* Every output is close to what optimize=0 gives. Here `rtol` is relative to the output's largest
 * magnitude, since sums in another order differ most where they cancel. */
void expect_same_unoptimized(test_model *model);
/* For a model with a device: every output is that close to the portable kernels' with optimize=0.
 */
void expect_same_on_cpu(test_model *model);
/* On every instruction set, every output is that close to the portable kernels' with optimize=0,
 * and has the same bits on one, two and three threads. */
void expect_same_everywhere(test_model *model);

/* How many steps of this operator a run takes; for null, how many steps. */
size_t count_steps(test_model *model, const char *op_type);

/* ---- For tests of the API and the loader ---- */

minfer_status try_open(test_model *model);
minfer_status try_run(test_model *model);
minfer_model *opened_model(test_model *model);
minfer_session *opened_session(test_model *model);

message model_bytes(const test_model *model);
/* The GraphProto or FunctionProto so far, to add fields to. */
message *graph_fields(test_model *model);
/* A TensorProto with no data yet, and one with raw data. */
message tensor_header(const char *name, minfer_dtype dtype, const char *shape);
message tensor_message(const char *name, minfer_dtype dtype, const char *shape, test_data data);

#endif
