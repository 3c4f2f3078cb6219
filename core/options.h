/* The parsed form of minfer_options. */
#ifndef MF_CORE_OPTIONS_H
#define MF_CORE_OPTIONS_H

#include "core/memory.h"
#include "core/team.h"

/* Each level of a family permits the ones before it. */
typedef enum mf_isa {
    MF_ISA_GENERIC,
    MF_ISA_AVX2,
    MF_ISA_AVX_VNNI,
    MF_ISA_AVX512,
    MF_ISA_AVX512_VNNI,
    MF_ISA_AVX512_BF16,
    MF_ISA_AMX,
    MF_ISA_NEON,
    MF_ISA_NEON_FP16,
    MF_ISA_NEON_DOTPROD,
    MF_ISA_NEON_I8MM,
    MF_ISA_NEON_BF16,
    MF_ISA_SIMD128,
    MF_ISA_AUTO,
} mf_isa;

typedef enum mf_precision {
    MF_PRECISION_F32,
    MF_PRECISION_BF16,
    MF_PRECISION_F16,
} mf_precision;

/* What the option `optimize` can leave out: the identifier, the name, and the name of the group
 * that it belongs to. graph/passes/passes.c has their order. */
#define MF_PASSES(X)                                                                               \
    X(FLOAT16, "float16", "fold")                                                                  \
    X(SIMPLIFY, "simplify", "fold")                                                                \
    X(CSE, "cse", "fold")                                                                          \
    X(PHASES, "phases", "patterns")                                                                \
    X(MATMUL_RESHAPES, "matmul_reshapes", "patterns")                                              \
    X(UINT8, "uint8", "patterns")                                                                  \
    X(QDQ, "qdq", "patterns")                                                                      \
    X(LOOKUP_TABLES, "lookup_tables", "patterns")                                                  \
    X(ACTIVATIONS, "activations", "patterns")                                                      \
    X(NORMS, "norms", "patterns")                                                                  \
    X(ATTENTION, "attention", "patterns")                                                          \
    X(SELECTIONS, "selections", "patterns")                                                        \
    X(FOCUS, "focus", "patterns")                                                                  \
    X(UPSAMPLING, "upsampling", "patterns")                                                        \
    X(AFFINE, "affine", "affine")                                                                  \
    X(LAYOUT, "layout", "layout")                                                                  \
    X(PADS, "pads", "fuse")                                                                        \
    X(GATES, "gates", "fuse")                                                                      \
    X(MATMUL_OPERANDS, "matmul_operands", "fuse")                                                  \
    X(EPILOGUES, "epilogues", "fuse")                                                              \
    X(PROLOGUES, "prologues", "fuse")                                                              \
    X(DEPTH_FIRST, "depth_first", "fuse")                                                          \
    X(PACK, "pack", "pack")                                                                        \
    X(SPARSE, "sparse", "pack")                                                                    \
    X(PAIRED, "paired", "pack")                                                                    \
    X(WINOGRAD, "winograd", "pack")                                                                \
    X(SMALL_REGIONS, "small_regions", "device")                                                    \
    X(MIXED_PRECISION, "mixed_precision", "device")

#define MF_PASS_ID(id, name, group) MF_PASS_##id,
typedef enum mf_pass {
    MF_PASSES(MF_PASS_ID) MF_PASS_COUNT
} mf_pass;

typedef enum mf_option {
    MF_OPTION_THREADS,
    MF_OPTION_PROFILE,
    MF_OPTION_ISA,
    MF_OPTION_PRECISION,
    MF_OPTION_OPTIMIZE,
    MF_OPTION_MEMORY,
    MF_OPTION_DEVICE,
    MF_OPTION_KEEP,
    MF_OPTION_OVERRIDE,
    MF_OPTION_COUNT,
} mf_option;

/* The options that are plain values. */
typedef struct mf_settings {
    size_t threads; /* 0 for the default */
    mf_thread_pool pool;
    bool profile;
    mf_isa isa;
    mf_precision precision;
    bool exact; /* precision=exact: f32, with no short cut that changes more than a sum's order */
    unsigned skipped_passes; /* a bit for each mf_pass */
    size_t memory;           /* the limit in bytes; 0 for the default */
    bool opencl;             /* the model is to run on the OpenCL device of this index: */
    size_t device_index;
} mf_settings;

/* The values of an option that may be repeated, one after another with their terminators. */
typedef struct mf_name_list {
    mf_buffer text;
    size_t bytes;
} mf_name_list;

/* The name after `name`, or the first for null; null at the end. */
const char *mf_next_name(const mf_name_list *list, const char *name);

struct minfer_options {
    mf_settings settings;
    bool given[MF_OPTION_COUNT], pool_given;
    mf_name_list kept, overridden;
    mf_buffer operators; /* of minfer_operator */
    size_t operator_count;
};

/* The defaults for null. */
mf_settings mf_settings_of(const minfer_options *options);

const char *mf_isa_name(mf_isa isa);
const char *mf_precision_name(mf_precision precision);

#endif
