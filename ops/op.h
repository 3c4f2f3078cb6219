/* What an operator is: one descriptor and a few hooks. Operators never see the graph.
 *
 *   when loading    parse, types, then expand, or else infer (as far as shapes are known) and pack
 *   for each shape  infer, plan
 *   for each run    run, or drive
 *
 * An operator that a file can name takes what its standard gives it, and no more. Where passes add
 * operands to one, as they do to Conv, it expands into an internal operator that has them.
 *
 * A hook that fails states the cause; its caller adds the node's name. */
#ifndef MF_OPS_OP_H
#define MF_OPS_OP_H

#include "backends/kernels.h"
#include "core/team.h"
#include "ops/attributes.h"
#include "ops/dims.h"

#include <inttypes.h>

enum {
    MF_LATEST_OPSET = 29
};

typedef enum mf_domain {
    MF_DOMAIN_ONNX,
    MF_DOMAIN_MICROSOFT,
    MF_DOMAIN_ML,       /* ai.onnx.ml */
    MF_DOMAIN_PREVIEW,  /* ai.onnx.preview */
    MF_DOMAIN_TRAINING, /* ai.onnx.preview.training */
    MF_DOMAIN_OTHER,    /* of a local function, or of an operator that the app registers */
    MF_DOMAIN_INTERNAL, /* made by passes; no file can name one */
} mf_domain;

enum mf_op_flags {
    /* Output 0 is input 0's data under another shape, so the operator needs no run hook. */
    MF_OP_VIEW = 1 << 0,
    /* Output 0 may be given the memory of an input of the same shape and element size. */
    MF_OP_IN_PLACE = 1 << 1,
    /* Reads its inputs' shapes and never their data, so it is evaluated while planning. */
    MF_OP_SHAPES_ONLY = 1 << 2,
    /* Gives another result at each run, so it is never evaluated ahead. */
    MF_OP_RANDOM = 1 << 3,
    /* Inputs may be sequences or absent optionals. For other operators that is an error. */
    MF_OP_ANY_KIND = 1 << 4,
    /* Applies operation->activation and operation->residual (ops/engines/epilogue.h). */
    MF_OP_EPILOGUE = 1 << 5,
    /* Inputs that are not absent must all have one element type. */
    MF_OP_ONE_TYPE = 1 << 6,
    /* Only copies elements: those of input 0, or with MF_OP_ONE_TYPE those of every input. So it
     * can be run on lists that hold symbols, which is how passes follow a graph's shape arithmetic.
     */
    MF_OP_COPIES = 1 << 7,
    /* Has a run hook for inputs whose outputs are all empty, to check them. Others are not run. */
    MF_OP_RUNS_EMPTY = 1 << 8,
    /* Applies operation->activation to a float32 result, but takes no residual. */
    MF_OP_ACTIVATION = 1 << 9,
    /* The output is usually larger than the input, so a Transpose is cheaper before it. */
    MF_OP_ENLARGES = 1 << 10,

    /* The rest say what can be known of the outputs while the inputs' shapes are dynamic. None is
     * needed for right results; the more that is known, the more the passes can fuse. */

    /* Output 0 has the shape of input 0. It is set before the infer hook, which is then optional.
     */
    MF_OP_KEEPS_SHAPE = 1 << 11,
    /* Output 0 has the rank of input 0. */
    MF_OP_KEEPS_RANK = 1 << 12,
    /* The infer hook also takes symbolic dimensions, and symbols in its shape inputs (ops/dims.h).
     * step->symbolic says when. A failure then only means that nothing is learnt. */
    MF_OP_SYMBOLIC = 1 << 13,
    /* That hook even takes inputs of unknown rank, and shape inputs with no data. */
    MF_OP_FINDS_RANK = 1 << 14,

    /* These two say that the least change of an input can change the result entirely, so the nodes
     * before it take no short cuts (graph/passes/exact.c). */

