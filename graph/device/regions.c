/* The pass that cuts a graph into regions for the device.
 *
 * Each node gets a phase. The CPU has the even phases and the device the odd ones, and a node takes
 * the earliest of its side in which its inputs are there. Sorting the nodes by phase then brings
 * each region together, and gives the fewest changes of side:
 *
 *     Conv  Shape  Cast  Relu  TopK  Conv        Cast  Conv  Shape  Relu  Conv  TopK
 *      1      1     0     1     2     1    ->     0     1      1     1     1     2
 *
 * Views, and the arithmetic on shapes, are settled while planning. They are no steps, so they fit
 * into a phase of either side. */
#include "graph/passes/rewriter/match.h"

#include "graph/device/device.h"
#include "graph/device/translate.h"
#include "graph/passes/passes.h"
#include "ops/conv/conv.h"
#include "ops/linear/matmul.h"

/* A region must save more than its transfers and launches cost. The device's own time is left out,
 * and these are rough speeds of one core and of a bus, so that the choice is the same everywhere.
 */
static const double FLOPS_PER_SECOND = 50e9, ELEMENTS_PER_SECOND = 2.5e9;
static const double TRANSFERRED_PER_SECOND = 1e9;
static const double SECONDS_PER_REGION = 100e-6, SECONDS_PER_NODE = 5e-6;

enum {
    /* What stands for a dynamic dimension, other than the batch, and for a tensor of unknown rank.
     */
    LIKELY_SIZE = 64,
    LIKELY_COUNT = 1 << 16,
};

typedef struct phase {
    mf_node *first, *last;
    double gain; /* the seconds that the device would save */
} phase;

/* During the pass, a value's `id` is its phase, and `marked` says that it follows from shapes and
 * constants alone. */
static bool follows_from_shapes(const mf_node *node) {
    const mf_op *op = node->operation.op;
    bool follows = !(op->flags & MF_OP_RANDOM) && !op->drive;
    for (size_t i = 0; i < node->in_count; i++)
        follows &= !node->in[i] || node->in[i]->storage || node->in[i]->marked;
    return follows || op->flags & MF_OP_SHAPES_ONLY;
}

static size_t phase_of(const mf_value *value) {
    return value && value->producer ? value->id : 0;
}

static size_t phase_of_node(const mf_node *node) {
    size_t index = 0;
    while (!node->out[index]) /* dead nodes are gone, so there is an output */
        index++;
    return node->out[index]->id;
}

static size_t place_node(mf_node *node) {
    const mf_op *op = node->operation.op;
    const bool is_size = follows_from_shapes(node);
    if (is_size)
        node->why_on_cpu = "it follows from shapes alone";
    else
        node->on_device = mf_find_translator(node, &node->why_on_cpu) != NULL;
    size_t earliest = 0;
    for (size_t i = 0; i < node->in_count; i++)
        earliest = mf_max(earliest, phase_of(node->in[i]));
    if (!is_size && !(op->flags & MF_OP_VIEW) && op != &mf_op_guard)
        earliest += earliest % 2 != node->on_device;
    for (size_t i = 0; i < node->out_count; i++) {
        if (node->out[i]) {
            node->out[i]->id = earliest;
            node->out[i]->marked = is_size;
        }
    }
    return earliest;
}

static void sort_by_phase(mf_graph *graph, phase *phases, size_t count) {
    MF_EACH_NODE (node, graph) {
        phase *own = &phases[phase_of_node(node)];
        *(own->last ? &own->last->next : &own->first) = node;
        own->last = node;
    }
    graph->last = NULL;
    for (const phase *each = phases; each < phases + count; each++) {
        for (mf_node *node = each->first; node; node = node == each->last ? NULL : node->next) {
            node->previous = graph->last;
            *(graph->last ? &graph->last->next : &graph->first) = node;
            graph->last = node;
        }
    }
    if (graph->last)
        graph->last->next = NULL;
}

/* ---- What a region gains ---- */

static double likely_size(const mf_tensor *tensor, int axis) {
    if (axis < 0 || axis >= tensor->rank)
        return LIKELY_SIZE;
    return tensor->dims[axis] >= 0 ? (double)tensor->dims[axis] : axis == 0 ? 1 : LIKELY_SIZE;
}

static double likely_count(const mf_value *value) {
    double count = !value ? 0 : value->tensor.rank == MF_UNKNOWN ? LIKELY_COUNT : 1;
    for (int axis = 0; value && axis < value->tensor.rank; axis++)
        count *= likely_size(&value->tensor, axis);
    return count;
}

/* The multiply-adds behind one element of the result. */
static double likely_terms(const mf_node *node) {
    const mf_op *op = node->operation.op;
    const mf_tensor *a = &node->in[0]->tensor;
    if (op == &mf_op_fused_conv) {
        const mf_value *weights = node->in[MF_CONV_WEIGHTS];
        return likely_count(weights) / fmax(likely_size(&weights->tensor, 0), 1);
    }
    if (op == &mf_op_fused_matmul)
        return likely_size(a, a->rank - 1 - MF_PARAMS(node, mf_matmul_params)->a.transposed);
    return op == &mf_op_fused_attention ? 2 * LIKELY_SIZE : 0;
}

static double likely_seconds(const mf_node *node) {
    double elements = likely_count(node->out[0]);
    const double flops = 2 * elements * likely_terms(node);
    for (size_t i = 0; i < node->in_count; i++)
        elements += likely_count(node->in[i]);
    return flops / FLOPS_PER_SECOND + elements / ELEMENTS_PER_SECOND;
}

/* Charges the regions at both ends for a value that is read in phase `reader`. The readers come in
 * order, and `last_read` is the latest phase that the value has been taken to. */
static void charge_transfer(phase *phases, mf_value *value, size_t reader) {
    if (!value || value->storage || value->marked || reader <= phase_of(value) ||
        reader == value->last_read)
        return;
    const double seconds = likely_count(value) / TRANSFERRED_PER_SECOND;
    phases[phase_of(value)].gain -= value->last_read == 0 ? seconds : 0;
    phases[reader].gain -= seconds;
    value->last_read = reader;
}

/* `phases` has one more at its end, which stands for whoever reads the graph's outputs. */
static void return_small_regions(mf_graph *graph, phase *phases, size_t count) {
    MF_EACH_NODE (node, graph) {
        const size_t own = phase_of_node(node);
        for (size_t i = 0; i < node->in_count; i++)
            charge_transfer(phases, node->in[i], own);
        if (node->on_device)
            phases[own].gain += likely_seconds(node) - SECONDS_PER_NODE;
    }
    for (size_t i = 0; i < graph->out_count; i++)
        charge_transfer(phases, graph->out[i], count);
    MF_EACH_NODE (node, graph) {
        if (node->on_device && phases[phase_of_node(node)].gain < SECONDS_PER_REGION) {
            node->on_device = false;
            node->why_on_cpu = "its region is too small to repay the transfers";
        }
    }
}

minfer_status mf_choose_regions(mf_compiler *compiler, mf_graph *graph) {
    size_t count = 1;
    MF_EACH_NODE (node, graph)
        count = mf_max(count, place_node(node) + 1);
    mf_pool_reset(&compiler->scratch);
    phase *phases = MF_POOL_NEW(&compiler->scratch, phase, count + 1);
    MF_ALLOCATED(phases);
    sort_by_phase(graph, phases, count);
    if (!(compiler->settings.skipped_passes >> MF_PASS_SMALL_REGIONS & 1))
        return_small_regions(graph, phases, count);
    return MINFER_OK;
}
