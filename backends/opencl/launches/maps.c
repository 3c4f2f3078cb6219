/* Maps, of which bias add has a kernel of its own. */
#include "backends/opencl/launches/launches.h"

#include <stdio.h>

/* How a bias add is divided; see kernels/bias_add.cl. More repeats gather the biases less often,
 * and leave a small image fewer items. A row has at most `span` vectors, unless a pixel needs more.
 */
typedef struct bias_tiling {
    size_t run, repeats, at_once, span;
} bias_tiling;

/* A GPU wants many items that read side by side, and a CPU few that each stream. */
static const bias_tiling gpu_tiling = {1, 4, 4, 1024}, cpu_tiling = {64, 64, 1, 64};

/* The channels if the map adds one row of numbers to each row of a dense tensor, or else zero. */
static size_t bias_channels(const mf_command *command) {
    const mf_loops *loops = &command->map.loops;
    if (command->map.kind != MF_BINARY_ADD || command->activation.kind != MF_UNARY_NONE ||
        loops->rank == 0 || loops->rank > 2)
        return 0;
    const struct mf_loop *rows = &loops->axes[0], *row = &loops->axes[1];
    const ptrdiff_t channels = loops->rank == 2 ? (ptrdiff_t)row->count : 1;
    const bool dense =
        loops->rank == 1 || (row->strides[0] == 1 && row->strides[1] == 1 && row->strides[2] == 1);
    return dense && rows->strides[0] == channels && rows->strides[1] == channels &&
                   rows->strides[2] == 0
               ? (size_t)channels
               : 0;
}

static minfer_status launch_bias_add(mf_device_program *program, mf_command *command,
                                     mf_cl_variant variant, size_t channels) {
    size_t period = channels;
    for (size_t lanes = variant.width; lanes > 1 && period % 2 == 0; lanes /= 2)
        period /= 2;
    const bool is_cpu = mf_cl_is_cpu(program->queue->device);
    const bias_tiling *tiling = is_cpu ? &cpu_tiling : &gpu_tiling;
    variant.group = is_cpu ? 1 : variant.group;
    const size_t span = mf_max(tiling->span / period, 1) * period;
    const size_t groups = mf_divide_up(span, variant.group * tiling->run);
    const size_t count = mf_loops_count(&command->map.loops);
    const size_t blocks = mf_divide_up(count, tiling->repeats * span * variant.width);
    const bias_arguments arguments = {(unsigned)count, mf_cl_divisor(channels), (unsigned)period,
                                      (unsigned)span, mf_cl_divisor(groups)};
    snprintf(variant.options, sizeof variant.options, "-DRUN=%zu -DREPEATS=%zu -DAT_ONCE=%zu",
             tiling->run, tiling->repeats, tiling->at_once);
    command->kernel = "bias add";
    return mf_cl_add_kernel(
        program, command,
        &(mf_cl_kernel_call){variant, blocks * groups * variant.group, MF_CL_ARGUMENTS(arguments)},
        NULL);
}

minfer_status mf_cl_launch_map(mf_device_program *program, mf_command *command) {
    const mf_map *map = &command->map;
    mf_cl_variant variant = mf_cl_usual_variant(program, "bias_add");
    const size_t channels = bias_channels(command);
    /* Longer rows would overflow that kernel's counts, and the general one does as well on them. */
    if (channels > 0 && channels <= 1 << 20 &&
        (command->operands[MF_COMMAND_OUT].offset | command->operands[1].offset) % variant.width ==
            0)
        return launch_bias_add(program, command, variant, channels);

    variant.name = "map";
    if (command->activation.kind >= MF_UNARY_ACTIVATIONS || map->kind >= MF_BINARY_COUNT)
        variant.width = 1;
    const int outer = map->loops.rank > 0 ? map->loops.rank - 1 : 0;
    const struct mf_loop row = map->loops.rank > 0 ? map->loops.axes[outer] : (struct mf_loop){1};
    const size_t vectors = mf_divide_up(row.count, variant.width);
    const size_t items = mf_loops_count(&map->loops) / row.count * vectors;
    map_arguments arguments = {.rows = mf_cl_loops(&map->loops, outer),
                               .items = (unsigned)items,
                               .width = (unsigned)row.count,
                               .vectors = mf_cl_divisor(vectors),
                               .kind = (int)map->kind,
                               .activation = mf_cl_activation(command->activation)};
    for (size_t i = 0; i < MF_LOOP_OPERANDS; i++)
        arguments.strides[i] = (int)row.strides[i];
    return mf_cl_add_kernel(program, command,
                            &(mf_cl_kernel_call){variant, items, MF_CL_ARGUMENTS(arguments)}, NULL);
}
