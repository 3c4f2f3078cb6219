/* The order of the passes. */
#include "graph/passes/passes.h"

#include "core/processor.h"
#include "graph/passes/shapes/shapes.h"

#define ALWAYS MF_PASS_COUNT

typedef struct pass {
    mf_pass option;
    mf_graph_pass *run;
    bool approximates; /* so precision=exact leaves it out */
    bool for_device;   /* so a model with none leaves it out */
} pass;

static const pass passes[] = {
    {MF_PASS_FLOAT16, mf_keep_float32, .approximates = true},
    {MF_PASS_SIMPLIFY, mf_simplify_around_weights},
    {MF_PASS_MATMUL_RESHAPES, mf_simplify_matmul_reshapes},
    {MF_PASS_CSE, mf_eliminate_common_subexpressions},
#ifndef MF_WITHOUT_ATAN /* set by a trimmed build */
    {MF_PASS_PHASES, mf_recognise_phases},
#endif
#ifndef MF_WITHOUT_QUANTIZERS /* set by a trimmed build */
    {MF_PASS_UINT8, mf_prefer_uint8},
#endif
    {MF_PASS_QDQ, mf_lower_qdq, .approximates = true},
    {MF_PASS_SIMPLIFY, mf_simplify},
#ifndef MF_WITHOUT_QUANTIZERS /* set by a trimmed build */
    {MF_PASS_LOOKUP_TABLES, mf_make_lookup_tables},
#endif
    {MF_PASS_ACTIVATIONS, mf_recognise_activations, .approximates = true},
#ifndef MF_WITHOUT_NORMS /* set by a trimmed build */
    {MF_PASS_NORMS, mf_recognise_norms, .approximates = true},
#endif
#ifndef MF_WITHOUT_SOFTMAX /* set by a trimmed build */
    {MF_PASS_ATTENTION, mf_fuse_attention, .approximates = true},
#endif
#ifndef MF_WITHOUT_NORMS /* and so without transformers */
    {MF_PASS_SELECTIONS, mf_advance_selections},
#endif
    {ALWAYS, mf_mark_exact},
    {MF_PASS_FOCUS, mf_fuse_focus},
    {MF_PASS_AFFINE, mf_fuse_affine}, /* before the next pass splits convolutions */
    {MF_PASS_UPSAMPLING, mf_postpone_upsampling},
    {MF_PASS_LAYOUT, mf_choose_layout},
    {MF_PASS_AFFINE, mf_fuse_affine}, /* where Transposes were in the way */
    {MF_PASS_PADS, mf_fuse_pads},
    {MF_PASS_GATES, mf_fuse_gates},
    {MF_PASS_MATMUL_OPERANDS, mf_fuse_matmul_operands},
    {MF_PASS_EPILOGUES, mf_fuse_epilogues},
#if MF_HAS_DECODING
    {MF_PASS_PROLOGUES, mf_fuse_prologues},
#endif
    {ALWAYS, mf_forget_symbols},
#if MF_HAS_DEVICES
    {ALWAYS, mf_choose_regions, .for_device = true},
    {MF_PASS_MIXED_PRECISION, mf_mark_early_nodes, .for_device = true},
    {ALWAYS, mf_upload_weights, .for_device = true},
#endif
#ifndef MF_WITHOUT_SPARSITY /* set by a build for size */
    {MF_PASS_SPARSE, mf_estimate_sparsity},
#endif
    {MF_PASS_PACK, mf_pack_weights},
    {MF_PASS_DEPTH_FIRST, mf_fuse_depth_first},
    {ALWAYS, mf_finalize},
};

/* A subgraph learns what is known by now of the outer values that it reads. */
static void pass_shapes_in(const mf_node *node) {
    for (size_t i = 0; i < node->body_count; i++) {
        const mf_graph *body = node->bodies[i];
        mf_value *const *outer = mf_captured_inputs(node, i);
        for (size_t j = body->in_count - body->capture_count; j < body->in_count; j++)
            mf_copy_shape(&body->in[j]->tensor, &(*outer++)->tensor);
    }
}

static void forget_notes(mf_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]) {
            values[i]->marked = false;
            values[i]->alternative = NULL;
        }
    }
}

static minfer_status run_everywhere(mf_compiler *compiler, const pass *which, mf_graph *graph) {
    MF_EACH_NODE (node, graph) {
        forget_notes(node->in, node->in_count);
        forget_notes(node->out, node->out_count);
    }
    MF_TRY(which->run(compiler, graph));
    MF_EACH_NODE (node, graph) {
        pass_shapes_in(node);
        for (size_t i = 0; i < node->body_count; i++)
            MF_TRY(run_everywhere(compiler, which, node->bodies[i]));
    }
    return MINFER_OK;
}

static minfer_status tidy(mf_graph *graph) {
    mf_eliminate_dead_code(graph);
#ifndef NDEBUG
    MF_TRY(mf_verify(graph));
#endif
    return MINFER_OK;
}

static minfer_status run_passes(mf_compiler *compiler, mf_graph *graph) {
    for (size_t i = 0; i < graph->in_count; i++) /* gives each dynamic dimension a symbol */
        mf_refine_shape(compiler, graph->in[i], &graph->in[i]->tensor);
    MF_TRY(mf_assign_types(compiler, graph));
    for (size_t i = 0; i < MF_COUNT_OF(passes); i++) {
        if (compiler->settings.skipped_passes >> passes[i].option & 1 ||
            (compiler->settings.exact && passes[i].approximates) ||
            (passes[i].for_device && !mf_is_device(&compiler->device->device)))
            continue;
        MF_TRY(tidy(graph));
        MF_TRY(run_everywhere(compiler, &passes[i], graph));
    }
    return MINFER_OK;
}

minfer_status mf_compile(mf_compiler *compiler) {
    compiler->file_bytes = compiler->module->owned_bytes + compiler->module->borrowed_bytes;
    /* A denormal constant must not read as zero. */
    const mf_float_state saved = mf_enter_float_mode(MF_KEEP_DENORMALS);
    const minfer_status status = run_passes(compiler, compiler->module->graph);
    mf_restore_float_state(saved);
    mf_pool_release(&compiler->scratch);
    mf_unmap_files(compiler->module);
    return status;
}
