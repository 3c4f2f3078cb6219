/* Running parts of a graph on a device.
 *
 *     when loading    regions.c chooses the nodes and groups them, and weights.c uploads their
 *                     constants
 *     for each shape  the planner ends a segment where its steps change sides, and segment.c turns
 *                     a segment of the device's steps into a program
 *     for each run    that program uploads what comes from the host, computes in the device's
 *                     arena, and downloads what outlives the segment
 *
 * So values pass between the two sides through the same slots as between any two segments. */
#ifndef MF_GRAPH_DEVICE_DEVICE_H
#define MF_GRAPH_DEVICE_DEVICE_H

#include "backends/device/device.h"
#include "graph/plan.h"

/* A list of buffers that are freed together. */
typedef struct mf_buffer_list {
    mf_device_buffer *buffer;
    struct mf_buffer_list *next;
} mf_buffer_list;

/* ---- precision.c ---- */

bool mf_uploads_as_halves(const mf_device *device, const mf_tensor *constant);
/* Sets `on_device.halves` in each tensor of a plan whose storage has been assigned. */
void mf_choose_tensor_types(const mf_device *device, const mf_plan *plan);

static inline size_t mf_device_element_size(mf_device_address address) {
    return address.halves ? sizeof(uint16_t) : sizeof(float);
}

/* ---- weights.c ---- */

/* A model's device, and the weights that it has there. */
typedef struct mf_model_device {
    mf_device device;
    mf_buffer_list *weights;
    size_t weight_bytes;
    const struct mf_upload *uploads; /* where each of them came from */
} mf_model_device;

/* Adds a buffer to the list. `contents` may be null. */
minfer_status mf_add_buffer(const mf_device *device, mf_pool *pool, size_t bytes,
                            const void *contents, mf_buffer_list **list);
void mf_free_buffers(const mf_device *device, mf_buffer_list *list);

/* ---- segment.c ---- */

/* What a session has on the device. It starts zeroed but for the first two fields, and the rest
 * comes with the first plan that needs it. */
typedef struct mf_device_session {
    const mf_device *device;
    bool timed;
    mf_device_queue *queue;
    mf_device_buffer *arena; /* which all of its segments share */
    size_t capacity;         /* in bytes */
} mf_device_session;

/* The device's side of a plan. */
typedef struct mf_device_plan {
    mf_device_session *session;
    mf_command *commands; /* the uploads, those of each step, and the downloads */
    mf_device_program *program;
    size_t arena_bytes;
    mf_buffer_list *separate; /* in place of the arena; see mf_allocate_separately */
    double origin;            /* when the last timed run began, on the clock of mf_seconds */
} mf_device_plan;

static inline bool mf_is_device_plan(const mf_plan *plan) {
    return MF_HAS_DEVICES && plan->device;
}

/* For a step that the CPU has planned. If the device can take it, it is planned for that instead.
 */
bool mf_plan_for_device(const mf_node *node, mf_step *step);
/* Has an input of a device's step uploaded, if it lies on the host. `planned` is null for a
 * constant. */
void mf_note_device_read(const mf_node *node, size_t index, mf_planned_tensor *planned,
                         size_t position);
/* Lays out and compiles a plan whose steps are all on the device. */
minfer_status mf_compile_for_device(const mf_planner *planner, mf_plan *plan);
/* Gives the device's arena room for the plan. */
minfer_status mf_reserve_device_arena(const mf_device_plan *plan);
/* If the session is timed, each step gets its times. */
minfer_status mf_run_on_device(mf_plan *plan);
void mf_release_device_plan(mf_device_plan *plan);

/* Frees the arena, which the next run allocates again. */
void mf_trim_device_session(mf_device_session *session);
/* No plan may be left. */
void mf_release_device_session(mf_device_session *session);

#endif
