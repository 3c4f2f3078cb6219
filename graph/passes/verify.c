/* The graph's check of itself, which debug builds run between passes. It counts in `id`. */
#include "graph/passes/passes.h"

static const size_t not_produced = SIZE_MAX;

static void mark(mf_value *const *values, size_t count, size_t id) {
    for (size_t i = 0; i < count; i++)
        if (values[i])
            values[i]->id = id;
}

static void mark_reads(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i])
            values[i]->id = values[i]->storage ? 0 : not_produced;
}

static minfer_status count_reads(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!values[i])
            continue;
        MF_REQUIRE(values[i]->id != not_produced, "a pass left '%s' read before it is produced",
                   values[i]->name);
        values[i]->id++;
    }
    return MINFER_OK;
}

static minfer_status check_readers(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        MF_REQUIRE(!values[i] || values[i]->id == values[i]->readers,
                   "a pass miscounted the readers of '%s'", values[i]->name);
    return MINFER_OK;
}

minfer_status mf_verify(mf_graph *graph) {
    MF_EACH_NODE (node, graph)
        mark_reads(node->in, node->in_count);
    mark_reads(graph->out, graph->out_count);
    mark(graph->in, graph->in_count, 0);
    MF_EACH_NODE (node, graph) {
        MF_TRY(count_reads(node->in, node->in_count));
        mark(node->out, node->out_count, 0);
        for (size_t i = 0; i < node->out_count; i++)
            MF_REQUIRE(!node->out[i] || node->out[i]->producer == node,
                       "a pass gave '%s' two producers", node->out[i]->name);
    }
    MF_TRY(count_reads(graph->out, graph->out_count));
    MF_EACH_NODE (node, graph) {
        MF_TRY(check_readers(node->in, node->in_count));
        for (size_t i = 0; i < node->body_count; i++)
            MF_TRY(mf_verify(node->bodies[i]));
    }
    return check_readers(graph->out, graph->out_count);
}