    /* It has jumps, as Floor does. A bool result implies this. */
    MF_OP_DISCONTINUOUS = 1 << 15,
    /* It has a pole or the end of its domain at a round number, as Log and Sqrt do. */
    MF_OP_SINGULAR = 1 << 16,
};

/* How an operator takes to tensors whose channels (ONNX's axis 1) have been moved to the end. */
typedef enum mf_layout {
    MF_LAYOUT_FIXED,     /* needs ONNX's order */
    MF_LAYOUT_BROADCAST, /* elementwise over all inputs, so it can ignore the two flags below */
    /* Honours operation->channels_last_in and _out, which are then equal, for input 0 and every
     * output. All of those have one rank; other inputs keep their meaning in ONNX's order. */
    MF_LAYOUT_FOLLOWS,
    MF_LAYOUT_FOLLOWS_ALL,   /* the same, for every input */
    MF_LAYOUT_FOLLOWS_FIRST, /* the same, but the outputs after the first are scalars */
    /* Honours the two flags separately, and is fastest with both set. */
    MF_LAYOUT_PREFERS,
} mf_layout;

/* A node as the file has it. Errors name this, whatever the node has been rewritten to. */
typedef struct mf_origin {
    const char *name, *op;
    int opset;
} mf_origin;

/* One use of an operator: the part of a node that hooks may see. */
typedef struct mf_operation {
    const struct mf_op *op;
    mf_origin origin;
    int opset;
    mf_attributes attributes; /* for the parse hook; everything after it reads `params` */
    void *params;             /* op->params_size bytes, zeroed before the parse hook */

    /* The descriptor's, unless the parse hook knows better for this node. */
    mf_layout layout;
    uint32_t shape_inputs;

    /* Set by passes. */
    /* It must take no short cut that changes more than the order of a sum; docs/models.md lists
     * them. Its run hook is called with denormals kept, where others have them flushed to zero. */
    bool exact;
    bool channels_last_in, channels_last_out;
    size_t residual; /* the input that is added to the result, or 0 for none */
    const struct mf_operation *residual_add; /* the Add that did so, for errors */
    mf_activation activation;
} mf_operation;

/* An operation at concrete shapes.
 *
 * An absent input or output is null. Unless the operator is variadic, `in` and `out` can be indexed
 * up to the descriptor's maximum. Tensors move between runs, so only the run hook may take their
 * `data`, except that infer and plan may read the inputs in `shape_inputs`. */
typedef struct mf_step {
    const mf_operation *operation;
    const void *params;
    const mf_kernels *kernels;
    mf_tensor **in, **out;
    size_t in_count, out_count;
    void *plan;    /* op->plan_size bytes, zeroed before infer, for infer and plan to fill */
    mf_pool *pool; /* for whatever else must last as long as the plan */
    bool symbolic; /* only the outputs' shapes are wanted; see MF_OP_SYMBOLIC */
    /* Where several nodes were fused, a hook that fails says here which of them is at fault. */
    const mf_operation *culprit;

    /* The most workers that will run the step. Results must not depend on it. The plan hook may
     * lower it to 1; the planner does so itself when `flops` and the tensors are small. */
    size_t threads;

    /* What the plan hook may set. */
    size_t worker_bytes; /* the size of each worker->scratch */
    size_t shared_bytes; /* the size of `shared` */
    double flops;        /* arithmetic, where it outweighs reading and writing the tensors once */
    const char *kernel;  /* the method that was chosen, for the profile */
    bool view;           /* at these shapes output 0 is a run of input 0's bytes: nothing to do */
    size_t view_offset;  /* where that run starts */
    uint32_t
        in_place_inputs; /* inputs that output 0 may overwrite, if shape and element size match */
    /* For Concat: if not zero, output 0 has this many rows, each being the inputs' rows end to end.
     * The planner may then have inputs written straight into it, and the run hook skips those. */
    size_t joined_rows;
    size_t stridable_rows; /* if not zero, output 0 has this many rows and honours `out_stride` */

    /* Set by the planner. */
    size_t out_stride; /* the bytes from one of those rows to the next, or zero if they are dense */
    void *shared; /* scratch that all workers see; like theirs, it is aligned and uninitialised */
} mf_step;

