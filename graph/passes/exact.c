/* Marks the nodes that must take no short cuts (mf_operation's `exact`).
 *
 * A short cut, such as Winograd's method or flushing denormals, changes a result by very little.
 * Some readers turn very little into a lot:
 *
 *     discontinuous   a comparison, Floor, a cast to an integer     1e-7 > 0 is true
 *     singular        a root, a logarithm, a divisor                sqrt(-1e-7) is NaN
 *
 * For each kind, a walk goes backwards from such readers and marks what feeds them. It stops where
 * exact zeros and whole numbers are lost anyway, as at a norm or a trained bias, so a network whose
 * last step is a threshold keeps its speed. With precision=exact, every node is marked. */
#include "graph/passes/rewriter/rewriter.h"

#include "ops/conv/conv.h"
#include "ops/elementwise/cast.h"
#include "ops/linear/matmul.h"

#include <math.h>
#include <string.h>

typedef enum reader_kind {
    DISCONTINUOUS,
    SINGULAR,
} reader_kind;

/* Adding this much or more takes a value clear of a singularity at zero, as in log(1 + exp(x)). */
static const double CLEAR_OF_ZERO = 1e-2;

static bool is_floating(const mf_value *value) {
    return value && mf_dtype_in(value->tensor.dtype, MF_FLOATS);
}

bool mf_is_discontinuous(const mf_node *node) {
    if (node->operation.op->flags & MF_OP_DISCONTINUOUS)
        return true;
    const mf_value *out = node->out_count > 0 && node->body_count == 0 ? node->out[0] : NULL;
    return out && (out->tensor.dtype == MINFER_BOOL ||
                   (node->operation.op == &mf_op_cast && !is_floating(out)));
}

/* The exponent, or NaN unless the node is a Pow to a constant one. */
static double exponent_of(const mf_node *node) {
    double exponent;
    return mf_is(node, &mf_op_pow) && mf_beside_scalar(node, &exponent) ? exponent : NAN;
}

static bool is_singular_in(const mf_node *node, size_t input) {
    const mf_op *op = node->operation.op;
    if (op == &mf_op_pow) {
        const double exponent = exponent_of(node);
        return input == 0 && !(exponent >= 1 && exponent == floor(exponent));
    }
    return op == &mf_op_div ? input == 1 : (op->flags & MF_OP_SINGULAR) != 0;
}

/* ---- Where a walk stops ---- */

static bool is_norm(const mf_node *node) {
    const mf_op *op = node->operation.op;
    return op == &mf_op_layer_normalization || op == &mf_op_rms_normalization ||
           op == &mf_op_group_normalization || op == &mf_op_instance_normalization;
}

/* The statistic of a norm that is spelled out. */
static bool is_sum_of_squares(const mf_node *node) {
    const mf_op *op = node->operation.op;
    if (op != &mf_op_reduce_mean && op != &mf_op_reduce_sum)
        return op == &mf_op_reduce_l2 || op == &mf_op_reduce_sum_square;
    const mf_node *square = node->in[0]->producer;
    return exponent_of(square) == 2 ||
           (mf_is(square, &mf_op_mul) && square->in[0] == square->in[1]);
}

static bool is_weight(const mf_value *value) {
    return mf_is_constant(value) && mf_count(&value->tensor) > 1;
}

/* Whether it adds a bias that belongs to the layer before it. */
static bool adds_bias(const mf_node *node) {
    return mf_is(node, &mf_op_batch_normalization) ||
           (mf_is(node, &mf_op_add) && (is_weight(node->in[0]) || is_weight(node->in[1])));
}

static bool is_layer(const mf_node *node) {
    return node && node->operation.op->pack;
}

static bool is_layer_without_bias(const mf_node *node) {
    const mf_op *op = node->operation.op;
    if (op == &mf_op_fused_conv || op == &mf_op_fused_conv_transpose)
        return !mf_input(node, MF_CONV_BIAS);
    return op == &mf_op_fused_matmul && !mf_input(node, MF_MATMUL_BIAS);
}

/* Whether a reader of this kind would notice a small change in the node's inputs. */
static bool passes_on(const mf_node *node, reader_kind kind) {
    double addend;
    if (kind == SINGULAR &&
        (is_sum_of_squares(node) ||
         (mf_is(node, &mf_op_add) && mf_beside_scalar(node, &addend) && addend >= CLEAR_OF_ZERO)))
        return false;
    if (is_layer(node))
        return is_layer_without_bias(node);
    return !is_norm(node) && !(node->operation.op->flags & MF_OP_SHAPES_ONLY);
}

/* ---- The walk. A marked value is one that such a reader depends on. ---- */

static void unmark(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i])
            values[i]->marked = false;
}

