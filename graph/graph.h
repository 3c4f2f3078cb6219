/* The tensor graph that the loader builds and the passes rewrite.
 *
 * Nodes form a list in which every value is produced before it is read. A value knows its producer
 * and how many read it, which is all that passes need: they match backwards from a pattern's last
 * node and put the replacement there. Everything lives in the module's pool. */
#ifndef MF_GRAPH_GRAPH_H
#define MF_GRAPH_GRAPH_H

#include "backends/device/commands.h"
#include "ops/expand.h"

typedef struct mf_module mf_module;
typedef struct mf_graph mf_graph;
typedef struct mf_node mf_node;

struct mf_value {
    const char *name;
    /* The type, the shape (symbolic until weights are packed), and a constant's data. That data may
     * lie unaligned in a mapped file until mf_copy_out_of_mapping. */
    mf_tensor tensor;
    struct mf_storage *storage; /* set for constants and for nothing else */
    mf_node *producer;          /* null for constants and graph inputs */
    size_t readers;             /* node inputs and graph outputs */
    uint8_t zero_percent;       /* the share of its elements that are likely to be zero */
    mf_device_address uploaded; /* a constant's copy on the model's device, if it has one */

    /* For a short list of sizes that is no constant, its elements as numbers and symbols; or null.
     */
    const int64_t *elements;
    /* Notes that last for one pass. The alternative is a value that can stand in for this one: a
     * duplicate, or the same numbers in another layout or type. */
    mf_value *alternative;
    bool marked;

    /* Set by mf_finalize, for the planner. */
    size_t id;
    size_t last_read; /* the position of the last reader; SIZE_MAX for a graph output */
    bool decides_shape;
};

struct mf_node {
    const char *name;
    mf_operation operation;
    /* Null where absent; change inputs only through mf_set_input. As in a step, both lists can be
     * indexed up to the descriptor's maximum. */
    mf_value **in, **out;
    size_t in_count, out_count;
    /* Subgraphs, in the order of op->bodies. The outer values that they read are the last of the
     * node's inputs: those of the first body, then those of the second. */
    mf_graph **bodies;
    size_t body_count;
    bool implicit_cast; /* a Cast to or from the float32 that an operator computes in; not the
                           file's */
    /* For the profile: the shape that its packed weights had, or null, and their size now. */
    const char *packed_shape;
    size_t packed_bytes;
    bool on_device;         /* unless the planner finds that its shapes do not suit the device */
    bool is_early;          /* among the first layers; see graph/device/precision.c */
    const char *why_on_cpu; /* in a model that has a device; for the profile */
    mf_graph *graph;
    mf_node *previous, *next;
};

struct mf_graph {
    mf_module *module;
    const mf_node *owner; /* null for the main graph */
    mf_node *first, *last;
    mf_value **in, **out; /* change outputs only through mf_set_output */
    size_t in_count, out_count;
    const char *name;     /* of the owner's attribute that holds it */
    size_t capture_count; /* how many of the inputs, the last ones, are outer values */
    /* For a subgraph, what the file declares of its own inputs and then of its outputs. These may
     * be stale, so they serve only where nothing else gives a shape. */
    const mf_tensor *declared;

    /* Set by mf_finalize. */
    size_t node_count, value_count;
};

/* The loop's body may remove the node or add nodes before it. */
#define MF_EACH_NODE(node, graph)                                                                  \
    for (mf_node *node = (graph)->first, *after_; node && (after_ = node->next, true);             \
         node = after_)

/* These give null when memory runs out. Names must outlive the module, or lie in its pool. */
mf_graph *mf_graph_new(mf_module *module, const mf_node *owner);
/* Of undefined type and unknown rank. */
mf_value *mf_value_new(mf_module *module, const char *name);
/* Goes in front of `before`, or last if that is null. Its inputs and outputs start absent. */
mf_node *mf_node_new(mf_graph *graph, mf_node *before, const char *name, const mf_op *op,
                     size_t in_count, size_t out_count);

/* How far a list of `count` inputs or outputs can be indexed. */
size_t mf_slot_count(mf_arity arity, size_t count);

/* A constant's data is released when it loses its last reader. */
void mf_set_input(mf_node *node, size_t index, mf_value *value);
void mf_set_output(mf_graph *graph, size_t index, mf_value *value);
/* Makes the node the value's producer. */
void mf_set_result(mf_node *node, size_t index, mf_value *value);
/* Puts the node in front of another, which may be in another graph. */
void mf_node_move(mf_node *node, mf_node *before);
/* Unlinks the node and lets go of its inputs. */
void mf_node_remove(mf_node *node);

/* Checks the counts of inputs and outputs, and sets the parameters. The node must have its opset,
 * attributes, inputs, outputs and bodies. */
minfer_status mf_node_parse(mf_node *node);

/* The inputs that the file lists, without the outer values that the bodies read. */
size_t mf_explicit_inputs(const mf_node *node);
/* Those of the node's inputs that stand for the last `capture_count` inputs of one of its bodies.
 */
mf_value *const *mf_captured_inputs(const mf_node *node, size_t body);

/* Whether that input's value decides the shapes of the outputs. */
static inline bool mf_is_shape_input(const mf_node *node, size_t index) {
    return mf_input_in(index, node->operation.shape_inputs);
}

/* Whether the value, which may be null, is a weight that has left the host. It has only a shape. */
static inline bool mf_lives_on_device(const mf_value *value) {
    return value && value->uploaded.buffer && !value->tensor.data;
}

/* How many of the first inputs change their layout with the node. */
static inline size_t mf_image_inputs(const mf_node *node) {
    const mf_layout layout = node->operation.layout;
    return layout == MF_LAYOUT_BROADCAST || layout == MF_LAYOUT_FOLLOWS_ALL ? node->in_count : 1;
}

/* Passes a status on. A failure's message gains the place of the file's node in front:
 * "decoder/Loop_3 > MatMul_17 (MatMul, opset 13): ". Call it once, for the innermost node. */
minfer_status mf_at_node(const mf_node *node, minfer_status status);
/* The same, for one of the file's nodes that was fused into a node of this graph. */
minfer_status mf_at_origin(const mf_graph *graph, const mf_origin *origin, minfer_status status);

#endif
