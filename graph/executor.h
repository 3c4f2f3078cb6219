/* The executor: takes a graph from segment to segment, planning those that it has not seen. */
#ifndef MF_GRAPH_EXECUTOR_H
#define MF_GRAPH_EXECUTOR_H

#include "graph/device/device.h"
#include "graph/profile.h"
#include "graph/replay.h"
#include "graph/sequence_store.h"
#include "ops/driver.h"

/* What the graphs of one session share. It starts zeroed, but for the first five fields. */
typedef struct mf_executor {
    const mf_kernels *kernels;
    size_t threads;
    mf_profile *profile;       /* or null */
    bool separate_allocations; /* see mf_wants_separate_allocations */
    mf_device_session device;

    mf_reviser *revise; /* set in a session that has state */
    mf_pool pool;       /* holds the frames, and the list of states */
    struct mf_frame *frames;
    mf_buffer own_arena, lent_arena;
    mf_store *stores;
    mf_pool scratch; /* the planner's */
    mf_pool texts;   /* of the strings that a run makes */

    /* Of the run in progress. */
    mf_team *team;
    mf_cancellation cancelled;
    mf_arena_size needed; /* by the largest segment so far */
    bool preparing;       /* it is a dry run; see prepare.c */
    mf_guess guess;       /* of a dry run */
    size_t effort;        /* that a dry run has spent */
} mf_executor;

/* What a session keeps at one node. */
typedef struct mf_node_state {
    mf_plan *plans;             /* of the segment that starts here */
    struct mf_control *control; /* if the node has a drive hook */
} mf_node_state;

/* One graph's state in one session. */
typedef struct mf_frame {
    mf_executor *executor;
    const mf_graph *graph;
    const mf_body *body;    /* as its node's drive hook sees it; null for the main graph */
    mf_tensor *in;          /* for the caller to fill */
    mf_tensor *out;         /* they hold until the next run, and may be its inputs */
    mf_buffer *targets;     /* where the caller would like each output; it checks whether it is */
    const mf_tensor **tied; /* for each output, the state that it is tied to or null; or null */

    mf_slot *slots, *buffered;
    mf_node_state *nodes;
    struct mf_frame *next;
} mf_frame;

/* ---- executor.c ---- */

/* Makes the frames of the graph's subgraphs too. */
minfer_status mf_frame_new(mf_executor *executor, const mf_graph *graph, mf_frame **made);
minfer_status mf_frame_run(mf_frame *frame);
/* The same for the main graph, whose run ends the life of the last one's sequences and strings. */
minfer_status mf_run_main(mf_frame *frame);

/* ---- slots.c: the values that enter a run, pass between its segments, and leave it ---- */

/* The value's tensor, between segments. */
mf_tensor *mf_frame_tensor(const mf_frame *frame, mf_value *value);
/* Gives the slot's first buffer room for its tensor, and points the tensor at it. The first `keep`
 * bytes stay as they are. */
minfer_status mf_reserve_slot(mf_frame *frame, mf_slot *slot, size_t keep);
/* Moves the slot's tensor into its first buffer. */
minfer_status mf_copy_into_slot(mf_frame *frame, mf_slot *slot);
/* Whether `part` is a tensor with elements that all lie in the tensor `whole`, or a sequence with
 * items that all belong to the sequence `whole`. */
bool mf_lies_within(const mf_tensor *part, const mf_tensor *whole);
/* The end of what the tensor's data takes of the buffer; zero if it lies elsewhere. */
size_t mf_extent_in(const mf_buffer *buffer, const mf_tensor *tensor);

minfer_status mf_take_inputs(mf_frame *frame);
minfer_status mf_give_outputs(mf_frame *frame);

/* ---- control.c ---- */

minfer_status mf_control_new(mf_frame *frame, const mf_node *node, struct mf_control **made);
minfer_status mf_drive(struct mf_control *control);
/* The hook's own buffers, one for each input. */
mf_buffer *mf_control_buffers(struct mf_control *control, size_t *count);

/* ---- prepare.c ---- */

/* A dry run of the main graph, which makes the plans and reserves the memory. */
minfer_status mf_prepare(mf_frame *frame);
/* What a dry run does in place of a segment's steps. */
minfer_status mf_rehearse(mf_frame *frame, mf_cursor start, const mf_plan *plan, bool new_plan);
/* Fails once a dry run has gone on for too long. */
minfer_status mf_spend_effort(mf_executor *executor, size_t effort);

#endif