/* What a pack hook works on. Constant inputs have `data`, which may be unaligned; the others have
 * their type and whatever is known of their shape. */
typedef struct mf_packer {
    const mf_operation *operation;
    const mf_kernels *kernels;
    mf_precision precision;
    bool winograd;       /* convolutions may use that method */
    bool paired;         /* products may use that microkernel */
    size_t zero_percent; /* the share of input 0 that is likely to be zero */
    mf_tensor **in;
    size_t in_count;
    mf_pool *weights; /* for the packed form, which the hook records in its parameters */
    mf_team *team;
    uint32_t consumed; /* the hook sets bit i if input i can go; later hooks see null there */
    /* Says that the hook has finished with some of an input's data, so that the pages of a mapped
     * file can go before the whole of a large weight is packed. They stay readable. */
    void (*finished_with)(struct mf_packer *packer, const void *data, size_t bytes);
    /* Takes the block that the hook has just filled, which is the last of `weights`. If an earlier
     * node's has the same bytes, it gives that one and frees this. So both branches of a merged
     * decoder, and layers with tied weights, hold them once. */
    void *(*share)(struct mf_packer *packer, void *packed, size_t bytes);
} mf_packer;

typedef struct mf_arity {
    size_t least, most; /* the first `least` must be present */
} mf_arity;

#define MF_VARIADIC SIZE_MAX
#define MF_INPUT(index) ((uint32_t)1 << (index))

/* Whether a set of MF_INPUT bits has this input. A variadic node may have more inputs than bits. */
static inline bool mf_input_in(size_t index, uint32_t set) {
    return index < 32 && (set & MF_INPUT(index)) != 0;
}

/* How an output is a new version of an input, as a KV cache's present is of its past. */
typedef struct mf_update {
    enum {
        MF_REPLACES,   /* it is not, or the operator cannot update this one in place */
        MF_APPENDS,    /* it adds tokens along the next-to-last axis */
        MF_OVERWRITES, /* it keeps the shape, and changes some elements */
    } kind;
    size_t input;
} mf_update;

struct mf_driver;
struct mf_expander;

typedef struct mf_op {
    const char *name;
    mf_domain domain;
    int since; /* the opset that introduced it; hooks follow each later one's meaning */
    mf_arity inputs, outputs;
    unsigned flags;
    mf_layout layout;
    /* The inputs whose values decide the outputs' shapes. If such a value is only known at run
     * time, the plan stops before this node and goes on when the value is there. */
    uint32_t shape_inputs;
    /* The inputs that may be a KV cache as a session stores it: with `room`, or in float16. */
    uint32_t cache_inputs;
    /* The types of input 0 that are allowed; zero for any. */
    mf_dtypes accepts;
    /* The floating types that the hooks handle; zero for any. Inputs of the other MF_FLOATS are
     * cast to float32 first, and the results are cast back. */
    mf_dtypes computes;
    size_t params_size, plan_size;
    const void *variant; /* tells siblings that share hooks apart */

    minfer_status (*parse)(mf_parser *parser, void *params);
    /* Checks the inputs' types and changes those of the outputs, which start as input 0's. Shapes
     * are not known yet. */
    minfer_status (*types)(const mf_step *step);
    /* The shape rule: checks the inputs' shapes and sets the outputs'. */
    minfer_status (*infer)(mf_step *step);
    minfer_status (*plan)(mf_step *step);
    /* Every worker calls it and takes its part. It must not allocate. */
    minfer_status (*run)(const mf_step *step, mf_worker *worker);

    /* For operators that can update state in place (ops/engines/cache.h). The inputs' shapes may
     * not be known yet. */
    mf_update (*updates)(const mf_step *step, size_t output);
    /* Rearranges constant inputs, once. The other hooks must also work if it is never called. */
    minfer_status (*pack)(mf_packer *packer, void *params);
    /* Says whether the node is a function of input 0 that an epilogue can apply. Of the other
     * inputs, constants have `data`. */
    bool (*as_activation)(const mf_step *step, mf_activation *activation);
    /* In place of infer, plan and run: spells the operator out in others (ops/expand.h). */
    minfer_status (*expand)(struct mf_expander *expander, const void *params);
    /* In place of infer, plan and run: control flow over subgraphs (ops/driver.h). */
    minfer_status (*drive)(struct mf_driver *driver, const void *params);
    /* The attributes that hold those subgraphs, in order, ending with null. */
    const char *const *bodies;
} mf_op;

