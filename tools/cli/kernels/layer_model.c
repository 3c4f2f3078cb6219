/* Writes the few protobuf fields that a one-layer model needs. */
#include "layer_model.h"

#include <stdlib.h>
#include <string.h>

/* The field numbers of the ONNX standard. */
enum {
    MODEL_IR_VERSION = 1,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    OPSET_VERSION = 2,
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_OPERATOR = 4,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_TYPE = 20,
    TENSOR_DIMS = 1,
    TENSOR_DTYPE = 2,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TYPE_DTYPE = 1,
    TYPE_SHAPE = 2,
    SHAPE_DIM = 1,
    DIM_VALUE = 1,
};

enum {
    IS_INT = 2,
    IS_INTS = 7
};

static void put_raw(encoding *to, const void *bytes, size_t size) {
    to->bytes = reallocate(to->bytes, to->size + size, 1);
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void put_varint(encoding *to, size_t value) {
    for (; value > 0x7f; value >>= 7)
        put_raw(to, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    put_raw(to, &(uint8_t){(uint8_t)value}, 1);
}

static void put_number(encoding *to, size_t field, size_t value) {
    put_varint(to, field << 3);
    put_varint(to, value);
}

static void put_bytes(encoding *to, size_t field, const void *bytes, size_t size) {
    put_varint(to, field << 3 | 2);
    put_varint(to, size);
    put_raw(to, bytes, size);
}

static void put_text(encoding *to, size_t field, const char *text) {
    put_bytes(to, field, text, strlen(text));
}

/* Takes over `inner`. */
static encoding with(encoding outer, size_t field, encoding inner) {
    put_bytes(&outer, field, inner.bytes, inner.size);
    free(inner.bytes);
    return outer;
}

static encoding number(size_t field, size_t value) {
    encoding made = {0};
    put_number(&made, field, value);
    return made;
}

static encoding attribute(const char *name, const size_t *values, size_t count) {
    encoding made = number(ATTRIBUTE_TYPE, count == 1 ? IS_INT : IS_INTS);
    put_text(&made, ATTRIBUTE_NAME, name);
    for (size_t i = 0; i < count; i++)
        put_number(&made, count == 1 ? ATTRIBUTE_INT : ATTRIBUTE_INTS, values[i]);
    return made;
}

static encoding node(const char *name, const char *input, const char *output) {
    encoding made = {0};
    put_text(&made, NODE_OPERATOR, name);
    put_text(&made, NODE_INPUT, input);
    put_text(&made, NODE_OUTPUT, output);
    return made;
}

static encoding transpose(const char *input, const char *output, const size_t *order, size_t rank) {
    return with(node("Transpose", input, output), NODE_ATTRIBUTE, attribute("perm", order, rank));
}

static encoding binary(const char *name, const char *a, const char *b, const char *output) {
    encoding made = node(name, a, output);
    put_text(&made, NODE_INPUT, b);
    return made;
}

static encoding conv(const conv_layer *layer, const char *input, const char *output) {
    size_t pad = layer->kernel / 2, stride = layer->stride;
    encoding made = binary("Conv", input, "w", output);
    made = with(made, NODE_ATTRIBUTE, attribute("pads", (size_t[]){pad, pad, pad, pad}, 4));
    made = with(made, NODE_ATTRIBUTE, attribute("strides", (size_t[]){stride, stride}, 2));
    return with(made, NODE_ATTRIBUTE, attribute("group", &layer->groups, 1));
}

static encoding initializer(const size_t *dims, size_t rank, const operand *weights) {
    encoding made = number(TENSOR_DTYPE, MINFER_FLOAT32);
    for (size_t i = 0; i < rank; i++)
        put_number(&made, TENSOR_DIMS, dims[i]);
    put_text(&made, TENSOR_NAME, "w");
    put_bytes(&made, TENSOR_RAW_DATA, weights->data, weights->count * sizeof(float));
    return made;
}

static encoding value(const char *name, const size_t *dims, size_t rank) {
    encoding made = {0}, shape = {0}, tensor = number(TYPE_DTYPE, MINFER_FLOAT32);
    for (size_t i = 0; i < rank; i++)
        shape = with(shape, SHAPE_DIM, number(DIM_VALUE, dims[i]));
    if (rank > 0)
        tensor = with(tensor, TYPE_SHAPE, shape);
    put_text(&made, VALUE_NAME, name);
    return with(made, VALUE_TYPE, with((encoding){0}, TYPE_TENSOR, tensor));
}

static encoding model_of(encoding graph) {
    encoding model = with(number(MODEL_IR_VERSION, 8), MODEL_OPSET, number(OPSET_VERSION, 17));
    return with(model, MODEL_GRAPH, with(graph, GRAPH_OUTPUT, value("y", NULL, 0)));
}

encoding conv_model(const conv_layer *layer, const operand *weights, bool channels_last) {
    size_t first[] = {layer->batch, layer->channels, layer->height, layer->width};
    size_t last[] = {layer->batch, layer->height, layer->width, layer->channels};
    encoding graph = {0};
    if (channels_last) {
        graph = with(graph, GRAPH_NODE, transpose("x", "in", (size_t[]){0, 3, 1, 2}, 4));
        graph = with(graph, GRAPH_NODE, conv(layer, "in", "out"));
        graph = with(graph, GRAPH_NODE, transpose("out", "y", (size_t[]){0, 2, 3, 1}, 4));
    } else {
        graph = with(graph, GRAPH_NODE, conv(layer, "x", "y"));
    }
    size_t filter[] = {layer->out_channels, layer->channels / layer->groups, layer->kernel,
                       layer->kernel};
    graph = with(graph, GRAPH_INITIALIZER, initializer(filter, 4, weights));
    return model_of(with(graph, GRAPH_INPUT, value("x", channels_last ? last : first, 4)));
}

/* One matrix has no axis for the batch, as a layer's weights have none. */
encoding matmul_model(const request *asked, const operand *b) {
    const size_t *sizes = asked->shape.sizes, batch = sizes[0], m = sizes[1], k = sizes[2],
                 n = sizes[3];
    const size_t a_dims[] = {batch, asked->transposed_a ? k : m, asked->transposed_a ? m : k};
    const size_t b_dims[] = {batch, asked->transposed_b ? n : k, asked->transposed_b ? k : n};
    const size_t rank = batch > 1 ? 3 : 2, skipped = 3 - rank;
    const size_t *swap = batch > 1 ? (size_t[]){0, 2, 1} : (size_t[]){1, 0};
    encoding graph = with((encoding){0}, GRAPH_INPUT, value("x", a_dims + skipped, rank));
    graph = asked->constant_b
                ? with(graph, GRAPH_INITIALIZER, initializer(b_dims + skipped, rank, b))
                : with(graph, GRAPH_INPUT, value("w", b_dims + skipped, rank));
    if (asked->transposed_a)
        graph = with(graph, GRAPH_NODE, transpose("x", "a", swap, rank));
    if (asked->transposed_b)
        graph = with(graph, GRAPH_NODE, transpose("w", "b", swap, rank));
    return model_of(with(
        graph, GRAPH_NODE,
        binary("MatMul", asked->transposed_a ? "a" : "x", asked->transposed_b ? "b" : "w", "y")));
}

encoding bias_add_model(const request *asked, const operand *bias) {
    const size_t *first = asked->shape.sizes, last[] = {first[0], first[2], first[3], first[1]};
    const size_t channels[] = {first[1], 1, 1};
    encoding graph = with((encoding){0}, GRAPH_NODE, binary("Add", "x", "w", "y"));
    graph =
        with(graph, GRAPH_INITIALIZER, initializer(channels, asked->channels_last ? 1 : 3, bias));
    return model_of(with(graph, GRAPH_INPUT, value("x", asked->channels_last ? last : first, 4)));
}
