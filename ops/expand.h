/* How a composite operator spells itself out in others. This expand hook gives log(softmax(x)):
 *
 *     const mf_attributes axis = MF_WITH(MF_INT("axis", 1));
 *     mf_value *scores = mf_emit(e, &mf_op_softmax, MF_INPUTS(e->in[0]), axis);
 *     e->out[0] = mf_emit(e, &mf_op_log, MF_INPUTS(scores), MF_PLAIN);
 *
 * New nodes have the latest opset's meaning. After a failure the calls do nothing and give null,
 * and the expansion fails as a whole, so hooks need not check each call. */
#ifndef MF_OPS_EXPAND_H
#define MF_OPS_EXPAND_H

#include "ops/op.h"

typedef struct mf_value mf_value;

typedef struct mf_values {
    mf_value *const *items; /* null for an absent one */
    size_t count;
} mf_values;

typedef struct mf_expander {
    const mf_operation *operation;
    mf_value *const *in; /* indexed like a step's */
    mf_value **out;      /* for the hook to fill; it may skip those that are not `wanted` */
    const bool *wanted;
    size_t in_count, out_count;
    bool has_bodies; /* a composite's subgraphs are optional */

    /* Adds a node, and gives its `out_count` outputs. It copies the attributes and their lists. */
    void (*node)(struct mf_expander *expander, const mf_op *op, mf_values in,
                 mf_attributes attributes, mf_value **out, size_t out_count);
    /* Adds the nodes of the subgraph that this one of op->bodies names, which maps a tensor to one
     * of the same type, and gives its result. If the node has no such subgraph, it gives `in`. */
    mf_value *(*inline_body)(struct mf_expander *expander, const char *name, mf_value *in);
    /* Adds a copy of the tensor. */
    mf_value *(*constant)(struct mf_expander *expander, const mf_tensor *tensor);
    /* The value's type; its shape may be unknown. */
    const mf_tensor *(*describe)(const mf_value *value);
} mf_expander;

#define MF_LIST_OF(type, ...)                                                                      \
    { (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type) }
#define MF_INPUTS(...) ((mf_values)MF_LIST_OF(mf_value *, __VA_ARGS__))
#define MF_WITH(...) ((mf_attributes)MF_LIST_OF(mf_attribute, __VA_ARGS__))
#define MF_PLAIN ((mf_attributes){0})
#define MF_PARSED(params) ((mf_attributes){.parsed = (params)})
#define MF_INT_LIST(...) ((mf_ints)MF_LIST_OF(int64_t, __VA_ARGS__))

#define MF_INT(name, value) ((mf_attribute){name, MF_ATTRIBUTE_INT, .integer = (value)})
#define MF_FLOAT(name, value) ((mf_attribute){name, MF_ATTRIBUTE_FLOAT, .real = (value)})
#define MF_STRING(name, value) ((mf_attribute){name, MF_ATTRIBUTE_STRING, .sized = {(value), 0}})
#define MF_INTS(name, list) ((mf_attribute){name, MF_ATTRIBUTE_INTS, .ints = (list)})

/* Whether the node has that output, and it is wanted. */
static inline bool mf_wants(const mf_expander *expander, size_t output) {
    return output < expander->out_count && expander->wanted[output];
}

/* A node with one output. */
mf_value *mf_emit(mf_expander *expander, const mf_op *op, mf_values in, mf_attributes attributes);
/* An expand hook: the descriptor's `variant` is an operator with the same type of parameters, whose
 * first inputs are this one's. */
minfer_status mf_expand_to_variant(mf_expander *expander, const void *params);
/* The value in that type, through a Cast if it has another. */
mf_value *mf_emit_cast(mf_expander *expander, mf_value *value, minfer_dtype dtype);
/* The value times a number, through a Mul unless that is 1. */
mf_value *mf_emit_scaled(mf_expander *expander, mf_value *value, double factor);
/* The type to spell a formula out in, so that a 16-bit result is rounded only once. */
static inline minfer_dtype mf_widened(minfer_dtype dtype) {
    return mf_dtype_in(dtype, MF_HALVES) ? MINFER_FLOAT32 : dtype;
}
/* A constant scalar of this type, and a constant list of int64. */
mf_value *mf_emit_scalar(mf_expander *expander, minfer_dtype dtype, double value);
mf_value *mf_emit_ints(mf_expander *expander, mf_ints list);

#endif