/* Such a node has the latest opset's meaning, and loads only if nothing about it is unknown. */
static inline bool mf_is_from_newer_opset(const mf_operation *operation) {
    return operation->op->domain == MF_DOMAIN_ONNX && operation->opset > MF_LATEST_OPSET;
}

/* ---- Helpers for hooks ---- */

/* Null if it is absent, or lies beyond the operator's last input. */
static inline const mf_tensor *mf_step_input(const mf_step *step, size_t index) {
    return index < step->in_count ? step->in[index] : NULL;
}

/* Adds a block to the step's shared scratch, and gives its offset. */
static inline size_t mf_take_shared(mf_step *step, size_t bytes) {
    const size_t offset = step->shared_bytes;
    step->shared_bytes = mf_narrow((uint64_t)offset + mf_round_up(bytes, MF_CACHE_LINE));
    return offset;
}

/* The parameters of an operator that has only an axis, and a parse hook for them. It defaults to 0.
 */
typedef struct mf_axis_params {
    int64_t axis;
} mf_axis_params;

minfer_status mf_parse_axis(mf_parser *parser, void *params);

/* Types hooks: every output is bool, or int64. */
minfer_status mf_types_bool(const mf_step *step);
minfer_status mf_types_int64(const mf_step *step);
/* Types hook: input 1 is int32 or int64, and input 2, if there is one, has input 0's type. */
minfer_status mf_types_indexed(const mf_step *step);

/* Fails unless input `index` is absent or has one of these types. */
minfer_status mf_check_type(const mf_step *step, size_t index, mf_dtypes allowed);
/* Fails unless input `index` is absent or has input `like`'s type. */
minfer_status mf_check_same_type(const mf_step *step, size_t index, size_t like);
/* Fails unless input `index` is absent or has a rank from `least` to `most`. */
minfer_status mf_check_rank(const mf_step *step, size_t index, int least, int most);
/* Fails if a result of this rank would pass MF_MAX_RANK. */
minfer_status mf_check_result_rank(size_t rank);

/* Checks an ONNX axis, which may count from the end, and gives where it lies in input 0. */
minfer_status mf_resolve_axis(const mf_step *step, int64_t axis, int rank, int *resolved);

/* Where ONNX's `axis` lies in a tensor of this rank that may have its channels last. */
static inline int mf_stored_axis(bool channels_last, int axis, int rank) {
    if (!channels_last || axis == 0)
        return axis;
    return axis == 1 ? rank - 1 : axis - 1;
}

/* A short list of integers, such as axes, a shape or pads. */
typedef struct mf_int_list {
    int64_t values[2 * MF_MAX_RANK];
    size_t count;
} mf_int_list;

/* What a hook gives, with no message, if the answer depends on something that is not known before
 * planning. */
#define MF_NOT_KNOWN_YET MINFER_ERROR_INVALID

/* Reads input `index` if it is present, and otherwise `attribute`, where older opsets had it. */
minfer_status mf_read_list(const mf_step *step, size_t index, mf_ints attribute, mf_int_list *list);
/* Reads input `index` as the dimensions of a shape. */
minfer_status mf_read_shape(const mf_step *step, size_t index, mf_tensor *shape);

/* Whether an element of a shape input is a symbol. In a plan, the same bits are just a number. */
static inline bool mf_is_symbolic(const mf_step *step, int64_t element) {
    return step->symbolic && mf_is_symbol(element);
}

#endif