static void mark_inputs(mf_node *node, reader_kind kind, bool needed) {
    const bool passes = needed && passes_on(node, kind);
    for (size_t i = 0; i < node->in_count; i++) {
        mf_value *in = node->in[i];
        if (!is_floating(in) || mf_is_constant(in))
            continue;
        const bool reads = kind == SINGULAR ? is_singular_in(node, i) : mf_is_discontinuous(node);
        node->operation.exact |= reads;
        if (passes && adds_bias(node) && is_layer(in->producer))
            in->producer->operation.exact = true;
        else
            in->marked |= reads || passes;
    }
}

static void walk_back(mf_graph *graph, reader_kind kind, bool outputs_needed);

/* A body's inputs line up with the node's from the end, after the outer values of any later body.
 */
static void walk_bodies(mf_node *node, reader_kind kind, bool needed) {
    size_t end = node->in_count;
    for (size_t i = node->body_count; i-- > 0;) {
        mf_graph *body = node->bodies[i];
        walk_back(body, kind, needed);
        for (size_t j = 1; j <= mf_min(body->in_count, end); j++)
            if (body->in[body->in_count - j]->marked && node->in[end - j])
                node->in[end - j]->marked = true;
        end -= body->capture_count;
    }
}

static void walk_back(mf_graph *graph, reader_kind kind, bool outputs_needed) {
    unmark(graph->in, graph->in_count);
    MF_EACH_NODE (node, graph)
        unmark(node->out, node->out_count);
    for (size_t i = 0; i < graph->out_count; i++)
        graph->out[i]->marked |= outputs_needed && is_floating(graph->out[i]);
    for (mf_node *node = graph->last; node; node = node->previous) {
        const bool needed = mf_has_marked_output(node);
        node->operation.exact |= needed;
        if (node->body_count > 0)
            walk_bodies(node, kind, needed);
        else
            mark_inputs(node, kind, needed);
    }
}

/* ---- Rules ---- */

/* A float32 sum of equal numbers is rounded, so their mean may not equal them. A float64 one is
 * exact. */
static void average_in_float64(mf_rewriter *r, mf_node *node) {
    const mf_op *op = node->operation.op;
    if ((op != &mf_op_reduce_mean && op != &mf_op_average_pool &&
         op != &mf_op_global_average_pool) ||
        !mf_is_float32(node->in[0]) || !node->out[0]->marked)
        return;
    mf_value *wide =
        mf_make(r, &mf_op_cast, MF_INPUTS(node->in[0]), &(mf_cast_params){MINFER_FLOAT64});
    mf_value *mean = op == &mf_op_reduce_mean ? mf_make_like(r, node, MF_INPUTS(wide, node->in[1]))
                                              : mf_make_like(r, node, MF_INPUTS(wide));
    mf_replace_node(r, mf_make(r, &mf_op_cast, MF_INPUTS(mean), &(mf_cast_params){MINFER_FLOAT32}));
}

static bool is_denormal_at(const mf_value *constant, size_t index) {
    float number; /* the data may be unaligned */
    memcpy(&number, (const char *)constant->tensor.data + index * sizeof number, sizeof number);
    return fpclassify(number) == FP_SUBNORMAL;
}

static bool has_denormals(const mf_value *value) {
    bool any = false;
    if (mf_is_constant(value) && mf_is_float32(value))
        for (size_t i = 0, count = mf_count(&value->tensor); i < count; i++)
            any |= is_denormal_at(value, i);
    return any;
}

/* A denormal scalar is there on purpose, whoever reads the result. */
static void keep_denormal_scalars(mf_rewriter *r, mf_node *node) {
    node->operation.exact |= r->compiler->settings.exact;
    for (size_t i = 0; i < node->in_count; i++)
        node->operation.exact |= !is_weight(node->in[i]) && has_denormals(node->in[i]);
}

/* Training leaves denormals in dead channels, and some CPUs take a hundred times as long over them.
 * An exact layer does not flush them as it runs, so that is done here. */
static void flush_denormal_weights(mf_rewriter *r, mf_node *node) {
    if (!node->operation.exact || !is_layer(node) || r->compiler->settings.exact)
        return;
    for (size_t i = 0; i < node->in_count; i++) {
        if (!is_weight(node->in[i]) || node->in[i]->tensor.rank < 2 || !has_denormals(node->in[i]))
            continue;
        mf_value *flushed = mf_make_constant(r, &node->in[i]->tensor);
        for (size_t j = 0; flushed && j < mf_count(&flushed->tensor); j++)
            if (is_denormal_at(flushed, j))
                ((float *)flushed->tensor.data)[j] = 0;
        mf_replace_input(r, node, i, flushed);
    }
}

minfer_status mf_mark_exact(mf_compiler *compiler, mf_graph *graph) {
    /* The main graph's walks reach every subgraph. A subgraph's own only renews the marks. */
    walk_back(graph, SINGULAR, false);
    walk_back(graph, DISCONTINUOUS, false);
    return mf_apply_rules(
        compiler, graph,
        MF_RULES(keep_denormal_scalars, flush_denormal_weights, average_in_float64));
}
