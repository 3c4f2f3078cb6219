/* Questions about nodes and values, for matching patterns backwards from their last node. A pattern
 * can come from an invalid file, so whatever does not make sense is simply no match; the planner
 * reports it later. */
#ifndef MF_GRAPH_PASSES_REWRITER_MATCH_H
#define MF_GRAPH_PASSES_REWRITER_MATCH_H

#include "graph/graph.h"
#include "ops/movement/movement.h"
#include "ops/registry.h"

/* ---- Nodes ---- */

/* Whether the node is there and computes this operator and nothing more: it has no epilogue, and
 * does not broadcast by the rules of opset 6. */
bool mf_is(const mf_node *node, const mf_op *op);
/* The value's producer if it is such a node, or else null. The value may be null. */
mf_node *mf_producer(const mf_value *value, const mf_op *op);
/* The same, if the value has one reader, so that replacing that reader ends the producer too. */
mf_node *mf_single_use_producer(const mf_value *value, const mf_op *op);

/* Null if absent. */
static inline mf_value *mf_input(const mf_node *node, size_t index) {
    return index < node->in_count ? node->in[index] : NULL;
}

/* Whether no output but the first is read. */
bool mf_has_one_result(const mf_node *node);
bool mf_has_marked_output(const mf_node *node);
/* Whether the node only gives input 0 another shape. */
bool mf_is_reshaping(const mf_node *node);
/* Whether the node, which may be null, is the standard's or com.microsoft's such operator. */
bool mf_is_quantizer(const mf_node *node);
bool mf_is_dequantizer(const mf_node *node);
/* Whether the node, which may be null, is a float32 function that an epilogue can apply. */
bool mf_activation_of(const mf_node *node, mf_activation *activation);

/* ---- Parameters ---- */

/* The node's parameters, of the type that its operator's header declares. */
#define MF_PARAMS(node, type) ((type *)(node)->operation.params)

/* A step of a node with few inputs, for the functions with which an operator reads its lists, such
 * as mf_read_pads. Constants have data. It lasts to the end of the block. */
#define MF_STEP_OF(node) mf_view_node(node, &(mf_node_view){0})

typedef struct mf_node_view {
    mf_step step;
    mf_tensor *in[5], *out[1];
} mf_node_view;

const mf_step *mf_view_node(const mf_node *node, mf_node_view *view);

/* An axis that may count from the end; MF_UNKNOWN if it is out of range or the rank is unknown. */
static inline int mf_axis_in(int64_t axis, int rank) {
    if (rank < 0 || axis < -rank || axis >= rank)
        return MF_UNKNOWN;
    return (int)(axis < 0 ? axis + rank : axis);
}

/* The axis of a Concat, Gather or Split whose input has this rank. */
static inline int mf_axis_of(const mf_node *node, int rank) {
    return mf_axis_in(MF_PARAMS(node, mf_axis_params)->axis, rank);
}

/* Each is false unless the node, which may be null, is that operator, its input's rank is known and
 * its lists are constant. */
bool mf_perm_of(const mf_node *transpose, mf_perm *perm);
bool mf_ranges_of(const mf_node *slice, mf_slice_range ranges[MF_MAX_RANK]);
bool mf_pads_of(const mf_node *pad, mf_pads *pads);
bool mf_axes_of(const mf_node *reduction, const mf_op *op, uint32_t *axes);

bool mf_perm_is(const mf_perm *perm, mf_perm other);

static inline mf_perm mf_perm_identity(int rank) {
    return mf_perm_moving(rank, 0, 0);
}

/* ---- Shapes ---- */

/* Whether two shapes are known to be the same. */
static inline bool mf_equal_shapes(const mf_tensor *a, const mf_tensor *b) {
    return a->rank != MF_UNKNOWN && mf_same_shape(a, b);
}

/* Whether the axes after the batch and the channels are known to have size 1, and there are any. */
bool mf_is_one_pixel(const mf_value *value, bool channels_last);

/* ---- Constants ---- */

static inline bool mf_is_constant(const mf_value *value) {
    return value && value->storage;
}

static inline bool mf_is_float32(const mf_value *value) {
    return value->tensor.dtype == MINFER_FLOAT32 && value->tensor.kind == MINFER_TENSOR;
}

/* Whether the value is a constant of one element that cannot raise the rank of `beside`. */
bool mf_scalar_of(const mf_value *value, const mf_value *beside, double *number);
/* For a node of two inputs of which one is such a scalar, gives the other. Only Add and Mul may
 * have the scalar first. Null if there is none. */
mf_value *mf_beside_scalar(const mf_node *node, double *number);
/* Whether it is one, or minus one. Such a factor rounds nothing, so it can be moved freely. */
bool mf_is_power_of_two(double number);
/* Walks up through multiplications and divisions by scalars that nothing else reads and that may be
 * moved, multiplies `factor` by them, and gives the value that they scale. */
mf_value *mf_unscaled(mf_value *value, double *factor);

#endif
