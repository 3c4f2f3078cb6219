/* Reductions, softmax and the norms. */
#include "backends/opencl/launches/launches.h"

#include <stdio.h>

enum {
    /* A further sharer costs barriers, so each should have this many elements. */
    ELEMENTS_PER_SHARER = 4,
    /* The neighbouring lines that a group keeps together, so that it reads whole cache lines. */
    LINES_TOGETHER = 8,
};

minfer_status mf_cl_launch_lines(mf_device_program *program, mf_command *command) {
    const mf_device_lines *lines = &command->lines;
    mf_cl_variant variant = mf_cl_usual_variant(program, "lines");
    variant.width = 1;
    snprintf(variant.options, sizeof variant.options, "-DKIND=%d", (int)command->kind);

    const size_t count = lines->outer * lines->inner, length = lines->count * lines->width;
    const size_t together = lines->width == 1 ? mf_min(lines->inner, LINES_TOGETHER) : 1;
    size_t sharers = 1;
    while (2 * sharers * together <= variant.group && sharers * ELEMENTS_PER_SHARER < length)
        sharers *= 2;
    const lines_arguments arguments = {.lines = (unsigned)count,
                                       .length = (unsigned)length,
                                       .count = (unsigned)lines->count,
                                       .inner = mf_cl_divisor(lines->inner),
                                       .width = mf_cl_divisor(lines->width),
                                       .sharers = (unsigned)sharers,
                                       .reduction = (int)lines->reduction,
                                       .averages = lines->averages,
                                       .logarithm = lines->logarithm,
                                       .zero_rows = lines->zero_rows,
                                       .centers = lines->centers,
                                       .repeats = mf_cl_divisor(mf_max(lines->repeats, 1)),
                                       .period = mf_cl_divisor(mf_max(lines->period, 1)),
                                       .epsilon = lines->epsilon,
                                       .activation = mf_cl_activation(command->activation)};
    const size_t items = command->kind == MF_COMMAND_BATCH_NORM ? length : count * sharers;
    return mf_cl_add_kernel(program, command,
                            &(mf_cl_kernel_call){variant, items, MF_CL_ARGUMENTS(arguments)}, NULL);
}
