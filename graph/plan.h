/* A plan: the steps of one segment of a graph, for one set of shapes, and where its tensors lie.
 *
 * A segment runs up to a node with a drive hook, such as If or Loop, or to a node whose shape
 * depends on data that the segment itself computes. In a model with a device, it also ends where
 * the steps change between that and the CPU. A static model is one segment. Values pass
 * between segments through slots; nothing in the arena outlives its segment, so all segments and
 * subgraphs share one arena. */
#ifndef MF_GRAPH_PLAN_H
#define MF_GRAPH_PLAN_H

#include "graph/arena.h"
#include "graph/step.h"

enum {
    /* Tensors up to this size are computed while planning, and compared before a plan is reused.
     * It covers shapes, axes and pads. */
    MF_SMALL_BYTES = 256,
    /* In a revisable plan, a block of the arena may grow by half, or by this much at most. */
    MF_MOST_HEADROOM = 64 << 10,
};

/* A node of a graph, and its index in the graph's order. */
typedef struct mf_cursor {
    const mf_node *node; /* null at the end */
    size_t position;
} mf_cursor;

/* What a session holds for one value of a graph. */
typedef struct mf_slot {
    mf_tensor tensor; /* for inputs, and for values that outlive their segment */
    bool owned;       /* the data lies in a buffer of one of the graph's slots, or in a target */
    /* Double buffering. A run writes to the first buffer. If one of its inputs lies there, as when
     * an output is fed back, the two are swapped before it starts, and the input is safe. */
    mf_buffer buffers[2];
    struct mf_slot *next_buffered; /* in the frame's list of slots that have had a buffer */
    bool listed;
    mf_buffer target;                  /* the caller's memory, to write to if it is large enough */
    struct mf_store *store;            /* the sequence store that the value lies in, if any */
    struct mf_planned_tensor *planned; /* while a plan is being made */
} mf_slot;

/* Where a planned tensor's data lies. */
typedef enum mf_storage_class {
    MF_IN_PLAN,   /* it is constant, or was computed while planning */
    MF_INCOMING,  /* it comes from before the segment, and is wherever its slot says */
    MF_IN_ARENA,  /* it is born and dies inside the segment */
    MF_ON_DEVICE, /* the same in a device's segment, so the host never has it */
    MF_IN_SLOT,   /* in a slot's buffer, since it outlives the segment */
    MF_IN_PARENT, /* inside another: it is a view, an in-place result or a part of a Concat */
} mf_storage_class;

typedef struct mf_planned_tensor {
    mf_tensor tensor;
    const mf_value *value;
    mf_storage_class storage;
    mf_slot *slot;       /* for MF_INCOMING and MF_IN_SLOT */
    mf_live_range range; /* it covers the lives of all tensors that lie inside this one */
    struct mf_planned_tensor *parent;
    size_t offset;                  /* in the parent */
    struct mf_planned_step *writer; /* if any */
    const void *expected;           /* a copy of incoming data that the plan depends on */
    bool joined;                    /* a Concat's parts have been put inside it */
    bool changed;                   /* in the revision that is in progress */
    mf_buffer own;                  /* see mf_allocate_separately */
    bool uploaded;                  /* it lies on the host, and a device's step reads it */
    mf_device_address on_device;    /* unless it lies inside another there */
    struct mf_planned_tensor *next;
} mf_planned_tensor;

/* What the planner has made of a node. */
typedef enum mf_role {
    MF_RUNS,
    MF_IS_VIEW,
    MF_WAS_EVALUATED,
    MF_IS_IDLE,
} mf_role;

typedef struct mf_planned_step {
    mf_step step;
    const mf_node *node;
    mf_live_range scratch;
    bool barrier;          /* one follows the step; consecutive serial steps need none */
    double started, ended; /* in a profiled run */
    double planning;       /* its seconds, until a profile has counted them */
    mf_buffer own;         /* see mf_allocate_separately */
    const mf_command *first_command, *last_command; /* on a device; null if it has none */
    mf_role role;
    struct mf_planned_step *next; /* in the plan's `steps`, which all run */
    /* In the plan's `nodes`. Only a revisable plan has that list, with every node in any role. */
    struct mf_planned_step *next_node;
} mf_planned_step;

