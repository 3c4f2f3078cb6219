/* A program is a list of launches: kernels, transfers and calls of CLBlast. Each file here turns
 * some kinds of command into launches, and program.c enqueues them. */
#ifndef MF_BACKENDS_OPENCL_LAUNCHES_LAUNCHES_H
#define MF_BACKENDS_OPENCL_LAUNCHES_LAUNCHES_H

#include "backends/opencl/kernels/arguments.h"
#include "backends/opencl/opencl.h"

typedef struct mf_cl_launch {
    mf_command *command;
    /* It sets `*event` to that of its work unless `event` is null. */
    minfer_status (*enqueue)(const struct mf_cl_launch *launch, cl_command_queue queue,
                             cl_event *event);
    mf_device_address operands[MF_COMMAND_OPERANDS];
    bool starts_earlier; /* its event is only that of the last of several kernels */
    size_t pitch;        /* of the sums of a call of CLBlast */

    /* For a kernel. */
    cl_kernel kernel;
    size_t items, group;
    mf_device_buffer table; /* which only this launch reads */

    cl_event before, event; /* during a timed run */
    struct mf_cl_launch *next;
} mf_cl_launch;

struct mf_device_queue {
    mf_backend_device *device;
    cl_command_queue queue;
    bool timed;
    mf_device_buffer scratch; /* for what passes between the launches of one command */
};

struct mf_device_program {
    mf_device_queue *queue;
    mf_cl_launch *first, **tail;
    size_t scratch_bytes;
};

/* An empty one (program.c). */
minfer_status mf_cl_new_program(mf_device_queue *queue, mf_device_program **program);

/* ---- launches.c ---- */

/* Adds a launch with the command's operands, for the caller to complete. */
minfer_status mf_cl_add_launch(mf_device_program *program, mf_command *command,
                               mf_cl_launch **launch);

typedef struct mf_cl_kernel_call {
    mf_cl_variant variant;
    size_t items; /* rounded up to whole groups when it is launched */
    const void *arguments;
    size_t argument_bytes;
    /* Those that have a buffer stand in for the command's. */
    mf_device_address operands[MF_COMMAND_OPERANDS];
} mf_cl_kernel_call;

#define MF_CL_ARGUMENTS(value) .arguments = &(value), .argument_bytes = sizeof(value)

/* The same for a kernel. `launch` may be null. */
minfer_status mf_cl_add_kernel(mf_device_program *program, mf_command *command,
                               const mf_cl_kernel_call *call, mf_cl_launch **launch);
/* The start of the queue's scratch, as floats, of which the program then needs so many bytes. */
mf_device_address mf_cl_scratch(mf_device_program *program, size_t bytes);

/* A kernel with the vectors and the work-group that suit the device. */
mf_cl_variant mf_cl_usual_variant(const mf_device_program *program, const char *name);

divisor mf_cl_divisor(size_t value);
activation_arguments mf_cl_activation(mf_activation activation);
/* The outermost `rank` of the loops. */
loop_arguments mf_cl_loops(const mf_loops *loops, int rank);
window_arguments mf_cl_window(const mf_window_axis axes[MF_WINDOW_AXES]);

static inline size_t mf_cl_window_outputs(const mf_window_axis axes[MF_WINDOW_AXES]) {
    return axes[0].output * axes[1].output * axes[2].output;
}

/* Whether each output position reads the input's of the same number, and no other. */
bool mf_cl_is_pointwise(const mf_window_axis axes[MF_WINDOW_AXES]);

/* ---- By kind of command. Each also names the method in `command->kernel`. ---- */

typedef minfer_status mf_cl_launcher(mf_device_program *program, mf_command *command);

mf_cl_launcher mf_cl_launch_transfer;                      /* transfers.c */
mf_cl_launcher mf_cl_launch_map;                           /* maps.c */
mf_cl_launcher mf_cl_launch_pool, mf_cl_launch_resampling; /* images.c */
mf_cl_launcher mf_cl_launch_lines;                         /* lines.c */
mf_cl_launcher mf_cl_launch_product;                       /* products.c */

/* ---- clblast.c ---- */

/* Whether it is a product of float32 matrices that CLBlast can read where they lie. */
bool mf_cl_suits_clblast(const mf_command *command);
/* Adds a call that writes the plain sums of such a product to `sums`: dense matrices, but for
 * `pitch` elements from one row to the next. */
minfer_status mf_cl_add_clblast(mf_device_program *program, mf_command *command,
                                mf_device_address sums, size_t pitch);

#endif
