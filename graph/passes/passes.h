/* The passes, which turn a loaded graph into one that the planner takes.
 *
 *     simplify/   passes that suit any device
 *     lower/      passes that choose the CPU's fused operators, layout and packed weights
 *     rewriter/   how passes match, build and replace nodes
 *     shapes/     shape inference, with symbols for dynamic dimensions
 *
 * A pass works on one graph. mf_compile calls it for each subgraph too, and removes dead code
 * between passes. */
#ifndef MF_GRAPH_PASSES_PASSES_H
#define MF_GRAPH_PASSES_PASSES_H

#include "graph/device/device.h"
#include "graph/module.h"

typedef struct mf_compiler {
    mf_module *module;
    const mf_kernels *kernels;
    mf_settings settings;
    mf_team *team;
    mf_pool *weights; /* for packed weights */
    mf_model_device *device;
    mf_pool scratch;   /* reset each time that an operator's hook is called */
    size_t file_bytes; /* of the constants as they were loaded */
    size_t symbol_count;
    const struct mf_packed_block *packed; /* the large blocks of `weights`, the latest first */
} mf_compiler;

/* Runs every pass that the settings leave on, and then unmaps the module's files. */
minfer_status mf_compile(mf_compiler *compiler);

/* Each pass is explained at the top of its file, and in docs/optimizer.md. */
typedef minfer_status mf_graph_pass(mf_compiler *compiler, mf_graph *graph);

/* ---- simplify/ ---- */

mf_graph_pass mf_keep_float32;                    /* float16.c */
mf_graph_pass mf_simplify_around_weights;         /* peephole.c */
mf_graph_pass mf_simplify;                        /* peephole.c */
mf_graph_pass mf_eliminate_common_subexpressions; /* cse.c */
mf_graph_pass mf_simplify_matmul_reshapes;        /* matmul.c */
mf_graph_pass mf_fuse_matmul_operands;            /* matmul.c */
mf_graph_pass mf_recognise_activations;           /* activations.c */
mf_graph_pass mf_recognise_norms;                 /* norms.c */
mf_graph_pass mf_advance_selections;              /* selections.c */
mf_graph_pass mf_recognise_phases;                /* phases.c */

/* Bypasses Identity nodes and removes those that nothing reads, in subgraphs too. */
void mf_eliminate_dead_code(mf_graph *graph);

/* ---- lower/ ---- */

mf_graph_pass mf_prefer_uint8;        /* uint8.c */
mf_graph_pass mf_lower_qdq;           /* qdq.c */
mf_graph_pass mf_make_lookup_tables;  /* lookup_tables.c */
mf_graph_pass mf_fuse_attention;      /* attention.c */
mf_graph_pass mf_fuse_focus;          /* focus.c */
mf_graph_pass mf_postpone_upsampling; /* upsampling.c */
mf_graph_pass mf_choose_layout;       /* layout.c */
mf_graph_pass mf_fuse_affine;         /* affine.c */
mf_graph_pass mf_fuse_pads;           /* pads.c */
mf_graph_pass mf_fuse_gates;          /* gates.c */
mf_graph_pass mf_fuse_epilogues;      /* epilogues.c */
mf_graph_pass mf_fuse_prologues;      /* prologues.c */
mf_graph_pass mf_estimate_sparsity;   /* sparsity.c */
mf_graph_pass mf_pack_weights;        /* pack.c */
mf_graph_pass mf_fuse_depth_first;    /* depth_first.c */

/* ---- graph/device/: for a model that has a device ---- */

mf_graph_pass mf_choose_regions;   /* regions.c */
mf_graph_pass mf_mark_early_nodes; /* precision.c */
mf_graph_pass mf_upload_weights;   /* weights.c */

/* ---- Those that always run ---- */

/* Gives every value its type, expands composite operators, and casts around those that compute in
 * float32. It reaches subgraphs itself. */
mf_graph_pass mf_assign_types;
/* Its parts for one node: checking the types and setting the outputs', and replacing a composite
 * with the nodes that its expand hook asks for. */
minfer_status mf_type_node(mf_compiler *compiler, mf_node *node);
minfer_status mf_expand_node(mf_compiler *compiler, mf_node *node);

/* Marks the nodes whose readers would magnify the error of a short cut. */
mf_graph_pass mf_mark_exact;
/* Whether the node's result jumps at some values of its inputs. */
bool mf_is_discontinuous(const mf_node *node);

/* Moves the constants out of the files, and numbers the values for the planner. */
mf_graph_pass mf_finalize;
/* Checks the order of nodes and the counts of readers. */
minfer_status mf_verify(mf_graph *graph);

#endif