typedef struct mf_plan {
    mf_pool pool;
    mf_cursor end;
    mf_planned_tensor *incoming, *tensors; /* two lists; no parent has a parent */
    mf_planned_step *steps, *nodes;
    size_t first_bytes; /* that the pool held before any revision */
    mf_arena_size arena;
    struct mf_device_plan *device; /* null if its steps run on the CPU */
    bool cacheable;                /* it is whole, and depends on no more data than it remembers */
    bool used;                     /* since the session was last trimmed */
    struct mf_plan *next;
} mf_plan;

typedef struct mf_planner {
    const mf_kernels *kernels;
    size_t threads;
    mf_slot *slots; /* by value */
    mf_pool *scratch;
    bool separate_allocations; /* only views share memory */
    bool revisable;            /* the plan is to leave room for shapes that grow */
    bool timed;
    struct mf_device_session *device;
} mf_planner;

/* The tensor that holds this one, or else itself. It needs a finished plan, where no parent has a
 * parent; mf_root_of serves while one is being made. */
static inline mf_planned_tensor *mf_outermost(mf_planned_tensor *planned) {
    return planned->parent ? planned->parent : planned;
}

/* Goes through the incoming tensors, and then through the others. */
static inline mf_planned_tensor *mf_next_tensor(const mf_plan *plan,
                                                const mf_planned_tensor *last) {
    mf_planned_tensor *next = last ? last->next : plan->incoming;
    return next || (last && last->storage != MF_INCOMING) ? next : plan->tensors;
}

#define MF_EACH_TENSOR(planned, plan)                                                              \
    for (mf_planned_tensor *planned = NULL; (planned = mf_next_tensor(plan, planned));)

/* Whether a step that was planned for one tensor would do for the other. */
static inline bool mf_same_form(const mf_tensor *a, const mf_tensor *b) {
    return mf_same_shape(a, b) && a->keys == b->keys && a->dtype == b->dtype &&
           a->room == b->room && a->writable == b->writable;
}

/* ---- planner.c ---- */

/* Plans the segment that starts here, for the tensors in the slots. It reuses the plan's pool. */
minfer_status mf_make_plan(const mf_planner *planner, mf_cursor start, mf_plan *plan);
/* Makes it the empty plan, which fits nothing. It keeps its pool's memory. */
void mf_clear_plan(mf_plan *plan);
/* Whether the plan holds for what is in the slots now. */
bool mf_plan_fits(const mf_plan *plan);

/* Sets each step's `barrier`. */
void mf_add_barriers(mf_plan *plan);

/* ---- revise.c ---- */

/* Makes a revisable plan fit what is in the slots now. If it cannot, the plan fits nothing. */
typedef bool mf_reviser(const mf_planner *planner, mf_plan *plan);
mf_reviser mf_revise_plan;

/* ---- plan_cache.c: a segment's plans, in a list with the latest used first ---- */

/* Moves a plan that fits to the front. False if there is none. */
bool mf_find_plan(mf_plan **cache);
/* Makes one at the front, in place of an old one if the cache is full. */
minfer_status mf_add_plan(mf_plan **cache, const mf_planner *planner, mf_cursor start);
/* Frees the plans from this link on. */
void mf_free_plans(mf_plan **link);

/* ---- placement.c: which tensors share memory, and where it is ---- */

/* The tensor that holds this one, which may be itself, and the offset there. */
mf_planned_tensor *mf_root_of(mf_planned_tensor *planned, size_t *offset);
void mf_put_inside(mf_planned_tensor *planned, mf_planned_tensor *parent, size_t offset);
/* Whether output 0 may have the very memory of this input. */
bool mf_is_in_place(const mf_step *step, size_t index);
/* Lets a step write over an input, or has its inputs written straight into its output, where that
 * is safe. Gives true if the step has nothing left to do. */
bool mf_share_memory(mf_planned_step *entry, const mf_slot *slots, size_t position);
/* Once the end is known, gives every tensor its storage class. */
void mf_assign_storage(const mf_planner *planner, mf_plan *plan);
/* Lays out the steps' scratch and the tensors that `has_block` picks. */
minfer_status mf_lay_out_plan(const mf_planner *planner, mf_plan *plan,
                              bool (*has_block)(mf_planned_tensor *planned), mf_arena_size *size);
/* The `has_block` for the CPU's arena. */
bool mf_has_arena_block(mf_planned_tensor *planned);

/* ---- separate_allocations.c: a mode of sanitized builds, with no arena ---- */

bool mf_wants_separate_allocations(void);
/* Makes each tensor and scratch buffer an allocation of its own. */
minfer_status mf_allocate_separately(mf_plan *plan);
void mf_release_separate_allocations(mf_plan *plan);

#endif
